"""`repair`."""

import codecs
import gzip
import json
from pathlib import Path

import pytest

from tests.support import mill_project as mill
from tests.support.samples import SALES, SAMPLES, sample, write

COPY = Path("repaired/manifest.json")
UNIT_TEST = "unit_test.shop.fct_refunds.keeps_only_refunds"
GONE = object()


@pytest.fixture
def repair(guard):
    def run(manifest, engine="2.0.0a4"):
        path = write(manifest) if isinstance(manifest, dict) else manifest
        return guard("repair", path, "--engine", engine, "-o", COPY)

    return run


def copy():
    return json.loads(COPY.read_text(encoding="utf-8"))


def altered(name, path, value):
    manifest = holder = sample(name)
    for step in path[:-1]:
        holder = holder[step]
    if value is GONE:
        holder.pop(path[-1], None)
    else:
        holder[path[-1]] = value
    return manifest


@pytest.mark.parametrize(("name", "shown"), [("broken", "false"), ("broken-1.12", '"False"')])
@pytest.mark.parametrize("engine", ["2.0", "2.0.0a4"])
def test_off_and_nothing_else(repair, name, shown, engine):
    run = repair(SAMPLES / name, engine)
    assert run.out == (
        f'  3  config.static_analysis   {shown} -> "off"\n'
        f"Wrote {COPY}; {engine} loads it. No node or relation changed.\n"
        "These repairs add nothing to what state:modified selects.\n"
        "Run dbt with --state repaired.\n"
    )
    expected = sample(name)
    for node in expected["nodes"].values():
        if node["config"].get("static_analysis") in (False, "False"):
            node["config"]["static_analysis"] = "off"
    assert (run.code, copy()) == (0, expected)


def config(key):
    return ("nodes", SALES, "config", key)


@pytest.mark.parametrize(
    ("name", "engine", "path", "value", "repaired", "selects"),
    [
        ("clean", "2.0.0a4", config("batch_size"), "Day", "day", False),
        ("clean", "2.0.0a4", config("lookback"), "3", 3, False),
        ("clean", "2.0.0a4", config("target_lag"), 60, "60", False),
        ("clean", "2.0.0a4", config("incremental_predicates"), "id > 0", ["id > 0"], False),
        ("clean", "2.0.0a4", config("grants"), None, {}, False),
        ("clean", "2.0.0a4", config("python_version"), 3.1, "3.1", True),
        ("clean", "2.0.0a4", config("labels"), {"pii": True, "team": "a"}, {"pii": "true", "team": "a"}, True),
        ("clean", "2.0.0a4", config("batch_size"), "hourly", GONE, True),
        ("clean", "2.0.0a4", config("partition_by"), {"data_type": "date"}, GONE, True),
        ("clean", "2.0.0a4", config("grant_access_to"), ["bi"], GONE, True),
        ("clean", "2.0.0a4", ("nodes", SALES, "alias"), 2024, "2024", False),
        ("clean", "2.0.0a4", ("docs", "doc.shop.sales", "name"), None, "sales", False),
        ("clean", "2.0.0a4", ("unit_tests", UNIT_TEST, "versions"), {"include": [1]}, {"include": ["1"]}, False),
        ("clean", "2.0.0a4", ("unit_tests",), GONE, {}, True),
        ("v2", "1.12", config("meta"), None, {}, False),
        ("v2", "1.12", ("unit_tests", UNIT_TEST, "overrides"), {"macros": None}, {"macros": {}}, False),
    ],
)
def test_a_value(repair, name, engine, path, value, repaired, selects):
    run = repair(altered(name, path, value), engine)
    assert (run.code, copy()) == (0, altered(name, path, repaired))
    assert ("may select" in run.out) is selects


def test_an_early_v2_schema_label(repair):
    manifest = sample("v2")
    label = manifest["metadata"]["dbt_schema_version"]
    manifest["metadata"]["dbt_schema_version"] = label.replace("v12", "v20")
    assert repair(manifest, "1.12").code == 0
    assert copy()["metadata"]["dbt_schema_version"] == label


def test_a_macro_language_that_1_8_lacks(repair):
    name = next(key for key in sample("clean")["macros"] if key.startswith("macro.shop."))
    path = ("macros", name, "supported_languages")
    assert repair(altered("clean", path, ["sql", "javascript"]), "1.8").code == 0
    assert copy()["macros"][name]["supported_languages"] == ["sql"]


def test_every_place_in_the_mill(repair, guard):
    before = json.loads(mill.MANIFEST.read_text())
    assert repair(mill.MANIFEST).code == 0
    assert not mill.refusals(guard, COPY)
    relations = [{key: node.get("relation_name") for key, node in each["nodes"].items()} for each in (before, copy())]
    assert relations[0] == relations[1]


@pytest.mark.parametrize(
    ("saved", "shown"),
    [
        (lambda text: codecs.BOM_UTF8 + text.encode(), "a byte-order mark"),
        (lambda text: text.encode("utf-16"), "UTF-16"),
        (lambda text: gzip.compress(text.encode()), "gzip"),
    ],
)
def test_what_a_transfer_did_is_undone(repair, saved, shown):
    manifest = altered("clean", ("nodes", SALES, "description"), "Gr\u00f6\u00dfe \U0001f33e")
    Path("manifest.json").write_bytes(saved(json.dumps(manifest, ensure_ascii=False)))
    assert f"the file   {shown} -> plain UTF-8" in repair("manifest.json").out
    assert copy() == manifest


def test_text_that_only_v1_reads_and_numbers_past_64_bits(repair):
    text = json.dumps(altered("broken", config("meta"), {"here": 0}))
    Path("manifest.json").write_text(text.replace('"here": 0', f'"a": 1, "a": 2, "b": NaN, "c": {2**64 + 1}'))
    assert repair("manifest.json").code == 0
    assert copy()["nodes"][SALES]["config"]["meta"] == {"a": 2, "b": "NaN", "c": 2**64 + 1}


def test_many_batches_join_into_one_file(repair):
    manifest = sample("broken")
    manifest["nodes"] |= {f"{SALES}_{number}": manifest["nodes"][SALES] for number in range(600)}
    assert "603  config.static_analysis" in repair(manifest).out
    assert list(copy()["nodes"]) == list(manifest["nodes"])


def test_a_manifest_that_loads_is_copied(repair):
    assert "It needed no repair." in repair(SAMPLES / "clean").out
    assert copy() == sample("clean")


@pytest.mark.parametrize(
    ("engine", "path", "value", "reason"),
    [
        ("2.0", ("nodes", SALES, "schema"), None, "a guess at the relation"),
        ("2.0", ("nodes", SALES, "database"), None, "a guess at the relation"),
        ("2.0", ("nodes", SALES, "alias"), False, "a guess at the relation"),
        ("2.0", ("nodes", SALES, "resource_type"), "widget", "resource_type"),
        ("2.0", ("nodes", SALES), None, "no sound copy"),
        ("2.0", ("nodes",), GONE, "no nodes section"),
        ("2.0", ("metadata", "adapter_type"), "sqlserver", "sqlserver"),
        ("1.7", ("metadata", "user_id"), None, "schema version"),
    ],
)
def test_no_sound_copy_means_no_file(repair, engine, path, value, reason):
    run = repair(altered("broken", path, value), engine)
    assert run.code == 1
    assert "error[repair-declined]" in run.out
    assert reason in run.out
    assert [path.name for path in Path().iterdir()] == ["manifest.json"]


def test_a_truncated_file_leaves_the_last_copy_whole(repair):
    repair(SAMPLES / "broken")
    earlier = COPY.read_bytes()
    Path("cut.json").write_bytes(earlier[:-500])
    run = repair("cut.json")
    assert (run.code, COPY.read_bytes()) == (1, earlier)
    assert "truncated" in run.out


def test_the_input_is_never_the_output(guard):
    path = write(sample("broken"))
    Path("link.json").symlink_to(path)
    for output in (path, "link.json", "."):
        assert guard("repair", path, "--engine", "2.0", "-o", output).code == 2
    assert json.loads(path.read_text()) == sample("broken")


def test_an_output_that_ends_in_a_slash_is_a_folder(guard):
    run = guard("repair", SAMPLES / "broken", "--engine", "2.0", "-o", "repaired/")
    assert (COPY.is_file(), run.out.splitlines()[-1]) == (True, "Run dbt with --state repaired.")
