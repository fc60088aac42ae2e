"""A checkout with a dbt project in it, for tests of the configuration and of CI formats."""

import json
import os
import shutil
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

from tests.support.samples import PROJECT, SALES, STORES, sample, write

TYPO = "unknown-on-schema-change"


def checkout(name="clean", folder=".", edit=None):
    """The sample project under `folder` of a repository in the working folder, just parsed."""
    Path(".git").mkdir(exist_ok=True)
    project = Path(shutil.copytree(PROJECT, folder, dirs_exist_ok=True))
    if not name.startswith("broken"):
        replace_in(project / "dbt_project.yml", "static_analysis: off", "static_analysis: 'off'")
    return parsed(project, name, edit)


def parsed(project=Path(), name="clean", edit=None):
    manifest = sample(name)
    manifest["metadata"]["generated_at"] = (datetime.now(timezone.utc) + timedelta(minutes=1)).isoformat()
    if edit:
        edit(manifest)
    write(manifest, project / "target/manifest.json")
    return project


def with_typo(*nodes):
    """An edit that gives each model one warning."""

    def edit(manifest):
        for node in nodes or [SALES]:
            manifest["nodes"][node]["config"].update(materialized="incremental", on_schema_change="apend", contract={})
            manifest["nodes"][node]["depends_on"]["macros"].append("macro.shop.cents")

    return edit


def configure(text, file="manifest-guard.toml"):
    Path(file).write_text(text, encoding="utf-8", newline="")


def replace_in(file, old, new):
    text = Path(file).read_text(encoding="utf-8")
    assert old in text
    Path(file).write_text(text.replace(old, new), encoding="utf-8", newline="")


def edit_later(file):
    """Add a line to a file of the project, well after its manifest was written."""
    with Path(file).open("a", encoding="utf-8", newline="") as opened:
        opened.write("\n-- more\n" if str(file).endswith(".sql") else "\n#\n")
    os.utime(file, (time.time() + 60,) * 2)


def report(guard, *arguments):
    """The exit code of `check`, and the (rule, severity, count) of each finding."""
    run = guard("check", *arguments, "--format=json")
    findings = [finding for manifest in json.loads(run.out)["manifests"] for finding in manifest["findings"]]
    return run.code, [(finding["rule"], finding["severity"], finding["count"]) for finding in findings]


def breaking_pair(*removed):
    """A state in prod/ whose contracted model has columns a, b and c, and a manifest without some of them."""
    for path, gone in (("prod/manifest.json", ()), ("manifest.json", removed)):
        manifest = sample("clean")
        names = [name for name in "abc" if name not in gone]
        stores = manifest["nodes"][STORES]
        stores["columns"] = {name: {"name": name, "data_type": "int", "constraints": []} for name in names}
        stores["contract"].update(enforced=True, checksum="".join(names))
        write(manifest, path)
    return "manifest.json"
