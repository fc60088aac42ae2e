"""Impact and the plan beside what dbt really built, replayed from a recording."""

import random
from collections import Counter

import pytest

from tests.differential import building_judge as judge
from tests.differential.building_edits import edited
from tests.differential.building_graphs import random_graph
from tests.differential.building_sample import read_sample, topics


@pytest.fixture(scope="module")
def cases():
    return read_sample()


@pytest.mark.parametrize("form", judge.FORMS)
def test_no_miss_and_no_false_break(cases, form, tmp_path):
    faults, tally = [], Counter()
    for case in cases:
        report = judge.report_on(case, form, tmp_path)
        faults += [f"{case['id']} {case['edits']}: {fault}" for fault in judge.faults(case, form, report)]
        tally += judge.figures(case, report)
    assert not faults
    assert tally["planned"] < tally["selected"] + tally["unselected"]
    assert tally["caught"] >= 0.6 * tally["lost"] > 0


def report_of(build=(), *, verdict="changes", selection=(), changes=(), **impact):
    impact = {"nodes": {}, "broken": [], "unchecked": []} | impact
    return {"verdict": verdict, "selection": selection, "changes": changes, "plan": {"build": build}, "impact": impact}


def test_the_judge_refuses_wrong_answers(cases):
    case = next(case for case in cases if case["edits"] == ["change_column"])
    changed = sorted(judge.changed_nodes(case))
    sound = next(node for node, outcome in case["builds"]["new_fresh"].items() if outcome["status"] == "built")
    assert judge.faults(case, "built", report_of(changed)) == []

    change = {"unique_id": sound, "reasons": [{"cause": {"message": "the var days has another value"}}]}
    nodes = {changed[0]: {"effect": "none"}}
    report = report_of(changed[1:], nodes=nodes, broken=[{"unique_id": sound}], changes=[change])
    miss, no_effect, false_break, false_change = judge.faults(case, "built", report)
    assert miss.startswith(f"misses {changed[0]}")
    assert no_effect.startswith(f"no effect on {changed[0]}")
    assert false_break.startswith("false break")
    assert false_change.startswith("false change of a var")


def test_the_judge_takes_doubt_for_a_changed_var_only_if_the_state_is_parsed(cases):
    case = next(case for case in cases if "a var in the package" in topics(case))
    changed = sorted(judge.changed_nodes(case))
    unchecked = [{"unique_id": node, "kind": "var"} for node in changed]
    assert judge.faults(case, "parsed", report_of(verdict="unproved", unchecked=unchecked)) == []
    assert judge.faults(case, "built", report_of(verdict="unproved", unchecked=unchecked))
    assert judge.faults(case, "parsed", report_of(verdict="changes", unchecked=unchecked))
    assert judge.faults(case, "parsed", report_of(verdict="unproved"))
    assert judge.faults(case, "parsed", report_of(verdict="unproved", unchecked=unchecked, selection=changed))


def test_the_judge_knows_the_words_for_a_changed_var(cases, tmp_path):
    case = next(case for case in cases if "a var in the package" in topics(case))
    report = judge.report_on(case, "built", tmp_path)
    assert judge.false_var_changes(case | {"old": case["new"]}, report)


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
