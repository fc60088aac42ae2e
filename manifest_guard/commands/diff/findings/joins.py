"""The finding on a join that an edit has moved off a unique key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from manifest_guard.engines.comparison.values import squeeze_spaces
from manifest_guard.findings import Finding
from manifest_guard.impact.assessment import Assessment
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.rules.changes import JOIN_MAY_FAN_OUT
from manifest_guard.words import join_some, short_name

_MOST_NAMED_COLUMNS = 8


def report_lost_join_keys(assessment: Assessment, local: ManifestIndex) -> Iterator[Finding]:
    """Yield a finding for each join that may now multiply rows, with its old key and its new one."""
    for join in assessment.lost_join_keys:
        model, parent = short_name(join.unique_id), short_name(join.parent)
        message = (
            f"a join in {model} may multiply rows: it matches {parent} on {_describe_key(join.new_key)}, "
            f"and no longer on the unique key {_describe_key(join.old_key)}"
        )
        finding = JOIN_MAY_FAN_OUT.finding(
            squeeze_spaces(message),
            "Join on the whole key. If the new one is unique too, give it a test.",
            occurrences=local.occurrences([join.unique_id]),
            named_nodes=[join.unique_id],
        )
        yield replace(finding, source=join.source)


def _describe_key(columns: Sequence[str]) -> str:
    """Return a key as `id`, or as `(region, year)`."""
    if len(columns) > 1:
        return f"({join_some(columns, _MOST_NAMED_COLUMNS)})"
    return columns[0] if columns else "no plain column"
