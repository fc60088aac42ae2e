"""Check a dbt manifest.json without dbt or a warehouse. The names in `__all__` are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["Break", "Change", "CheckOutcome", "DiffOutcome", "Finding", "GuardError", "ManifestResult", "Reason"]
__all__ += ["Source", "check", "diff"]

if TYPE_CHECKING:
    from manifest_guard.checking.results import ManifestResult
    from manifest_guard.compare.results import Break, Change, Reason
    from manifest_guard.errors import GuardError
    from manifest_guard.findings import Finding, Source
    from manifest_guard.gate.check import CheckOutcome, check
    from manifest_guard.gate.diff import DiffOutcome, diff
else:
    # Each name is imported on first use, so that an Airflow DAG file or `--help` pays for nothing more.
    _HOMES = {
        "Break": "compare.results",
        "Change": "compare.results",
        "CheckOutcome": "gate.check",
        "DiffOutcome": "gate.diff",
        "Finding": "findings",
        "GuardError": "errors",
        "ManifestResult": "checking.results",
        "Reason": "compare.results",
        "Source": "findings",
        "check": "gate.check",
        "diff": "gate.diff",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
