"""The few words in which a report gives a group of changes, a field, or an old and a new value."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from manifest_guard.changes.code_diffs import REWRITTEN, diff_code
from manifest_guard.changes.grouping import pick_leading_reasons, topic_of
from manifest_guard.findings import JsonPath
from manifest_guard.manifest.entry import strings
from manifest_guard.results.changes import VARS, Change, Reason
from manifest_guard.results.diff import ChangeGroup
from manifest_guard.results.sentences import as_code, join_texts, list_code, say
from manifest_guard.words import as_json, count_noun, format_path, join_some, short_name, shorten_around_difference

CODE_PATH = ("raw_code",)
"""The path, and the topic, of a reason about a node's own code."""

_PHRASE_OF_TOPIC: dict[JsonPath, str] = {
    (): "this dbt never finds it unchanged",
    CODE_PATH: "code changed",
    ("macro_sql",): "changed, and no node is known to call it",
    ("compiled_code",): "the same code compiles to other SQL",
    ("checksum",): "content changed",
    ("depends_on",): "parents changed",
    ("description",): "description changed",
}
_SWITCH_VERBS = {"added": "enabled", "removed": "disabled"}
_EXPRESSION = "an expression"
_MOST_PHRASES = 3
_LONGEST_FOLDER = 40


def summarise_group(group: ChangeGroup, *, show_values: bool, code: str = "") -> str:
    """Return what the changes have in common, such as "code changed; materialized changed".

    `code` says what the edit to their SQL does, if that is known. Without `show_values`, no config value is quoted.
    """
    first = group.changes[0]
    reasons: list[Reason] = []
    for change in group.changes:
        reasons += pick_leading_reasons(change, group.selection_status)
    causes = list(dict.fromkeys(reason.cause.message for reason in reasons if reason.cause))
    if first.status != "modified":
        return _summarise_presence(first, reasons, causes)

    # There is room to name columns that dbt does not compare, unless the SQL tells of them.
    if len(group.changes) == 1 and first.kind == "edit" and not code:
        reasons += [reason for reason in first.reasons if topic_of(reason) == ("columns",) and not reason.selector]
    without_cause = [reason for reason in reasons if not reason.cause]
    phrases = list(dict.fromkeys([*_describe_topics(without_cause, code, show_values=show_values), *causes]))
    surplus = len(phrases) - _MOST_PHRASES
    if surplus > 1:  # A single phrase takes no more room than "and 1 more".
        phrases = [*phrases[:_MOST_PHRASES], f"and {surplus:,} more"]
    return join_texts("; ", phrases)


def describe_left_behind(count: int, *, has_base: bool) -> str:
    """Return what becomes of the state's relations that the local manifest lacks. With no base, that is one of two."""
    fate = f"{count_noun(count, 'relation')} will stay in the warehouse and go stale"
    if has_base:
        return fate
    return f"{fate} if this change removes {'it' if count == 1 else 'them'}, or this branch is behind production"


def name_field(path: JsonPath) -> str:
    """Return a field's name as the user knows it. A raw value goes by the name of the rendered one."""
    if path[:1] == ("unrendered_config",):
        path = ("config", *path[1:])
    return format_path(path).removeprefix("unrendered_")


def describe_old_and_new(reason: Reason, limit: int = 30) -> str:
    """Return how a value changed, such as `"view" -> "table"`, with each value cut to `limit` characters.

    Of a long list, only the items that came or went are given.
    """
    old, new = reason.old, reason.new
    if old is None and new is None:
        return "null in one manifest, absent from the other"
    texts = [_format_value(old), _format_value(new)]
    if texts == [_EXPRESSION, _EXPRESSION]:
        return "another expression"
    if isinstance(old, list) and isinstance(new, list) and max(map(len, texts)) > limit:
        gained, lost = _subtract(new, old), _subtract(old, new)
        if len(gained) == len(lost) == 1:
            if len(old) > 1:
                texts = [_format_value(lost[0]), _format_value(gained[0])]
        elif gained or lost:
            return _describe_gains_and_losses(gained, lost, limit)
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
    """Return words such as "macro cents changed", for a reason that has a chain of macros."""
    return say("macro {} {}", as_code(short_name(reason.chain[-1])), _choose_verb(reason))


def _summarise_presence(first: Change, reasons: Sequence[Reason], causes: list[str]) -> str:
    """Return the summary of nodes that were added or removed. Unless an edit did that, a cause is enough."""
    if causes and first.kind != "edit":
        return "; ".join(causes)
    was_switched = bool(reasons) and reasons[0].path == ("config", "enabled")
    verb = _SWITCH_VERBS[first.status] if was_switched else first.status
    return "; ".join([verb, *causes])


def _describe_topics(reasons: Sequence[Reason], code: str, *, show_values: bool) -> Iterator[str]:
    """Yield one phrase for each topic of these reasons, with the code first. All macros count as one topic."""
    by_topic: dict[JsonPath, list[Reason]] = defaultdict(list)
    for reason in reasons:
        topic = ("macros",) if reason.chain else topic_of(reason)
        by_topic[topic].append(reason)
    if CODE_PATH in by_topic:
        yield code or _PHRASE_OF_TOPIC[CODE_PATH]
        del by_topic[CODE_PATH]
        by_topic.pop(("depends_on",), None)  # Other parents follow from other code.

    for topic, alike in by_topic.items():
        if topic == ("macros",):
            yield _describe_macros(alike)
        elif topic[:1] == ("columns",):
            yield _describe_columns(topic, alike, show_values=show_values)
        elif topic[:1] == (VARS,):
            yield say("the var {} changed", as_code(str(topic[1])))
        elif topic == ("fqn",):
            yield _describe_move(alike)
        elif topic in _PHRASE_OF_TOPIC:
            yield _PHRASE_OF_TOPIC[topic]
        elif show_values and _have_same_values(alike):
            yield say("{}: {}", _name_briefly(alike[0].path), describe_old_and_new(alike[0]))
        else:
            yield say("{} changed", _name_briefly(topic))


def _name_briefly(path: JsonPath) -> str:
    """Return a field's name. A config goes by its key, as code, and then by any path inside its value."""
    name = name_field(path).removeprefix("config.")
    if path[0] not in ("config", "unrendered_config") or len(path) == 1:
        return name
    key = str(path[1])
    return join_texts("", [as_code(key), name.removeprefix(key)])


def _describe_macros(reasons: Sequence[Reason]) -> str:
    """Return which macros changed. If only one did, say too through which others the nodes call it."""
    macro_ids = sorted({reason.chain[-1] for reason in reasons})
    if len(macro_ids) > 1:
        return say("macros {} changed", list_code(map(short_name, macro_ids), 2))
    phrase = describe_macro_change(reasons[0])
    callers = sorted({short_name(reason.chain[0]) for reason in reasons if len(reason.chain) > 1})
    if callers:
        return say("{}, called through {}", phrase, list_code(callers, 2))
    return phrase


def _describe_columns(topic: JsonPath, reasons: Sequence[Reason], *, show_values: bool) -> str:
    """Return which columns came or went, or else in which columns the topic's key changed."""
    if topic == ("columns",):
        by_verb = defaultdict(list)
        for reason in reasons:
            by_verb[_choose_verb(reason)].append(reason)
        return join_texts("; ", (say("{} {} in YAML", _name_columns(alike), verb) for verb, alike in by_verb.items()))

    key = topic[-1]
    if show_values and key != "description" and _have_same_values(reasons):
        field = format_path(reasons[0].path[2:]).removeprefix("config.")
        return say("{} of {}: {}", field, _name_columns(reasons), describe_old_and_new(reasons[0]))
    return say("{} of {} changed", str(key), _name_columns(reasons))


def _name_columns(reasons: Sequence[Reason]) -> str:
    names = list(dict.fromkeys(str(reason.path[1]) for reason in reasons))
    noun = "column" if len(names) == 1 else "columns"
    return say("{} {}", noun, list_code(names, 2))


def _describe_move(reasons: Sequence[Reason]) -> str:
    """Return words for a changed `fqn`, with the two folders if all the nodes made the same move."""
    moves = {(_folder_of(reason.old), _folder_of(reason.new)) for reason in reasons}
    old, new = min(moves)
    if len(moves) > 1 or old == new:
        return "renamed or moved"
    old, new = shorten_around_difference([old, new], _LONGEST_FOLDER)
    return f"renamed: moved from {old}/ to {new}/"


def _folder_of(fqn: object) -> str:
    """Return the folders that stand in an `fqn` between the package and the name, or `.` if there are none."""
    return "/".join(strings(fqn)[1:-1]) or "."


def _describe_gains_and_losses(gained: list[Any], lost: list[Any], limit: int) -> str:
    parts = []
    for verb, values in (("gains", gained), ("loses", lost)):
        if values:
            parts.append(f"{verb} {join_some([as_json(value, limit) for value in values], 2)}")
    return ", ".join(parts)


def _subtract(values: list[Any], others: list[Any]) -> list[Any]:
    """Return the values that are not among the others. They go by their text, since a mapping has no hash."""
    other_texts = set(map(repr, others))
    return [value for value in values if repr(value) not in other_texts]


def _format_value(value: object) -> str:
    if value is None:
        return "unset"
    if isinstance(value, str) and value.startswith("Keyword(key="):  # 1.9 to 1.11 keep an argument of config() so.
        return _EXPRESSION
    return json.dumps(value, ensure_ascii=False)


def _choose_verb(reason: Reason) -> str:
    if reason.old is None:
        return "added"
    if reason.new is None:
        return "removed"
    return "changed"


def _have_same_values(reasons: Sequence[Reason]) -> bool:
    """Return True if all the reasons are about one field, which goes from the same value to the same other."""
    first = reasons[0]
    return all((reason.path, reason.old, reason.new) == (first.path, first.old, first.new) for reason in reasons)
