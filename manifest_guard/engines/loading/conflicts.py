"""Refusals that rest on several fields of a node together, which probing one field at a time cannot find."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.validation import LoadFault
from manifest_guard.findings import Expected, JsonPath
from manifest_guard.manifest.entry import RawEntry, mapping

Conflict = Callable[[RawEntry, RawEntry], Iterator[LoadFault]]
"""From a node and its config to faults whose paths start at the node."""

CONTRACT, HALF_PERIOD, TWO_NAMES, BAD_JINJA = "contract", "half-period", "two-names", "bad-jinja"
_CONFIG_CALL = "config("
_PLAIN_TESTS = (["macro.dbt.test_not_null"], ["macro.dbt.test_unique"])
_SAFE_FOR_CONTRACTS = ("append_new_columns", "fail")
_SWITCH = (None, True, False)
_RELATION_NAMES = (("database", "project", "data_space"), ("schema", "dataset"))
_REUSE_NAMES = ("execute_hooks_on_any_reuse", "execute_hooks_on_reuse")
_HOOK_NAMES = (("pre-hook", "pre_hook"), ("post-hook", "post_hook"))


class Conflicts(NamedTuple):
    rules: Sequence[Conflict]
    suspect: Callable[[RawEntry, RawEntry], bool]
    """True of every node that a rule faults, and quick to say of the rest."""


def conflicts_of(engine: Engine, *, rereads_code: bool) -> Conflicts:
    names = [name for name in engine.conflicts if name != "code" or rereads_code]
    rules = [_RULES[name] for name in names]
    if engine.family == "v2":
        return Conflicts(rules, _v2_suspect)
    return Conflicts(rules, _v1_suspect_with_code if "code" in names else _v1_suspect)


def is_of_another_version(engine: Engine, metadata: Mapping[str, Any]) -> bool:
    own = engine.version if engine.patch is None else f"{engine.line}.{engine.patch}"
    return bool(metadata.get("dbt_version")) and metadata["dbt_version"] != own


def _v1_suspect(node: RawEntry, config: RawEntry) -> bool:
    is_usual = config.get("store_failures") in _SWITCH and not config.get("freshness")
    return not is_usual or config.get("materialized") == "incremental"


def _v1_suspect_with_code(node: RawEntry, config: RawEntry) -> bool:
    code = node.get("raw_code")
    return type(code) is not str or _CONFIG_CALL in code or _v1_suspect(node, config)


def _v2_suspect(node: RawEntry, config: RawEntry) -> bool:
    has_alias = "project" in config or "dataset" in config or "data_space" in config or "+grants" in config
    return has_alias or "state" in config or "pre_hook" in config or "post_hook" in config


def _contract_on_incremental(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    contract, setting = config.get("contract"), config.get("on_schema_change")
    is_enforced = isinstance(contract, dict) and contract.get("enforced") and node.get("resource_type") != "test"
    if is_enforced and config.get("materialized") == "incremental" and setting not in _SAFE_FOR_CONTRACTS:
        yield LoadFault(("config", "on_schema_change"), setting, Expected(("string",), _SAFE_FOR_CONTRACTS), CONTRACT)


def _half_a_period(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    freshness = config.get("freshness") if node.get("resource_type") == "model" else None
    after = freshness.get("build_after") if isinstance(freshness, dict) else None
    if isinstance(after, dict) and (after.get("count") is None) != (after.get("period") is None):
        absent = "count" if after.get("count") is None else "period"
        yield LoadFault(("config", "freshness", "build_after", absent), None, Expected(missing=True), HALF_PERIOD)


def _store_failures_alone(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """Before 1.10, loading a test derives a `store_failures_as` that is not given."""
    value = config.get("store_failures")
    if node.get("resource_type") == "test" and config.get("store_failures_as") is None and value not in _SWITCH:
        yield LoadFault(("config", "store_failures"), value, Expected(("boolean", "null")))


def _code_to_parse_again(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """1.12 parses as Jinja any code with `config(` in it, even Python, but not that of two plain tests."""
    code = node.get("raw_code")
    if not code or not node.get("unrendered_config"):
        return
    if node.get("resource_type") == "test" and mapping(node.get("depends_on")).get("macros") in _PLAIN_TESTS:
        return
    if isinstance(code, int | float):
        yield LoadFault(("raw_code",), code, Expected(("string",)))
    elif _CONFIG_CALL in code and (line := _line_of_bad_jinja(str(code))):
        yield LoadFault(("raw_code",), code, Expected(limit=f"is not valid Jinja at line {line}"), BAD_JINJA)


def _line_of_bad_jinja(code: str) -> int | None:
    if _proof_of_sound_jinja()(code):
        return None
    from manifest_guard.engines.loading.jinja_syntax import faulty_line

    return faulty_line(code)


@cache
def _proof_of_sound_jinja() -> Callable[[str], bool]:
    """Most runs never need its patterns, and an import statement for each node would cost as much as the proof."""
    from manifest_guard.engines.loading.plain_jinja import is_plainly_sound

    return is_plainly_sound


def _early_names(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    kind = node.get("resource_type")
    if kind in ("model", "seed", "snapshot", "test"):
        yield from _named_twice(("config",), config, *_RELATION_NAMES)
    if kind == "model":
        yield from _named_twice(("config",), config, ("grants", "+grants"))
        yield from _named_twice(("config", "state"), config.get("state"), _REUSE_NAMES)


def _released_names(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """Read, not run: the aliases of `ModelState` and `FunctionConfig` in dbt-schemas, at commit 43aa6e8a62."""
    if node.get("resource_type") == "snapshot":
        yield from _named_twice(("config", "state"), config.get("state"), _REUSE_NAMES)
    if node.get("resource_type") == "function":
        yield from _named_twice(("config",), config, *_HOOK_NAMES)


def _named_twice(path: JsonPath, holder: Any, *fields: Sequence[str]) -> Iterator[LoadFault]:
    """v2 reads each group of names as one field."""
    for names in fields:
        first, *others = [name for name in names if name in mapping(holder)] or [""]
        for name in others:
            yield LoadFault((*path, name), holder[name], Expected(limit=f"is another name for {first}"), TWO_NAMES)


_RULES: Mapping[str, Conflict] = {
    "contract": _contract_on_incremental,
    "half-period": _half_a_period,
    "store-failures": _store_failures_alone,
    "code": _code_to_parse_again,
    "early-names": _early_names,
    "released-names": _released_names,
}
