"""Judging each model as it passes. Cheap tests come first, so that the code of a sound model is seldom read."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.engines.versions import writer_engine
from manifest_guard.findings import Occurrence
from manifest_guard.manifest.entry import ON_SCHEMA_CHANGE, Entry, kind_of, mapping_at, name_of, package_of
from manifest_guard.rules import incremental as rules
from manifest_guard.rules.incremental.code import IncrementalCode, flags_in_code, flags_in_yaml
from manifest_guard.rules.scan import Hit, ScanContext, entry_rule
from manifest_guard.words import as_json, join_words

_KEYED_STRATEGIES = (None, "default", "merge", "delete+insert")
_SELF_FILTERED_STRATEGIES = (*_KEYED_STRATEGIES, "append", "insert_overwrite")  # microbatch is filtered by dbt
_MAY_REMOVE_ROWS = re.compile(r"\b(?:delete|truncate|merge|drop|replace|call)\b|\{[{%][^{}()]*\(", re.IGNORECASE)
_FIRST_ARGUMENT_OF_REF = re.compile(r"""ref\s*\(\s*['"]([\w-]+)""")
_PLACEHOLDER = "--placeholder--"  # what early v2 previews wrote for any model's code
_ADD_FILTER = "Under {% if is_incremental() %}, add a filter such as: where ts > (select max(ts) from {{ this }})"


@entry_rule("nodes", "model", "seed", "snapshot", "analysis", "operation")
def judge_model(model: Entry, context: ScanContext) -> Iterator[Hit]:
    config, code = model.config, model.raw_code
    if not config or config.get("enabled") is False:
        return
    # A package's code is not the user's to change, and is often written for several materializations.
    is_own = context.metadata.get("project_name") in (None, model.raw.get("package_name"))
    is_incremental = config.get("materialized") == "incremental"
    if is_incremental and config.get("full_refresh") is not True:
        yield from _unknown_on_schema_change(model)
        yield from _hidden_refs(model)
        if is_own:
            yield from _unfiltered(model, context)
            yield from _shared_watermark(model)
    elif is_own and (is_incremental or "is_incremental" in code) and kind_of(model.unique_id) == "model":
        yield from _dead_branch(model)
    if is_own and ((in_yaml := flags_in_yaml(mapping_at(model.raw, "unrendered_config"))) or "flags" in code):
        yield from _flag_reads(model, context, in_yaml)


def _overrides(model: Entry, name: str) -> bool:
    """Whether the model calls someone else's macro of that name in place of dbt's."""
    return any(macro.endswith(f".{name}") and package_of(macro) != "dbt" for macro in model.macros)


def _typed(model: Entry, key: str) -> Any:
    return mapping_at(model.raw, "unrendered_config").get(key, model.config.get(key))


def _at_config(model: Entry, key: str) -> Occurrence:
    return model.occurrence("config", key, value=model.config.get(key))


def _flag_reads(model: Entry, context: ScanContext, in_yaml: dict[str, str]) -> Iterator[Hit]:
    engines = (*context.engines, writer_engine(context.metadata))
    reads = [(flag, key, _at_config(model, key)) for key, flag in in_yaml.items()]
    reads += [
        (flag, f"a {call}()", model.occurrence("raw_code", value=f"flags.{flag}"))
        for flag, call in flags_in_code(model.raw_code)
    ]
    for flag, what, place in reads:
        message = f"flags.{flag} decides {what} at parse time, so "
        cure = "Use var() or env_var() instead"
        if any(engine and engine.family == "v1" for engine in engines):
            message += "partial parsing carries one run's value into the next"
            yield Hit(rules.FLAG_READ_AT_PARSE, message, f"{cure}, or run dbt with --no-partial-parse.", place)
        else:
            message += "the manifest depends on the command that wrote it"
            yield Hit(rules.FLAG_READ_AT_PARSE, message, f"{cure}.", place, "note")


def _unfiltered(model: Entry, context: ScanContext) -> Iterator[Hit]:
    config, strategy = model.config, model.config.get("incremental_strategy")
    has_code = model.raw_code not in ("", _PLACEHOLDER)
    if model.macros or not (has_code and model.parents) or strategy not in _SELF_FILTERED_STRATEGIES:
        return
    code = IncrementalCode(model.raw_code)
    if not code.is_unfiltered() or _MAY_REMOVE_ROWS.search(str([config.get("pre-hook"), config.get("post-hook")])):
        return
    appends = strategy == "append" or (strategy in _KEYED_STRATEGIES and not config.get("unique_key"))
    if appends and code.reads_clock():
        return  # rows stamped with the time of the run are a history, kept on purpose
    if appends and adapter_named(context.metadata.get("adapter_type")).appends_without_key:
        why = "its strategy is append" if strategy == "append" else "no unique_key"
        message = f"an incremental model has no filter and {why}, so every run inserts all its input again"
        yield Hit(rules.INCREMENTAL_APPENDS_AGAIN, message, _ADD_FILTER, _at_config(model, "materialized"))
    else:
        message = "an incremental model has no filter, so every run reads all its input"
        yield Hit(rules.INCREMENTAL_READS_ALL, message, _ADD_FILTER, _at_config(model, "materialized"))


def _unknown_on_schema_change(model: Entry) -> Iterator[Hit]:
    value = model.config.get("on_schema_change")
    if not isinstance(value, str) or value in ON_SCHEMA_CHANGE:
        return
    if value == "unknown":  # v2 keeps what was typed only in the raw config
        value = str(_typed(model, "on_schema_change"))
    meant = [known for known in ON_SCHEMA_CHANGE if value and known.startswith(value.lower())]
    meant += get_close_matches(value.lower(), ON_SCHEMA_CHANGE)
    yield Hit(
        rules.UNKNOWN_ON_SCHEMA_CHANGE,
        f"on_schema_change is {as_json(value)}, which dbt silently treats as ignore",
        f"Did you mean {meant[0]}?" if meant else f"Write {join_words(ON_SCHEMA_CHANGE, 'or')}.",
        _at_config(model, "on_schema_change")._replace(value=value),
    )


def _dead_branch(model: Entry) -> Iterator[Hit]:
    key = "full_refresh" if model.config.get("materialized") == "incremental" else "materialized"
    value = model.config.get(key)
    if not value or str(_typed(model, key)).lower() != str(value).lower() or _overrides(model, "is_incremental"):
        return
    code = IncrementalCode(model.raw_code)
    if code.has_incremental_branch() and not code.may_vary(key):
        cure = "Remove full_refresh" if key == "full_refresh" else "Set materialized='incremental'"
        message = f"is_incremental() is never true where {key} is {as_json(value)}, so the code under it never runs"
        yield Hit(
            rules.UNUSED_IS_INCREMENTAL,
            message,
            f"{cure}, or delete the branch.",
            model.occurrence("raw_code", value="is_incremental"),
        )


def _hidden_refs(model: Entry) -> Iterator[Hit]:
    names = {name_of(parent) for parent in model.parents}
    if names.issuperset(_FIRST_ARGUMENT_OF_REF.findall(model.raw_code)) or _overrides(model, "ref"):
        return
    for ref in IncrementalCode(model.raw_code).refs_only_when_incremental():
        versions = {name.removeprefix(f"{ref.name}.v") for name in names if name.startswith(f"{ref.name}.v")}
        if ref.name not in names and not (ref.version in versions if ref.version else versions):
            yield Hit(
                rules.REF_ONLY_WHEN_INCREMENTAL,
                f"{ref.text} appears only under is_incremental(), so the first build passes and the second fails",
                f"Add this line outside the branch: -- depends_on: {{{{ {ref.text} }}}}",
                model.occurrence("raw_code", value=ref.name),
            )


def _shared_watermark(model: Entry) -> Iterator[Hit]:
    inputs = {parent for parent in model.parents if kind_of(parent) in ("model", "source", "snapshot")}
    if len(inputs) > 1 and "this" in model.raw_code and (column := IncrementalCode(model.raw_code).shared_watermark()):
        yield Hit(
            rules.SHARED_WATERMARK,
            f"one watermark, max({column}), serves several inputs, so late rows of the slower one can be missed",
            "Keep a watermark per input, or look back far enough to cover the slowest.",
            model.occurrence("raw_code", value="is_incremental"),
        )
