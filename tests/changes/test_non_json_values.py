"""The cause and file given for values that JSON cannot carry. Their selection is among the recorded ones."""

import pytest

from tests.recorded import V1, V2, recording
from tests.support.diffing import SPEEDS, TIDES, TRIPS, change_of, replayed

PROJECT, PROPERTIES = "dbt_project.yml", "models/properties.yml"
ENGINES = ("1.7", "1.9", "1.11", V1, V2)


def told(outcome, unique_id):
    """Return the kind of a node's change, and the cause, named key and file of its only reason."""
    change = change_of(outcome, unique_id)
    [reason] = change.reasons
    return change.kind, reason.cause.id, reason.cause.message.split()[0], reason.file


def test_v1_s_causes():
    outcome = replayed("unsaved", "everywhere", V1, impact=False)
    expected = {
        "model.ferry.models_project_nested": ("not-a-number", "meta.k", PROJECT),
        "model.ferry.models_project_null": ("key-not-string", "meta.k", PROJECT),
        "model.ferry.models_version_day.v1": ("unquoted-date", "meta.k", PROPERTIES),
        "source.ferry.sources_external_number.rows": ("key-not-string", "external.own", PROPERTIES),
        "source.ferry.sources_var_day.rows": ("unquoted-date", "meta.k", PROJECT),
        "exposure.ferry.exposures_owner_nan": ("not-a-number", "owner.own", PROPERTIES),
        "metric.ferry.metrics_project_day": ("unquoted-date", "meta.k", PROJECT),
        "semantic_model.ferry.semantic_models_merged_number": ("key-not-string", "meta.k", PROJECT),
        "function.ferry.functions_argument_nan": ("not-a-number", "arguments.default_value", PROPERTIES),
    }
    assert {key: told(outcome, key) for key in expected} == {key: ("engine", *expected[key]) for key in expected}
    assert {change.kind for change in outcome.changes} == {"engine"}
    assert all(change.causes for change in outcome.changes)


def test_v2_saves_what_is_not_finite_as_null():
    outcome = replayed("unsaved", "everywhere", V2, impact=False)
    assert told(outcome, "model.ferry.models_project_infinite") == ("engine", "not-finite", "meta.k", PROJECT)
    assert told(outcome, "seed.ferry.seeds_config_number") == ("engine", "key-not-string", "meta.k", PROPERTIES)
    assert change_of(outcome, "model.ferry.models_project_empty") is None


@pytest.mark.parametrize("engine", ENGINES)
def test_quotes_are_the_remedy(engine):
    selected = recording("unsaved", "everywhere", engine).selected["modified"]
    assert [key for key in selected if "_number" in key]
    assert [key for key in selected if "_quoted" in key] == []


def test_v1_s_nan_needs_no_project_and_the_rest_is_named_as_open():
    outcome = replayed("unsaved", "everywhere", V1, project_dir=None, impact=False)
    theirs = set(recording("unsaved", "everywhere", V1).selected["modified"])
    ours = set(outcome.selected["modified"])
    assert {key for key in theirs if "_nan" in key} <= ours <= theirs
    [note] = (finding for finding in outcome.findings if finding.rule == "comparison-limit")
    named = {path[1] for path in note.paths}
    assert theirs - ours <= named
    assert named.isdisjoint({*ours, "model.ferry.models_column_number", "model.ferry.models_test_number"})


def test_with_the_project_nothing_is_open():
    assert [finding.rule for finding in replayed("unsaved", "everywhere", V2, impact=False).findings] == []


def test_an_edit_from_one_value_that_is_not_finite_to_another():
    outcome = replayed("unsaved", "not-finite-edited")
    assert {change.unique_id: (change.kind, change.reasons[0].new) for change in outcome.changes} == {
        TIDES: ("edit", "<-Infinity>"),
        TRIPS: ("edit", "<Infinity>"),
    }
    assert SPEEDS not in outcome.selected["modified"]
