"""The bounds on what one node's template may do. docs/limits.md states them for users.

Steps and sizes are counted, so they stop a template at the same point on every machine. Time and memory are enforced by
`worker.py`, for what no count can see, such as a regular expression that backtracks.
"""

from typing import Any

MOST_STEPS = 500_000
"""A step is a call, an operation or a turn of a loop. All the passes through one node share these."""
LONGEST_TEXT = 2_000_000
MOST_ITEMS = 200_000
MOST_BITS = 10_000
"""Python refuses to write a number that is much longer."""
DEEPEST_CALL = 60
LONGEST_TEMPLATE = 300_000
MOST_SECONDS = 5
MOST_BYTES = 1 << 30
LARGEST_ESTIMATE = 10 * LONGEST_TEXT
"""An estimate of a result's size may be far too high, so it gets more room than the result itself."""

# Making a value costs steps too, so that the steps also bound the memory that all values take together.
_CHARACTERS_PER_STEP = 200
_ITEMS_PER_STEP = 4


class LimitError(Exception):
    """A template has passed a limit. The message is a phrase that says which."""


class Budget:
    """The steps that are left to one node."""

    def __init__(self) -> None:
        self._steps_left = MOST_STEPS

    def spend(self, steps: int) -> None:
        """Take some steps, and raise LimitError once there are none left."""
        self._steps_left -= steps
        if self._steps_left < 0:
            raise LimitError(f"its Jinja takes more than {MOST_STEPS:,} steps")

    def pay_for_text(self, length: int) -> None:
        """Take the steps for a text of this length, or raise LimitError if it is too long."""
        if length > LONGEST_TEXT:
            raise _make_size_error()
        self.spend(length // _CHARACTERS_PER_STEP)

    def pay_for_items(self, count: int) -> None:
        """Take the steps for a list of this many items, or raise LimitError if it is too long."""
        if count > MOST_ITEMS:
            raise _make_size_error()
        self.spend(count // _ITEMS_PER_STEP)

    def pay_for(self, value: Any) -> None:
        """Take the steps for a value that has just been made, without those for what it holds."""
        if isinstance(value, str):
            self.pay_for_text(len(value))
        elif isinstance(value, int):
            if value.bit_length() > MOST_BITS:
                raise _make_size_error()
            self.pay_for_text(value.bit_length() // 8)
        elif isinstance(value, list | tuple | dict | set | range):
            self.pay_for_items(len(value[: MOST_ITEMS + 1] if isinstance(value, range) else value))


def require_room(estimate: int) -> None:
    """Raise LimitError if a value of this estimated size must not even be made."""
    if estimate > LARGEST_ESTIMATE:
        raise _make_size_error()


def _make_size_error() -> LimitError:
    sizes = f"{LONGEST_TEXT:,} characters, {MOST_ITEMS:,} items or {MOST_BITS:,} bits"
    return LimitError(f"its Jinja makes a value of more than {sizes}")
