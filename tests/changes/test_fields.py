"""One field at a time: what 1.12, 2.0.0a4 and released v2 make of it. See `diffing.verdict` for the words.

Released v2 cannot be run, so its column is what its source says. It is given the manifests of 2.0.0a4.
"""

import re

import pytest

from tests.recorded import V1, V2
from tests.support.diffing import (
    BILLS,
    BOARD,
    BOATS,
    BUOYS,
    CREW_1,
    DOUBLED,
    FORECAST,
    GENERIC,
    METRIC,
    MOORINGS,
    QUERY,
    SEMANTIC,
    SINGULAR,
    TIDES,
    UNIT,
    altered,
    change_of,
    describe_selection,
    paths_of,
)
from tests.support.samples import REMOVE

ENGINES = {V1: V1, V2: V2, "2.0": V2}
HOOK, OTHER_HOOK = ({"sql": f"select {number}", "transaction": True} for number in (1, 2))
DAILY = {"warn_after": {"count": 1, "period": "day"}}
OVERLOAD = {"defined_in": "wide", "arguments": [], "returns": {"data_type": "int"}, "raw_body": "1"}
ON_COLUMNS, ON_RELATION = {"+persist_docs": {"columns": True}}, {"+persist_docs": {"relation": True}}


def columns(**descriptions):
    """Return a `columns` field with these descriptions by name."""
    return {"columns": {name: {"name": name, "description": text} for name, text in descriptions.items()}}


def row(node, new, answers, old=(), both=(), kind="edit"):
    """Return a case that gives a node the fields `new` locally, `old` in the state, and `both` in each.

    `answers` has one for each engine. A dash skips one that does not write such a field.
    With a `kind` of None, neither it nor the reasons are checked.
    """
    expected = {engine: word for engine, word in zip(ENGINES, answers.split(", "), strict=True) if word != "-"}
    sides = ([(node, field, value) for field, value in dict(side).items()] for side in (new, old, both))
    return pytest.param(node, *sides, expected, kind, id=f"{node.split('.')[2]} {' '.join(new)}")


CODE = [
    row(TIDES, {"raw_code": "select 2 as id"}, "body, body, body"),
    row(TIDES, {"raw_code": "select  1 as\nid"}, "body, quiet, quiet"),
    row(TIDES, {"raw_code": "--placeholder--"}, "-, same, same"),
    row(TIDES, {"checksum.checksum": "new"}, "-, body, body", both={"raw_code": "--placeholder--"}),
    row(
        TIDES,
        {"checksum.checksum": "new", "raw_code": "select 2"},
        "-, body, body",
        old={"raw_code": "--placeholder--"},
        kind="unknown",
    ),
    row(FORECAST, {"checksum.checksum": "new"}, "same, body, same", kind=None),
    row(SINGULAR, {"raw_code": "select 2", "checksum.checksum": "new"}, "body, body missed, body"),
    row(GENERIC, {"raw_code": "select 2"}, "body quiet, same, same", kind=None),
    row(BOATS, {"checksum.checksum": "new"}, "body, body, body"),
    row(DOUBLED, {"raw_code": "x * 3"}, "body, body, body"),
    row(TIDES, {"fqn": ["ferry", "deep", "tides"]}, "modified, quiet, modified"),
    row(TIDES, {"fqn": ["ferry", "leaf", "tides", "v1"]}, "modified, quiet, quiet"),
    row(BOATS, {"fqn": ["ferry", "fleet", "boats"]}, "modified, modified, modified"),
    row(TIDES, {"depends_on.nodes": [BOATS]}, "missed, missed, missed", kind="unknown"),
]
MODELS = [
    row(TIDES, {"access": "public", "config.access": "public"}, "modified, missed, modified"),
    row(TIDES, {"config.access": "protected"}, "-, same, same", old={"config.access": None}),
    row(CREW_1, {"latest_version": 2}, "modified, missed, modified"),
    row(CREW_1, {"latest_version": "1"}, "modified, same, same", kind=None),
    row(TIDES, {"deprecation_date": "2999-01-01T00:00:00Z"}, "modified, missed, modified"),
    *(
        row(
            TIDES,
            {"deprecation_date": f"2999-01-01T{time}"},
            verdicts,
            old={"deprecation_date": "2999-01-01T00:00:00Z"},
        )
        for time, verdicts in [
            ("02:00:00+02:00", "same, same, same"),
            ("00:00:00+02:00", "modified, missed, missed"),
            ("03:00:00+02:00", "modified, missed, modified"),
        ]
    ),
    row(TIDES, {"time_spine": {"standard_granularity_column": "id"}}, "missed, -, -"),
    row(TIDES, {"constraints": [{"type": "unique", "columns": ["id"]}]}, "quiet, quiet, quiet"),
    row(BILLS, {"constraints": []}, "missed, missed, missed"),
    row(TIDES, {"columns.id.data_type": "int"}, "quiet, quiet, quiet"),
    row(BILLS, {"columns.id.data_type": "text"}, "missed, missed, missed"),
    row(BILLS, {"columns.id.constraints": []}, "missed, missed, missed"),
    row(BILLS, {"columns.day": {"name": "day"}}, "missed, missed, missed"),
    row(BILLS, {"columns.id.description": "Key."}, "quiet, quiet, quiet"),
    row(BILLS, {"columns.id.meta": {"pii": True}}, "quiet, quiet, quiet"),
    row(BILLS, {"columns.id.tags": ["pii"]}, "quiet, quiet, quiet"),
]
DESCRIPTIONS = [
    row(TIDES, {"description": "Words."}, "quiet, quiet, quiet"),
    row(TIDES, {"description": "Words."}, ", ".join(["persisted_descriptions"] * 3), both=ON_RELATION),
    row(TIDES, {"description": "Words."}, "quiet, quiet, quiet", both=ON_COLUMNS),
    row(TIDES, columns(id="Words."), "quiet, quiet, quiet", both=ON_RELATION),
    row(TIDES, columns(id="Words."), ", ".join(["persisted_descriptions"] * 3), both=ON_COLUMNS),
    row(TIDES, columns(a="2", b="1"), "persisted_descriptions, quiet, quiet", columns(a="1", b="2"), ON_COLUMNS),
    row(TIDES, columns(a="1", b=""), "persisted_descriptions, quiet, quiet", columns(a="1"), ON_COLUMNS),
    row(TIDES, columns(a="", b=""), ", ".join(["persisted_descriptions"] * 3), columns(a="1"), ON_COLUMNS),
    row(TIDES, columns(a=""), "persisted_descriptions, quiet, quiet", columns(), ON_COLUMNS),
    *(row(node, ON_RELATION, "configs, configs persisted_descriptions, configs") for node in (TIDES, BOATS)),
]
CONFIGS = [
    row(TIDES, {"config.materialized": "table"}, "missed, missed, missed"),
    row(TIDES, {"unrendered_config.materialized": "view"}, "configs, quiet, quiet"),
    row(TIDES, {"+tags": ["a"]}, "quiet, quiet, quiet"),
    row(TIDES, {"+group": "deck"}, "quiet, quiet, quiet"),
    row(TIDES, {"+meta": {"a": 1}}, "configs, configs, configs"),
    row(TIDES, {"+docs": {"show": False}}, "configs, configs, configs"),
    row(TIDES, {"+static_analysis": "off"}, "configs, quiet, quiet"),
    row(TIDES, {"+event_time": "id"}, "configs, missed, missed"),
    row(TIDES, {"+unique_tmp_table_suffix": True}, "configs, missed, configs"),
    row(TIDES, {"+static_analysis": "off", "config.unique_key": "id"}, "configs, configs, missed"),
    row(TIDES, {"+merge_update_columns": ["id"]}, "configs, missed, missed", old={"+merge_update_columns": "id"}),
    row(TIDES, {"config.cluster_by": ["a"], "+event_time": "id"}, "configs, missed, configs"),
    row(BOATS, {"config.full_refresh": True}, "missed, configs, missed"),
    row(BOATS, {"+full_refresh": True}, "configs, configs, configs"),
    row(DOUBLED, {"+tags": ["a"]}, "quiet, configs, quiet"),
    row(DOUBLED, {"+volatility": "stable"}, "configs, configs, configs"),
    row(DOUBLED, {"+pre-hook": [HOOK]}, "configs, missed, configs"),
    row(UNIT, {"config.static_analysis": "off"}, "quiet, configs, quiet"),
    *(row(TIDES, {f"+{key}": "other"}, "relation, relation, relation") for key in ("database", "schema", "alias")),
]
HOOKS = [
    row(TIDES, {"+post-hook": [OTHER_HOOK]}, "configs, configs, configs", old={"+post-hook": [HOOK]}),
    row(TIDES, {"+pre-hook": [OTHER_HOOK, HOOK]}, "configs, configs, missed", old={"+pre-hook": [HOOK, OTHER_HOOK]}),
    *(
        row(
            TIDES,
            {"config.pre-hook": [OTHER_HOOK], f"unrendered_config.{key}": typed},
            verdicts,
            old={"config.pre-hook": [HOOK], "unrendered_config.pre-hook": "a\nb"},
        )
        for key, typed, verdicts in [
            ("pre_hook", "a\nb", "-, missed, missed"),
            ("pre-hook", "a\nb\r\n", "-, missed, missed"),
            ("pre-hook", "a\r\nb ", "-, configs, missed"),
            ("pre-hook", " ['a\\nb']", "-, configs, missed"),
            ("pre-hook", "[a", "-, configs, configs"),
        ]
    ),
    row(TIDES, {"+meta": {"team": "a"}}, "-, configs, quiet", old={"unrendered_config.team": "a"}),
    row(TIDES, {"+meta": {"team": "b"}}, "-, configs, configs", old={"unrendered_config.team": "a"}),
    row(TIDES, {"+meta": {"x": 1}, "unrendered_config.y": 2}, "-, configs, quiet", old={"+meta": {"x": 1, "y": 2}}),
]
TESTS = [
    *(
        row(GENERIC, {f"+{key}": value}, "configs, missed, configs")
        for key, value in {
            **{"severity": "WARN", "where": "id > 0", "limit": 5, "fail_calc": "sum(id)", "warn_if": ">1"},
            **{"error_if": ">2", "store_failures": True, "store_failures_as": "view", "sql_header": "select 1;"},
        }.items()
    ),
    row(GENERIC, {"config.severity": "error"}, "same, same, same"),
    row(GENERIC, {"config.where": "id > 0"}, "missed, missed, missed"),
    row(SINGULAR, {"+tags": ["a"]}, "quiet, configs, quiet"),
    row(GENERIC, {"+schema": "audit"}, "relation quiet, relation, relation"),
    row(GENERIC, {"+alias": "made"}, "relation quiet, configs relation, quiet", both={"alias": "made"}),
    row(GENERIC, {"+alias": "chosen", "alias": "chosen"}, "relation quiet, configs relation, relation"),
    row(UNIT, {"checksum": "new"}, "modified, -, -", kind=None),
    row(UNIT, {"expect.rows": [{"id": 13}]}, "missed, missed, missed"),
    row(UNIT, {"given.0.rows": [{"id": 2}]}, "missed, missed, missed"),
    row(UNIT, {"overrides": {"vars": {"rate": 5}}}, "missed, missed, missed"),
    row(UNIT, {"model": "tides"}, "missed, missed, missed"),
    row(UNIT, {"versions": {"include": [1]}}, "missed, missed, missed"),
]
SOURCES = [
    row(BUOYS, {"identifier": "floats"}, "relation, relation, relation"),
    row(BUOYS, {"schema": "bay", "unrendered_schema": "bay"}, "relation, relation, relation"),
    row(BUOYS, {"database": "far", "unrendered_database": "far"}, "relation, relation, relation"),
    row(BUOYS, {"relation_name": '"live"."sea".buoys'}, "same, modified, modified", kind=None),
    row(BUOYS, {"loader": "crane"}, "quiet, modified, modified"),
    row(BUOYS, {"freshness": DAILY}, "modified, missed, modified"),
    row(BUOYS, {"loaded_at_field": "day"}, "modified, missed, modified"),
    row(BUOYS, {"loaded_at_query": "select 1"}, "missed, missed, missed"),
    row(BUOYS, {"external": {"location": "a"}}, "modified, missed, missed"),
    *(
        row(BUOYS, {f"quoting.{key}": False}, "modified, missed, missed")
        for key in ("database", "schema", "identifier")
    ),
    row(BUOYS, {"quoting.column": True}, "modified, -, -"),
    row(BUOYS, {"+event_time": "day"}, "configs, configs, configs"),
    row(BUOYS, {"source_description": "Words."}, "quiet, quiet, quiet"),
    row(BUOYS, {"meta": {"a": 1}}, "quiet, quiet, quiet"),
    row(BUOYS, {"tags": ["a"]}, "quiet, quiet, quiet"),
]
# What one writer spells out and another leaves to the default. The other raw key makes v2 look at the rendered ones.
QUOTED = {"database": True, "schema": True, "identifier": True, "snowflake_ignore_case": False}
DEFAULTS = [
    *(
        row(TIDES, {f"config.{key}": value}, "same, same, same", old={f"config.{key}": REMOVE})
        for key, value in {"enabled": True, "lookback": 1, "on_schema_change": "ignore", "docs": {"show": True}}.items()
    ),
    *(
        row(node, {f"config.{key}": value, "unrendered_config.other": 1}, verdicts, old={f"config.{key}": None})
        for node, key, value, verdicts in [
            (TIDES, "materialized", "view", "-, missed, missed"),
            (TIDES, "on_configuration_change", "apply", "-, missed, missed"),
            (BOATS, "materialized", "seed", "-, missed, missed"),
            (MOORINGS, "static_analysis", "baseline", "-, quiet, quiet"),
            (MOORINGS, "quoting", QUOTED, "-, missed, missed"),
            (MOORINGS, "quoting", QUOTED | {"schema": False}, "-, configs, configs"),
        ]
    ),
    row(TIDES, {"access": "protected"}, "same, -, -", old={"access": REMOVE}),
    row(TIDES, {"config.grants": {"select": ["a"]}}, "same, -, -", old={"config.grants": {"select": "a"}}),
    row(TIDES, {"config.pre-hook": [HOOK]}, "same, -, -", old={"config.pre-hook": [{"sql": HOOK["sql"]}]}),
    row(TIDES, {"config.pre-hook": [HOOK | {"transaction": False}]}, "missed, -, -", old={"config.pre-hook": [HOOK]}),
    row(TIDES, {"config.meta": {"a": None}}, "quiet, quiet, quiet"),
    *(row(QUERY, {f"config.{key}": REMOVE}, "same, -, -") for key in ("enabled", "meta")),
    row(QUERY, {"config.meta": {"a": None}}, "configs, -, -", kind=None),
    row(BILLS, {"constraints.0.warn_unenforced": REMOVE, "constraints.0.warn_unsupported": REMOVE}, "same, -, -"),
]
PLACES = [
    row(BOATS, {"config.alias": "other"}, "missed, modified, modified"),
    row(MOORINGS, {"config.alias": "b", "unrendered_config.alias": "a"}, "-, missed, missed", {"+alias": "a"}),
    row(MOORINGS, {"+target_schema": "other"}, "configs, configs, configs"),
    row(DOUBLED, {"+alias": "other"}, "relation, configs relation, relation"),
    *(row(node, {"fqn.0": "other"}, "modified, modified, modified") for node in (MOORINGS, SINGULAR, GENERIC)),
    *(row(node, {"fqn.0": "other"}, "modified, modified, modified") for node in (BUOYS, BOARD)),
    *(row(node, {"fqn.0": "other"}, "quiet, modified, modified") for node in (UNIT, QUERY)),
    row(MOORINGS, {"raw_code": "select 2", "checksum.checksum": "new"}, "body, body, body"),
]
OTHERS = [
    row(
        QUERY, {"query_params.where": {"where_filters": [{"where_sql_template": "a"}]}}, "modified, modified, modified"
    ),
    row(QUERY, {"config.tags": ["a"], "tags": ["a"]}, "configs, modified, modified"),
    row(QUERY, {"config.cache.enabled": True}, "configs, configs, configs"),
    row(BOARD, {"+meta": {"a": 1}}, "configs, quiet, quiet"),
    row(MOORINGS, {"+meta": {"a": 1}}, "configs, quiet, configs"),
    row(BOARD, {"type": "ml"}, "modified, missed, missed"),
    row(BOARD, {"owner.name": "Deck"}, "modified, modified, modified"),
    *(row(BOARD, {key: "low"}, "modified, modified, modified") for key in ("maturity", "url", "label")),
    row(BOARD, {"description": "Words."}, "modified, quiet, quiet"),
    row(BOARD, {"depends_on.nodes": [TIDES]}, "modified, missed, missed"),
    *(row(METRIC, {key: "Words."}, "modified, -, modified") for key in ("description", "label")),
    row(METRIC, {"type": "derived"}, "modified, -, modified"),
    row(METRIC, {"+group": "deck"}, "quiet, -, configs"),
    row(METRIC, {"filter": {"where_filters": [{"where_sql_template": "true"}]}}, "missed, -, missed"),
    row(METRIC, {"type_params.expr": "1"}, "missed, -, missed"),
    row(METRIC, {"time_granularity": "month"}, "missed, -, missed"),
    row(SEMANTIC, {"label": "Words."}, "quiet, modified, quiet"),
    *(row(SEMANTIC, {key: "other"}, "modified, -, modified") for key in ("model", "description", "primary_entity")),
    *(row(SEMANTIC, {f"{key}.0.name": "other"}, "modified, -, modified") for key in ("entities", "dimensions")),
    row(SEMANTIC, {"measures.0.expr": "2"}, "modified, -, -"),
    row(SEMANTIC, {"defaults.agg_time_dimension": "other"}, "modified, -, missed"),
    row(SEMANTIC, {"config.meta": {"a": 1}}, "configs, -, modified"),
    *(row(QUERY, {key: "Words."}, "modified, modified, modified") for key in ("description", "label")),
    row(QUERY, {"query_params.metrics": ["other"]}, "modified, missed, missed"),
    row(QUERY, {"query_params.group_by": ["Entity('trip')"]}, "modified, modified, modified"),
    row(QUERY, {"exports.0.name": "other"}, "modified, modified, modified"),
    row(QUERY, {"exports.0.unrendered_config.schema": "other"}, "modified, modified, modified"),
    row(QUERY, {"exports.0.config.alias": "other"}, "missed, missed, missed"),
    row(QUERY, {"exports.0.config.export_as": "view"}, "missed, missed, missed"),
    row(QUERY, {"exports.0.config.schema_name": "ci"}, "same, same, same"),
    row(DOUBLED, {"returns.data_type": "bigint"}, "modified, missed, missed"),
    row(DOUBLED, {"arguments.0.name": "y"}, "modified, missed, missed"),
    *(
        row(DOUBLED, {"overloads": [OVERLOAD | new]}, "modified, missed, modified", old={"overloads": [OVERLOAD]})
        for new in ({"raw_body": "2"}, {"defined_in": "b"}, {"returns": {"data_type": "text"}})
    ),
]


@pytest.mark.parametrize(
    ("node", "new", "old", "both", "expected", "kind"),
    CODE + MODELS + DESCRIPTIONS + CONFIGS + HOOKS + TESTS + SOURCES + DEFAULTS + PLACES + OTHERS,
)
def test_a_field(node, new, old, both, expected, kind):
    outcomes = {
        engine: altered(*new, before=old, shared=both, on=ENGINES[engine], only=[node], engine=engine)
        for engine in expected
    }
    assert {engine: describe_selection(outcome, node) for engine, outcome in outcomes.items()} == expected
    edited = {re.sub(r"^(\+|(unrendered_)?config\.)", "", field).partition(".")[0] for _, field, _ in (*new, *old)}
    for engine, outcome in outcomes.items():
        if kind and (change := change_of(outcome, node)):
            assert change.kind == kind, engine
            for path in filter(None, paths_of(outcome, node)):
                assert any(word in path for word in edited), engine


@pytest.mark.parametrize(
    ("adapter", "alias", "key"),
    [
        ("databricks", "catalog", "database"),
        ("bigquery", "project", "database"),
        ("bigquery", "dataset", "schema"),
        ("postgres", "dbname", "database"),
        ("redshift", "dbname", "database"),
    ],
)
def test_released_v2_knows_an_adapter_s_own_name_for_a_config(adapter, alias, key):
    def selects(engine, value):
        sides = {
            "before": [(TIDES, f"unrendered_config.{key}", "a")],
            "shared": [("metadata", "adapter_type", adapter)],
        }
        outcome = altered((TIDES, f"unrendered_config.{alias}", value), **sides, on=V2, only=[TIDES], engine=engine)
        return outcome.selected["modified.relation"]

    assert (selects("2.0", "a"), selects("2.0", "b"), selects(V2, "a")) == ([], [TIDES], [TIDES])


@pytest.mark.parametrize(
    ("field", "value", "selector"),
    [("checksum.checksum", "new", "body"), ("config.meta", {"a": 1}, "configs"), ("name", "other", "modified")],
)
def test_released_v2_compares_a_check(field, value, selector):
    shared = [(SINGULAR, "resource_type", "check")]
    outcome = altered((SINGULAR, field, value), shared=shared, on=V2, only=[SINGULAR], engine="2.0")
    assert describe_selection(outcome, SINGULAR) == selector


@pytest.mark.parametrize(("engine", "selected"), [(V2, [METRIC, SEMANTIC]), ("2.0", [])])
def test_only_the_alpha_selects_an_unchanged_semantic_layer(engine, selected):
    assert altered(on=V2, engine=engine).selected["modified"] == selected


@pytest.mark.parametrize(
    ("adapter", "alias", "key", "value"),
    [
        ("databricks", "target_catalog", "target_database", "a"),
        ("bigquery", "target_project", "target_database", "a"),
        ("bigquery", "target_dataset", "target_schema", "a"),
        ("bigquery", "timeout_seconds", "job_execution_timeout_seconds", 5),
    ],
)
def test_another_name_for_a_config_does_not_open_released_v2_s_gate(adapter, alias, key, value):
    def selects(name):
        edits = (MOORINGS, "unrendered_config", {name: value}), (MOORINGS, "config.unique_key", "other")
        before = (MOORINGS, "unrendered_config", {key: value}), ("metadata", "adapter_type", adapter)
        return altered(*edits, before[1], before=before, on=V2, only=[MOORINGS], engine="2.0").selected["modified"]

    assert (selects(alias), selects("other")) == ([], [MOORINGS])


@pytest.mark.parametrize(("adapter", "selected"), [("duckdb", [SINGULAR]), ("snowflake", [])])
def test_v2_quotes_by_default_except_on_snowflake(adapter, selected):
    sides = {"before": [(SINGULAR, "config.quoting", None)], "shared": [("metadata", "adapter_type", adapter)]}
    outcome = altered((SINGULAR, "config.quoting", dict.fromkeys(QUOTED, False)), **sides, on=V2, only=[SINGULAR])
    assert outcome.selected["modified"] == selected


@pytest.mark.parametrize(
    ("node", "field", "value"),
    [(SEMANTIC, "group", "deck"), (QUERY, "group", "deck"), (QUERY, "tags", ["a"]), (BUOYS, "freshness", None)],
)
def test_v1_compares_a_field_that_repeats_a_config(node, field, value):
    assert altered((node, field, value), only=[node]).selected["modified"] == [node]


@pytest.mark.parametrize("on", [V1, V2])
def test_an_analysis_is_compared_but_never_listed_by_v1(on):
    analysis = "analysis.ferry.busiest"
    change = change_of(altered((analysis, "raw_code", "select 2"), on=on, only=[analysis]), analysis)
    assert ([reason.selector for reason in change.reasons], change.selected) == (["modified.body"], on == V2)
