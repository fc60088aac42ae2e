"""The families that judge a local manifest beyond whether dbt loads it."""

from manifest_guard.commands.check.single import ScanFactory
from manifest_guard.rules.cosmos.scan import CosmosScan
from manifest_guard.rules.incremental.scan import IncrementalScan
from manifest_guard.rules.integrity.edges import EdgeScan
from manifest_guard.rules.integrity.entries import DocBlockScan, RelationScan

LOCAL_SCANS: tuple[ScanFactory, ...] = (EdgeScan, RelationScan, DocBlockScan, IncrementalScan, CosmosScan)
