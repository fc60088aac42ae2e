"""The models of the impact benchmark, written as macro-heavy projects write theirs.

Each has vars, loops, dispatched macros, dbt's cross-database macros and a surrogate key. The staging models, and a
quarter of the others, also ask the warehouse for a table's columns. The macros are in a package, `toolkit`.
"""

import json

from benchmarks.impact_plain import LABELS, MEASURES

# Of every 20 marts, this many list a parent's columns with a star macro, and this many pad them.
_STARRED, _PADDED = 3, 2

_VARS = {
    "labels": list(LABELS),
    "measures": list(MEASURES),
    "ignored_statuses": ["cancelled", "test"],
    "history_days": 730,
    "uses_recency": True,
    "passthrough_columns": [],
}
# Each is dispatched, so these are the parameters and the body of its `default__` version.
_TOOLKIT = {
    "surrogate_key": (
        "fields",
        """
    {%- set parts = [] -%}
    {%- for field in fields -%}
        {%- do parts.append("coalesce(cast(" ~ field ~ " as " ~ dbt.type_string() ~ "), '?')") -%}
        {%- if not loop.last %}{% do parts.append(var('key_separator', "'-'")) %}{% endif -%}
    {%- endfor -%}
    {{ dbt.hash(dbt.concat(parts)) }}""",
    ),
    "star": (
        "relation, left_out",
        """
    {%- if not execute %}{{ return('*') }}{% endif -%}
    {%- for column in adapter.get_columns_in_relation(relation) if column.name | lower not in left_out %}
        {{ adapter.quote(column.name) }}{{ ',' if not loop.last }}
    {%- endfor %}""",
    ),
    "pad_columns": (
        "present, wanted",
        """
    {%- set names = present | map(attribute='name') | map('lower') | list -%}
    {%- for column in wanted %}
        {% if column.name in names %}{{ column.name }}{% else %}cast(null as {{ column.type }}){% endif -%}
        {{ ' as ' ~ column.get('alias', column.name) }}{{ ',' if not loop.last }}
    {%- endfor %}""",
    ),
    "pass_through": ("name", "{% for column in var(name, []) %}, {{ column }}{% endfor %}"),
    "quoted_list": ("values", "{% for value in values %}'{{ value }}'{{ ', ' if not loop.last }}{% endfor %}"),
    "or_default": ("column, default", "coalesce({{ column }}, {{ default }})"),
    "dollars": ("column", "round(cast({{ column }} as {{ dbt.type_numeric() }}) / 100, 2)"),
}
_PROJECT_MACROS = """{% macro duckdb__or_default(column, default) %}ifnull({{ column }}, {{ default }}){% endmacro %}

{% macro order_columns(is_raw=false) %}
    {% set columns = [
        {'name': 'id' if is_raw else 'order_id', 'alias': 'order_id', 'type': dbt.type_int()},
        {'name': 'customer' if is_raw else 'customer_id', 'alias': 'customer_id', 'type': dbt.type_int()},
        {'name': 'created' if is_raw else 'ordered_at', 'alias': 'ordered_at', 'type': dbt.type_timestamp()},
    ] %}
    {% for label in var('labels') %}{% do columns.append({'name': label, 'type': dbt.type_string()}) %}{% endfor %}
    {% for name in var('measures') %}
        {% do columns.append({'name': name ~ ('_cents' if is_raw else ''), 'type': dbt.type_numeric()}) %}
    {% endfor %}
    {% if is_raw %}{% do columns.append({'name': 'is_deleted', 'type': dbt.type_boolean()}) %}{% endif %}
    {{ return(columns) }}
{% endmacro %}
"""
_STAGING = """with source as (
    select {{ toolkit.pad_columns(adapter.get_columns_in_relation(source('shop', 'orders')), order_columns(true)) }}
    from {{ source('shop', 'orders') }}
),
renamed as (
    select
        {{ toolkit.surrogate_key(['order_id', 'customer_id']) }} as order_key,
        order_id,
        customer_id,
        {{ dbt.safe_cast('ordered_at', dbt.type_timestamp()) }} as ordered_at,
        {%- for label in var('labels') %}
        lower(trim({{ label }})) as {{ label }},
        {%- endfor %}
        {%- for name in var('measures') if name != 'tax' %}
        {{ name }}_cents / 100.0 as {{ name }},
        {%- endfor %}
        tax_cents / 100.0 as tax
        {{ toolkit.pass_through('passthrough_columns') }}
    from source
    where not is_deleted
)
select * from renamed
"""
_MART = """-- Orders beside their customer's history.
{%- set thresholds = <thresholds> %}
{%- set factors = <factors> %}
with orders as (
    select <imported> from {{ ref('<first>') }}
),
history as (
    select * from {{ ref('<second>') }}
),
per_customer as (
    select
        customer_id,
        min({{ dbt.date_trunc('day', 'ordered_at') }}) as first_ordered_at,
        count(distinct order_id) as order_count
        {%- for name in thresholds %},
        sum({{ name }}) as total_{{ name }}
        {%- endfor %}
    from history
    where status not in ({{ toolkit.quoted_list(var('ignored_statuses')) }})
    group by customer_id
),
joined as (
    select
        orders.order_id,
        orders.customer_id,
        orders.ordered_at,
        {%- for label in var('labels') %}
        {{ toolkit.or_default('orders.' ~ label, "'unknown'") }} as {{ label }},
        {%- endfor %}
        {%- for name in var('measures') %}
        {% if name in <in_dollars> -%}
        {{ toolkit.dollars('orders.' ~ name) }}
        {%- elif name in thresholds -%}
        case when per_customer.order_count > {{ thresholds[name] }} then per_customer.total_{{ name }}
        else orders.{{ name }} end
        {%- else -%}
        {{ toolkit.or_default('orders.' ~ name, 0) }} * {{ factors[name] }}
        {%- endif %} as {{ name }},
        {%- endfor %}
        row_number() over (partition by orders.order_id order by orders.ordered_at desc) as recency
    from orders
    left join per_customer on orders.customer_id = per_customer.customer_id
    where orders.ordered_at <= {{ dbt.dateadd('day', var('history_days'), 'per_customer.first_ordered_at') }}
)
select
    {{ toolkit.surrogate_key(['order_id', 'customer_id']) }} as order_key,
    order_id, customer_id, ordered_at,
    {{ (var('labels') + var('measures')) | join(', ') }}
    {{ toolkit.pass_through('passthrough_columns') }}
from joined
{% if var('uses_recency', true) %}where recency = 1{% endif %}
"""
_STAR = "{{ toolkit.star(ref('<first>'), ['order_key']) }}"
_PADDING = "{{ toolkit.pad_columns(adapter.get_columns_in_relation(ref('<first>')), order_columns()) }}"


def shared_files():
    """Return the project's settings, its macros and its package."""
    project = {
        "name": "works",
        "profile": "works",
        "models": {"works": {"+materialized": "table"}},
        "vars": _VARS,
        "dispatch": [{"macro_namespace": "toolkit", "search_order": ["works", "toolkit"]}],
    }
    files = {
        "dbt_project.yml": json.dumps(project, indent=2),
        "profiles.yml": "works: {target: t, outputs: {t: {type: duckdb, path: works.duckdb}}}\n",
        "macros/orders.sql": _PROJECT_MACROS,
        "packages.yml": "packages: [{local: dbt_packages/toolkit}]\n",  # It is written as if installed.
        "dbt_packages/toolkit/dbt_project.yml": "name: toolkit\n",
    }
    for name, (parameters, body) in _TOOLKIT.items():
        files[f"dbt_packages/toolkit/macros/{name}.sql"] = (
            f"{{% macro {name}({parameters}) %}}\n"
            f"    {{{{ return(adapter.dispatch('{name}', 'toolkit')({parameters})) }}}}\n"
            "{% endmacro %}\n\n"
            f"{{% macro default__{name}({parameters}) %}}{body}{{% endmacro %}}\n"
        )
    return files


def spell_staging():
    """Return the template of a staging model."""
    return _STAGING


def spell_mart(mart):
    """Return the template of a model that joins two others."""
    imported = "*"
    place = mart.number // 2 % 20
    if place < _STARRED:
        imported = _STAR
    elif place < _STARRED + _PADDED:
        imported = _PADDING
    parts = {
        "imported": imported,
        "first": mart.first,
        "second": mart.second,
        "thresholds": {name: mart.constants[name] for name in mart.summed},
        "factors": {name: value for name, value in mart.constants.items() if name not in mart.summed},
        "in_dollars": [MEASURES[-1]] if mart.has_dollars else [],
    }
    template = _MART
    for name, value in parts.items():
        template = template.replace(f"<{name}>", str(value))
    return template
