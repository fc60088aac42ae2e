"""The names that dbt gives a template mean what they mean in dbt."""

import pytest

from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.jobs import ProjectConfig, TableColumns
from tests.support.imitations import imitate_called
from tests.support.projects import broken, cases, changed, generic, macro, snapshot, write_project_files
from tests.support.templates import list_texts, render


def define(*names):
    """Return macros that each write their own name."""
    return {key: sql for name in names for key, sql in macro(name, name).items()}


@cases(
    ("call", "names", "package", "winner"),
    {
        "the node's package first": ("f()", ("kit.f", "shop.f", "dbt.f"), "kit", "kit.f"),
        "then the root project": ("f()", ("shop.f", "dbt.f"), "kit", "shop.f"),
        "then the adapter": ("f()", ("kit.f", "dbt_duckdb.f", "dbt.f"), "shop", "dbt_duckdb.f"),
        "by its package": ("kit.f()", ("kit.f", "shop.f"), "shop", "kit.f"),
        "by the context": ("context['kit'].f()", ("kit.f",), "shop", "kit.f"),
        "before dbt's function": ("log()", ("shop.log",), "shop", "shop.log"),
        "one that is missing": ("other.f()", (), "shop", "?"),
    },
)
def test_which_macro_a_name_means(call, names, package, winner):
    assert list_texts(f"{{{{ {call} }}}}", macros=define(*names), package=package) == [winner]


@cases(
    ("names", "orders", "adapter", "winner"),
    {
        "the adapter's first": (("kit.default__f", "kit.duckdb__f"), {}, "duckdb", "kit.duckdb__f"),
        "then its parent's": (("kit.default__f", "kit.postgres__f"), {}, "redshift", "kit.postgres__f"),
        "the root project first": (("shop.default__f", "kit.duckdb__f"), {}, "duckdb", "shop.default__f"),
        "an order": (("shop.default__f", "more.default__f"), {"kit": ["more", "kit"]}, "duckdb", "more.default__f"),
        "no other package without one": (("kit.default__f", "more.default__f"), {}, "duckdb", "kit.default__f"),
        "an order that is not known": (("kit.default__f", "more.default__f"), None, "duckdb", "?"),
    },
)  # fmt: skip
def test_dispatch(names, orders, adapter, winner):
    options = {"macros": define("kit.f", *names), "adapter": adapter, "facts": {"config": ProjectConfig({}, orders)}}
    assert list_texts("{{ adapter.dispatch('f', 'kit')() }}", **options) == [winner]


@cases(
    ("given", "variables", "text"),
    {
        "the flag": ({"v": "flag"}, {"shop": {"v": "root", "kit": {"v": "scoped"}}}, "flag"),
        "the root project, for the package": ({}, {"shop": {"v": "root", "kit": {"v": "scoped"}}}, "scoped"),
        "the root project": ({}, {"shop": {"v": "root"}, "kit": {"kit": {"v": "own"}}}, "root"),
        "the package": ({}, {"shop": {"shop": {"v": "root"}}, "kit": {"v": "own"}}, "own"),
        "the default": ({}, {"shop": {}, "kit": {}}, "default"),
        "a package that is not installed": ({}, {"shop": {}}, "?"),
        "no files": ({}, {}, "?"),
        "a value with Jinja": ({}, {"shop": {"v": "{{ ref('p') }}"}}, "mg__ref0__"),
        "a list, whose Jinja stays": ({}, {"shop": {"v": ["{{ 1 }}"]}}, "['{{ 1 }}']"),
    },
)
def test_which_value_a_var_has_in_a_package(given, variables, text):
    facts = {"given_vars": given, "config": ProjectConfig(variables, {})}
    assert list_texts("{{ var('v', 'default') }}", package="kit", facts=facts) == [text]


@pytest.mark.parametrize(
    ("template", "texts"),
    [
        ("{{ ref('shop', 'q') }} {{ builtins.ref('p') }} {{ this }}", ["mg__ref1__ mg__ref0__ mg__this__"]),
        ("{{ ref('p').identifier }} {{ ref('p').schema }} {{ ref('p') is mapping }}", ["p ? True"]),
        ("{{ api.Relation.create(this.database, this.schema, 'P') }}", ["mg__ref0__"]),
        ("{{ adapter.get_relation('a', 'b', 'c') is none }}", ["False", "True"]),
        ("{{ adapter.get_columns_in_relation(ref('p')) | map(attribute='quoted') | join }}", ['"a""b"']),
        ("{{ adapter.get_columns_in_relation(ref('q')) | length }}", ["?"]),
        ("{{ config.get('materialized') }} {{ config.get('a', 2) }} {{ model.name }}", ["incremental 2 m"]),
        ("{{ target.type }} {{ target is mapping }} {{ ref is callable }} {{ execute }}", ["duckdb True True True"]),
        ("{{ is_incremental() }}", ["False", "True"]),
        ("{{ fromjson('[1]')[0] }} {{ fromjson('[', 2) }} {{ fromyaml('a: &a 3\nb: *a').b }}", ["1 2 3"]),
        ("{{ toyaml({'a': 1}) | trim }} {{ set(1, default=2) }} {{ local_md5('') | length }}", ["a: 1 2 32"]),
        ("{{ modules.datetime.date(2020, 1, 31) + modules.datetime.timedelta(1) }}", ["2020-02-01"]),
        ("{{ modules.re.compile('A', modules.re.I).sub('b', 'aa', 1) }}", ["ba"]),
        ("{{ '{0[a]:>3}'.format({'a': 1}) }}", ["  1"]),
        ("{% set letters = 'ab' | map('upper') %}{{ letters | first }}{{ letters | list }}", ["A['B']"]),
        ("{{ (1 | tojson) + '<' }} {{ {'a': 1} | attr('a') is defined }}", ["1&lt; False"]),
        ("{% call statement('r') %}select 1{% endcall %}{{ load_result('r').data }}", ["?"]),
        ("{% for x in [[1], 2] recursive %}{{ loop(x) if x is iterable else x }}{% endfor %}", ["12"]),
        ("{% snapshot s %}a{% endsnapshot %}", ["a"]),
        ("{{ typed(['a']) }} {% call wraps() %}b{% endcall %}", ["a1 (b)"]),
    ],
)  # fmt: skip
def test_what_a_template_writes(template, texts):
    macros = macro("typed", "{{ return(names[0] ~ n) }}never", "names: list[str], n: int = 1")
    assert list_texts(template, macros=macros | macro("wraps", "({{ caller() }})")) == texts


@pytest.mark.parametrize(
    ("argument", "text"),
    [
        ("{{ var('n') }}", "[2]"),
        ("var('n')", "[2]"),
        ("n{{ var('n') }}", "['n2']"),
        ("{{ '3' }}", "['3']"),
        ("{{ '3' | as_number }}", "[3]"),
        ({"a": ["{{ var('n') }}"]}, "[{'a': [2]}]"),
    ],
)
def test_the_argument_of_a_generic_test_keeps_its_type(argument, text):
    macros = {"test_t": "{% test t(column_name, given) %}{{ column_name }} {{ [given] }}{% endtest %}"}
    entry = {"config": {}, "test_metadata": {"name": "t", "kwargs": {"column_name": "{{ a }}", "given": argument}}}
    assert list_texts("", macros=macros, entry=entry, variables={"n": 2}) == ["{{ a }} " + text]


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        ("{% if %}", "could not be parsed"),
        ("{{ 1 / 0 }}", "could not be followed"),
        ("{{ exceptions.raise_compiler_error('no') }}", "raises an error"),
    ],
)
def test_why_a_template_is_not_rendered(template, reason):
    with pytest.raises(UnreadableError, match=reason):
        render(template)


def test_columns_from_a_catalog_may_not_be_all():
    tables = {"model.shop.p": TableColumns([("a", "text")], is_exact=False)}
    rendering = render("{{ adapter.get_columns_in_relation(ref('p'))[0].is_string() }}", tables=tables)
    assert rendering.variants[0].sql == "True"
    assert rendering.assumed and not rendering.has_exact_columns


@pytest.mark.parametrize(
    ("arguments", "is_listing"),
    [("except=['a']", True), ("prefix='x'", False), ("except=[env_var('A')]", False), ("except=spoiled", False)],
)
def test_a_star_over_unknown_columns_is_a_listing_only_if_its_arguments_are_known(arguments, is_listing):
    template = "{% set spoiled = [] %}{% do spoiled.extend(env_var('A')) %}"
    template += f"{{{{ dbt_utils.star(ref('q'), {arguments}) }}}}"
    [text] = list_texts(template, macros=imitate_called(template))
    assert text.startswith("mg_listing") == is_listing


def test_each_kind_of_node_is_rendered_with_the_projects_files():
    dispatch = "dispatch: [{macro_namespace: kit, search_order: [more]}]"
    write_project_files({"dbt_project.yml": f"name: shop\nvars: {{name: amount}}\n{dispatch}"})
    nodes = {
        **macro("kit.pick", "{{ adapter.dispatch('pick', 'kit')() }}"),
        **macro("kit.default__pick", "id"),
        **macro("more.default__pick", "{{ var('name') }}"),
        "p": "select id, amount from @raw",
        "m": "select {{ kit.pick() }} from @p",
        "s": snapshot("{% snapshot s %}select id, {{ kit.pick() }} from @p{% endsnapshot %}"),
        "t": generic("dbt_utils.expression_is_true", "p", None, expression="{{ var('name') }} > 0"),
    }
    assert broken(changed(nodes, {"p": "select id from @raw"})) == [(name, "amount") for name in "mst"]
