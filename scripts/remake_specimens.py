"""Make the real manifests that `engines learn` checks itself against: `python -m scripts.remake_specimens`."""

import json

from manifest_guard.engines.learning.mutations import entries_of, kind_of, only_entries, parts_of
from manifest_guard.engines.learning.verifying import SPECIMENS
from tests.differential.loading import written_by

WRITERS = ("1.7", "1.9", "1.12", "2.0.0a4")


def without_repeats(manifest):
    """Keep an entry only if it has a field, or a type of value in one, that no other of its kind has."""
    entries = sorted(entries_of(manifest), key=lambda item: (-len(list(parts_of(item[1]))), item[0]))
    seen, kept = set(), set()
    for path, entry in entries:
        names = list(entry.get("columns") or ()) if isinstance(entry, dict) else []
        shapes = {
            (kind_of(path, entry), *(step for step in route if isinstance(step, str) and step not in names), type(part))
            for route, part in parts_of(entry)
            if "unrendered_config" not in route and "kwargs" not in route
        }
        if not shapes <= seen:
            seen |= shapes
            kept.add(path)
    return only_entries(manifest, kept)


def one_entry_a_line(manifest):
    sections = []
    for name, entries in manifest.items():
        lines = [f"{json.dumps(key)}:{json.dumps(entry, separators=(',', ':'))}" for key, entry in entries.items()]
        sections.append(f'"{name}":{{\n' + ",\n".join(lines) + "}")
    return "{" + ",\n".join(sections) + "}\n"


if __name__ == "__main__":
    for writer in WRITERS:
        text = one_entry_a_line(without_repeats(written_by(writer)))
        (SPECIMENS / f"{writer}.json").write_text(text, encoding="utf-8")
