"""Downloads over HTTP, with time-outs, retries, and redirects that leave the token behind.

`download_from_url` serves a plain URL, and never sends a token. `platform.py` uses the same `WebClient` with one.
"""

import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from email.utils import parsedate_to_datetime
from typing import Any, BinaryIO, TypeVar

import httpx
import orjson

from manifest_guard.errors import GuardError
from manifest_guard.manifest.reading import MalformedManifest
from manifest_guard.remote import public_name
from manifest_guard.remote.connections import Connections, Proxy, find_proxy, parse_url
from manifest_guard.remote.download import (
    FailureCause,
    FetchFailure,
    advise_on_tls,
    list_error_chain,
    report_progress,
    save_download,
)
from manifest_guard.words import shorten

BACKOFF_SECONDS = (1, 2, 4)
"""The pause before each further try."""

_T = TypeVar("_T")
# The longest `Retry-After` that is obeyed, which is the dbt platform's cooldown.
_LONGEST_WAIT_SECONDS = 300
_TRANSIENT_STATUSES = (408, 500, 502, 503, 504)
_MAX_REDIRECTS = 5
_MAX_JSON_BYTES = 32 * 1024**2
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
# The path of a job, a run or an environment in the dbt platform's pages or its API. The groups are its kind and its id.
_PLATFORM_PAGE = re.compile(r"/(?:deploy|api/v2/accounts)/\d+/(?:projects/\d+/)?(job|run|environment)s/(\d+)")
_DENIED: tuple[FailureCause, str] = ("denied", "Check that the URL is public, or that its signature has not expired.")
_CAUSE_AND_HELP_BY_STATUS: dict[int | None, tuple[FailureCause, str]] = {
    401: _DENIED,
    403: _DENIED,
    404: ("no-manifest", "Check the URL. For a folder, end it in a slash."),
    429: ("rate-limited", "Try again later."),
}


def download_from_url(source: str, file: BinaryIO, timeout: float) -> str:
    """Write the manifest at a URL to `file`, and return the URL without its secrets. A final slash means a folder."""
    url = require_secure_url(source)
    if url.path.endswith("/"):
        url = url.join("manifest.json").copy_with(query=url.query or None)
    name = public_name(str(url))
    try:
        with closing(WebClient(timeout)) as client:
            client.download(url, file, name)
    except WebFailure as failure:
        otherwise: tuple[FailureCause, str] = ("failed", "Check the URL, and any proxy or firewall.")
        cause, help = _CAUSE_AND_HELP_BY_STATUS.get(failure.status, otherwise)
        if page := _PLATFORM_PAGE.match(url.path):
            help = f"For the dbt platform, write dbt://{page[1]}/{page[2]}."
        raise FetchFailure(cause, f"cannot fetch {name}: {failure}", failure.help or help) from None
    return name


def require_secure_url(text: str) -> httpx.URL:
    """Return the URL that a text spells. Raise GuardError unless it is HTTPS, or plain HTTP to this machine."""
    url = parse_url(text)
    if url is None:
        raise GuardError(f"{public_name(text)} is not a URL")
    is_local_http = url.scheme == "http" and url.host in _LOOPBACK_HOSTS
    if url.scheme != "https" and not is_local_http:
        raise GuardError(f"{public_name(text)} is not encrypted. Use https://; plain HTTP is taken only for localhost.")
    return url


def is_same_origin(one: httpx.URL, other: httpx.URL) -> bool:
    """Return True if two URLs have the same scheme, host and port."""
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


class WebFailure(Exception):
    """A request that failed. Its text names the host, and never the rest of the URL."""

    def __init__(
        self,
        url: httpx.URL,
        problem: str,
        status: int | None = None,
        *,
        is_transient: bool = False,
        retry_after: float | None = None,
        help: str = "",
    ) -> None:
        super().__init__(problem)
        self.url = url
        """Where it went wrong, after any redirects."""
        self.problem = problem
        """The rest of a sentence that starts with the host."""
        self.status = status
        self.is_transient = is_transient
        """Whether another try may succeed."""
        self.retry_after = retry_after
        """The seconds that the host asked us to wait, if it did."""
        self.help = help
        """The remedy, when the fault lies on the way to the host."""

    def __str__(self) -> str:
        return f"{self.url.netloc.decode()} {self.problem}"


class WebClient:
    """A client for GET requests, which raises WebFailure when its tries are used up.

    `token` goes only to the scheme, host and port that a request starts at.
    """

    def __init__(self, timeout: float, token: str = "") -> None:
        self._token = token
        self._connections = Connections(timeout)

    def close(self) -> None:
        """Close every connection that is still open."""
        self._connections.close()

    def get_json(self, url: httpx.URL) -> Any:
        """Return the JSON document at a URL."""

        def parse(response: httpx.Response) -> Any:
            document = _read_json_body(response)
            if document is None:
                raise WebFailure(response.url, "answered with something other than JSON", response.status_code)
            return document

        return self._get_with_retries(url, "application/json", parse)

    def download(self, url: httpx.URL, file: BinaryIO, name: str) -> None:
        """Write the manifest at a URL to `file`. Progress is shown under `name`."""

        def save(response: httpx.Response) -> None:
            try:
                save_download(_read_with_progress(response, name), file)
            except MalformedManifest as error:
                raise WebFailure(response.url, f"sent no manifest: {error.message}", response.status_code) from None

        self._get_with_retries(url, "*/*", save)

    def _get_with_retries(self, url: httpx.URL, accept: str, read_body: Callable[[httpx.Response], _T]) -> _T:
        """Return what `read_body` makes of the response. It is part of each try, so a cut body is fetched again."""
        for pause in BACKOFF_SECONDS:
            try:
                return self._get_following_redirects(url, accept, read_body)
            except WebFailure as failure:
                if not failure.is_transient:
                    raise
                if failure.retry_after is None:
                    time.sleep(pause)
                else:
                    time.sleep(failure.retry_after)
        return self._get_following_redirects(url, accept, read_body)

    def _get_following_redirects(self, start: httpx.URL, accept: str, read_body: Callable[[httpx.Response], _T]) -> _T:
        headers = {"Accept": accept}
        if self._token:
            headers["Authorization"] = f"Token {self._token}"
        url = start
        for _ in range(_MAX_REDIRECTS + 1):
            if not is_same_origin(url, start):  # The token stays behind, even if a later redirect leads back.
                headers.pop("Authorization", None)
            proxy = find_proxy(url)
            try:
                with self._connections.get(url, proxy, headers) as response:
                    if not response.has_redirect_location:
                        self._require_success(response, proxy)
                        return read_body(response)
                    target = url.join(response.headers["Location"])
            except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
                raise self._diagnose_transport_error(url, proxy, error) from None
            stays_local = url.scheme != "https" and target.host in _LOOPBACK_HOSTS
            if target.scheme != "https" and not stays_local:
                raise WebFailure(url, "redirected to an address that is not encrypted")
            url = target
        raise WebFailure(url, "keeps redirecting")

    def _require_success(self, response: httpx.Response, proxy: Proxy | None) -> None:
        """Raise for any status but 200, and say whether and when to try again."""
        status = response.status_code
        if status == httpx.codes.OK:
            return
        if proxy and status == httpx.codes.PROXY_AUTHENTICATION_REQUIRED:
            raise httpx.ProxyError(f"{status} {response.reason_phrase}")
        problem = f"answered {status}"
        if user_message := _read_user_message(response):
            problem += f" ({self._redact(user_message)})"

        is_rate_limited = status == httpx.codes.TOO_MANY_REQUESTS
        if not is_rate_limited and status not in _TRANSIENT_STATUSES:
            raise WebFailure(response.url, problem, status)
        retry_after = _read_retry_after(response)
        if retry_after is not None:
            is_transient = retry_after <= _LONGEST_WAIT_SECONDS
        elif is_rate_limited:
            is_transient = not self._token  # A token means the platform, whose cooldown outlasts any back-off.
        else:
            is_transient = True
        raise WebFailure(response.url, problem, status, is_transient=is_transient, retry_after=retry_after)

    def _diagnose_transport_error(self, url: httpx.URL, proxy: Proxy | None, error: Exception) -> WebFailure:
        """Return the failure, in the user's words, for a request that got no whole response."""
        tls_errors = [cause for cause in list_error_chain(error) if isinstance(cause, ssl.SSLError)]
        if tls_errors and isinstance(tls_errors[0], ssl.SSLCertVerificationError):
            reason = self._redact(tls_errors[0].verify_message)
            return WebFailure(url, f"has a certificate that is not trusted ({reason})", help=advise_on_tls())

        reason = self._redact(str(error))
        is_transient = isinstance(error, httpx.TransportError)
        through_proxy = ""
        help = ""
        if proxy:
            through_proxy = f" through {proxy}"
            help = f"Check {proxy.origin}, or add {url.host} to NO_PROXY."
        if isinstance(error, httpx.TimeoutException):
            problem = f"timed out after {self._connections.timeout:g} s{through_proxy}"
        elif tls_errors and isinstance(error, httpx.ConnectError):
            problem = f"fails the TLS handshake{through_proxy} ({reason})"
            help = f"{help} {advise_on_tls()}".lstrip()
        elif isinstance(error, httpx.ProxyError):
            problem = f"is refused by {proxy} ({reason})"
            # httpx gives the proxy's status only as the start of this text. A 4xx is its policy or its password,
            # which will not change in a few seconds.
            is_transient = not reason.startswith("4")
        elif isinstance(error, (httpx.ReadError, httpx.RemoteProtocolError)):
            problem = f"cut the connection{through_proxy} before the reply was whole"
        else:
            problem = f"cannot be reached{through_proxy} ({reason})"
        return WebFailure(url, problem, is_transient=is_transient, help=help)

    def _redact(self, text: str) -> str:
        """Return a host's or a library's words as they may be printed: short, and without the token."""
        if self._token:
            text = text.replace(self._token, "***")
        return shorten(text, 200)


def _read_with_progress(response: httpx.Response, name: str) -> Iterator[bytes]:
    length = response.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() else 0
    for chunk in response.iter_bytes():
        report_progress(name, response.num_bytes_downloaded, total)
        yield chunk


def _read_json_body(response: httpx.Response) -> Any:
    """Return the body's document, or None if it is no JSON or is too large."""
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MAX_JSON_BYTES:
            return None
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        return None


def _read_user_message(response: httpx.Response) -> str:
    """Return the explanation in an error from the dbt platform, or nothing.

    Other bodies stay unprinted, since storage repeats the signed URL in them.
    """
    document = _read_json_body(response)
    if not isinstance(document, dict) or not isinstance(document.get("status"), dict):
        return ""
    return str(document["status"].get("user_message") or "")


def _read_retry_after(response: httpx.Response) -> float | None:
    """Return the seconds that `Retry-After` asks for, as a number or as a date, or None if it says neither."""
    text = response.headers.get("Retry-After", "")
    try:
        if text.isdecimal():
            return float(text)
        return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
