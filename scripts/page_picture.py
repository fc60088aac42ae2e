"""Remake docs/page.png: `python -m scripts.page_picture`. It needs `.[dev,browser]` and Chromium.

dbt parses the small project below, and the picture is the page of `inspect` with one column lit.
The picture in the repository was made with the fonts Inter and JetBrains Mono installed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.real_dbt import dbt
from tests.page.chromium import running_chromium

PICTURE = Path(__file__).parents[1] / "docs/page.png"
FILES = {
    "dbt_project.yml": """name: bakery
profile: bakery
models: {bakery: {marts: {+materialized: table}}}
""",
    "profiles.yml": "bakery: {target: dev, outputs: {dev: {type: duckdb, path: ':memory:'}}}\n",
    "models/properties.yml": """sources:
  - name: till
    tables: [{name: orders}, {name: refunds}, {name: shops}]
models:
  - name: orders
    columns:
      - name: net_amount
        data_tests: [not_null]
exposures:
  - name: weekly_sales
    type: dashboard
    owner: {name: Finance}
    depends_on: ["ref('revenue')"]
""",
    "models/staging/stg_orders.sql": """select
    id as order_id,
    shop_id,
    customer_id,
    cast(created as date) as ordered_on,
    channel,
    cents / 100.0 as amount,
    tax_cents / 100.0 as tax
from {{ source('till', 'orders') }}
""",
    "models/staging/stg_refunds.sql": """select
    order_id,
    reason,
    cents / 100.0 as refund
from {{ source('till', 'refunds') }}
""",
    "models/staging/stg_shops.sql": "select id as shop_id, name, town from {{ source('till', 'shops') }}\n",
    "models/marts/orders.sql": """select
    o.order_id,
    o.shop_id,
    s.town,
    o.customer_id,
    o.ordered_on,
    o.amount - coalesce(r.refund, 0) as net_amount,
    o.tax,
    o.channel,
    r.reason as refund_reason
from {{ ref('stg_orders') }} as o
join {{ ref('stg_shops') }} as s on s.shop_id = o.shop_id
left join {{ ref('stg_refunds') }} as r on r.order_id = o.order_id
""",
    "models/marts/revenue.sql": """select
    ordered_on,
    town,
    sum(net_amount) as revenue,
    sum(tax) as tax
from {{ ref('orders') }}
group by ordered_on, town
""",
    "models/marts/customers.sql": """select
    customer_id,
    min(ordered_on) as first_order_on,
    count(*) as order_count,
    sum(net_amount) as total_spent,
    avg(net_amount) as usual_basket
from {{ ref('orders') }}
group by customer_id
""",
    "models/marts/big_orders.sql": """select order_id, shop_id, ordered_on
from {{ ref('orders') }}
where net_amount > 200
""",
}


def write_page(project):
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text, encoding="utf-8")
    dbt("1.12", project, "parse")
    words = ["inspect", "orders", "--column=net_amount", "--format=html", "--show-values"]
    page = project / "page.html"
    page.write_bytes(subprocess.check_output([sys.executable, "-m", "manifest_guard", *words], cwd=project))
    return page


def main():
    with tempfile.TemporaryDirectory() as folder, running_chromium() as browser:
        tab = browser.new_page(viewport={"width": 1440, "height": 636}, device_scale_factor=1.25)
        tab.goto(write_page(Path(folder)).as_uri())
        tab.screenshot(path=PICTURE)
    print(f"{PICTURE}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
