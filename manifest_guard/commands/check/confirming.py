"""`--confirm-with`: a real dbt's verdict on a manifest, beside ours."""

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

# Both engines repeat the value that they refuse, which may be a secret.
_VALUE = re.compile(r"""(?<=invalid value) [^:].*|(?<=string) ".*"|(?<=variant) `[^`]*`|['"].*['"](?= is not a)""")
_LEARN = "To match this dbt exactly, learn it with `manifest-guard engines learn` and pass the file to --engine."


class Confirmer:
    def __init__(self, real: RealDbt, version: str, named: Sequence[Engine]) -> None:
        self._real, self._version = real, version
        learned = (engine for engine in named if engine.learned and engine.version == version)
        self._engine = next(learned, None) or resolve_dbt_engine(version)

    def confirmed(self, file: ManifestFile, result: ManifestResult) -> ManifestResult:
        is_packed = file.path.suffix == ".gz"
        if is_packed and result.model_count is None:
            return result  # it may not even unpack
        with gzip.open(file.path) if is_packed else file.path.open("rb") as given, self._real.state.open("wb") as copy:
            shutil.copyfileobj(given, copy)
        [refusal] = self._real.refusals([None])
        [expected] = check_manifest(file, [self._engine]).loads.values()
        return replace(result, findings=worst_first([*result.findings, self._finding(refusal, expected, result)]))

    def _finding(self, refusal: str | None, expected: bool, result: ManifestResult) -> Finding:
        real, ours = (
            f"the real dbt {self._version}",
            f"engine {self._engine.label if self._engine.learned else self._engine.line}",
        )
        if refusal is None:
            if expected:
                return ENGINE_CONFIRMS.finding(f"{real} loads it too")
            return ENGINE_DISAGREES.finding(f"{real} loads it, though {ours} refuses it", _LEARN, severity="warning")
        names = [engine.name for engine in result.engines if engine.line == self._engine.line]
        said = f"It says: {shorten(_VALUE.sub(' ...', refusal), 300)}"
        if expected:
            message = f"{real} refuses it, though {ours} loads it"
            return ENGINE_DISAGREES.finding(message, f"{said}\n{_LEARN}", engines=names, refuses=True)
        if any(each.refuses and each.severity == "error" and {*each.engines} & {*names} for each in result.findings):
            return ENGINE_CONFIRMS.finding(f"{real} refuses it too")
        help = f"{said}\nFor every cause, add --engine {self._engine.name}."
        return ENGINE_CONFIRMS.finding(f"{real} refuses it", help, severity="error")


@contextmanager
def confirming_with(dbt: Path, named: Sequence[Engine]) -> Iterator[Confirmer]:
    with start_dbt(dbt) as real:
        description = real.describe()
        require_reliable_answers(real, description, dbt)
        yield Confirmer(real, description.dbt_version, named)
