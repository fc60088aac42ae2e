"""Small projects for the tests of impact. Each entry is one that dbt wrote for the sample project, with other SQL."""

import json
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from manifest_guard import diff
from tests.support.imitations import imitate_called
from tests.support.samples import REFUNDS, sample, write

_SECTIONS = (
    *("nodes", "sources", "macros", "exposures", "unit_tests", "groups", "semantic_models", "functions"),
    "metrics",
    *("parent_map", "child_map", "group_map"),
)
_PATTERNS = {
    "model": ("nodes", REFUNDS),
    "seed": ("nodes", "seed.shop.stores"),
    "snapshot": ("nodes", "snapshot.shop.store_history"),
    "test": ("nodes", "test.shop.no_negative_sales"),
    "exposure": ("exposures", "exposure.shop.weekly_report"),
    "unit_test": ("unit_tests", "unit_test.shop.fct_refunds.keeps_only_refunds"),
    "group": ("groups", "group.shop.finance"),
    # The sample has none of these, so each borrows the entry that is most like its own.
    "analysis": ("nodes", REFUNDS),
    "operation": ("nodes", REFUNDS),
    "function": ("nodes", REFUNDS),
    "semantic_model": ("exposures", "exposure.shop.weekly_report"),
    "metric": ("exposures", "exposure.shop.weekly_report"),
}
_OWN_SECTIONS = {"function": "functions", "semantic_model": "semantic_models", "metric": "metrics"}
SOURCE = "source.shop.till.receipts"
ON_RUN_START, ON_RUN_END = "shop-on-run-start-0", "shop-on-run-end-0"


def cases(arguments, table):
    """Parametrize a test over a mapping from the name of each case to its arguments."""
    return pytest.mark.parametrize(arguments, list(table.values()), ids=list(table))


def name_of(unique_id):
    return unique_id.split(".", 2)[-1]


@cache
def _clean():
    return sample("clean")


def node(sql="", kind="model", *, reads=(), config=None, **fields):
    """In `sql`, `@name` is a ref and `@raw` the source. `reads` names further parents."""
    return {"sql": sql, "kind": kind, "reads": reads, "config": config or {}, "fields": fields}


def incremental(sql, **config):
    return node(sql, config={"materialized": "incremental", **config})


def table(sql, **config):
    return node(sql, config=config)


def view(sql, **config):
    return node(sql, config={"materialized": "view", **config})


def ephemeral(sql, **config):
    return node(sql, config={"materialized": "ephemeral", **config}, relation_name=None)


def snapshot(sql, **config):
    return node(sql, "snapshot", config={"unique_key": "id", **config})


def python_model(*parents, code="def model(dbt, session): ...", **config):
    return node(code, reads=parents, config=config, language="python")


def hooked(sql, hook, key="post-hook", **config):
    return node(sql, config={key: [{"sql": hook, "transaction": True, "index": None}], **config})


def compiled(sql, text, **config):
    """A model with its compiled SQL, in which `@name` is that model's relation."""
    return node(sql, config=config, compiled=True, compiled_code=re.sub(r"@(\w+)", r'"shop"."main"."\1"', text))


def moved(sql, alias, **config):
    return node(sql, config={"alias": alias, **config}, alias=alias, relation_name=f'"shop"."main"."{alias}"')


def on_run(sql, reads=()):
    """An `on-run` hook, for the key ON_RUN_START or ON_RUN_END."""
    return node(sql, "operation", reads=reads, config={"materialized": "view"}, relation_name=None)


def function(sql):
    return node(sql, "function", config={"materialized": "function"}, returns={"data_type": "int"}, arguments=[])


def semantic_model(model, **parts):
    """Each of `entities`, `dimensions` and `measures` is given as a list of expressions."""
    kinds = {"entities": {"type": "primary"}, "dimensions": {"type": "categorical"}, "measures": {"agg": "sum"}}
    fields = {key: [{"name": "it", "expr": each, **kind} for each in parts.get(key, ())] for key, kind in kinds.items()}
    return node(kind="semantic_model", reads=[model], model=f"ref('{model}')", node_relation=None, **fields)


def unit_test_of(model, given=(), expect=()):
    """`given` maps each input to its rows. Rows are a list, the text of a CSV file or the text of a query."""

    def fixture(rows):
        if isinstance(rows, str):
            return {"rows": rows, "format": "sql" if rows.startswith("select") else "csv", "fixture": None}
        return {"rows": list(rows), "format": "dict", "fixture": None}

    inputs = [{"input": key, **fixture(rows)} for key, rows in dict(given).items()]
    return node(kind="unit_test", reads=[model], model=model, given=inputs, expect=fixture(expect))


def source(config=None, **fields):
    """The source with other fields, for the key `raw`."""
    return node(kind="source", config=config, **fields)


def macro(name, body="", parameters=""):
    """A mapping that holds one macro, to unpack among the nodes. `name` may begin with its package."""
    return {name: f"{{% macro {name.rpartition('.')[2]}({parameters}) %}}{body}{{% endmacro %}}"}


def having(spec, **fields):
    """The same node with further fields in its entry."""
    return spec | {"fields": spec["fields"] | fields}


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
    macros = imitate_called(" ".join([*macros.values(), *map(_calls_in, specs.values())])) | macros
    if own := specs.pop("raw", None):
        entry = manifest["sources"][SOURCE]
        configs = {key: entry[key] | own["config"] for key in ("config", "unrendered_config")}
        manifest["sources"][SOURCE] = entry | configs | own["fields"]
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
        manifest[_OWN_SECTIONS.get(spec["kind"], section)][ids[key]] = entry
    return manifest


def _calls_in(spec):
    """The SQL of a node, or for a generic test the macros that dbt runs for it."""
    test = spec["fields"].get("test_metadata")
    return f"dbt.get_where_subquery {test['namespace'] or 'dbt'}.test_{test['name']}" if test else spec["sql"]


def _entry(pattern, unique_id, spec, parents, macros):
    _, package, name = unique_id.split(".", 2)
    sql = re.sub(r"@(\w+)", r"{{ ref('\1') }}", spec["sql"].replace("@raw", "{{ source('till', 'receipts') }}"))
    own = {
        **{"unique_id": unique_id, "name": name, "alias": name, "package_name": package, "fqn": [package, name]},
        **{"raw_code": sql, "relation_name": f'"shop"."main"."{name}"', "patch_path": None, "refs": [], "group": None},
        "resource_type": spec["kind"],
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


def compared(state, local, **options):
    """Compare two whole manifests, for a test that alters what `project` gives."""
    write(state, "prod/manifest.json")
    write(local, "target/manifest.json")
    return diff("target/manifest.json", state=Path("prod").absolute(), **options)


def write_project_files(files):
    """Make the current folder the project, with these files in it."""
    for path, text in {"dbt_project.yml": "name: shop\n", **files}.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(text.encode())


def commit_all():
    """Commit the current folder's files, in a repository that is made if there is none."""
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init", "--quiet"], ["add", "--all"], [*identity, "commit", "--quiet", "--message=base"]):
        subprocess.run(["git", *words], check=True, capture_output=True)


def effects(outcome):
    return {name_of(key): impact.effect for key, impact in outcome.impact.nodes.items()}


def impact_of(outcome, name):
    return next(impact for key, impact in outcome.impact.nodes.items() if name_of(key) == name)


def broken(outcome):
    return sorted((name_of(each.unique_id), each.column) for each in outcome.impact.broken)


def unchecked(outcome):
    return {name_of(each.unique_id): each.reason for each in outcome.impact.unchecked}


def doubts(outcome):
    """The kind of each node's doubt."""
    return {name_of(each.unique_id): each.kind for each in outcome.impact.unchecked}


def planned(outcome):
    return {name_of(key) for key in outcome.plan.build}


def kept(outcome):
    """Why each model is built though its query gives the same result."""
    return {name_of(key): reason for key, reason in outcome.plan.kept.items()}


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
