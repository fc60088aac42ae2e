"""The findings for a state that is not where dbt will look, with a guess at the folder that was meant."""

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
from manifest_guard.project.invocation import Invocation
from manifest_guard.project.paths import MANIFEST_FILE, holds_manifest, names_a_file, shorten_path
from manifest_guard.results.sentences import as_command, say
from manifest_guard.rules.state import STATE_IS_TARGET, STATE_MISSING

# The search for the folder that was meant looks at no more than this many items of a folder.
_MAX_FOLDER_ITEMS = 2000
# What each family of engines does when the state is missing.
_CONSEQUENCES = {
    "v1": "dbt v1 will stop.",
    "v2": "Under --defer, dbt v2 will report success and resolve every ref in the current target.",
}


def report_missing_state(
    folder: Path, engines: Iterable[Engine], origin: str = "", hint: str = "", targets: Collection[Path] = ()
) -> Finding:
    """Return the finding that the absolute path `folder` holds no manifest, with what the engines will then do.

    `origin` is the option or variable that named the folder. Without a `hint`, a folder nearby that has a manifest is
    suggested, but never one of `targets`, the folders that dbt itself writes to.
    """
    where = f"{folder} ({origin})" if origin else str(folder)
    if names_a_file(folder):
        message = f"the state {where} names a file, and dbt wants a folder that holds {MANIFEST_FILE}"
        if folder.name == MANIFEST_FILE:
            hint = f"Pass {shorten_path(folder.parent)}."
        else:
            hint = f"Copy it to DIR/{MANIFEST_FILE}."
    else:
        message = f"no {MANIFEST_FILE} in {where}"
        hint = hint or _advise_on_missing_manifest(folder, targets)

    dbt_engines = [engine for engine in engines if engine.family in _CONSEQUENCES]
    families = {engine.family for engine in dbt_engines}
    consequences = [sentence for family, sentence in _CONSEQUENCES.items() if family in families]
    help = [*consequences, hint]
    return STATE_MISSING.finding(message, help, engines=[engine.name for engine in dbt_engines], names_manifest=True)


def report_state_is_target(folder: Path) -> Finding:
    """Return the finding that the state in `folder` is the very file that this run writes."""
    return STATE_IS_TARGET.finding(
        f"the state in {folder} is the local manifest itself",
        "dbt overwrites it as it parses, so nothing is modified and nothing defers. Keep the state in another folder.",
        names_manifest=True,
    )


def suggest_other_folder(invocation: Invocation, relative_path: str) -> str:
    """Return a hint if the path leads to a manifest from where the other family of engines starts it, or else nothing.

    dbt v1 starts a relative path from the project, and v2 from the working folder.
    """
    if invocation.is_v1:
        own_start = "the project on v1"
        other_folder = Path.cwd() / relative_path
    else:
        own_start = "the working folder on v2"
        other_folder = invocation.project_dir / relative_path
    if not holds_manifest(other_folder):
        return ""
    return f"A relative path starts from {own_start}. Pass {real_path(other_folder)}, which has a manifest."


def describe_manifest(metadata: Mapping[str, Any]) -> str:
    """Return what is known of a manifest's project, writer and age, such as "shop, dbt 1.10.23, 6 hours old"."""
    parts = []
    if project_name := metadata.get("project_name"):
        parts.append(str(project_name))
    if version := writer_version(metadata):
        parts.append(f"dbt {version}")
    age = age_of(metadata)
    if age is not None:
        parts.append(f"{describe_age(age)} old")
    return ", ".join(parts) or "a manifest"


def _advise_on_missing_manifest(folder: Path, targets: Collection[Path]) -> str:
    """Return the likeliest cure: to unpack the manifest, to name a folder nearby, or to download one."""
    if os.path.isfile(folder / f"{MANIFEST_FILE}.gz"):  # noqa: PTH113  (Path.is_file raises for a closed folder.)
        return f"It holds {MANIFEST_FILE}.gz, which dbt does not read. Unpack it."
    nearby = _find_manifest_folders(folder) or _find_manifest_folders(folder.parent)
    candidates = [candidate for candidate in nearby if real_path(candidate) not in map(real_path, targets)]
    if not candidates:
        return say("Download the production manifest there first; {} can.", as_command("manifest-guard fetch"))

    closest = max(candidates, key=lambda candidate: SequenceMatcher(None, candidate.name, folder.name).ratio())
    question = f"Did you mean {shorten_path(closest)}?"
    try:
        metadata = ManifestFile(closest / MANIFEST_FILE, closest.name).metadata
    except (MalformedManifest, GuardError):
        return question
    return f"{question} It holds {describe_manifest(metadata)}."


def _find_manifest_folders(parent: Path) -> list[Path]:
    """Return the folders directly inside `parent` that hold a manifest. Of a huge folder, only the start is read."""
    try:
        children = sorted(islice(parent.iterdir(), _MAX_FOLDER_ITEMS))
    except OSError:
        return []
    return [child for child in children if holds_manifest(child)]
