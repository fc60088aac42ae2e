"""Manifests that live elsewhere: the dbt platform, URLs, object stores."""

import re

PLATFORM_SCHEME = "dbt://"
DEFAULT_TIMEOUT_SECONDS = 60.0
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
# In Azure's container@account, what stands before the @ is no secret.
_CREDENTIALS = re.compile(r"(?<!abfs://)(?<!abfss://)(?<=://)[^/]*@")


def is_remote(source: str) -> bool:
    return bool(_SCHEME.match(source))


def public_name(source: str) -> str:
    """The source without what may be a secret: a password, or the query of a signed URL."""
    if not is_remote(source) or source.startswith(PLATFORM_SCHEME):
        return source
    return re.split("[?#]", _CREDENTIALS.sub("", source, count=1))[0]
