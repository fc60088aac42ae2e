"""A template that asks for a table's columns gets those that were inferred, and a catalog confirms a source's."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from manifest_guard import GuardError
from tests.support.projects import (
    SOURCE,
    broken,
    cases,
    changed,
    doubts,
    effects,
    generic,
    hooked,
    impact_of,
    macro,
    node,
    source,
    unchecked,
    write_project_files,
)

ROW = "select 1 as id, 2 as amount"
LOST = {"p": "select 1 as id"}
NAMES = macro(
    "names",
    "{% for c in adapter.get_columns_in_relation(of) %}{{ c.name }}{{ ', ' if not loop.last }}{% endfor %}",
    "of",
)
COPY = "select {{ names(ref('p')) }} from @p"
UNION = "{{ dbt_utils.union_relations([ref('p'), ref('q')]) }} -- @p @q"
RAW_COPY = "select {{ names(source('till', 'receipts')) }} from @raw"


def test_a_lost_column_goes_through_a_template_that_lists_the_columns():
    outcome = changed({"p": ROW, "m": COPY, "c": "select amount from @m", **NAMES}, LOST)
    [found] = outcome.impact.broken
    assert (found.unique_id, found.origin, impact_of(outcome, "m").removed) == (
        "model.shop.c",
        "model.shop.p",
        ["amount"],
    )


def test_it_breaks_the_rest_of_that_same_query():
    outcome = changed({"p": ROW, "m": f"with listed as ({COPY}) select amount from listed", **NAMES}, LOST)
    assert [(each.unique_id, each.parent) for each in outcome.impact.broken] == [("model.shop.m", "model.shop.p")]


@cases(
    ("edit", "expected"),
    {
        "a column that the other side has too": ({"p": "select 2 as amount"}, []),
        "a column that only it had": (LOST, [("c", "amount")]),
    },
)
def test_a_union_by_name_loses(edit, expected):
    assert (
        broken(changed({"p": ROW, "q": "select 3 as id", "m": UNION, "c": "select id, amount from @m"}, edit))
        == expected
    )


def test_a_union_by_name_leaves_the_other_columns_proved():
    nodes = {"p": ROW, "q": ROW, "m": UNION.partition(" --")[0] + "{# @p @q #}", "c": "select id from @m"}
    outcome = changed(nodes, {"q": ROW.replace("2", "5")})
    assert (impact_of(outcome, "m").changed, effects(outcome)["c"]) == (["amount"], "none")


def test_a_columns_type_that_is_written_into_the_sql_differs_with_the_column():
    template = "select '{{ adapter.get_columns_in_relation(ref('p'))[1].dtype }}' as kind {# @p #}"
    nodes = {"p": ROW, "m": template}
    assert effects(changed(nodes, {"p": ROW.replace("2", "'2'")}))["m"] == "columns"
    assert effects(changed(nodes, {"p": ROW.replace("1", "'1'")}))["m"] == "none"


def test_the_columns_of_a_model_further_up_count_though_the_parent_hides_them():
    grandparent = "adapter.get_relation(this.database, this.schema, 'p')"
    template = f"select id, '{{{{ names({grandparent}) }}}}' as listed from @mid"
    outcome = changed({"p": ROW, "mid": "select id from @p", "m": template, **NAMES}, LOST)
    assert (effects(outcome)["mid"], impact_of(outcome, "m").changed) == ("none", ["listed"])


def test_a_long_chain_of_templates_that_ask_for_columns_is_followed():
    chain = {f"m{n + 1}": f"select {{{{ names(ref('m{n}')) }}}} from @m{n}" for n in range(120)}
    assert broken(changed({"m0": ROW, **chain, **NAMES}, {"c": "select tpyo from @m120"})) == [("c", "tpyo")]


def test_a_template_that_asks_for_the_columns_of_its_own_reader_is_unchecked():
    template = "select {{ names(adapter.get_relation(this.database, this.schema, 'c')) }} from @p"
    outcome = changed({"p": ROW, **NAMES}, {"m": template, "c": "select * from @m"})
    assert (broken(outcome), doubts(outcome)["m"]) == ([], "jinja")


def test_a_table_that_a_hook_may_widen_gives_no_certain_list():
    parent = hooked(ROW, "alter table {{ this }} add column note text")
    outcome = changed({"p": parent, **NAMES}, {"m": f"with listed as ({COPY}) select note from listed"})
    assert (broken(outcome), doubts(outcome)) == ([], {"m": "name"})


def test_a_source_on_a_seeds_table_has_the_seeds_columns():
    write_project_files({"seeds/s.csv": "id,amount\n1,2\n"})
    nodes = {"s": node(kind="seed", original_file_path="seeds/s.csv"), "raw": source(relation_name='"shop"."main"."s"')}
    edit = {"m": RAW_COPY, "c": "select tpyo from @m"}
    assert broken(changed(nodes | NAMES, edit)) == [("c", "tpyo")]


def test_columns_that_are_listed_by_hand_after_an_opaque_loop_are_known():
    template = f"with listed as ({RAW_COPY}) select id, amount from listed"
    outcome = changed({"m": template, "c": "select amount from @m", **NAMES}, {"m": template.replace(", amount", "")})
    assert broken(outcome) == [("c", "amount")]


def test_a_rename_shows_beside_many_unknown_switches():
    switches = "".join(f"{{% if env_var('S{n}') == 'y' %}}, {n} as c{n}{{% endif %}}" for n in range(30))
    before = {"p": f"select 1 as id, 2 as amount {switches}", "c": "select amount, c7 from @p"}
    assert broken(changed(before, {"p": before["p"].replace("amount", "total")})) == [("c", "amount")]


ASKING = (
    "{% test there(model, column_name) %}select 1 where '{{ column_name }}' not in ('{{ names(model) }}'){% endtest %}"
)
IGNORING = "{% test there(model, column_name) %}select 1 from {{ model }} where false{% endtest %}"


@cases(
    ("definition", "expected"),
    {
        "asks for the columns": (ASKING, [("t", "amount")]),
        "cannot be read": (IGNORING.replace("where false", "|> limit 1"), [("t", "amount")]),
        "plainly ignores its column": (IGNORING, []),
    },
)
def test_a_lost_column_under_a_test_that(definition, expected):
    assert (
        broken(changed({"p": ROW, "t": generic("there", "p", "amount"), "test_there": definition, **NAMES}, LOST))
        == expected
    )


def test_a_test_of_a_columns_type_passes_without_the_column():
    name = "expect_column_values_to_be_of_type"
    before = {"p": ROW, "t": generic(name, "p", "amount"), f"test_{name}": ASKING.replace("test there", f"test {name}")}
    assert broken(changed(before | NAMES, LOST)) == []


def test_a_new_test_may_be_there_to_say_that_the_column_is_gone():
    before = {"p": ROW, "test_there": ASKING, **NAMES}
    assert broken(changed(before, LOST | {"t": generic("there", "p", "amount")})) == []


# The catalog


def write_catalog(*names, path="prod/catalog.json", encoding="utf-8"):
    columns = {name: {"name": name, "type": "INTEGER", "index": index} for index, name in enumerate(names, 1)}
    written_at = datetime.now(timezone.utc) - timedelta(days=3, hours=1)
    document = {
        "metadata": {"generated_at": written_at.isoformat()},
        "nodes": {},
        "sources": {SOURCE: {"columns": columns}},
    }
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(document), encoding=encoding)


STAGED = {"stg": "select * from @raw"}


@cases("table", {"of the source": "@raw", "behind a star": "@stg"})
def test_the_catalog_beside_the_state_confirms_a_name(table):
    edit = {"m": f"select amount from {table}"}
    assert doubts(changed(STAGED, edit)) == {"m": "name"}
    write_catalog("ID", "AMOUNT")
    assert changed(STAGED, edit).verdict == "changes"


def test_a_name_that_it_lacks_is_unchecked_with_the_nearest_and_its_age():
    write_catalog("id", "amount")
    outcome = changed(STAGED, {"m": "select amuont from @stg"})
    reason = (
        "amuont is not a column of the source till.receipts in the catalog, which is 3 days old; the nearest is amount"
    )
    assert (outcome.verdict, unchecked(outcome)) == ("unproved", {"m": reason})


def test_it_shows_that_a_bare_name_is_not_ambiguous():
    write_catalog("id")
    assert doubts(changed({"p": ROW}, {"m": "select amount from @p, @raw"})) == {}


def test_it_says_nothing_of_a_source_that_now_names_another_table():
    write_catalog("id", "amount")
    edit = {"raw": source(identifier="other", relation_name='"shop"."till"."other"'), "m": "select amount from @raw"}
    assert "m" in doubts(changed({}, edit))


def test_it_answers_a_template_and_still_gives_no_break():
    write_catalog("id", "amount")
    assert changed(NAMES, {"m": RAW_COPY, "c": "select amount from @m"}).verdict == "changes"
    outcome = changed(
        NAMES, {"m": f"with listed as ({RAW_COPY}) select newer from listed", "c": "select later from @m"}
    )
    assert (broken(outcome), doubts(outcome)["m"]) == ([], "name")
    assert broken(changed({"m": RAW_COPY, **NAMES}, {"c": "select newer from @m"})) == []


def test_it_proves_nothing_the_same():
    write_catalog("id", "amount")
    assert effects(changed({"m": RAW_COPY, **NAMES}, {"m": "select id, amount from @raw"}))["m"] != "none"


def test_a_named_catalog_may_have_a_byte_order_mark():
    write_catalog("amount", path="docs/catalog.json", encoding="utf-8-sig")
    assert changed({}, {"m": "select amount from @raw"}, catalog="docs").verdict == "changes"


@cases(
    ("content", "message"),
    {
        "missing": (None, "cannot read the catalog"),
        "cut short": ('{"sources": {', "is not JSON"),
        "a manifest": ('{"sources": {}, "macros": {}}', "is not a catalog"),
    },
)
def test_a_catalog_that_is_not_sound_is_refused_only_if_it_was_named(content, message):
    if content is not None:
        write_project_files({"prod/catalog.json": content})
    assert doubts(changed({}, {"m": "select amount from @raw"})) == {"m": "name"}
    with pytest.raises(GuardError, match=message):
        changed({}, {}, catalog="prod/catalog.json")
