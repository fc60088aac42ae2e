"""Check a dbt manifest.json without dbt or a warehouse. The names in `__all__` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Break",
    "Change",
    "CheckOutcome",
    "DiffOutcome",
    "Finding",
    "GuardError",
    "ManifestResult",
    "Reason",
    "Source",
    "check",
    "diff",
]

if TYPE_CHECKING:
    from manifest_guard.commands.check.run import check
    from manifest_guard.commands.diff.run import diff
    from manifest_guard.errors import GuardError
    from manifest_guard.findings import Finding, Source
    from manifest_guard.results.changes import Break, Change, Reason
    from manifest_guard.results.check import CheckOutcome, ManifestResult
    from manifest_guard.results.diff import DiffOutcome
else:
    # Each name is imported on first use, so that an Airflow DAG file or `--help` pays for nothing more.
    _MODULE_BY_NAME = {
        "check": "commands.check.run",
        "diff": "commands.diff.run",
        "GuardError": "errors",
        "Finding": "findings",
        "Source": "findings",
        "CheckOutcome": "results.check",
        "ManifestResult": "results.check",
        "Break": "results.changes",
        "Change": "results.changes",
        "Reason": "results.changes",
        "DiffOutcome": "results.diff",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_MODULE_BY_NAME]
