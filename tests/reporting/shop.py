"""The sample shop on two sides of a change, with the edits that a pull request makes."""

import hashlib
import json
from copy import deepcopy

from tests.support.samples import apply, sample, write

UNIQUE = "test.shop.unique_fct_sales_order_id.cfa4f433c5"
NOT_NULL = "test.shop.not_null_fct_sales_order_id.4987638769"
STG_STORES = "model.shop.stg_stores"
BOARD = "exposure.shop.weekly_report"


class Shop:
    """A manifest of the sample shop that can be edited. It has no time of writing, so reports give no age."""

    def __init__(self, name="clean"):
        self.manifest = sample(name)
        del self.manifest["metadata"]["generated_at"]
        self.nodes = self.manifest["nodes"]

    def set(self, owner, **fields):
        """Set fields of the entry with the id `owner`. `__` in a field's name is a dot."""
        for field, value in fields.items():
            apply(self.manifest, owner, field.replace("__", "."), value)

    def configure(self, unique_id, **configs):
        """Set configs of a node, both as rendered and as written."""
        for section in ("config", "unrendered_config"):
            self.nodes[unique_id][section] |= configs

    def code(self, unique_id, sql):
        """Give a node new SQL, with the checksum to match."""
        self.set(unique_id, raw_code=sql, checksum__checksum=hashlib.sha256(sql.encode()).hexdigest())

    def edit(self, unique_id, old, new):
        """Replace text that must be in a node's SQL."""
        assert old in self.nodes[unique_id]["raw_code"]
        self.code(unique_id, self.nodes[unique_id]["raw_code"].replace(old, new))

    def model(self, name, sql="select 1 as id", parents=(), macros=(), package="shop", **configs):
        """Add a model, copied from stg_stores, and return its id."""
        unique_id = f"model.{package}.{name}"
        self.nodes[unique_id] = json.loads(
            json.dumps(self.nodes[STG_STORES]).replace("stg_stores", json.dumps(name)[1:-1])
        )
        self.nodes[unique_id] |= {"unique_id": unique_id, "package_name": package, "fqn": [package, "staging", name]}
        self.nodes[unique_id] |= {"depends_on": {"nodes": list(parents), "macros": list(macros)}}
        self.nodes[unique_id]["refs"] = [
            {"name": parent.split(".")[2], "package": None, "version": None} for parent in parents
        ]
        self.code(unique_id, sql)
        self.configure(unique_id, **configs)
        return unique_id

    def test(self, kind, model, column, **arguments):
        """Add a generic test, and return its id, which follows its arguments as dbt's does."""
        model_name = model.split(".")[2]
        name = f"{kind}_{model_name}_{column}"
        unique_id = f"test.shop.{name}.{hashlib.sha256(repr((name, arguments)).encode()).hexdigest()[:10]}"
        arguments |= {"column_name": column, "model": f"{{{{ get_where_subquery(ref('{model_name}')) }}}}"}
        self.nodes[unique_id] = deepcopy(sample("clean")["nodes"][NOT_NULL]) | {
            "unique_id": unique_id,
            "name": name,
            "alias": name,
        }
        self.set(
            unique_id, attached_node=model, column_name=column, depends_on__nodes=[model], fqn=["shop", "marts", name]
        )
        self.set(unique_id, test_metadata__name=kind, test_metadata__kwargs=arguments, refs__0__name=model_name)
        return unique_id

    def macro(self, package, name, body, calls=()):
        """Add a macro that calls the macros with the ids `calls`, and return its id."""
        unique_id = f"macro.{package}.{name}"
        macros = self.manifest["macros"]
        macros[unique_id] = deepcopy(macros["macro.shop.cents"]) | {
            "unique_id": unique_id,
            "name": name,
            "package_name": package,
        }
        self.set(unique_id, macro_sql=f"{{% macro {name}() %}}{body}{{% endmacro %}}", depends_on__macros=list(calls))
        return unique_id

    def remove(self, *unique_ids):
        """Remove nodes, and leave any edges to them."""
        for unique_id in unique_ids:
            del self.nodes[unique_id]

    def replace(self, old, new):
        """Replace text everywhere, as renaming a model and its refs, or parsing for another target, does."""
        self.manifest = json.loads(json.dumps(self.manifest).replace(old, new))
        self.nodes = self.manifest["nodes"]


def arguments_for(scenario):
    """Write the two manifests that `scenario(state, local)` makes, and return the command line that compares them."""
    state, local = Shop(), Shop()
    options = scenario(state, local) or ""
    write(state.manifest, "state.json")
    write(local.manifest, "local.json")
    return ["diff", "local.json", "--state", "state.json", *options.split()]
