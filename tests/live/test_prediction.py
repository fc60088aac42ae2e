"""The prediction from a project's files, against the manifests that real engines write from them."""

import json
from pathlib import Path

import pytest

from tests.differential import prediction, prediction_project

pytestmark = pytest.mark.live


@pytest.mark.parametrize("writer", ["1.12", *(pytest.param(line, marks=pytest.mark.long) for line in ("1.10", "1.11"))])
def test_the_prediction_equals_check_of_the_real_manifest(writer):
    here = Path.cwd()
    prediction_project.install()
    prediction.parse(here, writer)
    for reader in ("2.0", "2.0.0a4"):
        assert prediction.predicted(here, writer, reader) == prediction.real(here, reader)
    recorded = json.loads(prediction.RECORD.read_text(encoding="utf-8"))[writer]
    assert prediction.by_line(prediction.real(here, prediction.RECORDED_READER)) == recorded
