"""The sample manifests, for tests to read and alter."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "sample_manifests"
PROJECT = SAMPLES / "project"
SALES, REFUNDS = "model.shop.fct_sales", "model.shop.fct_refunds"
STORES, ORDERS = "model.shop.dim_stores", "model.shop.stg_orders"
REMOVE = object()


def sample(name):
    """A fresh copy of `clean` (1.12), `broken` (1.10), `broken-1.12`, `old` (1.7) or `v2` (2.0.0a4)."""
    return json.loads((SAMPLES / name / "manifest.json").read_text(encoding="utf-8"))


def write(manifest, path="manifest.json"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(manifest), encoding="utf-8")
    return path


def edited(name, *edits, path="manifest.json"):
    """Write a sample with each (unique id or section, dotted field, value) applied. REMOVE takes the field out."""
    manifest = sample(name)
    for edit in edits:
        apply(manifest, *edit)
    return write(manifest, path)


def apply(manifest, owner, field, value):
    holders = (name for name, entries in manifest.items() if owner in (entries or ()) and not name.endswith("_map"))
    section = next(holders, None)
    *steps, last = [*filter(None, [section]), owner, *(int(s) if s.isdecimal() else s for s in field.split(".") if s)]
    holder = manifest
    for step in steps:
        if isinstance(holder, dict) and holder.get(step) is None:
            holder[step] = {}
        holder = holder[step]
    if value is REMOVE:
        del holder[last]
    else:
        holder[last] = value
