"""What Airflow's operators take from `meta.cosmos.operator_kwargs`.

Cosmos passes that mapping on as the keyword arguments of a node's operator. It comes from the manifest, so every value
is plain JSON.
"""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NamedTuple

from manifest_guard.words import join_words

_TRIGGER_RULES = (
    "all_success", "all_failed", "all_done", "all_done_min_one_success", "all_done_setup_success", "all_skipped",
    "one_success", "one_failed", "one_done", "none_failed", "none_failed_min_one_success", "none_skipped", "always",
)  # fmt: skip
_WEIGHT_RULES = ("downstream", "upstream", "absolute")
_RESOURCES = frozenset(("cpus", "ram", "disk", "gpus"))
# Real arguments whose values are not checked. They are listed to tell a misspelling from a right name.
_UNCHECKED_ARGUMENTS = (
    "append_env", "dbt_cmd_flags", "dbt_cmd_global_flags", "emit_datasets", "env", "exclude", "executor_config",
    "fail_fast", "full_refresh", "indirect_selection", "install_deps", "models", "owner", "partial_parse", "schema",
    "select", "selector", "vars", "warn_error",
)  # fmt: skip
# How alike, from 0 to 1, a name must be to a known one to count as a misspelling of it.
_TYPO_LIKENESS = 0.82


class _Requirement(NamedTuple):
    """A test that the value of an argument must pass, and what to tell the user if it does not."""

    accepts: Callable[[Any], bool]
    advice: str


def _require_null_or(types: type | tuple[type, ...], description: str) -> _Requirement:
    return _Requirement(lambda value: value is None or isinstance(value, types), f"It must be {description}.")


def _is_retry_count(value: Any) -> bool:
    """Return True for null, and for whatever `int()` takes, such as "3"."""
    if value is None:
        return True
    try:
        int(value)
    except (TypeError, ValueError):
        return False
    return True


def _is_weight_rule(value: Any) -> bool:
    """Return True for an unset value, one of Airflow's own rules, or a dotted name, which may be a plugin's."""
    if value in (None, [], {}) or value in _WEIGHT_RULES:
        return True
    return isinstance(value, str) and "." in value and all(part.isidentifier() for part in value.split("."))


def _is_resources(value: Any) -> bool:
    """Return True for null, and for a mapping of known resources to numbers that are not negative."""
    if not isinstance(value, dict):
        return value is None
    has_valid_amounts = all(isinstance(amount, int | float) and amount >= 0 for amount in value.values())
    return has_valid_amounts and value.keys() <= _RESOURCES


# Each key names, with spaces between them, the arguments that share a requirement.
_REQUIREMENT_TABLE = {
    "task_id": _Requirement(lambda _: False, "Cosmos sets it. To rename tasks, use RenderConfig.normalize_task_id."),
    "dag task_group extra_context compiled_sql freshness self kwargs": _Requirement(
        lambda _: False, "Cosmos sets it itself: remove it."
    ),
    "execution_timeout start_date end_date": _Requirement(
        lambda value: value is None, "It needs a Python object, so set it in the DAG's operator_args."
    ),
    "allow_nested_operators depends_on_past do_xcom_push email_on_failure email_on_retry multiple_outputs "
    "ignore_first_depends_on_past wait_for_downstream wait_for_past_depends_before_skipping": _require_null_or(
        bool, "true or false, without quotes"
    ),
    "doc doc_json doc_md doc_rst doc_yaml executor map_index_template pool queue run_as_user": _require_null_or(
        str, "a string"
    ),
    "max_active_tis_per_dag max_active_tis_per_dagrun": _require_null_or(int, "an integer, without quotes"),
    "retry_delay max_retry_delay": _require_null_or((int, float), "a number of seconds, without quotes"),
    "retry_exponential_backoff": _require_null_or((int, float), "a number or a boolean"),
    "email": _require_null_or((str, list), "a string or a list"),
    "params default_args": _Requirement(lambda value: not value or isinstance(value, dict), "It must be a mapping."),
    "task_display_name": _Requirement(lambda value: not value or isinstance(value, str), "It must be a string."),
    "project_dir": _Requirement(lambda value: isinstance(value, str), "It must be a string."),
    "priority_weight": _Requirement(lambda value: isinstance(value, int), "It must be an integer, without quotes."),
    "pool_slots": _Requirement(
        lambda value: isinstance(value, int) and value >= 1, "It must be an integer, at least 1."
    ),
    "retries": _Requirement(_is_retry_count, "It must be an integer."),
    "resources": _Requirement(_is_resources, "It must be a mapping of cpus, ram, disk or gpus to numbers."),
    "weight_rule": _Requirement(_is_weight_rule, f"It must be {join_words(_WEIGHT_RULES, 'or')}."),
    "trigger_rule": _Requirement(
        lambda value: value in _TRIGGER_RULES, f"It must be {join_words(_TRIGGER_RULES, 'or')}."
    ),
}
_REQUIREMENTS = {name: requirement for names, requirement in _REQUIREMENT_TABLE.items() for name in names.split()}
_KNOWN_ARGUMENTS = (*_REQUIREMENTS, *_UNCHECKED_ARGUMENTS)


def advise_on_refused_argument(name: str, value: Any) -> str | None:
    """Return what to write instead if the operator refuses this argument, and None if it does not."""
    requirement = _REQUIREMENTS.get(name)
    if requirement and not requirement.accepts(value):
        return requirement.advice
    return None


def find_intended_argument(name: str) -> str | None:
    """Return the argument of which `name` seems to be a misspelling, if any.

    An unknown name is not wrong in itself, since other execution modes take arguments that are not listed here.
    """
    if name in _KNOWN_ARGUMENTS:
        return None
    matches = get_close_matches(name.lower(), _KNOWN_ARGUMENTS, n=1, cutoff=_TYPO_LIKENESS)
    return matches[0] if matches else None
