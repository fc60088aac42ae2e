import json
from pathlib import Path

import pytest

from tests.support.checkout import TYPO, checkout, configure, parsed, replace_in, report, with_typo
from tests.support.samples import SALES, SAMPLES, STORES, sample, write

BASELINE = Path("manifest-guard-baseline.json")


def test_old_warnings_are_accepted_and_new_ones_fail(guard):
    checkout(edit=with_typo(SALES))
    assert "--write-baseline" in guard("check", "--strict").out
    assert "Wrote manifest-guard-baseline.json" in guard("check", "--write-baseline").out
    assert json.loads(BASELINE.read_text()) == {
        "format_version": 1,
        "accepted": {"shop": [{"rule": TYPO, "node": SALES, "field": "config.on_schema_change"}]},
    }
    run = guard("check", "--strict")
    assert run.code == 0
    assert run.out.endswith("No new findings; 1 accepted.\n")

    parsed(edit=with_typo(SALES, STORES))
    run = guard("check", "--strict", "--format=json")
    assert run.code == 1
    assert [finding["paths"][0][1] for finding in run.json["manifests"][0]["findings"]] == [STORES]


def test_it_survives_moved_lines_and_another_working_folder(guard, monkeypatch):
    project = checkout(folder="dbt", edit=with_typo())
    guard("check", "--project-dir=dbt", "--write-baseline")
    replace_in("dbt/dbt_project.yml", "name: shop", "# Moved down.\n\nname: shop")
    parsed(project, edit=with_typo())
    monkeypatch.chdir("dbt/models")
    assert report(guard, "--strict") == (0, [])


def test_a_second_fault_of_the_same_kind_on_one_node_is_new(guard):
    def write_with_tags(*flags):
        manifest = sample("clean")
        manifest["nodes"][SALES]["raw_code"] += "".join(f"{{{{ config(tags=flags.{flag}) }}}}" for flag in flags)
        return write(manifest)

    guard("check", write_with_tags("WHICH"), "--write-baseline")
    assert report(guard, write_with_tags("WHICH"), "--strict") == (0, [])
    assert report(guard, write_with_tags("WHICH", "FULL_REFRESH"), "--strict")[0] == 1


def test_fixed_warnings_are_reported_so_that_the_file_shrinks(guard):
    checkout(edit=with_typo(SALES, STORES))
    guard("check", "--write-baseline")
    parsed(edit=with_typo(SALES))
    assert report(guard, "--strict") == (0, [("baseline-outdated", "note", 1)])
    assert report(guard, "--write-baseline") == (0, [])
    assert STORES not in BASELINE.read_text()


@pytest.mark.parametrize("severity", ["error", "warning"])
def test_it_never_hides_a_load_failure(guard, severity):
    configure(f'strict = true\n[severity]\nconfig-type = "{severity}"')
    refusal = ("config-type", severity, 3)
    assert report(guard, SAMPLES / "broken", "--write-baseline") == (1, [refusal])
    forged = [{"rule": "config-type", "node": node, "field": "config.static_analysis"} for node in (SALES, STORES)]
    BASELINE.write_text(json.dumps({"format_version": 1, "accepted": {"shop": forged}}))
    assert report(guard, SAMPLES / "broken") == (1, [refusal])


def test_a_corrupt_manifest_leaves_it_alone(guard):
    checkout(edit=with_typo())
    guard("check", "--write-baseline")
    before, manifest = BASELINE.read_text(), Path("target/manifest.json")
    manifest.write_text(manifest.read_text()[:-10])
    assert report(guard, "--write-baseline") == (1, [("file-corrupt", "error", 1)])
    assert BASELINE.read_text() == before


def test_projects_can_share_a_file(guard):
    for name in ("shop", "depot"):
        manifest = sample("clean")
        with_typo()(manifest)
        manifest["metadata"]["project_name"] = name
        guard("check", write(manifest, f"{name}.json"), "--baseline=ci/accepted.json", "--write-baseline")
    configure('baseline = "ci/accepted.json"')
    assert report(guard, "shop.json", "depot.json", "--strict") == (0, [])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "no baseline at"),
        ("<<<<<<< HEAD\n", "line 1: unexpected"),
        ("[]", "not a baseline"),
        ('{"format_version": 1, "accepted": {"shop": [{"rule": "x"}]}}', "not a baseline"),
        ('{"format_version": 2}', "Upgrade"),
    ],
)
def test_a_bad_file_is_named_and_not_written_over(guard, text, complaint):
    if text:
        Path("accepted.json").write_text(text)
        assert guard("check", SAMPLES / "clean", "--baseline=accepted.json", "--write-baseline").code == 2
        assert Path("accepted.json").read_text() == text
    run = guard("check", SAMPLES / "clean", "--baseline=accepted.json")
    assert run.code == 2
    assert complaint in run.err
