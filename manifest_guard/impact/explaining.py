"""An outcome's last touches: whose doing it is, and how to say so."""

from collections.abc import Mapping

from manifest_guard.impact.comparing import SqlComparison
from manifest_guard.impact.edits import EditEffect
from manifest_guard.impact.outcomes import SAME, Doubt, NodeOutcome
from manifest_guard.manifest.jinja import pieces, tokens
from manifest_guard.results.impact import BrokenNode, NodeImpact, Phrase
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.results import is_only_laid_out, is_reworded
from manifest_guard.words import join_some, short_name

Above = Mapping[str, NodeOutcome]
"""The parents that differ."""
_STRENGTH = {"none": 0, "columns": 1, "rows": 2, "unknown": 3}


def inherited(above: Above) -> NodeOutcome:
    """For a node whose SQL is not read."""
    if not above:
        return SAME
    key = max(above, key=lambda each: _STRENGTH[above[each].impact.effect])
    effect, name = above[key].impact.effect, short_name(key)
    if effect == "unknown":
        return NodeOutcome(
            NodeImpact(effect, phrases=[Phrase(f"reads {name}, which may differ in any way", is_inherited=True)]),
            is_inherited=True,
        )
    if effect == "rows":
        phrase = Phrase(f"reads {name}", is_about_rows=True, is_inherited=True)
    else:
        phrase = Phrase(f"reads {name}, whose columns differ", is_inherited=True)
    return NodeOutcome(NodeImpact("rows", phrases=[phrase]))


def explained(comparison: SqlComparison, old: ModelCode, new: ModelCode, edit: EditEffect, above: Above) -> NodeOutcome:
    outcome, own = comparison.outcome, comparison.own
    impact = outcome.impact
    if impact.effect == "none":
        same = NodeOutcome(_same_result(comparison, old, new, above)) if edit.source_differs else SAME
        return same._replace(doubt=outcome.doubt)
    is_own = bool(comparison.hidden or (own and own[0].relation != own[1].relation))
    has_own_rows = bool(comparison.hidden or (own and own[0].relation.rows != own[1].relation.rows))
    cause = inherited({key: each for key, each in above.items() if each.has_other_rows}).impact
    of_columns = impact.phrases[1:]
    if outcome.has_other_rows and cause.effect != "none" and not has_own_rows:
        impact = impact._replace(effect=cause.effect, phrases=[*cause.phrases, *of_columns])
    elif impact.effect == "rows" and (gained := sorted(set(new.node.parents) - set(old.node.parents))):
        names = join_some([short_name(key) for key in gained])
        impact = impact._replace(phrases=[Phrase(f"it now reads {names}", is_about_rows=True), *of_columns])
    # Opaque Jinja may be why the effect is not known, and may read a column that is gone.
    is_doubted = (impact.effect == "unknown" and cause.effect != "unknown") or any(each.lost for each in above.values())
    understood = not (is_doubted and comparison.new.query.trace.has_opaque)
    return outcome._replace(impact=impact._replace(edited=is_own, understood=understood))


def _same_result(comparison: SqlComparison, old: ModelCode, new: ModelCode, above: Above) -> NodeImpact:
    own, dialect = comparison.own, new.project.dialect
    assert comparison.old is not None and dialect is not None
    # A view that followed a rename must be made again, though it gives what it gave.
    follows = bool(above and own and own[0].relation != own[1].relation) or old.parents != new.parents
    gains_mark = new.has_byte_order_mark > old.has_byte_order_mark  # dbt passes it on to the warehouse
    reworded = follows or gains_mark or is_reworded(comparison.old.rendering, comparison.new.rendering, dialect)
    is_cosmetic = (
        not reworded
        and old.entry["unrendered_config"] == new.entry["unrendered_config"]
        and _jinja_words(old) == _jinja_words(new)
        and is_only_laid_out(comparison.old.rendering, comparison.new.rendering, dialect)
    )
    return NodeImpact(
        "none", phrases=[Phrase("comments and layout only" if is_cosmetic else "the same result")], reworded=reworded
    )


def _jinja_words(code: ModelCode) -> list[str]:
    return [word for piece in pieces(code.raw) if piece.kind != "text" for word in tokens(piece.text)]


def failing(outcome: NodeOutcome, broken: BrokenNode) -> NodeOutcome:
    why = {
        "column": f"it reads {broken.column}, which is not there",
        "ambiguous": f"{broken.column} is ambiguous",
        "parent": f"{short_name(broken.parent)} is gone",
        "union": "the sides of a union differ",
        "contract": f"{broken.column} does not meet its contract",
    }[broken.kind]
    return outcome.with_other_rows(outcome.impact._replace(effect="unknown", phrases=[Phrase(f"will fail: {why}")]))


def with_edit(outcome: NodeOutcome, edit: EditEffect) -> NodeOutcome:
    """Adds what no SQL shows."""
    impact = outcome.impact._replace(edited=outcome.impact.edited or edit.is_edit)
    if edit.effect == "none":
        return outcome._replace(impact=impact)
    phrases = [Phrase(edit.reason, is_about_rows=edit.effect == "rows", configs=edit.configs)]
    effect = max(edit.effect, impact.effect, key=_STRENGTH.__getitem__)
    if impact.effect != "none" and edit.code_differs:
        phrases += (phrase._replace(is_about_rows=False) for phrase in impact.phrases)
    if edit.effect == "unknown":
        doubt = Doubt("config", f"{edit.reason}, which is not modelled") if edit.is_doubted else None
        outcome = outcome._replace(doubt=outcome.doubt or doubt, is_inherited=False)
    return outcome.with_other_rows(impact._replace(effect=effect, phrases=phrases))
