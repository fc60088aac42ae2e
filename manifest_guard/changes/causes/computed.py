"""A value that Jinja computed: the same expression gives another value in another place, or at another time."""

from collections.abc import Iterator

from manifest_guard.changes.causes.explanation import (
    EDIT,
    OTHER_LINE_ENDINGS,
    SAME_TARGET,
    Explanation,
    differ_by_line_endings,
    strength,
)
from manifest_guard.changes.influences import CLOCK, ENVIRONMENT, TARGET, THIS, VARIABLE, Influence
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import properties_file
from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.manifest.entry import RawEntry, at, items
from manifest_guard.manifest.jinja import pieces, tokens
from manifest_guard.manifest.macros import jinja_of
from manifest_guard.project.tracing.written import WrittenValue
from manifest_guard.results.changes import Cause, ChangeKind

Values = tuple[object, object]
# The properties in which projects commonly put the target or an environment variable.
_OFTEN_COMPUTED = ("external", "url", "freshness", "loaded_at_field", "loaded_at_query", "quoting", "latest_version")


def rendered_kind(pair: Pair) -> ChangeKind:
    """For a value stored only as rendered: under another target, Jinja could have changed it."""
    return "unknown" if pair.retargeted else "edit"


def expression_verdict(pair: Pair, name: str, influence: Influence, values: Values, remedy: str = "") -> Explanation:
    """For an expression that is the same on both sides. A `var` may have been edited, or passed to dbt."""
    sources = influence.sources
    if CLOCK in sources and VARIABLE not in sources:
        message = f"{name} is computed from the clock or the invocation, so it differs at every parse"
        return Explanation("environment", Cause("clock", message, remedy or "let the warehouse compute it, in SQL"))
    is_target = bool(sources & {TARGET, THIS}) and pair.retargeted and pair.targets.explain(*values)
    if VARIABLE in sources and not is_target:
        return Explanation("unknown", Cause("variable", f"{name} reads {influence}, and now has another value", remedy))
    followed = "the target" if VARIABLE in sources else influence
    return Explanation("environment", Cause("follows-target", f"{name} follows {followed}", remedy or SAME_TARGET))


def written_verdict(pair: Pair, name: str, written: WrittenValue, values: Values, remedy: str = "") -> Explanation:
    """For a value that the state has only as rendered, and the project's YAML now spells as `written`."""
    verdicts = [_part_verdict(pair, name, *part, remedy) for part in _differing_parts(written, *values)]
    return max(verdicts or [EDIT], key=lambda verdict: strength(verdict.kind))._replace(file=written.file.name)


def _differing_parts(written: WrittenValue | None, old: object, new: object) -> Iterator[tuple[str, Values]]:
    """The text behind each part that differs, so that Jinja in one part hides no edit to another."""
    if old == new:
        return
    if written and written.pairs and isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differing_parts(written.get(key), old.get(key), new.get(key))
    elif written and isinstance(written.data, list) and len(written.data) == len(items(old)) == len(items(new)):
        for part in zip(written.data, items(old), items(new), strict=True):
            yield from _differing_parts(*part)
    else:
        yield written.data if written and isinstance(written.data, str) else "", (old, new)


def _part_verdict(pair: Pair, name: str, written: str, values: Values, remedy: str) -> Explanation:
    jinja = jinja_of(written)
    influence = pair.influences.of(jinja)
    if not influence.sources & {CLOCK, TARGET, ENVIRONMENT, VARIABLE}:
        return EDIT
    verdict = expression_verdict(pair, name, influence, values, remedy)
    if influence.sources & {CLOCK, ENVIRONMENT} or not isinstance(values[0], str) or pair.targets.explain(*values):
        return verdict
    # An expression that chooses among literals could not have given a value that is not among them.
    literals = " ".join(word for word in tokens(jinja) if word[0] in "'\"") + " ".join(_texts_of(written))
    could_be = [str(value).lower() in literals.lower() for value in values]
    return verdict._replace(kind="unknown") if "if" in jinja.split() and could_be == [False, True] else verdict


def _texts_of(template: str) -> list[str]:
    return [piece.text for piece in pieces(template) if piece.kind == "text"]


def property_verdict(pair: Pair, path: FieldPath, old: RawEntry, new: RawEntry) -> Explanation:
    """For a field of a properties file, of which dbt keeps only the rendered value."""
    values = at(old, path), at(new, path)
    if differ_by_line_endings(*values):
        return OTHER_LINE_ENDINGS
    name = path[0] if len(path) == 1 else f"a column's {path[-1]}"
    typed = [at(entry["unrendered_config"], path) for entry in (old, new)]  # a source's config repeats some fields
    if typed[0] == typed[1] and (jinja := jinja_of(str(typed[1]))):
        return expression_verdict(pair, name, pair.influences.of(jinja), values)
    may_vary = pair.files.properties_may_vary(new)
    if may_vary and (written := pair.files.property(new, path) or pair.files.property(new, ("config", *path))):
        return written_verdict(pair, name, written, values)
    if may_vary is not None or not pair.retargeted:
        return Explanation("edit", None, properties_file(new))
    is_doubtful = path[0] in _OFTEN_COMPUTED or (None not in values and pair.targets.may_explain(*values))
    return Explanation("unknown" if is_doubtful else "edit", None, properties_file(new))
