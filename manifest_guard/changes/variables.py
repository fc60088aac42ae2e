"""Finding the nodes that read a `var`, and whether its value has changed.

The value of a var is in no parsed manifest. Its new value is in the project's files. Its old one shows best in the
state's compiled SQL, since production may lag behind the base or pass its own `--vars`, and next best at the base.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from manifest_guard.changes.edited_vars import EditedVars, VarReading
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.sql_projects import SqlProjects
from manifest_guard.manifest.entry import RawEntry, at, hooks, mapping, package_of, text
from manifest_guard.manifest.index import READS_VARIABLE, Node
from manifest_guard.manifest.jinja import find_incremental_branches, tokens
from manifest_guard.manifest.macros import MacroIndex, query_tags, reads_input
from manifest_guard.results.changes import Cause, Reason
from manifest_guard.sql.compiled_vars import VarEvidence, compare_with_compiled
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.placeholders import depends_on_var
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.words import join_some

_SAME = VarEvidence(is_same=True)
_QUERY_TYPES = ("model", "snapshot", "test", "analysis")


class VarChange(NamedTuple):
    """A node that reads a var which has another value than in the state."""

    names: Sequence[str]
    """The vars that have another value, or among which one has."""
    reasons: Sequence[Reason]
    is_certain: bool = True
    """False if dbt may be given `--vars` that we were not, so that it may never run the new SQL."""
    is_in_compiled_sql: bool = False
    """Whether the state's compiled SQL shows the old value. Otherwise the base does."""
    hidden_in: str = ""
    """Where a var is read that comparing the node's query does not show, such as "a hook"."""
    is_harmless: bool = False
    """Whether that place can make nothing fail, as a hook that only grants cannot."""


class VariableReaders:
    """A finder of the nodes whose SQL reads a var that has changed, or of which the old value is not known."""

    def __init__(self, pair: Pair, projects: SqlProjects) -> None:
        self._pair = pair
        self._projects = projects
        self._start_hook_prefix = f"operation.{pair.macros.root}.{pair.macros.root}-on-run-start"
        self._evidence: dict[str, VarEvidence] = {}
        self._readings: dict[str, VarReading] = {}
        self.edited = EditedVars(pair, projects)

    @cached_property
    def changed(self) -> dict[str, VarChange]:
        """The nodes in both manifests that read a var which has another value."""
        found: dict[str, VarChange] = {}
        for unique_id, node in self._pair.local.nodes.items():
            old = self._pair.state.nodes.get(unique_id)
            if not old or not node.enabled:
                continue
            change = None
            if self._can_show_vars(old) and (evidence := self._weigh_query(unique_id)).changed:
                change = self._describe_change(unique_id, evidence)
            if self.edited.list_reasons(package_of(unique_id)):
                change = self._add_edited_vars(unique_id, change)
            if change:
                found[unique_id] = change
        return found

    @cached_property
    def models(self) -> list[str]:
        """The readers of a var whose old value is not known: models, snapshots and `on-run-start` hooks."""
        found = []
        for unique_id, node in self._pair.local.nodes.items():
            is_built = node.type in ("model", "snapshot") or unique_id.startswith(self._start_hook_prefix)
            if not node.enabled or not is_built or self._has_no_edited_var(package_of(unique_id)):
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
        if unreadable := self._projects.read_config().unreadable:
            return f"correct the vars.yml of {min(unreadable)}, which is not valid YAML in UTF-8, or is past a limit"
        if pair.branch and pair.files.are_at_hand:
            return self._find_remedy_with_base()
        if not any(pair.state.nodes[key].is_compiled for key in self.models if key in pair.state.nodes):
            return "add --base, or use a state from dbt build"
        if not options.runs_jinja:
            return "leave out --no-impact"
        if not pair.files.are_at_hand:
            return "run diff in the project, or add --project-dir"
        return "the state's compiled SQL does not show them, so add --base"

    def is_reader(self, unique_id: str) -> bool:
        """Return True if this local node reads a var whose old value is not known: in its query, a hook or a header."""
        package = package_of(unique_id)
        if self.edited.knows_old_values(package):
            return self._may_read_edited_var(unique_id)
        entry = self._pair.local.entry(unique_id)
        if any(self._does_hook_read_variable(template, package) for template in _list_hooks(entry)):
            return True
        if unique_id.startswith(self._start_hook_prefix):
            old = self._pair.state.nodes.get(unique_id)
            is_shown = entry.get("compiled_code") and (old is None or old.is_compiled)
            return not is_shown and self._does_hook_read_variable(entry["raw_code"], package)
        evidence = self._weigh_query(unique_id)
        return not evidence.is_same and not evidence.changed

    def _has_no_edited_var(self, package: str) -> bool:
        return self.edited.knows_old_values(package) and not self.edited.list_reasons(package)

    def _can_show_vars(self, old: Node) -> bool:
        """Return True if this node of the state may read a var, and has compiled SQL to lay a rendering beside."""
        if not old.is_compiled or not self._projects.options.runs_jinja:
            return False
        return old.type in ("model", "snapshot", "test") and self._is_worth_searching(old)

    def _find_remedy_with_base(self) -> str:
        packages = sorted({package_of(unique_id) for unique_id in self.models})
        if unknown := [package for package in packages if not self.edited.knows_old_values(package)]:
            if unknown[0] not in self._projects.read_config().variables:
                return "run dbt deps"
            if self._projects.read_old_config().unreadable:
                return "vars.yml cannot be read at the base, so build them, or use a state from dbt build"
            return f"the base has another version of {unknown[0]}, so build them, or use a state from dbt build"
        return "their Jinja computes the name of a var, and the branch has changed one, so build them"

    def _add_edited_vars(self, unique_id: str, shown: VarChange | None) -> VarChange | None:
        """Return a node's change with the vars that the branch has edited. `shown` is what its compiled SQL shows."""
        package = package_of(unique_id)
        reasons = self.edited.list_reasons(package)
        entry = self._pair.local.entry(unique_id)
        change = shown
        if shown and (names := [name for name in shown.names if name in reasons]):
            change = VarChange(names, [reasons[name] for name in names], is_in_compiled_sql=True)
        elif not shown and (reading := self._read_edited_vars(unique_id, entry)).names:
            hidden_in = "" if reading.is_shown else "Jinja that could not be followed"
            change = VarChange(reading.names, [reasons[name] for name in reading.names], hidden_in=hidden_in)

        for template, run_text in self._list_code_beside_query(entry):
            if names := self.edited.find_named(run_text, package):
                change = _add_vars_beside_query(change, [reasons[name] for name in names], self._is_harmless(template))
        return change

    def _read_edited_vars(self, unique_id: str, entry: RawEntry) -> VarReading:
        """Return the edited vars that a node's query reads, unless the state was compiled with their new values."""
        if unique_id not in self._readings:
            old = self._pair.state.nodes.get(unique_id)
            is_query = entry.get("resource_type") in _QUERY_TYPES and entry.get("language") != "python"
            reading = VarReading()
            if old and is_query and not self._has_todays_values(unique_id, entry):
                reading = self.edited.read_query(unique_id, _read_code(entry))
            self._readings[unique_id] = reading
        return self._readings[unique_id]

    def _has_todays_values(self, unique_id: str, entry: RawEntry) -> bool:
        """Return True if the state's compiled SQL proves that production already has each var that a query reads."""
        if not self._can_show_vars(self._pair.state.nodes[unique_id]):
            return False
        old = self._pair.state.entry(unique_id)
        if entry.get("compiled_code") not in (None, old["compiled_code"]):
            return False
        return self._weigh_query(unique_id).is_same

    def _may_read_edited_var(self, unique_id: str) -> bool:
        """Return True if a node that is not known to read an edited var computes the name of one."""
        package = package_of(unique_id)
        if unique_id in self.changed or not self.edited.list_reasons(package):
            return False
        entry = self._pair.local.entry(unique_id)
        for template, run_text in self._list_code_beside_query(entry):
            if self.edited.may_be_read_by(run_text, package) and not self._is_harmless(template):
                return unique_id in self._pair.state.nodes
        return self._read_edited_vars(unique_id, entry).may_read_others

    def _list_code_beside_query(self, entry: RawEntry) -> Iterator[tuple[str, str]]:
        """Yield each hook of a node with the text of all that it may run. Its materialization comes with no hook."""
        index = self._pair.macros.index
        templates = _list_hooks(entry)
        if entry.get("resource_type") in ("operation", "function"):
            templates.append(entry["raw_code"])
        for template in filter(None, templates):
            yield template, index.may_run_text(template)
        materialized = text(entry["config"].get("materialized"))
        if index.has_materialization(materialized):
            yield "", index.may_run_text("", index.resolve_materialization(materialized))

    def _is_harmless(self, hook: str) -> bool:
        return bool(hook) and self._projects.new.side_effects.is_harmless(hook)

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

        # Two compiled texts are compared as they are, and show all but what only an incremental run does. That fails
        # for a template that asks the warehouse, which may have had no table on which to use the var.
        are_both_compiled = bool(new.get("compiled_code")) and (old is None or bool(old.get("compiled_code")))
        do_texts_show_vars = are_both_compiled and "warehouse" not in pair.macros.index.may_read(_read_code(new))
        reads_now = _reads_variable(_read_code(new, only_incremental=do_texts_show_vars), package, pair.macros.index)
        did_read = reads_now
        if old is None:
            did_read = False
        elif pair.macros.edited or _read_code(old) != _read_code(new):
            old_code = _read_code(old, only_incremental=do_texts_show_vars)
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
        is_certain = self._is_certain(unique_id, evidence)
        subject = f"the var {evidence.changed[0]}"
        if len(evidence.changed) > 1:
            subject = f"one of the vars {join_some(evidence.changed)}"
        remedy = "" if is_certain else "If dbt is given --vars, give diff the same."
        cause = Cause("variable", f"{subject} has another value than when the state was compiled", remedy)
        reason = Reason(None, ("compiled_code",), old_sql, new_sql, cause=cause)
        return VarChange(evidence.changed, [reason], is_certain, is_in_compiled_sql=True)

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
        return not self._is_harmless(template)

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


def _list_hooks(entry: RawEntry) -> list[str]:
    """Return a node's hooks and its header. dbt keeps a hook unrendered, also in a compiled manifest."""
    templates = [text(sql) for name in ("pre-hook", "post-hook") for sql, _ in hooks(entry["config"].get(name))]
    return [*templates, text(entry["config"].get("sql_header"))]


def _add_vars_beside_query(change: VarChange | None, reasons: Sequence[Reason], is_harmless: bool) -> VarChange:
    """Return a node's change, with these vars that one of its hooks or its materialization reads."""
    change = change or VarChange([], [])
    added = [reason for reason in reasons if reason not in change.reasons]
    return change._replace(
        names=[*change.names, *(str(reason.path[1]) for reason in added)],
        reasons=[*change.reasons, *added],
        hidden_in=change.hidden_in or "a hook or its materialization",
        is_harmless=is_harmless and (change.is_harmless or not change.hidden_in),
    )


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
