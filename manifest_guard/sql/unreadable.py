class UnreadableError(Exception):
    """Code that cannot be understood. The message says why, and quotes none of it."""
