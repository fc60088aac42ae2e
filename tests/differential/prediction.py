"""What `check --project-only` predicts, beside `check` of the manifest that the real engine then writes.

`python -m tests.differential.prediction` records the real engines' side again.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

import manifest_guard
from scripts.real_dbt import dbt
from tests.differential import prediction_project

RECORD = Path(__file__).with_name("prediction.json")
WRITERS = ("1.10", "1.11", "1.12")
RECORDED_READER = "2.0.0a4"


def refusals(result):
    found = [finding for finding in result.findings if finding.refuses]
    return {(finding.rule, finding.severity, finding.source[:3], path) for finding in found for path in finding.paths}


def predicted(project, writer, reader):
    return refusals(manifest_guard.check(project_dir=project, engines=[writer, reader], project_only=True))


def real(project, reader):
    """The manifest is outside the target path, so it is judged on its own."""
    return refusals(manifest_guard.check(project / "written", project_dir=project, engines=[reader]))


def parse(project, writer):
    dbt(writer, project, "parse", "--no-partial-parse", "--target-path", "written")


def by_line(found):
    return dict(sorted(Counter(f"{file}:{line}:{column}" for _, _, (file, line, column), _ in found).items()))


if __name__ == "__main__":
    record = {}
    with tempfile.TemporaryDirectory() as folder:
        prediction_project.install(Path(folder))
        for writer in WRITERS:
            parse(Path(folder), writer)
            record[writer] = by_line(real(Path(folder), RECORDED_READER))
    lines = (f"{json.dumps(writer)}: {json.dumps(found)}" for writer, found in record.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
