"""The steps of `engines learn`, from a dbt executable to the text of its schema."""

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
from manifest_guard.engines.learning.differences import SchemaDifference, find_differences
from manifest_guard.engines.learning.entry_kinds import ManifestLearner
from manifest_guard.engines.learning.examples import ExampleFinder
from manifest_guard.engines.learning.oracle import Oracle, require_no_wrapper, require_reliable_answers
from manifest_guard.engines.learning.questions import run_inquiry
from manifest_guard.engines.learning.real_dbt import DbtDescription, RealDbt, start_dbt
from manifest_guard.engines.learning.schema_file import format_schema_file
from manifest_guard.engines.learning.shapes import UnprovedShape
from manifest_guard.engines.learning.verifying import Agreement, Verifier, read_specimens
from manifest_guard.engines.schemas import expand_references, find_entry_schemas, read_schema, schema_path
from manifest_guard.engines.versions import find_nearest_line
from manifest_guard.errors import GuardError


class LearnedSchema(NamedTuple):
    """A schema that was learned from a real dbt, with what is known of its quality."""

    text: str
    """The content of the schema file."""
    dbt_version: str
    nearest: Engine
    """The engine of the catalogue whose version is nearest."""
    differences: list[SchemaDifference]
    """How it differs from the schema of `nearest`."""
    agreement: Agreement
    doubts: list[UnprovedShape]
    verified: bool
    """Whether the agreement is high enough, and nothing is in doubt."""


def learn_engine(dbt: Path, name: str, on_answers: Callable[[int], None]) -> LearnedSchema:
    """Learn what a dbt executable loads, and return the schema of an engine with the given name.

    `on_answers` is called now and then with how many more questions the dbt has answered.
    """
    with ExitStack() as stack:
        real_dbt = stack.enter_context(start_dbt(dbt))
        description = real_dbt.describe()
        version = description.dbt_version
        nearest = _find_nearest_engine(version)
        if real_dbt.is_slow and nearest.family == "v1":
            raise GuardError(f"cannot find the Python behind {dbt}. Name the dbt inside its virtual environment.")
        empty_manifest = require_reliable_answers(real_dbt, description, dbt)
        if not real_dbt.is_slow:
            require_no_wrapper(real_dbt, empty_manifest, dbt)
        oracle = _start_oracle(real_dbt, dbt, on_answers, stack)

        real_manifests = read_specimens()
        if description.manifest:
            real_manifests = {"this dbt": description.manifest} | real_manifests
        learner = _build_learner(description, nearest, real_manifests)
        root = run_inquiry(learner.learn_manifest(empty_manifest), oracle.answer)
        format_file = partial(format_schema_file, root, name=name, dbt_version=version, line=nearest.line)

        # The schema is verified through the loader that `check` uses, and that reads it from a file.
        draft = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="manifest-guard-"))) / "schema.json"
        draft.write_text(format_file(), encoding="utf-8")
        verifier = Verifier(nearest._replace(learned=draft, version=version), empty_manifest, oracle.answer)
        agreement = verifier.measure_agreement(real_manifests)

    verified = agreement.is_enough and not learner.doubts
    text = format_file(verified=verified)
    return LearnedSchema(
        text=text,
        dbt_version=version,
        nearest=nearest,
        differences=find_differences(read_schema(schema_path(nearest)), json.loads(text)),
        agreement=agreement,
        doubts=learner.doubts,
        verified=verified,
    )


def _find_nearest_engine(dbt_version: str) -> Engine:
    line = find_nearest_line(dbt_version)
    if not line or line.beyond == "older":
        raise GuardError(f"cannot learn dbt {dbt_version}: only 1.7 and later are supported")
    return CATALOGUE[line.name]


def _start_oracle(first: RealDbt, dbt: Path, on_answers: Callable[[int], None], stack: ExitStack) -> Oracle:
    """Return an oracle with one running dbt for each core, counting `first`. Closing the stack stops them."""
    cores = _count_cores()
    others = [stack.enter_context(start_dbt(dbt)) for _ in range(cores - 1)]
    threads = ThreadPoolExecutor(cores)
    stack.callback(threads.shutdown, cancel_futures=True)
    return Oracle([first, *others], threads, on_answers)


def _count_cores() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _build_learner(description: DbtDescription, nearest: Engine, real_manifests: Mapping[str, Any]) -> ManifestLearner:
    """Return a learner whose candidates come from the nearest schema, and from what the dbt says and writes."""
    nearest_schema = read_schema(schema_path(nearest))
    candidates = Candidates()
    for schema in (nearest_schema, *description.definitions):
        candidates.add_schema(schema)
    if description.manifest:
        candidates.add_manifest(description.manifest)

    usual_kinds: set[str] = set()
    for schema_by_kind in find_entry_schemas(expand_references(nearest_schema, nearest_schema)).values():
        usual_kinds.update(schema_by_kind)
    finder = ExampleFinder(list(real_manifests.values()), candidates.all_keys)
    return ManifestLearner(candidates, finder, usual_kinds)
