"""Why a node's code differs, why a macro that it calls does, and why the same code finds other parents."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from manifest_guard.changes.causes.computed import guess_rendered_kind
from manifest_guard.changes.causes.explanation import (
    EDIT,
    NEW_STATE,
    OTHER_LINE_ENDINGS,
    SAME_WRITER,
    UNKNOWN,
    Explanation,
    differ_by_line_endings,
)
from manifest_guard.changes.causes.writers import explain_placeholder
from manifest_guard.changes.influences import ENVIRONMENT, OTHERS, TARGET, VARIABLE, Influence
from manifest_guard.changes.macros import Chain
from manifest_guard.changes.pair import Pair
from manifest_guard.engines.comparison.values import PLACEHOLDER, squeeze_spaces
from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.manifest.ages import parse_time
from manifest_guard.manifest.entry import RawEntry, kind_of, name_of, parents_of, strings, text
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.jinja import tokens
from manifest_guard.manifest.macros import jinja_of
from manifest_guard.results.changes import Cause
from manifest_guard.sql.text import LINE_COMMENT
from manifest_guard.words import join_some, short_name

# Whitespace has a meaning in two places: inside a quoted text, and at the end of a comment.
_STRING_OR_COMMENT = re.compile(rf"'[^']*'|{LINE_COMMENT}")
_PARTIAL_PARSE = Cause(
    "partial-parse",
    "only whitespace differs, which the checksum ignores, so a partial parse may have kept older code",
    "parse both sides with --no-partial-parse",
)
_BUILT_IN_MACROS = Cause(
    "built-in-macros", "dbt's own macros differ between the two versions of dbt or its adapter", SAME_WRITER
)
_MACRO_SPACING = Cause("macro-spacing", "the two manifests keep other space around a macro", SAME_WRITER)


class Rerouting(NamedTuple):
    """The parents that a node has in only one of the two manifests."""

    here: list[str]
    """The parents that only the local manifest gives it."""
    in_production: list[str]
    """The parents that only the state gives it."""

    def describe(self) -> str:
        """Return words to follow the node's name, such as "reads a in this run, but b in production"."""
        if not self.here:
            return f"reads {_name_parents(self.in_production)} only in production"
        if not self.in_production:
            return f"reads {_name_parents(self.here)} only in this run"
        return f"reads {_name_parents(self.here)} in this run, but {_name_parents(self.in_production)} in production"


def explain_code(pair: Pair, old: RawEntry, new: RawEntry) -> tuple[Explanation, bool] | None:
    """Return why a node's code or checksum differs, and whether that matters. Return None if only the writers do."""
    before, after = old["raw_code"], new["raw_code"]
    if PLACEHOLDER in (before, after):
        explanation = explain_placeholder(old, new)
        if explanation is None:
            return None
        return explanation, True
    if before == after:
        return None
    if not pair.same_family and not (before and after):  # One of v1 and v2 keeps no code for such a node.
        return None
    if differ_by_line_endings(before, after):
        return OTHER_LINE_ENDINGS, False
    if squeeze_spaces(before) != squeeze_spaces(after):
        return EDIT, True

    # Only whitespace differs.
    if _find_strings_and_comments(before) != _find_strings_and_comments(after):
        return EDIT, True
    if new.get("language") == "python" and before.strip() != after.strip():
        return EDIT, _measure_indents(before) != _measure_indents(after)
    if not pair.same_writer:
        return None
    has_same_checksum = old.get("checksum") == new.get("checksum")
    if has_same_checksum and (_is_partial_parse(pair.state) or _is_partial_parse(pair.local)):
        # A real edit to whitespace looks the same, so the kind is not known.
        return Explanation("unknown", _PARTIAL_PARSE), False
    return EDIT, False


def _find_strings_and_comments(code: str) -> list[str]:
    """Return the quoted texts and line comments of some SQL. Only a quoted text on one line keeps its spacing."""
    found = []
    for part in _STRING_OR_COMMENT.findall(code):
        if part[0] == "-" or "\n" in part:
            part = squeeze_spaces(part)
        found.append(part)
    return found


def _measure_indents(code: str) -> list[int]:
    return [len(line) - len(line.lstrip()) for line in code.splitlines() if line.strip()]


def _is_partial_parse(manifest: ManifestIndex) -> bool:
    """Return True if v1 wrote this manifest from nodes that are older than the manifest itself.

    A partial parse renews `generated_at`, but keeps `invocation_started_at` from the last full parse.
    """
    writer = find_writer_engine(manifest.metadata)
    if writer and writer.family != "v1":
        return False
    generated_at = parse_time(manifest.metadata.get("generated_at"))
    parsed_at = manifest.first_parsed_at
    if generated_at is None or not isinstance(parsed_at, int | float):
        return False
    return 0 < parsed_at < generated_at.timestamp()


def explain_macro(pair: Pair, chain: Chain) -> Explanation:
    """Return why the macro at the end of the chain counts as changed."""
    macros = pair.macros
    macro_id = chain[-1]
    if differ_by_line_endings(*macros.sql_of(macro_id)):
        return OTHER_LINE_ENDINGS
    if macro_id.startswith("snapshot.") and pair.same_writer:  # v2 keeps a snapshot's own code as a macro too.
        return EDIT
    if macro_id in macros.edited:
        return Explanation("edit", _find_shadowing_cause(pair, chain), macros.file_of(macro_id))
    if macros.is_built_in(macro_id):
        return Explanation("engine", _BUILT_IN_MACROS)
    return Explanation("engine", _MACRO_SPACING)


def _find_shadowing_cause(pair: Pair, chain: Chain) -> Cause | None:
    """Return a cause if the chain reaches a package's macro only because that has the name of one of dbt's own.

    v1 records a macro's call of one of dbt's own as a call of any package's macro of that name.
    """
    macros = pair.macros
    macro = macros.macro(chain[-1])
    is_called_by_node = len(chain) == 1
    is_dispatched = "__" in macro.name
    if is_called_by_node or is_dispatched or macro.package == macros.root:
        return None
    caller = macros.macro(chain[-2])
    is_meant = caller.package == macro.package or f"{macro.package}.{macro.name}" in caller.sql
    if is_meant:
        return None
    if not any(f"macro.{package}.{macro.name}" in macros.new for package in macros.index.built_in_packages):
        return None
    message = f"the package {macro.package} has a macro {macro.name}, which dbt takes for its own of that name"
    return Cause("shadowing-macro", message, f"{NEW_STATE}, until the package next changes that macro")


def explain_parents(pair: Pair, before: set[str], after: set[str], new: RawEntry) -> Explanation:
    """Return why a node whose code is the same had the parents `before`, and has the parents `after`.

    A `ref` can resolve elsewhere by target, by variable, or to a new latest version.
    """
    lost, gained = before - after, after - before
    if _moves_to_latest_version(pair, lost, gained):
        names = join_some([name_of(parent).replace(".", " ") for parent in sorted(gained)], 2)
        message = f"its ref now reads {names}, the latest version"
        remedy = "to go on reading the old version, pin it with ref(..., v=N)"
        return Explanation("edit", Cause("latest-version", message, remedy))
    if not new["raw_code"]:
        return Explanation(guess_rendered_kind(pair))
    if new.get("test_metadata"):
        return UNKNOWN
    influence = find_code_influence(pair, new)
    if not influence.sources & {TARGET, ENVIRONMENT, VARIABLE}:
        return UNKNOWN

    message = f"its parents follow {influence}: it {Rerouting(sorted(gained), sorted(lost)).describe()}"
    are_in_both = all(_has_node(pair.state, parent) and _has_node(pair.local, parent) for parent in lost | gained)
    reads_only_target = not influence.sources & {ENVIRONMENT, VARIABLE, OTHERS}
    if pair.is_retargeted and are_in_both and reads_only_target:
        return Explanation("environment", Cause("follows-target", message))
    return Explanation("unknown", Cause("variable", message))


def find_rerouting(pair: Pair, old: RawEntry, new: RawEntry) -> Rerouting | None:
    """Return the parents that differ because the node's Jinja reads the target or the environment, edited or not."""
    if not new["raw_code"] or not find_code_influence(pair, new).sources & {TARGET, ENVIRONMENT}:
        return None
    before, after = set(parents_of(old)), set(parents_of(new))
    lost, gained = before - after, after - before
    if _moves_to_latest_version(pair, lost, gained):
        return None
    is_edited = squeeze_spaces(old["raw_code"]) != squeeze_spaces(new["raw_code"])
    if is_edited or pair.macros.leads_to_edit(strings(new["depends_on"].get("macros"))):
        # A parent that the other entry's code names too did not come or go with the edit.
        lost = _keep_named_in(new, lost)
        gained = _keep_named_in(old, gained)
    if not gained and not lost:
        return None
    return Rerouting(here=sorted(gained), in_production=sorted(lost))


def find_code_influence(pair: Pair, entry: RawEntry) -> Influence:
    """Return all that a node's code reads from outside the project's files, itself or through macros."""
    code = entry["raw_code"]
    recorded = strings(entry["depends_on"].get("macros"))
    named = pair.macros.index.resolve_template(code, text(entry.get("package_name")))
    return pair.influences.find(jinja_of(code), [*recorded, *named])


def _keep_named_in(entry: RawEntry, unique_ids: Iterable[str]) -> set[str]:
    """Return those of the nodes whose name stands in quotes in the entry's Jinja."""
    quoted = {word[1:-1] for word in tokens(jinja_of(entry["raw_code"])) if word[0] in "'\""}
    named = set()
    for unique_id in unique_ids:
        after_package = unique_id.split(".")[2:]
        name_length = 2 if kind_of(unique_id) == "source" else 1  # A source's name has two parts.
        if quoted.issuperset(after_package[:name_length]):
            named.add(unique_id)
    return named


def _name_parents(unique_ids: list[str]) -> str:
    names = []
    for unique_id in unique_ids:
        if kind_of(unique_id) == "source":
            names.append(f"source {short_name(unique_id)}")
        else:
            names.append(short_name(unique_id))
    return join_some(names, 2)


def _moves_to_latest_version(pair: Pair, lost: set[str], gained: set[str]) -> bool:
    """Return True if the gained parents are just the latest versions of the lost ones."""
    if not gained or not all(_is_latest_version(pair.local, parent) for parent in gained):
        return False
    return set(map(_strip_version, gained)) == set(map(_strip_version, lost))


def _strip_version(unique_id: str) -> str:
    """Return `model.shop.orders` for `model.shop.orders.v2`."""
    return ".".join(unique_id.split(".")[:3])


def _is_latest_version(manifest: ManifestIndex, unique_id: str) -> bool:
    if unique_id not in manifest.nodes:
        return False
    entry = manifest.entry(unique_id)
    return entry.get("version") is not None and str(entry["version"]) == str(entry.get("latest_version"))


def _has_node(manifest: ManifestIndex, unique_id: str) -> bool:
    """Return True if the manifest has this node, enabled or not."""
    return unique_id in manifest.nodes or manifest.disabled_entry(unique_id) is not None
