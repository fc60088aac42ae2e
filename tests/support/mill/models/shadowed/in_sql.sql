{# {{ config(static_analysis=false) }} #}
{{ config(
    materialized='table',
    meta={'note': 'static_analysis=false) }}'},
    static_analysis=false) }} -- # here
select 1 as id
