version: 2
unit_tests:
  - name: keeps_only_refunds
    model: fct_refunds
    given:
      - input: ref('stg_orders')
        rows: [{order_id: 1, refunded: false}, {order_id: 2, refunded: true}]
    expect:
      rows: [{order_id: 2}]
