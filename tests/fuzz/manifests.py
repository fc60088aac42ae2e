"""Fuzz with mutated manifests: `python -m tests.fuzz.manifests renderer|columns|page --seconds 600 [--seed N]`.

Each case follows from its number alone, so a failure names the seed that repeats it. `--manifest FILE` mutates that
manifest in place of the built-in ones.
"""

import argparse
import io
import json
import os
import random
import re
import tempfile
import time
import traceback
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from unittest import mock

import jsonschema_rs

from manifest_guard.cli import main as guard
from manifest_guard.sql.templates.limits import MOST_SECONDS
from tests.fuzz import mutations
from tests.page.test_file import Parsed
from tests.support.samples import ROOT, SAMPLES, write

_JINJA_EDITS = (*[mutations.add_jinja] * 5, *[mutations.damage_jinja] * 2, mutations.spoil_field)
_COLUMN_EDITS = (
    *(mutations.damage_sql, mutations.damage_sql, mutations.rename_column, mutations.rename_everywhere),
    *(mutations.rewire, mutations.point_source_at_model, mutations.spoil_field, mutations.add_jinja),
)
_SCHEMA = jsonschema_rs.validator_for(json.loads((ROOT / "manifest_guard/report/output.schema.json").read_bytes()))
_SECRET = "SECRET_OF_THE_ENVIRONMENT"
_CONTROL_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
_SLOWEST_SECONDS = 30
_MOST_FAILURES = 20


def _run(*arguments, may_refuse=False):
    """Return the standard output of a command, or None if it refuses the question, as `may_refuse` allows."""
    started = time.monotonic()
    with (
        mock.patch.dict(os.environ, {mutations.SECRET_VARIABLE: _SECRET}),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        try:
            guard(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code or 0
    if code > 2:  # The tool has caught a signal that was meant for the fuzzer.
        raise SystemExit(code)
    printed = out.getvalue() + err.getvalue()
    assert _SECRET not in printed
    assert not _CONTROL_CHARACTER.search(printed) or "--format=json" in arguments, arguments
    # The child that renders is taken to have met a limit whenever it ends, so a crash there looks like this.
    assert "or of memory" not in printed or time.monotonic() - started >= MOST_SECONDS, "the renderer's child crashed"
    if code == 2 and may_refuse:
        assert err.getvalue().startswith("manifest-guard: "), err.getvalue()
        return None
    assert code in (0, 1), (arguments, err.getvalue())
    return out.getvalue()


def _run_for_json(*arguments, may_refuse=False):
    """Return the JSON of a command, which must fit the published schema, or an empty mapping if it refuses."""
    printed = _run(*arguments, "--format=json", may_refuse=may_refuse)
    if printed is None:
        return {}
    document = json.loads(printed)
    _SCHEMA.validate(document)
    return document


def _write_pair(chance, edits, folder, originals):
    state, local = mutations.make_pair(chance, edits, originals)
    catalog = mutations.make_catalog(state, chance)
    for side in ("state", "local"):
        write(catalog, folder / side / "catalog.json")
    return write(state, folder / "state/manifest.json"), write(local, folder / "local/manifest.json")


def renderer(chance, folder, originals=()):
    """Check that any template is read or refused, and gives the same result each time. Return whether `diff` ran."""
    state, local = _write_pair(chance, _JINJA_EDITS, folder, originals)
    options = chance.choice([[], [], ["--target=prod"], ["--vars={x: [id], region: null}"]])
    impact = _run_for_json("diff", local, "--state", state, *options)["impact"]
    listed = _run_for_json("inspect", local, "--columns", *options).get("columns")
    if chance.random() < 0.25:
        assert _run_for_json("inspect", local, "--columns", *options).get("columns") == listed
    if chance.random() < 0.25:
        copy = write(json.loads(local.read_bytes()), folder / "copy/manifest.json")
        unedited = _run_for_json("diff", local, "--state", copy, *options)["impact"]
        assert not unedited or not unedited["broken"], "a manifest breaks itself"
    return bool(impact)


def columns(chance, folder, originals=()):
    """Check that the answers about columns agree with each other. Return whether `--column` gave one."""
    _, local = _write_pair(chance, _COLUMN_EDITS, folder, originals)
    listed = _run_for_json("inspect", local, "--columns").get("columns", {})
    for unique_id, each in listed.items():
        assert set(each["unused"]) <= set(each["names"]), each
        assert len(set(each["names"])) == len(each["names"]), each
        assert each["known"] == (each["reason"] is None), each
        assert each["names"] or not each["known"], (unique_id, each)
    named = [(unique_id, name) for unique_id, each in listed.items() for name in each["names"]]
    unused = [(unique_id, name) for unique_id, each in listed.items() for name in each["unused"]]
    if not named:
        return False

    unique_id, name = chance.choice(chance.choice([named, named, unused or named]))
    answer = _ask(local, unique_id, name)
    if chance.random() < 0.3:
        _run(
            "inspect",
            local,
            *chance.choice([["--columns"], [unique_id], [unique_id, f"--column={name}"]]),
            may_refuse=True,
        )
    if not answer:
        return False
    assert (answer["can_drop"] == "no") == bool(answer["breaks"]), answer
    assert answer["can_drop"] != "unknown" or answer["unchecked"], answer
    # The tests that YAML lists under a column go with it, so they may read one that can be dropped.
    readers = [each for each in answer["read_by"] if not each["unique_id"].startswith("test.")]
    assert answer["can_drop"] != "yes" or not (readers or answer["unchecked"]), answer
    assert answer["can_drop"] == "yes" or (unique_id, name) not in unused, answer

    reached = [each for each in answer["reaches"] if (each["unique_id"], each["column"]) in named]
    if reached and not answer["untraced"]:
        below = _ask(local, **chance.choice(reached))
        start = {"unique_id": unique_id, "column": answer["name"]}
        assert not below or below["untraced"] or start in below["from"], (start, below)
    return True


def _ask(manifest, unique_id, column):
    """Return the answer about a column. An odd name may be taken for a glob, or match two nodes, and so be refused."""
    is_odd = not re.fullmatch(r"\w+\.\w+\.[\w.]+ \w+", f"{unique_id} {column}")
    return _run_for_json("inspect", manifest, unique_id, f"--column={column}", may_refuse=is_odd).get("column")


def page(chance, folder, originals=()):
    """Check that no name adds markup, and that each position in the data leads somewhere. Return whether it drew."""
    state, local = _write_pair(chance, _COLUMN_EDITS, folder, originals)
    command = chance.choice([["inspect", local], ["diff", local, "--state", state], ["diff", state, "--state", local]])
    shows_values = chance.random() < 0.5
    options = ["--show-values"] * shows_values
    if command[0] == "diff":
        options += chance.choice([[], [], ["--detail"], ["--no-impact"], ["--consumer", state]])
    html = _run(*command, "--format=html", *options)
    if not html:
        return False
    parsed = Parsed(html)
    assert html.isascii()
    assert parsed.tags == _list_harmless_tags()
    assert "<" not in parsed.scripts[0]
    data = json.loads(parsed.scripts[0], parse_constant=_refuse_constant)
    _check_nodes(data, shows_values=shows_values)
    if "report" in data:
        _check_report(data)
    return bool(data["nodes"])


@cache
def _list_harmless_tags():
    return Parsed(_run("inspect", SAMPLES / "clean", "--format=html")).tags


def _refuse_constant(word):
    raise AssertionError(f"a browser cannot parse {word}")


def _item_at(items, position):
    assert isinstance(position, int) and 0 <= position < len(items), position
    return items[position]


def _column_at(data, node_position, position):
    return _item_at(_item_at(data["nodes"], node_position).get("columns", []), position)


def _check_place(data, place):
    assert len(place) in (0, 2, 5 if data["showsValues"] else 2), place
    if place:
        _item_at(data["texts"], place[0])
    if len(place) == 5:
        assert place[3] + place[4] <= len(_item_at(data["texts"], place[2]))


def _check_nodes(data, *, shows_values):
    """Follow each position as `scripts/project.js` does. An edge between columns must have one between their nodes."""
    nodes, texts = data["nodes"], data["texts"]
    assert all(isinstance(text, str) for text in texts)
    assert len({node["id"] for node in nodes}) == len(nodes)
    for position, node in enumerate(nodes):
        mark = node.get("mark", {})
        assert shows_values or not ({"code", "config"} & node.keys() or "codeDiff" in mark), node
        words = [node.get(key, "") for key in ("id", "file", "materialized", "owner", "hiddenBy", "untraced", "code")]
        assert all(isinstance(word, str) for word in [*words, *mark.get("notes", ())]), node
        parents = node.get("parents", [])
        assert len({_item_at(nodes, parent)["id"] for parent in parents}) == len(parents), node
        names = [_item_at(texts, column[0]) for column in node.get("columns", ())]
        assert len(set(names)) == len(names), names
        for _, evidence, _, *inputs in node.get("columns", ()):
            _item_at(texts, evidence)
            for parent, column in zip(inputs[::2], inputs[1::2], strict=True):
                _column_at(data, parent, column)
                assert parent in parents, (node, nodes[parent]["id"])
        for parent, column, steps, *place in node.get("readings", ()):
            _column_at(data, parent, column)
            _item_at(texts, steps)
            _check_place(data, place)
        for column, *_ in mark.get("columns", ()):
            _column_at(data, position, column)
        for fault in mark.get("breaks", ()):
            _item_at(nodes, fault["parent"])
            _check_place(data, fault["place"])
            assert not fault["column"] or _column_at(data, *fault["column"])


def _check_report(data):
    """Follow the report's links, and check that the marks on the graph fit the verdict."""
    report = data["report"]
    findings = [*report["findings"], *report["notes"]]
    rows = [row for table in report["tables"] for row in table["rows"]]
    for part in [*findings, *rows, *report["doubts"], *report["marts"]]:
        for position in part["nodes"]:
            _item_at(data["nodes"], position)
    for finding in findings:
        _check_place(data, finding["place"])
        assert not finding["column"] or _column_at(data, *finding["column"])
    statuses = {node.get("mark", {}).get("status") for node in data["nodes"]}
    assert "broken" not in statuses or report["verdict"] == "breaks", report["verdict"]
    assert "unchecked" not in statuses or report["verdict"] in ("breaks", "unproved"), report["verdict"]


TARGETS = {"renderer": renderer, "columns": columns, "page": page}


def main():
    """Run a target on one seed after another, until the time is up or many have failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--manifest", type=Path, action="append", default=[])
    options = parser.parse_args()
    originals = [path.read_text(encoding="utf-8") for path in options.manifest]
    deadline = time.monotonic() + options.seconds
    cases = answered = failures = 0
    with tempfile.TemporaryDirectory() as folder:
        while not cases or (time.monotonic() < deadline and failures < _MOST_FAILURES):
            seed, started = options.seed + cases, time.monotonic()
            cases += 1
            try:
                answered += TARGETS[options.target](random.Random(seed), Path(folder), originals)
                assert time.monotonic() - started < _SLOWEST_SECONDS, "too slow"
            except Exception:
                failures += 1
                print(f"--seed {seed}: {traceback.format_exc(limit=-3)[-2000:]}", flush=True)
    print(f"{cases:,} cases, {answered:,} of them answered in full, {failures} failures")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
