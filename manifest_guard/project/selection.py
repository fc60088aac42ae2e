"""Finds out whether a dbt command selects by state, on its command line or through `selectors.yml`."""

import re

from manifest_guard.engines.flags import SELECTING_COMMANDS
from manifest_guard.manifest.entry import mapping
from manifest_guard.project.discovery import read_mapping
from manifest_guard.project.invocation import Invocation

# A term such as `state:modified.body`, after any graph operator such as `@` or `2+`.
_STATE_TERM = re.compile(r"(?:^|[\s,])[@\d+]*(state:[\w.]+)")


def find_state_selector(invocation: Invocation) -> str | None:
    """Return the first `state:` term that the command evaluates, or None if it evaluates none."""
    line = invocation.line
    if line.command not in SELECTING_COMMANDS or any(option.spelling.startswith("--inline") for option in line.options):
        return None
    selector_options = line.find_options("selector")
    typed_terms = [str(option.value) for option in line.find_options("select") + line.find_options("exclude")]
    if typed_terms and not selector_options:
        return _find_state_term(typed_terms, {})

    listed = read_mapping(invocation.project_dir / "selectors.yml").get("selectors")
    if not isinstance(listed, list):
        return None
    selectors = [mapping(selector) for selector in listed]
    definitions = {str(selector.get("name")): selector.get("definition") for selector in selectors}
    if selector_options:
        chosen = [definitions.get(str(selector_options[-1].value))]
    else:
        chosen = [selector.get("definition") for selector in selectors if selector.get("default") is True]
    return _find_state_term(chosen, definitions)


def _find_state_term(start: object, definitions: dict[str, object]) -> str | None:
    """Search a selector's definition for a `state:` term. `definitions` has, by name, those that it may refer to."""
    pending = [start]
    seen = set()
    while pending:
        part = pending.pop()
        if id(part) in seen:  # YAML anchors and selector references can form a loop.
            continue
        seen.add(id(part))
        if isinstance(part, str):
            if match := _STATE_TERM.search(part):
                return match[1]
        elif isinstance(part, list):
            pending += reversed(part)
        elif isinstance(part, dict):
            # The long form is `{method: state, value: modified}`, and the short one `{state: modified}`.
            if part.get("method") == "state":
                term = part.get("value")
            else:
                term = part.get("state")
            if isinstance(term, str):
                return f"state:{term}"
            if part.get("method") == "selector":
                pending.append(definitions.get(str(part.get("value"))))
            pending += part.values()
    return None
