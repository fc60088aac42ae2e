{{ config({"static_analysis": False}) }} -- # here
select 1 as id
