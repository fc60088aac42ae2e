"""Finding a manifest entry in the properties files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from manifest_guard.project.tracing.workspace import YAML_SUFFIXES, Workspace, once
from manifest_guard.project.tracing.written import WrittenValue

_SECTIONS = {"analysis": "analyses", "saved_query": "saved_queries", "test": "data_tests"}
# What a generic test may set beside its arguments, outside `config`.
TEST_CONFIGS = frozenset(
    ("severity", "where", "limit", "warn_if", "error_if", "fail_calc", "store_failures", "store_failures_as")
) | {"tags", "enabled", "sql_header", "meta", "database", "schema", "alias"}
_NOT_ARGUMENTS = TEST_CONFIGS | {"config", "name", "description", "test_name", "arguments"}
_NOT_ALPHANUMERIC = re.compile(r"[^0-9a-zA-Z]+")
_MAX_ARGUMENT_PARTS = 10_000


class Resource(NamedTuple):
    """An occurrence's origin, with every field of the type that it should have."""

    kind: str
    package: str
    name: str
    fqn: tuple[str, ...]
    path: str
    patch_path: str

    @classmethod
    def of(cls, origin: Mapping[str, Any], unique_id: str) -> "Resource":
        texts = {key: value for key, value in origin.items() if isinstance(value, str)}
        fqn = origin.get("fqn")
        return cls(
            texts.get("resource_type") or unique_id.partition(".")[0],
            texts.get("package_name", ""),
            texts.get("name", ""),
            tuple(map(str, fqn)) if isinstance(fqn, list) else (),
            texts.get("original_file_path", ""),
            texts.get("patch_path", ""),
        )

    @property
    def section(self) -> str:
        return _SECTIONS.get(self.kind, f"{self.kind}s")

    @property
    def is_in_yaml(self) -> bool:
        return self.path.endswith(YAML_SUFFIXES)

    @property
    def is_generic_test(self) -> bool:
        return self.kind == "test" and self.is_in_yaml


class GenericTest(NamedTuple):
    macro: str
    entry: WrittenValue
    body: WrittenValue
    """The mapping that holds its arguments and config."""
    column: WrittenValue | None = None
    """The entry of the column under which it is listed, if it is."""


def find_properties_files(workspace: Workspace, resource: Resource) -> list[str]:
    """The YAML files that describe a resource, the one that prevails first."""
    package, _, path = resource.patch_path.rpartition("://")
    # A source's patch is an override, which only the root project can make.
    owner = package or (workspace.name if resource.kind == "source" else resource.package)
    patches = [workspace.path(owner, path)] if path else []
    own = [workspace.path(resource.package, resource.path)] if resource.is_in_yaml else []
    return list(dict.fromkeys(patches + own))


def find_entries(document: WrittenValue, resource: Resource) -> list[WrittenValue]:
    """A resource's entries, the narrowest first: a table then its source, a version then its model."""
    parent_name = resource.fqn[-2] if len(resource.fqn) > 1 else ""
    if resource.kind == "source":
        sources = [source for source in document.items("sources") if source.scalar("name") == parent_name]
        tables = [(table, source) for source in sources if (table := source.named("tables", resource.name))]
        return list(tables[0]) if tables else sources[:1]
    entry = document.named(resource.section, resource.name)
    if resource.kind == "unit_test" and entry and entry.scalar("model") != parent_name:
        namesakes = (test for test in document.items("unit_tests") if test.scalar("name") == resource.name)
        entry = next((test for test in namesakes if test.scalar("model") == parent_name), None)
    if not entry:
        return []
    return [*(version for version in entry.items("versions") if resource.fqn[-1:] == (_label(version),)), entry]


def find_generic_tests(workspace: Workspace, resource: Resource) -> list[GenericTest]:
    """The tests that dbt could have given this name: nearly always one."""
    by_name = _tests_by_name(workspace, workspace.path(resource.package, resource.path))
    return by_name.get(resource.name) or by_name.get(_squeezed(resource.name), [])


@once
def _tests_by_name(workspace: Workspace, file: str) -> dict[str, list[GenericTest]]:
    by_name: dict[str, list[GenericTest]] = defaultdict(list)
    for prefix, target, holder, column in _holders(workspace.yaml(file)):
        for entry in holder.items("data_tests") + holder.items("tests"):
            test = _generic_test(entry)
            namespace, _, macro = test.macro.rpartition(".")
            generated = f"{namespace}{prefix}{macro}{target}{_arguments(test.body, column)}"
            tests = by_name[test.body.scalar("name") or _squeezed(generated)]
            if all(other.entry is not entry for other in tests):
                tests.append(test._replace(macro=macro, column=holder if column else None))
    return by_name


def _holders(document: WrittenValue) -> Iterator[tuple[str, str, WrittenValue, str]]:
    """Each entry that can list tests: what dbt puts before and after the test's name, the entry, and its column."""
    targets = [
        ("source", source.scalar("name") + table.scalar("name"), table)
        for source in document.items("sources")
        for table in source.items("tables")
    ]
    for section in ("models", "seeds", "snapshots", "analyses"):
        for entry in document.items(section):
            name, versions = entry.scalar("name"), entry.items("versions")
            targets += [("", name + _label(version), holder) for version in versions for holder in (version, entry)]
            targets.append(("", name, entry))
    for prefix, name, target in targets:
        yield prefix, name, target, ""
        for column in target.items("columns"):
            yield prefix, name, column, column.scalar("name")


def _generic_test(entry: WrittenValue) -> GenericTest:
    if len(entry.pairs) == 1 and not entry.get("test_name"):
        [(macro, body)] = entry.pairs.items()
        return GenericTest(macro, entry, body)
    return GenericTest(entry.data if isinstance(entry.data, str) else entry.scalar("test_name"), entry, entry)


def _arguments(body: WrittenValue, column: str) -> str:
    """The values of a test's arguments in the order of their names, which is how dbt names the test."""
    given = {key: value for key, value in body.pairs.items() if key not in _NOT_ARGUMENTS}
    given |= (body.get("arguments") or WrittenValue(body.file, 0, 0, None)).pairs
    texts = {"column_name": column} if column else {}
    for key, value in given.items():
        leaves = (leaf for part in value.pairs.values() or [value] for leaf in part.leaves())
        texts.setdefault(key, "".join(map(str, islice(leaves, _MAX_ARGUMENT_PARTS))))
    return "".join(text for _, text in sorted(texts.items()))


def _label(version: WrittenValue) -> str:
    return f"v{version.scalar('v')}"


def _squeezed(name: str) -> str:
    """A generated name without its punctuation, which depends on the adapter's quoting. No custom name looks so."""
    return "\0" + _NOT_ALPHANUMERIC.sub("", name)
