"""Random edits on both sides, for the older lines and for a state that another engine wrote."""

from tests.differential.selection import random_case
from tests.recorded import V1, V2, Scenario, engine_and_writer

ENGINES = ("1.7", "1.8", "1.9", "1.10", "1.11", f"{V1}-from-{V2}", f"{V2}-from-{V1}", "1.12-from-1.10")
SCENARIOS = [
    Scenario("random", random_case(engines, engine_and_writer(engines)), (engines,), generated=True)
    for engines in ENGINES
]
