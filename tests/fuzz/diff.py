"""Spoil real pairs of manifests and run `diff` with impact and a plan: `python -m tests.fuzz.diff --seconds 600`.

Each case follows from its number alone, so a failure names the seed that repeats it.
"""

import argparse
import io
import json
import random
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

from manifest_guard.cli import main as guard
from manifest_guard.report.formats import list_formats
from tests.recorded import recordings
from tests.support.samples import sample, write

_VALUES = [None, True, 0, -1.5, "", "x", "{{", "select", "a\nb\0", "*", [], [None], ["x"], [[]], [{}], {}, {"x": None}]
_OPTIONS = [[], ["--engine=2.0"], ["--engine=1.10"], ["--select=@state:modified", "--exclude=tag:x config.meta.a:b"]]
_SECTIONS = ("nodes",) * 8 + ("sources", "exposures", "unit_tests", "macros", "semantic_models", "groups", "disabled")


@cache
def pairs():
    own = [(json.dumps(sample("clean")), json.dumps(sample(name))) for name in ("changed", "renamed", "v2")]
    recorded = (each for suite in ("causes", "contracts", "noise") for each in recordings(suite).values())
    return [*own * 20, *((each.state, each.local) for each in recorded)]


def spoil(manifests, chance):
    """Replace or remove one value, at the same place in each manifest that has it."""
    route = [chance.choice(_SECTIONS)]
    while len(route) < 3 or chance.random() < 0.6:
        value = _at(manifests[0], route)
        if not value or not isinstance(value, dict | list):
            break
        route.append(chance.choice(list(value) if isinstance(value, dict) else range(len(value))))
    if len(route) == 1:
        return
    replacement = json.dumps(chance.choice([*_VALUES, *manifests[0]["nodes"]][: len(_VALUES) + 3]))
    removes = chance.random() < 0.15
    for manifest in manifests:
        holder = _at(manifest, route[:-1])
        if _at(manifest, route) is ...:
            continue
        if removes:
            del holder[route[-1]]
        else:
            holder[route[-1]] = json.loads(replacement)


def _at(value, route):
    try:
        for step in route:
            value = value[step] if isinstance(value, dict | list) else ...
    except (LookupError, TypeError):
        return ...
    return value


def fuzz_diff(seed, folder):
    """Whether there was a plan. Any exit but 0 or 1, or any exception, is a failure."""
    chance = random.Random(seed)
    state, local = map(json.loads, chance.choice(pairs()))
    for _ in range(chance.randint(1, 12)):
        spoil(chance.choice([[local], [local], [local], [local, state]]), chance)
    reports = [f"--report={name}={folder / name}" for name in list_formats("diff") if name not in ("json", "github")]
    paths = write(local, folder / "local.json"), write(state, folder / "state/manifest.json")
    arguments = ["diff", paths[0], "--state", paths[1], "--skip-unaffected", "--format=json", *chance.choice(_OPTIONS)]
    arguments += chance.choice([[], ["--consumer", paths[0]], reports[:2], ["--detail", *reports]])
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            guard(list(map(str, arguments)))
        except SystemExit as stop:
            assert stop.code in (0, 1), (seed, err.getvalue())
    document = json.loads(out.getvalue())
    if plan := document["plan"]:
        assert set(document["selection"]) <= {*plan["build"], *plan["skipped"]}, seed
        assert all(word and "\n" not in word for word in plan["args"]), seed
    return bool(plan)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    end, seed, planned = time.monotonic() + options.seconds, options.seed, 0
    with tempfile.TemporaryDirectory() as folder:
        try:
            while time.monotonic() < end:
                planned += fuzz_diff(seed, Path(folder))
                seed += 1
        finally:
            print(f"{seed - options.seed:,} cases passed, {planned:,} of them with a plan; the next seed is {seed}")


if __name__ == "__main__":
    main()
