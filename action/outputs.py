"""Prints the Action's outputs, as GITHUB_OUTPUT takes them, from the folder that holds the reports of `diff`."""

import json
import sys
import uuid
from pathlib import Path

# With no arguments at all, `dbt run --full-refresh` would refresh every model.
SELECT_NOTHING = ["--select", "package:nothing-to-build"]


def outputs(reports: Path) -> dict[str, list[str]]:
    args_file, json_file = reports / "args.txt", reports / "diff.json"
    report = json.loads(json_file.read_bytes()) if json_file.exists() else {}
    plan = report.get("plan") or {}
    return {
        "verdict": [report.get("verdict", "unproved")],
        # Only a plan can say that there is nothing to build. A run that failed has none.
        "build": ["false" if plan.get("build") == [] else "true"],
        "args": args_file.read_text(encoding="utf-8").split("\n")[:-1] if args_file.exists() else [],
        "full-refresh": plan.get("full_refresh", []),
        "full-refresh-args": plan.get("full_refresh_args", SELECT_NOTHING),
        "build-twice": plan.get("build_twice", []),
        "build-twice-args": plan.get("build_twice_args", SELECT_NOTHING),
    }


def main() -> None:
    end = uuid.uuid4().hex  # No name in a manifest can hold it, and so end a value early to set another.
    for name, lines in outputs(Path(sys.argv[1])).items():
        text = "\n".join([f"{name}<<{end}", *lines, end, ""])
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


if __name__ == "__main__":
    main()
