"""Follows one value of the manifest to the place in the project that set it.

The places that may set the value are tried in dbt's order of precedence. One counts only if what it says could have
become what the manifest holds. If none could, the project has changed since the parse, and the manifest is stale.
"""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from manifest_guard.findings import Expected, JsonPath, Occurrence, Source
from manifest_guard.manifest.entry import route_of
from manifest_guard.manifest.jinja import tags
from manifest_guard.project.discovery import PROJECT_FILE, VARS_FILE
from manifest_guard.project.tracing.code_values import parse_variable_call
from manifest_guard.project.tracing.precedence import APPENDED_CONFIGS, MERGED_CONFIGS, Assignment, find_assignments
from manifest_guard.project.tracing.properties import Resource, find_entries, find_generic_tests, find_properties_files
from manifest_guard.project.tracing.workspace import StaleManifestError, Workspace
from manifest_guard.project.tracing.written import TextFile, UntraceableError, WrittenValue
from manifest_guard.words import format_path, shorten

_CONFIG_FIELDS = ("config", "unrendered_config")
# The fields of the manifest that have another name in a properties file.
_YAML_NAMES = {"version": "v"}
# Fields that dbt derives, or that identify the entry: what a YAML key of that name holds is something else.
_DERIVED_FIELDS = frozenset(("name", "depends_on", "refs", "sources", "metrics", "database", "schema", "alias"))
# The JSON Schema names of the scalars that dbt may turn into another type.
_CONVERTIBLE_TYPES = {bool: "boolean", int: "integer", float: "number"}


class SettingPlace(NamedTuple):
    """A place in the project that sets a value of the manifest."""

    value: WrittenValue
    whole: WrittenValue | None = None
    """The config that `value` is, or is part of. It is None for a field that is no config."""
    variable: str = ""
    """The var that `value` defines, if the config takes it from one."""


class ValueTrace(NamedTuple):
    """What the search for one value found. At most one of the fields is set."""

    places: tuple[SettingPlace, ...] = ()
    """One place if it is certain; several if any of them may be the one."""
    stale: str = ""
    """How the project differs from the manifest, if it does."""
    obstacle: str = ""
    """Why nothing can be said."""


def trace_value(workspace: Workspace, occurrence: Occurrence, expected: Expected | None = None) -> ValueTrace:
    """Return where the project sets an occurrence's value. `expected` is given if an engine refused that value."""
    resource = read_resource(occurrence)
    if not resource:
        return ValueTrace()
    try:
        if resource.kind == "doc":
            return _trace_unnamed_doc(workspace, resource)
        if route_of(occurrence.path) == ("raw_code",) and isinstance(occurrence.value, str) and not expected:
            return _trace_words_in_code(workspace, resource, occurrence.value)
        return _ValueSearch(workspace, resource, occurrence, expected).run()
    except StaleManifestError as error:
        return ValueTrace(stale=str(error))
    except UntraceableError as error:
        return ValueTrace(obstacle=str(error))


def find_definition(workspace: Workspace, occurrence: Occurrence) -> Source | None:
    """Return where an occurrence's resource is defined: at its entry in the YAML, or at the start of its own file."""
    resource = read_resource(occurrence)
    if not resource:
        return None
    try:
        name = workspace.resolve_path(resource.package, resource.path)
        if not resource.is_in_yaml or resource.kind == "operation":
            return Source(name, 1, 1) if (workspace.root / name).is_file() else None
        if resource.is_generic_test:
            tests = find_generic_tests(workspace, resource)
            return tests[0].entry.source if len(tests) == 1 else None
        entries = find_entries(workspace.read_yaml(name), resource)
    except (UntraceableError, OSError):
        return None
    if not entries:
        return None
    written_name = entries[0].get("name")
    if written_name and written_name.data == resource.name:
        return written_name.source
    return None


def read_resource(occurrence: Occurrence) -> Resource | None:
    """Return the resource that an occurrence is in, or None unless the manifest gives its package and its file."""
    if not occurrence.origin or len(occurrence.path) < 2:
        return None
    resource = Resource.from_entry(occurrence.origin, unique_id=str(occurrence.path[1]))
    if not resource.package or not resource.path:
        return None
    return resource


def find_unnamed_doc_labels(file: TextFile) -> list[WrittenValue]:
    """Return, for each doc block that dbt gives no name, its quoted name or else the word `docs`."""
    labels = []
    for is_statement, (keyword, *rest) in tags(file.text):
        if not is_statement or keyword[0] != "docs":
            continue
        if rest and rest[0][0].isidentifier():
            continue
        # Without its quotes, a name that touches the keyword would run into it.
        is_set_apart = len(rest) == 1 and rest[0].start() > keyword.end()
        if is_set_apart:
            label = rest[0]
        else:
            label = keyword
        labels.append(WrittenValue(file, label.start(), label.end(), label[0].strip("'\""), "jinja"))
    return labels


def _trace_unnamed_doc(workspace: Workspace, resource: Resource) -> ValueTrace:
    """Find the blocks that may be a doc without a name. Nothing else about a doc is traced."""
    if resource.name not in ("", "None"):
        return ValueTrace()
    file = workspace.read_file(workspace.resolve_path(resource.package, resource.path))
    labels = find_unnamed_doc_labels(file)
    if not labels:
        return ValueTrace(stale=f"every doc block in {file.name} has a name now")
    return ValueTrace(tuple(map(SettingPlace, labels)))


def _trace_words_in_code(workspace: Workspace, resource: Resource, words: str) -> ValueTrace:
    """Find where a resource's Jinja first says something that a finding is about, such as `is_incremental`."""
    if resource.is_in_yaml:
        return ValueTrace()
    file = workspace.read_file(workspace.resolve_path(resource.package, resource.path))
    if words not in file.text:
        return ValueTrace(stale=f"{file.name} no longer has {words}")
    whole_words = re.compile(rf"(?<![\w-]){re.escape(words)}(?![\w-])")
    for _, tag in tags(file.text):
        if match := whole_words.search(file.text, tag[0].start(), tag[-1].end()):
            written = WrittenValue(file, match.start(), match.end(), words, "jinja")
            return ValueTrace((SettingPlace(written),))
    return ValueTrace()


class _ValueSearch:
    """A search for the places that set one config or property of one resource, or one part of that."""

    def __init__(
        self, workspace: Workspace, resource: Resource, occurrence: Occurrence, expected: Expected | None
    ) -> None:
        self._workspace = workspace
        self._resource = resource
        self._value = occurrence.value
        self._expected = expected
        route = route_of(occurrence.path)
        self._missing_key: str | int | None = None
        if expected and expected.missing and route:  # What was written is the mapping that lacks the key.
            self._missing_key = route[-1]
            route = route[:-1]
        self._is_config = bool(route) and route[0] in _CONFIG_FIELDS
        self._route = route[1:] if self._is_config else route
        """The name of the config or property, and then the steps that lead into its value."""

    def run(self) -> ValueTrace:
        """Return the places that may have set the value, or else how the project has changed."""
        if not self._route:
            return ValueTrace()
        key = self._route[0]
        if not key or not isinstance(key, str):
            return ValueTrace()
        if self._is_config:
            return self._search(key, find_assignments(self._workspace, self._resource, key))
        if key in _DERIVED_FIELDS:
            return ValueTrace()
        return self._search(key, self._find_property_assignments(key))

    def _search(self, key: str, assignments: Iterator[Assignment]) -> ValueTrace:
        """Collect the places that match the manifest, down to the first assignment that hides all after it."""
        inner_route = self._route[1:]
        is_appended = key in APPENDED_CONFIGS
        places: dict[WrittenValue, SettingPlace] = {}
        first_candidate = None
        for written, is_final, _ in assignments:
            whole = written if self._is_config else None
            candidates = list(self._descend(SettingPlace(written, whole), inner_route, is_appended=is_appended))
            for place in candidates:
                if self._matches(place.value, is_appended=is_appended and not inner_route):
                    places[place.value] = place
            # In these cases the levels that follow count too, so this one does not show that the value has changed.
            adds_to_grant = key == "grants" and inner_route and written.get(f"+{inner_route[0]}")
            sets_other_keys = key in MERGED_CONFIGS and written.pairs and not candidates
            if is_appended or adds_to_grant or sets_other_keys:
                continue
            if candidates and not first_candidate:
                first_candidate = candidates[0].value
            if is_final:
                break
        if places:
            return ValueTrace(tuple(places.values()))
        return ValueTrace(stale=self._describe_staleness(first_candidate))

    def _describe_staleness(self, differing: WrittenValue | None) -> str:
        """Say how the project has changed, if that is certain. `differing` is what it sets the value to instead."""
        if self._value is None and not self._expected:
            return ""  # The finding does not say what the manifest holds.
        name = format_path(self._route)
        if differing:
            source = differing.source
            on_one_line = " ".join(differing.text.split())
            return f"{source.file}:{source.line} now sets {name} to {shorten(on_one_line, 40)}"
        # No default of dbt's is a refused value other than null, so a line must have set this one.
        if self._is_config and self._expected and self._value is not None:
            return f"no line sets {name} to this now"
        return ""

    def _find_property_assignments(self, key: str) -> Iterator[Assignment]:
        """Yield what sets a field outside `config`: a property, or a config that dbt copies to the top of the entry."""
        for name in find_properties_files(self._workspace, self._resource):
            if self._resource.is_generic_test:
                entries = [test.body for test in find_generic_tests(self._workspace, self._resource)]
            else:
                entries = find_entries(self._workspace.read_yaml(name), self._resource)
            for entry in entries:
                if value := entry.get(_YAML_NAMES.get(key, key)):
                    yield Assignment(value, final=key != "columns")  # A version's columns add to its model's.
        if key in APPENDED_CONFIGS or key in MERGED_CONFIGS:
            yield from find_assignments(self._workspace, self._resource, key)

    def _matches(self, written: WrittenValue, *, is_appended: bool = False) -> bool:
        """Return True if this could be the value that is searched for, or the mapping that lacks the missing key."""
        if self._missing_key is not None:
            return isinstance(written.data, dict) and self._missing_key not in written.data
        return _could_become(written, self._value, self._expected, is_appended=is_appended)

    def _descend(self, place: SettingPlace, route: JsonPath, *, is_appended: bool) -> Iterator[SettingPlace]:
        """Yield what may stand at `route` inside a value, through aliases and variables, and as far as Jinja allows.

        `is_appended` says that other places add to this list, so that a position in the manifest says nothing.
        """
        place = self._follow_references(place)
        value = place.value
        if not route or value.is_computed:
            yield place
            return
        step = route[0]
        for child in _find_children(value, step, is_appended=is_appended):
            child_is_appended = step in APPENDED_CONFIGS or child is value.get(f"+{step}")  # As in a grant's `+select`.
            yield from self._descend(place._replace(value=child), route[1:], is_appended=child_is_appended)

    def _follow_references(self, place: SettingPlace) -> SettingPlace:
        """Go from an alias to an anchor with no other use, and from `var()` or `env_var()` to the literal it gives."""
        value = place.value
        if value.anchor and len(value.anchor.uses) == 1:
            return self._follow_references(place._replace(value=value.anchor))
        if not value.is_computed or place.variable:
            return place
        call = parse_variable_call(value)
        if not call:
            return place
        if call.function == "var" and (definition := self._find_variable(call.name, value.file)):
            return self._follow_references(place._replace(value=definition, variable=call.name))
        # --vars or the environment may have replaced the default, so it counts only where it matches.
        if call.default and not call.default.is_computed and self._matches(call.default):
            return place._replace(value=call.default)
        return place

    def _find_variable(self, name: str, calling_file: TextFile) -> WrittenValue | None:
        """Return the definition of a var that prevails for the resource's package, or None if no file has one."""
        workspace = self._workspace
        package = self._resource.package
        documents = []
        if (workspace.root / VARS_FILE).is_file():
            documents.append(workspace.read_yaml(VARS_FILE))
        if not calling_file.name.endswith(PROJECT_FILE):  # That file is rendered before its own vars are read.
            documents += [workspace.read_project_file(workspace.name), workspace.read_project_file(package)]
        for document in documents:
            variables = document.get("vars")
            if not variables:
                continue
            for scope in (variables.get(package), variables):
                if scope and (definition := scope.get(name)):
                    return definition
        return None


def _find_children(value: WrittenValue, step: str | int, *, is_appended: bool) -> list[WrittenValue]:
    """Return the parts of a written value that one step of a path in the manifest may lead to."""
    data = value.data
    if isinstance(step, int):
        items = data if isinstance(data, list) else [value]  # dbt makes a list of a single tag or hook.
        if is_appended:
            return items
        return items[step : step + 1]
    if isinstance(data, list):  # The manifest has columns by name, where YAML has a list of them.
        return [item for item in data if item.get_text("name") == step]
    if step == "sql" and isinstance(data, str):  # dbt makes `{"sql": ...}` of a hook that is a string.
        return [value]
    if child := value.get(step) or value.get(f"+{step}"):
        return [child]
    # A column's tags and meta are the same inside its config and beside it.
    if step == "config":
        return [value]
    config = value.get("config")
    if config and (child := config.get(step)):
        return [child]
    return []


def _could_become(
    written: WrittenValue, value: Any, expected: Expected | None = None, *, is_appended: bool = False
) -> bool:
    """Return True if dbt could have made the manifest's `value` of what a file says. Jinja could give anything.

    `is_appended` is for a list that other places add to.
    """
    if written.is_computed:
        return True
    data = written.data
    if isinstance(data, dict):
        if not isinstance(value, dict):  # dbt makes a list of a single hook.
            return isinstance(value, list) and any(_could_become(written, item) for item in value)
        for key, item in data.items():  # dbt adds defaults to some mappings, so only the written keys are compared.
            name = key.lstrip("+")  # dbt takes the + off a grant.
            if name not in value or not _could_become(item, value[name]):
                return False
        return True
    if isinstance(value, list):
        items = data if isinstance(data, list) else [written]
        if is_appended:
            return bool(items) and all(any(_could_become(item, other) for other in value) for item in items)
        if expected and len(value) == 1 and not isinstance(data, list):
            return False  # dbt would not have made a list of it, or the engine would take one.
        return len(items) == len(value) and all(map(_could_become, items, value))
    if isinstance(value, dict):  # dbt makes `{"sql": ...}` of a hook that is a string.
        return is_appended or ("sql" in value and value["sql"] == data)
    return _could_become_scalar(written, value, expected)


def _could_become_scalar(written: WrittenValue, value: Any, expected: Expected | None) -> bool:
    data = written.data
    if type(data) is type(value):
        return bool(data == value)
    if isinstance(data, date):
        day = data.isoformat()[:10]
        return isinstance(value, str) and value.startswith(day)
    type_name = _CONVERTIBLE_TYPES.get(type(data))
    if type_name is None:
        return False
    if expected and type_name in expected.types:
        return False  # The engine takes what is written, so the refused value came from something else.
    if isinstance(value, str):
        # v1 makes text of some values, v2 keeps `no` as typed, and 1.11 turns false into off.
        spellings = [str(data), written.text]
        if data is True:
            spellings.append("on")
        elif data is False:
            spellings.append("off")
        return value in spellings
    return isinstance(value, float) and not isinstance(data, bool) and data == value
