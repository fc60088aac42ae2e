"""The checks of whether a state is the right one: of this project and warehouse, from production, and recent."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any, NamedTuple

from manifest_guard.findings import Finding, Severity
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.state import STATE_NOT_PRODUCTION, STATE_OTHER_ADAPTER, STATE_OTHER_PROJECT, STATE_TOO_OLD
from manifest_guard.rules.state.deferral import CompiledRelation, read_relation
from manifest_guard.words import count_noun

# dbt v2 takes `postgresql` as another spelling of the adapter's name.
_ADAPTER_SPELLINGS = {"postgresql": "postgres"}


class _NamingHabit(NamedTuple):
    """A way of naming schemas that suggests a run outside production."""

    pattern: re.Pattern[str]
    """It is searched for in the name in lower case."""
    kind_of_run: str
    severity: Severity
    applies_to_databases: bool = True


# The first habit that most of a state's models follow is reported.
_NAMING_HABITS = (
    # The word `ci`, or a numbered pull or merge request, as in `dbt_cloud_pr_12_345`.
    _NamingHabit(re.compile(r"(?<![a-z])(?:ci(?![a-z])|(?:pr|mr|pull_?request)[_-]?\d)"), "CI", "warning"),
    # One of these words on its own, as in `analytics_dev` but not in `devices`.
    _NamingHabit(re.compile(r"(?<![a-z])(?:dev|development|sandbox|scratch)(?![a-z])"), "development", "note"),
    # The dbt platform gives each developer the schema `dbt_<name>`. The excepted words are no person's name.
    _NamingHabit(
        re.compile(r"dbt_(?!prod|prd|analytics|core|cloud|data|int|main|mart|model|stag|stg)[a-z]+"),
        "development",
        "note",
        applies_to_databases=False,
    ),
)


class StateIndex:
    """A scan that keeps what the other state rules need to know about a state."""

    def __init__(self) -> None:
        self.relations: dict[str, CompiledRelation] = {}
        """What a ref to each node would defer to, by unique id."""
        self.model_counts: Counter[tuple[str, str, str]] = Counter()
        """The number of models by package, database and schema. Ephemeral ones are not counted."""

    def feed(self, batch: Batch) -> None:
        """Take note of the relation of each node in a batch."""
        if batch.section != "nodes":
            return
        for unique_id, entry in batch.entries.items():
            if relation := read_relation(entry):
                self.relations[unique_id] = relation
                if entry["resource_type"] == "model":
                    location = str(entry.get("package_name")), str(entry.get("database")), str(entry.get("schema"))
                    self.model_counts[location] += 1

    def findings(self) -> list[Finding]:
        """Return nothing, since this scan only collects."""
        return []


def check_same_project(
    local_metadata: Mapping[str, Any], state_metadata: Mapping[str, Any], index: StateIndex
) -> Iterator[Finding]:
    """Yield a finding if the state is of another project than the local manifest, and one if of another adapter."""
    local_name = local_metadata.get("project_name")
    state_name = state_metadata.get("project_name")
    # Before dbt 1.6 a manifest has only project_id, a digest of the name.
    key = "project_name" if local_name and state_name else "project_id"
    if _are_known_to_differ(local_metadata.get(key), state_metadata.get(key)):
        message = f"the state belongs to {state_name or 'another project'}, not to {local_name or 'this one'}"
        has_local_as_package = any(package == local_name for package, _, _ in index.model_counts)
        if has_local_as_package:
            help = f"Only the models that it has from the package {local_name} defer."
            yield STATE_OTHER_PROJECT.finding(message, help, severity="warning")
        else:
            help = "Nothing will defer, and state:modified will select everything. Check where the state comes from."
            yield STATE_OTHER_PROJECT.finding(message, help)

    local_adapter = _read_adapter(local_metadata)
    state_adapter = _read_adapter(state_metadata)
    if _are_known_to_differ(local_adapter, state_adapter):
        message = f"the state was written for {state_adapter}, and this run uses {local_adapter}"
        yield STATE_OTHER_ADAPTER.finding(message, "Deferred refs will name relations of the other warehouse.")


def check_state_age(state_metadata: Mapping[str, Any], limit: timedelta | None) -> Iterator[Finding]:
    """Yield a finding if there is a limit, and the state is older than that or does not say how old it is."""
    if limit is None:
        return
    age = age_of(state_metadata)
    if age is None:
        message = "the state does not say when it was written, so --max-state-age cannot be checked"
        yield STATE_TOO_OLD.finding(message, severity="warning")
    elif age > limit:
        message = f"the state is {describe_age(age)} old, which is over the limit of --max-state-age"
        yield STATE_TOO_OLD.finding(message, "Check that the production job still runs and publishes its manifest.")


def check_state_origin(index: StateIndex) -> Iterator[Finding]:
    """Yield a finding if more than half of the state's models are in places named for CI, or for development."""
    total = index.model_counts.total()
    for habit in _NAMING_HABITS:
        counts = _count_models_by_matching_name(index, habit)
        if counts.total() > total / 2:
            name, count = counts.most_common(1)[0]
            evidence = f"{name} holds {count:,} of its {count_noun(total, 'model')}"
            yield STATE_NOT_PRODUCTION.finding(
                f"the state looks written by a {habit.kind_of_run} run: {evidence}",
                "Refs would defer to that run's tables. Take the state from a deploy job.",
                severity=habit.severity,
            )
            return


def _count_models_by_matching_name(index: StateIndex, habit: _NamingHabit) -> Counter[str]:
    """Return the number of models in each schema, or failing that each database, whose name follows the habit."""
    counts: Counter[str] = Counter()
    for (_, database, schema), count in index.model_counts.items():
        if habit.pattern.search(schema.lower()):
            counts[schema] += count
        elif habit.applies_to_databases and habit.pattern.search(database.lower()):
            counts[database] += count
    return counts


def _are_known_to_differ(local: object, state: object) -> bool:
    """Return True if the two are different strings, and neither is empty."""
    return isinstance(local, str) and isinstance(state, str) and "" not in (local, state) and local != state


def _read_adapter(metadata: Mapping[str, Any]) -> str | None:
    """Return the name of a manifest's adapter in its usual spelling, or None if it gives none."""
    name = metadata.get("adapter_type")
    if not isinstance(name, str):
        return None
    return _ADAPTER_SPELLINGS.get(name.lower(), name.lower())
