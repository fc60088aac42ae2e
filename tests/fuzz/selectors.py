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
    *("fqn", "tag", "path", "file", "source", "config", "config.meta.a", "state", "selector", "version", "package"),
    *("test_type", "test_name", "resource_type", "exposure", "column", "group", "access", "result", "FQN", "nope"),
]
BITS = [
    *("+", "@", ",", " ", ":", ".", "*", "**", "?", "[", "]", "!", "-", "/", "..", "\\", "\0", "\n", "\ud800", "²"),
    *("0", "1", "٣", "9" * 30, "a", "b", "shop", "models", "modified", "model", "none", "v1", ".sql", "a" * 300),
]
KEYS = [
    *("union", "intersection", "exclude", "method", "value", "parents", "children", "parents_depth", "children_depth"),
    *("childrens_parents", "indirect_selection", "tag", "selector", 1, None),
]


@cache
def graph(engine):
    project = Synthetic()
    top = project.add("model", "a", ["b"], [project.add("source", "a.b")])
    project.add("test", "b", parents=[top, project.add("model", "a b", parents=[top, "model.shop.gone"], version=1)])
    project.entry(project.add("model", "broken")).update(fqn=[], name=1, config=[], version=[], original_file_path=0)
    project.add("model", "loop", parents=["model.shop.loop"], package="kit")
    return project.graph(engine)


def term(chance):
    method = f"{chance.choice(METHODS)}:" if chance.random() < 0.6 else ""
    value = "".join(chance.choices(BITS, k=chance.randint(0, 4))) if chance.random() < 0.7 else chance.choice("ab*")
    return chance.choice(["", "", "+", "@", "2+"]) + method + value + chance.choice(["", "", "+", "+1"])


def definition(chance, level=0):
    kind = chance.random()
    if kind < 0.3 or level > 3:
        return chance.choice([term(chance), term(chance), None, True, 0, -1, 1.5, "a", *INDIRECT_MODES])
    parts = [definition(chance, level + 1) for _ in range(chance.randint(0, 3))]
    if kind < 0.4:
        return [*parts, parts] if chance.random() < 0.9 else looped(parts)
    written = {chance.choice(KEYS[:3]): parts}
    if kind < 0.7:
        written = {"method": chance.choice(METHODS), "value": chance.choice(["a", "b", "*", term(chance), 1])}
    return written | {key: definition(chance, level + 2) for key in chance.sample(KEYS, chance.choice([0, 0, 1, 2]))}


def looped(parts):
    parts += [{"union": parts}] * 2
    return parts


def run_case(seed):
    """Whether the selection was answered. Anything but a GuardError is a fault."""
    chance = random.Random(seed)
    nodes = graph(chance.choice(ENGINES))
    select, exclude = ([term(chance) for _ in range(chance.randint(0, 2))] for _ in range(2))
    selector = chance.choice([None, None, "a"])
    arguments = Arguments([] if selector else select, exclude, selector, chance.choice([None, *INDIRECT_MODES]))
    selectors = {name: definition(chance) for name in "ab"}
    try:
        selected = Evaluation(nodes, arguments, SelectionContext({"modified": ["model.shop.a"]}, selectors)).selected
    except GuardError:
        return False
    assert selected <= nodes.nodes.keys()
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    end, answered = time.monotonic() + options.seconds, 0
    for seed in itertools.count(options.seed):
        start = time.process_time()
        try:
            answered += run_case(seed)
            assert time.process_time() - start < 2, "too slow"
        except Exception:
            print(f"seed {seed} fails")
            raise
        if time.monotonic() > end:
            print(f"{seed - options.seed + 1:,} cases, {answered:,} answered and the rest refused: no fault")
            return


if __name__ == "__main__":
    main()
