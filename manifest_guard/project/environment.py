"""dbt's variables in a `.env` file, which 1.12 and v2 load before they read any flag."""

import os
import re
from itertools import takewhile
from pathlib import Path

ENV_FILE = ".env"
_BARE_NAME = re.compile(r"\$(\w+)")


def env_file_variables(*, is_v1: bool) -> dict[str, str]:
    """Those that the shell does not set, since the shell wins. v1 looks in the folders above this one too."""
    here = Path.cwd()
    paths = (folder / ENV_FILE for folder in (here, *(here.parents if is_v1 else ())))
    if not (path := next(filter(os.path.isfile, paths), None)):
        return {}
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    try:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            lines = list(parse_stream(stream))
    except OSError:
        return {}
    if is_v1:
        pairs = [(line.key, line.value) for line in lines if line.key]
    else:  # v2 stops reading at a bad line, keeps the first of two values, and also expands $NAME
        first: dict[str, str] = {}
        for line in takewhile(lambda line: not line.error, lines):
            if line.key and line.value is not None:
                first.setdefault(line.key, _BARE_NAME.sub(r"${\1}", line.value))
        pairs = list(first.items())
    variables = resolve_variables(pairs, override=False).items()
    return {
        name: value
        for name, value in variables
        if name.startswith("DBT_") and value is not None and name not in os.environ
    }
