"""Graphs made in memory, for sizes and names that no recorded project has."""

from typing import NamedTuple

from manifest_guard.engines.catalogue import CATALOGUE
from manifest_guard.manifest.entry import section_of
from manifest_guard.selection.graph import SelectionGraph


class Member(NamedTuple):
    section: str
    type: str
    parents: list
    enabled: bool = True
    is_empty: bool = False


class Synthetic:
    def __init__(self):
        self.metadata, self.nodes, self._entries = {"project_name": "shop"}, {}, {}

    def add(self, kind, name, folders=(), parents=(), package="shop", version=None):
        suffix = [f"v{version}"] if version else []
        key = ".".join([kind, package, name, *suffix])
        self.nodes[key] = Member(section_of(key), kind, list(parents))
        self._entries[key] = {
            "resource_type": kind,
            "name": name,
            "package_name": package,
            "source_name": "raw" if kind == "source" else None,
            "version": version,
            "fqn": [package, *folders, name, *suffix],
            "original_file_path": "/".join(["models", *folders, "_".join([name, *suffix]) + ".sql"]),
        }
        return key

    def entry(self, key):
        return self._entries[key]

    def graph(self, engine):
        return SelectionGraph(self, CATALOGUE[engine])
