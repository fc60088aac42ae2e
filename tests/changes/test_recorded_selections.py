"""`diff` beside the recorded answers of real engines. See tests/recorded."""

import pytest

from tests.recorded import engine_and_writer, recording, recordings, scenarios_by_suite
from tests.support.diffing import replayed

RECORDED = [
    pytest.param(suite, scenario, engines, id=f"{suite}-{scenario.name}-{engines}")
    for suite, scenarios in scenarios_by_suite().items()
    for scenario in scenarios
    for engines in scenario.engines
]


@pytest.mark.parametrize(("suite", "scenario", "engines"), RECORDED)
def test_the_selection_is_that_of_dbt(suite, scenario, engines):
    recorded = recording(suite, scenario.name, engines)
    assert scenario.is_recorded_in(recorded), f"the edits have changed: run `python -m tests.recorded {suite}`"
    outcome = replayed(suite, scenario.name, engines)
    assert (outcome.engine, outcome.compatible) == (engine_and_writer(engines)[0], True)
    assert {name: outcome.selected[name] for name in recorded.selected} == recorded.selected

    stops = recorded.selected["modified"] is None
    assert stops == any(finding.rule == "selection-aborts" for finding in outcome.findings)
    if stops:
        return
    for change in outcome.changes:
        assert change.selected == (change.unique_id in recorded.selected["modified"])
        if not change.selected:
            continue
        for reason in change.reasons:
            assert reason.selector is None or change.unique_id in outcome.selected[reason.selector]


def test_the_engines_took_nearly_every_generated_edit():
    refused = sum(len(recorded.refused) for recorded in recordings("sweep").values())
    assert refused < 0.03 * sum(
        len(scenario.case.after) * len(scenario.engines) for scenario in scenarios_by_suite()["sweep"]
    )
