"""What a team has configured for one dbt project."""

from collections.abc import Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, NamedTuple

from manifest_guard.findings import Finding, Occurrence, Severity
from manifest_guard.manifest.entry import names_of

FailOn = Literal["breaking", "modified"]


class Ignore(NamedTuple):
    """Each part is a glob; a part that is left out matches everything."""

    rule: str = "*"
    nodes: tuple[str, ...] = ()
    message: str = "*"

    def covers(self, finding: Finding, occurrence: Occurrence) -> bool:
        return (
            fnmatchcase(finding.rule, self.rule)
            and (not self.nodes or any(fnmatchcase(name, glob) for name in names_of(occurrence) for glob in self.nodes))
            and fnmatchcase(finding.message, self.message)
        )


class Settings(NamedTuple):
    """Paths are already joined to the folder of the file that named them."""

    engines: tuple[str, ...] = ()
    state: str | None = None
    defer_state: str | None = None
    max_state_age: timedelta | None = None
    strict: bool = False
    fail_on: FailOn | None = None
    baseline: Path | None = None
    severity: Mapping[str, Severity | Literal["off"]] = {}
    ignore: tuple[Ignore, ...] = ()
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    selector: str | None = None
    indirect_selection: str | None = None
    skip_unaffected: bool = False
    consumers: tuple[str, ...] = ()
    impact: bool = True

    def overridden(self, **options: Any) -> "Settings":
        return self._replace(**{name: value for name, value in options.items() if value is not None})


class Configuration(NamedTuple):
    folder: Path
    shared: Settings = Settings()
    projects: Mapping[Path, Settings] = {}

    def settings_for(self, project: Path | None) -> Settings:
        return self.projects.get(project, self.shared) if project else self.shared
