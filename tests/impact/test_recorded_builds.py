"""Impact and the plan beside what dbt really built, replayed from a recording."""

import random
from collections import Counter

import pytest

from tests.differential import building_judge as judge
from tests.differential.building_edits import edited
from tests.differential.building_graphs import random_graph
from tests.differential.building_sample import read_sample


@pytest.fixture(scope="module")
def cases():
    return read_sample()


@pytest.mark.parametrize("form", judge.FORMS)
def test_no_miss_and_no_false_break(cases, form, tmp_path):
    faults, tally = [], Counter()
    for case in cases:
        if form in judge.forms_of(case):
            report = judge.report_on(case, form, tmp_path)
            faults += [f"{case['id']} {case['edits']}: {fault}" for fault in judge.faults(case, report)]
            tally += judge.figures(case, report)
    assert not faults
    assert tally["planned"] < tally["selected"]
    assert tally["caught"] >= 0.6 * tally["lost"] > 0


def test_the_judge_refuses_wrong_answers(cases):
    case = next(case for case in cases if case["edits"] == ["change_column"])
    changed = sorted(judge.changed_nodes(case))
    sound = next(node for node, outcome in case["builds"]["new_fresh"].items() if outcome["status"] == "built")
    assert judge.faults(case, {"plan": {"build": changed}, "impact": {"broken": []}}) == []
    miss, false_break = judge.faults(
        case, {"plan": {"build": changed[1:]}, "impact": {"broken": [{"unique_id": sound}]}}
    )
    assert miss.startswith(f"misses {changed[0]}")
    assert false_break.startswith("false break")


def test_the_judge_refuses_a_deploy_that_changed_nothing(cases):
    case = next(case for case in cases if case["edits"] == ["retype_column"] and judge.deploy_faults(case, {}) == [])
    old, new = (
        {node: outcome for node, outcome in case["builds"][run].items() if outcome["status"] == "built"}
        for run in ("old_fresh", "new_fresh")
    )
    assert judge.deploy_faults(case, {node: old[node] for node in new})
    assert judge.deploy_faults(case, new) == []


@pytest.mark.parametrize("warehouse", ["duckdb", "postgres"])
def test_a_seed_gives_one_edit(warehouse):
    def versions(seed):
        chance = random.Random(seed)
        graph = random_graph(chance, "g00", warehouse)
        return graph.version(), edited(chance, graph)[0].version()

    for seed in range(30):
        old, new = versions(seed)
        assert old != new
        assert versions(seed) == (old, new)
