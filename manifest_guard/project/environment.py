"""The variables that dbt sees: the shell's, and on some engines those of a `.env` file."""

import os
from pathlib import Path
from typing import Literal

ENV_FILE = ".env"
EnvFileSearch = Literal["never", "here", "upwards"]


def env_file_variables(search: EnvFileSearch) -> dict[str, str]:
    """dbt's variables in the file that the engine loads, less those that the shell sets, since the shell wins."""
    here = Path.cwd()
    folders = {"never": [], "here": [here], "upwards": [here, *here.parents]}[search]
    path = next((folder / ENV_FILE for folder in folders if os.path.isfile(folder / ENV_FILE)), None)  # noqa: PTH113
    if path is None:
        return {}
    from dotenv.main import DotEnv

    try:
        variables = DotEnv(path, encoding="utf-8", override=False).dict()
    except (OSError, UnicodeError):
        return {}  # dbt reports it well itself
    given = ((name, value) for name, value in variables.items() if value is not None and name not in os.environ)
    return {name: value for name, value in given if name.startswith("DBT_")}
