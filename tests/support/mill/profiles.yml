mill:
  target: dev
  outputs:
    dev: {type: duckdb, path: mill.duckdb}
