"""Following one value of the manifest to the place in the project that set it."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from manifest_guard.findings import Expected, JsonPath, Occurrence, Source
from manifest_guard.manifest.entry import route_of
from manifest_guard.manifest.jinja import tags
from manifest_guard.project.discovery import PROJECT_FILE
from manifest_guard.project.tracing.code_values import lookup_in
from manifest_guard.project.tracing.precedence import APPENDED, MERGED, Assignment, find_assignments
from manifest_guard.project.tracing.properties import Resource, find_entries, find_generic_tests, find_properties_files
from manifest_guard.project.tracing.workspace import Stale, Workspace
from manifest_guard.project.tracing.written import TextFile, Untraceable, WrittenValue
from manifest_guard.words import format_path, shorten

# Whether what a file says could have become what the manifest holds.


_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number"}


def agrees(written: WrittenValue, value: Any, expected: Expected | None = None, *, gathered: bool = False) -> bool:
    """`gathered` is for a list that other places add to. A computed value could be anything."""
    data = written.data
    if written.is_computed:
        return True
    if isinstance(data, dict):
        if not isinstance(value, dict):
            return isinstance(value, list) and any(agrees(written, item) for item in value)
        # dbt adds defaults to some mappings, and takes the + off a grant.
        return all(key.lstrip("+") in value and agrees(item, value[key.lstrip("+")]) for key, item in data.items())
    if isinstance(value, list):
        items = data if isinstance(data, list) else [written]
        if gathered:
            return bool(items) and all(any(agrees(item, other) for other in value) for item in items)
        if expected and len(value) == 1 and not isinstance(data, list):
            return False  # dbt would not have made a list of it, or the engine would take one
        return len(items) == len(value) and all(map(agrees, items, value))
    if isinstance(value, dict):
        return gathered or value.get("sql", ...) == data  # a hook
    return _same_scalar(written, value, expected)


def _same_scalar(written: WrittenValue, value: Any, expected: Expected | None) -> bool:
    data = written.data
    if type(data) is type(value):
        return bool(data == value)
    if isinstance(data, date):
        return isinstance(value, str) and value.startswith(data.isoformat()[:10])
    if type(data) not in _TYPE_NAMES or (expected and _TYPE_NAMES[type(data)] in expected.types):
        return False
    if isinstance(value, str):  # v1 makes text of some values, v2 keeps `no` as typed, and 1.11 turns false into off
        return value in (str(data), written.text) or (isinstance(data, bool) and value == ("on" if data else "off"))
    return isinstance(value, float) and not isinstance(data, bool) and data == value


VARS_FILE = "vars.yml"
_CONFIG_FIELDS = ("config", "unrendered_config")
_YAML_NAMES = {"version": "v"}
# Fields that dbt derives, or that identify the entry: what a YAML key of that name holds is something else.
_DERIVED = frozenset(("name", "depends_on", "refs", "sources", "metrics", "database", "schema", "alias"))


class SettingPlace(NamedTuple):
    value: WrittenValue
    whole: WrittenValue | None = None
    """The config that `value` is, or is part of."""
    variable: str = ""
    """The var that `value` defines, if the config takes it from one."""


class ValueTrace(NamedTuple):
    places: tuple[SettingPlace, ...] = ()
    """One place if it is certain; several if any of them may be the one."""
    stale: str = ""
    """How the project differs from the manifest, if it does."""
    obstacle: str = ""
    """Why nothing can be said."""


def resource_of(occurrence: Occurrence) -> Resource | None:
    if not occurrence.origin or len(occurrence.path) < 2:
        return None
    resource = Resource.of(occurrence.origin, str(occurrence.path[1]))
    return resource if resource.package and resource.path else None


def trace(workspace: Workspace, occurrence: Occurrence, expected: Expected | None = None) -> ValueTrace:
    resource = resource_of(occurrence)
    if not resource:
        return ValueTrace()
    try:
        if resource.kind == "doc":
            return _unnamed_doc(workspace, resource) if resource.name in ("", "None") else ValueTrace()
        if route_of(occurrence.path) == ("raw_code",) and isinstance(occurrence.value, str) and not expected:
            return _mention(workspace, resource, occurrence.value)
        return _Search(workspace, resource, occurrence, expected).run()
    except Stale as error:
        return ValueTrace(stale=str(error))
    except Untraceable as error:
        return ValueTrace(obstacle=str(error))


def home(workspace: Workspace, occurrence: Occurrence) -> Source | None:
    """Where a resource as a whole is defined: its entry in the YAML, or the start of its own file."""
    if not (resource := resource_of(occurrence)):
        return None
    try:
        name = workspace.path(resource.package, resource.path)
        if not resource.is_in_yaml or resource.kind == "operation":
            return Source(name, 1, 1) if (workspace.root / name).is_file() else None
        if resource.is_generic_test:
            tests = find_generic_tests(workspace, resource)
            return tests[0].entry.source if len(tests) == 1 else None
        found = find_entries(workspace.yaml(name), resource)
    except (Untraceable, OSError):
        return None
    label = found[0].get("name") if found else None
    return label.source if label and label.data == resource.name else None


class _Search:
    def __init__(self, workspace: Workspace, resource: Resource, occurrence: Occurrence, expected: Expected | None):
        self._workspace = workspace
        self._resource = resource
        self._value = occurrence.value
        self._expected = expected
        self._route = route_of(occurrence.path)
        self._absent: str | int | None = None
        if expected and expected.missing and self._route:  # the mapping that lacks the key is what was written
            self._route, self._absent = self._route[:-1], self._route[-1]
        self._differing: WrittenValue | None = None

    def run(self) -> ValueTrace:
        is_config = bool(self._route) and self._route[0] in _CONFIG_FIELDS
        key, *rest = self._route[is_config:] or ("",)
        if not key or not isinstance(key, str) or (key in _DERIVED and not is_config):
            return ValueTrace()
        found = find_assignments(self._workspace, self._resource, key) if is_config else self._properties(key)
        places: dict[WrittenValue, SettingPlace] = {}
        for whole, final, _ in found:
            leaves = list(
                self._descend(SettingPlace(whole, whole if is_config else None), tuple(rest), key in APPENDED)
            )
            agreeing = [leaf for leaf in leaves if self._agrees(leaf.value, gathered=key in APPENDED and not rest)]
            places |= {place.value: place for place in agreeing}
            adds_a_grant = key == "grants" and rest and whole.get(f"+{rest[0]}")
            if key in APPENDED or adds_a_grant or (key in MERGED and whole.pairs and not leaves):
                continue
            self._differing = self._differing or (leaves[0].value if leaves else None)
            if final:
                break
        return ValueTrace(tuple(places.values())) if places else ValueTrace(stale=self._staleness(is_config))

    def _staleness(self, is_config: bool) -> str:
        name = format_path(self._route[is_config:])
        if self._value is None and not self._expected:
            return ""  # the finding does not say what the manifest holds
        if self._differing:
            file, line, *_ = self._differing.source
            return f"{file}:{line} now sets {name} to {shorten(' '.join(self._differing.text.split()), 40)}"
        # No default of dbt's is a refused value other than null.
        was_set = is_config and self._expected and self._value is not None
        return f"no line sets {name} to this now" if was_set else ""

    def _properties(self, key: str) -> Iterator[Assignment]:
        """A field of the entry: a property, or a config that dbt copies to the top."""
        for name in find_properties_files(self._workspace, self._resource):
            if self._resource.is_generic_test:
                found = [test.body for test in find_generic_tests(self._workspace, self._resource)]
            else:
                found = find_entries(self._workspace.yaml(name), self._resource)
            values = (entry.get(_YAML_NAMES.get(key, key)) for entry in found)
            yield from (Assignment(value, key != "columns") for value in values if value)
        if key in APPENDED or key in MERGED:
            yield from find_assignments(self._workspace, self._resource, key)

    def _agrees(self, written: WrittenValue, *, gathered: bool) -> bool:
        if self._absent is not None:
            return isinstance(written.data, dict) and self._absent not in written.data
        return agrees(written, self._value, self._expected, gathered=gathered)

    def _descend(self, place: SettingPlace, route: JsonPath, gathered: bool) -> Iterator[SettingPlace]:
        """What stands at `route` inside a value, through aliases and variables."""
        place = self._behind(place)
        value = place.value
        if not route or value.is_computed:
            yield place
            return
        step, children = route[0], value.data
        if isinstance(step, int):
            items = children if isinstance(children, list) else [value]
            inner: list[WrittenValue | None] = list(items if gathered else items[step : step + 1])
        elif isinstance(children, list):
            inner = [item for item in children if item.scalar("name") == step]
        elif step == "sql" and isinstance(children, str):
            inner = [value]
        else:  # a column's tags and meta are the same inside its config and beside it
            config = value.get("config") or value
            inner = [value.get(step) or value.get(f"+{step}") or (value if step == "config" else config.get(step))]
        for child in filter(None, inner):
            yield from self._descend(
                place._replace(value=child), route[1:], step in APPENDED or child is value.get(f"+{step}")
            )

    def _behind(self, place: SettingPlace) -> SettingPlace:
        """The anchor of an alias, or the literal that a `var()` or `env_var()` gives."""
        value = place.value
        if value.anchor and len(value.anchor.uses) == 1:
            return self._behind(place._replace(value=value.anchor))
        if not value.is_computed or place.variable or not (lookup := lookup_in(value)):
            return place
        if lookup.function == "var" and (defined := self._variable(lookup.name, value)):
            return self._behind(place._replace(value=defined, variable=lookup.name))
        # --vars or the environment may have replaced the default, so it counts only where it agrees.
        default = lookup.default
        agreeing = default and not default.is_computed and self._agrees(default, gathered=False)
        return place._replace(value=default) if default and agreeing else place

    def _variable(self, name: str, user: WrittenValue) -> WrittenValue | None:
        workspace, package = self._workspace, self._resource.package
        documents = [workspace.yaml(VARS_FILE)] if (workspace.root / VARS_FILE).is_file() else []
        if not user.file.name.endswith(PROJECT_FILE):  # that file is rendered before its own vars are read
            documents += [workspace.settings(workspace.name), workspace.settings(package)]
        blocks = filter(None, (document.get("vars") for document in documents))
        scopes = (scope for block in blocks for scope in (block.get(package), block) if scope)
        return next(filter(None, (scope.get(name) for scope in scopes)), None)


def _mention(workspace: Workspace, resource: Resource, words: str) -> ValueTrace:
    """Where a resource's Jinja first says something that a finding is about, such as `is_incremental`."""
    if resource.is_in_yaml:
        return ValueTrace()
    file = workspace.file(workspace.path(resource.package, resource.path))
    phrase = re.compile(rf"(?<![\w-]){re.escape(words)}(?![\w-])")
    for _, tag in tags(file.text):
        if match := phrase.search(file.text, tag[0].start(), tag[-1].end()):
            return ValueTrace((SettingPlace(WrittenValue(file, *match.span(), words, "jinja")),))
    return ValueTrace(stale="" if words in file.text else f"{file.name} no longer has {words}")


def _unnamed_doc(workspace: Workspace, resource: Resource) -> ValueTrace:
    file = workspace.file(workspace.path(resource.package, resource.path))
    places = tuple(map(SettingPlace, unnamed_doc_labels(file)))
    return ValueTrace(places, stale="" if places else f"every doc block in {file.name} has a name now")


def unnamed_doc_labels(file: TextFile) -> list[WrittenValue]:
    """For each doc block that dbt gives no name: its quoted name, or else the word `docs`."""
    labels = []
    for is_statement, (keyword, *rest) in tags(file.text):
        if is_statement and keyword[0] == "docs" and not (rest and rest[0][0].isidentifier()):
            label = rest[0] if len(rest) == 1 and rest[0].start() > keyword.end() else keyword
            labels.append(WrittenValue(file, *label.span(), label[0].strip("'\""), "jinja"))
    return labels
