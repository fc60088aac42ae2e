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
            help="The git branch that this one left, such as main. With no state, dbt parses it to compare with.",
        ),
    ] = None,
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
    vars: options.VarsOption = None,
    target: options.TargetOption = None,
    catalog: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A catalog.json, for sources' columns. Default: the one beside the state."),
    ] = None,
    dbt: Annotated[
        str | None, typer.Option(metavar="PATH", help="The dbt that parses the base. Default: dbt on PATH.")
    ] = None,
    optional_base: Annotated[
        bool, typer.Option("--optional-base", help="With a state, go on with a note if git cannot find the base.")
    ] = False,
    project_dir: options.ProjectDirOption = None,
    config_file: options.ConfigFileOption = None,
    detail: Annotated[bool, typer.Option("--detail", help="Show every node, field and SQL change.")] = False,
    show_values: Annotated[
        bool,
        typer.Option("--show-values", help="Put SQL and config values, which may hold secrets, in Markdown and HTML."),
    ] = False,
    format: Annotated[str, options.format_option("diff")] = "text",
    report: options.ReportOption = None,
) -> None:
    """Say what a change breaks, what dbt selects, and what to build."""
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
