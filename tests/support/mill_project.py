"""The project in `mill/`, which has a refused value in each place that one can be written.

`python -m tests.support.mill_project` has dbt 1.10 write its manifest again.
"""

import json
import re
import shutil
import tempfile
from pathlib import Path

from scripts.real_dbt import dbt
from tests.support.samples import write
from tests.support.trimming import read_trimmed

PROJECT = Path(__file__).parent / "mill"
MANIFEST = Path(__file__).parent / "mill_manifest.json"
SACKS = "model.mill.sacks"


def install(*, parsed=True):
    """Copy the project into the working folder, with the manifest that 1.10 wrote from it."""
    shutil.copytree(PROJECT, Path(), dirs_exist_ok=True)
    if parsed:
        write(json.loads(MANIFEST.read_text(encoding="utf-8")), "target/manifest.json")


def files(root=Path()):
    paths = (path for path in root.rglob("*") if path.is_file() and not {"target", "logs"} & set(path.parts))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def marked_lines():
    return {
        (name, number)
        for name, content in files(PROJECT).items()
        for number, line in enumerate(content.decode().splitlines(), 1)
        if re.search(r"# here\b", line)
    }


def edit(name, old, new):
    text = Path(name).read_bytes().decode()
    assert old in text
    Path(name).write_bytes(text.replace(old, new, 1).encode())


def refusals(guard, *arguments):
    """What 2.0.0a4 refuses, as `check` reports it."""
    [manifest] = guard("check", "--engine", "2.0.0a4", "--format", "json", *arguments).json["manifests"]
    return [finding for finding in manifest["findings"] if finding["dbt_code"] == "dbt1150"]


def place(finding):
    return finding["source"] and (finding["source"]["file"], finding["source"]["line"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(PROJECT, Path(folder) / "mill"))
        dbt("1.10", project, "parse")
        trimmed = read_trimmed(project / "target/manifest.json")
    MANIFEST.write_text(json.dumps(trimmed, separators=(",", ":")) + "\n", encoding="utf-8")
