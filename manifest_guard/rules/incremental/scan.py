"""Judging each model as it passes. Cheap tests come first, so that the code of a sound model is seldom read."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from manifest_guard.engines.versions import writer_engine
from manifest_guard.findings import Finding, JsonPath, Occurrence, origin_of
from manifest_guard.manifest.entry import ids_in, kind_of, mapping_at, name_of, package_of, parents_of
from manifest_guard.manifest.reading import Batch
from manifest_guard.rules import incremental as rules
from manifest_guard.rules.hits import Cause, grouped
from manifest_guard.rules.incremental.code import ModelCode
from manifest_guard.rules.incremental.flag_reads import flags_in_code, flags_in_yaml
from manifest_guard.rules.scan import ScanContext
from manifest_guard.words import as_json, listed

_ON_SCHEMA_CHANGE = ("ignore", "fail", "append_new_columns", "sync_all_columns")
_KEYED_STRATEGIES = (None, "default", "merge", "delete+insert")
_SELF_FILTERED_STRATEGIES = (*_KEYED_STRATEGIES, "append", "insert_overwrite")  # microbatch is filtered by dbt
# With no `unique_key`, these insert. Elsewhere the default strategy or the table's engine may replace rows.
_APPENDING_ADAPTERS = ("bigquery", "databricks", "duckdb", "fabric", "postgres", "redshift", "snowflake", "spark")
_MAY_REMOVE_ROWS = re.compile(r"\b(?:delete|truncate|merge|drop|replace|call)\b|\{[{%][^{}()]*\(", re.IGNORECASE)
_FIRST_ARGUMENT_OF_REF = re.compile(r"""ref\s*\(\s*['"]([\w-]+)""")
_ADD_FILTER = "Under {% if is_incremental() %}, add a filter such as: where ts > (select max(ts) from {{ this }})"


class _Model(NamedTuple):
    key: str
    node: dict[str, Any]
    config: dict[str, Any]
    raw_code: str

    @property
    def macros(self) -> list[str]:
        return ids_in(mapping_at(self.node, "depends_on").get("macros")) or []

    def overrides(self, name: str) -> bool:
        """Whether the model calls someone else's macro of that name in place of dbt's."""
        return any(macro.endswith(f".{name}") and package_of(macro) != "dbt" for macro in self.macros)

    def typed(self, key: str) -> Any:
        return mapping_at(self.node, "unrendered_config").get(key, self.config.get(key))

    def at_config(self, key: str) -> Occurrence:
        return self._at(("config", key), self.config.get(key))

    def at_code(self, text: str) -> Occurrence:
        return self._at(("raw_code",), text)

    def _at(self, field: JsonPath, value: Any) -> Occurrence:
        return Occurrence(("nodes", self.key, *field), value, origin_of(self.node))


class IncrementalScan:
    def __init__(self, context: ScanContext) -> None:
        self._project = context.metadata.get("project_name")
        self._appends_by_default = context.metadata.get("adapter_type") in _APPENDING_ADAPTERS
        engines = (*context.engines, writer_engine(context.metadata))
        self._parses_partially = any(engine and engine.family == "v1" for engine in engines)
        self._causes: list[Cause] = []

    def feed(self, batch: Batch) -> None:
        if batch.section != "nodes":
            return
        for key, node in batch.entries.items():
            if key.startswith("test.") or not (config := mapping_at(node, "config")) or config.get("enabled") is False:
                continue
            code = node.get("raw_code") or node.get("raw_sql")
            if not isinstance(code, str) or node.get("language") == "python":
                code = ""
            if config.get("materialized") == "incremental" or "is_incremental" in code:
                self._causes += self._judge(_Model(key, node, config, code))
            in_yaml = flags_in_yaml(mapping_at(node, "unrendered_config"))
            if (in_yaml or "flags" in code) and self._is_own(node):
                self._causes += self._flag_reads(_Model(key, node, config, code), in_yaml)

    def findings(self) -> list[Finding]:
        return grouped(self._causes)

    def _is_own(self, node: dict[str, Any]) -> bool:
        """A package's code is not the user's to change, and is often written for several materializations."""
        return self._project in (None, node.get("package_name"))

    def _judge(self, model: _Model) -> Iterator[Cause]:
        own = self._is_own(model.node)
        if model.config.get("materialized") == "incremental" and model.config.get("full_refresh") is not True:
            yield from _unknown_on_schema_change(model)
            yield from _hidden_refs(model)
            if own:
                yield from self._unfiltered(model)
                yield from _shared_watermark(model)
        elif own and kind_of(model.key) == "model":
            yield from _dead_branch(model)

    def _flag_reads(self, model: _Model, in_yaml: dict[str, str]) -> Iterator[Cause]:
        reads = [(flag, key, model.at_config(key)) for key, flag in in_yaml.items()]
        reads += [(flag, f"a {call}()", model.at_code(f"flags.{flag}")) for flag, call in flags_in_code(model.raw_code)]
        for flag, what, place in reads:
            message = f"flags.{flag} decides {what} at parse time, so "
            cure = "Use var() or env_var() instead"
            if self._parses_partially:
                message += "partial parsing carries one run's value into the next"
                yield Cause(rules.FLAG_READ_AT_PARSE, message, f"{cure}, or run dbt with --no-partial-parse.", place)
            else:
                message += "the manifest depends on the command that wrote it"
                yield Cause(rules.FLAG_READ_AT_PARSE, message, f"{cure}.", place, "note")

    def _unfiltered(self, model: _Model) -> Iterator[Cause]:
        config, strategy = model.config, model.config.get("incremental_strategy")
        if model.macros or not (model.raw_code and parents_of(model.node)) or strategy not in _SELF_FILTERED_STRATEGIES:
            return
        code = ModelCode(model.raw_code)
        if not code.is_unfiltered() or _MAY_REMOVE_ROWS.search(str([config.get("pre-hook"), config.get("post-hook")])):
            return
        appends = strategy == "append" or (strategy in _KEYED_STRATEGIES and not config.get("unique_key"))
        if appends and code.reads_clock():
            return  # rows stamped with the time of the run are a history, kept on purpose
        if appends and self._appends_by_default:
            why = "its strategy is append" if strategy == "append" else "no unique_key"
            message = f"an incremental model has no filter and {why}, so every run inserts all its input again"
            yield Cause(rules.INCREMENTAL_APPENDS_AGAIN, message, _ADD_FILTER, model.at_config("materialized"))
        else:
            message = "an incremental model has no filter, so every run reads all its input"
            yield Cause(rules.INCREMENTAL_READS_ALL, message, _ADD_FILTER, model.at_config("materialized"))


def _unknown_on_schema_change(model: _Model) -> Iterator[Cause]:
    value = model.config.get("on_schema_change")
    if not isinstance(value, str) or value in _ON_SCHEMA_CHANGE:
        return
    if value == "unknown":  # v2 keeps what was typed only in the raw config
        value = str(model.typed("on_schema_change"))
    meant = [known for known in _ON_SCHEMA_CHANGE if value and known.startswith(value.lower())]
    meant += get_close_matches(value.lower(), _ON_SCHEMA_CHANGE)
    yield Cause(
        rules.UNKNOWN_ON_SCHEMA_CHANGE,
        f"on_schema_change is {as_json(value)}, which dbt silently treats as ignore",
        f"Did you mean {meant[0]}?" if meant else f"Write {listed(_ON_SCHEMA_CHANGE, 'or')}.",
        model.at_config("on_schema_change")._replace(value=value),
    )


def _dead_branch(model: _Model) -> Iterator[Cause]:
    key = "full_refresh" if model.config.get("materialized") == "incremental" else "materialized"
    value = model.config.get(key)
    if not value or str(model.typed(key)).lower() != str(value).lower() or model.overrides("is_incremental"):
        return
    code = ModelCode(model.raw_code)
    if code.has_incremental_branch() and not code.may_vary(key):
        cure = "Remove full_refresh" if key == "full_refresh" else "Set materialized='incremental'"
        message = f"is_incremental() is never true where {key} is {as_json(value)}, so the code under it never runs"
        yield Cause(
            rules.UNUSED_IS_INCREMENTAL, message, f"{cure}, or delete the branch.", model.at_code("is_incremental")
        )


def _hidden_refs(model: _Model) -> Iterator[Cause]:
    names = {name_of(parent) for parent in parents_of(model.node)}
    if names.issuperset(_FIRST_ARGUMENT_OF_REF.findall(model.raw_code)) or model.overrides("ref"):
        return
    for ref in ModelCode(model.raw_code).refs_only_when_incremental():
        versions = {name.removeprefix(f"{ref.name}.v") for name in names if name.startswith(f"{ref.name}.v")}
        if ref.name not in names and not (ref.version in versions if ref.version else versions):
            yield Cause(
                rules.REF_ONLY_WHEN_INCREMENTAL,
                f"{ref.text} appears only under is_incremental(), so the first build passes and the second fails",
                f"Add this line outside the branch: -- depends_on: {{{{ {ref.text} }}}}",
                model.at_code(ref.name),
            )


def _shared_watermark(model: _Model) -> Iterator[Cause]:
    inputs = {parent for parent in parents_of(model.node) if kind_of(parent) in ("model", "source", "snapshot")}
    if len(inputs) > 1 and "this" in model.raw_code and (column := ModelCode(model.raw_code).shared_watermark()):
        yield Cause(
            rules.SHARED_WATERMARK,
            f"one watermark, max({column}), serves several inputs, so late rows of the slower one can be missed",
            "Keep a watermark per input, or look back far enough to cover the slowest.",
            model.at_code("is_incremental"),
        )
