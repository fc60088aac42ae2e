"""Scenarios for `diff`, with the reports that they are expected to give."""
