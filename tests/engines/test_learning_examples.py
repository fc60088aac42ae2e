"""Learning an engine that refuses the learner's own examples. A toy stands in for dbt, whose runs take minutes."""

from contextlib import nullcontext
from copy import deepcopy

import pytest

import manifest_guard
from manifest_guard.engines.learning.real_dbt import DbtDescription
from manifest_guard.engines.schemas import schema_url
from tests.engines.test_loading import SOURCE, TEST
from tests.support.samples import REMOVE, SALES, apply, edited, sample, write

KINDS = ["model", "seed", "snapshot", "test", "analysis", "operation"]
SNAPSHOT = "snapshot.shop.store_history"


class Toy:
    """A stand-in for dbt that words its errors as v2 does.

    `rule` gives one more reason to refuse an entry, in any words.
    """

    is_slow = True

    def __init__(self, rule, kinds=KINDS):
        self._rule, self._kinds = rule, kinds

    def describe(self):
        """Claim to be an unknown alpha that wrote the v2 sample."""
        return DbtDescription("2.0.0-alpha.99", schema_url(12), [], sample("v2"))

    def find_refusals(self, manifests):
        """Return the first reason to refuse each manifest, or None."""
        return [next(self._reasons(manifest), None) for manifest in manifests]

    def _reasons(self, manifest):
        if not isinstance(metadata := manifest.get("metadata"), dict):
            yield "YAML error: metadata: invalid type, expected struct Metadata"
        if not isinstance(metadata.get("dbt_schema_version"), str):
            yield "YAML error: metadata.dbt_schema_version: invalid type, expected a string"
        for section in ("nodes", "sources"):
            if not isinstance(manifest.get(section), dict):
                yield f"YAML error: {section}: invalid type, expected a map"
            for key, entry in manifest[section].items():
                if not isinstance(entry, dict):
                    yield f"YAML error: {section}.{key}: invalid type, expected a map"
                kind = entry.get("resource_type") if section == "nodes" else "source"
                if section == "nodes" and kind not in self._kinds:
                    known = ", ".join(f"`{name}`" for name in self._kinds)
                    yield f"YAML error: nodes.{key}: unknown variant `{kind}`, expected one of {known}"
                if reason := self._rule(kind, entry):
                    yield reason.format(f"YAML error: {section}.{key}")


@pytest.fixture
def learned(guard, monkeypatch):
    """Return a function that runs `engines learn` on a toy, and writes toy.json."""

    def learn(toy):
        monkeypatch.setattr("manifest_guard.engines.learning.learn.start_dbt", lambda dbt: nullcontext(toy))
        return guard("engines", "learn", "--dbt=toy", "--name=toy", "-o", "toy.json")

    return learn


def demands(kind, entry):
    """Return why a toy that needs keys which no real dbt has refuses an entry, or None. `{}` is the entry's path."""
    if kind == "model" and "lineage" not in entry:
        return "{}: missing field `lineage`"
    if kind == "model" and not isinstance(entry["lineage"], dict):
        return "{}.lineage: invalid type, expected struct Lineage"
    if kind == "model" and "mode" not in entry["lineage"]:
        return "{}.lineage: missing field `mode`"
    if kind == "model" and entry["lineage"]["mode"] not in ("deep", "flat"):
        return "{}.lineage.mode: unknown variant `x`, expected `deep` or `flat`"
    if kind == "test" and "cost_centre" not in entry:
        return "A test lacks cost_centre."
    if kind == "source" and "relation_name" not in entry:
        return "No."
    return None


def test_it_finds_an_example_from_the_error_or_from_real_output(learned):
    run = learned(Toy(demands, [*(kind for kind in KINDS if kind != "seed"), "notebook"]))
    assert run.code == 0, run.out
    assert "agrees with this dbt on 100% of" in run.out
    assert "seed is no longer a kind of node" in run.out
    assert "notebook is now a kind of node" in run.out

    sound = sample("v2")
    sound["nodes"] = {key: sound["nodes"][key] for key in (SALES, TEST, SNAPSHOT)}
    sound["nodes"][SALES]["lineage"], sound["nodes"][TEST]["cost_centre"] = {"mode": "flat"}, 1

    def is_refused(*edits):
        manifest = deepcopy(sound)
        for edit in edits:
            apply(manifest, *edit)
        [result] = manifest_guard.check(write(manifest), engines=["toy.json"]).manifests
        return not result.loads["toy.json"]

    assert not is_refused()
    assert is_refused((SALES, "lineage", REMOVE))
    assert is_refused((SALES, "lineage.mode", "wide"))
    assert is_refused((TEST, "cost_centre", REMOVE))
    assert is_refused((SOURCE, "relation_name", REMOVE))
    assert is_refused((SNAPSHOT, "resource_type", "seed"))


def minds_other_values(entry):
    """Return True if the entry has a value that no real entry holds, and that learning does not try."""
    return any(text in str(entry) for text in ("'x'", "'k'", "'two words'", "ünï", "'Day'"))


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        (lambda kind, entry: kind == "snapshot" and "No.", "Found no snapshot that dbt loads (No.)"),
        (lambda kind, entry: kind == "source" and "No.", "Found no source that dbt loads (No.)"),
        (lambda kind, entry: entry.get("name") == "fct_sales" and "No.", f"Wrong on {SALES} as this dbt wrote it"),
        (lambda kind, entry: minds_other_values(entry) and "No.", "100% of"),
    ],
    ids=["a kind of node", "a section", "one real entry", "mutations"],
)
def test_what_it_cannot_learn_marks_the_schema(guard, learned, rule, says):
    run = learned(Toy(rule))
    assert run.code == 1
    assert says in run.out
    assert "marked NOT VERIFIED" in run.out
    assert "the schema of dbt toy is not verified" in guard("check", edited("v2"), "--engine=toy.json").out
