{% snapshot store_history %}
{{ config(target_schema='history', unique_key='store_id', strategy='check', check_cols='all') }}
select * from {{ ref('stg_stores') }}
{% endsnapshot %}
