"""What differs on Windows, as far as it can be tried on any system."""

from tests.support.samples import ROOT
from tests.support.windows import NOT_ON_WINDOWS


def test_each_test_that_is_skipped_on_windows_exists():
    for tests in NOT_ON_WINDOWS.values():
        for file, name in (test.split("::") for test in tests):
            assert f"def {name}(" in (ROOT / "tests" / file).read_text(encoding="utf-8")
