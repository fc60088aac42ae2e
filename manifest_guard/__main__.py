"""Runs the command line for `python -m manifest_guard`."""

from manifest_guard.cli import main

main()
