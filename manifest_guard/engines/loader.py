"""One dbt engine's verdict on the parts of one manifest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from manifest_guard.engines.catalogue import Engine
from manifest_guard.findings import Expected, JsonPath


class Fault(NamedTuple):
    """One thing that an engine refuses."""

    path: JsonPath
    """From the root of the manifest."""
    value: Any
    expected: Expected
    cause: str = "value"
    """`value` for a value or an absent key that the schema refuses; else the name of a rule across fields."""


class Loader:
    def __init__(self, engine: Engine, metadata: Mapping[str, Any]) -> None:
        self.required_sections: tuple[str, ...] = ()

    def accepts(self, section: str, value: Any) -> bool:
        """Whether the engine loads `value` as that section: a batch's entries by id, or all of `metadata`. Fast."""
        raise NotImplementedError

    def faults(self, section: str, value: Any) -> list[Fault]:
        """Everything in `value` that the engine refuses."""
        raise NotImplementedError
