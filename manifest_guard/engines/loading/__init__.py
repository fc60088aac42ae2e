"""Whether an engine loads a manifest, and what it refuses if not.

`loader.py` gives the verdict. Most of it comes from the engine's schema (`validation.py`). The rest is what a schema
cannot say: `blind_spots.py`, `conflicts.py`, `patches.py` and `upgrading.py`.

This code runs for every entry of manifests of up to 1 GB. Add no work to the path that a sound entry takes.
"""
