"""Shapes with vars, switches, dispatch and introspection, and the macros and vars that they read.

$v is the model's own name, which starts the names of the vars and macros that only it reads. $p_name and $q_name are
its parents' names. A branch that is off holds the number 41, by which an edit finds it.
"""

from tests.differential.building_shapes import Shape

VARIABLES = [
    # A value.
    Shape("select §, $n * {{ var('${g}_floor') }} as $x\nfrom $p", "§ x"),
    Shape("select §\nfrom $p\nwhere $n >= {{ var('${v}_optional', 2) }}"),
    Shape("select §, '{{ var('${v}_word') }}' as $t\nfrom $p", "§ t"),
    Shape("select §, {{ var('${v}_column') }} as $x\nfrom $p\nwhere $n > {{ var('${g}_floor') - 1 }}", "§ x"),
    Shape("select §, {{ kit.${g}_above('$n') }} as $x\nfrom $p", "§ x"),
    Shape("select $n, {{ dbt.hash('$n + ' ~ var('${g}_floor')) }} as $t\nfrom $p", "n t"),
    Shape("select §\nfrom {{ var('${v}_parent') }}"),
    Shape("select §, {{ var('${v}_settings').factor }} * $n as $x\nfrom $p", "§ x"),
    # A switch.
    Shape("select §\nfrom $p\n{% if var('${g}_on') %}where $n > 2{% else %}where $n < 41{% endif %}"),
    Shape("select §{% if var('${v}_on') %}, $n + 1 as $x{% endif %}\nfrom $p", "§ x"),
    Shape("select §{% if var('${v}_off') %}, $n + 41 as $x{% endif %}\nfrom $p"),
    Shape("select §\nfrom $p\n{% if var('${v}_optional', 2) > 2 %}where $n * 10 > 41{% endif %}"),
    Shape("select {% if var('${g}_off') %}distinct 41 as unread,{% endif %} §\nfrom $p"),
    Shape("select §\nfrom $p\n{{ kit.${g}_filter('$n') }}"),
    # A switch with a `ref` inside.
    Shape("select §\nfrom $p\n{% if var('${v}_on') %}where $n in (select $m + 1 from $q){% endif %}"),
    Shape("select §\nfrom $p\n{% if var('${v}_off') %}where $n in (select 41 % $m from $q){% endif %}"),
    Shape(
        "select §, {% if var('${g}_on') %}b.$m{% else %}41{% endif %} as $x\nfrom $p as a\n"
        "{% if var('${g}_on') %}left join $q as b on a.$n = b.$m{% endif %}",
        "§ x",
        "a.columns",
    ),
    Shape("select $both as $x, 1 as $y\nfrom {{ $p_call if var('${v}_on') else $q_call }}", "x y"),
    # A list.
    Shape("select {% for it in var('${v}_names') %}{{ it }}{{ ', ' if not loop.last }}{% endfor %}\nfrom $p", "n c"),
    Shape("select {{ var('${v}_names') | join(', ') }}, 1 as $x\nfrom $p", "n c x"),
    Shape("select 1 as $x{{ kit.${g}_pass('${v}_names') }}\nfrom $p", "x n c"),
    Shape("select §\nfrom $p\nwhere $n in ({{ var('${g}_steps') | join(', ') }})"),
    Shape(
        "with wide as (select *{% for i in var('${g}_steps') %}, $n * {{ i }} as by_{{ i }}{% endfor %} from $p)\n"
        "select §, by_2 as $x from wide",
        "§ x",
    ),
    Shape(
        "{% for name in var('${v}_parents') %}select $both as $x, {{ loop.index }} as $y from {{ ref(name) }}\n"
        "{{ 'union all' if not loop.last }}\n{% endfor %}",
        "x y",
    ),
    Shape(
        "select §, 0{% for key, value in var('${v}_settings').items() %} + {{ value }}{% endfor %} as $x\nfrom $p",
        "§ x",
    ),
    # What the job's target and environment decide.
    Shape("select §\nfrom $p\n{% if target.name == 'live' %}where $n < 41{% else %}where $n > 1{% endif %}"),
    Shape("select §{% if target.name != 'main' %}, 41 as $x{% endif %}\nfrom $p\nwhere $n > {{ var('${g}_floor') }}"),
    Shape("select §\nfrom $p\n{% if target.name == 'main' %}where $n > {{ var('${v}_unseen') }}{% endif %}"),
    Shape("select §, {% if env_var('SHOP_SET', 'no') == 'yes' %}$n + 1{% else %}41{% endif %} as $x\nfrom $p", "§ x"),
    Shape("select §\nfrom $p\n{% if env_var('SHOP_UNSET', '') %}where $n < 41{% endif %}"),
    Shape("select §, {{ env_var('SHOP_UNSET', 3) }} + {{ var('${g}_floor') }} as $x\nfrom $p", "§ x"),
]
CALLS = [
    Shape("select {% for name in ${v}_listed() %}{{ name }}{{ ', ' if not loop.last }}{% endfor %}\nfrom $p", "n c"),
    Shape("select {{ ${v}_listed() | join(', ') }}, count(*) as $x\nfrom $p\ngroup by 1, 2", "n c x"),
    Shape("select §\nfrom $p\nwhere $n in ({{ ${g}_sizes() | join(', ') }})"),
    Shape("select §, 0{% for size in ${g}_sizes() %} + $n % {{ size }}{% endfor %} as $x\nfrom $p", "§ x"),
    Shape("select §, {{ kit.${g}_bump('$n') }} as $x\nfrom $p", "§ x"),
    Shape("select §\nfrom $p\nwhere {{ kit.${g}_bump('$n') }} > 3"),
    Shape("select §, {{ adapter.dispatch('${g}_bump', 'kit')('$n') }} as $x\nfrom $p", "§ x"),
    Shape("select §, {{ kit.${g}_twice('$n') }} as $x\nfrom $p", "§ x"),
    Shape("select $n, {{ kit.${g}_key(['$n', '$c']) }} as $t\nfrom $p", "n t"),
]
# These need parents that are not ephemeral. `q*` stands for those columns of $q that $p lacks.
INTROSPECTION = [
    Shape("select {{ kit.${g}_every($p_call) }}\nfrom $p", "*"),
    Shape("select {{ kit.${g}_every($p_call, ['$c']) }}\nfrom $p", "* -c"),
    Shape("select {{ kit.${g}_every($p_call, var('${v}_names')) }}, $n\nfrom $p", "* -n -c n"),
    Shape("select §\nfrom (select distinct {{ kit.${g}_every($p_call) }} from $p) as once"),
    Shape("{{ kit.${g}_stack([$p_call, $q_call]) }}", "* q*"),
    Shape("with rows_ as ({{ kit.${g}_stack([$p_call, $q_call]) }})\nselect §\nfrom rows_"),
    Shape("select $n, field as $t\nfrom ({{ kit.${g}_unpivot($p_call, '$n') }}) as long_", "n t"),
    Shape("select $n, content as $t\nfrom ({{ kit.${g}_unpivot($p_call, '$n') }}) as long_", "n t"),
    Shape("select {{ kit.${g}_pad($p_call, ['$n', '$c', '$x']) }}\nfrom $p", "n c x"),
    Shape("select {{ kit.${g}_pad($p_call, var('${v}_names') + ['$x']) }}\nfrom $p", "n c x"),
    Shape("select §, {{ adapter.get_columns_in_relation($q_call) | length }} as $x\nfrom $p", "§ x"),
    Shape(
        "select §, 0{% for column in adapter.get_columns_in_relation($p_call) if column.is_number() %}"
        " + coalesce({{ column.name }}, 0){% endfor %} as $x\nfrom $p",
        "§ x",
    ),
    Shape(
        "select $c, count(*) as $x{% for value in ${g}_values($q_call, '$m') %},\n"
        "sum(case when $n = {{ value }} then 1 else 0 end) as by_{{ loop.index }}{% endfor %}\nfrom $p\ngroup by $c",
        "c x",
    ),
    Shape("select §\nfrom $p\nwhere $n in (0{% for value in ${g}_values($q_call, '$m') %}, {{ value }}{% endfor %})"),
]
PADDED_SOURCE = "with raw_ as (select {{ kit.${g}_pad($origin, $wanted) }} from {{ $origin }})\nselect §\nfrom raw_"

_COLUMNS = "adapter.get_columns_in_relation(relation)"
# Each has its parameters and its body. A name that starts with `kit/` is in the package. Callers come first.
CALLED_MACROS = {
    "${v}_listed": ("", "{{ return(['$n', '$c']) }}"),
    "${g}_sizes": (
        "",
        "{% set sizes = [] %}{% for i in [1, 2] %}{% do sizes.append(i + 1) %}{% endfor %}{{ return(sizes) }}",
    ),
    "${g}_values": (
        "relation, name",
        f"{{% if not execute or relation.is_cte or name not in {_COLUMNS} | map(attribute='name') %}}"
        "{{ return([]) }}{% endif %}{% set values = [] %}"
        "{% for row in run_query('select distinct length(cast(' ~ name ~ ' as text)) + ascii(cast(' ~ name"
        " ~ ' as text)) % 4 from ' ~ relation ~ ' where ' ~ name ~ ' is not null order by 1 limit 2') %}"
        "{% do values.append(row[0]) %}{% endfor %}{{ return(values) }}",
    ),
    "kit/${g}_above": ("column", "case when {{ column }} > {{ var('${g}_floor') }} then 1 else 0 end"),
    "kit/${g}_filter": (
        "column",
        "{% if var('${g}_off') %} where {{ column }} * 10 < 41 {% else %} where {{ column }} > 1 {% endif %}",
    ),
    "kit/${g}_pass": ("name", "{% for column in var(name, []) %}, {{ column }}{% endfor %}"),
    "kit/${g}_twice": ("column", "{{ kit.${g}_bump(kit.${g}_bump(column)) }}"),
    "kit/${g}_bump": ("column", "{{ return(adapter.dispatch('${g}_bump', 'kit')(column)) }}"),
    "kit/default__${g}_bump": ("column", "({{ column }} + 1)"),
    "kit/${g}_key": (
        "names",
        "{% set parts = [] %}{% for name in names %}"
        """{% do parts.append("coalesce(cast(" ~ name ~ " as " ~ dbt.type_string() ~ "), '')") %}"""
        "{% endfor %}{{ dbt.hash(dbt.concat(parts)) }}",
    ),
    "kit/${g}_every": (
        "relation, left_out=[]",
        f"{{% for column in {_COLUMNS} if column.name | lower not in left_out %}}"
        "{{ column.quoted }}{{ ', ' if not loop.last }}{% else %}*{% endfor %}",
    ),
    "kit/${g}_stack": (
        "relations",
        f"{{% set types = {{}} %}}{{% for relation in relations %}}{{% for column in {_COLUMNS} %}}"
        "{% do types.setdefault(column.name, column.data_type) %}{% endfor %}{% endfor %}"
        f"{{% for relation in relations %}}{{% set names = {_COLUMNS} | map(attribute='name') | list %}}"
        "select {% for name, type in types.items() %}"
        "cast({{ adapter.quote(name) if name in names else 'null' }} as {{ type }}) as {{ adapter.quote(name) }}"
        "{{ ', ' if not loop.last }}{% endfor %} from {{ relation }}\n"
        "{% if not loop.last %} union all {% endif %}{% endfor %}",
    ),
    "kit/${g}_unpivot": (
        "relation, kept",
        f"{{% for column in {_COLUMNS} if column.name != kept %}}"
        "select {{ kept }}, '{{ column.name }}' as field, cast({{ column.quoted }} as text) as content"
        " from {{ relation }}\n{% if not loop.last %} union all {% endif %}{% endfor %}",
    ),
    "kit/${g}_pad": (
        "relation, wanted",
        f"{{% set names = {_COLUMNS} | map(attribute='name') | map('lower') | list %}}"
        "{% for name in wanted %}{% if name in names %}{{ name }}{% else %}cast(null as integer) as {{ name }}"
        "{% endif %}{{ ', ' if not loop.last }}{% endfor %}",
    ),
}
# The first value of a var, by the last word of its name. One that ends in `optional` starts with none.
# No state need show a var that ends in `unseen`, since a compile may not take the branch that reads it.
FIRST_VALUES = {
    "floor": 2,
    "unseen": 2,
    "on": True,
    "off": False,
    "word": "a b",
    "column": "$n",
    "parent": "$p",
    "steps": [1, 2, 3],
    "names": ["$n", "$c"],
    "parents": ["$p_name", "$q_name"],
    "settings": {"factor": 2, "offset": 1},
}
