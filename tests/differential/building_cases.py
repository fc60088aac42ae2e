"""A case: one graph's four manifests, cut out of its batch's, and what each build made of its nodes."""

import gzip
import json
import re
from pathlib import Path

_SECTIONS = ("nodes", "sources", "unit_tests", "macros", "parent_map", "child_map")


def graph_of(unique_id):
    found = re.search(r"[._](g\d\d)_", unique_id)
    return found and found[1]


def batch_file(job, batch, suffix):
    return Path(job["cache"]) / f"{job['warehouse']}-{job['seed']}-{job['graphs']}x{job['rounds']}-{batch}.{suffix}"


def read(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def sliced(graph, manifests, builds):
    """Each graph is judged alone, so that doubt about one cannot hide a miss in another."""

    def own(entries):
        return {unique_id: entry for unique_id, entry in entries.items() if graph_of(unique_id) == graph}

    built_in = {
        name: macro
        for manifest in manifests.values()
        for name, macro in manifest["macros"].items()
        if not graph_of(name)
    }
    cut = {}
    for name, manifest in manifests.items():
        cut[name] = manifest | {section: own(manifest[section]) for section in _SECTIONS}
        cut[name]["macros"] |= built_in
    return {"manifests": cut, "builds": {name: own(outcomes) for name, outcomes in builds.items()}}
