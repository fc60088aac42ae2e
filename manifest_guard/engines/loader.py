"""One dbt engine's verdict on the parts of one manifest."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.conflicts import conflicts_of
from manifest_guard.engines.patterns import taken_by
from manifest_guard.engines.schemas import OTHER_KIND, expanded, read_schema, resolved, schema_path, schema_version
from manifest_guard.engines.upgrades import Upgrade
from manifest_guard.engines.validation import Fault, Located, Validator
from manifest_guard.findings import Expected

_TAG = "resource_type"
_OF_MANY_KINDS = ("nodes", "disabled")
FIRST_TO_SKIP_OTHER_KINDS = (1, 12, 7)


class Loader:
    def __init__(self, engine: Engine, metadata: Mapping[str, Any]) -> None:
        self._path = schema_path(engine)
        self._conflicts = {section: conflicts_of(engine, metadata, section) for section in _OF_MANY_KINDS}
        self._skips_other_kinds = bool(engine.learned) or not engine.is_patch_before(FIRST_TO_SKIP_OTHER_KINDS)
        version = schema_version(metadata.get("dbt_schema_version"))
        is_older = engine.family == "v1" and version and version < _own_schema_version(self._path)
        self._upgrade = Upgrade(version) if version and is_older else None
        added = self._upgrade.added_sections if self._upgrade else ()
        self.required_sections = tuple(name for name in read_schema(self._path)["required"] if name not in added)

    def faults(self, section: str, value: Any) -> list[Fault]:
        """Everything that the engine refuses in `value`, which is a batch's entries by id, or all of `metadata`."""
        if self._upgrade:
            if section == "disabled" and value is None:
                return [Fault((section,), value, Expected(("object",)))]
            value = self._upgrade.section(section, value)
        shell, kinds = _validators(self._path, section)
        faults = [] if shell.takes_all([value]) else shell.faults([((section,), value)])
        if kinds and isinstance(value, dict):
            faults += self._entry_faults(section, value, kinds)
        return faults

    def _entry_faults(self, section: str, value: dict[str, Any], kinds: Mapping[str, Validator]) -> Iterator[Fault]:
        """An entry is held to the schema of its own kind, so that no branch of a union has to be guessed."""
        other = kinds.get(OTHER_KIND) if self._skips_other_kinds else None
        for kind, located in _by_kind(section, value).items():
            if not (validator := kinds.get(kind, other)):
                known = tuple(name for name in kinds if name != OTHER_KIND)
                for path, entry in located:
                    yield Fault((*path, _TAG), entry.get(_TAG), Expected(("string",), known, _TAG not in entry))
                continue
            if not validator.takes_all([entry for _, entry in located]):
                yield from validator.faults(located)
            if validator is not other:
                yield from self._conflicts_in(section, located)

    def _conflicts_in(self, section: str, located: Located) -> Iterator[Fault]:
        rules, suspect = self._conflicts[section]
        for path, node in located:
            if isinstance(config := node.get("config"), dict) and suspect(node, config):
                faults = (fault for rule in rules for fault in rule(node, config))
                yield from (fault._replace(path=(*path, *fault.path)) for fault in faults)


def _by_kind(section: str, value: dict[str, Any]) -> Mapping[str, Located]:
    located: Located = [((section, key), entry) for key, entry in value.items()]
    if section == "disabled":
        lists = ((path, entries) for path, entries in located if isinstance(entries, list))
        located = [((*path, index), entry) for path, entries in lists for index, entry in enumerate(entries)]
    groups = defaultdict(list)
    for item in located:
        if isinstance(item[1], dict):
            kind = item[1].get(_TAG)
            groups[kind if isinstance(kind, str) and kind != OTHER_KIND else ""].append(item)
    return groups


@cache
def _validators(path: Path, section: str) -> tuple[Validator, Mapping[str, Validator]]:
    """For a section apart from the kinds of entry in it, and for each kind if there are several."""
    document = read_schema(path)
    shell = expanded(document["properties"].get(section, {}), document)
    entry = shell.get("additionalProperties", {})
    kinds = entry.get("items", entry).pop("anyOf", ()) if section in _OF_MANY_KINDS else ()
    return Validator(shell), {kind["title"]: Validator(kind) for kind in kinds}


def _own_schema_version(path: Path) -> int:
    document = read_schema(path)
    gate = resolved(
        resolved(document["properties"]["metadata"], document)["properties"]["dbt_schema_version"], document
    )
    return max((schema_version(url) or 0 for url in taken_by(gate.get("pattern", ""))[0]), default=0)
