"""HTTP clients that go through the company's proxy and trust its certificates."""

import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple
from urllib.request import getproxies

import httpx

from manifest_guard import __version__
from manifest_guard.errors import GuardError

# Which proxy the environment names for a URL.
#
# httpx would do this, but it builds every proxy up front and parses each entry of NO_PROXY as a URL. So one entry or
# variable that it cannot read stops all requests, even those that it has nothing to do with.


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


class Connections:
    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._clients: dict[Proxy | None, httpx.Client] = {}
        try:
            self._trust = httpx.create_ssl_context()
        except OSError as error:
            file = os.environ.get("SSL_CERT_FILE")
            what = f"{file}, which SSL_CERT_FILE names" if file else "the trusted certificates (see SSL_CERT_FILE)"
            raise GuardError(f"cannot read {what}: {error.strerror}. It must hold certificates as PEM.") from None

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    @contextmanager
    def get(self, url: httpx.URL, proxy: Proxy | None, headers: dict[str, str]) -> Iterator[httpx.Response]:
        if proxy not in self._clients:
            self._clients[proxy] = self._client(proxy)
        extensions = {"trace": _SocksGreeting(self.timeout).trace}
        with self._clients[proxy].stream("GET", url, headers=headers, extensions=extensions) as response:
            yield response

    def _client(self, proxy: Proxy | None) -> httpx.Client:
        try:
            transport = httpx.HTTPTransport(verify=self._trust, proxy=self._through(proxy) if proxy else None)
        except ImportError:
            raise GuardError(f"{proxy} speaks SOCKS, which needs: pip install socksio") from None
        headers = {"User-Agent": f"manifest-guard/{__version__}"}
        return httpx.Client(transport=transport, timeout=self.timeout, headers=headers, trust_env=False)

    def _through(self, proxy: Proxy) -> httpx.Proxy:
        return httpx.Proxy(proxy.url, ssl_context=self._trust if proxy.url.scheme == "https" else None)


class _SocksGreeting:
    """httpcore waits for a SOCKS proxy's greeting with no time-out, and lets socksio's own errors through."""

    def __init__(self, timeout: float) -> None:
        self._timer = threading.Timer(timeout, self._hang_up)
        self._timer.daemon = True

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if "setup_socks5_connection" not in event:
            return
        if event.endswith(".started"):
            self._socket = info["stream"].get_extra_info("socket")
            self._timer.start()
            return
        self._timer.cancel()
        if event.endswith(".failed"):
            self._socket.close()
            if type(info["exception"]).__module__.startswith("socksio"):
                raise httpx.ProxyError("it does not answer as SOCKS 5")

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
