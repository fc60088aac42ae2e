"""Saying which verdicts rest on less than a run of that very dbt."""

from collections.abc import Iterator, Sequence

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.loading.patches import ADAPTERS_WITH_JAVASCRIPT, JAVASCRIPT
from manifest_guard.engines.versions import line_of, writer_engine, writer_version
from manifest_guard.findings import Finding, Occurrence
from manifest_guard.rules.loading import ADAPTERS_VERSION, ENGINE_NOT_VERIFIED
from manifest_guard.rules.scan import ScanContext
from manifest_guard.words import join_words, shorten

_LEARN = "For certainty, learn it with `manifest-guard engines learn`, or add --confirm-with PATH_TO_DBT."
_CONFIRM = "Its verdicts may be wrong either way. For certainty, add --confirm-with PATH_TO_DBT."
_WHY = {"line": "is newer than any known engine", "patch": "is a release whose changes are not known"}


def unverified_findings(context: ScanContext) -> Iterator[Finding]:
    for engine in context.engines:
        if engine.doubt == "schema":
            message = f"the schema of dbt {engine.label} is not verified: it failed the check that ends learning"
            yield ENGINE_NOT_VERIFIED.finding(message, _CONFIRM, engines=[engine.name])
        elif engine.doubt:
            message = f"dbt {engine.label} {_WHY[engine.doubt]}, so it is checked as {engine.line}"
            yield ENGINE_NOT_VERIFIED.finding(message, _LEARN, engines=[engine.name])
    version, writer = writer_version(context.metadata), writer_engine(context.metadata)
    is_covered = any(
        engine.name == version or (engine.learned and engine.version == version) for engine in context.engines
    )
    if version is not None and not (writer and writer.verified) and not is_covered:
        why = _WHY[writer.doubt] if writer else "is no version that is known"
        nearest = f"; it is checked as {writer.line}" if writer and not context.named else ""
        yield ENGINE_NOT_VERIFIED.finding(f"the writer, dbt {shorten(version)}, {why}{nearest}", _LEARN)


def report_borrowed_behaviour(engine: Engine, subject: str) -> Iterator[Finding]:
    """Say so if `subject`, which cannot be learned, is taken from the nearest line for a version that is not known."""
    learned = line_of(engine.version) if engine.learned else None
    doubt = learned.doubt if learned else engine.doubt
    if doubt in _WHY:
        message = f"dbt {engine.label} {_WHY[doubt]}, so {subject} as on {engine.line}"
        if engine.learned:
            yield ENGINE_NOT_VERIFIED.finding(
                message, "Only loading is learned.", severity="note", engines=[engine.name]
            )
        else:
            yield ENGINE_NOT_VERIFIED.finding(message, engines=[engine.name])


def adapters_finding(engines: Sequence[Engine], occurrences: Sequence[Occurrence]) -> Finding:
    who, needed = join_words(engine.label for engine in engines), ADAPTERS_WITH_JAVASCRIPT
    return ADAPTERS_VERSION.finding(
        f"a macro supports {JAVASCRIPT}, which dbt {who} can load only with dbt-adapters {needed} or later",
        "A new install has that. If yours is older or pinned, see `pip show dbt-adapters`.",
        engines=[engine.name for engine in engines],
        occurrences=occurrences,
    )
