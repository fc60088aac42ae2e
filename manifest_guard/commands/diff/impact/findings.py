"""One finding for each cause of a break, however many nodes it breaks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from manifest_guard.commands.diff.naming import short_name
from manifest_guard.commands.diff.sides import ManifestIndex
from manifest_guard.engines.comparison.values import squeezed
from manifest_guard.findings import Finding, Rule
from manifest_guard.manifest.entry import kind_of
from manifest_guard.manifest.graph import Edges, reached
from manifest_guard.results.impact import Affected, Broken, Impact
from manifest_guard.rules import impact as rules
from manifest_guard.words import some_of

_MOST_TRACED = 100  # each costs a walk of the graph


def break_findings(impact: Impact, sides: Mapping[str | None, ManifestIndex], children: Edges) -> Iterator[Finding]:
    """`sides` has each consumer's manifest by its project's name, and this project's under None."""
    causes = defaultdict(list)
    for broken in impact.broken:
        causes[broken.kind, broken.origin or broken.parent, broken.column, broken.problem].append(broken)
    outward = {each.unique_id: each for each in impact.affected if each.kind in ("exposure", "public_model")}
    for position, found in enumerate(causes.values()):
        found.sort(key=lambda each: (bool(each.consumer), kind_of(each.unique_id) != "model", not each.source))
        readers = {(each.consumer, each.unique_id): each for each in found}
        own = [key for consumer, key in readers if not consumer]
        below = reached(own, children) if outward and position < _MOST_TRACED else ()
        rule, message, advice = _words(found[0])
        lines = [*_elsewhere(found), *_reaches([outward[key] for key in below if key in outward]), advice]
        occurrences = [
            sides[each.consumer].occurrences([each.unique_id])[0]._replace(value=each) for each in readers.values()
        ]
        finding = rule.finding(message, "\n".join(map(squeezed, lines)), occurrences=occurrences)
        yield replace(finding, source=None if found[0].consumer else found[0].source)


def _words(broken: Broken) -> tuple[Rule, str, str]:
    reader, parent, column = short_name(broken.unique_id), short_name(broken.parent), broken.column
    is_own = broken.parent == broken.unique_id
    if broken.kind == "parent":
        advice = "Keep it, with a deprecation_date, until its readers have moved."
        return rules.BROKEN_REF, f"{parent} is gone for the projects that read it", advice
    if broken.kind == "contract":
        message = f"{reader} no longer meets its contract: {column} {broken.problem}"
        return rules.BROKEN_CONTRACT, message, "Change the SQL, or the columns in its YAML."
    if broken.kind == "union":
        where = f"in {reader}" if is_own else f"with {parent}"
        message = f"the sides of a union {where} no longer have the same number of columns"
        return rules.BROKEN_UNION, message, "Give both sides the same columns, by name and not by *."
    if broken.kind == "ambiguous":
        message = (
            f"{column} is ambiguous in {reader}"
            if is_own
            else f"{parent} gains {column}, which a table joined to it also has"
        )
        return rules.BROKEN_COLUMN, message, "Put the table's name before it."
    if broken.origin:
        likely = f" (renamed to {broken.renamed_to}?)" if broken.renamed_to else ""
        message = f"{short_name(broken.origin)} no longer has {column}{likely}"
        return rules.BROKEN_COLUMN, message, "Keep the column, or change what reads it."
    likely = f" (did you mean {broken.renamed_to}?)" if broken.renamed_to else ""
    message = (
        f"{reader} reads {column}, which its own query does not give" if is_own else f"{parent} has no column {column}"
    )
    return rules.BROKEN_COLUMN, message + likely, "Add the column, or correct the name."


def _elsewhere(found: Sequence[Broken]) -> Iterator[str]:
    places = defaultdict(list)
    for each in found:
        if each.consumer:
            source = each.source
            places[each.consumer].append(f"{source.file}:{source.line}" if source else short_name(each.unique_id))
    for project, files in places.items():
        yield f"Read in the project {project}: {some_of(files)}."


def _reaches(affected: Sequence[Affected]) -> Iterator[str]:
    names = []
    for each in sorted(affected, key=lambda each: (each.kind, each.name)):
        kind = "public model" if each.kind == "public_model" else each.type or "exposure"
        names.append(f"the {kind} {each.name}" + (f" (owner: {each.owner})" if each.owner else ""))
    if names:
        yield f"Reaches {some_of(names, 4)}."
