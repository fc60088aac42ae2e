"""A seed's table outlives a run on most warehouses, and no manifest says what its file used to be."""

import hashlib
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.projects import cases, changed, commit_all, doubts, incremental, node, said, write_project_files
from tests.support.samples import write

OLD = "code,label,rate\n1,north,5\n2,south,6\n"
GAINS = "code,label,rate,zone\n1,north,5,a\n2,south,6,b\n"
LOSES = "code,label\n1,north\n2,south\n"
SWAPS = "rate,label,code\n5,north,1\n6,south,2\n"
EDITS = OLD.replace("north", "west")


def seed(content, columns=(), **config):
    checksum = {"name": "sha256", "checksum": hashlib.sha256(content.strip().encode()).hexdigest()}
    return node(kind="seed", checksum=checksum, config=config, columns={name: {"name": name} for name in columns})


def judged(new, adapter="duckdb", *, old=OLD, documented=False, has_base=False, reader=None, **config):
    """Return the outcome of changing the seed's file. With `documented`, each side's YAML lists its header."""
    if has_base:
        write_project_files({"seeds/stores.csv": old})
        commit_all()
    write_project_files({"seeds/stores.csv": new})
    before, after = (seed(each, each.split()[0].split(",") if documented else (), **config) for each in (old, new))
    return changed({"s": before, "r": reader}, {"s": after}, adapter, base="HEAD" if has_base else None)


@cases(
    ("new", "options", "verdict", "is_refreshed"),
    {
        "it gains a column": (GAINS, {}, "breaks", True),
        "it gains one in the middle, and a row": (
            "code,a,label,rate\n1,x,north,5\n2,x,south,6\n3,x,e,7\n",
            {},
            "breaks",
            True,
        ),
        "it gains a column on BigQuery": (GAINS, {"adapter": "bigquery"}, "changes", False),
        "it gains a column, and is always refreshed": (GAINS, {"full_refresh": True}, "changes", False),
        "two columns change places": (SWAPS, {}, "breaks", True),
        "they do on Postgres": (SWAPS, {"adapter": "postgres"}, "changes", False),
        "it gains a row": (f"{OLD}3,east,7\n", {}, "changes", False),
        "it gains one, with CRLF": (
            f"{OLD}3,east,7\n".replace("\n", "\r\n"),
            {"old": OLD.replace("\n", "\r\n")},
            "changes",
            False,
        ),
        "a new row has a word among numbers": (f"{OLD}3,east,n/a\n", {}, "breaks", True),
        "a new row has a fraction among whole numbers": (f"{OLD}3,east,1.5\n", {}, "unproved", True),
        "column_types already takes the word": (
            f"{OLD}3,east,n/a\n",
            {"column_types": {"rate": "text"}},
            "changes",
            False,
        ),
        "a value changes": (EDITS, {}, "unproved", False),
        "a value changes, and git has the old file": (EDITS, {"has_base": True}, "changes", False),
        "it loses a column": (LOSES, {}, "unproved", False),
        "it loses one, and git has the old file": (LOSES, {"has_base": True}, "breaks", True),
        "it loses one, and so does its YAML": (LOSES, {"documented": True}, "breaks", True),
        "it loses one on Postgres": (LOSES, {"adapter": "postgres", "has_base": True}, "changes", True),
        "it and its YAML gain one beside an edit": (
            GAINS.replace("north", "west"),
            {"documented": True},
            "breaks",
            True,
        ),
        "the state already read that one": (
            GAINS.replace("north", "west"),
            {"documented": True, "reader": "select zone from @s"},
            "unproved",
            True,
        ),
        "a column is renamed on Postgres": (
            OLD.replace("rate", "fee"),
            {"adapter": "postgres", "documented": True},
            "breaks",
            True,
        ),
    },
)
def test_a_seed_where(new, options, verdict, is_refreshed):
    outcome = judged(new, **options)
    assert (outcome.verdict, outcome.plan.seed_refresh) == (verdict, ["seed.shop.s"] if is_refreshed else [])
    assert outcome.plan.full_refresh == []


@cases(
    ("new", "setting", "verdict"),
    {
        "only a value changes": (EDITS, "fail", "changes"),
        "the seed gains a column": (GAINS, "fail", "breaks"),
        "the seed loses one": (LOSES, "ignore", "breaks"),
        "a column of numbers gains a word": (f"{OLD}3,east,n/a\n", "ignore", "unproved"),
        "it does so under fail": (f"{OLD}3,east,n/a\n", "fail", "unproved"),
        "it does so beside a new column": (f"{GAINS}3,east,n/a,c\n", "fail", "breaks"),
    },
)
def test_an_incremental_model_that_takes_all_of_a_seeds_columns_where(new, setting, verdict):
    reader = incremental("select * from @s", on_schema_change=setting)
    outcome = judged(new, "bigquery", has_base=True, reader=reader)
    assert (outcome.verdict, outcome.plan.full_refresh) == (verdict, [] if verdict == "changes" else ["model.shop.r"])


@cases(("column", "refreshed"), {"another": ("store", ["model.shop.r"]), "the same": ("rate", [])})
def test_below_a_seed_whose_old_file_is_lost_the_watermark_column_is(column, refreshed):
    def reader(name):
        watermark = f"{{% if is_incremental() %}} where {name} > (select max({name}) from {{{{ this }}}}) {{% endif %}}"
        return incremental(f"select * from @s {watermark}", on_schema_change="sync_all_columns")

    new = EDITS.replace("code", "store")
    write_project_files({"seeds/stores.csv": new})
    old_name = "code" if column == "store" else column
    outcome = changed({"s": seed(OLD), "r": reader(old_name)}, {"s": seed(new), "r": reader(column)}, "postgres")
    assert (outcome.verdict, outcome.plan.full_refresh) == ("unproved", refreshed)


def test_a_seed_has_a_command_of_its_own():
    outcome = judged(GAINS)
    assert outcome.plan.seed_refresh_args == ["--select", "fqn:shop.s"]
    assert outcome.plan.refresh_commands == [["seed", "--full-refresh", "--select", "fqn:shop.s"]]
    [text] = said(outcome, "broken-until-refresh")
    assert ("full_refresh: true" in text, text.endswith("dbt seed --full-refresh --select fqn:shop.s")) == (True, True)


def test_a_changed_seed_above_a_refreshed_model_is_refreshed_first():
    write_project_files({"seeds/stores.csv": EDITS})
    old, new = (incremental(f"select code, {each} as n from @s") for each in (1, 2))
    plan = changed({"s": seed(OLD), "m": old}, {"s": seed(EDITS), "m": new}).plan
    assert (plan.seed_refresh, [words[0] for words in plan.refresh_commands]) == (["seed.shop.s"], ["seed", "run"])


def test_a_word_that_the_seeds_own_column_types_refuses_is_cured_by_no_refresh():
    outcome = judged(f"{OLD}3,east,n/a\n", column_types={"rate": "integer"})
    assert (doubts(outcome), outcome.plan.seed_refresh) == ({"s": "type"}, [])


def test_a_seed_that_must_not_be_refreshed_is_altered():
    outcome = judged(GAINS, full_refresh=False)
    assert (outcome.plan.seed_refresh, "add the column zone" in said(outcome, "broken-until-altered")[0]) == ([], True)


def test_duckdb_keeps_a_renamed_columns_old_name_so_its_reader_fails():
    write_project_files({"seeds/stores.csv": OLD.replace("rate", "fee")})
    old, new = (seed(each, each.split()[0].split(",")) for each in (OLD, OLD.replace("rate", "fee")))
    outcome = changed({"s": old, "r": "select rate from @s"}, {"s": new, "r": "select fee from @s"})
    assert [(each.unique_id, each.origin) for each in outcome.impact.broken] == [("model.shop.r", "seed.shop.s")]


@cases(("rate", "expected"), {"confirms": ("INTEGER", {}), "has another type for": ("DATE", {"s": "seed"})})
def test_a_catalog_that_the_table(rate, expected):
    types = {"code": "INTEGER", "label": "VARCHAR", "rate": rate}
    columns = {name: {"index": index, "type": kind} for index, (name, kind) in enumerate(types.items())}
    write({"sources": {}, "nodes": {"seed.shop.s": {"columns": columns}}}, "prod/catalog.json")
    assert doubts(judged(EDITS)) == expected


CELLS = st.text('ab1," é', min_size=1, max_size=3).map(str.strip).filter(bool)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=4), st.integers(0, 2), st.sampled_from(["\n", "\r\n"])
)
def test_a_column_gained_in_any_place_is_found_from_the_checksum_alone(rows, place, ending):
    def spell(lines):
        quoted = (
            [
                json.dumps(cell, ensure_ascii=False).replace('\\"', '""') if set(cell) & set(',"') else cell
                for cell in line
            ]
            for line in lines
        )
        return "".join(",".join(line) + ending for line in quoted)

    lines = [("x", "y", "z"), *rows]
    outcome = judged(spell(lines), old=spell([line[:place] + line[place + 1 :] for line in lines]))
    assert [each.column for each in outcome.impact.broken] == [lines[0][place]]
