"""Graphs made in memory, for sizes and names that no recorded project has."""

import io

import orjson

from manifest_guard.engines.catalogue import CATALOGUE
from manifest_guard.manifest.entry import section_of
from manifest_guard.manifest.index import ManifestIndex, Spool
from manifest_guard.manifest.reading.stream import read_batches
from manifest_guard.selection.graph import SelectionGraph


class Synthetic:
    """A manifest that holds only what selection reads."""

    def __init__(self):
        self.nodes = []
        self._sections = {}

    def add(self, kind, name, folders=(), parents=(), package="shop", version=None):
        suffix = [f"v{version}"] if version else []
        key = ".".join([kind, package, name, *suffix])
        self._sections.setdefault(section_of(key), {})[key] = {
            "resource_type": kind,
            "name": name,
            "package_name": package,
            "source_name": "raw" if kind == "source" else None,
            "version": version,
            "fqn": [package, *folders, name, *suffix],
            "original_file_path": "/".join(["models", *folders, "_".join([name, *suffix]) + ".sql"]),
            "raw_code": "select 1",
            "depends_on": {"nodes": list(parents)},
        }
        self.nodes.append(key)
        return key

    def entry(self, key):
        return self._sections[section_of(key)][key]

    def graph(self, engine):
        index = ManifestIndex({"project_name": "shop"}, Spool(io.BytesIO()))
        for batch in read_batches(io.BytesIO(orjson.dumps(self._sections)).read):
            index.feed(batch)
        return SelectionGraph(index, CATALOGUE[engine])
