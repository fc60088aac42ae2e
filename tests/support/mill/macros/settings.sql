{% macro unchecked() %}
  {{ config(static_analysis=false) }} {# here #}
{% endmacro %}

{% test by_its_macro(model, column_name) %}
  {{ config(static_analysis=false) }} {# here #}
  select 1 where false
{% endtest %}
