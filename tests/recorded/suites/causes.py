"""A few edits at a time, each to a node of its own, so that a test can say what `diff` should make of every one."""

from tests.differential.selection import COMPARE_UNRENDERED, OTHER_TARGET, Case
from tests.differential.selection_edits import BY_TARGET
from tests.differential.selection_project import DELETE, PROJECT, PROPERTIES, code, macro
from tests.recorded import V1, V2, Scenario

OLDER = ("1.7", "1.8", "1.9", "1.10", "1.11")
ACROSS = (f"{V1}-from-{V2}", f"{V2}-from-{V1}", "1.12-from-1.10", "1.12-from-1.7")


def prop(place, value):
    return (PROPERTIES, *place.split()), value


def described(text):
    nodes = ("models trips", "models tides", "seeds ports", "snapshots moorings")
    return tuple(prop(f"{node} {field}", text) for node in nodes for field in ("description", "columns id description"))


MACROS = (
    (("macros/rounded.sql",), macro("rounded(x)", "floor({{ x }})")),
    (("macros/knots_default.sql",), macro("default__knots()", "13")),
    (("macros/audit.sql",), macro("audit()", "select 2")),
    (("macros/spare.sql",), macro("spare()", "1")),
)
HOOKED = ((("models/leaf/tides.sql", "config", "post-hook"), "{{ audit() }}"),)
EDITS = (
    (("models/leaf/extra.sql",), code("select * from {{ ref('log') }}")),
    (("models/leaf/roster.sql",), DELETE),
    (("models/leaf/tides.sql", "suffix"), "\n-- more"),
    (("models/mart/log.sql", "config", "unique_key"), "id"),
    (("seeds/boats.csv", "suffix"), "\n2,tern"),
    (("tests/has_port.sql", "suffix"), " where false"),
    prop("models bills config meta", {"team": "a"}),
    prop("sources sea tables buoys identifier", "floats"),
    prop("exposures board url", "https://example.com"),
)
FOLLOWS_TARGET = (
    (("models/leaf/tides.sql", "config", "schema"), BY_TARGET),
    (("models/mart/speeds.sql", "config", "materialized"), "{{ 'table' if target.name == 'prod' else 'view' }}"),
    prop("models roster config alias", BY_TARGET),
    prop("sources sea schema", BY_TARGET),
)
PERSISTED = (
    prop("models trips config persist_docs", {"relation": True}),
    prop("models tides config persist_docs", {"columns": True}),
    prop("seeds ports config persist_docs", {"relation": True, "columns": True}),
)
# What the lines of v1 compare differently from each other.
BY_LINE = (
    (("tests/has_port.sql", "config", "sql_header"), "select 1;"),
    prop("semantic_models sailings measures sailed description", "Words."),
    prop("saved_queries daily label", "One"),
    prop("sources sea schema", "{{ 'sea' }}"),
    ((PROJECT, "models", "ferry", "leaf", "+tags"), ["a"]),
)
FLAG_ON, FLAG_OFF = ((COMPARE_UNRENDERED, True),), ((COMPARE_UNRENDERED, False),)

SCENARIOS = [
    Scenario("unchanged", Case(), (V1, V2, *OLDER, *ACROSS)),
    Scenario("edits", Case(after=EDITS), (V1, V2, "1.7", "1.9", *ACROSS)),
    Scenario("edits-on-another-target", Case(after=(*EDITS, OTHER_TARGET))),
    Scenario("macros", Case(shared=HOOKED, after=MACROS), (V1, V2, "1.7")),
    Scenario("another-target", Case(shared=FOLLOWS_TARGET, after=(OTHER_TARGET,)), (V1, V2, "1.8", "1.10")),
    Scenario("flag-on", Case(shared=FOLLOWS_TARGET + FLAG_ON, after=(OTHER_TARGET,)), ("1.9", "1.11")),
    Scenario("flag-off", Case(shared=FOLLOWS_TARGET + FLAG_OFF, after=(OTHER_TARGET,)), (V1,)),
    Scenario("config-reread", Case(shared=FOLLOWS_TARGET + FLAG_ON), ("1.12-from-1.11", "1.10-from-1.9")),
    Scenario("descriptions", Case(PERSISTED, described("Words."), described("Other words."))),
    Scenario("descriptions-respaced", Case(PERSISTED, described("It's so."), described("It\u2019s  so.\n"))),
    Scenario("by-line", Case(after=BY_LINE), (V1, *OLDER)),
]
