"""Finding what a change will certainly make fail, and the line at which it does.

A break lies in a query, in a config that names a column, in a contract or in a unit test's fixture. Each
`find_*_breaks` function yields those of one kind, and `add_sources` then finds their lines. A fault that the state
already had is no break, and one that is not certain is left to `doubts.py`.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from manifest_guard.changes.project_files import ProjectFiles
from manifest_guard.engines.adapters import adapter_named
from manifest_guard.engines.comparison.values import read_on_schema_change
from manifest_guard.findings import Source
from manifest_guard.impact.effects import find_similar_name
from manifest_guard.impact.faults import list_new_faults
from manifest_guard.impact.outcomes import (
    EvaluatedNode,
    LostColumn,
    NodeOutcome,
    Outcomes,
)
from manifest_guard.impact.repeated_names import list_new_repeated_names
from manifest_guard.manifest.entry import items, mapping, name_of, strings, text
from manifest_guard.manifest.index import ManifestIndex, Node
from manifest_guard.project.tracing.written import BOM, TextFile, WrittenValue
from manifest_guard.results.impact import BreakKind, BrokenNode, Phrase
from manifest_guard.sql.dialects import SqlDialect
from manifest_guard.sql.model_tables import read_declared_columns
from manifest_guard.sql.models import ModelCode, SqlProject
from manifest_guard.sql.relations import FaultKind, QueryFault, Relation
from manifest_guard.sql.text import blank_comments
from manifest_guard.sql.type_families import describe_type, family_of
from manifest_guard.words import short_name

# A fixture's input, such as `ref('orders')` or `ref('shop', 'orders', v=2)`. The groups are the name and the version.
_REF = re.compile(
    r"""\s*ref\s*\(\s*(?:['"]\w+['"]\s*,\s*)?['"](\w+)['"]\s*(?:,\s*v(?:ersion)?\s*=\s*['"]?([\w.]+)['"]?\s*)?\)\s*"""
)
# The csv module refuses a field much longer than this.
_LONGEST_CSV_HEADER = 100_000

# These bound the work of choosing among the places at which a file has a word.
_MOST_COMPARED_PLACES = 30
_LONGEST_COMPARED_LINE = 300
_LOOK_BEHIND = 80

# The faults that say in their own words what is wrong, with the kind of break that each is.
_KIND_OF_BREAK: dict[FaultKind, BreakKind] = {
    "qualifier": "table",
    "table": "table",
    "grouping": "grouping",
    "position": "position",
    "syntax": "syntax",
    "type": "type",
}


class LineClue(NamedTuple):
    """What to look for in a node's file, to find the line of a break."""

    word: str
    qualifier: str = ""
    """The table or alias written before the word, if any."""
    line: str = ""
    """The line as it stands in the SQL that was parsed, to choose among several that hold the word."""


class LocatedBreak(NamedTuple):
    """A break, with the clue that locates it in the node's file. `add_sources` turns the clue into a line."""

    broken: BrokenNode
    clue: LineClue


def find_query_breaks(
    old: EvaluatedNode | None,
    new: EvaluatedNode,
    outcomes: Outcomes,
    find_columns: Callable[[str], Relation],
    *,
    is_edited: bool,
) -> Iterator[LocatedBreak]:
    """Yield a break for each certain fault of the new query that the old one did not have.

    `old` is None for a new node. `outcomes` includes the node's own, for what it reads through `this`.
    """
    old_unknowns = old.table.rendering.unknowns if old else frozenset()
    if is_edited and new.table.rendering.unknowns - old_unknowns:
        return  # New Jinja that is not understood may define anything.

    reported = set()
    for fault in list_new_faults(old, new):
        if (fault.kind, fault.key) in reported:
            continue
        if fault.kind in _KIND_OF_BREAK:
            broken = _confirm_invalid_query(fault, new.code, outcomes, is_edited=is_edited)
        else:
            broken = _confirm_fault(fault, new.code, outcomes, find_columns, is_edited=is_edited)
        if broken is None:
            continue
        reported.add((fault.kind, fault.key))
        if not _may_be_declared(new.code, fault, broken):
            yield LocatedBreak(broken, LineClue(fault.name or "union", fault.qualifier, fault.line))

    unique_id, dialect = new.code.unique_id, new.code.project.dialect
    assert dialect is not None
    for key in list_new_repeated_names(old, new, find_columns):
        name = dialect.display_name(new.table.query.first_build.named[key][0].name)
        blamed = _find_blamed_parent(new.code, outcomes, key)
        problem = f"has two columns named {name}"
        yield LocatedBreak(BrokenNode(unique_id, blamed, name, "duplicate", blamed, problem=problem), LineClue(name))


def _confirm_invalid_query(
    fault: QueryFault, code: ModelCode, outcomes: Outcomes, *, is_edited: bool
) -> BrokenNode | None:
    """Return the break for a fault that its `problem` puts in words, or None if the query may yet run."""
    unique_id, dialect = code.unique_id, code.project.dialect
    assert dialect is not None
    blamed = _find_blamed_parent(code, outcomes, fault.key)
    if not fault.is_plain:
        return None
    if fault.kind == "qualifier" and (not is_edited or blamed != unique_id):
        return None  # The name was a struct's, and is reported as a lost column.
    column = None
    if fault.kind in ("grouping", "type") and fault.key.lower() == fault.name.lower():
        column = dialect.display_name(fault.name)
    problem = fault.problem
    if fault.kind == "type" and (old_type := _find_old_type(outcomes.get(blamed), fault.key)):
        problem += f" and was {describe_type(old_type)}"
    return BrokenNode(unique_id, blamed, column, _KIND_OF_BREAK[fault.kind], origin=blamed, problem=problem)


def _find_blamed_parent(code: ModelCode, outcomes: Outcomes, key: str) -> str:
    """Return the first parent in which a column of this name came, went or got another type, or else the node."""
    for parent in sorted(code.node.parents):
        outcome = outcomes.get(parent)
        if outcome and (key in outcome.added_or_removed or key in outcome.removed_or_retyped):
            return parent
    return code.unique_id


def _find_old_type(outcome: NodeOutcome | None, key: str) -> str:
    """Return the type that a node's column had before it got another one, or "" if there is none to name."""
    if not outcome or not outcome.relations or key not in outcome.removed_or_retyped:
        return ""
    columns = outcome.relations.old.named.get(key)
    return columns[0].type if columns else ""


def _confirm_fault(
    fault: QueryFault, code: ModelCode, outcomes: Outcomes, find_columns: Callable[[str], Relation], *, is_edited: bool
) -> BrokenNode | None:
    """Return the break that a fault amounts to, with the node that is to blame, or None if the query may yet run."""
    unique_id, dialect = code.unique_id, code.project.dialect
    assert dialect is not None
    name = dialect.display_name(fault.name)
    origins = sorted(fault.origins)
    reshaped = [parent for parent in origins if parent in outcomes and outcomes[parent].is_reshaped]

    if fault.kind == "column":
        for parent in reshaped:
            if lost := outcomes[parent].lost_columns.get(fault.key):
                return _report_lost_column(unique_id, parent, name, lost)

    # No parent is known to have lost the name, so the fault itself has to be beyond question.
    if not fault.is_plain:
        return None
    if fault.kind == "union":
        blamed = _first_or(reshaped, unique_id)
        return BrokenNode(unique_id, blamed, column=None, kind="union", origin=blamed)
    if fault.kind == "ambiguous":
        bringing_name = [parent for parent in reshaped if fault.key in outcomes[parent].added_or_removed]
        blamed = _first_or(bringing_name, unique_id)
        return BrokenNode(unique_id, blamed, column=name, kind="ambiguous", origin=blamed)
    if dialect.aliases_first:  # An alias from anywhere in the query may give the name.
        return None

    if not is_edited:
        # The same SQL ran in the state, so a parent that may have had the column then has lost it.
        for parent in reshaped:
            relations = outcomes[parent].relations
            if not relations or relations.old.lacks(fault.key):
                continue
            if not _may_match_in_other_case(relations.new.named, fault, dialect):
                return BrokenNode(unique_id, parent, column=name, kind="column", origin=parent)

    lacking = [parent for parent in origins if parent != unique_id and find_columns(parent).lacks(fault.key)]
    available = [key for parent in lacking for key in find_columns(parent).named]
    if not is_edited or _may_match_in_other_case(available, fault, dialect):
        return None
    if fault.problem:
        return BrokenNode(unique_id, unique_id, column=name, kind="column", problem=fault.problem)
    # The edit reads a name that no parent is known to have had, most often a misspelling.
    meant = find_similar_name(fault.key, available)
    if meant:
        meant = dialect.display_name(meant)
    return BrokenNode(unique_id, _first_or(lacking, unique_id), column=name, kind="column", renamed_to=meant)


def _first_or(unique_ids: Sequence[str], fallback: str) -> str:
    return unique_ids[0] if unique_ids else fallback


def _may_match_in_other_case(keys: Iterable[str], fault: QueryFault, dialect: SqlDialect) -> bool:
    """Return True if the name at fault is among the keys in another case, and the warehouse may not mind that.

    A session of Snowflake may ignore the case of quoted names. Postgres, which folds to lower case, never does.
    """
    if dialect.case == "lower":
        return fault.key in keys
    return fault.key.lower() in map(str.lower, keys)


def _may_be_declared(code: ModelCode, fault: QueryFault, broken: BrokenNode) -> bool:
    """Return True if the fault is a bare name that a hook or a header may declare."""
    is_bare_name = fault.kind == "qualifier" or (fault.kind in ("column", "grouping") and broken.column)
    if not is_bare_name or fault.qualifier:
        return False
    # A name that a parent has lost was a column in the state.
    was_column = fault.kind == "column" and bool(broken.origin)
    return code.project.side_effects.may_declare(code.entry, fault.name, was_column=was_column)


def _report_lost_column(reader: str, parent: str, name: str, lost: LostColumn) -> BrokenNode:
    """Return the break of a node that reads a column which this parent has lost."""
    return BrokenNode(reader, parent, column=name, kind="column", origin=lost.origin, renamed_to=lost.renamed_to)


def find_config_breaks(node: EvaluatedNode, lost_columns: Mapping[str, LostColumn]) -> Iterator[LocatedBreak]:
    """Yield a break for each column that the node's config needs, and that its query has lost."""
    code, dialect = node.code, node.code.project.dialect
    if not dialect or not node.table.query.relation.exact:
        return
    for name in _list_columns_needed_by_config(code):
        if lost := lost_columns.get(dialect.key(name)):
            yield LocatedBreak(_report_lost_column(code.unique_id, code.unique_id, name, lost), LineClue(name))


def _list_columns_needed_by_config(code: ModelCode) -> list[str]:
    """Return the plain column names in the config without which a run fails.

    They are those by which dbt matches rows, or by which the warehouse lays rows out. A break must be certain, so
    only a value that is one bare name is taken. What `"a, b"` or a quoted name means depends on the adapter and the
    strategy. `unchecked.py` reads those forms too, since it only raises doubts.
    """
    config = code.entry["config"]
    values = []
    if code.node.type == "snapshot":
        values += [config.get("unique_key"), config.get("updated_at")]
        if config.get("strategy") == "check":
            values.append(config.get("check_cols"))
    elif _incremental_strategy(code) in ("merge", "delete+insert") and not list_keys_kept_by_table(code):
        values.append(config.get("unique_key"))
    if code.node.materialized in ("table", "incremental"):
        for config_name in adapter_named(code.project.adapter).layout_configs:
            value = config.get(config_name)
            if config_name == "partition_by":
                value = mapping(value).get("field")
            values.append(value)
    names = [name for value in values for name in strings(value)]
    return list(dict.fromkeys(name for name in names if name.isidentifier() and name != "all"))


def list_keys_kept_by_table(code: ModelCode) -> list[str]:
    """Return the columns of a `unique_key` that the model's table would keep if its query lost them.

    The run then does not fail. Instead, dbt's `delete` matches each old row with itself.
    """
    config = code.entry["config"]
    if _incremental_strategy(code) == "delete+insert" and read_on_schema_change(config) == "append_new_columns":
        return list(strings(config.get("unique_key")))
    return []


def _incremental_strategy(code: ModelCode) -> object:
    """Return an incremental model's strategy, or else its adapter's for a `unique_key`. Other nodes have None."""
    if code.node.materialized != "incremental":
        return None
    return code.entry["config"].get("incremental_strategy") or adapter_named(code.project.adapter).keyed_strategy


def find_contract_breaks(old: EvaluatedNode | None, new: EvaluatedNode) -> Iterator[LocatedBreak]:
    """Yield a break for each column that fails the model's enforced contract, and did not in the state."""
    unique_id = new.code.unique_id
    known = _find_contract_problems(old) if old else {}
    for name, problem in _find_contract_problems(new).items():
        if name not in known:
            broken = BrokenNode(unique_id, unique_id, column=name, kind="contract", origin=unique_id, problem=problem)
            yield LocatedBreak(broken, LineClue(name))


def _find_contract_problems(node: EvaluatedNode) -> dict[str, str]:
    """Return the name of each column in which the SQL and the contract certainly disagree, with what is wrong."""
    code, rendering = node.code, node.table.rendering
    declared = read_declared_columns(code)
    dialect = code.project.dialect
    is_enforced = code.node.materialized in ("table", "view", "incremental")
    if not declared or not dialect or not is_enforced:
        return {}

    problems = {}
    relation = node.table.query.first_build
    undeclared = {key.lower(): columns[0] for key, columns in relation.named.items()}
    for key, name, data_type in declared:
        column = undeclared.pop(key.lower(), None)
        if column is None:
            if relation.exact and relation.lacks(key):
                problems[name] = "is declared, but the SQL does not give it"
            continue
        family = family_of(data_type)
        is_cast = ":" in column.type
        if is_cast and family and column.family not in ("", family):
            problems[name] = f"is declared as {family}, but the SQL casts it to {column.family}"
    # With several variants and unknown columns, a named column may be in only some of the variants.
    if len(rendering.variants) == 1 or not relation.unknown_runs:
        for column in undeclared.values():
            problems[dialect.display_name(column.name)] = "is in the SQL, but not declared"
    return problems


def find_fixture_breaks(test: ModelCode, outcomes: Outcomes) -> Iterator[LocatedBreak]:
    """Yield a break for each lost column that a unit test's fixtures name. dbt refuses such a fixture."""
    lost_by_input = {}
    for unique_id in list_unit_test_inputs(test.node, test.project.manifest):
        if unique_id in outcomes and outcomes[unique_id].lost_columns:
            lost_by_input[unique_id] = {key.lower(): lost for key, lost in outcomes[unique_id].lost_columns.items()}
    if not lost_by_input:
        return
    for unique_id, name in list_fixture_columns(test):
        # Many rows name the same column, so it is taken out once it has been reported.
        if lost := lost_by_input.get(unique_id, {}).pop(name.lower(), None):
            yield LocatedBreak(_report_lost_column(test.unique_id, unique_id, name, lost), LineClue(name))


def list_unit_test_inputs(test: Node, manifest: ManifestIndex) -> list[str]:
    """Return the tested model and then its parents, from which the fixtures take their columns and types."""
    models = [parent for parent in test.parents if parent in manifest.nodes]
    parents_of_models = [parent for model in models for parent in manifest.nodes[model].parents]
    return models + parents_of_models


def list_fixture_columns(test: ModelCode) -> list[tuple[str, str]]:
    """Return a (unique id, name) pair for each column that a unit test's fixtures expect a node to have."""
    inputs = list_unit_test_inputs(test.node, test.project.manifest)
    if not inputs:
        return []
    columns = [(inputs[0], name) for name in _read_column_names(mapping(test.entry.get("expect")))]
    for fixture in map(mapping, items(test.entry.get("given"))):
        if unique_id := _resolve_fixture_input(text(fixture.get("input")), inputs):
            columns += [(unique_id, name) for name in _read_column_names(fixture)]
    return columns


def _resolve_fixture_input(written: str, inputs: Sequence[str]) -> str | None:
    """Return the one node among the inputs that `this` or a `ref` means, or None if there is not exactly one."""
    if written == "this":
        return inputs[0]
    match = _REF.fullmatch(written)
    if not match:
        return None
    name, version = match.groups()
    if version:
        name = f"{name}.v{version}"
    found = {unique_id for unique_id in inputs if name in (name_of(unique_id), name_of(unique_id).partition(".")[0])}
    return found.pop() if len(found) == 1 else None


def _read_column_names(fixture: dict[str, object]) -> list[str]:
    """Return the names in a CSV fixture's header, or in each row of a YAML one."""
    rows = fixture.get("rows")
    if isinstance(rows, str) and fixture.get("format") == "csv":
        first_line = rows.strip().partition("\n")[0]
        header = first_line[:_LONGEST_CSV_HEADER].strip().replace("\r", "")
        return [name.strip() for row in csv.reader([header]) for name in row]
    return [str(name) for row in items(rows) for name in mapping(row)]


def add_sources(breaks: Iterable[LocatedBreak], project: SqlProject, files: ProjectFiles | None) -> list[BrokenNode]:
    """Return the breaks, sorted, each with its line. `files` is None for another project, whose files are not here."""
    # One node may have thousands of breaks, so its file is prepared once for all of them.
    breaks_by_node = defaultdict(list)
    for located in breaks:
        breaks_by_node[located[0].unique_id].append(located)
    with_sources = []
    for unique_id, of_node in breaks_by_node.items():
        sources = find_sources(ModelCode(project, unique_id), [clue for _, clue in of_node], files)
        for (broken, _), source in zip(of_node, sources, strict=True):
            with_sources.append(broken._replace(source=source))
    return sorted(with_sources, key=lambda broken: (broken.unique_id, broken.column or ""))


def find_sources(code: ModelCode, clues: Sequence[LineClue], files: ProjectFiles | None) -> Iterable[Source | None]:
    """Return the place of each clue in the node's SQL file, or in its definition in a YAML file."""
    if not code.file:
        return [None] * len(clues)
    if not code.file.endswith((".yml", ".yaml")):
        return _find_sources_in_sql_file(code, clues, files)
    definitions = files.find_definitions(code.entry) if files else []
    return [_find_source_in_yaml(definitions, clue) for clue in clues]


def _find_source_in_yaml(definitions: Sequence[WrittenValue], clue: LineClue) -> Source | None:
    """Return the first place of the clue's word in any of a node's definitions."""
    for definition in definitions:
        if match := _compile_whole_word(clue.word).search(definition.file.text, definition.start, definition.end):
            return definition.file.locate_span(match.start(), match.end())
    return None


def _find_sources_in_sql_file(
    code: ModelCode, clues: Iterable[LineClue], files: ProjectFiles | None
) -> Iterator[Source]:
    """Yield the place of each clue's word, or else of the call of a macro that holds it, or else the first line.

    Without the file, the line is counted in the manifest's copy, which lacks any blank lines at the top.
    """
    file = TextFile(code.file, code.raw)
    offset = 0
    if files and (on_disk := files.read_own_text(code.entry)):
        content = on_disk.text.removeprefix(BOM).replace("\r\n", "\n")
        if code.raw in content:
            file = TextFile(on_disk.name, content)
            offset = content.index(code.raw)

    blanked = blank_comments(code.raw)
    for clue in clues:
        match = _find_likeliest_use(code.raw, blanked, clue)
        if not match:
            match = _find_likeliest_use(code.raw, blanked, LineClue(_find_macro_with_word(code, clue.word)))
        if match:
            yield file.locate_span(offset + match.start(), offset + match.end())
        else:
            yield Source(file.name, 1, 1)


def _find_likeliest_use(template: str, blanked: str, clue: LineClue) -> re.Match[str] | None:
    """Return the place outside comments where the word is most likely read, and not just defined as an alias.

    `blanked` is the template with spaces for its comments.
    """
    if not clue.word:
        return None

    def rank(match: re.Match[str]) -> tuple[bool, bool, float]:
        before = blanked[max(0, match.start() - _LOOK_BEHIND) : match.start()].lower().rstrip('"`[')
        is_alias = bool(re.search(r"\bas\s+$", before))
        has_same_qualifier = not before.endswith(".")
        if clue.qualifier:
            has_same_qualifier = before.endswith(f"{clue.qualifier.lower()}.")
        line_start = template.rfind("\n", 0, match.start()) + 1
        line = template[line_start : line_start + _LONGEST_COMPARED_LINE].partition("\n")[0]
        similarity = SequenceMatcher(None, line.strip(), clue.line.strip()).ratio()
        return not is_alias, has_same_qualifier, similarity

    matches = list(_compile_whole_word(clue.word).finditer(blanked))
    return max(matches[:_MOST_COMPARED_PLACES], key=rank, default=None)


def _find_macro_with_word(code: ModelCode, word: str) -> str:
    """Return the name of a macro that the node calls and whose text has the word, or an empty string."""
    for macro_id in code.node.macros:
        macro = code.project.manifest.macros.get(macro_id)
        if macro and macro.name in code.raw and _compile_whole_word(word).search(macro.sql):
            return macro.name
    return ""


def _compile_whole_word(word: str) -> re.Pattern[str]:
    """Return a pattern for the word in any case, where it is not part of a longer SQL name."""
    return re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$])", re.IGNORECASE)


def mark_as_failing(outcome: NodeOutcome, broken: BrokenNode) -> NodeOutcome:
    """Return the outcome with an `unknown` effect that has this break as its reason."""
    reasons = {
        "column": f"it reads {broken.column}, which is not there",
        "ambiguous": f"{broken.column} is ambiguous",
        "parent": f"{short_name(broken.parent)} is gone",
        "union": "the sides of a union differ",
        "contract": f"{broken.column} does not meet its contract",
    }
    reason = reasons.get(broken.kind, f"it {broken.problem}")
    if broken.kind == "column" and broken.problem:
        reason = f"it {broken.problem}"
    phrase = Phrase(f"will fail: {reason}")
    return outcome.with_other_rows(outcome.impact._replace(effect="unknown", phrases=[phrase]))
