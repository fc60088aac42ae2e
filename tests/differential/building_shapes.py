"""The shapes of generated models. Most hide a way in which a parent's column matters without being selected.

$p, $q      two parents                     $n, $k   two number columns of $p
$c          any column of $p but $n         $m       a number column of $q
$both       a number column of both         $only_p, $only_q   a number column of just that one
$x, $y, $t  new names: numbers and a text   $where   a condition on $p
$all        every column of $p              $g       the graph's name

`gives` lists the output: § is the generated select list, * is all of $p, and a minus takes a column out.
"""

from typing import NamedTuple


class Shape(NamedTuple):
    sql: str
    gives: str = "§"
    items: str = "columns"  # or "a.columns" (qualified where need be), "*", "keys" or "sums"


EVERYDAY = [
    Shape("select §\nfrom $p"),
    Shape("select §\nfrom $p\nwhere $where"),
    Shape("select §\nfrom $p", "*", "*"),
    Shape("select §, $n + 1 as $x\nfrom $p", "* x", "*"),
    Shape("with base as (\n  select * from $p\n),\nfinal as (\n  select §\n  from base\n)\nselect * from final"),
    Shape("with base as (select * from $p where $where)\nselect §\nfrom base", "*", "*"),
    Shape("select §, b.$m as $x\nfrom $p as a\nleft join $q as b on a.$n = b.$m", "§ x", "a.columns"),
    Shape("select §, sum($n) as $x\nfrom $p\ngroup by $c", "§ x", "keys"),
]
JOINS = [
    Shape("select §\nfrom $p as a\ninner join $q as b on $only_p = $only_q", items="a.columns"),
    Shape("select §, $only_q as $x\nfrom $p as a\nfull join $q as b on a.$n = b.$m", "§ x", "a.columns"),
    Shape("select §, b.$m as $x\nfrom $p as a\njoin $q as b using ($both)", "§ x", "a.columns"),
    Shape("select $both as $x, $only_p as $y\nfrom $p as a\nfull join $q as b using ($both)", "x y"),
    Shape("select $only_p as $x, $only_q as $y\nfrom $p as a\nnatural left join $q as b", "x y"),
    Shape("select a.*, b.$m as $x\nfrom $p as a, $q as b\nwhere a.$n = b.$m + 1", "* x"),
    Shape("select §\nfrom $p as a\nleft join $p as b on a.$n = b.$k\nwhere b.$c is null", items="a.columns"),
    Shape("select §, l.$x\nfrom $p as a\ncross join lateral (select $n * 2 as $x) as l", "§ x"),
    Shape(
        "with wide as (select a.*, b.$m as $x from $p as a join $q as b on a.$n = b.$m)\nselect §, $x from wide", "§ x"
    ),
    Shape(
        "with wide as (select * from $p as a cross join $q as b)\nselect $only_p as $x, $only_q as $y from wide", "x y"
    ),
    Shape("select §, $t\nfrom $p\njoin (values (1, 'one'), (2, 'two')) as v (code, $t) on code = $n", "§ t"),
    Shape("select j.$only_p as $x, 1 as $y from ($p a join $q b on a.$n = b.$m) as j", "x y"),
    Shape("select $both as $x from (select * from $p a right join $q b using ($both)) j", "x"),
    Shape("select count(*) as $x from $p a natural join (select 3 as $x, 2 as $n) b", "x"),
    Shape(
        "select a.$n, l.$x from $p a left join lateral (select min($only_q) as $x from $q"
        " where $only_q < $only_p) l on true",
        "n x",
    ),
]
SETS = [
    Shape("select $n as $x, $k as $y from $p\nunion all\nselect $m, 0 from $q", "x y"),
    Shape("select * from $p\nunion all\nselect $all from $p where $where", "*"),
    Shape("select $all from $p where $where\nunion all\nselect * from $p", "*"),
    Shape("with rows_ as (select * from $p union select * from $p)\nselect §\nfrom rows_"),
    Shape("with rows_ as (select * from $p union all select * from $p where $where)\nselect §\nfrom rows_"),
    Shape("select $x from (select $n as $x, $k as $y from $p except select $m, $m from $q) as rest", "x"),
    Shape("select $x from (select $n as $x, $k as $y from $p intersect select $k, $n from $p) as common", "x"),
    Shape("select distinct §\nfrom $p"),
    Shape("select §\nfrom (select distinct * from $p) as once"),
    Shape("select count(*) as $x, 1 as $y from (select distinct $n, $c from $p) as once", "x y"),
    Shape("select distinct on ($c) $n as $x, 1 as $y\nfrom $p\norder by $c, $n", "x y"),
    Shape(
        "with recursive up ($x) as (select $n from $p union all select $x + 3 from up where $x between 1 and 4)\n"
        "select $x, 1 as $y from up",
        "x y",
    ),
    Shape(
        "with recursive up as (select $n as $x, $k as $y, 0 as step from $p\n"
        "union all select $y, $x, step + 1 from up where step < 1)\nselect $x from up",
        "x",
    ),
    Shape("select $x from (select $n as $x, $k from $p union select $m, 1 from $q order by 2, 1 limit 4) s", "x"),
    Shape(
        "select $y from (select 1 as $x, 2 as $y union all select $n, $k from $p union all select $m, $m from $q) s",
        "y",
    ),
    Shape("select $n from (select distinct on (2) $n, $k from $p order by 2, 1) s", "n"),
]
GROUPS = [
    Shape("select §, max($n) as $x\nfrom $p\ngroup by 1", "§ x", "keys"),
    Shape("select §, count(*) as $x\nfrom $p\ngroup by $c\nhaving min($n) > 1", "§ x", "keys"),
    Shape("select §, count(*) as $x\nfrom $p\ngroup by rollup ($c)", "§ x", "keys"),
    Shape("select §\nfrom $p\ngroup by $c", items="sums"),
    Shape("select §\nfrom $p", items="sums"),
    Shape("select $n % 2 as $x, count(*) as $y\nfrom $p\ngroup by $x", "x y"),
    Shape("select $x from (select $c, count(*) as $x from $p group by 1) as counted", "x"),
    Shape("select count(*) filter (where $where) as $x, sum($n) as $y\nfrom $p", "x y"),
    Shape("select string_agg(cast($n as text), ',' order by $c, $n) as $t, count(*) as $x\nfrom $p", "t x"),
    Shape("select §, sum($n) over (partition by $c) as $x\nfrom $p", "§ x"),
    Shape("select §, rank() over w as $x\nfrom $p\nwindow w as (partition by $c order by $n)", "§ x"),
    Shape("select §\nfrom (select *, rank() over (order by $c) as place from $p) as ranked\nwhere place <= 3"),
    Shape("select $n as $x, 0 as $y\nfrom $p\norder by $c desc, $n\nlimit 4", "x y"),
    Shape("select $n as $x from (select * from $p order by 2, 1, $n limit 4) as top", "x"),
    Shape("select $x from (select $k as $y, $n as $x from $p order by $y, $x limit 3) as top", "x"),
    Shape("select $n as $k, $k as $n from $p order by $n, $k limit 3", "k n"),
    Shape("select count(*) as $x, min($k) as $n from $p group by $n", "x n"),
    Shape("select percentile_disc(0.5) within group (order by $n) as $x from $p", "x"),
    Shape("select $y from (select 1 as $y, max($n) as $x from $p) s", "y"),
    Shape("select $n from (select $n, $c from $p group by $n, 2) s", "n"),
]
SUBQUERIES = [
    Shape("select §\nfrom $p\nwhere $n in (select $m from $q)"),
    Shape("select §\nfrom $p\nwhere $both in (select $both + 1 from $q)"),
    Shape("select §\nfrom $p as a\nwhere exists (select 1 from $q as b where b.$m = $only_p + 2)"),
    Shape("select §\nfrom $p as a\nwhere not exists (select * from $q as b where b.$m = a.$n + 3)"),
    Shape("select §, (select max($m) from $q) as $x\nfrom $p", "§ x"),
    Shape("select §, (select count(*) from $q as b where $only_q < $only_p) as $x\nfrom $p as a", "§ x"),
    Shape("with unread as (select $m from $q)\nselect §\nfrom $p"),
    Shape("select $x from (select $n as $x, $c as unread from $p) as inner_", "x"),
    Shape("with base as (select * from $q)\nselect * from (with base as (select * from $p) select § from base) as s"),
    Shape("select cast(first_ as text) as $t, 1 as $x from $p as a (first_)", "t x"),
    Shape("with base (one, two) as (select * from $p)\nselect cast(two as text) as $t, 1 as $x from base", "t x"),
    Shape("select a.$n, md5(cast(a as text)) as $t\nfrom $p as a", "n t"),
    Shape("select $n, cast(to_json(a) as text) as $t\nfrom (select * from $p) as a", "n t"),
    Shape("select count(distinct a) as $x, 1 as $y\nfrom $p as a", "x y"),
    Shape('select "$n" as "$x", a."$k" as $y\nfrom $p as a', "x y"),
    Shape("select §, $x\nfrom $p\ncross join unnest(array[$n, $k]) as u ($x)", "§ x"),
    Shape("select §, extract(day from date '2024-01-01' + cast($n as integer)) as $x\nfrom $p", "§ x"),
    Shape("select $n from (select $n, unnest(array[$k, 1]) as $x from $p) s", "n"),
    Shape("with $c as (select * from $p) select $n from $c", "n"),
    Shape("select $n, (select $only_p + min($only_q) from $q) as $x from $p", "n x"),
    Shape("select $n from $p order by $n limit (select min($m) from $q)", "n"),
]
