"""The names that dbt gives a template."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.manifest.macros import MacroIndex
from manifest_guard.sql import placeholders
from manifest_guard.sql.placeholders import placeholder
from manifest_guard.sql.templates import stand_ins
from manifest_guard.sql.templates.values import (
    UNDEFINED,
    Function,
    RelationName,
    Unknown,
    text_of,
)

IS_INCREMENTAL = "is_incremental"
_QUERY = re.compile(r"\(\s*select\b", re.IGNORECASE)
_SILENT = ("log", "print", "config")
_OF_THE_RUN = (
    "run_started_at",
    "invocation_id",
    "flags",
    "dbt_version",
    "thread_id",
    "invocation_args_dict",
)
_OUTSIDE = ("graph", "builtins", "context", "selected_resources", "schema", "database", "project_name")
_NAMESPACES = ("dbt", "adapter", "target", "exceptions", "config", "modules", "api")


class Parent(NamedTuple):
    unique_id: str
    table: str
    """The last part of its relation's name."""


class Subject(NamedTuple):
    """The node whose template is read."""

    package: str
    table: str
    parents: list[Parent]
    may_be_incremental: bool
    entry: Callable[[], int]
    """A digest of what a template can read through `config` and `model`."""


class Returned(Exception):
    """A macro's `return()`."""


class Refused(Exception):
    """The template raises a compiler error."""


class Host(Protocol):
    def decide(self, condition: str) -> bool: ...
    def macro(self, key: str) -> Function: ...
    def opaque(self, *identity: object) -> Unknown: ...


class Namespace(NamedTuple):
    """`dbt`, `adapter`, `target` or a package."""

    name: str


class DbtContext:
    def __init__(self, subject: Subject, macro_index: MacroIndex, host: Host) -> None:
        self._subject, self._macro_index, self._host = subject, macro_index, host
        self._functions: Mapping[str, Callable[..., Any]] = {
            "ref": self._ref,
            "source": lambda source_name, table_name: self._parent("source", f"{source_name}.{table_name}"),
            "var": partial(_setting, "var"),
            "env_var": partial(_setting, "env_var"),
            "return": _return,
            IS_INCREMENTAL: lambda: subject.may_be_incremental and host.decide(IS_INCREMENTAL),
        }

    def named(self, name: str, package: str = "") -> Any:
        """`package` is that of the macro being read."""
        macro_index = self._macro_index
        key = macro_index.find(name, self._subject.package, macro_index.project, package)
        # An override of these still means the same, unless it wraps the table in a query.
        if key and (name not in ("ref", "source", IS_INCREMENTAL) or _QUERY.search(macro_index.macros[key].sql)):
            return self._host.macro(key)
        if name in self._functions:
            return Function(name, self._functions[name])
        if name in _NAMESPACES or name in macro_index.packages:
            return Namespace(name)
        if name in ("this", "execute"):
            return RelationName(placeholders.THIS) if name == "this" else True
        if name in _OF_THE_RUN:
            return Unknown(placeholder("run", name))
        if name == "model":
            return Unknown(placeholder("value", name, self._subject.entry()))
        return self._host.opaque(name) if name in _OUTSIDE else UNDEFINED

    def called(self, name: str) -> Function:
        """A name that is called and is no macro of the project is one of dbt's."""
        if name in _SILENT:
            return Function(name, lambda *_, **__: "")
        return Function(name, lambda *arguments, **keywords: self._built_in(name, arguments, keywords))

    def member(self, space: Namespace, name: str) -> Any:
        macro_index = self._macro_index
        if space.name == "target":
            return Unknown(placeholder("run", "target", name))
        if space.name == "modules" and name in ("datetime", "pytz"):
            return Unknown(placeholder("run", name))
        if (space.name, name) == ("api", "Column"):
            return {"translate_type": Function(name, stand_ins.translated_type)}
        if space.name == "config":
            return Unknown(placeholder("value", "config", name, self._subject.entry()))
        if space.name == "exceptions":
            return Function(name, _refuse) if name.startswith("raise") else self.called("log")
        if space.name == "dbt":
            return self.named(name) if name == IS_INCREMENTAL else self.called(name)
        if space.name == "adapter" and name == "type":
            return Unknown(placeholder("run", "adapter", name))
        if space.name == "adapter":
            known: dict[str, Callable[..., Any]] = {"dispatch": self._dispatch, "quote": self._quote}
            return Function(name, known[name]) if name in known else self._host.opaque("adapter", name)
        if not (key := macro_index.find(name, space.name)):
            return self._host.opaque(space.name, name)
        is_overridden = any(
            macro_index.macros[each].package != space.name for each in macro_index.find_implementations(name)
        )
        if space.name == "dbt_utils" and not is_overridden:
            real = self._host.macro(key).apply
            return Function(
                key, lambda *given, **named: stand_ins.of_dbt_utils(name, given, named) or real(*given, **named)
            )
        return self._host.macro(key)

    def relation_member(self, relation: RelationName, name: str) -> Any:
        if name in ("identifier", "name", "table"):
            match = placeholders.PARENT.fullmatch(relation)
            return self._subject.parents[int(match[1])].table if match else self._subject.table
        if name in ("schema", "database"):
            return Unknown(placeholder("run", str(relation), name))
        return Function(name, lambda: relation) if name == "render" else self._host.opaque(relation, name)

    def _built_in(self, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        overrides = self._macro_index.find_implementations(name)
        if not overrides and (sql := stand_ins.of_dbt(name, arguments, keywords, self._macro_index.adapter)):
            return sql
        if name == "should_full_refresh":
            return Unknown(placeholder("run", name))
        if overrides and (key := self._macro_index.dispatch(name)):
            return self._host.macro(key).apply(*arguments, **keywords)
        return self._host.opaque(
            name, arguments, keywords, [self._macro_index.summarise(key).digest for key in overrides]
        )

    def _dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Any:
        if macro_namespace:
            key = self._macro_index.dispatch(macro_name, macro_namespace)
        else:
            key = self._macro_index.dispatch_without_namespace(macro_name, self._subject.package)
        if key:
            return self._host.macro(key)
        return self._host.opaque(
            macro_name,
            [self._macro_index.summarise(key).digest for key in self._macro_index.find_implementations(macro_name)],
        )

    def _quote(self, name: str) -> str:
        mark = adapter_named(self._macro_index.adapter).quote_mark
        return f"{mark}{name}{mark}"

    def _ref(self, *names: str, v: object = None, version: object = None) -> Any:
        wanted = v if version is None else version
        suffix = "" if wanted is None else f".v{wanted}"
        return self._parent("", f"{names[-1]}{suffix}", *names[:-1])

    def _parent(self, kind: str, name: str, package: str = "") -> Any:
        """The manifest has resolved it already: it is the only parent that answers to the name."""
        found = []
        for index, parent in enumerate(self._subject.parents):
            its_kind, its_package, its_name = [*parent.unique_id.split(".", 2), "", ""][:3]
            is_named = its_name == name or (not kind and its_name.rpartition(".v")[0] == name)
            if is_named and (its_kind == "source") == (kind == "source") and package in ("", its_package):
                found.append(index)
        return (
            RelationName(placeholders.parent(found[0])) if len(found) == 1 else self._host.opaque(kind, package, name)
        )


def _setting(function: str, *arguments: Any, **keywords: Any) -> Unknown:
    text = text_of((arguments, keywords))
    return Unknown(placeholder("code" if "mg__code" in text else "value", function, text))


def _return(value: Any = "") -> None:
    raise Returned(value)


def _refuse(*_: Any, **__: Any) -> None:
    raise Refused
