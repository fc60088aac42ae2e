"""The effect of a change on one node, with a phrase that says why."""

from collections.abc import Callable

from manifest_guard.commands.diff.impact.columns import ColumnChanges
from manifest_guard.commands.diff.impact.tables import Table
from manifest_guard.results.impact import Effect, NodeImpact
from manifest_guard.sql.dialects import Dialect
from manifest_guard.sql.relations import Relation
from manifest_guard.words import some_of

_CLAUSES = {
    "from": "it reads another table",
    "join": "a join changed",
    "filter": "the filter changed",
    "grouping": "the grouping changed",
    "distinct": "what DISTINCT compares changed",
    "union": "a union changed",
    "order": "the ordering changed",
    "limit": "the limit changed",
    "unnest": "a function that may give several rows changed",
    "function": "a function that may aggregate changed",
    "key": "a column by which its config chooses rows changed",
}
_DOUBTS = {
    "opaque": "Jinja that was not understood may differ, or read what does",
    "rewriting": "a hook or its materialization may read what changed",
}


def namer(dialect: Dialect, *relations: Relation) -> Callable[[str], str]:
    return lambda key: dialect.shown(next((each.named[key][0].name for each in relations if key in each.named), key))


def classed(old: Table, new: Table, changes: ColumnChanges, name: Callable[[str], str]) -> NodeImpact:
    before, after = old.relation, new.relation
    has_same_rows = before.rows == after.rows
    impact = NodeImpact(
        "columns",
        [name(key) for key in changes.added],
        [name(key) for key in changes.removed],
        [name(key) for key in (changes.changed if has_same_rows else changes.retyped)],
        {name(key): name(other) for key, other in changes.renamed.items()},
    )
    phrases = _column_phrases(impact, [name(key) for key in changes.retyped], changes.is_reordered)
    effect: Effect = "columns"
    if not has_same_rows:
        effect, phrase = _why_rows_differ(old, new)
        phrases.insert(0, phrase)
    elif changes.unnamed_differ:
        effect = "columns" if before.has_known_width and after.has_known_width else "unknown"
        phrases.append(
            "a column with no name changed"
            if effect == "columns"
            else "columns that only the warehouse knows may differ"
        )
    elif list(before.items) == list(after.items):
        if new.query.trace.computed <= old.query.trace.computed:
            return NodeImpact("none")
        phrases.append("the same result, but it computes something new that could fail")
    return impact._replace(effect=effect, reason="; ".join(phrases) or "columns reordered")


def doubt_of(old: Table, new: Table, name: Callable[[str], str]) -> str:
    """Why the new query might fail, though nothing proves that it will."""
    before, after = old.query.trace, new.query.trace
    known = {fault[:2] for fault in before.faults}
    if fault := next((fault for fault in after.faults if fault[:2] not in known), None):
        return "the sides of a union may differ" if fault.kind == "union" else f"{name(fault.key)} may not resolve"
    if keys := sorted((after.contested - before.contested) & before.guessed):
        return f"{name(keys[0])} may have become ambiguous"
    if keys := sorted((before.contested - after.contested) & (after.guessed - before.guessed)):
        return f"{name(keys[0])} may be gone"
    used = {key for key, _ in before.operands}
    if keys := sorted(key for key, _ in after.operands - before.operands if key in used):
        return f"it computes with {name(keys[0])}, whose type may have changed"
    if keys := sorted(_repeated(new.relation) - _repeated(old.relation)):
        return f"it has two columns named {name(keys[0])}"
    return ""


def _repeated(relation: Relation) -> set[str]:
    return {key for key, columns in relation.named.items() if len(columns) > 1}


def _why_rows_differ(old: Table, new: Table) -> tuple[Effect, str]:
    """The first clause that differs: each later one differs because of it."""
    before, after = old.query.trace.clauses, new.query.trace.clauses
    known_before, known_after = set(before), set(after)
    gained = [(at, clause[0]) for at, clause in enumerate(after) if clause not in known_before]
    lost = [(at, clause[0]) for at, clause in enumerate(before) if clause not in known_after]
    kind = min([*gained[:1], *lost[:1]], key=lambda each: (each[0], each[1] == "from"), default=(0, ""))[1]
    if kind in _DOUBTS:
        return "unknown", _DOUBTS[kind]
    if old.query.first_build.rows == new.query.first_build.rows and kind != "key":
        return "rows", "rows: the code inside is_incremental() changed"
    return "rows", f"rows: {_CLAUSES.get(kind, 'the query changed')}"


def _column_phrases(impact: NodeImpact, retyped: list[str], is_reordered: bool) -> list[str]:
    phrases = [some_of([f"{old} renamed to {new}" for old, new in impact.renamed.items()])] if impact.renamed else []
    new_names = set(impact.renamed.values())
    for verb, names in (
        ("added", [each for each in impact.added if each not in new_names]),
        ("removed", [each for each in impact.removed if each not in impact.renamed]),
        ("retyped", retyped),
        ("changed", [each for each in impact.changed if each not in retyped]),
    ):
        if names:
            phrases.append(f"{'column' if len(names) == 1 else 'columns'} {some_of(names)} {verb}")
    return [*phrases, "columns reordered"] if is_reordered else phrases
