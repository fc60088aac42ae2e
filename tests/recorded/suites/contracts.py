"""Each edit to a contract, made both to `bills` and to `crew`. Only `crew` has versions, at which dbt may stop."""

from tests.differential.selection import Case
from tests.differential.selection_project import DELETE, PROPERTIES
from tests.recorded import V1, V2, Scenario

BILLS, CREW = ((PROPERTIES, "models", name) for name in ("bills", "crew"))


def both(place, value):
    return tuple(((*model, *place.split()), value) for model in (BILLS, CREW))


def edit(name, place, value, *others):
    return Scenario(name, Case(after=both(place, value)), (V1, V2, *others))


DELETED = (
    (("models/mart/bills.sql",), DELETE),
    (("models/mart/crew_v2.sql",), DELETE),
    ((*CREW, "versions"), [{"v": 1}]),
)
DISABLED = (((*BILLS, "config", "enabled"), False), (("models/mart/crew_v2.sql", "config", "enabled"), False))
EDITS = [
    edit("column-removed", "columns label", DELETE, "1.7"),
    edit("column-added", "columns extra", {"data_type": "date"}),
    edit("retyped", "columns label data_type", "text"),
    edit("resized", "columns label data_type", "varchar(20)", "1.10", "1.11"),
    edit("type-in-capitals", "columns label data_type", "VARCHAR(10)"),
    edit("column-constraint-removed", "columns id constraints", []),
    edit("column-constraint-added", "columns id constraints", [{"type": "not_null"}, {"type": "unique"}]),
    edit("column-constraint-named", "columns id constraints", [{"type": "not_null", "name": "n"}]),
    edit("constraint-removed", "constraints", []),
    edit("constraint-silenced", "constraints", [{"type": "primary_key", "columns": ["id"], "warn_unenforced": False}]),
    edit("not-enforced", "config contract", {"enforced": False}),
    edit("types-not-aliased", "config contract", {"enforced": True, "alias_types": False}),
    edit("contract-removed", "config contract", DELETE),
    edit("now-a-view", "config materialized", "view"),
    Scenario("now-enforced", Case(before=both("config contract", DELETE))),
    Scenario("unversioned-contract-removed", Case(after=both("config contract", DELETE)[:1])),
    Scenario("deleted", Case(after=DELETED), (V1, V2, "1.8", "1.9")),
    Scenario("disabled", Case(after=DISABLED)),
    Scenario("deleted-when-deprecated", Case(shared=both("deprecation_date", "2001-01-01"), after=DELETED)),
    Scenario("deleted-before-deprecated", Case(shared=both("deprecation_date", "2999-01-01"), after=DELETED), (V1,)),
]
SCENARIOS = [scenario._replace(selectors=("modified", "modified.contract")) for scenario in EDITS]
