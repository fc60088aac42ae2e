"""`engines learn`: from a dbt executable to the text of its schema."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.learning.candidates import Candidates
from manifest_guard.engines.learning.differences import Difference, differences
from manifest_guard.engines.learning.manifest_shape import ManifestLearner
from manifest_guard.engines.learning.oracle import Oracle
from manifest_guard.engines.learning.questions import conduct
from manifest_guard.engines.learning.real_dbt import Description, RealDbt, started
from manifest_guard.engines.learning.schema_file import schema_text
from manifest_guard.engines.learning.vocabulary import empty_manifest
from manifest_guard.engines.loading.schemas import read_schema, schema_path
from manifest_guard.engines.versions import line_of
from manifest_guard.errors import GuardError
from manifest_guard.words import shortened


class Learned(NamedTuple):
    text: str
    dbt_version: str
    nearest: Engine
    differences: list[Difference]
    """From the schema of `nearest`."""


def learn(dbt: Path, name: str, on_answers: Callable[[int], None]) -> Learned:
    """`on_answers` is told how many more questions the engine has answered."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ExitStack() as stack:
        first = stack.enter_context(started(dbt))
        description = first.describe()
        nearest = _nearest(description.dbt_version)
        if first.is_slow and nearest.family == "v1":
            raise GuardError(f"cannot find the Python behind {dbt}. Name the dbt inside its virtual environment.")
        prove_that_it_tells(first, description, dbt)
        engines = [first, *(stack.enter_context(started(dbt)) for _ in range(cores - 1))]
        threads = ThreadPoolExecutor(cores)
        stack.callback(threads.shutdown, cancel_futures=True)
        oracle = Oracle(engines, threads, on_answers)
        empty = empty_manifest(description.schema_url, description.dbt_version)
        root = conduct(ManifestLearner(_candidates(description, nearest)).learn(empty), oracle.answer)
    text = schema_text(root, name=name, dbt_version=description.dbt_version, line=nearest.line)
    return Learned(
        text, description.dbt_version, nearest, differences(read_schema(schema_path(nearest)), json.loads(text))
    )


def _nearest(dbt_version: str) -> Engine:
    line = line_of(dbt_version)
    if not line or line.beyond == "older":
        raise GuardError(f"cannot learn dbt {dbt_version}: only 1.7 and later are supported")
    return CATALOGUE[line.name]


def prove_that_it_tells(real: RealDbt, description: Description, dbt: Path) -> None:
    empty = empty_manifest(description.schema_url, description.dbt_version)
    on_sound, on_spoiled = real.refusals([empty, empty | {"nodes": {"n": 7}}])
    if on_sound is not None:
        problem = f"it refuses an empty manifest ({shortened(on_sound, 300)})"
    elif on_spoiled is None:
        problem = "it does not mind a manifest whose only node is a number"
    else:
        return
    raise GuardError(f"cannot tell a load from a refusal with {dbt}: {problem}")


def _candidates(description: Description, nearest: Engine) -> Candidates:
    candidates = Candidates()
    candidates.add_schema(read_schema(schema_path(nearest)))
    for definitions in description.definitions:
        candidates.add_schema(definitions)
    if description.manifest:
        candidates.add_manifest(description.manifest)
    return candidates
