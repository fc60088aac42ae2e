"""Finds the tests and freshness checks that no DAG runs, and the tests that run too early.

A test task does not run the tests that Cosmos selected. It runs `dbt test` or `dbt build` for its node, with the DAG's
`exclude`, so it is dbt that decides which tests run.
"""

from collections.abc import Iterator, Sequence

from manifest_guard.cosmos.nodes import PARENTS_PATH, CosmosManifest
from manifest_guard.cosmos.tasks import Dag
from manifest_guard.manifest.entry import RELATION_KINDS, TEST_KINDS, kind_of, name_of
from manifest_guard.rules import cosmos as rules
from manifest_guard.rules.cosmos.readings import DbtReader
from manifest_guard.rules.scan import Hit

_OR_AFTER_ALL = "or set RenderConfig.test_behavior to TestBehavior.AFTER_ALL."


def check_tests(dags: Sequence[Dag], dbt: DbtReader | None) -> Iterator[Hit]:
    """Yield a hit for each test and freshness check that no DAG runs. Only the default DAG may come with no `dbt`."""
    manifest = dags[0].manifest
    tests = {key: parents for key, parents in manifest.list_sound_entries() if kind_of(key) in TEST_KINDS}
    for dag in dags:
        if not tests:
            break
        run = _find_tests_run(dag, tests, dbt)
        if run is None:
            return
        tests = {unique_id: parents for unique_id, parents in tests.items() if unique_id not in run}

    renders_sources = any(dag.config.source_rendering_behavior != "none" for dag in dags)
    for unique_id, parents in tests.items():
        is_of_sources = bool(parents) and all(kind_of(parent) == "source" for parent in parents)
        if is_of_sources and not renders_sources:
            continue  # The note on its sources covers it.
        homes = [dag for dag in dags if any(parent in dag.steps for parent in parents)]
        if any(_has_own_finding(manifest, parent, is_in_a_dag=bool(homes)) for parent in parents):
            continue
        why, cure = _explain_idle_test(manifest, unique_id, homes)
        place = manifest.locate(unique_id, ("depends_on",))
        yield Hit(rules.COSMOS_DROPS_TEST, f"no task runs a test, because {why}", cure, place)
    yield from _check_sources(dags, tests, renders_sources=renders_sources)


def check_early_tests(dag: Dag) -> Iterator[Hit]:
    """Yield a hit for each test that has several parents with tasks, since it runs after each of them."""
    if not dag.config.tests_follow_nodes or dag.config.should_detach_multiple_parents_tests:
        return
    for unique_id, node in dag.nodes.items():
        if node.resource_type == "test" and len(node.parents) > 1 and len(dag.steps.keys() & node.parents) > 1:
            yield Hit(
                rules.COSMOS_EARLY_TEST,
                "a test with several parents runs after each one, perhaps before the others are built",
                "RenderConfig.should_detach_multiple_parents_tests=True runs it once, after them all.",
                dag.manifest.locate(unique_id, PARENTS_PATH),
            )


def _find_tests_run(dag: Dag, tests: dict[str, list[str]], dbt: DbtReader | None) -> set[str] | None:
    """Return nodes among which are all of these tests that the DAG runs, or None if that is not known."""
    if dag.config.test_behavior == "none":
        return set()
    if dbt and (dag.refusal or dag.final_task):  # For a refused selection, this is what the DAG was meant to run.
        return dbt.select_for(dag.config)
    run = {unique_id for unique_id, parents in tests.items() if _has_task_for(dag, unique_id, parents)}
    if dbt is None:
        return run
    run |= dbt.select(*_list_folder_terms(dag)) or set()
    return run - (dbt.select(*dag.config.exclude) or set())


def _list_folder_terms(dag: Dag) -> list[str]:
    """Return what the tasks give dbt for the nodes that are named like a folder, since dbt takes that folder too."""
    terms = []
    for unique_id in dag.steps:
        name = name_of(unique_id)
        if name in dag.manifest.folder_names and _runs_its_tests(dag, unique_id):
            terms.append(f"fqn:{dag.nodes[unique_id].fqn}" if dag.config.test_behavior == "build" else name)
    return terms


def _has_task_for(dag: Dag, test: str, parents: list[str]) -> bool:
    """Return True if the test has a task of its own, or a parent's task runs it unless `exclude` matches it."""
    return test in dag.steps or any(_runs_its_tests(dag, parent) for parent in parents)


def _runs_its_tests(dag: Dag, unique_id: str) -> bool:
    """Return True if the node's step runs all the tests of that node."""
    step = dag.steps.get(unique_id)
    if step is None:
        return False
    if dag.config.test_behavior == "build":
        return dag.manifest.is_relation(unique_id) and not step.is_empty
    return step.is_group


def _has_own_finding(manifest: CosmosManifest, parent: str, *, is_in_a_dag: bool) -> bool:
    """Return True for a test's parent that is malformed, gets no task, or is in no DAG. That is the cause."""
    if parent in manifest.crashed:
        return True
    if kind_of(parent) not in RELATION_KINDS or parent not in manifest.dbt_parents or parent in manifest.not_built:
        return False
    if not manifest.is_relation(parent):
        return True
    return not is_in_a_dag and not manifest.nodes[parent].is_ephemeral


def _explain_idle_test(manifest: CosmosManifest, unique_id: str, homes: Sequence[Dag]) -> tuple[str, str]:
    """Return why no task runs a test, and what to do. `homes` are the DAGs that have one of its parents."""
    parents = manifest.dbt_parents[unique_id]
    if not parents:
        return "it has no ref() or source()", f"Add `-- depends_on: {{{{ ref('name') }}}}` to it, {_OR_AFTER_ALL}"
    if not homes and any(kind_of(parent) == "source" for parent in parents):
        return "no DAG has a task for its source", "Select the source in a DAG that renders sources."
    if not homes and any(map(manifest.is_relation, parents)):
        return "its model is ephemeral, and is in no DAG", "Select that model in a DAG."
    if not homes:
        return "none of its parents has a test task", f"Test a model of this project, {_OR_AFTER_ALL}"

    with_tests = [dag for dag in homes if dag.config.test_behavior != "none"]
    if not with_tests:
        return "each DAG with its parents has test_behavior NONE", "Set another RenderConfig.test_behavior in one."
    dag = with_tests[0]
    if dag.final_task:
        return "dbt does not select it for the DAG's test task", "Check that DAG's selection with `dbt ls`."
    if _has_task_for(dag, unique_id, parents):
        return "Cosmos gives dbt the DAG's `exclude`, which matches it", "Run it in another DAG, or narrow `exclude`."
    if dag.config.test_behavior == "build":
        why = "TestBehavior.BUILD runs no dbt build for a source or an ephemeral model"
        return why, "Set RenderConfig.test_behavior to AFTER_EACH or AFTER_ALL."
    if kind_of(unique_id) == "unit_test":
        return "its model has no data test", f"Give the model a data test, {_OR_AFTER_ALL}"
    return "none of its parents has a test task", f"Test a model of this project, {_OR_AFTER_ALL}"


def _check_sources(dags: Sequence[Dag], idle_tests: dict[str, list[str]], *, renders_sources: bool) -> Iterator[Hit]:
    """Yield a hit for each source that has no task, though it has a freshness check or a test that does not run."""
    manifest = dags[0].manifest
    runs_later = any(dag.final_task for dag in dags)  # Under after_all, the one test task may run a source's tests.
    for unique_id, node in manifest.nodes.items():
        if node.resource_type != "source":
            continue
        if not renders_sources:
            tests = [key for key in manifest.tests.get(unique_id, ()) if key in idle_tests or not runs_later]
            if node.has_freshness or tests:
                what = "tests and freshness checks" if tests or not runs_later else "freshness checks"
                yield Hit(
                    rules.COSMOS_SKIPS_SOURCES,
                    f"sources get no task, so their {what} never run",
                    "Set RenderConfig.source_rendering_behavior to SourceRenderingBehavior.WITH_TESTS_OR_FRESHNESS.",
                    manifest.locate(unique_id, ()),
                )
        elif node.has_freshness and not any(unique_id in dag.steps or dag.refusal for dag in dags):
            yield Hit(
                rules.COSMOS_SKIPS_SOURCES,
                "no DAG has a task for a source, so its freshness check never runs",
                "Select the source in a DAG that renders sources.",
                manifest.locate(unique_id, ()),
            )
