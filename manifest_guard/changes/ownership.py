"""Whose each change is: the branch's, or someone else's that the state has and the base lacks, or the reverse.

Each field that differs is traced to all that can set it, and is the branch's if the branch has edited any of that.
Where this is in doubt the field is the branch's, since a change that is taken for another's is no longer reported.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from manifest_guard.branch.edits import BranchEdits, read_text
from manifest_guard.changes.differences import subject_of
from manifest_guard.changes.edited_files import has_edited_fixture
from manifest_guard.changes.edited_vars import EditedVars, list_quoted
from manifest_guard.changes.macros import NAMING_MACROS
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import own_file_of, properties_file_of
from manifest_guard.changes.successors import find_tested_node
from manifest_guard.changes.yaml_edits import (
    ALL_VERSIONS,
    TEST_KEYS,
    Entry,
    YamlEdits,
    list_tests,
    read_column,
    read_key,
    without_keys,
)
from manifest_guard.engines.comparison.values import PLACEHOLDER
from manifest_guard.files import real_path
from manifest_guard.manifest.calls import find_config_calls, is_literal, words_of
from manifest_guard.manifest.configs import LOCATION_KEYS
from manifest_guard.manifest.entry import RELATION_KINDS, TEST_KINDS, RawEntry, at, kind_of, package_of, strings, text
from manifest_guard.project.tracing.precedence import CONFIG_CALL, CONFIG_SPELLINGS
from manifest_guard.project.tracing.properties import Resource
from manifest_guard.project.tracing.written import BOM
from manifest_guard.results.changes import VARS, Change, Reason

_PLACE_SUBJECTS = (*LOCATION_KEYS, "identifier", "target_schema", "target_database")
# The empty path is for a node that was added or removed.
_PLAIN_FIELDS = ((), ("raw_code",), ("checksum",), ("columns",), ("description",), ("fqn",), (VARS,))
# A model's entry or a measure can define one of these, which then has no entry of its own.
_INLINE_KINDS = ("metric", "semantic_model")
_WRITTEN_FIELDS = ("config", "unrendered_config", "contract", "columns", "constraints", "description", "access")
_WHOLE_CONFIG = ("", "config", "unrendered_config")
# A snapshot in YAML has a `relation` in place of code.
_KEY_OF_SUBJECT = {"code": "relation", "depends_on": "relation", "source_description": "description"}
_NAMING_CALLS = " ".join("{{ " + name + "() }}" for name in NAMING_MACROS)
# The group is the name that a Jinja block gives to a macro, a generic test, a materialization or a snapshot.
_BLOCK_START = re.compile(r"\{%-?\s*(?:macro|test|data_test|materialization|snapshot)\s+(\w+)")


class Ownership(NamedTuple):
    """What is in the branch, and what is not."""

    changes: dict[str, Change]
    """The changes with `in_branch` set, on each and on its reasons."""
    other_macros: set[str]
    """The edited macros that the branch has not edited."""


def mark_branch_changes(pair: Pair, edited_vars: EditedVars, changes: Mapping[str, Change]) -> Ownership:
    """Say whose each change is. One of an unknown kind is an edit if the branch has edited what sets it."""
    # Two sides that one dbt has parsed in one way differ only by the branch, so nothing needs to be traced.
    tracer = _Tracer(pair, edited_vars, changes) if pair.has_state else None
    marked = {}
    for unique_id, change in changes.items():
        if not change.may_be_edit:
            marked[unique_id] = change._replace(in_branch=False)
            continue
        reasons = [reason._replace(in_branch=not tracer or tracer.is_own(change, reason)) for reason in change.reasons]
        in_branch = any(reason.in_branch for reason in reasons)
        kind = "edit" if in_branch else change.kind
        marked[unique_id] = change._replace(kind=kind, reasons=reasons, in_branch=in_branch)
    return Ownership(marked, {key for key in pair.macros.edited if tracer and not tracer.is_own_macro(key)})


def is_all_in_branch(pair: Pair, edited_vars: EditedVars, changes: Mapping[str, Change]) -> bool:
    """Return True if the branch can explain every difference, but for those that only the engine makes."""
    tracer = _Tracer(pair, edited_vars, changes)
    if not tracer.is_manifest_of_tree:
        return False
    for change in changes.values():
        if change.kind == "environment":
            return False
        needs_tracing = change.may_be_edit and not tracer.is_plainly_own(change)
        if needs_tracing and not all(tracer.is_own(change, reason) for reason in change.reasons):
            return False
    return True


class _Tracer:
    """A finder of whether the branch has edited anything that sets a field of a node."""

    def __init__(self, pair: Pair, edited_vars: EditedVars, changes: Mapping[str, Change]) -> None:
        assert pair.branch is not None
        self._pair = pair
        self._branch = pair.branch
        self._vars = edited_vars
        self._changes = changes
        self.is_manifest_of_tree = _is_manifest_of_tree(pair, pair.branch, changes)
        self._own_macros: dict[str, bool] = {}

    def is_own(self, change: Change, reason: Reason) -> bool:
        """Return True if the branch may have made this difference."""
        unique_id = change.unique_id
        if not self.is_manifest_of_tree:
            return True
        if reason.chain:
            return self.is_own_macro(reason.chain[-1])
        if unique_id not in self._pair.local.nodes and unique_id not in self._pair.state.nodes:
            return self.is_own_macro(unique_id)
        if reason.is_edited_var or self._branch.is_reinstalled(package_of(unique_id)):
            return True
        entry = self._read_entry(unique_id)
        if self._yaml.is_unread(properties_file_of(entry)):
            return True
        comes_or_goes = change.status != "modified" or reason.path == ("config", "enabled")
        if comes_or_goes and kind_of(unique_id) in TEST_KINDS and self._comes_with_own_parent(change):
            return True
        if change.status == "modified" or reason.path:  # A node that was enabled or disabled has a path too.
            return self._is_own_field(entry, reason)
        return self._is_own_presence(change, entry)

    def is_plainly_own(self, change: Change) -> bool:
        """Return True if a node's files have changed, and it differs only in what no setting of a run decides.

        This is no proof of whose it is, but it spares reading the YAML.
        """
        is_plain = all(reason.path[:1] in _PLAIN_FIELDS for reason in change.reasons)
        if not is_plain or kind_of(change.unique_id) == "macro":
            return False
        entry = self._read_entry(change.unique_id)
        properties = self._find_file(package_of(change.unique_id), properties_file_of(entry))
        return self._has_changed_file(entry) or (properties is not None and self._branch.has_changed(properties))

    @property
    def _yaml(self) -> YamlEdits:
        return self._pair.yaml_edits

    def _read_entry(self, unique_id: str) -> RawEntry:
        manifest = self._pair.local if unique_id in self._pair.local.nodes else self._pair.state
        return manifest.entry(unique_id)

    # These trace a macro, and a node that only one manifest has.

    def is_own_macro(self, macro_id: str) -> bool:
        """Return True if the branch may have added, edited or removed this macro."""
        if macro_id not in self._own_macros:
            self._own_macros[macro_id] = not self.is_manifest_of_tree or self._trace_macro(macro_id)
        return self._own_macros[macro_id]

    def _trace_macro(self, macro_id: str) -> bool:
        macros = self._pair.macros
        macro = macros.macro(macro_id)
        if macros.is_built_in(macro_id):
            return False
        if self._branch.is_reinstalled(macro.package):
            return True
        if macros.status_of(macro_id) != "modified" and self._yaml.has_other_paths(macro.package):
            return True
        if macro_id not in macros.new:
            return any(f"_{name}_" in f"_{macro.name}_" for name in self._lost_blocks)
        file = self._find_file(macro.package, macro.file)
        if not file or not self._branch.has_changed(file):
            return False
        return macro.sql.replace("\r\n", "\n").strip() not in read_text(self._branch.find_old(file))

    @cached_property
    def _lost_blocks(self) -> set[str]:
        """The names of the macros and snapshots that a changed file had at the base, and no longer has."""
        lost: set[str] = set()
        for file in self._changed_files:
            if file.suffix == ".sql":
                before, after = (_BLOCK_START.findall(read_text(each)) for each in (self._branch.find_old(file), file))
                lost.update(name for name in before if before.count(name) > after.count(name))
        return lost

    def _is_own_presence(self, change: Change, entry: RawEntry) -> bool:
        """Return True if the branch has added or removed a node, or has edited one that only it and the base have."""
        resource = Resource.from_entry(entry, change.unique_id)
        file = self._find_file(resource.package, resource.path)
        is_added = change.status == "added"
        # A flag may change how a test's arguments are read, and with that its id.
        has_other_id = resource.is_generic_test and self._yaml.has_project_wide_edit(resource.package)
        has_other_settings = has_other_id or self._yaml.has_other_paths(resource.package)
        if has_other_settings and (is_added or self._base_has(file, resource)):
            return True
        if resource.kind == "operation":
            return self._yaml.has_other_run_hooks(resource.package)
        if resource.is_generic_test:
            before, after = self._list_test_uses(entry)
            return bool(after - before if is_added else before - after)
        old, new = self._yaml.find_entries(change.unique_id)
        if file and resource.kind in _INLINE_KINDS and not old and not new:
            side = file if is_added else self._branch.find_old(file)
            return self._branch.has_changed(file) and resource.name in read_text(side)
        if resource.is_in_yaml:
            return old != new
        if _has_version(old, entry) != _has_version(new, entry):
            return True
        if is_added:
            return self._has_changed_file(entry) or without_keys(old, [ALL_VERSIONS]) != without_keys(
                new, [ALL_VERSIONS]
            )
        # Someone may have moved its file since the base, or before it.
        return Path(resource.path).name in self._removed_file_names or resource.name in self._lost_blocks

    def _base_has(self, file: Path | None, resource: Resource) -> bool:
        """Return True if the base has a resource's file, and for one in YAML its name there."""
        if not file or not self._branch.find_old(file).exists():
            return False
        if resource.is_generic_test:
            return True
        return not resource.is_in_yaml or resource.name in read_text(self._branch.find_old(file))

    def _comes_with_own_parent(self, change: Change) -> bool:
        """Return True if a test came or went with a parent that the branch has added or removed."""
        for manifest, status in ((self._pair.local, "added"), (self._pair.state, "removed")):
            test = manifest.nodes.get(change.unique_id)
            for parent in filter(None, map(self._changes.get, test.parents if test else ())):
                is_alike = parent.status == status and kind_of(parent.unique_id) not in TEST_KINDS
                if is_alike and self.is_own(parent, parent.reasons[0]):
                    return True
        return False

    # These trace one field of a node.

    def _is_own_field(self, entry: RawEntry, reason: Reason) -> bool:
        unique_id = text(entry.get("unique_id"))
        resource = Resource.from_entry(entry, unique_id)
        path = tuple(map(str, reason.path))
        subject = subject_of(path) if path else ""
        if subject == "code" and not resource.is_in_yaml:
            return self._has_changed_file(entry) or self._yaml.has_other_text(unique_id, "defined_in")
        if subject == "compiled_code":
            return self._reads_own_input(entry, reason)
        # A setting such as `quoting` changes what dbt works out, and not what someone has written.
        is_written = bool(path) and path[0] in _WRITTEN_FIELDS and not reason.cause
        if not is_written and self._yaml.has_project_wide_edit(resource.package):
            return True
        if resource.kind == "unit_test" and has_edited_fixture(self._branch, entry):
            return True
        if resource.kind == "operation":
            return self._yaml.has_other_run_hooks(resource.package) or self._reads_own_input(entry, reason)
        if subject == "fqn":
            return self._has_changed_file(entry) or self._yaml.has_other_text(unique_id, "defined_in")
        if subject == "depends_on" and self._has_own_parents(entry, reason):
            return True
        if self._has_own_properties(entry, resource, path):
            return True
        if path[:1] == ("columns",):
            return False
        if subject in _PLACE_SUBJECTS:
            is_placed_by_macro = any(self.is_own_macro(chain[-1]) for chain in self._pair.macros.naming_edits)
            if is_placed_by_macro or self._may_read_edited_var(_NAMING_CALLS, resource.package):
                return True
        # An engine may compare a node's whole config, or a generic test's code, in place of one key.
        keys: Sequence[str] = [subject]
        if subject in _PLACE_SUBJECTS and path[0] not in ("config", "unrendered_config"):
            keys = _PLACE_SUBJECTS
        elif subject in (*_WHOLE_CONFIG, "code"):
            keys = list(entry["config"])
        return any(self._is_own_config(entry, resource, key) for key in keys)

    def _has_own_properties(self, entry: RawEntry, resource: Resource, path: tuple[str, ...]) -> bool:
        """Return True if the part of a properties file that sets this field differs, or reads something that does."""
        holder = find_tested_node(entry) if resource.is_generic_test else text(entry.get("unique_id"))
        old, new = self._yaml.find_entries(holder)
        if _read_part(old, entry, path) != _read_part(new, entry, path):
            return True
        is_inline = resource.kind in _INLINE_KINDS and not old and not new
        if is_inline and self._has_changed_file(entry):
            return True

        file = self._find_file(resource.package, properties_file_of(entry))
        if not file or not (self._yaml.edited_docs or self._vars.list_reasons(resource.package)):
            return False
        written = read_text(file) if is_inline else str(_read_part(self._yaml.read_entry(file, holder), entry, path))
        if not self._yaml.edited_docs.isdisjoint(list_quoted(written)):
            return True
        return self._vars.may_be_read_by(written, resource.package)

    def _is_own_config(self, entry: RawEntry, resource: Resource, key: str) -> bool:
        """Return True if the branch has edited a config in `dbt_project.yml`, in the node's code or in its macros."""
        before, after = self._yaml.read_project_config(self._find_place_at_base(entry, resource), resource, key)
        if before != after or self._vars.may_be_read_by(str(after), resource.package):
            return True
        code = entry["raw_code"]
        macros = self._pair.macros
        node = self._pair.local.nodes.get(text(entry.get("unique_id")))
        called = macros.index.may_run_text(code, node.macros if node else ()).removeprefix(code)
        file = None if resource.is_in_yaml else self._find_file(resource.package, resource.path)
        old_code, new_code = (read_text(self._branch.find_old(file)), read_text(file)) if file else (code, code)
        old_arguments, new_arguments = _read_arguments(old_code, key, entry), _read_arguments(new_code, key, entry)
        is_set_by_macro = bool(CONFIG_CALL.search(called)) and key.replace("-", "_") in called.replace("-", "_")
        if old_arguments is not None and new_arguments is not None and not is_set_by_macro:
            return old_arguments != new_arguments

        if old_code != new_code or self._vars.may_be_read_by(f"{code}\n{called}", resource.package):
            return True
        reached = macros.index.resolve_template(code, resource.package) + (node.macros if node else [])
        return not self._callers_of_own_macros.isdisjoint(reached)

    def _find_place_at_base(self, entry: RawEntry, resource: Resource) -> Resource:
        """Return the resource in the state's folder if the branch has moved it, since a folder has its own configs."""
        unique_id = text(entry.get("unique_id"))
        file = self._find_file(resource.package, resource.path)
        is_new_there = file is not None and self._branch.has_changed(file) and not self._branch.find_old(file).exists()
        if unique_id in self._pair.state.nodes and (is_new_there or self._yaml.has_other_paths(resource.package)):
            return Resource.from_entry(self._pair.state.entry(unique_id), unique_id)
        return resource

    def _has_own_parents(self, entry: RawEntry, reason: Reason) -> bool:
        """Return True if the branch may have given a node other parents, by anything but the node's properties."""
        if self._has_changed_file(entry) and not own_file_of(entry).endswith((".yml", ".yaml")):
            return True
        node = self._pair.local.nodes[text(entry.get("unique_id"))]
        if not self._callers_of_own_macros.isdisjoint(node.macros):
            return True
        for parent in set(strings(reason.old)) ^ set(strings(reason.new)):
            old, new = self._yaml.find_entries(parent)
            if any(old.get(key) != new.get(key) for key in ("latest_version", ALL_VERSIONS)):
                return True
            change = self._changes.get(parent)
            if change and change.status != "modified" and self.is_own(change, change.reasons[0]):
                return True
        return self._may_read_edited_var(f"{entry['raw_code']} {node.hook_sql}", package_of(text(entry["unique_id"])))

    def _reads_own_input(self, entry: RawEntry, reason: Reason) -> bool:
        """Return True if the same code may compile to other SQL because of a var or a parent in the branch."""
        if self._may_read_edited_var(entry["raw_code"], text(entry.get("package_name"))):
            return True
        if reason.cause:
            return False
        parents = strings(at(entry, ("depends_on", "nodes")))
        known = [parent for parent in parents if parent in self._pair.local.nodes]
        return any(self._has_changed_file(self._pair.local.entry(parent)) for parent in known)

    def _may_read_edited_var(self, template: str, package: str) -> bool:
        if not self._vars.list_reasons(package):
            return False
        return self._vars.may_be_read_by(self._pair.macros.index.may_run_text(template), package)

    @cached_property
    def _callers_of_own_macros(self) -> set[str]:
        macros = self._pair.macros
        return set(macros.index.find_callers(filter(self.is_own_macro, sorted(macros.edited))))

    # These find a node's files and its tests' YAML.

    def _find_file(self, package: str, name: str) -> Path | None:
        """Return where the working tree has a package's file, or would have it."""
        folder = self._branch.folders.get(package)
        if not folder or not name:
            return None
        # v2 starts the paths of a package at the root project.
        is_from_root = package != self._branch.name and self._pair.writers[1].family == "v2"
        if is_from_root:
            from_root = real_path(self._branch.project / name)
            if from_root.is_relative_to(folder):
                return from_root
        return real_path(folder / name)

    def _has_changed_file(self, entry: RawEntry) -> bool:
        file = self._find_file(text(entry.get("package_name")), own_file_of(entry))
        return file is not None and self._branch.has_changed(file)

    @cached_property
    def _changed_files(self) -> list[Path]:
        return [file for files in self._branch.changed_files.values() for file in files]

    @cached_property
    def _removed_file_names(self) -> set[str]:
        return {file.name for file in self._changed_files if not file.exists()}

    def _list_test_uses(self, test: RawEntry) -> tuple[set[str], set[str]]:
        """Return the items of the properties files that may define a generic test, at the base and now."""
        macro, column = text(at(test, ("test_metadata", "name"))), text(test.get("column_name"))
        old, new = self._yaml.find_entries(find_tested_node(test))
        return set(list_tests(old, macro, column)), set(list_tests(new, macro, column))


def _is_manifest_of_tree(pair: Pair, branch: BranchEdits, changes: Mapping[str, Change]) -> bool:
    """Return False if a changed model shows that the local manifest is not this working tree's, of which git tells."""
    if pair.macros.root != branch.name:
        return False
    edited = (key for key, change in changes.items() if change.may_be_edit)
    models = [key for key in edited if kind_of(key) == "model" and package_of(key) == branch.name]
    parsed_files = set()
    for model in (pair.local.entry(key) for key in models if key in pair.local.nodes):
        parsed_files.add(own_file_of(model))
        if not _may_be_code_of(model, read_text(branch.project / own_file_of(model))):
            return False
    if (branch.project / ".dbtignore").exists():
        return True
    # A model that gains versions keeps its file under another id.
    gone = (key for key in models if key not in pair.local.nodes and not pair.local.disabled_entry(key))
    unparsed_files = {own_file_of(pair.state.entry(key)) for key in gone} - parsed_files
    return not any(read_text(branch.project / file).strip() for file in unparsed_files)


def _may_be_code_of(model: RawEntry, written: str) -> bool:
    code = model["raw_code"].removeprefix(BOM)
    return bool(code == PLACEHOLDER or code.split() == written.split())


def _read_part(properties: Entry, entry: RawEntry, path: tuple[str, ...]) -> object:
    """Return the part of a node's properties that sets the field at this path of its entry."""
    if test := text(at(entry, ("test_metadata", "name"))):
        column = text(entry.get("column_name"))
        return list_tests(properties, test, column), read_column(properties, column)
    if path[:1] == ("columns",) and len(path) > 1:
        return read_column(properties, path[1])
    subject = subject_of(path) if path else ""
    if subject == "latest_version":
        return properties.get(subject), properties.get(ALL_VERSIONS)
    if subject in _PLACE_SUBJECTS:
        return [read_key(properties, key) for key in (*_PLACE_SUBJECTS, "quoting")]
    if path[:2] == ("contract", "checksum"):
        return properties
    # The fields of an exposure, a metric or the like do not follow the keys of its YAML.
    if entry.get("resource_type") not in (*RELATION_KINDS, "source") or subject in _WHOLE_CONFIG:
        return without_keys(properties, ("columns", *TEST_KEYS))
    return read_key(properties, _KEY_OF_SUBJECT.get(subject, subject))


def _has_version(properties: Entry, model: RawEntry) -> bool:
    """Return True if a model's properties allow for its version, or for its having none."""
    if model.get("version") is None:
        return ALL_VERSIONS not in properties
    return bool(properties.get("versions"))


def _read_arguments(code: str, key: str, entry: RawEntry) -> list[list[str]] | None:
    """Return the words of each value that `config()` calls give to a key, or None unless all are written out."""
    values = []
    for call in find_config_calls(code, is_python=entry.get("language") == "python"):
        if call.unpacked:
            return None
        arguments = call.keywords | call.mapped
        for spelling in arguments.keys() & CONFIG_SPELLINGS.get(key, (key,)):
            words = words_of(arguments[spelling])
            if not call.certain or not is_literal(words):
                return None
            values.append(words)
    return values
