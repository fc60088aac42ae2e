"""Saying why there is no state where dbt will look, and where one is."""

import os
from collections.abc import Collection, Iterable, Mapping
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path
from typing import Any

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import writer_version
from manifest_guard.errors import GuardError
from manifest_guard.files import real_path
from manifest_guard.findings import Finding
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.manifest.reading import MalformedManifest, ManifestFile
from manifest_guard.project.invocation import MANIFEST_FILE, Invocation, display_path, holds_manifest, names_a_file
from manifest_guard.rules.state import STATE_IS_TARGET, STATE_MISSING

_NEIGHBOURS_TRIED = 2000
_CONSEQUENCES = {
    "v1": "dbt v1 will stop.",
    "v2": "Under --defer, dbt v2 will report success and resolve every ref in the current target.",
}


def describe_manifest(metadata: Mapping[str, Any]) -> str:
    """Such as "shop, dbt 1.10.23, 6 hours old"."""
    version, age = writer_version(metadata), age_of(metadata)
    parts = (metadata.get("project_name"), version and f"dbt {version}", age is not None and f"{describe_age(age)} old")
    return ", ".join(str(part) for part in parts if part) or "a manifest"


def report_missing_state(
    folder: Path, engines: Iterable[Engine], origin: str = "", hint: str = "", targets: Collection[Path] = ()
) -> Finding:
    """No manifest is in the absolute `folder`. `targets` are never offered in its place."""
    named_by = f" ({origin})" if origin else ""
    readers = [engine for engine in engines if engine.family in _CONSEQUENCES]
    lines = [sentence for family, sentence in _CONSEQUENCES.items() if any(e.family == family for e in readers)]
    if names_a_file(folder):
        message = f"the state {folder}{named_by} names a file, and dbt wants a folder that holds {MANIFEST_FILE}"
        hint = (
            f"Pass {display_path(folder.parent)}."
            if folder.name == MANIFEST_FILE
            else f"Copy it to DIR/{MANIFEST_FILE}."
        )
    else:
        message = f"no {MANIFEST_FILE} in {folder}{named_by}"
        hint = hint or _near_miss(folder, targets)
    return STATE_MISSING.finding(message, "\n".join([*lines, hint]), engines=[engine.name for engine in readers])


def report_state_is_target(folder: Path) -> Finding:
    return STATE_IS_TARGET.finding(
        f"the state in {folder} is the local manifest itself",
        "dbt overwrites it as it parses, so nothing is modified and nothing defers. Keep the state in another folder.",
    )


def suggest_other_folder(invocation: Invocation, typed: str) -> str:
    """Where the relative path `typed` finds a manifest from the other family's starting point, if it does."""
    other = (Path.cwd() if invocation.is_v1 else invocation.project_dir) / typed
    if not holds_manifest(other):
        return ""
    start = "the project on v1" if invocation.is_v1 else "the working folder on v2"
    return f"A relative path starts from {start}. Pass {real_path(other)}, which has a manifest."


def _near_miss(folder: Path, targets: Collection[Path]) -> str:
    if os.path.isfile(folder / f"{MANIFEST_FILE}.gz"):  # noqa: PTH113
        return f"It holds {MANIFEST_FILE}.gz, which dbt does not read. Unpack it."
    inside = [each for each in _folders_in(folder) if holds_manifest(each)]
    beside = [each for each in _folders_in(folder.parent) if holds_manifest(each)]
    candidates = [each for each in inside or beside if real_path(each) not in map(real_path, targets)]
    if not candidates:
        return "Download the production manifest there first; `manifest-guard fetch` can."
    best = max(candidates, key=lambda each: SequenceMatcher(None, each.name, folder.name).ratio())
    try:
        holding = f" It holds {describe_manifest(ManifestFile(best / MANIFEST_FILE, best.name).metadata)}."
    except (MalformedManifest, GuardError):
        holding = ""
    return f"Did you mean {display_path(best)}?{holding}"


def _folders_in(folder: Path) -> list[Path]:
    try:
        return sorted(islice(folder.iterdir(), _NEIGHBOURS_TRIED))
    except OSError:
        return []
