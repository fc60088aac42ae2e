"""The finding on a join that an edit has moved off a unique key."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from manifest_guard.engines.comparison.values import squeeze_spaces
from manifest_guard.findings import Finding
from manifest_guard.impact.assessment import Assessment
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.results.sentences import as_code, as_node, list_code, say, with_plain_text
from manifest_guard.rules.changes import JOIN_MAY_FAN_OUT

_MOST_NAMED_COLUMNS = 8


def report_lost_join_keys(assessment: Assessment, local: ManifestIndex) -> Iterator[Finding]:
    """Yield a finding for each join that may now multiply rows, with its old key and its new one."""
    for join in assessment.lost_join_keys:
        message = say(
            "a join in {} may multiply rows: it matches {} on {}, and no longer on the unique key {}",
            as_node(join.unique_id),
            as_node(join.parent),
            _describe_key(join.new_key),
            _describe_key(join.old_key),
        )
        finding = JOIN_MAY_FAN_OUT.finding(
            with_plain_text(message, squeeze_spaces(message)),
            "Join on the whole key. If the new one is unique too, give it a test.",
            occurrences=local.occurrences([join.unique_id]),
            named_nodes=[join.unique_id],
        )
        yield replace(finding, source=join.source)


def _describe_key(columns: Sequence[str]) -> str:
    """Return a key as `id`, or as `(region, year)`."""
    if len(columns) > 1:
        return say("({})", list_code(columns, _MOST_NAMED_COLUMNS))
    return as_code(columns[0]) if columns else "no plain column"
