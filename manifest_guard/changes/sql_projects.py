"""The two manifests of a `diff` as SQL, with the settings by which their templates are rendered."""

from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from manifest_guard.changes.pair import Pair
from manifest_guard.manifest.entry import RawEntry, text
from manifest_guard.sql.catalog import Catalog
from manifest_guard.sql.introspection import BuiltProject, InferringProject
from manifest_guard.sql.models import SqlProject
from manifest_guard.sql.templates.renderer import RenderSettings


class RenderOptions(NamedTuple):
    """What the user has said of the run that dbt will make."""

    given_vars: Mapping[str, Any] | None = None
    target: str | None = None
    catalog: Catalog | None = None
    runs_jinja: bool = True


class SqlProjects:
    """The state and the local manifest as SQL.

    Both are rendered with the local target and the local dbt's own macros, so that only edits differ. The state gets
    the vars of the base, or with no base the local ones.
    """

    def __init__(self, pair: Pair, options: RenderOptions, sharing: "SqlProjects | None" = None) -> None:
        """`sharing` has the same local manifest, so what it has rendered of that is not rendered again."""
        self.options = options
        self.read_config = cache(pair.files.read_render_config)
        self.read_old_config = self.read_config
        if pair.branch:
            self.read_old_config = cache(partial(pair.files.read_render_config, pair.branch.find_old_setting))
        self._sharing = sharing
        self._pair = pair
        self._settings = RenderSettings(self.read_config, options.given_vars, options.target, options.runs_jinja)

    @cached_property
    def old(self) -> SqlProject:
        """The state."""
        pair, catalog = self._pair, self.options.catalog
        settings = self._settings._replace(read_config=self.read_old_config)
        return InferringProject(
            pair.state, pair.local, self._read_old_header, settings=settings, engine=pair.local, catalog=catalog
        )

    @cached_property
    def new(self) -> InferringProject:
        """The local manifest."""
        if self._sharing:
            return self._sharing.new
        pair, catalog = self._pair, self.options.catalog
        read_header = pair.files.read_first_line
        return InferringProject(pair.local, pair.state, read_header, settings=self._settings, catalog=catalog)

    @cached_property
    def as_built(self) -> SqlProject:
        """The state as its own dbt compiled it, but for the vars, which are the local ones. Its target is not known."""
        pair = self._pair
        settings = self._settings._replace(target=None)
        return BuiltProject(pair.state, None, self._read_old_header, settings=settings, catalog=self.options.catalog)

    def _read_old_header(self, seed: RawEntry) -> str:
        """Return the first line of a seed of the state. Only an unchanged seed's is still in its file."""
        local = self._pair.local
        unique_id = text(seed.get("unique_id"))
        if unique_id not in local.nodes or local.entry(unique_id).get("checksum") != seed.get("checksum"):
            return ""
        return self._pair.files.read_first_line(local.entry(unique_id))
