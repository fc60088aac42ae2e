{{ config(static_analysis=false) }} -- # here
select 1 where false
