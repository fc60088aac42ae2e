"""Why a node's code, or the parents that the same code finds, differ."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from manifest_guard.changes.causes.computed import rendered_kind
from manifest_guard.changes.causes.explanation import (
    EDIT,
    NEW_STATE,
    OTHER_LINE_ENDINGS,
    SAME_WRITER,
    Explanation,
    differ_by_line_endings,
)
from manifest_guard.changes.causes.writers import placeholder_verdict
from manifest_guard.changes.influences import ENVIRONMENT, OTHERS, TARGET, VARIABLE, Influence
from manifest_guard.changes.macros import Chain
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.values import PLACEHOLDER, squeeze_spaces
from manifest_guard.engines.versions import writer_engine
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.entry import RawEntry, kind_of, name_of, parents_of, strings, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.jinja import tokens
from manifest_guard.manifest.macros import jinja_of
from manifest_guard.results.changes import Cause
from manifest_guard.sql.text import LINE_COMMENT
from manifest_guard.words import join_some, short_name

# The places where whitespace has a meaning: a quoted text, and the end of a comment.
_SPACED = re.compile(rf"'[^']*'|{LINE_COMMENT}")
_KEPT_TEXT = Cause(
    "partial-parse",
    "only whitespace differs, which the checksum ignores, so a partial parse may have kept older code",
    "parse both sides with --no-partial-parse",
)


class Rerouting(NamedTuple):
    """The parents that only one side of a node has."""

    here: list[str]
    in_production: list[str]

    def phrase(self) -> str:
        if not self.here:
            return f"reads {_names(self.in_production)} only in production"
        if not self.in_production:
            return f"reads {_names(self.here)} only in this run"
        return f"reads {_names(self.here)} in this run, but {_names(self.in_production)} in production"


def code_verdict(pair: Pair, old: RawEntry, new: RawEntry) -> tuple[Explanation, bool] | None:
    """With whether it matters. None if only the writers differ."""
    before, after = old["raw_code"], new["raw_code"]
    if PLACEHOLDER in (before, after):
        verdict = placeholder_verdict(pair, old, new)
        return verdict and (verdict, True)
    if before == after or (not pair.same_family and not (before and after)):
        return None
    if differ_by_line_endings(before, after):
        return OTHER_LINE_ENDINGS, False
    if squeeze_spaces(before) != squeeze_spaces(after) or _spaced(before) != _spaced(after):
        return EDIT, True
    if new.get("language") == "python" and before.strip() != after.strip():
        return EDIT, _indents(before) != _indents(after)
    if not pair.same_writer:
        return None
    is_kept = old.get("checksum") == new.get("checksum") and any(map(_is_partial, (pair.state, pair.local)))
    return Explanation("engine", _KEPT_TEXT) if is_kept else EDIT, False


def _spaced(code: str) -> list[str]:
    return [squeeze_spaces(part) if part[0] == "-" or "\n" in part else part for part in _SPACED.findall(code)]


def _indents(code: str) -> list[int]:
    return [len(line) - len(line.lstrip()) for line in code.splitlines() if line.strip()]


def _is_partial(side: ManifestIndex) -> bool:
    """Whether its nodes are older than the run that wrote it."""
    started, parsed_at = parse_time(side.metadata.get("invocation_started_at")), side.first_parsed_at
    writer = writer_engine(side.metadata)
    is_v1 = not writer or writer.family == "v1"
    return is_v1 and started is not None and isinstance(parsed_at, int | float) and 0 < parsed_at < started.timestamp()


def influence_on(pair: Pair, entry: RawEntry) -> Influence:
    """All that a node's code reads."""
    code, package = entry["raw_code"], text(entry.get("package_name"))
    called = [*strings(entry["depends_on"].get("macros")), *pair.macros.index.resolve_template(code, package)]
    return pair.influences.of(jinja_of(code), called)


def parents_verdict(pair: Pair, before: set[str], after: set[str], new: RawEntry) -> Explanation:
    """With the same code, a `ref` resolves elsewhere by target, by variable, or to a new latest version."""
    gone, come = before - after, after - before
    if _moves_to_latest(pair, gone, come):
        names = join_some([name_of(key).replace(".", " ") for key in sorted(come)], 2)
        cause = Cause(
            "latest-version", f"its ref now reads {names}, the latest version", "pin it with ref(..., v=N) to stay"
        )
        return Explanation("edit", cause)
    if not new["raw_code"] or new.get("test_metadata"):
        return Explanation("unknown" if new["raw_code"] else rendered_kind(pair))
    influence = influence_on(pair, new)
    if not influence.sources & {TARGET, ENVIRONMENT, VARIABLE}:
        return Explanation("unknown")
    are_known = all(_knows(side, key) for key in before ^ after for side in (pair.state, pair.local))
    is_target = pair.retargeted and are_known and not influence.sources & {ENVIRONMENT, VARIABLE, OTHERS}
    message = f"its parents follow {influence}: it {Rerouting(sorted(come), sorted(gone)).phrase()}"
    cause = Cause("follows-target" if is_target else "variable", message)
    return Explanation("environment" if is_target else "unknown", cause)


def rerouting(pair: Pair, old: RawEntry, new: RawEntry) -> Rerouting | None:
    """The parents that differ because the node's Jinja reads the target or the environment, edited or not."""
    if not new["raw_code"] or not influence_on(pair, new).sources & {TARGET, ENVIRONMENT}:
        return None
    before, after = set(parents_of(old)), set(parents_of(new))
    gone, come = before - after, after - before
    if _moves_to_latest(pair, gone, come):
        return None
    is_edited = squeeze_spaces(old["raw_code"]) != squeeze_spaces(new["raw_code"])
    if is_edited or pair.macros.leads_to_edit(strings(new["depends_on"].get("macros"))):
        # A parent that the other side's code names too did not come or go with the edit.
        gone, come = _named_in(new, gone), _named_in(old, come)
    return Rerouting(sorted(come), sorted(gone)) if come or gone else None


def _named_in(entry: RawEntry, unique_ids: Iterable[str]) -> set[str]:
    """Those whose name stands in quotes in the entry's Jinja. A source's name has two parts."""
    quoted = {word[1:-1] for word in tokens(jinja_of(entry["raw_code"])) if word[0] in "'\""}
    return {key for key in unique_ids if quoted.issuperset(key.split(".")[2 : 4 if kind_of(key) == "source" else 3])}


def _names(unique_ids: list[str]) -> str:
    return join_some(
        [f"source {short_name(key)}" if kind_of(key) == "source" else short_name(key) for key in unique_ids], 2
    )


def _moves_to_latest(pair: Pair, gone: set[str], come: set[str]) -> bool:
    are_latest = bool(come) and all(_is_latest(pair.local, key) for key in come)
    return are_latest and set(map(_model, come)) == set(map(_model, gone))


def _model(unique_id: str) -> str:
    """The id without its version."""
    return ".".join(unique_id.split(".")[:3])


def _is_latest(side: ManifestIndex, unique_id: str) -> bool:
    entry = side.entry(unique_id) if unique_id in side.nodes else {}
    return entry.get("version") is not None and str(entry["version"]) == str(entry.get("latest_version"))


def _knows(side: ManifestIndex, unique_id: str) -> bool:
    return unique_id in side.nodes or side.disabled_entry(unique_id) is not None


# Why a macro counts as changed.


_BUILT_IN = Cause(
    "built-in-macros", "dbt's own macros differ between the two versions of dbt or its adapter", SAME_WRITER
)
_RESPACED = Cause("macro-spacing", "the two manifests keep other space around a macro", SAME_WRITER)


def macro_verdict(pair: Pair, chain: Chain) -> Explanation:
    macros, changed = pair.macros, chain[-1]
    macro = macros.macro(changed)
    if differ_by_line_endings(*macros.sql(changed)):
        return OTHER_LINE_ENDINGS
    if changed.startswith("snapshot.") and pair.same_writer:
        return Explanation("edit")
    if changed not in macros.edited:
        return Explanation("engine", _BUILT_IN if macros.is_built_in(changed) else _RESPACED)
    return Explanation("edit", _shadowing(pair, chain), macro.file.replace("\\", "/"))


def _shadowing(pair: Pair, chain: Chain) -> Cause | None:
    """v1 records a macro's call of one of dbt's own as a call of any package's macro of that name."""
    macros, macro = pair.macros, pair.macros.macro(chain[-1])
    if len(chain) < 2 or macro.package == macros.root or "__" in macro.name:
        return None
    caller = macros.macro(chain[-2])
    if caller.package == macro.package or f"{macro.package}.{macro.name}" in caller.sql:
        return None
    if not any(f"macro.{package}.{macro.name}" in macros.new for package in macros.index.built_in_packages):
        return None
    message = f"the package {macro.package} has a macro {macro.name}, which dbt takes for its own of that name"
    return Cause("shadowing-macro", message, f"{NEW_STATE}, until the package next changes that macro")
