"""Reading the entries of a manifest, their unique ids, and the key paths that lead into them.

Any field may be missing or of any type, so every read here is safe: it gives an empty value in place of a wrong one.
"""

import json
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
TABLE_KINDS = (*RELATION_KINDS, "source")
"""The resource types that have columns."""
TEST_KINDS = ("test", "unit_test")
HOOK_KEYS = {"pre_hook": "pre-hook", "post_hook": "post-hook"}
ON_SCHEMA_CHANGE = ("ignore", "fail", "append_new_columns", "sync_all_columns")
# `normalise_entry` makes each of these fields a mapping.
_MAPPINGS = ("config", "unrendered_config", "columns", "depends_on", "contract")


class Entry(NamedTuple):
    """A read-only view of one entry. Loops that were measured to be hot read the raw dict."""

    section: str
    unique_id: str
    raw: RawEntry

    @property
    def config(self) -> dict[str, Any]:
        """Its rendered config."""
        return mapping(self.raw.get("config"))

    @property
    def materialized(self) -> str:
        """Its materialization, or nothing."""
        return text(self.config.get("materialized"))

    @property
    def parents(self) -> list[str]:
        """The ids of the nodes that it depends on."""
        return parents_of(self.raw)

    @property
    def macros(self) -> list[str]:
        """The ids of the macros that dbt records it as calling."""
        return ids_in(mapping_at(self.raw, "depends_on").get("macros")) or []

    @property
    def raw_code(self) -> str:
        """Its Jinja and SQL, or nothing for a Python model."""
        if self.raw.get("language") == "python":
            return ""
        return text(self.raw.get("raw_code") or self.raw.get("raw_sql"))

    def occurrence(self, *field: str, value: Any) -> Occurrence:
        """Return the place of one of its fields, for a finding about that value."""
        return Occurrence((self.section, self.unique_id, *field), value, origin_of(self.raw))


def normalise_entry(entry: RawEntry) -> RawEntry:
    """Return a copy in which `raw_code` is text and each of `_MAPPINGS` is a mapping, so that they can be indexed."""
    return entry | {key: mapping(entry.get(key)) for key in _MAPPINGS} | {"raw_code": text(entry.get("raw_code"))}


def digest_readable_parts(entry: RawEntry) -> int:
    """Return a digest of the parts of a normalised entry that Jinja reads through `model` and `config`."""
    parts = [entry.get(key) for key in ("name", "config", "columns", "description", "meta", "tags", "fqn")]
    return hash(json.dumps(parts, sort_keys=True))


def mapping(value: object) -> dict[Any, Any]:
    """Return the value if it is a mapping, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def mapping_at(entry: object, key: str) -> dict[str, Any]:
    """Return the mapping under a key of an entry, or an empty one."""
    value = entry.get(key) if isinstance(entry, dict) else None
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    """Return the value if it is a string, and otherwise an empty one."""
    return value if isinstance(value, str) else ""


def items(value: object) -> list[Any]:
    """Return the value as dbt reads a list: null is an empty one, and a single value is a list of one."""
    if isinstance(value, list):
        return value
    if value is None:
        return []
    return [value]


def strings(value: object) -> list[str]:
    """Return the strings in a list, or a single string as a list of one."""
    return [item for item in items(value) if isinstance(item, str)]


def at(value: Any, path: Sequence[str]) -> Any:
    """Return what lies at a path of keys inside a value, or None if the path leads nowhere."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def ids_in(value: Any) -> list[str] | None:
    """Return `value` if it is a list of ids, an empty list for null, and None for anything else."""
    try:
        "".join(value)  # the quickest test that every item is a string
    except TypeError:
        return [] if value is None else None
    return value if isinstance(value, list) else None


def parents_of(entry: object) -> list[str]:
    """Return the ids of the nodes that an entry depends on."""
    return ids_in(mapping_at(entry, "depends_on").get("nodes")) or []


def hooks(value: object) -> list[tuple[Any, bool]]:
    """Return the SQL of each hook in a config's value, with whether it runs inside the transaction."""
    found = []
    for hook in items(value):
        if isinstance(hook, dict):
            found.append((hook.get("sql"), hook.get("transaction") is not False))
        else:
            found.append((hook, True))
    return found


def kind_of(unique_id: str) -> str:
    """Return the resource type in a unique id, such as `model`."""
    return unique_id.partition(".")[0]


def section_of(unique_id: str) -> str:
    """Return the section of the manifest in which a unique id belongs, such as `nodes` or `sources`."""
    return SECTION_OF_KIND.get(kind_of(unique_id), "nodes")


def package_of(unique_id: str) -> str:
    """Return the package in a unique id."""
    return unique_id.partition(".")[2].partition(".")[0]


def name_of(unique_id: str) -> str:
    """Return what follows the package in a unique id: `orders`, `orders.v2`, or `raw.orders` for a source."""
    return unique_id.split(".", 2)[-1]


def is_disabled(entry: object) -> bool:
    """Return True if the entry's config disables it. v2 leaves some such entries among the enabled ones."""
    return mapping_at(entry, "config").get("enabled") is False


def is_external(entry: Mapping[str, Any]) -> bool:
    """Return True if the entry stands in for another project's public model, which has no file here."""
    return entry.get("original_file_path") == "" and not entry.get("path")


def is_contracted(entry: RawEntry) -> bool:
    """Return True if a normalised entry has an enforced contract."""
    return bool(entry["contract"].get("enforced"))


def route_of(path: JsonPath) -> JsonPath:
    """Return the part of a manifest's path that lies inside an entry."""
    if path[:1] == ("disabled",):  # There, each id holds a list of entries.
        return path[3:]
    return path[2:]


def place_of(path: JsonPath) -> str:
    """Return a path in words, without what differs from one entry to the next, such as `columns.*.tags[]`."""
    if path[0] == "metadata":
        return _describe_route(path)
    return _describe_route(route_of(path) or path[:1])


@lru_cache(maxsize=1024)
def _describe_route(route: JsonPath) -> str:
    if route[0] == "columns" and len(route) > 1:
        route = ("columns", "*", *route[2:])
    return re.sub(r"\[\d+\]", "[]", format_path(route))


def node_of(occurrence: Occurrence) -> str | None:
    """Return the unique id of the entry that an occurrence is in, or None if it is about the whole manifest."""
    path = occurrence.path
    return str(path[1]) if len(path) > 1 and path[0] != "metadata" else None


def field_of(occurrence: Occurrence) -> str:
    """Return the field of an occurrence, such as `config.on_schema_change`, without list positions, which move."""
    steps = occurrence.path[2:] if node_of(occurrence) else occurrence.path
    return ".".join(step for step in steps if isinstance(step, str))


def file_of(entry: object) -> str | None:
    """Return the file that defines an entry, with forward slashes, or None if it names none."""
    file = mapping(entry).get("original_file_path")
    return file.replace("\\", "/") if isinstance(file, str) else None


def names_of(occurrence: Occurrence) -> list[str]:
    """Return all that a user may call the entry of an occurrence: its unique id, the end of that, its name and its
    file.
    """
    node = node_of(occurrence)
    if node is None:
        return []
    names = (node, name_of(node), (occurrence.origin or {}).get("name"), file_of(occurrence.origin))
    return [name for name in names if isinstance(name, str)]
