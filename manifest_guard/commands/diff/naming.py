"""Naming nodes: for people, and in dbt's selection syntax."""

import re

from manifest_guard.commands.diff.sides import Side
from manifest_guard.manifest.entry import strings
from manifest_guard.words import shortened

_BY_OWN_METHOD = ("source", "exposure", "metric", "semantic_model", "saved_query")
# dbt splits a selector at spaces and commas, and a shell acts on much else. Its wildcard stands in for them.
_UNSAFE = re.compile(r"[^\w.-]")
_TEST_HASH = re.compile(r"\.[0-9a-f]{10}$")


def short_name(unique_id: str) -> str:
    return shortened(_TEST_HASH.sub("", unique_id.split(".", 2)[-1]), 70)


def selector_for(local: Side, unique_id: str) -> str:
    """A selector for one node that needs no quoting."""
    resource_type = local.nodes[unique_id].type
    if resource_type in _BY_OWN_METHOD:
        return f"{resource_type}:{_UNSAFE.sub('?', unique_id.partition('.')[2])}"
    return "fqn:" + _UNSAFE.sub("?", ".".join(strings(local.entry(unique_id).get("fqn"))))
