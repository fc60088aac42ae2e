"""The values that `check` and `diff` return. docs/python-api.md says which of their attributes are public."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from manifest_guard.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What `check` and `diff` share: whether the run passed, once the configuration was applied."""

    failures: Sequence[Finding] = field(default=(), repr=False)
    """The findings that fail the run: errors, and under `strict` warnings too."""
    ignored: int = 0

    @property
    def ok(self) -> bool:
        """Whether the run passed, so that the command would exit with 0."""
        return not self.failures
