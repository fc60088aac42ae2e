"""Differences in a node's config and relation: did an edit cause them, or the environment?"""

import re
from collections.abc import Iterator

from manifest_guard.commands.diff.differences import COSMETIC, Difference, rendered_kind
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.engines.comparison.checks import LOCATION_KEYS, differing_keys
from manifest_guard.engines.comparison.values import setting
from manifest_guard.manifest.calls import config_arguments, is_literal
from manifest_guard.manifest.entry import HOOK_KEYS, RELATION_KINDS, RawEntry
from manifest_guard.results.changes import ChangeKind

# A source's config repeats these fields of its entry.
_SOURCE_FIELDS = ("freshness", "loaded_at_field", "loaded_at_query", "meta", "tags")
_JINJA = re.compile(r"\{[{%]")
_PROJECT_VARIABLE = re.compile(r"\bvar\s*\(")


def config_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    raw_keys = differing_keys(old["unrendered_config"], new["unrendered_config"])
    keys = {HOOK_KEYS.get(key, key) for key in (*raw_keys, *differing_keys(old["config"], new["config"]))}
    for key in sorted(keys.difference(_SOURCE_FIELDS if new.get("resource_type") == "source" else ())):
        raw_key = next((each for each in raw_keys if HOOK_KEYS.get(each, each) == key), None)
        if setting(key, old["config"].get(key)) == setting(key, new["config"].get(key)):
            if raw_key and pair.same_writer:
                yield Difference(("unrendered_config", raw_key), _kind(pair, key, old, new, True), key, False)
        elif pair.same_writer or _is_set_by_project(key, old, new):
            kind = _kind(pair, key, old, new, raw_key is not None)
            is_moot = key in LOCATION_KEYS and not new.get("relation_name")  # a test that stores no failures
            yield Difference(("config", key), kind, key, key not in COSMETIC and not is_moot)


def relation_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    """Where the table is, for a node whose config does not explain it."""
    if new.get("resource_type") == "source":
        yield from _source_location(pair, old, new)
    elif new.get("resource_type") in (*RELATION_KINDS, "function"):
        kind: ChangeKind = rendered_kind(pair) if pair.macros.naming else "environment"
        for key in LOCATION_KEYS:
            if old.get(key) != new.get(key):
                yield Difference((key,), kind, key, kind != "environment")


def _source_location(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    recorded = all(side.writer is None or side.writer.records_source_location for side in (pair.state, pair.local))
    for key in ("database", "schema"):
        raw = f"unrendered_{key}"
        moved = old.get(key) != new.get(key)
        if recorded and old.get(raw) != new.get(raw) and (moved or pair.same_writer):
            yield Difference((key if moved else raw,), "edit", key, moved)
        elif moved and recorded:
            yield Difference((key,), _kind_of_expression(str(new.get(raw))), key, True)
        elif moved:
            yield Difference((key,), "environment" if key == "database" and pair.retargeted else "unknown", key, True)


def _is_set_by_project(key: str, old: RawEntry, new: RawEntry) -> bool:
    """Across writers, whether a key is more than one writer's default or invention."""
    if key == "alias" and new.get("test_metadata"):
        return False
    if key in HOOK_KEYS.values() or key in ("tags", "severity", "where"):
        return True
    stated = [entry["unrendered_config"].get(key) not in (None, [], {}) for entry in (old, new)]
    kept = [entry["config"].get(key) is not None for entry in (old, new)]
    return all(kept) if all(stated) else any(stated)


def _kind(pair: Pair, key: str, old: RawEntry, new: RawEntry, raw_differs: bool) -> ChangeKind:
    is_generic_test = bool(new.get("test_metadata"))
    is_hook = key in HOOK_KEYS.values()  # its Jinja runs with the hook, not at parse time
    argument = key.replace("-", "_")
    before, after = (None if is_generic_test else config_arguments(e["raw_code"]).get(argument) for e in (old, new))
    if before != after:
        return "edit"
    if after and not is_literal(after):
        return _kind_of_expression("".join(after))
    sources = [str(entry["unrendered_config"].get(key)) for entry in (old, new)]
    has_jinja = not is_hook and any(map(_JINJA.search, sources))
    if has_jinja:
        return "edit" if raw_differs and pair.same_writer else _kind_of_expression(sources[1])
    if not raw_differs or is_generic_test:
        return rendered_kind(pair)
    has_properties = not new["raw_code"] or old.get("patch_path") or new.get("patch_path")
    if has_properties and pair.raw_is_rendered and key in ("database", "schema"):
        return "unknown"  # commonly an environment variable, which leaves no other trace
    return rendered_kind(pair) if has_properties and pair.raw_may_be_rendered and not is_hook else "edit"


def _kind_of_expression(source: str) -> ChangeKind:
    """The same expression gave another value. A `var` may have been edited, or passed on the command line."""
    return "unknown" if _PROJECT_VARIABLE.search(source) else "environment"
