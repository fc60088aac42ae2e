select order_id, store_id, {{ cents('amount_cents') }} as amount, refunded, loaded_at
from {{ ref('orders') }}
