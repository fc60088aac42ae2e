"""Every report of a scenario as one text, and where it is kept."""

from pathlib import Path

from tests.reporting.scenarios import SCENARIOS
from tests.reporting.shop import arguments_for

_OPTIONS = {"detail": ["--detail"], "values": ["--format=markdown", "--show-values"]}


def expected_file(name):
    return Path(__file__).parent / "expected" / f"{name}.txt"


def reports_of(name, run):
    """`run` takes a command line, and gives its exit code and output."""
    scenario, formats = SCENARIOS[name]
    arguments, parts = arguments_for(scenario), []
    for format in formats:
        code, output = run([*arguments, *_OPTIONS.get(format, [f"--format={format}"])])
        parts.append(f"=== {format}, exit {code}\n{output}")
    return "\n".join(parts)
