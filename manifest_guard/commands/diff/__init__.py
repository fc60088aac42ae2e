"""Comparing two manifests as each engine does: what it selects, why, and what it overlooks."""
