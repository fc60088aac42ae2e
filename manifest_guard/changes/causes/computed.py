"""Why a value that Jinja may have computed differs.

The same expression gives another value under another target, or at another time. dbt often keeps only the rendered
value, and then only the project's files can tell that from an edit.
"""

from collections.abc import Iterator

from manifest_guard.changes.causes.explanation import (
    EDIT,
    OTHER_LINE_ENDINGS,
    SAME_TARGET,
    Explanation,
    differ_by_line_endings,
    strength_of,
)
from manifest_guard.changes.influences import CLOCK, ENVIRONMENT, TARGET, THIS, VARIABLE, Influence
from manifest_guard.changes.pair import Pair
from manifest_guard.changes.project_files import properties_file_of
from manifest_guard.engines.comparison.checks import FieldPath
from manifest_guard.manifest.entry import RawEntry, at, items, text
from manifest_guard.manifest.jinja import pieces, tokens
from manifest_guard.manifest.macros import jinja_of
from manifest_guard.project.tracing.written import WrittenValue
from manifest_guard.results.changes import Cause, ChangeKind

OldAndNew = tuple[object, object]
"""A rendered value in the state, and the same one in the local manifest."""

# Projects commonly put the target or an environment variable in these properties.
_OFTEN_COMPUTED = ("external", "url", "freshness", "loaded_at_field", "loaded_at_query", "quoting", "latest_version")


def guess_rendered_kind(pair: Pair) -> ChangeKind:
    """Return the kind of a difference in a value that is stored only as rendered, when no more is known.

    Under another target, Jinja could have changed it.
    """
    return "unknown" if pair.is_retargeted else "edit"


def explain_property(pair: Pair, path: FieldPath, old: RawEntry, new: RawEntry) -> Explanation:
    """Return why a field of a properties file differs. dbt keeps only its rendered value."""
    values = at(old, path), at(new, path)
    if differ_by_line_endings(*values):
        return OTHER_LINE_ENDINGS
    name = path[0] if len(path) == 1 else f"a column's {path[-1]}"

    # A source's raw config repeats some of its fields, as they were typed.
    typed = at(new["unrendered_config"], path)
    if typed == at(old["unrendered_config"], path):
        jinja = jinja_of(str(typed))
        if jinja:
            return explain_expression(pair, name, pair.influences.find(jinja), values)

    may_vary = pair.files.properties_may_vary(new)
    if may_vary:
        written = pair.files.find_property(new, path) or pair.files.find_property(new, ("config", *path))
        if written:
            return explain_written_value(pair, name, written, values)

    # Without the project's files, only the field and its values hint at whether the target is behind it.
    file = properties_file_of(new)
    if may_vary is None and pair.is_retargeted:
        if path[0] in _OFTEN_COMPUTED:
            return Explanation("unknown", file=file)
        if None not in values and pair.targets.may_explain(*values):
            return Explanation("unknown", file=file)
    return Explanation("edit", file=file)


def explain_expression(pair: Pair, name: str, influence: Influence, values: OldAndNew, remedy: str = "") -> Explanation:
    """Return why an expression that is the same in both manifests gave two values.

    `name` is what the message calls the value, and `influence` is what the expression reads. A `remedy` takes the place
    of the usual one.
    """
    sources = influence.sources
    if CLOCK in sources and VARIABLE not in sources:
        message = f"{name} is computed from the clock or the invocation, so it differs at every parse"
        return Explanation("environment", Cause("clock", message, remedy or "let the warehouse compute it, in SQL"))
    if VARIABLE not in sources:
        message = f"{name} follows {influence}"
    elif sources & {TARGET, THIS} and pair.is_retargeted and pair.targets.explain(*values):
        message = f"{name} follows the target"
    else:  # The `var` may have been edited, or passed to dbt.
        return Explanation("unknown", Cause("variable", f"{name} reads {influence}, and now has another value", remedy))
    return Explanation("environment", Cause("follows-target", message, remedy or SAME_TARGET))


def explain_written_value(
    pair: Pair, name: str, written: WrittenValue, values: OldAndNew, remedy: str = ""
) -> Explanation:
    """Return why a value differs that the state has only as rendered, and the local YAML spells as `written`.

    Each part is explained alone and the strongest prevails, so that Jinja in one part hides no edit to another.
    """
    explanations = [
        _explain_part(pair, name, template, part_values, remedy)
        for template, part_values in _find_differing_parts(written, *values)
    ]
    strongest = max(explanations, key=lambda explanation: strength_of(explanation.kind), default=EDIT)
    return strongest._replace(file=written.file.name)


def _find_differing_parts(written: WrittenValue | None, old: object, new: object) -> Iterator[tuple[str, OldAndNew]]:
    """Yield each innermost part that differs: its text in the YAML, which is empty if it has none, and its values."""
    if old == new:
        return
    if written is None:
        yield "", (old, new)
    elif written.pairs and isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _find_differing_parts(written.get(key), old.get(key), new.get(key))
    elif isinstance(written.data, list) and len(written.data) == len(items(old)) == len(items(new)):
        for written_item, old_item, new_item in zip(written.data, items(old), items(new), strict=True):
            yield from _find_differing_parts(written_item, old_item, new_item)
    else:
        yield text(written.data), (old, new)


def _explain_part(pair: Pair, name: str, template: str, values: OldAndNew, remedy: str) -> Explanation:
    """Return why one text of the local YAML has two values, where the state's text is not known."""
    influence = pair.influences.find(jinja_of(template))
    if not influence.sources & {CLOCK, TARGET, ENVIRONMENT, VARIABLE}:
        return EDIT
    explanation = explain_expression(pair, name, influence, values, remedy)
    old, new = values
    if influence.sources & {CLOCK, ENVIRONMENT} or not isinstance(old, str) or pair.targets.explain(old, new):
        return explanation
    if _can_choose_only_new(template, old, new):
        return explanation._replace(kind="unknown")
    return explanation


def _can_choose_only_new(template: str, old: str, new: object) -> bool:
    """Return True if the template chooses among literals, and only the new value is among them.

    It could not then have given the old value, so it may have been edited.
    """
    jinja = jinja_of(template)
    if "if" not in jinja.split():
        return False
    quoted = " ".join(word for word in tokens(jinja) if word[0] in "'\"")
    outside_tags = " ".join(piece.text for piece in pieces(template) if piece.kind == "text")
    literals = (quoted + outside_tags).lower()
    return old.lower() not in literals and str(new).lower() in literals
