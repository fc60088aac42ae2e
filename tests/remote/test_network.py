"""`fetch` behind a company's proxy and certificate authority."""

import base64
import gc
import socket
import threading
import warnings
from pathlib import Path

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from manifest_guard.remote.connections import find_proxy
from tests.remote.proxy_server import INSIDE, PASSWORD, closed_port, http_greeting, proxy_to, socks_greeting
from tests.support.platform_server import Host, Reply, serving


@pytest.fixture
def secure(company_tls, monkeypatch):
    """A host with the company's certificate, which is trusted."""
    monkeypatch.setenv("SSL_CERT_FILE", company_tls[1])
    with serving(Host(), company_tls[0]) as host:
        yield host


@pytest.mark.parametrize("exempt", ["localhost,fd00::/8", "[::1]", "::1, 10.0.0.0/8;x,<local>,a:b:c,[,é"])
def test_no_entry_of_no_proxy_stops_a_fetch(fetch, secure, monkeypatch, exempt):
    monkeypatch.delenv("no_proxy")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert fetch(f"{secure.url}/") is None
    with proxy_to(secure, http_greeting) as (proxy, asked):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        assert fetch(f"https://{INSIDE}/") is None
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("entry", "exempt", "proxied"),
    [
        ("corp.example", "a.CORP.example", "notcorp.example"),
        (".corp.example", "corp.example", "corp.example.org"),
        ("*.Corp.example", "a.corp.example", "example"),
        ("corp.example:443", "corp.example", "corp.example:8443"),
        ("https://corp.example/", "corp.example", "other.example"),
        ("http://a.example b.example", "b.example", "a.example"),
        ("10.0.0.0/8", "10.1.2.3", "11.1.2.3"),
        ("fd00::/8", "[fd12::1]", "10.1.2.3"),
        ("[::1]", "[0:0::1]", "[::2]"),
        ("[::1]:8443", "[::1]:8443", "[::1]"),
        ("0.1,10.0.0.2", "10.0.0.2", "10.0.0.1"),
        ("*:8443,.", "any.example:8443", "any.example"),
    ],
)
def test_what_no_proxy_exempts(monkeypatch, entry, exempt, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("no_proxy", entry)
    assert find_proxy(httpx.URL(f"https://{exempt}/")) is None
    assert find_proxy(httpx.URL(f"https://{proxied}/")).origin == "HTTPS_PROXY"


@given(st.text("[]:/.*,% 0189afé", max_size=16), st.sampled_from(["host.example", "10.0.0.1", "[::1]"]))
def test_a_sound_entry_works_beside_any_other(noise, host):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("https_proxy", "proxy.invalid")
        patch.setenv("no_proxy", f"{noise},{host}")
        assert find_proxy(httpx.URL(f"https://{host}/")) is None


@pytest.mark.parametrize("scheme", ["socks", "socks5", "socks5h"])
def test_a_socks_proxy(fetch, secure, monkeypatch, scheme):
    with proxy_to(secure, socks_greeting) as (proxy, asked):
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:{PASSWORD}@{proxy}")
        assert fetch(f"https://{INSIDE}/") is None
    assert PASSWORD.encode() in asked[0]
    assert INSIDE.encode() in asked[0]


@pytest.fixture
def abandoned_greetings():
    """httpcore leaves the socket of a failed SOCKS greeting to the collector. Keep its warning out of other tests."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)
        yield
        for thread in threading.enumerate():
            if thread.name == "socks-request":
                thread.join(5)
                assert not thread.is_alive()
        gc.collect()


def test_a_silent_socks_proxy_times_out(fetch, monkeypatch, abandoned_greetings):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{silent.getsockname()[1]}")
        finding = fetch(f"https://{INSIDE}/", "--timeout=0.1")
    assert "timed out after 0.1 s through the proxy that all_proxy names" in finding["message"]


def test_a_socks_proxy_that_falls_silent_times_out(fetch, secure, monkeypatch, abandoned_greetings):
    fetched = threading.Event()

    def stall(client):
        client.recv(4096)
        client.sendall(b"\x05\x00")
        fetched.wait(30)
        raise ConnectionAbortedError

    with proxy_to(secure, stall) as (proxy, _):
        monkeypatch.setenv("all_proxy", f"socks5://{proxy}")
        finding = fetch(f"https://{INSIDE}/", "--timeout=0.1")
        fetched.set()
    assert "timed out after 0.1 s through the proxy that all_proxy names" in finding["message"]


def test_a_proxy_that_speaks_no_socks_is_named(fetch, secure, monkeypatch, abandoned_greetings):
    with proxy_to(secure, http_greeting) as (proxy, _):
        monkeypatch.setenv("all_proxy", f"socks5://{proxy}")
        finding = fetch(f"https://{INSIDE}/")
    assert "refused by the proxy that all_proxy names (it does not answer as SOCKS 5)" in finding["message"]


@pytest.mark.parametrize(
    "value", [f"socks4://me:{PASSWORD}@127.0.0.1", "http://[", "http://127.0.0.1:99999", "http://"]
)
def test_a_bad_proxy_matters_only_where_it_would_be_used(guard, fetch, secure, monkeypatch, value):
    monkeypatch.setenv("ALL_PROXY", value)
    run = guard("fetch", f"{secure.url}/", "-o", "prod")
    assert (run.code, PASSWORD in run.err) == (2, False)
    assert "the proxy that ALL_PROXY names" in run.err
    with proxy_to(secure, http_greeting) as (proxy, asked):
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:{PASSWORD}@{proxy}")
        assert fetch(f"https://{INSIDE}/") is None
    assert base64.b64encode(f"me:{PASSWORD}".encode()) in asked[0]
    monkeypatch.setenv("no_proxy", "127.0.0.0/8")
    assert fetch(f"{secure.url}/") is None


def test_each_redirect_chooses_its_own_way(fetch, platform, secure, monkeypatch):
    platform.artifacts[100] = Reply(302, headers=(("Location", f"https://{INSIDE}/manifest.json"),))
    with proxy_to(secure, http_greeting) as (proxy, asked):
        monkeypatch.setenv("ALL_PROXY", proxy)
        assert fetch("dbt://job/1") is None
    assert len(asked) == 1


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_a_proxy_that_is_down_is_named(fetch, monkeypatch, scheme):
    with closed_port() as port:
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:{PASSWORD}@127.0.0.1:{port}")
        finding = fetch(f"https://{INSIDE}/")
    assert "cannot be reached through the proxy that ALL_PROXY names" in finding["message"]
    assert finding["help"] == f"Check ALL_PROXY, or add {INSIDE} to NO_PROXY."


def test_a_proxy_that_wants_a_password_is_asked_once(fetch, secure, monkeypatch):
    def refuse(client):
        client.recv(4096)
        asked.append("refused")
        client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        raise ConnectionAbortedError

    with proxy_to(secure, refuse) as (proxy, asked):
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        assert "refused by the proxy that HTTPS_PROXY names (407" in fetch(f"https://{INSIDE}/")["message"]
    assert asked == ["refused"]


def test_an_untrusted_certificate_names_the_remedy(fetch, platform, secure, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    platform.artifacts[100] = Reply(302, headers=(("Location", f"{secure.url}/manifest.json"),))
    findings = [fetch(f"{secure.url}/"), fetch("dbt://job/1")]
    monkeypatch.setenv("DBT_CLOUD_ACCOUNT_HOST", secure.url)
    for finding in [*findings, fetch("dbt://job/1")]:
        assert "a certificate that is not trusted" in finding["message"]
        assert "set SSL_CERT_FILE" in finding["help"]


def test_a_host_that_speaks_no_tls(fetch, secure):
    with proxy_to(secure, http_greeting) as (plain, _):
        assert "fails the TLS handshake" in fetch(f"https://{plain}/")["message"]


@pytest.mark.parametrize("file", ["absent.pem", "text.pem", "."])
def test_a_bad_certificate_file_is_named(guard, secure, monkeypatch, file):
    Path("text.pem").write_text("no certificate")
    monkeypatch.setenv("SSL_CERT_FILE", file)
    run = guard("fetch", f"{secure.url}/", "-o", "prod")
    assert run.code == 2
    assert f"cannot read {file}, which SSL_CERT_FILE names" in run.err
