"""Record what dbt 1.12 writes for each project that the tests of `--base` parse, and drop what none of them needs.

python -m tests.branch.record
"""

import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.real_dbt import executable
from tests.branch import replay


def main():
    known = replay.read_answers()
    with tempfile.TemporaryDirectory() as folder:
        variables = {replay.RECORD_IN: folder, replay.REAL_DBT: str(executable("1.12"))}
        tests = ["tests/branch", "tests/recipes/test_base.py"]
        done = subprocess.run([sys.executable, "-m", "pytest", "-q", *tests], env=os.environ | variables)
        answers = dict(known) if done.returncode else {}
        answers |= {file.name: file.read_bytes() for file in Path(folder).iterdir()}
    replay.ANSWERS.write_bytes(lzma.compress(b"\n".join(answers[key] for key in sorted(answers))))
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
