"""HTTP clients that go through the company's proxy and trust its certificates."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from manifest_guard import __version__
from manifest_guard.errors import GuardError
from manifest_guard.remote.proxies import Proxy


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
