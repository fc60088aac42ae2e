"""`--skip-unaffected` on what real engines wrote for the project in hazards.py."""

import json
import lzma
from functools import cache

import pytest

from manifest_guard import diff
from tests.support.hazards import ENGINES, MODELS, RECORDED, ROW
from tests.support.samples import apply, write

SKIPPED = {
    *("plain_table", "plain_view", "plain_view_on_view", "plain_view_on_table", "plain_granting", "of_skipped"),
    *("comment_top", "comment_child", "moved_table", "granted_child", "described_child", "tested_top"),
    "moved_inlined",
}
# What is built though its own query gives the same result, with a word of the reason.
KEPT = {
    "plain_logging": "hook",
    "moved_top": "name",
    "moved_view": "old place",
    "moved_view_behind_inlined": "old place",
    "inlined_view": "old place",
    "granted_top": "grants",
    "described_top": "documentation",
    "between_middle": "between",
    "random_child": "random",
    "narrowed_view": "other words",
    "unit_child": "unit tests",
}


@cache
def recorded():
    return lzma.decompress((RECORDED / "hazards.json.xz").read_bytes())


def planned(engine="1.12", adapter="duckdb", before=(), after=(), **options):
    state, local = json.loads(recorded())[engine]
    for manifest, edits in ((state, before), (local, after)):
        manifest["metadata"]["adapter_type"] = adapter
        for edit in edits:
            apply(manifest, *edit)
    return diff(write(local), state=write(state, "state/manifest.json"), **{"skip_unaffected": True} | options)


def names(unique_ids):
    return {key.split(".")[2] for key in unique_ids if not key.startswith("unit_test.")}


@pytest.mark.parametrize("engine", ENGINES)
def test_only_what_cannot_differ_is_skipped(engine):
    plan = planned(engine).plan
    assert names(plan.skipped) == SKIPPED
    others = {"python_child", "history", "link", "of_built", "edited"}
    assert names(plan.build) == (MODELS.keys() | others) - SKIPPED - {"untouched"}
    assert "unit_test.risks.unit_child.fixture" in plan.build
    reasons = {name: plan.kept.get(f"model.risks.{name}", "") for name in KEPT}
    assert {name: word for name, word in KEPT.items() if word in reasons[name]} == KEPT


@pytest.mark.parametrize("adapter", ["postgres", "redshift", "sqlserver"])
def test_a_view_that_may_be_dropped_with_its_parent_is_built(adapter):
    skipped = names(planned(adapter=adapter).plan.skipped)
    assert {"plain_view", "plain_view_on_view"}.isdisjoint(skipped)
    assert {"plain_table", "plain_view_on_table"} <= skipped


TOP = "model.risks.comment_top"
FOREIGN_KEY = [(TOP, "contract.enforced", True), (TOP, "constraints", [{"type": "foreign_key", "columns": ["id"]}])]
CALLS_BUILT_IN = [(TOP, "depends_on.macros", ["macro.dbt.test_unique"])]
INLINED = [(TOP, "config.materialized", "ephemeral")]
CUSTOM_STRATEGY = [(TOP, "config.materialized", "incremental"), (TOP, "config.incremental_strategy", "mine")]


@pytest.mark.parametrize(
    ("shared", "edit", "built"),
    [
        ([], (TOP, "config.tags", ["daily"]), set()),
        ([], (TOP, "description", "New."), set()),
        ([], (TOP, "raw_code", f"{ROW};"), {"comment_top"}),
        (INLINED, (TOP, "raw_code", f"{ROW};"), {"comment_top", "comment_child"}),
        (INLINED, (TOP, "raw_code", f"{ROW}, nope() as c"), {"comment_top", "comment_child"}),
        ([], (TOP, "config.meta", {"masked": True}), {"comment_top"}),
        ([], (TOP, "config.indexes", [{"columns": ["id"]}]), {"comment_top"}),
        ([], (TOP, "columns.id", {"name": "id", "policy_tags": ["secret"]}), {"comment_top"}),
        ([], (TOP, "latest_version", 2), {"comment_top"}),
        (FOREIGN_KEY, (TOP, "description", "New."), {"comment_top"}),
        ([], (TOP, "config.sql_header", "set timezone = 'UTC';"), {"comment_top", "comment_child"}),
        ([], (TOP, "contract.enforced", True), {"comment_top", "comment_child"}),
        (CUSTOM_STRATEGY, (TOP, "description", "New."), {"comment_top", "comment_child"}),
        (CALLS_BUILT_IN, ("macro.dbt.test_unique", "macro_sql", "{# newer #}"), {"comment_top", "comment_child"}),
    ],
)
def test_how_far_an_edit_beside_the_query_reaches(shared, edit, built):
    plan = planned(before=shared, after=[*shared, edit]).plan
    assert names(plan.build) & {"comment_top", "comment_child"} == built


def test_nothing_is_skipped_unless_asked():
    outcome = planned(skip_unaffected=False)
    assert not outcome.plan.skipped
    assert names(outcome.plan.added) == {"custom_top", "custom_child"}
    assert outcome.plan.args == ["--select", "state:modified+", "fqn:risks.custom_top+"]


def test_what_the_job_selects_for_another_reason_stays():
    plan = planned(select=["state:modified+", "untouched"]).plan
    assert "no change reaches it" in plan.kept["model.risks.untouched"]


def test_what_the_job_excludes_is_not_brought_back():
    assert {"custom_top", "moved_view"}.isdisjoint(names(planned(exclude=["custom_top moved_view"]).plan.build))


HOOK = {"resource_type": "operation", "name": "start", "raw_code": "set timezone = 'UTC'", "config": {}}
OVERRIDE = {"name": "create_table_as", "package_name": "risks", "macro_sql": "{% macro create_table_as() %}"}
BUILT_IN = OVERRIDE | {"package_name": "dbt"}


def test_nothing_is_skipped_without_the_impact():
    assert_nothing_skipped(planned(impact=False), "--no-impact")


@pytest.mark.parametrize(
    ("section", "entries", "cause"),
    [
        ("nodes", {"operation.risks.start": HOOK}, "on-run-start"),
        (
            "macros",
            {"macro.risks.create_table_as": OVERRIDE, "macro.dbt.create_table_as": BUILT_IN},
            "dbt itself calls",
        ),
    ],
)
def test_nothing_is_skipped_after_a_change_that_reaches_every_model(section, entries, cause):
    state, local = json.loads(recorded())["1.12"]
    local[section] |= entries
    assert_nothing_skipped(diff(write(local), state=write(state, "state/manifest.json"), skip_unaffected=True), cause)


def test_nothing_is_skipped_when_the_arguments_would_be_too_long(monkeypatch):
    monkeypatch.setattr("manifest_guard.plan.planning.MOST_ARGUMENT_BYTES", 100)
    outcome = planned()
    assert_nothing_skipped(outcome, "bytes")
    assert outcome.plan.args[:2] == ["--select", "state:modified+"]


def assert_nothing_skipped(outcome, cause):
    [message] = [finding.message for finding in outcome.findings if finding.rule == "plan-limited"]
    assert cause in message
    assert set(outcome.plan.build) >= set(outcome.selection)
