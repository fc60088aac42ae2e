import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

from manifest_guard.cli import main
from tests.support.platform_server import Host, Platform, serving
from tests.support.windows import NOT_ON_WINDOWS

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    if os.name != "nt":
        return
    reasons = {f"tests/{test}": reason for reason, tests in NOT_ON_WINDOWS.items() for test in tests}
    for item in items:
        if reason := reasons.get(item.nodeid.partition("[")[0]):
            item.add_marker(pytest.mark.skip(reason))


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with none of the developer's dbt or CI settings."""
    for name in list(os.environ):
        if name.startswith(("DBT_", "GITHUB_", "CI_")) or name == "FORCE_COLOR":
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def guard(capsys):
    """Run the command line in this process: `guard("check", path).code`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def platform(monkeypatch):
    """A dbt platform on loopback, with the variables that lead to it. Retries do not wait."""
    monkeypatch.setattr("manifest_guard.remote.web.BACKOFF_SECONDS", (0, 0, 0))
    with serving(Host()) as storage, serving(Platform(storage)) as platform:
        for name, value in (platform.variables | {"no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, value)
        yield platform
