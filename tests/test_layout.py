"""Imports run one way, and every engine record works in every command."""

import ast
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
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
    "columns",
    "impact",
    "changes",
    "branch",
    "results",
    "project remote",
    "cosmos selection sql",
    "engines",
    "manifest",
    "files forking words",
    "findings errors",
]
RANK = {name: rank for rank, row in enumerate(LAYERS) for name in row.split()}
DBT_ENGINES = [name for name, engine in CATALOGUE.items() if engine.family != "cosmos"]


MODULES = {
    file.relative_to(PACKAGE).with_suffix("").parts: ast.parse(file.read_bytes()) for file in PACKAGE.rglob("*.py")
}


def imports_of(tree):
    """Yield the path of each name that a module imports from the package, such as ("sql", "models", "ModelCode")."""
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        yield from (tuple(name.split(".")[1:]) for name in names if name.startswith("manifest_guard."))


def test_imports_run_downwards():
    upwards = []
    for module, tree in MODULES.items():
        others = {imported[0] for imported in imports_of(tree)} - {module[0], "__version__"}
        upwards += [(module, part) for part in others if RANK[part] <= RANK[module[0]]]
    assert upwards == []


@pytest.mark.parametrize("package", sorted({module[:-1] for module in MODULES} - {()}), ids="/".join)
def test_imports_run_one_way_inside_a_package(package):
    """Each module or subfolder counts as one part. The package's own `__init__` may join them."""
    depth, imported_parts = len(package), defaultdict(set)
    for module, tree in MODULES.items():
        if module[:depth] == package and module[depth] != "__init__":
            inside = {imported[depth] for imported in imports_of(tree) if imported[:-1][:depth] == package}
            imported_parts[module[depth]] |= inside - {module[depth]}
    try:
        TopologicalSorter(imported_parts).prepare()
    except CycleError as error:
        pytest.fail(f"these import each other: {error.args[1]}")


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in MODULES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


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
