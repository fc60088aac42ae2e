"""What must hold of a dbt before its answers mean anything."""

from functools import partial
from pathlib import Path
from typing import Any

from manifest_guard.engines.learning.examples import ExampleFinder
from manifest_guard.engines.learning.mutations import only_entries
from manifest_guard.engines.learning.oracle import verdicts_of
from manifest_guard.engines.learning.questions import Place, conduct
from manifest_guard.engines.learning.real_dbt import Description, RealDbt, started
from manifest_guard.engines.learning.vocabulary import ENTRIES, KEYS, empty_manifest
from manifest_guard.errors import GuardError
from manifest_guard.manifest.entry import SECTION_OF_KIND
from manifest_guard.words import shortened

_NO_ADAPTER = "Could not find adapter type"


def prove_that_it_tells(real: RealDbt, description: Description, dbt: Path) -> dict[str, Any]:
    """Returns a manifest with no entries that the engine loads."""
    guess = empty_manifest(description.schema_url, description.dbt_version)
    finder = ExampleFinder([guess | only_entries(description.manifest or {}, set())], KEYS)
    empty = conduct(finder.find(Place((), lambda value: value), [guess], {}), partial(verdicts_of, real))
    if not empty:
        problem = f"it refuses an empty manifest ({shortened(str(real.refusals([guess])[0]), 300)})"
    elif real.refusals([empty | {"nodes": {"n": 7}}]) == [None]:
        problem = "it does not mind a manifest whose only node is a number"
    else:
        return empty
    raise GuardError(f"cannot tell a load from a refusal with {dbt}: {problem}")


def prove_that_it_is_not_wrapped(worker: RealDbt, empty: dict[str, Any], dbt: Path) -> None:
    """v1 is asked through its Python, which would pass over whatever a script around it refuses."""
    manifest = dict(empty)
    for kind, entry in ENTRIES.items():
        section = SECTION_OF_KIND.get(kind, "nodes")
        with_entry = manifest | {section: manifest[section] | {kind: entry}}
        if worker.refusals([with_entry]) == [None]:
            manifest = with_entry
    with started(dbt, v1_as_command=True) as command:
        [refusal] = command.refusals([manifest])
    if refusal is not None and _NO_ADAPTER not in refusal:
        raise GuardError(
            f"{dbt} refuses a manifest that the Python behind it loads ({shortened(refusal, 300)}). "
            "A script around dbt v1 cannot be learned: name the dbt inside its virtual environment."
        )
