"""Jinja2's sandbox, with every operation routed through the checks for unknown values and the limits.

The sandbox alone keeps a template from Python's internals. This narrows it to a list: a template can read the
attributes of plain data and what our objects expose, and can call only those. There is no loader, so it reads no file.
"""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date, time, timedelta
from functools import cache, cached_property, partial
from typing import Any

from jinja2 import Template, Undefined, nodes, pass_context
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Cycler, Joiner

from manifest_guard.sql.templates import operations, syntax
from manifest_guard.sql.templates.functions import CLOCK_METHODS, apply_pattern
from manifest_guard.sql.templates.opaque import OpaqueParts
from manifest_guard.sql.templates.outlines import BranchOutline, LoopOutline, outline_branch, outline_loop
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import (
    CONTAINERS,
    MISSING,
    MUTATORS,
    ContextObject,
    Exposed,
    OpaqueError,
    Returned,
    Unknown,
    Variables,
    has_hole,
)

RESULT = "result"
"""The name under which a compiled macro, or the value of a compiled expression, is exported."""
_MOST_TEMPLATES = 5000
_READABLE_TYPES = (str, *CONTAINERS, date, time, timedelta, re.Pattern, re.Match, LoopContext, Cycler)
# `encode` imports a codec by name, and the others make objects that no template needs.
_REFUSED_METHODS = frozenset(("encode", "scanner", "mapping", "fromkeys"))
# fmt: off
# Any other filter of Jinja's gives an unknown value. They make HTML, or a random choice.
_FILTERS = (
    "abs", "batch", "capitalize", "center", "count", "dictsort", "e", "escape", "first", "float", "groupby", "indent",
    "int", "items", "last", "length", "list", "lower", "map", "max", "min", "reject", "rejectattr", "replace",
    "reverse", "round", "safe", "select", "selectattr", "slice", "sort", "sum", "title", "tojson", "trim", "truncate",
    "unique", "upper", "urlencode", "wordcount",
)
_TYPE_TESTS = (
    "defined", "undefined", "none", "boolean", "false", "true", "integer", "float", "number", "string", "mapping",
    "sequence", "iterable", "callable",
)
_COMPARING_TESTS = {
    "eq": ("==", "eq", "equalto"), "ne": ("!=", "ne"), "in": ("in",), "lt": ("<", "lt", "lessthan"),
    "lteq": ("<=", "le"), "gt": (">", "gt", "greaterthan"), "gteq": (">=", "ge"),
}
# fmt: on
# These look into one attribute of each item, if they are given one, and carry the rest along.
_FILTERS_BY_ATTRIBUTE = ("sort", "unique", "min", "max", "groupby", "sum")


class Site:
    """A condition or a loop in a template. It is outlined only if that is needed, from a tree that is not rewritten."""

    def __init__(self, parse: Callable[[], nodes.Template], position: int | None, *, is_built_in: bool) -> None:
        """`position` is None for a condition that guards no branch of its own, such as the left side of `and`."""
        self._parse = parse
        self._position = position
        self._is_built_in = is_built_in

    @cached_property
    def branch(self) -> BranchOutline | None:
        """Its two ways, or None if it has none or is in one of dbt's own macros, which no project edits."""
        if self._position is None or self._is_built_in:
            return None
        return outline_branch(self._parse(), self._position)

    @cached_property
    def loop(self) -> LoopOutline:
        """Its outline as a loop."""
        assert self._position is not None
        return outline_loop(self._parse(), self._position)


class Sandbox(SandboxedEnvironment):
    """The environment in which every template is compiled and run. Set `run` and `opaque` before each pass."""

    intercepted_binops = frozenset(SandboxedEnvironment.default_binop_table)
    intercepted_unops = frozenset(SandboxedEnvironment.default_unop_table)
    run: Pass
    opaque: OpaqueParts

    def __init__(self) -> None:
        # The optimizer, and any hook that takes no context, would compute constants before any limit applies.
        super().__init__(
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", syntax.DbtTags],
            optimized=False,
            finalize=pass_context(lambda _, value: self.run.write(value)),
        )
        self.sites: list[Site] = []
        self._templates: dict[tuple[str, str], Template | None] = {}
        self.globals = {}
        self.filters = self._make_filters()
        self.tests = self._make_tests()

    # Compiling

    def load(self, source: str, form: str = "text", *, is_built_in: bool = False) -> Template:
        """Return a compiled template, or raise OpaqueError if Jinja refuses it.

        Of a `macro`, the definition is exported as RESULT. Of a `value` that is one expression, so is the value.
        """
        key = source, form
        if key not in self._templates:
            try:
                self._templates[key] = self._compile_rewritten(source, form, is_built_in=is_built_in)
            except Exception:  # Beside Jinja's own errors, Python refuses code that is nested too deeply.
                self._templates[key] = None
        template = self._templates[key]
        if template is None:
            raise OpaqueError
        return template

    def forget_old_templates(self) -> None:
        """Empty the cache of compiled templates if it has grown large. Call this only between jobs."""
        if len(self._templates) > _MOST_TEMPLATES:
            self._templates.clear()
            self.sites.clear()

    def _compile_rewritten(self, source: str, form: str, *, is_built_in: bool) -> Template:
        parse = cache(partial(self.parse, source))

        def number_site(position: int | None) -> int:
            self.sites.append(Site(parse, position, is_built_in=is_built_in))
            return len(self.sites) - 1

        tree = self.parse(source)
        syntax.TreeRewriter(tree, number_site).visit(tree)
        if form == "macro":
            # dbt renames a macro too, so that a call of its own name goes through the context.
            [definition] = [node for node in tree.body if isinstance(node, nodes.Macro)]
            definition.name = RESULT
            tree.body = [definition]
        elif form == "value" and len(tree.body) == 1:
            [output] = tree.body
            if isinstance(output, nodes.Output) and len(output.nodes) == 1:
                tree.body = [nodes.Assign(nodes.Name(RESULT, "store"), output.nodes[0])]
        return self.from_string(tree.set_lineno(1).set_environment(self))  # type: ignore[arg-type]

    # The sandbox's hooks

    def concat(self, pieces: Iterable[Any]) -> str:
        """Return what a template, a macro or a block has written."""
        return operations.paste(self.run, list(pieces))

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Return `obj.attribute`, which is an attribute or else an item."""
        # A loop over `graph` reads keys by the hundred thousand, so those are spared the checks that they cannot fail.
        if type(obj) is dict and attribute in obj and not hasattr(obj, attribute) and self.run.current(obj) is obj:
            return obj[attribute]
        value = self._read_attribute(obj, attribute)
        if value is MISSING:
            value = self._read_item(obj, attribute)
        return self.undefined(name=attribute) if value is MISSING else value

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Return `obj[argument]`, which is an item or else an attribute."""
        value = self._read_item(obj, argument)
        if value is MISSING and isinstance(argument, str):
            value = self._read_attribute(obj, argument)
        return self.undefined(name="an item") if value is MISSING else value

    def call(self, context: Context, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """Return the result of a call."""
        run = self.run
        run.budget.spend(1)
        keywords.pop("_loop_vars", None)  # Jinja2 adds these for functions that take its context.
        keywords.pop("_block_vars", None)
        if isinstance(callee, Exposed):
            return callee.call(*arguments, **keywords)
        if isinstance(callee, Unknown):
            return self._call_unknown(callee, arguments, keywords)
        if isinstance(callee, Undefined):  # Another dbt may know the name.
            return self._call_unknown(run.make_opaque(callee._undefined_name), arguments, keywords)
        if isinstance(callee, LoopContext):
            return callee(self._require_known_items(*arguments))
        if isinstance(callee, Macro | Joiner):
            try:
                return callee(*arguments, **keywords)
            except Returned as returned:
                if keywords.get("caller") is None and getattr(callee, "name", None):
                    return returned.args[0]
                raise
        raise OpaqueError

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Return the result of an arithmetic operator."""
        if operator == "+":
            return operations.add(self.run, left, right)
        if operator == "%":
            return operations.fill_in(self.run, operator, self.binop_table[operator], [left, right], {})
        return operations.apply(self.run, operator, self.binop_table[operator], [left, right], {})

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        """Return the result of a sign."""
        return operations.apply(self.run, f"sign {operator}", self.unop_table[operator], [arg], {})

    def _call_unknown(self, callee: Unknown, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Unknown:
        """Return the result of a method of an unknown value, or of a macro that is not in the manifest."""
        if caller := keywords.pop("caller", None):
            arguments = (*arguments, caller())
        if not callee.word.startswith("mg__code"):
            return self.run.derive("call", callee, arguments, keywords)
        result = self.run.make_opaque(callee, arguments, keywords)
        self.run.spoil((*arguments, *keywords.values()), result)
        return result

    def _read_attribute(self, holder: Any, name: str) -> Any:
        """Return an attribute that a template may read, or MISSING."""
        original, holder = holder, self.run.current(holder)
        if isinstance(holder, Exposed):
            return holder.member(name)
        if isinstance(holder, Variables):
            return holder.values.get(name, MISSING)
        if isinstance(holder, Unknown) and name in MUTATORS:
            return self._make_method(original, name, _refuse)
        if not isinstance(holder, _READABLE_TYPES) or name.startswith("_") or name in _REFUSED_METHODS:
            return MISSING
        value = getattr(holder, name, MISSING)
        if value is MISSING or not self.is_safe_attribute(holder, name, value):
            return MISSING
        if callable(value) and not isinstance(value, Undefined | Macro):
            return self._make_method(original, name, value)
        return value

    def _read_item(self, holder: Any, key: Any) -> Any:
        """Return an item of a container or a text, or MISSING."""
        run = self.run
        holder, key = run.current(holder), run.current(key)
        if isinstance(holder, Undefined):  # As in `package.macro`, where the manifest has no such package.
            return run.make_opaque(holder._undefined_name, key)
        is_unknown = isinstance(holder, Unknown) or (isinstance(holder, str) and has_hole(holder))
        if not is_unknown and isinstance(holder, dict | list | tuple | str | range | re.Match):
            try:
                return holder[key]
            except (TypeError, LookupError):
                is_unknown = isinstance(holder, dict) and run.holds_unknown(list(holder), by_identity=True)
        if isinstance(holder, Exposed) and isinstance(key, str) and not has_hole(key):
            return MISSING
        if is_unknown or run.holds_unknown(key, by_identity=True):
            return replace(run.derive("item", holder, key), may_be_undefined=True)
        return MISSING

    def _make_method(self, holder: Any, name: str, bound: Callable[..., Any]) -> ContextObject:
        """Return a method of plain data as a function that checks its operands."""
        run = self.run
        function = self.wrap_str_format(bound) or bound

        def call(*arguments: Any, **keywords: Any) -> Any:
            operands = [holder, *arguments]
            if name in CLOCK_METHODS and isinstance(holder, date | time):
                return run.derive(name, *operands, keywords)
            if isinstance(holder, re.Pattern):
                return apply_pattern(run, name, operands, keywords)
            if isinstance(holder, str) and name == "join":
                return operations.join(run, arguments[0], holder)
            if isinstance(holder, str) and name == "format":
                return operations.fill_in(run, name, lambda _, *a, **k: function(*a, **k), operands, keywords)
            if isinstance(holder, str) and name != "format_map":  # Its text may be edited around its holes.
                return operations.apply(run, name, getattr(str, name), operands, keywords)
            if isinstance(holder, LoopContext | Cycler) and name != "changed":
                return function(*arguments)
            return operations.apply(run, name, lambda _, *a, **k: function(*a, **k), operands, keywords)

        return _Method(run, holder, name, call)

    # Filters and tests

    def _make_filters(self) -> dict[str, Any]:
        """Return Jinja's filters with their operands checked, dbt's own, and those of the rewritten tree."""
        filters: dict[str, Callable[..., Any]] = {
            name: partial(self._skip_filter, name) for name in self.filters if name not in _FILTERS
        }
        filters |= {
            **dict.fromkeys(("as_bool", "as_native", "as_number", "as_text"), lambda value: value),
            **dict.fromkeys(("default", "d"), lambda *a, **k: operations.choose_default(self.run, *a, **k)),
            "attr": self.getattr,
            "format": lambda *a, **k: operations.fill_in(self.run, "format", _format_with_percent, a, k),
            "is_list": lambda value: operations.test_type(self.run, "list", lambda x: isinstance(x, list), value),
            "join": self._join,
            "string": lambda value: self.run.write(value),
            syntax.TRUTH: lambda value, site: operations.settle_truth(self.run, value, site),
            syntax.NEGATION: lambda value: operations.negate(self.run, value),
            syntax.COMPARISON: lambda left, name, right: operations.compare(self.run, name, left, right),
            syntax.CONCATENATION: lambda pieces: operations.paste(self.run, pieces),
            syntax.SLICE: lambda *operands: operations.apply(self.run, "[:]", _slice, operands, {}),
            syntax.UNPACKING: self._unpack,
            syntax.LOOP_ITEMS: self._list_loop_items,
            syntax.OPAQUE_LOOP: lambda items, site, values: self.opaque.skip_loop(items, self.sites[site].loop, values),
        }
        made = {name: _ignore_context(function) for name, function in filters.items()}
        for name in _FILTERS:
            made[name] = pass_context(partial(self._apply_filter, name, self.filters[name]))
        return made

    def _make_tests(self) -> dict[str, Any]:
        """Return Jinja's tests with their operands checked, and that of the rewritten loop."""
        tests: dict[str, Callable[..., Any]] = {syntax.LOOP_ITEMS: lambda items: not isinstance(items, Unknown)}
        jinjas: Mapping[str, Any] = self.tests
        for name in _TYPE_TESTS:
            tests[name] = partial(self._test_type, name, jinjas[name])
        for name in ("odd", "even", "divisibleby", "lower", "upper", "sameas"):
            tests[name] = partial(self._apply_test, name, jinjas[name])
        for comparison, names in _COMPARING_TESTS.items():
            tests |= dict.fromkeys(names, partial(self._compare, comparison))
        return {name: _ignore_context(function) for name, function in tests.items()}

    def _test_type(self, name: str, test: Callable[[Any], bool], value: Any) -> Any:
        return operations.test_type(self.run, name, test, value)

    def _apply_test(self, name: str, test: Callable[..., bool], *operands: Any) -> Any:
        return operations.apply(self.run, f"is {name}", test, operands, {})

    def _compare(self, comparison: str, left: Any, right: Any) -> Any:
        return operations.compare(self.run, comparison, left, right)

    def _skip_filter(self, name: str, /, *operands: Any, **keywords: Any) -> Unknown:
        return self.run.make_opaque(name, operands, keywords)

    def _apply_filter(
        self, name: str, function: Callable[..., Any], context: Context, /, *operands: Any, **keywords: Any
    ) -> Any:
        """Apply one of Jinja's own filters, with the first argument that it asks Jinja for."""
        run = self.run
        if wanted := getattr(function, "jinja_pass_arg", None):
            first = {"context": context, "eval_context": context.eval_ctx, "environment": self}[wanted.name]
            function = partial(function, first)
        if name == "count":  # It is another name for `length`, and not the method of a list.
            name = "length"
        if name == "groupby" and len(operands) == 2:
            keywords["attribute"] = operands[1]
            operands = operands[:1]
        if name in _FILTERS_BY_ATTRIBUTE and isinstance(keywords.get("attribute"), str):
            items, *others = map(run.settle, operands)
            operands = (items, *others)
            if isinstance(items, CONTAINERS) and not run.holds_unknown(self._pick(items, keywords["attribute"])):
                name = "map"  # Like `map`, it then looks into no item that may be unknown.
        if name == "reverse":  # The method of this name changes a list, and the filter does not.
            name = "reversed"
        return operations.apply(run, name, function, operands, keywords)

    def _pick(self, items: Iterable[Any], path: Any) -> list[Any]:
        """Return the attribute of each item, which may be a path such as `config.materialized`."""
        picked = list(items)
        for key in str(path).split("."):
            picked = [self.getitem(item, int(key) if key.isdecimal() else key) for item in picked]
        self.run.budget.pay_for_items(len(picked))
        return picked

    def _join(self, items: Any, d: Any = "", attribute: Any = None) -> Any:
        """Apply Jinja's `join`, whose parameters have these names."""
        items = self.run.settle(items)
        if attribute is not None and isinstance(items, Unknown):
            items = self.run.derive("map", items, attribute)
        elif attribute is not None:
            items = self._pick(items, attribute)
        return operations.join(self.run, items, d)

    def _unpack(self, value: Any, count: int) -> Any:
        value = self.run.current(value)
        if isinstance(value, Unknown) or (isinstance(value, str) and has_hole(value)):
            return [self.run.derive("item", value, position) for position in range(count)]
        return value

    def _list_loop_items(self, items: Any, site: int) -> Any:
        """Return the items of a loop, having paid for its turns, or an `Unknown` if they are not known."""
        run = self.run
        items = run.settle(items)
        if isinstance(items, str) and has_hole(items):
            items = run.derive("letters", items)
        if not isinstance(items, Unknown):
            run.budget.spend(1 + len(items))
            run.note_outcome(site, len(items) > 0)
        return items

    def _require_known_items(self, items: Any) -> Any:
        """Return the items for a further level of a recursive loop, or raise OpaqueError."""
        items = self.run.settle(items)
        if not isinstance(items, CONTAINERS):
            raise OpaqueError
        self.run.budget.spend(len(items))
        return items


class _Method(ContextObject):
    """A method, with the value that it belongs to."""

    def __init__(self, run: Pass, holder: Any, name: str, function: Callable[..., Any]) -> None:
        super().__init__(name, function)
        self._run = run
        self._holder = holder

    @property
    def identity(self) -> str:
        """Return its name and its value."""
        return f"{super().identity} of {self._run.describe(self._holder)}"


def _ignore_context(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function as one that takes Jinja's context, which keeps Jinja2 from calling it as it compiles."""

    def call(_: Context, /, *arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    return pass_context(call)


def _refuse(*_: Any, **__: Any) -> None:
    raise OpaqueError


def _slice(value: Any, start: Any, stop: Any, step: Any) -> Any:
    return operator.getitem(value, slice(start, stop, step))


def _format_with_percent(pattern: Any, /, *arguments: Any, **keywords: Mapping[str, Any]) -> str:
    """Apply Jinja's `format` filter."""
    return str(str(pattern) % (keywords or arguments))
