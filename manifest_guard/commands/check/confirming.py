"""Runs `check --confirm-with`: asks a real dbt to load a manifest, and compares its verdict with ours."""

import gzip
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from manifest_guard.commands.opening import check_manifest
from manifest_guard.engines.catalogue import Engine
from manifest_guard.engines.learning.oracle import require_reliable_answers
from manifest_guard.engines.learning.real_dbt import RealDbt, start_dbt
from manifest_guard.engines.versions import resolve_dbt_engine
from manifest_guard.findings import Finding, worst_first
from manifest_guard.manifest.reading import ManifestFile
from manifest_guard.results.check import ManifestResult
from manifest_guard.rules.loading import ENGINE_CONFIRMS, ENGINE_DISAGREES
from manifest_guard.words import shorten

# Both engines repeat the value that they refuse, which may be a secret. This matches it in each of their wordings.
_REFUSED_VALUE = re.compile(
    r"(?<=invalid value) [^:].*"  # ... has invalid value VALUE
    r'|(?<=string) ".*"'  # invalid type: string "VALUE"
    r"|(?<=variant) `[^`]*`"  # unknown variant `VALUE`
    r"""|['"].*['"](?= is not a)"""  # 'VALUE' is not a ...
)
_LONGEST_REFUSAL = 300
_LEARN_ADVICE = "To match this dbt exactly, learn it with `manifest-guard engines learn` and pass the file to --engine."


@contextmanager
def start_confirmer(dbt: Path, named_engines: Sequence[Engine]) -> Iterator["Confirmer"]:
    """Start the dbt executable, make sure that its answers can be trusted, and yield a confirmer that asks it."""
    with start_dbt(dbt) as real_dbt:
        description = real_dbt.describe()
        require_reliable_answers(real_dbt, description, dbt)
        yield Confirmer(real_dbt, description.dbt_version, named_engines)


class Confirmer:
    """A running dbt, together with our engine for its version."""

    def __init__(self, real_dbt: RealDbt, version: str, named_engines: Sequence[Engine]) -> None:
        self._real_dbt = real_dbt
        self._version = version
        self._engine = _find_engine_for(version, named_engines)

    def confirm(self, file: ManifestFile, result: ManifestResult) -> ManifestResult:
        """Return the result with one more finding, which says whether the real dbt agrees with our engine."""
        is_compressed = file.path.suffix == ".gz"
        if is_compressed and result.model_count is None:
            return result  # We could not read it, so it may not even unpack.
        open_file = gzip.open if is_compressed else open
        with open_file(file.path, "rb") as original, self._real_dbt.state.open("wb") as copy:
            shutil.copyfileobj(original, copy)
        [refusal] = self._real_dbt.find_refusals([None])  # None stands for the file in its state folder.
        [our_engine_loads] = check_manifest(file, [self._engine]).loads.values()
        finding = self._compare_verdicts(refusal, result, our_engine_loads=our_engine_loads)
        return replace(result, findings=worst_first([*result.findings, finding]))

    def _compare_verdicts(self, refusal: str | None, result: ManifestResult, *, our_engine_loads: bool) -> Finding:
        """Return the finding for the real dbt's answer. `refusal` is what it said, or None if it loads the manifest."""
        real = f"the real dbt {self._version}"
        engine_name = self._engine.label if self._engine.learned else self._engine.line
        ours = f"engine {engine_name}"
        if refusal is None:
            if our_engine_loads:
                return ENGINE_CONFIRMS.finding(f"{real} loads it too")
            message = f"{real} loads it, though {ours} refuses it"
            return ENGINE_DISAGREES.finding(message, _LEARN_ADVICE, severity="warning")

        same_line = [engine.name for engine in result.engines if engine.line == self._engine.line]
        quotation = f"It says: {shorten(_REFUSED_VALUE.sub(' ...', refusal), _LONGEST_REFUSAL)}"
        if our_engine_loads:
            message = f"{real} refuses it, though {ours} loads it"
            return ENGINE_DISAGREES.finding(message, f"{quotation}\n{_LEARN_ADVICE}", engines=same_line, refuses=True)
        if _has_refusal_error(result, same_line):
            return ENGINE_CONFIRMS.finding(f"{real} refuses it too")
        # Our engine agrees, but no error says so yet. Most likely it was not among those checked.
        help = f"{quotation}\nFor every cause, add --engine {self._engine.name}."
        return ENGINE_CONFIRMS.finding(f"{real} refuses it", help, severity="error")


def _find_engine_for(version: str, named_engines: Sequence[Engine]) -> Engine:
    """Return the named engine that was learned from this very version of dbt, or else the catalogue's."""
    for engine in named_engines:
        if engine.learned and engine.version == version:
            return engine
    return resolve_dbt_engine(version)


def _has_refusal_error(result: ManifestResult, engine_names: Sequence[str]) -> bool:
    """Return True if the result has an error that says that one of these engines refuses the manifest."""
    return any(
        finding.refuses and finding.severity == "error" and not set(finding.engines).isdisjoint(engine_names)
        for finding in result.findings
    )
