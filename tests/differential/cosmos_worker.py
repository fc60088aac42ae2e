"""Build DAGs with the real Cosmos, in its own environment. No task is run.

It is given a project's folder, and on standard input a list of `[[cosmos]]` tables. It writes `dags.json` there.
"""

import json
import logging
import sys
import warnings
from pathlib import Path

from airflow.serialization.serialized_objects import DagSerialization
from cosmos import DbtDag, ExecutionConfig, LoadMode, ProfileConfig, ProjectConfig, RenderConfig, TestBehavior
from cosmos.constants import InvocationMode, SourceRenderingBehavior

ENUMS = {"test_behavior": TestBehavior, "source_rendering_behavior": SourceRenderingBehavior}


def build(project, table):
    options = {key.replace("-", "_"): value for key, value in table.items()}
    options |= {key: kind(options[key]) for key, kind in ENUMS.items() if key in options}
    name = options.pop("name")
    dag = DbtDag(
        dag_id=name,
        schedule=None,
        project_config=ProjectConfig(
            manifest_path=project / "target/manifest.json", project_name=options.pop("project_name", "shop")
        ),
        profile_config=ProfileConfig("shop", "t", profiles_yml_filepath=project / "profiles.yml"),
        execution_config=ExecutionConfig(dbt_project_path=project),
        render_config=RenderConfig(
            load_method=LoadMode.DBT_MANIFEST, invocation_mode=InvocationMode.SUBPROCESS, **options
        ),
    )
    dag.check_cycle()
    DagSerialization.to_dict(dag)
    testing = [task for task in dag.tasks if type(task).__name__.startswith(("DbtTest", "DbtBuild"))]
    return {
        "loads": True,
        "tasks": sorted(dag.task_ids),
        "edges": sorted([task.task_id, child] for task in dag.tasks for child in task.downstream_task_ids),
        # What each task that can run a test tells dbt to select.
        "commands": sorted([task.select or "", task.exclude or "", task.selector or ""] for task in testing),
    }


def main():
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    project = Path(sys.argv[1])
    dags = []
    for table in json.load(sys.stdin):
        try:
            dags.append(build(project, table))
        except Exception as error:
            dags.append({"loads": False, "tasks": None, "edges": None, "error": type(error).__name__})
    (project / "dags.json").write_text(json.dumps(dags))


if __name__ == "__main__":
    main()
