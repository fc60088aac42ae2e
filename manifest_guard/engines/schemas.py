"""Reading an engine's schema: JSON Schema draft 4, in which 2.0 is not an integer."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.errors import GuardError

FORMAT_VERSION = 1
HEADER = "manifest-guard"
DRAFT = "http://json-schema.org/draft-04/schema#"
OTHER_KIND = "other"
"""The title of the branch for entries whose `resource_type` the engine passes over."""
SECTION_OF_KIND = {
    "source": "sources",
    "macro": "macros",
    "doc": "docs",
    "exposure": "exposures",
    "metric": "metrics",
    "group": "groups",
    "semantic_model": "semantic_models",
    "saved_query": "saved_queries",
    "unit_test": "unit_tests",
    "function": "functions",
}
_MAX_SCHEMA_BYTES = 16 * 1024**2
_PACKAGE = Path(__file__).parent.parent
# In the package once installed from a wheel; beside it in a checkout.
SHIPPED = _PACKAGE / "schemas" if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent / "schemas"


def schema_url(version: int) -> str:
    return f"https://schemas.getdbt.com/dbt/manifest/v{version}.json"


def schema_version(url: object) -> int | None:
    match = re.fullmatch(r"https://schemas\.getdbt\.com/dbt/manifest/v(\d{1,3})\.json", str(url))
    return int(match[1]) if match else None


def schema_of(engine: Engine) -> dict[str, Any]:
    return _read(engine.learned or SHIPPED / f"{engine.line}.json")


def resolved(schema: Any, root: Mapping[str, Any]) -> Mapping[str, Any]:
    """What `schema` refers to, if it is a reference."""
    while isinstance(schema, dict) and "$ref" in schema:
        _, *steps = schema["$ref"].split("/")
        schema = root
        for step in steps:
            schema = schema.get(step, {})
    return schema if isinstance(schema, dict) else {}


def learned_engine(name: str) -> Engine:
    """The engine that a file written by `engines learn` stands for."""
    import jsonschema_rs

    path = Path(name).absolute()
    again = "Write one with `manifest-guard engines learn`."
    if path.stat().st_size > _MAX_SCHEMA_BYTES:
        raise GuardError(f"{name} is not a learned schema: it is over {_MAX_SCHEMA_BYTES >> 20} MiB. {again}")
    try:
        schema = _read(path)
        header = schema[HEADER]
        if header["format_version"] > FORMAT_VERSION:
            raise GuardError(f"{name} has format version {header['format_version']}. Upgrade manifest-guard.")
        engine = CATALOGUE[header["line"]]
        _require_local_references(schema, schema["definitions"])
        jsonschema_rs.Draft4Validator(schema)
        evidence = f"learned from dbt {header['dbt_version']} as {header['name']}"
    except (ValueError, KeyError, TypeError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise GuardError(f"{name} is not a learned schema: {problem}. {again}") from None
    return engine._replace(name=name, evidence=evidence, learned=path)


def _require_local_references(schema: Any, definitions: Mapping[str, Any]) -> None:
    """A validator would download any other reference."""
    pending = [schema]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            reference = part.get("$ref", "")
            if reference and "$ref" in definitions[str(reference).removeprefix("#/definitions/")]:
                raise ValueError(f"{reference} is only another reference")
            if isinstance(part.get("$schema"), str) and part["$schema"] != DRAFT:
                raise ValueError("it is not JSON Schema draft 4")
        pending += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()


@cache
def _read(path: Path) -> dict[str, Any]:
    schema: dict[str, Any] = orjson.loads(path.read_text(encoding="utf-8-sig"))
    return schema
