"""The nodes with a file whose content no manifest holds, so that only git shows an edit to it."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from manifest_guard.changes.causes.seeds import is_known_by_path
from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import RawEntry, items, mapping, package_of, text
from manifest_guard.results.changes import Cause, Reason

if TYPE_CHECKING:
    from manifest_guard.branch.edits import BranchEdits

_LARGE_SEED = Cause("large-seed", "its file changed, which dbt does not see in a seed over 1 MiB")
_FIXTURE = Cause("fixture-file", "a fixture's file changed, which dbt v2 does not see")


class EditedFiles(NamedTuple):
    """What git shows of the large seeds and the fixture files."""

    reasons: dict[str, Reason]
    """A reason for each node of which the branch has edited such a file."""
    uncompared_seeds: list[str]
    """The seeds over dbt's size limit of which git shows nothing."""


def find_edited_files(pair: Pair) -> EditedFiles:
    """Go through the seeds and the unit tests that both manifests have."""
    found = EditedFiles({}, [])
    branch = pair.branch
    for unique_id, node in pair.local.nodes.items():
        if unique_id not in pair.state.nodes:
            continue
        if node.type == "seed" and is_known_by_path(seed := pair.local.entry(unique_id)):
            file = pair.files.find_path(seed) if branch else None
            if not branch or not file or branch.is_reinstalled(package_of(unique_id)):
                found.uncompared_seeds.append(unique_id)
            elif branch.has_changed(file) and seed["checksum"] == pair.state.entry(unique_id).get("checksum"):
                found.reasons[unique_id] = Reason(None, ("checksum",), cause=_LARGE_SEED)
        hides_rows = node.type == "unit_test" and pair.writers[1].family == "v2"  # v1 reads them into the manifest.
        if hides_rows and branch and has_edited_fixture(branch, pair.local.entry(unique_id)):
            found.reasons[unique_id] = Reason(None, ("given",), cause=_FIXTURE)
    return found


def has_edited_fixture(branch: "BranchEdits", unit_test: RawEntry) -> bool:
    """Return True if the branch has edited the file of one of a unit test's fixtures."""
    fixtures = [*items(unit_test.get("given")), unit_test.get("expect")]
    # v1 keeps a fixture's name, and v2 its path.
    names = {Path(text(mapping(fixture).get("fixture"))).stem for fixture in fixtures}
    files = branch.changed_files.get(text(unit_test.get("package_name")), ())
    return any(file.stem in names and "fixtures" in file.parts for file in files)
