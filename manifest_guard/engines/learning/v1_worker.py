"""A script that runs in a dbt v1's own Python, which takes seconds to start and a millisecond to answer.

`real_dbt.py` copies it into the scratch project and starts it there, so it must import nothing of manifest-guard.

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

_MAX_REASON_LENGTH = 300
_STATE = Path("state/manifest.json")


def _describe_dbt() -> dict[str, Any]:
    """Return the fields of a `DbtDescription`."""
    manifest_type = import_module("dbt.contracts.state").WritableManifest
    return {
        "dbt_version": import_module("dbt.version").__version__,
        "schema_url": str(manifest_type.dbt_schema_version),
        "definitions": [manifest_type.json_schema(), {"properties": {"node_color": {"enum": _find_colour_names()}}}],
    }


def _find_colour_names() -> list[str]:
    """Return the names that dbt takes as a `node_color`, from whichever of its modules has them."""
    modules = [module for name, module in sys.modules.items() if name.startswith("dbt.")]
    for module in modules:
        if hasattr(module, "HTML_COLORS"):
            return list(module.HTML_COLORS)
    return []


def _find_refusal(load_state: Any, manifest: Any) -> str | None:
    """Have dbt load a manifest as its state. Return why that failed, or None if it loads."""
    if manifest is not None:
        _STATE.unlink()  # Emptying a file in place would wait for the disk.
        _STATE.write_text(json.dumps(manifest), encoding="utf-8")
    try:
        load_state(_STATE.parent, Path("target"), Path.cwd())
    except Exception as error:
        # The outer error dumps a whole section; the innermost names the field.
        cause: BaseException = error
        while cause.__context__:
            cause = cause.__context__
        return f"{type(cause).__name__}: {cause}"[:_MAX_REASON_LENGTH]
    return None


def _serve() -> None:
    """Print the description, and then answer each line of input until it ends."""
    # The replies get the real stdout to themselves, and whatever dbt prints is thrown away.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    load_state = import_module("dbt.contracts.state").PreviousState
    import_module("dbt.include.global_project")  # Every run does this, and it teaches older lines a new macro language.
    flags = import_module("dbt.flags")
    flags.set_from_args(Namespace(profiles_dir=".", project_dir="."), None)
    print(json.dumps(_describe_dbt(), default=str), file=replies)
    for line in sys.stdin.buffer:
        print(json.dumps([_find_refusal(load_state, manifest) for manifest in json.loads(line)]), file=replies)


if __name__ == "__main__":
    _serve()
