"""Splits the Action's `args` into words as a shell does, expands nothing, and prints each word with a NUL after it."""

import os
import shlex
import sys


def split_words(args: str) -> list[str]:
    """Return the words of a command line. Raise ValueError if it ends inside a quote or an escape."""
    # A backslash before a line break only continues the line.
    lexer = shlex.shlex(args.replace("\\\n", " "), posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if os.name == "nt":  # There, a backslash is part of a path.
        lexer.escape = ""
    return list(lexer)


def main() -> None:
    """Print the words of the variable ARGS, or exit with 2 and an annotation if it cannot be split."""
    try:
        words = split_words(os.environ["ARGS"])
    except ValueError as error:
        problem = f"The input args cannot be split into words: {str(error).lower()}."
        print(f"::error title=manifest-guard::{problem} Quote it as you would in a shell.", file=sys.stderr)
        sys.exit(2)
    sys.stdout.buffer.write(b"".join(os.fsencode(word) + b"\0" for word in words))


if __name__ == "__main__":
    main()
