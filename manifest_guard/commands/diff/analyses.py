"""Every analysis of `diff`: a function from the compared pair to findings."""

from manifest_guard.commands.diff import consequences, incremental, interfaces

ANALYSES = (
    interfaces.abort_findings,
    interfaces.breaking_findings,
    interfaces.interface_findings,
    consequences.blind_spot_findings,
    incremental.incremental_findings,
    consequences.left_behind_findings,
    consequences.limit_findings,
)
