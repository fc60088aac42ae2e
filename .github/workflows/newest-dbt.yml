# Learns the newest dbt of each family, and fails when it loads anything otherwise than our schema says.
name: Newest dbt
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  learn:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {engine: v1, packages: "dbt-core<2 dbt-duckdb"}
          # v2 is released as these two packages, not as dbt-core. Below 2, `dbt` is the platform's client.
          - {engine: v2, packages: "dbt>=2"}
          - {engine: v2-oss, packages: "dbt-oss>=2"}
    env:
      DO_NOT_TRACK: "1"
      DBT_SEND_ANONYMOUS_USAGE_STATS: "false"
      DBT_DISABLE_VERSION_CHECK: "1"
      DBT_LOAD_STANDARD_SNOWFLAKE_DRIVER: "1"
      PACKAGES: ${{ matrix.packages }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the tool, and dbt apart from it
        run: |
          pip install .
          python -m venv "$RUNNER_TEMP/dbt"
          read -ra packages <<< "$PACKAGES"
          "$RUNNER_TEMP/dbt/bin/pip" install "${packages[@]}"
      - run: manifest-guard engines learn --dbt "$RUNNER_TEMP/dbt/bin/dbt" --name newest -o newest.json --fail-on-difference
      - uses: actions/upload-artifact@v4
        if: ${{ failure() && hashFiles('newest.json') != '' }}
        with:
          name: schema-${{ matrix.engine }}
          path: newest.json
