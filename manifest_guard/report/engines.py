"""`engines` and `engines learn`."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from manifest_guard.engines.catalogue import ALIASES, CATALOGUE
from manifest_guard.report.json_output import document
from manifest_guard.report.terminal import line, table
from manifest_guard.words import count_noun, join_words, shorten

if TYPE_CHECKING:
    from manifest_guard.engines.learning.learn import LearnedSchema
    from manifest_guard.engines.learning.verifying import Trial

_OWNERS_SHOWN = 3
_MISSES_SHOWN = 10
_REASON_SHOWN = 160


def engines_json() -> str:
    return document(
        engines=[
            {"name": name, "aliases": _aliases(name), "family": engine.family, "evidence": engine.evidence}
            for name, engine in CATALOGUE.items()
        ]
    )


def engines_lines() -> Iterator[Text]:
    names = {", ".join([name, *_aliases(name)]): engine for name, engine in CATALOGUE.items()}
    yield from table(([(name, "bold"), engine.evidence] for name, engine in names.items()), indent=0)
    yield line()
    yield line("A full version such as 1.10.4 gets the verdict of that patch. No released v2 build was run for 2.0:")
    yield line("to match yours exactly, run `manifest-guard engines learn --dbt PATH --name NAME -o FILE`.")


def learned_lines(learned: "LearnedSchema", file: Path) -> Iterator[Text]:
    found, nearest = learned.differences, learned.nearest.name
    verdict = (
        f"differs from engine {nearest} in {count_noun(len(found), 'way')}:" if found else f"loads what {nearest} does."
    )
    yield line((f"dbt {learned.dbt_version} {verdict}", "bold"))
    for place, owners, change in found:
        more = [f"{len(owners) - _OWNERS_SHOWN} more"] if len(owners) > _OWNERS_SHOWN else []
        whose = join_words([*owners[:_OWNERS_SHOWN], *more])
        yield line(f"  {place} {change}", (f"  ({whose})", "dim")) if place else line(f"  {whose} {change}")
    yield from _agreement_lines(learned)
    command = shlex.join(["manifest-guard", "check", "--engine", str(file)])
    if learned.verified:
        yield line(f"Wrote {file}. Use it with `{command}`.")
    else:
        yield line((f"Wrote {file}, marked NOT VERIFIED: its verdicts may be wrong, and `check` will say so.", "red"))
        yield line("To be sure of a manifest, use `manifest-guard check --confirm-with PATH_TO_DBT`.")


def _agreement_lines(learned: "LearnedSchema") -> Iterator[Text]:
    real, mutated = _share(learned.agreement.real), _share(learned.agreement.mutated)
    yield line(
        (f"The schema agrees with this dbt on {real} real manifests and entries, and {mutated} mutations.", "bold")
    )
    misses = learned.agreement.misses
    for miss in misses[:_MISSES_SHOWN]:
        outcome = "loads it" if miss.verdict.loads else f"refuses it ({shorten(miss.verdict.problem, _REASON_SHOWN)})"
        yield line(f"  Wrong on {miss.what}: dbt {outcome}")
    if len(misses) > _MISSES_SHOWN:
        yield line(f"  and on {len(misses) - _MISSES_SHOWN} more")
    for what, problem in learned.doubts:
        yield line(f"  Found no {what} that dbt loads ({shorten(problem, _REASON_SHOWN)})")


def _share(trials: Sequence["Trial"]) -> str:
    agreed = sum(trial.agrees for trial in trials)
    return f"{agreed * 1000 // len(trials) / 10:g}% of {len(trials):,}"  # rounded down, so that 100% means all


def _aliases(name: str) -> list[str]:
    return [alias for alias, meant in ALIASES.items() if meant == name]
