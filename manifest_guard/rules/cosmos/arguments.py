"""What Airflow's operators take from `meta.cosmos.operator_kwargs`, where every value is plain JSON."""

from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NamedTuple

from manifest_guard.words import join_words

_TRIGGER_RULES = (
    "all_success all_failed all_done all_done_min_one_success all_done_setup_success all_skipped one_success "
    "one_failed one_done none_failed none_failed_min_one_success none_skipped always"
)
_WEIGHT_RULES = ("downstream", "upstream", "absolute")


class _Wanted(NamedTuple):
    accepts: Callable[[Any], bool]
    advice: str


def _optional(kinds: type | tuple[type, ...], name: str) -> _Wanted:
    return _Wanted(lambda value: value is None or isinstance(value, kinds), f"It must be {name}.")


def _is_count(value: Any) -> bool:
    try:
        int(0 if value is None else value)
    except (TypeError, ValueError):
        return False
    return True


def _is_weight_rule(value: Any) -> bool:
    # A dotted name may be a strategy from a plugin.
    parts = value.split(".") if isinstance(value, str) else []
    return value in (None, [], {}, *_WEIGHT_RULES) or (len(parts) > 1 and all(map(str.isidentifier, parts)))


def _is_resources(value: Any) -> bool:
    if not isinstance(value, dict):
        return value is None
    amounts = all(isinstance(amount, int | float) and amount >= 0 for amount in value.values())
    return amounts and value.keys() <= {"cpus", "ram", "disk", "gpus"}


_WANTED_BY_NAMES = {
    "task_id": _Wanted(lambda _: False, "Cosmos sets it. To rename tasks, use RenderConfig.normalize_task_id."),
    "dag task_group extra_context compiled_sql freshness self kwargs": _Wanted(
        lambda _: False, "Cosmos sets it itself: remove it."
    ),
    "execution_timeout start_date end_date": _Wanted(
        lambda value: value is None, "It needs a Python object, so set it in the DAG's operator_args."
    ),
    "allow_nested_operators depends_on_past do_xcom_push email_on_failure email_on_retry multiple_outputs "
    "ignore_first_depends_on_past wait_for_downstream wait_for_past_depends_before_skipping": _optional(
        bool, "true or false, without quotes"
    ),
    "doc doc_json doc_md doc_rst doc_yaml executor map_index_template pool queue run_as_user": _optional(
        str, "a string"
    ),
    "max_active_tis_per_dag max_active_tis_per_dagrun": _optional(int, "an integer, without quotes"),
    "retry_delay max_retry_delay": _optional((int, float), "a number of seconds, without quotes"),
    "retry_exponential_backoff": _optional((int, float), "a number or a boolean"),
    "email": _optional((str, list), "a string or a list"),
    "params default_args": _Wanted(lambda value: not value or isinstance(value, dict), "It must be a mapping."),
    "task_display_name": _Wanted(lambda value: not value or isinstance(value, str), "It must be a string."),
    "project_dir": _Wanted(lambda value: isinstance(value, str), "It must be a string."),
    "priority_weight": _Wanted(lambda value: isinstance(value, int), "It must be an integer, without quotes."),
    "pool_slots": _Wanted(lambda value: isinstance(value, int) and value >= 1, "It must be an integer, at least 1."),
    "retries": _Wanted(_is_count, "It must be an integer."),
    "resources": _Wanted(_is_resources, "It must be a mapping of cpus, ram, disk or gpus to numbers."),
    "weight_rule": _Wanted(_is_weight_rule, f"It must be {join_words(_WEIGHT_RULES, 'or')}."),
    "trigger_rule": _Wanted(
        lambda value: value in _TRIGGER_RULES.split(), f"It must be {join_words(_TRIGGER_RULES.split(), 'or')}."
    ),
}
_WANTED = {name: wanted for names, wanted in _WANTED_BY_NAMES.items() for name in names.split()}
_UNCHECKED = (
    "append_env dbt_cmd_flags dbt_cmd_global_flags emit_datasets env exclude executor_config fail_fast full_refresh "
    "indirect_selection install_deps models owner partial_parse schema select selector vars warn_error"
)


def refusal(name: str, value: Any) -> str | None:
    """What to write instead, if the operator refuses this argument."""
    wanted = _WANTED.get(name)
    return wanted.advice if wanted and not wanted.accepts(value) else None


def meant_by(name: str) -> str | None:
    """The argument that `name` seems to be a slip for. Other execution modes take arguments that are not listed."""
    known = [*_WANTED, *_UNCHECKED.split()]
    return None if name in known else next(iter(get_close_matches(name.lower(), known, 1, 0.82)), None)
