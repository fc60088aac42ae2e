"""Every value of every knob in selection_edits.py, packed so that the edits of one case seldom meet in a node."""

from collections import Counter

from tests.differential.selection import Case
from tests.differential.selection_edits import knobs
from tests.differential.selection_project import PROJECT, PROPERTIES
from tests.recorded import V1, Scenario

CASES = 56
TESTS = ("landed a", "landed b", "speeds a", "speeds b", "has_port")
# The nodes that an edit reaches, where its place does not name them.
REACH = {
    "stage": ("landed", "priced", "landed a", "landed b"),
    "leaf": ("tides", "roster", "forecast"),
    "seeds": ("boats", "ports"),
    "snapshots": ("moorings",),
    "tests": TESTS,
    "+persist_docs": ("tides", "roster", "log", "trips", "bills", "landed", "speeds", *TESTS[:4]),
    "rounded": ("priced", "has_port"),
    "knots_default": ("speeds", "speeds a", "speeds b"),
    "knots_duckdb": ("speeds", "speeds a", "speeds b"),
    "afloat": ("speeds a",),
    "unique": ("landed a",),
}


def reach(place):
    if place[0] == PROJECT:
        name = place[3] if place[1] == "models" else place[1]
    elif place[0] == PROPERTIES:
        name = f"{place[2]} {place[6]}" if "tests" in place else place[2]
    else:
        name = place[0].rpartition("/")[2].partition(".")[0]
    return REACH.get(name, (name,))


def may_stop_dbt(place):
    """When dbt stops, it answers for no other edit. The suite `contracts` has these, one at a time."""
    of_crew = "crew" in place and place[-1] not in ("description", "deprecation_date", "latest_version")
    return of_crew or place[-1] == "contract" or "crew_v2" in place[0]


def steps():
    """Each value in the local project, against the knob's previous value in the state."""
    unique = {place: values for group in knobs(V1) for place, values in group}
    for place, values in unique.items():
        for position, value in enumerate(values) if not may_stop_dbt(place) else ():
            yield place, [(place, earlier) for earlier in values[:position][-1:]], [(place, value)]


def packed():
    cases = [([], [], Counter()) for _ in range(CASES)]
    for place, before, after in sorted(steps(), key=lambda step: -len(reach(step[0]))):
        nodes = reach(place)
        # One setting in two places would hide one of them.
        marks = [*nodes, *[(node, place[-1].lstrip("+")) for node in nodes] * 5]
        befores, afters, load = min(cases, key=lambda case: (sum(case[2][mark] for mark in marks), len(case[1])))
        befores += before
        afters += after
        load.update(marks)
    return [Case((), tuple(before), tuple(after)) for before, after, _ in cases]


SCENARIOS = [Scenario(f"{number:02}", case, generated=True) for number, case in enumerate(packed())]
