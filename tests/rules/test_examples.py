"""Tests that run every example of the rule reference, and tests of `explain`."""

import re

import pytest

from manifest_guard.rules.registry import DBT_CODES, load_all_rules
from scripts import rule_reference
from tests.rule_examples import EXAMPLES
from tests.support.checkout import checkout
from tests.support.rule_steps import Dbt, Run, World
from tests.support.samples import sample, write


def mark_if_live(rule):
    """Return the rule's id as a test parameter, marked `live` if its example runs a real dbt."""
    if any(isinstance(step, Dbt) for step in EXAMPLES[rule].shared):
        return pytest.param(rule, marks=pytest.mark.live)
    return pytest.param(rule)


def read_outcome(run, rule):
    """Return the severities of the rule's findings, and the engines that do not load a manifest."""
    if not run.out.startswith("{"):  # `repair` prints only text.
        return set(re.findall(rf"(\w+)\[{rule}]", run.out)), set()
    parts = [run.json, *run.json.get("manifests", ())]
    findings = (finding for part in parts for finding in part.get("findings", ()))
    refused_by = {engine for part in parts for engine, loads in part.get("loads", {}).items() if not loads}
    return {finding["severity"] for finding in findings if finding["rule"] == rule}, refused_by


@pytest.mark.parametrize("side", ["fails", "passes"])
@pytest.mark.parametrize("rule", [mark_if_live(rule) for rule in EXAMPLES])
def test_example(guard, monkeypatch, request, rule, side):
    """The failing side gives the rule's finding at its severity, and the passing side passes without one."""
    checkout()
    write(sample("clean"), "prod/manifest.json")
    platform = request.getfixturevalue("platform") if rule.startswith("fetch-") else None
    world = World(monkeypatch, platform)
    command = Run("check")
    for step in (*EXAMPLES[rule].shared, *getattr(EXAMPLES[rule], side)):
        if isinstance(step, Run):
            command = step
        else:
            step.take(world)
    run = guard(*command.arguments())
    assert run.code in (0, 1), run.err
    severities, refused_by = read_outcome(run, rule)
    if side == "passes":
        assert (severities, run.code, refused_by) == (set(), 0, set()), run.out
    else:
        severity = EXAMPLES[rule].severity or load_all_rules()[rule].severity
        exit_code = 1 if severity == "error" else 0
        assert (severities, run.code, refused_by) == ({severity}, exit_code, EXAMPLES[rule].refused_by), run.out


def test_every_rule_has_an_example():
    assert EXAMPLES.keys() == load_all_rules().keys()


def test_the_reference_is_current():
    assert rule_reference.PAGE.read_text(encoding="utf-8") == rule_reference.page()


def test_every_dbt_code_is_explained():
    assert {code for rule in load_all_rules().values() for code in rule.dbt_codes} == DBT_CODES.keys()


def test_explain_alone_lists_each_rule_once(guard):
    listed = [row.split()[0] for row in guard("explain").out.splitlines() if row.startswith("  ")]
    assert listed == list(load_all_rules())


@pytest.mark.parametrize("topic", ["dbt1150", "DBT1150", "1150", "[dbt1150]"])
def test_explain_a_dbt_code(guard, topic):
    out = guard("explain", topic).out
    assert "config-type" in out
    assert "repair" in out


def test_explain_a_rule_or_suggest_one(guard):
    assert "unquoted `off`" in guard("explain", "config-type").out
    run = guard("explain", "state-mising")
    assert run.code == 2
    assert "Did you mean state-missing" in run.err
    assert "no rule is about dbt9999" in guard("explain", "dbt9999").err
