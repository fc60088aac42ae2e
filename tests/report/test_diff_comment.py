"""The pull-request comment of `diff`: its headline, its lists, its size, and whose text it shows."""

import re
from html import unescape
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manifest_guard.report.escaping import escape_as_code, escape_for_terminal
from tests.report.test_ci_formats import GFM
from tests.report.test_diff_links import head
from tests.support.checkout import configure
from tests.support.projects import (
    cases,
    commit_all,
    contracted,
    ephemeral,
    having,
    incremental,
    node,
    project,
    python_model,
    semantic_model,
    table,
    write_project_files,
    written,
)
from tests.support.samples import SAMPLES, write

LIMIT = 65_536 - 500  # The Action adds its mark and a link.
SHOP = {"p": "select 1 as id, 2 as amount", "c": "select id, amount from @p"}
LOST = {"p": "select 1 as id"}
DEARER = {"p": "select 1 as id, 3 as amount"}
ACCEPT = '[[ignore]]\nrule = "breaking-change"\nnodes = ["{}"]\nreason = "Agreed."\n'


def comment(guard, before, after, *options):
    written(before, after)
    return guard("diff", "target", "--state=prod", "--format=markdown", *options)


def section(text, heading):
    return text.partition(f"#### {heading}\n\n")[2].partition("\n\n#### ")[0]


@cases(
    "after, options, code, heading, reason",
    {
        "same": ({}, [], 0, "🟢 Same: no changes", ""),
        "changes": (DEARER, [], 0, "🔵 Changes, with no break", "Checked the columns read by 2 models."),
        "unproved": ({"py": python_model("p")}, [], 0, "🟡 Unproved: 1 model could not be checked", ""),
        "no impact": (
            DEARER,
            ["--no-impact"],
            0,
            "🟡 Unproved: no contract breaks, but the SQL was not checked (`--no-impact`)",
            "",
        ),
        "a gate": (LOST, ["--fail-on=breaking"], 1, "🔴 Breaks 1 model · ❌ check fails", "fails on `broken-column`"),
        "no gate": (LOST, [], 0, "🔴 Breaks 1 model · check passes", "without `--fail-on breaking`"),
        "strict": (LOST, ["--strict"], 1, "🔴 Breaks 1 model · ❌ check fails", "strict run: `broken-column`"),
        "any change": (
            DEARER,
            ["--fail-on=modified"],
            1,
            "🔵 Changes, with no break · ❌ check fails",
            "under `--fail-on modified`",
        ),
        "a strict warning": (
            DEARER,
            ["--strict", "--select=tag:none"],
            1,
            "🔵 Changes, with no break · ❌ check fails",
            "strict run",
        ),
        "no state": (
            {},
            ["--state=none"],
            1,
            "🟡 Unproved: the manifests could not be compared · ❌ check fails",
            "`state-missing`",
        ),
    },
)
def test_the_headline_gives_the_verdict_and_the_result(guard, after, options, code, heading, reason):
    run = comment(guard, SHOP, after, *options)
    first, second, *_ = run.out.split("\n\n")
    assert (run.code, first) == (code, f"### {heading}")
    assert reason in second
    assert ("```mermaid" in run.out) == heading.startswith("🔴")


def test_no_answer_that_passes_is_no_all_clear(guard):
    run = guard("diff", SAMPLES / "clean", "--state", SAMPLES / "clean", "--format=markdown")
    assert run.code == 0
    assert re.match(r"### 🟡 Unproved: .* · check passes\n\n.*says nothing about this change", run.out)


def test_an_accepted_break_is_still_named_and_drawn(guard):
    configure(ACCEPT.format("p"))
    run = comment(guard, SHOP, LOST, "--fail-on=breaking")
    assert run.code == 0
    assert re.match(r"### 🔴 Breaks 1 model · check passes\n\n.*the configuration accepts each break", run.out)
    assert "- `c` at `models/c.sql:1`: reads `amount` from `p` (accepted)\n" in run.out
    assert "breaks on amount" in run.out


def test_only_the_accepted_break_is_called_so(guard):
    configure(ACCEPT.format("c"))
    text = comment(guard, SHOP | {"d": SHOP["c"]}, LOST).out
    assert "without `--fail-on breaking`" in text
    assert re.findall(r"- `(\w)` .*\(accepted\)", text) == ["c"]


@cases(
    "before, after, item",
    {
        "a contract": (
            {"m": contracted("select 1 as a, 2 as b", a="int", b="int")},
            {"m": contracted("select 1 as a", a="int")},
            "`m`: its contract no longer gives what it promised",
        ),
        "a public model": (
            {"m": node("select 1 as a", access="public")},
            {"m": None},
            "`m`: it is public, and is gone",
        ),
        "production": (
            {"m": incremental("select 1 as a", on_schema_change="fail")},
            {"m": incremental("select 1 as a, 2 as b", on_schema_change="fail")},
            "`m` at `models/m.sql:1`: in production, until it is refreshed",
        ),
    },
)
def test_each_kind_of_break_is_listed_and_red(guard, before, after, item):
    text = comment(guard, before, after).out
    assert section(text, "Broken").startswith(f"- {item}\n")
    assert re.search(r'n0\["m<br>.*breaks.*"\]:::broken', text)


def test_the_readers_of_vars_are_named_as_unchecked(guard):
    readers = {f"v{number}": "select {{ var('x', 1) }} as x" for number in range(3)}
    text = comment(guard, readers, {}).out
    assert text.startswith("### 🟡 Unproved: a var may have changed\n")
    assert section(text, "Not checked").startswith("- `v0`, `v1`, `v2`: it reads a var")


def test_marts_are_the_models_that_people_read(guard):
    passes_on = "select id, amount from @p"
    before = SHOP | {
        "c": "select id from @p",
        "inner": passes_on,
        "last": "select amount * 2 as doubled from @inner",
        "filtered": "select id from @inner where amount > 0",
        "inlined": ephemeral(passes_on),
        "open": having(table(passes_on), access="public"),
        "shown": passes_on,
        "measured": passes_on,
        "reader": "select a.id from @open a join @shown b using (id) join @measured c using (id)",
        "board": node(kind="exposure", reads=["shown", "filtered", "c"]),
        "sales": semantic_model("measured", measures=["amount"]),
    }
    assert section(comment(guard, before, DEARER).out, "What can differ").partition("\n\n")[0].splitlines() == [
        "- `board` (dashboard, owner: Finance)<br>through `filtered`: any row<br>through `shown`: values of `amount`",
        "- `sales` (semantic model)<br>through `measured`: values of `amount`",
        "- 3 marts: values of `amount`<br>`open` (public), `measured`, `shown`",
        "- `filtered`: any row",
        "- `last`: values of `doubled`",
    ]


def test_a_name_is_code_only_where_it_is_a_name(guard):
    text = comment(guard, {"p": "select 1 as id"}, {"p": 'select 1 as id, 2 as added, 3 as "{0}"'}).out
    assert "- `p`: columns `added`, <code>{0}</code> added (" in text


def test_the_counts_of_the_selectors_are_folded(guard):
    in_sight, _, folded = comment(guard, SHOP, DEARER).out.partition("<details><summary>What dbt selects")
    assert "state:modified" not in in_sight
    assert "`state:modified+` selects 2 models." in folded


def many_readers(count, name):
    broken = {name.format("broken", number): SHOP["c"] for number in range(count)}
    unchecked = {name.format("python", number): python_model("p") for number in range(count)}
    return broken | unchecked


@pytest.mark.parametrize(("count", "has_reasons"), [(30, True), (250, True), (600, False)])
def test_hundreds_of_broken_and_unchecked_models_are_all_named(guard, monkeypatch, count, has_reasons):
    readers = many_readers(count, "int_finance__{}_daily_by_region_{}")
    write_project_files({f"models/{name}.sql": "" for name in readers})
    commit_all()
    for name, value in {"CI_PROJECT_URL": "https://git.invalid/team/shop", "CI_COMMIT_SHA": head()}.items():
        monkeypatch.setenv(name, value)
    written(SHOP | readers, LOST)
    text = guard("diff", Path("target").rename("new"), "--state=prod", "--project-dir=.", "--format=markdown").out
    lists = section(text, "Broken") + section(text, "Not checked")
    assert len(text) < LIMIT
    assert [name for name in readers if f"`{name}`" not in lists] == []
    assert lists.count("<details>") == 2
    assert ("reads `amount`" in lists, "](https://" in lists, "Cut short" not in lists) == (has_reasons,) * 3


@pytest.mark.parametrize("options", [[], ["--detail", "--show-values"]])
def test_any_input_fits_and_says_that_it_was_cut(guard, options):
    noise = "@#1|" * 200
    readers = many_readers(150, "{}_{}" + noise)
    edited = {f"e{number}{noise}": f'select 1 as "{noise}{number}"' for number in range(40)}
    boards = {f"b{name}": node(kind="exposure", reads=list(edited), owner={"name": noise}) for name in edited}
    text = comment(guard, SHOP | readers | dict.fromkeys(edited, "select 1 as a") | boards, LOST | edited, *options).out
    assert len(text) < LIMIT
    assert text.count("<details>") == text.count("</details>")
    assert text.count("```") % 2 == 0
    for heading, count in {"Broken": 151, "Not checked": 150}.items():
        names, _, remark = section(text, heading).partition("</details>")
        assert len(re.findall("<code>|`c`", names)) + int(re.search(r"Cut short: (\d+)", remark)[1]) == count


def test_a_node_of_another_project_is_named_with_it(guard):
    write(project({"theirs": "select amount from @p"}, name="finance"), "finance.json")
    text = comment(guard, {"p": SHOP["p"]}, LOST, "--consumer=finance.json").out
    assert "- `theirs` in `finance` at `models/theirs.sql:1`: reads `amount` from `p`" in text


@given(st.lists(st.sampled_from([*"#[]()<>&*_`~|!\\:@ \n\x1b\ud800é1", "vso", "a"]), max_size=12).map("".join))
def test_any_name_is_one_piece_of_code(name):
    markdown = f"- [{escape_as_code(name)}](x) z"
    [shown] = re.fullmatch(
        r'<ul>\n<li><a href="x"><code>([^<]*)</code></a> z</li>\n</ul>\n', GFM.render(markdown)
    ).groups()
    assert unescape(shown).replace("\u200b", "") == escape_for_terminal(name)
    assert not re.search(r"##(vso)?\[|\|", markdown)


def test_an_owner_refers_to_no_user_and_no_issue(guard):
    board = node(kind="exposure", reads=["c"], owner={"name": "@team #12 !3"})
    assert "owner: @\u200bteam #\u200b12 !\u200b3)" in GFM.render(comment(guard, SHOP | {"b": board}, DEARER).out)


def test_a_command_in_the_advice_on_a_missing_state_is_code(guard):
    run = guard("diff", SAMPLES / "clean", "--state=nowhere/prod", "--format=markdown")
    assert "there first; <code>manifest-guard fetch</code> can." in GFM.render(run.out)
