"""Splits the Action's `args` into words as a shell does, expands nothing, and prints each word with a NUL after it."""

import os
import shlex
import sys


def words_of(args: str) -> list[str]:
    # A backslash before a line break only continues the line.
    lexer = shlex.shlex(args.replace("\\\n", " "), posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if os.name == "nt":  # There, a backslash is part of a path.
        lexer.escape = ""
    return list(lexer)


def main() -> None:
    try:
        words = words_of(os.environ["ARGS"])
    except ValueError as error:
        problem = f"The input args cannot be split into words: {str(error).lower()}."
        print(f"::error title=manifest-guard::{problem} Quote it as you would in a shell.", file=sys.stderr)
        sys.exit(2)
    sys.stdout.buffer.write(b"".join(os.fsencode(word) + b"\0" for word in words))


if __name__ == "__main__":
    main()
