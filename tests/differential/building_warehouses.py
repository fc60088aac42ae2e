"""The databases that dbt builds in. Runs in dbt's environment, which has their drivers."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.differential.building_project import PROJECT


class DuckDB:
    def __init__(self, folder):
        self.path = folder / f"{PROJECT}.duckdb"
        self.connection = {"type": "duckdb", "path": str(self.path), "settings": {"threads": 1}}

    def _release(self):
        from dbt.adapters.duckdb.connections import DuckDBConnectionManager

        if DuckDBConnectionManager._ENV:  # dbt keeps the file open between commands
            DuckDBConnectionManager._ENV.close()
            DuckDBConnectionManager._ENV = None

    @contextmanager
    def cursor(self):
        import duckdb

        self._release()
        self.error = duckdb.Error
        with duckdb.connect(self.path, config={"threads": 1}) as connection:
            yield connection

    def save(self, path):
        self._release()
        shutil.copy(self.path, path)

    def restore(self, path):
        self._release()
        shutil.copy(path, self.path)


class Postgres:
    def __init__(self, programs, port):
        self.programs = programs
        self.address = {"host": "127.0.0.1", "port": port, "user": "dbt"}
        self.connection = {"type": "postgres", **self.address, "password": "", "dbname": PROJECT}
        self._run("createdb", PROJECT)

    def _run(self, program, *arguments):
        address = [f"--{key}={value}" for key, value in self.address.items()]
        subprocess.run([self.programs / program, *address, *arguments], check=True, stdout=subprocess.DEVNULL)

    @contextmanager
    def cursor(self):
        import psycopg2

        self.error = psycopg2.Error
        with closing(psycopg2.connect(**self.address, dbname=PROJECT)) as connection:
            connection.autocommit = True
            yield connection.cursor()

    def save(self, path):
        self._run("pg_dump", f"--file={path}", PROJECT)

    def restore(self, path):
        self._run("dropdb", "--force", PROJECT)
        self._run("createdb", PROJECT)
        self._run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={path}", PROJECT)


@contextmanager
def postgres_server(programs):
    """A server of its own on loopback, gone afterwards."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # Postgres does not run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, f"--pgdata={folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=dbt", "--auth=trust", "--no-sync", "--locale=C", "--encoding=UTF8")
        settings = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c jit=off -c autovacuum=off"
        run("pg_ctl", "start", f"--options={settings}", f"--log={folder}/log")
        try:
            yield Postgres(programs, port)
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@contextmanager
def open_warehouse(name, folder, postgres_programs):
    if name == "duckdb":
        yield DuckDB(folder)
        return
    with postgres_server(Path(postgres_programs)) as server:
        yield server
