"""Run with a dbt v1's own Python: print what its command line makes of each case on standard input."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from dbt.cli import requires
from dbt.cli.main import cli


def resolve(case, names):
    """None if dbt refuses the case before it has its flags."""
    resolved = []

    def stop(flags):
        resolved.append({name: getattr(flags, name.upper(), None) for name in names})
        raise SystemExit

    requires.set_flags = stop
    for path, text in case["files"].items():
        Path(path).write_text(text)
    os.chdir(case["cwd"])
    for name in [name for name in os.environ if name.startswith("DBT_")]:
        del os.environ[name]
    os.environ.update(case["env"])
    with suppress(Exception, SystemExit):
        cli.main(case["args"], standalone_mode=False)
    return resolved[0] if resolved else None


request = json.load(sys.stdin)
print(json.dumps([resolve(case, request["names"]) for case in request["cases"]], default=str))
