"""Read a file that `engines learn` wrote, as an engine. The file may hold anything, so it is checked first."""

from collections.abc import Mapping
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import jsonschema_rs

from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.engines.schemas import (
    DRAFT,
    FORMAT_VERSION,
    HEADER,
    Schema,
    expand_references,
    find_entry_schemas,
    map_parts,
    read_schema,
    resolve_reference,
)
from manifest_guard.errors import GuardError

_MAX_SCHEMA_BYTES = 16 * 1024**2
# The most schemas that a file may hold once every reference is written out. v2 has about 10,000.
_MAX_PARTS = 200_000


def read_learned_engine(name: str) -> Engine:
    """Return the engine that the schema file at the path `name` stands for. Raise GuardError if it is no such file."""
    return _read_engine(name, Path(name).absolute())


@cache
def _read_engine(name: str, path: Path) -> Engine:
    """Check the file and return its engine. The absolute `path` keeps the cache right if the working folder changes."""
    if path.stat().st_size > _MAX_SCHEMA_BYTES:
        raise _build_error(name, f"it is over {_MAX_SCHEMA_BYTES // 1024**2} MiB")
    try:
        schema = read_schema(path)
        header = schema[HEADER]
        if header["format_version"] > FORMAT_VERSION:
            raise GuardError(f"{name} has format version {header['format_version']}. Upgrade manifest-guard.")
        engine = CATALOGUE[header["line"]]
        _require_local_references(schema, schema["definitions"])
        _require_manifest_shape(schema)
        jsonschema_rs.Draft4Validator(schema)
        version = str(header["dbt_version"])
        learned_name = str(header["name"])
    except RecursionError:
        raise _build_error(name, "its definitions refer to themselves") from None
    except KeyError as error:
        raise _build_error(name, f"it has no {error}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise _build_error(name, str(error).partition("\n")[0]) from None
    is_verified = header.get("verified", True) is True
    return engine._replace(
        name=name,
        evidence=f"learned from dbt {version}",
        doubt="" if is_verified else "schema",
        learned=path,
        learned_name=learned_name,
        version=version,
    )


def _build_error(name: str, problem: str) -> GuardError:
    return GuardError(f"{name} is not a learned schema: {problem}. Write one with `manifest-guard engines learn`.")


def _require_local_references(schema: Any, definitions: Mapping[str, Any]) -> None:
    """Raise unless each `$ref` names one of the file's definitions, and each `$schema` is draft 4.

    A validator would download any other reference.
    """
    pending = [schema]
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            if reference := part.get("$ref"):
                target = definitions[str(reference).removeprefix("#/definitions/")]  # Any other is a KeyError.
                if "$ref" in target:
                    raise ValueError(f"{reference} is only another reference")
            if isinstance(part.get("$schema"), str) and part["$schema"] != DRAFT:
                raise ValueError("it is not JSON Schema draft 4")
            pending += part.values()


def _require_manifest_shape(schema: Schema) -> None:
    """Raise unless the schema is small enough to expand, and has the parts that the loader relies on."""
    part_numbers = count()

    def count_parts(part: Schema, _name: str) -> Schema:
        if next(part_numbers) > _MAX_PARTS:
            raise ValueError("it has too many parts")
        return map_parts(dict(resolve_reference(part, schema)), count_parts)

    map_parts(schema, count_parts)
    root = expand_references(schema, schema)
    version_schema = root["properties"]["metadata"]["properties"]["dbt_schema_version"]
    if not (root["required"] and version_schema and find_entry_schemas(root)["nodes"]):
        raise ValueError("it does not describe a manifest")
