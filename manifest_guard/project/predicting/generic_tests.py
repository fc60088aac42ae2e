"""The tests that a property file lists, under the names and ids that v1 gives them."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from manifest_guard.project.predicting.literals import literal
from manifest_guard.project.tracing.properties import TEST_CONFIGS
from manifest_guard.project.tracing.written import Written

_NOT_ARGUMENTS = TEST_CONFIGS | {"config", "name", "description", "test_name", "arguments"}
_PUNCTUATION = re.compile(r"[^0-9a-zA-Z_]+")


class Subject(NamedTuple):
    """What is tested."""

    label: str
    """As it stands in a test's name."""
    call: str
    """The `ref()` or `source()` that gives it."""


class ListedTest(NamedTuple):
    name: str
    digest: str
    """The end of its unique id."""


def listed_tests(holder: Written, subject: Subject, column: str | None = None) -> Iterator[ListedTest]:
    for entry in holder.items("data_tests") + holder.items("tests"):
        if isinstance(entry.data, str):
            yield _test(entry.data, entry, subject, column)
        elif entry.get("test_name"):
            yield _test(entry.scalar("test_name"), entry, subject, column)
        elif len(entry.pairs) == 1:
            [(macro, body)] = entry.pairs.items()
            yield _test(macro, body, subject, column)


def _test(macro: str, body: Written, subject: Subject, column: str | None) -> ListedTest:
    given = {key: value for key, value in body.pairs.items() if key not in _NOT_ARGUMENTS}
    given |= nested.pairs if (nested := body.get("arguments")) else {}
    arguments = {key: literal(value, keeps_jinja=True) for key, value in given.items()}
    if column is not None:
        arguments.setdefault("column_name", column)
    namespace, _, macro = macro.rpartition(".")
    prefix = [namespace, "source" if subject.call.startswith("source") else "", macro]
    parts = (_PUNCTUATION.sub("_", str(part)) for key in sorted(arguments) for part in _parts(arguments[key]))
    name = body.scalar("name") or f"{'_'.join(filter(None, prefix))}_{subject.label}_{'__'.join(parts)}"
    arguments["model"] = f"{{{{ get_where_subquery({subject.call}) }}}}"
    metadata = _as_texts({"namespace": namespace or None, "name": macro, "kwargs": arguments})
    digest = hashlib.md5(f"{name}{metadata!r}".encode(errors="replace"), usedforsecurity=False).hexdigest()[-10:]
    return ListedTest(name, digest)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [value]


def _as_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_texts(value[key]) for key in sorted(value)}
    return [_as_texts(item) for item in value] if isinstance(value, list) else str(value)
