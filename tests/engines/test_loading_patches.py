"""A named patch of dbt v1 gets its own verdict. The live test installs each patch that the table names."""

import pytest

from manifest_guard.engines.learning.guesses import ENTRIES, build_empty_manifest
from manifest_guard.engines.learning.real_dbt import start_dbt
from manifest_guard.engines.loading.patches import NEW_FIELDS
from manifest_guard.engines.schemas import schema_url
from manifest_guard.manifest.entry import SECTION_OF_KIND
from scripts.real_dbt import executable
from tests.engines.test_loading import list_findings, name_refusers
from tests.support.samples import SAMPLES, edited, write

COLUMNS = {"id": {"name": "id", "config": {"tags": None}}}
# A kind of entry and fields for it, the patches that load it, and those that refuse it.
VERDICTS = [
    ("saved_query", {"config": {"export_as": "x"}}, "1.7.0", "1.7.2"),
    ("metric", {"type_params": {"conversion_type_params": 7}}, "1.7.2", "1.7.4"),
    ("source", {"config": {"freshness": False}}, "1.9.4", "1.9.5"),
    ("model", {"columns": COLUMNS}, "1.9.5", "1.9.6"),
    ("source", {"columns": COLUMNS}, "1.9.5", "1.9.6"),
    ("source", {"config": {"meta": None}}, "1.10.4", "1.10.5"),
    ("source", {"config": {"tags": None}}, "1.10.4", "1.10.5"),
    ("model", {"config": {"meta": None}}, "", "1.10.4 1.10.5"),
    ("metric", {"type_params": {"metric_aggregation_params": 7}}, "1.10.11", "1.10.13"),
    ("metric", {"type_params": {"cumulative_type_params": {"metric": 7}}}, "1.10.11", "1.10.13"),
    ("macro", {"config": {"meta": None}}, "1.11.7", "1.11.8"),
    ("function", {"defer_function": 7}, "1.11.7", "1.11.8"),
    ("semantic_model", {"dimensions": [{"name": "n", "type": "time", "datatype": "x"}]}, "1.12.4", "1.12.5"),
    ("check", {}, "1.12.7", "1.12.6"),
    (
        "macro",
        {"supported_languages": ["sql", "javascript"]},
        "1.9.9 1.10.9 1.10.20 1.10.22 1.11.9 1.11.11",
        "1.9.0 1.9.8 1.10.0 1.10.8 1.10.21 1.11.10",
    ),
]
PATCHES = sorted({patch for *_, loaders, refusers in VERDICTS for patch in f"{loaders} {refusers}".split()})
JAVASCRIPT = ("macro.shop.cents", "supported_languages", ["sql", "javascript"])


def manifest_with(kind, fields):
    """Return a manifest whose only entry is the smallest one of that kind, with these fields added."""
    entries = {SECTION_OF_KIND.get(kind, "nodes"): {"u": ENTRIES[kind] | fields}}
    return build_empty_manifest(schema_url(11), "1.7.0") | entries


@pytest.mark.parametrize(("kind", "fields", "loaders", "refusers"), VERDICTS, ids=str)
def test_verdict(guard, kind, fields, loaders, refusers):
    assert name_refusers(guard, write(manifest_with(kind, fields)), f"{loaders} {refusers}".split()) == refusers


def test_each_new_field_has_a_case():
    for field in NEW_FIELDS:
        key = field.place.rpartition(".")[2]
        assert any(field.kind in ("", kind) and f"'{key}'" in str(fields) for kind, fields, *_ in VERDICTS), field


@pytest.mark.live
@pytest.mark.long
@pytest.mark.parametrize("patch", PATCHES)
def test_the_table_is_true(patch):
    with start_dbt(executable(patch)) as real:
        for kind, fields, loaders, refusers in VERDICTS:
            if patch in f"{loaders} {refusers}".split():
                [refusal] = real.find_refusals([manifest_with(kind, fields)])
                assert (refusal is None) == (patch in loaders.split()), (kind, fields, refusal)


def test_a_patch_that_cannot_have_the_adapters_is_told_why(guard):
    [finding] = list_findings(guard, edited("clean", JAVASCRIPT), "--engine=1.10.1", "--engine=1.10")
    assert (finding["severity"], finding["engines"]) == ("error", ["1.10.1"])
    assert "dbt-adapters 1.24.1" in finding["help"]


def test_a_patch_that_may_have_them_gets_a_note(guard):
    path = edited("clean", JAVASCRIPT)
    [finding] = list_findings(guard, path, "--engine=1.10.15", "--engine=1.12.1", "--engine=1.9")
    assert (finding["rule"], finding["severity"], finding["engines"]) == ("adapters-version", "note", ["1.10.15"])
    assert list_findings(guard, SAMPLES / "clean", "--engine=1.10.15") == []
    assert (
        list_findings(guard, edited("clean", JAVASCRIPT, ("metadata", "dbt_version", "1.10.15")), "--engine=1.10.15")
        == []
    )


def test_a_track_of_the_platform_is_the_newest_patch(guard):
    assert (
        name_refusers(guard, edited("clean", JAVASCRIPT), ["1.9.0-latest", "1.9.0rc1", "v1.9.0"]) == "1.9.0rc1 v1.9.0"
    )


@pytest.mark.parametrize(("writer", "code"), [("1.10.4", 1), ("1.10.15", 0), ("1.10.23", 0)])
def test_the_patch_that_wrote_the_local_manifest_is_the_one_that_reads_the_state(guard, writer, code):
    edited("clean", JAVASCRIPT, path="prod/manifest.json")
    edited("clean", ("metadata", "dbt_version", writer), path="dev/manifest.json")
    for command in ("check dev --state=prod", "diff dev --state=prod", "compat prod=prod dev=dev"):
        run = guard(*command.split())
        assert (run.code, "error[state-incompatible]" in run.out) == (code, bool(code))


def test_a_state_is_not_called_incompatible_with_a_patch_that_loads_it(guard):
    edited("clean", ("source.shop.till.receipts", "config.meta", None), path="prod/manifest.json")
    for writer, is_incompatible in (("1.10.4", False), ("1.10.5", True)):
        edited("clean", JAVASCRIPT, ("metadata", "dbt_version", writer), path="dev/manifest.json")
        assert ("state-incompatible" in guard("check", "dev", "--state=prod").out) == is_incompatible
