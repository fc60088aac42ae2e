"""Setting a saved value beside the YAML or Jinja that made it, to find the part that saving changed."""

import ast
import datetime
import json
import math
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

from manifest_guard.commands.diff.causes.files import ProjectFiles
from manifest_guard.commands.diff.traits import NAN_MARK
from manifest_guard.manifest.calls import words_of
from manifest_guard.manifest.entry import RawEntry, mapping
from manifest_guard.manifest.jinja import pieces, tags, tokens
from manifest_guard.project.tracing.written import Written

TUPLE, DATE, DATETIME, KEY = "tuple", "unquoted-date", "datetime", "key-not-string"
NAN, NOT_FINITE = "not-a-number", "not-finite"
_JINJA_CONSTANTS = ("true", "false", "none")
_LONGEST_EXPRESSION = 2000


class RetypedValue(NamedTuple):
    id: str
    file: str = ""
    keys: tuple[str, ...] = ()
    """Those that lead to it inside the value."""

    def under(self, key: str) -> "RetypedValue":
        return self._replace(keys=(key, *self.keys))


def nan_in(saved: Any) -> RetypedValue | None:
    """v1 writes NaN as it is, so the manifest alone shows it."""
    if isinstance(saved, dict):
        return next((fault.under(key) for key, item in saved.items() if (fault := nan_in(item))), None)
    if isinstance(saved, list):
        return _first(map(nan_in, saved))
    return RetypedValue(NAN) if saved == NAN_MARK else None


def saved_pairs(written: Written) -> dict[str, Written]:
    """A mapping's items, by their keys as JSON spells them."""
    return {_saved_key(name, item): item for name, item in written.pairs.items()}


class Search(NamedTuple):
    """Each walk follows the saved value, which is finite, as a value with YAML aliases need not be."""

    files: ProjectFiles
    entry: RawEntry
    wanted: frozenset[str]
    """The faults that count."""
    template: str = ""
    """The code whose `set` tags give names their values."""
    file: str = ""
    """Where the expression stands."""
    renders: bool = True
    """False where calls are stored as text."""

    def in_yaml(self, written: Written, saved: Any, *, keeps_dates: bool) -> RetypedValue | None:
        here, data = self._replace(file=written.file.name), written.data
        if isinstance(data, datetime.date):
            return here._fault(DATE) if keeps_dates and _is_date(saved) else None
        if isinstance(data, float):
            return here._fault(NOT_FINITE) if saved is None and not math.isfinite(data) else None
        if isinstance(data, str):
            is_rendered = self.renders and written.is_computed and saved != data
            return here.in_expression(_sole_expression(data), saved) if is_rendered else None
        if isinstance(data, list) and isinstance(saved, list):
            return _first(self.in_yaml(*each, keeps_dates=keeps_dates) for each in zip(data, saved, strict=False))
        for name, item in saved_pairs(written).items():
            if name not in mapping(saved):
                continue
            if item.key and not isinstance(item.key.data, str):
                return here._fault(KEY)
            if fault := self.in_yaml(item, saved[name], keeps_dates=keeps_dates):
                return fault.under(name)
        return None

    def in_expression(self, words: list[str], saved: Any) -> RetypedValue | None:
        """Reads Jinja as Python, which its literals are."""
        return self._in_node(_parsed(words), saved)

    def _in_node(self, node: ast.expr | None, saved: Any) -> RetypedValue | None:
        if isinstance(node, ast.List | ast.Tuple) and isinstance(saved, list):
            own = self._fault(TUPLE) if isinstance(node, ast.Tuple) else None
            return own or _first(self._in_node(*each) for each in zip(node.elts, saved, strict=False))
        if isinstance(node, ast.Dict) and isinstance(saved, dict):
            return self._in_mapping(node, saved)
        if isinstance(node, ast.Name):
            # Names are followed once, as `set a = [a]` would otherwise never end.
            return self._replace(template="").in_expression(self._assigned(node.id), saved)
        if isinstance(node, ast.BinOp) and _is_name(node.right, "as_native"):
            # The filter reads the value back from its text, in which a date is no literal.
            return self._replace(wanted=self.wanted - {DATE, DATETIME})._in_node(node.left, saved)
        if isinstance(node, ast.Call) and self.renders:
            return self._in_call(node, saved)
        return None

    def _in_mapping(self, node: ast.Dict, saved: dict[str, Any]) -> RetypedValue | None:
        for key, value in zip(node.keys, node.values, strict=True):
            if isinstance(key, ast.Constant) and isinstance(key.value, str):
                if fault := self._in_node(value, saved.get(key.value)):
                    return fault.under(key.value)
            elif isinstance(key, ast.Constant | ast.UnaryOp) or _is_name(key, *_JINJA_CONSTANTS):
                return self._fault(KEY)
        return None

    def _in_call(self, node: ast.Call, saved: Any) -> RetypedValue | None:
        function = ast.unparse(node.func)
        if function in ("modules.datetime.datetime", "modules.datetime.date") and _is_date(saved):
            return self._fault(DATETIME)
        if function != "var" or not node.args or not isinstance(node.args[0], ast.Constant):
            return None
        written = self.files.variable(self.entry, str(node.args[0].value))
        return self._replace(renders=False).in_yaml(written, saved, keeps_dates=True) if written else None

    def _assigned(self, name: str) -> list[str]:
        statements = (words_of(tag) for is_statement, tag in tags(self.template) if is_statement)
        values = [words[3:] for words in statements if words[:3] == ["set", name, "="]]
        return values[0] if len(values) == 1 else []

    def _fault(self, fault_id: str) -> RetypedValue | None:
        return RetypedValue(fault_id, self.file) if fault_id in self.wanted else None


def _first(faults: Iterable[RetypedValue | None]) -> RetypedValue | None:
    return next(filter(None, faults), None)


def _saved_key(name: str, item: Written) -> str:
    if item.key and isinstance(item.key.data, int | float | None):
        return json.dumps(item.key.data)
    return name


def _is_date(saved: object) -> bool:
    return isinstance(saved, str) and saved[:4].isdigit()


def _is_name(node: ast.expr | None, *names: str) -> bool:
    return isinstance(node, ast.Name) and node.id in names


def _sole_expression(template: str) -> list[str]:
    """The words of a text that is one tag and nothing more. Any other text renders to a string."""
    found = list(pieces(template))
    return tokens(found[0].text) if len(found) == 1 else []


def _parsed(words: list[str]) -> ast.expr | None:
    if len(words) > _LONGEST_EXPRESSION:
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of an unknown escape
            return ast.parse(" ".join(words).replace("\n", "\\n"), mode="eval").body
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return None
