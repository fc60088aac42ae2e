import os

import pytest

from tests.branch.shop import ENGINES, Shop


def open_shop(engine, folder, guard, monkeypatch):
    if os.name != "posix":
        pytest.skip("needs a shell")
    return Shop(engine, folder, guard, monkeypatch)


@pytest.fixture(params=ENGINES)
def shop(request, tmp_path, guard, monkeypatch):
    return open_shop(request.param, tmp_path, guard, monkeypatch)


@pytest.fixture
def recorded_shop(tmp_path, guard, monkeypatch):
    """For what does not depend on the engine."""
    return open_shop("recorded", tmp_path, guard, monkeypatch)
