"""The part of a `diff` that `--base` adds: asking git, and with no state having dbt parse the two sides."""

import json
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from manifest_guard.branch.base import find_base
from manifest_guard.branch.dbt import Dbt
from manifest_guard.branch.edits import BranchEdits
from manifest_guard.branch.parsing import Parser, ShowStep
from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.ownership import is_all_in_branch
from manifest_guard.commands.diff.inputs import Compared
from manifest_guard.commands.diff.options import DiffOptions
from manifest_guard.commands.opening import read_metadata
from manifest_guard.config.targets import PathLike, Target
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.reading import ManifestFile
from manifest_guard.project.paths import MANIFEST_FILE, is_own_target

Compare = Callable[[PathLike, str], Compared]
"""Compares the local manifest at a path with the state in a folder."""


def open_branch(ref: str, project: Path | None, stack: ExitStack) -> BranchEdits:
    """Return what the working tree has changed since it left a ref. The result can be used until `stack` closes."""
    if project is None:
        raise GuardError("--base needs the dbt project, and there is none here. Run diff in it, or add --project-dir.")
    project = real_path(project)
    return BranchEdits(find_base(project, ref), project, _make_scratch(stack))


def compare_with_parsed_base(
    branch: BranchEdits, options: DiffOptions, target: Target, compare: Compare, stack: ExitStack, show_step: ShowStep
) -> Compared:
    """Compare the local manifest with one of the base, having dbt parse whichever of the two is not at hand."""
    dbt = Dbt(options.dbt, branch.project, _list_dbt_options(options, target))
    parser = Parser(branch.base, branch.project, dbt, _make_scratch(stack), show_step)

    def compare_with_base(local: PathLike, base: Path) -> Compared:
        branch.parsed_base = base
        return compare(local, str(base))

    manifest = Path(target.list_manifest_paths()[0])
    file = manifest if manifest.name == MANIFEST_FILE else manifest / MANIFEST_FILE
    if target.manifests and not is_own_target(file, branch.project):  # Any other manifest may be old on purpose.
        if not manifest.exists() and str(manifest) != "-":
            raise GuardError(f"no manifest at {manifest}. Leave it out, and dbt will parse the project.")
        return compare_with_base(target.manifests[0], *parser.get(parser.base))

    if not parser.find_parsed(parser.local) and parser.is_fresh(file) and _holds_the_branch(file, branch):
        [base] = parser.get(parser.base)
        if _read_writer(base / MANIFEST_FILE) == _read_writer(file):
            compared = compare_with_base(file, base)
            if compared.comparison and not _seems_parsed_otherwise(compared.comparison):
                return compared

    base, local = parser.get(parser.base, parser.local)
    # A script that starts dbt stays the same when the dbt behind it is upgraded, so the cache may have missed that.
    if _read_writer(base / MANIFEST_FILE) != _read_writer(local / MANIFEST_FILE):
        parser.forget_cached()
        base, local = parser.get(parser.base, parser.local)
    return compare_with_base(local, base)


def _make_scratch(stack: ExitStack) -> Path:
    return real_path(stack.enter_context(tempfile.TemporaryDirectory(prefix="manifest-guard-")))


def _list_dbt_options(options: DiffOptions, target: Target) -> list[str]:
    """Return dbt's options for the target and the vars that `diff` was given."""
    settings = target.settings
    words = []
    if settings.target:
        words.append(f"--target={settings.target}")
    if isinstance(options.vars, str) and settings.vars:
        words.append(f"--vars={options.vars}")
    elif settings.vars:
        words.append(f"--vars={json.dumps(settings.vars, default=str)}")
    return words


def _read_metadata(file: Path) -> Mapping[str, Any]:
    return read_metadata(ManifestFile(file, file.name))


def _holds_the_branch(manifest: Path, branch: BranchEdits) -> bool:
    """Return True if dbt wrote a manifest after the branch's last edit. Its file may be a later copy."""
    written_at = parse_time(_read_metadata(manifest).get("generated_at"))
    if written_at is None:
        return False
    for file in set().union(*branch.changed_files.values()):
        # A file that is gone has changed the time of its nearest folder.
        nearest = next(path for path in (file, *file.parents) if path.exists())
        if nearest.stat().st_mtime > written_at.timestamp():
            return False
    return True


def _read_writer(file: Path) -> tuple[object, ...]:
    """Return the dbt version, the adapter and the project that a manifest names."""
    metadata = _read_metadata(file)
    return tuple(metadata.get(key) for key in ("dbt_version", "adapter_type", "project_name"))


def _seems_parsed_otherwise(comparison: Comparison) -> bool:
    """Return True if the local manifest may have had other settings than the base, and that may matter."""
    pair, edited_vars = comparison.pair, comparison.variables.edited
    # `--vars` that dbt was given would hide the edit to a var, and leave no difference to explain.
    if pair.is_retargeted or edited_vars.list_reasons(pair.macros.root):
        return True
    return not is_all_in_branch(pair, edited_vars, comparison.change_by_id)
