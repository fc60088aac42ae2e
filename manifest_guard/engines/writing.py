"""What dbt v1 writes into its manifest for a config that a project sets.

Most configs go in as they were read. The tables come from giving each line's config classes values of every type.
"""

import re
from functools import cache
from typing import Any

from manifest_guard.engines.catalogue import Engine

# The writer when none is known: the newest line that checks none of the configs which v2 brought.
ASSUMED_WRITER = "1.10"
# The kinds of entry that have a config which v1 leaves unchecked and v2 does not, with the first line that has each.
KINDS = {
    "model": "1.7",
    "seed": "1.7",
    "snapshot": "1.7",
    "analysis": "1.7",
    "test": "1.7",
    "source": "1.7",
    "unit_test": "1.8",
    "function": "1.11",
}
_NODES = "model seed snapshot analysis function"
# From that line on, v1 converts a wrong type or stops at it, so no manifest holds one.
_CHECKED = (
    ("1.7", " ".join(KINDS), "enabled"),
    ("1.7", f"{_NODES} test", "alias database group materialized meta schema tags"),
    ("1.7", _NODES, "contract docs full_refresh incremental_strategy on_configuration_change on_schema_change"),
    ("1.7", _NODES, "packages post-hook post_hook pre-hook pre_hook quoting unique_key"),
    ("1.7", "model", "access"),
    ("1.7", "seed", "delimiter"),
    ("1.7", "snapshot", "check_cols strategy target_database target_schema updated_at"),
    ("1.7", "test", "error_if fail_calc limit store_failures warn_if where"),
    ("1.8", "unit_test", "meta tags"),
    ("1.9", "snapshot", "dbt_valid_to_current snapshot_meta_column_names"),
    ("1.9", "source", "freshness"),
    ("1.10", "model", "freshness"),
    ("1.10", "source", "loaded_at_field loaded_at_query meta tags"),
    ("1.11", "function", "entry_point runtime_version type volatility"),
    ("1.12", "model", "latest_version_pointer on_error"),
    ("1.12", "test", "sql_header"),
    ("1.12", "function", "snowflake"),
)
# Some adapters rename these to `database` and `schema`, and a project does not say which adapter it runs on.
_RENAMED = frozenset(("catalog", "data_space", "dataset", "project"))
_MAPPINGS = ("column_types", "grants", "persist_docs")
_FIRST_TO_KNOW_OFF = (1, 11, 9)
_SEVERITY = re.compile("warn|error", re.IGNORECASE)


def kinds_written_by(writer: Engine) -> list[str]:
    return [kind for kind, line in KINDS.items() if writer.since(line)]


@cache
def checked_configs(writer: Engine, kind: str) -> frozenset[str]:
    rows = (keys for line, kinds, keys in _CHECKED if kind in kinds.split() and writer.since(line))
    return _RENAMED.union(*(keys.split() for keys in rows))


def predict_written_config(writer: Engine, kind: str, key: str, value: Any) -> Any:
    """`value` as the manifest will hold it. None where the writer leaves it out, or stops at it and says why."""
    if value is None or key in checked_configs(writer, kind):
        return None
    if key == "static_analysis" and writer.since("1.11") and not writer.is_patch_before(_FIRST_TO_KNOW_OFF):
        if isinstance(value, bool) and not writer.since("1.12"):
            return "on" if value else "off"
        return _text(writer, value)
    if kind == "test" and key == "store_failures_as":
        return _text(writer, value)
    if kind == "test" and key == "severity":
        return value if isinstance(value, str) and _SEVERITY.fullmatch(value) else None
    if kind in _NODES.split() and key in _MAPPINGS and not isinstance(value, dict):
        return None
    if kind in _NODES.split() and key == "grants":
        return {name.lstrip("+"): as_list(grantees) for name, grantees in value.items()}
    return value


def names_unnamed_docs(writer: Engine) -> bool:
    """Whether a doc block with no name gets the name "None". Earlier lines write null."""
    return writer.since("1.12")


def disables_unit_tests_with_their_model(writer: Engine) -> bool:
    return writer.since("1.11")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(writer: Engine, value: Any) -> str | None:
    """For a field that is declared as text. The mashumaro that 1.12 installs makes text of any value."""
    return str(value) if isinstance(value, str) or writer.since("1.12") else None
