"""The table of kept relations beside what real dbt did on each warehouse, as `tests.differential.warehouses` saw it."""

import hashlib
import json
import re
from collections import Counter

import pytest

from tests.support.projects import changed, commit_all, name_of, node, write_project_files
from tests.support.samples import ROOT

RECORDINGS = ROOT / "tests/recorded/warehouses"
# dbt-duckdb's merge as it was before 1.12, as far as the table looks at it.
OLDER_MERGE = {"dbt_duckdb.duckdb__get_merge_sql": "{% macro duckdb__get_merge_sql() %}insert by name{% endmacro %}"}
# Whether a run takes these depends on the values, or on a type that the SQL does not settle.
RETYPINGS = ("_to_text", "_to_int", "_to_bigint", "_to_digits", "_to_decimal", "_to_huge_bigint")


def make_node(case, name, side):
    config = case["config"] if side == "old" else case.get("new_config", case["config"])
    if case["kind"] == "seed":
        checksum = {"name": "sha256", "checksum": hashlib.sha256(case[side].strip().encode()).hexdigest()}
        return node(kind="seed", config=config, checksum=checksum, original_file_path=f"seeds/{name}.csv")
    unset = {"check_cols": None, "updated_at": None} if case["kind"] == "snapshot" else {}
    return node(case[side], case["kind"], config=unset | config)


def judge(recording):
    """Yield each case with what `diff` says of it: `breaks`, `unchecked`, `warns` or `fine`."""
    cases = {f"case{number}": case for number, case in enumerate(recording["cases"])}
    seeds = {name: case for name, case in cases.items() if case["kind"] == "seed"}
    yield from judge_together(recording, {name: case for name, case in cases.items() if name not in seeds})
    if not seeds:
        return
    # Only git shows a seed's old file.
    write_seeds(seeds, "old")
    commit_all()
    write_seeds(seeds, "new")
    yield from judge_together(recording, seeds, base="HEAD")


def write_seeds(cases, side):
    configs = {name: make_node(case, name, side)["config"] for name, case in cases.items()}
    files = {f"seeds/{name}.csv": case[side] for name, case in cases.items()}
    write_project_files(files | {"dbt_project.yml": json.dumps({"name": "shop", "seeds": {"shop": configs}})})


def judge_together(recording, cases, **options):
    old, new = ({name: make_node(case, name, side) for name, case in cases.items()} for side in ("old", "new"))
    if recording["versions"].get("dbt-duckdb", "").startswith("1.10"):
        old |= OLDER_MERGE
    outcome = changed(old, new, recording["adapter"], **options)
    warned = (finding for finding in outcome.findings if finding.rule in ("full-refresh-needed", "alter-needed"))
    answers = {name_of(path[1]): "warns" for finding in warned for path in finding.paths}
    answers |= {name_of(each.unique_id): "unchecked" for each in outcome.impact.unchecked}
    answers |= {name_of(each.unique_id): "breaks" for each in outcome.impact.broken}
    for name, case in cases.items():
        yield case, answers.get(name, "fine")


def list_right_answers(case):
    change = case["name"].rpartition("/")[2]
    fails = "fails" in (case["run"], case.get("fresh"), case.get("after_fresh"))
    if case["name"] == "seed/int_to_huge_bigint":  # A first build fails on it too, and values are not checked.
        return ("breaks", "unchecked", "fine")
    # A column that is only renamed in place still gets its own values, under the old name.
    if fails or (case["misplaced"] and change != "rename"):
        return ("breaks", "unchecked")
    is_stale = case.get("unwritten") or (case["keeps_old_rows"] and case["kind"] == "model" and change == "logic")
    if is_stale or case["misplaced"]:
        return ("warns", "unchecked")
    return ("fine", "warns", "unchecked")


@pytest.mark.parametrize("warehouse", sorted(file.stem for file in RECORDINGS.glob("*.json")))
def test_no_failing_run_is_called_fine_and_no_sound_one_a_break(warehouse):
    judged = list(judge(json.loads((RECORDINGS / f"{warehouse}.json").read_bytes())))
    assert {case["name"]: answer for case, answer in judged if answer not in list_right_answers(case)} == {}

    # Doubt alone would pass the check above.
    failing = Counter(
        answer
        for case, answer in judged
        if "breaks" in list_right_answers(case) and not case["name"].endswith(RETYPINGS)
    )
    assert failing["unchecked"] <= 8 < failing["breaks"]


def test_athenas_partition_columns_must_come_last_as_in_the_hive_tables_of_trino():
    recording = json.loads((RECORDINGS / "trino-hive.json").read_bytes())
    cases = [case for case in recording["cases"] if "partitioned_by" in case["name"]]
    for case in cases:
        for key in case.keys() & {"config", "new_config"}:
            written = case[key].pop("properties", {}).get("partitioned_by", "")
            case[key]["partitioned_by"] = re.findall(r"\w+(?=')", written) or None
    judged = list(judge(recording | {"adapter": "athena", "cases": cases}))
    assert len(judged) > 10
    assert [answer == "breaks" for _, answer in judged] == ["breaks" in list_right_answers(case) for case, _ in judged]
