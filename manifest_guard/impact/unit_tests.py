"""The columns that a unit test's fixtures name. dbt refuses one that the table does not have."""

import csv
import re
from collections.abc import Iterator, Mapping

from manifest_guard.impact.breaks import LocatedBreak
from manifest_guard.impact.locating import Clue
from manifest_guard.impact.outcomes import NodeOutcome
from manifest_guard.manifest.entry import items, mapping, name_of, text
from manifest_guard.manifest.index import ManifestIndex, Node
from manifest_guard.results.impact import BrokenNode
from manifest_guard.sql.models import ModelCode, SqlProject

_REF = re.compile(
    r"""\s*ref\s*\(\s*(?:['"]\w+['"]\s*,\s*)?['"](\w+)['"]\s*(?:,\s*v(?:ersion)?\s*=\s*['"]?([\w.]+)['"]?\s*)?\)\s*"""
)


def inputs_of(test: Node, side: ManifestIndex) -> list[str]:
    """The tested model and its parents, from which the fixtures take their columns and types."""
    nodes = side.nodes
    models = [key for key in test.parents if key in nodes]
    return [*models, *(parent for key in models for parent in nodes[key].parents)]


def fixture_breaks(code: ModelCode, outcomes: Mapping[str, NodeOutcome]) -> Iterator[LocatedBreak]:
    lost = {
        key: {column.lower(): loss for column, loss in outcomes[key].lost.items()}
        for key in inputs_of(code.node, code.project.manifest)
        if key in outcomes
    }
    for key, name in fixture_columns(code) if any(lost.values()) else ():
        if loss := lost.get(key, {}).pop(name.lower(), None):
            yield BrokenNode(code.unique_id, key, name, "column", *loss), Clue(name)


def fixture_columns(code: ModelCode) -> list[tuple[str, str]]:
    """Return each column that a fixture names, after the node whose column it must be."""
    inputs = inputs_of(code.node, code.project.manifest)
    fixtures = [(inputs[0], mapping(code.entry.get("expect")))] if inputs else []
    for given in map(mapping, items(code.entry.get("given"))):
        written = text(given.get("input"))
        match = _REF.fullmatch(written)
        name = f"{match[1]}.v{match[2]}" if match and match[2] else match and match[1]
        found = (
            inputs[:1]
            if written == "this"
            else [key for key in inputs if name in (name_of(key), name_of(key).partition(".")[0])]
        )
        if len(set(found)) == 1:
            fixtures.append((found[0], given))
    return [(key, name) for key, fixture in fixtures for name in _columns(fixture)]


def fixture_gap(code: ModelCode, old: SqlProject, outcomes: Mapping[str, NodeOutcome]) -> str:
    """Say why the test's fixtures may no longer serve the model that it tests, or return an empty string."""
    side = code.project.manifest
    model = next((key for key in code.node.parents if key in side.nodes), "")
    impact = outcomes[model].impact if model in outcomes else None
    if not impact or not impact.edited or impact.effect == "none" or not old.has(model):
        return ""
    fixtures = [*map(mapping, items(code.entry.get("given"))), mapping(code.entry.get("expect"))]
    given = set(re.findall(r"\w+", " ".join(text(fixture.get("input")) for fixture in fixtures)))
    for parent in sorted(set(side.nodes[model].parents) - set(old.manifest.nodes[model].parents)):
        if given.isdisjoint(name_of(parent).split(".")):
            return f"it has no input for {name_of(parent)}, which its model now reads"
    if any(fixture.get("format") == "sql" for fixture in fixtures):
        return "its model changed, and its SQL fixtures are not read"
    return ""


def _columns(fixture: dict[str, object]) -> list[str]:
    rows = fixture.get("rows")
    if isinstance(rows, str) and fixture.get("format") == "csv":
        return [
            name.strip()
            for row in csv.reader([rows.strip().partition("\n")[0][:100_000].strip().replace("\r", "")])
            for name in row
        ]
    return [str(name) for row in items(rows) for name in mapping(row)]
