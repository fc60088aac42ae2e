"""An index of one manifest, made in one pass, that gives any node's entry on demand.

Memory holds only a fingerprint, the edges and a few facts of each node. The text of its entry waits in a spool, which
is a temporary file, and is parsed again when it is asked for.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, reduce
from operator import getitem
from sys import intern
from typing import IO, Any, NamedTuple, TypeVar

import orjson

from manifest_guard.errors import GuardError
from manifest_guard.findings import Occurrence, origin_of
from manifest_guard.manifest.entry import (
    GRAPH_SECTIONS,
    RELATION_KINDS,
    RawEntry,
    hooks,
    mapping,
    mapping_at,
    normalise_entry,
    strings,
    text,
)
from manifest_guard.manifest.graph import Edges, find_neighbours, invert_edges
from manifest_guard.manifest.macros import Macro, reads_input
from manifest_guard.manifest.reading import Batch

# The bits of `Node.traits`. Each counts even when the node is the same in both manifests, so it is noted on reading.
READS_VARIABLE = 1
LACKS_MACRO = 2  # It is a generic test whose macro is not defined.
MAY_BE_UNSAVED_BY_V1 = 4  # It may hold a value that JSON cannot carry, which v1 then selects on every run.
IS_COMPILED = 8
MAY_BE_UNSAVED_BY_V2 = 16
COMPUTES_CONFIG = 32  # Its `config()` call reads a variable or the target.

NAN_MARK = "<NaN>"
"""What an entry holds in place of NaN, which orjson cannot write."""
OPEN_FIELDS = {
    **dict.fromkeys((*RELATION_KINDS, "metric"), ("unrendered_config",)),
    "function": ("unrendered_config", "arguments", "overloads"),
    "source": ("unrendered_config", "external"),
    "exposure": ("unrendered_config", "owner"),
    "semantic_model": ("config", "entities", "dimensions", "measures"),
    "saved_query": ("config",),
}
"""By resource type, the fields that v1 compares and in which a project can put any value."""

_COMPUTED_CONFIG = re.compile(r"config\([^{}]{0,500}?(?:var\(|target\.)")
# These are hints only. They find a key that may have been no string, a date, NaN, and what may open a tuple.
_KEY = rb'-?\d[\d.e+-]*":|true":|false":|null":'
_RETYPED_KEY = re.compile(rb'"(?:%b)' % _KEY)
_RETYPED = re.compile(rb'"(?:%b|\d{4}-\d\d-\d\d|%b)' % (_KEY, NAN_MARK.encode()))
TUPLE = re.compile(r"""\((?<!\w\()(?<![Ii][Nn] \()\s*(?:['"][^'"\n]*['"]|\d+)\s*,""")
_SPOOL_IN_MEMORY = 8 << 20
_T = TypeVar("_T")


class Spool:
    """A store of entries by fingerprint, in a file. An entry that both manifests have is written once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._spans: dict[int, tuple[int, int]] = {}
        self._unwritten = bytearray()
        self._size = 0

    def add(self, entry: RawEntry) -> int:
        """Store an entry, without the time at which dbt parsed it, and return its fingerprint."""
        entry.pop("created_at", None)
        data = orjson.dumps(entry)
        fingerprint = hash(data)
        if fingerprint not in self._spans:
            self._spans[fingerprint] = self._size, len(data)
            self._size += len(data)
            self._unwritten += data
        return fingerprint

    def flush(self) -> None:
        """Write what was added, so that it can be read back."""
        try:
            self._file.seek(0, os.SEEK_END)
            self._file.write(self._unwritten)
            self._file.flush()
        except OSError as error:
            raise GuardError(f"cannot write a temporary file: {error.strerror}. Set TMPDIR to another disk.") from error
        self._unwritten.clear()

    def entry(self, fingerprint: int) -> RawEntry:
        """Return a fresh, normalised copy of the entry with this fingerprint."""
        start, size = self._spans[fingerprint]
        if self._size > _SPOOL_IN_MEMORY and hasattr(os, "pread"):
            # This takes one system call, and leaves alone the position in the file, which a forked process shares.
            data = os.pread(self._file.fileno(), size, start)
        else:
            self._file.seek(start)
            data = self._file.read(size)
        return normalise_entry(orjson.loads(data))


@contextmanager
def open_spool() -> Iterator[Spool]:
    """Yield an empty spool, whose file is removed when the block ends."""
    with tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY, prefix="manifest-guard-") as file:
        yield Spool(file)


class Node(NamedTuple):
    """The facts about one node, source, exposure or the like that are kept in memory."""

    fingerprint: int
    """A hash of its entry, under which the spool keeps the text."""
    section: str
    type: str
    """The resource type."""
    enabled: bool
    """The tests of a disabled model may stay among the nodes."""
    parents: list[str]
    macros: list[str]
    materialized: str
    relation: str
    """Its `relation_name`, or nothing."""
    hook_sql: str
    """The SQL of all its hooks, joined by spaces."""
    is_public: bool
    is_empty: bool
    """Whether its file holds no code."""
    traits: int
    """The bits that `_find_traits` sets."""

    @property
    def is_compiled(self) -> bool:
        """Whether its entry has compiled SQL."""
        return bool(self.traits & IS_COMPILED)


class ManifestIndex:
    """The nodes and macros of one manifest. Give it each batch with `feed`, and then ask it questions."""

    def __init__(self, metadata: Mapping[str, Any], spool: Spool, other: "ManifestIndex | None" = None) -> None:
        """A node that is the same in `other` is the very same object here, so `is` tells that it is unchanged."""
        self.metadata = metadata
        self.nodes: dict[str, Node] = {}
        self.macros: dict[str, Macro] = {}
        self.selectors: dict[str, object] = {}
        self.groups: dict[str, RawEntry] = {}
        self.has_nodes = False
        self.stores_expressions = False
        """Whether 1.9 to 1.11 wrote it with `state_modified_compare_more_unrendered_values` on."""
        self.first_parsed_at: object = None
        """The `created_at` of the first node, which a partial parse leaves as it was."""
        self._disabled: dict[str, int] = {}
        self._spool = spool
        self._known: Mapping[str, Node] = other.nodes if other else {}

    def feed(self, batch: Batch) -> None:
        """Take in one batch of the manifest."""
        if batch.section == "nodes" and isinstance(batch.value, dict):
            if not self.has_nodes:
                self.first_parsed_at = mapping(next(iter(batch.entries.values()), None)).get("created_at")
            self.has_nodes = True
            self.stores_expressions |= b'"Keyword(key=' in batch.raw
        if batch.section in GRAPH_SECTIONS:
            self._add_nodes(batch)
        elif batch.section == "macros":
            self.macros.update(
                (unique_id, _summarise_macro(mapping(entry))) for unique_id, entry in batch.entries.items()
            )
        elif batch.section == "groups":
            self.groups.update((unique_id, mapping(entry)) for unique_id, entry in batch.entries.items())
        elif batch.section == "selectors":
            self.selectors.update(batch.entries)
        elif batch.section == "disabled":
            for unique_id, entries in batch.entries.items():
                if isinstance(entries, list) and entries:
                    self._disabled[unique_id] = self._spool.add(mapping(entries[0]))
        self._spool.flush()

    def entry(self, unique_id: str) -> RawEntry:
        """Return a fresh, normalised copy of a node's whole entry."""
        return self._spool.entry(self.nodes[unique_id].fingerprint)

    def entry_of(self, node: Node) -> RawEntry:
        """Return a fresh, normalised copy of the entry from which this `Node` was made."""
        return self._spool.entry(node.fingerprint)

    def occurrences(self, unique_ids: Iterable[str]) -> list[Occurrence]:
        """Return the place of each of these nodes, for a finding about them."""
        return [Occurrence((self.nodes[key].section, key), origin=origin_of(self.entry(key))) for key in unique_ids]

    @cached_property
    def types(self) -> set[str]:
        """The resource types that the manifest has."""
        return {node.type for node in self.nodes.values()}

    @cached_property
    def children(self) -> Edges:
        """The enabled nodes that depend on each node."""
        return invert_edges((key, node.parents) for key, node in self.nodes.items() if node.enabled)

    @cached_property
    def parents(self) -> Edges:
        """The parents of each node, without those that the manifest lacks."""
        nodes = self.nodes
        return {key: [parent for parent in node.parents if parent in nodes] for key, node in nodes.items()}

    def is_ephemeral(self, unique_id: str) -> bool:
        """Return True for an ephemeral model, which has no relation: dbt puts its SQL into each of its readers."""
        return unique_id in self.nodes and self.nodes[unique_id].materialized == "ephemeral"

    def find_inputs(self, unique_ids: Iterable[str]) -> Iterable[str]:
        """Return the parents of these nodes, and the parents of each ephemeral model among those."""
        return find_neighbours(unique_ids, self.parents, through=self.is_ephemeral)

    def find_inlining_nodes(self, unique_ids: Iterable[str]) -> list[str]:
        """Return the nodes whose SQL holds that of an ephemeral model among these, also through other such models."""
        readers = find_neighbours(filter(self.is_ephemeral, unique_ids), self.children, through=self.is_ephemeral)
        return [key for key in readers if self.nodes[key].type in ("model", "snapshot", "test")]

    def disabled_entry(self, unique_id: str) -> RawEntry | None:
        """Return the first disabled entry with this id, or None if there is none."""
        fingerprint = self._disabled.get(unique_id)
        return None if fingerprint is None else self._spool.entry(fingerprint)

    @property
    def disabled_ids(self) -> Iterable[str]:
        """The ids in the `disabled` section."""
        return self._disabled.keys()

    def disabled_entries(self) -> Iterator[RawEntry]:
        """Yield the first disabled entry of each id."""
        return map(self._spool.entry, self._disabled.values())

    def with_replacements(
        self, other: "ManifestIndex", taken: Iterable[str], entries: Mapping[str, RawEntry]
    ) -> "ManifestIndex":
        """Return a copy with these entries, in which each node or macro in `taken` is as `other` has or lacks it.

        The two must share a spool.
        """
        copy = ManifestIndex(self.metadata, self._spool)
        copy.selectors, copy.groups, copy.has_nodes = self.selectors, self.groups, self.has_nodes
        copy.stores_expressions, copy.first_parsed_at = self.stores_expressions, self.first_parsed_at
        taken = set(taken)
        copy.nodes = _take_over(self.nodes, other.nodes, taken)
        copy.macros = _take_over(self.macros, other.macros, taken)
        copy._disabled = _take_over(self._disabled, other._disabled, taken)
        for unique_id, entry in entries.items():
            copy.nodes[unique_id] = _summarise_node(self._spool.add(entry), self.nodes[unique_id].section, entry)
        self._spool.flush()
        return copy

    def _add_nodes(self, batch: Batch) -> None:
        _mark_not_finite(batch)
        for unique_id, entry in batch.entries.items():
            if isinstance(entry, dict):
                fingerprint = self._spool.add(entry)
                node = self._known.get(unique_id)
                if node is None or node.fingerprint != fingerprint:
                    node = _summarise_node(fingerprint, batch.section, entry)
                self.nodes[unique_id] = node


def _take_over(own: Mapping[str, _T], other: Mapping[str, _T], taken: set[str]) -> dict[str, _T]:
    """Return a copy of a mapping in which these keys have the other's values, or are gone if that lacks them."""
    kept = {key: value for key, value in own.items() if key not in taken}
    return kept | {key: value for key, value in other.items() if key in taken}


def _mark_not_finite(batch: Batch) -> None:
    """Write `<NaN>` or `<Infinity>` where the reader put its one stand-in, since dbt tells these apart."""
    for quirk in batch.quirks:
        if quirk.kind == "not-finite":
            with suppress(LookupError, TypeError):  # the section itself may be the number
                reduce(getitem, quirk.path[1:-1], batch.value)[quirk.path[-1]] = f"<{quirk.text}>"


def _summarise_node(fingerprint: int, section: str, entry: RawEntry) -> Node:
    config, depends_on = mapping(entry.get("config")), mapping(entry.get("depends_on"))
    resource_type, code = intern(text(entry.get("resource_type"))), text(entry.get("raw_code"))
    # The arguments go by position, since this runs for every node.
    return Node(
        fingerprint,
        section,
        resource_type,
        config.get("enabled") is not False,
        strings(depends_on.get("nodes")),
        strings(depends_on.get("macros")),
        intern(text(config.get("materialized"))),
        text(entry.get("relation_name")),
        " ".join(text(sql) for key in ("pre-hook", "post-hook") if config.get(key) for sql, _ in hooks(config[key])),
        entry.get("access") == "public",
        not code.strip() and bool(entry.get("original_file_path")),
        _find_traits(entry, resource_type, code, depends_on.get("macros")),
    )


def _summarise_macro(entry: RawEntry) -> Macro:
    name, package, file, sql = (
        text(entry.get(key)) for key in ("name", "package_name", "original_file_path", "macro_sql")
    )
    return Macro(name, package, file, sql, strings(mapping(entry.get("depends_on")).get("macros")))


def _find_traits(entry: RawEntry, resource_type: str, code: str, macros: object) -> int:
    """Return the bits of `Node.traits` for an entry."""
    traits = 0
    if meta := mapping_at(entry, "config").get("meta"):
        saved = orjson.dumps(meta)
        if b"null" in saved or _RETYPED_KEY.search(saved):
            traits |= MAY_BE_UNSAVED_BY_V2
    if resource_type == "test":
        if isinstance(macros, list) and (None in macros or "None" in macros):  # 1.12 writes the word.
            traits |= LACKS_MACRO
        # Only the compiled SQL of a test can show a var's value, so the arguments of any other are not searched.
        if entry.get("compiled_code"):
            traits |= IS_COMPILED
            if reads_input(f"{code} {entry.get('test_metadata')}", "var"):
                traits |= READS_VARIABLE
        return traits
    if "var" in code and reads_input(code, "var"):
        traits |= READS_VARIABLE
    if ("var(" in code or "target." in code) and _COMPUTED_CONFIG.search(code):
        traits |= COMPUTES_CONFIG
    if entry.get("compiled_code"):
        traits |= IS_COMPILED
    for name in OPEN_FIELDS.get(resource_type, ()):
        if value := entry.get(name):
            saved = orjson.dumps(value)
            if _RETYPED.search(saved) or (b"[" in saved and TUPLE.search(code)):
                traits |= MAY_BE_UNSAVED_BY_V1
    return traits


def may_be_retyped(saved: object, *, dates: bool = True) -> bool:
    """Return True if a saved value has a key, or with `dates` a string, that may have had another type."""
    pattern = _RETYPED if dates else _RETYPED_KEY
    return bool(pattern.search(orjson.dumps(saved)))
