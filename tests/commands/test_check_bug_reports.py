"""Faults from public bug reports that `check` once missed or made up."""

from tests.support.samples import ORDERS, SALES, STORES, edited, sample, write


def rules_found(guard, *arguments):
    run = guard("check", *arguments, "--format=json")
    return [finding["rule"] for finding in run.json["manifests"][0]["findings"]]


def test_a_foreign_key_to_an_unbuilt_parent_is_not_deferred(guard):
    """github.com/dbt-labs/dbt-core/issues/11885"""
    write(sample("clean"), "prod/manifest.json")
    in_state, in_ci = sample("clean")["nodes"][ORDERS]["relation_name"], '"shop"."ci"."stg_orders"'

    def found(to, *edits):
        compiled = [(STORES, "compiled_code", "select 1"), (ORDERS, "relation_name", in_ci)]
        key = (STORES, "constraints", [{"type": "foreign_key", "to": to, "columns": ["store_id"]}])
        return rules_found(guard, edited("clean", *compiled, key, *edits), "--state=prod")

    assert found(in_ci) == ["deferral-not-applied"]
    assert found(in_state) == []
    assert found(in_ci, (ORDERS, "compiled_code", "select 1")) == []


def test_another_projects_model_may_lack_its_parents_but_not_its_function(guard):
    """github.com/adrienneyager/dbt-loom/issues/169"""

    def found(parent):
        manifest = sample("clean")
        injected = {"unique_id": "model.up.items", "package_name": "up", "original_file_path": "", "path": ""}
        injected |= {"relation_name": "up.items", "depends_on": {"macros": [], "nodes": [parent]}}
        manifest["nodes"]["model.up.items"] = manifest["nodes"][ORDERS] | injected
        return "dependency-missing" in rules_found(guard, write(manifest))

    assert found("function.up.with_vat")
    assert not found("seed.up.units")


def test_nothing_is_said_of_code_that_a_preview_left_out(guard):
    def found(code):
        edits = [("raw_code", code), ("depends_on.macros", []), ("config.materialized", "incremental")]
        return [
            rule for rule in rules_found(guard, edited("clean", *((SALES, *each) for each in edits))) if "incr" in rule
        ]

    assert found("select * from {{ ref('stg_orders') }}")
    assert not found("--placeholder--")
