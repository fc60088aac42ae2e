"""The findings that say where a verdict rests on less than a run of that very dbt."""

from collections.abc import Iterator, Sequence

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.patches import ADAPTERS_WITH_JAVASCRIPT, JAVASCRIPT
from manifest_guard.engines.versions import find_nearest_line, find_writer_engine, writer_version
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.rules.loading import ADAPTERS_VERSION, ENGINE_NOT_VERIFIED
from manifest_guard.rules.scan import ScanContext
from manifest_guard.words import join_words, shorten

_LEARN = "For certainty, learn it with `manifest-guard engines learn`, or add --confirm-with PATH_TO_DBT."
_CONFIRM = "Its verdicts may be wrong either way. For certainty, add --confirm-with PATH_TO_DBT."
# What to say of a version that is not known, by the `Doubt` about it.
_WHY_UNKNOWN = {"line": "is newer than any known engine", "patch": "is a release whose changes are not known"}


def check_engines_verified(context: ScanContext) -> Iterator[Finding]:
    """Yield a finding for each engine whose behaviour is not verified, and for such a writer of the manifest."""
    for engine in context.engines:
        if engine.doubt == "schema":
            message = f"the schema of dbt {engine.label} is not verified: it failed the check that ends learning"
            yield ENGINE_NOT_VERIFIED.finding(message, _CONFIRM, engines=[engine.name])
        elif engine.doubt:
            message = f"dbt {engine.label} {_WHY_UNKNOWN[engine.doubt]}, so it is checked as {engine.line}"
            yield ENGINE_NOT_VERIFIED.finding(message, _LEARN, engines=[engine.name])
    yield from _check_writer_verified(context)


def _check_writer_verified(context: ScanContext) -> Iterator[Finding]:
    """Yield a finding if the dbt that wrote the manifest is not known, unless it is itself among the engines."""
    version = writer_version(context.metadata)
    writer = find_writer_engine(context.metadata)
    if version is None or (writer and writer.is_verified):
        return
    if any(engine.name == version or (engine.learned and engine.version == version) for engine in context.engines):
        return
    why = _WHY_UNKNOWN[writer.doubt] if writer else "is no version that is known"
    message = f"the writer, dbt {shorten(version)}, {why}"
    if writer and not context.has_named_engines:
        message += f"; it is checked as {writer.line}"
    yield ENGINE_NOT_VERIFIED.finding(message, _LEARN)


def check_borrowed_behaviour(engine: Engine, subject: str) -> Iterator[Finding]:
    """Yield a finding if the engine's version is not known, so that some behaviour is taken from the nearest line.

    `subject` is a clause that names the behaviour, and is followed by words such as "as on 1.12". Only loading can be
    learned, so this holds for a learned engine too.
    """
    doubt = engine.doubt
    if engine.learned and (line := find_nearest_line(engine.version)):
        doubt = line.doubt
    if doubt not in _WHY_UNKNOWN:
        return
    message = f"dbt {engine.label} {_WHY_UNKNOWN[doubt]}, so {subject} as on {engine.line}"
    if engine.learned:
        yield ENGINE_NOT_VERIFIED.finding(message, "Only loading is learned.", severity="note", engines=[engine.name])
    else:
        yield ENGINE_NOT_VERIFIED.finding(message, engines=[engine.name])


def report_adapters_version(engines: Sequence[Engine], occurrences: Sequence[Occurrence]) -> Finding:
    """Return the note that these engines load macros that support JavaScript only with a recent dbt-adapters."""
    labels = join_words(engine.label for engine in engines)
    return ADAPTERS_VERSION.finding(
        f"a macro supports {JAVASCRIPT}, which dbt {labels} can load only with dbt-adapters "
        f"{ADAPTERS_WITH_JAVASCRIPT} or later",
        "A new install has that. If yours is older or pinned, see `pip show dbt-adapters`.",
        engines=[engine.name for engine in engines],
        occurrences=occurrences,
    )
