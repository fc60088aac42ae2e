"""Small imitations of the macros of dbt and dbt_utils that the tests call. The real ones are not ours to keep."""

import re

_STAR_PARAMETERS = "from, relation_alias, except, prefix, suffix, quote_identifiers"
_STAR_BODY = """
{%- for column in adapter.get_columns_in_relation(from) if column.name | lower not in except | map('lower') | list -%}
{{ relation_alias ~ '.' if relation_alias }}{{ column.name }}{{ ' as ' ~ prefix ~ column.name if prefix }}
{{- ', ' if not loop.last }}
{%- endfor -%}"""
_UNION_BODY = """
{%- set columns = {} %}{% set names = {} %}
{%- for relation in relations %}{% do names.update({relation: []}) %}
{%- for column in adapter.get_columns_in_relation(relation) %}{% do names[relation].append(column.name) %}
{%- if column.name not in columns or column.is_string() %}{% do columns.update({column.name: column}) %}{% endif %}
{%- endfor %}{% endfor %}
{%- for relation in relations %}select
{%- for name, column in columns.items() %} cast({{ name if name in names[relation] else 'null' }} as {{ column.dtype }})
as {{ name }}{{ ',' if not loop.last }}{% endfor %} from {{ relation }}{{ ' union all ' if not loop.last }}
{%- endfor %}"""
_SERIES_BODY = "{% for n in range(count) %}{{ ' union all ' if n }}select {{ n }} as generated_number{% endfor %}"
_SPINE_BODY = (
    "select {{ first }} + generated_number as date_day"
    " from ({{ dbt_utils.generate_series(dbt_utils.get_intervals_between(first, last)) }}) days"
    " where {{ first }} + generated_number < {{ last }}"
)
# Each has its parameters and its body.
_IMITATIONS = {
    "dbt.hash": ("field", "md5({{ field }})"),
    "dbt.concat": ("fields", "{{ fields | join(' || ') }}"),
    "dbt.dateadd": ("part, count, start", "{{ start }} + interval ({{ count }}) {{ part }}"),
    "dbt.safe_cast": ("field, type", "cast({{ field }} as {{ type }})"),
    "dbt.listagg": ("measure", "listagg({{ measure }})"),
    "dbt.any_value": ("expression", "any_value({{ expression }})"),
    "dbt.bool_or": ("expression", "bool_or({{ expression }})"),
    **{
        f"dbt.type_{name}": ("", f"{{{{ api.Column.translate_type('{label}') }}}}")
        for name, label in {"string": "string", "int": "integer", "float": "float", "bigint": "bigint"}.items()
    },
    "dbt.get_where_subquery": ("relation", "{{ return(relation) if not config.get('where') }}"
                               "(select * from {{ relation }} where {{ config.get('where') }}) filtered"),
    "dbt.test_accepted_values": ("model, column_name, values",
                                 "select 1 from {{ model }} where {{ column_name }} not in ('{{ values | join }}')"),
    "dbt_utils.group_by": ("n", "group by {{ range(1, n + 1) | join(', ') }}"),
    "dbt_utils.star": (
        "from, relation_alias=False, except=[], prefix='', suffix='', quote_identifiers=True",
        f"{{{{ return(dbt_utils.default__star({_STAR_PARAMETERS})) }}}}",
    ),
    "dbt_utils.default__star": (_STAR_PARAMETERS, _STAR_BODY),
    "dbt_utils.union_relations": ("relations", "{{ dbt_utils.default__union_relations(relations) }}"),
    "dbt_utils.default__union_relations": ("relations", _UNION_BODY),
    "dbt_utils.get_intervals_between": ("first, last", "{{ return(run_query('select 1').rows[0][0]) }}"),
    "dbt_utils.generate_series": ("count", _SERIES_BODY),
    "dbt_utils.date_spine": ("first, last", _SPINE_BODY),
    "dbt_utils.test_expression_is_true": (
        "model, expression, column_name=none",
        "select 1 from {{ model }} where not ({{ column_name or '' }} {{ expression }})",
    ),
    "dbt_utils.test_unique_combination_of_columns": (
        "model, combination_of_columns, column_name=none",
        "select 1 from {{ model }} group by {{ combination_of_columns | join(', ') }}",
    ),
    "dbt_utils.test_at_least_one": ("model, column_name", "select count({{ column_name }}) from {{ model }}"),
}  # fmt: skip


def imitate_called(code):
    """Return the definition of each imitation that some code calls, itself or through another, by its full name."""
    found = {}
    pending = [code]
    while pending:
        for name in re.findall(r"dbt(?:_utils)?\.\w+", pending.pop()):
            if name in _IMITATIONS and name not in found:
                parameters, body = _IMITATIONS[name]
                found[name] = f"{{% macro {name.partition('.')[2]}({parameters}) %}}{body}{{% endmacro %}}"
                pending.append(body)
    return found
