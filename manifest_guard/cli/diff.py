"""Declares the options of `manifest-guard diff`, and runs it.

A mistyped option must not leave dbt without a selection, so the raw arguments are kept until typer has read them.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any

import typer

from manifest_guard.cli import options
from manifest_guard.cli.output import Output
from manifest_guard.findings import Finding
from manifest_guard.plan.job import MODIFIED_AND_BELOW, job_arguments
from manifest_guard.report.formats import View
from manifest_guard.rules.flags import ENV_FILE_CUT_SHORT
from manifest_guard.rules.plan import SELECTION_IGNORED, SELECTION_UNMATCHED
from manifest_guard.selection.syntax import Arguments

_EXIT_USAGE_ERROR = 2
# A finding of these rules says that dbt will not do what the job asks of it.
_RULES_ABOUT_THE_JOB = (SELECTION_UNMATCHED.id, SELECTION_IGNORED.id, ENV_FILE_CUT_SHORT.id)


def diff(
    manifest: options.ManifestArgument = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="REF",
            help="The git branch that your work will merge into, such as main. Without a state, your dbt parses the "
            "commit at which you branched from it. With a state, the report separates your changes from other "
            "people's.",
        ),
    ] = None,
    state: options.StateOption = None,
    engine: Annotated[
        str | None,
        typer.Option(
            metavar="ENGINE",
            help="The dbt version that will run state:modified, such as 1.10 or 2.0. Default: the version that wrote "
            "MANIFEST.",
        ),
    ] = None,
    fail_on: Annotated[
        str | None,
        typer.Option(
            metavar="breaking|modified",
            help="Exit with 1 if the change breaks something (breaking), or if anything is modified (modified). Both "
            "also fail if the comparison cannot be made.",
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings as well as errors.")] = False,
    select: Annotated[
        list[str] | None,
        typer.Option(
            "--select",
            "-s",
            metavar="SELECTION",
            help="The --select of your CI job, in dbt's syntax. Default: state:modified+.",
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="SELECTION", help="The --exclude of your CI job, in dbt's syntax.")
    ] = None,
    selector: Annotated[
        str | None, typer.Option(metavar="NAME", help="The --selector of your CI job, from selectors.yml.")
    ] = None,
    indirect_selection: Annotated[
        str | None,
        typer.Option(
            metavar="MODE",
            help="The --indirect-selection of your CI job: eager, cautious, buildable or empty. Default: the project's "
            "setting.",
        ),
    ] = None,
    skip_unaffected: Annotated[
        bool | None,
        typer.Option(
            help="Leave models out of the build if they are proved to give the same result as before. Default: off.",
            show_default=False,
        ),
    ] = None,
    consumer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MANIFEST",
            help="The manifest of another dbt project that refs this one. Its models are checked for breaks too. "
            "Repeat it for several.",
        ),
    ] = None,
    impact: Annotated[
        bool | None,
        typer.Option(
            help="Read the SQL to find out which columns change and which models break. If this is off, only the "
            "manifests' fields are compared. Default: on.",
            show_default=False,
        ),
    ] = None,
    vars: options.VarsOption = None,
    target: options.TargetOption = None,
    catalog: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A catalog.json from `dbt docs generate`, which gives the columns of sources. Default: the one in the "
            "state's folder, if there is one.",
        ),
    ] = None,
    dbt: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="The dbt executable that parses the project when you give --base and no state. Default: dbt on your "
            "PATH.",
        ),
    ] = None,
    optional_base: Annotated[
        bool,
        typer.Option(
            "--optional-base",
            help="If git cannot find --base and there is a state, add a note and continue instead of failing.",
        ),
    ] = False,
    project_dir: options.ProjectDirOption = None,
    config_file: options.ConfigFileOption = None,
    detail: Annotated[bool, typer.Option("--detail", help="Show every changed node, field and line of SQL.")] = False,
    show_values: Annotated[
        bool,
        typer.Option(
            "--show-values",
            help="Include SQL and config values in Markdown and HTML reports. They are left out by default, because "
            "they can hold secrets.",
        ),
    ] = False,
    format: Annotated[str, options.format_option("diff")] = "text",
    report: options.ReportOption = None,
) -> None:
    """Show what a change breaks, what dbt selects, and what to build.

    `diff` compares your project with a git branch (--base), with production's manifest (--state), or with both. With a
    state, run `dbt parse` first. The report ends with a verdict: breaks, unproved (something could not be checked),
    changes or same. To make a break fail the command, add `--fail-on breaking`.

    \b
    See what your branch does, with no production manifest:
      manifest-guard diff --base main

    \b
    Fail a pull request that breaks something:
      manifest-guard diff --base main --state prod --fail-on breaking

    \b
    Print the dbt arguments that select what needs building:
      manifest-guard diff --state prod --format args
    """
    typed_job = job_arguments(select or (), exclude or (), selector, indirect_selection)
    output = Output("diff", format, report, _build_fallbacks(typed_job))
    with output.fall_back_on_error():
        from manifest_guard.commands.diff.options import DiffOptions, PageRequest, job_of, resolve_target
        from manifest_guard.commands.diff.run import diff_report
        from manifest_guard.report.progress import count_nodes_done, show_step

        diff_options = DiffOptions(
            manifest=manifest,
            state=state,
            engine=engine,
            fail_on=fail_on,
            project_dir=project_dir,
            strict=strict,
            config_file=config_file,
            select=select or (),
            exclude=exclude or (),
            selector=selector,
            indirect_selection=indirect_selection,
            skip_unaffected=skip_unaffected,
            consumers=consumer or (),
            impact=impact,
            vars=vars,
            target=target,
            catalog=catalog,
            base=base,
            optional_base=optional_base,
            dbt=dbt,
        )
        project = resolve_target(diff_options)
        # The configuration file can set the job's selection too.
        output.fallbacks = _build_fallbacks(job_of(project.settings))
        with count_nodes_done() as show_progress:
            page = PageRequest(show_values, show_progress) if output.has_page else None
            result = diff_report(diff_options, project, for_people=output.is_for_people, page=page, show_step=show_step)

        about_the_job = [finding for finding in result.outcome.findings if finding.rule in _RULES_ABOUT_THE_JOB]
        output.warn(_describe_findings(about_the_job))
        if result.details.doubts:
            output.fall_back(_describe_findings(result.details.doubts))
        elif not result.outcome.plan:
            output.fall_back(["there is no plan: dbt will stop on this selection, as `diff` explains"], only="args")
        output.send(result, View(detail=detail, show_values=show_values))
    if not result.outcome.ok:
        raise typer.Exit(1)


def _build_fallbacks(job: Arguments) -> dict[str, str]:
    """Return the text that dbt gets when `diff` has no answer, for each format that is passed to dbt."""
    return {"selector": f"{MODIFIED_AND_BELOW}\n", "args": "".join(f"{word}\n" for word in job.words())}


def _describe_findings(findings: Sequence[Finding]) -> list[str]:
    """Return one line for each finding, to print on standard error."""
    return [f"{finding.severity}[{finding.rule}]: {finding.message}" for finding in findings]


class DiffCommand(options.SelectingCommand):
    """A typer command that prints the fallback for dbt even after a usage error."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Let typer parse the arguments, and print the fallback if it refuses them."""
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if getattr(error, "exit_code", None) == _EXIT_USAGE_ERROR:
                _print_fallback(list(options.repeat_option_for_each_value(args)))
            raise


COMMAND_CLASS = DiffCommand  # `cli/app.py` looks for this name.


def _print_fallback(words: Sequence[str]) -> None:
    """Print the fallback of the `--format` in arguments that typer has refused, if that format has one."""
    job = job_arguments(
        select=_find_values(words, "--select", "-s"),
        exclude=_find_values(words, "--exclude"),
        selector=_find_last_value(words, "--selector"),
        indirect_selection=_find_last_value(words, "--indirect-selection"),
    )
    format = _find_last_value(words, "--format")
    print(_build_fallbacks(job).get(format, ""), end="")


def _find_values(words: Sequence[str], *spellings: str) -> list[str]:
    """Return each value of an option, whether it is written `--option value` or `--option=value`."""
    parts = []
    for word in words:
        if word.startswith("--"):
            parts += word.split("=", 1)
        else:
            parts.append(word)
    return [value for option, value in pairwise(parts) if option in spellings and not value.startswith("-")]


def _find_last_value(words: Sequence[str], option: str) -> str:
    values = _find_values(words, option)
    return values[-1] if values else ""
