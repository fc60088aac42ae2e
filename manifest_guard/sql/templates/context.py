"""The names that dbt gives a template: the macros, `ref` and `source`, and those of the files below this one.

A name is looked up when a template first uses it, so a node pays only for the macros that it calls.
"""

import re
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from manifest_guard.manifest.entry import mapping
from manifest_guard.sql.placeholders import placeholder
from manifest_guard.sql.templates import stand_ins
from manifest_guard.sql.templates.entries import Project, make_entry_names
from manifest_guard.sql.templates.functions import make_functions
from manifest_guard.sql.templates.jobs import RenderJob, find_named_nodes
from manifest_guard.sql.templates.limits import DEEPEST_CALL, LimitError
from manifest_guard.sql.templates.opaque import OpaqueParts, read_caller
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.rendering import IS_INCREMENTAL
from manifest_guard.sql.templates.sandbox import RESULT, Form, Sandbox
from manifest_guard.sql.templates.settings import RunSettings
from manifest_guard.sql.templates.values import (
    MISSING,
    ContextObject,
    OpaqueError,
    RefusedError,
    Returned,
    Unknown,
    expose,
    has_hole,
    write_nothing,
)
from manifest_guard.sql.templates.warehouse import Warehouse

# fmt: off
# dbt defines these too. They are not modelled, so they may be anything.
_UNMODELLED = (
    "selected_resources", "results", "schemas", "database_schemas", "sql", "compiled_code", "metric", "function",
    "load_agate_table", "store_result", "write", "try_or_compiler_error", "validation", "diff_of_two_dicts",
)
# fmt: on
# dbt takes a test's argument that looks like this for a call.
_BARE_CALL = re.compile(r"\s*(env_var|ref|var|source|doc)\s*\(.+\)\s*", re.DOTALL)
_HAS_JINJA = re.compile(r"\{[{%#]")
_RETURN = re.compile(r"\breturn\s*\(")


class DbtContext:
    """The names of one pass through one node's template. Jinja2 asks it for each, as it would a mapping."""

    def __init__(self, sandbox: Sandbox, run: Pass, project: Project, job: RenderJob) -> None:
        self._sandbox = sandbox
        self._run = run
        self._project = project
        self._facts = project.facts
        self._macros = project.macros
        self._job = job
        self._warehouse = Warehouse(run, project.facts, job)
        self._opaque = OpaqueParts(run, project)
        self._known: dict[str, Any] = {}
        self._definitions: dict[str, Any] = {}
        self._depth = 0
        sandbox.run, sandbox.opaque = run, self._opaque

    def __contains__(self, name: str) -> bool:
        return self[name] is not MISSING

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            self._known[name] = self._look_up(name)
        return self._known[name]

    def render(self, template: str) -> str:
        """Return the text that a template writes."""
        if not _HAS_JINJA.search(template):
            return template
        compiled = self._sandbox.load(template)
        return self._sandbox.concat(compiled.root_render_func(compiled.new_context(self._as_names(), shared=True)))

    def render_test(self, metadata: Mapping[str, Any]) -> str:
        """Return the SQL of a generic test, from its name and its arguments."""
        arguments = {}
        for key, value in mapping(metadata.get("kwargs")).items():
            arguments[key] = value if key == "column_name" else self._render_argument(value)
        name = f"test_{metadata.get('name')}"
        if namespace := metadata.get("namespace"):
            macro_id = self._macros.find_in_namespace(name, str(namespace))
        else:
            macro_id = self._macros.find_in_context(name, self._job.package)
        if macro_id is None:
            raise OpaqueError
        return self._run.write(self._call_macro(macro_id, **arguments))

    def _render_argument(self, value: Any) -> Any:
        """Return a test's argument with each string rendered. One that is a single expression keeps its type."""
        self._run.budget.spend(1)
        if isinstance(value, list):
            return [self._render_argument(item) for item in value]
        if isinstance(value, dict):
            return {key: self._render_argument(item) for key, item in value.items()}
        if isinstance(value, str) and _BARE_CALL.fullmatch(value):
            value = f"{{{{ {value} }}}}"
        if not isinstance(value, str) or not _HAS_JINJA.search(value):
            return value
        exported = self._run_module(value, "value")
        return exported[RESULT] if RESULT in exported else self.render(value)

    def _run_module(self, source: str, form: Form, *, is_built_in: bool = False) -> dict[str, Any]:
        """Run a template for the names that it exports."""
        compiled = self._sandbox.load(source, form, is_built_in=is_built_in)
        context = compiled.new_context(self._as_names(), shared=True)
        self._sandbox.concat(compiled.root_render_func(context))
        return context.get_exported()

    def _as_names(self) -> Any:
        """Return this object for Jinja2, which is typed for a dict and uses only `in` and `[]` of a shared one."""
        return self

    # Macros

    def _look_up(self, name: str) -> Any:
        """Return what a name means, or MISSING. As in dbt, a macro comes before a package and before a function."""
        macros = self._macros
        own = macros.find(name, self._job.package, macros.project)
        # An override of `is_incremental` still tells a first build from a later one.
        if own and name != IS_INCREMENTAL:
            return self._expose_macro(own)
        if name == "dbt" or name in macros.packages:
            return ContextObject(name, find_other=partial(self._find_in_package, name))
        return self._find_in_package("dbt", name)

    def _find_in_package(self, package: str, name: str) -> Any:
        """Return `package.name`, or MISSING. Our own functions take the place of dbt's macros of the same name."""
        if package == "dbt" and name in self._built_ins:
            return self._find_built_in(name)
        macro_id = self._macros.find_in_namespace(name, package)
        return self._expose_macro(macro_id) if macro_id else MISSING

    def _expose_macro(self, macro_id: str) -> ContextObject:
        """Return a macro as a template holds it. Its identity covers its text and all that it may call or read."""

        def describe() -> str:
            return f"{macro_id} {self._opaque.describe_macros([macro_id])}"

        return ContextObject(macro_id, partial(self._call_macro, macro_id), describe=describe)

    def _dispatch(self, macro_name: Any, macro_namespace: Any = None) -> Any:
        """Return the implementation that `adapter.dispatch` picks."""
        if self._run.holds_unknown(macro_name):
            return self._run.make_opaque(macro_name, macro_namespace, self._project.digest_of_all_macros)
        if not self._run.holds_unknown(macro_namespace):
            orders = self._facts.config.dispatch
            if macro_id := self._macros.dispatch(macro_name, macro_namespace, self._job.package, orders):
                return self._expose_macro(macro_id)
        candidates = self._macros.find_namesakes([self._run.write(macro_name)])
        return self._run.make_opaque(macro_name, macro_namespace, list(map(self._expose_macro, candidates)))

    def _call_macro(self, macro_id: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Return the result of a macro. If it cannot be followed to its end, that is an unknown value."""
        run, macro = self._run, self._macros.macros[macro_id]
        stand_in = self._find_stand_in(macro_id, arguments, keywords)
        if stand_in is not None:
            run.assume(macro_id, self._macros.summarise(macro_id).digest)
            return stand_in
        if self._depth >= DEEPEST_CALL:
            raise LimitError(f"its macros are nested more than {DEEPEST_CALL} deep")

        was_in_returning_macro = run.is_in_returning_macro
        run.is_in_returning_macro = "return" in macro.sql and bool(_RETURN.search(macro.sql))
        did_ignore_sizes = self._warehouse.ignores_string_sizes
        self._warehouse.ignores_string_sizes = macro_id == stand_ins.ASKS_ONLY_FOR_STRING_SIZES
        run.notes.called_macros.add(macro_id)
        earlier_decisions = len(run.decisions)
        earlier_unknowns = len(run.notes.unknowns)
        self._depth += 1
        try:
            if macro_id not in self._definitions:
                exported = self._run_module(macro.sql, "macro", is_built_in=self._macros.is_built_in(macro_id))
                self._definitions[macro_id] = exported[RESULT]
            return self._definitions[macro_id](*arguments, **keywords)
        except Returned as returned:
            return returned.args[0]
        except (RefusedError, LimitError, RecursionError, MemoryError):
            raise
        except Exception:  # The macro is the user's code, and on a value that it does not expect it may raise anything.
            run.forget_decisions(earlier_decisions)
            return self._opaque.skip_call(macro_id, read_caller(arguments, keywords), keywords)
        finally:
            self._depth -= 1
            if not self._depth and len(run.notes.unknowns) > earlier_unknowns:
                run.notes.opaque_macros.add(macro_id)
            self._warehouse.ignores_string_sizes = did_ignore_sizes
            run.is_in_returning_macro = was_in_returning_macro

    def _find_stand_in(self, macro_id: str, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        """Return what stands for a call of one of the macros in `stand_ins.py`, or None for any other call."""
        macro = self._macros.macros[macro_id]
        if macro_id == stand_ins.STAR_MACRO:
            relation = arguments[0] if arguments else keywords.get("from")
            if isinstance(self._warehouse.get_columns(relation), Unknown):
                return stand_ins.stand_in_for_star(self._run, arguments, keywords)
        if macro.package in stand_ins.SERIES_PACKAGES:
            return stand_ins.stand_in_for_series(self._run, macro.name, arguments, keywords)
        return None

    # dbt's functions

    def _find_built_in(self, name: str) -> Any:
        return expose(name, self._built_ins.get(name, MISSING))

    @cached_property
    def _built_ins(self) -> dict[str, Any]:
        """The names that no macro defines, and those of dbt's macros that would need a warehouse."""
        run, job, warehouse = self._run, self._job, self._warehouse
        this = warehouse.make_relation(job.unique_id)
        context = ContextObject(
            "context",
            members={"get": self._get_name},
            find_other=self.__getitem__,
            describe=lambda: f"context {self._project.digest_of_all_macros}",
        )
        return {
            **make_functions(run),
            **RunSettings(run, self._facts, job, self._render_text).make_names(),
            **make_entry_names(run, self._project, job),
            **{name: Unknown(placeholder("code", name), may_be_undefined=True) for name in _UNMODELLED},
            **dict.fromkeys(("log", "print"), write_nothing),
            "execute": not job.is_parse,
            "dbt_version": self._facts.dbt_version,
            "project_name": self._facts.name,
            "return": _return,
            "render": self._render_text,
            "ref": self._ref,
            "source": self._source,
            "this": this,
            "database": this.member("database"),
            "schema": this.member("schema"),
            "adapter": warehouse.make_adapter(self._dispatch),
            "api": warehouse.make_api(),
            "exceptions": ContextObject("exceptions", members={"warn": write_nothing}, find_other=_find_exception),
            "builtins": ContextObject("builtins", find_other=self._find_built_in),
            "context": context,
            IS_INCREMENTAL: self._is_incremental,
            "run_query": warehouse.run_query,
            "statement": warehouse.run_statement,
            "load_result": warehouse.load_result,
            "get_columns_in_relation": warehouse.get_columns,
        }

    def _is_incremental(self) -> bool:
        """Return this pass's answer to `is_incremental()`. An override is not run, but an edit to it must be seen."""
        if override := self._macros.find(IS_INCREMENTAL, self._job.package, self._macros.project):
            self._run.assume(self._macros.summarise(override).digest)
        return self._job.may_be_incremental and self._run.choose(IS_INCREMENTAL, True)

    def _get_name(self, name: Any, default: Any = None) -> Any:
        """Return what `context.get` does."""
        if self._run.holds_unknown(name):
            return self._run.make_opaque(self["context"], name, default)
        value = self[name]
        return default if value is MISSING else value

    def _render_text(self, text: Any) -> Any:
        """Return a text with its own Jinja rendered, as for a var's value."""
        if not isinstance(text, str) or not _HAS_JINJA.search(text):
            return text
        self._run.budget.spend(100 + len(text) // 2)  # It may have to be compiled.
        return self.render(text)

    def _ref(self, *names: Any, v: Any = None, version: Any = None) -> Any:
        wanted = v if version is None else version
        name = self._run.write(names[-1])
        if wanted is not None:
            name += f".v{self._run.write(wanted)}"
        package = self._run.write(names[0]) if len(names) > 1 else ""
        return self._find_relation(name, is_source=False, package=package)

    def _source(self, source_name: Any, table_name: Any) -> Any:
        return self._find_relation(f"{self._run.write(source_name)}.{self._run.write(table_name)}", is_source=True)

    def _find_relation(self, name: str, *, is_source: bool, package: str = "") -> Any:
        """Return the relation of the node that has this name. dbt has resolved it already, to one of the parents."""
        found = find_named_nodes(self._job.parents, name, is_source=is_source, package=package)
        if not found:
            self._run.budget.pay_for_items(len(self._facts.tables))
            found = find_named_nodes(list(self._facts.tables), name, is_source=is_source, package=package)
        if len(found) == 1:
            self._run.refs.add(found[0])
            return self._warehouse.make_relation(found[0])
        if not found and not has_hole(name):
            self._run.refs.add("")
        return self._run.make_opaque("ref", package, name)


def _find_exception(name: str) -> ContextObject:
    """Return a member of `exceptions`. All but `warn` raise an error."""

    def refuse(*_: Any, **__: Any) -> None:
        raise RefusedError

    return ContextObject(name, refuse)


def _return(data: Any = "") -> None:
    raise Returned(data)
