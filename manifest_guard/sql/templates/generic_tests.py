"""The SQL of a generic test, from its name and arguments."""

import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from manifest_guard.sql.templates.blocks import template_tree
from manifest_guard.sql.templates.expander import Expander
from manifest_guard.sql.templates.library import Library
from manifest_guard.sql.templates.values import Function
from manifest_guard.sql.unreadable import UnreadableError

_BARE_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*", re.DOTALL)
# Queries that read what dbt's own four tests read.
_BUILT_IN = {
    "not_null": "select {{ '*' if stores_failures else 1 }} from {{ model }} where {{ column_name }} is null",
    "unique": "select 1 from {{ model }} where {{ column_name }} is not null",
    "accepted_values": "select 1 from {{ model }} where {{ column_name }} in (null"
    "{% if quote is defined and not quote %}{% for each in values %}, {{ each }}{% endfor %}{% endif %})",
    "relationships": "select 1 from (select {{ column_name }} as child_key from {{ model }}) as child_rows"
    " join (select {{ field }} as parent_key from {{ to }}) as parent_rows on child_key = parent_key",
}


def is_built_in(metadata: Mapping[str, Any], library: Library, package: str) -> bool:
    name = str(metadata.get("name"))
    is_overridden = library.find(f"test_{name}", package, library.project) or library.implementations(f"test_{name}")
    return name in _BUILT_IN and metadata.get("namespace") in (None, "dbt") and not is_overridden


def sql_of_test(
    expander: Expander, metadata: Mapping[str, Any], config: Mapping[str, Any], library: Library, package: str
) -> str:
    where = config.get("where")
    if where and (library.find("get_where_subquery", library.project) or library.implementations("get_where_subquery")):
        raise UnreadableError("the project rewrites a test's where")

    def filtered(relation: str) -> str:
        return f"(select * from {relation} where {where}) dbt_subquery" if where else relation

    names = {"get_where_subquery": Function("get_where_subquery", filtered)}
    given = metadata.get("kwargs")
    arguments = {
        key: value if key == "column_name" else _argument(value, expander, names)
        for key, value in (given.items() if isinstance(given, dict) else ())
    }
    if is_built_in(metadata, library, package):
        stores_failures = config.get("store_failures") or config.get("store_failures_as") in ("table", "view")
        return expander.text(_BUILT_IN[metadata["name"]], arguments | {"stores_failures": stores_failures})
    packages = [str(metadata["namespace"])] if metadata.get("namespace") else [package, library.project]
    if not (key := library.find(f"test_{metadata.get('name')}", *packages)):
        raise UnreadableError("its macro is not in the manifest")
    return expander.text("{{ test(**arguments) }}", {"test": expander.macro(key), "arguments": arguments})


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
