"""Finds a node's code in one manifest, and makes it ready to be evaluated: as a template, or as dbt compiled it."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple

from manifest_guard.engines.adapters import list_adapter_lineage
from manifest_guard.engines.kept_relations import RunSetup
from manifest_guard.manifest.entry import RELATION_KINDS, RawEntry, items, kind_of, mapping, name_of, package_of, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.jinja import pieces
from manifest_guard.manifest.macros import OUTSIDE_MANIFEST, WORD, MacroIndex, TemplateInput
from manifest_guard.sql import placeholders
from manifest_guard.sql.catalog import Catalog
from manifest_guard.sql.dialects import dialect_of
from manifest_guard.sql.relations import Relation, UnreadableError
from manifest_guard.sql.side_effects import PLAIN_MATERIALIZATIONS, SideEffects
from manifest_guard.sql.templates.jobs import EVERY_VAR, MOST_VARIANTS, RenderJob, TableColumns
from manifest_guard.sql.templates.limits import LONGEST_TEMPLATE
from manifest_guard.sql.templates.renderer import (
    EPHEMERAL_PREFIX,
    Renderer,
    RenderSettings,
    name_table,
)
from manifest_guard.sql.templates.rendering import Rendering, Variant
from manifest_guard.sql.text import split_table_name
from manifest_guard.sql.trusted_vars import agree_with_entry

# A `with` whose first CTEs were each replaced by a NUL. The last group is the comma before the model's own CTEs.
_INLINED = re.compile(r"\b(?P<with>with)(?P<recursive>\s+recursive)?\s*\0(?:\s*,\s*\0)*(?P<more>\s*,)?", re.IGNORECASE)

_LONGEST_NAME = 1000
_DEFAULT_SETTINGS = RenderSettings()


class Parent(NamedTuple):
    """A node that another depends on."""

    unique_id: str
    table: str
    """The last part of its relation's name."""


class SqlProject:
    """One manifest, with all that reading its SQL takes: the dialect, the macros and the hooks."""

    def __init__(
        self,
        manifest: ManifestIndex,
        other: ManifestIndex | None = None,
        read_first_line: Callable[[RawEntry], str] | None = None,
        *,
        settings: RenderSettings = _DEFAULT_SETTINGS,
        engine: ManifestIndex | None = None,
        catalog: Catalog | None = None,
    ) -> None:
        """`other` is a manifest that the compile may have deferred to, so that compiled SQL has its relation names.

        `read_first_line` gives the first line of an entry's file. Without it, a seed's columns are not known.
        `engine` is the manifest from which to take dbt's own macros, if that is another.
        """
        self.manifest = manifest
        self.other = other or manifest
        self.read_first_line = read_first_line
        self.adapter = text(manifest.metadata.get("adapter_type"))
        self.dialect = dialect_of(self.adapter)
        self.macro_index = MacroIndex(
            manifest.macros, text(manifest.metadata.get("project_name")), list_adapter_lineage(self.adapter)
        )
        self.catalog = catalog
        self.renderer = Renderer(manifest, self.macro_index, settings, engine or manifest)
        self.side_effects = SideEffects(manifest, self.macro_index, self.render_hook)
        self.renderings: dict[str, Rendering | str] = {}
        """The rendering of each node so far, or the reason why it has none, so that a failure is remembered too."""
        self.found_columns: dict[str, Relation] = {}
        """The columns of the models that other work has already read in full, so that no finder parses them again."""
        self.dropped_columns: Mapping[str, frozenset[str]] = {}
        """The keys of the columns that a node is supposed not to give. See `InferringProject.without_columns`."""
        self._hook_renderings: dict[str, Rendering] = {}
        self._table_names: dict[str, str] = {}

    @cached_property
    def builders(self) -> dict[str, str]:
        """For each source that names the table of a seed, model or snapshot, that node. This manifest's wins."""
        manifests = (self.other, self.manifest)
        builder_by_table = {}
        for manifest in manifests:
            for unique_id, node in manifest.nodes.items():
                if node.type in RELATION_KINDS and node.relation:
                    builder_by_table[split_table_name(node.relation)] = unique_id

        builders = {}
        for unique_id, node in self.manifest.nodes.items():
            if node.type != "source" or not node.enabled:
                continue
            for manifest in manifests:
                if unique_id in manifest.nodes:
                    table = split_table_name(manifest.nodes[unique_id].relation)
                    if table in builder_by_table:
                        builders[unique_id] = builder_by_table[table]
        return builders

    @cached_property
    def model_locations(self) -> dict[str, set[str]]:
        """Each `database` and each `schema` in which the manifest has a model, in lower case."""
        nodes = self.manifest.nodes
        names = [name_table(key, node.relation.lower()) for key, node in nodes.items() if node.type == "model"]
        return {"database": {name.database for name in names} - {""}, "schema": {name.schema for name in names} - {""}}

    def describe_table(self, unique_id: str, *, uses_catalog: bool = False) -> TableColumns:
        """Return what a template learns when it asks the warehouse about a node. `InferringProject` knows more."""
        return TableColumns(None, exists=False)

    def render_hook(self, hook: str) -> Rendering:
        """Return the rendering of a hook. All the nodes that have it share this, so it is for none in particular."""
        if hook not in self._hook_renderings:
            job = RenderJob(hook, self.macro_index.project, may_be_incremental=True, hidden_vars=frozenset([EVERY_VAR]))
            self._hook_renderings[hook] = self.renderer.render(job, self.describe_table)
        return self._hook_renderings[hook]

    @cached_property
    def hook_texts(self) -> set[str]:
        """Return the text of the hooks of each node, as one string a node."""
        return {node.hook_sql for node in self.manifest.nodes.values()}

    def has(self, unique_id: str) -> bool:
        """Return True if the manifest has this node, and it is enabled."""
        return unique_id in self.manifest.nodes and self.manifest.nodes[unique_id].enabled

    def table_name(self, unique_id: str) -> str:
        """Return the node's table name without database and schema, or the name of dbt's CTE if it has no table."""
        if unique_id not in self._table_names:
            node = self.manifest.nodes.get(unique_id)
            self._table_names[unique_id] = name_table(unique_id, node.relation if node else "").identifier
        return self._table_names[unique_id]


class ModelCode:
    """The code of one node in one manifest. The node may be a model, a snapshot, a test or a seed."""

    def __init__(self, project: SqlProject, unique_id: str) -> None:
        self.project = project
        self.unique_id = unique_id
        self.node = project.manifest.nodes[unique_id]
        self.entry = project.manifest.entry(unique_id)
        self.raw: str = self.entry["raw_code"].replace("\r\n", "\n").removeprefix("\ufeff")
        self.has_byte_order_mark = self.entry["raw_code"].startswith("\ufeff")
        self.test = mapping(self.entry.get("test_metadata"))
        """The name and arguments of a generic test. It is empty for any other node."""
        self.is_python = self.entry.get("language") == "python"
        self.dropped_columns = project.dropped_columns.get(unique_id, frozenset())

    @property
    def table_name(self) -> str:
        """Return the name of the node's own table, without database and schema."""
        return self.project.table_name(self.unique_id)

    @cached_property
    def parents(self) -> list[Parent]:
        """Return the parents, sorted. A parent's position here is the number in its placeholder."""
        return [Parent(parent, self.project.table_name(parent)) for parent in sorted(set(self.node.parents))]

    @cached_property
    def setup(self) -> RunSetup:
        """Return what decides the statements that dbt runs for the node."""
        config = self.entry["config"]
        if self.node.type in ("seed", "snapshot"):
            config = config | {"materialized": self.node.type}
        return RunSetup(self.project.adapter, config, self.project.manifest.macros)

    @cached_property
    def inputs(self) -> frozenset[TemplateInput]:
        """Return what its Jinja may read, itself or through macros."""
        macro_index = self.project.macro_index
        if self.test:
            return macro_index.may_read(f"{{{{ test_{self.test.get('name')}() }}}} {self.test.get('kwargs')}")
        return macro_index.may_read(self.raw[:LONGEST_TEMPLATE])

    @cached_property
    def is_rewritten(self) -> bool:
        """Return True if a hook or the materialization may make the table differ from the query's result."""
        return self.project.side_effects.rewrites(self.node, self.entry, self.table_name)

    @cached_property
    def may_have_more_columns(self) -> bool:
        """Return True if a hook or the materialization may give the table columns that its query does not."""
        if self.node.materialized == "external" and any("read_options" in key for key in self.entry["config"]):
            return True  # Reading the file back can add its name, or its partitions.
        return self.is_rewritten and self.project.side_effects.may_add_columns(self.node, self.entry, self.table_name)

    def may_be_given_column(self, column: str) -> bool:
        """Return True if a hook or the materialization may give the table a column that its query has lost."""
        if not self.may_have_more_columns:
            return False
        return self.project.side_effects.may_give_column(self.node, self.entry, self.table_name, column)

    @cached_property
    def jinja_words(self) -> frozenset[str]:
        """Return the words of its Jinja and of the macros that it calls, or those of a generic test's arguments."""
        if self.test:
            arguments = mapping(self.test.get("kwargs")) | {"model": self.entry["config"].get("where")}
            return self.project.macro_index.may_run_words(str(list(arguments.values())))
        tags = (piece.text for piece in pieces(self.raw[:LONGEST_TEMPLATE]) if piece.kind != "text")
        return self.project.macro_index.may_run_words(" ".join(f"{{{{ {tag} }}}}" for tag in tags))

    @property
    def is_built_in_test(self) -> bool:
        """Return True for one of dbt's own generic tests, such as `unique`, that the project does not override."""
        if not self.test:
            return False
        return self.project.renderer.is_built_in_test(self.test, package_of(self.unique_id))

    @property
    def file(self) -> str:
        """Return the path of its file, relative to the project."""
        file = text(self.entry.get("original_file_path")).replace("\\", "/")
        package = package_of(self.unique_id)
        if not file or package == self.project.macro_index.project or file.startswith("dbt_packages/"):
            return file
        return f"dbt_packages/{package}/{file}"

    @cached_property
    def compiled(self) -> str:
        """Return the compiled SQL, with a placeholder for each parent and no ephemeral parent inlined.

        It is empty if the manifest has no compiled SQL, or if a parent's name is not known.
        """
        sql = text(self.entry.get("compiled_code")).replace("\r\n", "\n")
        if not sql.strip() or not all(parent in self.project.manifest.nodes for parent in self.node.parents):
            return ""
        sql = _remove_inlined_ctes(sql, self.entry)
        by_name = self._placeholders_by_name()
        for name in sorted(filter(None, by_name), key=len, reverse=True):
            sql = _replace_whole_name(sql, name, by_name[name])
        # dbt may quote a source in its SQL otherwise than in its `relation_name`.
        for name, placeholder in by_name.items():
            if "." in name and placeholder not in sql and placeholder != placeholders.THIS:
                parts = (f'["`]?{re.escape(part)}["`]?' for part in split_table_name(name[:_LONGEST_NAME]))
                sql = re.sub(r"(?<![\w$.])" + r"\.".join(parts) + r"(?![\w$])", placeholder, sql, flags=re.IGNORECASE)
        return sql

    def _placeholders_by_name(self) -> dict[str, str]:
        """Return the placeholder for each name under which compiled SQL may read a parent, or the node itself."""
        by_id = {self.unique_id: placeholders.THIS}
        by_name = {}
        for index, parent in enumerate(self.parents):
            by_id[parent.unique_id] = placeholders.parent(index)
            if parent.table.startswith(EPHEMERAL_PREFIX):
                by_name[parent.table] = placeholders.parent(index)
        for cte in map(mapping, items(self.entry.get("extra_ctes"))):  # dbt names such a CTE after the model's alias.
            name = text(cte.get("sql")).strip().partition(" ")[0]
            if cte.get("id") in self.node.parents and name.startswith(EPHEMERAL_PREFIX):
                by_name[name] = by_id[cte["id"]]
        for manifest in (self.project.other, self.project.manifest):
            for unique_id, placeholder in by_id.items():
                if unique_id in manifest.nodes:
                    by_name[manifest.nodes[unique_id].relation] = placeholder
        return by_name

    def spell_out(self, sql: str) -> str:
        """Return SQL for people to read: with each table's name for its placeholder, and `...` for any other."""
        names = {placeholders.THIS: self.node.relation}
        for index, parent in enumerate(self.parents):
            node = self.project.manifest.nodes.get(parent.unique_id)
            names[placeholders.parent(index)] = node.relation if node and node.relation else parent.table
        return placeholders.ANY_PLACEHOLDER.sub(lambda match: names.get(match[0], "..."), sql)

    def best_rendering(self) -> Rendering:
        """Return the form of its code that says most: the compiled SQL if that is all of it, or else the template.

        Compiled SQL shows one run. It lacks the other side of `is_incremental()`, and what a macro learned from the
        warehouse is about to change. Raise UnreadableError if only the template will do, and it cannot be read.
        """
        if not self.compiled or self.is_built_in_test or not self.inputs.isdisjoint(OUTSIDE_MANIFEST):
            return self.as_written()
        if "run" not in self.inputs:  # Nothing in it depends on the run, so the compiled SQL is all of it.
            return self.as_compiled()
        if self.node.materialized == "incremental":
            return self.as_written()
        try:
            return self.as_written()
        except UnreadableError:
            return self.as_compiled()

    def as_compiled(self) -> Rendering:
        """Return the compiled SQL, as a rendering with one variant."""
        return Rendering((Variant(self.compiled),))

    def as_written(self) -> Rendering:
        """Return each SQL text that the template can give, or raise UnreadableError."""
        renderings = self.project.renderings
        if self.unique_id not in renderings:
            try:
                renderings[self.unique_id] = self._render_with_checked_vars()
            except UnreadableError as error:
                renderings[self.unique_id] = str(error)
        rendering = renderings[self.unique_id]
        if isinstance(rendering, str):
            raise UnreadableError(rendering)
        return rendering

    def render(
        self,
        hidden_vars: Iterable[str] = (),
        *,
        uses_catalog: bool = False,
        hides_target: bool = False,
        started_at: datetime | None = None,
        is_parse: bool = False,
        most_variants: int = MOST_VARIANTS,
    ) -> Rendering:
        """Render the template anew, with these vars taken for unknown. Raise UnreadableError if that fails."""
        job = RenderJob(
            template=self.raw,
            package=package_of(self.unique_id),
            unique_id=self.unique_id,
            parents=[parent.unique_id for parent in self.parents],
            entry=self.entry,
            may_be_incremental=self.node.type == "model" and self.node.materialized not in PLAIN_MATERIALIZATIONS,
            hides_target=hides_target,
            started_at=started_at,
            is_parse=is_parse,
            hidden_vars=frozenset(hidden_vars),
            most_variants=most_variants,
        )
        return self.project.renderer.render(job, partial(self.project.describe_table, uses_catalog=uses_catalog))

    def _render_with_checked_vars(self) -> Rendering:
        """Return the rendering that says most, of those that agree with what the entry shows of dbt's vars."""
        rendering = self.render()
        # What a catalog lists may be out of date, so it is used only for what would otherwise be opaque.
        if rendering.unknowns and rendering.introspected and self.project.catalog:
            with suppress(UnreadableError):
                with_catalog = self.render(uses_catalog=True)
                if len(with_catalog.unknowns) < len(rendering.unknowns):
                    rendering = with_catalog
        if not rendering.variables or self.test:
            return rendering
        return agree_with_entry(
            rendering,
            render_as_parsed=partial(self.render, is_parse=True),
            render_without_vars=partial(self.render, [EVERY_VAR]),
            parents=self.node.parents,
            named_in_query=self._list_parents_named_in_query(),
            compiled=self.compiled,
        )

    def _list_parents_named_in_query(self) -> list[str]:
        """Return the parents that are tables, less those that a hook or another config may have named."""
        in_config = set(WORD.findall(str(self.entry["unrendered_config"]) + self.node.hook_sql))
        tables = [parent for parent in self.node.parents if kind_of(parent) in (*RELATION_KINDS, "source")]
        return [parent for parent in tables if in_config.isdisjoint(name_of(parent).split("."))]


def _remove_inlined_ctes(sql: str, entry: RawEntry) -> str:
    """Return compiled SQL without the CTEs that dbt added for ephemeral parents, or as it is if they are not found."""
    ctes = [text(mapping(cte).get("sql")).replace("\r\n", "\n").strip() for cte in items(entry.get("extra_ctes"))]
    if not ctes or not all(cte and cte in sql for cte in ctes):
        return sql

    def keep_own_with(match: re.Match[str]) -> str:
        if not match["more"]:
            return ""
        return match["with"] + (match["recursive"] or "")

    marked = sql
    for cte in ctes:
        marked = marked.replace(cte, "\0", 1)
    stripped = _INLINED.sub(keep_own_with, marked)
    if "\0" in stripped:  # A CTE stands somewhere else than at the start of a `with`.
        return sql
    return stripped


def _replace_whole_name(sql: str, name: str, placeholder: str) -> str:
    """Return the SQL with the placeholder in place of the name, except where the name is part of a longer one."""
    first, *rest = sql.split(name)
    parts = [first]
    for after in rest:
        before = parts[-1][-1:]
        if re.match(r"[\w$]", after) or re.match(r"[\w$.]", before):
            parts += [name, after]
        else:
            parts += [placeholder, after]
    return "".join(parts)
