"""Renders JUnit XML: a suite for each manifest, and a test for each finding and for each thing that holds."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from manifest_guard.report.annotations import CheckedInput, annotate
from manifest_guard.report.ci.run import Run
from manifest_guard.report.escaping import escape_for_terminal, escape_log_commands


def render(run: Run) -> str:
    """Return the XML document. It is all ASCII, and safe to print in a CI log."""
    failure_ids = set(map(id, run.failures))
    root = Element("testsuites", name="manifest-guard")
    root.extend([_build_suite(checked, failure_ids) for checked in run.inputs])
    _set_counts(root)
    indent(root)
    # On standard output, GitHub's runner would obey a line that starts with two colons.
    text = tostring(root, encoding="us-ascii").decode().replace("::", ":&#58;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{escape_log_commands(text, "&#35;")}\n'


def _build_suite(checked: CheckedInput, failure_ids: set[int]) -> Element:
    """Return the suite for one input. `failure_ids` has the `id()` of each finding that fails the run.

    Any other finding is a skipped test: readers show it, and the build stays green.
    """
    title = escape_for_terminal(checked.path)
    if checked.role != "local":
        title += f" ({checked.role})"
    suite = Element("testsuite", name=title)
    for name in checked.passed:
        SubElement(suite, "testcase", classname=title, name=escape_for_terminal(name))

    times_seen: Counter[str] = Counter()
    for annotation in annotate([checked]):
        finding = annotation.finding
        file = escape_for_terminal(annotation.file)
        name = f"{finding.rule} in {file}"
        times_seen[name] += 1
        if times_seen[name] > 1:  # Readers keep only one test of each name.
            name += f" ({times_seen[name]})"
        case = SubElement(suite, "testcase", classname=title, name=name)
        tag = "failure" if id(finding) in failure_ids else "skipped"
        outcome = SubElement(case, tag, type=finding.severity, message=escape_for_terminal(finding.message))
        outcome.text = f"{file}:{annotation.line}: {annotation.text}"
    _set_counts(suite)
    suite.set("skipped", str(len(suite.findall(".//skipped"))))
    return suite


def _set_counts(element: Element) -> None:
    """Set the attributes that count the tests, failures and errors under the element."""
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
