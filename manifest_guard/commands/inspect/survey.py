"""What the three questions of `inspect` share."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from fnmatch import translate
from typing import Any

from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding
from manifest_guard.manifest.entry import GRAPH_SECTIONS, TEST_KINDS, kind_of, name_of
from manifest_guard.manifest.paths import route_of
from manifest_guard.manifest.reading import Batch
from manifest_guard.results.check import ManifestResult
from manifest_guard.words import listed


class Survey(ABC):
    """A scan that gathers facts, not findings."""

    complete = False
    """Whether the pass reached the end of the file."""

    @abstractmethod
    def feed(self, batch: Batch) -> None: ...

    def findings(self) -> Iterable[Finding]:
        self.complete = True
        return ()


class NodePattern:
    """A unique id, a name with or without its package, or a glob of either."""

    def __init__(self, text: str) -> None:
        self.text = text
        # Without a dot it is only a name, so that `*shop*` does not match everything in the package shop.
        qualifiers = "{0,2}" if "." in text else "{2}"
        before = rf"(?:[^.]*\.){qualifiers}|(?:source|unit_test)\.[^.]*\.[^.]*\."
        glob = translate(text)[: -len(r"\Z")]
        version_or_hash = r"\.v[\w.]+|\.[0-9a-f]{10}"
        self.matches = re.compile(f"(?:{before})(?:{glob}|{re.escape(text)})(?:{version_or_hash})?").fullmatch

    def not_found(self, ids: Iterable[str], where: str) -> GuardError:
        names = {name_of(key).lower(): name_of(key) for key in ids if kind_of(key) not in TEST_KINDS}
        wanted = self.text.lower().strip("*")
        wanted = name_of(wanted) if wanted.count(".") > 1 else wanted
        near = get_close_matches(wanted, names, cutoff=0.7) or sorted(name for name in names if wanted in name)[:3]
        hint = f"Did you mean {listed(map(names.__getitem__, near), 'or')}?" if near else "Globs work, as in 'fct_*'."
        return GuardError(f"nothing in {where} is called {self.text}. {hint}")


def entries_of(batch: Batch) -> Iterator[tuple[str, Any]]:
    """The graph's entries in a batch, the disabled ones included."""
    if batch.section in GRAPH_SECTIONS:
        return iter(batch.entries.items())
    shelved = batch.entries.items() if batch.section == "disabled" else ()
    return ((key, versions[0]) for key, versions in shelved if isinstance(versions, list) and versions)


def refusals(result: ManifestResult) -> dict[tuple[str | int, ...], dict[str, None]]:
    """The engines that refuse a config, by the entry's id and each prefix of the path within its config."""
    engines: defaultdict[tuple[str | int, ...], dict[str, None]] = defaultdict(dict)
    for finding in (each for each in result.findings if each.refuses):
        for path in (each for each in finding.paths if route_of(each)[:1] == ("config",)):
            field = route_of(path)
            for end in range(2, len(field) + 1):
                engines[(path[1], *field[1:end])].update(dict.fromkeys(finding.engines))
    return dict(engines)
