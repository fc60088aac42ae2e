"""Unit tests, semantic models, seeds and other projects name columns too, though not in SQL that is read."""

import pytest

from tests.support.projects import (
    broken,
    cases,
    changed,
    doubts,
    effects,
    having,
    name_of,
    node,
    project,
    python_model,
    said,
    semantic_model,
    table,
    unchecked,
    unit_test_of,
    write_project_files,
)
from tests.support.samples import write

ROW = "select 1 as id, 2 as amount"
DEARER = {"p": ROW.replace("2", "3")}
LOST = {"p": "select 1 as id"}
AMOUNTS = [{"AMOUNT": 1}]


@cases(
    ("given", "expect", "breaks"),
    {
        "a ref": ({"ref('p')": AMOUNTS}, [], ["p"]),
        "a ref with a package": ({' ref ( "shop" , "p" ) ': AMOUNTS}, [], ["p"]),
        "a CSV header": ({"ref('p')": "\n id, AMOUNT \r\n1,2"}, [], ["p"]),
        "the model's own table": ({"this": AMOUNTS}, [], ["m"]),
        "the expected rows": ({}, AMOUNTS, ["m"]),
        "two rows, as one break": ({"ref('p')": AMOUNTS * 2}, [], ["p"]),
        "another parent that keeps it": ({"ref('q')": AMOUNTS}, [], []),
        "a CSV value": ({"ref('p')": "id\nAMOUNT"}, [], []),
        "a query, which is not read": ({"ref('p')": "select 1 as id,AMOUNT"}, [], []),
        "an input that is no ref": ({"source('p', 'p')": AMOUNTS}, [], []),
    },
)
def test_a_unit_test_that_names_a_lost_column_in(given, expect, breaks):
    before = {"p": ROW, "q": ROW, "m": "select p.* from @p as p, @q", "t": unit_test_of("m", given, expect)}
    assert [name_of(each.parent) for each in changed(before, LOST).impact.broken] == breaks


@cases(
    ("reference", "parents", "breaks"),
    {
        "the version that lost it": ("ref('p', v=1)", ["p.v1", "p.v2"], True),
        "that version, spelled out": ("ref('p', version='1')", ["p.v1", "p.v2"], True),
        "another version": ("ref('p', v=2)", ["p.v1", "p.v2"], False),
        "no version, where the model reads one": ("ref('p')", ["p.v1"], True),
        "no version, where it reads two": ("ref('p')", ["p.v1", "p.v2"], False),
    },
)
def test_a_fixture_of_a_versioned_model_that_names(reference, parents, breaks):
    before = {"p.v1": ROW, "p.v2": ROW, "m": node("select 1 as a", reads=parents)}
    outcome = changed(before | {"t": unit_test_of("m", {reference: AMOUNTS})}, {"p.v1": LOST["p"]})
    assert bool(broken(outcome)) == breaks


def test_a_unit_test_differs_with_an_input_that_its_model_does_not_read():
    assert effects(changed({"p": ROW, "m": "select id from @p", "t": unit_test_of("m")}, DEARER))["t"] == "rows"


@pytest.mark.parametrize("part", ["entities", "dimensions", "measures"])
def test_a_semantic_model_reads_the_columns_that_it_names(part):
    before = {"p": ROW, "s": semantic_model("p", **{"measures": ["id"], part: ["AMOUNT * 2"]})}
    outcome = changed(before, DEARER)
    assert (effects(outcome)["s"], doubts(outcome)) == ("rows", {})
    assert [(each.kind, each.name, each.through) for each in outcome.impact.affected] == [
        ("semantic_model", "s", ["model.shop.p"])
    ]
    assert broken(changed(before, LOST)) == [("s", "AMOUNT")]


@cases(
    ("measures", "edit", "effect"),
    {
        "another column changes": (["id"], DEARER, "none"),
        "another column goes": (["id"], LOST, "none"),
        "a column that it names comes": (["tax"], {"p": f"{ROW}, 3 as tax"}, "rows"),
        "a column that it names goes": (["amount"], LOST, "unknown"),
        "the rows change": (["id"], {"p": f"{ROW} where false"}, "rows"),
        "a column whose name is no word comes": (["id"], {"p": f'{ROW}, 3 as "a b"'}, "rows"),
        "it has no measures to tell by": ([], DEARER, "rows"),
        "one of two changed columns is its own": (["id"], {"p": "select 5 as id, 6 as amount"}, "rows"),
    },
)
def test_the_effect_on_a_semantic_model_when(measures, edit, effect):
    assert effects(changed({"p": ROW, "s": semantic_model("p", measures=measures)}, edit))["s"] == effect


def seed(checksum="a", columns=(), **config):
    documented = {name: {"name": name} for name in columns}
    return node(kind="seed", checksum={"name": "sha256", "checksum": checksum}, config=config, columns=documented)


@cases(
    ("adapter", "header", "config", "column", "verdict"),
    {
        "Snowflake folds a bare header": ("snowflake", "id,city", {}, "city", "changes"),
        "Snowflake keeps a quoted one": ("snowflake", "id,city", {"quote_columns": True}, "city", "unproved"),
        "Postgres quotes by default": ("postgres", "id,City", {}, '"City"', "changes"),
        "Postgres folds it when told to": ("postgres", "id,City", {"quote_columns": False}, "city", "changes"),
        "its own delimiter": ("duckdb", "id;city", {"delimiter": ";"}, "city", "changes"),
        "its own delimiter, and a lost column": ("duckdb", "id;town", {"delimiter": ";"}, "city", "breaks"),
        "one plain column": ("duckdb", "city", {}, "city", "changes"),
        "a pipe that is not its delimiter": ("duckdb", "id|city", {}, "city", "unproved"),
        "a comma that is not its delimiter": ("duckdb", "id,city", {"delimiter": ";"}, "city", "unproved"),
        "a delimiter that no reader takes": ("duckdb", "id||city", {"delimiter": "||"}, "city", "unproved"),
        "a name twice, which dbt mends": ("duckdb", "id,id", {}, "id_2", "unproved"),
        "a hook that may add it": (
            "duckdb",
            "id",
            {"post-hook": [{"sql": "alter table s add city text"}]},
            "city",
            "unproved",
        ),
        "an adapter that is not known": ("teradata", "id,town", {}, "city", "unproved"),
    },
)
def test_an_edited_seeds_header(adapter, header, config, column, verdict):
    write_project_files({"seeds/stores.csv": f"{header}\n1,Oslo\n"})
    config = config | {"full_refresh": True}  # Production's old table is then no matter.
    before = {"s": seed(**config), "c": f"select {column} from @s"}
    assert changed(before, {"s": seed("b", **config)}, adapter).verdict == verdict


@cases(
    ("old", "new", "expected"),
    {
        "it has other column_types": (seed(), seed(column_types={"id": "text"}), {"s": "type"}),
        "it is new, with column_types": (None, seed(column_types={"id": "text"}), {}),
    },
)
def test_a_seed_is_in_doubt_or_not_when(old, new, expected):
    write_project_files({"seeds/stores.csv": "id,city\n1,Oslo\n"})
    assert (
        doubts(changed({"s": old, "c": old and "select id from @s"}, {"s": new, "c": "select id from @s"})) == expected
    )


@pytest.mark.parametrize(("reader", "expected"), [("select 1 as a from @s", {"s": "seed"}), (None, {})])
def test_a_seed_whose_file_is_not_at_hand_is_unchecked_only_if_it_is_read(reader, expected):
    assert doubts(changed({"s": seed(), "c": reader}, {"s": seed("b")}, "bigquery")) == expected


@pytest.mark.parametrize("path", ["../outside.csv", "{folder}/outside.csv"])
def test_a_seeds_file_outside_the_project_is_not_read(path, tmp_path, monkeypatch):
    write_project_files({"outside.csv": "id,town\n", "shop/dbt_project.yml": "name: shop\n"})
    monkeypatch.chdir("shop")
    old, new = (having(seed(each), original_file_path=path.format(folder=tmp_path)) for each in "ab")
    assert doubts(changed({"s": old, "c": "select city from @s"}, {"s": new})) == {"s": "seed"}


@cases(
    ("header", "reader", "effect"),
    {
        "has every column that is read": ("id,city", "select city from @s", None),
        "lacks one, beside a name that dbt mends": ("id,Post Code", "select city from @s", "rows"),
        "has them, beside a name that dbt mends": ("id,Post Code", "select id from @s", None),
        "is read by a model that was always in doubt": ("id,Post Code", python_model("s"), None),
    },
)
def test_a_large_seed_is_taken_to_have_changed_or_not_if_it(header, reader, effect):
    write_project_files({"seeds/stores.csv": f"{header}\n1,Oslo\n"})
    large = node(kind="seed", checksum={"name": "path", "checksum": "seeds/stores.csv"})
    assert effects(changed({"s": large, "c": reader}, {})).get("s") == effect


def with_consumer(before, after, reader, package=()):
    consumer = project({"theirs": reader}, name="finance")
    consumer["nodes"] |= project(dict(package))["nodes"]
    return changed(before, after, consumers=[write(consumer, "finance.json").absolute()])


def accessed(access, **config):
    return node(ROW, access=access, config={"access": access, **config})


READER = "select id from @p"


@cases(
    ("old", "new", "reader", "is_package", "breaks"),
    {
        "a public model becomes protected": (accessed("public"), accessed("protected"), READER, False, True),
        "a package's reader may read a protected one": (accessed("public"), accessed("protected"), READER, True, False),
        "a protected one stays so": (
            accessed("protected"),
            having(accessed("protected"), description="A"),
            READER,
            False,
            False,
        ),
        "it becomes private": (accessed("protected"), accessed("private", group="a"), READER, True, True),
        "it becomes private with no group": (accessed("protected"), accessed("private"), READER, True, True),
        "the reader is in its group": (
            accessed("protected"),
            accessed("private", group="a"),
            table(READER, group="a"),
            True,
            False,
        ),
        "it was private already": (accessed("private"), accessed("private", group="a"), READER, True, False),
        "it is disabled": (accessed("public"), accessed("public", enabled=False), READER, False, True),
        "the state never had it": (None, None, READER, False, False),
    },
)
def test_another_projects_ref_when(old, new, reader, is_package, breaks):
    outcome = with_consumer({"p": old, "q": ROW}, {"p": new}, reader, {"p": old} if is_package else {})
    found = [(each.kind, each.parent, each.consumer) for each in outcome.impact.broken]
    assert found == ([("parent", "model.shop.p", "finance")] if breaks else [])
    assert len(said(outcome, "broken-ref")) == breaks


@cases(
    ("gone", "successor", "version", "breaks"),
    {
        "a ref with no version goes on to the next": ("p.v1", {"p.v2": ROW}, None, False),
        "a ref to that version is broken": ("p.v1", {"p.v2": ROW}, 1, True),
        "a model gets its first version": ("p", {"p.v1": ROW}, None, False),
        "a seed takes its name": ("p", {"p": node(kind="seed")}, None, False),
        "an analysis of its name is no successor": ("p", {"p": node(ROW, "analysis")}, None, True),
        "a disabled version is no successor": ("p.v1", {"p.v2": table(ROW, enabled=False)}, None, True),
    },
)
def test_where_a_model_that_another_project_reads_is_gone(gone, successor, version, breaks):
    refs = [{"name": "p", "package": "shop", "version": version}, {"name": "other", "package": None, "version": None}]
    outcome = with_consumer({gone: ROW}, {gone: None} | successor, node("select 1 as a", reads=[gone], refs=refs))
    assert (bool(broken(outcome)), [each.name for each in outcome.impact.affected]) == (breaks, ["theirs"])


@pytest.mark.parametrize(("column", "names"), [("amount", ["theirs"]), ("id", [])])
def test_another_project_is_affected_only_by_the_columns_that_it_reads(column, names):
    outcome = with_consumer({"p": ROW}, DEARER, f"select {column} from @p")
    assert [each.name for each in outcome.impact.affected if each.kind == "consumer"] == names


def test_a_doubt_here_is_not_listed_again_for_the_other_project():
    outcome = with_consumer({"p": ROW}, {"p": f"{ROW};"}, READER)
    assert list(unchecked(outcome)) == ["p"]
    assert [each.consumer for each in outcome.impact.unchecked] == [None]


def test_a_reader_in_another_project_with_no_file_is_named_by_its_model():
    outcome = with_consumer({"p": ROW}, LOST, node("select amount from @p", original_file_path=""))
    assert "Read in the project finance: theirs." in said(outcome, "broken-column")[0]


def test_a_reader_in_another_project_that_cannot_be_read_is_unchecked():
    [doubt] = with_consumer({"p": ROW}, LOST, python_model("p")).impact.unchecked
    assert (doubt.unique_id, doubt.kind, doubt.consumer) == ("model.finance.theirs", "sql", "finance")


def test_a_very_long_header_of_a_fixture_is_read_to_its_end():
    header = "id," + " " * 99_994 + "amount"
    unit_test = unit_test_of("m", {"ref('p')": f"{header}\n1,2"}, [{"id": 1}])
    assert broken(changed({"p": ROW, "m": "select id from @p"}, {"u": unit_test})) == []
    assert broken(changed({"p": ROW, "m": "select id from @p", "u": unit_test}, LOST)) == [("u", "amount")]
