"""The warehouses, each on loopback or in this process, and gone afterwards. Runs in dbt's environment."""

import os
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.differential.building_warehouses import DuckDB, postgres_server
from tests.differential.warehouses import cases


@contextmanager
def duckdb(folder, _options):
    yield DuckDB(folder).connection


@contextmanager
def postgres(_folder, options):
    with postgres_server(Path(options.postgres)) as server:
        yield server.connection


@contextmanager
def clickhouse(folder, _options):
    """The adapter runs as it is, but its driver talks to the embedded engine instead of a server."""
    import clickhouse_connect

    embedded = partial(clickhouse_connect.get_client, interface="chdb", path=str(folder / "clickhouse"))
    clickhouse_connect.get_client = lambda settings, **_: embedded(settings=settings)
    keeper = embedded()  # the engine stops when its last client closes
    try:
        yield {"type": "clickhouse", "driver": "http", "host": "127.0.0.1"}
    finally:
        keeper.close()


@contextmanager
def spark(folder, _options):
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(folder / "spark"),
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).enableHiveSupport().getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    try:
        yield {"type": "spark", "method": "session", "host": "127.0.0.1"}
    finally:
        session.stop()


@contextmanager
def trino(connector, folder, options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    home = Path(options.trino)
    (folder / "plugin").mkdir()
    (folder / "plugin" / connector).symlink_to(home / "plugin" / connector)
    (folder / "etc/catalog").mkdir(parents=True)
    catalog = [f"connector.name={connector}", f"hive.metastore.catalog.dir={(folder / 'metastore').as_uri()}"]
    if connector == "iceberg":
        catalog += ["iceberg.catalog.type=TESTING_FILE_METASTORE"]
    else:
        catalog += ["hive.metastore=file", "hive.security=allow-all"]
    (folder / "etc/catalog/lake.properties").write_text("\n".join(catalog))
    config = [f"http-server.http.port={port}", f"discovery.uri=http://127.0.0.1:{port}", "node.environment=test"]
    config += ["node.bind-ip=127.0.0.1", "node.internal-address=127.0.0.1", "http-server.log.enabled=false"]
    (folder / "etc/config.properties").write_text("\n".join(config))
    java = ["java", "-Xmx4G", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=512M", "-cp", f"{home}/lib/*"]
    command = [*java, "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer"]
    log = folder / "trino.log"
    with log.open("w") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as server:
        try:
            _wait_for_trino(server, port, log)
            yield {"type": "trino", "host": "127.0.0.1", "port": port, "user": "dbt", "database": "lake"}
        finally:
            server.kill()


def _wait_for_trino(server, port, log):
    from trino.dbapi import connect
    from trino.exceptions import Error, HttpError

    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(Error, HttpError), connect("127.0.0.1", port, "dbt") as connection:
            connection.cursor().execute("show schemas from lake").fetchall()
            return
        time.sleep(1)
    raise RuntimeError(f"Trino did not start:\n{log.read_text()[-3000:]}")


class Target(NamedTuple):
    """A warehouse, with the engine of `scripts.real_dbt` that has its adapter."""

    engine: str
    start: Callable
    cases: Callable
    types: dict
    version_query: str = "select version()"


VARCHAR = {"text": "varchar"}
TARGETS = {
    "duckdb": Target("1.12", duckdb, cases.duckdb, VARCHAR),
    "duckdb-1.10": Target("1.10", duckdb, cases.old_duckdb, VARCHAR),
    "postgres": Target("1.12-postgres", postgres, cases.postgres, {}, "show server_version"),
    "clickhouse": Target("1.12-clickhouse", clickhouse, cases.clickhouse, {"text": "String", "timestamp": "DateTime"}),
    "spark": Target("1.12-spark", spark, cases.spark, {"text": "string"}),
    "trino": Target("1.12-trino", partial(trino, "iceberg"), cases.trino, VARCHAR | {"timestamp": "timestamp(6)"}),
    "trino-hive": Target("1.12-trino", partial(trino, "hive"), cases.trino_hive, VARCHAR),
}
