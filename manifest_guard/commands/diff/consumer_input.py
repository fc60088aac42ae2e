"""Reading the manifests of other projects that read this one."""

from contextlib import ExitStack

from manifest_guard.commands.diff.sides import ManifestIndex, open_spool
from manifest_guard.commands.opening import open_source
from manifest_guard.errors import GuardError
from manifest_guard.findings import Finding
from manifest_guard.manifest.reading import MalformedManifest


def read_consumer(source: str, stack: ExitStack) -> ManifestIndex:
    """One that cannot be read stops the run: a gate must not pass for want of its readers."""
    file = stack.enter_context(open_source(source))
    if isinstance(file, Finding):
        raise GuardError(f"the consumer cannot be had: {file.message}")
    try:
        side = ManifestIndex(file.metadata, stack.enter_context(open_spool()))
        for batch in file.batches():
            side.feed(batch)
    except MalformedManifest as error:
        raise GuardError(f"the consumer {file.name} cannot be read: {error.message}") from None
    if not side.has_nodes:
        raise GuardError(f"the consumer {file.name} has no `nodes`. Name the manifest.json that dbt wrote.")
    return side
