"""What a job selects: its options, and what dbt takes from the project."""

from collections.abc import Iterator, Mapping, Sequence

from manifest_guard.engines.selectors import INDIRECT_MODES
from manifest_guard.errors import GuardError
from manifest_guard.manifest.entry import items, mapping, text
from manifest_guard.project.discovery import read_mapping
from manifest_guard.project.invocation import Invocation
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
    """The job's own selection. It never fails, since its `words()` are what dbt gets when `diff` has no answer."""
    selected, excluded = _terms(select), _terms(exclude)
    if not selected and not selector:
        selected = [MODIFIED_AND_BELOW]
    return Arguments(selected, excluded, selector or None, indirect_selection.lower() if indirect_selection else None)


def _terms(values: Sequence[str] | str) -> list[str]:
    """One term a word, so that no value holds the line break that parts arguments in `--format args`."""
    return [term for value in ([values] if isinstance(values, str) else values) for term in value.split()]


def check_mode(job: Arguments) -> None:
    if job.indirect_selection not in (None, *INDIRECT_MODES):
        raise GuardError(f"indirect selection takes {join_words(INDIRECT_MODES, 'or')}, not {job.indirect_selection!r}")


def configured_mode(invocation: Invocation, is_own_project: bool) -> str | None:
    """The indirect selection that a variable or the project's `flags:` gives the job."""
    given = [each for each in invocation.given("indirect_selection") if each.is_variable or is_own_project]
    mode = str(given[0].value).lower() if given else None
    return mode if mode in INDIRECT_MODES else None


def project_folders(invocation: Invocation | None) -> ProjectFolders:
    if invocation is None:
        return ProjectFolders()
    folders = ProjectFolders(invocation.project_dir)
    return folders._replace(packages=text(invocation.project.get("packages-install-path")) or folders.packages)


def selector_definitions(invocation: Invocation | None, in_manifest: Mapping[str, object]) -> dict[str, object]:
    """From selectors.yml. Where that holds Jinja or is not at hand, as dbt rendered it into the manifest."""
    definitions = {name: mapping(selector).get("definition") for name, selector in in_manifest.items()}
    written = read_mapping(invocation.project_dir / "selectors.yml") if invocation else {}
    for selector in map(mapping, items(written.get("selectors"))):
        name, definition = str(selector.get("name")), selector.get("definition")
        if not any("{{" in each or "{%" in each for each in _texts(definition)):
            definitions[name] = definition
        elif name not in definitions:
            definitions[name] = None
    return definitions


def _texts(definition: object) -> Iterator[str]:
    pending, seen = [definition], set()
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            yield part
        elif isinstance(part, dict | list) and id(part) not in seen:  # YAML anchors can form a loop.
            seen.add(id(part))
            pending += part.values() if isinstance(part, dict) else part
