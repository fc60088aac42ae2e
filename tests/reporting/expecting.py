"""Join the reports of a scenario into the one text that is kept in expected/."""

from pathlib import Path

from tests.reporting.scenarios import SCENARIOS
from tests.reporting.shop import arguments_for

# Two of the formats that a scenario may ask for are views, not values of --format.
_OPTIONS = {"detail": ["--detail"], "values": ["--format=markdown", "--show-values"]}


def expected_file(name):
    """Return the file that holds the accepted reports of a scenario."""
    return Path(__file__).parent / "expected" / f"{name}.txt"


def reports_of(name, run):
    """Return all the reports of a scenario. `run` takes a command line, and returns its exit code and output."""
    scenario, formats = SCENARIOS[name]
    arguments = arguments_for(scenario)
    parts = []
    for format in formats:
        code, output = run([*arguments, *_OPTIONS.get(format, [f"--format={format}"])])
        parts.append(f"=== {format}, exit {code}\n{output}")
    return "\n".join(parts)
