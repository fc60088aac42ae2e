"""Prints the Action's outputs, as GITHUB_OUTPUT takes them, from the folder that holds the reports of `diff`."""

import json
import shlex
import sys
import uuid
from pathlib import Path

# With no arguments at all, `dbt run --full-refresh` would refresh every model.
SELECT_NOTHING = ["--select", "package:nothing-to-build"]


def read_outputs(reports: Path) -> dict[str, list[str]]:
    """Return the lines of each output, by its name. A `diff` that failed may have left no reports in the folder."""
    json_file = reports / "diff.json"
    report = {}
    if json_file.exists():
        report = json.loads(json_file.read_bytes())
    plan = report.get("plan") or {}

    args_file = reports / "args.txt"
    args = []
    if args_file.exists():
        args = args_file.read_text(encoding="utf-8").split("\n")[:-1]  # Each argument ends with a line break.

    # Only a plan can say that there is nothing to build. A run that failed has none.
    build = "false" if plan.get("build") == [] else "true"
    return {
        "verdict": [report.get("verdict", "unproved")],
        "build": [build],
        "args": args,
        "full-refresh": plan.get("full_refresh", []),
        "full-refresh-args": plan.get("full_refresh_args", SELECT_NOTHING),
        "seed-refresh": plan.get("seed_refresh", []),
        "seed-refresh-args": plan.get("seed_refresh_args", SELECT_NOTHING),
        "refresh-commands": [shlex.join(["dbt", *words]) for words in plan.get("refresh_commands", [])],
        "build-twice": plan.get("build_twice", []),
        "build-twice-args": plan.get("build_twice_args", SELECT_NOTHING),
    }


def main() -> None:
    """Print each output as `NAME<<DELIMITER`, its lines, and the delimiter again."""
    # The delimiter is random, so that no name in a manifest can end a value early and set another.
    delimiter = uuid.uuid4().hex
    for name, lines in read_outputs(Path(sys.argv[1])).items():
        text = "\n".join([f"{name}<<{delimiter}", *lines, delimiter, ""])
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


if __name__ == "__main__":
    main()
