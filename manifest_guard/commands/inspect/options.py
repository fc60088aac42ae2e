"""What an `inspect` is asked to do."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from manifest_guard.errors import GuardError


class InspectOptions(NamedTuple):
    """The arguments of `inspect`, as they were given."""

    manifest: str | None
    node: str | None
    column: str | None
    columns: bool
    select: Sequence[str]
    exclude: Sequence[str]
    configs: Sequence[str]
    engines: Sequence[str]
    vars: str | None
    target: str | None
    catalog: str | None
    project_dir: Path | None
    config_file: Path | None
    as_page: bool
    show_values: bool

    @property
    def asks_about_columns(self) -> bool:
        """Whether the answer is about columns, so that only nodes which have some can be meant."""
        return self.column is not None or self.columns or self.as_page

    @property
    def needs_index(self) -> bool:
        """Whether the answer takes the graph, or entries that are read again after the pass."""
        names_node = self.node is not None and not self.configs
        return names_node or self.asks_about_columns or bool(self.select or self.exclude)


def require_one_question(options: InspectOptions) -> None:
    """Raise GuardError if the options ask several things at once, or lack the node that they ask about."""
    if options.column is not None and options.columns:
        raise GuardError("--column asks about one column and --columns about all. Give only one of them.")
    if options.configs and options.asks_about_columns:
        raise GuardError("--config cannot go with --column, --columns or --format html")
    if options.column is not None and options.node is None and not options.select:
        raise GuardError("--column needs a node, as in `manifest-guard inspect orders --column amount`")
