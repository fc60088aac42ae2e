"""A second core that runs ahead through a large manifest, and vouches for the entries that every engine loads.

The main pass never waits for it and finds every fault itself, so a scout that lags or dies only saves less.
"""

import mmap
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from manifest_guard.commands import may_fork
from manifest_guard.manifest.entry import GRAPH_SECTIONS
from manifest_guard.manifest.reading import Batch, ManifestFile
from manifest_guard.manifest.reading.stream import BATCH_BYTES, find_likely_commas, read_batches
from manifest_guard.rules.loading.scan import LoadScan

SMALLEST_BYTES = 6 << 20  # below this, starting it costs what it saves
_HEAD_START = 0.25  # of the file; with less, the main pass overtakes it
_OPENING = b'{"nodes": {'
_SECTIONS = {*GRAPH_SECTIONS, "macros", "docs", "groups", "selectors", "disabled", "parent_map", "child_map"}


def read_judged_batches(loading: LoadScan, file: ManifestFile) -> Iterator[Batch]:
    """The file's batches. `loading` judges each one that no scout has vouched for."""
    with _scouting(file, loading) as scout:
        for batch in file.batches(scout.vouches if scout else None):
            if scout and scout.has_vouched_for(batch):
                loading.pass_over(batch)
            else:
                loading.feed(batch)
            yield batch


class _Scout:
    def __init__(self, start: int) -> None:
        self._start = start
        self._starts_in_nodes = False
        self._reached = memoryview(mmap.mmap(-1, 8)).cast("Q")  # shared across the fork

    def vouches(self, start: int, end: int) -> bool:
        return self._starts_in_nodes and self._start <= start and end <= self._reached[0]

    def has_vouched_for(self, batch: Batch) -> bool:
        """To be asked of every batch in turn: the scout only guessed that it starts among the nodes."""
        start, end = batch.span
        if start < self._start <= end + 1:
            self._starts_in_nodes = batch.section == "nodes"
        return not batch.quirks and self.vouches(start, end)

    def run(self, stream: IO[bytes], loading: LoadScan) -> None:
        stream.seek(self._start)
        opening = iter([_OPENING])
        for batch in read_batches(lambda size: next(opening, None) or stream.read(size)):
            loading.feed(batch)
            # Under another name, a wrong guess of where to start could pass an entry off as a section.
            if batch.section not in _SECTIONS or batch.quirks or loading.has_refused:
                return
            self._reached[0] = max(self._reached[0], self._start - len(_OPENING) + batch.span[1])


@contextmanager
def _scouting(file: ManifestFile, loading: LoadScan) -> Iterator[_Scout | None]:
    if not _is_worth_it(file):
        yield None
        return
    # Opened before the main pass does, which refuses a file that has been replaced since its metadata was read.
    with file.path.open("rb", buffering=0) as stream:
        offset = stream.seek(int(os.fstat(stream.fileno()).st_size * _HEAD_START))
        comma = next(find_likely_commas(stream.read(BATCH_BYTES)), None)
        scout = _Scout(offset + (comma or 0) + 1)
        child = _fork() if comma else None
        if child == 0:
            try:
                scout.run(stream, loading)
            finally:
                os._exit(0)
    try:
        yield scout if child else None
    finally:
        if child:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _is_worth_it(file: ManifestFile) -> bool:
    if not may_fork.get() or sys.platform != "linux" or file.path.suffix == ".gz":
        return False
    return file.path.stat().st_size >= SMALLEST_BYTES and len(os.sched_getaffinity(0)) > 1


def _fork() -> int | None:
    if threading.active_count() > 1:  # as an object store's driver leaves; their locks would be copied
        return None
    if signal.getsignal(signal.SIGCHLD) is signal.SIG_IGN:  # The system would reap it, and could reuse its id.
        return None
    try:
        return os.fork()
    except OSError:
        return None
