# Each line marked "here" puts a value in the manifest that dbt v2 refuses. The others only look as if they did.
name: mill
version: "1.0.0"
profile: mill
packages-install-path: installed

vars:
  in_sql: off  # here
  mill:
    in_yaml: off  # here

models:
  +static_analysis: strict
  mill:
    plus:
      +static_analysis: off  # here
      deeper:
        +static_analysis: off  # here
      quoted:
        +static_analysis: 'off'
    bare:
      static_analysis: OFF  # here
    flow: {+materialized: view, +static_analysis: no}  # here
    shared: &shared
      +static_analysis: off  # here
    merged:
      <<: *shared
      +materialized: table
    shadowed:
      +static_analysis: off
    defaulted:
      +static_analysis: "{{ var('unset', false) }}"  # here
  flour:
    overridden:
      +static_analysis: off  # here
seeds:
  +static_analysis: off  # here
snapshots:
  mill:
    histories:
      +static_analysis: off  # here
data_tests:
  mill:
    no_empty_sacks:
      +static_analysis: off  # here
sources:
  mill:
    farm:
      fields:
        +static_analysis: off  # here
unit_tests:
  mill:
    sacks:
      by_project:
        +static_analysis: off  # here
