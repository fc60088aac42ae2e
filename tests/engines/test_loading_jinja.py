"""dbt 1.12 parses the code in a state that another version wrote."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from manifest_guard.engines.learning.real_dbt import start_dbt
from manifest_guard.engines.loading.jinja_syntax import find_faulty_line
from manifest_guard.engines.loading.plain_jinja import is_plainly_sound
from scripts.real_dbt import dbt, executable, loads
from tests.differential.jinja_syntax import CALL, disagreements, generated
from tests.engines.test_loading import TEST, list_findings, name_refusers
from tests.support.checkout import checkout
from tests.support.samples import REMOVE, ROOT, SALES, SAMPLES, edited

pytestmark = pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
BAD = f"{CALL}\n{{% if hunter2 %}}"
FLAG_OFF = "\nflags: {state_modified_compare_more_unrendered_values: false}\n"
CONFIGURED = (TEST, "unrendered_config", {"a": 1})
# A sample, edits to it, and whether 1.12.8 then loads it.
STATES = [
    ("v2", [(SALES, "raw_code", BAD)], False),
    ("old", [(SALES, "raw_code", BAD)], False),
    ("old", [(SALES, "raw_sql", BAD)], False),
    ("clean", [(SALES, "raw_code", BAD)], True),
    ("clean", [(SALES, "raw_code", BAD), ("metadata", "dbt_version", "1.12.7")], False),
    ("v2", [(SALES, "raw_code", BAD), (SALES, "config", REMOVE)], False),
    ("v2", [(SALES, "raw_code", BAD), (SALES, "unrendered_config", {})], True),
    ("v2", [(SALES, "raw_code", "{{ config (a=1) }} {% if")], True),
    ("v2", [(SALES, "raw_code", ["config("])], True),
    ("v2", [(SALES, "raw_code", ["config(", "{{"])], False),
    ("v2", [(TEST, "raw_code", BAD), CONFIGURED], False),
    ("v2", [(TEST, "raw_code", BAD), CONFIGURED, (TEST, "depends_on.macros", ["macro.dbt.test_unique"])], True),
    ("v2", [(SALES, "raw_code", 'dbt.config(materialized="table")\nprint(f"{{a: {b}}}")')], False),
    ("v2", [(SALES, "raw_code", r"{{ config(location='C:\users') }}")], False),
    ("v2", [(SALES, "raw_code", CALL + "{{ " + "(" * 500 + ")" * 500 + " }}")], False),
    ("v2", [(SALES, "raw_code", CALL + "{% snapshot s %}{% endsnapshot %}")], False),
    ("v2", [(SALES, "raw_code", CALL + "{{ a | no_such_filter }}{% break %}")], True),
    ("v2", [(SALES, "raw_code", CALL + "{% test t(a: List[str], b=1) %}{% do a.pop() %}{% endtest %}")], True),
    ("v2", [(SALES, "raw_code", CALL + "{% materialization m, adapter='x' %}{% endmaterialization %}")], True),
    ("v2", [(SALES, "raw_code", CALL + "{% materialization m, colour='x' %}{% endmaterialization %}")], False),
]


@pytest.mark.parametrize(("name", "edits", "is_loaded"), STATES)
def test_verdict(guard, name, edits, is_loaded):
    assert name_refusers(guard, edited(name, *edits), ["1.11", "1.12"]) == ("" if is_loaded else "1.12")


def test_the_finding_gives_the_file_and_the_line_and_none_of_the_code(guard):
    [finding] = list_findings(guard, edited("v2", (SALES, "raw_code", BAD)), "--engine=1.12")
    assert (finding["rule"], "at line 2" in finding["message"]) == ("invalid-jinja", True)
    assert "models/marts/fct_sales.sql" in finding["help"]
    assert "hunter2" not in json.dumps(finding)


def test_a_named_patch_does_not_parse_what_it_wrote(guard):
    path = edited("clean", (SALES, "raw_code", BAD), ("metadata", "dbt_version", "1.12.7"))
    assert name_refusers(guard, path, ["1.12.7", "1.12.8"]) == "1.12.8"


def test_the_project_can_turn_the_parsing_off(guard):
    def state_loads():
        options = ("--state=prod", "--engine=1.12", "--format=json")
        return guard("check", *options).json["manifests"][1]["loads"]["1.12"], guard("diff", *options).json[
            "compatible"
        ]

    checkout()
    edited("v2", (SALES, "raw_code", BAD), path="prod/manifest.json")
    assert state_loads() == (False, False)
    with Path("dbt_project.yml").open("a", encoding="utf-8") as project:
        project.write(FLAG_OFF)
    assert state_loads() == (True, True)


def test_what_is_proved_sound_is_parsed_by_jinja():
    proved = [template for template in map(generated, range(1500)) if is_plainly_sound(template)]
    assert len(proved) > 500
    assert [template for template in proved if find_faulty_line(template)] == []


@pytest.mark.parametrize("start", ["{#", "{{ '", "{{ {", "{% raw %}", "{{ a }", "{% if a %}"])
def test_a_long_run_of_unclosed_tags_is_not_proved(start):
    assert not is_plainly_sound(start * 20_000)


def test_an_ordinary_manifest_is_checked_without_importing_jinja():
    script = "import sys, manifest_guard as m; m.check(*sys.argv[1:], engines=['1.12']); print(*sys.modules)"
    command = [sys.executable, "-c", script, *(SAMPLES / name for name in ("old", "broken", "v2"))]
    modules = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split()
    assert "manifest_guard.engines.loading.plain_jinja" in modules
    assert "jinja2" not in modules


@pytest.mark.live
def test_the_table_and_generated_templates_on_the_real_engine():
    with start_dbt(executable("1.12")) as real:
        refusals = real.find_refusals([json.loads(edited(name, *edits).read_bytes()) for name, edits, _ in STATES])
    assert [refusal is None for refusal in refusals] == [is_loaded for _, _, is_loaded in STATES]
    assert disagreements(map(generated, range(100)))[0] == []


@pytest.mark.live
def test_a_python_model_that_v2_wrote_and_the_flag_that_lets_it_load(guard):
    Path("models").mkdir()
    Path("dbt_project.yml").write_text("name: probe\nprofile: probe\nversion: 1.0.0\nmodels: {+tags: a}\n")
    Path("profiles.yml").write_text("probe: {target: t, outputs: {t: {type: duckdb, path: ':memory:'}}}\n")
    model = Path("models/a.py")
    model.write_text('def model(dbt, session):\n    dbt.config(materialized="table")\n    return f"{{a: {dbt}}}"\n')
    dbt("2.0.0a4", Path.cwd(), "parse", "--target-path=prod")
    assert (name_refusers(guard, "prod", ["1.12"]), loads("1.12", "prod/manifest.json")) == ("1.12", False)
    model.rename("models/a.sql").write_text("select 1")
    with Path("dbt_project.yml").open("a") as project:
        project.write(FLAG_OFF)
    dbt("1.12", Path.cwd(), "ls", "--state=prod", "--select=state:modified")
    assert name_refusers(guard, "prod", ["1.12"]) == ""
