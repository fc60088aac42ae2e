"""Checks a local manifest for Cosmos too, in the same pass as for dbt."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from manifest_guard.commands.check.local import LocalManifest
from manifest_guard.commands.opening import ScanFactory, check_manifest
from manifest_guard.cosmos.render_config import RenderConfig
from manifest_guard.engines.catalogue import CATALOGUE, Engine
from manifest_guard.manifest.index import open_spool
from manifest_guard.results.check import ManifestResult
from manifest_guard.results.dags import RenderedDag
from manifest_guard.rules.cosmos.scan import CosmosScan, TeamDags
from manifest_guard.rules.file import select_file_faults


def check_with_cosmos(
    local: LocalManifest, named_engines: Sequence[Engine], scans: Sequence[ScanFactory], configs: Sequence[RenderConfig]
) -> ManifestResult:
    """Run the scans and then the Cosmos rules, for the team's DAGs or, if it describes none, for the default one."""
    dags: list[RenderedDag] = []
    with open_spool() as spool:
        team = TeamDags(configs, local.invocation, spool, dags) if configs else None
        result = check_manifest(
            local.file,
            named_engines,
            "local",
            [*scans, partial(CosmosScan, team=team)],
            rereads_code=local.invocation.rereads_code,
            more_defaults=[CATALOGUE["cosmos"]],
        )
    if select_file_faults(result.findings):
        dags = [RenderedDag(config.name, loads=False) for config in configs]
    return replace(result, dags=dags)
