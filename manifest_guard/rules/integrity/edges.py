"""Whether ids, `depends_on` and the two maps describe one sound graph."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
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
from manifest_guard.manifest.graph import Edges, cycle_text, cycles, invert_edges
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules import integrity
from manifest_guard.rules.scan import ScanContext
from manifest_guard.words import count_noun

# Comparing `parent_map` and `child_map` with `depends_on`, without keeping the entries that agree.


class Maps:
    def __init__(self, parents: Edges) -> None:
        """`parents` is filled as the pass goes on. The maps may come before it, or after."""
        self._parents = parents
        self._unconfirmed: set[str] = set()
        self._kept: dict[str, dict[str, Any]] = {}

    def feed(self, batch: Batch) -> None:
        entries, parents = batch.entries, self._parents
        if batch.section in GRAPH_SECTIONS:
            self._unconfirmed.update(entries)
        elif batch.section == "parent_map" and entries:
            kept = {key: ids for key, ids in entries.items() if ids != parents.get(key)}
            self._unconfirmed.difference_update(entries.keys() - kept.keys() if kept else entries)
            self._kept.setdefault(batch.section, {}).update(kept)
        elif batch.section == "child_map" and entries:
            kept = {key: ids for key, ids in entries.items() if ids != [] or key not in parents}
            self._kept.setdefault(batch.section, {}).update(kept)

    def mismatches(self, children: Edges, is_excused: Callable[[str], bool]) -> Iterator[Occurrence]:
        """Each entry of a map that is wrong, with a sentence on how as its value."""
        for section, written in self._kept.items():
            real, doubted = (
                (children, children.keys()) if section == "child_map" else (self._parents, self._unconfirmed)
            )
            unequal = [key for key, ids in written.items() if not ids or ids != sorted(real.get(key, ()))]
            for key in sorted({*unequal, *(doubted - written.keys())}):
                expected = real.get(key, [])
                if key not in self._parents:
                    fault = "is there, but that entry is not in the manifest"
                elif (ids := ids_in(written.get(key))) is None:
                    continue
                elif differing := [other for other in sorted(set(ids) ^ set(expected)) if not is_excused(other)]:
                    fault = f"{'lacks' if differing[0] in expected else 'wrongly lists'} {differing[0]}"
                else:
                    continue
                if not is_excused(key):
                    yield Occurrence((section, key), f"{section}[{key}] {fault}")


_KEYED_BY_ID = GRAPH_SECTIONS | {"macros", "docs", "groups"}
_PARSE_AGAIN = "Find the step that edits the manifest, or run `dbt parse --no-partial-parse`."


class EdgeScan:
    def __init__(self, context: ScanContext) -> None:
        self._project = str(context.metadata.get("project_name"))
        self._built_in = ("dbt", f"dbt_{context.metadata.get('adapter_type')}")
        self._for_cosmos = any(engine.family == "cosmos" for engine in context.engines)
        self._parents: dict[str, list[str]] = {}
        self._maps = Maps(self._parents)
        self._macros: set[str] = set()
        self._macro_users: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        self._disabled_section: set[str] = set()
        self._disabled_in_place: set[str] = set()
        self._external: set[str] = set()
        self._misnamed: list[Occurrence] = []
        # What follows from a malformed entry or section is not a second finding.
        self._malformed: set[str] = set()
        self._sound_sections: set[str] = set()

    def feed(self, batch: Batch) -> None:
        section, entries = batch.section, batch.entries
        if section in _KEYED_BY_ID and isinstance(batch.value, dict):
            self._sound_sections.add(section)
            self._feed_entries(section, entries)
        elif section == "disabled":
            self._disabled_section.update(entries)
        self._maps.feed(batch)

    def _feed_entries(self, section: str, entries: dict[str, Any]) -> None:
        if section == "macros":
            self._macros.update(entries)
        graph = self._parents if section in GRAPH_SECTIONS else {}
        if section == "macros":
            entries = {key: macro for key, macro in entries.items() if not self._takes_plain_macro(key, macro)}
        for key, entry in entries.items():
            try:  # nearly every entry is whole, enabled and this project's, and this is the hottest loop of the rules
                depends_on = entry["depends_on"]
                parents, macros = depends_on["nodes"], depends_on["macros"]
                "".join(parents + macros + [])
                if entry["unique_id"] == key and entry["config"]["enabled"] and entry["original_file_path"]:
                    graph[key] = parents
                    self._macro_users[tuple(macros)].append(key)
                    continue
            except (KeyError, TypeError):
                pass
            graph[key] = self._unusual_entry(section, key, entry)

    def _takes_plain_macro(self, key: str, macro: Any) -> bool:
        """Note what it calls, unless something about it is unusual."""
        try:
            macros = macro["depends_on"]["macros"]
            "".join(macros + [])  # noqa: RUF005  (it raises for anything but a list of strings)
            if macro["unique_id"] != key or not macro["original_file_path"] or len(macro["depends_on"]) > 1:
                return False
        except (KeyError, TypeError):
            return False
        if macros:
            self._macro_users[tuple(macros)].append(key)
        return True

    def _unusual_entry(self, section: str, key: str, entry: Any) -> list[str]:
        """Note what is unusual about it, and return its parents."""
        if not isinstance(entry, dict):
            self._malformed.add(key)
            return []
        depends_on = mapping_at(entry, "depends_on")
        parents = ids_in(depends_on.get("nodes"))
        if parents is None or entry.get("depends_on", {}) != depends_on:
            self._malformed.add(key)
        if (unique_id := entry.get("unique_id")) != key and isinstance(unique_id, str):
            self._misnamed.append(Occurrence((section, key, "unique_id"), unique_id))
            self._malformed.update((key, unique_id))
        if is_disabled(entry):
            self._disabled_in_place.add(key)
        elif is_external(entry):
            self._external.add(key)
        self._macro_users[tuple(ids_in(depends_on.get("macros")) or ())].append(key)
        return parents or []

    def findings(self) -> Iterator[Finding]:
        if self._misnamed:
            first = self._misnamed[0]
            message = f"the entry under the key {first.path[1]} has the unique_id {first.value}"
            yield integrity.ID_MISMATCH.finding(message, _PARSE_AGAIN, occurrences=self._misnamed)
        if "nodes" not in self._sound_sections:
            return
        children = invert_edges(self._parents.items())
        absent = children.keys() - self._parents.keys()
        yield from self._broken_dependencies(children, absent)
        for cycle in cycles(self._parents):
            if self._for_cosmos and all(kind_of(key) in RELATION_KINDS for key in cycle):
                continue  # Cosmos refuses it, which is the finding
            yield integrity.DEPENDENCY_CYCLE.finding(
                f"a cycle, in which each depends on the next: {cycle_text(cycle)}",
                "dbt parses this, then stops when it builds the graph. Remove one of these refs.",
                occurrences=_places(cycle, "nodes"),
            )
        excused = absent | self._malformed
        wrong = list(self._maps.mismatches(children, lambda key: key in excused or not self._is_in_sound_section(key)))
        if wrong:  # one finding for both maps, since one edit to a node spoils both
            message = f"the maps disagree with depends_on: {wrong[0].value}"
            yield integrity.MAP_MISMATCH.finding(message, _PARSE_AGAIN, occurrences=wrong)

    def _is_in_sound_section(self, key: str) -> bool:
        return section_of(key) in self._sound_sections

    def _broken_dependencies(self, children: dict[str, list[str]], absent: set[str]) -> Iterator[Finding]:
        disabled = (absent & self._disabled_section) | (children.keys() & self._disabled_in_place)
        missing = absent - disabled - self._malformed
        if missing:
            # A model of a package that has no file here is another project's.
            own = {self._project, *map(package_of, chain(self._parents.keys() - self._external, self._macros))}
            missing = {key for key in missing if kind_of(key) != "model" or package_of(key) in own}
        for ids, users in self._by_package({key: children[key] for key in disabled}):
            message = f"{_subject(ids)} disabled, but still depended on"
            help = "Enable it, or disable what depends on it. Then run `dbt parse --no-partial-parse`."
            yield integrity.DEPENDENCY_DISABLED.finding(message, help, occurrences=_places(users, "nodes"))
        for field, dependants in (("nodes", {key: children[key] for key in missing}), ("macros", self._lost_macros())):
            for ids, users in self._by_package(dependants):
                message = f"{_subject(ids)} depended on, but not in the manifest"
                # Some teams strip dbt's own macros on purpose, to save space.
                severity: Severity = "note" if package_of(ids[0]) in self._built_in else "warning"
                places = _places(users, field)
                yield integrity.DEPENDENCY_MISSING.finding(message, _PARSE_AGAIN, severity=severity, occurrences=places)

    def _lost_macros(self) -> Edges:
        users: defaultdict[str, list[str]] = defaultdict(list)
        for macros, keys in self._macro_users.items():
            for macro in set(macros) - self._macros - self._malformed:
                users[macro] += keys
        return users

    def _by_package(self, dependants: Edges) -> Iterator[tuple[list[str], list[str]]]:
        """The ids of each package that a live entry depends on, with those entries."""
        groups: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for key in sorted(dependants):
            live = [user for user in dependants[key] if user not in self._disabled_in_place]
            # Another project keeps its private parents to itself, but a plugin that leaves out a function stops dbt.
            live = [user for user in live if user not in self._external or kind_of(key) == "function"]
            if live and self._is_in_sound_section(key):
                ids, users = groups[package_of(key)]
                ids.append(key)
                users += live
        return iter(groups.values())


def _subject(ids: list[str]) -> str:
    return f"{ids[0]} is" if len(ids) == 1 else f"{ids[0]} and {count_noun(len(ids) - 1, 'other')} of that package are"


def _places(keys: Iterable[str], field: str) -> list[Occurrence]:
    return [Occurrence((section_of(key), key, "depends_on", field)) for key in dict.fromkeys(keys)]
