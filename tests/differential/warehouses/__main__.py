"""Record what a normal dbt run does to existing relations, on real warehouses.

python -m tests.differential.warehouses NAME ... [--postgres FOLDER] [--trino FOLDER]

Spark and Trino need Java 17. The reason for each failure is printed. Beside the outcome, a case records:

- `unwritten`, if the run passes: the new version's columns whose value is not there, whole and under its own name.
- `types`: the type that a retyped column has afterwards.
- `fresh`, `after_fresh`: a first build of the new version, and the run after that one.
- `relation`: `gone` or `unreadable`, if it is. Its columns and rows are then recorded as none.
- `view`, under `others`: a view on the node, which was not built again.
- `feed`, under `others`: a later insert into the table that a materialized view reads.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from scripts.real_dbt import executable, offline_environment
from tests.differential.warehouses.targets import TARGETS

ROOT = Path(__file__).resolve().parents[3]
RECORDINGS = ROOT / "tests/recorded/warehouses"


def absolute(path):
    return str(Path(path).absolute())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="+", choices=TARGETS, metavar="NAME", help=", ".join(TARGETS))
    parser.add_argument("--postgres", type=absolute, help="the folder that holds initdb and pg_ctl")
    parser.add_argument("--trino", type=absolute, help="the folder that holds a Trino server's lib and plugin")
    parser.add_argument("--only", help="print the cases whose name matches this regular expression, and save nothing")
    options = parser.parse_args()
    for server in ("postgres", "trino"):
        if any(name.startswith(server) for name in options.names) and not getattr(options, server):
            parser.error(f"{server} needs --{server}")
    for name in options.names:
        python = executable(TARGETS[name].engine).with_name("python")
        with tempfile.TemporaryDirectory() as folder:
            output = (Path(folder) if options.only else RECORDINGS) / f"{name}.json"
            command = [python, "-m", f"{__package__}.worker", name, output, json.dumps(vars(options))]
            subprocess.run(command, cwd=folder, env=offline_environment() | {"PYTHONPATH": str(ROOT)}, check=True)
            if options.only:
                print(output.read_text())


if __name__ == "__main__":
    main()
