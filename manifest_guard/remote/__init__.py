"""Manifests that live elsewhere: the dbt platform, URLs, object stores."""

import re

from manifest_guard.errors import public_name as public_name

PLATFORM_SCHEME = "dbt://"
DEFAULT_TIMEOUT_SECONDS = 60.0
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def is_remote(source: str) -> bool:
    return bool(_SCHEME.match(source))
