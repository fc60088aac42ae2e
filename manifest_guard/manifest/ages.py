"""How old a manifest is, and ages as people write them."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from typing import Any

from manifest_guard.errors import GuardError
from manifest_guard.words import count_noun

_SECONDS = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
_FRACTION = re.compile(r"\.(\d+)")


def parse_time(value: object) -> datetime | None:
    """Return the instant that an ISO timestamp names, in UTC unless it says otherwise, or None if it is not one."""
    # Python 3.10 reads neither Z nor v2's nanoseconds.
    text = _FRACTION.sub(lambda match: f".{match[1][:6]:0<6}", str(value))
    try:
        instant = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return None
    return instant if instant.tzinfo else instant.replace(tzinfo=timezone.utc)


def age_of(metadata: Mapping[str, Any]) -> timedelta | None:
    """Return how long ago a manifest was written, or None if its metadata does not say."""
    instant = parse_time(metadata.get("generated_at"))
    return max(datetime.now(timezone.utc) - instant, timedelta()) if instant else None


def describe_age(age: timedelta) -> str:
    """Return an age in its largest whole unit up to days, such as "6 hours"."""
    seconds = int(age.total_seconds())
    unit = next((unit for unit in ("day", "hour", "minute") if seconds >= _SECONDS[unit]), "second")
    return count_noun(seconds // _SECONDS[unit], unit)


def parse_age(text: str) -> timedelta:
    """Return the age that a user typed, such as `90m` or `7 days`, or raise GuardError."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    for unit, seconds in _SECONDS.items():
        if match and f"{unit}s".startswith(match[2]):
            return timedelta(seconds=float(match[1]) * seconds)
    raise GuardError(f"'{text}' is not an age. Write a number and a unit, such as 90m, 12h or 7d.")
