"""Running `diff` on what real engines wrote for the ferry project, as recorded or with fields altered."""

import json
import os
from pathlib import Path

from manifest_guard import diff
from tests.differential.selection import COMPARE_UNRENDERED, OTHER_TARGET
from tests.differential.selection_project import write_project
from tests.recorded import V1, V2, engine_and_writer, recording, scenarios_by_suite
from tests.support.samples import apply, write

BILLS, LOG, TIDES, TRIPS = (f"model.ferry.{name}" for name in ("bills", "log", "tides", "trips"))
LANDED, PRICED, ROSTER, SPEEDS = (f"model.ferry.{name}" for name in ("landed", "priced", "roster", "speeds"))
CREW_1, CREW_2, FORECAST = "model.ferry.crew.v1", "model.ferry.crew.v2", "model.ferry.forecast"
BOATS, PORTS, MOORINGS = "seed.ferry.boats", "seed.ferry.ports", "snapshot.ferry.moorings"
SINGULAR, GENERIC = "test.ferry.has_port", "test.ferry.afloat_speeds_id.3fe09957d3"
BUOYS, BOARD, DOUBLED = "source.ferry.sea.buoys", "exposure.ferry.board", "function.ferry.doubled"
METRIC, SEMANTIC, QUERY = "metric.ferry.sailed", "semantic_model.ferry.sailings", "saved_query.ferry.daily"
UNIT = "unit_test.ferry.speeds.speed_is_set"
ACROSS, TICKETS = f"{V1}-from-{V2}", "source.ferry.dock.tickets"
RETARGETED = [(SPEEDS, "schema", "ci"), (SPEEDS, "relation_name", "live.ci.speeds")]
AUDIT = "macro.ferry.audit"
_OF_NODES = ("nodes", "sources", "exposures", "metrics", "semantic_models", "saved_queries", "unit_tests", "functions")


def replayed(suite, name, engines=V1, **options):
    """`diff` on a recorded pair."""
    recorded = recording(suite, name, engines)
    Path("state.json").write_text(recorded.state, encoding="utf-8")
    Path("local.json").write_text(recorded.local, encoding="utf-8")
    scenario = next(each for each in scenarios_by_suite()[suite] if each.name == name and engines in each.engines)
    case = scenario.case
    if scenario.reads_project and "project_dir" not in options:
        edits = [edit for edit in case.shared + case.after if edit != OTHER_TARGET]
        write_project(edits, engine_and_writer(engines)[0], Path("project"))
        return _diff(None, project_dir="project", **options)
    flag = dict(case.shared + case.after).get(COMPARE_UNRENDERED)
    return _diff(flag, **options)


def altered(*edits, before=(), shared=(), on=V1, only=None, flag=None, **options):
    """`diff` on the unchanged project, with `edits` on the local side and `before` in the state.

    An edit is (unique id or section, dotted field, value), as in `samples.apply`. The field `+key` is a config, both
    as typed and as rendered. `on` names the writers, as a Scenario does. `only` lists the nodes to keep, for speed.
    """
    recorded = recording("causes", "unchanged", on)
    for path, text, own in (("state.json", recorded.state, before), ("local.json", recorded.local, edits)):
        manifest = json.loads(text)
        for section in (*_OF_NODES, "parent_map", "child_map") if only else ():
            if section in manifest:
                manifest[section] = {key: entry for key, entry in manifest[section].items() if key in only}
        for owner, field, value in (*shared, *own):
            for each in (f"config.{field[1:]}", f"unrendered_config.{field[1:]}") if field[:1] == "+" else [field]:
                apply(manifest, owner, each, value)
        write(manifest, path)
    return _diff(flag, **options)


def _diff(flag, **options):
    if flag is not None:  # no manifest records it, so it is read from the project
        project = {"name": "ferry", "flags": {COMPARE_UNRENDERED[-1]: flag}}
        Path("dbt_project.yml").write_text(json.dumps(project), encoding="utf-8")
        os.utime("dbt_project.yml", (0, 0))
    return diff("local.json", state=Path("state.json").absolute(), **options)


def entry(unique_id, on=V1):
    """A fresh copy of an entry of the unchanged project."""
    manifest = json.loads(recording("causes", "unchanged", on).local)
    return next(manifest[name][unique_id] for name in (*_OF_NODES, "macros") if unique_id in manifest.get(name, ()))


def change_of(outcome, unique_id):
    return next((change for change in outcome.changes if change.unique_id == unique_id), None)


def causes_of(outcome, unique_id):
    return [cause.id for cause in change_of(outcome, unique_id).causes]


def paths_of(outcome, unique_id):
    return [".".join(map(str, reason.path)) for reason in change_of(outcome, unique_id).reasons]


def found(outcome, rule):
    """The severity of that rule's finding, by each node that it is about."""
    return {path[1]: finding.severity for finding in outcome.findings if finding.rule == rule for path in finding.paths}


def describe_selection(outcome, unique_id):
    """The sub-selectors that take the node, or `modified` if none does.

    Where `state:modified` passes it over: `missed` for a blind spot, `quiet` for another change, or else `same`.
    """
    lists = outcome.selected.items()
    words = [name.removeprefix("modified.") for name, ids in lists if "." in name and unique_id in (ids or ())]
    if unique_id in outcome.selected["modified"]:
        return " ".join(words) or "modified"
    if unique_id in found(outcome, "blind-spot"):
        return " ".join([*words, "missed"])
    return " ".join([*words, "quiet" if change_of(outcome, unique_id) else "same"])


def kind_and_causes_of(outcome, unique_id):
    change = change_of(outcome, unique_id)
    return change and (change.kind, *causes_of(outcome, unique_id))


def changed(node, field, old, new, *edits, only=(), **options):
    return altered((node, field, new), *edits, before=[(node, field, old)], only=[node, SPEEDS, *only], **options)


def as_json(guard):
    """The JSON report on the pair that was last written."""
    return guard("diff", "local.json", "--state=state.json", "--format=json").json
