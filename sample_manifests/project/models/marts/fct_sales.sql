{{ config(materialized='incremental', unique_key='order_id') }}

select order_id, store_id, amount, loaded_at
from {{ ref('stg_orders') }}
where not refunded
{% if is_incremental() %}
  and loaded_at > (select max(loaded_at) from {{ this }})
{% endif %}
