"""The value of a `var` is in no parsed manifest, so an edit to it shows only once both sides are compiled."""

from collections.abc import Collection
from functools import cached_property

from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.sides import Node, inlining_nodes
from manifest_guard.commands.diff.traits import READS_VARIABLE, VARIABLE_CALL
from manifest_guard.manifest.entry import at, package_of
from manifest_guard.manifest.jinja import incremental_branches, pieces, tokens


class VariableReaders:
    """Finds the nodes whose SQL reads a var of which the two manifests do not show the value."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair

    @cached_property
    def models(self) -> list[str]:
        """The models and snapshots among them."""
        nodes = self._pair.local.nodes
        built = (key for key, node in nodes.items() if node.type in ("model", "snapshot") and node.enabled)
        return sorted(key for key in built if self._may_read(nodes[key]) and self.includes(key))

    @cached_property
    def inlining(self) -> list[str]:
        """The nodes whose SQL holds that of an ephemeral model among them."""
        return inlining_nodes(self.models, self._pair.local.nodes)

    def includes(self, unique_id: str) -> bool:
        state, entry = self._pair.state, self._pair.local.entry(unique_id)
        if entry.get("language") == "python":
            return False
        code = f"{entry['raw_code']} {at(entry, ('test_metadata', 'kwargs')) or ''}"
        if entry.get("compiled_code") and (unique_id not in state.nodes or state.entry(unique_id).get("compiled_code")):
            code = " ".join(incremental_branches(code))  # Compiled SQL shows all else.
        # What `config()` reads is rendered into the manifest, and is compared there.
        tags = [piece.text for piece in pieces(code) if piece.kind != "text" and not piece.text.startswith("config(")]
        if any(map(VARIABLE_CALL.search, tags)):
            return True
        called = (
            self._pair.macros.calls.named_by(list(map(tokens, tags)), package_of(unique_id)) if self._macros else ()
        )
        return any(key in self._macros for key in called)

    def _may_read(self, node: Node) -> bool:
        """Spare most nodes a reading of their code. v2 leaves many calls out of `depends_on`."""
        if node.traits & READS_VARIABLE or any(key in self._macros for key in node.macros):
            return True
        return bool(self._macros) and self._pair.writers[1].family == "v2"

    @cached_property
    def _macros(self) -> Collection[str]:
        """The macros that read a var, or call one that does. dbt's own are left out."""
        macros = self._pair.macros
        reading = [key for key, macro in macros.new.items() if "var" in macro.sql and VARIABLE_CALL.search(macro.sql)]
        own = [key for key in reading if not macros.is_built_in(key)]
        return macros.calls.callers(own).keys() if own else ()
