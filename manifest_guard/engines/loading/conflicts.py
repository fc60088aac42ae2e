"""The rules across fields: refusals that rest on several fields of a node together.

The learner probes one field at a time, so no schema has these. To add one, write its function, name it in `_RULES`
and in `Engine.conflicts`, and make sure that the family's `_is_suspect` function is true of each node that it faults.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.validation import LoadFault
from manifest_guard.findings import Expected, JsonPath
from manifest_guard.manifest.entry import RawEntry, mapping

ConflictRule = Callable[[RawEntry, RawEntry], Iterator[LoadFault]]
"""A function that is given a node and its config, and yields faults whose paths start at the node."""

# The values of `LoadFault.cause` that these rules give.
CONTRACT = "contract"
HALF_PERIOD = "half-period"
TWO_NAMES = "two-names"
BAD_JINJA = "bad-jinja"

_CONFIG_CALL = "config("
# The `depends_on.macros` of the two tests whose code, with its `config()` call, dbt does not parse again.
PLAIN_TESTS = (["macro.dbt.test_not_null"], ["macro.dbt.test_unique"])
# The values of `on_schema_change` that an incremental model with a contract may have.
_SAFE_FOR_CONTRACTS = ("append_new_columns", "fail")
_BOOLEAN_OR_NULL = (None, True, False)
# v2 reads each of these groups of names as one field.
_DATABASE_NAMES = ("database", "project", "data_space")
_SCHEMA_NAMES = ("schema", "dataset")
_GRANTS_NAMES = ("grants", "+grants")
_REUSE_NAMES = ("execute_hooks_on_any_reuse", "execute_hooks_on_reuse")
_PRE_HOOK_NAMES = ("pre-hook", "pre_hook")
_POST_HOOK_NAMES = ("post-hook", "post_hook")


class ConflictRules(NamedTuple):
    """The rules across fields of one engine."""

    rules: Sequence[ConflictRule]
    is_suspect: Callable[[RawEntry, RawEntry], bool]
    """A quick test of a node and its config. It is true of every node that a rule faults, and of few others."""


def select_conflict_rules(engine: Engine, *, rereads_code: bool) -> ConflictRules:
    """Return the rules that the engine's record names. The one that parses code is left out unless `rereads_code`."""
    names = [name for name in engine.conflicts if name != "code" or rereads_code]
    rules = [_RULES[name] for name in names]
    if engine.family == "v2":
        return ConflictRules(rules, _is_suspect_in_v2)
    if "code" in names:
        return ConflictRules(rules, _is_suspect_in_v1_with_code)
    return ConflictRules(rules, _is_suspect_in_v1)


def is_of_another_version(engine: Engine, metadata: Mapping[str, Any]) -> bool:
    """Return True if the metadata names a writer other than this very patch. A line means the patch that was run."""
    own_version = engine.version
    if engine.patch is not None:
        own_version = f"{engine.line}.{engine.patch}"
    return bool(metadata.get("dbt_version")) and metadata["dbt_version"] != own_version


# One of these three runs for every node, so they only look keys up.


def _is_suspect_in_v1(node: RawEntry, config: RawEntry) -> bool:
    is_usual = config.get("store_failures") in _BOOLEAN_OR_NULL and not config.get("freshness")
    return not is_usual or config.get("materialized") == "incremental"


def _is_suspect_in_v1_with_code(node: RawEntry, config: RawEntry) -> bool:
    code = node.get("raw_code")
    return type(code) is not str or _CONFIG_CALL in code or _is_suspect_in_v1(node, config)


def _is_suspect_in_v2(node: RawEntry, config: RawEntry) -> bool:
    has_alias = "project" in config or "dataset" in config or "data_space" in config or "+grants" in config
    return has_alias or "state" in config or "pre_hook" in config or "post_hook" in config


# The rules of v1.


def _check_incremental_contract(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """Refuse an incremental node with an enforced contract, unless its `on_schema_change` is safe for contracts."""
    contract = config.get("contract")
    setting = config.get("on_schema_change")
    is_enforced = isinstance(contract, dict) and contract.get("enforced") and node.get("resource_type") != "test"
    if is_enforced and config.get("materialized") == "incremental" and setting not in _SAFE_FOR_CONTRACTS:
        yield LoadFault(("config", "on_schema_change"), setting, Expected(("string",), _SAFE_FOR_CONTRACTS), CONTRACT)


def _check_build_after(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """Refuse a model whose `freshness.build_after` has only one of `count` and `period`."""
    freshness = config.get("freshness")
    if not isinstance(freshness, dict) or node.get("resource_type") != "model":
        return
    build_after = mapping(freshness.get("build_after"))
    absent = [key for key in ("count", "period") if build_after.get(key) is None]
    if len(absent) == 1:
        yield LoadFault(("config", "freshness", "build_after", absent[0]), None, Expected(missing=True), HALF_PERIOD)


def _check_store_failures(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """Refuse a test whose `store_failures` is no boolean, if it has no `store_failures_as`.

    Before 1.10, loading a test derives the second from the first.
    """
    value = config.get("store_failures")
    is_derived = node.get("resource_type") == "test" and config.get("store_failures_as") is None
    if is_derived and value not in _BOOLEAN_OR_NULL:
        yield LoadFault(("config", "store_failures"), value, Expected(("boolean", "null")))


def _check_code(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """Refuse a node whose code 1.12 fails to parse again.

    It parses as Jinja any code with `config(` in it, even Python, but not the code of two plain tests.
    """
    code = node.get("raw_code")
    if not code or not node.get("unrendered_config"):
        return
    if node.get("resource_type") == "test" and mapping(node.get("depends_on")).get("macros") in PLAIN_TESTS:
        return
    if isinstance(code, int | float):
        yield LoadFault(("raw_code",), code, Expected(("string",)))
    elif _CONFIG_CALL in code:
        line = _find_bad_jinja_line(str(code))
        if line:
            yield LoadFault(("raw_code",), code, Expected(limit=f"is not valid Jinja at line {line}"), BAD_JINJA)


def _find_bad_jinja_line(code: str) -> int | None:
    """Return the line at which the code is not valid Jinja, or None. Jinja2 is asked only if the quick proof fails."""
    is_plainly_sound = _import_quick_proof()
    if is_plainly_sound(code):
        return None
    from manifest_guard.engines.loading.jinja_syntax import find_faulty_line

    return find_faulty_line(code)


@cache
def _import_quick_proof() -> Callable[[str], bool]:
    """Return `is_plainly_sound`, importing it on first use.

    Most runs never need its patterns, and an import statement for each node would cost as much as the proof.
    """
    from manifest_guard.engines.loading.plain_jinja import is_plainly_sound

    return is_plainly_sound


# The rules of v2.


def _check_early_aliases(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """Refuse a config that sets one field under two of the names that every v2 has for it."""
    kind = node.get("resource_type")
    if kind in ("model", "seed", "snapshot", "test"):
        yield from _find_second_names(("config",), config, _DATABASE_NAMES, _SCHEMA_NAMES)
    if kind == "model":
        yield from _find_second_names(("config",), config, _GRANTS_NAMES)
        yield from _find_second_names(("config", "state"), config.get("state"), _REUSE_NAMES)


def _check_released_aliases(node: RawEntry, config: RawEntry) -> Iterator[LoadFault]:
    """Refuse a config that sets one field under two of the names that only released v2 has for it.

    Read, not run: the aliases of `ModelState` and `FunctionConfig` in dbt-schemas, at commit 43aa6e8a62.
    """
    if node.get("resource_type") == "snapshot":
        yield from _find_second_names(("config", "state"), config.get("state"), _REUSE_NAMES)
    if node.get("resource_type") == "function":
        yield from _find_second_names(("config",), config, _PRE_HOOK_NAMES, _POST_HOOK_NAMES)


def _find_second_names(path: JsonPath, holder: Any, *groups: Sequence[str]) -> Iterator[LoadFault]:
    """Yield a fault for each key of the mapping at `path` that repeats an earlier name of its group."""
    for names in groups:
        given = [name for name in names if name in mapping(holder)]
        for name in given[1:]:
            yield LoadFault((*path, name), holder[name], Expected(limit=f"is another name for {given[0]}"), TWO_NAMES)


# The rules, by the names in `Engine.conflicts`.
_RULES: Mapping[str, ConflictRule] = {
    "contract": _check_incremental_contract,
    "half-period": _check_build_after,
    "store-failures": _check_store_failures,
    "code": _check_code,
    "early-names": _check_early_aliases,
    "released-names": _check_released_aliases,
}
