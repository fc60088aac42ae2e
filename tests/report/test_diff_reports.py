"""The reports of `diff` for people, whole, and what must hold of any."""

import re
import shlex
from pathlib import Path

import pytest
from rich.cells import cell_len

from manifest_guard.report.diff import document
from tests.reporting.expecting import expected_file, reports_of
from tests.reporting.explaining import EXPLAINED, explanation, explanation_file
from tests.reporting.scenarios import SCENARIOS
from tests.reporting.shop import BOARD, Shop, arguments_for
from tests.support.checkout import checkout, edit_later
from tests.support.samples import ORDERS, REFUNDS, SALES, SAMPLES, write

FORMATS = ("text", "markdown", "mermaid")
HOSTILE = '<img src=x>|[a](//b)`@me"]-->\x1b[2J\n::error::x'


def report(guard, scenario, *options):
    """Return what `diff` prints for a scenario."""
    return guard(*arguments_for(scenario), *options).out


def assert_fits(text):
    """Assert that a report fits one screen. Only a command may be wider."""
    lines = text.splitlines()
    assert len(lines) <= 40
    assert [line for line in lines if cell_len(line) > 120 and ": dbt run " not in line] == []


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_report_is_as_expected(guard, name):
    def run(arguments):
        done = guard(*arguments)
        return done.code, done.out

    assert reports_of(name, run) == expected_file(name).read_text(encoding="utf-8")


@pytest.mark.parametrize(("suite", "scenario"), EXPLAINED, ids=[f"{suite}-{pair.name}" for suite, pair in EXPLAINED])
def test_a_recorded_pair_is_explained_as_expected(suite, scenario):
    assert explanation(suite, scenario) == explanation_file(suite, scenario).read_text(encoding="utf-8")


def test_1500_models_fit_a_screen_and_a_comment(guard):
    def scenario(state, local):
        for number in range(1500):
            name = f"{'一' * 40}_{number}_{'long' * 20}"
            state.model(name, **{f"key_{number % 50}": "a"})
            local.model(name, **{f"key_{number % 50}": "b"})
        return "--no-impact --report markdown=comment --report mermaid=graph"

    text = report(guard, scenario)
    assert_fits(text)
    assert "state:modified+ selects 1,500 models." in text
    comment = Path("comment").read_text(encoding="utf-8")
    assert len(comment) < 6000
    assert "and 30 more changes, to 900 models" in comment
    assert Path("graph").read_text(encoding="utf-8").count(":::") == 14


@pytest.mark.parametrize("count", [30, 100])
def test_one_command_refreshes_them_all_and_is_never_cut(guard, count):
    def scenario(state, local):
        for number in range(count):
            for shop, key in ((state, "id"), (local, "other")):
                changed = {"unique_key": key} if number % 2 else {"partition_by": key}
                shop.model(f"history_of_events_{number}", materialized="incremental", **changed)
        for shop in (state, local):
            shop.model("untouched", materialized="incremental")
        local.edit("model.shop.untouched", "select", "-- A comment.\nselect")
        return "--report json=plan --report markdown=comment"

    text = report(guard, scenario)
    assert_fits(text)
    arguments = guard(*arguments_for(scenario), "--format=json").json["plan"]["full_refresh_args"]
    command = shlex.join(["dbt", "run", "--full-refresh", *arguments])
    assert re.findall("dbt run .*", text) == [command]
    in_comment = re.findall("dbt run .*", Path("comment").read_text(encoding="utf-8"))
    assert in_comment == ([command] if len(command) <= 4000 else [])


def test_a_new_section_shows_in_text_and_markdown(guard, monkeypatch):
    listing = [(f"seed_{number}", "<big>") for number in range(100)]
    sections = [document.Section("Large seeds", ["Check them."], listing), document.Section("Empty")]
    monkeypatch.setattr(document, "_build_sections", lambda report: sections)
    unchanged, _ = SCENARIOS["nothing"]

    text = report(guard, unchanged)
    assert_fits(text)
    assert text.startswith("Large seeds:\nCheck them.\n  seed_0   <big>\n")
    assert "  and 70 more\n" in text
    assert "seed_99" in report(guard, unchanged, "--detail")

    comment = report(guard, unchanged, "--format=markdown")
    assert "#### Large seeds\n\nCheck them.\n\n- `seed_0`: &#60;big&#62;\n" in comment
    assert "- and 80 more\n" in comment
    assert "Empty" not in text + comment


def test_an_ignored_refresh_gives_no_command(guard):
    Path("manifest-guard.toml").write_text('[[ignore]]\nrule = "full-refresh-needed"\nreason = "Nightly."\n')
    text = report(guard, lambda state, local: local.configure(SALES, unique_key="store_id"))
    assert "dbt run" not in text
    assert text.endswith("The configuration ignores 1 finding.\n")


@pytest.mark.parametrize("options", [["--format=markdown"], ["--format=markdown", "--detail"], ["--format=mermaid"]])
def test_values_and_sql_are_withheld(guard, options):
    def scenario(state, local):
        local.configure(REFUNDS, sql_header="set key = 'hunter2'", grants={"select": ["hunter2"]})
        local.edit(ORDERS, "as amount,", "as total, 'hunter2' as key,")
        state.edit(REFUNDS, "where refunded", "where 'hunter2' > ''")
        local.edit(REFUNDS, "where refunded", "where 'hunter2' > ''")
        local.set(SALES, columns__amount__meta={"key": "hunter2"})
        state.test("accepted_values", SALES, "amount", values=["a"])
        local.test("accepted_values", SALES, "amount", values=["hunter2"])

    withheld = report(guard, scenario, *options)
    assert "fct_refunds" in withheld
    assert "hunter2" not in withheld
    assert "hunter2" in report(guard, scenario, "--format=markdown", "--show-values")


def hostile(state, local):
    """Put markup and control codes in a column, an owner, a comment, a config and a name."""
    column = HOSTILE.replace('"', '""')
    for shop in (state, local):
        shop.set(BOARD, owner__name=HOSTILE)
        shop.edit(REFUNDS, "amount", f'"{column}"')
    state.edit(ORDERS, "refunded,", f'refunded, 1 as "{column}",')
    local.edit(ORDERS, "loaded_at", f"loaded_at /* ```\n{HOSTILE} */")
    local.configure(SALES, unique_key=HOSTILE)
    local.model(HOSTILE)


@pytest.mark.parametrize("detail", [[], ["--detail"]])
def test_sql_columns_and_owners_stay_text_in_a_terminal(guard, detail):
    text = report(guard, hostile, *detail)
    assert "no longer has <img src=x>|[a](//b)" in text
    assert "(owner: <img" in text
    assert "\x1b" not in text
    assert not re.search(r"^\s*::", text, re.MULTILINE)


def test_sql_columns_and_owners_stay_text_in_markdown(guard):
    text = report(guard, hostile, "--format=markdown", "--show-values")
    prose = re.sub(r"^ *(`{3,})\w+\n.*?^ *\1$", "", text, flags=re.MULTILINE | re.DOTALL)
    assert "  ````diff" in text
    assert "no longer has <code>&#60;img" in prose
    assert "owner: &#60;img" in prose
    assert set(re.findall(r"</?([^>]*)>", prose)) == {"br", "code", "sub", "details", "summary"}
    assert not re.search(r"\x1b|@me|\]\(|\|", prose)


def test_columns_and_owners_stay_text_in_mermaid(guard):
    _, *lines = report(guard, hostile, "--format=mermaid").splitlines()
    label = r"(?:[\w .,+()/-]|#\d+;|<br>)*"
    assert [
        line for line in lines if not re.fullmatch(rf'  (n\d+\["{label}"\]:::\w+|n\d+ --> n\d+|classDef .*)', line)
    ] == []
    assert sum("breaks on #60;img" in line or "owner #60;img" in line for line in lines) == 2


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("doubt", ["stale-manifest", "state-is-target"])
@pytest.mark.parametrize("job", [[], ["--select", "state:new"]])
def test_a_doubt_never_reads_as_no_change(guard, format, doubt, job):
    checkout("clean")
    if doubt == "stale-manifest":
        edit_later("models/marts/fct_refunds.sql")
    state = "target" if doubt == "state-is-target" else SAMPLES / "clean"
    text = guard("diff", "--state", state, f"--format={format}", *job).out
    assert re.search("Unproved.* what the project changes is not known", text)
    assert not re.search("no changes|selects nothing|no breaking|no edit", text, re.IGNORECASE)


def test_a_refused_state_is_said_first_and_last(guard):
    lines = guard("diff", SAMPLES / "changed", "--state", SAMPLES / "broken", "--engine=2.0").out.splitlines()
    assert lines[0].startswith("error[state-incompatible]")
    assert any(line.startswith("state:modified would select") for line in lines)
    assert lines[-1].startswith("Unproved: dbt 2.0 cannot read the state.")


def test_a_missing_state_compares_nothing(guard):
    assert guard("diff", SAMPLES / "clean", "--state", "nowhere").out.endswith(
        "\n\nUnproved: the manifests could not be compared. 1 error.\n"
    )


def test_another_writer_is_one_line_for_each_cause(guard):
    write(Shop("v2").manifest, "state.json")
    text = guard("diff", SAMPLES / "clean", "--state", "state.json").out
    assert text.count("Remedy: write the state with the dbt that reads it.") == 1
    assert "Same: no edit was found. Compared with the state (dbt 2.0.0-alpha.4, compared by 1.12)." in text
