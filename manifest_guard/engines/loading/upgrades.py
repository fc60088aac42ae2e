"""What dbt v1 does to a manifest of an older schema before it reads it, as far as that bears on whether it loads."""

from typing import Any

_ADDED_SECTIONS = ("groups", "group_map", "unit_tests", "semantic_models", "saved_queries")
_LAST_WITH_OLD_METRICS = 9
_WITH_BARE_FILTERS = 10
_FILTERED_PARAMETERS = ("measure", "numerator", "denominator", "input_measures", "metrics")


class Upgrade:
    """From the given schema version. Nothing is altered in place, and what is malformed stays so."""

    def __init__(self, version: int) -> None:
        self._version = version
        self._drops_metrics = version <= _LAST_WITH_OLD_METRICS
        self.added_sections = _ADDED_SECTIONS + (("metrics", "disabled") if self._drops_metrics else ())

    def section(self, name: str, value: Any) -> Any:
        if name == "metrics" and self._drops_metrics:
            return {}
        if not isinstance(value, dict):
            return value
        if name == "docs":
            return {key: doc | {"resource_type": "doc"} if isinstance(doc, dict) else doc for key, doc in value.items()}
        if name == "disabled":
            return {key: self._disabled(key, entries) for key, entries in value.items()}
        if name in ("nodes", "exposures", "metrics"):
            return {key: self._entry(entry, is_metric=name == "metrics") for key, entry in value.items()}
        return value

    def _disabled(self, key: str, entries: Any) -> Any:
        if not isinstance(entries, list):
            return entries
        if self._drops_metrics:
            entries = [each for each in entries if not isinstance(each, dict) or each.get("resource_type") != "metric"]
        return [self._entry(entry, is_metric=key.startswith("metric.")) for entry in entries]

    def _entry(self, entry: Any, *, is_metric: bool) -> Any:
        if not isinstance(entry, dict):
            return entry
        if "raw_sql" in entry:
            entry = entry | {"raw_code": entry["raw_sql"]}
        if isinstance(refs := entry.get("refs"), list | dict | str):
            # A ref that is a list of names becomes a sound one, and any other is dropped. An empty list is a crash.
            entry = entry | {"refs": [ref for ref in refs if ref == []]}
        if is_metric and self._version == _WITH_BARE_FILTERS:
            entry = _with_filter_wrapped(entry)
            if isinstance(given := entry.get("type_params"), dict):
                wrapped = {key: _with_filter_wrapped(given[key]) for key in _FILTERED_PARAMETERS if key in given}
                entry = entry | {"type_params": given | wrapped}
        return entry


def _with_filter_wrapped(holder: Any) -> Any:
    if isinstance(holder, list):
        return [_with_filter_wrapped(item) for item in holder]
    if not isinstance(holder, dict) or holder.get("filter") is None:
        return holder
    return holder | {"filter": {"where_filters": [holder["filter"]]}}
