"""Named cases for the tests of the SQL lineage.

A case is the SQL of a model `m`, which may read `@p` (id, amount, note, kind), `@o` (id, label) and the source `@raw`,
whose columns are not known. In any of these, `<<old|new>>` marks the edit. The expected answer is written like this:

    none
    columns ~a +b -c        a has other values, b is added and c is removed
    rows
    unknown; doubt: name    m is unchecked, with a doubt of that kind
    breaks a                m reads a column that is not there; also `breaks ambiguous a` and `breaks union`
"""

import re
from typing import NamedTuple

import pytest

from tests.support.projects import changed, impact_of

PARENT = "select id, amount, note, kind from @raw"
OTHER = "select id, label from @raw"
AMOUNT_CHANGES = "select id, <<amount|amount * 2 as amount>>, note, kind from @raw"
AMOUNT_GOES = "select id, <<amount, |>>note, kind from @raw"
EXTRA_COMES = "select id, amount, note, kind<<|, coalesce(kind, id) as extra>> from @raw"
COLUMNS_SWAP = "select id, <<amount, note|note, amount>>, kind from @raw"
_EDIT = re.compile(r"<<(.*?)(?<!\|)\|(?!\|)(.*?)>>", re.DOTALL)


class Case(NamedTuple):
    name: str
    sql: str
    expected: str
    on: str = ""
    """The adapter, if it is not that of the table."""
    p: str = ""
    """The SQL of the parent, if it is not that of the table."""
    says: str = ""
    """Words that the reason for the effect, or for the doubt, must hold."""


def cases(*table, on="duckdb", p=PARENT):
    """Run a test once for each case, under the case's name."""
    filled = [each._replace(on=each.on or on, p=each.p or p) for each in table]
    return pytest.mark.parametrize("case", filled, ids=[each.name for each in table])


def sides_of(sql):
    """Return the text before the edit, and after it."""
    return _EDIT.sub(r"\1", sql), _EDIT.sub(r"\2", sql)


def outcome_of(models, adapter="duckdb", **options):
    """Compare the two projects that the edit marks in these models stand for."""
    before, after = ({name: sides_of(sql)[side] for name, sql in models.items()} for side in (0, 1))
    return changed(before, after, adapter, **options)


def answer(case):
    """Return the answer for the model `m` of a case."""
    return answer_in(outcome_of(models_of(case), case.on), "m", case.says)


def models_of(case):
    """Return `m`, and only what it reads."""
    known = {"@p": ("p", case.p), "@o": ("o", OTHER)}
    return {"m": case.sql} | dict(entry for word, entry in known.items() if word in case.sql)


def answer_in(outcome, name, says=""):
    impact = impact_of(outcome, name)
    breaks = [each for each in outcome.impact.broken if each.unique_id.endswith(f".{name}")]
    doubts = [each for each in outcome.impact.unchecked if each.unique_id.endswith(f".{name}")]
    parts = sorted(map(_break_in_words, breaks)) or [_effect_in_words(impact)]
    parts += [f"doubt: {each.kind}" for each in doubts if each.kind != "var"]
    reasons = " / ".join([impact.reason, *(each.reason for each in doubts)])
    if says not in reasons:
        parts.append(f"says: {reasons}")
    return "; ".join(parts)


def _break_in_words(broken):
    kind = None if broken.kind == "column" else broken.kind
    return " ".join(filter(None, ("breaks", kind, broken.column)))


def _effect_in_words(impact):
    if impact.effect != "columns":
        return impact.effect
    marked = (("~", impact.changed), ("+", impact.added), ("-", impact.removed))
    return " ".join(["columns", *(mark + name for mark, names in marked for name in sorted(names))])
