"""The findings on a base that may not show what the user means it to."""

from collections.abc import Iterator

from manifest_guard.changes.comparison import Comparison
from manifest_guard.changes.packages import list_uninstalled_packages
from manifest_guard.findings import Finding
from manifest_guard.results.sentences import as_code, as_command, list_code, say
from manifest_guard.rules.changes import BASE_LIMITED


def report_base_limits(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if the ref lags behind its remote, or if the installed packages may lag behind the branch."""
    branch = comparison.pair.branch
    if not branch:
        return
    base = branch.base
    if base.newer_upstream:
        message = say(
            "{} is behind {}, so others' work may be taken for yours", as_code(base.ref), as_code(base.newer_upstream)
        )
        yield BASE_LIMITED.finding(message, say("Use {}.", as_code(f"--base {base.newer_upstream}")))
    if packages := list_uninstalled_packages(comparison.pair, comparison.changes):
        message = say(
            "the branch asks for another version of {}, but what is installed is the base's", list_code(packages)
        )
        yield BASE_LIMITED.finding(message, say("Run {}.", as_command("dbt deps")))
