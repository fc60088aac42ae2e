"""The edits that can be made to the project. A knob is a place in it, with the values that the place can take."""

from tests.differential.selection_project import DELETE, PROJECT, PROPERTIES, base_project, code, macro, since

BY_TARGET = "{{ 'one' if target.name == 'prod' else 'two' }}"
HOOKS = ["select 1", ["select 1"], ["select 1", "select 2"], "{{ audit() }}", {"sql": "select 1", "transaction": False}]
ANY_NODE = {
    "tags": [["a"], ["a", "b"], ["b", "a"], "a"],
    "meta": [{"team": "a"}, {"team": "b"}, {"tier": 1}, {}],
    "schema": ["one", "two", BY_TARGET],
    "alias": ["first", "second"],
    "database": ["live"],
}
BUILT = ANY_NODE | {
    "post-hook": HOOKS,
    "pre-hook": HOOKS,
    "grants": [{"select": ["a"]}, {"select": "a"}, {"select": ["a", "b"]}, {"+select": ["b"]}, {}],
    "persist_docs": [{"relation": True}, {"columns": True}, {"relation": True, "columns": True}, {"relation": False}],
    "docs": [{"show": False}, {"show": True}, {"node_color": "red"}],
    "full_refresh": [True, False],
    "event_time": ["day", "id"],
}
MODEL = BUILT | {
    "materialized": ["view", "table", "incremental", "{{ 'table' if target.name == 'prod' else 'view' }}"],
    "unique_key": ["id", ["id"], ["id", "label"]],
    "on_schema_change": ["ignore", "fail", "append_new_columns"],
    "incremental_strategy": ["append", "delete+insert"],
    "sql_header": ["select 1;", "select 2;"],
    "static_analysis": ["off", "baseline"],
    "cluster_by": ["id", ["id"], ["label"]],
    "merge_update_columns": ["id", ["id"]],
    "quoting": [{"identifier": False}],
    "access": ["public", "protected"],
    "group": ["deck"],
}
SEED = BUILT | {"column_types": [{"id": "int"}, {"id": "INT"}, {"id": "bigint"}], "quote_columns": [True, False]}
SNAPSHOT = BUILT | {"check_cols": ["all", ["id"]], "invalidate_hard_deletes": [True], "target_schema": [BY_TARGET]}
TEST = ANY_NODE | {
    "severity": ["warn", "error", "WARN"],
    "where": ["id > 0", "id > 1"],
    "limit": [5],
    "store_failures": [True, False],
    "error_if": [">5"],
    "enabled": [False],
}
TEXTS = ["Words.", "Other words.", "Other  words.\n", "", "It's", "It\u2019s"]
FRESHNESS = [{"warn_after": {"count": count, "period": "day"}} for count in (1, 2)]


def under(prefix, settings):
    return [((*prefix, *key.split(" ")), values) for key, values in settings.items()]


def knobs(engine):
    """Grouped, so that a kind with few knobs is edited as often as one with many."""
    return [_files(), _files(), *_configs(), _models(), _contracts(), _sources(engine), _others(engine)]


def _files():
    suffixes = ["\n-- more", " ", "\n\n{# note #}"]
    files = [name for name in base_project() if name.endswith(".sql") and not name.startswith("macros")]
    return [
        *(((name, "suffix"), suffixes) for name in files),
        (("models/leaf/forecast.py", "suffix"), ["\n", "# more\n"]),
        (("seeds/ports.csv", "suffix"), ["\n2,south", "\n"]),
        (("seeds/boats.csv", "path"), ["seeds/fleet/boats.csv"]),
        (("models/leaf/tides.sql", "path"), ["models/leaf/deep/tides.sql", "models/tides.sql"]),
        (("models/leaf/tides.sql", "code"), ["", "select  1 as\nid", "select {{ fare(1) }} as id"]),
        (("models/leaf/tides.sql", "config", "enabled"), [False, "{{ target.name == 'prod' }}"]),
        (("models/leaf/roster.sql",), [DELETE]),
        (("models/leaf/extra.sql",), [code("select * from {{ ref('log') }}")]),
        (("tests/has_port.sql", "path"), ["tests/deep/has_port.sql"]),
        (("analyses/busiest.sql", "path"), ["analyses/deep/busiest.sql"]),
        (("snapshots/moorings.sql", "path"), ["snapshots/deep/moorings.sql", "snapshots/berths.sql"]),
        (("snapshots/moorings.sql", "after"), ["-- the end", "{# the end #}"]),
        (("macros/rounded.sql",), [macro("rounded(x)", "floor({{ x }})"), macro("rounded(x)", " round({{ x }})")]),
        (("macros/fare.sql",), [macro("fare(x)", "{{ x }}")]),
        (("macros/audit.sql",), [macro("audit()", "select {{ rounded(2) }}")]),
        (("macros/knots_default.sql",), [macro("default__knots()", "13")]),
        (("macros/knots_duckdb.sql",), [macro("duckdb__knots()", "14")]),
        (("macros/afloat.sql",), [macro("afloat(model, column_name, low=0)", "select {{ rounded(1) }}", "test")]),
        (("macros/unique.sql",), [macro("unique(model, column_name)", "select 1 where false", "test")]),
        (("macros/not_null.sql",), [macro("default__test_not_null(model, column_name)", "select 1 where false")]),
        (("macros/naming.sql",), [macro("generate_schema_name(custom, node)", "{{ custom or 'shared' }}")]),
        ((PROJECT, "vars", "rate"), [3]),
        ((PROJECT, "on-run-end"), [["select 1"], ["{{ audit() }}"]]),
    ]


def _in_project(section, *folder, settings):
    unique = ("alias", "enabled", "group")
    return under((PROJECT, section, "ferry", *folder), {f"+{k}": v for k, v in settings.items() if k not in unique})


def _configs():
    tests = [("landed", "a", "unique"), ("landed", "b", "relationships"), ("speeds", "a", "afloat")]
    tests += [("speeds", "b", "accepted_values")]
    generic = [(PROPERTIES, "models", model, "columns", "id", "tests", *test) for model, *test in tests]
    return [
        under(("models/leaf/tides.sql", "config"), MODEL) + under(("models/mart/log.sql", "config"), MODEL),
        under((PROPERTIES, "models", "tides", "config"), MODEL) + _in_project("models", "stage", settings=BUILT),
        under((PROPERTIES, "models", "roster", "config"), MODEL) + _in_project("models", "leaf", settings=BUILT),
        under((PROPERTIES, "seeds", "boats", "config"), SEED) + _in_project("seeds", settings=SEED),
        under(("snapshots/moorings.sql", "config"), SNAPSHOT)
        + under((PROPERTIES, "snapshots", "moorings", "config"), BUILT)
        + _in_project("snapshots", settings=BUILT),
        [
            knob
            for test in generic
            for knob in [*under((*test, "config"), TEST), ((*test, "name"), [test[-1] + "_named"])]
        ]
        + under(("tests/has_port.sql", "config"), TEST)
        + under(("analyses/busiest.sql", "config"), {"tags": [["a"]], "enabled": [False]})
        + _in_project("tests", settings=TEST),
    ]


def _models():
    documented = {"description": TEXTS, "columns id description": TEXTS, "columns label description": TEXTS}
    documented |= {"columns extra": [{}, {"description": "Words."}], "config persist_docs": BUILT["persist_docs"]}
    places = [("models", "trips"), ("models", "tides"), ("seeds", "ports"), ("snapshots", "moorings")]
    return [
        *(knob for place in places for knob in under((PROPERTIES, *place), documented)),
        ((PROJECT, "models", "ferry", "+persist_docs"), BUILT["persist_docs"]),
        ((PROPERTIES, "models", "trips", "columns", "label", "tests", "a"), [{"unique": {}}, {"not_null": {}}]),
        ((PROPERTIES, "models", "speeds", "columns", "id", "tests", "a", "afloat", "arguments"), [{"low": 1}]),
    ]


def _contracts():
    settings = {
        "columns label": [DELETE],
        "columns extra": [{"data_type": "date"}],
        "columns label data_type": ["varchar(20)", "VARCHAR(10)", "text"],
        "columns id constraints": [[], [{"type": "not_null"}, {"type": "unique"}], [{"type": "not_null", "name": "n"}]],
        "constraints": [[], [{"type": "primary_key", "columns": ["id"], "warn_unenforced": False}]],
        "config contract": [{"enforced": False}, {"enforced": True, "alias_types": False}, DELETE],
        "config materialized": ["view"],
        "deprecation_date": ["2001-01-01", "2999-01-01", "2999-01-01T00:00:00+02:00"],
        "description": TEXTS,
    }
    return [
        *under((PROPERTIES, "models", "bills"), settings | {"config enabled": [False]}),
        *under((PROPERTIES, "models", "crew"), settings | {"latest_version": [2], "versions": [[{"v": 1}]]}),
        (("models/mart/bills.sql",), [DELETE]),
        (("models/mart/crew_v2.sql", "config", "enabled"), [False]),
    ]


def _sources(engine):
    place = "config " if since(engine, "1.10") else ""
    shared = {
        "description": TEXTS,
        "quoting": [{"identifier": False}, {"identifier": True}, {"schema": False}],
        f"{place}freshness": [*FRESHNESS, None],
        f"{place}loaded_at_field": ["day", "id"],
        f"{place}tags": [["a"]],
        f"{place}meta": [{"team": "a"}],
        "config event_time": ["day"],
    }
    source = shared | {"schema": ["one", BY_TARGET], "database": ["live", BY_TARGET], "loader": ["crane", "hand"]}
    table = shared | {"identifier": ["stubs", BY_TARGET], "external": [{"location": "a"}, {"location": "b"}]}
    return [
        *under((PROPERTIES, "sources", "dock"), source),
        *under((PROPERTIES, "sources", "sea"), source | {"tables wrecks": [{}], "config enabled": [False]}),
        *under((PROPERTIES, "sources", "dock", "tables", "tickets"), table),
        *under((PROPERTIES, "sources", "sea", "tables", "buoys"), table),
    ]


def _others(engine):
    common = {"description": TEXTS, "config meta": ANY_NODE["meta"]}
    labelled = common | {"label": ["One", "Two"]}
    exposure = {"type": ["ml"], "owner email": ["ops@example.com"], "maturity": ["low"], "url": ["https://example.com"]}
    exposure |= {"depends_on": [["ref('trips')", "ref('ports')"], ["ref('ports')", "ref('trips')"]]}
    query = {"query_params group_by": [["TimeDimension('metric_time', 'day')"]], "config cache": [{"enabled": True}]}
    query |= {"query_params where": [["{{ TimeDimension('metric_time', 'day') }} > '2020'"]]}
    query |= {"exports out config export_as": ["view"], "exports out config alias": ["x"], "config schema": ["one"]}
    query |= {"config tags": [["a"]]} if since(engine, "1.10") else {}
    unit = {"expect rows": [[{"id": 13}]], "overrides vars": [{"rate": 5}], "config tags": [["a"]]}
    function = {"returns data_type": ["bigint"], "returns description": TEXTS, "config volatility": ["stable"]}
    new_metric = {"type": "simple", "label": "Again", "type_params": {"measure": "sailed"}}
    return [
        *under((PROPERTIES, "exposures", "board"), labelled | exposure | {"config enabled": [False]}),
        ((PROPERTIES, "exposures", "wall"), [{"type": "ml", "owner": {"name": "Ops"}, "depends_on": ["ref('log')"]}]),
        *under((PROPERTIES, "metrics", "sailed"), labelled | {"filter": ["{{ Entity('trip') }} > 0"]}),
        ((PROPERTIES, "metrics", "again"), [new_metric]),
        *under((PROPERTIES, "semantic_models", "sailings"), labelled | {"measures sailed description": TEXTS}),
        *under((PROPERTIES, "saved_queries", "daily"), labelled | query),
        ((PROPERTIES, "saved_queries", "weekly"), [{"query_params": {"metrics": ["sailed"]}}]),
        *under((PROPERTIES, "unit_tests", "speed_is_set"), common | unit),
        ((PROPERTIES, "unit_tests", "speed_is_set"), [DELETE]),
        *under((PROPERTIES, "functions", "doubled"), common | function),
        *under((PROPERTIES, "functions", "doubled", "config"), ANY_NODE | {"persist_docs": BUILT["persist_docs"]}),
    ]
