"""`fix`."""

import json
import stat
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import mill_project as mill
from tests.support.mill_project import SACKS, edit
from tests.support.samples import write

PROJECT_FILE = Path("dbt_project.yml")
SHARED_FIXTURES = [HealthCheck.function_scoped_fixture]


def one_model(config, section="nodes", unique_id=SACKS, **fields):
    """A manifest with one entry, which sets only `config`, in a project that has only that model."""
    manifest = json.loads(mill.MANIFEST.read_text())
    entry = manifest[section][unique_id]
    for key in ("static_analysis", "labels", "lookback", "batch_size", "incremental_predicates", "python_version"):
        entry["config"].pop(key, None)
    entry["config"] |= config
    entry |= {"columns": {}, "patch_path": None} | fields
    manifest |= {name: {} for name, entries in manifest.items() if name != "metadata"} | {section: {unique_id: entry}}
    write(manifest, "target/manifest.json")
    Path("models").mkdir(exist_ok=True)
    Path("models/sacks.sql").write_text("select 1")
    PROJECT_FILE.write_text("name: mill\n")


def project_with(key, typed):
    one_model({key: yaml.safe_load(typed)})
    PROJECT_FILE.write_text(f"name: mill\nmodels:\n  +{key}: {typed}\n")


def test_it_changes_the_marked_lines_and_a_second_run_changes_nothing(guard):
    mill.install()
    before = mill.files()
    run = guard("fix")
    after = mill.files()
    changed = {
        (name, number)
        for name in before
        for number, (old, new) in enumerate(zip(before[name].splitlines(), after[name].splitlines(), strict=True), 1)
        if old != new
    }
    assert (run.code, changed) == (0, mill.marked_lines())
    assert b"dbt.config(materialized=\"table\", static_analysis='off')" in after["models/in_python.py"]
    assert b"\"{{ var('unset', 'off') }}\"" in after["dbt_project.yml"]
    assert b"{% docs loaves %}" in after["models/docs.md"]
    assert "The manifest is stale" in guard("fix").out
    assert mill.files() == after


def test_diff_writes_nothing(guard):
    project_with("static_analysis", "off")
    before = mill.files()
    run = guard("fix", "--diff")
    assert run.out.startswith("dbt_project.yml:3\n-  +static_analysis: off\n+  +static_analysis: 'off'\n")
    assert (run.code, mill.files()) == (0, before)


@pytest.mark.parametrize(
    ("key", "typed", "corrected"),
    [
        ("static_analysis", "false", "'off'"),
        ("static_analysis", "On", "'on'"),
        ("static_analysis", '"OFF"', '"off"'),
        ("static_analysis", "Strict", "strict"),
        ("event_time", "no", "'no'"),
        ("target_lag", "060", "'060'"),
        ("python_version", "3.10", "'3.10'"),
        ("lookback", "'3'", "3"),
        ("buckets", "[8]", "8"),
        ("persist_docs", '{relation: "True", columns: 1}', "{relation: true, columns: true}"),
        ("labels", "{pii: yes, public: false}", "{pii: 'yes', public: 'false'}"),
        ("incremental_predicates", "it's > 0, or", "['it''s > 0, or']"),
        ("tags", "[on, call]", "['on', call]"),
    ],
)
def test_a_value_with_one_right_answer(guard, key, typed, corrected):
    project_with(key, typed)
    for _ in range(2):
        assert guard("fix", "--engine", "2.0.0a4").code == 0
        assert PROJECT_FILE.read_text().endswith(f"+{key}: {corrected}\n")


@pytest.mark.parametrize(
    ("key", "typed", "choices"),
    [
        ("batch_size", "hourly", "'hour'"),
        ("event_time", "false", "Remove it to leave event_time unset"),
        ("merge_update_columns", "no", "Remove it to leave merge_update_columns unset"),
        ("tblproperties", "[a]", "Write a mapping"),
        ("static_analysis", "!!bool off", "Write 'off'."),
        ("incremental_predicates", "|\n    id > 0\n", "Write ["),
    ],
)
def test_an_unclear_value_is_left_with_its_choices(guard, key, typed, choices):
    project_with(key, typed)
    before = mill.files()
    run = guard("fix", "--engine", "2.0.0a4")
    assert (run.code, mill.files()) == (1, before)
    assert choices in run.out


def test_an_anchor_that_another_key_uses_keeps_its_type(guard):
    one_model({"static_analysis": False})
    PROJECT_FILE.write_text("name: mill\nmodels:\n  +transient: &no off\n  +static_analysis: *no\n")
    assert guard("fix").code == 0
    assert PROJECT_FILE.read_text().endswith("  +transient: &no off\n  +static_analysis: 'off'\n")

    PROJECT_FILE.write_text(shared := "name: mill\nmodels:\n  +static_analysis: &no off\n  +transient: *no\n")
    assert "also gives the value of transient" in guard("fix").out
    assert PROJECT_FILE.read_text() == shared


def test_a_key_is_never_renamed_through_an_anchor(guard):
    one_model({"static_analysis": False})
    PROJECT_FILE.write_text("name: mill\nvars: {&no off: 1}\nmodels:\n  +static_analysis: *no\n")
    assert guard("fix").code == 0
    assert PROJECT_FILE.read_text() == "name: mill\nvars: {&no off: 1}\nmodels:\n  +static_analysis: 'off'\n"


def test_a_var_that_other_code_reads_keeps_its_type(guard):
    mill.install()
    edit("models/sacks.sql", "select", "{% if var('in_sql') %}{% endif %}select")
    run = guard("fix")
    assert "models/sacks.sql also reads the var in_sql" in run.out
    assert "  in_sql: off  #" in PROJECT_FILE.read_text()
    assert run.code == 1


def test_a_unit_tests_versions_stay_as_the_model_has_them(guard):
    one_model({}, "unit_tests", "unit_test.mill.sacks.by_itself", versions={"include": [1], "exclude": None})
    text = "unit_tests:\n  - {name: by_itself, model: sacks, versions: {include: [1]}}\n"
    Path("models/properties.yml").write_text(text)
    assert "quote both, or neither" in guard("fix", "--engine", "2.0.0a4").out
    assert Path("models/properties.yml").read_text() == text


def test_an_installed_package_gets_an_override(guard):
    one_model({"labels": {"team": "a", "pii": True}}, package_name="flour", fqn=["flour", "sacks"])
    Path("dbt_packages/flour/models").mkdir(parents=True)
    Path("dbt_packages/flour/models/sacks.sql").write_text("select 1")
    Path("dbt_packages/flour/dbt_project.yml").write_text("name: flour\nmodels:\n  +labels: {team: a, pii: yes}\n")
    before = mill.files()
    run = guard("fix")
    assert (run.code, mill.files()) == (1, before)
    override = "".join(line[5:] for line in run.out.splitlines(keepends=True) if line.startswith("     "))
    assert yaml.safe_load(override) == {"models": {"flour": {"sacks": {"+labels": {"team": "a", "pii": "yes"}}}}}


def test_a_link_out_of_the_project_is_left_alone(guard, tmp_path_factory):
    one_model({"static_analysis": False})
    outside = tmp_path_factory.mktemp("elsewhere") / "sacks.sql"
    outside.write_text("{{ config(static_analysis=false) }}")
    Path("models/sacks.sql").unlink()
    Path("models/sacks.sql").symlink_to(outside)
    assert "outside the project" in guard("fix").out
    assert outside.read_text() == "{{ config(static_analysis=false) }}"


def test_the_file_mode_stays(guard):
    project_with("static_analysis", "off")
    PROJECT_FILE.chmod(0o640)
    guard("fix")
    assert "'off'" in PROJECT_FILE.read_text()
    assert stat.S_IMODE(PROJECT_FILE.stat().st_mode) == 0o640


def test_what_the_configuration_ignores_is_not_changed(guard):
    project_with("static_analysis", "off")
    Path("manifest-guard.toml").write_text('[[ignore]]\nnodes = ["sacks"]\n')
    assert guard("fix").out == "Nothing to fix.\n"


def test_it_needs_the_manifests_own_project(guard):
    project_with("static_analysis", "off")
    edit(PROJECT_FILE, "mill", "bakery")
    assert "of a project called mill" in guard("fix").err
    PROJECT_FILE.unlink()
    run = guard("fix", "target")
    assert run.code == 2
    assert "--project-dir" in run.err


# In each layout, @ is the value, ~ a place for a comment, and % a place for text.
LAYOUTS = [
    "models:~\n  mill:~\n    +meta: {note: %}~\n    +static_analysis: @~\n",
    "models: {+meta: {note: %}, mill: {sacks: {+static_analysis:   @, +alias: off}}}~\n",
    "x-base: &base~\n  +meta: {note: %, off: off}\n  +static_analysis: @~\nmodels:\n  <<: [*base]~\n",
    "anchors: [%, &value @, off]~\nmodels:\n  +static_analysis: *value~\n",
    "models:\n  +static_analysis: off~\n  mill:\n    note: %\n    static_analysis: &unused~\n       @\n",
    'models: {~\n\t"+meta": {"note": %},\n\t"+static_analysis":\t@\n}',
]
TEXT = st.text("ab #:'\"&*{}[],off\u00e9\u4e2d\U0001f33e\u0301\t", max_size=12)


@settings(max_examples=120, suppress_health_check=SHARED_FIXTURES)
@given(
    layout=st.sampled_from(LAYOUTS),
    value=st.sampled_from(["off", "Off", "OFF", "no", "false", "FALSE"]),
    comments=st.lists(st.one_of(st.just(""), TEXT.map("  # {}".format)), min_size=4, max_size=4),
    note=TEXT,
    start=st.sampled_from(["", "\ufeff", "---\n", "\ufeff# +static_analysis: off \U0001f33e\n\n"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_nothing_changes_but_the_value(guard, layout, value, comments, note, start, line_end):
    text = layout.replace("%", json.dumps(note, ensure_ascii=False))
    for comment in comments:
        text = text.replace("~", comment, 1)
    text = f"{start}name: mill\n{text}".replace("\n", line_end)
    if not PROJECT_FILE.exists():
        one_model({"static_analysis": False})
    PROJECT_FILE.write_bytes(text.replace("@", value).encode())
    for _ in range(2):
        assert guard("fix", "--engine", "2.0.0a4").code == 0
        assert PROJECT_FILE.read_bytes() == text.replace("@", "'off'").encode()
