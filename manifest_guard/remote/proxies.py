"""Which proxy the environment names for a URL.

httpx would do this, but it builds every proxy up front and parses each entry of NO_PROXY as a URL. So one entry or
variable that it cannot read stops all requests, even those that it has nothing to do with.
"""

import os
import re
from ipaddress import ip_address, ip_network
from typing import NamedTuple
from urllib.request import getproxies

import httpx

from manifest_guard.errors import GuardError

# httpx always leaves names for a SOCKS proxy to resolve. Desktops write socks://.
_SCHEMES = {"http": "http", "https": "https", "socks": "socks5", "socks5": "socks5", "socks5h": "socks5"}
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Proxy(NamedTuple):
    url: httpx.URL
    origin: str
    """The variable that names it. The URL is never printed, since it may hold a password."""

    def __str__(self) -> str:
        return f"the proxy that {self.origin} names"


def proxy_for(url: httpx.URL) -> Proxy | None:
    settings = getproxies()
    kind = url.scheme if settings.get(url.scheme) else "all"
    value = settings.get(kind, "").strip()
    if not value or any(_exempts(entry, url) for entry in re.findall(r"[^,\s]+", settings.get("no", "").lower())):
        return None
    origin = next((name for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY") if os.environ.get(name)), "the system")
    try:
        address = httpx.URL(value if "://" in value else f"http://{value}")
    except (httpx.InvalidURL, ValueError):
        address = httpx.URL()
    if not re.fullmatch(r"[\w.:-]+", address.host) or address.scheme not in _SCHEMES or (address.port or 0) > 65535:
        raise GuardError(
            f"cannot use the proxy that {origin} names. Write http://HOST:PORT, https:// or socks5://, "
            f"with any password percent-encoded, or add {url.host} to NO_PROXY."
        )
    return Proxy(address.copy_with(scheme=_SCHEMES[address.scheme]), origin)


def _exempts(entry: str, url: httpx.URL) -> bool:
    """An entry is *, a domain, an address or a range, with a scheme or a port if wanted. Any other matches nothing."""
    scheme, _, host = entry.rstrip("/").rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", host):
        if int(with_port[2]) != (url.port or _DEFAULT_PORTS[url.scheme]):
            return False
        host = with_port[1]
    if host == "*":
        return True
    try:
        address = ip_address(url.host)
    except ValueError:
        domain = host.lstrip("*").strip(".")
        return bool(domain) and f".{url.host.rstrip('.')}".endswith(f".{domain}")
    try:
        return address in ip_network(re.sub(r"[\[\]]", "", host), strict=False)
    except ValueError:
        return False
