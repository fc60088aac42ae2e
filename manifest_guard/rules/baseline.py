"""The rules about exceptions that a team no longer needs: entries of the baseline, and `[[ignore]]` entries."""

from manifest_guard.findings import Rule

BASELINE_OUTDATED = Rule(
    "baseline-outdated",
    "note",
    "The baseline accepts findings that are gone",
    "They were fixed, or their nodes were removed. While they stay in the file, the same fault can come back "
    "unreported. Run `manifest-guard check --write-baseline` and commit the smaller file.",
)
IGNORE_UNUSED = Rule(
    "ignore-unused",
    "note",
    "An accepted breaking change is no longer in the diff",
    "The change has reached the state, so its `[[ignore]]` entry has done its job. Left in place, it would let the "
    "next breaking change to that model through. Remove the entry.",
)
