"""What a dbt command is told to select."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

# No package's name can hold a hyphen. With no --select at all, dbt would build everything.
NOTHING = "package:nothing-to-build"


class Arguments(NamedTuple):
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()
    selector: str | None = None
    indirect_selection: str | None = None

    def words(self) -> list[str]:
        words = ["--selector", self.selector] if self.selector else []
        if self.select:
            words += ["--select", *self.select]
        if self.exclude:
            words += ["--exclude", *self.exclude]
        if self.indirect_selection:
            words += ["--indirect-selection", self.indirect_selection]
        return words

    def quoted(self) -> str:
        """For a command that someone will paste into a shell."""
        return shlex.join(self.words())

    def length(self) -> int:
        return sum(len(word.encode()) + 1 for word in self.words())
