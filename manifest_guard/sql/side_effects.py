"""Judges the code that runs around a node's query, which may give its table rows or columns that the query does not.

Hooks, headers, materializations and overrides of dbt's macros are all doubted, unless a list here vouches for them.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, hooks, text
from manifest_guard.manifest.index import ManifestIndex, Node
from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql.placeholders import PREFIX
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.rendering import Rendering
from manifest_guard.sql.text import remove_comments_and_strings

# Each makes a relation that holds its query's result and nothing else.
PLAIN_MATERIALIZATIONS = ("table", "view", "ephemeral", "materialized_view", "dynamic_table", "external", "test")
_MODELLED_MATERIALIZATIONS = (*PLAIN_MATERIALIZATIONS, "incremental", "seed", "snapshot")
# These statements leave the columns and rows of every table as they are.
_HARMLESS_STATEMENT = re.compile(
    r"(grant|revoke|analy[sz]e|vacuum|comment on)\b.*|begin( transaction)?|commit"
    r"|optimize\b(?!.*\b(final|deduplicate)\b).*"  # With those words, ClickHouse removes rows.
    r"|(set|reset|use|alter session)\b(?!.*\bselect\b).*"
    r"|(create( unique| (non)?clustered)*|drop) index\b.*"
    r"|alter (table|view) (if exists )?\S+ (owner to|cluster by|set (tag|tblproperties|options)"
    r"|(add|drop) (constraint|primary key|foreign key|unique|search optimization))\b"
    r"(?!.*, ?(add|drop|rename|alter)\b).*"
)
# These change the one table that they name. The group is that name, without its schema and quotes.
_WRITING_STATEMENT = re.compile(
    r"(?:insert into|delete from|update|create table if not exists) (?:\S*\.)?[\"`\[]?(\w+)[\"`\]]?(?:[ (].*)?"
)
# The start of a statement, up to where its verb ends. A grant names other verbs as privileges.
_FIRST_VERB = re.compile(r"(grant|revoke)\b.*?\bon\b|\w*")
# T-SQL needs no semicolon, so one of these further on in a statement may begin another.
_WRITING_VERB = re.compile(r"\b(insert|update|delete|merge|truncate|exec|execute|(drop|alter|create) (table|view))\b")
# A hook that writes no table may still change a setting, or name a column, if it has one of these words.
_ACTIVE_WORDS = ("alter", "index", "zorder", "reset", "use", "timezone", "zone", "global", "session", "search_path")
# dbt calls these for names, documentation, grants and housekeeping, or only where a query does.
_HARMLESS_OVERRIDE = re.compile(
    r"generate_\w+|ref|source|is_incremental|should_\w+|test_\w+|get_test_sql|get_where_subquery|get_unit_test_sql"
    r"|\w*(grant|dcl|comment|persist_docs|catalog|freshness|index|query_tag|schema_exists|timestamp)\w*"
    r"|(create|drop)_schema|(drop|rename|truncate)_relation|(list|make|load)_\w+|get_columns_in_\w+|get_(show|limit)\w+"
    r"|type_\w+|date\w*|last_day|hash|concat|length|position|replace|right|split_part|\w*cast\w*|string_literal|equals"
    r"|any_value|bool_or|listagg|array_\w+|except|intersect|escape_single_quotes|get_(intervals|powers)_\w+"
    r"|materialization_\w+"
)
# An override whose name holds one of these words runs only for those materializations. The first match counts.
_REACH_OF_OVERRIDES = {
    "snapshot": ("snapshot",),
    "csv|seed|batch_size|binding": ("seed",),
    "merge|incremental|insert|schema_change|_columns|column_type": ("incremental", "snapshot"),
    "materialized_view|dynamic_table": ("materialized_view", "dynamic_table"),
    "view": ("view",),
    "table": ("table", "incremental", "snapshot", "external"),  # dbt-duckdb writes a file from a table.
}
# SQL has few ways to give a table a column: a statement that defines it, a procedure, or text from outside the macros.
_DEFINES_TABLE = re.compile(
    r"alter|rename|exchange|evolution|create(\s+\w+){0,4}?[\s_]+(table|view)|\b(call|exec|execute|do)\b|var\s*\(|_sql\b",
    re.IGNORECASE,
)
# These may give an existing table other columns, or do away with it.
_RESHAPES_TABLE = re.compile(
    r"\b(add|drop|rename|replace)[\s_]+(columns?|table|relation)\b|_remove_columns\b|automerge|\bcolumn\b.*\btype\b"
    r"|\badd\s+(?!constraint|primary|unique|foreign|search|row\s)|\b(call|exec|execute)\b",
    re.IGNORECASE,
)
# These uses of `call`, `do` and `execute` are Jinja's, and no SQL procedure.
_JINJA_KEYWORD = re.compile(r"\{%-?\s*(call|do)\b|\b(if|and|or|not)\s+execute\b")


class SideEffects:
    """The code that one manifest's nodes run apart from their queries."""

    def __init__(self, manifest: ManifestIndex, macro_index: MacroIndex, render: Callable[[str], Rendering]) -> None:
        """`render` gives the rendering of a hook, or raises UnreadableError."""
        self._render = render
        self._manifest = manifest
        self._macro_index = macro_index
        self._written_tables: dict[str, frozenset[str] | None] = {}

    def rewrites(self, node: Node, entry: RawEntry, table: str) -> bool:
        """Return True if the node's table may differ from its query's result."""
        return self._has_own_materialization(node) or any(self._find_doubted_code(node, entry, table))

    def may_add_columns(self, node: Node, entry: RawEntry, table: str) -> bool:
        """Return True if the node's table may have more columns than its query."""
        if self._has_own_materialization(node):
            return True
        code = self._macro_index.may_run_text(" ".join(self._find_doubted_code(node, entry, table)))
        return bool(_DEFINES_TABLE.search(_JINJA_KEYWORD.sub("", code)))

    def may_give_column(self, node: Node, entry: RawEntry, table: str, name: str) -> bool:
        """Return True if a column that the query has lost may now come from this code instead."""
        if self._has_own_materialization(node):
            return True
        words = self._macro_index.may_run_words(" ".join(self._find_doubted_code(node, entry, table)))
        return not words.isdisjoint((name.lower(), "add", "rename"))

    def has_own_statements(self, node: Node, entry: RawEntry) -> bool:
        """Return True if the project has its own materialization, strategy or override of dbt's for the node."""
        is_defined = self._macro_index.has_materialization(node.materialized)
        return is_defined or any(self._find_own_statements(node, entry["config"]))

    def may_prepare_table(self, entry: RawEntry, table: str) -> bool:
        """Return True if a hook may alter or drop the node's existing table, so that its columns are not known."""
        hooks_text = self._macro_index.may_run_text(" ".join(self._find_doubted_hooks(entry["config"], table)))
        if _RESHAPES_TABLE.search(_JINJA_KEYWORD.sub("", hooks_text)):
            return True
        return table.lower() in self._words_of_run_hooks

    def only_writes_rows(self, hook: str) -> bool:
        """Return True if the hook is known to leave the columns of every table as they are."""
        return self._tables_written_by(hook) is not None

    def may_declare(self, entry: RawEntry, name: str, *, was_column: bool) -> bool:
        """Return True if code that runs before the query may make this name a variable, or a parent's column.

        A name that `was_column` of a parent, and is gone, is excused only by code that names it and declares something.
        """
        config = entry["config"]
        setup = [text(config.get("sql_header")), *(text(sql) for sql, _ in hooks(config.get("pre-hook")))]
        if "set_sql_header" in entry["raw_code"]:
            setup.append(entry["raw_code"].partition("endcall")[0])
        words = self._macro_index.may_run_words(" ".join(setup))
        if was_column:
            return "declare" in words and name.lower() in words
        return "declare" in words or name.lower() in words or name.lower() in self._words_of_run_hooks

    def is_harmless(self, hook: str) -> bool:
        """Return True if the hook is known to change no table and no setting, and to name no column."""
        writes_nothing = self._tables_written_by(hook) == frozenset()
        return writes_nothing and self._macro_index.may_run_words(hook).isdisjoint(_ACTIVE_WORDS)

    def _has_own_materialization(self, node: Node) -> bool:
        """Return True if the node's materialization is one that is not known, or one that the project defines."""
        if node.type not in RELATION_KINDS:
            return False
        if node.type == "model" and node.materialized not in _MODELLED_MATERIALIZATIONS:
            return True
        return self._macro_index.has_materialization(node.materialized)

    def _find_doubted_code(self, node: Node, entry: RawEntry, table: str) -> Iterator[str]:
        """Yield the text of each hook, header, strategy and override that runs for the node and is not vouched for."""
        if node.type not in RELATION_KINDS or node.materialized == "ephemeral":
            return
        config = entry["config"]
        macro_index = self._macro_index
        if node.hook_sql:
            yield from self._find_doubted_hooks(config, table)
        header = text(config.get("sql_header"))
        if "select" in macro_index.may_run_words(header):  # It may read any column of a parent.
            yield header
        yield from self._find_own_statements(node, config)

    def _find_own_statements(self, node: Node, config: RawEntry) -> Iterator[str]:
        """Yield the text of the project's own strategy for the node, and of each doubted override that runs for it."""
        macro_index = self._macro_index
        if strategy := config.get("incremental_strategy"):
            strategy_id = macro_index.find(f"get_incremental_{strategy}_sql", *macro_index.packages)
            if strategy_id:
                yield macro_index.macros[strategy_id].sql
        for macro_id, materializations in self._doubted_overrides.items():
            if not materializations or node.materialized in materializations:
                yield macro_index.macros[macro_id].sql

    def _find_doubted_hooks(self, config: RawEntry, table: str) -> Iterator[str]:
        """Yield each hook in the config that may change this table."""
        for key in ("pre-hook", "post-hook"):
            for sql, _ in hooks(config.get(key)):
                written = self._tables_written_by(text(sql))
                if written is None or table.lower() in written:
                    yield text(sql)

    def _tables_written_by(self, hook: str) -> frozenset[str] | None:
        """Return the tables whose rows a hook changes, or None if it may do anything else."""
        if hook not in self._written_tables:
            self._written_tables[hook] = self._read_hook(hook)
        return self._written_tables[hook]

    def _read_hook(self, hook: str) -> frozenset[str] | None:
        """Work out the answer of `_tables_written_by`, from each statement that the hook can give."""
        try:
            rendering = self._render(hook)
        except UnreadableError:
            return None
        if rendering.is_sample:
            return None
        tables = set()
        for variant in rendering.variants:
            for written in remove_comments_and_strings(variant.sql).lower().split(";"):
                statement = " ".join(written.split())
                if _WRITING_VERB.search(_FIRST_VERB.sub("", statement, count=1)):
                    return None
                match = _WRITING_STATEMENT.fullmatch(statement)
                if match and PREFIX not in match[1] and not _may_be_alias(match[1], statement[match.end(1) :]):
                    tables.add(match[1])
                elif statement and not _HARMLESS_STATEMENT.fullmatch(statement):
                    return None
        return frozenset(tables)

    @cached_property
    def _doubted_overrides(self) -> dict[str, tuple[str, ...]]:
        """Return the id of each doubted override, with the materializations that run it, or with none if any may."""
        doubted = {}
        for macro_id in self._macro_index.overrides:
            name = self._macro_index.macros[macro_id].name.rpartition("__")[2]  # `default__x` overrides `x`.
            if not _HARMLESS_OVERRIDE.fullmatch(name):
                doubted[macro_id] = _find_reach(name)
        return doubted

    @cached_property
    def _words_of_run_hooks(self) -> frozenset[str]:
        """Return the words of those `on-run` hooks that declare a variable or add to a table."""
        found: set[str] = set()
        for unique_id, node in self._manifest.nodes.items():
            if node.type == "operation":
                words = self._macro_index.may_run_words(self._manifest.entry(unique_id)["raw_code"])
                if "declare" in words or {"alter", "add"} <= words:
                    found |= words
        return frozenset(found)


def _find_reach(override: str) -> tuple[str, ...]:
    """Return the materializations that run the macro of this name, or none if any may."""
    for pattern, materializations in _REACH_OF_OVERRIDES.items():
        if re.search(pattern, override):
            return materializations
    return ()


def _may_be_alias(target: str, rest: str) -> bool:
    """Return True if the rest of a statement may define its target, as in T-SQL's `update t set ... from orders t`."""
    _, _, after_from = rest.partition(" from ")
    return bool(re.search(rf"(?<![\w.]){re.escape(target)}(?![\w.])", after_from))
