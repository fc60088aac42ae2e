"""Fuzz the reader or the YAML editor: `python -m tests.fuzz.files reader|editor --seconds 600 [--seed N]`.

Each case follows from its number alone, so a failure names the seed that repeats it.
"""

import argparse
import io
import itertools
import json
import random
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import yaml

from manifest_guard.cli import main as guard
from manifest_guard.manifest.reading import MalformedManifest
from manifest_guard.manifest.reading.stream import read_batches
from tests.support.samples import SALES, sample, write

_JSON_BITS = [
    *(b"{", b"}", b"[", b"]", b",", b":", b'"', b"\\", b'\\"', b" ", b"\n", b"\0", b"\xff", b"\xc3\xa9", b"-", b"1e9"),
    *(b"null", b"NaN", b"\\ud800", b"\\u0022", b'"a":1,', b',"model.a.b":{', b',"model.a.b":{}', b"\xef\xbb\xbf"),
]
_YAML_BITS = [
    *(
        b" ",
        b"  ",
        b"\n",
        b"\r\n",
        b"\t",
        b"#",
        b" # off",
        b":",
        b"'",
        b'"',
        b"{",
        b"}",
        b"[",
        b"]",
        b",",
        b"- ",
        b"? ",
    ),
    *(b"&a ", b"*a", b"<<: *a\n", b"!!bool ", b"!!str ", b"|\n", b"off", b"+", b"---\n", b"{{ x }}", b"\xff"),
    *("\u00e9\U0001f33e\u2028".encode(), b"\xef\xbb\xbf"),
]
_PROJECTS = [
    b"name: shop\nmodels:\n  shop:\n    marts:  # reports\n      +static_analysis: off  # why\n      +tags: [a]\n",
    b"name: shop\nx-base: &a\n  +static_analysis: OFF\nmodels:\n  shop:\n    marts:\n      <<: *a\n",
    b"name: shop\r\nmodels: {shop: {+meta: {a: 'b'}, marts: {static_analysis: no, +group: finance}}}\r\n",
    b"name: shop\nvars: {v: &a off}\nmodels:\n  +static_analysis: *a\n",
]
_BROKEN = sample("broken")
_SMALL = {name: dict(itertools.islice(section.items(), 2)) for name, section in _BROKEN.items()}


def streamed(data, batch_bytes):
    """The document that the reader's batches add up to, and its quirks."""
    document, quirks = {}, []
    for batch in read_batches(io.BytesIO(data).read, batch_bytes):
        document[batch.section] = document[batch.section] | batch.entries if _goes_on(document, batch) else batch.value
        quirks += batch.quirks
    return document, quirks


def _goes_on(document, batch):
    return isinstance(document.get(batch.section), dict) and isinstance(batch.value, dict)


def _mutated(data, bits, chance):
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        added = chance.choice([b"", chance.choice(bits), chance.choice(bits), data[other:][: chance.randrange(60)]])
        data = data[:at] + added + data[at + chance.choice([0, 0, 0, 1, 2, 30]) :]
    return data


def fuzz_reader(seed):
    """The reader refuses exactly what `json.loads` does, and otherwise reads the same. Gives whether it was JSON."""
    chance = random.Random(seed)
    sections = dict(chance.sample(sorted(_SMALL.items()), 4))
    data = _mutated(json.dumps(sections, indent=chance.choice([None, 1])).encode(), _JSON_BITS, chance)
    try:
        expected = json.loads(data.decode("utf-8-sig"))
    except ValueError:
        expected = None
    try:
        document, quirks = streamed(data, chance.choice([1, 50, 700, 1 << 18]))
    except MalformedManifest:
        assert not isinstance(expected, dict), seed
        return False
    assert isinstance(expected, dict), seed
    assert quirks or json.dumps(document) == json.dumps(expected) or _has_long_integer(data), seed
    return True


def _has_long_integer(data):
    """Past 64 bits the reader gives a float."""
    return any(len(list(run)) > 18 for is_digit, run in itertools.groupby(data.decode(), str.isdigit) if is_digit)


def fuzz_editor(seed):
    """`fix` never crashes, and changes only false values, to 'off'. Gives whether it wrote."""
    chance = random.Random(seed)
    before = _mutated(chance.choice(_PROJECTS), _YAML_BITS, chance)
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "dbt_project.yml")
        project.write_bytes(before)
        Path(folder, "models/marts").mkdir(parents=True)
        Path(folder, "models/marts/fct_sales.sql").write_text("select 1")
        node = _BROKEN["nodes"][SALES] | {"patch_path": None, "raw_code": "select 1"}
        manifest = write(
            {name: {} for name in _BROKEN} | {"metadata": _BROKEN["metadata"], "nodes": {SALES: node}},
            Path(folder, "target/manifest.json"),
        )
        after = _fixed(manifest, project)
        assert _fixed(manifest, project) == after, seed
    if after != before:
        old, new = (_plain(yaml.compose(text, yaml.CSafeLoader)) for text in (before, after))
        assert set(_changed_values(old, new)) == {(False, ("tag:yaml.org,2002:str", "off"))}, seed
        start, _, end = after.partition(b"'off'") if b"'off'" not in before else (b"", b"", b"")
        assert before.startswith(start), seed
        assert before.endswith(end), seed
    return after != before


def _fixed(manifest, project):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        try:
            guard(["fix", str(manifest)])
        except SystemExit:
            return project.read_bytes()


def _plain(node):
    """Nested lists, not `yaml.load`, which refuses some keys and tags that dbt v2 takes."""
    if isinstance(node, yaml.MappingNode):
        return [[repr(_plain(key)), _plain(value)] for key, value in node.value]
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    is_false = node.tag.endswith(":bool") and node.value.lower() in ("off", "no", "false")
    return False if is_false else (node.tag, node.value)


def _changed_values(old, new):
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [change for pair in zip(old, new, strict=True) for change in _changed_values(*pair)]
    return [] if old == new else [(old, new)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=["reader", "editor"])
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    fuzz, end = {"reader": fuzz_reader, "editor": fuzz_editor}[options.target], time.monotonic() + options.seconds
    seed, taken = options.seed, 0
    try:
        while time.monotonic() < end:
            taken += fuzz(seed)
            seed += 1
    finally:
        print(f"{seed - options.seed:,} cases passed, {taken:,} of them read or edited; the next seed is {seed}")


if __name__ == "__main__":
    main()
