"""The sample manifests, for tests to read and alter."""

import json
from pathlib import Path

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_manifests"
PROJECT = SAMPLES / "project"
SALES = "model.shop.fct_sales"


def sample(name):
    """A fresh copy of `clean` (1.12), `broken` (1.10), `broken-1.12`, `old` (1.7) or `v2` (2.0.0a4)."""
    return json.loads((SAMPLES / name / "manifest.json").read_text(encoding="utf-8"))


def write(manifest, path="manifest.json"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(manifest), encoding="utf-8")
    return path
