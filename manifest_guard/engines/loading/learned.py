"""Taking a file that `engines learn` wrote as an engine. The file may be anything, so it is vetted first."""

from collections.abc import Mapping
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import jsonschema_rs

from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.loading.schemas import (
    DRAFT,
    FORMAT_VERSION,
    HEADER,
    Schema,
    entry_schemas,
    expand_references,
    map_parts,
    read_schema,
    resolve_reference,
)
from manifest_guard.errors import GuardError

_MAX_SCHEMA_BYTES = 16 * 1024**2
_MAX_PARTS = 200_000  # with every reference written out; v2 has about 10,000


def learned_engine(name: str) -> Engine:
    """The engine that a file written by `engines learn` stands for."""
    return _vetted(name, Path(name).absolute())


@cache
def _vetted(name: str, path: Path) -> Engine:
    again = "Write one with `manifest-guard engines learn`."
    if path.stat().st_size > _MAX_SCHEMA_BYTES:
        raise GuardError(f"{name} is not a learned schema: it is over {_MAX_SCHEMA_BYTES >> 20} MiB. {again}")
    try:
        schema = read_schema(path)
        header = schema[HEADER]
        if header["format_version"] > FORMAT_VERSION:
            raise GuardError(f"{name} has format version {header['format_version']}. Upgrade manifest-guard.")
        engine = CATALOGUE[header["line"]]
        _require_local_references(schema, schema["definitions"])
        _require_our_shape(schema)
        jsonschema_rs.Draft4Validator(schema)
        version, learned_name = str(header["dbt_version"]), str(header["name"])
    except RecursionError:
        raise GuardError(f"{name} is not a learned schema: its definitions refer to themselves. {again}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise GuardError(f"{name} is not a learned schema: {problem}. {again}") from None
    return engine._replace(
        name=name,
        evidence=f"learned from dbt {version}",
        doubt="" if header.get("verified", True) is True else "schema",
        learned=path,
        learned_name=learned_name,
        version=version,
    )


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


def _require_our_shape(schema: Schema) -> None:
    """What the loader relies on beyond JSON Schema itself."""
    parts = count()

    def visit(part: Schema, _: str) -> Schema:
        if next(parts) > _MAX_PARTS:
            raise ValueError("it has too many parts")
        return map_parts(dict(resolve_reference(part, schema)), visit)

    map_parts(schema, visit)
    root = expand_references(schema, schema)
    gate = root["properties"]["metadata"]["properties"]["dbt_schema_version"]
    if not (root["required"] and gate and entry_schemas(root)["nodes"]):
        raise ValueError("it does not describe a manifest")
