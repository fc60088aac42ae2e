"""What rendering a template gives: each SQL text that it can write, and notes on what was not known."""

from collections.abc import Mapping
from typing import NamedTuple

from manifest_guard.sql.placeholders import STAND_IN_END, STAND_IN_START, UNKNOWN_TEXT

IS_INCREMENTAL = "is_incremental"
"""The name of the one condition that is no placeholder."""


class Variant(NamedTuple):
    """One SQL text that a template can give."""

    marked: str
    """The SQL, with marks around each stand-in."""
    decisions: tuple[tuple[str, bool], ...] = ()
    """Each unknown condition that was met on the way to it, with the answer that it was given."""
    refs: frozenset[str] = frozenset()
    """The nodes that `ref` and `source` were called for. An empty id stands for one that the manifest lacks."""
    undefined_calls: frozenset[str] = frozenset()
    """The names that were called and mean nothing here, such as `cents` or `dbt_utils.cents`."""

    @property
    def sql(self) -> str:
        """Return the SQL without its marks."""
        return self.marked.replace(STAND_IN_START, "").replace(STAND_IN_END, "")

    @property
    def is_incremental(self) -> bool:
        """Return True if the template gives this text when `is_incremental()` is true."""
        return (IS_INCREMENTAL, True) in self.decisions


class Rendering(NamedTuple):
    """Every SQL text that a template can give."""

    variants: tuple[Variant, ...]
    unknowns: frozenset[str] = frozenset()
    """A placeholder for each query, macro call or loop that could not be followed, whether or not it wrote anything."""
    opaque_macros: frozenset[str] = frozenset()
    """The macros that the template calls itself, and in which any of those arose."""
    assumed: frozenset[str] = frozenset()
    """A placeholder for each thing on which the result depends, though the SQL does not show it."""
    is_sample: bool = False
    """Whether its conditions were too many, so that the variants take each branch but not each combination."""
    may_hide_reads: bool = False
    """Whether its result may depend on columns that these texts do not read, as that of a sample does."""
    has_exact_columns: bool = True
    """False if it listed the columns of a table that may have more."""
    introspected: frozenset[str] = frozenset()
    """The nodes whose columns it asked for."""
    introspected_parents: frozenset[str] = frozenset()
    """The placeholders of the parents among those."""
    reads_graph: bool = False
    """Whether it read the entries of other nodes."""
    column_types: Mapping[str, tuple[str, str]] = {}
    """For each placeholder that stands for a column's type, the id of the node and the name of the column."""
    variables: frozenset[str] = frozenset()
    """The names of the vars that it read."""
    missing_variables: frozenset[str] = frozenset()
    """Those of them that have neither a value nor a default, so that dbt fails unless it is given them."""
    untaken: frozenset[int] = frozenset()
    """A digest of each branch that no variant takes, and that other vars or another target might."""
    untaken_words: frozenset[str] = frozenset()
    """The words of the SQL in those branches in lower case, and any `*`."""

    @property
    def reads_other_nodes(self) -> bool:
        """Return True if the same template may give other SQL once another node has changed."""
        return bool(self.introspected) or self.reads_graph

    def list_unknown_words(self) -> set[str]:
        """Return the placeholder of every unknown on which its SQL or its conditions depend."""
        words = set(self.unknowns)
        for variant in self.variants:
            words.update(UNKNOWN_TEXT.findall(variant.marked))
            words.update(condition for condition, _ in variant.decisions if condition != IS_INCREMENTAL)
        return words
