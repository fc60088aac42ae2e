"""What `check` and `diff` return."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from manifest_guard.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What the configuration made of a result."""

    failures: Sequence[Finding] = field(default=(), repr=False)
    """The findings that fail the run: errors, and under `strict` warnings too."""
    ignored: int = 0

    @property
    def ok(self) -> bool:
        return not self.failures
