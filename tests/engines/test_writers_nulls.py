"""A null that dbt v2 wrote is not the project's doing."""

from pathlib import Path

import pytest

from tests.engines.test_loading import UNIT_TEST, list_findings
from tests.support.checkout import checkout, replace_in
from tests.support.samples import SALES, edited

PREVIEW = ("metadata", "dbt_version", "2.0.0-preview.144")
NULLS = [
    (SALES, "config.meta", None),
    (SALES, "config.access", None),
    (SALES, "config.grants", None),
    (SALES, "constraints", [{"type": "check", "columns": None}]),
    (UNIT_TEST, "overrides", {"macros": None}),
]


@pytest.mark.parametrize("edit", NULLS, ids=str)
def test_the_writer_is_named_and_the_remedy_works(guard, edit):
    path = edited("v2", PREVIEW, edit)
    [finding] = list_findings(guard, path, "--engine=1.12")
    assert "dbt 2.0.0-preview.144 wrote this null itself" in finding["help"]
    assert ("YAML" in finding["help"], "manifest-guard repair" in finding["help"]) == (False, True)
    assert guard("repair", path, "--engine=1.12", "-o", "repaired/manifest.json").code == 0
    assert list_findings(guard, "repaired", "--engine=1.12") == []


@pytest.mark.parametrize("typed", ["+meta:", "+meta: {owner: finance}"])
def test_no_line_of_the_project_is_blamed_or_changed(guard, typed):
    checkout("v2")
    replace_in("dbt_project.yml", "+static_analysis: 'off'", typed)
    project = Path("dbt_project.yml").read_text(encoding="utf-8")
    path = edited("v2", PREVIEW, NULLS[0], path="prod/manifest.json")
    [finding] = list_findings(guard, path, "--engine=1.12")
    assert (finding["source"], "stale" in finding["help"], "fix" in finding["help"]) == (None, False, False)
    assert "file=prod/manifest.json" in guard("check", path, "--engine=1.12", "--format=github").out
    assert guard("fix", path, "--engine=1.12").code == 1
    assert Path("dbt_project.yml").read_text(encoding="utf-8") == project


def test_a_reader_on_v2_is_not_sent_to_the_project(guard):
    checkout("v2")
    edited("v2", PREVIEW, NULLS[2], path="prod/manifest.json")
    findings = guard("check", "--state=prod", "--format=json").json["manifests"][1]["findings"]
    [pair] = (finding for finding in findings if finding["rule"] == "state-incompatible")
    assert pair["help"].startswith("The project is not at fault.")


def test_a_null_that_v1_passed_on_is_still_the_yaml_s(guard):
    [finding] = list_findings(guard, edited("clean", NULLS[0]), "--engine=1.12")
    assert "YAML reads an empty value as null" in finding["help"]
