"""Pairs of manifests with random edits to their Jinja, SQL, names, edges and fields, for `tests.fuzz.manifests`."""

import json
import re
from functools import cache

from tests.fuzz.diff import spoil
from tests.fuzz.templates import make_statements
from tests.page.shops import HOSTILE_NAMES
from tests.recorded import recordings
from tests.support.projects import (
    contracted,
    ephemeral,
    generic,
    hooked,
    incremental,
    macro,
    node,
    project,
    python_model,
    semantic_model,
    snapshot,
    unit_test_of,
)

SECRET_VARIABLE = "FUZZ_TOKEN"
"""Templates ask for this environment variable, whose value must never be read."""

_SHOP = {
    **macro("cents", "({{ column }} / {{ scale }})", "column, scale=100"),
    **macro("listed", "{% for each in names %}{{ each }}{{ ',' if not loop.last }}{% endfor %}", "names"),
    **macro("default__flag", "{{ return(name ~ ' is not null') }}", "name"),
    **macro("flag", "{{ return(adapter.dispatch('flag')(name)) }}", "name"),
    "stg": "select id, {{ cents('cents') }} as amount, status, 1 as spare, {{ var('region', 1) }} as region from @raw",
    "copied": "select * from @raw",
    "passed": ephemeral("select * from @stg"),
    "starred": "select {{ dbt_utils.star(ref('stg'), except=['spare']) }} from @stg",
    "stacked": node("{{ dbt_utils.union_relations([ref('stg'), ref('starred')]) }}", reads=["stg", "starred"]),
    "revenue": incremental(
        "select id, amount * 2 as total from @passed"
        "{% if is_incremental() %} where id > (select max(id) from {{ this }}){% endif %}",
        unique_key="id",
    ),
    "pivoted": "select status{% for n in [1, 2] %}, sum(amount + {{ n }}) as a{{ n }}{% endfor %} from @stg group by 1",
    "joined": "with p as (select * from @pivoted) select {{ listed(['s.id', 'p.a1']) }}, {{ flag('s.status') }} as ok"
    " from @stacked s left join p using (status){% if target.name == 'prod' %} where s.amount > 0{% endif %}",
    "promised": contracted("select id, total from @revenue", id="int", total="int"),
    "granted": hooked("select * from @joined union all select id, total, true from @promised", "analyze {{ this }}"),
    "history": snapshot("select * from @starred", strategy="check", check_cols=["status"]),
    "forecast": python_model("pivoted"),
    "board": node(kind="exposure", reads=["granted"]),
    "measured": semantic_model("revenue", entities=["id"], measures=["total"]),
    "sums": unit_test_of("pivoted", {"ref('stg')": [{"status": "a", "amount": 1}]}, [{"a1": 2}]),
    "amount_is_set": generic("not_null", "stg", "amount"),
    "total_adds_up": generic("dbt_utils.expression_is_true", "revenue", None, expression="total > id"),
}
_ADAPTERS = ("duckdb", "snowflake", "bigquery", "postgres", "databricks", "redshift", "trino", "sqlserver", "other")
# fmt: off
_VALUES = (
    "none", "0", "-1", "1.5", "10 ** 9", "true", "''", "'id'", "'stg'", "'a.b'", "'{{ 1 }}'", "'\\ud800'", "'\\x00'",
    "'mg__ref9__'", "'\\x01'", "[]", "[none]", "{}", "{1: 2}", "(1, 2)", "range(3)", "missing", "this", "ref('stg')",
    "ref('orders')", "source('till', 'receipts')", "model", "graph", "graph.nodes", "config", "target", "adapter",
    "context", "dbt", "var", "var('x')", "run_query('q')", "run_started_at", f"env_var('{SECRET_VARIABLE}')", "cents",
    "adapter.get_columns_in_relation(ref('stg'))", "api.Column('a', 'int')", "modules.datetime.date(2020, 1, 1)",
)
_FUNCTIONS = (
    "ref", "source", "var", "env_var", "config", "config.get", "config.require", "render", "return", "fromjson",
    "tojson", "fromyaml", "toyaml", "zip", "set", "local_md5", "log", "run_query", "load_result", "context.get",
    "adapter.dispatch", "adapter.quote", "adapter.get_relation", "adapter.get_columns_in_relation", "this.include",
    "this.incorporate", "api.Relation.create", "api.Column.create", "api.Column.translate_type", "builtins.ref",
    "dbt_utils.star", "dbt_utils.union_relations", "dbt_utils.date_spine", "dbt_utils.generate_series", "dbt.concat",
    "exceptions.raise_compiler_error", "modules.re.sub", "modules.itertools.product", "cents", "listed", "dict",
)
_FILTERS = (
    "string", "list", "length", "first", "join", "map('string') | list", "sort", "int", "tojson", "as_text", "as_bool",
    "items | list", "unique | list", "pprint", "batch(2) | list", "attr('name')", "format(1)", "center(9)",
)
_JINJA_BITS = (
    "{{", "}}", "{%", "%}", "{#", "#}", "-", "(", ")", "'", "|", "{% endif %}", "{% else %}", "{% endfor %}",
    "{% raw %}", "{% endmacro %}", "{% include 'x' %}", "{% import 'x' as y %}", "{% extends 'x' %}", "{% break %}",
    "{% block b %}{% endblock %}", "{% snapshot s %}", "{% docs d %}", "{% test t(model) %}", "{{ caller() }}",
    "{% macro cents() %}{{ cents() }}{% endmacro %}", "{% call statement('s') %}select 1{% endcall %}",
)
_SQL_BITS = (
    "*", ", *", "s.*", ",", "(", ")", ";", "--", "/*", "'", '"', ".", "distinct", "as id", "as ID", 'as ""', ", id",
    ", 1", ", null as amount", "* exclude (id)", "* replace (1 as id)", "union select 1", "group by all", "order by 9",
    "where status", "natural join {{ ref('stg') }}", ", unnest(id) as t(id)", "from {{ this }}", "with recursive",
    "qualify row_number() over (order by id) = 1", ", (select max(id) from {{ ref('stg') }})", "columns('a.*')",
    "pivot (sum(amount) for status in ('a'))", "mg__ref0__", "mg__ref9__", "mg__value3__", "mg_listing()",
    "\x01", "\x02", "\0", "\r", "\x0c", "\u2028", "\ud800", "\u0130", "\u00df",
)
# fmt: on
_ODD_NAMES = (*HOSTILE_NAMES, "", " ", "a.b", "ID", "\u0130", "a\nb", "\x1b[31m", "\ud800", "[bold]", "::error::")
_WORD = re.compile(r"\w+|\W", re.DOTALL)


@cache
def _list_originals():
    """Return the text of a manifest for each adapter, and of some that real engines wrote."""
    made = [json.dumps(project(_SHOP, adapter)) for adapter in _ADAPTERS]
    return [*made * 6, *(each.local for each in recordings("noise").values())]


def make_pair(chance, edits, originals=()):
    """Return a state and a local manifest. Each of a few `edits` is made to the local one, or to both."""
    text = chance.choice(originals or _list_originals())
    state = json.loads(text)
    for _ in range(chance.randint(0, 3)):
        chance.choice(edits)(state, chance)
    local = json.loads(json.dumps(state))
    for _ in range(chance.randint(1, 3)):
        chance.choice(edits)(local, chance)
    return state, local


def _list_entries(manifest, section):
    entries = manifest.get(section)
    if not isinstance(entries, dict):
        return []
    return [entry for entry in entries.values() if isinstance(entry, dict)]


def _choose_code(manifest, chance):
    """Return the entry of a node, or of a macro that is called, and the key of its code."""
    nodes = _list_entries(manifest, "nodes")
    called = json.dumps([entry.get("depends_on") for entry in nodes])
    macros = [entry for entry in _list_entries(manifest, "macros") if str(entry.get("name")) in called]
    places = [*((entry, "raw_code") for entry in nodes), *((entry, "macro_sql") for entry in macros)]
    places = [(entry, key) for entry, key in places if isinstance(entry.get(key), str) and entry[key]]
    models = [(entry, key) for entry, key in places if entry.get("resource_type") == "model"]
    return chance.choice(chance.choice([places, models]) or [({"raw_code": ""}, "raw_code")])


def _splice(manifest, chance, added):
    """Put a text between two words of some code, at times in place of a few of them."""
    entry, key = _choose_code(manifest, chance)
    words = _WORD.findall(entry[key])
    at = chance.choice([0, len(words), chance.randint(0, len(words)), chance.randint(0, len(words))])
    words[at : at + chance.choice([0, 0, 0, 1, 4])] = [added]
    entry[key] = "".join(words)


def _make_expression(chance, depth=2):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(_VALUES)
    if chance.random() < 0.25:
        return f"({_make_expression(chance, depth - 1)}) | {chance.choice(_FILTERS)}"
    arguments = [_make_expression(chance, depth - 1) for _ in range(chance.choice([0, 1, 1, 1, 2, 3]))]
    return f"{chance.choice(_FUNCTIONS)}({', '.join(arguments)})"


def add_jinja(manifest, chance):
    """Add Jinja that is well formed, and calls dbt's functions with arguments of any type."""
    value = _make_expression(chance)
    forms = [
        f"{{{{ {value} }}}}",
        f", {{{{ {value} }}}} as added",
        f"{{% do {value} %}}",
        f"{{% if {value} %}}, 1 as maybe{{% endif %}}",
        f"{{% for each in {value} %}}, {{{{ each }}}}{{% endfor %}}",
        f"/* {make_statements(chance)} */",
    ]
    entry, key = _choose_code(manifest, chance)
    places = [match.start() for match in re.finditer(r"\sfrom\s|\{% endmacro|$", entry[key])]
    at = chance.choice(places)
    entry[key] = f"{entry[key][:at]} {chance.choice(forms)} {entry[key][at:]}"


def damage_jinja(manifest, chance):
    _splice(manifest, chance, chance.choice([*_JINJA_BITS, *_VALUES, *_FUNCTIONS]))


def damage_sql(manifest, chance):
    _splice(manifest, chance, f" {chance.choice(_SQL_BITS)} ")


def rename_column(manifest, chance):
    """Give a column an odd name, in one piece of code or in all."""
    entry, key = _choose_code(manifest, chance)
    old = chance.choice(re.findall(r"\bas (\w+)", entry[key]) or ["id"])
    mark = "`" if re.search("bigquery|databricks", str(manifest.get("metadata"))) else '"'
    new = mark + chance.choice(_ODD_NAMES).replace(mark, mark * 2) + mark
    for each in chance.choice([[entry], _list_entries(manifest, "nodes")]):
        if isinstance(each.get("raw_code"), str):
            each["raw_code"] = re.sub(rf"\b{old}\b", lambda _: new, each["raw_code"])


def rename_everywhere(manifest, chance):
    """Give a node, its file or the project an odd name, wherever the manifest has the old one."""
    entry, _ = _choose_code(manifest, chance)
    old = str(entry.get(chance.choice(["name", "name", "original_file_path", "package_name"])))
    new = json.dumps(chance.choice(_ODD_NAMES))[1:-1]
    if re.fullmatch(r"\w[\w/.]+", old, re.ASCII) and old not in ("None", "True", "False"):
        pattern = re.compile(rf"(?<![\w\\]){re.escape(old)}\b(?![^\"]*$)")
        manifest.update(json.loads(pattern.sub(lambda _: new, json.dumps(manifest))))


def rewire(manifest, chance):
    """Have a node read any other, which may make a cycle, or remove a node that others read."""
    entry, _ = _choose_code(manifest, chance)
    other = chance.choice(_list_entries(manifest, "nodes") or [{}])
    if chance.random() < 0.3:
        manifest["nodes"].pop(str(other.get("unique_id")), None)
    elif isinstance(entry.get("raw_code"), str):
        entry["raw_code"] += f" union all select * from {{{{ ref('{other.get('name')}') }}}}"
        parents = entry["depends_on"].get("nodes") if isinstance(entry.get("depends_on"), dict) else None
        if isinstance(parents, list):
            parents.append(other.get("unique_id"))


def point_source_at_model(manifest, chance):
    """Have a source name the table of a node."""
    entry, _ = _choose_code(manifest, chance)
    for source in _list_entries(manifest, "sources")[:1]:
        source |= {key: entry.get(key) for key in ("database", "schema", "relation_name")}
        source["identifier"] = entry.get("alias")


def spoil_field(manifest, chance):
    spoil([manifest], chance)


def make_catalog(manifest, chance):
    """Return a catalog that lists a few columns, at times odd ones, for some of a manifest's sources and nodes."""
    catalog = {"metadata": {"generated_at": "2026-01-01T00:00:00Z"}, "nodes": {}, "sources": {}}
    for section, share in (("sources", 0.6), ("nodes", 0.1)):
        for entry in _list_entries(manifest, section):
            if chance.random() < share:
                names = chance.sample([*("id", "cents", "status") * 9, *_ODD_NAMES], 5)
                columns = {name: {"index": names.index(name), "type": chance.choice(["INT", "TEXT"])} for name in names}
                catalog[section][str(entry.get("unique_id"))] = {"columns": columns}
    for _ in range(chance.choice([0, 0, 9])):
        spoil([catalog], chance)
    return catalog
