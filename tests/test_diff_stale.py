"""A moved or deleted file leaves no newer file behind, and still makes the manifest stale."""

import os
import time
from pathlib import Path

import pytest

from manifest_guard import diff
from tests.gating import checkout
from tests.samples import sample, write


@pytest.mark.parametrize("writer", ["clean", "v2"])
@pytest.mark.parametrize("is_moved", [True, False])
def test_a_moved_file_leaves_no_plan(writer, is_moved):
    checkout(writer)
    write(sample(writer), "prod/manifest.json")
    if is_moved:
        Path("models/marts/fct_sales.sql").rename("models/fct_sales.sql")
    os.utime("models/marts", (time.time() + 60,) * 2)
    outcome = diff(state="prod")
    stale = [finding.message for finding in outcome.findings if finding.rule == "manifest-stale"]
    assert [message.split()[0] for message in stale] == ["models/marts/fct_sales.sql"] * is_moved
    assert (outcome.plan is None) == is_moved
