"""Which parts of a project's YAML a branch has edited. Many people share one file, so its name says too little."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from manifest_guard.branch.edits import BranchEdits, read_text
from manifest_guard.manifest.entry import items, mapping, name_of, text
from manifest_guard.project.discovery import PROJECT_FILE, is_endless, parse_yaml, read_mapping
from manifest_guard.project.tracing.precedence import CONFIG_SPELLINGS, list_project_sections
from manifest_guard.project.tracing.properties import Resource

Entry = dict[Any, Any]
Listing = tuple[str, str]
"""A top-level key of a properties file and a name under it. A source's table is named `source.table`."""

ALL_VERSIONS = "all versions"
TEST_KEYS = ("tests", "data_tests")
# The keys of `dbt_project.yml` whose reach is worked out for each node, and those that change no node.
_PLACED_PROJECT_KEYS = frozenset((
    "models", "seeds", "snapshots", "sources", "tests", "data_tests", "unit_tests", "analyses", "exposures", "metrics",
    "functions", "semantic-models", "semantic_models", "saved-queries", "saved_queries", "vars", "on-run-start",
    "on-run-end", "version", "config-version", "require-dbt-version", "profile", "clean-targets", "query-comment",
    "dbt-cloud", "target-path", "log-path", "packages-install-path", "asset-paths",
))  # fmt: skip
_VERSION_OF_UNIT_TEST = re.compile(r"_v[\d.]+$")
_DOCS_BLOCK = re.compile(r"\{%-?\s*docs\s+(\w+)(.*?)\{%-?\s*enddocs", re.DOTALL)


class YamlEdits:
    """The entries of the properties files that the branch has changed, on both sides, and its `dbt_project.yml`."""

    def __init__(self, branch: BranchEdits) -> None:
        self._branch = branch
        self._old: dict[Listing, Entry] = {}
        self._new: dict[Listing, Entry] = {}
        self._by_file: dict[Path, dict[Listing, Entry]] = {}
        self._project_files: dict[str, tuple[Entry, Entry]] = {}
        self._has_other_catalogs = branch.has_changed(branch.project / "catalogs.yml")
        self._has_other_ignores = branch.has_changed(branch.project / ".dbtignore")
        self._unread: set[str] = set()
        self.edited_docs: set[str] = set()
        """The names of the docs blocks that were added, edited or removed."""
        for package, files in branch.changed_files.items():
            for file in sorted(files):
                if file == branch.folders[package] / PROJECT_FILE:
                    self._project_files[package] = _read_project(branch.find_old(file)), _read_project(file)
                elif file.suffix in (".yml", ".yaml"):
                    self._read_properties(branch.find_old(file), self._old)
                    self._read_properties(file, self._new)
                elif file.suffix == ".md":
                    before, after = (
                        set(_DOCS_BLOCK.findall(read_text(each))) for each in (branch.find_old(file), file)
                    )
                    self.edited_docs.update(name for name, _ in before ^ after)

    def find_entries(self, unique_id: str) -> tuple[Entry, Entry]:
        """Return a node's properties at the base and now. Both are empty if no changed file has it."""
        return _find_entry(self._old, unique_id), _find_entry(self._new, unique_id)

    def read_entry(self, file: Path, unique_id: str) -> Entry:
        """Return a node's properties in a file of the working tree, changed or not."""
        if file not in self._by_file:
            self._read_properties(file, self._by_file.setdefault(file, {}))
        return _find_entry(self._by_file[file], unique_id)

    def has_other_text(self, unique_id: str, key: str) -> bool:
        """Return True if a node's properties spell this very key otherwise than at the base."""
        old, new = self.find_entries(unique_id)
        return bool(old and new) and read_key(old, key) != read_key(new, key)

    def is_unread(self, file: str) -> bool:
        """Return True if a changed file of this name cannot be compared, as with v2's bare Jinja."""
        return Path(file).name in self._unread

    def has_project_wide_edit(self, package: str) -> bool:
        """Return True if a setting that may reach any node of a package has changed, such as `quoting`."""
        return self._has_other_catalogs or bool(self._list_edited_keys(package) - _PLACED_PROJECT_KEYS)

    def has_other_paths(self, package: str) -> bool:
        """Return True if dbt may now read other files of a package, or give their nodes other ids."""
        if self._has_other_ignores:
            return True
        return any(key == "name" or key.endswith("-paths") for key in self._list_edited_keys(package))

    def has_other_run_hooks(self, package: str) -> bool:
        """Return True if a package's `on-run-start` or `on-run-end` has changed."""
        old, new = self._project_files.get(package, ({}, {}))
        return any(old.get(key) != new.get(key) for key in ("on-run-start", "on-run-end"))

    def read_project_config(self, before: Resource, after: Resource, key: str) -> tuple[list[Any], list[Any]]:
        """Return what each level of `dbt_project.yml` gives to a config of a resource, at the base and now."""
        old_values: list[Any] = []
        new_values: list[Any] = []
        for package in dict.fromkeys((self._branch.name, after.package)):
            if package not in self._project_files and package in self._branch.folders:
                document = _read_project(self._branch.folders[package] / PROJECT_FILE)
                self._project_files[package] = document, document
            old, new = self._project_files.get(package, ({}, {}))
            old_values += _list_level_values(old, before, key)
            new_values += _list_level_values(new, after, key)
        return old_values, new_values

    def _list_edited_keys(self, package: str) -> set[str]:
        """Return the top-level keys that differ in the `dbt_project.yml` of the project, or of this package."""
        keys: set[str] = set()
        for name in (self._branch.name, package):
            old, new = self._project_files.get(name, ({}, {}))
            keys.update(str(key) for key in old | new if old.get(key) != new.get(key))
        return keys

    def _read_properties(self, file: Path, entries: dict[Listing, Entry]) -> None:
        written = read_text(file).strip()  # dbt strips it too, which bears on a text at its very end.
        document = mapping(parse_yaml(written.encode()))
        if (not document and "{" in written) or is_endless(document):
            self._unread.add(file.name)
            return
        for section, listed in document.items():
            for entry in map(mapping, items(listed)):
                name = str(entry.get("name"))
                if section == "sources":
                    shared = {key: value for key, value in entry.items() if key != "tables"}
                    for table in map(mapping, items(entry.get("tables"))):
                        entries[section, f"{name}.{table.get('name')}"] = {**table, "source": shared}
                elif section == "unit_tests":
                    entries[section, f"{entry.get('model')}.{name}"] = entry
                else:
                    entries[section, name] = entry


def _find_entry(entries: Mapping[Listing, Entry], unique_id: str) -> Entry:
    """Return a node's entry. Of a model's versions it keeps the node's own, and names them all under `ALL_VERSIONS`."""
    resource = Resource.from_entry({}, unique_id)
    name = name_of(unique_id)
    if resource.kind == "unit_test":
        name = _VERSION_OF_UNIT_TEST.sub("", name)
    if resource.kind != "model":
        return entries.get((resource.section, name), {})
    version = ""
    # A model's own name may look like a version, as `default.vw_sales` does.
    if (resource.section, name) not in entries and ".v" in name:
        name, _, version = name.rpartition(".v")
    entry = entries.get((resource.section, name), {})
    if versions := {str(mapping(listed).get("v")): listed for listed in items(entry.get("versions"))}:
        return {**entry, "versions": items(versions.get(version)), ALL_VERSIONS: list(versions)}
    return entry


def read_key(entry: Entry, key: str) -> list[Any]:
    """Return each value that an entry gives to a property or a config, also in its version or its source."""
    values = []
    for holder in (*_list_with_versions(entry), mapping(entry.get("source"))):
        for spelling in CONFIG_SPELLINGS.get(key, (key,)):
            values += [level[spelling] for level in (holder, mapping(holder.get("config"))) if spelling in level]
    return values


def read_column(entry: Entry, name: str) -> list[Entry]:
    """Return what an entry says of a column, without its tests. A version's `include` says something of each."""
    columns = [column for column in _list_columns(entry) if _name_column(column) in (_unquote(name), "")]
    return [without_keys(column, TEST_KEYS) for column in columns]


def list_tests(entry: Entry, macro: str, column_name: str) -> list[str]:
    """Return, as texts, an entry's uses of a generic test that may be on this column."""
    holders = defaultdict(list)
    holders[""] = _list_with_versions(entry)
    for column in _list_columns(entry):
        holders[_name_column(column)].append(column)
    tests = []
    for name, listed in holders.items():
        if column_name and name not in ("", _unquote(column_name)):
            continue
        for test in (test for holder in listed for key in TEST_KEYS for test in items(holder.get(key))):
            if macro in map(_strip_namespace, _list_test_names(test)):
                tests.append(f"{name}: {test!r}")
    return tests


def without_keys(entry: Entry, keys: Sequence[str]) -> Entry:
    """Return an entry without these keys."""
    return {key: value for key, value in entry.items() if key not in keys}


def _read_project(file: Path) -> Entry:
    """Return a `dbt_project.yml`. One that cannot be compared has a single key, and differs from any other."""
    document = read_mapping(file)
    return {"name": str(file)} if is_endless(document) else document


def _list_level_values(project: Mapping[Any, Any], resource: Resource, key: str) -> Iterator[tuple[int, Any]]:
    """Yield each value that the levels along a resource's `fqn` give to a config, with its depth."""
    spellings = CONFIG_SPELLINGS.get(key, (key,))
    for section in list_project_sections(resource):
        level = project
        for depth, step in enumerate((section, *resource.fqn)):
            level = mapping(level.get(step))
            yield from ((depth, value) for name, value in level.items() if str(name).lstrip("+").strip() in spellings)


def _list_with_versions(entry: Entry) -> list[Entry]:
    return [entry, *map(mapping, items(entry.get("versions")))]


def _list_columns(entry: Entry) -> list[Entry]:
    return [mapping(column) for holder in _list_with_versions(entry) for column in items(holder.get("columns"))]


def _name_column(column: Entry) -> str:
    return _unquote(str(column.get("name", "")))


def _unquote(name: str) -> str:
    return name.strip('"`').lower()


def _list_test_names(test: object) -> list[str]:
    """Return the texts of an item of `data_tests` that may name its generic test."""
    if isinstance(test, dict):
        return [*map(str, test), text(test.get("test_name"))]
    return [str(test)]


def _strip_namespace(name: str) -> str:
    return name.rpartition(".")[2]
