"""Real engines: the verdicts that other tests assume, fresh generated cases, learning, and `--confirm-with`."""

import gzip
import json
from pathlib import Path

import pytest

from manifest_guard.engines.catalogue import EARLY_V2, V1_LINES
from manifest_guard.engines.learning.real_dbt import start_dbt
from manifest_guard.engines.schemas import SHIPPED
from scripts.real_dbt import executable
from tests.differential.loading import open_bench
from tests.engines.test_loading import VERDICTS, with_edit
from tests.engines.test_loading_released import ROWS, with_row
from tests.manifest.test_reading import BAD_FILES, LOOSE_VALUES, with_meta_text
from tests.support.samples import SALES, SAMPLES, edited

pytestmark = pytest.mark.live
QUICK = ["1.12", EARLY_V2]
ENGINES = [*QUICK, *(pytest.param(line, marks=pytest.mark.long) for line in V1_LINES[:-1])]


def loads(real, content):
    real.state.write_bytes(content)
    return real.find_refusals([None]) == [None]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_tables_of_verdicts_are_true(engine):
    with start_dbt(executable(engine)) as real:
        wrong = [
            edit for edit, names in VERDICTS if loads(real, with_edit(edit).read_bytes()) == (engine in names.split())
        ]
        assert wrong == []
        assert [says for says, (_, content) in BAD_FILES.items() if loads(real, content)] == []
        for name, (text, on_v1, on_v2) in LOOSE_VALUES.items() if engine != "1.7" else ():
            assert loads(real, with_meta_text(text).read_bytes()) == (on_v2 if engine == EARLY_V2 else on_v1), name
        if engine == EARLY_V2:
            assert [row for row in ROWS if loads(real, with_row(row).read_bytes()) == (engine in row.refusers)] == []


@pytest.mark.parametrize(("engine", "cases"), [("1.12", 300), (EARLY_V2, 60)])
def test_generated_faults(engine, cases):
    with open_bench(engine, QUICK) as bench:
        verdicts = {number: bench.verdicts(bench.generator.draw_case(number)) for number in range(cases)}
        wrong = [number for number, (refusal, loads) in verdicts.items() if loads != (refusal is None)]
        assert [str(bench.shrunk(bench.generator.draw_case(number))) for number in wrong] == []
    assert cases / 10 < sum(loads for _, loads in verdicts.values()) < cases * 0.9


@pytest.mark.long
def test_learning_gives_the_shipped_schema_and_touches_nothing_else(guard):
    options = ["--name=1.12", "-o", "learned.json", "--fail-on-difference"]
    run = guard("engines", "learn", "--dbt", executable("1.12"), *options)
    assert run.code == 0
    assert run.out.startswith("dbt 1.12.8 loads what 1.12 does.")
    assert Path("learned.json").read_bytes() == (SHIPPED / "1.12.json").read_bytes()
    assert list(Path().iterdir()) == [Path("learned.json")]


def confirmed(guard, engine, *arguments):
    run = guard("check", *arguments, "--confirm-with", executable(engine), "--format=json")
    findings = (each for manifest in run.json["manifests"] for each in manifest["findings"])
    return run.code, [(each["severity"], each["message"]) for each in findings if each["rule"].startswith("engine-")]


def test_confirming_a_manifest_and_its_state(guard):
    Path("packed.json.gz").write_bytes(gzip.compress((SAMPLES / "clean/manifest.json").read_bytes()))
    real = "the real dbt 2.0.0-alpha.4"
    assert confirmed(guard, EARLY_V2, "packed.json.gz", "--state", SAMPLES / "broken", "--engine=2.0.0a4") == (
        1,
        [("note", f"{real} loads it too"), ("note", f"{real} refuses it too")],
    )
    assert confirmed(guard, EARLY_V2, SAMPLES / "broken-1.12") == (1, [("error", f"{real} refuses it")])
    assert confirmed(guard, "1.12", SAMPLES / "clean") == (0, [("note", "the real dbt 1.12.8 loads it too")])


def test_a_disagreement_is_reported_without_the_value(guard):
    schema = json.loads((SHIPPED / "2.0.0a4.json").read_bytes())
    config = schema["definitions"]["model.config"]["properties"]
    config["grants"], config["unique_key"] = {}, {"type": "null"}
    Path("wrong.json").write_text(json.dumps(schema))
    assert [severity for severity, _ in confirmed(guard, EARLY_V2, SAMPLES / "clean", "--engine=wrong.json")[1]] == [
        "warning"
    ]
    path = edited("clean", (SALES, "config.grants", "hunter2"), (SALES, "config.unique_key", None))
    run = guard("check", path, "--engine=wrong.json", "--confirm-with", executable(EARLY_V2))
    assert run.code == 1
    assert "error[engine-disagrees]" in run.out
    assert "config.grants" in run.out
    assert "hunter2" not in run.out
