"""The entries of a manifest. Any field may be missing or of any type, so every read here is safe."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from manifest_guard.findings import JsonPath, Occurrence, origin_of
from manifest_guard.words import format_path

RawEntry = dict[str, Any]
SECTION_OF_KIND = {
    "source": "sources",
    "macro": "macros",
    "doc": "docs",
    "exposure": "exposures",
    "metric": "metrics",
    "group": "groups",
    "semantic_model": "semantic_models",
    "saved_query": "saved_queries",
    "unit_test": "unit_tests",
    "function": "functions",
}
KIND_OF_SECTION = {section: kind for kind, section in SECTION_OF_KIND.items()}
GRAPH_SECTIONS = frozenset({"nodes", *KIND_OF_SECTION} - {"macros", "docs", "groups"})
RELATION_KINDS = ("model", "seed", "snapshot")
TEST_KINDS = ("test", "unit_test")
HOOK_KEYS = {"pre_hook": "pre-hook", "post_hook": "post-hook"}
ON_SCHEMA_CHANGE = ("ignore", "fail", "append_new_columns", "sync_all_columns")
_MAPPINGS = ("config", "unrendered_config", "columns", "depends_on", "contract")


class Entry(NamedTuple):
    """A read-only view of one entry. Loops that were measured to be hot read the raw dict."""

    section: str
    unique_id: str
    raw: RawEntry

    @property
    def config(self) -> dict[str, Any]:
        return mapping(self.raw.get("config"))

    @property
    def materialized(self) -> str:
        return text(self.config.get("materialized"))

    @property
    def parents(self) -> list[str]:
        return parents_of(self.raw)

    @property
    def macros(self) -> list[str]:
        return ids_in(mapping_at(self.raw, "depends_on").get("macros")) or []

    @property
    def raw_code(self) -> str:
        """Its Jinja and SQL: nothing for a Python model."""
        return "" if self.raw.get("language") == "python" else text(self.raw.get("raw_code") or self.raw.get("raw_sql"))

    def occurrence(self, *field: str, value: Any) -> Occurrence:
        return Occurrence((self.section, self.unique_id, *field), value, origin_of(self.raw))


def normalise_entry(entry: RawEntry) -> RawEntry:
    """A copy in which `raw_code` is text and each of `_MAPPINGS` is a mapping."""
    return entry | {key: mapping(entry.get(key)) for key in _MAPPINGS} | {"raw_code": text(entry.get("raw_code"))}


def mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def mapping_at(entry: object, key: str) -> dict[str, Any]:
    value = entry.get(key) if isinstance(entry, dict) else None
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def items(value: object) -> list[Any]:
    """A list, as dbt reads one: a single value stands for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def strings(value: object) -> list[str]:
    return [item for item in items(value) if isinstance(item, str)]


def at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def ids_in(value: Any) -> list[str] | None:
    """`value` if it is a list of ids, an empty list for null, and None for anything else."""
    try:
        "".join(value)  # the quickest test that every item is a string
    except TypeError:
        return [] if value is None else None
    return value if isinstance(value, list) else None


def parents_of(entry: object) -> list[str]:
    return ids_in(mapping_at(entry, "depends_on").get("nodes")) or []


def hooks(value: object) -> list[tuple[Any, bool]]:
    """Each hook's SQL, and whether it runs inside the transaction."""
    records = (hook if isinstance(hook, dict) else {"sql": hook} for hook in items(value))
    return [(hook.get("sql"), hook.get("transaction") is not False) for hook in records]


def kind_of(unique_id: str) -> str:
    return unique_id.partition(".")[0]


def section_of(unique_id: str) -> str:
    return SECTION_OF_KIND.get(kind_of(unique_id), "nodes")


def package_of(unique_id: str) -> str:
    return unique_id.partition(".")[2].partition(".")[0]


def name_of(unique_id: str) -> str:
    """What follows the package: `orders`, `orders.v2`, or `raw.orders` for a source."""
    return unique_id.split(".", 2)[-1]


def is_disabled(entry: object) -> bool:
    """v2 leaves some disabled entries among the enabled ones."""
    return mapping_at(entry, "config").get("enabled") is False


def is_external(entry: Mapping[str, Any]) -> bool:
    """Whether this stands in for another project's public model, which has no file here."""
    return entry.get("original_file_path") == "" and not entry.get("path")


def is_contracted(entry: RawEntry) -> bool:
    return bool(entry["contract"].get("enforced"))


# Key paths into a manifest, and names for them that outlast a moved line.


def route_of(path: JsonPath) -> JsonPath:
    """The part of a manifest's path that lies inside an entry."""
    return path[3 if path[:1] == ("disabled",) else 2 :]


def place_of(path: JsonPath) -> str:
    """A path without what differs from one entry to the next."""
    return _place(path if path[0] == "metadata" else route_of(path) or path[:1])


@lru_cache(maxsize=1024)
def _place(route: JsonPath) -> str:
    if route[0] == "columns" and route[1:]:
        route = ("columns", "*", *route[2:])
    return re.sub(r"\[\d+\]", "[]", format_path(route))


def node_of(occurrence: Occurrence) -> str | None:
    """The unique id of the entry, or None for a finding about the manifest as a whole."""
    path = occurrence.path
    return str(path[1]) if len(path) > 1 and path[0] != "metadata" else None


def field_of(occurrence: Occurrence) -> str:
    """Such as `config.on_schema_change`. List positions are left out, since they move."""
    steps = occurrence.path[2:] if node_of(occurrence) else occurrence.path
    return ".".join(step for step in steps if isinstance(step, str))


def file_of(entry: object) -> str | None:
    file = mapping(entry).get("original_file_path")
    return file.replace("\\", "/") if isinstance(file, str) else None


def names_of(occurrence: Occurrence) -> list[str]:
    """Everything that a user may call the entry: its unique id, the end of that, its name and its file."""
    node = node_of(occurrence)
    if node is None:
        return []
    names = (node, name_of(node), (occurrence.origin or {}).get("name"), file_of(occurrence.origin))
    return [name for name in names if isinstance(name, str)]
