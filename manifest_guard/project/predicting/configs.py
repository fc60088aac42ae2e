"""The value that prevails for a config of one entry, and whether the entry is enabled."""

import re
from collections.abc import Sequence
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.writing import as_list, disables_unit_tests_with_their_model
from manifest_guard.manifest.jinja import tags
from manifest_guard.project.predicting.literals import UNKNOWN, literal
from manifest_guard.project.predicting.resources import Declared, Resources
from manifest_guard.project.tracing.precedence import settings
from manifest_guard.project.tracing.properties import Resource
from manifest_guard.project.tracing.workspace import Workspace, once
from manifest_guard.project.tracing.written import Written

_GATHERED = ("column_types", "grants")
_MAY_UNPACK = re.compile(r"\*\*|config\s*\(\s*[\w.]+\s*[()\[]")


def config_value(workspace: Workspace, resource: Resource, key: str) -> Any:
    """None if nothing sets it, and UNKNOWN if only Jinja can tell."""
    levels = []
    for setting in settings(workspace, resource, key):
        if setting.beside_config:
            continue  # v1 checks those that it takes from there
        value = _literal(workspace, setting.value)
        if not setting.final or value == UNKNOWN:
            return UNKNOWN
        levels.append(value)
        if key not in _GATHERED:
            break
    if _may_be_set_unseen(workspace, resource, key):
        return UNKNOWN
    return _gathered(key, levels[::-1]) if levels[1:] else next(iter(levels), None)


def is_enabled(workspace: Workspace, resources: Resources, declared: Declared, writer: Engine) -> bool | None:
    """None if only Jinja can tell. A data test stays among the nodes even when its model is disabled."""
    answers = [_is_enabled_itself(workspace, declared)]
    if declared.resource.kind == "unit_test" and disables_unit_tests_with_their_model(writer):
        models = [_is_enabled_itself(workspace, each) for each in resources.named("model", declared.resource.fqn[-2])]
        answers.append(True if True in models or not models else None if None in models else False)
    return False if False in answers else None if None in answers else True


@once
def _is_enabled_itself(workspace: Workspace, declared: Declared) -> bool | None:
    value = config_value(workspace, declared.resource, "enabled")
    return True if value is None else value if isinstance(value, bool) else None


@once
def _literal(_: Workspace, value: Written) -> Any:
    return literal(value)


def _gathered(key: str, levels: Sequence[Any]) -> Any:
    """`levels` starts with the widest."""
    if not all(isinstance(level, dict) for level in levels):
        return UNKNOWN
    merged: dict[str, Any] = {}
    for name, value in (pair for level in levels for pair in level.items()):
        if key == "grants" and name.startswith("+"):
            merged[name.lstrip("+")] = as_list(merged.get(name.lstrip("+"), [])) + as_list(value)
        else:
            merged[name] = value
    return merged


def _may_be_set_unseen(workspace: Workspace, resource: Resource, key: str) -> bool:
    """Whether the entry's code unpacks a mapping into `config()`, or hands the key to a macro."""
    if not resource.path.endswith(".sql"):
        return False
    file = workspace.file(workspace.path(resource.package, resource.path))
    if key not in file.text and not _MAY_UNPACK.search(file.text):
        return False
    calls = workspace.calls(file.name)
    if any(call.unpacked for call in calls):
        return True
    if any(key in call.arguments for call in calls):
        return False
    argument = re.compile(rf"""[(,{{]\s*(?:{re.escape(key)}\s*=(?!=)|['"]{re.escape(key)}['"]\s*:)""")
    others = (tag for _, tag in tags(file.text) if tag[0][0] != "config")
    return any(argument.search(file.text, tag[0].start(), tag[-1].end()) for tag in others)
