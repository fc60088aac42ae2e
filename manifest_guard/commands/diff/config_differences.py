"""Differences in a node's config and relation: did an edit cause them, or the environment?"""

from collections.abc import Iterator

from manifest_guard.commands.diff.causes.computed import expression_verdict, rendered_kind, written_verdict
from manifest_guard.commands.diff.causes.settings import TURN_FLAG_ON, ConfigDifference
from manifest_guard.commands.diff.causes.targets import PLACING_KEYS
from manifest_guard.commands.diff.causes.verdict import EDIT, Difference, Explanation
from manifest_guard.commands.diff.causes.writers import is_writers_doing
from manifest_guard.commands.diff.differences import COSMETIC
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.engines.comparison.checks import LOCATION_KEYS, differing_keys
from manifest_guard.engines.comparison.values import setting
from manifest_guard.manifest.entry import HOOK_KEYS, RELATION_KINDS, RawEntry
from manifest_guard.results.changes import Cause, ChangeKind

PLACING_SUBJECTS = {*PLACING_KEYS, "alias"}
# A source's config repeats these fields of its entry.
_SOURCE_FIELDS = ("freshness", "loaded_at_field", "loaded_at_query", "meta", "tags")


def config_differences(pair: Pair, old: RawEntry, new: RawEntry) -> Iterator[Difference]:
    if new.get("resource_type") == "operation" and not pair.same_family:
        return  # v2 gives a hook no config
    raw_keys = differing_keys(old["unrendered_config"], new["unrendered_config"])
    raw_key_of = {HOOK_KEYS.get(key, key): key for key in reversed(raw_keys)}
    keys = {*raw_key_of, *differing_keys(old["config"], new["config"])}
    for key in sorted(keys.difference(_SOURCE_FIELDS if new.get("resource_type") == "source" else ())):
        if setting(key, old["config"].get(key)) == setting(key, new["config"].get(key)):
            difference = ConfigDifference(pair, key, old, new)
            if key in raw_key_of and (pair.same_writer or difference.is_other_jinja()):
                yield difference.verdict().on(("unrendered_config", raw_key_of[key]), key, False)
        elif pair.same_writer or not is_writers_doing(pair, key, old, new):
            is_moot = key in LOCATION_KEYS and not new.get("relation_name")  # a test that stores no failures
            verdict = ConfigDifference(pair, key, old, new).verdict()
            yield verdict.on(("config", key), key, key not in COSMETIC and not is_moot)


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
            yield EDIT.on((key if moved else raw,), key, moved)
        elif moved:
            yield _moved_source(pair, key, old, new, recorded).on((key,), key, True)


def _moved_source(pair: Pair, key: str, old: RawEntry, new: RawEntry, recorded: bool) -> Explanation:
    values, typed = (old.get(key), new.get(key)), new.get(f"unrendered_{key}")
    has_flag = pair.engine.dialect.compare_unrendered is not None and pair.engine.family == "v1"
    remedy = TURN_FLAG_ON if has_flag and not pair.unrendered else ""
    if recorded and typed is None and key == "database":
        message = "a source that names no database is in the target's"
        return Explanation("environment", Cause("follows-target", message, remedy or "name the source's database"))
    if recorded:
        return expression_verdict(pair, f"the source's {key}", pair.influences.of(str(typed)), values, remedy)
    if written := pair.files.property(new, (key,)):
        return written_verdict(pair, f"the source's {key}", written, values, remedy)
    return Explanation("environment" if key == "database" and pair.retargeted else "unknown")
