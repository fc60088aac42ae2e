"""Sizes past which input is refused, so that time and memory stay bounded."""

MAX_FILE_BYTES = 4 * 1024**3  # on disk, and again once unpacked
MAX_ENTRY_BYTES = 64 * 1024**2
MAX_DEPTH = 950  # about where dbt v1 runs out of Python stack; the root counts as 1
V2_MAX_DEPTH = 127
