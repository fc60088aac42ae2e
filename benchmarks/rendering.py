"""Measure how much of real projects is rendered: `python -m benchmarks.rendering PROJECT... [--show WHAT]`.

Each PROJECT is a dbt project's folder with `target/manifest.json`. If it also has `compiled/manifest.json`, from
`dbt compile` with the same vars, our text is compared with dbt's. A `catalog.json` beside that tells what dbt saw.
"""

import argparse
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from manifest_guard.changes.pair import Pair
from manifest_guard.changes.sql_projects import RenderOptions, SqlProjects
from manifest_guard.commands.diff.inputs import read_consumer
from manifest_guard.engines.versions import find_writer_engine
from manifest_guard.sql.catalog import Catalog
from manifest_guard.sql.models import ModelCode
from manifest_guard.sql.relations import UnreadableError
from manifest_guard.sql.templates.alignment import find_fitting_variants


def open_projects(folder, stack):
    """Return the project's two manifests as SQL. The state is the compiled one, if there is one."""
    compiled, catalog = folder / "compiled/manifest.json", folder / "compiled/catalog.json"
    local = read_consumer(str(folder / "target/manifest.json"), stack)
    state = read_consumer(str(compiled), stack) if compiled.exists() else local
    pair = Pair(state, local, find_writer_engine(local.metadata), None, folder)
    with_catalog = RenderOptions(catalog=Catalog(catalog, is_named=True) if catalog.exists() else None)
    return SqlProjects(pair, RenderOptions()).new, SqlProjects(pair, with_catalog).as_built


def judge_model(project, unique_id):
    """Yield what holds of one model, with no catalog."""
    yield "models"
    try:
        rendering = ModelCode(project, unique_id).as_written()
    except UnreadableError as error:
        yield f"not rendered: {error}"
        return
    yield "rendered"
    has_opaque_part = rendering.unknowns or any("mg__code" in variant.sql for variant in rendering.variants)
    yield "with an opaque part" if has_opaque_part else "with nothing opaque"
    relation = project.find_columns(unique_id)
    has_unknown_names = any(run.may_have("any_name") for run in relation.unknown_runs)
    yield "columns not known" if has_unknown_names else "columns known"


def compare_text(built, unique_id):
    """Return whether our text is dbt's, comments and layout aside. A hole, as for the clock, fits one value."""
    code = ModelCode(built, unique_id)
    try:
        rendering = code.render(most_variants=64)
    except UnreadableError:
        return "text not rendered"
    if not find_fitting_variants(code.compiled, rendering):
        return "text differs, having asked the warehouse" if rendering.reads_other_nodes else "text differs"
    return "text equal around an opaque part" if rendering.unknowns else "text equal"


def measure(folder, show):
    """Print the counts for one project, and the nodes behind each count whose name starts with `show`."""
    counts = Counter()
    started = time.monotonic()
    with ExitStack() as stack:
        project, built = open_projects(folder.resolve(), stack)
        for unique_id, node in project.manifest.nodes.items():
            if node.type != "model" or not node.enabled or ModelCode(project, unique_id).is_python:
                continue
            facts = list(judge_model(project, unique_id))
            if built.has(unique_id) and ModelCode(built, unique_id).compiled:
                facts.append(compare_text(built, unique_id))
            counts.update(facts)
            if show and any(fact.startswith(show) for fact in facts):
                print(f"  {unique_id}: {', '.join(facts[1:])}")
    listed = ", ".join(f"{fact} {count}" for fact, count in sorted(counts.items()))
    print(f"{folder.name} ({time.monotonic() - started:.1f} s): {listed}", flush=True)
    return counts


def main():
    """Measure each project, and print the shares over all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--show", default="", help="List the models behind a count, such as 'text differs'.")
    options = parser.parse_args()
    total = sum((measure(folder, options.show) for folder in options.projects), Counter())
    for fact, count in sorted(total.items()):
        print(f"{fact}: {count} ({count / total['models']:.1%})")


if __name__ == "__main__":
    main()
