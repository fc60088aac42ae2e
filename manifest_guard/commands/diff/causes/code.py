"""Why a node's code, or the parents that the same code finds, differ."""

import re

from manifest_guard.commands.diff.causes.computed import rendered_kind
from manifest_guard.commands.diff.causes.influences import ENVIRONMENT, OTHERS, TARGET, VARIABLE, Influence, jinja_of
from manifest_guard.commands.diff.causes.verdict import EDIT, OTHER_LINE_ENDINGS, Verdict, differ_by_line_endings
from manifest_guard.commands.diff.causes.writers import placeholder_verdict
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.sides import Side
from manifest_guard.engines.comparison.values import PLACEHOLDER, squeezed
from manifest_guard.manifest.ages import moment
from manifest_guard.manifest.entry import RawEntry, name_of, strings, text
from manifest_guard.results.changes import Cause
from manifest_guard.words import some_of

# The places where whitespace has a meaning: a quoted text, and the end of a comment.
_SPACED = re.compile(r"'[^']*'|--[^\n]*")
_KEPT_TEXT = Cause(
    "partial-parse",
    "only whitespace differs, which the checksum ignores, so a partial parse may have kept older code",
    "parse both sides with --no-partial-parse",
)


def code_verdict(pair: Pair, old: RawEntry, new: RawEntry) -> tuple[Verdict, bool] | None:
    """With whether it matters. None if only the writers differ."""
    before, after = old["raw_code"], new["raw_code"]
    if PLACEHOLDER in (before, after):
        verdict = placeholder_verdict(pair, old, new)
        return verdict and (verdict, True)
    if before == after or (not pair.same_family and not (before and after)):
        return None
    if differ_by_line_endings(before, after):
        return OTHER_LINE_ENDINGS, False
    if squeezed(before) != squeezed(after) or _spaced(before) != _spaced(after):
        return EDIT, True
    if new.get("language") == "python" and before.strip() != after.strip():
        return EDIT, _indents(before) != _indents(after)
    if not pair.same_writer:
        return None
    is_kept = old.get("checksum") == new.get("checksum") and any(map(_is_partial, (pair.state, pair.local)))
    return Verdict("engine", _KEPT_TEXT) if is_kept else EDIT, False


def _spaced(code: str) -> list[str]:
    return [squeezed(part) if part[0] == "-" or "\n" in part else part for part in _SPACED.findall(code)]


def _indents(code: str) -> list[int]:
    return [len(line) - len(line.lstrip()) for line in code.splitlines() if line.strip()]


def _is_partial(side: Side) -> bool:
    """Whether its nodes are older than the run that wrote it."""
    started, parsed_at = moment(side.metadata.get("invocation_started_at")), side.first_parsed_at
    is_v1 = not side.writer or side.writer.family == "v1"
    return is_v1 and started is not None and isinstance(parsed_at, int | float) and 0 < parsed_at < started.timestamp()


def influence_on(pair: Pair, entry: RawEntry) -> Influence:
    """All that a node's code reads."""
    code, package = entry["raw_code"], text(entry.get("package_name"))
    called = [*strings(entry["depends_on"].get("macros")), *pair.macros.calls.named_in(code, package)]
    return pair.influences.of(jinja_of(code), called)


def parents_verdict(pair: Pair, before: set[str], after: set[str], new: RawEntry) -> Verdict:
    """With the same code, a `ref` resolves elsewhere by target, by variable, or to a new latest version."""
    gone, come = before - after, sorted(after - before)
    latest = [key for key in come if _is_latest(pair.local, key)]
    if latest and {_model(key) for key in latest} == {_model(key) for key in gone} and len(latest) == len(come):
        names = some_of([name_of(key).replace(".", " ") for key in latest], 2)
        cause = Cause(
            "latest-version", f"its ref now reads {names}, the latest version", "pin it with ref(..., v=N) to stay"
        )
        return Verdict("edit", cause)
    if not new["raw_code"] or new.get("test_metadata"):
        return Verdict("unknown" if new["raw_code"] else rendered_kind(pair))
    influence = influence_on(pair, new)
    if not influence.sources & {TARGET, ENVIRONMENT, VARIABLE}:
        return Verdict("unknown")
    are_known = all(_knows(side, key) for key in before ^ after for side in (pair.state, pair.local))
    is_target = pair.retargeted and are_known and not influence.sources & {ENVIRONMENT, VARIABLE, OTHERS}
    cause = Cause("follows-target" if is_target else "variable", f"its parents follow {influence}")
    return Verdict("environment" if is_target else "unknown", cause)


def _model(unique_id: str) -> str:
    """The id without its version."""
    return ".".join(unique_id.split(".")[:3])


def _is_latest(side: Side, unique_id: str) -> bool:
    entry = side.entry(unique_id) if unique_id in side.nodes else {}
    return entry.get("version") is not None and str(entry["version"]) == str(entry.get("latest_version"))


def _knows(side: Side, unique_id: str) -> bool:
    return unique_id in side.nodes or side.disabled_entry(unique_id) is not None
