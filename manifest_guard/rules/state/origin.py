"""Whether a state is the right one: of this project, from production, and recent."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from manifest_guard.findings import Finding
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules.state import STATE_NOT_PRODUCTION, STATE_OTHER_ADAPTER, STATE_OTHER_PROJECT, STATE_TOO_OLD
from manifest_guard.rules.state.deferral import CompiledRelation, relation_of
from manifest_guard.words import count_noun

_CI_NAME = re.compile(r"(?<![a-z])(?:ci(?![a-z])|(?:pr|mr|pull_?request)[_-]?\d)")
_DEVELOPMENT_NAME = re.compile(r"(?<![a-z])(?:dev|development|sandbox|scratch)(?![a-z])")
# The dbt platform gives each developer the schema dbt_<name>.
_PERSONAL_SCHEMA = re.compile(r"dbt_(?!prod|prd|analytics|core|cloud|data|int|main|mart|model|stag|stg)[a-z]+")
_SAME_ADAPTER = {"postgresql": "postgres"}


class StateIndex:
    """A scan that keeps what the other state rules need to know about a state."""

    def __init__(self) -> None:
        self.relations: dict[str, CompiledRelation] = {}
        self.homes: Counter[tuple[str, str, str]] = Counter()
        """The number of models by package, database and schema."""

    def feed(self, batch: Batch) -> None:
        if batch.section != "nodes":
            return
        for unique_id, entry in batch.entries.items():
            if relation := relation_of(entry):
                self.relations[unique_id] = relation
                if entry["resource_type"] == "model":
                    self.homes[
                        str(entry.get("package_name")), str(entry.get("database")), str(entry.get("schema"))
                    ] += 1

    def findings(self) -> list[Finding]:
        return []


def check_same_project(local: Mapping[str, Any], state: Mapping[str, Any], index: StateIndex) -> Iterator[Finding]:
    """From the metadata of the two manifests."""
    ours, theirs = local.get("project_name"), state.get("project_name")
    # Before dbt 1.6 a manifest has only project_id, a digest of the name.
    key = "project_name" if ours and theirs else "project_id"
    if _differ(local.get(key), state.get(key)):
        is_package = any(package == ours for package, _, _ in index.homes)
        yield STATE_OTHER_PROJECT.finding(
            f"the state belongs to {theirs or 'another project'}, not to {ours or 'this one'}",
            f"Only the models that it has from the package {ours} defer."
            if is_package
            else "Nothing will defer, and state:modified will select everything. Check where the state comes from.",
            severity="warning" if is_package else "error",
        )
    ours, theirs = (_adapter(metadata) for metadata in (local, state))
    if _differ(ours, theirs):
        message = f"the state was written for {theirs}, and this run uses {ours}"
        yield STATE_OTHER_ADAPTER.finding(message, "Deferred refs will name relations of the other warehouse.")


def check_state_age(state: Mapping[str, Any], limit: timedelta | None) -> Iterator[Finding]:
    if limit is None:
        return
    age = age_of(state)
    if age is None:
        message = "the state does not say when it was written, so --max-state-age cannot be checked"
        yield STATE_TOO_OLD.finding(message, severity="warning")
    elif age > limit:
        message = f"the state is {describe_age(age)} old, which is over the limit of --max-state-age"
        yield STATE_TOO_OLD.finding(message, "Check that the production job still runs and publishes its manifest.")


def check_state_origin(index: StateIndex) -> Iterator[Finding]:
    total = index.homes.total()
    help = "Refs would defer to that run's tables. Take the state from a deploy job."
    for pattern, kind in ((_CI_NAME, "CI"), (_DEVELOPMENT_NAME, "development"), (_PERSONAL_SCHEMA, "development")):
        matching: Counter[str] = Counter()
        for (_, database, schema), count in index.homes.items():
            if pattern.search(schema.lower()) or (pattern is not _PERSONAL_SCHEMA and pattern.search(database.lower())):
                matching[schema if pattern.search(schema.lower()) else database] += count
        if matching.total() * 2 > total:
            name, count = matching.most_common(1)[0]
            message = (
                f"the state looks written by a {kind} run: {name} holds {count:,} of its {count_noun(total, 'model')}"
            )
            yield STATE_NOT_PRODUCTION.finding(message, help, severity="warning" if kind == "CI" else "note")
            return


def _differ(ours: object, theirs: object) -> bool:
    return isinstance(ours, str) and isinstance(theirs, str) and "" not in (ours, theirs) and ours != theirs


def _adapter(metadata: Mapping[str, Any]) -> str | None:
    name = metadata.get("adapter_type")
    return _SAME_ADAPTER.get(name.lower(), name.lower()) if isinstance(name, str) else None
