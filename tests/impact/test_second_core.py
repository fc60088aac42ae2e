"""A second process visits some of the nodes of a large change, and the answer is the same."""

import os
import threading
from pathlib import Path

import pytest

from manifest_guard import forking
from manifest_guard.impact import downstream
from manifest_guard.manifest import index
from tests.support.projects import generic, incremental, written

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux forks")

BEFORE = {
    "unedited": "select 1 as id, 'a' as label",
    "orders": "select 1 as id, 2 as amount, 3 as tax",
    "customers": "select 1 as id, 2 as region",
    "unique_id": generic("unique", "customers", "id"),
    "broken": "select amount from @orders",
    "passes_on": "select * from @orders",
    "joined": "select o.id from @orders as o join @customers as c on o.id = c.id",
    "kept": incremental("select * from @orders", on_schema_change="fail"),
    "rendered": "select {% for name in ['id'] %}{{ name }}{% endfor %} from @orders",
    "reads_unedited": "select id from @unedited",
    "switches": "select id from @passes_on",
    **{f"below{number}": f"select {column} from @passes_on" for number, column in enumerate(["id", "amount", "tax"])},
}
AFTER = {
    "orders": "select 1 as id, 2 as total, 4 as tax",
    "customers": "select 1 as id, 3 as region",
    "joined": "select o.id from @orders as o join @customers as c on o.id = c.region",
    "rendered": "select {% for name in ['tax'] %}{{ name }}{% endfor %} from @orders",
    "reads_unedited": "select lable from @unedited",
    "switches": "select id from @customers",
}


@pytest.mark.parametrize("helper", ["takes every job that it may", "races", "dies"])
def test_a_second_process_gives_the_same_report(guard, monkeypatch, helper):
    written(BEFORE, AFTER)
    command = ("diff", "target", "--state=prod", "--skip-unaffected", "--format=json")
    alone = guard(*command)
    assert {"broken-column", "join-may-fan-out"} <= {finding["rule"] for finding in alone.json["findings"]}

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    monkeypatch.setattr(forking, "SECONDS_BEFORE_FORK", 0)
    monkeypatch.setattr(downstream, "NODES_WORTH_A_FORK", 0)
    monkeypatch.setattr(index, "_SPOOL_IN_MEMORY", 1)
    serve = forking.SharedWork._serve

    def serve_and_leave_a_mark(*arguments):
        Path("forked").touch()
        if helper != "dies":
            serve(*arguments)

    monkeypatch.setattr(forking.SharedWork, "_serve", serve_and_leave_a_mark)
    if helper == "takes every job that it may":
        work = forking.SharedWork._work_until_met
        monkeypatch.setattr(
            forking.SharedWork, "_work_until_met", lambda shared, *job: work(shared, *job) if shared.is_helper else {}
        )
    allowed = forking.may_fork.set(True)
    try:
        assert guard(*command) == alone
    finally:
        forking.may_fork.reset(allowed)
    assert Path("forked").exists()
