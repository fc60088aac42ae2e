"""The cause, file and remedy of what real engines selected with no edit, and of the edits that they passed over."""

import json
from pathlib import Path

import pytest

from manifest_guard import diff
from tests.recorded import V1, V2, recording
from tests.support.diffing import (
    BILLS,
    BOATS,
    BUOYS,
    CREW_1,
    MOORINGS,
    ROSTER,
    SEMANTIC,
    TIDES,
    TRIPS,
    altered,
    causes_of,
    change_of,
    found,
    replayed,
)

FLAG = "state_modified_compare_more_unrendered_values"
PROJECT, PROPERTIES = "dbt_project.yml", "models/properties.yml"
TICKETS = "source.ferry.dock.tickets"


def own(name):
    """Return the id of a model of the recorded project."""
    return f"model.ferry.{name}"


def explained(outcome, unique_id):
    """Return the kind of a node's change, and its first cause with that cause's file."""
    change = change_of(outcome, unique_id)
    reason = next(reason for reason in change.reasons if reason.cause)
    return change.kind, reason.cause.id, reason.file or change.file


def remedy(outcome, unique_id):
    """Return the remedy for a node's first cause."""
    return change_of(outcome, unique_id).causes[0].remedy


def the_test(outcome, start):
    """Return the id of the first changed test whose name starts so."""
    return next(change.unique_id for change in outcome.changes if change.unique_id.startswith(f"test.ferry.{start}"))


def test_a_value_that_json_cannot_carry():
    outcome = replayed("noise", "unsaved", "1.11")
    assert {change.unique_id: explained(outcome, change.unique_id)[1:] for change in outcome.changes} == {
        **{own(name): ("tuple", f"models/own/{name}.sql") for name in ("tuple", "nested", "mapped", "assigned")},
        own("by_macro"): ("tuple", "macros/clustered.sql"),
        own("key_in_code"): ("key-not-string", "models/own/key_in_code.sql"),
        own("moment"): ("datetime", "models/own/moment.sql"),
        own("day_in_var"): ("unquoted-date", PROJECT),
        own("key_in_project"): ("key-not-string", PROJECT),
        own("day_in_project"): ("unquoted-date", PROJECT),
    }
    assert {change.kind for change in outcome.changes} == {"engine"}
    assert change_of(outcome, own("nested")).causes[0].message.startswith("meta.keys is a tuple")
    assert replayed("noise", "unsaved", "1.11", fail_on="modified").ok


def test_with_the_flag_a_properties_file_keeps_its_dates():
    outcome = replayed("noise", "unsaved", V1)
    assert explained(outcome, own("day_in_properties")) == ("engine", "unquoted-date", PROPERTIES)


def test_without_the_project_only_the_code_tells():
    selected = replayed("noise", "unsaved", "1.11", project_dir=None).selected["modified"]
    assert own("tuple") in selected
    assert own("day_in_project") not in selected


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("unsaved-mended", "1.11"),
        ("computed-mended", "1.11"),
        ("computed-moved", "1.11"),
        ("untrimmed", V2),
        ("own-files", V2),
    ],
)
def test_after_the_remedy_dbt_selects_none_of_them(name, engine):
    selected = recording("noise", name, engine).selected["modified"]
    assert [key for key in selected if key.startswith(("model.", "test.", "source.", "snapshot."))] == []


@pytest.mark.parametrize("engine", ["1.11", V1, V2])
def test_logic_that_follows_the_target_is_no_edit_and_no_blind_spot(engine):
    outcome = replayed("noise", "computed", engine)
    assert {change.kind for change in outcome.changes if change.unique_id != SEMANTIC} == {"environment"}
    assert found(outcome, "blind-spot") == found(outcome, "relation-left-behind") == {}


def test_each_computed_value_has_the_remedy_that_suits_its_place():
    outcome = replayed("noise", "computed", "1.11")
    for node, cause, file, words in [
        (own("own_call"), "follows-target", "models/own/own_call.sql", f"turn on {FLAG}, and write"),
        (own("branch"), "follows-target", "models/own/branch.sql", "first config() call, and turn on"),
        (own("mapped"), "follows-target", "models/own/mapped.sql", "first config() call, and turn on"),
        (own("header"), "follows-target", "models/own/header.sql", "first config() call"),
        (own("by_macro"), "follows-target", "macros/stored.sql", "first config() call"),
        (own("clock"), "clock", "models/own/clock.sql", FLAG),
        (own("clock_in_macro"), "clock", "models/own/clock_in_macro.sql", FLAG),
        (own("hook"), "follows-target", "models/own/hook.sql", "inside the hook's quotes"),
        (own("switched"), "enabled-by-target", "models/own/switched.sql", "enable it in both"),
        (ROSTER, "follows-target", PROPERTIES, FLAG),
        (the_test(outcome, "not_null_tides"), "follows-target", PROPERTIES, PROJECT),
        (TICKETS, "follows-target", PROPERTIES, FLAG),
    ]:
        assert explained(outcome, node)[1:] == (cause, file), node
        assert words in remedy(outcome, node), node


def test_the_flag_is_not_advised_where_it_is_on():
    outcome = replayed("noise", "computed", V1)
    selected = (change for change in outcome.changes if change.selected)
    assert not any(FLAG in cause.remedy for change in selected for cause in change.causes)
    assert explained(outcome, BUOYS) == ("environment", "follows-target", PROPERTIES)


@pytest.mark.parametrize("project", [{}, {"project_dir": None}])
def test_the_flag_was_turned_on_since_the_state(project):
    outcome = replayed("noise", "flag-turned-on", "1.11", **project)
    for node in (own("own_call"), ROSTER):
        assert explained(outcome, node)[:2] == ("engine", "comparison-flag")
    assert "edit" not in {change.kind for change in outcome.changes}


@pytest.mark.parametrize("name", ["flag-turned-off", "computed"])
def test_a_computed_config_shows_the_flag_without_the_project(name):
    recorded = recording("noise", name, V1)
    Path("state.json").write_text(recorded.state)
    Path("local.json").write_text(recorded.local)
    selected = diff("local.json", state=Path("state.json").absolute()).selected["modified"]
    assert selected == recorded.selected["modified"]
    assert (TICKETS in selected) == (name == "flag-turned-off")


@pytest.mark.parametrize(
    ("call", "package"),
    [
        ("{{ config(query_tag=target.name) }}", "other"),
        ("{% if false %}{{ config(query_tag=target.name) }}{% endif %}", "ferry"),
    ],
)
def test_a_call_that_did_not_set_the_config_does_not_show_the_flag(call, package):
    shared = [(TIDES, "raw_code", call), (TIDES, "package_name", package), (TIDES, "+query_tag", "a")]
    assert altered((TICKETS, "database", "trial"), shared=shared).selected["modified"] == []


def test_a_rendered_mapping_does_not_show_the_flag():
    shared = [(TIDES, "raw_code", "{{ config(meta=dict(owner=var('owner'))) }}"), (TIDES, "+meta", {"owner": "a"})]
    assert altered((TICKETS, "database", "trial"), shared=shared).selected["modified"] == []


@pytest.mark.parametrize("project", [{}, {"project_dir": None}])
def test_a_literal_edited_in_yaml_is_an_edit_on_another_target(project):
    outcome = replayed("noise", "literals", V1, **project)
    for node in (BUOYS, TRIPS, BILLS, TIDES):
        change = change_of(outcome, node)
        assert (change.kind, {reason.file for reason in change.reasons}) == ("edit", {PROPERTIES})
    assert list(found(outcome, "blind-spot")) == [TIDES]  # its policy tags


@pytest.mark.parametrize("engine", ["1.11", V2])
def test_a_checkout_with_other_line_endings(engine):
    outcome = replayed("noise", "crlf", engine)
    assert {(change.kind, *causes_of(outcome, change.unique_id)) for change in outcome.changes} == {
        ("environment", "line-endings")
    }
    assert {own("hook"), own("caller")} <= {change.unique_id for change in outcome.changes if change.selected}


@pytest.mark.parametrize(
    ("name", "engines", "kind", "cause"),
    [("crlf-seed", f"{V1}-from-1.11", "engine", "seed-line-endings"), ("crlf", "1.11", "environment", "line-endings")],
)
def test_only_its_file_tells_a_seed_s_line_endings_from_an_edit(name, engines, kind, cause):
    assert explained(replayed("noise", name, engines, project_dir=None), BOATS)[:2] == ("unknown", cause)
    assert explained(replayed("noise", name, engines), BOATS) == (kind, cause, "seeds/boats.csv")
    Path("project/seeds/boats.csv").write_text("id\n2")
    assert change_of(replayed("noise", name, engines, project_dir="project"), BOATS).kind == "unknown"


@pytest.mark.parametrize("engine", [V1, V2])
def test_every_way_to_reach_a_macro(engine):
    outcome = replayed("noise", "macro-ways", engine)
    reached = {
        change.unique_id: [reason.chain[-1].rpartition(".")[2] for reason in change.reasons]
        for change in outcome.changes
        if change.unique_id.startswith("model.")
    }
    assert reached == {
        **{own(name): [name] for name in ("as_value", "in_macro", "in_branch", "by_context")},
        # v2 records no call of dbt's own dateadd, so the recording has lost that macro.
        **({own("dispatched"): ["duckdb__dateadd"]} if engine == V1 else {}),
        own("strategy"): ["get_incremental_own_sql"],
    }
    assert reached.keys() == {*found(outcome, "blind-spot"), *reached.keys() & outcome.selected["modified"]}
    assert change_of(outcome, own("as_value")).reasons[0].file == "macros/as_value.sql"


@pytest.mark.parametrize(("name", "cause"), [("trimmed", "whitespace-control"), ("shared-file", "snapshot-file")])
def test_a_snapshot_that_early_v2_never_finds_unchanged(name, cause):
    assert explained(replayed("noise", name, V2), MOORINGS) == ("engine", cause, "snapshots/moorings.sql")
    assert MOORINGS not in replayed("noise", name, V2, engine="2.0").selected["modified"]


def test_a_snapshot_in_a_file_of_its_own_is_selected_until_the_state_is_written_again():
    assert "snapshot.ferry.berths" in recording("noise", "own-files-old-state", V2).selected["modified"]
    assert remedy(replayed("noise", "shared-file", V2), MOORINGS).endswith("and then write the state again")


def test_a_new_latest_version_moves_a_ref():
    outcome = replayed("noise", "latest-version", V1)
    assert explained(outcome, ROSTER) == ("edit", "latest-version", "models/leaf/roster.sql")
    assert "crew v2" in change_of(outcome, ROSTER).causes[0].message
    assert list(found(outcome, "blind-spot")) == [ROSTER]


def test_a_pinned_ref_stays_with_the_old_version():
    pinned = recording("noise", "latest-version-pinned", V1)
    assert json.loads(pinned.local)["parent_map"][ROSTER] == json.loads(pinned.state)["parent_map"][ROSTER] == [CREW_1]
    outcome = replayed("noise", "latest-version-pinned", V1)
    assert (causes_of(outcome, ROSTER), found(outcome, "blind-spot")) == ([], {})
    assert outcome.impact.nodes[ROSTER].effect == "none"


@pytest.mark.parametrize("engine", ["1.11", V1])
def test_v1_stops_on_a_generic_test_that_is_not_defined(engine):
    [finding] = (
        finding
        for finding in replayed("noise", "test-undefined", engine).findings
        if finding.rule == "selection-aborts"
    )
    assert finding.message.endswith(f"afloat_speeds_id in {PROPERTIES}")


def about_parents(outcome):
    """Return the severity and message of each finding about parents that follow the target."""
    return [
        (finding.severity, finding.message) for finding in outcome.findings if finding.rule == "parent-follows-target"
    ]


def test_a_parent_that_follows_the_target_is_named_for_both_and_is_no_finding_by_itself():
    outcome = replayed("noise", "routes")
    assert [cause.message for cause in change_of(outcome, own("routed")).causes] == [
        "its parents follow the target: it reads sample in this run, but live in production"
    ]
    assert about_parents(outcome) == []


@pytest.mark.parametrize("engine", [V1, V2])
def test_a_parent_that_follows_the_target_is_told_from_one_that_an_edit_brought(engine):
    assert about_parents(replayed("noise", "routes-reader-edited", engine)) == [
        (
            "note",
            "routed reads sample in this run, but live in production; "
            "routed_source reads source sea.buoys in this run, but source dock.tickets in production",
        )
    ]


@pytest.mark.parametrize("engine", [V1, V2])
def test_an_edit_above_the_parent_that_only_production_reads(engine):
    outcome = replayed("noise", "routes-parent-edited", engine)
    assert own("routed") not in outcome.selected["modified+"]
    assert found(outcome, "parent-follows-target")[own("routed")] == "warning"
    assert (own("routed"), "target") in [node[:2] for node in outcome.impact.unchecked]
