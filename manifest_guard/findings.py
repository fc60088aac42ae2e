"""Findings are data: rules make them, reporters print them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
JsonPath = tuple[str | int, ...]
FIX_CURES_IT = "`manifest-guard fix` corrects it."

# What must outlive an entry for its source line to be found.
_ORIGIN_KEYS = ("resource_type", "package_name", "name", "fqn", "original_file_path", "patch_path")


class Source(NamedTuple):
    """A place in the dbt project. `file` is relative to the project; lines and columns count from 1."""

    file: str
    line: int
    column: int
    length: int = 0
    excerpt: str = ""

    def __repr__(self) -> str:  # The excerpt is a line of the project, and may hold a secret.
        return f"Source(file={self.file!r}, line={self.line}, column={self.column})"


class Occurrence(NamedTuple):
    """One place in a manifest that a finding is about."""

    path: JsonPath
    value: Any = None
    """What stands there, or for a break the `BrokenNode`."""
    origin: dict[str, Any] | None = None
    """The fields of the entry from which its line in the project can be found."""


def origin_of(entry: object) -> dict[str, Any] | None:
    """Return the few fields that say which project files an entry came from, or None if it is no mapping."""
    return {key: entry.get(key) for key in _ORIGIN_KEYS} if isinstance(entry, dict) else None


class Expected(NamedTuple):
    """What an engine takes at a place where it refused something."""

    types: tuple[str, ...] = ()
    """JSON Schema type names: null, boolean, integer, number, string, array, object."""
    choices: tuple[str, ...] = ()
    """The only strings that it takes, if it does not take them all."""
    missing: bool = False
    """True when the fault is that the key is absent."""
    forms: tuple[str, ...] = ()
    """Kinds of string that it takes beside `choices`, such as "a date"."""
    limit: str = ""
    """What is wrong with a value of the right type, such as "is less than the minimum of 0"."""

    def narrowed(self, other: "Expected") -> "Expected":
        """Return what suits both this engine and another, as far as anything does."""
        if other == self:
            return self
        types = tuple(name for name in self.types if name in other.types) or self.types or other.types
        choices = tuple(word for word in self.choices if word in other.choices) or self.choices or other.choices
        return Expected(types, choices, self.missing, self.forms or other.forms, self.limit or other.limit)


class SuggestedCommand(NamedTuple):
    """A dbt command that settles a finding. It is never cut or wrapped: half a command selects something else."""

    lead_in: str
    """The words before it, without the colon."""
    text: str

    def __str__(self) -> str:
        return f"{self.lead_in}: {self.text}"


@dataclass(frozen=True)
class Finding:
    """One cause of trouble, however many entries it reaches."""

    rule: str
    severity: Severity
    message: str
    help: str = ""
    engines: tuple[str, ...] = ()
    dbt_code: str | None = None
    source: Source | None = None
    refuses: bool = False
    """Whether `engines` fail to load the manifest because of this."""
    occurrences: Sequence[Occurrence] = field(default=(), repr=False)
    expected: Expected | None = field(default=None, repr=False)
    gist: str = field(default="", repr=False)
    """For a refusal: what is wrong, without who refuses it."""
    is_fixable: bool = field(default=False, repr=False)
    is_writers_fault: bool = field(default=False, repr=False)
    """Whether the dbt that wrote the manifest is the cause, so that no line of the project is."""
    command: SuggestedCommand | None = field(default=None, repr=False)
    """The command that is the last line of `help`, if there is one."""
    named_nodes: Sequence[str] = field(default=(), repr=False)
    """The unique ids of its own nodes that `message` names, so that a report need not name them again."""
    names_manifest: bool = field(default=False, repr=False)
    """Whether `message` says which manifest it is about."""
    named_affected: Sequence[str] = field(default=(), repr=False)
    """For a break: the unique ids of the exposures and public models below it that `help` names."""
    sentences: Sequence[str] = field(default=(), repr=False, compare=False)
    """The message and the lines of the help as they were given, which may know their names: see `Sentence`."""

    @property
    def advice(self) -> str:
        """The help without its last line, where that gives `command` or says that `fix` cures it."""
        if self.command or self.is_fixable:
            return self.help.rpartition("\n")[0]
        return self.help

    @property
    def count(self) -> int:
        """How many places it is about. One that names no place counts as one."""
        return len(self.occurrences) or 1

    @property
    def paths(self) -> list[JsonPath]:
        """The key path into the manifest of each place that it is about."""
        return [occurrence.path for occurrence in self.occurrences]


class Rule(NamedTuple):
    """A kind of finding. `explain` and the rule reference print `summary` and `explanation`."""

    id: str
    severity: Severity
    summary: str
    explanation: str
    dbt_codes: tuple[str, ...] = ()

    def finding(
        self,
        message: str,
        help: str | Sequence[str] = "",
        *,
        severity: Severity | None = None,
        engines: Iterable[str] = (),
        dbt_code: str | None = None,
        refuses: bool = False,
        occurrences: Sequence[Occurrence] = (),
        expected: Expected | None = None,
        command: SuggestedCommand | None = None,
        named_nodes: Sequence[str] = (),
        names_manifest: bool = False,
    ) -> Finding:
        """Make a finding of this rule, at the rule's severity unless another is given. `help` may be its lines."""
        lines = [help] if isinstance(help, str) else help
        help = "\n".join(map(str, lines))
        if command:
            help = f"{help}\n{command}" if help else str(command)
        return Finding(
            rule=self.id,
            severity=severity or self.severity,
            message=str(message),
            help=help,
            engines=tuple(engines),
            dbt_code=dbt_code,
            refuses=refuses,
            occurrences=occurrences,
            expected=expected,
            command=command,
            named_nodes=named_nodes,
            names_manifest=names_manifest,
            sentences=(message, *lines),
        )


def has_error(findings: Iterable[Finding]) -> bool:
    """Return True if any of the findings is an error."""
    return any(finding.severity == "error" for finding in findings)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings sorted by severity, and then by how many places each is about."""
    return sorted(findings, key=lambda finding: (SEVERITIES.index(finding.severity), -finding.count))
