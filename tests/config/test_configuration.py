import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manifest_guard import GuardError
from manifest_guard.config.keys import parse_configuration
from tests.support.checkout import TYPO, breaking_pair, checkout, configure, report, with_typo
from tests.support.samples import SALES, SAMPLES, STORES, sample, write


def loads(guard, *arguments):
    return [manifest["loads"] for manifest in guard("check", *arguments, "--format=json").json["manifests"]]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("manifest-guard.toml", 'engines = ["1.10"]'),
        ("manifest-guard.toml", '\ufeff# café\r\n\tengines = "1.10"\r\n'),
        ("manifest-guard.toml", '[tool.manifest-guard]\nengines = ["1.10"]'),
        ("pyproject.toml", '[project]\nname = "x"\n[tool.manifest-guard]\nengines = ["1.10"]'),
    ],
)
def test_engines_come_from_the_file(guard, file, text):
    checkout("broken")
    configure(text, file)
    assert loads(guard) == [{"1.10": True}]
    assert loads(guard, "--engine=2.0") == [{"2.0": False}]


def test_the_nearest_file_wins_and_the_search_stays_in_the_repository(guard):
    checkout(folder="dbt")
    configure('engines = ["1.11"]')
    configure('[project]\ndependencies = ["manifest-guard"]', "dbt/pyproject.toml")
    assert loads(guard, "dbt/target") == [{"1.11": True}]
    Path("dbt/.git").mkdir()
    assert loads(guard, "dbt/target") == [{"1.12": True, "2.0": True}]
    configure('engines = ["2.0"]', "dbt/manifest-guard.toml")
    assert loads(guard, "dbt/target") == [{"2.0": True}]
    assert loads(guard, "dbt/target", "--config-file=manifest-guard.toml") == [{"1.11": True}]


def test_state_is_relative_to_the_file_and_yields_to_the_environment(guard, monkeypatch):
    checkout(folder="dbt")
    for folder in ("prod", "other"):
        write(sample("clean"), f"{folder}/manifest.json")
    configure('state = "prod"')
    monkeypatch.setenv("DBT_DEFER", "true")
    here = Path.cwd()
    monkeypatch.chdir("dbt")

    def state():
        return Path(guard("check", "--format=json").json["manifests"][1]["path"]).resolve().parent

    assert state() == here / "prod"
    monkeypatch.setenv("DBT_STATE", str(here / "other"))
    assert state() == here / "other"


def test_the_project_that_the_environment_names_brings_its_configuration(guard, monkeypatch):
    checkout(folder="dbt")
    configure('engines = ["1.11"]', "dbt/manifest-guard.toml")
    monkeypatch.setenv("DBT_PROJECT_DIR", "dbt")
    assert loads(guard) == [{"1.11": True}]


def test_each_project_has_its_own_settings(guard):
    checkout("broken", "dbt/old")
    checkout("clean", "dbt/new", with_typo())
    configure('engines = ["2.0"]\n[projects."dbt/old"]\nengines = ["1.10"]\n[projects."dbt/new"]\nstrict = true')
    assert loads(guard) == [{"1.10": True}, {"2.0": True}]
    assert loads(guard, "dbt/new/target", "dbt/old/target") == [{"2.0": True}, {"1.10": True}]
    assert [guard("check", f"--project-dir=dbt/{name}").code for name in ("old", "new")] == [0, 1]
    assert "Add --project-dir with dbt/old or dbt/new" in guard("diff").err


def test_a_project_in_a_subfolder_is_suggested(guard):
    checkout(folder="analytics/dbt")
    run = guard("check")
    assert run.code == 2
    assert "--project-dir analytics/dbt" in run.err
    configure('projects = ["analytics/dbt"]')
    assert guard("check").code == 0


def test_strict_fails_on_warnings_and_leaves_them_warnings(guard):
    checkout(edit=with_typo())
    warning = [(TYPO, "warning", 1)]
    assert report(guard) == (0, warning)
    assert report(guard, "--strict") == (1, warning)
    configure("strict = true")
    assert report(guard) == (1, warning)
    assert report(guard, "--no-strict") == (0, warning)


@pytest.mark.parametrize(
    ("text", "code", "left"),
    [
        (f'[severity]\n{TYPO} = "error"', 1, [(TYPO, "error", 2)]),
        (f'strict = true\n[severity]\n{TYPO} = "note"', 0, [(TYPO, "note", 2)]),
        (f'[severity]\n{TYPO} = "off"', 0, []),
        (f'[[ignore]]\nrule = "{TYPO}"\nreason = "Later."', 0, []),
        (f'[[ignore]]\nrule = "{TYPO}"\nnodes = ["{SALES}"]', 0, [(TYPO, "warning", 1)]),
        ('[[ignore]]\nrule = "unknown-*"\nnodes = ["dim_*"]', 0, [(TYPO, "warning", 1)]),
        ('[[ignore]]\nnodes = ["models/marts/*"]', 0, []),
        ('[[ignore]]\nnodes = ["fct"]', 0, [(TYPO, "warning", 2)]),
        ('[[ignore]]\nrule = "config-type"\nnodes = ["*"]', 0, [(TYPO, "warning", 2)]),
    ],
)
@pytest.mark.parametrize("separator", ["/", "\\"])
def test_severities_and_ignores(guard, text, code, left, separator):
    manifest = sample("clean")
    with_typo(SALES, STORES)(manifest)
    for node in manifest["nodes"].values():
        node["original_file_path"] = node["original_file_path"].replace("/", separator)
    configure(text)
    assert report(guard, write(manifest)) == (code, left)


@pytest.mark.parametrize("text", ['[severity]\nconfig-type = "off"', '[[ignore]]\nnodes = ["*"]'])
def test_an_ignored_refusal_still_shows(guard, text):
    configure(text)
    assert report(guard, SAMPLES / "broken") == (0, [("config-type", "note", 3)])
    assert loads(guard, SAMPLES / "broken") == [{"1.10": True, "2.0": False}]


def test_nothing_lets_a_corrupt_file_pass(guard):
    Path("manifest.json").write_text('{"nodes": {')
    configure('[[ignore]]\nrule = "*"')
    assert report(guard, "manifest.json") == (1, [("file-corrupt", "error", 1)])


def test_one_breaking_change_can_be_accepted(guard):
    accept = '[[ignore]]\nrule = "breaking-change"\nnodes = ["dim_stores"]\nmessage = "*: column a removed"'

    def outcome(*removed):
        run = guard("diff", breaking_pair(*removed), "--format=json")
        return run.code, [finding["rule"] for finding in run.json["findings"]], len(run.json["breaking"])

    configure('state = "prod"\nfail-on = "breaking"\n[severity]\nbreaking-change = "off"')
    assert outcome("a") == (1, ["breaking-change"], 1)
    configure(f'state = "prod"\nfail-on = "breaking"\n{accept}')
    assert outcome("a") == (0, [], 1)
    assert "The configuration ignores 1 finding." in guard("diff", "manifest.json").out
    assert outcome("a", "b")[0] == 1
    assert outcome() == (0, ["ignore-unused"], 0)


def test_diff_is_strict_only_when_asked(guard):
    configure("strict = true")
    pair = (breaking_pair("a"), "--state=prod")
    assert (guard("diff", *pair).code, guard("diff", *pair, "--strict").code) == (0, 1)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('engine = ["1.10"]', "unknown key 'engine'. Did you mean 'engines'?"),
        ('max_state_age = "1d"', "Did you mean 'max-state-age'?"),
        ("zzz = 1", "Use engines, state,"),
        ("engines = [1.10]", "TOML reads 1.10 as the number 1.1"),
        ("engines = []", "engines: is empty"),
        ('engines = ["latest"]', "engines: 'latest' is neither"),
        ('strict = "yes"', "strict: takes true or false"),
        ('fail-on = "break"', "Did you mean 'breaking'?"),
        ('max-state-age = "soon"', "is not an age"),
        ('state = "s3://bucket/prod"', "state: takes a local path"),
        ('[severity]\nconfig-typ = "off"', "severity: unknown rule 'config-typ'. Did you mean 'config-type'?"),
        ('[severity]\nconfig-type = "warn"', "Did you mean 'warning'?"),
        ('[severity]\nfile-corrupt = "off"', "never passes"),
        ('[ignore]\nrule = "config-type"', "write [[ignore]]"),
        ('[[ignore]]\nnode = "x"', "ignore: entry 1: unknown key 'node'. Did you mean 'nodes'?"),
        ('[[ignore]]\nreason = "x"', "needs a rule, nodes, or both"),
        ('projects = ["nowhere"]', "projects: nowhere: no dbt_project.yml"),
        ("[tool.manifest_guard]", "Did you mean [tool.manifest-guard]?"),
        ("strict = true\n[tool.manifest-guard.severity]", "leave out that prefix"),
        ("strict = ", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
    ],
)
def test_a_mistake_stops_the_run_and_is_named(guard, text, complaint):
    configure(text)
    run = guard("check", SAMPLES / "clean")
    assert (run.code, run.out) == (2, "")
    assert "manifest-guard.toml: " in run.err
    assert complaint in run.err


def test_a_file_that_cannot_be_read_is_named(guard):
    Path("manifest-guard.toml").write_text("strict = true", encoding="utf-16")
    assert "not UTF-8" in guard("check", SAMPLES / "clean").err
    assert "cannot read gone.toml" in guard("check", SAMPLES / "clean", "--config-file=gone.toml").err


KEYS = ["engines", "state", "strict", "baseline", "severity", "ignore", "projects", "rule", "nodes", "config-type"]
WORDS = st.sampled_from([*KEYS, "off", "1.10", "", "\0", "x" * 300, "."])
VALUES = st.recursive(
    WORDS | st.booleans() | st.floats() | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=1))
def test_any_table_is_read_or_refused_by_its_key(table):
    try:
        parse_configuration(table, SAMPLES)
    except GuardError as error:
        assert next(iter(table)) in str(error)


def test_no_parser_is_loaded_when_there_is_no_configuration():
    configure('[project]\nname = "x"', "pyproject.toml")
    code = "import sys, manifest_guard as m; m.check(sys.argv[1]); print({'tomllib', 'tomli'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, SAMPLES / "clean"], text=True) == "set()\n"
