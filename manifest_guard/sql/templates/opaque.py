"""Replaces a loop or a macro call that cannot be followed by a placeholder, and spoils what it may have changed.

The placeholder is a digest of the code, of the macros that it may call and of the values that it is given. So it is the
same in two manifests only if the code must do the same in both, given the same parents.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from manifest_guard.manifest.entry import RawEntry, digest_readable_parts
from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql import placeholders
from manifest_guard.sql.templates.outlines import LoopOutline
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import MUTATORS, OpaqueError, Unknown, Variables

# Jinja that changes a container, or an attribute of a namespace.
_CHANGES_VALUE = re.compile(rf"\.\s*(?:{'|'.join(sorted(MUTATORS))})\s*\(|\bset\s+\w+\.\w")


class OpaqueParts:
    """A maker of placeholders for the parts of one node's template that cannot be followed."""

    def __init__(self, run: Pass, macros: MacroIndex, entry: RawEntry | None) -> None:
        self._run = run
        self._macros = macros
        self._entry = entry

    def skip_call(self, macro_id: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Unknown:
        """Return the result of a macro that could not be followed to its end."""
        result = self._run.make_opaque(self._describe_macros([macro_id]), arguments, keywords)
        if self._may_change_arguments([macro_id]):
            self._run.spoil((*arguments, *keywords.values()), result)
        return result

    def skip_loop(self, items: Unknown, loop: LoopOutline, values: Sequence[Any]) -> str:
        """Return the text of a loop whose items are not known. `values` are those of its free names."""
        if loop.returns:
            raise OpaqueError
        run = self._run
        macro_ids = self._macros.find_namesakes(loop.outline.names)
        reads_var = placeholders.VAR_MARK if "var" in loop.outline.names else ""
        result = run.make_opaque(items, loop.outline.digest, self._describe_macros(macro_ids), reads_var, values)

        paths = list(loop.changed)
        by_name = dict(zip(loop.free_names, values, strict=True))
        # What the loop changes under a name of its own may be anything that it has given such a name.
        changes_own_name = any(not isinstance(by_name.get(path[0]), list | dict | set | Variables) for path in paths)
        if changes_own_name or self._may_change_arguments(macro_ids):
            paths += loop.passed
        for name, *attributes in paths:
            value = by_name.get(name)
            if isinstance(value, Variables) and attributes:
                before = value.values.get(attributes[0])
                value.values[attributes[0]] = run.derive("after", result, attributes)
                value = before
            run.spoil(value, result)
        return loop.shape.format(result)

    def _describe_macros(self, macro_ids: Collection[str]) -> list[object]:
        """Return all that decides what these macros do, beside their arguments and the node's parents."""
        summaries = [self._macros.summarise(macro_id) for macro_id in macro_ids]
        inputs = {template_input for summary in summaries for template_input in summary.inputs}
        description: list[object] = [summary.digest for summary in summaries]
        if "own entry" in inputs and self._entry:
            description.append(digest_readable_parts(self._entry))
        if "var" in inputs:
            description.append(placeholders.VAR_MARK)
        return description

    def _may_change_arguments(self, macro_ids: Collection[str]) -> bool:
        return bool(macro_ids) and bool(_CHANGES_VALUE.search(self._macros.may_run_text("", macro_ids)))
