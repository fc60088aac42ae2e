"""Runs in a dbt v1's own Python, which takes seconds to start and a millisecond to answer.

It prints one line about the engine. Each line that it then reads is a list of manifests: it loads each as dbt
loads a state, and prints a list of why each failed, or null. A null manifest is the file already in place.
"""

import json
import os
import sys
from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

_MAX_REASON = 300
_STATE = Path("state/manifest.json")


def _describe() -> dict[str, Any]:
    manifest_type = import_module("dbt.contracts.state").WritableManifest
    modules = [module for name, module in sys.modules.items() if name.startswith("dbt.")]
    colours: list[str] = next((module.HTML_COLORS for module in modules if hasattr(module, "HTML_COLORS")), [])
    return {
        "dbt_version": import_module("dbt.version").__version__,
        "schema_url": str(manifest_type.dbt_schema_version),
        "definitions": [manifest_type.json_schema(), {"properties": {"node_color": {"enum": colours}}}],
    }


def _refusal(load: Any, manifest: Any) -> str | None:
    if manifest is not None:
        _STATE.unlink()  # emptying a file in place would wait for the disk
        _STATE.write_text(json.dumps(manifest), encoding="utf-8")
    try:
        load(_STATE.parent, Path("target"), Path.cwd())
    except Exception as error:
        # The outer error dumps a whole section; the innermost names the field.
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        return f"{type(cause).__name__}: {cause}"[:_MAX_REASON]
    return None


def _serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    load = import_module("dbt.contracts.state").PreviousState
    import_module("dbt.include.global_project")  # as every run does; it teaches older lines a new macro language
    flags = import_module("dbt.flags")
    flags.set_from_args(Namespace(profiles_dir=".", project_dir="."), None)
    print(json.dumps(_describe(), default=str), file=replies)
    for line in sys.stdin.buffer:
        print(json.dumps([_refusal(load, manifest) for manifest in json.loads(line)]), file=replies)


if __name__ == "__main__":
    _serve()
