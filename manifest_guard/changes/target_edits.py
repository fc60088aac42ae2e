"""Edits to a config that chooses by the target's name, which a parse for another target than production's hides."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from manifest_guard.changes.differences import CONFIG_FIELDS
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.calls import find_config_calls, words_of
from manifest_guard.manifest.configs import config_traits
from manifest_guard.manifest.entry import HOOK_KEYS, mapping, text
from manifest_guard.results.changes import Change

_READS_TARGET_NAME = re.compile(r"""\btarget\s*(?:\.\s*|\[\s*\\?['"])(?:target_)?name\b""")
_KEYS_BESIDE_CONFIG = ("database", "schema", "identifier")

_Edit = tuple[str, str, object, object]
"""A node's id, a key, and what was and is written for it."""


def find_target_edits(pair: Pair, changes: Sequence[Change]) -> dict[str, list[str]]:
    """Return the edited configs of each node whose value in production this run cannot show."""
    if pair.has_state and not pair.is_retargeted:
        return {}
    found = defaultdict(set)
    for unique_id, key, old, new in (*_list_edits_in_manifests(pair, changes), *_list_edits_in_properties(pair)):
        # A hook is rendered when it runs, and has doubts of its own.
        is_applied = not config_traits(key).is_cosmetic and HOOK_KEYS.get(key, key) not in HOOK_KEYS.values()
        before, after = ("".join(str(value).split()) for value in (old, new))
        if is_applied and before != after and _READS_TARGET_NAME.search(f"{old} {new}"):
            found[unique_id].add(key)
    return {unique_id: sorted(keys) for unique_id, keys in found.items()}


def _list_edits_in_manifests(pair: Pair, changes: Sequence[Change]) -> Iterator[_Edit]:
    """Yield the edited raw configs, and each argument of `config()` in edited code."""
    in_both = pair.local.nodes.keys() & pair.state.nodes.keys()
    for change in changes:
        if change.kind != "edit" or change.status != "modified" or change.unique_id not in in_both:
            continue
        for reason in change.reasons:
            is_edit = reason.cause is None or reason.cause.id == "same-value"
            if is_edit and len(reason.path) > 1 and reason.path[0] in CONFIG_FIELDS:
                key = str(reason.path[1])
                before, after = (entry["unrendered_config"].get(key) for entry in pair.read_entries(change.unique_id))
                yield change.unique_id, key, before, after
            elif is_edit and reason.path == ("raw_code",) and "target" in f"{reason.old}{reason.new}":
                old, new = _read_arguments(text(reason.old)), _read_arguments(text(reason.new))
                yield from ((change.unique_id, key, old.get(key), new.get(key)) for key in old | new)


def _list_edits_in_properties(pair: Pair) -> Iterator[_Edit]:
    """Yield each config of a node whose properties file the branch has edited. dbt may keep only its rendered value."""
    if not pair.branch:
        return
    from manifest_guard.branch.edits import read_text
    from manifest_guard.changes.yaml_edits import read_key

    files = [file for files in pair.branch.changed_files.values() for file in files if file.suffix in (".yml", ".yaml")]
    if not any(_READS_TARGET_NAME.search(read_text(file) + read_text(pair.branch.find_old(file))) for file in files):
        return
    for unique_id in pair.local.nodes.keys() & pair.state.nodes.keys():
        old, new = pair.yaml_edits.find_entries(unique_id)
        if old and new and old != new:
            for key in {*_KEYS_BESIDE_CONFIG, *map(str, mapping(old.get("config")) | mapping(new.get("config")))}:
                yield unique_id, key, read_key(old, key), read_key(new, key)


def _read_arguments(code: str) -> dict[str, str]:
    arguments: dict[str, str] = {}
    for call in find_config_calls(code):
        arguments |= {key: " ".join(words_of(value)) for key, value in (call.keywords | call.mapped).items()}
    return arguments
