"""From the name of a format to its reporter. Each reporter is imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.text import Text

    from manifest_guard.commands.check.gate import CheckOutcome
    from manifest_guard.commands.diff.gate import DiffOutcome
    from manifest_guard.config.policy import Outcome
    from manifest_guard.report.ci.annotations import Subject


def render_check(outcome: CheckOutcome, format: str, *, detail: bool, evidence: bool) -> str | Iterable[Text]:
    if format == "text":
        from manifest_guard.report.check.text import check_lines

        return check_lines(outcome, detail, evidence)
    if format == "json":
        from manifest_guard.report.check.json import check_json

        return check_json(outcome)
    from manifest_guard.report.check.markdown import check_markdown
    from manifest_guard.report.ci.annotations import check_subjects

    return _for_ci(format, check_subjects(outcome), outcome, lambda: check_markdown(outcome))


def render_diff(outcome: DiffOutcome, format: str, *, detail: bool, show_values: bool) -> str | Iterable[Text]:
    if format == "text":
        from manifest_guard.report.check.next_steps import gate_remarks
        from manifest_guard.report.diff.text import diff_lines
        from manifest_guard.report.terminal import line

        return [*diff_lines(outcome, detail=detail), *map(line, gate_remarks(outcome))]
    if format == "json":
        from manifest_guard.report.diff.json import diff_json

        return diff_json(outcome)
    if format == "selector":
        from manifest_guard.report.diff.selector import diff_selector

        return diff_selector(outcome)
    if format == "mermaid":
        from manifest_guard.report.diff.mermaid import diff_mermaid

        return diff_mermaid(outcome)
    from manifest_guard.report.ci.annotations import Subject
    from manifest_guard.report.diff.markdown import diff_markdown

    passed = [f"{outcome.engine} reads the state"] if outcome.compatible else []
    subject = Subject(outcome.path, "local", outcome.project_dir, outcome.findings, passed)
    return _for_ci(format, [subject], outcome, lambda: diff_markdown(outcome, show_values=show_values))


def _for_ci(format: str, subjects: list[Subject], outcome: Outcome, markdown: Callable[[], str]) -> str:
    from manifest_guard.report.ci import github, gitlab, junit, sarif

    if format == "github":
        github.add_to_job_summary(markdown)
    reporters: dict[str, Callable[[], str]] = {
        "markdown": markdown,
        "sarif": lambda: sarif.sarif(subjects),
        "junit": lambda: junit.junit(subjects, outcome.failures),
        "github": lambda: github.github(subjects),
        "gitlab": lambda: gitlab.gitlab(subjects),
    }
    return reporters[format]()
