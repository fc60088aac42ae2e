"""What differs between engines in reading `--select` and `selectors.yml`.

Each line of dbt is the one before it plus its differences. A line that is not listed has none.
"""

from typing import NamedTuple

# The values of `--indirect-selection`, which says which tests come along with the selected nodes.
EAGER = "eager"
CAUTIOUS = "cautious"
BUILDABLE = "buildable"
EMPTY = "empty"
INDIRECT_MODES = (EAGER, CAUTIOUS, BUILDABLE, EMPTY)

_SHARED_METHODS = frozenset((
    "fqn", "tag", "group", "access", "source", "path", "file", "package", "config", "test_name", "test_type",
    "resource_type", "state", "exposure", "metric", "version", "semantic_model", "saved_query",
))  # fmt: skip


class SelectorRules(NamedTuple):
    """The rules by which one line of dbt reads a selection."""

    is_v2: bool
    methods: frozenset[str]
    """The selector methods that it knows, such as `tag` in `tag:nightly`."""
    unlisted_types: tuple[str, ...]
    """The resource types that `dbt ls` leaves out."""
    empty_mode_drops_operators: bool = False
    """Whether `--indirect-selection empty` also switches off `+` and `@`."""
    mode_reaches_yaml: bool = True
    """False where the mode leaves selectors.yml alone, and applies once more after `--exclude`."""
    data_means_singular: bool = False
    """Whether `test_type:data` selects only singular tests."""
    group_takes_wildcards: bool = False
    """Whether the value of `group:` is a pattern."""
    knows_this_package: bool = True
    """Whether `package:this` means the root project."""
    scans_saved_queries: bool = True
    """False where only `fqn:` and `saved_query:` find a saved query."""
    wildcard_matches_leaf: bool = False
    """Whether an `fqn:` pattern with no dot is also tried on the last part of the fqn alone."""
    at_keeps_childless: bool = True
    """Whether `@node` selects a node that has no children."""
    wildcard_matches_folder: bool = True
    """Whether a `path:` with a wildcard selects all that is under a folder which it matches."""


V1_7_SELECTORS = SelectorRules(
    is_v2=False,
    methods=_SHARED_METHODS,
    unlisted_types=("analysis", "operation"),
    empty_mode_drops_operators=True,
    mode_reaches_yaml=False,
    data_means_singular=True,
    knows_this_package=False,
    scans_saved_queries=False,
)
V1_8_SELECTORS = V1_7_SELECTORS._replace(
    methods=V1_7_SELECTORS.methods | {"unit_test"},
    mode_reaches_yaml=True,
    data_means_singular=False,
    group_takes_wildcards=True,
    knows_this_package=True,
)
V1_9_SELECTORS = V1_8_SELECTORS._replace(empty_mode_drops_operators=False, scans_saved_queries=True)
V1_11_SELECTORS = V1_9_SELECTORS._replace(wildcard_matches_leaf=True)
V1_12_SELECTORS = V1_11_SELECTORS._replace(methods=V1_11_SELECTORS.methods | {"selector"})
EARLY_V2_SELECTORS = SelectorRules(
    is_v2=True,
    methods=_SHARED_METHODS | {"unit_test", "function", "column"},
    unlisted_types=("operation",),
    at_keeps_childless=False,
    wildcard_matches_folder=False,
)
# Read in crates/dbt-scheduler at 2.0.0-beta.2, not run.
RELEASED_V2_SELECTORS = EARLY_V2_SELECTORS._replace(
    methods=EARLY_V2_SELECTORS.methods | {"selector"}, at_keeps_childless=True, wildcard_matches_folder=True
)
