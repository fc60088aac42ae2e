"""The cases of each warehouse."""

from tests.differential.warehouses.edits import DAYS, EDITS, VALUE_EDITS, case

SETTINGS = ["ignore", "fail", "append_new_columns", "sync_all_columns"]
TABLE, VIEW, MATERIALIZED = ({"materialized": name} for name in ("table", "view", "materialized_view"))
CHECK = {"unique_key": "id", "strategy": "check", "check_cols": "all"}
TIMESTAMP = {"unique_key": "id", "strategy": "timestamp", "updated_at": "seen_at"}


def incremental(strategy=None, **config):
    return {"materialized": "incremental"} | ({"incremental_strategy": strategy} if strategy else {}) | config


APPEND = incremental("append")
MERGE = incremental("merge", unique_key="id")
DELETE_INSERT = incremental("delete+insert", unique_key="id")
MICROBATCH = incremental("microbatch", event_time="seen_at", batch_size="day", begin=DAYS[0])
KEYED_MICROBATCH = MICROBATCH | {"unique_key": "id"}
COMMON = {
    "append": APPEND,
    "delete+insert": DELETE_INSERT,
    "delete+insert_no_key": incremental("delete+insert"),
    "merge": MERGE,
    "merge_no_key": incremental("merge"),
}


def grid(strategies, edits=EDITS):
    for name, config in strategies.items():
        for setting in SETTINGS:
            for edit in edits:
                yield case(f"{name}/{setting}", "model", config | {"on_schema_change": setting}, edit)


def seeds(name="seed", text="varchar", **config):
    for edit in [*EDITS, "lose_last", "int_to_decimal", "int_to_huge_bigint"]:
        if edit != "int_to_bigint":  # a CSV file cannot show it
            yield case(name, "seed", config, edit)
    typed = config | {"column_types": {"amount": "int"}}
    for new, edit in [("bigint", "int_to_bigint"), ("bigint", "int_to_huge_bigint"), (text, "int_to_text")]:
        yield case(f"{name}/column_types", "seed", typed, edit, {"column_types": {"amount": new}})
    yield case(f"{name}/column_types_missing", "seed", config, "same", {"column_types": {"absent": "int"}}, fresh=True)


def snapshots():
    new_record = {"hard_deletes": "new_record"}
    strategies = {
        "timestamp": TIMESTAMP,
        "check_all": CHECK,
        "check_amount": CHECK | {"check_cols": ["amount"]},
        "new_record": TIMESTAMP | new_record,
    }
    for name, config in strategies.items():
        for edit in EDITS:
            yield case(f"snapshot/{name}", "snapshot", config, edit)
    changes = {
        "to_new_record": (new_record, "same"),
        "to_invalidate": ({"hard_deletes": "invalidate"}, "same"),
        "meta_column_names": ({"snapshot_meta_column_names": {"dbt_valid_to": "valid_to"}}, "same"),
        "key_to_gained": ({"unique_key": "extra"}, "gain_last"),
        "key_list_with_gained": ({"unique_key": ["id", "extra"]}, "gain_last"),
        "key_to_existing": ({"unique_key": "tax"}, "same"),
        "key_missing": ({"unique_key": "absent"}, "same"),
    }
    for name, config in [("timestamp", TIMESTAMP), ("check_all", CHECK)]:
        for change, (changed, edit) in changes.items():
            yield case(f"snapshot/{name}/{change}", "snapshot", config, edit, changed, fresh=True)
    for name, config, changed, edit in [
        ("from_new_record", TIMESTAMP | new_record, {"hard_deletes": "ignore"}, "same"),
        ("updated_at_missing", TIMESTAMP, {"updated_at": "absent"}, "same"),
        ("check_cols_missing", CHECK, {"check_cols": ["absent"]}, "same"),
        ("check_cols_gained", CHECK | {"check_cols": ["amount"]}, {"check_cols": ["amount", "extra"]}, "gain_last"),
    ]:
        yield case(f"snapshot/{name}", "snapshot", config, edit, changed, fresh=True)


def missing(name, config, naming, kind="model"):
    """Yield a config that starts to name a column that never was, and one whose column the query loses."""
    yield case(f"config/{name}/never_there", kind, config, "same", naming("absent"), fresh=True)
    config = config | naming("tax")
    if config.get("materialized") != "incremental":
        yield case(f"config/{name}/dropped", kind, config, "lose", fresh=True)
        return
    # Under the other two settings, losing any column fails the run.
    for setting in ("append_new_columns", "sync_all_columns"):
        yield case(f"config/{name}/dropped/{setting}", kind, config | {"on_schema_change": setting}, "lose", fresh=True)


def missing_keys(strategies):
    for name, config in strategies.items():
        yield from missing(f"unique_key/{name}", config, lambda column: {"unique_key": column})


def missing_predicate(name, config, prefix=""):
    yield from missing(
        f"incremental_predicates/{name}", config, lambda column: {"incremental_predicates": [f"{prefix}{column} > 0"]}
    )


def missing_in_merge():
    for key in ("merge_update_columns", "merge_exclude_columns"):
        yield from missing(key, MERGE, lambda column, key=key: {key: [column]})
    yield from missing_predicate("merge", MERGE, "DBT_INTERNAL_DEST.")


def missing_event_time(microbatch):
    for name, config in [("microbatch", microbatch), ("append", APPEND), ("table", TABLE)]:
        yield case(
            f"config/event_time/{name}/never_there", "model", config, "same", {"event_time": "absent"}, fresh=True
        )


def missing_in_common(microbatch):
    yield from missing_keys(
        {"default": incremental(), "append": APPEND, "delete+insert": DELETE_INSERT, "merge": MERGE}
    )
    yield from missing_in_merge()
    yield from missing_predicate("append", APPEND)
    yield from missing_predicate("delete+insert", DELETE_INSERT)
    yield from missing_event_time(microbatch)


def rebuilt(**configs):
    for name, config in configs.items():
        for edit in EDITS:
            yield case(name, "model", config, edit)


def views(synced=APPEND):
    parents = {"table": TABLE, "view": VIEW, "sync_all_columns": synced | {"on_schema_change": "sync_all_columns"}}
    for name, config in parents.items():
        for edit in ("same", "gain_last", "lose", "swap", "int_to_bigint"):
            for reader in ("*", "id, amount"):
                yield case(f"view_on/{name}/{reader}", "model", config, edit, reader=reader)
    yield case("view_on/seed/*", "seed", {}, "same", reader="*")


def duckdb_merges():
    strategies = {name: COMMON[name] for name in ("merge", "merge_no_key")}
    strategies["merge_update_columns"] = MERGE | {"merge_update_columns": ["amount"]}
    strategies["merge_exclude_columns"] = MERGE | {"merge_exclude_columns": ["amount"]}
    yield from grid(strategies)


def old_duckdb():
    yield from duckdb_merges()
    yield from missing_keys({"merge": MERGE})
    yield from missing_in_merge()


def duckdb():
    yield from grid({name: config for name, config in COMMON.items() if "merge" not in name})
    yield from duckdb_merges()
    yield from grid({"default": incremental(unique_key="id"), "microbatch": MICROBATCH})
    yield from grid({"append": APPEND}, VALUE_EDITS)
    yield from seeds()
    yield from seeds("slow_seed", fast=False)
    yield from snapshots()
    yield from missing_in_common(MICROBATCH)
    yield from views()


def postgres():
    def index(column):
        return {"indexes": [{"columns": [column]}]}

    yield from grid(COMMON | {"default": incremental(unique_key="id"), "microbatch": KEYED_MICROBATCH})
    yield from grid({"append": APPEND}, VALUE_EDITS)
    yield from seeds()
    yield from snapshots()
    yield from rebuilt(materialized_view=MATERIALIZED)
    yield case("materialized_view/new_index", "model", MATERIALIZED, "logic", index("id"), fresh=True)
    yield case("materialized_view/index_on_gained", "model", MATERIALIZED, "gain_last", index("extra"), fresh=True)
    yield from missing_in_common(KEYED_MICROBATCH)
    yield from missing_keys({"microbatch": KEYED_MICROBATCH})
    for name, config in [("table", TABLE), ("view", VIEW), ("append", APPEND), ("materialized_view", MATERIALIZED)]:
        yield from missing(f"indexes/{name}", config, index)
    yield from missing("indexes/seed", {}, index, "seed")
    yield from missing("indexes/snapshot", TIMESTAMP, index, "snapshot")
    yield from views()


def clickhouse():
    keyed = {
        "default": incremental(unique_key="id"),
        "append_with_key": APPEND | {"unique_key": "id"},
        "inserts_only": incremental(unique_key="id", inserts_only=True),
        "legacy": incremental("legacy", unique_key="id"),
        "delete+insert": DELETE_INSERT,
        "microbatch": KEYED_MICROBATCH,
    }
    overwrite = incremental("insert_overwrite", partition_by="id")
    keyless = {"append": APPEND, "delete+insert_no_key": incremental("delete+insert"), "insert_overwrite": overwrite}
    yield from grid(keyless | keyed)
    yield from grid({"append": APPEND, "legacy": keyed["legacy"], "delete+insert": DELETE_INSERT}, VALUE_EDITS)
    yield from seeds()
    yield from snapshots()
    for setting in SETTINGS:
        for edit in EDITS:
            yield case(
                f"materialized_view/{setting}", "model", MATERIALIZED | {"on_schema_change": setting}, edit, fed=True
            )
    yield from missing_keys(keyed)
    yield from missing_predicate("delete+insert", DELETE_INSERT)
    yield from missing_event_time(KEYED_MICROBATCH)
    for name, config in [("table", TABLE), ("append", APPEND), ("delete+insert", DELETE_INSERT)]:
        for key in ("order_by", "partition_by"):
            yield from missing(f"{key}/{name}", config, lambda column, key=key: {key: column})
        # A primary key must be a prefix of the sorting key, so it cannot name a column alone.
        yield from missing(f"primary_key/{name}", config, lambda column: {"primary_key": column, "order_by": column})
    yield from missing("partition_by/insert_overwrite", overwrite, lambda column: {"partition_by": column})
    yield from views(synced=DELETE_INSERT)  # without a key, this adapter does not read on_schema_change


def spark():
    """Merges and snapshots are left out, as they need Delta, Iceberg or Hudi, none of which pyspark includes."""
    overwrite = incremental("insert_overwrite")
    partitioned = overwrite | {"partition_by": "id"}
    microbatch = MICROBATCH | {"partition_by": "id"}
    strategies = {"insert_overwrite": overwrite, "insert_overwrite_partitioned": partitioned, "microbatch": microbatch}
    yield from grid({"append": APPEND} | strategies)
    yield from grid({"append": APPEND}, VALUE_EDITS)
    yield from seeds(text="string")
    yield from missing_keys({"default": incremental(), "insert_overwrite": overwrite})
    yield from missing_predicate("append", APPEND)
    yield from missing_event_time(microbatch)
    for name, config in [("table", TABLE), ("append", APPEND), ("insert_overwrite", overwrite)]:
        yield from missing(f"partition_by/{name}", config, lambda column: {"partition_by": column})
        yield from missing(f"clustered_by/{name}", config, lambda column: {"clustered_by": column, "buckets": 2})
    yield case("insert_overwrite/gains_partition_by", "model", overwrite, "same", {"partition_by": "id"}, fresh=True)
    yield from views()


def array_property(key, *columns):
    return {"properties": {key: f"ARRAY{list(columns)}"}}


def trino():
    yield from grid(COMMON | {"microbatch": MICROBATCH})
    yield from grid({"append": APPEND}, VALUE_EDITS)
    yield from seeds()
    yield from snapshots()
    yield from rebuilt(materialized_view=MATERIALIZED)
    yield from missing_in_common(MICROBATCH)
    for name, config in [("table", TABLE), ("append", APPEND)]:
        for key in ("partitioning", "sorted_by"):
            yield from missing(f"{key}/{name}", config, lambda column, key=key: array_property(key, column))
    yield from views()


def trino_hive():
    """A Hive table wants its partition columns last, in their order. Athena's default tables are of this kind."""
    yield from grid({"append": APPEND})
    for name, config in [("table", TABLE), ("append", APPEND | {"on_schema_change": "append_new_columns"})]:
        for columns, edits in [
            (["note"], ["same", "gain_middle", "gain_last", "lose_last"]),
            (["amount", "tax", "note"], ["same", "swap"]),
        ]:
            partitioned = config | array_property("partitioned_by", *columns)
            for edit in edits:
                yield case(f"partitioned_by/{name}/{','.join(columns)}", "model", partitioned, edit, fresh=True)
        for label, columns in [("not_last", ["tax"]), ("other_order", ["note", "tax"]), ("never_there", ["absent"])]:
            changed = array_property("partitioned_by", *columns)
            yield case(f"config/partitioned_by/{name}/{label}", "model", config, "same", changed, fresh=True)
