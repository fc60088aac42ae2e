"""The checks of the incremental rules, run on each node as the manifest is read.

Cutting a model's code into an `IncrementalCode` is slow, so each check makes its cheap tests first. The code of a sound
model is seldom read.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from manifest_guard.engines.adapters import adapter_named
from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.findings import Occurrence, Severity
from manifest_guard.manifest.entry import ON_SCHEMA_CHANGE, Entry, kind_of, mapping_at, name_of, package_of
from manifest_guard.rules import incremental as rules
from manifest_guard.rules.incremental.code import IncrementalCode, Ref
from manifest_guard.rules.incremental.flag_reads import find_flags_in_code, find_flags_in_yaml
from manifest_guard.rules.scan import Hit, ScanContext, entry_rule
from manifest_guard.words import as_json, join_words

# The strategies that replace rows by `unique_key`, and only append without one. None means that the model names none.
_KEYED_STRATEGIES = (None, "default", "merge", "delete+insert")
# The strategies under which the model must filter its own input. For `microbatch`, dbt does that.
_SELF_FILTERED_STRATEGIES = (*_KEYED_STRATEGIES, "append", "insert_overwrite")
# What may remove rows in a hook: a statement that does, or a call inside a Jinja tag, which may do anything.
_MAY_REMOVE_ROWS = re.compile(r"\b(?:delete|truncate|merge|drop|replace|call)\b|\{[{%][^{}()]*\(", re.IGNORECASE)
_FIRST_ARGUMENT_OF_REF = re.compile(r"""ref\s*\(\s*['"]([\w-]+)""")
# Early previews of v2 wrote this in place of every model's code.
_PLACEHOLDER = "--placeholder--"
_ADD_FILTER = "Under {% if is_incremental() %}, add a filter such as: where ts > (select max(ts) from {{ this }})"


@entry_rule("nodes", "model", "seed", "snapshot", "analysis", "operation")
def check_model(model: Entry, context: ScanContext) -> Iterator[Hit]:
    """Yield the hits of every incremental rule on one node. Other kinds than models may read `flags` too."""
    config, code = model.config, model.raw_code
    if not config or config.get("enabled") is False:
        return
    # A package's code is not the user's to change, and is often written for several materializations.
    is_own = context.metadata.get("project_name") in (None, model.raw.get("package_name"))
    is_incremental = config.get("materialized") == "incremental"
    runs_incrementally = is_incremental and config.get("full_refresh") is not True

    if runs_incrementally:
        yield from _check_on_schema_change(model)
        yield from _check_refs_in_branch(model)
    if not is_own:
        return

    if runs_incrementally:
        yield from _check_filter(model, context)
        yield from _check_watermark(model)
    elif (is_incremental or "is_incremental" in code) and kind_of(model.unique_id) == "model":
        yield from _check_unused_branch(model)

    flag_by_config = find_flags_in_yaml(mapping_at(model.raw, "unrendered_config"))
    if flag_by_config or "flags" in code:
        yield from _check_flag_reads(model, context, flag_by_config)


def _check_on_schema_change(model: Entry) -> Iterator[Hit]:
    """Yield a hit if `on_schema_change` is a string that dbt does not know."""
    value = model.config.get("on_schema_change")
    if not isinstance(value, str) or value in ON_SCHEMA_CHANGE:
        return
    if value == "unknown":  # v2 writes this for any such string, and keeps the original only in the unrendered config.
        value = str(_read_unrendered(model, "on_schema_change"))
    suggestions = [known for known in ON_SCHEMA_CHANGE if value and known.startswith(value.lower())]
    suggestions += get_close_matches(value.lower(), ON_SCHEMA_CHANGE)
    if suggestions:
        help = f"Did you mean {suggestions[0]}?"
    else:
        help = f"Write {join_words(ON_SCHEMA_CHANGE, 'or')}."
    yield Hit(
        rules.UNKNOWN_ON_SCHEMA_CHANGE,
        f"on_schema_change is {as_json(value)}, which dbt silently treats as ignore",
        help,
        model.occurrence("config", "on_schema_change", value=value),
    )


def _check_refs_in_branch(model: Entry) -> Iterator[Hit]:
    """Yield a hit for each ref that appears only under `is_incremental()`, and is not among the model's parents."""
    parent_names = {name_of(parent) for parent in model.parents}
    if parent_names.issuperset(_FIRST_ARGUMENT_OF_REF.findall(model.raw_code)) or _calls_override(model, "ref"):
        return
    for ref in IncrementalCode(model.raw_code).find_refs_only_when_incremental():
        if not _is_parent(ref, parent_names):
            yield Hit(
                rules.REF_ONLY_WHEN_INCREMENTAL,
                f"{ref.text} appears only under is_incremental(), so the first build passes and the second fails",
                f"Add this line outside the branch: -- depends_on: {{{{ {ref.text} }}}}",
                model.occurrence("raw_code", value=ref.name),
            )


def _is_parent(ref: Ref, parent_names: set[str]) -> bool:
    """Return True if the ref may name one of the parents, whose names are such as `orders` or `orders.v2`."""
    if ref.name in parent_names:
        return True
    if ref.version:
        return f"{ref.name}.v{ref.version}" in parent_names
    return any(name.startswith(f"{ref.name}.v") for name in parent_names)


def _check_filter(model: Entry, context: ScanContext) -> Iterator[Hit]:
    """Yield a hit if an incremental model surely reads all its input on every run, and so may insert it all again."""
    config = model.config
    strategy = config.get("incremental_strategy")
    # Any macro may do the filtering. `is_incremental` is a macro too, so most models stop here.
    if model.macros or strategy not in _SELF_FILTERED_STRATEGIES:
        return
    if model.raw_code in ("", _PLACEHOLDER) or not model.parents:
        return
    code = IncrementalCode(model.raw_code)
    hooks = str([config.get("pre-hook"), config.get("post-hook")])
    if not code.is_unfiltered() or _MAY_REMOVE_ROWS.search(hooks):
        return

    appends = strategy == "append" or (strategy in _KEYED_STRATEGIES and not config.get("unique_key"))
    if appends and code.reads_clock():
        return  # Rows that are stamped with the time of the run are a history, kept on purpose.
    place = _locate_config(model, "materialized")
    if appends and adapter_named(context.metadata.get("adapter_type")).appends_without_key:
        why = "its strategy is append" if strategy == "append" else "no unique_key"
        message = f"an incremental model has no filter and {why}, so every run inserts all its input again"
        yield Hit(rules.INCREMENTAL_APPENDS_AGAIN, message, _ADD_FILTER, place)
    else:
        message = "an incremental model has no filter, so every run reads all its input"
        yield Hit(rules.INCREMENTAL_READS_ALL, message, _ADD_FILTER, place)


def _check_watermark(model: Entry) -> Iterator[Hit]:
    """Yield a hit if one `max(column)` from the model's own table filters the rows of several inputs."""
    inputs = {parent for parent in model.parents if kind_of(parent) in ("model", "source", "snapshot")}
    if len(inputs) < 2 or "this" not in model.raw_code:
        return
    if column := IncrementalCode(model.raw_code).find_shared_watermark():
        yield Hit(
            rules.SHARED_WATERMARK,
            f"one watermark, max({column}), serves several inputs, so late rows of the slower one can be missed",
            "Keep a watermark per input, or look back far enough to cover the slowest.",
            model.occurrence("raw_code", value="is_incremental"),
        )


def _check_unused_branch(model: Entry) -> Iterator[Hit]:
    """Yield a hit if a model that is rebuilt in full under every target has code under `is_incremental()`."""
    # `key` is the config that keeps the model from running incrementally.
    if model.config.get("materialized") == "incremental":
        key = "full_refresh"
        cure = "Remove full_refresh"
    else:
        key = "materialized"
        cure = "Set materialized='incremental'"
    value = model.config.get(key)
    is_literal = str(_read_unrendered(model, key)).lower() == str(value).lower()
    if not value or not is_literal or _calls_override(model, "is_incremental"):
        return
    code = IncrementalCode(model.raw_code)
    if code.has_incremental_branch() and not code.may_vary_config(key):
        yield Hit(
            rules.UNUSED_IS_INCREMENTAL,
            f"is_incremental() is never true where {key} is {as_json(value)}, so the code under it never runs",
            f"{cure}, or delete the branch.",
            model.occurrence("raw_code", value="is_incremental"),
        )


def _check_flag_reads(model: Entry, context: ScanContext, flag_by_config: dict[str, str]) -> Iterator[Hit]:
    """Yield a hit for each config in `flag_by_config`, and for each call in the node's code that a flag decides."""
    engines = (*context.engines, find_writer_engine(context.metadata))
    severity: Severity | None = None
    if any(engine and engine.family == "v1" for engine in engines):
        effect = "partial parsing carries one run's value into the next"
        help = "Use var() or env_var() instead, or run dbt with --no-partial-parse."
    else:
        effect = "the manifest depends on the command that wrote it"
        help = "Use var() or env_var() instead."
        severity = "note"

    for key, flag in flag_by_config.items():
        message = f"flags.{flag} decides {key} at parse time, so {effect}"
        yield Hit(rules.FLAG_READ_AT_PARSE, message, help, _locate_config(model, key), severity)
    for flag, function in find_flags_in_code(model.raw_code):
        message = f"flags.{flag} decides a {function}() at parse time, so {effect}"
        place = model.occurrence("raw_code", value=f"flags.{flag}")
        yield Hit(rules.FLAG_READ_AT_PARSE, message, help, place, severity)


def _calls_override(model: Entry, name: str) -> bool:
    """Return True if the model calls someone else's macro of that name in place of dbt's."""
    return any(macro.endswith(f".{name}") and package_of(macro) != "dbt" for macro in model.macros)


def _read_unrendered(model: Entry, key: str) -> Any:
    """Return a config as the project wrote it, or its rendered value if the manifest keeps no other."""
    return mapping_at(model.raw, "unrendered_config").get(key, model.config.get(key))


def _locate_config(model: Entry, key: str) -> Occurrence:
    return model.occurrence("config", key, value=model.config.get(key))
