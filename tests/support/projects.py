"""Small projects for the tests of impact. Each entry is one that dbt wrote for the sample project, with other SQL."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from manifest_guard import diff
from manifest_guard.manifest.entry import name_of
from tests.support.samples import REFUNDS, sample, write

_SECTIONS = ("nodes", "sources", "macros", "exposures", "unit_tests", "groups", "parent_map", "child_map", "group_map")
_PATTERNS = {
    "model": ("nodes", REFUNDS),
    "seed": ("nodes", "seed.shop.stores"),
    "snapshot": ("nodes", "snapshot.shop.store_history"),
    "test": ("nodes", "test.shop.no_negative_sales"),
    "exposure": ("exposures", "exposure.shop.weekly_report"),
    "unit_test": ("unit_tests", "unit_test.shop.fct_refunds.keeps_only_refunds"),
    "group": ("groups", "group.shop.finance"),
}
SOURCE = "source.shop.till.receipts"


@cache
def _clean():
    return sample("clean")


def node(sql="", kind="model", *, reads=(), config=None, **fields):
    """In `sql`, `@name` is a ref and `@raw` the source. `reads` names further parents."""
    return {"sql": sql, "kind": kind, "reads": reads, "config": config or {}, "fields": fields}


def incremental(sql, **config):
    return node(sql, config={"materialized": "incremental", **config})


def generic(test, model, column, *, where=None, reads=(), **arguments):
    kwargs = {"column_name": column, "model": f"{{{{ get_where_subquery(ref('{model}')) }}}}", **arguments}
    namespace, _, test = test.rpartition(".")
    metadata = {"name": test, "kwargs": kwargs, "namespace": namespace or None}
    sql = f"{{{{ test_{test}(**_dbt_generic_test_kwargs) }}}}"
    return node(sql, "test", reads=[model, *reads], config={"where": where}, test_metadata=metadata, column_name=column)


def contracted(sql, materialized="table", **types):
    contract = {"enforced": True, "alias_types": True}
    columns = {name: {"name": name, "data_type": kind} for name, kind in types.items()}
    config = {"contract": contract, "materialized": materialized}
    return node(sql, config=config, contract=contract | {"checksum": str(types)}, columns=columns)


def project(nodes, adapter="duckdb", name="shop"):
    """A text that begins with `{% macro` or `{% test` is a macro: `package.name` or `name`. None is left out."""
    clean = _clean()
    manifest = clean | {section: {} for section in _SECTIONS} | {"sources": {SOURCE: clean["sources"][SOURCE]}}
    manifest["metadata"] = clean["metadata"] | {"adapter_type": adapter, "project_name": name}
    macros = {
        key: sql for key, sql in nodes.items() if isinstance(sql, str) and sql.startswith(("{% macro", "{% test"))
    }
    specs = {
        key: node(each) if isinstance(each, str) else each for key, each in nodes.items() if each and key not in macros
    }
    ids = {key: f"{spec['kind']}.{name}.{key}" for key, spec in specs.items()} | {"raw": SOURCE}
    macro_ids = {key.split(".")[-1]: f"macro.{key}" if "." in key else f"macro.{name}.{key}" for key in macros}

    def called(sql):
        return [key for word, key in macro_ids.items() if re.search(rf"(?<!macro )\b{word}\(", sql)]

    for key, sql in macros.items():
        unique_id = f"macro.{key}" if "." in key else f"macro.{name}.{key}"
        own = {"unique_id": unique_id, "name": name_of(unique_id), "package_name": unique_id.split(".")[1]}
        entry = clean["macros"]["macro.shop.cents"] | own | {"macro_sql": sql, "depends_on": {"macros": called(sql)}}
        manifest["macros"][unique_id] = entry
    for key, spec in specs.items():
        section, pattern = _PATTERNS[spec["kind"]]
        parents = [
            ids.get(each, f"model.shop.{each}") for each in (*re.findall(r"@(\w+)", spec["sql"]), *spec["reads"])
        ]
        entry = _entry(clean[section][pattern], ids[key], spec, list(dict.fromkeys(parents)), called(spec["sql"]))
        manifest[section][ids[key]] = entry
    return manifest


def _entry(pattern, unique_id, spec, parents, macros):
    _, package, name = unique_id.split(".", 2)
    sql = re.sub(r"@(\w+)", r"{{ ref('\1') }}", spec["sql"].replace("@raw", "{{ source('till', 'receipts') }}"))
    own = {
        **{"unique_id": unique_id, "name": name, "alias": name, "package_name": package, "fqn": [package, name]},
        **{"raw_code": sql, "relation_name": f'"shop"."main"."{name}"', "patch_path": None, "refs": [], "group": None},
        "config": pattern.get("config", {}) | spec["config"],
        "unrendered_config": {key: value for key, value in spec["config"].items() if value is not None},
        "depends_on": {"nodes": parents, "macros": macros} if spec["kind"] != "seed" else {"macros": []},
    }
    if spec["sql"]:
        own["original_file_path"] = f"models/{name}.sql"
    return pattern | {key: value for key, value in own.items() if key in pattern} | spec["fields"]


def written(before, after, adapter="duckdb"):
    """`after` holds only the nodes that differ."""
    write(project(before, adapter), "prod/manifest.json")
    write(project(before | after, adapter), "target/manifest.json")


def changed(before, after, adapter="duckdb", **options):
    written(before, after, adapter)
    return diff("target/manifest.json", state=Path("prod").absolute(), **options)


def effects(outcome):
    return {name_of(key): impact.effect for key, impact in outcome.impact.nodes.items()}


def impact_of(outcome, name):
    return next(impact for key, impact in outcome.impact.nodes.items() if name_of(key) == name)


def broken(outcome):
    return sorted((name_of(each.unique_id), each.column) for each in outcome.impact.broken)


def unchecked(outcome):
    return {name_of(each.unique_id): each.reason for each in outcome.impact.unchecked}


def said(outcome, rule):
    return [f"{finding.message}\n{finding.help}" for finding in outcome.findings if finding.rule == rule]


def configure(**ignore):
    lines = [f"{key} = {json.dumps(value)}" for key, value in ignore.items()]
    Path("guard.toml").write_text("\n".join(["[[ignore]]", *lines]), encoding="utf-8")
    return "guard.toml"


@dataclass
class Consumer:
    """A step of a rule's example."""

    unique_id: str

    def take(self, world):
        write(project({"report": f"select * from @{name_of(self.unique_id)}"}, name="other"), "other/manifest.json")

    def __str__(self):
        return f"`other` holds the manifest of a project that reads `{name_of(self.unique_id)}`"
