"""When `diff --base` runs dbt again, and when it does not."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.branch.shop import TAX, apply, changed, commit
from tests.support.samples import ROOT

BOTH = ["parse", "parse"]


@pytest.fixture
def shop(recorded_shop, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # A started run needs it, and it is part of an entry's key.
    apply(TAX)
    return recorded_shop


def entries(shop):
    return sorted((shop.cache / "manifest-guard/parsed").glob("*"))


def calls_of_a_run(shop, *options):
    shop.take_calls()
    assert "stg_orders" in changed(shop.diff(*options))
    return shop.take_calls()


def start(temp):
    command = [sys.executable, "-m", "manifest_guard", "diff", "--base=main"]
    temp.mkdir(exist_ok=True)
    variables = os.environ | {"TMPDIR": str(temp)}
    return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def test_a_second_run_calls_no_dbt(shop, monkeypatch):
    assert calls_of_a_run(shop) == BOTH
    monkeypatch.setenv("NOTHING_READS_THIS", "1")
    commit(("../README.md", "Words"))
    assert calls_of_a_run(shop) == []


def test_an_edit_has_only_the_working_tree_parsed(shop):
    shop.diff()
    apply(("dbt_project.yml", "vat: 19", "vat: 21"))
    assert calls_of_a_run(shop) == ["parse"]


@pytest.mark.parametrize("what", ["target", "vars", "variable", "profile", "env file", "dbt", "adapter"])
def test_all_that_can_change_a_manifest_is_in_the_key(shop, monkeypatch, what):
    shop.diff()
    options = {"target": ["--target=prod"], "vars": ["--vars={kind: view}"]}.get(what, [])
    if what == "variable":
        monkeypatch.setenv("SHOP_SCHEMA", "sandbox")
    elif what == "profile":
        apply(("profiles.yml", "target: dev", "target: prod"))
    elif what == "env file":
        apply((".env", "SHOP_SCHEMA=sandbox\n"))
    elif what == "dbt":
        shop.start_dbt_with("true")
    elif what == "adapter":
        (shop.program.parent.parent / "lib/python3.12/site-packages/dbt_duckdb-9.dist-info").mkdir(parents=True)
    assert calls_of_a_run(shop, *options) == BOTH


@pytest.mark.parametrize("body", ["{{ env_var('SHOP_' ~ name) }}", "{% set read = env_var %}{{ read(name) }}"])
def test_a_computed_name_of_a_variable_makes_any_variable_count(shop, monkeypatch, body):
    apply(("macros/setting.sql", "{% macro setting(name) %}" + body + "{% endmacro %}"))
    shop.diff()
    monkeypatch.setenv("SHOP_ANYTHING", "1")
    assert calls_of_a_run(shop) == ["parse"]


def test_a_file_that_is_saved_during_the_parse_leaves_no_entry(shop):
    shop.start_dbt_with("touch models/promised.sql")
    shop.diff()
    assert len(entries(shop)) == 1


@pytest.mark.parametrize("name", ["manifest.json", "entry.json"])
def test_a_damaged_entry_is_parsed_again(shop, name):
    shop.diff()
    for entry in entries(shop):
        (entry / name).write_bytes((entry / name).read_bytes()[:-9])
    assert (calls_of_a_run(shop), calls_of_a_run(shop)) == (BOTH, [])


def test_a_cache_that_cannot_be_written_costs_only_time(shop):
    shop.cache.write_text("in the way")
    assert (calls_of_a_run(shop), calls_of_a_run(shop)) == (BOTH, BOTH)


def test_only_its_owner_can_read_the_cache(shop):
    shop.diff()
    assert entries(shop)[0].parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("bound", ["MOST_ENTRIES", "MOST_BYTES"])
def test_what_was_used_longest_ago_is_evicted(shop, monkeypatch, bound):
    monkeypatch.setattr(f"manifest_guard.branch.cache.{bound}", 2)
    shop.diff()
    apply(("dbt_project.yml", "vat: 19", "vat: 21"))
    shop.diff()
    assert (len(entries(shop)), calls_of_a_run(shop)) == (2, [])


def test_the_draft_of_a_killed_run_is_removed_in_time(shop):
    draft = shop.cache / "manifest-guard/parsed/draft-old"
    draft.mkdir(parents=True)
    os.utime(draft, (1, 1))
    shop.diff()
    assert not draft.exists()


def test_two_runs_at_once_leave_sound_entries(shop, tmp_path):
    runs = [start(tmp_path / "temp"), start(tmp_path / "temp")]
    first, second = (run.communicate()[0] for run in runs)
    assert first == second and "column tax added" in first
    assert (len(entries(shop)), calls_of_a_run(shop)) == (2, [])


def test_an_interrupted_run_stops_dbt_and_leaves_nothing(shop, tmp_path):
    started = tmp_path / "started"
    shop.start_dbt_with(f'echo $$ >> "{started}"; exec sleep 600')
    run = start(tmp_path / "temp")
    while run.poll() is None and len(started.read_text().split() if started.exists() else []) < 2:
        time.sleep(0.02)
    run.send_signal(signal.SIGTERM)
    run.communicate()
    assert (run.returncode, entries(shop), list(Path(tmp_path / "temp").iterdir())) == (143, [], [])
    for process_id in started.read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(process_id), 0)
