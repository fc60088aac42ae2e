"""Holding what `diff --skip-unaffected` says of a case against what dbt built."""

import io
import json
import re
from collections import Counter
from contextlib import redirect_stdout, suppress

from manifest_guard.cli import main

FORMS = {
    "compiled": ("old_compiled", "new_compiled"),
    "mixed": ("old_compiled", "new_parsed"),
    "parsed": ("old_parsed", "new_parsed"),
}
# Each version is built in an empty database, and again over the old version's if the graph keeps rows.
RUNS = (("old_fresh", "new_fresh"), ("old_again", "new_again"))
_LOST_COLUMN = re.compile(r"Referenced column|not have a column named|EXCLUDE list not found|column \S+ does not exist")


def forms_of(case):
    """A var's value is in no parsed manifest."""
    return list(FORMS) if case["old"]["vars"] == case["new"]["vars"] else ["compiled"]


def report_on(case, form, folder):
    for side, name in zip(("old", "new"), FORMS[form], strict=True):
        (folder / side).mkdir(parents=True, exist_ok=True)
        (folder / side / "manifest.json").write_text(json.dumps(case["manifests"][name]), encoding="utf-8")
    with redirect_stdout(io.StringIO()) as output, suppress(SystemExit):
        main(["diff", str(folder / "new"), f"--state={folder / 'old'}", "--skip-unaffected", "--format=json"])
    return json.loads(output.getvalue())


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


def statuses(case, unique_id):
    """An ephemeral model runs only inside its readers, so it has their statuses."""
    manifest = case["manifests"]["new_parsed"]
    if unique_id in manifest["nodes"] and manifest["nodes"][unique_id]["config"]["materialized"] == "ephemeral":
        return set().union(*(statuses(case, reader) for reader in manifest["child_map"][unique_id])) or {"blocked"}
    return {case["builds"][run][unique_id]["status"] for _, run in RUNS if unique_id in case["builds"][run]}


def faults(case, report):
    built = report["plan"]["build"]
    found = [f"misses {node} ({how})" for node, how in changed_nodes(case).items() if node not in built]
    for item in report["impact"]["broken"]:
        if not statuses(case, item["unique_id"]) & {"error", "blocked"}:
            found.append(f"false break {item}")
    return found


def figures(case, report):
    """A plan of everything has no miss and a silent gate no false break, so these are counted too."""
    outcomes, tally = case["builds"]["new_fresh"], Counter(edits=1)
    errors = {node: outcome["why"] for node, outcome in outcomes.items() if outcome["status"] == "error"}
    broken = {item["unique_id"] for item in report["impact"]["broken"]}
    confirmed = {node for node in broken if "error" in statuses(case, node)}
    tally.update(breaks=len(broken), confirmed=len(confirmed))
    if any(map(_LOST_COLUMN.search, errors.values())):
        tally.update(lost=1, caught=bool(confirmed))
    if not errors:
        models = {node for node in outcomes if node.startswith("model.")}
        tally["planned"] += len(models.intersection(report["plan"]["build"]))
        tally["selected"] += len(models.intersection(report["selection"]))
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
