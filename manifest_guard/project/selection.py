"""Whether a dbt command selects by state."""

import re

from manifest_guard.engines.flags import SELECTING
from manifest_guard.manifest.entry import mapping
from manifest_guard.project.discovery import read_mapping
from manifest_guard.project.invocation import Invocation

_STATE_TERM = re.compile(r"(?:^|[\s,])[@\d+]*(state:[\w.]+)")


def find_state_selector(invocation: Invocation) -> str | None:
    """The first `state:` term that the command evaluates, on its command line or through selectors.yml."""
    line = invocation.line
    if line.command not in SELECTING or any(option.spelling.startswith("--inline") for option in line.options):
        return None
    named = line.named("selector")
    terms = [str(option.value) for option in (*line.named("select"), *line.named("exclude"))]
    if terms and not named:
        return _first_term(terms, {})
    listed = read_mapping(invocation.project_dir / "selectors.yml").get("selectors")
    selectors = [mapping(selector) for selector in listed] if isinstance(listed, list) else []
    definitions = {str(selector.get("name")): selector.get("definition") for selector in selectors}
    if named:
        return _first_term([definitions.get(str(named[-1].value))], definitions)
    return _first_term([each.get("definition") for each in selectors if each.get("default") is True], definitions)


def _first_term(start: object, definitions: dict[str, object]) -> str | None:
    pending, seen = [start], set()
    while pending:
        part = pending.pop()
        if id(part) in seen:  # YAML anchors and selector references can form a loop.
            continue
        seen.add(id(part))
        if isinstance(part, str) and (match := _STATE_TERM.search(part)):
            return match[1]
        if isinstance(part, list):
            pending += reversed(part)
        elif isinstance(part, dict):
            term = part.get("value") if part.get("method") == "state" else part.get("state")
            if isinstance(term, str):
                return f"state:{term}"
            if part.get("method") == "selector":
                pending.append(definitions.get(str(part.get("value"))))
            pending += part.values()
    return None
