class GuardError(Exception):
    """The tool could not do its job: bad usage, a missing file, a limit passed. The command line exits with 2."""
