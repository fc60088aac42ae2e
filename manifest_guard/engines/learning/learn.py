"""`engines learn`: from a dbt executable to the text of its schema."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.learning.candidates import Candidates
from manifest_guard.engines.learning.differences import Difference, differences
from manifest_guard.engines.learning.examples import ExampleFinder
from manifest_guard.engines.learning.manifest_shape import ManifestLearner
from manifest_guard.engines.learning.oracle import Oracle
from manifest_guard.engines.learning.proofs import prove_that_it_is_not_wrapped, prove_that_it_tells
from manifest_guard.engines.learning.questions import conduct
from manifest_guard.engines.learning.real_dbt import Description, started
from manifest_guard.engines.learning.schema_file import schema_text
from manifest_guard.engines.learning.shapes import Doubt
from manifest_guard.engines.learning.verifying import Agreement, Verifier, specimens
from manifest_guard.engines.loading.schemas import entry_schemas, expanded, read_schema, schema_path
from manifest_guard.engines.versions import line_of
from manifest_guard.errors import GuardError


class Learned(NamedTuple):
    text: str
    dbt_version: str
    nearest: Engine
    differences: list[Difference]
    """From the schema of `nearest`."""
    agreement: Agreement
    doubts: list[Doubt]
    verified: bool


def learn(dbt: Path, name: str, on_answers: Callable[[int], None]) -> Learned:
    """`on_answers` is told how many more questions the engine has answered."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ExitStack() as stack:
        first = stack.enter_context(started(dbt))
        description = first.describe()
        version, nearest = description.dbt_version, _nearest(description.dbt_version)
        if first.is_slow and nearest.family == "v1":
            raise GuardError(f"cannot find the Python behind {dbt}. Name the dbt inside its virtual environment.")
        empty = prove_that_it_tells(first, description, dbt)
        if not first.is_slow:
            prove_that_it_is_not_wrapped(first, empty, dbt)
        engines = [first, *(stack.enter_context(started(dbt)) for _ in range(cores - 1))]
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
    return Learned(text, version, nearest, found, agreement, learner.doubts, verified)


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
    usual_kinds = {kind for kinds in entry_schemas(expanded(known, known)).values() for kind in kinds}
    return ManifestLearner(candidates, ExampleFinder(list(real_manifests.values()), candidates.keys), usual_kinds)
