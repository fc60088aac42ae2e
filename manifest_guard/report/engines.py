"""Renders the list that `engines` prints, and the result of `engines learn`."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from manifest_guard.engines.catalogue import ALIASES, CATALOGUE
from manifest_guard.report.json_output import render_json_document
from manifest_guard.report.terminal import Cell, render_table, styled_line
from manifest_guard.words import count_noun, join_words, shorten

if TYPE_CHECKING:
    from manifest_guard.engines.learning.learn import LearnedSchema
    from manifest_guard.engines.learning.verifying import Trial

_OWNERS_SHOWN = 3
_MISSES_SHOWN = 10
_LONGEST_REASON = 160


def render_engines_json() -> str:
    """Return the catalogue of engines as a JSON document."""
    return render_json_document(
        engines=[
            {"name": name, "aliases": _list_aliases(name), "family": engine.family, "evidence": engine.evidence}
            for name, engine in CATALOGUE.items()
        ]
    )


def render_engines_text() -> Iterator[Text]:
    """Yield a line for each engine, with its aliases and the evidence that its verdicts rest on."""
    rows: list[list[Cell]] = []
    for name, engine in CATALOGUE.items():
        names = ", ".join([name, *_list_aliases(name)])
        rows.append([(names, "bold"), engine.evidence])
    yield from render_table(rows, indent=0)
    yield styled_line()
    yield styled_line(
        "A full version such as 1.10.4 gets the verdict of that patch. No released v2 build was run for 2.0:"
    )
    yield styled_line("to match yours exactly, run `manifest-guard engines learn --dbt PATH --name NAME -o FILE`.")


def _list_aliases(name: str) -> list[str]:
    return [alias for alias, engine_name in ALIASES.items() if engine_name == name]


def render_learn_text(learned: "LearnedSchema", file: Path) -> Iterator[Text]:
    """Yield how the learned dbt differs from the nearest engine, how well the schema matches it, and how to use it."""
    yield from _render_differences(learned)
    yield from _render_agreement(learned)
    if learned.verified:
        command = shlex.join(["manifest-guard", "check", "--engine", str(file)])
        yield styled_line(f"Wrote {file}. Use it with `{command}`.")
    else:
        yield styled_line(
            (f"Wrote {file}, marked NOT VERIFIED: its verdicts may be wrong, and `check` will say so.", "red")
        )
        yield styled_line("To be sure of a manifest, use `manifest-guard check --confirm-with PATH_TO_DBT`.")


def _render_differences(learned: "LearnedSchema") -> Iterator[Text]:
    """Yield a heading, and a line for each difference with the kinds of entry that have it."""
    nearest = learned.nearest.name
    if learned.differences:
        verdict = f"differs from engine {nearest} in {count_noun(len(learned.differences), 'way')}:"
    else:
        verdict = f"loads what {nearest} does."
    yield styled_line((f"dbt {learned.dbt_version} {verdict}", "bold"))
    for place, owners, change in learned.differences:
        if len(owners) > _OWNERS_SHOWN:
            owners = [*owners[:_OWNERS_SHOWN], f"{len(owners) - _OWNERS_SHOWN} more"]
        if place:
            yield styled_line(f"  {place} {change}", (f"  ({join_words(owners)})", "dim"))
        else:
            yield styled_line(f"  {join_words(owners)} {change}")


def _render_agreement(learned: "LearnedSchema") -> Iterator[Text]:
    """Yield how often the schema gave the real dbt's verdict, the cases where it did not, and what stayed unproved."""
    real = _describe_share(learned.agreement.real)
    mutated = _describe_share(learned.agreement.mutated)
    heading = f"The schema agrees with this dbt on {real} real manifests and entries, and {mutated} mutations."
    yield styled_line((heading, "bold"))
    misses = learned.agreement.misses
    for miss in misses[:_MISSES_SHOWN]:
        if miss.verdict.loads:
            yield styled_line(f"  Wrong on {miss.what}: dbt loads it")
        else:
            yield styled_line(
                f"  Wrong on {miss.what}: dbt refuses it ({shorten(miss.verdict.problem, _LONGEST_REASON)})"
            )
    if len(misses) > _MISSES_SHOWN:
        yield styled_line(f"  and on {len(misses) - _MISSES_SHOWN} more")
    for what, problem in learned.doubts:
        yield styled_line(f"  Found no {what} that dbt loads ({shorten(problem, _LONGEST_REASON)})")


def _describe_share(trials: Sequence["Trial"]) -> str:
    """Return a phrase such as "99.7% of 1,200". The share is rounded down, so that 100% means all."""
    agreed = sum(trial.agrees for trial in trials)
    per_thousand = agreed * 1000 // len(trials)
    return f"{per_thousand / 10:g}% of {len(trials):,}"
