from typing import Annotated

import typer

from manifest_guard.cli import options
from manifest_guard.cli.diff_arguments import DiffCommand, fallbacks
from manifest_guard.cli.output import Output
from manifest_guard.commands.diff.plan.job import job_arguments
from manifest_guard.findings import Finding
from manifest_guard.report.formats import View
from manifest_guard.rules.flags import ENV_FILE_CUT_SHORT
from manifest_guard.rules.plan import SELECTION_IGNORED, SELECTION_UNMATCHED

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
        from manifest_guard.commands.diff.options import DiffOptions, configured_target, job_of
        from manifest_guard.commands.diff.run import diff_report

        planning = (*job, skip_unaffected, consumer or (), impact)
        asked = DiffOptions(manifest, state, engine, fail_on, project_dir, strict, config_file, *planning)
        target = configured_target(asked)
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
