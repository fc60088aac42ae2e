"""The prediction against what real engines wrote, and the quick screen against every way to lay a file out."""

import json
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import manifest_guard
from tests.differential import prediction, prediction_project
from tests.support import mill_project as mill

RECORDED = json.loads(prediction.RECORD.read_text(encoding="utf-8"))


@pytest.mark.parametrize("writer", prediction.WRITERS)
def test_the_prediction_equals_what_the_real_engine_wrote(writer):
    prediction_project.install()
    assert prediction.by_line(prediction.predicted(Path.cwd(), writer, prediction.RECORDED_READER)) == RECORDED[writer]


def test_files_saved_on_windows_give_the_same():
    for name, text in prediction_project.files().items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8" if name == ".dbtignore" else "utf-8-sig", newline="\r\n")
    assert prediction.by_line(prediction.predicted(Path.cwd(), "1.10", prediction.RECORDED_READER)) == RECORDED["1.10"]


def test_nothing_is_predicted_that_the_real_manifest_of_another_project_lacks():
    mill.install()
    Path("target").rename("written")
    predicted = prediction.predicted(Path.cwd(), "1.10", "2.0.0a4")
    assert predicted
    assert predicted <= prediction.real(Path.cwd(), "2.0.0a4")


def refused_places(files):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "models").mkdir()
        for name, text in ({"dbt_project.yml": "name: p\n", "models/m.sql": "select 1"} | files).items():
            Path(folder, name).write_text(text, encoding="utf-8")
        result = manifest_guard.check(project_dir=folder, engines=["1.10", "2.0.0a4"], project_only=True)
    return [finding.paths[0][2:] for finding in result.findings if finding.refuses]


def properties(place, value):
    """A document with one value at that place, among text that looks like config."""
    column = {"name": "id", "description": "config: {a,\nseverity: x}", "config": {"meta": {"v": 1.5}}}
    model = {"name": "m", "description": "See the versions: above", "columns": [column]}
    if place == "config":
        model["config"] = {"meta": {"a": 1}, "target_lag": value, "tags": ["x"]}
    elif place == "policy_tags":
        column["policy_tags"] = ["a", value]
    elif place == "version":
        model["versions"] = [{"description": "d", "v": value, "defined_in": "m"}]
    else:
        column["data_tests"] = ["unique", {"not_null": {"config": {"where": "a, b", "target_lag": value}}}]
    return {"version": 2, "models": [{"name": "other"}, model]}


@settings(max_examples=60)
@given(
    st.sampled_from(["config", "policy_tags", "version", "test"]),
    st.sampled_from([1.5, "a"]),
    st.fixed_dictionaries(
        {
            "default_flow_style": st.sampled_from([False, True, None]),
            "indent": st.integers(2, 6),
            "width": st.sampled_from([8, 30, 200]),
            "sort_keys": st.booleans(),
            "line_break": st.sampled_from(["\n", "\r\n"]),
        }
    ),
    st.booleans(),
)
def test_a_value_is_found_however_the_yaml_is_laid_out(place, value, style, as_json):
    document = properties(place, value)
    text = json.dumps(document, indent=style["indent"]) if as_json else yaml.safe_dump(document, **style)
    assert len(refused_places({"models/m.yml": text})) == (value == 1.5)


NEIGHBOURS = [
    "alias='a)'",
    "post_hook='grant {{ this }}'",
    "meta={'a': {'b': 1}}",
    'pre_hook="it\'s }}"',
    "tags=['x', \"y\"]",
    "sql_header='target_lag=5'",
]


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(NEIGHBOURS), unique=True, max_size=3),
    st.integers(0, 3),
    st.sampled_from([("5", 1), ("['a']", 1), ("'a'", 0), ("'a' ~ 5", 0), ("var('x')", 0), ("none", 0)]),
    st.sampled_from(["{{ config(%s) }}", "{{-\n  config (\n%s,\n  )\n-}}", "{%% do config(%s) %%} {{ this }}"]),
    st.sampled_from(["", "{# config(a=1) #}", "-- no config( here\n", "{{ config(enabled=true) }}"]),
)
def test_a_value_is_found_however_the_call_is_laid_out(arguments, position, case, call, before):
    value, refusals = case
    arguments.insert(position, f"target_lag = {value}")
    assert len(refused_places({"models/m.sql": before + call % ", ".join(arguments)})) == refusals


WORDS = """models seeds snapshots sources unit_tests data_tests tests name config columns versions v
    latest_version tables model relation include enabled +enabled target_lag +target_lag
    grants +grants policy_tags m p model-paths"""
JUNK = st.recursive(
    st.sampled_from([None, False, 1.5, float("nan"), 2**70, "m", "", "{{ x }}", b"\xff"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=60)
@given(JUNK, JUNK, st.sampled_from(["models", "sources", "unit_tests", "snapshots", "data_tests"]))
def test_files_of_any_shape_do_not_hide_a_fault_elsewhere(level, entry, section):
    suspect = {"+target_lag": 5, "+grants": {"select": [5]}, "other": level}
    files = {
        "dbt_project.yml": yaml.safe_dump({"name": "p", section: suspect}),
        "models/junk.yml": yaml.safe_dump({section: [entry, {"name": "m", "config": level, "versions": entry}]}),
        "models/sure.sql": "{{ config(lookback='x') }}",
    }
    assert ("config", "lookback") in refused_places(files)


def test_aliases_that_multiply_are_never_expanded():
    levels = "".join(f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    project = f"name: p\nvars:\n  a0: &a0 [1]\n{levels}models:\n  +target_lag: *a29\n"
    assert refused_places({"dbt_project.yml": project}) == [("config", "target_lag")]
