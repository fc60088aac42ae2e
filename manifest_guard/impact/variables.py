"""The value of a `var` is in no parsed manifest, so an edit to it shows only once both sides are compiled."""

from functools import cached_property

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import at, hooks, package_of, text
from manifest_guard.manifest.index import READS_VARIABLE, Node
from manifest_guard.manifest.jinja import find_incremental_branches, tokens
from manifest_guard.manifest.macros import query_tags, reads_input
from manifest_guard.sql.side_effects import SideEffects


class VariableReaders:
    """Finds the nodes whose SQL reads a var of which the two manifests do not show the value."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._macros = pair.macros.index.find_readers("var")
        self._start_hooks = f"operation.{pair.macros.root}.{pair.macros.root}-on-run-start"

    @cached_property
    def models(self) -> list[str]:
        """Those among them that make a relation: models and snapshots, and the project's `on-run-start` hooks."""
        found = []
        for key, node in self._pair.local.nodes.items():
            is_built = node.type in ("model", "snapshot") or key.startswith(self._start_hooks)
            if node.enabled and is_built and self._may_read(node) and self.includes(key):
                found.append(key)
        return sorted(found)

    @cached_property
    def inlining(self) -> list[str]:
        """The nodes whose SQL holds that of an ephemeral model among them."""
        return self._pair.local.find_inlining_nodes(self.models)

    def includes(self, unique_id: str) -> bool:
        state, entry = self._pair.state, self._pair.local.entry(unique_id)
        package = package_of(unique_id)
        # dbt keeps a hook unrendered, also in a compiled manifest.
        written = [text(sql) for key in ("pre-hook", "post-hook") for sql, _ in hooks(entry["config"].get(key))]
        written.append(text(entry["config"].get("sql_header")))
        if any(self._reads(hook, package) and not self._side_effects.is_harmless(hook) for hook in written):
            return True
        if entry.get("language") == "python":
            return False
        code = f"{entry['raw_code']} {at(entry, ('test_metadata', 'kwargs')) or ''}"
        if entry.get("compiled_code") and (unique_id not in state.nodes or state.entry(unique_id).get("compiled_code")):
            code = " ".join(find_incremental_branches(code))  # Compiled SQL shows all else.
        if unique_id.startswith(self._start_hooks):
            return self._reads(code, package) and not self._side_effects.is_harmless(code)
        return self._reads(code, package)

    def _reads(self, template: str, package: str) -> bool:
        # What `config()` reads is rendered into the manifest, and is compared there.
        tags = query_tags(template)
        if any(reads_input(tag, "var") for tag in tags):
            return True
        if not self._macros:
            return False
        return any(
            key in self._macros for key in self._pair.macros.index.resolve_words(list(map(tokens, tags)), package)
        )

    def _may_read(self, node: Node) -> bool:
        """Spare most nodes a reading of their code. v2 leaves many calls out of `depends_on`."""
        if node.traits & READS_VARIABLE or "var" in node.hook_sql or any(key in self._macros for key in node.macros):
            return True
        return bool(self._macros) and self._pair.writers[1].family == "v2"

    @cached_property
    def _side_effects(self) -> SideEffects:
        pair = self._pair
        return SideEffects(pair.local, pair.macros.index)
