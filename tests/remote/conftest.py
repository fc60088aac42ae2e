"""Fixtures that keep the tests of `fetch` on loopback, run the command, and make a company's certificate."""

import os
import socket
import ssl
from datetime import datetime, timedelta, timezone
from ipaddress import ip_address
from pathlib import Path

import pytest

from tests.remote.proxy_server import INSIDE, PASSWORD
from tests.support.platform_server import MANIFEST, SIGNATURE, TOKEN

STATE = Path("prod/manifest.json")


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Drop the developer's network settings and the pauses between tries, and fail a test that leaves this machine."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("SSL_CERT_", "AWS_", "AZURE_", "GOOGLE_", "GCE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "unused.invalid")  # With no variable at all, Python asks the system.
    monkeypatch.setattr("manifest_guard.remote.web.BACKOFF_SECONDS", (0, 0, 0))
    strays, resolve, connect = [], socket.getaddrinfo, socket.socket.connect

    def allowed(host):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strays.append(host)
            raise OSError(f"{host} is not loopback")
        return host

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **named: resolve(allowed(host), *rest, **named))
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: connect(self, (allowed(to[0]), to[1])))
    yield
    assert not strays


@pytest.fixture
def fetch(guard):
    """Fetch over an older file. Gives the finding, or None; only a success may touch the file."""

    def run(source, *options):
        STATE.parent.mkdir(exist_ok=True)
        STATE.write_bytes(b"older")
        done = guard("fetch", source, "-o", "prod", "--format=json", *options)
        assert not [secret for secret in (TOKEN, SIGNATURE, PASSWORD) if secret in done.out]
        assert not done.err
        assert list(STATE.parent.iterdir()) == [STATE]
        assert STATE.read_bytes() == (b"older" if done.code else MANIFEST)
        assert len(done.json["findings"]) == done.code
        return done.json["findings"][0] if done.code else None

    return run


@pytest.fixture(scope="session")
def company_tls(tmp_path_factory):
    """A server's TLS context, and the file that a client needs to trust it."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(timezone.utc)
    name = x509.Name.from_rfc4514_string("CN=company")
    hosts = x509.SubjectAlternativeName([x509.DNSName(INSIDE), x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate = builder.add_extension(hosts, critical=False).sign(key, hashes.SHA256())
    folder, pem = tmp_path_factory.mktemp("tls"), serialization.Encoding.PEM
    (folder / "root.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "root.pem", folder / "key.pem")
    return context, str(folder / "root.pem")
