"""Engines write some of a node's fields in different places, and selection finds them in each."""

import pytest

from tests.support.projects import changed
from tests.support.selection_cases import V1, Job, jobs, listed

FIELDS = {
    "web.hits": {"tags": ["outer"]},
    "adds_up": {"tags": ..., "config": {"enabled": True, "tags": ["inner"]}},
    "days": {"tags": ..., "config": {"enabled": True, "tags": ["meant"]}},
    "items": {"config": {"enabled": True, "group": "counting"}, "group": "counting"},
    "revenue": {"patch_path": r"shop://models\marts\money.yml"},
    "linked": {"alias": "shortened", "package_name": "kit"},
    "team.v1": {"latest_version": None},
    "crew.v9": {"version": "10"},
    "calendar": {"original_file_path": "models/calendar.py"},
    "gear": {"fqn": ["kit", "XL", "gear"]},
}


@jobs(
    Job("a tag beside the config", "tag:outer", "web.hits"),
    Job("a tag that only the config has", "tag:inner", "adds_up"),
    Job("a semantic model's tag counts only on v2", "tag:meant", "", v2="days"),
    Job("a metric's group", "group:counting", "items", on=V1),
    Job("a properties file that Windows wrote", "path:models/marts/money.yml", "revenue"),
    Job("v2 names a generic test's file after its alias", "file:shortened.sql", "", v2="linked"),
    Job("a package's generic test is generated in the project", "target/generic_tests/short*", "", v2="linked"),
    Job("a Python file with no method", "calendar.py", "calendar"),
    Job("a folder in capitals", "kit.XL", "gear"),
    mode="empty",
)
def test_a_node_is_found_by(job):
    assert listed(job, fields=FIELDS) == job.expected


@jobs(
    Job("a version without a latest one is neither old nor new", "version:old,team version:prerelease,team", ""),
    Job("the latest version in quotes is not old", "version:old,crew", "crew.v2"),
    Job("a wildcard for the group takes no node without one", "group:*,+orders", "orders"),
    mode="empty",
    on=V1,
)
def test_a_field_that_is_empty_or_of_another_type(job):
    assert listed(job, fields=FIELDS) == job.expected


@jobs(Job("counts only its model on v2", "revenue", "revenue", v2="revenue adds_up"), mode="cautious")
def test_a_unit_test_with_a_second_parent(job):
    parents = {"nodes": ["model.shop.revenue", "model.shop.calendar"]}
    assert listed(job, fields={"adds_up": {"depends_on": parents}}) == job.expected


@jobs(
    Job(
        "leads an at to its other parent only on v2",
        "@history",
        "history people stg_people raw.people",
        v2="history people stg_people raw.people calendar",
    ),
    Job("is not listed below its parent", "history+", "history"),
    mode="empty",
)
def test_a_disabled_test(job):
    parents = {"nodes": ["snapshot.shop.history", "model.shop.calendar"]}
    assert listed(job, fields={"switched_off": {"depends_on": parents}}) == job.expected


@pytest.mark.parametrize(
    "term",
    [
        *(f"test_type:{kind}" for kind in ("generic", "singular", "data", "schema")),
        *(f"resource_type:{kind}" for kind in ("model", "test", "seed")),
        "access:protected",
    ],
)
def test_a_project_with_only_a_source_is_not_warned_about(term):
    outcome = changed({}, {}, select=[term], impact=False)
    assert (outcome.selection, [each for each in outcome.findings if each.rule == "selection-unmatched"]) == ([], [])
