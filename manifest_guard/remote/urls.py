"""A manifest at an HTTPS URL. No token is ever sent."""

import re
from contextlib import closing
from typing import BinaryIO

from manifest_guard.remote import public_name
from manifest_guard.remote.failure import Cause, FetchFailure
from manifest_guard.remote.web import Web, WebFailure, checked_url

_PLATFORM_PAGE = re.compile(r"/(?:deploy|api/v2/accounts)/\d+/(?:projects/\d+/)?(job|run|environment)s/(\d+)")
_DENIED: tuple[Cause, str] = ("denied", "Check that the URL is public, or that its signature has not expired.")
_BY_STATUS: dict[int | None, tuple[Cause, str]] = {
    401: _DENIED,
    403: _DENIED,
    404: ("no-manifest", "Check the URL. For a folder, end it in a slash."),
    429: ("rate-limited", "Try again later."),
}


def download_from_url(source: str, file: BinaryIO, timeout: float) -> str:
    url = checked_url(source)
    if url.path.endswith("/"):
        url = url.join("manifest.json").copy_with(query=url.query or None)
    name = public_name(str(url))
    try:
        with closing(Web(timeout)) as web:
            web.download(url, file, name)
    except WebFailure as failure:
        cause, help = _BY_STATUS.get(failure.status, ("failed", "Check the URL, and any proxy or firewall."))
        if page := _PLATFORM_PAGE.match(url.path):
            help = f"For the dbt platform, write dbt://{page[1]}/{page[2]}."
        raise FetchFailure(cause, f"cannot fetch {name}: {failure}", failure.help or help) from None
    return name
