"""Why a macro counts as changed."""

from manifest_guard.commands.diff.causes.verdict import (
    NEW_STATE,
    OTHER_LINE_ENDINGS,
    SAME_WRITER,
    Explanation,
    differ_by_line_endings,
)
from manifest_guard.commands.diff.macros import Chain
from manifest_guard.commands.diff.pair import Pair
from manifest_guard.results.changes import Cause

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
    if not any(f"macro.{package}.{macro.name}" in macros.new for package in macros.calls.built_in):
        return None
    message = f"the package {macro.package} has a macro {macro.name}, which dbt takes for its own of that name"
    return Cause("shadowing-macro", message, f"{NEW_STATE}, until the package next changes that macro")
