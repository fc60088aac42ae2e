"""The cases that the quick tests replay without dbt, taken from a long run's cache.

python -m tests.differential.building_sample CACHE [CASE_ID]...
"""

import argparse
import json
import lzma
import re
from pathlib import Path

from tests.differential.building_cases import read
from tests.differential.building_judge import changed_nodes, changed_vars
from tests.differential.building_project import PACKAGE

SAMPLE = Path(__file__).with_suffix(".json.xz")

# The sample has a case for each kind of edit, and one in which a model with each of these came out differently.
FEATURES = {
    "a star": r"_every\(",
    "a union": r"_stack\(",
    "an unpivot": r"_unpivot\(",
    "padding": r"_pad\(",
    "a query": r"_values\(",
    "a list from a macro": r"_(listed|sizes)\(",
    "dispatch": r"_bump",
    "the target": r"target\.name",
    "the environment": r"env_var",
}
# It also has one in which a changed var of each of these kinds had an effect.
VAR_KINDS = ("floor", "on", "off", "names", "steps", "parents", "unseen")


def read_sample():
    return json.loads(lzma.decompress(SAMPLE.read_bytes()))


def without_dbt_sql(case):
    """The compiled code of a built-in test, or of one with `where`, has dbt's own SQL. An error may quote it."""
    for manifest in case["manifests"].values():
        for node in manifest["nodes"].values():
            if "test_metadata" not in node:
                continue
            if node["config"].get("where") or not node["test_metadata"]["name"].endswith("_holds"):
                for key in ("compiled", "compiled_code", "extra_ctes", "extra_ctes_injected"):
                    node.pop(key, None)
    for outcomes in case["builds"].values():
        for outcome in outcomes.values():
            if "why" in outcome:
                outcome["why"] = outcome["why"].partition(" LINE ")[0]
    return case


def interest(case):
    """Greatest where some readers of the edit came out differently and others did not."""
    changed = set(changed_nodes(case))
    readers = {reader for node in changed for reader in case["manifests"]["new_parsed"]["child_map"][node]}
    return min(len(changed), len(readers - changed)), len(changed)


def calls_dbt_macro(case):
    """Return True if the compiled SQL may hold what one of dbt's cross-database macros wrote."""
    return any("dbt." in text for version in ("old", "new") for text in case[version]["files"].values())


def topics(case):
    """Return what the case is an example of."""
    found = list(case["edits"])
    nodes = case["manifests"]["new_parsed"]["nodes"]
    changed = [nodes[unique_id] for unique_id in changed_nodes(case) if unique_id in nodes]
    for feature, pattern in FEATURES.items():
        if any(re.search(pattern, node["raw_code"]) for node in changed):
            found.append(feature)
    for name in changed_vars(case):
        readers = [node for node in changed if name in node["raw_code"]]
        if readers and name.endswith(VAR_KINDS):
            found.append(f"the var {name.rpartition('_')[2]}")
        if any(node["package_name"] == PACKAGE for node in readers):
            found.append("a var in the package")
    return found


def cover_topics(cases):
    """Return few cases that have every topic between them. Each is the one with most topics that are still missing."""
    candidates = [(case, set(topics(case)), interest(case)) for case in cases]
    missing = set().union(*(own for _, own, _ in candidates))
    chosen = []
    while missing:
        case, own, _ = max(candidates, key=lambda candidate: (len(candidate[1] & missing), candidate[2]))
        chosen.append(case)
        missing -= own
    return chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("ids", nargs="*", help="cases to keep too, such as those that once showed a fault")
    options = parser.parse_args()
    named, candidates = [], []
    for path in sorted(options.cache.glob("*.json.gz")):
        for case in read(path):
            if case["id"] in options.ids:
                named.append(case)
            elif len(case["edits"]) == 1 and not calls_dbt_macro(case):
                candidates.append(case)
    cases = [without_dbt_sql(case) for case in (*named, *cover_topics(candidates))]
    SAMPLE.write_bytes(lzma.compress(json.dumps(cases).encode(), preset=9))
    print(f"{len(cases)} cases, {SAMPLE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
