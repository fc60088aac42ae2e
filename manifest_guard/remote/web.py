"""GET with time-outs, retries, and redirects that leave the token behind."""

import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from typing import Any, BinaryIO, TypeVar

import httpx
import orjson

from manifest_guard.errors import GuardError
from manifest_guard.manifest.reading import MalformedManifest
from manifest_guard.remote import public_name
from manifest_guard.remote.connections import Connections, Proxy, proxy_for
from manifest_guard.remote.download import Cause, FetchFailure, causes_of, report_progress, save, tls_help
from manifest_guard.words import shorten

T = TypeVar("T")
BACKOFF_SECONDS = (1, 2, 4)
LONGEST_WAIT_SECONDS = 300  # the dbt platform's cooldown
_TRANSIENT = (408, 500, 502, 503, 504)
_MAX_REDIRECTS = 5
_MAX_REPLY_BYTES = 32 * 1024**2
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class WebFailure(Exception):
    """`url` is where it went wrong, after any redirects. `problem` completes a sentence that starts with the host."""

    def __init__(self, url: httpx.URL, problem: str, status: int | None = None, *, transient: bool = False) -> None:
        super().__init__(problem)
        self.url = url
        self.problem = problem
        self.status = status
        self.transient = transient
        self.retry_after: float | None = None
        self.help = ""
        """The remedy, when the fault lies on the way to the host."""

    def __str__(self) -> str:
        return f"{self.url.netloc.decode()} {self.problem}"


def checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if not url.host or (url.port or 0) > 65535:
        raise GuardError(f"{public_name(text)} is not a URL")
    if url.scheme != "https" and not (url.scheme == "http" and url.host in _LOOPBACK):
        raise GuardError(f"{public_name(text)} is not encrypted. Use https://; plain HTTP is taken only for localhost.")
    return url


def same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


class Web:
    """`token` goes only to the scheme, host and port that a request starts at."""

    def __init__(self, timeout: float, token: str = "") -> None:
        self._token = token
        self._connections = Connections(timeout)

    def close(self) -> None:
        self._connections.close()

    def json(self, url: httpx.URL) -> Any:
        def parse(response: httpx.Response) -> Any:
            if (document := _json_body(response)) is None:
                raise WebFailure(response.url, "answered with something other than JSON", response.status_code)
            return document

        return self._get(url, "application/json", parse)

    def download(self, url: httpx.URL, file: BinaryIO, name: str) -> None:
        def chunks(response: httpx.Response) -> Iterator[bytes]:
            size = response.headers.get("Content-Length", "")
            for chunk in response.iter_bytes():
                report_progress(name, response.num_bytes_downloaded, int(size) if size.isdecimal() else 0)
                yield chunk

        def write(response: httpx.Response) -> None:
            try:
                save(chunks(response), file)
            except MalformedManifest as error:
                raise WebFailure(response.url, f"sent no manifest: {error.message}", response.status_code) from None

        self._get(url, "*/*", write)

    def _get(self, url: httpx.URL, accept: str, consume: Callable[[httpx.Response], T]) -> T:
        for pause in BACKOFF_SECONDS:
            try:
                return self._follow(url, accept, consume)
            except WebFailure as failure:
                if not failure.transient:
                    raise
                time.sleep(pause if failure.retry_after is None else failure.retry_after)
        return self._follow(url, accept, consume)

    def _follow(self, start: httpx.URL, accept: str, consume: Callable[[httpx.Response], T]) -> T:
        url, trusted = start, bool(self._token)
        for _ in range(_MAX_REDIRECTS + 1):
            trusted = trusted and same_origin(url, start)
            headers = {"Accept": accept} | ({"Authorization": f"Token {self._token}"} if trusted else {})
            proxy = proxy_for(url)
            try:
                with self._connections.get(url, proxy, headers) as response:
                    if not response.has_redirect_location:
                        return consume(self._successful(response, proxy))
                    target = url.join(response.headers["Location"])
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                raise self._transport_failure(url, proxy, error) from None
            if target.scheme != "https" and (url.scheme == "https" or target.host not in _LOOPBACK):
                raise WebFailure(url, "redirected to an address that is not encrypted")
            url = target
        raise WebFailure(url, "keeps redirecting")

    def _successful(self, response: httpx.Response, proxy: Proxy | None) -> httpx.Response:
        status = response.status_code
        if status == httpx.codes.OK:
            return response
        if proxy and status == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
            raise httpx.ProxyError(f"{status} {response.reason_phrase}")
        said = _user_message(response)
        problem = f"answered {status}" + (f" ({self._safe(said)})" if said else "")
        failure = WebFailure(response.url, problem, status, transient=status in _TRANSIENT)
        if (wait := _retry_after(response)) is not None and (failure.transient or status == 429):
            failure.retry_after, failure.transient = wait, wait <= LONGEST_WAIT_SECONDS
        elif status == 429:
            failure.transient = not self._token  # The platform's cooldown outlasts any back-off.
        raise failure

    def _transport_failure(self, url: httpx.URL, proxy: Proxy | None, error: Exception) -> WebFailure:
        said, way = self._safe(str(error)), f" through {proxy}" if proxy else ""
        help = f"Check {proxy.origin}, or add {url.host} to NO_PROXY." if proxy else ""
        transient = isinstance(error, httpx.TransportError)
        tls = next((cause for cause in causes_of(error) if isinstance(cause, ssl.SSLError)), None)
        if isinstance(tls, ssl.SSLCertVerificationError):
            problem = f"has a certificate that is not trusted ({self._safe(tls.verify_message)})"
            help, transient = tls_help(), False
        elif isinstance(error, httpx.TimeoutException):
            problem = f"timed out after {self._connections.timeout:g} s{way}"
        elif tls and isinstance(error, httpx.ConnectError):
            problem, help = f"fails the TLS handshake{way} ({said})", f"{help} {tls_help()}".lstrip()
        elif isinstance(error, httpx.ProxyError):
            problem = f"is refused by {proxy} ({said})"
            transient = not said.startswith("4")  # Its policy or its password will not change in a few seconds.
        elif isinstance(error, (httpx.ReadError, httpx.RemoteProtocolError)):
            problem = f"cut the connection{way} before the reply was whole"
        else:
            problem = f"cannot be reached{way} ({said})"
        failure = WebFailure(url, problem, transient=transient)
        failure.help = help
        return failure

    def _safe(self, text: str) -> str:
        return shorten(text.replace(self._token, "***") if self._token else text, 200)


def _json_body(response: httpx.Response) -> Any:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MAX_REPLY_BYTES:
            return None
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        return None


def _user_message(response: httpx.Response) -> str:
    """What the dbt platform's envelope says. Other bodies stay unprinted: storage repeats the signed URL in them."""
    document = _json_body(response)
    status = document.get("status") if isinstance(document, dict) else None
    return str(status.get("user_message") or "") if isinstance(status, dict) else ""


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("Retry-After", "")
    with suppress(ValueError, OverflowError):
        return float(text) if text.isdecimal() else max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    return None


# A manifest at an HTTPS URL. No token is ever sent.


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
