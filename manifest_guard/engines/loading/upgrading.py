"""What dbt v1 does to a manifest of an older schema before it reads it, as far as that bears on whether it loads."""

from typing import Any

_ADDED_SECTIONS = ("groups", "group_map", "unit_tests", "semantic_models", "saved_queries")
# Up to this schema version, metrics have an older form, and v1 drops them.
_LAST_WITH_OLD_METRICS = 9
# In this schema version, a metric's filter is a single one, which v1 puts into a list of `where_filters`.
_VERSION_WITH_BARE_FILTERS = 10
_FILTERED_PARAMETERS = ("measure", "numerator", "denominator", "input_measures", "metrics")


class SchemaUpgrade:
    """The changes that v1 makes to a manifest of one older schema version.

    Nothing is altered in place, and what is malformed stays so.
    """

    def __init__(self, version: int) -> None:
        self._version = version
        self._drops_metrics = version <= _LAST_WITH_OLD_METRICS
        self.added_sections: tuple[str, ...] = _ADDED_SECTIONS
        """The sections that v1 adds if they are absent, so that the manifest need not have them."""
        if self._drops_metrics:
            self.added_sections += ("metrics", "disabled")

    def upgrade_section(self, section: str, value: Any) -> Any:
        """Return the value of a section, or of a batch of its entries, as v1 goes on to read it."""
        if section == "metrics" and self._drops_metrics:
            return {}
        if not isinstance(value, dict):
            return value
        if section == "docs":
            return {
                unique_id: doc | {"resource_type": "doc"} if isinstance(doc, dict) else doc
                for unique_id, doc in value.items()
            }
        if section == "disabled":
            return {unique_id: self._upgrade_disabled(unique_id, entries) for unique_id, entries in value.items()}
        if section in ("nodes", "exposures", "metrics"):
            is_metric = section == "metrics"
            return {unique_id: self._upgrade_entry(entry, is_metric=is_metric) for unique_id, entry in value.items()}
        return value

    def _upgrade_disabled(self, unique_id: str, entries: Any) -> Any:
        """Return the list of entries that `disabled` holds for one id, upgraded."""
        if not isinstance(entries, list):
            return entries
        if self._drops_metrics:
            entries = [
                entry for entry in entries if not isinstance(entry, dict) or entry.get("resource_type") != "metric"
            ]
        return [self._upgrade_entry(entry, is_metric=unique_id.startswith("metric.")) for entry in entries]

    def _upgrade_entry(self, entry: Any, *, is_metric: bool) -> Any:
        if not isinstance(entry, dict):
            return entry
        if "raw_sql" in entry:
            entry = entry | {"raw_code": entry["raw_sql"]}
        refs = entry.get("refs")
        if isinstance(refs, list | dict | str):
            # v1 makes a sound ref of a list of names, and drops any other, so neither can be a fault.
            # Only an empty list crashes it. That one is kept for the schema to refuse.
            entry = entry | {"refs": [ref for ref in refs if ref == []]}
        if is_metric and self._version == _VERSION_WITH_BARE_FILTERS:
            entry = _wrap_filter(entry)
            parameters = entry.get("type_params")
            if isinstance(parameters, dict):
                wrapped = {key: _wrap_filter(parameters[key]) for key in _FILTERED_PARAMETERS if key in parameters}
                entry = entry | {"type_params": parameters | wrapped}
        return entry


def _wrap_filter(holder: Any) -> Any:
    """Return a mapping with its `filter` put into `where_filters`. For a list, do that to each item."""
    if isinstance(holder, list):
        return [_wrap_filter(item) for item in holder]
    if not isinstance(holder, dict) or holder.get("filter") is None:
        return holder
    return holder | {"filter": {"where_filters": [holder["filter"]]}}
