"""The value of a `var` is in no parsed manifest, so an edit to it shows only once both sides are compiled."""

from collections.abc import Collection
from functools import cached_property

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import at, hooks, package_of, text
from manifest_guard.manifest.index import READS_VARIABLE, VARIABLE_CALL, Node
from manifest_guard.manifest.jinja import incremental_branches, pieces, tokens
from manifest_guard.sql.side_effects import SideEffects
from manifest_guard.sql.templates.library import Library


class VariableReaders:
    """Finds the nodes whose SQL reads a var of which the two manifests do not show the value."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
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
            code = " ".join(incremental_branches(code))  # Compiled SQL shows all else.
        if unique_id.startswith(self._start_hooks):
            return self._reads(code, package) and not self._side_effects.is_harmless(code)
        return self._reads(code, package)

    def _reads(self, template: str, package: str) -> bool:
        # What `config()` reads is rendered into the manifest, and is compared there.
        tags = [each.text for each in pieces(template) if each.kind != "text" and not each.text.startswith("config(")]
        if any(map(VARIABLE_CALL.search, tags)):
            return True
        if not self._macros:
            return False
        return any(key in self._macros for key in self._pair.macros.calls.named_by(list(map(tokens, tags)), package))

    def _may_read(self, node: Node) -> bool:
        """Spare most nodes a reading of their code. v2 leaves many calls out of `depends_on`."""
        if node.traits & READS_VARIABLE or "var" in node.hook_sql or any(key in self._macros for key in node.macros):
            return True
        return bool(self._macros) and self._pair.writers[1].family == "v2"

    @cached_property
    def _side_effects(self) -> SideEffects:
        pair = self._pair
        return SideEffects(pair.local, Library(pair.local.macros, pair.macros.root, pair.adapter))

    @cached_property
    def _macros(self) -> Collection[str]:
        """The macros that read a var, or call one that does. dbt's own are left out."""
        macros = self._pair.macros
        reading = [key for key, macro in macros.new.items() if "var" in macro.sql and VARIABLE_CALL.search(macro.sql)]
        own = [key for key in reading if not macros.is_built_in(key)]
        return macros.calls.callers(own).keys() if own else ()
