"""JUnit XML: a suite for each manifest, and a test for each finding and for each thing that holds."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from manifest_guard.report.ci.annotations import CheckedInput, Run, annotations
from manifest_guard.report.escaping import escape_for_terminal, without_log_commands


def render(run: Run) -> str:
    failing = set(map(id, run.failures))
    root = Element("testsuites", name="manifest-guard")
    root.extend([_suite(subject, failing) for subject in run.subjects])
    _count(root)
    indent(root)
    # On standard output, GitHub's runner would obey a line that starts with two colons.
    text = tostring(root, encoding="us-ascii").decode().replace("::", ":&#58;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{without_log_commands(text, "&#35;")}\n'


def _suite(subject: CheckedInput, failing: set[int]) -> Element:
    """A finding that does not fail the run is a skipped test: readers show it, and the build stays green."""
    title = escape_for_terminal(subject.path if subject.role == "local" else f"{subject.path} ({subject.role})")
    suite = Element("testsuite", name=title)
    for name in subject.passed:
        SubElement(suite, "testcase", classname=title, name=escape_for_terminal(name))
    seen: Counter[str] = Counter()
    for annotation in annotations([subject]):
        finding, file = annotation.finding, escape_for_terminal(annotation.file)
        name = f"{finding.rule} in {file}"
        seen[name] += 1  # Readers keep only one test of each name.
        case = SubElement(suite, "testcase", classname=title, name=f"{name} ({seen[name]})".removesuffix(" (1)"))
        tag = "failure" if id(finding) in failing else "skipped"
        outcome = SubElement(case, tag, type=finding.severity, message=escape_for_terminal(finding.message))
        outcome.text = f"{file}:{annotation.line}: {annotation.text}"
    _count(suite)
    suite.set("skipped", str(len(suite.findall(".//skipped"))))
    return suite


def _count(element: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
