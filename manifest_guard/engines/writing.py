"""Predict what dbt v1 writes into its manifest for a config that a project sets.

Most configs go in as they were read. The tables come from giving each line's config classes values of every type.
"""

import re
from functools import cache
from typing import Any

from manifest_guard.engines.catalogue import Engine

# The writer when none is known: the newest line that checks none of the configs which v2 brought.
ASSUMED_WRITER = "1.10"
# The kinds of entry that have a config which v1 leaves unchecked and v2 does not, with the first line that has each.
_FIRST_LINE_BY_KIND = {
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
# Each row has a line of dbt, kinds of entry, and config keys. From that line on, v1 converts a wrong type in those
# configs or stops at it, so no manifest holds one.
_CHECKED_CONFIGS = (
    ("1.7", " ".join(_FIRST_LINE_BY_KIND), "enabled"),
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
_RENAMED_CONFIGS = frozenset(("catalog", "data_space", "dataset", "project"))
_MAPPING_CONFIGS = ("column_types", "grants", "persist_docs")
# From this patch on, `static_analysis` is a text field, and an unquoted `off`, which YAML reads as false, is taken.
_FIRST_TO_KNOW_OFF = (1, 11, 9)
_SEVERITY = re.compile("warn|error", re.IGNORECASE)


def predict_written_config(writer: Engine, kind: str, key: str, value: Any) -> Any:
    """Return a config's value as the manifest will hold it.

    Return None where no wrong value can get there, because the writer leaves it out, or stops at it and says why.
    """
    if value is None or key in find_checked_configs(writer, kind):
        return None
    if key == "static_analysis" and writer.is_at_least("1.11") and not writer.is_patch_before(_FIRST_TO_KNOW_OFF):
        if isinstance(value, bool) and not writer.is_at_least("1.12"):
            return "on" if value else "off"
        return _predict_text_field(writer, value)
    if kind == "test" and key == "store_failures_as":
        return _predict_text_field(writer, value)
    if kind == "test" and key == "severity":
        is_severity = isinstance(value, str) and _SEVERITY.fullmatch(value)
        return value if is_severity else None
    if key in _MAPPING_CONFIGS and kind in _NODES.split():
        if not isinstance(value, dict):
            return None
        if key == "grants":
            return {privilege.lstrip("+"): as_list(grantees) for privilege, grantees in value.items()}
    return value


def _predict_text_field(writer: Engine, value: Any) -> str | None:
    """Return what is written for a field that is declared as text, or None if the writer stops at the value."""
    # The mashumaro that 1.12 installs makes text of any value.
    if isinstance(value, str) or writer.is_at_least("1.12"):
        return str(value)
    return None


def list_written_kinds(writer: Engine) -> list[str]:
    """Return the kinds of entry that this line writes, among those whose config v2 may refuse."""
    return [kind for kind, line in _FIRST_LINE_BY_KIND.items() if writer.is_at_least(line)]


@cache
def find_checked_configs(writer: Engine, kind: str) -> frozenset[str]:
    """Return the config keys of a kind of entry that the writer checks or may rename, so that they need no warning."""
    checked = set(_RENAMED_CONFIGS)
    for line, kinds, keys in _CHECKED_CONFIGS:
        if kind in kinds.split() and writer.is_at_least(line):
            checked.update(keys.split())
    return frozenset(checked)


def names_unnamed_docs(writer: Engine) -> bool:
    """Return True if a doc block with no name gets the name "None". Earlier lines write null."""
    return writer.is_at_least("1.12")


def disables_unit_tests_with_their_model(writer: Engine) -> bool:
    """Return True if the unit tests of a disabled model are written as disabled too."""
    return writer.is_at_least("1.11")


def as_list(value: Any) -> list[Any]:
    """Return a list as it is, and any other value, even None, as a list of one."""
    return value if isinstance(value, list) else [value]
