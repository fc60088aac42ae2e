"""What a CI job should run for a change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Plan:
    """Each list of arguments is for dbt. For no nodes it is `--select package:nothing-to-build`, never empty."""

    build: Sequence[str] = field(repr=False)
    """The job's selection with the changes that dbt misses, less `skipped`."""
    args: Sequence[str]
    """`dbt ls` with these lists exactly `build`."""
    build_twice: Sequence[str]
    """Incremental models with code that a first build never runs."""
    build_twice_args: Sequence[str]
    full_refresh: Sequence[str]
    """Incremental models to rebuild in production after the merge."""
    full_refresh_args: Sequence[str]
    """For `dbt run --full-refresh`. They never select a model that is not in `full_refresh`."""
    added: Sequence[str] = field(default=(), repr=False)
    """In `build`, and not in the job's own selection."""
    skipped: Sequence[str] = field(default=(), repr=False)
    """What `--skip-unaffected` left out."""
    kept: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The models that it builds though their query gives the same result, each with the reason."""
