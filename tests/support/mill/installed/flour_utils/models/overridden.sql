{{ config(static_analysis='strict') }}
select 1 as id
