"""Write the expected reports again. Read the difference before committing it."""

import io
import os
import tempfile
from contextlib import redirect_stdout

from manifest_guard.cli import main
from tests.reporting.expecting import expected_file, reports_of
from tests.reporting.explaining import EXPLAINED, explanation, explanation_file
from tests.reporting.scenarios import SCENARIOS


def run(arguments):
    """Run the command line in this process, and return its exit code and output."""
    with redirect_stdout(io.StringIO()) as output:
        try:
            main(arguments)
        except SystemExit as stop:
            return stop.code or 0, output.getvalue()
    raise AssertionError("the command line always exits")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name in SCENARIOS:
        expected_file(name).write_text(reports_of(name, run), encoding="utf-8")
    for suite, scenario in EXPLAINED:
        os.chdir(tempfile.mkdtemp(dir=folder))
        explanation_file(suite, scenario).write_text(explanation(suite, scenario), encoding="utf-8")
    os.chdir(tempfile.gettempdir())  # Windows cannot delete the working folder.
