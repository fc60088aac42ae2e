"""Replaces a loop or a macro call that cannot be followed by a placeholder, and spoils what it may have changed.

The placeholder is a digest of the code, of the macros that it may call and of the values that it is given. So it is the
same in two manifests only if the code must do the same in both, given the same parents.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from jinja2 import Undefined
from jinja2.runtime import Macro
from jinja2.utils import missing as no_object

from manifest_guard.manifest.entry import mapping
from manifest_guard.sql import placeholders
from manifest_guard.sql.templates.entries import Project
from manifest_guard.sql.templates.outlines import LoopOutline
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.syntax import CHANGES_VALUES
from manifest_guard.sql.templates.values import (
    MISSING,
    MUTATORS,
    ContextObject,
    Method,
    OpaqueError,
    Unknown,
    Variables,
    may_be_undefined,
)

_MUTATOR = "|".join(sorted(MUTATORS))
# Jinja that changes a container, or an attribute of a namespace.
_CHANGES_VALUE = re.compile(rf"""\.\s*(?:{_MUTATOR})\b|\[\s*['"](?:{_MUTATOR})['"]|\bset\s+\w+\.\w""")
# Jinja that reads a var and changes it at once, or gives it a name under which it may.
_VAR_READ = r"""var\s*\(\s*['"](?P<var>[^'"]+)['"]"""
_CHANGED_VAR = re.compile(rf"\b{_VAR_READ}[^()]{{0,200}}\)\s*\.\s*(?:{_MUTATOR})\b")
_NAMED_VAR = re.compile(rf"\bset\s+(?P<name>\w+)\s*=\s*{_VAR_READ}")
# Jinja that picks a macro by a name which it does not write out.
_CALLS_BY_NAME = re.compile(
    r"""\]\s*\(|\bcontext\s*(?:\[|\.\s*get\b)|\bdispatch\s*\((?!\s*(?:macro_name\s*=\s*)?['"]\w+['"]\s*[,)])"""
)


class OpaqueParts:
    """A maker of placeholders for the parts of one node's template that cannot be followed."""

    def __init__(self, run: Pass, project: Project) -> None:
        self._run = run
        self._project = project
        self._macros = project.macros

    def skip_call(self, macro_id: str, arguments: Sequence[Any], keywords: dict[str, Any]) -> Unknown:
        """Return the result of a macro that could not be followed to its end."""
        result = self._run.make_opaque(self.describe_macros([macro_id]), arguments, keywords)
        given = (*arguments, *keywords.values())
        self._run.spoil([value for value in given if _is_changed_by_use(value)], result)
        if self._may_change_arguments([macro_id]):
            self._run.spoil(given, result)
            self._spoil_vars(self._list_changed_vars([macro_id]), result)
        return replace(result, part_of=given)

    def skip_missing(self, missing: Undefined, *keys: Any) -> Unknown:
        """Return what stands for a name that we lack and the template uses, since another dbt may know it."""
        names = [name for name in (missing._undefined_name, *keys) if isinstance(name, str)]
        holder = None if missing._undefined_obj is no_object else missing._undefined_obj
        return self._run.make_opaque(holder, names, keys, self.describe_macros(self._macros.find_namesakes(names)))

    def note_undefined_call(self, missing: Undefined) -> None:
        """Record the call of a bare name that we lack, or of one in a package."""
        holder = missing._undefined_obj
        if holder is no_object:
            self._run.undefined_calls.add(str(missing._undefined_name))
        elif isinstance(holder, ContextObject) and holder.identity in self._macros.packages:
            self._run.undefined_calls.add(f"{holder.identity}.{missing._undefined_name}")

    def skip_any_member(self, holder: ContextObject, name: Any) -> Unknown:
        """Return what stands for a member of a package, or of the like, whose name is not known."""
        return self._run.make_opaque(holder, name, self._project.digest_of_all_macros)

    def skip_loop(self, items: Unknown, loop: LoopOutline, values: Sequence[Any]) -> str:
        """Return the text of a loop whose items are not known. `values` are those of its free names."""
        if loop.returns:
            raise OpaqueError
        run = self._run
        names = loop.outline.names
        macro_ids = self._macros.find_namesakes(names)
        description = self.describe_macros(macro_ids)
        if "var" in names:
            description.append(placeholders.VAR_MARK)
        if loop.calls_by_name:
            description.append(self._project.digest_of_all_macros)
        result = run.make_opaque(items, loop.outline.digest, description, values)

        by_name = dict(zip(loop.free_names, values, strict=True))
        paths = list(loop.changed)
        if loop.changes_own_name or self._may_change_arguments(macro_ids):
            paths += loop.passed
            run.spoil(items, result)
            self._spoil_vars(self._list_changed_vars(macro_ids), result)
        if ("var",) in paths:
            self._spoil_vars(names, result)
        for name, *attributes in dict.fromkeys(paths):
            value = by_name.get(name)
            if isinstance(value, Variables) and attributes:
                before = run.read_variable(value, attributes[0])
                is_unset = before is MISSING or may_be_undefined(before)
                after = run.derive("after", result, attributes)
                value.values[attributes[0]] = replace(after, may_be_undefined=is_unset, part_of=values)
                value = before
            run.spoil(value, result)
        run.spoil([value for value in values if _is_changed_by_use(value)], result)
        return loop.shape.format(result)

    def describe_macros(self, macro_ids: Collection[str]) -> list[object]:
        """Return all that decides what these macros do, beside their arguments and the node's parents."""
        summaries = [self._macros.summarise(macro_id) for macro_id in macro_ids]
        inputs = {template_input for summary in summaries for template_input in summary.inputs}
        description: list[object] = [summary.digest for summary in summaries]
        if "own entry" in inputs:
            description.append(self._run.notes.entry_digest)
        if "graph" in inputs and self._may_read_graph(macro_ids):
            description.append(self._project.describe_graph(self._run))
        if "var" in inputs:
            description.append(placeholders.VAR_MARK)
        if self._may_run(_CALLS_BY_NAME, macro_ids):
            description.append(self._project.digest_of_all_macros)
        return description

    def _may_read_graph(self, macro_ids: Collection[str]) -> bool:
        """Return True if these macros read `graph`, with their calls resolved as dbt does.

        Nearly every change alters the graph, so a mere namesake in another package must not count. A hook has no graph.
        """
        readers = self._macros.find_readers("graph")
        return not self._run.notes.gives_up_at_opaque and any(macro_id in readers for macro_id in macro_ids)

    def _list_changed_vars(self, macro_ids: Collection[str]) -> list[str]:
        """Return the vars whose list or mapping these macros plainly change."""
        text = self._macros.may_run_text("", macro_ids)
        names = [match["var"] for match in _CHANGED_VAR.finditer(text)]
        for match in _NAMED_VAR.finditer(text):
            if re.search(rf"\b{match['name']}\s*\.\s*(?:{_MUTATOR})\b", text):
                names.append(match["var"])
        return names

    def _spoil_vars(self, names: Collection[str], cause: Unknown) -> None:
        """Spoil the values of these vars. dbt hands out the same list each time that one is read."""
        facts = self._project.facts
        scopes = [facts.given_vars]
        for variables in facts.config.variables.values():
            scopes += [variables, *map(mapping, variables.values())]
        self._run.spoil([scope[name] for scope in scopes for name in names if name in scope], cause)

    def _may_change_arguments(self, macro_ids: Collection[str]) -> bool:
        return self._may_run(_CHANGES_VALUE, macro_ids)

    def _may_run(self, jinja: re.Pattern[str], macro_ids: Collection[str]) -> bool:
        """Return True if these macros, or any that they may call, hold such Jinja."""
        return bool(macro_ids) and bool(jinja.search(self._macros.may_run_text("", macro_ids)))


def read_caller(arguments: Sequence[Any], keywords: dict[str, Any]) -> Sequence[Any]:
    """Return the arguments of an opaque call with the text of its `call` block, which is taken from the keywords.

    Raise OpaqueError if the block changes a value, since it is not known how often it is run.
    """
    caller = keywords.pop("caller", None)
    if not isinstance(caller, Macro):
        return (*arguments, caller)
    if getattr(caller, CHANGES_VALUES, False):
        raise OpaqueError
    return (*arguments, caller())


def _is_changed_by_use(value: Any) -> bool:
    """Return True for an iterator, which is used up, and for a method that changes the value to which it is bound."""
    return isinstance(value, Iterator) or (isinstance(value, Method) and value.is_mutator)
