"""A term that names nothing must not pass in silence for an empty plan."""

import pytest

from tests.selection.test_recorded_selections import ENGINES, run, set_up
from tests.support.checkout import configure
from tests.support.samples import sample, write

DIFF = ("diff", "local.json", "--state=state", "--no-impact")
RULE = "selection-unmatched"


def warnings(**job):
    return [finding.message for finding in run(**job).findings if finding.rule == RULE]


@pytest.mark.parametrize("engine", ENGINES)
def test_each_term_that_names_nothing_is_one_warning(engine):
    set_up(engine)
    methods = ("tag", "source", "package", "group", "exposure", "test_name", "config.materialized")
    terms = ["nowhere", "models/nowhere", "nowhere.sql", *(f"{method}:nowhere" for method in methods)]
    expected = [f"the selection term '{term}' matches no enabled node" for term in terms]
    assert warnings(select=[f"+{term}+" for term in terms], exclude=terms) == expected
    assert warnings(select=["state:modified+,tag:nowhere"]) == warnings(exclude=["tag:nowhere"]) == [expected[3]]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_empty_answer_to_a_sound_term_is_normal(engine):
    set_up(engine)
    sound = ["resource_type:model,resource_type:seed", "resource_type:doc", "package:nothing-to-build", "models/marts"]
    assert warnings(select=sound) == []


def test_a_state_term_that_matches_nothing_is_normal():
    write(sample("clean"), "local.json")
    write(sample("clean"), "state/manifest.json")
    assert (run().selection, warnings()) == ([], [])


def test_v2_takes_a_misspelt_state_in_silence_and_we_do_not():
    set_up("2.0.0a4")
    assert warnings(select=["state:modifed+"]) == ["the selection term 'state:modifed' matches no enabled node"]


def test_only_the_selector_in_use_is_judged():
    set_up("1.12", selectors="selectors: [{name: ci, definition: 'tag:a'}, {name: other, definition: 'tag:b'}]")
    assert warnings(selector="ci") == ["the selection term 'tag:a' matches no enabled node"]


@pytest.mark.parametrize("format", ["args", "selector"])
def test_the_warning_is_on_standard_error_when_dbt_reads_standard_output(guard, format):
    set_up("1.12")
    done = guard(*DIFF, "--select", '"state:modified+"', f"--format={format}")
    assert (done.code, RULE in done.out) == (0, False)
    assert f"""warning[{RULE}]: the selection term '"state:modified+"' matches""" in done.err
    configure(f'[severity]\n{RULE} = "off"')
    assert guard(*DIFF, "--select=tag:nowhere", f"--format={format}").err == ""


@pytest.mark.parametrize("format", ["text", "markdown", "github"])
def test_a_report_for_people_holds_it(guard, format):
    set_up("1.12")
    done = guard(*DIFF, "--select", "'state:modified+'", f"--format={format}", "--report=args=args.txt", "--strict")
    assert (done.code, done.err, "matches no enabled node" in done.out) == (1, "", True)


@pytest.mark.parametrize(
    "line", ["""select = '"state:modified+"'""", "select = '--select a'", """exclude = ["'a b'"]"""]
)
def test_a_command_line_pasted_into_the_configuration_is_refused(guard, line):
    set_up("1.12")
    configure(line)
    done = guard(*DIFF, "--format=args")
    assert (done.code, done.out, "no shell reads this" in done.err) == (2, "--select\nstate:modified+\n", True)
