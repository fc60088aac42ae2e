"""The sample shop on two sides of a change, with the edits that a pull request makes."""

import hashlib
import json
from copy import deepcopy

from tests.support.samples import apply, sample, write

UNIQUE, NOT_NULL = "test.shop.unique_fct_sales_order_id.cfa4f433c5", "test.shop.not_null_fct_sales_order_id.4987638769"
STG_STORES, BOARD = "model.shop.stg_stores", "exposure.shop.weekly_report"


class Shop:
    """One manifest. It has no time of writing, so reports give no age."""

    def __init__(self, name="clean"):
        self.manifest = sample(name)
        del self.manifest["metadata"]["generated_at"]
        self.nodes = self.manifest["nodes"]

    def set(self, owner, **fields):
        """`__` in a field's name is a dot."""
        for field, value in fields.items():
            apply(self.manifest, owner, field.replace("__", "."), value)

    def configure(self, key, **configs):
        for section in ("config", "unrendered_config"):
            self.nodes[key][section] |= configs

    def code(self, key, sql):
        self.set(key, raw_code=sql, checksum__checksum=hashlib.sha256(sql.encode()).hexdigest())

    def edit(self, key, old, new):
        assert old in self.nodes[key]["raw_code"]
        self.code(key, self.nodes[key]["raw_code"].replace(old, new))

    def model(self, name, sql="select 1 as id", parents=(), macros=(), package="shop", **configs):
        key = f"model.{package}.{name}"
        self.nodes[key] = json.loads(json.dumps(self.nodes[STG_STORES]).replace("stg_stores", json.dumps(name)[1:-1]))
        self.nodes[key] |= {"unique_id": key, "package_name": package, "fqn": [package, "staging", name]}
        self.nodes[key] |= {"depends_on": {"nodes": list(parents), "macros": list(macros)}}
        self.nodes[key]["refs"] = [{"name": each.split(".")[2], "package": None, "version": None} for each in parents]
        self.code(key, sql)
        self.configure(key, **configs)
        return key

    def test(self, kind, model, column, **arguments):
        """A generic test, whose id follows its arguments as dbt's does."""
        name, model_name = f"{kind}_{model.split('.')[2]}_{column}", model.split(".")[2]
        key = f"test.shop.{name}.{hashlib.sha256(repr((name, arguments)).encode()).hexdigest()[:10]}"
        arguments |= {"column_name": column, "model": f"{{{{ get_where_subquery(ref('{model_name}')) }}}}"}
        self.nodes[key] = deepcopy(sample("clean")["nodes"][NOT_NULL]) | {"unique_id": key, "name": name, "alias": name}
        self.set(key, attached_node=model, column_name=column, depends_on__nodes=[model], fqn=["shop", "marts", name])
        self.set(key, test_metadata__name=kind, test_metadata__kwargs=arguments, refs__0__name=model_name)
        return key

    def macro(self, package, name, body, calls=()):
        key, macros = f"macro.{package}.{name}", self.manifest["macros"]
        macros[key] = deepcopy(macros["macro.shop.cents"]) | {"unique_id": key, "name": name, "package_name": package}
        self.set(key, macro_sql=f"{{% macro {name}() %}}{body}{{% endmacro %}}", depends_on__macros=list(calls))
        return key

    def remove(self, *keys):
        for key in keys:
            del self.nodes[key]

    def replace(self, old, new):
        """Everywhere, as renaming a model and its refs, or parsing for another target, does."""
        self.manifest = json.loads(json.dumps(self.manifest).replace(old, new))
        self.nodes = self.manifest["nodes"]


def arguments_for(scenario):
    """Write the two sides that `scenario(state, local)` makes, and give the command line. It may return options."""
    state, local = Shop(), Shop()
    options = scenario(state, local) or ""
    write(state.manifest, "state.json")
    write(local.manifest, "local.json")
    return ["diff", "local.json", "--state", "state.json", *options.split()]
