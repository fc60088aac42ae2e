"""The SQL of a generic test, from its name and arguments."""

import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.blocks import template_tree
from manifest_guard.sql.templates.expander import Expander
from manifest_guard.sql.templates.values import Function

_BARE_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*", re.DOTALL)
# Queries that read what dbt's own four tests read.
_BUILT_IN = {
    "not_null": "select {{ '*' if stores_failures else 1 }} from {{ model }} where {{ column_name }} is null",
    "unique": "select 1 from {{ model }} where {{ column_name }} is not null",
    "accepted_values": "select 1 from {{ model }} where {{ column_name }} in (null"
    "{% if is_unquoted %}{% for each in values %}, {{ each }}{% endfor %}{% endif %})",
    "relationships": "select 1 from (select {{ column_name }} as child_key from {{ model }}) as child_rows"
    " join (select {{ field }} as parent_key from {{ to }}) as parent_rows on child_key = parent_key",
}
_GROUPED = "select 1 from {{ model }} group by {{ column_name }}"
_GROUPED += "{% for each in group_by_columns %}, {{ each }}{% endfor %}"
# Likewise for the commonest tests of dbt_utils, whose own templates compute.
_OF_DBT_UTILS = {
    "expression_is_true": "select {{ '*' if stores_failures else 1 }} from {{ model }}"
    " where not({{ column_name }} {{ expression }}) and {{ condition }}",
    "unique_combination_of_columns": "select 1 from {{ model }} group by null"
    "{% for each in combination_of_columns %}, {{ adapter.quote(each) if quote_columns else each }}{% endfor %}",
    **dict.fromkeys(("at_least_one", "not_constant", "not_null_proportion"), _GROUPED),
}


def is_built_in(metadata: Mapping[str, Any], macro_index: MacroIndex, package: str) -> bool:
    name = str(metadata.get("name"))
    is_overridden = macro_index.find(f"test_{name}", package, macro_index.project) or macro_index.find_implementations(
        f"test_{name}"
    )
    return name in _BUILT_IN and metadata.get("namespace") in (None, "dbt") and not is_overridden


def sql_of_test(
    expander: Expander, metadata: Mapping[str, Any], config: Mapping[str, Any], macro_index: MacroIndex, package: str
) -> str:
    where = config.get("where")
    if where and (
        macro_index.find("get_where_subquery", macro_index.project)
        or macro_index.find_implementations("get_where_subquery")
    ):
        raise UnreadableError("the project rewrites a test's where")

    def filtered(relation: str) -> str:
        return f"(select * from {relation} where {where}) dbt_subquery" if where else relation

    names = {"get_where_subquery": Function("get_where_subquery", filtered)}
    given = metadata.get("kwargs")
    arguments = {
        key: value if key == "column_name" else _argument(value, expander, names)
        for key, value in (given.items() if isinstance(given, dict) else ())
    }
    if is_built_in(metadata, macro_index, package):
        facts = {"stores_failures": _stores_failures(config), "is_unquoted": not arguments.get("quote", True)}
        return expander.text(_BUILT_IN[metadata["name"]], arguments | facts)
    if _has_stand_in(metadata, macro_index):
        given = {"group_by_columns": [], "condition": "true", "column_name": ""}
        given |= {key: value for key, value in arguments.items() if value is not None}
        return expander.text(_OF_DBT_UTILS[metadata["name"]], given | {"stores_failures": _stores_failures(config)})
    packages = [str(metadata["namespace"])] if metadata.get("namespace") else [package, macro_index.project]
    if not (key := macro_index.find(f"test_{metadata.get('name')}", *packages)):
        raise UnreadableError("its macro is not in the manifest")
    return expander.text("{{ test(**arguments) }}", {"test": expander.macro(key), "arguments": arguments})


def _stores_failures(config: Mapping[str, Any]) -> bool:
    return bool(config.get("store_failures")) or config.get("store_failures_as") in ("table", "view")


def _has_stand_in(metadata: Mapping[str, Any], macro_index: MacroIndex) -> bool:
    name = str(metadata.get("name"))
    packages = {macro_index.macros[key].package for key in macro_index.find_implementations(f"test_{name}")}
    return name in _OF_DBT_UTILS and metadata.get("namespace") == "dbt_utils" and packages <= {"dbt_utils"}


def _argument(value: Any, expander: Expander, names: dict[str, Any]) -> Any:
    """dbt renders each string, and takes one that looks like a call for a call."""
    if isinstance(value, list):
        return [_argument(each, expander, names) for each in value]
    if isinstance(value, dict):
        return {key: _argument(each, expander, names) for key, each in value.items()}
    if not isinstance(value, str):
        return value
    template = f"{{{{ {value} }}}}" if _BARE_CALL.fullmatch(value) else value
    if "{" not in template:
        return value
    block = template_tree(template)
    is_one_expression = len(block) == 1 and block[0][0] == "output"
    return expander.value(block[0][1], ChainMap(names)) if is_one_expression else expander.text(template, dict(names))
