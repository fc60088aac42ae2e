import doctest
import inspect
import json
import re
import shutil
import subprocess
import sys
from importlib.resources import files

import jsonschema
import pytest

import manifest_guard
from tests.support.checkout import TYPO, breaking_pair, checkout, configure, with_typo
from tests.support.samples import ROOT, SALES, SAMPLES

PUBLIC = {
    "check": "manifests engines state defer_state project_dir max_state_age strict config_file baseline "
    "write_baseline confirm_with project_only",
    "diff": "manifest state engine fail_on project_dir strict config_file select exclude selector "
    "indirect_selection skip_unaffected consumers impact vars target catalog base optional_base dbt",
    "CheckOutcome": "ok failures findings manifests accepted ignored",
    "ManifestResult": "path role dbt_version loads findings dags",
    "DiffOutcome": "ok failures findings engine compatible selected changes breaking ignored selection impact plan "
    "dags",
    "Change": "unique_id status kind selected reasons in_branch",
    "Reason": "selector path old new chain",
    "Break": "unique_id kind level",
    "Finding": "rule severity message help engines dbt_code count paths source",
    "Source": "file line column",
    "GuardError": "",
}
SCHEMA = json.loads(files("manifest_guard").joinpath("report/output.schema.json").read_text())


def test_the_public_names_are_these_and_the_docs_list_them():
    assert sorted(manifest_guard.__all__) == sorted(PUBLIC)
    documented = set(re.findall(r"\w+", (ROOT / "docs/python-api.md").read_text()))
    for name, members in PUBLIC.items():
        value = getattr(manifest_guard, name)
        if inspect.isfunction(value):
            assert list(inspect.signature(value).parameters) == members.split()
        else:
            assert set(members.split()) <= {*dir(value), *getattr(value, "__dataclass_fields__", ())}
        assert {name, *members.split()} <= documented


def test_the_session_in_the_docs_prints_what_is_shown():
    shutil.copytree(SAMPLES, SAMPLES.name)
    session = re.search(r"```pycon\n(.*?)```", (ROOT / "docs/python-api.md").read_text(), re.DOTALL)[1]
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(session, {}, "python-api.md", None, 0))
    assert result.attempted
    assert not result.failed


def test_importing_the_package_imports_nothing_more():
    code = "import sys, manifest_guard; print([name for name in sys.modules if name.startswith('manifest_guard.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_check_follows_the_configuration_and_prints_nothing(capsys):
    project = checkout(folder="dbt", edit=with_typo())
    configure("strict = true")
    outcome = manifest_guard.check(project_dir=project, engines=["2.0"])
    assert (outcome.ok, outcome.manifests[0].loads) == (False, {"2.0": True})
    assert [finding.rule for finding in outcome.failures] == [TYPO]
    assert manifest_guard.check(project / "target", strict=False).ok
    assert capsys.readouterr() == ("", "")


def test_diff_takes_paths():
    outcome = manifest_guard.diff(SAMPLES / "changed", state=SAMPLES / "clean")
    assert outcome.ok
    assert SALES in outcome.selected["modified"]
    assert not manifest_guard.diff(SAMPLES / "changed", state=SAMPLES / "clean", fail_on="modified").ok


def test_what_cannot_be_done_raises():
    with pytest.raises(manifest_guard.GuardError, match="no manifest"):
        manifest_guard.check("nowhere.json")
    with pytest.raises(manifest_guard.GuardError, match="breaking or modified"):
        manifest_guard.diff(SAMPLES / "clean", state=SAMPLES / "clean", fail_on="all")


def closed(schema):
    """The published schema lets later releases add fields; today's output must have none that it leaves out."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **inner} if "required" in schema else inner


@pytest.mark.parametrize(
    "arguments",
    [
        "check",
        "check {samples}/clean --state {samples}/v2 --defer-state nowhere --engine 1.10 --engine cosmos",
        "check dbt_project.yml",
        "diff {samples}/changed --state {samples}/clean",
        "diff manifest.json --state prod",
        "diff {samples}/old --state {samples}/v2",
        "diff dbt_project.yml --state prod",
        "flags --engine 1.11 -- build --defer --state nowhere",
        "compat prod={samples}/v2 dev={samples}/old",
        "engines",
        "inspect",
        "inspect target fct_*",
        "inspect --config static_analysis",
        "inspect --config static_analysis --config materialized --select fct_sales+",
        "inspect fct_sales",
        "inspect cents",
        "inspect stg_orders --column amount",
        "inspect fct_sales --column order_id",
        "inspect --columns",
    ],
)
def test_real_output_matches_the_schema(guard, arguments, monkeypatch):
    checkout("broken")
    breaking_pair("a")
    monkeypatch.setenv("DBT_STATE", "prod")
    command, *rest = (word.format(samples=SAMPLES) for word in arguments.split())
    document = guard(command, "--format=json", *rest).json
    jsonschema.validate(document, SCHEMA)
    del document["format_version"]
    jsonschema.validate(document, {"$ref": f"#/$defs/{command}", "$defs": closed(SCHEMA["$defs"])})
