"""The models of the impact benchmark in plain SQL: 2,000 characters of import CTEs, joins, groups and windows."""

from benchmarks.generating import PROFILES

MEASURES = ("amount", "discount", "tax", "shipping", "quantity", "refunds", "margin", "fees")
LABELS = ("status", "channel", "region", "currency")
_PROJECT = "name: works\nprofile: works\nmodels: {works: {+materialized: table}}\n"
_MACRO = "{% macro dollars(column) %}round(cast({{ column }} as numeric(16, 2)) / 100, 2){% endmacro %}\n"

_STAGING = """with source as (
    select * from {{{{ source('shop', 'orders') }}}}
),
renamed as (
    select
        id as order_id,
        customer as customer_id,
        cast(created as timestamp) as ordered_at,
{labels},
{measures}
    from source
    where not is_deleted
)
select * from renamed
"""
_MART = """-- Orders beside their customer's history.
with orders as (
    select * from {{{{ ref('{first}') }}}}
),
history as (
    select * from {{{{ ref('{second}') }}}}
),
per_customer as (
    select
        customer_id,
        min(ordered_at) as first_ordered_at,
        count(distinct order_id) as order_count,
{sums}
    from history
    where status not in ('cancelled', 'test')
    group by customer_id
),
joined as (
    select
        orders.order_id,
        orders.customer_id,
        orders.ordered_at,
{labels},
{measures},
        row_number() over (partition by orders.order_id order by orders.ordered_at desc) as recency
    from orders
    left join per_customer on orders.customer_id = per_customer.customer_id
    where orders.ordered_at >= per_customer.first_ordered_at
)
select
    order_id, customer_id, ordered_at,
    {names}
from joined
where recency = 1
"""


def shared_files():
    """Return the project's settings and its one macro."""
    return {"dbt_project.yml": _PROJECT, "profiles.yml": PROFILES, "macros/dollars.sql": _MACRO}


def spell_staging():
    """Return the template of a staging model."""
    labels = _lines(f"lower(trim({label})) as {label}" for label in LABELS)
    return _STAGING.format(labels=labels, measures=_lines(f"{name}_cents / 100.0 as {name}" for name in MEASURES))


def spell_mart(mart):
    """Return the template of a model that joins two others."""
    return _MART.format(
        first=mart.first,
        second=mart.second,
        sums=_lines(f"sum({name}) as total_{name}" for name in mart.summed),
        labels=_lines(f"coalesce(orders.{label}, 'unknown') as {label}" for label in LABELS),
        measures=_lines(f"{_spell_measure(mart, name)} as {name}" for name in MEASURES),
        names=", ".join(LABELS + MEASURES),
    )


def _spell_measure(mart, name):
    if mart.has_dollars and name == MEASURES[-1]:
        return f"{{{{ dollars('orders.{name}') }}}}"
    constant = mart.constants[name]
    if name in mart.summed:
        return f"case when per_customer.order_count > {constant} then per_customer.total_{name} else orders.{name} end"
    return f"coalesce(orders.{name}, 0) * {constant}"


def _lines(expressions):
    return ",\n".join(f"        {expression}" for expression in expressions)
