"""`fetch` against servers on loopback: the dbt platform's API, and plain HTTP."""

import gzip
import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manifest_guard import GuardError
from manifest_guard.remote import public_name
from tests.support.checkout import checkout
from tests.support.platform_server import CI_JOB, IDLE_JOB, MANIFEST, SIGNATURE, TOKEN, Reply, envelope
from tests.support.samples import SAMPLES

PROXY_PAGE = b"<!DOCTYPE html><html><title>Blocked by policy</title></html>"


@pytest.mark.parametrize("source", ["dbt://job/1", "dbt://run/100", "dbt://environment/9"])
def test_the_token_goes_to_the_api_and_not_to_storage(fetch, platform, source):
    assert fetch(source) is None
    assert {token for *_, token in platform.requests} == {f"Token {TOKEN}"}
    assert [token for *_, token in platform.storage.requests] == [None]


def test_an_environment_pages_past_its_ci_runs(guard, platform):
    assert "run 100 of job 1" in guard("fetch", "dbt://environment/9", "-o", "prod").out
    assert [query["offset"] for path, query, _ in platform.requests if path.endswith("/runs/")] == ["0", "100"]


@pytest.mark.parametrize("body", [MANIFEST, gzip.compress(MANIFEST)], ids=["plain", "gzip"])
def test_the_api_may_send_the_file_itself(fetch, platform, body):
    platform.artifacts[100] = Reply(200, body)
    assert fetch("dbt://run/100?step=2") is None
    assert platform.requests[-1][1] == {"step": "2"}


@pytest.mark.parametrize(
    ("source", "rule", "says"),
    [
        (f"dbt://job/{CI_JOB}", "fetch-ci-job", "is a CI job"),
        ("dbt://run/150", "fetch-ci-job", "is a CI run"),
        (f"dbt://job/{IDLE_JOB}", "fetch-no-manifest", "never had a successful run"),
        ("dbt://run/101", "fetch-no-manifest", "failed) has no manifest"),
        ("dbt://job/404", "fetch-no-manifest", "the account has no job 404"),
    ],
)
def test_the_causes_behind_dbt1203_are_told_apart(fetch, platform, source, rule, says):
    finding = fetch(source)
    assert (finding["rule"], finding["dbt_code"]) == (rule, "dbt1203")
    assert says in finding["message"]


@pytest.mark.parametrize(
    ("variable", "says"), [("DBT_CLOUD_TOKEN", "token is refused"), ("DBT_CLOUD_ACCOUNT_ID", "no access")]
)
def test_a_wrong_token_or_account(fetch, platform, monkeypatch, variable, says):
    monkeypatch.setenv(variable, "123")
    finding = fetch("dbt://job/1")
    assert finding["rule"] == "fetch-denied"
    assert says in finding["message"]


def test_a_reply_that_repeats_the_token_is_masked(fetch, platform):
    platform.scripted = [envelope(None, 401, f"Invalid token {TOKEN}")]
    assert "Invalid token ***" in fetch("dbt://job/1")["message"]


def test_a_rate_limit_is_retried_only_when_the_reply_says_when(fetch, platform):
    platform.scripted = [Reply(429, headers=(("Retry-After", "0"),)), Reply(503)]
    assert fetch("dbt://job/1") is None
    platform.scripted, platform.requests = [Reply(429)], []
    assert fetch("dbt://job/1")["dbt_code"] == "dbt1202"
    assert len(platform.requests) == 1


def test_a_cut_connection_is_retried_three_times(fetch, platform):
    platform.storage.scripted = [Reply(200, MANIFEST, cut_at=5000)] * 3
    assert fetch("dbt://job/1") is None
    platform.storage.scripted = [Reply(200, MANIFEST, cut_at=5000)] * 4
    assert "cut the connection" in fetch("dbt://job/1")["message"]


@pytest.mark.parametrize("reply", [Reply(403, PROXY_PAGE), Reply(200, PROXY_PAGE)])
def test_storage_behind_a_proxy(fetch, platform, reply):
    platform.storage.scripted = [reply]
    finding = fetch("dbt://job/1")
    assert finding["rule"] == "fetch-storage-blocked"
    assert "The token and the account are fine" in finding["help"]


def test_a_proxy_in_place_of_the_api(fetch, platform):
    platform.scripted = [Reply(200, PROXY_PAGE)]
    assert "something other than JSON" in fetch("dbt://job/1")["message"]


def test_a_silent_host_times_out(fetch, platform):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        finding = fetch(f"http://127.0.0.1:{silent.getsockname()[1]}/", "--timeout=0.1")
    assert "timed out after 0.1 s" in finding["message"]


@pytest.mark.parametrize(
    ("body", "says"), [(MANIFEST[:9000], "truncated"), (b'{"error": "no"}', "not a dbt manifest")], ids=["half", "json"]
)
def test_only_a_whole_manifest_replaces_the_file(fetch, platform, body, says):
    platform.storage.scripted = [Reply(200, body)]
    assert says in fetch(f"{platform.storage.url}/manifest.json?{SIGNATURE}")["message"]


def test_a_url_gets_no_token(fetch, platform):
    assert fetch(f"{platform.storage.url}/artifacts/") is None
    assert platform.storage.requests == [("/artifacts/manifest.json", {}, None)]


def test_the_project_cannot_name_the_host(guard, platform, monkeypatch):
    checkout()
    with Path("dbt_project.yml").open("a") as file:
        file.write(f"dbt-cloud: {{tenant_hostname: '{platform.url}', account-host: '{platform.url}'}}\n")
    monkeypatch.delenv("DBT_CLOUD_ACCOUNT_HOST")
    run = guard("check", "--state=dbt://job/1")
    assert (run.code, platform.requests) == (2, [])
    assert "set DBT_CLOUD_ACCOUNT_HOST" in run.err


def test_other_commands_take_the_same_sources(guard, platform):
    local = SAMPLES / "changed"
    assert guard("check", local, "--state=dbt://job/1", "--format=json").json["manifests"][1]["loads"]["1.12"]
    assert guard("diff", local, "--state=dbt://job/1", "--format=json").json["selected"]["modified.macros"]
    assert guard("compat", "prod=dbt://job/1", f"dev={local}").code == 0
    assert "fetch-ci-job" in guard("check", local, f"--state=dbt://job/{CI_JOB}").out


@pytest.mark.parametrize("source", ["prod", "ftp://host.invalid/", "http://host.invalid/", "dbt://project/1"])
def test_what_is_no_source_is_bad_usage(guard, source):
    run = guard("fetch", source, "-o", "state")
    assert run.code == 2
    assert source in run.err


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("https://me:secret@host.example/m.json?sig=secret#secret", "https://host.example/m.json"),
        ("HTTPS://secret@host:8443?secret", "HTTPS://host:8443"),
        ("https:/me:secret@host.example/m.json?sig=secret/manifest.json", "https:/host.example/m.json"),
        ("/repo/dbt/https:/host.example/m.json#secret", "/repo/dbt/https:/host.example/m.json"),
        (r"C:\repo\https:\me:secret@host.example\m.json?secret", r"C:\repo\https:\host.example\m.json"),
        ("prod=s3://key:se@cret@bucket/prod", "prod=s3://bucket/prod"),
        ("s3://key:se/cret@bucket/prod", "s3://..."),
        ("https://me:se?cret@host.example/", "https://..."),
        ("https://host.example:8443/a@1/m.json?by=me@host.example", "https://host.example:8443/a@1/m.json"),
        ("s3://bucket/a::https://me:secret@host.example/", "s3://bucket/a::https://..."),
        ("abfss://state@shop.dfs.core.windows.net/prod?sig=secret", "abfss://state@shop.dfs.core.windows.net/prod"),
        ("abfs://shop:secret@state/prod", "abfs://state/prod"),
        ("dbt://secret@job/1?token=secret", "dbt://job/1"),
        *[(same, same) for same in ("dbt://job/1?step=2", "s3://bucket/me@team/", "prod#1/m?.json", "C:/a@b#1")],
    ],
)
def test_the_public_name_of_a_source(source, name):
    assert public_name(source) == name
    assert str(GuardError(f"no {source} here")) == f"no {name} here"


SECRETS = st.lists(st.sampled_from(["QQ", *":/?#@%= \n"]), min_size=1, max_size=6).map(
    lambda parts: "QQ" + "".join(parts)
)


@given(st.sampled_from(["https", "s3", "abfss", "dbt"]), SECRETS, SECRETS, st.sampled_from("?#"))
def test_no_secret_is_left_in_a_public_name(scheme, password, query, mark):
    url = f"{scheme}://me:{password}@host.example/prod{mark}{query}"
    for source in (url, str(Path(url)), str(Path(url).absolute() / "manifest.json")):
        assert "QQ" not in public_name(source)
