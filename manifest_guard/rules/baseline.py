"""The rules about exceptions that a team no longer needs: entries of the baseline, and `[[ignore]]` entries."""

from manifest_guard.findings import Rule

BASELINE_OUTDATED = Rule(
    "baseline-outdated",
    "note",
    "The baseline accepts findings that no longer occur",
    "The baseline is the file of warnings that your team has accepted. Some of them have since been fixed, or their "
    "nodes were removed. While they stay in the file, the same problem can come back without being reported. Run "
    "`manifest-guard check --write-baseline` and commit the smaller file.",
)
IGNORE_UNUSED = Rule(
    "ignore-unused",
    "note",
    "An accepted breaking change is no longer in the diff",
    "An `[[ignore]]` entry in the configuration accepts a breaking change that the state manifest now includes, so the "
    "entry is no longer needed. Left in place, it would let the next breaking change to that model through. Remove the "
    "entry.",
)
