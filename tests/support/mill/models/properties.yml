version: 2
anchors:
  - &unchecked off  # here
models:
  - name: in_properties
    config:
      static_analysis: off  # here
  - name: in_sql
    config:
      static_analysis: off
  - {name: by_alias, description: "Größe 🌾", config: {static_analysis: *unchecked}}
  - name: by_var
    config:
      static_analysis: "{{ var('in_yaml') }}"
  - name: loaves
    latest_version: 2
    config:
      static_analysis: off  # here
    columns:
      - name: id
        data_tests:
          - unique:
              config: {static_analysis: off}  # here
    versions:
      - v: 1
      - v: 2
        config:
          static_analysis: off  # here
  - name: sacks
    config:
      labels: {owner: mill, pii: yes}  # here
      lookback: "3"  # here
      batch_size: Day  # here
      incremental_predicates: id > 0, or null  # here
      python_version: 3.10  # here
    columns:
      - name: id
        policy_tags: [plain, 1234]  # here
        data_tests:
          - not_null
          - by_its_macro
          - accepted_values:
              arguments: {values: [1, 2]}
              config:
                static_analysis: off  # here
          - accepted_values:
              arguments: {values: [3]}
              config:
                static_analysis: 'off'
          - name: my_own_name
            test_name: unique
            config:
              static_analysis: off  # here
seeds:
  - name: prices
    config:
      static_analysis: off  # here
sources:
  - name: farm
    tables:
      - name: fields
  - name: barn
    config:
      static_analysis: off  # here
    tables:
      - name: bins
      - name: lofts
        config:
          static_analysis: off  # here
        columns:
          - name: id
            data_tests:
              - not_null: {config: {static_analysis: off}}  # here
unit_tests:
  - {name: by_project, model: sacks, given: [], expect: {rows: [{id: 1}]}}
  - name: by_itself
    model: sacks
    config:
      static_analysis: off  # here
    given: []
    expect: {rows: [{id: 1}]}
