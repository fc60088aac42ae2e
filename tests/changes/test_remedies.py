"""`diff` beside dbt 1.12 after a partial parse and with dbt-loom. tests/differential/remedies.py records the pairs."""

import json
import lzma
from pathlib import Path

import pytest

from manifest_guard import diff
from tests.differential.remedies import RECORDING
from tests.support.samples import write

RECORDED = json.loads(lzma.decompress(RECORDING.read_bytes()))
SALES, ITEMS = "model.shop.sales", "model.stock.items"


def replayed(cause, step):
    """Return `diff` of a recorded pair, once it is known to select what dbt did."""
    recorded = RECORDED[cause][step]
    write(recorded["state"], "state.json")
    write(recorded["local"], "local.json")
    outcome = diff("local.json", state=Path("state.json").absolute())
    assert outcome.selected["modified"] == recorded["selected"]
    return outcome


@pytest.mark.parametrize(
    ("cause", "node", "kind", "remedy"),
    [
        ("partial-parse", SALES, "unknown", "parse both sides with --no-partial-parse"),
        ("other-project", ITEMS, "environment", "read the same manifest of stock on both sides"),
    ],
)
def test_dbt_selects_the_node_until_the_remedy_is_followed(cause, node, kind, remedy):
    before = replayed(cause, "cause")
    assert before.selected["modified"] == [node]
    [change] = before.changes
    assert (change.kind, change.causes[0].id, change.causes[0].remedy) == (kind, cause, remedy)

    after = replayed(cause, "remedied")
    assert after.selected["modified"] == []
    assert not after.changes


def test_between_two_full_parses_other_whitespace_is_an_edit():
    [change] = replayed("partial-parse", "edited").changes
    assert (change.unique_id, change.kind, list(change.causes)) == (SALES, "edit", [])
