"""Properties of the copy that dbt is given to parse."""

import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from manifest_guard.branch.base import find_base
from manifest_guard.branch.copies import ProjectCopy
from manifest_guard.branch.edits import BranchEdits
from tests.branch.shop import apply, new_repository

QUICK = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
NAMES = st.text("ab -*?[\"'\t\n\\:é", min_size=1, max_size=4).map("models/{}.sql".format)
MODELS = st.dictionaries(NAMES, st.sampled_from(["select 1", "select 2"]), max_size=4)
pytestmark = pytest.mark.usefixtures("recorded_shop")


def read_models(project):
    return {f"models/{file.name}": file.read_text() for file in project.glob("models/*")}


@QUICK
@given(before=MODELS, after=MODELS)
def test_any_name_of_a_file_is_copied_and_compared(tmp_path, before, after):
    project, scratch = (Path(tempfile.mkdtemp(dir=tmp_path)).resolve() for _ in range(2))
    new_repository(project, ("dbt_project.yml", "name: shop"), *before.items())
    apply(*((name, None) for name in before), *after.items(), folder=project)
    base = find_base(project, "main")
    assert read_models(ProjectCopy(project, base.commit, scratch / "base").project_dir) == before
    assert read_models(ProjectCopy(project, None, scratch / "local").project_dir) == after
    differing = {project / name for name in before | after if before.get(name) != after.get(name)}
    assert BranchEdits(base, project, scratch / "old").changed_files == {"shop": differing}


@QUICK
@given(
    others=st.dictionaries(
        st.sampled_from(["a", "vars", "z"]), st.sampled_from([1, [1], {"packages-install-path": 1}])
    ),
    path=st.text("ab /{}'\n#", max_size=120),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_only_the_install_path_is_taken_out_of_the_copy(tmp_path, others, path, line_end):
    project, scratch = (Path(tempfile.mkdtemp(dir=tmp_path)).resolve() for _ in range(2))
    kept = {"name": "shop", **others}
    (project / "dbt_project.yml").write_bytes(
        yaml.dump(kept | {"packages-install-path": path}, line_break=line_end).encode()
    )
    assert yaml.safe_load((ProjectCopy(project, None, scratch).project_dir / "dbt_project.yml").read_bytes()) == kept
