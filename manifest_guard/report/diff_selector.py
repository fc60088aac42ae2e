"""`diff` as the arguments of dbt's `--select`."""

from manifest_guard.compare.results import DiffResult

# Without a selection dbt would run everything, so a selector that matches nothing stands in.
_NOTHING = "fqn:manifest_guard.selects.nothing"


def diff_selector(result: DiffResult) -> str:
    return " ".join(result._details.selection or [_NOTHING]) + "\n"
