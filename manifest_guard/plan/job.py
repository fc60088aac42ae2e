"""What a CI job selects: its own options, and what dbt takes from the project beside them."""

from collections.abc import Collection, Mapping, Sequence

from manifest_guard.engines.selectors import INDIRECT_MODES
from manifest_guard.errors import GuardError
from manifest_guard.manifest.entry import items, mapping, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.project.discovery import read_mapping
from manifest_guard.project.invocation import Invocation
from manifest_guard.selection.evaluation import SelectionContext
from manifest_guard.selection.graph import ProjectFolders
from manifest_guard.selection.syntax import Arguments
from manifest_guard.words import join_words

MODIFIED_AND_BELOW = "state:modified+"


def job_arguments(
    select: Sequence[str] | str = (),
    exclude: Sequence[str] | str = (),
    selector: str | None = None,
    indirect_selection: str | None = None,
) -> Arguments:
    """Return the job's own selection, which is `state:modified+` unless it says otherwise.

    This never fails, since these arguments are what dbt gets when `diff` has no answer.
    """
    selected = _split_terms(select)
    if not selected and not selector:
        selected = [MODIFIED_AND_BELOW]
    mode = indirect_selection.lower() if indirect_selection else None
    return Arguments(selected, _split_terms(exclude), selector or None, mode)


def check_mode(job: Arguments) -> None:
    """Raise GuardError if the job names a mode of indirect selection that dbt does not have."""
    if job.indirect_selection not in (None, *INDIRECT_MODES):
        raise GuardError(f"indirect selection takes {join_words(INDIRECT_MODES, 'or')}, not {job.indirect_selection!r}")


def read_selection_context(
    job: Arguments, invocation: Invocation, manifest: ManifestIndex, states: Mapping[str, Collection[str]]
) -> SelectionContext:
    """Gather what dbt knows beside the job's arguments. The project's files count only if they are this manifest's."""
    is_own_project = invocation.project.get("name") == manifest.metadata.get("project_name")

    selectors = {}
    if job.selector or any("selector:" in term.lower() for term in (*job.select, *job.exclude)):
        selectors = {name: mapping(selector).get("definition") for name, selector in manifest.selectors.items()}
        if is_own_project:
            selectors = _update_from_selectors_file(selectors, invocation)

    folders = read_project_folders(invocation, manifest.metadata)
    return SelectionContext(states, selectors, _read_mode(invocation, is_own_project), folders)


def read_project_folders(invocation: Invocation | None, metadata: Mapping[str, object]) -> ProjectFolders:
    """Return where the project and its packages lie, or dbt's defaults if the manifest's project is not at hand."""
    folders = ProjectFolders()
    if not invocation or invocation.project.get("name") != metadata.get("project_name"):
        return folders
    packages = text(invocation.project.get("packages-install-path")) or folders.packages
    return ProjectFolders(invocation.project_dir, packages)


def _split_terms(values: Sequence[str] | str) -> list[str]:
    """Return one term for each word, so that none holds the line break that parts arguments in `--format args`."""
    if isinstance(values, str):
        return values.split()
    return [term for value in values for term in value.split()]


def _read_mode(invocation: Invocation, is_own_project: bool) -> str | None:
    """Return the mode of indirect selection that a variable or the project's `flags:` gives the job, if any."""
    for given in invocation.find_given_values("indirect_selection"):
        if given.variable or is_own_project:
            mode = str(given.value).lower()
            return mode if mode in INDIRECT_MODES else None
    return None


def _update_from_selectors_file(in_manifest: Mapping[str, object], invocation: Invocation) -> dict[str, object]:
    """Return the named selectors as selectors.yml defines them. One that holds Jinja stays as dbt rendered it."""
    definitions = dict(in_manifest)
    written = read_mapping(invocation.project_dir / "selectors.yml")
    for selector in map(mapping, items(written.get("selectors"))):
        name = str(selector.get("name"))
        definition = selector.get("definition")
        if _holds_jinja(definition):
            definitions.setdefault(name, None)
        else:
            definitions[name] = definition
    return definitions


def _holds_jinja(definition: object) -> bool:
    pending = [definition]
    seen = set()  # YAML anchors can form a loop.
    while pending:
        part = pending.pop()
        if isinstance(part, str) and ("{{" in part or "{%" in part):
            return True
        if id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, dict):
            pending += part.values()
        elif isinstance(part, list):
            pending += part
    return False
