"""HTTP clients that go through the company's proxy and trust its certificates."""

import os
import re
import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import closing, contextmanager
from ipaddress import ip_address, ip_network
from typing import NamedTuple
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
        client = self._clients[proxy]
        request = client.build_request("GET", url, headers=headers)
        if proxy and proxy.url.scheme == "socks5":
            response = _send_through_socks(client, request, self.timeout)
        else:
            response = client.send(request, stream=True)
        with closing(response):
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


def _send_through_socks(client: httpx.Client, request: httpx.Request, timeout: float) -> httpx.Response:
    """Send a request through a SOCKS proxy, and wait at most `timeout` seconds in all for the response to begin.

    httpx applies no time-out while it greets a SOCKS proxy, so a silent one would hold it for ever. The request
    therefore runs in a thread that can be left behind. That thread ends when the proxy hangs up, or with the process.
    """
    from socksio import SOCKSError

    outcome: futures.Future[httpx.Response] = futures.Future()

    def send() -> None:
        try:
            outcome.set_result(client.send(request, stream=True))
        except SOCKSError:  # httpx lets this through as it is.
            outcome.set_exception(httpx.ProxyError("it does not answer as SOCKS 5"))
        except Exception as error:
            outcome.set_exception(error)

    # An executor will not do, since Python waits for its threads at exit.
    threading.Thread(target=send, name="socks-request", daemon=True).start()
    try:
        return outcome.result(timeout)
    except futures.TimeoutError:
        raise httpx.ConnectTimeout("no response came through the SOCKS proxy") from None
