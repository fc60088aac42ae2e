"""Holding what `diff` says of an edit against what became of its deploy, and of the refresh that it advises."""

import shutil
import subprocess
import zlib
from collections import Counter

from tests.differential.building_judge import run_diff, write_catalog, write_manifest
from tests.differential.building_project import write_project
from tests.differential.deploying_graphs import RAW_TABLES, type_of

REFRESH_LISTS = ("full_refresh", "seed_refresh")


def commit(repository, *steps):
    settings = ("user.name=Test", "user.email=test@example.com", "commit.gpgsign=false", "maintenance.auto=false")
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    for step in (*steps, ["add", "."], ["commit", "--message=Edit"]):
        subprocess.run([*git, *step], cwd=repository, check=True, capture_output=True)


def write_case(case, folder, built_in):
    """Write the edited project and the state into `folder`, and return the arguments of `diff`.

    Half of the states are from a build, half of the cases have a catalog of their sources, and half of the edits to a
    seed are a branch in git. `built_in` are dbt's own macros, whose SQL is in no case.
    """
    bits = zlib.crc32(case["id"].encode())
    repository, state = folder / "repository", folder / "state"
    project, connection = repository / "shop", {"type": case["id"].partition("-")[0]}
    arguments = [str(project / "target"), f"--state={state}", f"--project-dir={project}"]
    has_base = bits & 1 and any(name.startswith("seed") for name in case["edits"])
    for place in (repository, state):
        shutil.rmtree(place, ignore_errors=True)
    if has_base:
        write_project(project, [case["old"]], connection)
        commit(repository, ["init", "--initial-branch=main"])
    write_project(project, [case["new"]], connection)
    if has_base:
        commit(repository, ["switch", "--create", "edit"])
        (repository / ".git/info").mkdir(exist_ok=True)
        (repository / ".git/info/exclude").write_text("target/\n")
        arguments.append("--base=main")
    for place, name in ((state, "old_built" if bits & 2 else "old_parsed"), (project / "target", "new_parsed")):
        write_manifest(place, case["manifests"][name], built_in)
    if bits & 4:
        write_catalog(state, case, RAW_TABLES, type_of)
    return arguments


def report_on(case, folder, built_in):
    return run_diff(write_case(case, folder, built_in))


def node_of(case, unique_id):
    return case["manifests"]["new_parsed"]["nodes"][unique_id]


def ancestors(case, unique_id):
    parents = [each for each in case["manifests"]["new_parsed"]["parent_map"][unique_id] if "source." not in each]
    return set(parents).union(*(ancestors(case, parent) for parent in parents))


def is_never_refreshed(case, unique_id):
    node = node_of(case, unique_id)
    return node["resource_type"] == "snapshot" or node["config"].get("full_refresh") is False


def errors(outcomes):
    return {unique_id: outcome["why"] for unique_id, outcome in outcomes.items() if outcome["status"] == "error"}


def misplaced_values(case, unique_id, deployed):
    """Say where this deployed relation has the values of one column in another, if it does."""

    def origins(run):
        return case["builds"][run].get(unique_id, {}).get("origins", {})

    fresh, found = origins("new_fresh"), deployed.get("origins", {})
    for column, own in found.items():
        expected = {*origins("old_fresh").get(column, ()), *fresh.get(column, ()), column}
        for stray in sorted(set(own) - expected):
            if any(stray in others for others in fresh.values()):
                return f"It has the values of {stray} in {column}."
    # A seed that is loaded by position takes a renamed column's values under the old name.
    if unique_id.startswith("seed.") and found and (lacking := sorted(fresh.keys() - found.keys())):
        return f"It has the values of {lacking[0]} in a column of another name."
    return None


def deploy_failures(case, outcomes):
    """Return why each node of a deploy failed: by an error, by misplaced values, or by losing its old rows."""
    found = errors(outcomes)
    for unique_id, outcome in outcomes.items():
        if misplaced := misplaced_values(case, unique_id, outcome):
            found[unique_id] = misplaced
        # A key that only the old table has matches every row of it. CI's table lacks the key, so a second run fails.
        old = case["builds"]["old_fresh"].get(unique_id, {})
        if unique_id in errors(case["builds"]["new_again"]) and outcome.get("count", 1e9) < old.get("count", 0):
            found[unique_id] = "Its old rows were deleted."
    return found


def failures(case):
    """Return the failures of each run that had any. An edit with none is sound."""
    builds = case["builds"]
    runs = {
        "the fresh build": errors(builds["new_fresh"]),
        "the second run": errors(builds["new_again"]),
        "the deploy": deploy_failures(case, builds["deploy"]),
    }
    return {run: found for run, found in runs.items() if found}


def described(found):
    return "; ".join(f"{unique_id}: {why}" for unique_id, why in found.items())


def refreshed_nodes(report):
    return [unique_id for name in REFRESH_LISTS for unique_id in report["plan"][name]]


def faults(case, report):
    failed, verdict, found = failures(case), report["verdict"], []
    if failed and verdict not in ("breaks", "unproved"):
        run = list(failed)[-1]
        found.append(f"miss: the verdict is {verdict}, but {run} fails ({described(failed[run])})")
    if not failed and verdict == "breaks":
        found.append(f"false break: {report['impact']['broken']}")
    for unique_id in refreshed_nodes(report):
        if is_never_refreshed(case, unique_id):
            found.append(f"forbidden refresh: {unique_id}")
    return found


def promises_a_cure(case, report):
    """Return True if the report says that its refresh is all that the deploy needs, and CI does not refute that."""
    kinds = {item["kind"] for item in report["impact"]["broken"]}
    if failures(case).keys() - {"the deploy"}:
        return False
    return kinds == {"refresh"} or bool(not kinds and report["plan"]["refresh_commands"])


def holds_history(case, unique_id, report, relations):
    """Return True for a snapshot, or a kept table that was not refreshed and is not as a fresh build makes it."""
    node = node_of(case, unique_id)
    if node["resource_type"] == "snapshot":
        return True
    is_kept = node["config"]["materialized"] == "incremental" or is_never_refreshed(case, unique_id)
    is_stale = is_kept and relations[unique_id] != case["builds"]["new_fresh"][unique_id]
    return is_stale and unique_id not in refreshed_nodes(report)


def refresh_difference(case, unique_id, report, relations):
    """Say how a refreshed relation differs from a build from scratch. Return None if the two cannot be compared."""
    found, fresh = relations[unique_id], case["builds"]["new_fresh"][unique_id]
    if found["status"] == "error":
        return found["why"]
    history = [each for each in ancestors(case, unique_id) if holds_history(case, each, report, relations)]
    if history:
        # History explains other rows and leftover columns. It explains a missing one only if no refresh could add it.
        lacking = sorted(fresh["origins"].keys() - found["origins"].keys())
        is_explained = any(node_of(case, each)["config"].get("full_refresh") is False for each in history)
        return f"It lacks {', '.join(lacking)}." if lacking and not is_explained else None
    return "; ".join(
        f"{key}: {found[key]}, not {fresh[key]}" for key in ("columns", "rows") if found[key] != fresh[key]
    )


def refresh_faults(case, report, runs):
    """Return the faults of a refresh that was run over the old database, and its figures."""
    commands, tally = report["plan"]["refresh_commands"], Counter(refreshes=1)
    failed = {"a command": errors(runs["commands"]), "the deploy": deploy_failures(case, runs["deploy"])}
    if not report["impact"]["broken"]:
        # A doubt may come true at or below a table that no refresh can touch.
        for found in failed.values():
            for unique_id in list(found):
                if any(is_never_refreshed(case, each) for each in {unique_id, *ancestors(case, unique_id)}):
                    del found[unique_id]
                    tally["incurable"] = 1
    found = [f"no cure: with {commands}, {run} fails ({described(why)})" for run, why in failed.items() if why]
    for unique_id in refreshed_nodes(report):
        difference = refresh_difference(case, unique_id, report, runs["refreshed"])
        tally["left_out" if difference is None else "compared"] += 1
        if difference and not (errors(runs["commands"]) or tally["incurable"]):
            found.append(f"wrong refresh: after {commands}, {unique_id} differs ({difference})")
    return found, tally


def figures(case, report):
    """A tool that doubts every edit has no fault, so the doubts are counted too."""
    failed, verdict = failures(case), report["verdict"]
    group = "failing" if "the deploy" in failed else "unsound" if failed else "sound"
    tally = Counter({"edits": 1, group: 1, f"{group} {verdict}": 1})
    if group == "failing" and "the fresh build" not in failed:
        tally.update(["passing CI", f"passing CI {verdict}"])
    return tally
