"""Input that is huge, deep or spoiled ends in a verdict or a plain refusal."""

import gzip
import json
import random
import tracemalloc
from pathlib import Path

import pytest

from manifest_guard.engines.learning.mutations import Mutator
from tests.fuzz import manifests
from tests.fuzz.diff import fuzz_diff
from tests.support.checkout import report
from tests.support.samples import REFUNDS, SAMPLES, sample, write

CHAIN = 50_000


def test_a_file_over_the_limit_is_not_read(guard):
    with Path("manifest.json").open("wb") as sparse:
        sparse.truncate(4 * 1024**3 + 1)
    run = guard("check", "manifest.json")
    assert (run.code, run.err) == (2, "manifest-guard: manifest.json is over the limit of 4 GiB\n")


@pytest.mark.parametrize("opening", [b'{"nodes": {"a": "', b'{"nodes": '])
def test_a_packed_file_cannot_fill_the_memory(guard, opening):
    block = gzip.compress(b" " * 1024**2)
    Path("bomb.json.gz").write_bytes(gzip.compress(opening) + block * 5000)
    run = guard("check", "bomb.json.gz")
    assert run.code == 2
    assert "over the limit of 64 MiB" in run.err


def test_the_unpacked_size_is_limited(guard, monkeypatch):
    monkeypatch.setattr("manifest_guard.manifest.reading.stream.MAX_FILE_BYTES", 10_000)
    Path("packed.json.gz").write_bytes(gzip.compress((SAMPLES / "clean/manifest.json").read_bytes()))
    run = guard("check", "packed.json.gz")
    assert run.code == 2
    assert "the manifest is over the limit" in run.err


def test_deep_nesting_is_refused(guard):
    Path("manifest.json").write_text('{"nodes": {"a": ' + "[" * 1_000_000)
    assert report(guard, "manifest.json") == (1, [("file-corrupt", "error", 1)])


def chain(path, first_code, first_parents=()):
    manifest = sample("clean") | {"parent_map": None, "child_map": None}
    kept = ("database", "schema", "package_name", "path", "original_file_path", "resource_type", "checksum")
    model = {key: manifest["nodes"][REFUNDS][key] for key in kept} | {"raw_code": "select 1", "config": {}}
    for number in range(CHAIN):
        name, parents = f"m{number}", [f"model.shop.m{number - 1}"] if number else list(first_parents)
        own = {"name": name, "alias": name, "fqn": ["shop", name], "depends_on": {"nodes": parents, "macros": []}}
        manifest["nodes"][f"model.shop.{name}"] = model | own | {"unique_id": f"model.shop.{name}"}
    manifest["nodes"]["model.shop.m0"]["raw_code"] = first_code
    return write(manifest, path)


def test_a_long_chain(guard):
    state, local = chain("prod/manifest.json", "select 1"), chain("manifest.json", "select 2", ["model.shop.m49999"])
    assert report(guard, local, "--engine=1.12") == (0, [("dependency-cycle", "warning", CHAIN)])
    selected = guard("diff", local, "--state", state.parent, "--format=json").json["selected"]
    assert (len(selected["modified"]), len(selected["modified+"])) == (1, CHAIN)
    assert len(guard("inspect", state, "m25000").out.splitlines()) < 60
    assert guard("check", state, "--engine=cosmos").code == 0


@pytest.mark.parametrize("number", range(40))
def test_no_command_crashes_on_a_spoiled_manifest(guard, number):
    generator = Mutator({name: sample(name) for name in ("old", "broken", "clean", "v2")})
    path, clean = (
        write(generator.build_manifest(generator.draw_case(number)), "spoiled/manifest.json"),
        SAMPLES / "clean",
    )
    commands = [
        ["check", path, "--engine=1.12", "--engine=2.0", "--engine=cosmos"],
        ["check", clean, "--state", path.parent],
        ["diff", path, "--state", clean, "--engine=2.0"],
        ["diff", clean, "--state", path.parent],
        ["inspect", path],
        ["inspect", path, "--config=meta"],
        ["compat", f"upper={path}", f"lower={clean}"],
    ]
    for command in commands:
        assert guard(*command).code in (0, 1)
        assert json.loads(guard(*command, "--format=json").out)["format_version"] == 1
    repaired = guard("repair", path, "--engine=2.0", "-o", "copy.json")
    assert Path("copy.json").exists() == (repaired.code == 0)


def test_impact_and_the_plan_survive_spoiled_pairs(tmp_path):
    assert sum(fuzz_diff(seed, tmp_path) for seed in range(30)) > 10


@pytest.mark.parametrize("target", manifests.TARGETS.values(), ids=manifests.TARGETS)
def test_templates_columns_and_the_page_survive_mutated_manifests(target, tmp_path):
    assert sum(target(random.Random(seed), tmp_path) for seed in range(6)) > 3


def test_a_catalog_over_the_limit_is_not_read(guard):
    with Path("catalog.json").open("wb") as sparse:
        sparse.truncate(500 * 1024**2 + 1)
    tracemalloc.start()
    run = guard("diff", SAMPLES / "changed", "--state", SAMPLES / "clean", "--catalog=catalog.json")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (run.code, run.err) == (2, "manifest-guard: the catalog catalog.json is over the limit of 500 MiB\n")
    assert peak < 100 * 1024**2
