"""Starts the machine's own Chromium, for the browser tests, the page's benchmark and the README's picture."""

import os
import shutil
from contextlib import contextmanager

# Chrome is first, since on Ubuntu only that may start its sandbox.
_PROGRAMS = ("google-chrome", "chromium", "chromium-browser")
_NO_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def running_chromium():
    from playwright.sync_api import sync_playwright  # The quick tests collect this folder, and do not have it.

    path = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if path is None:
        raise RuntimeError(f"No browser is on PATH. Install one of these: {', '.join(_PROGRAMS)}.")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox cannot start for root.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_NO_NETWORK, chromium_sandbox=not is_root)
