"""What dbt v1 reads from the `config()` call of a state that another version wrote."""

from manifest_guard.manifest.calls import config_calls, literal, words_of
from manifest_guard.manifest.entry import RawEntry, strings

_TESTS_WITHOUT_CALL = (["macro.dbt.test_not_null"], ["macro.dbt.test_unique"])


def reread_config(old: RawEntry, new: RawEntry, *, evaluates_literals: bool) -> None:
    """Overwrite the raw config of the state's entry with the arguments of its `config()` call.

    dbt stores an expression in a notation of its own. The local entry holds that text if its argument is the same.
    """
    if not old["unrendered_config"] or strings(old["depends_on"].get("macros")) in _TESTS_WITHOUT_CALL:
        return
    arguments = _first_call(old["raw_code"])
    local = arguments if old["raw_code"] == new["raw_code"] else _first_call(new["raw_code"])
    for key, words in arguments.items():
        value = literal(words) if evaluates_literals else ...
        if value is ...:
            value = new["unrendered_config"].get(key, "") if local.get(key) == words else " ".join(words)
        old["unrendered_config"][key] = value


def _first_call(raw_code: str) -> dict[str, list[str]]:
    """dbt reads only the first call, and only its keyword arguments."""
    call = next(config_calls(raw_code), None) if "config(" in raw_code else None
    return {key: words_of(value) for key, value in call.keywords.items()} if call else {}
