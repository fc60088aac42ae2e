"""Turning a manifest's bytes into a stream of entries. Start at `open_manifest`; `stream.py` does the cutting."""

from manifest_guard.manifest.reading.batch import Batch, MalformedManifest, Quirk
from manifest_guard.manifest.reading.manifest_file import ManifestFile, open_manifest, paused_gc

__all__ = ["Batch", "MalformedManifest", "ManifestFile", "Quirk", "open_manifest", "paused_gc"]
