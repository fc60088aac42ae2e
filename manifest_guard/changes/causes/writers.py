"""What two versions of dbt write differently for the same project, and what an engine selects with no difference.

A manifest's "writer" is the dbt that wrote it. The "engine" is the dbt that compares, and may be a third one.
"""

import csv
import hashlib
import re
from pathlib import PurePosixPath
from typing import Any

from manifest_guard.changes.causes.explanation import EDIT, SAME_WRITER, Explanation
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.engines.comparison.values import PLACEHOLDER, prune_empty, squeeze_spaces
from manifest_guard.engines.versions import writer_version
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, at, items, mapping, text
from manifest_guard.results.changes import Cause

NEVER_UNCHANGED = "never-unchanged"
"""The id of the cause for a resource type that the engine selects in every project."""
OTHER_LAYOUT = Cause("other-writer", "the two versions of dbt write {} differently", SAME_WRITER)
"""The cause for a field that only the writers make differ. `evidence.py` fills in the names of the node's fields."""

_PREVIEW = Cause("placeholder", "a preview of dbt v2 wrote a placeholder in place of the code", SAME_WRITER)
_TRIMMED = Cause(
    "whitespace-control",
    "this dbt never finds a snapshot unchanged if a tag in it trims whitespace ({%- or -%})",
    "take the dashes out of the tags inside the snapshot",
)
_SHARED_FILE = Cause(
    "snapshot-file",
    "this dbt never finds a snapshot unchanged if it shares its file with another",
    "give each snapshot a file of its own, and then write the state again",
)
_HOOK_CONFIG = Cause("other-writer", "dbt v2 writes no config for an on-run hook, and v1 does", SAME_WRITER)

_TRIMMING_TAG = re.compile(r"\{%-|-%\}")
# These keys define an element of the semantic layer. Each writer fills in the rest in its own way.
_SEMANTIC_KEYS = ("expr", "agg", "type", "time_granularity", "window", "grain_to_date", "where_sql_template", "name")


def find_engine_cause(pair: Pair, path: FieldPath, old: RawEntry, new: RawEntry) -> Cause | None:
    """Return why the engine finds a difference at `path` where there is no real one, or None if that is not known.

    The empty path stands for the whole entry.
    """
    resource_type = text(new.get("resource_type"))
    if not path:
        message = f"this dbt never finds a {resource_type.replace('_', ' ')} unchanged"
        return Cause(NEVER_UNCHANGED, message, f"leave them out with --exclude resource_type:{resource_type}")
    if path == ("raw_code",) and PLACEHOLDER in (old["raw_code"], new["raw_code"]):
        return _PREVIEW
    if path == ("raw_code",) and resource_type == "snapshot" and pair.engine.family == "v2":
        if "endsnapshot" in new["raw_code"]:
            return _SHARED_FILE
        if _TRIMMING_TAG.search(new["raw_code"]):
            return _TRIMMED
    if resource_type == "operation" and not pair.same_family:
        return _HOOK_CONFIG
    if writer_version(pair.state.metadata) != writer_version(pair.local.metadata):
        return OTHER_LAYOUT
    return None


def explain_placeholder(old: RawEntry, new: RawEntry) -> Explanation | None:
    """Return why the code differs where an entry has a placeholder for it, or None if the checksums show no change."""
    old_checksums, new_checksums = _find_possible_checksums(old), _find_possible_checksums(new)
    if not old_checksums or not new_checksums or old_checksums & new_checksums:
        return None
    if old["raw_code"] == new["raw_code"]:  # Both have the placeholder, so their checksums were made alike.
        return EDIT
    return Explanation("unknown", _PREVIEW)


def _find_possible_checksums(entry: RawEntry) -> set[str]:
    """Return the entry's own checksum, and those that other writers would give to its code."""
    checksums = {text(at(entry, ("checksum", "checksum")))}
    code = entry["raw_code"]
    if code != PLACEHOLDER:
        for form in (code.strip(), squeeze_spaces(code)):
            checksums.add(hashlib.sha256(form.encode(errors="replace")).hexdigest())
    return checksums - {""}


def differs_only_by_writer(pair: Pair, key: str, old: RawEntry, new: RawEntry) -> bool:
    """Return True if a config, from two different writers, differs only by one's default, spelling or invention."""
    before, after = old["config"].get(key), new["config"].get(key)
    if key == "alias" and new.get("test_metadata"):
        return True
    if key in HOOK_KEYS.values() or key in ("tags", "severity", "where"):
        return False
    if key == "column_types":  # v2 gives the names the warehouse's case.
        return _lower_column_types(before) == _lower_column_types(after)

    old_raw, new_raw = old["unrendered_config"].get(key), new["unrendered_config"].get(key)
    was_set, is_set = old_raw not in (None, [], {}), new_raw not in (None, [], {})
    if not was_set and not is_set:  # Both values are then their writer's default.
        return True
    if was_set != is_set:
        return False
    if key == "meta" and not pair.same_family:  # v1 and v2 merge the levels differently.
        if isinstance(old_raw, dict) and isinstance(new_raw, dict) and old_raw.keys() != new_raw.keys():
            return False
        shared_keys = mapping(before).keys() & mapping(after).keys()
        return all(before[name] == after[name] for name in shared_keys if not isinstance(after[name], list))
    return before is None or after is None


def _lower_column_types(types: object) -> dict[str, str]:
    return {name.lower(): str(data_type).lower() for name, data_type in mapping(types).items()}


def definitions_differ(old: Any, new: Any, *, same_family: bool, key: str = "") -> bool:
    """Return True if a part of the semantic layer, from two different writers, differs in what both of them say.

    `key` is the one that the two values stand under, as the function goes down into them.
    """
    if isinstance(old, list) and isinstance(new, list):
        old, new = _index_by_name(old), _index_by_name(new)
        is_comparable = same_family or (old and new)
        if is_comparable and old.keys() != new.keys():
            return True
    if isinstance(old, dict) and isinstance(new, dict):
        shared_keys = (old.keys() & new.keys()) - {"config", "metadata"}
        return any(definitions_differ(old[name], new[name], same_family=same_family, key=name) for name in shared_keys)
    if key not in _SEMANTIC_KEYS or isinstance(old, dict | list) or isinstance(new, dict | list):
        return False
    if old is None or new is None:
        return same_family and key == "expr" and old != new
    return squeeze_spaces(str(old)) != squeeze_spaces(str(new))


def _index_by_name(elements: list[Any]) -> dict[str, Any]:
    """Return the elements by their names. One that has no name goes by its position."""
    return {str(mapping(element).get("name", position)): element for position, element in enumerate(elements)}


def normalise_fixtures(value: object) -> list[Any]:
    """Return a unit test's `given` or `expect` in one form for all writers."""
    return [[mapping(fixture).get("input"), _normalise_rows(mapping(fixture))] for fixture in items(value)]


def _normalise_rows(fixture: RawEntry) -> object:
    """Return a fixture's rows, or the name of the file that holds them. v2 keeps only the path of such a file."""
    if fixture.get("fixture"):
        return PurePosixPath(str(fixture["fixture"]).replace("\\", "/")).stem
    rows = fixture.get("rows")
    if not isinstance(rows, str):
        return prune_empty(rows)
    if fixture.get("format") != "csv":
        return squeeze_spaces(rows)
    try:
        return prune_empty(list(csv.DictReader(rows.strip().splitlines())))
    except csv.Error:
        return rows
