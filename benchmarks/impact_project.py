"""The impact benchmark's project: models of about 2,000 characters, with import CTEs, joins, groups and windows."""

import json
import random
import shutil

from benchmarks.generating import MARK, PROFILES, repeat
from scripts.real_dbt import dbt

ENGINE, MODELS, GROWTH = "1.12", 1000, 10
MEASURES = ("amount", "discount", "tax", "shipping", "quantity", "refunds", "margin", "fees")
LABELS = ("status", "channel", "region", "currency")
_PROJECT = "name: works\nprofile: works\nmodels: {works: {+materialized: table}}\n"
_SOURCES = "sources: [{name: shop, tables: [{name: orders}]}]\n"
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


def _lines(expressions):
    return ",\n".join(f"        {expression}" for expression in expressions)


def _staging():
    labels = _lines(f"lower(trim({label})) as {label}" for label in LABELS)
    return _STAGING.format(labels=labels, measures=_lines(f"{name}_cents / 100.0 as {name}" for name in MEASURES))


def _mart(chance, first, second):
    """No two are the same, so that no cache of parsed SQL flatters the result."""
    summed = chance.sample(MEASURES, 4)
    measures = [
        f"case when per_customer.order_count > {chance.randrange(99)} then per_customer.total_{name}"
        f" else orders.{name} end as {name}"
        if name in summed
        else f"coalesce(orders.{name}, 0) * {chance.randrange(99)} as {name}"
        for name in MEASURES
    ]
    if chance.random() < 0.2:
        measures[-1] = f"{{{{ dollars('orders.{MEASURES[-1]}') }}}} as {MEASURES[-1]}"
    return _MART.format(
        first=first,
        second=second,
        sums=_lines(f"sum({name}) as total_{name}" for name in summed),
        labels=_lines(f"coalesce(orders.{label}, 'unknown') as {label}" for label in LABELS),
        measures=_lines(measures),
        names=", ".join(LABELS + MEASURES),
    )


def _write_project(folder):
    """Two halves that share no model. Each hangs from one staging model."""
    chance = random.Random(0)
    files = {"dbt_project.yml": _PROJECT, "profiles.yml": PROFILES, "models/sources.yml": _SOURCES}
    files["macros/dollars.sql"] = _MACRO
    for number in range(MODELS):
        name, earlier = f"{MARK}{number}", range(number % 2, number, 2)
        parents = [f"{MARK}{chance.choice(earlier)}" for _ in range(2)] if earlier else []
        files[f"models/{name}.sql"] = _mart(chance, *parents) if parents else _staging()
        columns = [{"name": "order_id", "data_tests": ["not_null"]}]
        columns += [{"name": column, "description": f"The order's {column}."} for column in LABELS + MEASURES]
        files[f"models/{name}.yml"] = json.dumps({"models": [{"name": name, "columns": columns}]})
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_inputs(folder):
    """Under `folder`: the `project`, with one column changed since its `state`, and both manifests made `large`."""
    project = folder / "project"
    _write_project(project)
    dbt(ENGINE, project, "parse")
    shutil.copytree(project / "target", project / "state")
    # Every model of that half passes this column on, so each must be read.
    (project / f"models/{MARK}0.sql").write_text(_staging().replace("tax_cents / 100.0", "round(tax_cents / 100.0)"))
    dbt(ENGINE, project, "parse")
    shutil.copytree(project / "target", project / "listed")
    (folder / "large").mkdir()
    for name, target in (("state", "state"), ("target", "edited")):
        repeat(json.loads((project / name / "manifest.json").read_bytes()), folder / "large" / target, GROWTH)
