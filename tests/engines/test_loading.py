"""Whether each engine loads a manifest, and what `check` says when it does not."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

import manifest_guard
from manifest_guard.engines.catalogue import EARLY_V2, RELEASED_V2, V1_LINES
from manifest_guard.engines.schemas import SHIPPED
from tests.support.samples import ORDERS, REMOVE, SALES, SAMPLES, edited, sample, write

ENGINES = (*V1_LINES, EARLY_V2, RELEASED_V2)
V1, V2, ALL = " ".join(V1_LINES), "2.0.0a4 2.0", " ".join(ENGINES)
TEST, SOURCE = "test.shop.no_negative_sales", "source.shop.till.receipts"
UNIT_TEST = "unit_test.shop.fct_refunds.keeps_only_refunds"
V11, V12, V20 = (f"https://schemas.getdbt.com/dbt/manifest/v{number}.json" for number in (11, 12, 20))
LOCATIONS, LOCATION = "depends_on.nodes_with_ref_location", {"line": 1, "col": 1, "index": 0, "file": "a.sql"}

# One edit to the 1.7 sample, given the section that v2 needs, and the engines that then refuse it.
VERDICTS = [
    ((SALES, "config.static_analysis", False), V2),
    ((SALES, "config.static_analysis", "False"), "2.0.0a4"),
    ((SALES, "config.static_analysis", "OFF"), V2),
    ((SALES, "config.event_time", False), V2),
    ((SALES, "config.labels", {"pii": True}), V2),
    ((SALES, "config.enabled", [1]), ""),
    ((SALES, "config.indexes", {"by_id": {"columns": ["id"]}}), ""),
    ((SALES, "config.meta", None), V1),
    ((SALES, "config.tags", 7), "1.8 1.9 1.10 1.11 2.0.0a4 2.0"),
    ((SALES, "config.on_configuration_change", "Apply"), V1),
    ((SALES, "config.on_error", "skip"), "1.12 2.0.0a4 2.0"),
    ((SALES, "config.freshness.build_after", {"count": 1}), "1.10 1.11 1.12"),
    ((SALES, "config.contract.enforced", True), V1),
    ((SALES, "config.project", "x"), V2),
    ((SALES, "functions", [["doubled"], ["shop", "doubled"]]), ""),
    ((SALES, "functions", [["a", "b", "c"]]), V2),
    ((SALES, "config.pre-hook", ['["select 1"]']), ALL),
    ((SALES, "config.post-hook", [{"sql": "a"}, " null "]), ALL),
    ((SALES, "config.post-hook", ['"select 1"']), ALL),
    ((SALES, "config.post-hook", ['{"query": "a"}']), ALL),
    ((SALES, "config.post-hook", ['{"sql": "a", "index": "x"}']), ALL),
    ((SALES, "config.post-hook", ['{"sql": "a", "index": "1"}', "[select 1]", "", "+12", "012"]), V2),
    ((SALES, "config.post-hook", "select 1"), ALL),
    ((SALES, "config.post-hook", "#abcdef"), V2),
    ((SALES, "config.post-hook", {"true": 1}), ALL),
    ((SALES, "config.post-hook", {"sql": "[]"}), V2),
    ((TEST, "config.post-hook", ["[]"]), ""),
    ((SALES, "config.partitions", ["a", {"name": "b"}]), V2),
    ((SALES, "config.partitions", ["a", None]), V2),
    ((SALES, "config.partitions", [{"name": "b"}, None]), ""),
    ((SOURCE, "config.partitions", [{}, "a"]), V2),
    ((SOURCE, "external.partitions", [{}, "a"]), ""),
    ((SALES, LOCATIONS, [[ORDERS, LOCATION | {"expanded": LOCATION}]]), ""),
    ((SALES, LOCATIONS, [[ORDERS, LOCATION | {"expanded": {}}]]), V2),
    ((SALES, LOCATIONS, [[ORDERS, LOCATION | {"expanded": LOCATION | {"expanded": LOCATION | {"line": -1}}}]]), V2),
    ((SALES, "name", 7), V2),
    ((SALES, "tags", None), V1),
    ((SALES, "created_at", "x"), ALL),
    ((SALES, "unique_id", REMOVE), ALL),
    ((SALES, "unknown_key", 1), ""),
    ((TEST, "config.store_failures", "on"), "1.7 1.8 1.9"),
    ((SOURCE, "freshness.warn_after", {"count": 1, "period": "Day"}), ALL),
    (("metadata", "", REMOVE), ALL),
    (("metadata", "adapter_type", "sqlserver"), V2),
    (("metadata", "dbt_schema_version", V20), V1),
    (("metadata", "generated_at", "2024-01-31T10:20:30"), V2),
    (("parent_map", "", None), ""),
]


def with_edit(edit):
    """Write the 1.7 sample with one edit and with the section that v2 needs, and return its path."""
    return edited("old", ("unit_tests", "", {}), edit)


def name_refusers(guard, path, engines=ENGINES):
    """Return the engines that `check` says refuse a manifest, with spaces between them."""
    run = guard("check", path, "--format=json", *(f"--engine={engine}" for engine in engines))
    refusers = [engine for engine, loads in run.json["manifests"][0]["loads"].items() if not loads]
    assert run.code == bool(refusers)
    return " ".join(refusers)


def list_findings(guard, path, *options):
    """Return the findings of `check` for a manifest, as JSON."""
    return guard("check", path, "--format=json", *options).json["manifests"][0]["findings"]


@pytest.mark.parametrize(
    ("name", "refusers"),
    [("old", V2), ("clean", "1.7"), ("v2", "1.7"), ("broken", f"1.7 {V2}"), ("broken-1.12", "1.7 2.0.0a4")],
)
def test_who_reads_whom(guard, name, refusers):
    assert name_refusers(guard, SAMPLES / name) == refusers


@pytest.mark.parametrize(("edit", "refusers"), VERDICTS, ids=str)
def test_verdict(guard, edit, refusers):
    assert name_refusers(guard, with_edit(edit)) == refusers


def test_a_hook_is_judged_wherever_v1_reads_a_config(guard):
    config = {"pre-hook": ["[]"]}
    names = dict.fromkeys(("database", "schema", "alias", "relation_name", "name", "description", "compiled_code"), "a")
    deferred = names | {"resource_type": "model", "meta": {}, "tags": [], "config": config}
    disabled = [sample("clean")["nodes"][SALES] | {"config": config}]
    for edit in ((SALES, "defer_relation", deferred), ("disabled", "", {SALES: disabled})):
        [finding] = list_findings(guard, edited("clean", edit), "--engine=1.12")
        assert finding["paths"][0][-3:] == ["config", "pre-hook", 0]


def test_store_failures_is_free_once_store_failures_as_is_set(guard):
    edits = (TEST, "config.store_failures", {"a": None}), (TEST, "config.store_failures_as", "view")
    assert name_refusers(guard, edited("old", *edits), V1_LINES) == ""


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["clean", "broken", "v2"])
def test_the_reference_validator_reads_each_schema_as_check_does(guard, engine, name):
    schema = json.loads((SHIPPED / f"{engine}.json").read_bytes())
    jsonschema.Draft4Validator.check_schema(schema)
    assert jsonschema.Draft4Validator(schema).is_valid(sample(name)) == (
        not name_refusers(guard, SAMPLES / name, [engine])
    )


def test_one_cause_is_one_finding(guard):
    [finding] = list_findings(guard, SAMPLES / "broken")
    assert (finding["rule"], finding["count"], finding["engines"]) == ("config-type", 3, ["2.0"])
    assert (finding["severity"], finding["dbt_code"]) == ("error", "dbt1150")
    assert ["nodes", SALES, "config", "static_analysis"] in finding["paths"]
    assert "the boolean false" in finding["message"]
    assert "Write 'off'" in finding["help"]


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ((SALES, "config.event_time", False), "unquoted no, off or false"),
        ((SALES, "config.target_lag", 60), "unquoted 60 as a number"),
        ((SALES, "config.query_tag", 2024), "unquoted 2024 as a number"),
        ((SALES, "config.batch_size", "Day"), "Write 'day'"),
        ((SALES, "config.lookback", "3"), "Write 3"),
        ((SALES, "schema", None), "generate_schema_name"),
        (("doc.shop.sales", "name", None), ".md has no name"),
    ],
    ids=str,
)
def test_the_likely_origin(guard, edit, says):
    [finding] = list_findings(guard, edited("clean", edit), "--engine=2.0")
    assert says in finding["help"]


def test_a_value_that_may_be_a_secret_is_not_printed(guard):
    path = edited("clean", (SALES, "config.post-hook", "grant x using hunter2"), (ORDERS, "config.grants", "hunter2"))
    run = guard("check", path, "--engine=2.0")
    assert run.code == 1
    assert "hunter2" not in run.out


def test_by_default_what_no_edit_cures_or_only_early_v2_refuses_is_a_warning(guard):
    for path, loads in ((SAMPLES / "old", False), (SAMPLES / "broken-1.12", True)):
        run = guard("check", path, "--format=json")
        [manifest] = run.json["manifests"]
        assert (run.code, manifest["loads"]["2.0"]) == (0, loads)
        assert [finding["severity"] for finding in manifest["findings"]] == ["warning"]


@pytest.mark.parametrize(
    ("version", "engines", "verified"),
    [
        ("1.10.4", ["1.10", "2.0"], True),
        ("1.11.0rc2", ["1.11", "2.0"], True),
        ("2.0.0-alpha.4", ["2.0.0a4", "2.0"], True),
        ("2.0.0-preview.208", ["2.0.0a4", "2.0"], True),
        ("2.0.0rc196", ["2.0.0a4", "2.0"], True),
        ("2.0.0-beta.33", ["2.0.0a4", "2.0"], True),
        ("2.0.0-preview.209", ["2.0"], True),
        ("2.0.0rc209", ["2.0"], True),
        ("2.0.0rc2", ["2.0"], True),
        ("2.0.0-dev.44", ["2.0"], False),
        ("2.0.8", ["2.0"], True),
        ("2.0.9", ["2.0"], False),
        ("2.0.11", ["2.0"], True),
        ("2.0.12", ["2.0"], False),
        ("1.12.9", ["1.12", "2.0"], False),
        ("1.13.0", ["1.12", "2.0"], False),
        ("3.0.0", ["2.0"], False),
    ],
)
def test_the_default_engines_follow_the_writer(guard, version, engines, verified):
    [manifest] = guard("check", edited("clean", ("metadata", "dbt_version", version)), "--format=json").json[
        "manifests"
    ]
    assert list(manifest["loads"]) == engines
    expected_rules = [] if verified else ["engine-not-verified"]
    assert [finding["rule"] for finding in manifest["findings"]] == expected_rules


def test_a_release_whose_notes_were_not_read_is_not_verified(guard):
    run = guard("check", SAMPLES / "clean", "--engine=2.0.10", "--engine=2.0.8")
    assert run.code == 0
    assert "dbt 2.0.10 is a release whose changes are not known, so it is checked as 2.0" in run.out
    assert run.out.count("NOT VERIFIED") == 1


def test_an_engine_that_is_a_number():
    with pytest.raises(manifest_guard.GuardError, match="Put it in quotes"):
        manifest_guard.check(SAMPLES / "clean", engines=[1.10])


def test_an_unknown_engine_is_bad_usage(guard):
    run = guard("check", SAMPLES / "clean", "--engine=1.5")
    assert (run.code, run.out) == (2, "")
    assert "older than any known engine" in run.err


def test_a_schema_file_is_an_engine(guard):
    shutil.copy(SHIPPED / "2.0.0a4.json", "mine.json")
    assert name_refusers(guard, SAMPLES / "broken-1.12", ["mine.json", "2.0"]) == "mine.json"


def with_header(**fields):
    """Write released v2's schema as mine.json, with these fields in its header, and return its path."""
    schema = json.loads((SHIPPED / "2.0.json").read_bytes())
    schema["manifest-guard"] |= fields
    return write(schema, "mine.json")


def test_messages_call_a_learned_engine_by_its_name(guard):
    [finding] = list_findings(guard, SAMPLES / "broken", "--engine", with_header(name="nightly"))
    assert "; dbt nightly accepts only" in finding["message"]
    assert finding["engines"] == ["mine.json"]


def test_what_cannot_be_learned_is_said_to_be_borrowed(guard):
    def doubts(engine, *command):
        findings = guard(*command, f"--engine={engine}", "--format=json").json["findings"]
        return [finding["severity"] for finding in findings if finding["rule"] == "engine-not-verified"]

    diff = ("diff", SAMPLES / "v2", "--state", SAMPLES / "clean", "--no-impact")
    unknown = with_header(name="nightly", dbt_version="2.0.9")
    assert [doubts(unknown, "flags"), doubts(unknown, *diff), doubts("2.0.9", "flags")] == [
        ["note"],
        ["note"],
        ["warning"],
    ]
    known = with_header(name="nightly", dbt_version="2.0.8").rename("known.json")
    assert doubts(known, "flags") == doubts(known, *diff) == doubts("2.0.8", "flags") == []


def test_a_schema_that_failed_its_check_never_looks_clean(guard):
    run = guard("check", SAMPLES / "clean", "--engine", with_header(name="nightly", verified=False))
    assert run.code == 0
    assert "warning[engine-not-verified]: the schema of dbt nightly is not verified" in run.out
    assert "NOT VERIFIED" in run.out


def spoiled_schemas():
    """Return the contents of files that are no learned schema, each under the words that its error must have."""

    def spoiled(change):
        schema = json.loads((SHIPPED / "1.12.json").read_bytes())
        change(schema)
        return schema

    doubling = {f"d{n}": {"items": [{"$ref": f"#/definitions/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
    return {
        "Upgrade manifest-guard": spoiled(lambda schema: schema["manifest-guard"].update(format_version=2)),
        "it has no 'manifest-guard'": sample("clean"),
        "it has no 'required'": spoiled(lambda schema: schema.pop("required")),
        "it has no 'metadata'": spoiled(lambda schema: schema["properties"].pop("metadata")),
        "it has no 'elsewhere.json'": spoiled(lambda schema: schema.update(items={"$ref": "elsewhere.json"})),
        "refer to themselves": spoiled(
            lambda schema: schema["definitions"]["model"].update(items={"$ref": "#/definitions/model"})
        ),
        "too many parts": spoiled(
            lambda schema: (schema["definitions"].update(doubling), schema.update(items={"$ref": "#/definitions/d0"}))
        ),
    }


SPOILED_SCHEMAS = spoiled_schemas()


@pytest.mark.parametrize("says", SPOILED_SCHEMAS)
def test_a_file_that_is_no_learned_schema(guard, says):
    write(SPOILED_SCHEMAS[says], Path("mine.json"))
    run = guard("check", SAMPLES / "clean", "--engine=mine.json")
    assert run.code == 2
    assert says in run.err
