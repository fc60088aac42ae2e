"""`diff` as the arguments of dbt's `--select`."""

from manifest_guard.results.diff import DiffResult


def diff_selector(result: DiffResult) -> str:
    return " ".join(result._details.selection) + "\n"
