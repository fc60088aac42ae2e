"""Whether an edit, the environment or the engine is behind a change, and which fields are given as its reasons."""

import pytest

from tests.recorded import V1, V2
from tests.support.diffing import (
    BILLS,
    BOARD,
    BOATS,
    BUOYS,
    CREW_1,
    DOUBLED,
    GENERIC,
    LOG,
    METRIC,
    MOORINGS,
    QUERY,
    ROSTER,
    SINGULAR,
    SPEEDS,
    TIDES,
    TRIPS,
    UNIT,
    altered,
    change_of,
    describe_selection,
    entry,
    found,
    paths_of,
    replayed,
)
from tests.support.samples import REMOVE

EXTRA, ACROSS = "model.ferry.extra", f"{V1}-from-{V2}"
BY_TARGET = "{{ target.name }}"
# Another model that has moved for no reason of its own shows that the target is another.
RETARGETED = [(TRIPS, "schema", "ci"), (TRIPS, "relation_name", "live.ci.trips")]


@pytest.mark.parametrize("engines", [V1, V2, "1.9", "1.12-from-1.10"])
def test_each_edit_is_called_one(engines):
    outcome = replayed("causes", "edits", engines)
    edits = {change.unique_id: change.status for change in outcome.changes if change.kind == "edit"}
    modified = dict.fromkeys((TIDES, LOG, BOATS, SINGULAR, BILLS, BUOYS, BOARD), "modified")
    if engines == "1.12-from-1.10":  # the two hash a file differently, and it is not at hand
        assert (change_of(outcome, BOATS).kind, modified.pop(BOATS)) == ("unknown", "modified")
    assert edits == modified | {EXTRA: "added", ROSTER: "removed"}
    assert [reason.selector for key in (EXTRA, ROSTER) for reason in change_of(outcome, key).reasons] == ["new", None]
    assert list(found(outcome, "blind-spot")) == ([SINGULAR] if engines == V2 else [])


def test_fail_on_modified_names_what_changed():
    named = found(replayed("causes", "edits", V2, fail_on="modified"), "state-modified")
    assert named.keys() == {TIDES, LOG, BOATS, SINGULAR, BILLS, BUOYS, BOARD, EXTRA, ROSTER}
    assert altered((TIDES, "description", "Words."), on=V2, fail_on="modified").ok


@pytest.mark.parametrize("engine", [V1, V2])
def test_another_target_hides_no_edit_to_code_or_config(engine):
    outcome = replayed("causes", "edits-on-another-target", engine)
    kinds = {change.unique_id: change.kind for change in outcome.changes}
    assert {kinds[key] for key in (TIDES, LOG, BOATS, SINGULAR, EXTRA, ROSTER)} == {"edit"}
    assert {kinds[key] for key in (TRIPS, MOORINGS, DOUBLED)} == {"environment"}
    assert paths_of(outcome, TIDES) == ["raw_code"]
    assert list(found(outcome, "relation-left-behind")) == [ROSTER]


@pytest.mark.parametrize(
    ("name", "engine"),
    [("another-target", V1), ("another-target", V2), ("flag-on", "1.9"), ("flag-on", "1.11"), ("flag-off", V1)],
)
def test_another_target_is_no_edit(name, engine):
    outcome = replayed("causes", name, engine)
    assert {change_of(outcome, key).kind for key in (TIDES, SPEEDS, TRIPS, BUOYS)} == {"environment"}
    assert "edit" not in {change.kind for change in outcome.changes}


@pytest.mark.parametrize("engines", [ACROSS, f"{V2}-from-{V1}", "1.12-from-1.10"])
def test_another_writer_is_no_edit(engines):
    outcome = replayed("causes", "unchanged", engines)
    written_apart = TRIPS, "model.ferry.metricflow_time_spine"  # v2's semantic layer needs more columns in YAML
    assert {change.kind for change in outcome.changes if change.unique_id not in written_apart} <= {"engine"}
    assert (outcome.breaking, found(outcome, "blind-spot")) == ([], {})


def call(arguments):
    """Return a model's code that opens with a `config()` call with these arguments."""
    return f"{{{{ config({arguments}) }}}} select 1"


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("alias='a'", "alias='b'", "edit"),
        ("alias=target.name", "alias=target.name", "environment"),
        ("meta={'a': [1, (2)], 'b': 3}, alias=f(x, y), tags='a'", None, "environment"),
        ("alias=var('name')", None, "unknown"),
        ("alias=env_var('NAME')", None, "environment"),
        ("alias=target.name", "alias=target.schema", "edit"),
        ("alias='a', tags=target.name", None, "edit"),
        *((f"alias={literal}", None, "edit") for literal in ("true", "false", "none", "['a\r\nb']")),
    ],
)
def test_a_config_set_in_sql(old, new, kind):
    before = (TIDES, "raw_code", call(old)), (TIDES, "+alias", "a")
    outcome = altered((TIDES, "raw_code", call(new or old)), (TIDES, "+alias", "b"), before=before, only=[TIDES])
    assert change_of(outcome, TIDES).kind == kind


@pytest.mark.parametrize("code", ["{{ helper.config(alias=x) }}", "config(alias=x)", "{{ config() }}{{ f(alias=x) }}"])
def test_what_only_looks_like_a_config_call(code):
    outcome = altered((TIDES, "+alias", "b"), shared=[(TIDES, "raw_code", code)], only=[TIDES])
    assert change_of(outcome, TIDES).kind == "edit"


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (BY_TARGET, BY_TARGET, "environment"),
        ("{% if x %}a{% endif %}", "{% if x %}a{% endif %}", "environment"),
        ("{{ var('name') }}", "{{ var('name') }}", "unknown"),
        (BY_TARGET, "{{ target.schema }}", "edit"),
        ("a", "b", "edit"),
    ],
)
def test_a_config_set_in_yaml(old, new, kind):
    before, edits = (
        [(TIDES, "unrendered_config.alias", typed), (TIDES, "config.alias", name)]
        for typed, name in ((old, "a"), (new, "b"))
    )
    outcome = altered(*edits, before=before, only=[TIDES])
    assert change_of(outcome, TIDES).kind == kind
    assert (TIDES in found(outcome, "blind-spot")) == (kind == "unknown")


@pytest.mark.parametrize(
    ("node", "key", "retargeted", "flag", "kind"),
    [
        (TIDES, "schema", False, False, "unknown"),
        (TIDES, "database", False, False, "unknown"),
        (TIDES, "schema", False, True, "edit"),
        (TIDES, "alias", False, False, "edit"),
        (TIDES, "alias", True, False, "unknown"),
        (TIDES, "alias", True, True, "edit"),
        (ROSTER, "schema", True, False, "edit"),
        (BOATS, "schema", False, False, "edit"),
    ],
)
def test_without_the_flag_a_properties_file_is_rendered_first(node, key, retargeted, flag, kind):
    edits = [(node, f"+{key}", "other"), *(RETARGETED if retargeted else ())]
    assert change_of(altered(*edits, flag=flag, only=[node, TRIPS]), node).kind == kind


@pytest.mark.parametrize(
    ("moved", "kind"),
    [
        (RETARGETED, "unknown"),
        ([(TRIPS, "database", "trial"), RETARGETED[1]], "unknown"),
        ([(TRIPS, "alias", "other"), RETARGETED[1]], "edit"),
        *(
            ([*RETARGETED, (TRIPS, f"+{key}", "ci")], "edit")
            for key in ("schema", "database", "target_schema", "target_database")
        ),
        ([(BUOYS, "schema", "ci"), (BUOYS, "relation_name", "live.ci.buoys")], "edit"),
    ],
)
def test_a_value_kept_only_as_rendered_is_in_doubt_on_another_target(moved, kind):
    outcome = altered((TIDES, "config.event_time", "id"), *moved, only=[TIDES, TRIPS, BUOYS])
    assert change_of(outcome, TIDES).kind == kind


@pytest.mark.parametrize(
    ("on", "typed", "moved", "kind"),
    [
        (V1, ("sea", "bay"), "schema", "edit"),
        (V1, (BY_TARGET, BY_TARGET), "schema", "environment"),
        (V1, ("sea", "{{ 'sea' }}"), None, "edit"),
        ("1.7", None, "schema", "unknown"),
        ("1.8", None, "database", "unknown"),
    ],
)
def test_a_source_moves(on, typed, moved, kind):
    before, edits = ([(BUOYS, "unrendered_schema", text)] for text in typed) if typed else ([], [])
    if moved:
        edits.append((BUOYS, moved, "bay"))
    assert change_of(altered(*edits, before=before, on=on, only=[BUOYS]), BUOYS).kind == kind


@pytest.mark.parametrize(("old", "new"), [("a\nb", "a\r\nb"), ("a\r\nb", "a\nb")])
def test_line_endings_are_the_environment(old, new):
    outcome = altered((TIDES, "raw_code", new), before=[(TIDES, "raw_code", old)], only=[TIDES])
    assert (change_of(outcome, TIDES).kind, describe_selection(outcome, TIDES)) == ("environment", "body")


@pytest.mark.parametrize(
    ("edit", "is_edit"),
    [
        ((TIDES, "raw_code", "select 2 as id"), True),
        ((TIDES, "raw_code", "select 1  as id"), False),
        ((TIDES, "raw_code", "--placeholder--"), False),
        ((TIDES, "raw_code", ""), False),
        ((TIDES, "fqn", ["ferry", "tides"]), False),
        ((TIDES, "+unique_key", "id"), True),
        ((TIDES, "config.unique_key", "id"), False),
        ((TIDES, "config.tags", ["a"]), True),
        ((TIDES, "config.pre-hook", [{"sql": "select 1"}]), True),
        ((TIDES, "description", "Words."), True),
        ((TIDES, "columns.id.description", "Words."), True),
        ((TIDES, "columns.id.meta", {"a": 1}), False),
        ((TIDES, "depends_on.nodes", [BOATS]), False),
        ((TIDES, "time_spine", {"standard_granularity_column": "id"}), False),
        ((GENERIC, "config.severity", "warn"), True),
        ((GENERIC, "config.where", "id > 0"), True),
        ((GENERIC, "+alias", "made"), False),
        ((BUOYS, "source_description", "Words."), False),
        ((BUOYS, "quoting.schema", False), False),
        ((TIDES, "columns.id.tags", ["a"]), False),
        ((BOARD, "depends_on.nodes", [TIDES]), False),
    ],
)
def test_an_edit_across_writers(edit, is_edit):
    change = change_of(altered(edit, on=ACROSS, only=[edit[0]]), edit[0])
    assert (change is not None and change.kind == "edit") == is_edit


@pytest.mark.parametrize(("file", "kinds"), [("models/tides.sql", ["edit"]), ("models\\leaf\\tides.sql", ["engine"])])
def test_across_writers_only_a_moved_file_is_a_move(file, kinds):
    outcome = altered((TIDES, "fqn", ["ferry", "tides"]), (TIDES, "original_file_path", file), on=ACROSS, only=[TIDES])
    assert [change.kind for change in outcome.changes] == kinds


@pytest.mark.parametrize("node", [METRIC, QUERY, UNIT, DOUBLED])
@pytest.mark.parametrize(("on", "kind"), [(V1, "edit"), (ACROSS, "engine")])
def test_a_kind_of_resource_that_the_other_writer_lacks(node, on, kind):
    change = change_of(altered(before=[(node, "", REMOVE)], on=on, only=[node]), node)
    assert (change.status, change.kind) == ("added", kind if node in (METRIC, QUERY) else "edit")


@pytest.mark.parametrize(("typed", "kind"), [((True, False), "edit"), ((BY_TARGET, BY_TARGET), "environment")])
@pytest.mark.parametrize("status", ["added", "removed"])
def test_a_model_is_switched_on_or_off(typed, kind, status):
    off = entry(TIDES)
    off["config"]["enabled"], off["unrendered_config"]["enabled"] = False, typed[1]
    sides = [[(TIDES, "unrendered_config.enabled", typed[0])], [(TIDES, "", REMOVE), ("disabled", "", {TIDES: [off]})]]
    before, edits = sides if status == "removed" else reversed(sides)
    [change] = altered(*edits, before=before, only=[TIDES]).changes
    [reason] = change.reasons
    assert (change.status, change.kind) == (status, kind)
    assert (reason.path, reason.old, reason.new) == (("config", "enabled"), status == "removed", status == "added")


@pytest.mark.parametrize(
    ("edit", "is_new"),
    [
        (("test_metadata.kwargs.model", "other"), False),
        (("test_metadata.kwargs.low", 1), True),
        (("test_metadata.name", "other"), True),
        (("test_metadata.namespace", "utils"), True),
        (("column_name", "other"), True),
        (("attached_node", TIDES), True),
    ],
)
def test_v2_knows_a_test_under_another_id(edit, is_new):
    renamed = "test.ferry.afloat_speeds_id.0123456789"
    edits = ("nodes", "", {renamed: entry(GENERIC, V2) | {"unique_id": renamed}}), (renamed, *edit)
    outcome = altered(*edits, on=V2, only=[GENERIC])
    assert outcome.selected["new"] == ([renamed] if is_new else [])
    assert is_new or "removed" not in {change.status for change in outcome.changes}


def test_a_reason_points_at_the_innermost_values():
    old, new = ({"a": {"b": [1, last], "__c": last}, "same": 1, key: 5} for last, key in ((2, "gone"), (3, "new")))
    outcome = altered((TIDES, "+meta", new | {"null": None}), before=[(TIDES, "+meta", old)], only=[TIDES])
    reasons = [(reason.path[2:], reason.old, reason.new) for reason in change_of(outcome, TIDES).reasons]
    assert reasons == [(("a", "__c"), 2, 3), (("a", "b", 1), 2, 3), (("gone",), 5, None), (("new",), None, 5)]


@pytest.mark.parametrize(
    ("suite", "name", "node", "reasons"),
    [
        ("contracts", "retyped", BILLS, {("modified.contract", "columns", "label", "data_type")}),
        ("contracts", "column-removed", BILLS, {("modified.contract", "columns", "label")}),
        ("contracts", "column-constraint-removed", BILLS, {("modified.contract", "columns", "id", "constraints")}),
        ("contracts", "constraint-removed", BILLS, {("modified.contract", "constraints")}),
        ("causes", "edits", BOATS, {("modified.body", "checksum", "checksum")}),
        ("causes", "edits", BUOYS, {("modified.relation", "identifier")}),
        (
            "causes",
            "descriptions",
            TIDES,
            {("modified.persisted_descriptions", "columns", "id", "description"), (None, "description")},
        ),
    ],
)
def test_a_reason_names_the_field_that_was_edited(suite, name, node, reasons):
    change = change_of(replayed(suite, name), node)
    assert (change.kind, {(reason.selector, *reason.path) for reason in change.reasons}) == ("edit", reasons)


@pytest.mark.parametrize(
    ("node", "edits", "on", "paths"),
    [
        (UNIT, [("checksum", "new"), ("expect.rows", [{"id": 13}])], V1, ["expect.rows.0.id"]),
        (BUOYS, [("schema", "bay"), ("unrendered_schema", "bay")], V1, ["unrendered_schema"]),
        (BUOYS, [("database", "far"), ("unrendered_database", "far")], V1, ["unrendered_database"]),
        (BUOYS, [("loaded_at_field", "day"), ("config.loaded_at_field", "day")], V1, ["loaded_at_field"]),
        (BUOYS, [("loaded_at_query", "a"), ("config.loaded_at_query", "a")], V1, ["loaded_at_query"]),
        (BUOYS, [("meta", {"a": 1}), ("config.meta", {"a": 1})], V1, ["meta.a"]),
        (BUOYS, [("freshness.filter", "a"), ("config.freshness.filter", "a")], V1, ["freshness.filter"]),
        (BUOYS, [("identifier", "a"), ("relation_name", "a")], V2, ["identifier", "relation_name"]),
        (
            TIDES,
            [("config.pre-hook", [{"sql": "a"}]), ("unrendered_config.pre_hook", "a")],
            V1,
            ["unrendered_config.pre_hook"],
        ),
        *((TIDES, [(f"config.{key}", "a"), (key, "a")], V1, [f"config.{key}"]) for key in ("schema", "database")),
        (MOORINGS, [("config.target_schema", "a"), ("schema", "a")], V1, ["config.target_schema"]),
        (MOORINGS, [("config.target_database", "a"), ("database", "a")], V1, ["config.target_database"]),
        (BUOYS, [("tags", ["a"]), ("config.tags", ["a"])], V1, ["tags"]),
        (
            TIDES,
            [("config.post-hook", [{"sql": "a"}]), ("unrendered_config.post_hook", "a")],
            V1,
            ["unrendered_config.post_hook"],
        ),
        (TIDES, [("+alias", "a"), ("alias", "a")], V1, ["unrendered_config.alias"]),
        (TIDES, [("unrendered_config.materialized", "view")], V2, ["unrendered_config.materialized"]),
        (TIDES, [("raw_code", "select 2"), ("depends_on.nodes", [BOATS])], V1, ["raw_code"]),
    ],
)
def test_one_edit_is_one_reason(node, edits, on, paths):
    outcome = altered(*((node, *edit) for edit in edits), on=on, only=[node])
    assert (change_of(outcome, node).kind, paths_of(outcome, node)) == ("edit", paths)


@pytest.mark.parametrize(
    ("on", "arguments", "stored", "selected"),
    [
        ("1.12-from-1.10", "unique_key='id'", "id", False),
        ("1.12-from-1.10", "unique_key=['id', none, true]", ["id", None, True], False),
        ("1.12-from-1.10", "unique_key='id'", "other", True),
        ("1.12-from-1.10", "unique_key=var('key')", "var('key')", False),
        (V1, "unique_key='id'", "id", True),
    ],
)
def test_v1_reads_again_the_config_call_of_another_version_s_state(on, arguments, stored, selected):
    sides = {"shared": [(TIDES, "raw_code", call(arguments))], "before": [(TIDES, "unrendered_config.unique_key", "x")]}
    outcome = altered((TIDES, "unrendered_config.unique_key", stored), **sides, on=on, only=[TIDES])
    assert outcome.selected["modified.configs"] == ([TIDES] if selected else [])


@pytest.mark.parametrize(("lines", "context"), [(9, 2), (3000, None)])
def test_a_reason_about_code_has_its_diff(guard, lines, context):
    old = [f"-- {number}" for number in range(lines)]
    sides = [(TIDES, "raw_code", "\n".join(code)) for code in (old, [*old[:4], "new", *old[5:]])]
    altered(sides[1], before=sides[:1], only=[TIDES])
    [change] = guard("diff", "local.json", "--state=state.json", "--format=json").json["changes"]
    header, *body = change["reasons"][0]["diff"].splitlines()
    assert [line for line in body if line[0] != " "] == ["--- 4", "+new"]
    start, length = 5 - body.index("--- 4"), len(body) - 1
    assert header == f"@@ -{start},{length} +{start},{length} @@"
    assert context in (None, body.index("--- 4"))


@pytest.mark.parametrize(("macro", "selected"), [("not_null", False), ("unique", False), ("accepted_values", True)])
def test_v1_does_not_read_again_the_call_of_its_two_plainest_tests(macro, selected):
    shared = [("raw_code", call("where='a'")), ("unrendered_config.where", "b")]
    shared.append(("depends_on.macros", [f"macro.dbt.test_{macro}"]))
    outcome = altered(shared=[(GENERIC, *edit) for edit in shared], on="1.12-from-1.10", only=[GENERIC])
    assert outcome.selected["modified.configs"] == ([GENERIC] if selected else [])


@pytest.mark.parametrize(("project", "selected"), [("ferry", [BUOYS]), ("other", [])])
def test_the_flag_is_read_only_from_the_manifest_s_own_project(project, selected):
    shared = [("metadata", "project_name", project)]
    assert altered((BUOYS, "schema", "ci"), shared=shared, flag=False, only=[BUOYS]).selected["modified"] == selected


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        (("config.event_time", "secret"), ("config.event_time", "other"), ["event_time"]),
        (("config.event_time", "secret"), ("config.begin", "secret"), ["event_time", "begin"]),
        (("config.grants", {"a": ["secret"]}), ("config.grants", {"b": ["secret"]}), ["grants"]),
        (("columns.day", {"name": "day"}), ("columns.day", {"name": "day"}), ["day"]),
        (("columns.id.data_type", "date"), ("columns.label.data_type", "date"), ["label"]),
        (("columns.id.data_type", "date"), ("columns.id.constraints", []), ["data_type", "constraints"]),
    ],
)
def test_blind_spots_with_one_cause_are_one_finding_that_names_it_and_no_value(first, second, named):
    outcome = altered((BILLS, *first), (CREW_1, *second), only=[BILLS, CREW_1])
    messages = [finding.message for finding in outcome.findings if finding.rule == "blind-spot"]
    assert len(messages) == len(named)
    assert all(any(name in message for message in messages) for name in named)
    assert "secret" not in str(messages)


@pytest.mark.parametrize(("state_version", "selected"), [("1.12.8", True), ("1.12.1", False)])
def test_another_patch_of_the_same_line_is_another_version(state_version, selected):
    before = [(TIDES, "unrendered_config.unique_key", "x"), ("metadata", "dbt_version", state_version)]
    shared = [(TIDES, "raw_code", call("unique_key='id'"))]
    outcome = altered((TIDES, "unrendered_config.unique_key", "id"), before=before, shared=shared, only=[TIDES])
    assert outcome.selected["modified.configs"] == ([TIDES] if selected else [])
