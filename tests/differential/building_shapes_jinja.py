"""Shapes that use Jinja, and the macros that they call. $p_call and $q_call are the bare `ref()` calls."""

from tests.differential.building_shapes import Shape

JINJA = [
    Shape("select §{% for name in ['$x', '$y'] %}, $n * {{ loop.index }} as {{ name }}{% endfor %} from $p", "§ x y"),
    Shape(
        "with wide as (select *{% for i in [1, 2] %}, $n * {{ i }} as by_{{ i }}{% endfor %} from $p)\n"
        "select §, by_2 as $x from wide",
        "§ x",
    ),
    Shape("{% set picked = ['$n', '$c'] %}\nselect {{ picked | join(', ') }}\nfrom $p", "n c"),
    Shape(
        "select {% for name in ['$n', '$c'] %}{{ name }}{% if not loop.last %}, {% endif %}{% endfor %} from $p", "n c"
    ),
    Shape("select §, {{ ${g}_scale('$n') }} as $x\nfrom $p", "§ x"),
    Shape("select §\nfrom $p\nwhere {{ ${g}_keep() }}"),
    Shape("select §, {{ ${g}_extra('$n', '$x') }}\nfrom $p", "§ x"),
    Shape("select $n {{ ${g}_more('$x') }}\nfrom $p", "n x"),
    Shape("select §\nfrom $p\n{{ ${g}_clause('$n') }}"),
    Shape("select {{ ${g}_star($p_call) }}\nfrom $p", "*"),
    Shape("select $n, {{ ${g}_largest($q_call, '$m') }} as $x\nfrom $p", "n x"),
    Shape("select §\nfrom $p\nwhere $n > {{ var('${g}_floor') }}"),
    Shape("select §, {{ var('${g}_column') }} as $x\nfrom $p", "§ x"),
    Shape("select §\nfrom $p\n{% if target.name == 'never' %}where $c is null{% else %}where $n > 1{% endif %}"),
    Shape("select $n{% if var('${g}_floor') > 9 %}, $c{% endif %}, 1 as $x\nfrom $p", "n x"),
    Shape("{% set parent = $p_call %}\nselect §\nfrom {{ parent }}"),
    Shape("-- depends_on: $q\nselect §\nfrom $p {# where $c is null #}"),
    Shape("select {{ ${g}_once() }} §\nfrom $p"),
    Shape("select §\nfrom (select {{ ${g}_once() }} * from $p) as inner_"),
    Shape("select §, stamp as $x\nfrom $p {{ ${g}_join() }}", "§ x"),
    Shape("select §, stamp as $x\nfrom {{ ${g}_stamped($p_call) }} as a", "§ x"),
    Shape("{{ ${g}_whole($p_call, '$n', '$c') }}", "n"),
    Shape("select $c, $n, count(*) as $x\nfrom $p\n{{ ${g}_group(2) }}", "c n x"),
    Shape("select $x from (select 1 as $x, {{ ${g}_total('$n') }} as $y from $p) as inner_", "x"),
    Shape("select $n, {{ '$k'[:1] }}{{ '$k'[1:] }} + 1 as {{ '$x' }}\nfrom $p", "n x"),
    Shape("{% set rule %}$where{% endset %}\nselect §\nfrom $p\nwhere {{ rule }}"),
    Shape("{% set n = '$c' %}{% if true %}{% set n = '$n' %}{% endif %}\nselect {{ n }} as $x from $p", "x"),
    Shape("{% set n = '$n' %}{% for n2 in [1] %}{% set n = '$c' %}{% endfor %}\nselect {{ n }} as $x from $p", "x"),
    Shape("{% set names = ['$n'] %}{% do names.append('$c') %}\nselect {{ names | join(', ') }} from $p", "n c"),
    Shape("select $n{% if not execute %}, $c{% endif %}\nfrom $p{% if execute %} where $k > 2{% endif %}", "n"),
    Shape("select $n, {{ dbt.hash('$c') }} as $t, cast($k as {{ dbt.type_bigint() }}) as $x\nfrom $p", "n t x"),
    Shape("select §, '{{ this.name }} {{ $p_call.name }}' as $t\nfrom $p", "§ t"),
    Shape("select §, '{{ model.config.tags | length }}' as $t\nfrom $p", "§ t"),
    Shape("select §, {{ ${g}_lookup() }} as $x\nfrom $p", "§ x"),
    Shape("select $n -- {{ ${g}_lines('$k') }}\nfrom $p", "n k"),
]
MACROS = {
    "scale": "{% macro ${g}_scale(column) %}({{ column }} * {{ ${g}_factor() }}){% endmacro %}",
    "factor": "{% macro ${g}_factor() %}{{ return(2) }}{% endmacro %}",
    "keep": "{% macro ${g}_keep() %} $n > 1 {% endmacro %}",
    "extra": "{% macro ${g}_extra(column, name) %}{{ column }} + 1 as {{ name }}{% endmacro %}",
    "more": "{% macro ${g}_more(name) %}, 3 as {{ name }}{% endmacro %}",
    "clause": "{% macro ${g}_clause(column) %} where {{ column }} > 2 {% endmacro %}",
    "star": "{% macro ${g}_star(relation) %}"
    "{{ adapter.get_columns_in_relation(relation) | map(attribute='name') | join(', ')"
    " if execute and not relation.is_cte and load_relation(relation) else '*' }}{% endmacro %}",
    "largest": "{% macro ${g}_largest(relation, column) %}"
    "{% if execute and not relation.is_cte and load_relation(relation)"
    " and column in adapter.get_columns_in_relation(relation) | map(attribute='name') %}"
    "{{ run_query('select length(cast(max(' ~ column ~ ') as text)) from ' ~ relation)[0][0] or 0 }}"
    "{% else %} 0 {% endif %}{% endmacro %}",
    "once": "{% macro ${g}_once() %} distinct {% endmacro %}",
    "join": "{% macro ${g}_join() %} cross join (select 4 * 2 as stamp) as stamps {% endmacro %}",
    "stamped": "{% macro ${g}_stamped(relation) %}(select *, 4 * 2 as stamp from {{ relation }}){% endmacro %}",
    "whole": "{% macro ${g}_whole(relation, kept, tested) %}"
    "select {{ kept }} from {{ relation }} where {{ tested }} is not null{% endmacro %}",
    "group": "{% macro ${g}_group(count) %}group by {{ range(1, count + 1) | join(', ') }}{% endmacro %}",
    "total": "{% macro ${g}_total(column) %} sum({{ column }}) {% endmacro %}",
    "lookup": "{% macro ${g}_lookup() %}(select sum($m) from $q){% endmacro %}",
    "lines": "{% macro ${g}_lines(column) %}note\n, {{ column }}{% endmacro %}",
}
