"""The raw arguments of `diff`, where dbt's habits and dbt's needs go beyond what typer reads."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from typer.core import TyperCommand

from manifest_guard.commands.diff.plan.job import MODIFIED_AND_BELOW, job_arguments
from manifest_guard.selection.arguments import Arguments

_TAKE_SEVERAL = ("--select", "-s", "--exclude")


def fallbacks(job: Arguments) -> dict[str, str]:
    """What dbt gets, in each format that it is run on, when `diff` has no answer."""
    return {"selector": f"{MODIFIED_AND_BELOW}\n", "args": "".join(f"{word}\n" for word in job.words())}


class DiffCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = list(_one_value_each(args))
        try:
            return super().parse_args(ctx, list(words))
        except Exception as error:
            if getattr(error, "exit_code", None) == 2:  # A mistyped option must not leave dbt without a selection.
                print(fallbacks(_typed_job(words)).get(_last(words, "--format"), ""), end="")
            raise


def _one_value_each(words: Sequence[str]) -> Iterator[str]:
    """`--select a b`, as dbt takes it, becomes `--select a --select b`."""
    option, values = "", 0
    for word in words:
        if word.startswith("-"):
            option, values = word, 0
        elif option in _TAKE_SEVERAL and values and not _is_manifest(word):
            yield option
        else:
            values += 1
        yield word


def _is_manifest(word: str) -> bool:
    return word.endswith((".json", ".gz")) or os.path.isfile(f"{word}/manifest.json")  # noqa: PTH113


def _typed_job(words: Sequence[str]) -> Arguments:
    select, exclude = _values(words, "--select", "-s"), _values(words, "--exclude")
    return job_arguments(select, exclude, _last(words, "--selector"), _last(words, "--indirect-selection"))


def _values(words: Sequence[str], *options: str) -> list[str]:
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return [value for option, value in pairwise(parts) if option in options and not value.startswith("-")]


def _last(words: Sequence[str], option: str) -> str:
    return ["", *_values(words, option)][-1]
