{% snapshot sack_history %}
{{ config(unique_key='id', strategy='check', check_cols='all') }}
select * from {{ ref('sacks') }}
{% endsnapshot %}

{% snapshot loaf_history %}
{{ config(unique_key='id', strategy='check', check_cols='all', static_analysis=false) }} -- # here
select * from {{ ref('sacks') }}
{% endsnapshot %}
