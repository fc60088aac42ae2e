"""A project in which a model's query gives the same result after an edit, and skipping it may still be wrong.

Each chain of models stands alone. `python -m tests.support.hazards` parses it with real engines for the quick tests.
"""

import json
import lzma
import tempfile
from pathlib import Path

import yaml

from scripts.real_dbt import dbt
from tests.support.trimming import read_trimmed

RECORDED = Path(__file__).with_name("hazards_recorded")
ENGINES = ("1.12", "2.0.0a4")
ROW = "select 1 as id, 10 as a, 20 as b"
CHANGES_B = (ROW, "select 1 as id, 10 as a, 21 as b")
DATED = "select 1 as id, timestamp '2020-06-01' as early, timestamp '2030-06-01' as late"
MATERIALIZATION = """{%% materialization doubled, default %%}
{%% call statement('main') %%}drop table if exists {{ this }}; create table {{ this }} as
select id * %d as id from ({{ sql }}) as query{%% endcall %%}{%% do adapter.commit() %%}
{{ return({'relations': [this.incorporate(type='table')]}) }}{%% endmaterialization %%}"""


def reading(parent, columns="id"):
    return f"select {columns} from {{{{ ref('{parent}') }}}}"


def model(sql, **config):
    """Any value may be a tuple of what it is before and after."""
    return sql, config


MODELS = {
    "plain_top": model(CHANGES_B),
    "plain_table": model(reading("plain_top")),
    "plain_view": model(reading("plain_top"), materialized="view"),
    "plain_view_on_view": model(reading("plain_view"), materialized="view"),
    "plain_view_on_table": model(reading("plain_table"), materialized="view"),
    "plain_reader": model(reading("plain_top", "b")),
    "plain_granting": model(reading("plain_top"), post_hook="analyze {{ this }}"),
    "plain_logging": model(reading("plain_top"), post_hook="create table if not exists {{ this.schema }}.log (i int)"),
    "comment_top": model((ROW, f"{ROW} -- a remark")),
    "comment_child": model(reading("comment_top")),
    "moved_top": model(ROW, alias=("moved_old", "moved_new")),
    "moved_table": model(reading("moved_top")),
    "moved_view": model(reading("moved_top"), materialized="view"),
    "moved_inlined": model(reading("moved_top"), materialized="ephemeral"),
    "moved_view_behind_inlined": model(reading("moved_inlined"), materialized="view"),
    "inlined_top": model(ROW, materialized=("table", "ephemeral")),
    "inlined_view": model(reading("inlined_top"), materialized="view"),
    "hooked_top": model(ROW, post_hook=("update {{ this }} set id = 2", "update {{ this }} set id = 3")),
    "hooked_child": model(reading("hooked_top")),
    "copying_top": model(CHANGES_B, post_hook="update {{ this }} set a = b"),
    "copying_child": model(reading("copying_top", "a")),
    "macro_hooked_top": model(ROW, post_hook="{{ renumber() }}"),
    "macro_hooked_child": model(reading("macro_hooked_top")),
    "granted_top": model(ROW, grants=({}, {"select": ["reader"]})),
    "granted_child": model(reading("granted_top")),
    "described_top": model(ROW, persist_docs={"relation": True}),
    "described_child": model(reading("described_top")),
    "custom_top": model(ROW, materialized="doubled"),
    "custom_child": model(reading("custom_top")),
    "asking_top": model((ROW, f"{ROW}, 30 as c")),
    "asking_child": model("select {{ width(ref('asking_top')) }} as id from {{ ref('asking_top') }}"),
    "asking_grandchild": model(reading("asking_child")),
    "batched_top": model(DATED, event_time=("early", "late")),
    "batched_child": model(
        reading("batched_top", "id, early"),
        materialized="incremental",
        incremental_strategy="microbatch",
        **{"event_time": "early", "batch_size": "year", "begin": "2020-01-01", "unique_key": "id"},
    ),
    "between_top": model(CHANGES_B),
    "between_middle": model(reading("between_top")),
    "between_end": model((reading("between_middle"), reading("between_middle", "id + 1 as id"))),
    "random_top": model(tuple(f"select random() as id, {b} as b" for b in (1, 2))),
    "random_child": model(reading("random_top")),
    "narrowed_top": model((ROW, "select 1 as id, 10 as a")),
    "narrowed_view": model(
        tuple(f"select id from ({reading('narrowed_top', each)}) as q" for each in ("id, b", "id")), materialized="view"
    ),
    "unit_top": model((ROW, "select 1 as id, 10 as a")),
    "unit_child": model(reading("unit_top")),
    "tested_top": model((ROW, f"{ROW} -- a remark")),
    "untouched": model(ROW),
}


def files(side):
    """`side` is 0 before the edits and 1 after."""

    def pick(value):
        return value[side] if isinstance(value, tuple) else value

    def column(*tests):
        return [{"name": "id", "data_tests": list(tests)}]

    link = {"relationships": {"name": "link", "arguments": {"to": "ref('plain_reader')", "field": "b"}}}
    link["relationships"]["config"] = {"severity": "warn"}
    edited_test = {"unique": {"name": "edited", "config": {"where": pick(("id > 0", "id > 1"))}}}
    properties = {
        "models": [
            {"name": "plain_table", "columns": column({"not_null": {"name": "of_skipped"}}, link)},
            {"name": "plain_top", "columns": column({"not_null": {"name": "of_built"}})},
            {"name": "tested_top", "columns": column(edited_test)},
            {"name": "described_top", "description": pick(("Old.", "New."))},
        ],
        "unit_tests": [
            {"name": "fixture", "model": "unit_child", "expect": {"rows": [{"id": 1}]}}
            | {"given": [{"input": "ref('unit_top')", "rows": [{"id": 1, "b": 2}]}]}
        ],
    }
    texts = {
        "dbt_project.yml": "{name: risks, profile: risks, version: '1.0'}",
        "profiles.yml": "risks: {target: t, outputs: {t: {type: duckdb, path: risks.duckdb}}}",
        "models/properties.yml": yaml.safe_dump(properties),
        "models/python_child.py": "def model(dbt, session):\n    return dbt.ref('plain_top').project('id')\n",
        "snapshots/history.sql": "{% snapshot history %}"
        "{{ config(unique_key='id', strategy='check', check_cols='all') }}"
        + reading("plain_top")
        + "{% endsnapshot %}",
        "macros/doubled.sql": MATERIALIZATION % (2 + side),
        "macros/renumber.sql": f"{{% macro renumber() %}}update {{{{ this }}}} set id = {5 + side}{{% endmacro %}}",
        "macros/width.sql": "{% macro width(table) %}"
        "{{ adapter.get_columns_in_relation(table) | length }}{% endmacro %}",
    }
    for name, (sql, config) in MODELS.items():
        settings = ", ".join(f"{key}={pick(value)!r}" for key, value in ({"materialized": "table"} | config).items())
        texts[f"models/{name}.sql"] = f"{{{{ config({settings}) }}}}\n{pick(sql)}\n"
    return texts


def write_files(texts, folder):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")


def record():
    manifests = {engine: [] for engine in ENGINES}
    for engine, sides in manifests.items():
        for side in (0, 1):
            with tempfile.TemporaryDirectory() as folder:
                write_files(files(side), Path(folder))
                dbt(engine, folder, "parse")
                sides.append(read_trimmed(Path(folder, "target/manifest.json")))
    (RECORDED / "hazards.json.xz").write_bytes(lzma.compress(json.dumps(manifests).encode()))


if __name__ == "__main__":
    record()
