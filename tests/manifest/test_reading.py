"""The streaming reader, held to `json.loads`, and what `check` says of bytes that are no manifest."""

import gzip
import io
import json
import re
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manifest_guard.manifest.reading import MalformedManifest
from tests.fuzz.files import fuzz_editor, fuzz_reader, streamed
from tests.support.samples import SALES, SAMPLES, edited, sample

CLEAN = (SAMPLES / "clean/manifest.json").read_bytes()
LOOKALIKES = ['}, "model.a.b": {', '"},"test.a.b":{"', "\\", '\\"', '", "', "}}", "]", ",", "\u2028", "\U0001f33e"]
TEXT = st.lists(st.sampled_from(LOOKALIKES) | st.text(max_size=3), max_size=3).map("".join)
KEYS = TEXT | st.builds("{}.p.{}".format, st.sampled_from(["model", "macro", "test"]), st.integers(0, 30))
SCALARS = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
)
VALUES = st.recursive(
    SCALARS | TEXT, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=8
)
DOCUMENTS = st.dictionaries(
    st.sampled_from(["metadata", "nodes", "macros"]) | TEXT,
    st.dictionaries(KEYS, VALUES, max_size=6) | VALUES,
    max_size=4,
)
LAYOUTS = st.fixed_dictionaries(
    {
        "indent": st.sampled_from([None, 0, 2, "\t"]),
        "separators": st.sampled_from([(",", ":"), (", ", ": "), (" \r\n, ", "\t:\n")]),
        "ensure_ascii": st.booleans(),
    }
)


@settings(max_examples=300)
@given(DOCUMENTS, LAYOUTS, st.integers(1, 90))
def test_batches_join_into_what_json_loads_reads(document, layout, batch_bytes):
    assert streamed(f" {json.dumps(document, **layout)}\n".encode(), batch_bytes) == (document, [])


@settings(max_examples=100)
@given(DOCUMENTS, LAYOUTS, st.integers(1, 90), st.data())
def test_no_prefix_of_a_document_passes(document, layout, batch_bytes, data):
    text = json.dumps(document, **layout).encode()
    with pytest.raises(MalformedManifest):
        streamed(text[: data.draw(st.integers(0, len(text) - 1))], batch_bytes)


def test_a_short_fuzz():
    for seed in range(150):
        fuzz_reader(seed)
        fuzz_editor(seed)


def findings(guard, *arguments):
    run = guard("check", *arguments, "--format=json")
    [manifest] = run.json["manifests"]
    return run.code, manifest["loads"], manifest["findings"]


def test_every_way_to_give_a_manifest(guard, monkeypatch):
    broken = sample("broken")
    expected = findings(guard, SAMPLES / "broken/manifest.json")
    assert expected[:2] == (1, {"1.10": True, "2.0": False})
    Path("m.json.gz").write_bytes(gzip.compress(json.dumps(broken).encode()))
    Path("last.json").write_text(json.dumps(dict(reversed(broken.items())), indent="\t"), newline="\r\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path("last.json").read_bytes())))
    for argument in (SAMPLES / "broken", "m.json.gz", "last.json", "-"):
        assert findings(guard, argument) == expected


def zipped():
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("manifest.json", CLEAN)
    return archive.getvalue()


def artifact(name, **fields):
    return json.dumps({"metadata": {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{name}/v1.json"}, **fields})


BAD_FILES = {
    "the file is empty": ("file-corrupt", b" \n"),
    "it ends at byte 9000": ("file-corrupt", CLEAN[:9000]),
    f"at byte {len(CLEAN)}: more text follows": ("file-corrupt", CLEAN + b"{}"),
    "at byte 2: a merge conflict marker": ("file-corrupt", b"{\n<<<<<<< HEAD\n" + CLEAN[1:]),
    "invalid control character": ("file-corrupt", CLEAN.replace(b"select ", b"select\t", 1)),
    "an HTML page (502 Bad Gateway)": ("not-a-manifest", b"<html><head><title>502 Bad Gateway</title>"),
    "an XML document (AccessDenied)": ("not-a-manifest", b'<?xml version="1.0"?><Error><Code>AccessDenied</Code>'),
    "a Git LFS pointer": ("not-a-manifest", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
    "gzip-compressed": ("not-a-manifest", gzip.compress(CLEAN)),
    "zip-compressed": ("not-a-manifest", zipped()),
    "a JSON list": ("not-a-manifest", b"[]"),
    "run_results.json": ("not-a-manifest", artifact("run-results", results=[]).encode()),
    "catalog.json": ("not-a-manifest", artifact("catalog", nodes={}, sources={}).encode()),
    "whose keys are detail": ("not-a-manifest", b'{"detail": "Not found"}'),
    "a byte-order mark": ("file-encoding", b"\xef\xbb\xbf" + CLEAN),
    "UTF-16": ("file-encoding", CLEAN.decode().encode("utf-16")),
    f"invalid UTF-8 at byte {CLEAN.index(b'select ')}": ("file-encoding", CLEAN.replace(b"select ", b"\xe9", 1)),
}


@pytest.mark.parametrize("says", BAD_FILES)
def test_bad_input_is_named(guard, says):
    rule, content = BAD_FILES[says]
    Path("manifest.json").write_bytes(content)
    code, loads, [finding] = findings(guard, "manifest.json")
    assert (code, any(loads.values()), finding["rule"]) == (1, False, rule)
    assert says in finding["message"]


def nested(depth):
    """As a `meta` value, it makes the whole file that deep."""
    return "[" * (depth - 5) + "]" * (depth - 5)


# The text of a value in a model's `config.meta`, and whether v1 and v2 load it.
LOOSE_VALUES = {
    "duplicate": ('{"1": "a", "1": "b"}', True, False),
    "nan": ("NaN", True, False),
    "infinity": ("-Infinity", True, False),
    "overflow": ("1e999", True, False),
    "lone surrogate": ('"\\ud83c"', True, False),
    "surrogate pair": ('"\\ud83c\\udf3e\\u0000"', True, True),
    "2^64": (str(2**64), True, True),
    "400 digits": ("9" * 400, True, False),
    "5000 digits": ("9" * 5000, False, False),
    "127 deep": (nested(127), True, True),
    "128 deep": (nested(128), True, False),
    "800 deep": (nested(800), True, False),
    "1100 deep": (nested(1100), False, False),
}


def with_meta_text(text):
    path = edited("clean", (SALES, "config.meta.x", "@@"))
    path.write_text(re.sub('"@@"', lambda _: text, path.read_text()))
    return path


@pytest.mark.parametrize("name", LOOSE_VALUES)
def test_json_that_engines_read_differently(guard, name):
    text, on_v1, on_v2 = LOOSE_VALUES[name]
    _, loads, found = findings(guard, with_meta_text(text))
    assert loads == {"1.12": on_v1, "2.0": on_v2}
    if on_v1 and not on_v2:
        assert [(each["rule"], each["paths"][0][:5]) for each in found] == [
            ("loose-json", ["nodes", SALES, "config", "meta", "x"])
        ]
