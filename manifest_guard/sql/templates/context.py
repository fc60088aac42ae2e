"""The names that dbt gives a template: the macros, `ref`, `var`, `target` and the rest.

A name is looked up when a template first uses it, so a node pays only for the macros that it calls.
"""

import re
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from manifest_guard.engines.adapters import list_adapter_lineage
from manifest_guard.manifest.entry import RawEntry, digest_readable_parts, mapping
from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql import placeholders
from manifest_guard.sql.placeholders import placeholder
from manifest_guard.sql.templates import stand_ins
from manifest_guard.sql.templates.functions import make_functions
from manifest_guard.sql.templates.jobs import EVERY_VAR, ProjectFacts, RenderJob, find_named_nodes
from manifest_guard.sql.templates.limits import DEEPEST_CALL, LimitError
from manifest_guard.sql.templates.opaque import OpaqueParts
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.rendering import IS_INCREMENTAL
from manifest_guard.sql.templates.sandbox import RESULT, Sandbox
from manifest_guard.sql.templates.values import (
    MISSING,
    ContextObject,
    OpaqueError,
    RefusedError,
    Returned,
    Unknown,
    expose,
    has_hole,
)
from manifest_guard.sql.templates.warehouse import Warehouse, name_part

# fmt: off
_FACTS_OF_THE_RUN = (
    "run_started_at", "invocation_id", "thread_id", "invocation_args_dict", "dbt_metadata_envs", "defer_relation",
)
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


class Project:
    """One manifest's facts, as the child keeps them from one job to the next."""

    def __init__(self, facts: ProjectFacts) -> None:
        self.facts = facts
        self.macros = MacroIndex(facts.macros, facts.name, list_adapter_lineage(facts.adapter))

    @cached_property
    def graph(self) -> dict[str, dict[str, RawEntry]]:
        """What a template sees as `graph`."""
        sections = self.facts.graph or {}
        return {name: {key: _hide_target(key, entries[key]) for key in entries} for name, entries in sections.items()}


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
        self._opaque = OpaqueParts(run, project.macros, job.entry)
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

    def _run_module(self, source: str, form: str, *, is_built_in: bool = False) -> dict[str, Any]:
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
        return _MacroValue(macro_id, self._macros, partial(self._call_macro, macro_id))

    def _dispatch(self, macro_name: Any, macro_namespace: Any = None) -> Any:
        """Return the implementation that `adapter.dispatch` picks."""
        if not self._run.holds_unknown([macro_name, macro_namespace]):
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
            run.assume(self._expose_macro(macro_id))
            return stand_in
        if self._depth >= DEEPEST_CALL:
            raise LimitError(f"its macros are nested more than {DEEPEST_CALL} deep")

        was_in_returning_macro = run.is_in_returning_macro
        run.is_in_returning_macro = "return" in macro.sql and bool(_RETURN.search(macro.sql))
        did_ignore_sizes = self._warehouse.ignores_string_sizes
        self._warehouse.ignores_string_sizes = macro_id == stand_ins.ASKS_ONLY_FOR_STRING_SIZES
        earlier_decisions = len(run.decisions)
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
            if caller := keywords.pop("caller", None):
                arguments = (*arguments, caller())
            run.forget_decisions(earlier_decisions)
            return self._opaque.skip_call(macro_id, arguments, keywords)
        finally:
            self._depth -= 1
            self._warehouse.ignores_string_sizes = did_ignore_sizes
            run.is_in_returning_macro = was_in_returning_macro

    def _find_stand_in(self, macro_id: str, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> Any:
        """Return what stands for a call of one of the macros in `stand_ins.py`, or None for any other call."""
        macro = self._macros.macros[macro_id]
        if macro_id == stand_ins.STAR_MACRO:
            relation = arguments[0] if arguments else keywords.get("from")
            if isinstance(self._warehouse.get_columns(relation), Unknown):
                return stand_ins.stand_in_for_star(arguments, keywords)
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
        # A model is rendered as `dbt build` or `dbt run` would render it.
        commands = ("build", "test") if job.unique_id.startswith("test.") else ("build", "run")
        return {
            **make_functions(run),
            **{name: Unknown(placeholder("run", name)) for name in _FACTS_OF_THE_RUN},
            **{name: Unknown(placeholder("code", name)) for name in _UNMODELLED},
            **dict.fromkeys(("log", "print"), _write_nothing),
            "execute": not job.is_parse,
            "dbt_version": self._facts.dbt_version,
            "project_name": self._facts.name,
            "return": _return,
            "render": lambda text: self._render_text(text),
            "ref": self._ref,
            "source": self._source,
            "this": this,
            "database": this.member("database"),
            "schema": this.member("schema"),
            "var": ContextObject("var", self._read_var, {"has_var": self._has_var}),
            "env_var": self._read_env_var,
            "target": ContextObject("target", members={"get": self._get_target}, find_other=self._read_target),
            "flags": _make_unknown_members("flags", WHICH=Unknown(placeholder("run", "command"), options=commands)),
            "model": self._make_model(),
            "config": self._make_config(),
            # All that is asked of a hook is whether it is harmless, and one that reads the graph is not taken to be.
            "graph": _GraphValue(self._read_graph) if job.entry else Unknown(placeholder("code", "graph")),
            "adapter": warehouse.make_adapter(self._dispatch),
            "api": warehouse.make_api(),
            "exceptions": ContextObject("exceptions", members={"warn": _write_nothing}, find_other=_find_exception),
            "builtins": ContextObject("builtins", find_other=self._find_built_in),
            "context": ContextObject("context", members={"get": self._get_name}, find_other=self.__getitem__),
            IS_INCREMENTAL: lambda: job.may_be_incremental and run.choose(IS_INCREMENTAL, True),
            "should_full_refresh": lambda: Unknown(placeholder("run", "full refresh")),
            "run_query": warehouse.run_query,
            "statement": warehouse.run_statement,
            "load_result": warehouse.load_result,
            "get_columns_in_relation": warehouse.get_columns,
        }

    def _get_name(self, name: str, default: Any = None) -> Any:
        value = self[name]
        return default if value is MISSING else value

    def _render_text(self, text: Any) -> Any:
        """Return a text with its own Jinja rendered, as for a var's value."""
        if not isinstance(text, str):
            return text
        self._run.budget.spend(100 if _HAS_JINJA.search(text) else 0)  # It may have to be compiled.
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

    # Settings

    def _read_var(self, var_name: Any, default: Any = MISSING) -> Any:
        """Return a var's value. It is unknown if the files that could set it are not at hand."""
        run = self._run
        name = run.write(var_name)
        run.notes.variables.add(name)
        value = self._find_var(name)
        if isinstance(value, Unknown):
            # Like any argument, the default may hold SQL.
            return run.derive("var", value, None if default is MISSING else default)
        run.has_read_setting = True
        if value is not MISSING:
            return self._render_text(value)
        if default is not MISSING:
            return default
        run.notes.missing_variables.add(name)
        return _make_unknown_var(name)

    def _has_var(self, var_name: Any) -> Any:
        name = self._run.write(var_name)
        self._run.notes.variables.add(name)
        self._run.has_read_setting = True
        value = self._find_var(name)
        return self._run.derive("has_var", value) if isinstance(value, Unknown) else value is not MISSING

    def _find_var(self, name: str) -> Any:
        """Return the value that prevails: of `--vars`, then of the root project, then of the node's own package."""
        facts, job = self._facts, self._job
        if has_hole(name) or name in job.hidden_vars or EVERY_VAR in job.hidden_vars:
            return _make_unknown_var(name)
        if name in facts.given_vars:
            return facts.given_vars[name]
        for project in (facts.name, job.package):
            if project not in facts.config.variables:
                return _make_unknown_var(name)
            variables = facts.config.variables[project]
            for scope in (mapping(variables.get(job.package)), variables):
                if name in scope:
                    return scope[name]
        return MISSING

    def _read_env_var(self, var: Any, default: Any = None) -> Unknown:
        """Return an unknown text. The environment is never read, and the default counts only if it is not set there."""
        word = self._run.derive("env_var", Unknown(placeholder("value", "env_var")), var, default).word
        return Unknown(word, is_text=default is None or isinstance(default, str))

    def _read_target(self, name: str) -> Any:
        if name == "type":
            return self._facts.adapter
        if name in ("name", "target_name") and self._facts.target is not None:
            self._run.has_read_setting = True
            return self._facts.target
        is_text = name in ("name", "target_name", "schema", "database", "profile_name")
        word = placeholders.TARGET_PARTS.get(name) or placeholder("run", f"target.{name}")
        return Unknown(word, is_text=is_text, may_be_undefined=not is_text)

    def _get_target(self, name: str, default: Any = None) -> Any:
        value = self._read_target(name)
        if isinstance(value, Unknown) and value.may_be_undefined:
            return self._run.derive("get", value, default)
        return value

    # Entries

    def _make_model(self) -> Any:
        if self._job.entry is None:
            return Unknown(placeholder("value", "model"))
        return _hide_target(self._job.unique_id, self._job.entry)

    def _make_config(self) -> ContextObject:
        """Return `config`. What a call of it sets is in the node's entry already."""
        entry = self._job.entry
        if entry is None:
            return ContextObject("config", _write_nothing, find_other=lambda name: Unknown(placeholder("value", name)))
        config = entry["config"]
        meta = mapping(config.get("meta"))

        def look_up(settings: Mapping[str, Any], name: Any, default: Any = None, validator: Any = None) -> Any:
            if self._run.holds_unknown(name):
                return self._run.derive("config", name, default, settings)
            return settings.get(name, default)

        members = {
            **dict.fromkeys(("get", "require"), partial(look_up, config)),
            **dict.fromkeys(("meta_get", "meta_require"), partial(look_up, meta)),
            "set": _write_nothing,
            "model": self._make_model(),
        }
        return _ConfigValue(entry, members)

    def _read_graph(self) -> Mapping[str, Any]:
        notes = self._run.notes
        notes.reads_graph = True
        if self._facts.graph is None:
            notes.lacks_graph = True
            raise OpaqueError
        return self._project.graph


class _MacroValue(ContextObject):
    """A macro, as a template holds it."""

    def __init__(self, macro_id: str, macros: MacroIndex, function: Callable[..., Any]) -> None:
        super().__init__(macro_id, function)
        self._macro_id = macro_id
        self._macros = macros

    @property
    def identity(self) -> str:
        """Return its id, and a digest of its text and of all that it may call."""
        return f"{self._macro_id} {self._macros.summarise(self._macro_id).digest}"


class _ConfigValue(ContextObject):
    """A node's `config`."""

    def __init__(self, entry: RawEntry, members: Mapping[str, Any]) -> None:
        super().__init__("config", _write_nothing, members)
        self._entry = entry

    @property
    def identity(self) -> str:
        """Return a digest of what can be read through it."""
        return f"config {digest_readable_parts(self._entry)}"


class _GraphValue(ContextObject):
    """dbt's `graph`, whose entries are asked for only when a template reads one of its sections."""

    def __init__(self, read: Callable[[], Mapping[str, Any]]) -> None:
        super().__init__(
            "graph",
            members={"get": lambda name, default=None: read().get(name, default)},
            find_other=lambda name: read().get(name, MISSING),
        )


def _hide_target(unique_id: str, entry: RawEntry) -> RawEntry:
    """Return an entry with placeholders for the fields that differ between targets, and without its compiled SQL."""
    visible = {key: value for key, value in entry.items() if key not in ("compiled_code", "extra_ctes")}
    for part in ("database", "schema", "relation_name"):
        if visible.get(part):
            visible[part] = name_part(unique_id, part)
    return visible


def _make_unknown_var(name: str) -> Unknown:
    return Unknown(placeholder("value", f"{placeholders.VAR_MARK} {name}"))


def _make_unknown_members(name: str, **members: Any) -> ContextObject:
    """Return an object of which each member but these is a fact of the run."""
    return ContextObject(name, members=members, find_other=lambda other: Unknown(placeholder("run", f"{name}.{other}")))


def _find_exception(name: str) -> ContextObject:
    """Return a member of `exceptions`. All but `warn` raise an error."""

    def refuse(*_: Any, **__: Any) -> None:
        raise RefusedError

    return ContextObject(name, refuse)


def _return(data: Any = "") -> None:
    raise Returned(data)


def _write_nothing(*_: Any, **__: Any) -> str:
    return ""
