"""Opens HTTP connections that go through the company's proxy and trust its certificates.

The proxy for each URL is chosen here. httpx would do this, but it builds every proxy up front and parses each entry of
NO_PROXY as a URL. So one entry or variable that it cannot read stops all requests, even those that it has nothing to
do with.
"""

import os
import re
import ssl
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

_MAX_PORT = 65535
# The scheme that httpx is given for each that a variable may have. httpx always leaves names for a SOCKS proxy to
# resolve, as socks5h:// asks. Desktops write socks://.
_PROXY_SCHEMES = {"http": "http", "https": "https", "socks": "socks5", "socks5": "socks5", "socks5h": "socks5"}
_DEFAULT_PORTS = {"http": 80, "https": 443}
# A host's name, or an address of IPv4 or IPv6.
_HOST = re.compile(r"[\w.:-]+")
# `host:port`, where a host that has colons of its own stands in brackets.
_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


class Proxy(NamedTuple):
    """A proxy that the environment names."""

    url: httpx.URL
    """It is never printed, since it may hold a password."""
    origin: str
    """The variable that names it, or "the system"."""

    def __str__(self) -> str:
        return f"the proxy that {self.origin} names"


class Connections:
    """The HTTP clients of one download: one for each proxy, and one for direct requests, each made when needed."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self._clients: dict[Proxy | None, httpx.Client] = {}
        self._ssl_context = _load_trusted_certificates()

    def close(self) -> None:
        """Close every connection that is still open."""
        for client in self._clients.values():
            client.close()

    @contextmanager
    def get(self, url: httpx.URL, proxy: Proxy | None, headers: dict[str, str]) -> Iterator[httpx.Response]:
        """Send one GET, and yield the response with its body still unread. No redirect is followed."""
        if proxy not in self._clients:
            self._clients[proxy] = self._make_client(proxy)
        client = self._clients[proxy]
        request = client.build_request("GET", url, headers=headers)
        if proxy and proxy.url.scheme == "socks5":
            response = _send_through_socks(client, request, self.timeout)
        else:
            response = client.send(request, stream=True)
        with closing(response):
            yield response

    def _make_client(self, proxy: Proxy | None) -> httpx.Client:
        httpx_proxy = None
        if proxy and proxy.url.scheme == "https":
            httpx_proxy = httpx.Proxy(proxy.url, ssl_context=self._ssl_context)
        elif proxy:
            httpx_proxy = httpx.Proxy(proxy.url)
        try:
            transport = httpx.HTTPTransport(verify=self._ssl_context, proxy=httpx_proxy)
        except ImportError:
            raise GuardError(f"{proxy} speaks SOCKS, which needs: pip install socksio") from None
        headers = {"User-Agent": f"manifest-guard/{__version__}"}
        return httpx.Client(transport=transport, timeout=self.timeout, headers=headers, trust_env=False)


def find_proxy(url: httpx.URL) -> Proxy | None:
    """Return the proxy that the environment names for a URL, or None. Raise GuardError if it cannot be used."""
    settings = getproxies()  # It has `https` for HTTPS_PROXY, `all` for ALL_PROXY, `no` for NO_PROXY, and so on.
    kind = url.scheme if settings.get(url.scheme) else "all"
    value = settings.get(kind, "").strip()
    exemptions = settings.get("no", "").lower().replace(",", " ").split()
    if not value or any(_is_exempt(url, entry) for entry in exemptions):
        return None

    origin = _find_proxy_variable(kind) or "the system"
    if "://" not in value:
        value = f"http://{value}"
    address = parse_url(value)
    if address is None or not _HOST.fullmatch(address.host) or address.scheme not in _PROXY_SCHEMES:
        raise GuardError(
            f"cannot use the proxy that {origin} names. Write http://HOST:PORT, https:// or socks5://, "
            f"with any password percent-encoded, or add {url.host} to NO_PROXY."
        )
    return Proxy(address.copy_with(scheme=_PROXY_SCHEMES[address.scheme]), origin)


def parse_url(text: str) -> httpx.URL | None:
    """Return the URL that a text spells, or None if it is malformed, has no host, or has an impossible port."""
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        return None
    if not url.host or (url.port or 0) > _MAX_PORT:
        return None
    return url


def _find_proxy_variable(kind: str) -> str | None:
    """Return the variable that sets a kind of proxy. As in `getproxies`, the one in lower case wins."""
    for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY"):
        if os.environ.get(name):
            return name
    return None


def _is_exempt(url: httpx.URL, entry: str) -> bool:
    """Return True if one entry of NO_PROXY covers a URL.

    An entry is `*`, a domain, an address or a range, with a scheme or a port if wanted. Any other matches nothing.
    """
    scheme, _, host = entry.rstrip("/").rpartition("://")
    if scheme not in ("", "all", url.scheme):
        return False
    if host_and_port := _HOST_AND_PORT.fullmatch(host):
        host, port = host_and_port.groups()
        if int(port) != (url.port or _DEFAULT_PORTS[url.scheme]):
            return False
    if host == "*":
        return True
    try:
        address = ip_address(url.host)
    except ValueError:  # The URL has a name, which a domain covers along with its subdomains.
        domain = host.lstrip("*").strip(".")
        return bool(domain) and f".{url.host.rstrip('.')}".endswith(f".{domain}")
    try:
        return address in ip_network(host.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return False


def _load_trusted_certificates() -> ssl.SSLContext:
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        if file := os.environ.get("SSL_CERT_FILE"):
            what = f"{file}, which SSL_CERT_FILE names"
        else:
            what = "the trusted certificates (see SSL_CERT_FILE)"
        raise GuardError(f"cannot read {what}: {error.strerror}. It must hold certificates as PEM.") from None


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
