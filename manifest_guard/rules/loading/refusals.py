"""How much a refusal matters to a team, given the engines that it named."""

from collections.abc import Iterable
from dataclasses import replace

from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.versions import writer_engine, writer_version
from manifest_guard.findings import Finding, Severity
from manifest_guard.rules.file import load_error_code
from manifest_guard.rules.loading import SCHEMA_VERSION
from manifest_guard.rules.loading.wording import Refusal, described, is_curable, is_left_unset
from manifest_guard.rules.scan import ScanContext
from manifest_guard.words import shortened


def refusal_finding(refusal: Refusal, context: ScanContext) -> Finding:
    # Early v2 is asked even when nobody named it, and is mentioned only when it alone refuses.
    checked = tuple(engine for engine in refusal.engines if engine in context.engines)
    refusal = refusal._replace(engines=checked or refusal.engines)
    writer = writer_engine(context.metadata)
    if writer and writer.family == "v2" and is_left_unset(refusal):
        refusal = refusal._replace(null_writer=shortened(writer_version(context.metadata) or writer.name))
    rule, gist, verdict, help = described(refusal)
    severity: Severity = "error"
    if not checked:
        severity = "warning"
        help.append(f"Released v2 loads it. If nobody runs a preview or an alpha, {_limit(context.engines)}.")
    elif writer and not context.named:
        others = [engine for engine in context.engines if engine not in checked]
        if rule is SCHEMA_VERSION and writer.doubt == "line":
            severity = "warning"
        elif all(engine.line != writer.line for engine in checked) and not is_curable(refusal):
            severity = "warning"
            help.append(f"No edit to the project cures this. If you do not run dbt v2, {_limit(others)}.")
    finding = rule.finding(
        gist + verdict,
        "\n".join(help),
        severity=severity,
        engines=[engine.name for engine in refusal.engines],
        dbt_code=load_error_code(refusal.engines) if rule.dbt_codes else None,
        refuses=True,
        occurrences=refusal.occurrences,
        expected=refusal.expected,
    )
    return replace(finding, gist=gist, is_writers_fault=bool(refusal.null_writer))


def _limit(engines: Iterable[Engine]) -> str:
    names = ", ".join(f'"{engine.name}"' for engine in engines)
    return f"put `engines = [{names}]` in manifest-guard.toml"
