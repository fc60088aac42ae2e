"""The line that `check` gives for a value."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from manifest_guard.findings import Occurrence, origin_of
from manifest_guard.project.causes import Locator
from tests.support import mill_project as mill
from tests.support.mill_project import edit, place, refusals
from tests.support.samples import PROJECT, SALES, SAMPLES, sample, write

PROPERTIES = "models/properties.yml"


@pytest.fixture(autouse=True)
def project(isolated):
    mill.install()


def about(guard, name):
    """The one finding on the static_analysis of the node with that name."""
    [finding] = [
        finding
        for finding in refusals(guard)
        if any(path[1].endswith(f".{name}") and path[-1] == "static_analysis" for path in finding["paths"])
    ]
    return finding


def rewrite_manifest(change):
    manifest = json.loads(Path("target/manifest.json").read_text())
    change(manifest)
    write(manifest, "target/manifest.json")


def test_each_line_that_causes_a_fault_is_one_finding(guard):
    places = [place(finding) for finding in refusals(guard)]
    assert sorted(places) == sorted(mill.marked_lines())


def test_a_line_that_reaches_several_nodes_counts_them(guard):
    finding = about(guard, "one")
    assert finding["count"] == 2
    assert finding["source"] == {"file": "dbt_project.yml", "line": 16, "column": 25}
    assert "`manifest-guard fix` corrects it." in finding["help"]


@pytest.mark.parametrize("name", ["broken", "broken-1.12"])
def test_the_terminal_marks_the_value(guard, name):
    out = guard("check", SAMPLES / name, "--project-dir", PROJECT).out
    assert "  --> dbt_project.yml:11:25\n11 |       +static_analysis: off\n   |                         ^^^\n" in out


@pytest.mark.parametrize(
    "saved",
    [lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"\n", b"\r\n"), lambda data: data.rstrip()],
    ids=["byte-order mark", "CRLF", "no last line end"],
)
def test_how_a_file_was_saved_moves_no_position(guard, saved):
    before = [finding["source"] for finding in refusals(guard)]
    for name, data in mill.files().items():
        Path(name).write_bytes(saved(data))
    assert [finding["source"] for finding in refusals(guard)] == before


def test_windows_paths_in_the_manifest(guard):
    def backslashes(manifest):
        for entry in (entry for section in ("nodes", "sources", "docs") for entry in manifest[section].values()):
            for key in ("original_file_path", "patch_path"):
                entry[key] = entry.get(key) and entry[key].replace("models/", "models\\")

    rewrite_manifest(backslashes)
    assert {place(finding) for finding in refusals(guard)} == mill.marked_lines()


@pytest.mark.parametrize(
    ("file", "old", "new", "name", "says"),
    [
        (PROPERTIES, "static_analysis: off", "static_analysis: 'off'", "in_properties", "properties.yml:7 now sets"),
        ("models/bare/bare.sql", "select", "{{ config(static_analysis='strict') }}", "bare", "bare.sql:1 now sets"),
        ("dbt_project.yml", "in_sql: off", "in_sql: baseline", "by_sql_var", "dbt_project.yml:8 now sets"),
        ("dbt_project.yml", "seeds:\n  +static_analysis: off", "", "grains", "no line sets static_analysis"),
        (PROPERTIES, "my_own_name", "renamed", "3239c6db1f", "no longer has the test my_own_name"),
    ],
)
def test_a_project_that_has_moved_on_gives_no_line(guard, file, old, new, name, says):
    edit(file, old, new)
    finding = about(guard, name)
    assert finding["source"] is None
    assert "The manifest is stale" in finding["help"]
    assert says in finding["help"]


def test_a_deleted_model_is_stale_and_its_neighbour_is_not(guard):
    Path("models/plus/one.sql").unlink()
    assert "models/plus/one.sql is gone" in about(guard, "one")["help"]
    assert place(about(guard, "two")) == ("dbt_project.yml", 16)


def test_a_config_under_an_if_gives_both_lines_and_points_at_neither(guard):
    edit("models/bare/bare.sql", "select", "{% if target.name == 'ci' %}{{ config(static_analysis=false) }}{% endif %}")
    finding = about(guard, "bare")
    assert finding["source"] is None
    assert "models/bare/bare.sql:1 or dbt_project.yml:22" in finding["help"]


@pytest.mark.parametrize(
    "code",
    [
        "{% if target.name == 'ci' %}{{ config(static_analysis='strict') }}{% endif %}",
        "{% raw %}{{ config(static_analysis='strict') }}{% endraw %}",
        "{{ other.config(static_analysis='strict') }} {{ config.get('static_analysis') }}",
        "config(static_analysis='strict')",
    ],
)
def test_code_that_did_not_set_the_value_is_passed_over(guard, code):
    edit("models/bare/bare.sql", "select", code)
    assert place(about(guard, "bare")) == ("dbt_project.yml", 22)


@pytest.mark.parametrize(
    ("value", "says"),
    [
        ("\"{{ env_var('CHECKED') | as_bool }}\"", "Jinja computes this value"),
        ("\"{{ var('given') }}\"", "came from --vars"),
        ("\"{{ env_var('CHECKED') }}\"", "set CHECKED to"),
    ],
)
def test_a_value_from_outside_points_at_the_expression(guard, value, says):
    edit("dbt_project.yml", "static_analysis: OFF", f"static_analysis: {value}")
    finding = about(guard, "bare")
    assert finding["source"] == {"file": "dbt_project.yml", "line": 22, "column": 24}
    assert says in finding["help"]
    assert "corrects it" not in finding["help"]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"models:\n  - static_analysis: [\n", "models/properties.yml:3 is not valid YAML"),
        ("static_analysis: \xe9".encode("latin-1"), "is not UTF-8"),
        (b"static_analysis: " + b"[" * 120 + b"]" * 120, "nested deeper than the limit"),
        (b"a: &x 1\nstatic_analysis: &x off\n", ":2 is not valid YAML: &x is defined twice"),
        (b"static_analysis: off\n---\na: 1\n", ":2 is not valid YAML: a second document"),
    ],
    ids=["syntax", "encoding", "depth", "anchor", "documents"],
)
def test_a_file_that_cannot_be_read_is_named(guard, content, says):
    Path(PROPERTIES).write_bytes(content)
    finding = about(guard, "in_properties")
    assert finding["source"] is None
    assert says in finding["help"]


def test_unquoted_jinja_which_v2_takes_does_not_hide_the_line(guard):
    edit(PROPERTIES, "anchors:\n", "anchors:\n  - {{ env_var('HOME') }}\n")
    assert place(about(guard, "in_properties")) == (PROPERTIES, 7 + 1)


def test_aliases_are_not_expanded(guard):
    layers = "".join(f"  - &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(30))
    edit(PROPERTIES, "anchors:\n", f"anchors:\n  - &l0 x\n{layers}")
    edit(PROPERTIES, "values: [3]", "values: *l30")
    assert place(about(guard, "in_properties")) == (PROPERTIES, 7 + 31)


def test_another_projects_files_are_not_used(guard):
    edit("dbt_project.yml", "name: mill", "name: bakery")
    assert [finding["source"] for finding in refusals(guard) if finding["source"]] == []


def test_the_root_project_is_found_without_the_package_that_it_overrides(guard):
    shutil.rmtree("installed")
    assert place(about(guard, "overridden")) == ("dbt_project.yml", 35)
    edit("dbt_project.yml", "  flour:", "  rye:")
    edit("dbt_project.yml", "  +static_analysis: strict\n", "")
    assert "Run `dbt deps`" in about(guard, "overridden")["help"]


def test_other_families_land_on_their_line(guard):
    code = "{{ config(materialized='incremental', on_schema_change='append') }}\nselect 1 as id"
    branch = "{# is_incremental #}\nselect 1 {% if is_incremental() %} where true {% endif %}"
    Path("models/plus/one.sql").write_text(code)
    Path("models/plus/two.sql").write_text(branch)

    def parse(manifest):
        manifest["nodes"]["model.mill.one"]["config"] |= {"materialized": "incremental", "on_schema_change": "append"}
        manifest["nodes"]["model.mill.two"]["raw_code"] = branch

    rewrite_manifest(parse)
    sources = {
        item["rule"]: item["source"] for item in guard("check", "--format", "json").json["manifests"][0]["findings"]
    }
    assert sources["unknown-on-schema-change"] == {"file": "models/plus/one.sql", "line": 1, "column": 56}
    assert sources["unused-is-incremental"] == {"file": "models/plus/two.sql", "line": 2, "column": 16}


@pytest.mark.parametrize(
    ("key", "expected"),
    [("group", ("models/marts/marts.yml", 9)), ("materialized", ("models/marts/fct_sales.sql", 1)), ("alias", None)],
)
def test_the_source_of_one_config(key, expected):
    manifest = sample("broken")
    node = manifest["nodes"][SALES]
    occurrence = Occurrence(("nodes", SALES, "config", key), node["config"][key], origin_of(node))
    source = Locator(PROJECT, manifest["metadata"]).find_source(occurrence)
    assert (source and source[:2]) == expected


def test_yaml_is_not_imported_when_there_is_nothing_to_locate():
    script = (
        "import sys; from pathlib import Path; from manifest_guard.project.locating import locate;"
        "locate([], Path(), {}); sys.exit('yaml' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
