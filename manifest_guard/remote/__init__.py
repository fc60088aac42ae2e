"""Downloads manifests that live elsewhere: on the dbt platform, at a URL, or in an object store.

Every command imports this module, so it imports no network library. The modules beside it do.
"""

import re

from manifest_guard.errors import public_name as public_name

PLATFORM_SCHEME = "dbt://"
DEFAULT_TIMEOUT_SECONDS = 60.0
# A scheme has at least two characters here, so that a Windows drive, as in `C://`, is not taken for one.
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def is_remote(source: str) -> bool:
    """Return True if a source is a URL of any scheme, and not a local path."""
    return bool(_SCHEME.match(source))
