"""`diff` beside what real engines select."""

import shutil
from pathlib import Path

import pytest

from manifest_guard.engines.catalogue import EARLY_V2, V1_LINES
from scripts.real_dbt import dbt
from tests.differential.selection import InvalidProject, described, open_bench, random_case
from tests.differential.selection_project import write_project
from tests.support.checkout import replace_in
from tests.support.samples import PROJECT

pytestmark = pytest.mark.live
ENGINES = ["1.12", EARLY_V2, *(pytest.param(line, marks=pytest.mark.long) for line in V1_LINES[:-1])]


@pytest.mark.parametrize("engine", ENGINES)
def test_generated_edits(engine):
    compared = 0
    with open_bench(engine) as bench:
        for number in range(5):
            case = random_case(f"quick/{number}", [engine])
            try:
                found = bench.disagreements(case)
            except InvalidProject:
                continue
            assert not found, described(case, found)
            compared += 1
    assert compared >= 3


@pytest.mark.parametrize("engine", ENGINES)
def test_one_commit_has_no_edits(guard, engine):
    for folder, target in (("first", "prod"), ("again", "prod"), ("other", "ci")):
        write_project([], engine, Path(folder).absolute())
        dbt(engine, Path(folder).absolute(), "parse", "--target", target)
    again, other = (
        guard("diff", f"{folder}/target", "--state", Path("first/target").absolute(), "--format=json").json["changes"]
        for folder in ("again", "other")
    )
    assert again == []
    assert "environment" in {change["kind"] for change in other}
    assert [change for change in other if change["kind"] == "edit"] == []


def test_dbt_takes_the_selection_that_covers_a_blind_spot(guard):
    project = Path(shutil.copytree(PROJECT, "shop")).absolute()
    replace_in(project / "dbt_project.yml", ": off", ": 'off'")
    dbt(EARLY_V2, project, "parse", "--target-path", project / "prod")
    replace_in(project / "models/marts/marts.yml", "data_type: varchar", "data_type: integer")
    dbt(EARLY_V2, project, "parse")
    selection = guard("diff", project / "target", "--state", project / "prod", "--format=selector").out.split()
    listed = [
        dbt(EARLY_V2, project, "ls", "--state=prod", "--select", *words).stdout
        for words in (["state:modified+"], selection)
    ]
    assert ["dim_stores" in text for text in listed] == [False, True]
