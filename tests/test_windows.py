"""What differs on Windows, as far as it can be tried on any system."""

import os

from tests.support.samples import PROJECT, ROOT, SAMPLES
from tests.support.windows import NOT_ON_WINDOWS


def test_each_test_that_is_skipped_on_windows_exists():
    for tests in NOT_ON_WINDOWS.values():
        for file, name in (test.split("::") for test in tests):
            assert f"def {name}(" in (ROOT / "tests" / file).read_text(encoding="utf-8")


def test_a_project_may_be_on_another_drive(guard, monkeypatch):
    def refuse(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", refuse)
        run = guard("check", SAMPLES / "broken", "--project-dir", PROJECT)
    assert (run.code, str(PROJECT) in run.out) == (1, True)
