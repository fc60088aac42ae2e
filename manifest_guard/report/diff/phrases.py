"""The phrases that `changes/` and `impact/` word as plain text, with their names as code.

No phrase is searched for names, since a column may be called "added". The function that words it is called once more,
with a blank in place of each name, and the names are put into the blanks. That counts only if it reads the same.
"""

from collections.abc import Iterable, Sequence

from manifest_guard.changes.wording import summarise_group
from manifest_guard.impact.effects import describe_columns
from manifest_guard.results.changes import VARS, Reason
from manifest_guard.results.diff import ChangeGroup
from manifest_guard.results.impact import NodeImpact, Phrase
from manifest_guard.results.sentences import as_code, join_texts
from manifest_guard.words import short_name

_EDGE = "\0"  # This stands on both sides of a blank's number.
_FIELDS_WITH_NAMED_KEYS = ("columns", "config", "unrendered_config", VARS)


class _Blanks:
    """A blank for each of some texts. Blanks sort as their texts do."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = {f"{number:09}": text for number, text in enumerate(sorted(set(texts)))}
        self._numbers = {text: number for number, text in self._texts.items()}

    def take(self, text: str) -> str:
        """Return the blank that stands for a text."""
        return f"{_EDGE}{self._numbers[text]}{_EDGE}"

    def fill(self, phrase: str) -> str:
        """Return the phrase with each text in place of its blank."""
        pieces = phrase.split(_EDGE)
        pieces[1::2] = [self._texts.get(number, "") for number in pieces[1::2]]
        return join_texts("", pieces)


def join_phrases(phrases: Sequence[Phrase], impact: NodeImpact) -> str:
    """Return some phrases of an impact as one text, such as "rows: the filter changed; column tax added"."""
    renamed = impact.renamed
    blanks = _Blanks(map(as_code, [*impact.added, *impact.removed, *impact.changed, *renamed, *renamed.values()]))
    blanked = NodeImpact(
        impact.effect,
        added=list(map(blanks.take, impact.added)),
        removed=list(map(blanks.take, impact.removed)),
        changed=list(map(blanks.take, impact.changed)),
        renamed={blanks.take(old): blanks.take(new) for old, new in renamed.items()},
    )
    again = [*describe_columns(blanked), *describe_columns(blanked, retyped=blanked.changed)]
    with_names = {text: text for text in (blanks.fill(phrase.text) for phrase in again)}
    return join_texts("; ", (with_names.get(str(phrase), str(phrase)) for phrase in phrases))


def summarise_with_names(group: ChangeGroup, *, show_values: bool, code: str) -> str:
    """Return what `summarise_group` does, with the columns, configs, vars and macros as code."""
    plain = summarise_group(group, show_values=show_values, code=code)
    reasons = [reason for change in group.changes for reason in change.reasons]
    names = [*filter(None, map(_find_key, reasons)), *(short_name(key) for reason in reasons for key in reason.chain)]
    blanks = _Blanks([code, *map(as_code, names)])

    def blank_out(reason: Reason) -> Reason:
        if key := _find_key(reason):
            reason = reason._replace(path=(reason.path[0], blanks.take(key), *reason.path[2:]))
        return reason._replace(chain=tuple(blanks.take(short_name(macro)) for macro in reason.chain))

    changes = [change._replace(reasons=list(map(blank_out, change.reasons))) for change in group.changes]
    again = summarise_group(group._replace(changes=changes), show_values=show_values, code=code and blanks.take(code))
    with_names = blanks.fill(again)
    return with_names if with_names == plain else plain


def _find_key(reason: Reason) -> str:
    """Return the name of the column, config or var that a reason is about, or ""."""
    if len(reason.path) > 1 and reason.path[0] in _FIELDS_WITH_NAMED_KEYS:
        return str(reason.path[1])
    return ""
