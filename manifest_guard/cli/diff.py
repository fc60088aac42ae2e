import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from manifest_guard.cli import options
from manifest_guard.cli.output import Output
from manifest_guard.findings import Finding
from manifest_guard.plan.job import MODIFIED_AND_BELOW, job_arguments
from manifest_guard.report.formats import View
from manifest_guard.rules.flags import ENV_FILE_CUT_SHORT
from manifest_guard.rules.plan import SELECTION_IGNORED, SELECTION_UNMATCHED
from manifest_guard.selection.syntax import Arguments

# The raw arguments of `diff`, where dbt's habits and dbt's needs go beyond what typer reads.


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


CommandClass = DiffCommand
# These findings say that dbt will not do what the job asks of it.
_ABOUT_THE_JOB = (SELECTION_UNMATCHED.id, SELECTION_IGNORED.id, ENV_FILE_CUT_SHORT.id)


def diff(
    manifest: options.ManifestArgument = None,
    state: options.StateOption = None,
    engine: Annotated[
        str | None, typer.Option(metavar="E", help="The engine that compares. Default: the writer.")
    ] = None,
    fail_on: Annotated[
        str | None, typer.Option(metavar="breaking|modified", help="Exit with 1 on such a change.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    select: Annotated[
        list[str] | None,
        typer.Option("--select", "-s", metavar="S", help="The job's selection, as dbt's. Default: state:modified+."),
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="S", help="What the job excludes.")] = None,
    selector: Annotated[str | None, typer.Option(metavar="NAME", help="The job's selector in selectors.yml.")] = None,
    indirect_selection: Annotated[
        str | None, typer.Option(metavar="MODE", help="eager, cautious, buildable or empty. Default: the project's.")
    ] = None,
    skip_unaffected: Annotated[
        bool | None,
        typer.Option(help="Leave out of the plan what is proved to give the same relation.", show_default=False),
    ] = None,
    consumer: Annotated[
        list[str] | None, typer.Option(metavar="MANIFEST", help="Another project that reads this one; repeatable.")
    ] = None,
    impact: Annotated[
        bool | None, typer.Option(help="Read the SQL, to follow columns. Default: on.", show_default=False)
    ] = None,
    project_dir: options.ProjectDirOption = None,
    config_file: options.ConfigFileOption = None,
    detail: Annotated[bool, typer.Option("--detail", help="Show every node, field and SQL change.")] = False,
    show_values: Annotated[
        bool, typer.Option("--show-values", help="Put config values, which may hold secrets, in Markdown.")
    ] = False,
    format: Annotated[str, options.format_option("diff")] = "text",
    report: options.ReportOption = None,
) -> None:
    """Say what a change breaks, what dbt selects, and what to build."""
    job = (select or (), exclude or (), selector, indirect_selection)
    output = Output("diff", format, report, fallbacks(job_arguments(*job)))
    with output.falling_back():
        from manifest_guard.commands.diff.options import DiffOptions, job_of, resolve_target
        from manifest_guard.commands.diff.run import diff_report

        planning = (*job, skip_unaffected, consumer or (), impact)
        asked = DiffOptions(manifest, state, engine, fail_on, project_dir, strict, config_file, *planning)
        target = resolve_target(asked)
        output.fallbacks = fallbacks(job_of(target.settings))
        result = diff_report(asked, target, for_people=output.is_for_people)
        output.warn([_one_line(each) for each in result.outcome.findings if each.rule in _ABOUT_THE_JOB])
        if doubts := result.details.doubts:
            output.fall_back([_one_line(each) for each in doubts])
        elif not result.outcome.plan:
            output.fall_back(["there is no plan: dbt will stop on this selection, as `diff` explains"], only="args")
        output.send(result, View(detail, show_values=show_values))
    raise typer.Exit(0 if result.outcome.ok else 1)


def _one_line(finding: Finding) -> str:
    return f"{finding.severity}[{finding.rule}]: {finding.message}"
