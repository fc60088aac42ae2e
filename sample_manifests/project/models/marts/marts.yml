version: 2
groups:
  - name: finance
    owner: {name: Finance}
models:
  - name: fct_sales
    description: '{{ doc("sales") }}'
    config:
      group: finance
    columns:
      - name: order_id
        tests: [unique, not_null]
      - name: amount
        description: In euros.
  - name: dim_stores
    config:
      access: public
      contract: {enforced: true}
    columns:
      - name: store_id
        data_type: integer
        constraints: [{type: not_null}]
      - name: city
        data_type: varchar
exposures:
  - name: weekly_report
    type: dashboard
    owner: {name: Finance}
    depends_on: ["ref('fct_sales')", "ref('dim_stores')"]
