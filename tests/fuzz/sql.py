"""Fuzz the reading of Jinja and SQL: `python -m tests.fuzz.sql [TARGET]... --seconds 600 [--seed N]`.

`jinja` compares with Jinja itself, `lineage` and `skimming` with SQLite, and `noise` looks for crashes and slow input.
Each case follows from its number alone, so a failure names the seed that repeats it.
"""

import argparse
import itertools
import random
import re
import sqlite3
import time
import warnings
from contextlib import closing, suppress
from functools import cache

import jinja2

from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql.dialects import dialect_of
from manifest_guard.sql.relations import Column, Relation, UnknownColumns, UnreadableError
from manifest_guard.sql.results import result_of
from manifest_guard.sql.skimming import SkimmedInput, find_differing_columns
from manifest_guard.sql.templates.context import Parent, Subject
from manifest_guard.sql.templates.rendering import render

_ADAPTERS = (
    "snowflake",
    "bigquery",
    "databricks",
    "redshift",
    "postgres",
    "duckdb",
    "trino",
    "clickhouse",
    "sqlserver",
)
_SUBJECT = Subject("shop", "m", [Parent("model.shop.p", "p"), Parent("model.shop.q", "q")], True, lambda: 0)
_SLOWEST_SECONDS = 5


def _rendered(template, adapter="duckdb"):
    return render(lambda expander: expander.text(template, {}), _SUBJECT, MacroIndex({}, "shop", [adapter]))


def _expression(rng, depth=3):
    if not depth or rng.random() < 0.2:
        return rng.choice(
            (
                "x",
                "y",
                "items",
                "0",
                "2",
                "-1",
                "'a'",
                '" B,c"',
                "''",
                "none",
                "true",
                "[1, 'a']",
                "{'a': 1}",
                r"'\n\d'",
                "(1, 2)",
            )
        )
    forms = (
        *(
            "{} + {}",
            "{} ~ {}",
            "{} * {}",
            "{} - {}",
            "{} == {}",
            "{} != {}",
            "{} < {}",
            "{} in {}",
            "{} not in {}",
            "({})",
        ),
        *("{} and {}", "{} or {}", "not {}", "{} if {} else {}", "({} if {})", "{}[{}]", "{}[1:]", "[{}, {}]", "{}.a"),
        *(
            "{} | upper",
            "{} | length",
            "{} | join({})",
            "{} | trim",
            "{} | replace({}, {})",
            "{} | default({})",
            "{} | first",
        ),
        *(
            "{} | list",
            "{} | string",
            "{} | sort",
            "{} | unique | list",
            "{} | int",
            "{} | last",
            "{} | indent(2)",
            "{} | reverse | list",
        ),
        *(
            "{} is none",
            "{} is string",
            "{} is not defined",
            "{} is iterable",
            "{} is mapping",
            "{} is number",
            "range({}) | list",
        ),
        *(
            "{}.split(',')",
            "{}.lower()",
            "{}.get({})",
            "', '.join({})",
            "{}.startswith({})",
            "m({})",
            "m(b={})",
            "loop.index",
        ),
    )
    form = rng.choice(forms)
    return form.format(*(_expression(rng, depth - 1) for _ in range(form.count("{}"))))


def _template(rng, depth=2):
    def tag(code, sign="%%"):
        return f"{{{sign[0]}{rng.choice(('', '', '-'))} {code} {rng.choice(('', '', '-'))}{sign[1]}}}"

    def body():
        return _template(rng, depth - 1) if depth else "t"

    makers = (
        lambda: rng.choice((" a\n", "\r\n", "b ", tag("note", "##"), "{% raw %}{{ x }}{% endraw %}")),
        lambda: tag(_expression(rng), "{}"),
        lambda: tag(rng.choice("xy"), "{}"),
        lambda: tag(f"set {rng.choice('xy')} = {_expression(rng, 2)}"),
        lambda: tag(f"do items.append({_expression(rng, 0).replace('items', 'x')})"),
        lambda: tag("set y") + body() + tag("endset"),
        lambda: tag(f"if {_expression(rng, 2)}") + body() + tag(rng.choice(("else", "elif x"))) + body() + tag("endif"),
        lambda: (
            tag(f"for x in {rng.choice(('[1, 2]', 'y', 'range(3) if x', '[]'))}")
            + body()
            + tag("else")
            + "e"
            + tag("endfor")
        ),
    )
    return "".join(rng.choice(makers)() for _ in range(rng.randint(1, 3)))


@cache
def _environment():
    return jinja2.Environment(extensions=["jinja2.ext.do"], keep_trailing_newline=True, optimized=False)


def jinja(rng):
    """Whatever is written out with no placeholder is what Jinja writes."""
    template = "{% set x = 'v' %}{% set items = [] %}{% macro m(a=1, b=2) %}{{ a }}:{{ b }}{% endmacro %}" + _template(
        rng
    )
    try:
        rendering = _rendered(template)
    except UnreadableError:
        return
    try:
        expected = _environment().from_string(template).render()
    except Exception:  # dbt would have written no manifest
        return
    texts = [variant.sql for variant in rendering.variants]
    if not rendering.unknowns and not any("mg__" in text for text in texts):
        assert expected in texts, (template, expected, texts)


_NAMES = ("a", "b", "c", "d")


def _query(rng, depth=2):
    def name():
        return rng.choice(("", "", "", "l.", "l.", "r." if is_joined else "")) + rng.choice(_NAMES[:3])

    def value():
        forms = (
            "{}",
            "{}",
            "{}",
            "{} + {}",
            "coalesce({}, 0)",
            "1",
            "sum({}) over (partition by {})",
            "(select max(b) from q s where s.a = {})",
        )
        form = rng.choice(forms)
        return form.format(*(name() for _ in range(form.count("{}"))))

    def table():
        return f"({_query(rng, depth - 1)})" if depth and rng.random() < 0.4 else rng.choice("pq")

    is_joined, is_grouped = rng.random() < 0.3, rng.random() < 0.2
    join = rng.choice(
        (
            f"join {table()} r on l.a = r.b",
            f"left join {table()} r on l.b = r.b",
            f"left join {table()} r using (a)",
            f"natural join {table()} r",
        )
    )
    values = [name(), f"sum({name()})", "count(*)"] if is_grouped else [value() for _ in range(3)]
    columns = ", ".join(f"{each} as {alias}" for each, alias in zip(values, rng.sample(_NAMES[:3], 3), strict=True))
    columns = rng.choice(("*", "l.*")) if not is_grouped and rng.random() < 0.3 else columns
    sql = f"select {'distinct ' * (rng.random() < 0.15)}{columns} from {table()} l {join * is_joined}"
    sql += f" where {name()} > {rng.randint(0, 1)}" * (rng.random() < 0.3) + " group by 1" * is_grouped
    if depth and rng.random() < 0.2:
        sql += f" {rng.choice(('union', 'union all', 'except'))} {_query(rng, 0)}"
    return sql


def _mutated(rng, sql):
    swaps = {
        "a": "b",
        "b": "c",
        "c": "a",
        "l": "r",
        "r": "l",
        "p": "q",
        "1": "2",
        "left": "",
        "distinct": "",
        "all": "",
        "sum": "max",
    }
    found = rng.choice([match for match in re.finditer(r"\w+", sql) if match[0] in swaps])
    return sql[: found.start()] + swaps[found[0]] + sql[found.end() :]


def _executed(sql, tables):
    with closing(sqlite3.connect(":memory:")) as database:
        for table, columns in tables.items():
            rows = zip(
                *(
                    [random.Random(seed * 9 + row).choice((None, 0, 1, 2, 2)) for row in range(6)]
                    for seed in columns.values()
                ),
                strict=True,
            )
            database.execute(f"create table {table} ({', '.join(columns)})")
            database.executemany(f"insert into {table} values ({', '.join('?' * len(columns))})", rows)
        try:
            cursor = database.execute(sql)
        except sqlite3.Error:
            return None
        return [column[0] for column in cursor.description], cursor.fetchall()


def _evaluated(sql, tables, is_open):
    def relation(name):
        items = (
            [UnknownColumns(hash(name))]
            if is_open and name == "q"
            else [Column(key, key, seed) for key, seed in tables[name].items()]
        )
        return Relation(hash(name), items)

    rendering = _rendered(re.sub(r"\b([pq])\b", r"{{ ref('\1') }}", sql))
    return result_of(
        rendering,
        dialect_of("duckdb"),
        {"mg__ref0__": ("p", relation("p")), "mg__ref1__": ("q", relation("q"))},
        ("m", "m"),
    )


def lineage(rng):
    """Equal digests mean equal data, and a column that is plainly missing makes the query fail."""
    sql, tables = _query(rng), {"p": {"a": 1, "b": 2, "c": 3}, "q": {"a": 4, "b": 5, "c": 6}}
    edits = ({"a": 1, "b": 7, "c": 3}, {"a": 1, "b": 2}, {"a": 1, "b": 2, "c": 3, "d": 8}, {"b": 2, "a": 1, "c": 3})
    sides = [
        (sql, tables),
        (_mutated(rng, sql), tables) if rng.random() < 0.5 else (sql, tables | {"p": rng.choice(edits)}),
    ]
    before, after = (_executed(*side) for side in sides)
    if before is None:
        return
    is_open = rng.random() < 0.3
    try:
        old, new = (_evaluated(*side, is_open) for side in sides)
    except UnreadableError:
        assert after is None, sides
        return
    if after is None:
        return
    assert not [fault for fault in new.certain_faults if fault.is_plain and fault.kind != "ambiguous"], sides
    if old.relation.rows == new.relation.rows:
        same = [
            key for key, found in old.relation.named.items() if len(found) == 1 and new.relation.named.get(key) == found
        ]
        same = [key for key in same if before[0].count(key) == after[0].count(key) == 1]
        kept = [
            sorted(repr([row[names.index(key)] for key in same]) for row in rows) for names, rows in (before, after)
        ]
        assert kept[0] == kept[1], (sides, same)


def skimming(rng):
    """A column that the quick reading does not name holds the same data."""
    first, tables = _query(rng, 0), {"p": {"a": 1, "b": 2, "c": 3}, "q": {"a": 4, "b": 5, "c": 6}}
    sql = "with x as ({}) {}".format(first, re.sub(r"\bp\b", "x", _query(rng, 0))) if rng.random() < 0.6 else first
    edit, names = rng.choice(
        (({"a": 1, "b": 7, "c": 3}, "b"), ({"a": 1, "b": 2}, "c*"), ({"b": 2, "a": 1, "c": 3}, "*"))
    )
    differing = find_differing_columns(
        sql, {"p": SkimmedInput("p", frozenset(names)), "q": SkimmedInput("q", frozenset())}
    )
    if differing is not None and (before := _executed(sql, tables)):
        after = _executed(sql, tables | {"p": edit})
        assert after and after[0] == before[0], sql
        kept = [at for at, name in enumerate(before[0]) if name.partition(":")[0] not in differing]
        old, new = (sorted(repr([row[at] for at in kept]) for row in rows) for _, rows in (before, after))
        assert old == new, (sql, differing)


_BITS = (
    *(
        "(",
        ")",
        ",",
        "*",
        ".",
        "'",
        '"',
        "--",
        "/*",
        ";",
        "{{",
        "}}",
        "{%",
        "%}",
        "{#",
        "[",
        "]",
        "::",
        "->",
        "\0",
        "\x01",
        "\ud800",
    ),
    *(
        "select",
        "from",
        "with",
        "recursive",
        "as",
        "join",
        "using",
        "lateral",
        "unnest(a)",
        "pivot",
        "values (1)",
        "over",
        "union",
    ),
    *(
        "except (a)",
        "replace (a as b)",
        "rename (a as b)",
        "order by",
        "group by all",
        "by name",
        "natural",
        "t(a, b)",
        "distinct on (1)",
    ),
    *(
        "{{ var('v') }}",
        "{{ m() }}",
        "{{ this }}",
        "{% if x %}",
        "{% endif %}",
        "{% for x in var('v') %}",
        "{% endfor %}",
        "mg__ref9__",
    ),
    *(
        "{{ ref() }}",
        "{{ dbt.concat(1) }}",
        "{{ range(10**9) }}",
        "{% if is_incremental() %}",
        "mg_listing()",
        "date(" * 30,
        "array[" * 30,
    ),
)


def noise(rng):
    """Any text is read or refused, soon."""
    words = re.findall(r"\w+|\S", _query(rng))
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(words))
        words[at : at + rng.randint(0, 2)] = [rng.choice((*_BITS, _template(rng, 1)))]
    text, adapter, started = " ".join(words), rng.choice(_ADAPTERS), time.process_time()
    parent = "p", Relation(1, [Column("a", "a", 2), Column("b", "b", 3)])
    find_differing_columns(text, {"p": SkimmedInput("p", frozenset("a")), "q": SkimmedInput("q", frozenset())})
    with suppress(UnreadableError):
        rendering = _rendered(re.sub(r"\bp\b", "{{ ref('p') }}", text), adapter)
        result_of(rendering, dialect_of(adapter), {"mg__ref0__": parent}, ("m", "m"))
    return time.process_time() - started


TARGETS = {"jinja": jinja, "lineage": lineage, "skimming": skimming, "noise": noise}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", SyntaxWarning)  # of the Python that Jinja makes from `1[0]`
    deadline, failures = time.monotonic() + options.seconds, 0
    for seed in itertools.count(options.seed):
        for name in options.targets:
            try:
                assert (TARGETS[name](random.Random(seed)) or 0) < _SLOWEST_SECONDS, "too slow"
            except Exception as error:
                failures += 1
                print(f"{name} --seed {seed}: {error!r}", flush=True)
        if time.monotonic() > deadline or failures >= 20:
            print(f"{seed - options.seed + 1:,} cases of each target, {failures} failures")
            raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
