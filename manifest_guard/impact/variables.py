"""Finding the nodes that read a `var`.

The value of a var is in no parsed manifest, so an edit to it shows only once both sides are compiled.
"""

from functools import cached_property

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import at, hooks, package_of, text
from manifest_guard.manifest.index import READS_VARIABLE, Node
from manifest_guard.manifest.jinja import find_incremental_branches, tokens
from manifest_guard.manifest.macros import query_tags, reads_input
from manifest_guard.sql.side_effects import SideEffects


class VariableReaders:
    """A finder of the nodes whose SQL reads a var of which the two manifests do not show the value."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._reading_macros = pair.macros.index.find_readers("var")
        self._start_hook_prefix = f"operation.{pair.macros.root}.{pair.macros.root}-on-run-start"

    @cached_property
    def models(self) -> list[str]:
        """The readers that make a relation: models and snapshots, and the project's `on-run-start` hooks."""
        found = []
        for unique_id, node in self._pair.local.nodes.items():
            is_built = node.type in ("model", "snapshot") or unique_id.startswith(self._start_hook_prefix)
            if node.enabled and is_built and self._is_worth_searching(node) and self.is_reader(unique_id):
                found.append(unique_id)
        return sorted(found)

    @cached_property
    def inlining_nodes(self) -> list[str]:
        """The nodes whose SQL holds that of an ephemeral model among `models`."""
        return self._pair.local.find_inlining_nodes(self.models)

    def is_reader(self, unique_id: str) -> bool:
        """Return True if this local node reads such a var in its query, or in a hook or header that may matter."""
        entry = self._pair.local.entry(unique_id)
        package = package_of(unique_id)
        # dbt keeps a hook unrendered, also in a compiled manifest.
        templates = [text(sql) for name in ("pre-hook", "post-hook") for sql, _ in hooks(entry["config"].get(name))]
        templates.append(text(entry["config"].get("sql_header")))
        if any(self._does_hook_read_variable(template, package) for template in templates):
            return True
        if entry.get("language") == "python":
            return False

        code = f"{entry['raw_code']} {at(entry, ('test_metadata', 'kwargs')) or ''}"
        if entry.get("compiled_code") and self._is_new_or_compiled_in_state(unique_id):
            code = " ".join(find_incremental_branches(code))  # Compiled SQL shows all else.
        if unique_id.startswith(self._start_hook_prefix):
            return self._does_hook_read_variable(code, package)
        return self._reads_variable(code, package)

    def _is_new_or_compiled_in_state(self, unique_id: str) -> bool:
        state = self._pair.state
        return unique_id not in state.nodes or bool(state.entry(unique_id).get("compiled_code"))

    def _does_hook_read_variable(self, template: str, package: str) -> bool:
        """Return True if a hook reads a var, and is not one that is known to be harmless."""
        return self._reads_variable(template, package) and not self._side_effects.is_harmless(template)

    def _reads_variable(self, template: str, package: str) -> bool:
        """Return True if a template of this package reads a var outside `config()`, itself or through a macro."""
        # What `config()` reads is rendered into the manifest, and is compared there.
        tags = query_tags(template)
        if any(reads_input(tag, "var") for tag in tags):
            return True
        if not self._reading_macros:
            return False
        called = self._pair.macros.index.resolve_words([tokens(tag) for tag in tags], package)
        return any(macro_id in self._reading_macros for macro_id in called)

    def _is_worth_searching(self, node: Node) -> bool:
        """Return False if the index alone shows that the node reads no var, which spares most nodes a search."""
        if node.traits & READS_VARIABLE or "var" in node.hook_sql:
            return True
        if any(macro_id in self._reading_macros for macro_id in node.macros):
            return True
        # v2 leaves many calls out of `depends_on`.
        local_writer = self._pair.writers[1]
        return bool(self._reading_macros) and local_writer.family == "v2"

    @cached_property
    def _side_effects(self) -> SideEffects:
        return SideEffects(self._pair.local, self._pair.macros.index)
