"""Short ways to write an example, and the steps that several families share."""

from typing import NamedTuple

from tests.support.rule_steps import Edit, Run, State
from tests.support.samples import SALES, STORES

DIFF = Run("diff --state prod")
SELECT = "select * from {{ ref('stg_orders') }}"
FILTERED = SELECT + " {% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
BROKEN_CONTRACT = [
    State(STORES, "columns.area", {"name": "area", "data_type": "text"}),
    State(STORES, "contract.checksum", "old"),
]


class Example(NamedTuple):
    shared: list
    fails: list
    passes: list
    severity: str | None
    """Of the finding, where it is not the rule's own."""
    refused_by: set
    """The engines for which `check` says that the failing side does not load."""


def example(*shared, fails, passes=(), severity=None, refused_by=()):
    """A side's own command replaces the shared one, which is `check` unless given."""
    sides = (list(side) if isinstance(side, list | tuple) else [side] for side in (fails, passes))
    return Example(list(shared), *sides, severity, set(refused_by))


def value(owner, field, bad, good, *shared, **expected):
    return example(*shared, fails=Edit(owner, field, bad), passes=Edit(owner, field, good), **expected)


def command(bad, good, *shared, **expected):
    return example(*shared, fails=Run(bad), passes=Run(good), **expected)


def code(bad, good, *shared, **expected):
    return value(SALES, "raw_code", bad, good, *shared, **expected)
