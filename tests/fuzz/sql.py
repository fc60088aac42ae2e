"""Fuzz the reading of Jinja and SQL: `python -m tests.fuzz.sql [TARGET]... --seconds 600 [--seed N]`.

`known`, `unknown` and `edited` compare with Jinja2 itself, and `lineage` with SQLite. `noise` looks for crashes and
slow input. Each case follows from its number alone, so a failure names the seed that repeats it.
"""

import argparse
import itertools
import random
import re
import sqlite3
import time
import warnings
from contextlib import closing, suppress
from typing import NamedTuple

from manifest_guard.sql.dialects import dialect_of
from manifest_guard.sql.relations import Column, Relation, UnknownColumns, UnreadableError
from manifest_guard.sql.results import evaluate_rendering
from manifest_guard.sql.templates.plain import render_plain
from tests.fuzz.templates import edited, known, make_statements, unknown
from tests.support.templates import PARENTS, render

_ADAPTERS = (
    "snowflake", "bigquery", "databricks", "redshift", "postgres", "duckdb", "trino", "clickhouse", "sqlserver",
)  # fmt: skip
_SLOWEST_SECONDS = 5
_MOST_FAILURES = 20

_COLUMN_NAMES = ("a", "b", "c")
# SQLite runs a query with one of these faults, where the warehouses do not.
_FORGIVEN_BY_SQLITE = ("ambiguous", "grouping", "type")
# A column's number is both its digest and the seed of its data, so columns with equal digests hold equal data.
_TABLES = {"p": {"a": 1, "b": 2, "c": 3}, "q": {"a": 4, "b": 5, "c": 6}}
_P_CHANGES_B = {"a": 1, "b": 7, "c": 3}
_P_LOSES_C = {"a": 1, "b": 2}
_P_GAINS_D = {"a": 1, "b": 2, "c": 3, "d": 8}
_P_REORDERED = {"b": 2, "a": 1, "c": 3}
# Each `{}` is filled with a column. A plain column comes three times, to make it likelier.
_SQL_FORMS = (
    "{}", "{}", "{}", "{} + {}", "coalesce({}, 0)", "1", "sum({}) over (partition by {})",
    "(select max(b) from q s where s.a = {})",
)  # fmt: skip
_SWAPS = {
    "a": "b", "b": "c", "c": "a", "l": "r", "r": "l", "p": "q", "1": "2", "left": "", "distinct": "", "all": "",
    "sum": "max",
}  # fmt: skip
_NOISE = (
    "(", ")", ",", "*", ".", "'", '"', "--", "/*", ";", "{{", "}}", "{%", "%}", "{#", "[", "]", "::", "->", "\0",
    "\x01", "\ud800", "select", "from", "with", "recursive", "as", "join", "using", "lateral", "unnest(a)", "pivot",
    "values (1)", "over", "union", "except (a)", "replace (a as b)", "rename (a as b)", "order by", "group by all",
    "by name", "natural", "t(a, b)", "distinct on (1)", "{{ var('v') }}", "{{ m() }}", "{{ this }}", "{% if x %}",
    "{% endif %}", "{% for x in var('v') %}", "{% endfor %}", "mg__ref9__", "{{ ref() }}", "{{ dbt.concat(1) }}",
    "{{ range(10**9) }}", "{% if is_incremental() %}", "mg_listing()", "date(" * 30, "array[" * 30,
)  # fmt: skip


class _Answer(NamedTuple):
    """What SQLite gives for a query."""

    names: list[str]
    rows: list[tuple]

    def data_at(self, positions):
        """Return the data in these columns, in a form that does not depend on the order of the rows."""
        return sorted(repr([row[position] for position in positions]) for row in self.rows)


def _make_query(rng, depth=2):
    """Return a random query over the tables `p` and `q`, which it calls `l` and, if it joins, `r`."""
    is_joined = rng.random() < 0.3
    is_grouped = rng.random() < 0.2
    last_qualifier = "r." if is_joined else ""

    def column():
        return rng.choice(("", "", "", "l.", "l.", last_qualifier)) + rng.choice(_COLUMN_NAMES)

    def expression():
        form = rng.choice(_SQL_FORMS)
        return form.format(*(column() for _ in range(form.count("{}"))))

    def table():
        if depth and rng.random() < 0.4:
            return f"({_make_query(rng, depth - 1)})"
        return rng.choice("pq")

    joins = (
        f"join {table()} r on l.a = r.b",
        f"left join {table()} r on l.b = r.b",
        f"left join {table()} r using (a)",
        f"natural join {table()} r",
    )
    join = rng.choice(joins)
    values = [column(), f"sum({column()})", "count(*)"] if is_grouped else [expression() for _ in range(3)]
    aliases = rng.sample(_COLUMN_NAMES, 3)
    select_list = ", ".join(f"{value} as {alias}" for value, alias in zip(values, aliases, strict=True))
    if not is_grouped and rng.random() < 0.3:
        select_list = rng.choice(("*", "l.*"))
    if rng.random() < 0.15:
        select_list = f"distinct {select_list}"
    sql = f"select {select_list} from {table()} l"
    if is_joined:
        sql += f" {join}"
    where = f" where {column()} > {rng.randint(0, 1)}"
    if rng.random() < 0.3:
        sql += where
    if is_grouped:
        sql += " group by 1"
    if depth and rng.random() < 0.2:
        sql += f" {rng.choice(('union', 'union all', 'except'))} {_make_query(rng, 0)}"
    return sql


def _swap_one_word(rng, sql):
    word = rng.choice([match for match in re.finditer(r"\w+", sql) if match[0] in _SWAPS])
    return sql[: word.start()] + _SWAPS[word[0]] + sql[word.end() :]


def _make_column_data(seed):
    return [random.Random(seed * 9 + row).choice((None, 0, 1, 2, 2)) for row in range(6)]


def _execute(sql, tables):
    """Return the column names and the rows that SQLite gives for a query, or None if it refuses the query."""
    with closing(sqlite3.connect(":memory:")) as database:
        for table, columns in tables.items():
            rows = zip(*map(_make_column_data, columns.values()), strict=True)
            database.execute(f"create table {table} ({', '.join(columns)})")
            database.executemany(f"insert into {table} values ({', '.join('?' * len(columns))})", rows)
        try:
            cursor = database.execute(sql)
        except sqlite3.Error:
            return None
        return _Answer([column[0] for column in cursor.description], cursor.fetchall())


def _evaluate(sql, tables, *, hides_q):
    """Return the lineage's result for a query. With `hides_q`, it is not told the columns of `q`."""
    parents = {}
    for index, name in enumerate("pq"):
        items = [Column(column, column, seed) for column, seed in tables[name].items()]
        if hides_q and name == "q":
            items = [UnknownColumns(hash(name))]
        parents[f"mg__ref{index}__"] = (name, Relation(hash(name), items))
    rendering = render_plain(re.sub(r"\b([pq])\b", r"{{ ref('\1') }}", sql), PARENTS)
    return evaluate_rendering(rendering, dialect_of("duckdb"), parents, unique_id="m", table_name="m")


def lineage(rng):
    """Check that equal digests mean equal data, and that a column which is plainly missing makes the query fail."""
    sql = _make_query(rng)
    if rng.random() < 0.5:
        edit = (_swap_one_word(rng, sql), _TABLES)
    else:
        edit = (sql, _TABLES | {"p": rng.choice((_P_CHANGES_B, _P_LOSES_C, _P_GAINS_D, _P_REORDERED))})
    case = [(sql, _TABLES), edit]
    before = _execute(sql, _TABLES)
    after = _execute(*edit)
    if before is None:
        return
    hides_q = rng.random() < 0.3
    try:
        old = _evaluate(sql, _TABLES, hides_q=hides_q)
        new = _evaluate(*edit, hides_q=hides_q)
    except UnreadableError:
        assert after is None, case
        return
    if after is None:
        return
    plain = [fault for fault in new.certain_faults if fault.is_plain]
    assert all(fault.kind in _FORGIVEN_BY_SQLITE for fault in plain), case
    if old.relation.rows != new.relation.rows:
        return
    unchanged = []
    for name, columns in old.relation.named.items():
        is_unique = len(columns) == before.names.count(name) == after.names.count(name) == 1
        if is_unique and new.relation.named.get(name) == columns:
            unchanged.append(name)
    old_data = before.data_at([before.names.index(name) for name in unchanged])
    new_data = after.data_at([after.names.index(name) for name in unchanged])
    assert old_data == new_data, (case, unchanged)


def noise(rng):
    """Check that a query with junk in it is read or refused. Return the seconds that this took."""
    words = re.findall(r"\w+|\S", _make_query(rng))
    for _ in range(rng.randint(1, 4)):
        position = rng.randrange(len(words))
        words[position : position + rng.randint(0, 2)] = [rng.choice((*_NOISE, make_statements(rng, 1)))]
    text = " ".join(words)
    adapter = rng.choice(_ADAPTERS)
    parents = {"mg__ref0__": ("p", Relation(1, [Column("a", "a", 2), Column("b", "b", 3)]))}
    started = time.process_time()
    with suppress(UnreadableError):
        rendering = render(re.sub(r"\bp\b", "{{ ref('p') }}", text), adapter=adapter)
        evaluate_rendering(rendering, dialect_of(adapter), parents, unique_id="m", table_name="m")
    return time.process_time() - started


TARGETS = {
    "known": known,
    "unknown": unknown,
    "edited": edited,
    "lineage": lineage,
    "noise": noise,
}


def main():
    """Run the targets on one seed after another, until the time is up or many have failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", SyntaxWarning)  # Python warns of the code that Jinja makes from `1[0]`.
    deadline = time.monotonic() + options.seconds
    failures = 0
    for seed in itertools.count(options.seed):
        for name in options.targets:
            try:
                seconds = TARGETS[name](random.Random(seed))  # Only `noise` times itself.
                assert seconds is None or seconds < _SLOWEST_SECONDS, "too slow"
            except Exception as error:
                failures += 1
                print(f"{name} --seed {seed}: {error!r}", flush=True)
        if time.monotonic() > deadline or failures >= _MOST_FAILURES:
            print(f"{seed - options.seed + 1:,} cases of each target, {failures} failures")
            raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
