"""Nodes that dbt selects with no edit, or passes over with one; and the same projects after the advised remedy."""

from datetime import date

from tests.differential.selection import COMPARE_UNRENDERED, OTHER_TARGET, Case
from tests.differential.selection_project import DELETE, PROJECT, PROPERTIES, code, macro
from tests.recorded import V1, V2, Scenario

BY_TARGET = "'table' if target.name == 'prod' else 'view'"
SEVERITY = "{{ 'warn' if target.name == 'prod' else 'error' }}"
FLAG_ON = ((COMPARE_UNRENDERED, True),)


def prop(place, value):
    return (PROPERTIES, *place.split()), value


def model(name, text):
    return (f"models/own/{name}.sql",), code(text)


def configured(name, arguments):
    return model(name, f"{{{{ config({arguments}) }}}}\nselect 1 as id")


def in_project(name, key, value):
    return model(name, "select 1 as id"), ((PROJECT, "models", "ferry", "own", name, f"+{key}"), value)


def defined(name, body, arguments=""):
    return (f"macros/{name}.sql",), macro(f"{name}({arguments})", body)


def unsaved(pair, key, day, moment):
    return (
        configured("tuple", f"cluster_by={pair}"),
        configured("nested", f"meta={{'keys': {pair}}}"),
        configured("mapped", f"{{'cluster_by': {pair}}}"),
        configured("bracketed", "cluster_by=('a')"),
        model("assigned", f"{{% set keys = {pair} %}}{{{{ config(cluster_by=keys) }}}} select 1 as id"),
        defined("clustered", f"{{{{ config(cluster_by={pair}) }}}}"),
        model("by_macro", "{{ clustered() }} select 1 as id"),
        configured("key_in_code", f"meta={{'tiers': {{{key!r}: 'gold'}}}}"),
        configured("moment", f"begin=modules.datetime.datetime(2020, 1, 1){moment}"),
        configured("day_in_var", "begin=var('start')"),
        ((PROJECT, "vars", "start"), day),
        *in_project("key_in_project", "meta", {"tiers": {key: "gold"}}),
        *in_project("day_in_project", "begin", day),
        model("day_in_properties", "select 1 as id"),
        prop("models day_in_properties config begin", day),
    )


OWN_CALL = configured("own_call", f"materialized={BY_TARGET}")
IN_PROPERTIES = prop("models roster config materialized", f"{{{{ {BY_TARGET} }}}}")
COMPUTED = (
    OWN_CALL,
    configured("mapped", f"{{'materialized': {BY_TARGET}}}"),
    configured("clock", "query_tag=run_started_at | string"),
    defined("stamp", "{{ return(modules.datetime.datetime.now() | string) }}"),
    configured("clock_in_macro", "query_tag=stamp()"),
    configured("hook", "post_hook='analyze ' ~ this"),
    model("branch", "{% if target.name == 'prod' %}{{ config(materialized='table') }}{% endif %} select 1 as id"),
    model("header", "{% call set_sql_header(config) %}describe {{ this }};{% endcall %} select 1 as id"),
    defined("stored", f"{{{{ config(materialized={BY_TARGET}) }}}}"),
    model("by_macro", "{{ stored() }} select 1 as id"),
    configured("switched", "enabled=target.name != 'prod'"),
    prop("models switched columns id tests a", {"unique": {}}),
    model("other_parent", "select * from {{ ref('boats' if target.name == 'prod' else 'ports') }}"),
    prop("models tides columns id tests a not_null config severity", SEVERITY),
    IN_PROPERTIES,
    prop("sources dock database", "{{ var('raw', target.database) }}"),
    prop("sources sea tables buoys identifier", "buoys_{{ target.name }}"),
)
MENDED = (
    *FLAG_ON,
    OWN_CALL,
    configured("clock", "query_tag=run_started_at | string"),
    configured("header", "sql_header='describe ' ~ this ~ ';'"),
    ((PROJECT, "data_tests", "ferry", "+severity"), SEVERITY),
    IN_PROPERTIES,
)
MENDED_WITHOUT_FLAG = (
    configured("hook", "post_hook='analyze {{ this }}'"),
    *in_project("moved", "materialized", f"{{{{ {BY_TARGET} }}}}"),
    *in_project("clock", "query_tag", "{{ run_started_at }}"),
    prop("sources dock database", "raw"),
    prop("sources sea database", "raw"),
)
LITERALS = (
    prop("sources sea tables buoys identifier", "floats"),
    prop("models trips columns id description", "The trip."),
    prop("models bills columns label data_type", "text"),
    prop("models tides columns id policy_tags", ["personal"]),
)


def checked_out(ending):
    return (
        model("lines", ending.join(("select", "1 as id"))),
        configured("hook", f"post_hook='select{ending}1'"),
        defined("audit", f"select{ending}1"),
        model("caller", "{{ audit() }}"),
        (("seeds/boats.csv",), code(f"id,label{ending}1,gull")),
    )


def callees(body):
    names = ("as_value", "in_macro", "in_branch", "by_context", "unused", "duckdb__dateadd", "get_incremental_own_sql")
    return tuple(defined(name, body, "a=1, b=2, c=3") for name in names)


CALLERS = (
    defined("each", "{{ action() }}", "action"),
    defined("passing", "{{ each(in_macro) }}"),
    model("as_value", "select {{ each(as_value) }}"),
    model("in_macro", "select {{ passing() }}"),
    model("in_branch", "select {% if execute %}{{ in_branch() }}{% endif %} 1"),
    model("by_context", "select {% if execute %}{{ context['by_context']() }}{% endif %} 1"),
    model("dispatched", "select {{ dbt.dateadd('day', 1, 'x') }}"),
    configured("strategy", "materialized='incremental', incremental_strategy='own'"),
    model("namesakes", "{% for unused in [1] %}select {{ unused }} as as_value{% endfor %} {# in_branch() #}"),
)
SECOND_SNAPSHOT = (
    "{% snapshot berths %}{{ config(unique_key='id', strategy='check', check_cols='all') }} "
    "select 1 as id {% endsnapshot %}"
)
OWN_SNAPSHOT_FILE = (
    ("snapshots/berths.sql",),
    code("select 1 as id", unique_key="id", strategy="check", check_cols="all"),
)
NEW_LATEST_VERSION = prop("models crew latest_version", 2)
PINNED_REF = ("models/leaf/roster.sql",), code("select * from {{ ref('crew', v=1) }}")
IN_PRODUCTION = "target.name == 'prod'"
ROUTED = (
    f"select id from {{% if {IN_PRODUCTION} %}}{{{{ ref('live') }}}}{{% else %}}{{{{ ref('sample') }}}}{{% endif %}}"
)
ROUTED_SOURCE = f"select id from {{{{ source('dock', 'tickets') if {IN_PRODUCTION} else source('sea', 'buoys') }}}}"
ROUTES = (
    model("origin", "select 1 as id"),
    model("live", "select * from {{ ref('origin') }}"),
    model("sample", "select 2 as id"),
    model("routed", ROUTED),
    model("routed_source", ROUTED_SOURCE),
    model("rewired", "select '{{ target.name }}' as id from {{ ref('live') }}"),
)
READERS_EDITED = (
    model("routed", f"{ROUTED} join {{{{ ref('tides') }}}} using (id)"),
    model("routed_source", f"{ROUTED_SOURCE} limit 1"),
    model("rewired", "select '{{ target.name }}' as id from {{ ref('sample') }}"),
)
ONLY = {"selectors": ("modified",), "reads_project": True}

SCENARIOS = [
    Scenario("unsaved", Case(unsaved("('a', 'b')", 1, date(2020, 1, 1), "")), ("1.11", V1), **ONLY),
    Scenario("unsaved-mended", Case(unsaved("['a', 'b']", "1", "2020-01-01", ".isoformat()")), ("1.11",), **ONLY),
    Scenario("computed", Case(COMPUTED, after=(OTHER_TARGET,)), ("1.11", V1, V2), **ONLY),
    Scenario("computed-mended", Case(MENDED, after=(OTHER_TARGET,)), ("1.11",), **ONLY),
    Scenario("computed-moved", Case(MENDED_WITHOUT_FLAG, after=(OTHER_TARGET,)), ("1.11",), **ONLY),
    Scenario("routes", Case(ROUTES, after=(OTHER_TARGET,)), (V1,), **ONLY),
    Scenario("routes-reader-edited", Case(ROUTES, after=(*READERS_EDITED, OTHER_TARGET)), **ONLY),
    Scenario("routes-parent-edited", Case(ROUTES, after=(model("origin", "select 1 as key"), OTHER_TARGET)), **ONLY),
    Scenario("flag-turned-off", Case((OWN_CALL, (COMPARE_UNRENDERED, False)), after=(OTHER_TARGET,)), (V1,), **ONLY),
    Scenario("flag-turned-on", Case((OWN_CALL, IN_PROPERTIES), after=FLAG_ON), ("1.11",), **ONLY),
    Scenario("literals", Case(after=(*LITERALS, OTHER_TARGET)), (V1,), **ONLY),
    Scenario("crlf", Case(before=checked_out("\n"), after=checked_out("\r\n")), ("1.11", V2), **ONLY),
    Scenario("crlf-seed", Case(checked_out("\r\n")[-1:]), (f"{V1}-from-1.11", f"{V2}-from-1.11"), **ONLY),
    Scenario("macro-ways", Case(CALLERS, callees("1"), callees("2")), **ONLY),
    Scenario("trimmed", Case(((("snapshots/moorings.sql", "suffix"), " {%- set a = 1 -%}"),)), (V2,), **ONLY),
    Scenario("untrimmed", Case(((("snapshots/moorings.sql", "suffix"), " {% set a = 1 %}"),)), (V2,), **ONLY),
    Scenario("shared-file", Case(((("snapshots/moorings.sql", "after"), SECOND_SNAPSHOT),)), (V2,), **ONLY),
    Scenario("own-files", Case((OWN_SNAPSHOT_FILE,)), (V2,), **ONLY),
    Scenario(
        "own-files-old-state",
        Case(before=((("snapshots/moorings.sql", "after"), SECOND_SNAPSHOT),), after=(OWN_SNAPSHOT_FILE,)),
        (V2,),
        **ONLY,
    ),
    Scenario("latest-version", Case(after=(NEW_LATEST_VERSION,)), (V1,), **ONLY),
    Scenario("latest-version-pinned", Case(after=(NEW_LATEST_VERSION, PINNED_REF)), (V1,), **ONLY),
    Scenario(
        "test-undefined",
        Case(after=((("macros/afloat.sql",), DELETE),)),
        ("1.11", V1),
        selectors=("modified", "modified.macros", "modified.body"),
    ),
]
