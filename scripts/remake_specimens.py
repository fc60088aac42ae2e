"""Make the real manifests that `engines learn` checks itself against: `python -m scripts.remake_specimens`."""

import json

from manifest_guard.engines.learning.mutations import classify_entry, keep_only_entries, walk_entries, walk_parts
from manifest_guard.engines.learning.verifying import SPECIMENS
from tests.differential.loading import written_by

WRITERS = ("1.7", "1.9", "1.12", "2.0.0a4")


def main():
    """Have each writer parse the test project, and write its manifest, cut down, into the package."""
    for writer in WRITERS:
        text = format_manifest(drop_repeated_entries(written_by(writer)))
        (SPECIMENS / f"{writer}.json").write_text(text, encoding="utf-8")


def drop_repeated_entries(manifest):
    """Return the manifest with only the entries that add a field, or a type of value in one, to those of their kind."""
    entries = dict(walk_entries(manifest))
    largest_first = sorted(entries, key=lambda path: (-len(list(walk_parts(entries[path]))), path))
    seen_shapes = set()
    kept = set()
    for path in largest_first:
        shapes = find_shapes(path, entries[path])
        if not shapes <= seen_shapes:
            seen_shapes |= shapes
            kept.add(path)
    return keep_only_entries(manifest, kept)


def find_shapes(path, entry):
    """Return a tuple for each value in an entry: the entry's kind, the keys that lead to the value, and its type.

    What the project chooses freely does not count: the names of columns, raw configs and a test's arguments.
    """
    column_names = []
    if isinstance(entry, dict):
        column_names = list(entry.get("columns") or ())
    kind = classify_entry(path, entry)
    shapes = set()
    for route, value in walk_parts(entry):
        if "unrendered_config" not in route and "kwargs" not in route:
            keys = [step for step in route if isinstance(step, str) and step not in column_names]
            shapes.add((kind, *keys, type(value)))
    return shapes


def format_manifest(manifest):
    """Return a manifest as compact JSON with one entry on each line, so that a change to it can be read as a diff."""
    sections = []
    for name, entries in manifest.items():
        lines = [f"{json.dumps(key)}:{json.dumps(entry, separators=(',', ':'))}" for key, entry in entries.items()]
        sections.append(f'"{name}":{{\n' + ",\n".join(lines) + "}")
    return "{" + ",\n".join(sections) + "}\n"


if __name__ == "__main__":
    main()
