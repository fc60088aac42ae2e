"""A join that leaves a unique key gives a warning, and never a break."""

from tests.support.projects import cases, changed, generic, having, node, said
from tests.support.sql_cases import sides_of

CLINICS = "select 1 as id, 'a' as region, 2 as year, 'x' as code"
PARENTS = {
    "clinics": CLINICS,
    "bookings": "select 1 as id, 1 as clinic_id, 'a' as region, 2 as year",
    "one_id": generic("unique", "clinics", "id"),
    "one_code": generic("unique", "clinics", "code"),
}
COMBINED = generic(
    "dbt_utils.unique_combination_of_columns", "clinics", None, combination_of_columns=["region", "year"]
)
JOIN = "select b.id from @bookings b left join"
MOVED = "on <<b.clinic_id = c.id|b.region = c.region>>"


def compare(sql, nodes=None, **options):
    old, new = sides_of(sql)
    return changed(PARENTS | (nodes or {}) | {"m": old}, {"m": new}, **options)


@cases(
    ("sql", "new_key"),
    {
        "it moves to another column": (f"{JOIN} @clinics c {MOVED}", "region"),
        "through an import CTE": (f"with c as (select * from @clinics) {JOIN} c {MOVED}", "region"),
        "through a CTE that renames": (
            f"with c as (select id as k, region from @clinics where year > 1) {JOIN} c on b.id = c.<<k|region>>",
            "region",
        ),
        "with using": (f"{JOIN} @clinics c using (<<id|region>>)", "region"),
        "it gains an or": (f"{JOIN} @clinics c on b.clinic_id = c.id<<| or b.region = c.region>>", "no plain column"),
        "the key was the earlier table's": (f"select b.id from @clinics c join @bookings b {MOVED}", "region"),
        "the condition is in where": ("select b.id from @bookings b, @clinics c where b.id = c.<<id|year>>", "year"),
    },
)
def test_a_join_leaves_its_unique_key(sql, new_key):
    [message] = said(compare(sql), "join-may-fan-out")
    assert f"matches clinics on {new_key}, and no longer on the unique key id" in message


@cases(
    "sql",
    {
        "it moves to another unique key": f"{JOIN} @clinics c on b.id = c.<<id|code>>",
        "it gains a condition": f"{JOIN} @clinics c on b.clinic_id = c.id<<| and b.region = c.region>>",
        "its key is cast": f"{JOIN} @clinics c on b.clinic_id = <<c.id|c.id::int>>",
        "it never had one": f"{JOIN} @clinics c on b.region = c.<<region|year>>",
        "its CTE drops repeats": f"with c as (select <<*|distinct region>> from @clinics) {JOIN} c {MOVED}",
        "its CTE numbers the rows": (
            f"with c as (select *, rank() over (partition by region) as n from @clinics) {JOIN} c {MOVED} and n = 1"
        ),
        "it only filters": f"select b.id from @bookings b semi join @clinics c {MOVED}",
    },
)
def test_a_join_is_as_safe_as_it_was(sql):
    assert said(compare(sql), "join-may-fan-out") == []


@cases(
    "nodes",
    {
        "a test of a combination": {"both": COMBINED},
        "a primary key": {
            "clinics": having(node(CLINICS), constraints=[{"type": "primary_key", "columns": ["region", "year"]}])
        },
    },
)
def test_a_join_loses_part_of_its_key(nodes):
    sql = f"{JOIN} @clinics c on b.region = c.region<< and b.year = c.year|{{}}>>"
    [message] = said(compare(sql.format(""), nodes), "join-may-fan-out")
    assert "on region, and no longer on the unique key (region, year)" in message
    assert said(compare(sql.format(" and c.year = 2"), nodes), "join-may-fan-out") == []


def test_the_warning_has_a_line_and_passes_the_gate():
    outcome = compare(f"{JOIN} @clinics c\n{MOVED}", fail_on="breaking")
    [finding] = [finding for finding in outcome.findings if finding.rule == "join-may-fan-out"]
    assert (finding.severity, finding.source.line, outcome.verdict) == ("warning", 2, "changes")
