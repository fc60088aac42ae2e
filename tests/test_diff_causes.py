"""Causes that need a state from another system, another project or a preview: recorded manifests, altered."""

import difflib
import hashlib
import json
import random
from pathlib import Path

import pytest

from manifest_guard import diff
from tests.diffing import (
    BILLS,
    BOARD,
    BOATS,
    BUOYS,
    CREW_1,
    DOUBLED,
    FORECAST,
    GENERIC,
    LANDED,
    LOG,
    METRIC,
    PORTS,
    PRICED,
    QUERY,
    ROSTER,
    SEMANTIC,
    SPEEDS,
    TIDES,
    TRIPS,
    UNIT,
    altered,
    causes_of,
    change_of,
    entry,
    found,
    replayed,
    verdict,
)
from tests.recorded import V1, V2
from tests.samples import REMOVE

ACROSS, TICKETS = f"{V1}-from-{V2}", "source.ferry.dock.tickets"
RETARGETED = [(SPEEDS, "schema", "ci"), (SPEEDS, "relation_name", "live.ci.speeds")]
AUDIT = "macro.ferry.audit"


def judged(outcome, unique_id):
    change = change_of(outcome, unique_id)
    return change and (change.kind, *causes_of(outcome, unique_id))


def changed(node, field, old, new, *edits, only=(), **options):
    return altered((node, field, new), *edits, before=[(node, field, old)], only=[node, SPEEDS, *only], **options)


def report(guard):
    return guard("diff", "local.json", "--state=state.json", "--format=json").json


def by_path(path):
    return {"name": "path", "checksum": path}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (by_path("seeds\\boats.csv"), by_path("seeds/boats.csv"), ("environment", "windows-path")),
        (by_path("data/boats.csv"), by_path("seeds/boats.csv"), ("edit",)),
        (by_path("seeds/boats.csv"), {"name": "sha256", "checksum": "a"}, ("unknown", "seed-size-limit")),
        ({"name": "sha256", "checksum": "a"}, by_path("seeds/boats.csv"), ("unknown", "seed-size-limit")),
    ],
)
def test_a_seed_that_is_known_by_its_path(old, new, expected):
    outcome = changed(BOATS, "checksum", old, new)
    assert (judged(outcome, BOATS), verdict(outcome, BOATS)) == (expected, "body")
    if "seed-size-limit" in expected:
        assert ("the state has" in change_of(outcome, BOATS).causes[0].message) == (old["name"] == "path")


@pytest.mark.parametrize(("is_state", "verb"), [(True, "had"), (False, "has")])
def test_a_folder_s_key_with_no_value(is_state, verb):
    edit = [(TIDES, "+leaf", None)]
    outcome = altered(before=edit, only=[TIDES]) if is_state else altered(*edit, only=[TIDES])
    [reason] = change_of(outcome, TIDES).reasons
    assert (reason.cause.id, reason.file) == ("empty-key", "dbt_project.yml")
    assert f"{verb} the key leaf" in reason.cause.message


def test_a_default_that_is_spelt_out():
    outcome = altered((ROSTER, "unrendered_config.materialized", "view"), only=[ROSTER])
    [reason] = change_of(outcome, ROSTER).reasons
    assert (judged(outcome, ROSTER), reason.file) == (("edit", "same-value"), "dbt_project.yml")


@pytest.mark.parametrize(
    ("typed", "new", "edits", "expected"),
    [
        ("{{ var('raw', target.schema) }}", "ci", RETARGETED, ("environment", "follows-target")),
        ("{{ var('raw', target.schema) }}", "other", RETARGETED, ("unknown", "variable")),
        ("{{ var('raw', target.schema) }}", "ci", [], ("unknown", "variable")),
        ("{{ var('raw') }}", "ci", RETARGETED, ("unknown", "variable")),
        ("{{ env_var('RAW') }}", "other", [], ("environment", "follows-target")),
    ],
)
def test_a_var_is_no_edit_only_where_the_target_explains_its_value(typed, new, edits, expected):
    outcome = changed(BUOYS, "schema", "main", new, *edits, shared=[(BUOYS, "unrendered_schema", typed)])
    assert judged(outcome, BUOYS) == expected
    assert (BUOYS in found(outcome, "blind-spot")) == (expected[0] == "unknown")


def test_a_cause_names_variables_and_no_values():
    typed = [(BUOYS, "unrendered_schema", "{{ env_var('RAW', 'hunter2') }}_{{ target.name }}")]
    [cause] = change_of(changed(BUOYS, "schema", "a", "b", shared=typed), BUOYS).causes
    assert cause.message == "the source's schema follows the target and the environment variable RAW"


@pytest.mark.parametrize(("old", "new", "kind"), [("buoys", "floats", "edit"), ("buoys_prod", "buoys_ci", "unknown")])
def test_without_the_project_a_name_that_looks_like_a_target_s_is_in_doubt(old, new, kind):
    assert judged(changed(BUOYS, "identifier", old, new, *RETARGETED), BUOYS) == (kind,)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("{{ 'a' if target.name == 'prod' else 'b' }}", ("environment", "follows-target")),
        ("{{ 'z' if target.name == 'prod' else 'b' }}", ("unknown", "follows-target")),
        ("{{ var('name') }}", ("unknown", "variable")),
        ("{{ run_started_at }}", ("environment", "clock")),
        ("{{ 'b' }}", ("edit",)),
        ("b", ("edit",)),
    ],
)
def test_the_project_tells_what_a_rendered_property_reads(written, expected):
    source = {"name": "sea", "loader": "{{ target.name }}", "tables": [{"name": "buoys", "identifier": written}]}
    Path("models").mkdir()
    Path("models/properties.yml").write_text(json.dumps({"sources": [source]}))
    assert judged(changed(BUOYS, "identifier", "a", "b", *RETARGETED, flag=True), BUOYS) == expected


@pytest.mark.parametrize(("location", "kind"), [("a", "environment"), ("b", "edit")])
def test_jinja_in_one_part_of_a_property_hides_no_edit_to_another(location, kind):
    table = {"name": "buoys", "external": {"location": location, "partitions": ["{{ env_var('DAY') }}"]}}
    Path("models").mkdir()
    Path("models/properties.yml").write_text(json.dumps({"sources": [{"name": "sea", "tables": [table]}]}))
    old, new = {"location": "a", "partitions": ["1"]}, {"location": location, "partitions": ["2"]}
    assert change_of(changed(BUOYS, "external", old, new, flag=True), BUOYS).kind == kind


def test_a_source_s_field_that_the_project_file_computes():
    typed = [(BUOYS, "unrendered_config.loaded_at_field", "{{ target.name }}")]
    assert judged(changed(BUOYS, "loaded_at_field", "a", "b", shared=typed), BUOYS) == ("environment", "follows-target")


@pytest.mark.parametrize(
    ("argument", "old", "new", "kind"),
    [
        ("grants={'select': target.user}", {"select": "a"}, {"select": "b"}, "environment"),
        ("grants={'select': target.user}", {"select": "a"}, {"select": "b", "insert": "c"}, "unknown"),
        ("post_hook='x ' ~ this", ["x main.t", "y"], ["x ci.t", "y"], "environment"),
        ("post_hook='x ' ~ this", ["x main.t", "y"], ["x ci.t", "z"], "unknown"),
    ],
)
def test_a_computed_argument_hides_no_edit_to_what_other_files_add(argument, old, new, kind):
    field, code = f"config.{argument.partition('=')[0].replace('_', '-')}", f"{{{{ config({argument}) }}}}"
    outcome = changed(TIDES, field, old, new, *RETARGETED, shared=[(TIDES, "raw_code", code)])
    assert change_of(outcome, TIDES).kind == kind


@pytest.mark.parametrize(("value", "kind"), [("a", "engine"), ("b", "environment")])
def test_an_argument_that_only_one_side_stores_as_typed(value, kind):
    sides = {
        "shared": [(TIDES, "raw_code", "{{ config(query_tag=target.name) }}")],
        "before": [(TIDES, "+query_tag", "a")],
    }
    edits = (TIDES, "config.query_tag", value), (TIDES, "unrendered_config.query_tag", "target.name")
    assert judged(altered(*edits, **sides, only=[TIDES]), TIDES) == (kind, "comparison-flag")


@pytest.mark.parametrize(
    ("code", "edits", "expected"),
    [
        ("{{ var('days') }}", [], ("unknown", "variable")),
        ("{{ env_var('DAYS') }}", RETARGETED, ("unknown", "variable")),
        ("{{ fare(target.name) }}", RETARGETED, ("unknown", "variable")),
        ("{{ run_query(target.name) }}", RETARGETED, ("unknown", "variable")),
        ("{% if target.name == 'ci' %}2{% endif %}", [], ("unknown", "variable")),
        ("{% if target.name == 'ci' %}2{% endif %}", RETARGETED, ("environment", "follows-target")),
        ("{{ modules.datetime.date.today() }}", [], ("environment", "clock")),
        ("{{ dbt_date.today() }} from target.t", RETARGETED, ("unknown",)),
    ],
)
def test_what_made_the_same_code_compile_to_other_sql(code, edits, expected):
    outcome = changed(TIDES, "compiled_code", "select 1", "select 2", *edits, shared=[(TIDES, "raw_code", code)])
    assert judged(outcome, TIDES) == expected
    assert (TIDES in found(outcome, "blind-spot")) == (expected[0] == "unknown")


def test_a_relation_read_through_an_ephemeral_model_may_move():
    sql = "select {0}.id from {0}".format
    old, new = sql(entry(LANDED)["relation_name"]), sql("ci.landed")
    outcome = changed(TRIPS, "compiled_code", old, new, (LANDED, "relation_name", "ci.landed"), only=[LANDED, PRICED])
    assert change_of(outcome, TRIPS) is None


@pytest.mark.parametrize(
    ("new", "parsed_at", "checksum", "expected"),
    [
        ("select  'a b' -- c\n, 1", 1, None, ("engine", "partial-parse")),
        ("select  'a b' -- c\n, 1", 2e9, None, ("edit",)),
        ("select  'a b' -- c\n, 1", 1, "new", ("edit",)),
        ("select 'a  b' -- c\n, 1", 1, None, ("edit",)),
        ("select 'a b' -- c , 1", 1, None, ("edit",)),
    ],
)
def test_other_whitespace_under_the_same_checksum(new, parsed_at, checksum, expected):
    edits = [(TIDES, "checksum.checksum", checksum)] if checksum else []
    shared = [(node, "created_at", parsed_at) for node in (TIDES, SPEEDS)]
    assert judged(changed(TIDES, "raw_code", "select 'a b' -- c\n, 1", new, *edits, shared=shared), TIDES) == expected


@pytest.mark.parametrize(("new", "missed"), [("select 'a  b'", True), ("select  'a b'", False)])
def test_v2_passes_over_whitespace_that_has_a_meaning(new, missed):
    assert (TIDES in found(changed(TIDES, "raw_code", "select 'a b'", new, on=V2), "blind-spot")) == missed


def test_a_preview_s_placeholder_is_no_edit():
    outcome = altered(before=[(TIDES, "raw_code", "--placeholder--")], on=ACROSS, only=[TIDES])
    assert (judged(outcome, TIDES), verdict(outcome, TIDES)) == (("engine", "placeholder"), "body")


@pytest.mark.parametrize(
    ("node", "field", "on", "expected"),
    [
        (TIDES, "databricks_tags", V1, "missed"),
        (TIDES, "config.policy_tags", V1, "missed"),
        (TIDES, "config.meta", V1, "same"),
        (TIDES, "databricks_tags", ACROSS, "same"),
        (TICKETS, "databricks_tags", V1, "quiet"),
    ],
)
def test_a_column_s_key_for_the_adapter(node, field, on, expected):
    assert verdict(altered((node, f"columns.id.{field}", {"pii": "yes"}), on=on, only=[node]), node) == expected


@pytest.mark.parametrize(
    ("compiled", "to", "is_same"),
    [
        (PORTS, "ref('ports')", True),
        (PORTS, 'ref("ferry", "ports")', True),
        (PORTS, "ref('boats')", False),
        (CREW_1, "ref('crew')", True),
        (CREW_1, "ref('crew', v='1')", True),
        (CREW_1, "ref('crew', version=2)", False),
        (BUOYS, "source('sea', 'buoys')", True),
    ],
)
def test_a_compiled_foreign_key_is_the_parsed_one(compiled, to, is_same):
    old, new = ([{"type": "foreign_key", "to": each}] for each in (entry(compiled)["relation_name"], to))
    outcome = changed(BILLS, "columns.label.constraints", old, new, only=[PORTS, BOATS, CREW_1, BUOYS])
    assert (change_of(outcome, BILLS) is None, not outcome.breaking) == (is_same, is_same)


def test_a_constraint_that_names_the_target():
    old, new = ([{"type": "foreign_key", "expression": f"{schema}.ports (id)"}] for schema in ("main", "ci"))
    assert judged(changed(BILLS, "constraints", old, new, *RETARGETED), BILLS) == ("environment", "follows-target")


FOREIGN = [(ROSTER, field, "") for field in ("path", "original_file_path", "raw_code")]


@pytest.mark.parametrize(
    ("edits", "kind"),
    [
        ([("schema", "ci"), ("unrendered_config.schema", "ci"), ("relation_name", "ci.roster")], "environment"),
        ([("alias", "crew"), ("unrendered_config.alias", "crew"), ("relation_name", "main.crew")], "edit"),
        ([("", REMOVE)], "edit"),
    ],
)
def test_another_project_s_table_is_never_left_behind(edits, kind):
    outcome = altered(*((ROSTER, *edit) for edit in edits), shared=FOREIGN, only=[ROSTER])
    assert (judged(outcome, ROSTER), found(outcome, "relation-left-behind")) == ((kind, "other-project"), {})


def macro_of(package, name, sql="1", calls=()):
    unique_id = f"macro.{package}.{name}"
    fields = {"unique_id": unique_id, "name": name, "package_name": package, "macro_sql": sql}
    return {unique_id: entry(AUDIT) | fields | {"depends_on": {"macros": list(calls)}}}


def with_macros(old, new, code, recorded=()):
    shared = [(TIDES, "raw_code", code), (TIDES, "depends_on.macros", list(recorded))]
    return altered(("macros", "", old | new), before=[("macros", "", old)], shared=shared, only=[TIDES])


@pytest.mark.parametrize(("call", "causes"), [("run_query", ["shadowing-macro"]), ("watch.run_query", [])])
def test_a_package_s_macro_is_taken_for_dbt_s_own(call, causes):
    caller = macro_of("ferry", "audit", f"{{{{ {call}() }}}}", ["macro.watch.run_query"])
    outcome = with_macros(macro_of("dbt", "run_query") | caller, macro_of("watch", "run_query"), "", [AUDIT])
    assert (verdict(outcome, TIDES), causes_of(outcome, TIDES)) == ("macros", causes)


DISPATCHER = "{{ adapter.dispatch('star')() }}"
TWO_PACKAGES = {
    key: macro
    for package in ("one", "two")
    for name, sql in (("star", DISPATCHER), ("default__star", "1"), ("outer", f"{{{{ {package}.star() }}}}"))
    for key, macro in macro_of(package, name, sql).items()
}


@pytest.mark.parametrize(
    ("edited", "code", "expected"),
    [
        (("one", "default__star"), "{{ one.outer() }}", "missed"),
        (("two", "default__star"), "{{ one.outer() }}", "same"),
        (("two", "star"), "{{ one.outer() }}", "same"),
        (("two", "star"), "{{ one.star() }}", "same"),
        (("two", "star"), "{{ star() }}", "same"),
        (("ferry", "default__star"), "{{ one.star() }}", "missed"),
        (("shim", "duckdb__star"), "{{ one.star() }}", "missed"),
        (("ferry", "star"), "{{ one.star() }}", "same"),
        (("ferry", "star"), "{{ f(star) }}", "missed"),
        (("ferry", "star"), "{{ f(star=1) }} {{ x | star }} {{ star.x }} {{ 'star' }} star", "same"),
        (("ferry", "star"), "{% set star = 1 %}{{ star }}", "same"),
    ],
)
def test_a_name_means_one_package_s_macro(edited, code, expected):
    assert verdict(with_macros(TWO_PACKAGES, macro_of(*edited, "2"), code), TIDES) == expected


def test_a_macro_for_the_adapter_hides_the_default():
    old = TWO_PACKAGES | macro_of("one", "duckdb__star")
    assert verdict(with_macros(old, macro_of("one", "default__star", "2"), "{{ one.star() }}"), TIDES) == "same"


def test_an_override_that_is_removed():
    own = macro_of("dbt", "dateadd")
    sides = {"before": [("macros", "", own | macro_of("ferry", "dateadd"))], "only": [TIDES]}
    outcome = altered(("macros", "", own), shared=[(TIDES, "depends_on.macros", list(own))], **sides)
    assert verdict(outcome, TIDES) == "missed"


@pytest.mark.parametrize(("low", "expected"), [(None, ("engine", "test-ids")), (1, ("edit",))])
def test_v1_and_v2_give_a_test_other_ids(low, expected):
    other = "test.ferry.afloat_speeds_id.0123456789"
    edits = [("nodes", "", {other: entry(GENERIC) | {"unique_id": other}, SPEEDS: entry(SPEEDS)})]
    edits += [(other, "test_metadata.kwargs.low", low)] if low else []
    outcome = altered(*edits, on=ACROSS, only=[GENERIC, SPEEDS])
    assert judged(outcome, other) == judged(outcome, GENERIC) == expected


@pytest.mark.parametrize("on", [ACROSS, "1.12-from-1.10"])
@pytest.mark.parametrize(
    ("key", "value", "kind"), [("expr", "2", "edit"), ("name", "x", "edit"), ("label", "x", "engine")]
)
def test_a_measure_across_writers(on, key, value, kind):
    measures = [entry(SEMANTIC)["measures"][0] | {key: value}]
    assert change_of(altered((SEMANTIC, "measures", measures), on=on, only=[SEMANTIC]), SEMANTIC).kind == kind


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ({"rows": "select 1\n"}, {"rows": "select 1"}, False),
        ({"rows": "select 1"}, {"rows": "select 2"}, True),
        ({"rows": "id\n1\n", "format": "csv"}, {"rows": [{"id": "1"}], "format": "csv"}, False),
        ({"fixture": "tests/fixtures/a.csv"}, {"fixture": "a", "rows": [{"id": "1"}]}, False),
    ],
)
def test_a_unit_test_s_rows_across_writers(old, new, differs):
    assert (change_of(changed(UNIT, "expect", old, new, on=ACROSS), UNIT).kind == "edit") == differs


@pytest.mark.parametrize(
    ("key", "typed", "old", "new", "is_edit"),
    [
        ("partition_by", "a", {"field": "a"}, {"field": "a", "copy_partitions": False, "granularity": "day"}, False),
        ("partition_by", "a", {"field": "a"}, {"field": "a", "copy_partitions": True}, True),
        ("column_types", "a", {"ID": "INT"}, {"id": "int"}, False),
        ("column_types", "a", {"ID": "INT"}, {"id": "text"}, True),
        ("meta", "a", {"a": [1]}, {"a": [1, 1], "b": 1}, False),
        ("meta", "a", {"a": 1}, {"a": 2}, True),
        ("persist_docs", REMOVE, {}, {"relation": True}, True),
    ],
)
def test_a_config_across_writers(key, typed, old, new, is_edit):
    raw = f"unrendered_config.{key}"
    before = [(LOG, f"config.{key}", old), *([] if typed is REMOVE else [(LOG, raw, typed)])]
    edits = (LOG, f"config.{key}", new), (LOG, raw, "{{ var('on') }}" if typed is REMOVE else typed)
    change = change_of(altered(*edits, before=before, on=f"{V2}-from-{V1}", only=[LOG]), LOG)
    assert (change is not None and change.kind == "edit") == is_edit


def test_other_jinja_with_the_same_value_is_an_edit_across_writers():
    outcome = changed(ROSTER, "unrendered_config.full_refresh", "{{ a }}", "{{ b }}", on="1.12-from-1.10")
    assert judged(outcome, ROSTER) == ("edit", "same-value")


def test_v2_drops_the_older_semantic_layer():
    layer = [SEMANTIC, METRIC, QUERY]
    outcome = altered(*((node, "", REMOVE) for node in layer), on=f"{V2}-from-{V1}", only=layer)
    assert found(outcome, "semantic-layer-dropped") == dict.fromkeys(layer, "warning")
    assert not found(altered((METRIC, "", REMOVE), only=layer), "semantic-layer-dropped")


@pytest.mark.parametrize(
    ("reader", "typed", "is_noted"), [(LANDED, None, True), (TIDES, None, False), (LANDED, "x", False)]
)
def test_a_source_is_never_deferred(reader, typed, is_noted):
    moved = [(TICKETS, "database", "trial"), (TICKETS, "relation_name", "trial.raw.tickets")]
    edits = *moved, (TICKETS, "unrendered_database", typed), (reader, "raw_code", "select 2")
    notes = [
        each for each in altered(*edits, only=[TICKETS, LANDED, TIDES]).findings if each.rule == "source-not-deferred"
    ]
    assert [note.message.rpartition(" ")[2] for note in notes] == ["trial.raw.tickets"] * is_noted


def test_a_function_is_deferred(guard):
    edits = (TIDES, "raw_code", "select 2"), (TIDES, "depends_on.nodes", [DOUBLED])
    altered(*edits, before=[(DOUBLED, "relation_name", None)], only=[TIDES, DOUBLED])  # as 1.11 writes it
    assert report(guard)["deferred"] == [{"unique_id": DOUBLED, "relation": "live.main.doubled"}]


def test_released_v2_finds_a_source_by_its_names():
    other = "source.ferry.sea.buoys_2"
    altered(("sources", "", {other: entry(BUOYS, V2)}), on=V2, only=[BUOYS])
    new = {
        engine: diff("local.json", state=Path("state.json").absolute(), engine=engine).selected["new"]
        for engine in (V2, "2.0")
    }
    assert new == {V2: [other], "2.0": []}


def test_what_an_engine_always_selects_is_no_change():
    outcome = replayed("causes", "unchanged", V2)
    assert (METRIC in outcome.selected["modified"], outcome.changes) == (True, [])


def shown_diff(guard, old, new):
    changed(TIDES, "raw_code", "\n".join(old), "\n".join(new))
    return report(guard)["changes"][0]["reasons"][0]["diff"].splitlines()


@pytest.mark.parametrize("line", ["column_{},".format, "x,".format], ids=["distinct", "alike"])
def test_two_edits_far_apart_in_a_long_model(guard, line):
    old, new = ([f"select {side}", *map(line, range(1200)), f"from {side}"] for side in "ab")
    changed_lines = [each for each in shown_diff(guard, old, new) if each[0] in "+-"]
    assert changed_lines == ["-select a", "+select b", "-from a", "+from b"]


@pytest.mark.parametrize("seed", range(8))
def test_a_diff_turns_the_old_code_into_the_new(guard, seed):
    chance = random.Random(seed)
    old = [f"line {chance.randrange(2000)}" for _ in range(chance.choice([12, 1500]))]
    new = list(old)
    for _ in range(6):
        at = chance.randrange(len(new))
        new[at : at + chance.randrange(3)] = chance.choices([*old, "new"], k=chance.randrange(1, 3))
    lines, patched, position = shown_diff(guard, old, new), [], 0
    for line in lines:
        if line[0] == "@":
            start = int(line[4:].split()[0].partition(",")[0]) - 1
            patched, position = patched + old[position:start], start
        else:
            assert line[0] == "+" or old[position] == line[1:]
            patched, position = patched + [line[1:]] * (line[0] != "-"), position + (line[0] != "+")
    assert patched + old[position:] == new
    assert len(lines) <= 2 * len(list(difflib.unified_diff(old, new, n=2)))


@pytest.mark.parametrize(
    ("edits", "shared", "readers"),
    [
        ([], [], ["priced"]),  # through the macro fare
        ([], [(TIDES, "raw_code", "{{ var('a') }}")], ["priced", "tides"]),
        ([], [(TIDES, "raw_code", "{{ env_var('a') }}")], ["priced"]),
        ([(PRICED, "compiled_code", "select 1")], [], ["priced"]),
        ([], [(PRICED, "compiled_code", "select 1")], []),
        ([(LANDED, "raw_code", "select 2")], [], []),
    ],
)
def test_parsed_manifests_cannot_show_an_edited_var(guard, edits, shared, readers):
    altered(*edits, shared=shared, only=[LANDED, PRICED, TIDES])
    text = guard("diff", "local.json", "--state=state.json", "--detail").out
    listing = text.partition("Unselected models that read vars")[2].partition("\n\n")[0]
    assert [name for name in ("priced", "tides") if name in listing] == readers
    assert ("dbt compile" in text) == bool(readers)


@pytest.mark.parametrize(("name", "kind"), [("ferry", "edit"), ("other", "unknown")])
def test_another_project_s_files_settle_nothing(name, kind):
    Path("models").mkdir()
    Path("models/properties.yml").write_text("version: 2")
    Path("dbt_project.yml").write_text(f"name: {name}")
    assert judged(changed(BOARD, "url", "https://a", "https://b", *RETARGETED), BOARD) == (kind,)


def test_files_are_named_with_forward_slashes():
    edits = (AUDIT, "macro_sql", "2"), (AUDIT, "original_file_path", "macros\\audit.sql")
    assert change_of(altered(*edits, only=[TIDES]), AUDIT).file == "macros/audit.sql"
    called = (TIDES, "depends_on.macros", [AUDIT]), (TIDES, "original_file_path", "models\\tides.sql")
    change = change_of(altered(*edits, shared=called, only=[TIDES]), TIDES)
    assert (change.file, change.reasons[0].file) == ("models/tides.sql", "macros/audit.sql")


@pytest.mark.parametrize(
    ("code", "macro", "edits", "kind"),
    [
        ("{% set own = {'query_tag': target.name} %}{{ config(**own) }}", None, RETARGETED, "environment"),
        ("{% set own = {'alias': target.name} %}{{ config(**own) }}", None, RETARGETED, "edit"),
        ("{% set tag = var('tag') %}{{ config(query_tag=tag) }}", None, [], "unknown"),
        ("{% if target.name == 'ci' %}{{ config(query_tag='b') }}{% endif %}", None, [], "edit"),
        ("{% if env_var('CI') %}{{ config(query_tag='b') }}{% endif %}", None, [], "environment"),
        ("{{ config(query_tag=audit()) }}", "{{ var('tag') }}", [], "unknown"),
        ("{{ config(query_tag=audit()) }}", "{{ target.name }} var(", [], "environment"),
        ("{{ audit(var('tag')) }}", "{{ config(query_tag=tag) }}", RETARGETED, "unknown"),
        ("{{ audit() }}", "{{ config(query_tag='a') }}", RETARGETED, "edit"),
    ],
)
def test_a_config_that_code_sets_by_other_ways(code, macro, edits, kind):
    shared = [(TIDES, "raw_code", code)]
    shared += [(AUDIT, "macro_sql", macro), (TIDES, "depends_on.macros", [AUDIT])] if macro else []
    assert change_of(changed(TIDES, "+query_tag", "a", "b", *edits, shared=shared, flag=True), TIDES).kind == kind


def test_a_config_from_an_edited_macro_is_an_edit():
    shared = [(TIDES, "raw_code", "{{ config(query_tag=audit()) }}")]
    outcome = changed(TIDES, "config.query_tag", "a", "b", (AUDIT, "macro_sql", "{{ target.name }}"), shared=shared)
    assert judged(outcome, TIDES) == ("edit",)


@pytest.mark.parametrize(("on", "words"), [("1.8", "dbt_project.yml"), ("1.9", "turn on"), (V1, "same target")])
def test_a_remedy_suits_the_engine(on, words):
    shared = [(TIDES, "raw_code", "{{ config(query_tag=target.name) }}")]
    [cause] = change_of(changed(TIDES, "+query_tag", "a", "b", shared=shared, on=on), TIDES).causes
    assert words in cause.remedy


@pytest.mark.parametrize(("new", "expected"), [("if a:\n  b\nc", "missed"), ("if  a:\n  b\n  c", "quiet")])
def test_indentation_matters_in_python(new, expected):
    assert verdict(changed(FORECAST, "raw_code", "if a:\n  b\n  c", new, on=V2), FORECAST) == expected


@pytest.mark.parametrize(("folder", "selected"), [("seeds\\", []), ("seeds/", [BOATS])])
def test_only_on_windows_does_1_12_hash_a_seed_again_as_older_ones_did(folder, selected):
    Path("seeds").mkdir()
    Path("seeds/boats.csv").write_bytes(b"id\r\n1\r\n")
    old, new = (hashlib.sha256(content).hexdigest() for content in (b"id\r\n1", b"id\n1"))
    shared = [(BOATS, "original_file_path", f"{folder}boats.csv")]
    outcome = changed(BOATS, "checksum.checksum", old, new, shared=shared, on="1.12-from-1.10", flag=True)
    assert outcome.selected["modified.body"] == selected


def test_a_hook_has_no_config_on_v2():
    key = "operation.ferry.ferry-on-run-start-0"
    hook = entry(ROSTER) | {"unique_id": key, "resource_type": "operation", "depends_on": {}}
    before, edits = [("nodes", "", {key: hook})], [("nodes", "", {key: hook}), (key, "+materialized", "table")]
    assert judged(altered(*edits, before=before, on=ACROSS, only=[TIDES]), key) == ("engine", "other-writer")
