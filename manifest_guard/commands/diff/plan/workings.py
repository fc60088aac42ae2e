"""What a node does when it is built, beyond running one query whose text we have."""

import re
from collections.abc import Iterator
from functools import cached_property

from manifest_guard.commands.diff.pair import Pair
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, hooks, text
from manifest_guard.manifest.graph import inverted, reached
from manifest_guard.manifest.jinja import pieces

PLAIN_MATERIALIZATIONS = ("table", "view", "incremental", "ephemeral")
_PLAIN_STRATEGIES = (None, "default", "append", "merge", "delete+insert", "insert_overwrite")
_ASKS_WAREHOUSE = re.compile(
    r"\b(?:run_query|statement|load_result|load_relation|get_columns_in_(?:relation|query)"
    r"|adapter\s*\.\s*(?!dispatch\b|quote\b|type\b)\w+)\s*\("
)
_READS_PROJECT = re.compile(r"\b(?:graph|model)\s*[.\[]|\bconfig\s*\.\s*(?:get|require|meta)|\bselected_resources\b")
_RANDOM = re.compile(
    r"\b(?:rand|random|sample|\w*uuid\w*|newid|nextval|seq[1248])\s*\(|\.nextval\b|\b(?:table|using\s+)sample\b", re.I
)
_HARMLESS_HOOK = re.compile(r"\s*(?:grant|revoke|analy[sz]e|vacuum|comment\s+on)\b[^;]*;?\s*", re.I)
_THIS = re.compile(r"\{\{\s*(?:this|target)(?:\.\w+)?\s*\}\}")


class SideEffects:
    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._own = {key: macro for key, macro in pair.local.macros.items() if not pair.macros.is_built_in(key)}

    def hidden_work(self, unique_id: str, entry: RawEntry) -> str | None:
        """Why the node's query does not tell all that it does or reads."""
        node, config = self._pair.local.nodes[unique_id], entry["config"]
        if any(not _is_harmless(sql) for key in HOOK_KEYS.values() for sql, _ in hooks(config.get(key))):
            return "it has a hook"
        if node.type not in ("model", "snapshot", "function"):
            return None
        if node.type != "model":
            return f"it is a {node.type}"
        if entry.get("language") not in (None, "sql"):
            return "it is not SQL"
        if node.materialized not in PLAIN_MATERIALIZATIONS or node.materialized in self._own_materializations:
            return "its materialization is not one of dbt's plain ones"
        if node.materialized == "incremental" and config.get("incremental_strategy") not in _PLAIN_STRATEGIES:
            return "it has a microbatch or custom strategy"
        if config.get("sql_header") or "set_sql_header" in entry["raw_code"]:
            return "it has a SQL header"
        jinja = _jinja_of(entry["raw_code"])
        if _ASKS_WAREHOUSE.search(jinja) or self._calls(unique_id, jinja, self._asking):
            return "its Jinja queries the warehouse"
        if _READS_PROJECT.search(jinja) or self._calls(unique_id, jinja, self._reading_project):
            return "its Jinja reads the project's graph or config"
        return None

    def is_random(self, unique_id: str, entry: RawEntry) -> bool:
        """Whether two builds from the same input can give other values, such as generated keys."""
        code = entry["raw_code"]
        return bool(_RANDOM.search(code)) or self._calls(unique_id, _jinja_of(code), self._random)

    def _calls(self, unique_id: str, jinja: str, macros: set[str]) -> bool:
        called = (key for name in _called_names(jinja) for key in self._by_name.get(name, ()))
        return not macros.isdisjoint((*self._pair.local.nodes[unique_id].macros, *called))

    @cached_property
    def _own_materializations(self) -> set[str]:
        names = {macro.name for macro in self._own.values()}
        prefixes = {f"materialization_{kind}_": kind for kind in PLAIN_MATERIALIZATIONS}
        return {kind for prefix, kind in prefixes.items() if any(name.startswith(prefix) for name in names)}

    @cached_property
    def _asking(self) -> set[str]:
        return self._leading_to(key for key, jinja in self._jinja.items() if _ASKS_WAREHOUSE.search(jinja))

    @cached_property
    def _reading_project(self) -> set[str]:
        return self._leading_to(key for key, jinja in self._jinja.items() if _READS_PROJECT.search(jinja))

    @cached_property
    def _random(self) -> set[str]:
        return self._leading_to(key for key, macro in self._own.items() if _RANDOM.search(macro.sql))

    def _leading_to(self, macros: Iterator[str]) -> set[str]:
        return set(reached(macros, self._callers))

    @cached_property
    def _jinja(self) -> dict[str, str]:
        return {key: _jinja_of(macro.sql) for key, macro in self._own.items()}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """A macro answers to its name, and to the name that dispatches to it."""
        return inverted((key, {macro.name, macro.name.partition("__")[2]}) for key, macro in self._own.items())

    @cached_property
    def _callers(self) -> dict[str, list[str]]:
        """By name too, since v2 records no calls between macros."""
        return inverted(
            (key, [*macro.macros, *(each for name in _called_names(jinja) for each in self._by_name.get(name, ()))])
            for (key, macro), jinja in zip(self._own.items(), self._jinja.values(), strict=True)
        )


def _jinja_of(template: str) -> str:
    return " ".join(piece.text for piece in pieces(template) if piece.kind in ("expression", "statement"))


def _called_names(jinja: str) -> set[str]:
    return {*re.findall(r"(\w+)\s*\(", jinja), *re.findall(r"""dispatch\(\s*(?:\w+\s*=\s*)?['"](\w+)""", jinja)}


def _is_harmless(sql: object) -> bool:
    """A hook that cannot change a row."""
    plain = _THIS.sub("", text(sql))
    return not plain.strip() or ("{" not in plain and bool(_HARMLESS_HOOK.fullmatch(plain)))
