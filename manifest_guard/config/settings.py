"""The values that a team's configuration file becomes once it is parsed. docs/configuration.md explains each key."""

from collections.abc import Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, NamedTuple

from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.findings import Finding, Occurrence, Severity
from manifest_guard.manifest.entry import names_of

FailOn = Literal["breaking", "modified"]


class Ignore(NamedTuple):
    """One `[[ignore]]` table. Each part is a glob, and a part that is left out matches everything."""

    rule: str = "*"
    nodes: tuple[str, ...] = ()
    """Any of these may match a node's unique id, its name or its file."""
    message: str = "*"

    def covers(self, finding: Finding, occurrence: Occurrence) -> bool:
        """Return True if all three parts match this occurrence of the finding."""
        if not fnmatchcase(finding.rule, self.rule) or not fnmatchcase(finding.message, self.message):
            return False
        if not self.nodes:
            return True
        return any(fnmatchcase(name, glob) for name in names_of(occurrence) for glob in self.nodes)


class Settings(NamedTuple):
    """The settings of one dbt project, a field for each key. Paths are already joined to the file's folder."""

    engines: tuple[str, ...] = ()
    state: str | None = None
    defer_state: str | None = None
    max_state_age: timedelta | None = None
    strict: bool = False
    fail_on: FailOn | None = None
    baseline: Path | None = None
    severity: Mapping[str, Severity | Literal["off"]] = {}
    """By rule id, the severity that replaces the rule's own."""
    ignore: tuple[Ignore, ...] = ()
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    selector: str | None = None
    indirect_selection: str | None = None
    skip_unaffected: bool = False
    consumers: tuple[str, ...] = ()
    impact: bool = True
    vars: Mapping[str, Any] | None = None
    """What the job gives dbt as `--vars`. None if that was not said, which is not the same as no vars."""
    target: str | None = None
    catalog: Path | None = None
    cosmos: tuple[RenderConfig, ...] = ()
    """The team's DAGs, one for each `[[cosmos]]` table."""

    def override(self, **options: Any) -> "Settings":
        """Return a copy with these options laid over it. An option that is None was not given, and changes nothing."""
        return self._replace(**{name: value for name, value in options.items() if value is not None})


class Configuration(NamedTuple):
    """A whole configuration file, which may serve several dbt projects."""

    folder: Path
    """Where the file is, or where the search for it began if there is none."""
    shared: Settings = Settings()
    projects: Mapping[Path, Settings] = {}
    """By folder, the settings of each project under `projects`, with the shared ones already included."""
    file: Path | None = None

    def find_settings(self, project: Path | None) -> Settings:
        """Return a project's own settings, or the shared ones if the file does not list it."""
        if project is None:
            return self.shared
        return self.projects.get(project, self.shared)
