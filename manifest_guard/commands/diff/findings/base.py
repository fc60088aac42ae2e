"""The findings on a base that may not show what the user means it to."""

from collections.abc import Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.packages import list_uninstalled_packages
from manifest_guard.findings import Finding
from manifest_guard.rules.changes import BASE_LIMITED
from manifest_guard.words import join_some


def report_base_limits(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if the ref lags behind its remote, or if the installed packages may lag behind the branch."""
    branch = comparison.pair.branch
    if not branch:
        return
    base = branch.base
    if base.newer_upstream:
        message = f"{base.ref} is behind {base.newer_upstream}, so others' work may be taken for yours"
        yield BASE_LIMITED.finding(message, f"Use --base {base.newer_upstream}.")
    if packages := list_uninstalled_packages(comparison.pair, comparison.changes):
        message = f"the branch asks for another version of {join_some(packages)}, but what is installed is the base's"
        yield BASE_LIMITED.finding(message, "Run `dbt deps`.")
