"""Make the shipped schemas again: `python -m scripts.remake_schemas [--check] [ENGINE...]`.

Learning starts from the shipped schema, so after a change to the learner run this until nothing changes.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from manifest_guard.engines.catalogue import EARLY_V2, RELEASED_V2, V1_LINES
from manifest_guard.engines.released_v2 import build_released_schema
from manifest_guard.engines.schemas import SHIPPED, read_schema
from scripts.real_dbt import executable


def make_schema(engine):
    """Return the bytes of an engine's schema file. Released v2's is derived, and the others are learned."""
    if engine == RELEASED_V2:
        return build_released_schema(read_schema(SHIPPED / f"{EARLY_V2}.json")).encode()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "schema.json"
        learn = ["engines", "learn", "--dbt", executable(engine), "--name", engine, "-o", file]
        subprocess.run([sys.executable, "-m", "manifest_guard", *learn], check=True)
        return file.read_bytes()


def main():
    """Make each schema that was asked for, and write those that changed. With `--check`, only report them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=[*V1_LINES, EARLY_V2, RELEASED_V2])
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a byte would change")
    options = parser.parse_args()
    changed = []
    for engine in options.engines:
        shipped = SHIPPED / f"{engine}.json"
        content = make_schema(engine)
        if content != shipped.read_bytes():
            changed.append(engine)
            if not options.check:
                shipped.write_bytes(content)
    if not changed:
        print("Every schema is the same, byte for byte.")
        return
    print(f"Changed: {', '.join(changed)}")
    if options.check:
        sys.exit(1)


if __name__ == "__main__":
    main()
