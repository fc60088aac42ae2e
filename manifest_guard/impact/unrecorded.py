"""Dependencies that a manifest does not record, so that dbt selects nothing when they change.

A model may read a table by its written name, a source may name the table that a seed or model builds, and an
`on-run-start` hook may create a function that a model calls. Nor does a manifest show a var's value, or that a macro is
dispatched elsewhere. `UnrecordedParents` finds the tables and functions, and the two `withdraw_` functions take the
proof of the same rows from each node that a change reaches in one of these ways.

A source's name is exact. Code is only searched as text, so a match in it widens the plan and can raise a doubt, but
never makes a break.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from functools import cached_property
from itertools import product
from typing import NamedTuple

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.pair import Pair
from manifest_guard.impact.downstream import FollowedChange
from manifest_guard.impact.outcomes import SAME
from manifest_guard.manifest.entry import RELATION_KINDS, kind_of, package_of, text
from manifest_guard.manifest.graph import Edges, find_reachable, invert_edges
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.impact import NodeImpact, Phrase, UncheckedNode
from manifest_guard.results.sentences import as_node, say
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.text import DROP_QUOTES, blank_comments, split_table_name

_QUOTED_WORD = re.compile(r"""['"](\w+)['"]""")
_PARENTHESIS = re.compile(r"[()]")
_FUNCTION_CALL = re.compile(r"(\w+)\s*\(")
_WORD_AFTER_DOT = re.compile(r"\.(\w+)")
# A name after a schema, or after Jinja that writes one, as in `{{ target.schema }}_staging.orders`. The groups are any
# `}}` or dot before the schema, the schema, and the name.
_QUALIFIED_NAME = re.compile(r"(\}\}|\.)?(?<!\w)(\w*)\.(?=(\w+)(?![\w.]))")
# A schema before Jinja that writes the name, as in `staging.{{ table }}`.
_SCHEMA_BEFORE_JINJA = re.compile(r"(?<!\w)(\w+)\.\{\{")
# A call by which Jinja makes a relation from its name. The group holds the arguments.
_MAKES_RELATION = re.compile(r"(?:get_relation|relation\.create|incorporate|replace_path)\s*\(([^}]{0,400})")
# What must not be taken for a table or a `from` clause: a string, a Jinja tag, `distinct from`, `extract(day from`.
_NOT_A_TABLE = re.compile(
    r"'[^'\n]*'|\{[{%].*?(?:[}%]\}|\Z)|distinct\s+from|(?:extract|substring|trim)\s*\([\w\s]{0,80}?from", re.DOTALL
)
# The tables after `from` or `join`, with commas and aliases between them. A `?` stands for what `_NOT_A_TABLE` matched.
_FROM_LIST = re.compile(r"(?:from|join)\s+(?:only\s+)?([\w.?]+(?:(?:\s+as)?(?:\s+\w+)?\s*,\s*[\w.?]+)*)")
# A CTE, from its name to the parenthesis that opens its query.
_CTE_START = re.compile(r"\b(\w+)\s*(?:\([\w\s,]{0,2000}\)\s*)?\bas\s*(?:not\s+)?(?:materialized\s*)?\(")
# A statement that creates or changes a function or a table. The group is its name, which may hold Jinja.
_WRITING_STATEMENT = re.compile(
    r"\b(?:create\s+(?:\w+\s+){0,4}?(?:function|macro|procedure|aggregate|view|table)(?:\s+function)?"
    r"|(?:insert|merge)\s+into|delete\s+from|update|(?:alter|truncate)\s+table)\s+"
    r"(?:if\s+not\s+exists\s+)?((?:\{\{[^}]{0,200}\}\}|[\w.\"`$-])+)",
    re.IGNORECASE,
)


class UnrecordedEffects(NamedTuple):
    """What a change does once its unrecorded dependencies are counted."""

    impacts: dict[str, NodeImpact]
    """The impact of every node that the change reaches in any way, at least as strong as in its outcome."""
    readers: set[str]
    """The nodes that differ through a dependency which the manifest does not record."""
    hook_users: set[str]
    """Those of them that use what an edited `on-run` hook creates."""
    unchecked: list[UncheckedNode]
    """Those of them that may fail."""


def withdraw_unrecorded_proofs(
    comparison: Comparison, followed: FollowedChange, unrecorded: "UnrecordedParents", moved: Set[str]
) -> UnrecordedEffects:
    """Carry the change on through `on-run` hooks, tables that are read with no `ref`, and macro dispatch.

    `moved` holds the nodes whose relation may have another name.
    """
    impacts = {unique_id: outcome.impact for unique_id, outcome in followed.outcomes.items()}
    proofs = _ProofWithdrawer(impacts, followed.children)
    edited = [change.unique_id for change in comparison.changes if change.may_be_edit]

    hook_users = set()
    for unique_id in edited:
        if kind_of(unique_id) == "operation":
            users = unrecorded.find_hook_users([unique_id])
            hook_users.update(users)
            proofs.withdraw(users, _say_reads("what an edited on-run hook creates"))
    readers = set(hook_users)

    # A reader that loses its proof may itself be read with no `ref`, so this goes on until no more do.
    gone = set(moved)
    gone.update(unique_id for unique_id in edited if _loses_its_table(followed, unique_id))
    pending = [*sorted(gone), *(unique_id for unique_id, impact in proofs.impacts.items() if impact.effect != "none")]
    visited = set()
    unchecked = []
    while pending:
        parent = pending.pop()
        if parent in visited or kind_of(parent) not in RELATION_KINDS:
            continue
        visited.add(parent)
        found = _find_table_readers(followed, unrecorded, parent, is_gone=parent in gone)
        readers.update(found.followed_sources, found.unfollowed)
        unchecked += found.unchecked
        pending += proofs.withdraw(found.unfollowed, _say_reads(say("the table of {} with no ref", as_node(parent))))

    callers = _find_callers(followed.new.manifest, comparison.pair.macros.redirected_by_dispatch)
    callers += _find_callers_by_search_order(comparison, followed.new)
    reason = "a macro that it calls is now dispatched to another package"
    readers.update(callers)
    unchecked += [UncheckedNode(caller, "jinja", reason) for caller in callers]
    proofs.withdraw(callers, Phrase(reason))
    return UnrecordedEffects(proofs.impacts, readers, hook_users, unchecked)


def withdraw_variable_proofs(
    impacts: Mapping[str, NodeImpact],
    children: Edges,
    unrecorded: "UnrecordedParents",
    *,
    variable_readers: Collection[str],
    selected: Collection[str],
) -> dict[str, NodeImpact]:
    """Return the impacts with no proof for a node that dbt selects and that reads a var, or for any node below one.

    The var may have changed with the edit. One that an `on-run` hook reads reaches the users of what the hook creates.
    A reader that dbt does not select may still be listed, as every node is against a state from another target. No edit
    reaches it and nothing is proved of it, so it is left out, and so are such nodes below it.
    """
    reading = {*variable_readers, *unrecorded.find_hook_users(variable_readers)}
    selected_readers = [unique_id for unique_id in selected if unique_id in reading]
    proofs = _ProofWithdrawer(impacts, children)
    proofs.withdraw(selected_readers, _say_reads("a var whose old value is not known"))
    for unique_id in find_reachable(reading, children).keys() - selected:
        impact = proofs.impacts.get(unique_id)
        if impact and impact.effect == "none" and not impact.edited and not impact.reworded:
            del proofs.impacts[unique_id]
    return proofs.impacts


class _ProofWithdrawer:
    """A copy of the impacts, in which effects can only be made stronger."""

    def __init__(self, impacts: Mapping[str, NodeImpact], children: Edges) -> None:
        self.impacts = dict(impacts)
        self._children = children
        self._visited: set[str] = set()

    def withdraw(self, unique_ids: Iterable[str], reason: Phrase) -> list[str]:
        """Withdraw the proof of the same rows from these nodes and from all below. Return those that had one."""
        starts = [unique_id for unique_id in dict.fromkeys(unique_ids) if unique_id not in self._visited]
        self._visited.update(starts)
        queue = [(unique_id, reason) for unique_id in starts]
        withdrawn = []
        for unique_id, phrase in queue:
            impact = self.impacts.get(unique_id, SAME.impact)
            if impact.effect in ("none", "columns"):
                self.impacts[unique_id] = impact._replace(
                    effect="unknown",
                    phrases=[*impact.phrases, phrase],
                    edited=impact.edited and impact.effect != "none",
                )
                withdrawn.append(unique_id)
            for child in self._children.get(unique_id, ()):
                if child not in self._visited:
                    self._visited.add(child)
                    queue.append((child, _say_reads(say("{}, which may differ in any way", as_node(unique_id)))))
        return withdrawn


def _say_reads(what: str) -> Phrase:
    return Phrase(say("reads {}", what), is_inherited=True)


def _loses_its_table(followed: FollowedChange, unique_id: str) -> bool:
    """Return True if the node has a table in the state, and is removed, disabled or made ephemeral."""
    if kind_of(unique_id) not in RELATION_KINDS:
        return False
    return _has_table(followed.old, unique_id) and not _has_table(followed.new, unique_id)


def _has_table(project: SqlProject, unique_id: str) -> bool:
    return project.has(unique_id) and project.manifest.nodes[unique_id].materialized != "ephemeral"


def _find_callers(manifest: ManifestIndex, macros: Collection[str]) -> list[str]:
    """Return the enabled nodes that call one of these macros themselves."""
    if not macros:
        return []
    nodes = manifest.nodes.items()
    return [unique_id for unique_id, node in nodes if node.enabled and any(macro in macros for macro in node.macros)]


def _find_callers_by_search_order(comparison: Comparison, new: SqlProject) -> list[str]:
    """Return the nodes that may call a macro which the base's `dispatch` sends elsewhere. v2 records no such thing."""
    projects, index = comparison.projects, new.macro_index
    if not comparison.pair.branch:
        return []
    before, after = projects.read_old_config().dispatch, projects.read_config().dispatch
    if before is None or after is None or before == after:
        return []
    names = {macro.name.partition("__")[2] for macro in new.manifest.macros.values() if "__" in macro.name}
    redirected = set()
    for namespace, name in product({*before, *after}, names):
        targets = {index.dispatch(name, namespace, index.project, orders) for orders in (before, after)}
        if len(targets) > 1:
            redirected.add(name.lower())
    callers = []
    for unique_id, node in new.manifest.nodes.items():
        if redirected and node.enabled and node.type in ("model", "snapshot", "test"):
            code = ModelCode(new, unique_id)
            test = {f"test_{code.test.get('name')}".lower()} if code.test else set()
            if not redirected.isdisjoint(code.jinja_words | index.may_run_words(node.hook_sql) | test):
                callers.append(unique_id)
    return callers


class _TableReaders(NamedTuple):
    """The nodes that read one changed table with no `ref`."""

    followed_sources: list[str]
    """The sources on the table to which `follow_change` has already carried the change."""
    unfollowed: list[str]
    """The readers to which the change is yet to be carried."""
    unchecked: list[UncheckedNode]
    """The readers that may fail."""


def _find_table_readers(
    followed: FollowedChange, unrecorded: "UnrecordedParents", parent: str, *, is_gone: bool
) -> _TableReaders:
    """Return the readers of a node's table that have no `ref`. `is_gone` says that dbt no longer builds it there."""
    # A source that nothing reads does not matter.
    readers = [
        reader
        for reader in unrecorded.readers.get(parent, ())
        if kind_of(reader) != "source" or reader in followed.children
    ]
    followed_sources = []
    if not is_gone:
        followed_sources = [reader for reader in readers if reader in followed.builders]
        readers = [reader for reader in readers if reader not in followed.builders]

    # A parent whose own columns were not traced needs no doubt here, since it is unchecked already.
    unchecked = []
    if is_gone or followed.outcomes.get(parent, SAME).is_reshaped:
        risk = "dbt no longer builds it there" if is_gone else "the columns of that table may change"
        reason = say("it reads the table of {} with no ref, and {}", as_node(parent), risk)
        unchecked = [UncheckedNode(reader, "name", reason) for reader in readers]

    # The change has been followed to a reader that also has the table's node as a parent.
    nodes = followed.new.manifest.nodes
    readers = [reader for reader in readers if parent not in nodes[reader].parents]
    # An `on-run` hook that reads the table makes something of it, which its users then read.
    readers += unrecorded.find_hook_users(readers)
    unfollowed = [reader for reader in readers if reader != parent and kind_of(reader) != "operation"]
    return _TableReaders(followed_sources, unfollowed, unchecked)


class UnrecordedParents:
    """A finder of the tables and functions that each node uses, though its `depends_on` does not say so."""

    def __init__(self, pair: Pair, old: SqlProject, new: SqlProject) -> None:
        self._pair = pair
        self._old = old
        self._new = new

    @cached_property
    def readers(self) -> dict[str, list[str]]:
        """For each seed, model or snapshot of either manifest, the nodes that read its table with no `ref`."""
        edges = dict.fromkeys(
            [*self._new.builders.items(), *self._find_reads_in_nodes(), *self._find_reads_in_macros()]
        )
        return invert_edges((reader, [parent]) for reader, parent in edges if reader != parent)

    def find_hook_users(self, unique_ids: Iterable[str]) -> list[str]:
        """Return the nodes that name a function or table which an `on-run` hook among these nodes creates or fills."""
        users = []
        for unique_id in unique_ids:
            if kind_of(unique_id) == "operation":
                users += self._find_users_of_names(self._find_names_made_by_hook(unique_id))
        return users

    def is_called_in_state(self, function: str) -> bool:
        """Return True if the state's code calls a function of this name, which shows that the warehouse has it."""
        return function in self._functions_called_in_state

    def _find_names_made_by_hook(self, unique_id: str) -> set[str]:
        """Return the names of the functions and tables that an `on-run` hook creates or fills, in either manifest."""
        names = set()
        for project in (self._old, self._new):
            if not project.has(unique_id):
                continue
            code = project.macro_index.may_run_text(project.manifest.entry(unique_id)["raw_code"])
            for written in _WRITING_STATEMENT.findall(code):
                name = split_table_name(written)[-1]
                if name.isidentifier():
                    names.add(name)
                else:  # Where Jinja writes the name, it is most likely some string's value.
                    names.update(_find_quoted_words(code))
        return names

    def _find_users_of_names(self, names: Set[str]) -> list[str]:
        """Return the nodes whose code or macros hold one of these names, and the sources on a table of that name."""
        if not names:
            return []
        nodes = self._pair.local.nodes
        users = []
        for unique_id, code in self._code_by_node.items():
            if nodes[unique_id].type != "operation" and not names.isdisjoint(self._new.macro_index.may_run_words(code)):
                users.append(unique_id)
        for unique_id, node in nodes.items():
            if node.type == "source" and split_table_name(node.relation)[-1] in names:
                users.append(unique_id)
        return users

    @cached_property
    def _functions_called_in_state(self) -> set[str]:
        state = self._pair.state
        templates = [macro.sql for macro in state.macros.values()]
        for unique_id, node in state.nodes.items():
            if node.type in ("model", "snapshot"):
                templates.append(state.entry(unique_id)["raw_code"])
        return {name.lower() for template in templates for name in _FUNCTION_CALL.findall(template)}

    @cached_property
    def _code_by_node(self) -> dict[str, str]:
        """The template of each local node that has SQL of its own, with its hooks and its header."""
        manifest = self._pair.local
        code = {}
        for unique_id, node in manifest.nodes.items():
            is_generic_test = node.type == "test" and unique_id.count(".") > 2  # Its id ends in a hash.
            if node.enabled and node.type in ("model", "snapshot", "test", "operation") and not is_generic_test:
                entry = manifest.entry(unique_id)
                code[unique_id] = f"{entry['raw_code']}\n{node.hook_sql}\n{text(entry['config'].get('sql_header'))}"
        return code

    @cached_property
    def _written_names(self) -> "WrittenNames":
        return WrittenNames((self._pair.state, self._pair.local))

    def _find_reads_in_nodes(self) -> Iterator[tuple[str, str]]:
        """Yield a (reader, parent) pair for each table that a node's own code names."""
        for reader, code in self._code_by_node.items():
            for parent in self._written_names.find_tables_in_query(code):
                yield reader, parent

    def _find_reads_in_macros(self) -> Iterator[tuple[str, str]]:
        """Yield a (reader, parent) pair for each table that is named by a macro which a node may run."""
        macros, nodes = self._pair.macros, self._pair.local.nodes
        nodes_by_macro = invert_edges((unique_id, nodes[unique_id].macros) for unique_id in self._code_by_node)
        packages = {macros.root, *map(package_of, self._code_by_node)}
        for macro_id, macro in self._pair.local.macros.items():
            if macro.package not in packages:  # A package of mere tools knows no table's name.
                continue
            parents = self._written_names.find_tables_in_macro(macro.sql)
            if not parents:
                continue
            for caller in macros.index.find_callers([macro_id]):
                for reader in nodes_by_macro.get(caller, ()):
                    yield from ((reader, parent) for parent in parents)


class WrittenNames:
    """A text search for the project's tables that code names with no `ref`, as in `from analytics.orders`."""

    def __init__(self, manifests: Iterable[ManifestIndex]) -> None:
        self._tables: dict[str, dict[str, set[str]]] = {}
        """For each table's name, the nodes that build a table of that name, each with its schemas."""
        self._schemas: set[str] = set()
        for manifest in manifests:
            for unique_id, node in manifest.nodes.items():
                if node.type in RELATION_KINDS and node.relation:
                    *_, schema, name = ("", *split_table_name(node.relation))  # A name may have no schema.
                    self._tables.setdefault(name, defaultdict(set))[unique_id].add(schema)
                    self._schemas.add(schema)

    def find_tables_in_query(self, template: str) -> set[str]:
        """Return the nodes whose tables a model's code names."""
        code = blank_comments(template.lower())
        return {*self._find_qualified(code), *self._find_made_by_jinja(code), *self._find_bare(code)}

    def find_tables_in_macro(self, template: str) -> set[str]:
        """Return the nodes whose tables a macro names. A bare name there is most likely its caller's CTE."""
        code = blank_comments(template.lower())
        return {*self._find_qualified(code), *self._find_made_by_jinja(code)}

    def _find_qualified(self, code: str) -> Iterator[str]:
        """Yield the nodes whose tables are named after a schema.

        Strings count here, since Jinja, Python and `identifier()` all take a table's name as one.
        """
        code = code.translate(DROP_QUOTES)
        if self._tables.keys().isdisjoint(_WORD_AFTER_DOT.findall(code)):  # This spares most code the slower search.
            return
        for match in _QUALIFIED_NAME.finditer(code):
            before, schema, name = match.groups()
            # Jinja may write any schema, and `shop..orders` takes the default one.
            is_any_schema = before == "}}" or (before == "." and not schema)
            for unique_id, schemas in self._tables.get(name, {}).items():
                if is_any_schema or schema in schemas:
                    yield unique_id

    def _find_made_by_jinja(self, code: str) -> Iterator[str]:
        """Yield the nodes whose table's name is a string from which Jinja may make a relation."""
        if ".{{" in code and not self._schemas.isdisjoint(_SCHEMA_BEFORE_JINJA.findall(code)):
            names = _find_quoted_words(code)
        else:
            names = [name for arguments in _MAKES_RELATION.findall(code) for name in _find_quoted_words(arguments)]
        for name in names:
            yield from self._tables.get(name, ())

    def _find_bare(self, code: str) -> Iterator[str]:
        """Yield the nodes whose tables are named with no schema after `from` or `join`, where no CTE has the name."""
        code = _NOT_A_TABLE.sub("?", code).translate(DROP_QUOTES)
        reads = []
        for match in _FROM_LIST.finditer(code):
            for table_and_alias in match[1].split(","):
                name = table_and_alias.split()[0]
                if name in self._tables:
                    reads.append((name, match.start()))
        if not reads:
            return
        cte_from = _find_where_ctes_take_over(code)
        for name, position in reads:
            if position < cte_from.get(name, len(code)):
                yield from self._tables[name]


def _find_where_ctes_take_over(code: str) -> dict[str, int]:
    """Return the position from which each CTE's name means the CTE, and no longer a table.

    That is the end of its query, or the start of the code if CTEs may be recursive.
    """
    if "recursive" in code:
        return {match[1]: 0 for match in _CTE_START.finditer(code)}
    name_by_opening = {match.end() - 1: match[1] for match in _CTE_START.finditer(code)}
    ends: dict[str, int] = {}
    openings = []
    for match in _PARENTHESIS.finditer(code):
        if match[0] == "(":
            openings.append(match.start())
        elif openings:
            name = name_by_opening.get(openings.pop())
            if name:
                ends.setdefault(name, match.end())
    return ends


def _find_quoted_words(code: str) -> list[str]:
    """Return each string in the code that is a single word, in lower case."""
    return _QUOTED_WORD.findall(code.lower())
