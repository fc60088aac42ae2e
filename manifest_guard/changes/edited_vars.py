"""The vars to which a branch has given another value, and the nodes that read them."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from manifest_guard.changes.pair import Pair
from manifest_guard.changes.sql_projects import SqlProjects
from manifest_guard.manifest.entry import mapping, package_of
from manifest_guard.manifest.macros import reads_input
from manifest_guard.project.discovery import is_endless
from manifest_guard.results.changes import VARS, Reason
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.placeholders import ANY_PLACEHOLDER
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.jobs import ProjectConfig
from manifest_guard.sql.templates.rendering import Rendering

_QUOTED = re.compile(r"""(?<=['"])[^'"\\\n]+(?=\\?['"])""")
# These find a call of `var` that does not begin with a whole name in quotes, and `var` given another name.
# Each starts with a fixed text, which makes it many times quicker to search for.
_COMPUTED_NAMES = (
    re.compile(r"""var(?<!\wvar)(?:\.has_var)?\s*\((?!\s*\\?['"][^'"\n]+['"]\s*[,)])"""),
    re.compile(r"=\s*var\b(?!\s*[(.])"),
)
_STRING = r"""(?:'\w*'|"\w*")"""
# This is a first argument that only joins strings and variables, such as `layer ~ '_prefixes'`.
_JOINED_NAME = re.compile(rf"\s*(?:{_STRING}|[\w.]+)(?:\s*[~+]\s*(?:{_STRING}|[\w.]+))+\s*[,)]")
_UNSET = object()


class VarReading(NamedTuple):
    """What one node reads of the edited vars."""

    names: Sequence[str] = ()
    is_shown: bool = True
    """Whether rendering its query with the old and the new vars shows all that they change."""
    may_read_others: bool = False
    """Whether Jinja that could not be followed computes the name of a var."""


class EditedVars:
    """The vars that differ between the base and the working tree. With no base, no old value is known."""

    def __init__(self, pair: Pair, projects: SqlProjects) -> None:
        self._pair = pair
        self._projects = projects
        self._reasons: dict[str, dict[str, Reason]] = {}
        self._read_by_macros: dict[str, bool] = {}

    def knows_old_values(self, package: str) -> bool:
        """Return True if the base shows the value of every var that a node of this package can read."""
        return package in self._known_packages and self._pair.macros.root in self._known_packages

    def list_reasons(self, package: str) -> Mapping[str, Reason]:
        """Return a reason with the old and the new value of each var that differs for a package's nodes, by name."""
        if package not in self._reasons:
            self._reasons[package] = self._compare_values(package) if self.knows_old_values(package) else {}
        return self._reasons[package]

    def find_named(self, text: str, package: str) -> list[str]:
        """Return the edited vars whose names a text has in quotes, also through the value of another var."""
        edited = self.list_reasons(package)
        if not edited or not reads_input(text, "var"):
            return []
        values = self._read_values(self._projects.read_config(), package)
        names = list_quoted(text)
        pending = list(names & values.keys())
        while pending:
            value = str(values[pending.pop()])
            inner = list_quoted(value) - names if reads_input(value, "var") else set()
            names |= inner
            pending += inner & values.keys()
        return sorted(names & edited.keys())

    def may_be_read_by(self, text: str, package: str) -> bool:
        """Return True if a text names an edited var, or computes a name that may be one's."""
        return bool(self.find_named(text, package)) or _may_compute_name(text, self.list_reasons(package))

    def read_query(self, unique_id: str, template: str) -> VarReading:
        """Return the edited vars that a node's query reads under any target. `template` is its code."""
        package = package_of(unique_id)
        # Finding what a template calls is slow, and needless if no macro reads an edited var.
        text = self._pair.macros.index.may_run_text(template) if self._may_macros_read(package) else template
        if not self.may_be_read_by(text, package):
            return VarReading()
        named = self.find_named(text, package)
        has_computed_name = _may_compute_name(text, self.list_reasons(package))
        old, new = ModelCode(self._projects.old, unique_id), ModelCode(self._projects.new, unique_id)
        try:
            rendering = self._render_for_any_target(new)
        except UnreadableError:
            return VarReading(named, is_shown=False, may_read_others=has_computed_name)

        names = self.list_reasons(package).keys() & rendering.variables
        if not _is_wholly_followed(rendering):
            is_shown = names.issuperset(named) and _shows_difference(old, new, names)
            return VarReading(sorted(names.union(named)), is_shown, may_read_others=has_computed_name)
        with suppress(UnreadableError):
            # A var may only choose a branch, or only go into `config()`, whose value the manifests hold.
            if not names or self._render_for_any_target(old) == rendering:
                return VarReading()
        return VarReading(sorted(names), _shows_difference(old, new, names))

    @cached_property
    def _known_packages(self) -> set[str]:
        """The project and the packages whose vars are at hand, both at the base and now."""
        if not self._pair.branch:
            return set()
        old, new = self._projects.read_old_config().variables, self._projects.read_config().variables
        return {package for package in old.keys() & new.keys() if not is_endless([old[package], new[package]])}

    def _may_macros_read(self, package: str) -> bool:
        """Return True if some macro that is not dbt's own may read a var that is edited for this package."""
        if package not in self._read_by_macros:
            index = self._pair.macros.index
            texts = (macro.sql for key, macro in index.macros.items() if not index.is_built_in(key))
            self._read_by_macros[package] = any(self.may_be_read_by(text, package) for text in texts)
        return self._read_by_macros[package]

    def _render_for_any_target(self, code: ModelCode) -> Rendering:
        if self._projects.options.target is None:
            return code.as_written()  # This one is remembered.
        return code.render(hides_target=True)

    def _compare_values(self, package: str) -> dict[str, Reason]:
        old = self._read_values(self._projects.read_old_config(), package)
        new = self._read_values(self._projects.read_config(), package)
        reasons = {}
        for name in old | new:
            before, after = old.get(name, _UNSET), new.get(name, _UNSET)
            # Jinja writes 1, 1.0 and true differently, and loops over a mapping in its order.
            if repr(before) != repr(after):
                reasons[name] = Reason(None, (VARS, name), _as_json_value(before), _as_json_value(after))
        return reasons

    def _read_values(self, config: ProjectConfig, package: str) -> dict[str, Any]:
        """Return the value that prevails for each var in a package's nodes."""
        values: dict[Any, Any] = {}
        # A mapping under the name of a package holds that package's vars, and is no var itself.
        scopes = self._projects.read_config().variables.keys() | self._projects.read_old_config().variables.keys()
        for project in (package, self._pair.macros.root):
            variables = config.variables[project]
            values |= {name: value for name, value in variables.items() if not (name in scopes and mapping(value))}
            values |= mapping(variables.get(package))
        values |= self._projects.options.given_vars or {}
        return {name: value for name, value in values.items() if isinstance(name, str)}


def list_quoted(text: str) -> set[str]:
    """Return all that stands between two quotes on a line, whichever of them opens a string."""
    return set(_QUOTED.findall(text))


def _may_compute_name(text: str, names: Collection[str]) -> bool:
    """Return True if a text computes the name of a var, and that may be one of these."""
    if not names:
        return False
    for use in (use for pattern in _COMPUTED_NAMES for use in pattern.finditer(text)):
        joined = _JOINED_NAME.match(text, use.end())
        fixed_parts = [part[1:-1] for part in re.findall(_STRING, joined[0])] if joined else []
        if any(all(part in name for part in fixed_parts) for name in names):
            return True
    return False


def _is_wholly_followed(rendering: Rendering) -> bool:
    """Return True if a rendering lists every var that its template can read."""
    has_unknown_name = any(ANY_PLACEHOLDER.search(name) for name in rendering.variables)
    return not rendering.unknowns and not rendering.is_sample and not has_unknown_name


def _shows_difference(old: ModelCode, new: ModelCode, names: Collection[str]) -> bool:
    """Return True if the renderings that the impact compares read all these vars, and differ."""
    try:
        before, after = old.as_written(), new.as_written()
    except UnreadableError:
        return False
    return after.variables.issuperset(names) and before.variants != after.variants


def _as_json_value(value: object) -> Any:
    """Return a var's value as JSON can carry it. YAML also has dates, and keys that are no strings."""
    if value is _UNSET:
        return None
    try:
        return orjson.loads(orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS))
    except TypeError:
        return str(value)
