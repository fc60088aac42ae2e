"""The families that judge a local manifest beyond whether dbt loads it."""

from manifest_guard.commands.check.single import ScanFactory
from manifest_guard.rules.cosmos.scan import CosmosScan
from manifest_guard.rules.entry_scan import EntryScan
from manifest_guard.rules.integrity.edges import EdgeScan
from manifest_guard.rules.integrity.relations import RelationScan

LOCAL_SCANS: tuple[ScanFactory, ...] = (EdgeScan, RelationScan, EntryScan, CosmosScan)
