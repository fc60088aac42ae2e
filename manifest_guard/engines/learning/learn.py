"""`engines learn`: from a dbt executable to the text of its schema."""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.learning.candidates import Candidates
from manifest_guard.engines.learning.examples import ExampleFinder
from manifest_guard.engines.learning.oracle import Oracle, prove_that_it_is_not_wrapped, require_reliable_answers
from manifest_guard.engines.learning.questions import conduct
from manifest_guard.engines.learning.real_dbt import Description, start_dbt
from manifest_guard.engines.learning.schema_file import schema_text
from manifest_guard.engines.learning.shapes import ManifestLearner, UnprovedShape
from manifest_guard.engines.learning.verifying import Agreement, Verifier, specimens
from manifest_guard.engines.loading.schemas import (
    NOTHING,
    Schema,
    entry_schemas,
    expand_references,
    read_schema,
    schema_path,
    taken_by,
)
from manifest_guard.engines.versions import line_of
from manifest_guard.errors import GuardError
from manifest_guard.manifest.entry import KIND_OF_SECTION
from manifest_guard.words import as_json, join_words

# How one engine's schema differs from another's, in words.


_Route = tuple[str, ...]
_WORDS_SHOWN = 6


class SchemaDifference(NamedTuple):
    place: str
    """Such as `config.static_analysis`."""
    owners: list[str]
    """The kinds of entry, or the sections, that have the place."""
    change: str


def differences(old: Schema, new: Schema) -> list[SchemaDifference]:
    """Between two schema files. What is alike in several kinds of entry is said once."""
    owners = defaultdict(list)
    for route, change in _compared(expand_references(old, old), expand_references(new, new), ()):
        owner, *rest = route or ("the manifest",)
        owners[".".join(rest).replace(".[", "["), change].append(owner)
    return [
        SchemaDifference(place, list(dict.fromkeys(names)), change) for (place, change), names in sorted(owners.items())
    ]


def _compared(old: Schema, new: Schema, route: _Route) -> Iterator[tuple[_Route, str]]:
    if old == new:
        return
    if route[:1] == ("disabled",) and route[2:]:
        return  # its entries are those of the other sections again
    if not old or not new:
        yield route, f"now takes only {_said(_taken(new))}" if new else "now takes anything"
        return
    was, now = _taken(old), _taken(new)
    gained, lost = [each for each in now if each not in was], [each for each in was if each not in now]
    changes = [
        *([f"now takes {_said(gained)}"] if gained else []),
        *([f"no longer takes {_said(lost)}"] if lost else []),
    ]
    if changes:
        yield route, "; ".join(changes)
    for key in sorted({*old.get("required", ())} ^ {*new.get("required", ())}):
        yield (*route, key), "is now required" if key in new.get("required", ()) else "may now be absent"
    old_parts, new_parts = _parts(old), _parts(new)
    for step in sorted(old_parts.keys() | new_parts.keys()):
        is_kind = route == ("nodes", "*")
        inner = (step,) if is_kind else (KIND_OF_SECTION[route[0]],) if _is_section(route) else (*route, step)
        if is_kind and (step in old_parts) != (step in new_parts):
            yield inner, "is now a kind of node" if step in new_parts else "is no longer a kind of node"
        else:
            yield from _compared(old_parts.get(step, {}), new_parts.get(step, {}), inner)


def _is_section(route: _Route) -> bool:
    return len(route) == 1 and route[0] in KIND_OF_SECTION


def _parts(schema: Schema) -> dict[str, Schema]:
    parts = dict(schema.get("properties", {})) | {
        kind["title"]: kind for kind in schema.get("anyOf", ()) if "title" in kind
    }
    items = schema.get("items", {})
    parts |= {f"[{index}]": item for index, item in enumerate(items)} if isinstance(items, list) else {"[]": items}
    return parts | {"*": schema.get("additionalProperties", {})}


def _taken(schema: Schema) -> list[str]:
    if schema == NOTHING:
        return []
    named = schema.get("type", [])
    words, forms = taken_by(schema.get("pattern", ""))
    taken = [*map(as_json, (*schema.get("enum", ()), *words)), *(form.name for form in forms)]
    for name in [named] if isinstance(named, str) else named:
        if name in ("integer", "number") and {"minimum", "maximum"} & schema.keys():
            taken.append(f"{name}s from {schema.get('minimum', 'any')} to {schema.get('maximum', 'any')}")
        elif name != "string" or not (words or forms):
            taken.append(name if name == "null" else f"{'some ' * (name == 'string' and 'pattern' in schema)}{name}s")
    return taken


def _said(taken: list[str]) -> str:
    more = [f"{len(taken) - _WORDS_SHOWN} more"] if len(taken) > _WORDS_SHOWN else []
    return join_words([*taken[:_WORDS_SHOWN], *more]) or "its absence"


class LearnedSchema(NamedTuple):
    text: str
    dbt_version: str
    nearest: Engine
    differences: list[SchemaDifference]
    """From the schema of `nearest`."""
    agreement: Agreement
    doubts: list[UnprovedShape]
    verified: bool


def learn(dbt: Path, name: str, on_answers: Callable[[int], None]) -> LearnedSchema:
    """`on_answers` is told how many more questions the engine has answered."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ExitStack() as stack:
        first = stack.enter_context(start_dbt(dbt))
        description = first.describe()
        version, nearest = description.dbt_version, _nearest(description.dbt_version)
        if first.is_slow and nearest.family == "v1":
            raise GuardError(f"cannot find the Python behind {dbt}. Name the dbt inside its virtual environment.")
        empty = require_reliable_answers(first, description, dbt)
        if not first.is_slow:
            prove_that_it_is_not_wrapped(first, empty, dbt)
        engines = [first, *(stack.enter_context(start_dbt(dbt)) for _ in range(cores - 1))]
        threads = ThreadPoolExecutor(cores)
        stack.callback(threads.shutdown, cancel_futures=True)
        oracle = Oracle(engines, threads, on_answers)

        real_manifests = ({"this dbt": description.manifest} if description.manifest else {}) | specimens()
        learner = _learner(description, nearest, real_manifests)
        root = conduct(learner.learn(empty), oracle.answer)
        text_of = partial(schema_text, root, name=name, dbt_version=version, line=nearest.line)

        draft = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="manifest-guard-"))) / "schema.json"
        draft.write_text(text_of(), encoding="utf-8")
        verifier = Verifier(nearest._replace(learned=draft, version=version), empty, oracle.answer)
        agreement = verifier.agreement(real_manifests)
    verified = agreement.is_enough and not learner.doubts
    text = text_of(verified=verified)
    found = differences(read_schema(schema_path(nearest)), json.loads(text))
    return LearnedSchema(text, version, nearest, found, agreement, learner.doubts, verified)


def _nearest(dbt_version: str) -> Engine:
    line = line_of(dbt_version)
    if not line or line.beyond == "older":
        raise GuardError(f"cannot learn dbt {dbt_version}: only 1.7 and later are supported")
    return CATALOGUE[line.name]


def _learner(description: Description, nearest: Engine, real_manifests: Mapping[str, Any]) -> ManifestLearner:
    known = read_schema(schema_path(nearest))
    candidates = Candidates()
    for schema in (known, *description.definitions):
        candidates.add_schema(schema)
    if description.manifest:
        candidates.add_manifest(description.manifest)
    usual_kinds = {kind for kinds in entry_schemas(expand_references(known, known)).values() for kind in kinds}
    return ManifestLearner(candidates, ExampleFinder(list(real_manifests.values()), candidates.keys), usual_kinds)
