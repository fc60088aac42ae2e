"""A stale manifest gives no answer, and a sound one is not called stale by the times of its files."""

import os
import time
from pathlib import Path

import pytest

from manifest_guard import diff
from tests.support.checkout import checkout, configure, edit_later
from tests.support.samples import sample, write

SALES_FILE = "models/marts/fct_sales.sql"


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


def stale_checkout(edit_file=None, *, touched=()):
    """The sample project with a state equal to its manifest. The touched files are newer than the manifest."""
    checkout()
    write(sample("clean"), "prod/manifest.json")
    if edit_file:
        edit_later(edit_file)
    for path in touched or [path for path in Path().rglob("*.*") if path.parts[0] not in ("target", "prod")]:
        os.utime(path, (time.time() + 60,) * 2)


@pytest.mark.parametrize(("level", "ok"), [(None, False), ("note", False), ("off", True)])
@pytest.mark.parametrize("fail_on", ["breaking", "modified"])
def test_a_gate_with_no_answer_fails_unless_the_rule_is_off(level, ok, fail_on):
    stale_checkout(SALES_FILE, touched=[SALES_FILE])
    if level:
        configure(f'[severity]\nmanifest-stale = "{level}"')
    outcome = diff(state="prod", fail_on=fail_on)
    assert (outcome.verdict, outcome.ok, outcome.plan) == ("unproved", ok, None)
    assert diff(state="prod").ok


@pytest.mark.parametrize("touched", [[], [SALES_FILE]])
def test_file_times_alone_do_not_make_a_manifest_stale(touched):
    stale_checkout(touched=touched)
    outcome = diff(state="prod", fail_on="breaking")
    assert (outcome.ok, outcome.plan.build) == (True, [])


@pytest.mark.parametrize("file", [SALES_FILE, "models/new.sql", "tests/new.sql", "seeds/stores.csv"])
def test_a_fresh_checkout_with_other_sql_is_stale(file):
    stale_checkout(file)
    assert [each.message.split()[0] for each in diff(state="prod", fail_on="breaking").failures] == [file]


@pytest.mark.parametrize("form", ["{}\n{{% macro more() %}}1{{% endmacro %}}", "{{# {} #}}"])
def test_a_macro_file_that_gains_or_loses_a_macro_is_stale(form):
    stale_checkout()
    file = next(Path("macros").glob("*.sql"))
    file.write_text(form.format(file.read_text(encoding="utf-8")), encoding="utf-8")
    os.utime(file, (time.time() + 60,) * 2)
    assert not diff(state="prod", fail_on="breaking").ok
