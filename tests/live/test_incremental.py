"""Each incremental warning is real: the model is built twice on DuckDB, and the harm is there to see."""

import json
import subprocess
from pathlib import Path

import pytest

from scripts.real_dbt import dbt, executable

pytestmark = pytest.mark.live
ENGINE = "1.12"
INPUT = "from {{ ref('input') }}"
NEWER = "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
GROWING = "{{ config(materialized='incremental', on_schema_change='append_new_columns') }}"
MODELS = {
    "input": "select {{ env_var('ROW') }} as id, 1 as one",
    "lookup": "select 2 as id",
    "sound": f"{GROWING} select id {INPUT} {NEWER}",
    "typo": f"{GROWING.replace('columns', 'column')} select id {INPUT} {NEWER}",
    "rebuilt": f"{{{{ config(materialized='table') }}}} select id {INPUT} {NEWER}",
    "doubled": "{{ config(materialized='incremental') }} select id from {{ ref('lookup') }}",
    "hidden_ref": f"{{{{ config(materialized='incremental') }}}} select id {INPUT} "
    "{% if is_incremental() %} where id in (select id from {{ ref('lookup') }}) {% endif %}",
    "stuck": "{{ config(materialized='table' if flags.FULL_REFRESH else 'view') }} select 1 as id",
}


def query(sql):
    code = "import duckdb, json, sys; print(json.dumps(duckdb.connect('pond.duckdb').execute(sys.argv[1]).fetchall()))"
    done = subprocess.run([executable(ENGINE).with_name("python"), "-c", code, sql], capture_output=True, check=True)
    return json.loads(done.stdout)


def test_each_warning_is_real(guard):
    Path("dbt_project.yml").write_text("name: pond\nprofile: pond\nversion: 1.0.0\n")
    Path("profiles.yml").write_text("pond: {target: t, outputs: {t: {type: duckdb, path: pond.duckdb}}}\n")
    Path("models").mkdir()
    for name, sql in MODELS.items():
        Path(f"models/{name}.sql").write_text(sql)
    dbt(ENGINE, Path.cwd(), "run", "--full-refresh", env={"ROW": "1"})
    [manifest] = guard("check", "--format=json").json["manifests"]
    warnings = (each for each in manifest["findings"] if each["severity"] == "warning")
    assert {each["rule"]: [path[1].rpartition(".")[2] for path in each["paths"]] for each in warnings} == {
        "unknown-on-schema-change": ["typo"],
        "unused-is-incremental": ["rebuilt"],
        "incremental-appends-again": ["doubled"],
        "ref-only-when-incremental": ["hidden_ref"],
        "flag-read-at-parse": ["stuck"],
    }

    for name in ("sound", "typo"):
        Path(f"models/{name}.sql").write_text(MODELS[name].replace("select id", "select id, one"))
    second = dbt(ENGINE, Path.cwd(), "run", env={"ROW": "2"}, check=False)
    assert query("from sound order by id") == [[1, None], [2, 1]]
    assert query("from typo order by id") == [[1], [2]]
    assert query("from rebuilt") == [[2]]
    assert query("from doubled") == [[2], [2]]
    assert 'unable to infer all dependencies for the model "hidden_ref"' in second.stdout
    assert query("select table_type from information_schema.tables where table_name = 'stuck'") == [["BASE TABLE"]]
