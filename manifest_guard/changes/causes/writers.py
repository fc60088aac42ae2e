"""What two versions of dbt write differently for the same project, and what an engine selects with no difference."""

import csv
import hashlib
import re
from pathlib import PurePosixPath
from typing import Any

from manifest_guard.changes.causes.explanation import SAME_WRITER, Explanation
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.engines.comparison.values import PLACEHOLDER, prune_empty, squeeze_spaces
from manifest_guard.engines.versions import writer_version
from manifest_guard.manifest.entry import HOOK_KEYS, RawEntry, at, items, mapping, text
from manifest_guard.results.changes import Cause

NEVER_UNCHANGED = "never-unchanged"
_TRIMMING_TAG = re.compile(r"\{%-|-%\}")
# What defines an element of the semantic layer. Each writer fills in the rest in its own way.
_SEMANTIC_KEYS = ("expr", "agg", "type", "time_granularity", "window", "grain_to_date", "where_sql_template", "name")
_PREVIEW = Cause("placeholder", "a preview of dbt v2 wrote a placeholder in place of the code", SAME_WRITER)
_TRIMMED = Cause(
    "whitespace-control",
    "this dbt never finds a snapshot unchanged if a tag in it trims whitespace ({%- or -%})",
    "take the dashes out of the tags inside the snapshot",
)
_SHARED_FILE = Cause(
    "snapshot-file",
    "this dbt never finds a snapshot unchanged if it shares its file with another",
    "give each snapshot a file of its own",
)
OTHER_LAYOUT = Cause("other-writer", "the two versions of dbt write {} differently", SAME_WRITER)
"""Its message waits for the names of the node's fields."""
_HOOK_CONFIG = Cause("other-writer", "dbt v2 writes no config for an on-run hook, and v1 does", SAME_WRITER)


def unexplained(pair: Pair, path: FieldPath, old: RawEntry, new: RawEntry) -> Cause | None:
    """Why the engine finds a difference at `path`, where there is no real one."""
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
    return OTHER_LAYOUT if writer_version(pair.state.metadata) != writer_version(pair.local.metadata) else None


def placeholder_verdict(pair: Pair, old: RawEntry, new: RawEntry) -> Explanation | None:
    """Where the code of one side is missing, the checksums tell. None if they show no change."""
    digests = [_digests(entry) for entry in (old, new)]
    if not all(digests) or digests[0] & digests[1]:
        return None
    return Explanation("edit") if old["raw_code"] == new["raw_code"] else Explanation("unknown", _PREVIEW)


def _digests(entry: RawEntry) -> set[str]:
    code = entry["raw_code"]
    forms = () if code == PLACEHOLDER else (code.strip(), squeeze_spaces(code))
    made = (hashlib.sha256(form.encode(errors="replace")).hexdigest() for form in forms)
    return {text(at(entry, ("checksum", "checksum"))), *made} - {""}


def is_writers_doing(pair: Pair, key: str, old: RawEntry, new: RawEntry) -> bool:
    """Across writers, whether a config differs only by one writer's default, spelling or invention."""
    before, after = old["config"].get(key), new["config"].get(key)
    if key == "alias" and new.get("test_metadata"):
        return True
    if key in HOOK_KEYS.values() or key in ("tags", "severity", "where"):
        return False
    if key == "column_types":  # v2 gives the names the warehouse's case
        return _folded(before) == _folded(after)
    raw = [entry["unrendered_config"].get(key) for entry in (old, new)]
    stated = [value not in (None, [], {}) for value in raw]
    if not all(stated):
        return not any(stated)
    if key == "meta" and not pair.same_family:  # v1 and v2 merge the levels differently
        has_other_keys = (
            all(isinstance(each, dict) for each in raw) and mapping(raw[0]).keys() != mapping(raw[1]).keys()
        )
        shared = (name for name in mapping(before).keys() & mapping(after).keys() if not isinstance(after[name], list))
        return not has_other_keys and all(before[name] == after[name] for name in shared)
    return before is None or after is None


def _folded(types: object) -> dict[str, str]:
    return {name.lower(): str(data_type).lower() for name, data_type in mapping(types).items()}


def definitions_differ(old: Any, new: Any, *, same_family: bool, key: str = "") -> bool:
    """Across writers, whether a part of the semantic layer differs in what both of them say."""
    if isinstance(old, list) and isinstance(new, list):
        before, after = (
            {str(mapping(each).get("name", index)): each for index, each in enumerate(side)} for side in (old, new)
        )
        if before.keys() != after.keys() and (same_family or (before and after)):
            return True
        old, new = before, after
    if isinstance(old, dict) and isinstance(new, dict):
        inner = (name for name in old.keys() & new.keys() if name not in ("config", "metadata"))
        return any(definitions_differ(old[name], new[name], same_family=same_family, key=name) for name in inner)
    if key not in _SEMANTIC_KEYS or isinstance(old, dict | list) or isinstance(new, dict | list):
        return False
    if old is None or new is None:
        return same_family and key == "expr" and old != new
    return squeeze_spaces(str(old)) != squeeze_spaces(str(new))


def fixtures(value: object) -> list[Any]:
    """A unit test's `given` or `expect`, in one form for all writers. v2 keeps only the path of a fixture's file."""
    return [[mapping(each).get("input"), _rows(mapping(each))] for each in items(value)]


def _rows(fixture: RawEntry) -> object:
    rows = fixture.get("rows")
    if fixture.get("fixture"):
        return PurePosixPath(str(fixture["fixture"]).replace("\\", "/")).stem
    if isinstance(rows, str) and fixture.get("format") == "csv":
        try:
            rows = list(csv.DictReader(rows.strip().splitlines()))
        except csv.Error:
            return rows
    return squeeze_spaces(rows) if isinstance(rows, str) else prune_empty(rows)
