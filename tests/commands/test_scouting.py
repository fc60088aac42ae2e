"""The second core may save work, and must change no answer."""

import json
import os
import sys
from pathlib import Path

import pytest

from manifest_guard import forking
from manifest_guard.commands import scouting
from manifest_guard.forking import may_fork
from manifest_guard.rules.loading.scan import LoadScan
from tests.support.samples import REFUNDS, sample

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it forks only on Linux")
MODELS = 1500


def large(spoil=str):
    manifest = sample("clean") | {"parent_map": None, "child_map": None}
    for number in range(MODELS):
        key, name = f"model.shop.m{number}", f"m{number}"
        own = {"unique_id": key, "name": name, "relation_name": name, "description": f"<{number}>"}
        manifest["nodes"][key] = manifest["nodes"][REFUNDS] | own
        macro = {"unique_id": f"macro.shop.m{number}", "name": name, "description": f"macro <{number}>"}
        manifest["macros"][macro["unique_id"]] = manifest["macros"]["macro.shop.cents"] | macro
    Path("manifest.json").write_text(spoil(json.dumps(manifest)))


@pytest.fixture
def scouted(guard, monkeypatch):
    """Run `check` with a scout that has finished before the main pass starts. Gives the entries that this judged."""
    fork, feed, judged = os.fork, LoadScan.feed, []

    def fork_and_wait():
        if child := fork():
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        return child

    def run(*options, kind="model"):
        alone = guard("check", "manifest.json", "--format=json", *options)
        monkeypatch.setattr(scouting, "SMALLEST_BYTES", 0)
        monkeypatch.setattr(forking.threading, "active_count", lambda: 1)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
        monkeypatch.setattr(os, "fork", fork_and_wait)
        monkeypatch.setattr(LoadScan, "feed", lambda scan, batch: (judged.extend(batch.entries), feed(scan, batch)))
        allowed = may_fork.set(True)
        try:
            assert guard("check", "manifest.json", "--format=json", *options) == alone
        finally:
            may_fork.reset(allowed)
        return alone.code, [key for key in judged if key.startswith(f"{kind}.shop.m")]

    return run


def test_most_sound_nodes_are_judged_once(scouted):
    large()
    code, judged = scouted()
    assert code == 0
    assert 0 < len(judged) < MODELS * 0.6


@pytest.mark.parametrize("number", [10, 450, 900, MODELS - 1])
@pytest.mark.parametrize("fault", ['"description": 1.5', '"description": "a", "description": "b"', '"description": a'])
def test_a_fault_is_found_wherever_it_stands(scouted, number, fault):
    large(lambda text: text.replace(f'"description": "<{number}>"', fault))
    assert scouted()[0] == 1


def test_an_id_repeated_far_apart_is_found(scouted):
    large(lambda text: text.replace('"model.shop.m1200": ', '"model.shop.m3": '))
    assert scouted()[0] == 1


def test_a_scout_that_starts_in_another_section_vouches_for_nothing(scouted):
    large(lambda text: text.replace(', "model.shop.m100": ', '}, "semantic_models": {"model.shop.m100": '))
    code, judged = scouted()
    assert (code, len(judged)) == (1, MODELS)


def test_the_scout_goes_on_past_the_nodes(scouted):
    large()
    assert scouted(kind="macro") == (0, [])


@pytest.mark.parametrize("fault", ['"macro_sql": 1.5', '"description": "a", "description": "b"'])
def test_a_fault_in_a_later_section_is_found(scouted, fault):
    large(lambda text: text.replace('"description": "macro <900>"', fault))
    assert scouted()[0] == 1


def test_a_macro_language_that_a_patch_may_lack_is_still_noted(scouted, guard):
    large(lambda text: text.replace('"supported_languages": null', '"supported_languages": ["javascript"]'))
    assert scouted("--engine=1.10.22", kind="macro") == (0, [])
    assert "dbt-adapters" in guard("check", "manifest.json", "--engine=1.10.22").out
