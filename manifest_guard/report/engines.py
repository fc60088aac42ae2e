"""`engines` and `engines learn`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from rich.text import Text

from manifest_guard.engines.catalogue import ALIASES, CATALOGUE
from manifest_guard.report.json_output import document
from manifest_guard.report.terminal import line, table
from manifest_guard.words import counted, listed

if TYPE_CHECKING:
    from manifest_guard.engines.learning.learn import Learned

_OWNERS_SHOWN = 3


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
    yield line("A full version such as 1.10.4 stands for its line. No released v2 build was run for 2.0:")
    yield line("to match yours exactly, run `manifest-guard engines learn --dbt PATH --name NAME -o FILE`.")


def learned_lines(learned: "Learned", file: Path) -> Iterator[Text]:
    found, nearest = learned.differences, learned.nearest.name
    verdict = (
        f"differs from engine {nearest} in {counted(len(found), 'way')}:" if found else f"loads what {nearest} does."
    )
    yield line((f"dbt {learned.dbt_version} {verdict}", "bold"))
    for place, owners, change in found:
        more = [f"{len(owners) - _OWNERS_SHOWN} more"] if len(owners) > _OWNERS_SHOWN else []
        whose = listed([*owners[:_OWNERS_SHOWN], *more])
        yield line(f"  {place} {change}", (f"  ({whose})", "dim")) if place else line(f"  {whose} {change}")
    yield line(f"Wrote {file}. Use it with `{shlex.join(['manifest-guard', 'check', '--engine', str(file)])}`.")


def _aliases(name: str) -> list[str]:
    return [alias for alias, meant in ALIASES.items() if meant == name]
