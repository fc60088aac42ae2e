"""One project with many ways to set, override and disable a refused value, which real v1 engines parse."""

from pathlib import Path

SELECT = "select 1 as id\n"
# Each is valid as YAML and as Jinja, and is tried in dbt_project.yml, in a property file and in config().
VALUES = {
    "static_analysis": ["false", "true", "'off'", "'Off'", "'strict'"],
    "event_time": ["false", "'at'", "['at']"],
    "python_version": ["3.11", "'3.11'"],
    "batch_size": ["'Day'", "'day'"],
    "lookback": ["'3'", "3"],
    "persist_docs": ["{'relation': 'true'}", "{'columns': true}"],
    "labels": ["{'pii': true, 'team': 'a'}", "{'year': 2024}"],
    "partition_by": ["{'data_type': 'date'}", "{'field': 'id'}", "'id'"],
    "incremental_predicates": ["'id > 0'", "[1]"],
    "cluster_by": ["[1, 'id']", "7"],
    "query_tag": ["2024"],
    "target_lag": ["60"],
    "buckets": ["'8'"],
    "grants": ["{'select': [7]}", "{'select': 7}", "{'select': 'bi'}"],
    "column_types": ["{'id': 5}"],
    "predicates": ["'id > 0'"],
    "engine": ["5"],
    "my_own_key": ["false"],
}

PROJECT = """\
name: orchard
profile: orchard
version: '1.0'
model-paths: [models, more/models]
vars: {analysis: off, wanted: true}
on-run-start: [select 1]
models:
  orchard:
    analysis:
      loud: {+static_analysis: off}
    nowhere:
      +static_analysis: off
    overridden:
      +static_analysis: off
    partly:
      +static_analysis: off
      by_folder: {+static_analysis: 'off'}
      by_name_here: {+static_analysis: 'off'}
    switched_off:
      +enabled: false
      +target_lag: 5
    no_plus:
      target_lag: 5
      partition_by: {data_type: date}
      format: {}
    computed:
      +static_analysis: "{{ 'off' }}"
      +labels: {a: "{{ target.name }}", b: no}
      +partition_by: {field: "{{ 'id' }}"}
      +lookback: "{{ 3 | as_number }}"
    gathered:
      +grants: {select: [1], insert: [2]}
      +column_types: {a: 1, b: 2}
    versioned:
      pears:
        v2: {+target_lag: 2}
    deep: {+query_tag: 1}
    dated: {+begin: 2024-01-01, +target_lag: 2024-01-01}
    ignored: {+query_tag: 2}
PLACES
  crate:
    mended: {+static_analysis: 'off'}
    spoiled: {+static_analysis: on}
    unwanted: {+enabled: no}
analyses:
  +target_lag: 5
  orchard: {+static_analysis: on}
seeds:
  orchard:
    +event_time: no
    quiet: {+event_time: at}
snapshots:
  orchard:
    blocks:
      first: {+query_tag: 3}
    in_yaml: {+query_tag: 4}
data_tests:
  orchard:
    tested: {+target_lag: 6}
    single: {+target_lag: 7}
sources:
  orchard:
    raw:
      +event_time: 5
      plums: {+enabled: false}
unit_tests:
  orchard: {+static_analysis: off}
"""

PROPERTIES = """\
anchors:
  - &shared {static_analysis: off}
models:
  - name: by_properties
    config: {static_analysis: 'off'}
  - name: disabled_here
    config: {enabled: false, query_tag: 5}
  - name: enabled_here
    config:
      enabled: true
  - name: beaten_by_code
    config:
      query_tag: 6
  - name: absent
    config:
      query_tag: 7
  - name: by_alias
    config: *shared
  - name: by_merge
    config:
      <<: *shared
  - name: gathers
    config:
      grants: {+select: [bi], insert: [etl]}
      column_types: {a: int}
  - name: plus_in_properties
    config:
      +static_analysis: off
  - name: package_model
    config:
      target_lag: 8
  - name: pears
    latest_version: 2
    config:
      query_tag: 9
    columns:
      - name: id
        policy_tags: [1234]
      - name: other
        policy_tags: [5678]
    versions:
      - v: 1
        config:
          query_tag: one
        columns:
          - {include: all, exclude: [other]}
      - v: 1.5
        defined_in: old_pears
      - v: 2
snapshots:
  - name: in_yaml
    relation: ref('by_code')
    config: {strategy: check, check_cols: all, unique_key: id}
sources:
  - name: raw
    config:
      static_analysis: off
    tables:
      - name: apples
        columns:
          - name: id
            databricks_tags: [a]
      - name: plums
      - name: quinces
        config: {static_analysis: 'off', event_time: at}
unit_tests:
  - name: keeps_one
    model: pears
    versions:
      include: [1, 2]
    given: []
    expect: {rows: [{id: 1}]}
  - name: of_a_disabled_model
    model: disabled_here
    given: []
    expect: {rows: [{id: 1}]}
  - name: never_runs
    model: by_code
    config: {enabled: false}
    given: []
    expect: {rows: [{id: 1}]}
"""

TESTS = """\
models:
  - name: by_code
    data_tests:
      - always_passes
    columns:
      - name: id
        description: |
          config: this line only looks like one, {with: braces
        data_tests:
          - unique:
              config:
                severity: wARN
          - not_null:
              store_failures_as: VIEW
          - accepted_values: {arguments: {values: [1, 'a b']}, config: {target_lag: six}}
          - relationships:
              arguments: {to: "ref('disabled_here')", field: id}
          - not_null:
              name: switched_off_test
              config: {enabled: false, severity: wARN}
  - name: stays_off
    columns:
      - name: id
        data_tests: [unique]
sources:
  - name: farm
    tables:
      - name: trees
        columns:
          - {name: id, data_tests: [not_null]}
"""

PACKAGE = """\
name: crate
version: '1.0'
models:
  crate:
    +static_analysis: off
"""


def configured(arguments):
    return f"{{{{ config({arguments}) }}}}\n{SELECT}"


def files():
    plain = """overridden/by_properties overridden/by_folder_name partly/left partly/by_folder/inner partly/by_name_here
        switched_off/stays_off switched_off/enabled_here no_plus/bare no_plus/format/formatted computed/by_jinja
        gathered/gathers gathered/inherits versioned/pears_v1 versioned/old_pears versioned/pears dated/begins
        ignored/skipped ignored/.hidden disabled_here by_alias by_merge plus_in_properties"""
    found = {f"models/{name}.sql": SELECT for name in plain.split()}
    found |= {
        "profiles.yml": "orchard: {target: t, outputs: {t: {type: duckdb, path: ':memory:'}}}\n",
        "packages.yml": "packages: [{local: dbt_packages/box}]\n",
        ".dbtignore": "skipped.sql\n",
        "models/properties.yml": PROPERTIES,
        "models/tested/tests.yml": TESTS,
        "models/notes.md": "{% docs 'quoted' %}Text{% enddocs %}\n",
        "more/models/deep/far.sql": SELECT,
        "models/overridden/by_folder_name.sql": configured("static_analysis=var('mode', 'off')"),
        "models/overridden/by_code.sql": configured("static_analysis='off'"),
        "models/overridden/by_mapping.sql": configured("{'static_analysis': 'off'}"),
        "models/overridden/by_macro.sql": "{{ quiet() }}\n" + SELECT,
        "models/overridden/by_keywords.sql": "{{ forward(static_analysis='off') }}\n" + SELECT,
        "models/overridden/by_unpacking.sql": configured("**options()"),
        "models/overridden/by_branch.sql": "{% if true %}{{ config(static_analysis='off') }}{% endif %}\n" + SELECT,
        "models/beaten_by_code.sql": configured("query_tag='six'"),
        "models/disabled_in_code.sql": configured("enabled=false, query_tag=10"),
        "models/twice.sql": "{{ config(query_tag=11, target_lag='a') }}\n" + configured("query_tag='b', target_lag=12"),
        "models/commented.sql": "{# {{ config(query_tag=13) }} #}\n-- {{ config(target_lag=14) }}\n" + SELECT,
        "models/with_hook.sql": configured("post_hook='analyze {{ this }}', query_tag=15"),
        "models/in_python.py": "def model(dbt, session):\n    dbt.config(query_tag=16)\n    return 1\n",
        "macros/all.sql": "{% macro quiet() %}{{ config(static_analysis='off') }}{% endmacro %}\n"
        "{% macro forward() %}{{ config(**kwargs) }}{% endmacro %}\n"
        "{% macro options() %}{{ return({'static_analysis': 'off'}) }}{% endmacro %}\n",
        "tests/generic/always.sql": "{% test always_passes(model) %}{{ config(query_tag=17) }}select 1{% endtest %}\n",
        "tests/single/one.sql": "select * from {{ ref('by_code') }}\n",
        "tests/single/of_disabled.sql": "select * from {{ ref('disabled_here') }}\n",
        "analyses/loud.sql": SELECT,
        "analyses/unconfigured.sql": SELECT,
        "seeds/noisy.csv": "id\n1\n",
        "seeds/quiet.csv": "id\n1\n",
        "snapshots/blocks.sql": "".join(
            f"{{% snapshot {name} %}}\n"
            + configured(f"strategy='check', check_cols='all', unique_key='id'{more}")
            + "{% endsnapshot %}\n"
            for name, more in (("first", ""), ("second", ", event_time=false"))
        ),
        "dbt_packages/box/dbt_project.yml": PACKAGE,
        "dbt_packages/box/models/package_model.sql": SELECT,
        "dbt_packages/box/models/mended/in_package.sql": configured("static_analysis=false"),
        "dbt_packages/box/models/spoiled/was_sound.sql": configured("static_analysis='off'"),
        "dbt_packages/box/models/unwanted/unused.sql": SELECT,
    }
    levels, entries = [], []
    for key, values in VALUES.items():
        for number, value in enumerate(values):
            name = f"{key}_{number}"
            levels.append(f"    a_{name}:\n      +{key}: {value}")
            entries.append(f"  - name: b_{name}\n    config:\n      {key}: {value}\n")
            found |= {f"models/a_{name}.sql": SELECT, f"models/b_{name}.sql": SELECT}
            found[f"models/c_{name}.sql"] = configured(f"{key}={value}")
    found["models/values.yml"] = "models:\n" + "".join(entries)
    return found | {"dbt_project.yml": PROJECT.replace("PLACES", "\n".join(levels))}


def install(root=Path()):
    for name, text in files().items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
