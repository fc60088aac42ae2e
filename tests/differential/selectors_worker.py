"""`selection_worker.py` for thousands of listings of one project: what dbt would read again each time is kept."""

import runpy
from contextlib import suppress
from functools import cache
from pathlib import Path

from dbt.cli import requires
from dbt.flags import get_flags
from dbt.plugins.manager import PluginManager
from dbt.task import runnable


def kept(function, key):
    results = {}

    def call(*arguments, **options):
        known_as = key(*arguments, **options)
        if known_as not in results:
            results[known_as] = function(*arguments, **options)
        return results[known_as]

    return call


def written_at(folder):
    return [(path, path.stat().st_mtime_ns) for path in Path(folder).absolute().glob("*.*")]


def project_key(folder, *arguments, **options):
    return str([written_at(folder), getattr(get_flags(), "INDIRECT_SELECTION", None)])


requires.load_project = kept(requires.load_project, project_key)
runnable.PreviousState = kept(runnable.PreviousState, lambda state_path, **options: str(written_at(state_path)))
with suppress(AttributeError):
    PluginManager.get_prefixed_modules = cache(PluginManager.get_prefixed_modules)
with suppress(ImportError, AttributeError):  # It walks the stack, only to name a file in a warning.
    from dbt_common.behavior_flags import BehaviorFlagRendered

    BehaviorFlagRendered._default_source = lambda self: "dbt"
runpy.run_path(str(Path(__file__).with_name("selection_worker.py")))
