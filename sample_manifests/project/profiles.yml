shop:
  target: prod
  outputs:
    prod: {type: duckdb, path: shop.duckdb, schema: analytics}
    ci: {type: duckdb, path: shop.duckdb, schema: ci}
