"""A cause in a few words."""

from collections.abc import Sequence

from manifest_guard.commands.diff.grouping import leading_reasons, topic_of
from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.reasons import code_diff, is_code
from manifest_guard.findings import JsonPath
from manifest_guard.results.changes import Reason
from manifest_guard.results.details import ChangeGroup
from manifest_guard.words import as_json, dotted, some_of

_PHRASES: dict[JsonPath, str] = {
    (): "this dbt never finds it unchanged",
    ("raw_code",): "code",
    ("macro_sql",): "a macro that no node is known to call",
    ("compiled_code",): "the same code compiles to other SQL",
    ("checksum",): "content",
    ("fqn",): "moved or renamed",
    ("depends_on",): "parents",
}
_MOST_TOPICS = 4


def summary(group: ChangeGroup, *, show_values: bool) -> str:
    """What the changes have in common. A config value appears only with `show_values`."""
    first = group.changes[0]
    if first.status != "modified":
        was_switched = bool(first.reasons) and first.reasons[0].path == ("config", "enabled")
        return {"added": "enabled", "removed": "disabled"}[first.status] if was_switched else first.status
    topics: dict[JsonPath, list[Reason]] = {}
    for change in group.changes:
        for reason in leading_reasons(change, group.selection_status):
            topics.setdefault(topic_of(reason), []).append(reason)
    if len(group.changes) == 1:  # there is room to name columns that dbt does not compare
        extra = [reason for reason in first.reasons if topic_of(reason) == ("columns",)]
        topics |= {("columns",): extra} if extra else {}
    phrases = (_phrase(topic, reasons, show_values) for topic, reasons in topics.items())
    return some_of(list(dict.fromkeys(phrases)), _MOST_TOPICS)


def field_name(path: JsonPath) -> str:
    return dotted(("config", *path[1:]) if path[:1] == ("unrendered_config",) else path).removeprefix("unrendered_")


def old_and_new(reason: Reason, limit: int = 30) -> str:
    if reason.old is None and reason.new is None:
        return "null in one manifest, absent from the other"
    return " -> ".join("unset" if value is None else as_json(value, limit) for value in (reason.old, reason.new))


def line_counts(reason: Reason) -> str:
    signs = [line[:1] for line in code_diff(reason)]
    return f"+{signs.count('+')} -{signs.count('-')}" if signs else "(line endings)"


def macro_phrase(reason: Reason) -> str:
    verb = "added" if reason.old is None else "removed" if reason.new is None else "changed"
    return f"macro {short_name(reason.chain[-1])} {verb}"


def _phrase(topic: JsonPath, reasons: Sequence[Reason], show_values: bool) -> str:
    first = reasons[0]
    is_uniform = all(reason[1:4] == first[1:4] for reason in reasons)
    if first.chain:
        callers = sorted({short_name(reason.chain[0]) for reason in reasons if len(reason.chain) > 1})
        return macro_phrase(first) + (f" (through {some_of(callers, 2)})" if callers else "")
    if topic[:1] == ("columns",):
        return _columns_phrase(topic, reasons)
    if topic in _PHRASES:
        return _PHRASES[topic] + (f" {line_counts(first)}" if is_uniform and is_code(first) else "")
    if show_values and is_uniform and topic != ("description",):
        return f"{field_name(first.path)}: {old_and_new(first)}"
    return field_name(topic)


def _columns_phrase(topic: JsonPath, reasons: Sequence[Reason]) -> str:
    by_verb: dict[str, dict[str, None]] = {}
    for reason in reasons:
        verb = f"{topic[1]} changed" if topic[1:] else "added" if reason.old is None else "removed"
        by_verb.setdefault(verb, {})[str(reason.path[1])] = None
    return ", ".join(f"column {some_of(list(names), 2)} {verb}" for verb, names in by_verb.items())
