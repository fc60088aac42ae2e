"""`diff` as the arguments of dbt's `--select`."""

from manifest_guard.compare.results import DiffResult


def diff_selector(result: DiffResult) -> str:
    return " ".join(result._details.selection) + "\n"
