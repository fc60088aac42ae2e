"""The dbt platform's Administrative API, and the storage behind it, on loopback."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.support.samples import SAMPLES

TOKEN, ACCOUNT = "dbtu_not-a-real-token", "70403103916474"
SIGNATURE = "sig=not-a-real-signature"
MANIFEST = (SAMPLES / "clean/manifest.json").read_bytes()
DEPLOY_JOB, CI_JOB, IDLE_JOB, ENVIRONMENT = 1, 2, 3, 9
_SUCCESS, _ERROR, _PAGE = 10, 20, 100


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()
    cut_at: int | None = None
    pause: float = 0
    """Seconds of silence before each tenth of the body."""


def envelope(data, status=200, message="Success!", **extra):
    head = {"code": status, "is_success": status == 200, "user_message": message}
    return Reply(status, json.dumps({"status": head, "data": data, "extra": extra}).encode())


class Host:
    """Gives each of `scripted` once, in order, and then its usual answers."""

    def __init__(self):
        self.url = ""
        self.scripted = []
        self.requests = []

    def reply(self, path, query, headers):
        self.requests.append((path, query, headers.get("Authorization")))
        return self.scripted.pop(0) if self.scripted else self.usual(path, query, headers)

    def usual(self, path, query, headers):
        return Reply(200, MANIFEST) if path.endswith("/manifest.json") else Reply(404)


class Platform(Host):
    """One environment: a deploy job's good run 100, its later failed one, and more than a page of later CI runs."""

    def __init__(self, storage):
        super().__init__()
        self.storage = storage
        types = {DEPLOY_JOB: "scheduled", CI_JOB: "ci", IDLE_JOB: "other"}
        self.jobs = {number: {"id": number, "name": f"{kind} job", "job_type": kind} for number, kind in types.items()}
        runs = [(DEPLOY_JOB, _SUCCESS), (DEPLOY_JOB, _ERROR), *[(CI_JOB, _SUCCESS)] * (_PAGE + 20)]
        self.runs = {
            number: {"id": number, "job_definition_id": job, "environment_id": ENVIRONMENT, "status": status}
            for number, (job, status) in enumerate(runs, 100)
        }
        self.artifacts = {100: Reply(302, headers=(("Location", f"{storage.url}/100/manifest.json?{SIGNATURE}"),))}

    @property
    def variables(self):
        return {"DBT_CLOUD_ACCOUNT_HOST": self.url, "DBT_CLOUD_ACCOUNT_ID": ACCOUNT, "DBT_CLOUD_TOKEN": TOKEN}

    def usual(self, path, query, headers):
        if headers.get("Authorization") != f"Token {TOKEN}":
            return envelope(None, 401, "Invalid token.")
        if not (route := re.fullmatch(rf"/api/v2/accounts/{ACCOUNT}/(jobs|runs)/(?:(\d+)/)?(.*)", path)):
            return envelope(None, 403, "Access denied: Token is not scoped to account.")
        kind, number, rest = route.groups()
        absent = envelope(None, 404, "The requested resource was not found.")
        if not number:
            return self._listed(query)
        if rest == "artifacts/manifest.json":
            return self.artifacts.get(int(number), absent)
        record = (self.jobs if kind == "jobs" else self.runs).get(int(number))
        return envelope(self._related(record, query)) if record else absent

    def _listed(self, query):
        filters = {key: query[key] for key in ("job_definition_id", "environment_id", "status") if key in query}
        runs = [run for run in self.runs.values() if all(str(run[key]) == value for key, value in filters.items())]
        runs = runs[::-1] if query.get("order_by", "id").startswith("-") else runs
        page = runs[int(query.get("offset", 0)) :][: min(int(query.get("limit", _PAGE)), _PAGE)]
        pagination = {"count": len(page), "total_count": len(runs)}
        return envelope([self._related(run, query) for run in page], pagination=pagination)

    def _related(self, record, query):
        wanted = "job" in query.get("include_related", "")
        return record | {"job": self.jobs[record["job_definition_id"]]} if wanted else record


@contextmanager
def serving(host, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            reply = host.reply(url.path, dict(parse_qsl(url.query)), self.headers)
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(reply.body)} | dict(reply.headers)).items():
                self.send_header(name, value)
            self.end_headers()
            body = reply.body[: reply.cut_at] if self.command == "GET" else b""
            tenth = len(body) // 10 + 1
            with suppress(ConnectionError):
                for start in range(0, len(body), tenth):
                    time.sleep(reply.pause)
                    self.wfile.write(body[start : start + tenth])

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        host.port = server.server_port
        host.url = f"{'https' if tls else 'http'}://127.0.0.1:{host.port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield host
        server.shutdown()
