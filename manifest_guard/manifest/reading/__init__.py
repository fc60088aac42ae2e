"""Bytes to a stream of manifest entries."""

from manifest_guard.manifest.reading.batch import Batch, MalformedManifest, Quirk
from manifest_guard.manifest.reading.manifest_file import ManifestFile, open_manifest, paused_gc

__all__ = ["Batch", "MalformedManifest", "ManifestFile", "Quirk", "open_manifest", "paused_gc"]
