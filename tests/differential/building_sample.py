"""The cases that the quick tests replay without dbt, taken from a long run's cache.

python -m tests.differential.building_sample CACHE [CASE_ID]...
"""

import argparse
import json
import lzma
from pathlib import Path

from tests.differential.building_cases import read
from tests.differential.building_judge import changed_nodes

SAMPLE = Path(__file__).with_suffix(".json.xz")


def read_sample():
    return json.loads(lzma.decompress(SAMPLE.read_bytes()))


def without_dbt_sql(case):
    """A built-in test's compiled code is dbt's own SQL, and an error message may quote it."""
    for manifest in case["manifests"].values():
        for node in manifest["nodes"].values():
            if "test_metadata" in node and not node["test_metadata"]["name"].endswith("_holds"):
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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("ids", nargs="*", help="cases to keep too, such as those that once showed a fault")
    options = parser.parse_args()
    named, best = [], {}
    for path in sorted(options.cache.glob("*.json.gz")):
        for case in read(path):
            if case["id"] in options.ids:
                named.append(case)
            elif len(case["edits"]) == 1:
                kind = case["edits"][0]
                best[kind] = max(best.get(kind, case), case, key=interest)
    cases = [without_dbt_sql(case) for case in (*named, *best.values())]
    SAMPLE.write_bytes(lzma.compress(json.dumps(cases).encode(), preset=9))
    print(f"{len(cases)} cases, {SAMPLE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
