"""Fuzz the selection language: `python -m tests.fuzz.selectors --seconds 600 [--seed N]`.

Each case follows from its number alone, so a failure names the seed that repeats it.
"""

import argparse
import itertools
import random
import time
from functools import cache

from manifest_guard.engines.selectors import INDIRECT_MODES
from manifest_guard.errors import GuardError
from manifest_guard.selection.evaluation import Evaluation, SelectionContext
from manifest_guard.selection.syntax import Arguments
from tests.support.synthetic_graphs import Synthetic

ENGINES = ("1.7", "1.8", "1.11", "1.12", "2.0.0a4", "2.0")
METHODS = [
    "fqn", "tag", "path", "file", "source", "config", "config.meta.a", "state", "selector", "version", "package",
    "test_type", "test_name", "resource_type", "exposure", "column", "group", "access", "result", "FQN", "nope",
]  # fmt: skip
VALUE_PIECES = [
    "+", "@", ",", " ", ":", ".", "*", "**", "?", "[", "]", "!", "-", "/", "..", "\\", "\0", "\n", "\ud800", "²",
    "0", "1", "٣", "9" * 30, "a", "b", "shop", "models", "modified", "model", "none", "v1", ".sql", "a" * 300,
]  # fmt: skip
GROUP_KEYS = ["union", "intersection", "exclude"]
DEFINITION_KEYS = [
    *GROUP_KEYS, "method", "value", "parents", "children", "parents_depth", "children_depth", "childrens_parents",
    "indirect_selection", "tag", "selector", 1, None,
]  # fmt: skip
SLOWEST_SECONDS = 2


@cache
def make_graph(engine):
    """Return a small project with awkward names, a missing parent, a malformed entry and a cycle."""
    project = Synthetic()
    top = project.add("model", "a", ["b"], [project.add("source", "a.b")])
    project.add("test", "b", parents=[top, project.add("model", "a b", parents=[top, "model.shop.gone"], version=1)])
    project.entry(project.add("model", "broken")).update(fqn=[], name=1, config=[], version=[], original_file_path=0)
    project.add("model", "loop", parents=["model.shop.loop"], package="kit")
    return project.graph(engine)


def make_term(rng):
    """Return a random term, which is often malformed."""
    method = ""
    if rng.random() < 0.6:
        method = f"{rng.choice(METHODS)}:"
    if rng.random() < 0.7:
        value = "".join(rng.choices(VALUE_PIECES, k=rng.randint(0, 4)))
    else:
        value = rng.choice("ab*")
    return rng.choice(["", "", "+", "@", "2+"]) + method + value + rng.choice(["", "", "+", "+1"])


def make_definition(rng, level=0):
    """Return a random definition of a selector: a scalar, a list, a method or a group, at times with stray keys."""
    kind = rng.random()
    if kind < 0.3 or level > 3:
        return rng.choice([make_term(rng), make_term(rng), None, True, 0, -1, 1.5, "a", *INDIRECT_MODES])
    parts = [make_definition(rng, level + 1) for _ in range(rng.randint(0, 3))]
    if kind < 0.4:
        if rng.random() < 0.9:
            return [*parts, parts]
        parts += [{"union": parts}] * 2  # The list holds itself, as YAML's anchors allow.
        return parts
    written = {rng.choice(GROUP_KEYS): parts}
    if kind < 0.7:
        written = {"method": rng.choice(METHODS), "value": rng.choice(["a", "b", "*", make_term(rng), 1])}
    stray_keys = rng.sample(DEFINITION_KEYS, rng.choice([0, 0, 1, 2]))
    return written | {key: make_definition(rng, level + 2) for key in stray_keys}


def run_case(seed):
    """Return True if the seed's selection was answered, and False if it was refused. Any other error is a fault."""
    rng = random.Random(seed)
    graph = make_graph(rng.choice(ENGINES))
    select = [make_term(rng) for _ in range(rng.randint(0, 2))]
    exclude = [make_term(rng) for _ in range(rng.randint(0, 2))]
    selector = rng.choice([None, None, "a"])
    if selector:
        select = []
    arguments = Arguments(select, exclude, selector, indirect_selection=rng.choice([None, *INDIRECT_MODES]))
    context = SelectionContext({"modified": ["model.shop.a"]}, {name: make_definition(rng) for name in "ab"})
    try:
        selected = Evaluation(graph, arguments, context).selected
    except GuardError:
        return False
    assert selected <= graph.nodes.keys()
    return True


def main():
    """Run one seed after another, until the time is up or one fails."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    answered = 0
    for seed in itertools.count(options.seed):
        start = time.process_time()
        try:
            answered += run_case(seed)
            assert time.process_time() - start < SLOWEST_SECONDS, "too slow"
        except Exception:
            print(f"seed {seed} fails")
            raise
        if time.monotonic() > deadline:
            print(f"{seed - options.seed + 1:,} cases, {answered:,} answered and the rest refused: no fault")
            return


if __name__ == "__main__":
    main()
