"""A cause in a few words."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from manifest_guard.changes.reasons import REWRITTEN, diff_code
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import strings
from manifest_guard.results.changes import Change, Reason
from manifest_guard.results.diff import ChangeGroup, SelectionStatus
from manifest_guard.words import as_json, format_path, join_some, short_name, shorten_around_difference

# Grouping changes by cause, so that one macro that reaches 300 models is one line.


# Causes that are said only where there is nothing else to say, and then only the first.
_FAINT = ("same-value", "test-ids", "built-in-macros", "other-writer", "macro-spacing")


def groups_of(changes: Iterable[tuple[Change, SelectionStatus]]) -> list[ChangeGroup]:
    """Largest first."""
    alike = defaultdict(list)
    for change, selection_status in changes:
        reasons = pick_leading_reasons(change, selection_status)
        causes = frozenset(reason.cause or topic_of(reason) for reason in reasons)
        is_test = change.unique_id.startswith("test.") and not all(reason.cause for reason in reasons)
        alike[selection_status, change.kind, change.status, causes, is_test].append(change)
    groups = (ChangeGroup(key[0], members) for key, members in alike.items())
    return sorted(groups, key=lambda group: -len(group.changes))


def pick_leading_reasons(change: Change, selection_status: SelectionStatus) -> list[Reason]:
    """Those that are worth saying. For a selected node they are among those for which it is selected."""
    selecting = [reason for reason in change.reasons if reason.selector] if selection_status == "selected" else []
    reasons = selecting or list(change.reasons)
    if change.kind in ("engine", "environment"):  # the fields say nothing beside a cause
        reasons = [reason for reason in reasons if reason.cause] or reasons
    least = min(map(_faintness, reasons), default=0)
    return [reason for reason in reasons if _faintness(reason) == least]


def _faintness(reason: Reason) -> int:
    return _FAINT.index(reason.cause.id) + 1 if reason.cause and reason.cause.id in _FAINT else 0


def topic_of(reason: Reason) -> JsonPath:
    """A reason's path without what is particular to one node."""
    path = reason.path
    if path[:1] == ("columns",):
        return (path[0], *path[2:4]) if path[2:3] == ("config",) else (path[0], *path[2:3])
    if path[:1] in (("config",), ("unrendered_config",)):
        return ("config", *path[1:2])
    return path[:2] if path[:1] in (("macros",), ("contract",)) else path[:1]


CODE = ("raw_code",)
_PHRASES: dict[JsonPath, str] = {
    (): "this dbt never finds it unchanged",
    CODE: "code changed",
    ("macro_sql",): "changed, and no node is known to call it",
    ("compiled_code",): "the same code compiles to other SQL",
    ("checksum",): "content changed",
    ("depends_on",): "parents changed",
    ("description",): "description changed",
}
_EXPRESSION = "an expression"
_MOST_TOPICS = 3


def summarise_group(group: ChangeGroup, *, show_values: bool, code: str = "") -> str:
    """What the changes have in common. `code` says what the edit to their SQL does, if that is known."""
    first = group.changes[0]
    reasons = [reason for change in group.changes for reason in pick_leading_reasons(change, group.selection_status)]
    causes = list(dict.fromkeys(reason.cause.message for reason in reasons if reason.cause))
    if first.status != "modified":
        was_switched = bool(reasons) and reasons[0].path == ("config", "enabled")
        verb = {"added": "enabled", "removed": "disabled"}[first.status] if was_switched else first.status
        return "; ".join(causes if causes and first.kind != "edit" else [verb, *causes])
    # There is room to name columns that dbt does not compare, unless the SQL tells of them.
    if len(group.changes) == 1 and first.kind == "edit" and not code:
        reasons += [reason for reason in first.reasons if topic_of(reason) == ("columns",) and not reason.selector]
    plain = [reason for reason in reasons if not reason.cause]
    phrases = list(dict.fromkeys([*_phrases(plain, show_values, code), *causes]))
    rest = len(phrases) - _MOST_TOPICS
    return "; ".join([*phrases[:_MOST_TOPICS], f"and {rest:,} more"] if rest > 1 else phrases)


def name_field(path: JsonPath) -> str:
    return format_path(("config", *path[1:]) if path[:1] == ("unrendered_config",) else path).removeprefix(
        "unrendered_"
    )


def describe_old_and_new(reason: Reason, limit: int = 30) -> str:
    old, new = reason.old, reason.new
    if old is None and new is None:
        return "null in one manifest, absent from the other"
    texts = [_value_text(old), _value_text(new)]
    if texts == [_EXPRESSION, _EXPRESSION]:
        return "another expression"
    if isinstance(old, list) and isinstance(new, list) and max(map(len, texts)) > limit:
        gained, lost = _missing_from(old, new), _missing_from(new, old)
        if (gained or lost) and (len(gained) != 1 or len(lost) != 1):
            parts = (("gains", gained), ("loses", lost))
            return ", ".join(
                f"{verb} {join_some([as_json(v, limit) for v in values], 2)}" for verb, values in parts if values
            )
        if gained and len(old) > 1:
            texts = [_value_text(lost[0]), _value_text(gained[0])]
    return " -> ".join(shorten_around_difference(texts, limit))


def describe_line_counts(reason: Reason) -> str:
    """Return how many lines of code came and went, such as "+2 -1"."""
    lines = diff_code(reason)
    if not lines:
        return "white space only"
    if lines == [REWRITTEN]:
        return "rewritten"
    signs = [line[:1] for line in lines]
    return f"+{signs.count('+')} -{signs.count('-')}"


def describe_macro_change(reason: Reason) -> str:
    return f"macro {short_name(reason.chain[-1])} {_verb(reason)}"


def _value_text(value: object) -> str:
    if isinstance(value, str) and value.startswith("Keyword(key="):  # how 1.9 to 1.11 keep an argument of config()
        return _EXPRESSION
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _missing_from(values: list[Any], others: list[Any]) -> list[Any]:
    known = set(map(repr, values))
    return [item for item in others if repr(item) not in known]


def _verb(reason: Reason) -> str:
    return "added" if reason.old is None else "removed" if reason.new is None else "changed"


def _phrases(reasons: Sequence[Reason], show_values: bool, code: str) -> Iterator[str]:
    topics: dict[JsonPath, list[Reason]] = {}
    for reason in reasons:
        topics.setdefault(("macros",) if reason.chain else topic_of(reason), []).append(reason)
    if CODE in topics:  # its parents follow from it
        topics = {CODE: topics[CODE]} | {topic: each for topic, each in topics.items() if topic != ("depends_on",)}
    for topic, alike in topics.items():
        if topic == CODE and code:
            yield code
        elif topic == ("macros",):
            yield _macros_phrase(alike)
        elif topic[:1] == ("columns",):
            yield _columns_phrase(topic, alike, show_values)
        elif topic == ("fqn",):
            yield _move_phrase(alike)
        elif topic in _PHRASES:
            yield _PHRASES[topic]
        elif show_values and _is_uniform(alike):
            yield f"{name_field(alike[0].path).removeprefix('config.')}: {describe_old_and_new(alike[0])}"
        else:
            yield f"{name_field(topic).removeprefix('config.')} changed"


def _is_uniform(reasons: Sequence[Reason]) -> bool:
    first = reasons[0]
    return all((each.path, each.old, each.new) == (first.path, first.old, first.new) for each in reasons)


def _macros_phrase(reasons: Sequence[Reason]) -> str:
    changed = {reason.chain[-1]: reason for reason in reasons}
    if len(changed) > 1:
        return f"macros {join_some([short_name(key) for key in sorted(changed)], 2)} changed"
    callers = sorted({short_name(reason.chain[0]) for reason in reasons if len(reason.chain) > 1})
    return describe_macro_change(reasons[0]) + (f", called through {join_some(callers, 2)}" if callers else "")


def _move_phrase(reasons: Sequence[Reason]) -> str:
    folders = {tuple("/".join(strings(fqn)[1:-1]) or "." for fqn in (each.old, each.new)) for each in reasons}
    old, new = min(folders)
    if len(folders) > 1 or old == new:
        return "renamed or moved"
    return "renamed: moved from {}/ to {}/".format(*shorten_around_difference([old, new], 40))


def _columns_phrase(topic: JsonPath, reasons: Sequence[Reason], show_values: bool) -> str:
    by_verb: dict[str, dict[str, None]] = {}
    for reason in reasons:
        by_verb.setdefault(_verb(reason) if len(topic) == 1 else "", {})[str(reason.path[1])] = None
    phrases = []
    for verb, names in by_verb.items():
        columns = f"{'column' if len(names) == 1 else 'columns'} {join_some(list(names), 2)}"
        if verb:
            phrases.append(f"{columns} {verb} in YAML")
        elif show_values and topic[-1] != "description" and _is_uniform(reasons):
            field = format_path(reasons[0].path[2:]).removeprefix("config.")
            phrases.append(f"{field} of {columns}: {describe_old_and_new(reasons[0])}")
        else:
            phrases.append(f"{topic[-1]} of {columns} changed")
    return "; ".join(phrases)
