"""A state from another system, another version of dbt or another project: recorded manifests, altered."""

import hashlib
from pathlib import Path

import pytest

from manifest_guard import diff
from tests.recorded import V1, V2
from tests.support.diffing import (
    ACROSS,
    BILLS,
    BOATS,
    BUOYS,
    CREW_1,
    FORECAST,
    GENERIC,
    LOG,
    METRIC,
    PORTS,
    QUERY,
    ROSTER,
    SEMANTIC,
    SPEEDS,
    TIDES,
    UNIT,
    altered,
    change_of,
    changed,
    describe_selection,
    entry,
    found,
    kind_and_causes_of,
    replayed,
)
from tests.support.samples import REMOVE


def by_path(path):
    """Return the checksum of a seed that is over the size limit."""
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
    assert (kind_and_causes_of(outcome, BOATS), describe_selection(outcome, BOATS)) == (expected, "body")
    if "seed-size-limit" in expected:
        assert ("the state has" in change_of(outcome, BOATS).causes[0].message) == (old["name"] == "path")


@pytest.mark.parametrize(
    ("new", "parsed_at", "checksum", "expected"),
    [
        ("select  'a b' -- c\n, 1", 1, None, ("unknown", "partial-parse")),
        ("select  'a b' -- c\n, 1", 2e9, None, ("edit",)),
        ("select  'a b' -- c\n, 1", 1, "new", ("edit",)),
        ("select 'a  b' -- c\n, 1", 1, None, ("edit",)),
        ("select 'a b' -- c , 1", 1, None, ("edit",)),
    ],
)
def test_other_whitespace_under_the_same_checksum(new, parsed_at, checksum, expected):
    edits = [(TIDES, "checksum.checksum", checksum)] if checksum else []
    shared = [(node, "created_at", parsed_at) for node in (TIDES, SPEEDS)]
    assert (
        kind_and_causes_of(changed(TIDES, "raw_code", "select 'a b' -- c\n, 1", new, *edits, shared=shared), TIDES)
        == expected
    )


@pytest.mark.parametrize(("new", "missed"), [("select 'a  b'", True), ("select  'a b'", False)])
def test_v2_passes_over_whitespace_that_has_a_meaning(new, missed):
    assert (TIDES in found(changed(TIDES, "raw_code", "select 'a b'", new, on=V2), "blind-spot")) == missed


def test_a_preview_s_placeholder_is_no_edit():
    outcome = altered(before=[(TIDES, "raw_code", "--placeholder--")], on=ACROSS, only=[TIDES])
    assert (kind_and_causes_of(outcome, TIDES), describe_selection(outcome, TIDES)) == (
        ("engine", "placeholder"),
        "body",
    )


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
    old, new = ([{"type": "foreign_key", "to": spelling}] for spelling in (entry(compiled)["relation_name"], to))
    outcome = changed(BILLS, "columns.label.constraints", old, new, only=[PORTS, BOATS, CREW_1, BUOYS])
    assert (change_of(outcome, BILLS) is None, not outcome.breaking) == (is_same, is_same)


def foreign(node):
    """Return the edits that make a node a stand-in for another project's."""
    return [(node, field, "") for field in ("path", "original_file_path", "raw_code")]


@pytest.mark.parametrize(
    ("edits", "kind"),
    [
        ([("schema", "ci"), ("unrendered_config.schema", "ci"), ("relation_name", "ci.roster")], "environment"),
        ([("alias", "crew"), ("unrendered_config.alias", "crew"), ("relation_name", "main.crew")], "edit"),
        ([("database", "ci"), ("unrendered_config.database", "ci")], "environment"),
        ([("access", "private")], "edit"),
        ([("latest_version", 2)], "edit"),
        ([("deprecation_date", "2030-01-01T00:00:00+00:00")], "edit"),
        ([("fqn", ["ferry", "other", "roster"])], "edit"),
        ([("", REMOVE)], "edit"),
    ],
)
def test_another_project_s_table_is_never_left_behind(edits, kind):
    outcome = altered(*((ROSTER, *edit) for edit in edits), shared=foreign(ROSTER), only=[ROSTER])
    assert (kind_and_causes_of(outcome, ROSTER), found(outcome, "relation-left-behind")) == (
        (kind, "other-project"),
        {},
    )


@pytest.mark.parametrize(("low", "expected"), [(None, ("engine", "test-ids")), (1, ("edit",))])
def test_v1_and_v2_give_a_test_other_ids(low, expected):
    other = "test.ferry.afloat_speeds_id.0123456789"
    edits = [("nodes", "", {other: entry(GENERIC) | {"unique_id": other}, SPEEDS: entry(SPEEDS)})]
    if low:
        edits.append((other, "test_metadata.kwargs.low", low))
    outcome = altered(*edits, on=ACROSS, only=[GENERIC, SPEEDS])
    assert kind_and_causes_of(outcome, other) == kind_and_causes_of(outcome, GENERIC) == expected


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
    assert kind_and_causes_of(outcome, ROSTER) == ("edit", "same-value")


def test_v2_drops_the_older_semantic_layer():
    layer = [SEMANTIC, METRIC, QUERY]
    outcome = altered(*((node, "", REMOVE) for node in layer), on=f"{V2}-from-{V1}", only=layer)
    assert found(outcome, "semantic-layer-dropped") == dict.fromkeys(layer, "warning")
    assert not found(altered((METRIC, "", REMOVE), only=layer), "semantic-layer-dropped")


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


@pytest.mark.parametrize(("new", "expected"), [("if a:\n  b\nc", "missed"), ("if  a:\n  b\n  c", "quiet")])
def test_indentation_matters_in_python(new, expected):
    assert describe_selection(changed(FORECAST, "raw_code", "if a:\n  b\n  c", new, on=V2), FORECAST) == expected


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
    assert kind_and_causes_of(altered(*edits, before=before, on=ACROSS, only=[TIDES]), key) == (
        "engine",
        "other-writer",
    )


@pytest.mark.parametrize(
    ("edits", "kind"),
    [([], "edit"), ([("schema", "ci")], "environment"), ([("schema", "ci"), ("alias", "ships")], "edit")],
)
def test_another_project_s_seed_has_a_checksum_that_follows_its_location(edits, kind):
    own = ((BOATS, *edit) for edit in [("checksum.checksum", "new"), *edits])
    assert kind_and_causes_of(altered(*own, shared=foreign(BOATS), only=[BOATS]), BOATS) == (kind, "other-project")


@pytest.mark.parametrize("part", ["config", "metadata"])
def test_what_a_writer_adds_to_a_measure_is_no_edit(part):
    old, new = ([entry(SEMANTIC)["measures"][0] | {part: {"name": name}}] for name in "ab")
    sides = {"before": [(SEMANTIC, "measures", old)], "on": "1.12-from-1.10", "only": [SEMANTIC]}
    assert change_of(altered((SEMANTIC, "measures", new), **sides), SEMANTIC).kind == "engine"


def test_a_fixture_s_path_from_windows():
    old, new = {"fixture": "tests\\fixtures\\a.csv"}, {"fixture": "a"}
    outcome = altered((UNIT, "expect", new), before=[(UNIT, "expect", old)], on=ACROSS, only=[UNIT])
    assert "edit" not in [change.kind for change in outcome.changes]


@pytest.mark.parametrize(("code", "expected"), [("select  1", ("engine", "other-writer")), ("select 2", ("edit",))])
def test_v1_and_v2_give_a_hook_other_ids(code, expected):
    old, new = (f"operation.ferry.ferry-on-run-start-{number}" for number in (7, 8))
    sides = [
        [("nodes", "", {key: entry(TIDES) | {"unique_id": key, "resource_type": "operation", "raw_code": sql}})]
        for key, sql in ((old, "select 1"), (new, code))
    ]
    outcome = altered(*sides[1], before=sides[0], on=ACROSS, only=[TIDES])
    assert kind_and_causes_of(outcome, old) == kind_and_causes_of(outcome, new) == expected
