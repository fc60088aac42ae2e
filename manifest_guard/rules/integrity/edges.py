"""The scan that checks whether a manifest's ids, `depends_on`, `parent_map` and `child_map` describe one sound graph.

`depends_on` is taken as the truth, since dbt builds its graph from it. The two maps are compared with that.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from manifest_guard.findings import Finding, Occurrence, Severity
from manifest_guard.manifest.entry import (
    GRAPH_SECTIONS,
    RELATION_KINDS,
    ids_in,
    is_disabled,
    is_external,
    kind_of,
    mapping_at,
    package_of,
    section_of,
)
from manifest_guard.manifest.graph import Edges, describe_cycle, find_cycles, invert_edges
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules import integrity
from manifest_guard.rules.scan import ScanContext
from manifest_guard.words import count_noun

# The sections in which an entry's key must be its `unique_id`.
_KEYED_BY_ID = GRAPH_SECTIONS | {"macros", "docs", "groups"}
_PARSE_AGAIN = "Find the step that edits the manifest, or run `dbt parse --no-partial-parse`."


class EdgeScan:
    """A scan that finds wrong ids, dependencies that are missing or disabled, cycles, and maps that are wrong."""

    def __init__(self, context: ScanContext) -> None:
        self._project = str(context.metadata.get("project_name"))
        self._built_in_packages = ("dbt", f"dbt_{context.metadata.get('adapter_type')}")
        self._checks_cosmos = any(engine.family == "cosmos" for engine in context.engines)

        self._parents: dict[str, list[str]] = {}
        """For each entry of the graph, its `depends_on.nodes`."""
        self._maps = _MapComparer(self._parents)
        self._macros: set[str] = set()
        self._callers_by_macros: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        """For each distinct `depends_on.macros`, the entries that have it. Many entries share one."""

        self._in_disabled_section: set[str] = set()
        self._disabled_in_place: set[str] = set()
        """The disabled entries that stand among the enabled ones, as v2 leaves some."""
        self._external: set[str] = set()
        """The entries that stand in for another project's public models."""
        self._wrong_ids: list[Occurrence] = []

        # What follows from a malformed entry, or from a section that is absent or no mapping, is not a second finding.
        self._malformed: set[str] = set()
        self._sound_sections: set[str] = set()

    def feed(self, batch: Batch) -> None:
        """Take note of the ids and edges in a batch."""
        section, entries = batch.section, batch.entries
        if section in _KEYED_BY_ID and isinstance(batch.value, dict):
            self._sound_sections.add(section)
            self._feed_entries(section, entries)
        elif section == "disabled":
            self._in_disabled_section.update(entries)
        self._maps.feed(batch)

    def _feed_entries(self, section: str, entries: dict[str, Any]) -> None:
        """Take note of the parents and macros of each entry."""
        if section == "macros":
            self._macros.update(entries)
            entries = {
                unique_id: macro for unique_id, macro in entries.items() if not self._add_if_plain(unique_id, macro)
            }
        # Macros, docs and groups are not in the graph, so their parents go into a dict that is thrown away.
        graph = self._parents if section in GRAPH_SECTIONS else {}

        # This is the hottest loop of the rules. Nearly every entry is whole, enabled and this project's, so its fields
        # are indexed without a check. Any other entry raises or fails the test, and is read again with care.
        for unique_id, entry in entries.items():
            try:
                depends_on = entry["depends_on"]
                parents, macros = depends_on["nodes"], depends_on["macros"]
                "".join(parents + macros + [])  # This raises TypeError unless both are lists of strings.
                if entry["unique_id"] == unique_id and entry["config"]["enabled"] and entry["original_file_path"]:
                    graph[unique_id] = parents
                    self._callers_by_macros[tuple(macros)].append(unique_id)
                    continue
            except (KeyError, TypeError):
                pass
            graph[unique_id] = self._add_unusual_entry(section, unique_id, entry)

    def _add_if_plain(self, unique_id: str, macro: Any) -> bool:
        """Take note of what a macro calls, and return True. If anything about it is unusual, only return False.

        A macro has no parents and no `config.enabled`, so it needs a fast path of its own.
        """
        try:
            called = macro["depends_on"]["macros"]
            "".join(called + [])  # noqa: RUF005  (This raises TypeError unless it is a list of strings.)
            if macro["unique_id"] != unique_id or not macro["original_file_path"] or len(macro["depends_on"]) > 1:
                return False
        except (KeyError, TypeError):
            return False
        if called:
            self._callers_by_macros[tuple(called)].append(unique_id)
        return True

    def _add_unusual_entry(self, section: str, unique_id: str, entry: Any) -> list[str]:
        """Take note of an entry that may be malformed, disabled or another project's, and return its parents."""
        if not isinstance(entry, dict):
            self._malformed.add(unique_id)
            return []
        depends_on = mapping_at(entry, "depends_on")
        parents = ids_in(depends_on.get("nodes"))
        is_depends_on_sound = parents is not None and entry.get("depends_on", {}) == depends_on
        if not is_depends_on_sound:
            self._malformed.add(unique_id)

        id_in_field = entry.get("unique_id")
        if id_in_field != unique_id and isinstance(id_in_field, str):
            self._wrong_ids.append(Occurrence((section, unique_id, "unique_id"), id_in_field))
            self._malformed.update((unique_id, id_in_field))

        if is_disabled(entry):
            self._disabled_in_place.add(unique_id)
        elif is_external(entry):
            self._external.add(unique_id)
        self._callers_by_macros[tuple(ids_in(depends_on.get("macros")) or ())].append(unique_id)
        return parents or []

    def findings(self) -> Iterator[Finding]:
        """Yield what is wrong with the graph. Without a sound `nodes` section, only the ids are checked."""
        if self._wrong_ids:
            first = self._wrong_ids[0]
            message = f"the entry under the key {first.path[1]} has the unique_id {first.value}"
            yield integrity.ID_MISMATCH.finding(message, _PARSE_AGAIN, occurrences=self._wrong_ids)
        if "nodes" not in self._sound_sections:
            return
        children = invert_edges(self._parents.items())
        absent = children.keys() - self._parents.keys()
        disabled = (absent & self._in_disabled_section) | (children.keys() & self._disabled_in_place)
        missing = self._drop_other_projects_models(absent - disabled - self._malformed)
        yield from self._report_disabled({parent: children[parent] for parent in disabled})
        yield from self._report_missing({parent: children[parent] for parent in missing}, field="nodes")
        yield from self._report_missing(self._find_callers_of_missing_macros(), field="macros")
        yield from self._check_cycles()
        yield from self._check_maps(children, absent)

    def _drop_other_projects_models(self, unique_ids: set[str]) -> set[str]:
        """Return the ids without the models of any package that has no file here. Those are another project's."""
        if not unique_ids:
            return unique_ids
        with_files = chain(self._parents.keys() - self._external, self._macros)
        packages = {self._project, *map(package_of, with_files)}
        return {
            unique_id for unique_id in unique_ids if kind_of(unique_id) != "model" or package_of(unique_id) in packages
        }

    def _find_callers_of_missing_macros(self) -> Edges:
        """Return each macro that is called but is not in the manifest, with the entries that call it."""
        callers_by_macro: defaultdict[str, list[str]] = defaultdict(list)
        for macros, callers in self._callers_by_macros.items():
            for macro in set(macros) - self._macros - self._malformed:
                callers_by_macro[macro] += callers
        return callers_by_macro

    def _report_disabled(self, dependants_by_id: Edges) -> Iterator[Finding]:
        """Yield a finding for each package among these disabled entries."""
        for unique_ids, dependants in self._group_by_package(dependants_by_id):
            yield integrity.DEPENDENCY_DISABLED.finding(
                f"{_name_with_verb(unique_ids)} disabled, but still depended on",
                "Enable it, or disable what depends on it. Then run `dbt parse --no-partial-parse`.",
                occurrences=_locate_depends_on(dependants, "nodes"),
            )

    def _report_missing(self, dependants_by_id: Edges, field: str) -> Iterator[Finding]:
        """Yield a finding for each package among these missing entries. `field` is their list in `depends_on`."""
        for unique_ids, dependants in self._group_by_package(dependants_by_id):
            # Some teams strip dbt's own macros on purpose, to save space.
            is_built_in = package_of(unique_ids[0]) in self._built_in_packages
            severity: Severity = "note" if is_built_in else "warning"
            yield integrity.DEPENDENCY_MISSING.finding(
                f"{_name_with_verb(unique_ids)} depended on, but not in the manifest",
                _PARSE_AGAIN,
                severity=severity,
                occurrences=_locate_depends_on(dependants, field),
            )

    def _group_by_package(self, dependants_by_id: Edges) -> Iterable[tuple[list[str], list[str]]]:
        """Return, for each package, those of its ids that an enabled entry needs, and the entries that need them."""
        groups: dict[str, tuple[list[str], list[str]]] = {}
        for unique_id in sorted(dependants_by_id):
            needing = [child for child in dependants_by_id[unique_id] if child not in self._disabled_in_place]
            # Another project keeps its private parents to itself, but a plugin that leaves out a function stops dbt.
            if kind_of(unique_id) != "function":
                needing = [child for child in needing if child not in self._external]
            if needing and self._is_in_sound_section(unique_id):
                unique_ids, dependants = groups.setdefault(package_of(unique_id), ([], []))
                unique_ids.append(unique_id)
                dependants += needing
        return groups.values()

    def _check_cycles(self) -> Iterator[Finding]:
        for cycle in find_cycles(self._parents):
            if self._checks_cosmos and all(kind_of(unique_id) in RELATION_KINDS for unique_id in cycle):
                continue  # `cosmos-cycle` reports this one.
            yield integrity.DEPENDENCY_CYCLE.finding(
                f"a cycle, in which each depends on the next: {describe_cycle(cycle)}",
                "dbt parses this, then stops when it builds the graph. Remove one of these refs.",
                occurrences=_locate_depends_on(cycle, "nodes"),
            )

    def _check_maps(self, children: Edges, absent: set[str]) -> Iterator[Finding]:
        """Yield at most one finding for both maps, since one edit to a node spoils both."""
        excused = absent | self._malformed

        def is_excused(unique_id: str) -> bool:
            return unique_id in excused or not self._is_in_sound_section(unique_id)

        mismatches = list(self._maps.find_mismatches(children, is_excused))
        if mismatches:
            message = f"the maps disagree with depends_on: {mismatches[0].value}"
            yield integrity.MAP_MISMATCH.finding(message, _PARSE_AGAIN, occurrences=mismatches)

    def _is_in_sound_section(self, unique_id: str) -> bool:
        return section_of(unique_id) in self._sound_sections


class _MapComparer:
    """A comparison of `parent_map` and `child_map` with `depends_on`. It drops each row that it can tell is right."""

    def __init__(self, parents: Edges) -> None:
        """The caller fills `parents` as the pass goes on. The maps may come before the entries, or after."""
        self._parents = parents
        self._unconfirmed: set[str] = set()
        """The entries of the graph for which no row of `parent_map` has been found right yet."""
        self._kept_rows: dict[str, dict[str, Any]] = {}
        """For each map that has any rows, those that must be compared at the end."""

    def feed(self, batch: Batch) -> None:
        """Take note of a batch of the graph's entries or of a map's rows."""
        section, entries, parents = batch.section, batch.entries, self._parents
        if section in GRAPH_SECTIONS:
            self._unconfirmed.update(entries)
        elif section == "parent_map" and entries:
            kept = {unique_id: row for unique_id, row in entries.items() if row != parents.get(unique_id)}
            confirmed = entries.keys() - kept.keys() if kept else entries
            self._unconfirmed.difference_update(confirmed)
            self._kept_rows.setdefault(section, {}).update(kept)
        elif section == "child_map" and entries:
            # Children are known only at the end. An empty row can still be dropped, as an absent row counts as empty.
            kept = {unique_id: row for unique_id, row in entries.items() if row != [] or unique_id not in parents}
            self._kept_rows.setdefault(section, {}).update(kept)

    def find_mismatches(self, children: Edges, is_excused: Callable[[str], bool]) -> Iterator[Occurrence]:
        """Yield each row of a map that is wrong or absent, with a sentence on how as its value.

        No row is faulted for an id that `is_excused`, whether the row is that id's own, lists it or lacks it.
        """
        for section, rows in self._kept_rows.items():
            if section == "child_map":
                edges = children
                without_row = children.keys() - rows.keys()
            else:
                edges = self._parents
                without_row = self._unconfirmed - rows.keys()
            # A quick comparison clears most rows. An empty one stays, since its entry may not exist.
            unequal = [
                unique_id for unique_id, row in rows.items() if not row or row != sorted(edges.get(unique_id, ()))
            ]
            for unique_id in sorted(without_row.union(unequal)):
                if unique_id in self._parents:
                    fault = _describe_difference(rows.get(unique_id), edges.get(unique_id, ()), is_excused)
                else:
                    fault = "is there, but that entry is not in the manifest"
                if fault and not is_excused(unique_id):
                    yield Occurrence((section, unique_id), f"{section}[{unique_id}] {fault}")


def _describe_difference(row: object, expected: Collection[str], is_excused: Callable[[str], bool]) -> str:
    """Return the first id that a map's row lacks or wrongly lists, in words. A malformed row gives nothing."""
    listed = ids_in(row)
    if listed is None:
        return ""
    for unique_id in sorted(set(listed) ^ set(expected)):
        if not is_excused(unique_id):
            return f"lacks {unique_id}" if unique_id in expected else f"wrongly lists {unique_id}"
    return ""


def _name_with_verb(unique_ids: list[str]) -> str:
    """Return the start of a message, such as "model.shop.orders and 2 others of that package are"."""
    if len(unique_ids) == 1:
        return f"{unique_ids[0]} is"
    return f"{unique_ids[0]} and {count_noun(len(unique_ids) - 1, 'other')} of that package are"


def _locate_depends_on(unique_ids: Iterable[str], field: str) -> list[Occurrence]:
    """Return the place of `depends_on.nodes` or `depends_on.macros` in each of the entries, once each."""
    distinct_ids = dict.fromkeys(unique_ids)
    return [Occurrence((section_of(unique_id), unique_id, "depends_on", field)) for unique_id in distinct_ids]
