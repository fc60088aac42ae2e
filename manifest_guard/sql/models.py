"""A node's code in one manifest, ready to be evaluated: from its template, or as dbt compiled it."""

import re
from collections.abc import Callable
from functools import cached_property, partial

import orjson

from manifest_guard.engines.adapters import adapter_lineage
from manifest_guard.manifest.entry import RawEntry, items, mapping, name_of, package_of, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.jinja import pieces
from manifest_guard.manifest.macros import OUTSIDE_MANIFEST, MacroIndex, TemplateInput
from manifest_guard.sql import placeholders
from manifest_guard.sql.dialects import dialect_of
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.side_effects import PLAIN_MATERIALIZATIONS, SideEffects
from manifest_guard.sql.templates import generic_tests
from manifest_guard.sql.templates.context import Parent, Subject
from manifest_guard.sql.templates.rendering import Rendering, Variant, render

_LONGEST_TEMPLATE = 300_000
_INLINED = re.compile(r"\bwith(\s+recursive)?\s*\0(?:\s*,\s*\0)*(\s*,)?", re.IGNORECASE)
_TABLE_NAME = re.compile(r"""([^."`\[\]]+)["`\]]?$""")


class SqlProject:
    """One manifest, as SQL."""

    def __init__(
        self,
        manifest: ManifestIndex,
        other: ManifestIndex | None = None,
        read_first_line: Callable[[RawEntry], str] | None = None,
    ) -> None:
        """A compile that deferred to `other` has its relation names.

        `read_first_line` gives the first line of an entry's file. Without it, a seed's columns are not known.
        """
        self.manifest, self.other, self.read_first_line = manifest, other or manifest, read_first_line
        self.adapter = text(manifest.metadata.get("adapter_type"))
        self.dialect = dialect_of(self.adapter)
        self.macro_index = MacroIndex(
            manifest.macros, text(manifest.metadata.get("project_name")), adapter_lineage(self.adapter)
        )
        self.side_effects = SideEffects(manifest, self.macro_index)

    @cached_property
    def hook_texts(self) -> set[str]:
        return {node.hook_sql for node in self.manifest.nodes.values()}

    def has(self, unique_id: str) -> bool:
        return unique_id in self.manifest.nodes and self.manifest.nodes[unique_id].enabled

    def table_name(self, unique_id: str) -> str:
        node = self.manifest.nodes.get(unique_id)
        if node and (match := _TABLE_NAME.search(node.relation[-300:])):
            return match[1]
        return "__dbt__cte__" + name_of(unique_id).replace(".", "_")


class ModelCode:
    def __init__(self, project: SqlProject, unique_id: str) -> None:
        self.project, self.unique_id = project, unique_id
        self.node, self.entry = project.manifest.nodes[unique_id], project.manifest.entry(unique_id)
        self.raw: str = self.entry["raw_code"].replace("\r\n", "\n").removeprefix("\ufeff")
        self.has_byte_order_mark = self.entry["raw_code"].startswith("\ufeff")
        self.test = mapping(self.entry.get("test_metadata"))
        self.is_python = self.entry.get("language") == "python"

    @cached_property
    def parents(self) -> list[Parent]:
        return [Parent(key, self.project.table_name(key)) for key in sorted(set(self.node.parents))]

    @cached_property
    def inputs(self) -> frozenset[TemplateInput]:
        """What its Jinja may read, itself or through macros."""
        macro_index = self.project.macro_index
        if self.test:
            return macro_index.may_read(f"{{{{ test_{self.test.get('name')}() }}}} {self.test.get('kwargs')}")
        return macro_index.may_read(self.raw[:_LONGEST_TEMPLATE])

    @cached_property
    def is_rewritten(self) -> bool:
        """Whether a hook or the materialization may make the table differ from the query's result."""
        return self.project.side_effects.rewrites(self.node, self.entry, self.project.table_name(self.unique_id))

    @cached_property
    def may_have_more_columns(self) -> bool:
        """Whether a hook or the materialization may give the table columns that its query does not."""
        if self.node.materialized == "external" and any("read_options" in key for key in self.entry["config"]):
            return True  # Reading the file back can add its name, or its partitions.
        table = self.project.table_name(self.unique_id)
        return self.is_rewritten and self.project.side_effects.may_add_columns(self.node, self.entry, table)

    def may_be_given(self, column: str) -> bool:
        """Return True if a hook or the materialization may give the table a column that its query has lost."""
        table = self.project.table_name(self.unique_id)
        return self.may_have_more_columns and self.project.side_effects.may_give_column(
            self.node, self.entry, table, column
        )

    @cached_property
    def jinja_words(self) -> frozenset[str]:
        """The words of its Jinja and of the macros that it calls. For a generic test, those of its arguments."""
        if self.test:
            arguments = mapping(self.test.get("kwargs")) | {"model": self.entry["config"].get("where")}
            return self.project.macro_index.may_run_words(str(list(arguments.values())))
        tags = (piece.text for piece in pieces(self.raw[:_LONGEST_TEMPLATE]) if piece.kind != "text")
        return self.project.macro_index.may_run_words(" ".join(f"{{{{ {tag} }}}}" for tag in tags))

    @property
    def is_built_in_test(self) -> bool:
        return bool(self.test) and generic_tests.is_built_in(
            self.test, self.project.macro_index, package_of(self.unique_id)
        )

    @property
    def file(self) -> str:
        """Relative to the project."""
        file, package = text(self.entry.get("original_file_path")).replace("\\", "/"), package_of(self.unique_id)
        is_here = not file or package == self.project.macro_index.project or file.startswith("dbt_packages/")
        return file if is_here else f"dbt_packages/{package}/{file}"

    def entry_digest(self) -> int:
        parts = [self.entry.get(key) for key in ("name", "config", "columns", "description", "meta", "tags", "fqn")]
        return hash(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS))

    @cached_property
    def compiled(self) -> str:
        """With a placeholder for each parent, and none of them inlined. Empty if a parent's name is not known."""
        sql = text(self.entry.get("compiled_code")).replace("\r\n", "\n")
        if not sql.strip() or not all(key in self.project.manifest.nodes for key in self.node.parents):
            return ""
        inlined = [
            text(mapping(cte).get("sql")).replace("\r\n", "\n").strip() for cte in items(self.entry.get("extra_ctes"))
        ]
        if inlined and all(cte and cte in sql for cte in inlined):
            marked = sql
            for cte in inlined:
                marked = marked.replace(cte, "\0", 1)
            marked = _INLINED.sub(lambda match: f"with{match[1] or ''}" if match[2] else "", marked)
            sql = sql if "\0" in marked else marked
        words = {self.unique_id: placeholders.THIS}
        words |= {parent.unique_id: placeholders.parent(index) for index, parent in enumerate(self.parents)}
        names = {
            parent.table: words[parent.unique_id] for parent in self.parents if parent.table.startswith("__dbt__cte__")
        }
        for side in (self.project.other, self.project.manifest):
            names |= {side.nodes[key].relation: word for key, word in words.items() if key in side.nodes}
        for name in sorted(filter(None, names), key=len, reverse=True):
            sql = _replace_whole(sql, name, names[name])
        return sql

    def best_rendering(self) -> Rendering:
        """Return the form of its code that says most: the compiled SQL if that is all of it, or else the template.

        Compiled SQL shows one run. It lacks the other side of `is_incremental()`, and what a macro learned from the
        warehouse is about to change. Raise UnreadableError if only the template will do, and it cannot be read.
        """
        if not self.compiled or self.is_built_in_test or not self.inputs.isdisjoint(OUTSIDE_MANIFEST):
            return self.as_written()
        if "run" not in self.inputs:
            return self.as_compiled()
        if self.node.materialized == "incremental":
            return self.as_written()
        try:
            return self.as_written()
        except UnreadableError:
            return self.as_compiled()

    def as_compiled(self) -> Rendering:
        return Rendering((Variant(self.compiled),))

    def as_written(self) -> Rendering:
        if isinstance(self._rendering, str):
            raise UnreadableError(self._rendering)
        return self._rendering

    @cached_property
    def _rendering(self) -> Rendering | str:
        macro_index, package = self.project.macro_index, package_of(self.unique_id)
        may_be_incremental = self.node.type == "model" and self.node.materialized not in PLAIN_MATERIALIZATIONS
        subject = Subject(
            package, self.project.table_name(self.unique_id), self.parents, may_be_incremental, self.entry_digest
        )
        if len(self.raw) > _LONGEST_TEMPLATE:
            return "its SQL is too long"
        try:
            if self.test:
                write = partial(
                    generic_tests.sql_of_test,
                    metadata=self.test,
                    config=self.entry["config"],
                    macro_index=macro_index,
                    package=package,
                )
                return render(write, subject, macro_index)
            return render(lambda expander: expander.text(self.raw, {}), subject, macro_index)
        except UnreadableError as error:
            return str(error)


def _replace_whole(sql: str, name: str, word: str) -> str:
    """Not where the name is part of a longer one."""
    first, *rest = sql.split(name)
    parts = [first]
    for after in rest:
        is_whole = not re.match(r"[\w$]", after) and not re.match(r"[\w$.]", parts[-1][-1:])
        parts += [word if is_whole else name, after]
    return "".join(parts)
