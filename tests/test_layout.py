"""Imports run one way, and every engine record works in every command."""

import ast
from pathlib import Path

import pytest

from manifest_guard.engines.catalogue import CATALOGUE
from scripts.real_dbt import PINS
from tests.support.checkout import checkout
from tests.support.samples import ROOT, SAMPLES

PACKAGE = ROOT / "manifest_guard"
# A part may import those on later rows.
LAYERS = [
    "__init__ __main__",
    "cli",
    "report",
    "commands",
    "config",
    "rules",
    "plan",
    "impact",
    "changes",
    "results",
    "project remote",
    "selection sql",
    "engines",
    "manifest",
    "files words",
    "findings errors",
]
RANK = {name: rank for rank, row in enumerate(LAYERS) for name in row.split()}
DBT_ENGINES = [name for name, engine in CATALOGUE.items() if engine.family != "cosmos"]


def parts_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("manifest_guard."))


def test_imports_run_downwards():
    upwards = []
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        others = set(parts_imported_by(file)) - {own, "__version__"}
        upwards += [(str(file.relative_to(PACKAGE)), part) for part in others if RANK[part] <= RANK[own]]
    assert upwards == []


def test_the_architecture_page_names_every_package():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    assert [file.parent.name for file in PACKAGE.glob("*/__init__.py") if f"{file.parent.name}/" not in page] == []


@pytest.mark.parametrize("engine", DBT_ENGINES)
def test_every_command_runs_on_every_engine(guard, engine):
    checkout("old")
    old, option = SAMPLES / "old", f"--engine={engine}"
    assert guard("repair", old, option, "-o", "prod/manifest.json").code == 0
    assert guard("check", "prod", option, "--format=json").json["manifests"][0]["loads"] == {engine: True}
    assert guard("inspect", "prod", option, "--format=json").json["loads"] == {engine: True}
    assert guard("fix", "prod", option, "--diff").code == 0
    assert guard("diff", "--state=prod", option, "--format=json").json["selected"]["new"] == []
    flags = guard("flags", option, "--format=json", "--", "build", "--state=prod").json["flags"]
    assert flags["state"]["value"] == str(Path("prod").absolute())
    assert engine in [each["name"] for each in guard("engines", "--format=json").json["engines"]]


def test_every_engine_that_was_run_has_a_pin():
    assert {name for name in DBT_ENGINES if CATALOGUE[name].evidence.startswith("run")} <= PINS.keys()
