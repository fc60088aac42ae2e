"""What a template sees of the warehouse: relations, their columns, and queries. There is no connection.

Columns are those that were inferred from the project's own SQL. Whether any other table exists is an unknown condition,
and what a query returns is an unknown value.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.manifest.entry import kind_of
from manifest_guard.sql import placeholders
from manifest_guard.sql.placeholders import placeholder
from manifest_guard.sql.templates import operations
from manifest_guard.sql.templates.jobs import ProjectFacts, RenderJob, TableColumns, TableName
from manifest_guard.sql.templates.outlines import drop_layout
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.stand_ins import stand_in_for_type
from manifest_guard.sql.templates.values import (
    MISSING,
    ContextObject,
    Exposed,
    OpaqueError,
    TableValue,
    Unknown,
    expose,
    has_hole,
)
from manifest_guard.sql.type_families import family_of

_PARTS = ("database", "schema", "identifier")
# BigQuery's names for the parts, and dbt's other names for the last.
_PART_NAMED = {"project": "database", "dataset": "schema", "name": "identifier", "table": "identifier"}
_FAMILY_TESTS = {"is_string": "text", "is_number": "number"}
_FACTS_OF_TYPE = ("char_size", "can_expand_to", "literal", "fields", "mode")


def name_part(unique_id: str, part: str) -> str:
    """Return the placeholder for a node's `database` or `schema`, which differ between targets."""
    return placeholder("run", f"{part} of {unique_id}")


class Warehouse:
    """The maker of `adapter`, `api` and the relations for one pass."""

    def __init__(self, run: Pass, facts: ProjectFacts, job: RenderJob) -> None:
        self.run = run
        self._facts = facts
        self._job = job
        self._adapter = adapter_named(facts.adapter)
        self._results: dict[str, Unknown] = {}
        self._last_query = Unknown("")
        self.ignores_string_sizes = False
        """Whether to answer that no column is a string. See `ASKS_ONLY_FOR_STRING_SIZES`."""

    def make_adapter(self, dispatch: Callable[..., Any]) -> ContextObject:
        """Return `adapter`. A method that is not listed gives an unknown value."""
        members = {
            "dispatch": dispatch,
            "type": lambda: self._facts.adapter,
            "quote": self.quote,
            "get_relation": self._get_relation,
            "get_columns_in_relation": self.get_columns,
            "behavior": Unknown(placeholder("run", "behavior")),
            **self._make_classes(),
        }
        return ContextObject("adapter", members=members, find_other=lambda name: Unknown(placeholder("code", name)))

    def make_api(self) -> ContextObject:
        """Return `api`."""
        return ContextObject("api", members=self._make_classes())

    def _make_classes(self) -> dict[str, ContextObject]:
        def make_column(column: Any, dtype: Any, *sizes: Any, **named: Any) -> ColumnValue:
            if sizes or named:  # How they are spelled is in the adapter's Python code.
                dtype = self.run.derive_value("sized type", dtype, sizes, named)
            return ColumnValue(self, column, dtype)

        column_methods = {
            "translate_type": self._translate_type,
            "create": lambda name, label_or_dtype: ColumnValue(self, name, self._translate_type(label_or_dtype)),
            "numeric_type": self._spell_numeric_type,
        }
        return {
            "Column": ContextObject("Column", make_column, column_methods, self._find_unknown_method),
            "Relation": ContextObject("Relation", None, {"create": self.create_relation}, self._find_unknown_method),
        }

    def _find_unknown_method(self, name: str) -> Unknown:
        return Unknown(placeholder("value", f"api {name}"))

    def quote(self, identifier: Any) -> str:
        """Return a name in the adapter's quotes."""
        return operations.paste(self.run, [self._adapter.quote_mark, identifier, self._adapter.quote_mark])

    def _translate_type(self, dtype: Any) -> Any:
        """Return the adapter's spelling of a type, which is in its Python code and so in no manifest."""
        if placeholders.UNKNOWN_TEXT.search(self.run.write(dtype)):
            return self.run.derive("translate_type", dtype)
        if self.run.holds_unknown(dtype):
            return dtype
        if self._adapter.type_labels is None:
            return stand_in_for_type(dtype)
        return self._adapter.type_labels.get(dtype.upper(), dtype)

    def _spell_numeric_type(self, dtype: Any, precision: Any, scale: Any) -> Any:
        if precision is None or scale is None or not self._adapter.numeric_takes_size:
            return dtype
        return operations.paste(self.run, [dtype, "(", precision, ",", scale, ")"])

    # Relations

    def make_relation(self, unique_id: str) -> "RelationValue":
        """Return the relation of a node. Only a parent and the node itself can be read as tables in the SQL."""
        job = self._job
        if unique_id in job.parents:
            text = placeholders.parent(job.parents.index(unique_id))
        elif unique_id == job.unique_id:
            text = placeholders.THIS
        else:
            text = placeholder("code", f"the table of {unique_id}")
        parts: dict[str, Any] = {part: Unknown(name_part(unique_id, part), is_text=True) for part in _PARTS}
        table = self._facts.tables.get(unique_id)
        if table:
            parts["identifier"] = table.identifier
        return RelationValue(self, text, parts, unique_id, is_cte=table is not None and not table.schema)

    def create_relation(
        self, database: Any = None, schema: Any = None, identifier: Any = None, **policies: Any
    ) -> "RelationValue":
        """Return the relation of this name, which is a node's if it can only be that node's table."""
        if any(policies.get(name) is not None for name in ("quote_policy", "include_policy")):
            self.run.assume(identifier, policies)
        if unique_id := self._find_node(database, schema, identifier):
            return self.make_relation(unique_id)
        parts = dict(zip(_PARTS, (database, schema, identifier), strict=True))
        written = [self.run.write(part) for part in parts.values() if part is not None]
        if self._adapter.quotes_by_default:
            written = list(map(self.quote, written))
        return RelationValue(self, operations.paste(self.run, written, "."), parts)

    def _find_node(self, database: Any, schema: Any, identifier: Any) -> str | None:
        """Return the node whose table has this name. The node itself and its parents come before any other."""
        name = self.run.write(identifier).lower()
        tables = self._facts.tables
        for unique_id in (self._job.unique_id, *self._job.parents, *tables):
            table = tables.get(unique_id)
            if table and table.identifier.lower() == name and self._is_in_schema(unique_id, table, database, schema):
                return unique_id
        return None

    def _is_in_schema(self, unique_id: str, table: TableName, database: Any, schema: Any) -> bool:
        """Return True if a node's table is where these name, as they are written or by a node's placeholders."""
        for part, given, real in (("database", database, table.database), ("schema", schema, table.schema)):
            written = "" if given is None else self.run.write(given)
            if written == name_part(unique_id, part) or (part == "database" and not written):
                continue
            if has_hole(written):
                for other in (self._job.unique_id, *self._job.parents):
                    if written == name_part(other, part) and other in self._facts.tables:
                        written = getattr(self._facts.tables[other], part)
            if written.lower() != real.lower():
                return False
        return True

    def _get_relation(self, database: Any = None, schema: Any = None, identifier: Any = None, **_: Any) -> Any:
        """Return the relation of this name, or None in a pass that takes it for missing."""
        relation = self.create_relation(database, schema, identifier)
        unique_id = relation.unique_id
        if unique_id and unique_id != self._job.unique_id:
            if kind_of(unique_id) != "source":  # dbt builds it.
                return relation
            answer = self._ask(unique_id)
            if answer is None or answer.exists:
                return relation
        exists = placeholder("run", f"exists {self.run.describe(relation)}")
        return relation if self.run.choose(exists, self.run.enters) else None

    # Columns

    def get_columns(self, relation: Any) -> "list[ColumnValue] | Unknown":
        """Return the columns of a relation, or an unknown value if they are not all known."""
        run = self.run
        unique_id = self.find_id(relation)
        answer = None
        if unique_id and unique_id != self._job.unique_id:
            answer = self._ask(unique_id)
        if answer is None or answer.columns is None:
            return Unknown(placeholder("value", run.describe(["columns", relation, answer and answer.layout])))

        assert unique_id is not None
        if not answer.is_exact:
            run.notes.has_exact_columns = False
            run.assume("the columns of", unique_id)
        run.budget.pay_for_items(len(answer.columns))
        return [ColumnValue(self, name, dtype or None, unique_id) for name, dtype in answer.columns]

    def find_id(self, relation: Any) -> str | None:
        """Return the node of a relation. It may be given as text, as by a var that holds a `ref`."""
        if isinstance(relation, RelationValue):
            return relation.unique_id
        if isinstance(relation, str) and (match := placeholders.PARENT.fullmatch(relation.strip())):
            return self._job.parents[int(match[1])]
        return None

    def _ask(self, unique_id: str) -> TableColumns | None:
        """Return what is known of a table. If the job does not say, note the question and return None."""
        self.run.notes.introspected.add(unique_id)
        if unique_id not in self._job.tables:
            self.run.notes.unanswered_tables.add(unique_id)
        return self._job.tables.get(unique_id)

    # Queries

    def run_query(self, sql: Any, *_: Any) -> Unknown:
        """Return the result of a query. It may write, so its order and the conditions under which it runs count too."""
        run = self.run
        self._last_query = run.make_opaque("query", drop_layout(run.write(sql)), self._last_query)
        run.assume(self._last_query, list(run.decisions.items()))
        return Unknown(self._last_query.word)

    def run_statement(self, name: Any = None, *_: Any, caller: Callable[[], str], **__: Any) -> str:
        """Do what `{% call statement(name) %}` does, which writes nothing."""
        self._results[self.run.write(name)] = self.run_query(caller())
        return ""

    def load_result(self, name: Any) -> Unknown | None:
        """Return the result of the statement with this name. Code that was not followed may have run one."""
        name = self.run.write(name)
        if name not in self._results and (has_hole(name) or self.run.notes.unknowns):
            return self.run.make_opaque("result", name, self._last_query)
        return self._results.get(name)


class RelationValue(TableValue):
    """What `ref`, `source` and `this` give, or a relation that a template has made from its name."""

    def __init__(
        self,
        warehouse: Warehouse,
        text: str,
        parts: Mapping[str, Any],
        unique_id: str | None = None,
        *,
        is_cte: bool = False,
    ) -> None:
        super().__init__(text)
        self.unique_id = unique_id
        self._warehouse = warehouse
        self._parts = parts
        self._is_cte = is_cte

    @property
    def identity(self) -> str:
        """Return the id of its node, or else its name."""
        return f"relation {self.unique_id or self.text}"

    def member(self, name: str) -> Any:
        """Return a part of its name, or one of the methods of dbt's relations."""
        part = _PART_NAMED.get(name, name)
        if part in self._parts:
            return self._parts[part]
        members = {
            "is_cte": self._is_cte,
            "metadata": {"type": "Relation"},
            "get": self._get,
            "render": lambda: self.text,
            "include": self._include,
            "quote": self._respell,
            "incorporate": lambda path=None, **others: self._replace_path(**(path or {}), **others),
            "replace_path": self._replace_path,
        }
        if name in members:
            return expose(f"{name} of {self.identity}", members[name])
        return replace(self._warehouse.run.derive(name, self), may_be_undefined=True)

    def _get(self, key: str, default: Any = None) -> Any:
        if self._warehouse.run.holds_unknown(key):
            return self._warehouse.run.derive_part("get", self, key, default)
        return self.member(key) if key == "metadata" or key in self._parts else default

    def _include(self, **included: Any) -> Any:
        """Return the relation with some parts of its name left out. With its identifier, it still means the table."""
        if included.get("identifier", True) is not True:
            return self._warehouse.run.derive("include", self, included)
        return self._respell(**included)

    def _respell(self, **how: Any) -> "RelationValue":
        """Return the same table, whose name dbt would spell in another way."""
        self._warehouse.run.assume(self, how)
        return self

    def _replace_path(self, **parts: Any) -> "RelationValue":
        return self._warehouse.create_relation(**{**self._parts, **parts})


class ColumnValue(Exposed):
    """A column of a relation. Its type is a placeholder unless a catalog or the template gave it."""

    def __init__(self, warehouse: Warehouse, name: Any, dtype: Any, table: str = "") -> None:
        self._warehouse = warehouse
        self._name = name
        self._dtype = dtype
        self._table = table

    @property
    def identity(self) -> str:
        """Return its table, its name and its type."""
        return f"column {self._table} {self._warehouse.run.describe((self._name, self._dtype))}"

    def member(self, name: str) -> Any:
        """Return one of the attributes or methods of dbt's columns."""
        run = self._warehouse.run
        if name in ("name", "column"):
            return self._name
        if name == "quoted":
            return self._warehouse.quote(self._name)
        if name in ("dtype", "data_type", "expanded_data_type"):
            return self._read_type()
        if name == "is_string" and self._warehouse.ignores_string_sizes:
            return expose(name, lambda: False)
        if name in _FAMILY_TESTS and isinstance(self._dtype, str) and family_of(self._dtype):
            return expose(name, lambda: family_of(self._dtype) == _FAMILY_TESTS[name])
        if name.startswith(("is_", "numeric_", "string_")) or name in _FACTS_OF_TYPE:
            return run.derive(name, self._read_type())
        if name == "flatten":
            raise OpaqueError
        return MISSING

    def _read_type(self) -> Any:
        if self._dtype is not None:
            return self._dtype
        word = placeholder("type", f"{self._table} {self._name}")
        self._warehouse.run.notes.column_types[word] = self._table, self._name
        return Unknown(word, is_text=True)
