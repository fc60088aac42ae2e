"""Jinja2's sandbox, with every operation routed through the checks for unknown values and the limits.

A template can call only our objects and its own macros. There is no loader, so it reads no file.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any, Literal

from jinja2 import Template, Undefined, nodes, pass_context
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Joiner

from manifest_guard.sql import placeholders
from manifest_guard.sql.templates import operations, syntax
from manifest_guard.sql.templates.filters import make_filters, make_tests
from manifest_guard.sql.templates.limits import LONGEST_TEMPLATE
from manifest_guard.sql.templates.members import read_attribute, read_item
from manifest_guard.sql.templates.opaque import OpaqueParts, read_caller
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
    is_unknown,
    may_be_undefined,
)

Form = Literal["text", "macro", "value"]
"""What a template is compiled for: the text that it writes, the macro that it defines, or the value that it is."""
RESULT = "result"
"""The name under which a compiled macro, or the value of a compiled expression, is exported."""
# The cache is emptied once its templates have this many characters, counting each as at least the second number.
_MOST_CACHED_CHARACTERS = 10_000_000
_LEAST_CHARACTERS = 2000
# Whatever value they belong to, methods of these names leave their arguments as they are.
_READING_METHODS = MUTATORS | {"get", "index", "count", "join", "format"}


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
        self._cached_characters = 0
        self.globals = {}
        self.filters = make_filters() | {syntax.OPAQUE_LOOP: self._skip_loop}
        self.tests = make_tests()

    # Compiling

    def load(self, source: str, form: Form = "text", *, is_built_in: bool = False) -> Template:
        """Return a compiled template, or raise OpaqueError if Jinja refuses it.

        Of a `macro`, the definition is exported as RESULT. Of a `value` that is one expression, so is the value.
        """
        if len(source) > LONGEST_TEMPLATE:
            raise OpaqueError
        key = source, form
        if key not in self._templates:
            self._cached_characters += max(len(source), _LEAST_CHARACTERS)
            try:
                self._templates[key] = self._compile_rewritten(source, form, is_built_in=is_built_in)
            except (RecursionError, MemoryError):  # For another caller there may be room, so this is not remembered.
                raise OpaqueError from None
            except Exception:  # Beside Jinja's own errors, Python refuses code that is nested too deeply.
                self._templates[key] = None
        template = self._templates[key]
        if template is None:
            raise OpaqueError
        return template

    def forget_old_templates(self) -> None:
        """Empty the cache of compiled templates if it has grown large. Call this only between jobs."""
        if self._cached_characters > _MOST_CACHED_CHARACTERS:
            self._cached_characters = 0
            self._templates.clear()
            self.sites.clear()

    def _compile_rewritten(self, source: str, form: Form, *, is_built_in: bool) -> Template:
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
                tree.body = [nodes.Assign(nodes.Name(RESULT, "store"), syntax.read_as_native(output.nodes[0]))]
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
        value = read_attribute(self, self.run, obj, attribute)
        if value is MISSING:
            value = self._read_item(obj, attribute)
        return self.undefined(obj=obj, name=attribute) if value is MISSING else value

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Return `obj[argument]`, which is an item or else an attribute."""
        value = self._read_item(obj, argument)
        if value is MISSING and isinstance(argument, str):
            value = read_attribute(self, self.run, obj, argument)
        return self.undefined(obj=obj, name=argument) if value is MISSING else value

    def call(self, context: Context, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        """Return the result of a call."""
        run = self.run
        run.budget.spend(1)
        keywords.pop("_loop_vars", None)  # Jinja2 adds these for functions that take its context.
        keywords.pop("_block_vars", None)
        if keywords.pop(syntax.CHANGES_VALUES, False):
            setattr(keywords["caller"], syntax.CHANGES_VALUES, True)
        if isinstance(callee, Exposed):
            return callee.call(*arguments, **keywords)
        if isinstance(callee, Unknown):
            return self._call_unknown(callee, arguments, keywords)
        if isinstance(callee, Undefined):
            self.opaque.note_undefined_call(callee)
            return self._call_unknown(self.opaque.skip_missing(callee), arguments, keywords)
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

    def _call_unknown(self, callee: Unknown, arguments: Sequence[Any], keywords: dict[str, Any]) -> Unknown:
        """Return the result of a method of an unknown value, or of a macro that is not in the manifest."""
        arguments = read_caller(arguments, keywords)
        run = self.run
        given = (*arguments, *keywords.values())
        if "code" in placeholders.kinds_in(callee.word) and callee.member not in _READING_METHODS:
            result = run.make_opaque(callee, arguments, keywords)
            run.spoil(given, result)
        else:
            result = run.derive("call", callee, arguments, keywords)
            result = replace(result, may_be_undefined=any(map(may_be_undefined, given)))
        if callee.member in MUTATORS:
            run.spoil(callee.part_of, result, deeply=False)
        if callee.member in ("get", "setdefault", "values", "items"):
            return replace(result, part_of=callee.part_of)
        return result

    def _read_item(self, holder: Any, key: Any) -> Any:
        if isinstance(holder, Undefined):  # As in `package.macro`, where the manifest has no such package.
            return self.opaque.skip_missing(holder, key)
        if isinstance(holder, ContextObject) and is_unknown(key):
            return self.opaque.skip_any_member(holder, key)
        return read_item(self.run, holder, key)

    @pass_context
    def _skip_loop(self, _: Context, items: Unknown, site: int, values: list[Any]) -> str:
        return self.opaque.skip_loop(items, self.sites[site].loop, values)

    def _require_known_items(self, items: Any) -> Any:
        """Return the items for a further level of a recursive loop, or raise OpaqueError."""
        items = self.run.settle(items)
        if not isinstance(items, CONTAINERS):
            raise OpaqueError
        self.run.budget.spend(len(items))
        return items
