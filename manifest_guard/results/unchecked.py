"""What a change touches and `diff` could not check, and what would settle it."""

from typing import Literal, NamedTuple

DoubtKind = Literal["sql", "jinja", "name", "type", "query", "config", "seed", "production", "target", "env_var", "var"]

_BUILD = "build it in CI, with what reads it"
_COMPILE = "compare two manifests from dbt compile"
_REMEDIES: dict[DoubtKind, str] = {
    "sql": _BUILD,
    "jinja": f"{_BUILD}; two manifests from dbt compile may show the SQL",
    "name": "build it in CI, since only the warehouse can confirm the name",
    "type": _BUILD,
    "query": _BUILD,
    "config": _BUILD,
    "seed": "check the seed's header, and run diff where the project's files are",
    "production": "run it in CI on a dbt clone of production's table, or refresh it fully after the merge",
    "target": "parse with production's target, and compare again",
    "env_var": _COMPILE,
    "var": _COMPILE,
}


class Unchecked(NamedTuple):
    """A node at which doubt starts. The nodes below it inherit the doubt, and are not listed."""

    unique_id: str
    kind: DoubtKind
    reason: str
    """A phrase about the node, such as "it is a Python model". It holds names, never values or SQL."""
    consumer: str | None = None
    """The name of the other project, if the node is in one."""

    @property
    def remedy(self) -> str:
        return _REMEDIES[self.kind]
