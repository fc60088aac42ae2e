"""`.env` as each engine reads it. tests/differential/env_file.py records the answers of 2.0.0a4."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manifest_guard.commands.flags import resolve_flags
from manifest_guard.engines.v2_env_file import read_as_v2
from tests.differential.env_file import SHELL, generated, our_variables, real_variables, recorded
from tests.support.checkout import checkout, configure, report
from tests.support.samples import sample, write

CUT = "env-file-cut-short"
MODIFIED = ("--", "build", "--select", "state:modified+")
# 2.0.0a4 reads nothing after any of these.
BAD_LINES = {
    b"ROLE=hunter2 Team": "a space outside quotes",
    rb"KEY=C:\Users\hunter2.p8": "a backslash",
    b"WORD=hunter2's": "a quote that is never closed",
    b'WORD="$hunter2"': "right after a $NAME",
    b"WORD=${hunter2": "a ${ that is never closed",
    b"MY-KEY=hunter2": "no NAME=",
    b"hunter2": "no NAME=",
    b"# hunter2 caf\xe9": "not UTF-8",
}


def write_env_file(content):
    """Write these bytes as `.env` in the working folder."""
    Path(".env").write_bytes(content)


def test_the_variables_are_those_that_the_engine_had(monkeypatch):
    for name, value in SHELL.items():
        monkeypatch.setenv(name, value)
    answers = recorded()
    assert [content for content, found in answers if our_variables(content) != found] == []
    for content, found in answers[:150]:
        write_env_file(content)
        result = resolve_flags("2.0.0a4", ["parse"])
        assert (result.flags["target_path"].value.name == "built") == ("DBT_TARGET_PATH" in found), content
        if b"\nDBT_TARGET_PATH" in content and "DBT_TARGET_PATH" not in found:
            assert CUT in [finding.rule for finding in result.findings], content


@pytest.mark.live
def test_fresh_files_on_the_real_engine():
    files = [generated(f"live/{number}") for number in range(30)] + [line + b"\nLAST=1\n" for line in BAD_LINES]
    assert [content for content in files if our_variables(content) != real_variables(content)] == []


TEXT = st.text(st.sampled_from("ab_ \t\n#$'\"\\{}=é"), max_size=12)


@given(st.lists(st.tuples(st.sampled_from("ABC"), TEXT)), st.sampled_from(["\n", "\r\n", " # it's\n"]))
def test_any_value_can_be_written_in_double_quotes_and_the_first_wins(pairs, ending):
    escapes = str.maketrans({sign: f"\\{sign}" for sign in '\\"$'})
    text = "".join(f'{name}="{value.translate(escapes)}"{ending}' for name, value in pairs)
    assert read_as_v2(text.encode(), {}) == (dict(reversed(pairs)), None, "")


@given(st.integers().map(generated) | st.binary(max_size=20), st.sampled_from(sorted(BAD_LINES)))
def test_a_bad_line_keeps_what_is_above_it_and_loses_what_is_below(above, line):
    before = read_as_v2(above + b"\n", {})
    after = read_as_v2(above + b"\n" + line + b"\nBELOW=1\n", {})
    assert before.variables.items() <= after.variables.items()
    if before.stop_line is None:
        assert (after.variables, after.stop_line) == (before.variables, above.count(b"\n") + 2)


@pytest.mark.parametrize("line", BAD_LINES)
def test_flags_and_check_lose_the_state_as_v2_does(guard, line):
    checkout("v2")
    write(sample("v2"), "prod/manifest.json")
    write_env_file(b"A=1\n" + line + b"\nDBT_STATE=prod\n")
    flags, check = guard("flags", "--engine=2.0.0a4", "--format=json", *MODIFIED), guard("check", "--format=json")
    assert flags.json["flags"]["state"]["value"] is None
    [manifest] = check.json["manifests"]
    for findings in (flags.json["findings"], manifest["findings"]):
        [finding] = (finding for finding in findings if finding["rule"] == CUT)
        assert finding["severity"] == "warning"
        assert all(words in finding["message"] for words in ("at line 2", BAD_LINES[line], "DBT_STATE (line 3)"))
    assert "hunter2" not in flags.out + flags.err + check.out + check.err


def test_a_variable_between_two_apostrophes_is_lost_too(guard):
    write_env_file(b"A=it's\nDBT_STATE=prod\nB=it's\n")
    assert "never sets DBT_STATE (line 2): a quote" in guard("flags", "--engine=2.0.0a4").out


def test_diff_warns_too(guard):
    checkout("v2")
    write(sample("v2"), "prod/manifest.json")
    write_env_file(b"DBT_STATE=prod\nROLE=Data Team\nDBT_INDIRECT_SELECTION=cautious\n")
    run = guard("diff", "--format=args")
    assert run.code == 0
    assert f"warning[{CUT}]" in run.err
    assert "DBT_INDIRECT_SELECTION (line 3)" in run.err


def test_diff_says_why_it_has_no_state(guard):
    checkout("v2")
    write_env_file(b"ROLE=hunter2 Team\nDBT_STATE=prod\n")
    run = guard("diff", "--format=args")
    assert (run.code, run.out, "hunter2" in run.err) == (2, "--select\nstate:modified+\n", False)
    assert "never sets DBT_STATE (line 2)" in " ".join(run.err.split())


def test_a_team_on_v1_hears_only_of_flags_that_v2_would_lose(guard):
    checkout()
    write(sample("clean"), "prod/manifest.json")
    write_env_file(b"ROLE=Data Team\nDBT_PASSWORD=hunter2\n")
    assert report(guard) == (0, [])
    write_env_file(b"ROLE=Data Team\nDBT_STATE=prod\n")
    assert report(guard) == (0, [(CUT, "warning", 1)])
    assert report(guard, "--engine=1.12") == (0, [])


@pytest.mark.parametrize(
    ("engine", "content"), [("1.12", b"# caf\xe9\n"), ("1.12", b"A=a\0b\n"), ("2.0.0a4", b"A=a\0b\n")]
)
def test_a_file_that_crashes_dbt_is_an_error(guard, engine, content):
    write_env_file(content)
    run = guard("flags", f"--engine={engine}")
    assert (run.code, "crashes as it starts" in run.out) == (1, True)


@pytest.mark.parametrize("engine", ["1.12", "2.0.0a4"])
@pytest.mark.parametrize("format", ["text", "json"])
def test_a_value_that_is_refused_or_overridden_is_not_printed(guard, engine, format):
    write_env_file(b"WORD=hunter2\nDBT_DEFER=${WORD}\nDBT_STATE=${WORD}\nDBT_INDIRECT_SELECTION=${WORD}\n")
    arguments = ("build", "--state=prod", "--indirect-selection=eager")
    run = guard("flags", f"--engine={engine}", f"--format={format}", "--", *arguments)
    assert "DBT_DEFER in .env is not a boolean" in run.out
    assert "hunter2" not in run.out


@pytest.mark.parametrize(("name", "state"), [("clean", "other"), ("broken", "prod"), ("v2", "prod")])
def test_the_configured_state_yields_only_to_one_that_the_writer_will_see(guard, name, state):
    checkout(name)
    configure('state = "prod"')
    write_env_file(b"ROLE=Data Team\nDBT_STATE=other\n")
    assert Path(guard("check", "--format=json").json["manifests"][-1]["path"]).name == state


@pytest.mark.parametrize("engine", ["1.12", "2.0"])
@pytest.mark.parametrize(("lines", "code"), [(23, 0), (24, 2), (200, 2)])
def test_references_cannot_fill_the_memory(guard, engine, lines, code):
    Path(".env").write_text("A0=x\n" + "".join(f"A{n + 1}=${{A{n}}}${{A{n}}}\n" for n in range(lines - 1)))
    run = guard("flags", "--engine", engine)
    assert (run.code, "limit of 16,000,000 characters" in run.err) == (code, code == 2)
