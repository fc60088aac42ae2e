"""Uses a second core to validate a large manifest ahead of the main pass.

The scout is a forked process. It starts a quarter of the way into the file, and reports how far it has read without
meeting anything that an engine refuses. The main pass need not validate the entries in that stretch again: the scout
"vouches" for them.

The main pass never waits for the scout and finds every fault itself, so a scout that lags or dies only saves less.
"""

import mmap
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from manifest_guard.forking import can_use_second_core, fork_if_safe
from manifest_guard.manifest.entry import GRAPH_SECTIONS
from manifest_guard.manifest.reading import Batch, ManifestFile
from manifest_guard.manifest.reading.stream import BATCH_BYTES, find_likely_commas, read_batches
from manifest_guard.rules.loading.scan import LoadScan

SMALLEST_BYTES = 6 << 20  # For a file under 6 MiB, starting the scout costs what it saves.
_HEAD_START = 0.25  # The scout skips this share of the file. With less, the main pass overtakes it.
# The scout puts this before the bytes that it reads, so that they look like the start of a manifest.
_FAKE_OPENING = b'{"nodes": {'
_KNOWN_SECTIONS = {*GRAPH_SECTIONS, "macros", "docs", "groups", "selectors", "disabled", "parent_map", "child_map"}


def read_judged_batches(load_scan: LoadScan, file: ManifestFile) -> Iterator[Batch]:
    """Yield the file's batches. `load_scan` first validates each one that no scout has vouched for."""
    with _start_scout(file, load_scan) as scout:
        is_vouched_for = scout.vouches if scout else None
        for batch in file.batches(is_vouched_for):
            if scout and scout.has_vouched_for(batch):
                load_scan.feed_without_validating(batch)
            else:
                load_scan.feed(batch)
            yield batch


class _Scout:
    """The stretch of the file that the scout has found sound. The child process calls `run`, the parent the rest."""

    def __init__(self, start: int) -> None:
        """`start` is the offset in the file at which the scout begins to read."""
        self._start = start
        self._starts_in_nodes = False
        # This one 64-bit number is shared across the fork. It is the offset at which the sound stretch ends.
        self._reached = memoryview(mmap.mmap(-1, 8)).cast("Q")

    def vouches(self, start: int, end: int) -> bool:
        """Return True if the scout has read the bytes between these offsets, and every engine loads them."""
        return self._starts_in_nodes and self._start <= start and end <= self._reached[0]

    def has_vouched_for(self, batch: Batch) -> bool:
        """Return True if the batch need not be validated.

        Ask this of every batch in turn. The scout only guessed that it starts among the nodes, and the batch that
        reaches its start shows whether the guess was right.
        """
        start, end = batch.span
        if start < self._start <= end + 1:
            self._starts_in_nodes = batch.section == "nodes"
        return not batch.quirks and self.vouches(start, end)

    def run(self, stream: IO[bytes], load_scan: LoadScan) -> None:
        """Validate batch after batch and publish how far that has got. Stop at the first that is not plainly sound."""
        stream.seek(self._start)
        unread_opening = [_FAKE_OPENING]

        def read(size: int) -> bytes:
            if unread_opening:
                return unread_opening.pop()
            return stream.read(size)

        for batch in read_batches(read):
            load_scan.feed(batch)
            # After a wrong guess of where to start, an entry could pass for a section with an unknown name.
            if batch.section not in _KNOWN_SECTIONS or batch.quirks or load_scan.has_refused:
                return
            end_in_file = self._start - len(_FAKE_OPENING) + batch.span[1]
            self._reached[0] = max(self._reached[0], end_in_file)


@contextmanager
def _start_scout(file: ManifestFile, load_scan: LoadScan) -> Iterator[_Scout | None]:
    """Yield a running scout, and kill its process afterwards. Yield None if one would not help or cannot start."""
    if not _is_worth_scouting(file):
        yield None
        return
    scout = None
    child_pid = None
    # This opens the file before the main pass does, which refuses one that was replaced since its metadata was read.
    with file.path.open("rb", buffering=0) as stream:
        start = _guess_start_of_node(stream)
        if start is not None:
            scout = _Scout(start)
            child_pid = fork_if_safe()
            if child_pid == 0:  # This is the child, which must never return into the parent's code.
                try:
                    scout.run(stream, load_scan)
                finally:
                    os._exit(0)
    if not child_pid:
        yield None
        return
    try:
        yield scout
    finally:
        os.kill(child_pid, signal.SIGKILL)
        os.waitpid(child_pid, 0)


def _is_worth_scouting(file: ManifestFile) -> bool:
    """Return True if the file is large and not compressed, forking is allowed, and there is a second core."""
    return can_use_second_core() and file.path.suffix != ".gz" and file.path.stat().st_size >= SMALLEST_BYTES


def _guess_start_of_node(stream: IO[bytes]) -> int | None:
    """Return an offset, soon after the head start, at which an entry seems to begin. Return None if none does."""
    file_size = os.fstat(stream.fileno()).st_size
    offset = stream.seek(int(file_size * _HEAD_START))
    comma = next(find_likely_commas(stream.read(BATCH_BYTES)), None)
    if comma is None:
        return None
    return offset + comma + 1
