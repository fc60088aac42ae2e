"""The refreshes come in an order in which each model reads its parents as the new code makes them."""

from tests.support.projects import cases, changed, ephemeral, incremental, name_of, planned, table, view

ROW, GAINS = "select 1 as id", "select 1 as id, 2 as tax"


def follows(parent):
    return incremental(f"select * from @{parent}")


def spell(words):
    return " ".join(
        word.removeprefix("fqn:shop.") for word in words if word.startswith("fqn:") or word in ("run", "build")
    )


@cases(
    ("before", "after", "commands"),
    {
        "the model alone": (
            {"u": ROW, "a": incremental("select id from @u")},
            {"a": incremental("select id, 2 as tax from @u")},
            ["run a"],
        ),
        "a changed parent": ({"p": ROW, "a": follows("p")}, {"p": GAINS}, ["build p", "run a"]),
        "an ephemeral one": ({"p": ephemeral(ROW), "a": follows("p")}, {"p": ephemeral(GAINS)}, ["run a"]),
        "two in a row": ({"a": incremental(ROW), "b": follows("a")}, {"a": incremental(GAINS)}, ["run a b"]),
        "a table between two": (
            {"a": incremental(ROW), "t": "select * from @a", "b": follows("t"), "z": "select * from @b"},
            {"a": incremental(GAINS)},
            ["run a", "build t", "run b"],
        ),
    },
)
def test_the_commands_for(before, after, commands):
    plan = changed(before, after).plan
    assert list(map(spell, plan.refresh_commands)) == commands
    assert all(("--full-refresh" in words) == (words[0] == "run") for words in plan.refresh_commands)
    assert set(map(name_of, plan.full_refresh)) <= {"a", "b"}


def test_the_report_prints_them_in_order(guard):
    changed({"p": ROW, "a": follows("p")}, {"p": GAINS})
    lines = guard("diff", "target", "--state=prod").out.splitlines()
    assert lines[-3].startswith("After the merge: dbt build --select fqn:shop.p")
    assert lines[-2] == "Then: dbt run --full-refresh --select fqn:shop.a"


@cases(
    ("adapter", "config", "built"),
    {
        "Redshift drops": ("redshift", {}, {"p", "v", "w"}),
        "Redshift leaves unbound": ("redshift", {"bind": False}, {"p"}),
        "Postgres drops whatever its config": ("postgres", {"bind": False}, {"p", "v", "w"}),
        "ClickHouse leaves": ("clickhouse", {}, {"p"}),
    },
)
def test_a_view_on_a_rebuilt_table_that(adapter, config, built):
    before = {"p": table(ROW), "v": view("select id from @p", **config), "w": view("select id from @v")}
    assert planned(changed(before, {"p": GAINS}, adapter, skip_unaffected=True)) == built
