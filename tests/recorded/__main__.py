"""Record what real engines write and select for the scenarios that are new or have changed.

python -m tests.recorded [SUITE ...] [--again]
"""

import argparse
import copy
import json
from collections import defaultdict

from tests.differential.selection import Case, InvalidProject, open_bench
from tests.recorded import Recording, engine_and_writer, recordings, save, scenarios_by_suite
from tests.support.trimming import is_built_in, timeless, trimmed


def record(bench, scenario):
    places = list(dict.fromkeys(place for side in scenario.case for place, _ in side))
    kept = places
    try:
        state, local, target = bench.parsed(scenario.case)
    except InvalidProject:
        if not scenario.generated:
            raise
        kept = _parsable(bench, scenario.case, [], places)
        state, local, target = bench.parsed(_only(scenario.case, kept))
    manifests = _trimmed_together(state / "manifest.json", local / "target/manifest.json")
    selected = {selector: bench.listed(local, target, state, selector) for selector in scenario.selectors}
    return Recording(scenario.digest, [place for place in places if place not in kept], *manifests, selected)


def _only(case, places):
    return Case(*(tuple(edit for edit in side if edit[0] in places) for side in case))


def _parsable(bench, case, kept, doubted):
    """`kept`, with those of `doubted` that parse beside it. All of them together do not."""
    middle = len(doubted) // 2
    for half in (doubted[:middle], doubted[middle:]) if middle else ():
        try:
            bench.parsed(_only(case, kept + half))
            kept = kept + half
        except InvalidProject:
            kept = _parsable(bench, case, kept, half)
    return kept


def _trimmed_together(*paths):
    """A built-in macro that only one side reaches stays in both, or it would pass for added."""
    manifests = [json.loads(path.read_text(encoding="utf-8"), object_hook=timeless) for path in paths]
    reached = sorted({name for manifest in manifests for name in trimmed(copy.deepcopy(manifest))["macros"]})
    for manifest in manifests:
        whole = {name: macro["macro_sql"] for name, macro in manifest["macros"].items() if is_built_in(macro)}
        manifest["disabled"]["reached"] = [{"depends_on": {"macros": reached}}]
        del trimmed(manifest)["disabled"]["reached"]
        for name in whole.keys() & manifest["macros"]:  # v1 compares the space around a macro too
            macro = manifest["macros"][name]
            macro["macro_sql"] = whole[name].replace(whole[name].strip(), macro["macro_sql"])
        yield json.dumps(manifest, separators=(",", ":"))


def record_suite(suite, again):
    recorded, pending = {}, defaultdict(list)
    for scenario in scenarios_by_suite()[suite]:
        for engines in scenario.engines:
            known = recordings(suite).get((engines, scenario.name))
            if known and scenario.is_recorded_in(known) and not again:
                recorded[engines, scenario.name] = known
            else:
                pending[engines].append(scenario)
    try:
        for engines, scenarios in pending.items():
            with open_bench(*engine_and_writer(engines)) as bench:
                for scenario in scenarios:
                    made = recorded[engines, scenario.name] = record(bench, scenario)
                    left_out = "".join(f"\n  left out: {' / '.join(place)}" for place in made.refused)
                    print(f"{suite}: {scenario.name} on {engines}{left_out}", flush=True)
    finally:
        save(suite, recorded)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", help="modules of tests/recorded/suites (default: all)")
    parser.add_argument("--again", action="store_true", help="record the unchanged scenarios too")
    options = parser.parse_args()
    if unknown := set(options.suites) - scenarios_by_suite().keys():
        parser.error(f"there is no suite {', '.join(sorted(unknown))}")
    for suite in options.suites or scenarios_by_suite():
        record_suite(suite, options.again)


if __name__ == "__main__":
    main()
