"""Finds the entries of the properties files, such as `schema.yml`, that describe a resource of the manifest."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from manifest_guard.project.tracing.workspace import YAML_SUFFIXES, Workspace, cache_in_workspace
from manifest_guard.project.tracing.written import WrittenValue

TEST_CONFIGS = frozenset((
    "severity", "where", "limit", "warn_if", "error_if", "fail_calc", "store_failures", "store_failures_as",
    "tags", "enabled", "sql_header", "meta", "database", "schema", "alias",
))  # fmt: skip
"""The configs that a generic test may set beside its arguments, outside `config`."""

_NOT_ARGUMENTS = TEST_CONFIGS | {"config", "name", "description", "test_name", "arguments"}
_IRREGULAR_SECTIONS = {"analysis": "analyses", "saved_query": "saved_queries", "test": "data_tests"}
_NOT_ALPHANUMERIC = re.compile(r"[^0-9a-zA-Z]+")
# Aliases can make one argument all but endless.
_MAX_ARGUMENT_PARTS = 10_000


class Resource(NamedTuple):
    """The fields of a manifest's entry that say where in the project it came from."""

    kind: str
    """Its `resource_type`."""
    package: str
    name: str
    fqn: tuple[str, ...]
    path: str
    """Its `original_file_path`."""
    patch_path: str
    """The properties file that describes it, which v1 writes as `package://path`, or nothing."""

    @classmethod
    def from_entry(cls, origin: Mapping[str, Any], unique_id: str) -> "Resource":
        """Return the resource of an entry, or of an occurrence's origin. A field of a wrong type becomes empty."""
        texts = {key: value for key, value in origin.items() if isinstance(value, str)}
        listed_fqn = origin.get("fqn")
        fqn = tuple(map(str, listed_fqn)) if isinstance(listed_fqn, list) else ()
        return cls(
            kind=texts.get("resource_type") or unique_id.partition(".")[0],
            package=texts.get("package_name", ""),
            name=texts.get("name", ""),
            fqn=fqn,
            path=texts.get("original_file_path", ""),
            patch_path=texts.get("patch_path", ""),
        )

    @property
    def section(self) -> str:
        """The top-level key under which a properties file lists this kind of resource."""
        return _IRREGULAR_SECTIONS.get(self.kind, f"{self.kind}s")

    @property
    def is_in_yaml(self) -> bool:
        """Whether a YAML file defines it, as for a source, and not a file of its own."""
        return self.path.endswith(YAML_SUFFIXES)

    @property
    def is_generic_test(self) -> bool:
        """Whether it is a data test that a properties file lists, such as `not_null` on a column."""
        return self.kind == "test" and self.is_in_yaml


class GenericTest(NamedTuple):
    """One item of a `data_tests:` list."""

    macro: str
    """The name of the generic test that it runs, without the package."""
    entry: WrittenValue
    """The whole item."""
    body: WrittenValue
    """The mapping that holds its arguments and config."""
    column: WrittenValue | None = None
    """The entry of the column under which it is listed, if it is."""


class _TestHolder(NamedTuple):
    """An entry that can list generic tests, and what it adds to the names that dbt generates for them."""

    prefix: str
    """What comes before the macro's name: `source`, or nothing."""
    subject: str
    """What comes after it: the name of the model or of the source's table."""
    entry: WrittenValue
    column_name: str = ""


def find_properties_files(workspace: Workspace, resource: Resource) -> list[str]:
    """Return the names of the YAML files that describe a resource, the one that prevails first."""
    names = []
    package, _, path = resource.patch_path.rpartition("://")
    if not package and resource.kind == "source":
        package = workspace.name  # A source's patch is an override, which only the root project can make.
    elif not package:
        package = resource.package
    if path:
        names.append(workspace.resolve_path(package, path))
    if resource.is_in_yaml:
        names.append(workspace.resolve_path(resource.package, resource.path))
    return list(dict.fromkeys(names))


def find_entries(document: WrittenValue, resource: Resource) -> list[WrittenValue]:
    """Return a resource's entries in a file, the narrowest first: a table then its source, a version then its model."""
    # For a table this is its source, and for a unit test its model.
    parent_name = resource.fqn[-2] if len(resource.fqn) > 1 else ""
    if resource.kind == "source":
        return _find_source_entries(document, parent_name, resource.name)
    entry = document.find_named(resource.section, resource.name)
    if resource.kind == "unit_test" and entry and entry.get_text("model") != parent_name:
        entry = _find_unit_test(document, parent_name, resource.name)
    if not entry:
        return []
    versions = [version for version in entry.get_list("versions") if resource.fqn[-1:] == (_label_version(version),)]
    return [*versions, entry]


def find_generic_tests(workspace: Workspace, resource: Resource) -> list[GenericTest]:
    """Return the listed tests to which dbt could have given this resource's name. There is nearly always one."""
    by_name = _index_tests(workspace, workspace.resolve_path(resource.package, resource.path))
    return by_name.get(resource.name) or by_name.get(_normalize_generated_name(resource.name), [])


def read_test_arguments(body: WrittenValue) -> dict[str, WrittenValue]:
    """Return a generic test's arguments, whether they stand under `arguments:` or beside its configs."""
    arguments = {key: value for key, value in body.pairs.items() if key not in _NOT_ARGUMENTS}
    if nested := body.get("arguments"):
        arguments |= nested.pairs
    return arguments


def _find_source_entries(document: WrittenValue, source_name: str, table_name: str) -> list[WrittenValue]:
    """Return the entries of a table and its source, or only the source's if the file does not list the table."""
    sources = [source for source in document.get_list("sources") if source.get_text("name") == source_name]
    for source in sources:
        if table := source.find_named("tables", table_name):
            return [table, source]
    return sources[:1]


def _find_unit_test(document: WrittenValue, model: str, name: str) -> WrittenValue | None:
    """Return a unit test by its model too, since the unit tests of two models may share a name."""
    for test in document.get_list("unit_tests"):
        if test.get_text("name") == name and test.get_text("model") == model:
            return test
    return None


@cache_in_workspace
def _index_tests(workspace: Workspace, file: str) -> dict[str, list[GenericTest]]:
    """Return the generic tests of a file by their custom names, or else by their normalized generated names."""
    by_name: dict[str, list[GenericTest]] = defaultdict(list)
    for holder in _find_test_holders(workspace.read_yaml(file)):
        column = holder.entry if holder.column_name else None
        for entry in holder.entry.get_list("data_tests") + holder.entry.get_list("tests"):
            full_macro, body = _split_test_entry(entry)
            namespace, _, macro = full_macro.rpartition(".")
            arguments = _join_arguments(body, holder.column_name)
            generated_name = f"{namespace}{holder.prefix}{macro}{holder.subject}{arguments}"
            namesakes = by_name[body.get_text("name") or _normalize_generated_name(generated_name)]
            if all(other.entry is not entry for other in namesakes):  # A model's entry comes once for each version.
                namesakes.append(GenericTest(macro, entry, body, column))
    return by_name


def _find_test_holders(document: WrittenValue) -> Iterator[_TestHolder]:
    """Yield each entry of a file that can list tests, each followed by its columns."""
    holders = []
    for source in document.get_list("sources"):
        for table in source.get_list("tables"):
            holders.append(_TestHolder("source", source.get_text("name") + table.get_text("name"), table))
    for section in ("models", "seeds", "snapshots", "analyses"):
        for entry in document.get_list(section):
            name = entry.get_text("name")
            for version in entry.get_list("versions"):  # A version has its own tests, or else its model's.
                subject = name + _label_version(version)
                holders += [_TestHolder("", subject, version), _TestHolder("", subject, entry)]
            holders.append(_TestHolder("", name, entry))
    for holder in holders:
        yield holder
        for column in holder.entry.get_list("columns"):
            yield _TestHolder(holder.prefix, holder.subject, column, column.get_text("name"))


def _split_test_entry(entry: WrittenValue) -> tuple[str, WrittenValue]:
    """Return the macro and the body of a test, written as `unique`, `unique: {...}` or `{test_name: unique, ...}`."""
    if isinstance(entry.data, str):
        return entry.data, entry
    if len(entry.pairs) == 1 and not entry.get("test_name"):
        [(macro, body)] = entry.pairs.items()
        return macro, body
    return entry.get_text("test_name"), entry


def _join_arguments(body: WrittenValue, column_name: str) -> str:
    """Return the values of a test's arguments in the order of their names, which is how dbt names the test."""
    texts = {}
    for key, value in read_test_arguments(body).items():
        parts = value.pairs.values() or [value]  # dbt leaves out the keys of an argument that is a mapping.
        leaves = (leaf for part in parts for leaf in part.walk_leaves())
        texts[key] = "".join(map(str, islice(leaves, _MAX_ARGUMENT_PARTS)))
    if column_name:
        texts["column_name"] = column_name
    return "".join(text for _, text in sorted(texts.items()))


def _label_version(version: WrittenValue) -> str:
    return f"v{version.get_text('v')}"


def _normalize_generated_name(name: str) -> str:
    """Return a generated name without its punctuation, which depends on the adapter's quoting.

    The NUL in front keeps it apart from every custom name.
    """
    return "\0" + _NOT_ALPHANUMERIC.sub("", name)
