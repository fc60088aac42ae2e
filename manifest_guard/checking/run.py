"""Checking the manifests of one invocation."""

import os
from collections.abc import Sequence

from manifest_guard.checking.results import CheckResult
from manifest_guard.checking.single import ScanFactory, check_manifest
from manifest_guard.engines.catalogue import resolve_engine
from manifest_guard.reading import open_manifest

# The families that judge a local manifest beyond whether dbt loads it.
LOCAL_SCANS: tuple[ScanFactory, ...] = ()


def check(*manifests: str | os.PathLike[str], engines: Sequence[str] = ()) -> CheckResult:
    named = [resolve_engine(name) for name in dict.fromkeys(engines)]
    results = []
    for manifest in manifests or ["target"]:
        with open_manifest(manifest) as file:
            results.append(check_manifest(file, named, "local", LOCAL_SCANS))
    return CheckResult(results)
