{{ config(static_analysis=var('in_sql')) }}
select 1 as id
