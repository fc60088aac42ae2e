"""Finding the nodes that read a `var`, and whether its value has changed.

The value of a var is in no parsed manifest. Its new value is in the project's files, and its old one shows only in the
state's compiled SQL.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from manifest_guard.changes.pair import Pair
from manifest_guard.changes.sql_projects import SqlProjects
from manifest_guard.manifest.entry import RawEntry, at, hooks, mapping, package_of, text
from manifest_guard.manifest.index import READS_VARIABLE, Node
from manifest_guard.manifest.jinja import find_incremental_branches, tokens
from manifest_guard.manifest.macros import MacroIndex, query_tags, reads_input
from manifest_guard.sql.compiled_vars import VarEvidence, compare_with_compiled
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.placeholders import depends_on_var
from manifest_guard.sql.relations import UnreadableError

_SAME = VarEvidence(is_same=True)


class VarChange(NamedTuple):
    """A node that the vars at hand render to other SQL than the state has compiled."""

    names: Sequence[str]
    """The vars that have another value, or among which one has."""
    old_sql: str
    new_sql: str
    is_certain: bool
    """False if dbt may be given `--vars` that we were not, so that it may never run the new SQL."""


class VariableReaders:
    """A finder of the nodes whose SQL reads a var that has changed, or of which the old value is not known."""

    def __init__(self, pair: Pair, projects: SqlProjects) -> None:
        self._pair = pair
        self._projects = projects
        self._start_hook_prefix = f"operation.{pair.macros.root}.{pair.macros.root}-on-run-start"
        self._evidence: dict[str, VarEvidence] = {}

    @cached_property
    def changed(self) -> dict[str, VarChange]:
        """The models, snapshots and tests whose compiled SQL in the state shows another value of a var."""
        found: dict[str, VarChange] = {}
        if not self._projects.options.runs_jinja:
            return found
        for unique_id, node in self._pair.local.nodes.items():
            old = self._pair.state.nodes.get(unique_id)
            if not old or not old.is_compiled or not node.enabled or node.type not in ("model", "snapshot", "test"):
                continue
            if self._is_worth_searching(old) and (evidence := self._weigh_query(unique_id)).changed:
                found[unique_id] = self._describe_change(unique_id, evidence)
        return found

    @cached_property
    def models(self) -> list[str]:
        """The readers of a var whose old value is not known: models, snapshots and `on-run-start` hooks."""
        found = []
        for unique_id, node in self._pair.local.nodes.items():
            is_built = node.type in ("model", "snapshot") or unique_id.startswith(self._start_hook_prefix)
            if not node.enabled or not is_built:
                continue
            old = self._pair.state.nodes.get(unique_id, node)
            may_read = self._is_worth_searching(node) or (old is not node and self._is_worth_searching(old))
            if may_read and self.is_reader(unique_id):
                found.append(unique_id)
        return sorted(found)

    @cached_property
    def inlining_nodes(self) -> list[str]:
        """The nodes whose SQL holds that of an ephemeral model among `models`."""
        return self._pair.local.find_inlining_nodes(self.models)

    @property
    def remedy(self) -> str:
        """What would show the old values that `models` read, as a phrase."""
        pair, options = self._pair, self._projects.options
        if not any(pair.state.nodes[key].is_compiled for key in self.models if key in pair.state.nodes):
            return "use a state from dbt build or dbt compile"
        if not options.runs_jinja:
            return "leave out --no-impact"
        if not pair.files.are_at_hand:
            return "run diff in the project, or add --project-dir"
        return "the state's compiled SQL does not show them, so if one changed, build its readers"

    def is_reader(self, unique_id: str) -> bool:
        """Return True if this local node reads a var whose old value is not known: in its query, a hook or a header."""
        entry = self._pair.local.entry(unique_id)
        package = package_of(unique_id)
        # dbt keeps a hook unrendered, also in a compiled manifest.
        templates = [text(sql) for name in ("pre-hook", "post-hook") for sql, _ in hooks(entry["config"].get(name))]
        templates.append(text(entry["config"].get("sql_header")))
        if any(self._does_hook_read_variable(template, package) for template in templates):
            return True
        if unique_id.startswith(self._start_hook_prefix):
            old = self._pair.state.nodes.get(unique_id)
            is_shown = entry.get("compiled_code") and (old is None or old.is_compiled)
            return not is_shown and self._does_hook_read_variable(entry["raw_code"], package)
        evidence = self._weigh_query(unique_id)
        return not evidence.is_same and not evidence.changed

    def _weigh_query(self, unique_id: str) -> VarEvidence:
        """Return what is known of the vars that a node's query reads."""
        if unique_id not in self._evidence:
            self._evidence[unique_id] = self._find_evidence(unique_id)
        return self._evidence[unique_id]

    def _find_evidence(self, unique_id: str) -> VarEvidence:
        pair, projects = self._pair, self._projects
        package = package_of(unique_id)
        new = pair.local.entry(unique_id)
        old = pair.state.entry(unique_id) if unique_id in pair.state.nodes else None
        if new.get("language") == "python":
            return _SAME

        # Two compiled texts are compared as they are, and show all but what only an incremental run does.
        are_both_compiled = bool(new.get("compiled_code")) and (old is None or bool(old.get("compiled_code")))
        reads_now = _reads_variable(_read_code(new, only_incremental=are_both_compiled), package, pair.macros.index)
        did_read = reads_now
        if old is None:
            did_read = False
        elif pair.macros.edited or _read_code(old) != _read_code(new):
            old_code = _read_code(old, only_incremental=are_both_compiled)
            did_read = _reads_variable(old_code, package, pair.macros.state_index)

        if not did_read and not reads_now:
            return _SAME
        if not projects.options.runs_jinja:
            return VarEvidence()
        if not did_read:  # No old value matters.
            return VarEvidence(is_same=_are_vars_at_hand(ModelCode(projects.new, unique_id)))
        built = ModelCode(projects.as_built, unique_id)
        if not built.compiled:
            return VarEvidence()
        evidence = compare_with_compiled(built)
        if evidence.changed and are_both_compiled:  # Either the two texts show it, or our vars are not dbt's.
            return VarEvidence()
        return evidence

    def _describe_change(self, unique_id: str, evidence: VarEvidence) -> VarChange:
        built = ModelCode(self._projects.as_built, unique_id)
        old_sql, new_sql = built.spell_out(built.compiled), built.spell_out(evidence.sql)
        return VarChange(evidence.changed, old_sql, new_sql, self._is_certain(unique_id, evidence))

    def _is_certain(self, unique_id: str, evidence: VarEvidence) -> bool:
        """Return True unless `--vars` that dbt is given, and we were not, may be all that differs."""
        pair, projects = self._pair, self._projects
        if projects.options.given_vars is not None:
            return True
        old, new = ModelCode(projects.old, unique_id), ModelCode(projects.new, unique_id)
        if old.raw == new.raw and old.parents != new.parents:  # dbt's own parse has taken another branch too.
            return True
        # A job often flips a switch, or fills a default. It seldom replaces a list or a value that the project sets.
        root_vars = projects.read_config().variables.get(pair.macros.root, {})
        values = {**root_vars, **mapping(root_vars.get(package_of(unique_id)))}
        if not values.keys() >= set(evidence.changed):
            return False
        are_lists = all(values[name] and isinstance(values[name], list | dict) for name in evidence.changed)
        return are_lists or not evidence.chooses_branch

    def _does_hook_read_variable(self, template: str, package: str) -> bool:
        """Return True if a hook reads a var, and is not one that is known to be harmless."""
        if not _reads_variable(template, package, self._pair.macros.index):
            return False
        return not self._projects.new.side_effects.is_harmless(template)

    def _is_worth_searching(self, node: Node) -> bool:
        """Return False if the index alone shows that the node reads no var, which spares most nodes a search."""
        if node.traits & READS_VARIABLE or "var" in node.hook_sql:
            return True
        if any(macro_id in self._reading_macros for macro_id in node.macros):
            return True
        # v2 leaves many calls out of `depends_on`.
        return bool(self._reading_macros) and any(writer.family == "v2" for writer in self._pair.writers)

    @cached_property
    def _reading_macros(self) -> set[str]:
        """The macros that lead to a var in either manifest."""
        macros = self._pair.macros
        reading = set(macros.index.find_readers("var"))
        if macros.edited:
            reading.update(macros.state_index.find_readers("var"))
        return reading


def _read_code(entry: RawEntry, *, only_incremental: bool = False) -> str:
    """Return a node's template with the arguments of its test, or only what `is_incremental()` guards of that."""
    code = f"{entry['raw_code']} {at(entry, ('test_metadata', 'kwargs')) or ''}"
    if only_incremental:
        return " ".join(find_incremental_branches(code))
    if name := at(entry, ("test_metadata", "name")):
        namespace = at(entry, ("test_metadata", "namespace"))
        code += f"{{{{ {namespace}.test_{name}() }}}}" if namespace else f"{{{{ test_{name}() }}}}"
    return code


def _reads_variable(template: str, package: str, macro_index: MacroIndex) -> bool:
    """Return True if a template of this package reads a var outside `config()`, itself or through a macro."""
    # What `config()` reads is rendered into the manifest, and is compared there.
    tags = query_tags(template)
    if any(reads_input(tag, "var") for tag in tags):
        return True
    reading_macros = macro_index.find_readers("var")
    if not reading_macros:
        return False
    return any(macro_id in reading_macros for macro_id in macro_index.resolve_words(list(map(tokens, tags)), package))


def _are_vars_at_hand(code: ModelCode) -> bool:
    """Return True if the value of each var that a node reads is known."""
    try:
        return not any(map(depends_on_var, code.as_written().list_unknown_words()))
    except UnreadableError:
        return False
