"""`fetch` from object stores: the real drivers against servers on loopback.

gcsfs and adlfs are large, so their tests are `long` and need the extras gcs and azure. The quick tests replay what
those drivers raise.
"""

import base64
import gzip
import json
import re
import socket
from functools import partial
from types import SimpleNamespace

import pytest

from tests.remote.proxy_server import INSIDE, PASSWORD, http_greeting, proxy_to
from tests.support.platform_server import MANIFEST, Host, Reply, serving


def real_driver(test):
    return pytest.mark.live(pytest.mark.long(test))


@pytest.fixture
def aws(monkeypatch):
    settings = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_DEFAULT_REGION": "us-east-1"}
    for name, value in (settings | {"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1"}).items():
        monkeypatch.setenv(name, value)
    return partial(monkeypatch.setenv, "AWS_ENDPOINT_URL")


@pytest.fixture
def bucket(aws):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    aws("http://{}:{}".format(*server.get_host_and_port()))
    yield boto3.Session().resource("s3").create_bucket(Bucket="artifacts")
    server.stop()


def test_s3(fetch, bucket):
    bucket.put_object(Key="prod/manifest.json", Body=MANIFEST)
    bucket.put_object(Key="packed/manifest.json.gz", Body=gzip.compress(MANIFEST))
    bucket.put_object(Key="half/manifest.json", Body=MANIFEST[:9000])
    for source in ("prod", "prod/", "prod/manifest.json", "packed/manifest.json.gz"):
        assert fetch(f"s3://artifacts/{source}") is None
    assert "truncated" in fetch("s3://artifacts/half")["message"]
    assert fetch("s3://artifacts/absent")["rule"] == fetch("s3://absent/prod")["rule"] == "fetch-no-manifest"


@real_driver
def test_s3_names_the_variable_that_its_driver_reads(fetch, aws, company_tls, monkeypatch):
    context, root = company_tls
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1, raising=False)
    with serving(Host(), context) as host:
        aws(host.url)
        monkeypatch.setenv("SSL_CERT_FILE", root)
        assert "set AWS_CA_BUNDLE" in fetch("s3://artifacts/prod")["help"]
        monkeypatch.setenv("AWS_CA_BUNDLE", root)
        assert fetch("s3://artifacts/prod") is None


class Storage(Host):
    """One object, as the JSON API of Google Cloud Storage and as Azure's blob API give it."""

    refusal = None
    pause = 0

    def usual(self, path, query, headers):
        if self.refusal:
            return Reply(self.refusal, json.dumps({"error": {"code": self.refusal, "message": "No."}}).encode())
        if path.endswith("/o"):
            return Reply(200, b"{}")
        if path.startswith("/storage/") and "alt" not in query:
            return Reply(200, json.dumps({"name": "prod/manifest.json", "size": str(len(MANIFEST))}).encode())
        about = {"x-ms-blob-type": "BlockBlob", "ETag": '"1"', "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        if not (wanted := headers.get("x-ms-range") or headers.get("Range")):
            return Reply(200, MANIFEST, tuple(about.items()), pause=self.pause)
        first, last = map(int, re.findall("[0-9]+", wanted))
        body = MANIFEST[first : last + 1]
        about["Content-Range"] = f"bytes {first}-{first + len(body) - 1}/{len(MANIFEST)}"
        return Reply(206, body, tuple(about.items()), pause=self.pause)


@pytest.fixture(params=["gcsfs", "adlfs"])
def store(request, monkeypatch):
    """Points a driver at a URL, with no search for credentials and no pause between tries. Gives the source."""
    quiet = {"NO_GCE_CHECK": "true", "GCSFS_NO_TELEMETRY": "1", "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}
    for name, value in quiet.items():
        monkeypatch.setenv(name, value)
    pytest.importorskip(request.param)

    def google(url):
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
        monkeypatch.setattr("fsspec.config.conf", {"gs": {"token": "anon"}, "gcs": {"token": "anon"}})
        monkeypatch.setattr("gcsfs.retry.random", SimpleNamespace(random=lambda: -32))
        return "gs://artifacts/prod"

    def azure(url):
        key = base64.b64encode(PASSWORD.encode()).decode()
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", f"AccountName=a;AccountKey={key};BlobEndpoint={url}/a")
        monkeypatch.setattr("azure.storage.blob.aio.ExponentialRetry.get_backoff_time", lambda *_: 0)
        return "az://artifacts/prod"

    return google if request.param == "gcsfs" else azure


@real_driver
def test_the_time_out_limits_silence_and_not_the_transfer(fetch, store):
    with serving(Storage()) as host:
        host.pause = 0.3
        assert fetch(store(host.url), "--timeout=2") is None
        host.pause = 2
        assert "silent for 0.5 s" in fetch(store(host.url), "--timeout=0.5")["message"]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        source = store(f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert "silent for 0.1 s" in fetch(source, "--timeout=0.1")["message"]


@real_driver
@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_no_network_fault(fetch, store, status):
    with serving(Storage()) as host:
        host.refusal = status
        assert fetch(store(host.url))["rule"] == "fetch-denied"


@real_driver
def test_a_driver_uses_the_proxy_and_explains_its_certificate(fetch, store, company_tls, monkeypatch):
    with serving(Storage(), company_tls[0]) as host, proxy_to(host, http_greeting) as (proxy, asked):
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy}")
        assert "set SSL_CERT_FILE" in fetch(store(f"https://{INSIDE}"))["help"]
    assert asked[0].startswith(f"CONNECT {INSIDE}:443".encode())


@real_driver
def test_azure_without_an_account(fetch, monkeypatch):
    pytest.importorskip("adlfs")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", PASSWORD)
    assert "AZURE_STORAGE_ACCOUNT_NAME" in fetch("az://artifacts/prod")["help"]


def driver_error(name, text, **attributes):
    return type(name, (Exception,), attributes)(text)


NO_ACCOUNT = (
    "unable to connect to account for Must provide either a connection_string or account_name with credentials!!"
)


@pytest.mark.parametrize(
    ("scheme", "error", "rule", "says"),
    [
        ("gs", OSError("Forbidden: b/artifacts/o\nNo."), "fetch-denied", "credentials"),
        ("gs", driver_error("HttpError", "No., 401", code=401), "fetch-denied", "credentials"),
        ("az", driver_error("HttpResponseError", "No.", status_code=403), "fetch-denied", "credentials"),
        ("az", ValueError(NO_ACCOUNT), "fetch-denied", "AZURE_STORAGE_ACCOUNT_NAME"),
        ("az", driver_error("FSTimeoutError", ""), "fetch-failed", "silent for 60 s"),
        ("gs", OSError(f"no route to https://me:{PASSWORD}@proxy.invalid/"), "fetch-failed", "Check the network"),
    ],
)
def test_what_a_driver_raises(fetch, monkeypatch, scheme, error, rule, says):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("fsspec.core.url_to_fs", fail)
    finding = fetch(f"{scheme}://artifacts/prod")
    assert finding["rule"] == rule
    assert says in finding["message"] + finding["help"]


@pytest.fixture
def stand_in(monkeypatch):
    """Every store is a file system in memory that holds the manifest. Gives the options that the driver got."""
    from fsspec.implementations.memory import MemoryFileSystem

    options = {}
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    MemoryFileSystem().pipe("/manifest.json", MANIFEST)
    monkeypatch.setattr(
        "fsspec.core.url_to_fs", lambda url, **given: options.update(given) or (MemoryFileSystem(), "/manifest.json")
    )
    monkeypatch.setattr("manifest_guard.remote.stores._BLOCK_BYTES", 10_000)
    return options


def test_gcsfs_gets_a_limit_on_silence_and_the_proxy(fetch, stand_in):
    assert fetch("gs://artifacts/prod", "--timeout=7") is None
    limit = stand_in["requests_timeout"]
    assert (limit.total, limit.sock_read, limit.sock_connect) == (None, 7, 7)
    assert stand_in["session_kwargs"] == {"trust_env": True}


def test_azure_is_read_range_by_range(fetch, stand_in):
    assert fetch("az://artifacts/prod", "--timeout=7") is None
    assert stand_in["read_timeout"] == 7
