"""Holding what `diff --skip-unaffected` says of a case against what dbt built."""

import io
import json
import re
import zlib
from collections import Counter
from contextlib import redirect_stdout, suppress

from manifest_guard.cli import main
from tests.differential.building_project import RAW_TABLES, SCOPES, kind_of, visible_vars, write_project

FORMS = {
    "compiled": ("old_compiled", "new_compiled"),
    "mixed": ("old_compiled", "new_parsed"),
    "built": ("old_built", "new_parsed"),
    "parsed": ("old_parsed", "new_parsed"),
}
# Each version is built in an empty database, and again over the old version's if the graph keeps rows.
RUNS = (("old_fresh", "new_fresh"), ("old_again", "new_again"))
# The runs of the edited version over the old database. A case from an older cache has only the first.
DEPLOYS = ("new_again", "new_reseeded")
# A model has the same content if it only moves, or is another kind of relation, or was ephemeral and had no status.
_OTHER_CONTENT = re.compile(r"(columns|rows|failures): |status: (?!None -> built)")
_LOST_COLUMN = re.compile(r"Referenced column|not have a column named|EXCLUDE list not found|column \S+ does not exist")


def report_on(case, form, folder, built_in=None):
    """Run `diff` in the case's project. `built_in` are dbt's own macros, whose SQL is in no case."""
    project, state = folder / "new", folder / "old"
    write_project(project, [case["new"]], {"type": "duckdb"})
    for place, name in zip((state, project / "target"), FORMS[form], strict=True):
        write_manifest(place, case["manifests"][name], built_in or {})
    arguments = [str(project / "target"), f"--state={state}", f"--project-dir={project}", *choose_options(case, folder)]
    return run_diff([*arguments, "--skip-unaffected"])


def write_manifest(folder, manifest, built_in):
    folder.mkdir(parents=True, exist_ok=True)
    text = json.dumps(manifest | {"macros": manifest["macros"] | built_in})
    (folder / "manifest.json").write_text(text, encoding="utf-8")


def write_catalog(folder, case, raw_tables, find_type):
    """Write a catalog of the case's sources. `find_type` gives a column's type from its name."""
    sources = {}
    for unique_id, source in case["manifests"]["old_parsed"]["sources"].items():
        names = enumerate(raw_tables[source["name"]], start=1)
        columns = {name: {"name": name, "index": index, "type": find_type(name)} for index, name in names}
        sources[unique_id] = {"columns": columns}
    (folder / "catalog.json").write_text(json.dumps({"metadata": {}, "nodes": {}, "sources": sources}))


def run_diff(arguments):
    with redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
        main(["diff", *arguments, "--format=json"])
    return json.loads(output.getvalue())


def choose_options(case, folder):
    """Return some true facts of the job, as options. Each is given for half of the cases."""
    bits = zlib.crc32(case["id"].encode())
    options = []
    if bits & 1:
        options.append("--target=main")
    if bits & 2:
        options.append("--vars={}")
    if bits & 4:
        write_catalog(folder, case, RAW_TABLES, kind_of)
        options.append(f"--catalog={folder / 'catalog.json'}")
    return options


def changed_vars(case, projects=SCOPES):
    """Return the vars that have another value for the nodes of these projects."""
    changed = set()
    for project in projects:
        old, new = (visible_vars(case[version]["vars"], project) for version in ("old", "new"))
        changed.update(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    return changed


def has_unseen_var(case, form):
    """Return True if a var has changed whose old value need not be in this form of the state."""
    if FORMS[form][0] == "old_compiled" and is_var_lost_without_tables(case):
        return True
    return any(form == "parsed" or name.endswith("_unseen") for name in changed_vars(case))


def is_var_lost_without_tables(case):
    """Return True if a model's SQL shows a changed var once its parents are built, and not in an empty database."""
    old, new, built = (case["manifests"][name]["nodes"] for name in ("old_compiled", "new_compiled", "old_built"))
    return any(
        built[node].get("compiled_code") != old[node].get("compiled_code") == new[node].get("compiled_code")
        for node in old.keys() & new.keys() & built.keys()
        if node.startswith("model.") and names_changed_var(case, node)
    )


def differences(old, new):
    keys = ("status",) if old.get("status") != new["status"] else ("relation", "columns", "rows", "failures")
    found = [f"{key}: {old.get(key)} -> {new.get(key)}" for key in keys if old.get(key) != new.get(key)]
    return "; ".join([*found, new["why"]] if found and "why" in new else found)


def changed_nodes(case):
    """Each node that came out differently, and how. One below a failure never ran, so nothing is known of it."""
    changed = {}
    for old_run, new_run in RUNS:
        for unique_id, new in case["builds"][new_run].items():
            old = case["builds"][old_run].get(unique_id, {})
            if "blocked" not in (old.get("status"), new["status"]) and differences(old, new):
                changed.setdefault(unique_id, f"{new_run}: {differences(old, new)}")
    return changed


def statuses(case, unique_id, runs):
    """An ephemeral model runs only inside its readers, so it has their statuses."""
    manifest = case["manifests"]["new_parsed"]
    if unique_id in manifest["nodes"] and manifest["nodes"][unique_id]["config"]["materialized"] == "ephemeral":
        readers = manifest["child_map"][unique_id]
        return set().union(*(statuses(case, reader, runs) for reader in readers)) or {"blocked"}
    return {case["builds"][run][unique_id]["status"] for run in runs if unique_id in case["builds"].get(run, ())}


def break_statuses(case, item):
    """Return the statuses of a broken node in the runs that are said to fail."""
    unique_id = item["unique_id"]
    if item.get("kind") in ("refresh", "alter"):
        return statuses(case, unique_id, DEPLOYS)
    if deletes_old_rows(case, unique_id):
        return {"error"}
    return statuses(case, unique_id, ("new_fresh", *DEPLOYS))


def deletes_old_rows(case, unique_id):
    """Return True if only the old table has the key of a delete+insert model, so that every old row matches it."""
    config = case["manifests"]["new_parsed"]["nodes"].get(unique_id, {}).get("config", {})
    if config.get("incremental_strategy") != "delete+insert":
        return False
    fresh, deployed = (case["builds"][run].get(unique_id, {}).get("columns", ()) for run in ("new_fresh", "new_again"))
    leftovers = {column.split()[0] for column in deployed} - {column.split()[0] for column in fresh}
    return config["unique_key"] in leftovers


def faults(case, form, report):
    changed = changed_nodes(case)
    accounted_for = set(report["plan"]["build"])
    if has_unseen_var(case, form):
        accounted_for |= left_in_doubt(case, report)
        # A test builds nothing, so by design its var raises no doubt. It need run only if dbt selects it.
        for node in accounted_for.union(changed.keys() - report["selection"]).intersection(changed):
            if node.startswith("test.") and names_changed_var(case, node):
                del changed[node]
    found = [f"misses {node} ({how})" for node, how in changed.items() if node not in accounted_for]
    for node, impact in report["impact"]["nodes"].items():
        if impact["effect"] == "none" and _OTHER_CONTENT.search(changed.get(node, "")):
            found.append(f"no effect on {node} ({changed[node]})")
    for item in report["impact"]["broken"]:
        if not break_statuses(case, item) & {"error", "blocked"}:
            found.append(f"false break {item}")
    return found + false_var_changes(case, report)


def names_changed_var(case, unique_id):
    return any(name in case["manifests"]["new_parsed"]["nodes"][unique_id]["raw_code"] for name in changed_vars(case))


def left_in_doubt(case, report):
    """Return the nodes that dbt does not select, at or below one that is said to read a var of unknown old value."""
    if report["verdict"] not in ("unproved", "breaks"):
        return set()
    pending = [item["unique_id"] for item in report["impact"]["unchecked"] if item["kind"] == "var"]
    reached = set()
    while pending:
        reached.add(node := pending.pop())
        pending += case["manifests"]["new_parsed"]["child_map"].get(node, ())
    return reached - set(report["selection"])


def false_var_changes(case, report):
    found = []
    for change in report["changes"]:
        changed = changed_vars(case, [change["unique_id"].split(".")[1]])
        for reason in change["reasons"]:
            message = reason.get("cause", {}).get("message", "")
            if "has another value" in message and changed.isdisjoint(re.findall(r"\w+", message)):
                found.append(f"false change of a var in {change['unique_id']} ({message})")
    return found


def figures(case, report):
    """A plan of everything has no miss and a silent gate no false break, so these are counted too."""
    outcomes, tally = case["builds"]["new_fresh"], Counter(edits=1)
    errors = {node: outcome["why"] for node, outcome in outcomes.items() if outcome["status"] == "error"}
    broken = {item["unique_id"] for item in report["impact"]["broken"]}
    confirmed = {item["unique_id"] for item in report["impact"]["broken"] if "error" in break_statuses(case, item)}
    tally.update(breaks=len(broken), confirmed=len(confirmed))
    if any(map(_LOST_COLUMN.search, errors.values())):
        tally.update(lost=1, caught=bool(confirmed))
    if changed_vars(case) and changed_nodes(case):
        tally.update(var_edits=1, var_planned=set(changed_nodes(case)) <= set(report["plan"]["build"]))
    if not errors:
        models = {node for node in outcomes if node.startswith("model.")}
        tally["planned"] += len(models.intersection(report["plan"]["build"]))
        tally["selected"] += len(models.intersection(report["selection"]))
        tally["unselected"] += len(models.intersection(changed_nodes(case)).difference(report["selection"]))
        tally["changed"] += len(models.intersection(changed_nodes(case)))
    return tally


def dropped_relations(case):
    """What the old version built and the new one no longer has. A team drops these sooner or later."""
    kept = {node.get("relation_name") for node in case["manifests"]["new_parsed"]["nodes"].values()}
    built = (outcome["relation"].split() for outcome in case["builds"]["old_fresh"].values() if "relation" in outcome)
    return [f"{'view' if kind == 'view' else 'table'} if exists {name}" for kind, name in built if name not in kept]


def deploy_faults(case, deployed):
    """Where a deploy of just the plan differs from a build of everything. None if that build fails too."""
    keeps_rows = bool(case["builds"]["new_again"])
    expected = case["builds"]["new_again" if keeps_rows else "new_fresh"]
    expected = {node: outcome for node, outcome in expected.items() if node in deployed}
    if any(outcome["status"] != "built" for outcome in expected.values()):
        return None
    # An incremental model that is rightly left out lacks the rows that one more run would add.
    ignored = {"rows": None} if keeps_rows else {}
    found = {node: differences(outcome | ignored, deployed[node] | ignored) for node, outcome in expected.items()}
    return [f"the deploy leaves {node} wrong ({how})" for node, how in found.items() if how]
