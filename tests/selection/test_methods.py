"""Each method selects by one property of a node, and some read it differently on each engine."""

import pytest

from tests.support.projects import changed, node
from tests.support.selection_cases import V1, V2, Job, jobs, listed, outcome_of, short_name

DATA_TESTS = "one_each linked same_total all_seen"


@jobs(
    Job(
        "latest is the declared one, not the highest",
        "version:latest",
        "crew.v10 team.v1 menu.vb",
        v2="crew.v10 team.v1",
    ),
    Job("9 is older than 10", "version:old,crew", "crew.v2 crew.v9"),
    Job("only 11 is later than 10", "version:prerelease,crew", "crew.v11"),
    Job("a is older than b", "version:old,menu", "menu.va", on=V1),
    Job("c is later than b", "version:prerelease,menu", "menu.vc", on=V1),
    Job("none holds only models", "version:none,+orders", "orders stg_orders"),
    Job("none goes by the file's ending on v2", "version:none,old", "", v2="crew.v9 crew.v10 crew.v11"),
    Job("another word is refused", "version:9", "refused: dbt takes latest, prerelease, old, none"),
    mode="empty",
)
def test_a_version(job):
    assert listed(job) == job.expected


@jobs(
    Job("a tag is a whole word", "tag:night", "stg_people"),
    Job("a tag is any of a node's, also a source's", "tag:pii", "stg_people raw.orders"),
    Job("a tag is matched by its case", "tag:PII", ""),
    Job("a package", "package:kit", "tool gear"),
    Job("a package with a wildcard", "package:k*", "tool gear"),
    Job(
        "this is the project", "package:this,marts,resource_type:model", "orders people revenue", on="1.8 1.12 2.0.0a4"
    ),
    Job("this is only a name", "package:this", "", on="1.7"),
    Job(
        "a group holds its models' tests only on v2",
        "group:finance",
        "orders revenue",
        v2="orders revenue one_each linked",
    ),
    Job("a group with a wildcard", "group:fin*", "orders revenue", on="1.8 1.12"),
    Job("a group takes no wildcard", "group:fin*", "", on="1.7 2.0.0a4"),
    Job("a group without a wildcard", "group:finance", "orders revenue", on="1.7"),
    Job("public access", "access:public", "orders"),
    Job("private access", "access:private", "gear"),
    Job("protected access is a model's default", "access:protected,+people", "people stg_people"),
    mode="empty",
)
def test_a_tag_a_package_a_group_or_an_access(job):
    assert listed(job) == job.expected


@jobs(
    *[
        Job(kind, f"resource_type:{kind}", names)
        for kind, names in (
            ("seed", "rates"),
            ("snapshot", "history"),
            ("test", DATA_TESTS),
            ("unit_test", "adds_up"),
            ("source", "raw.orders raw.people web.hits"),
            ("exposure", "board"),
            ("metric", "items"),
            ("semantic_model", "days"),
            ("saved_query", "daily"),
        )
    ],
    *[
        Job(f"{kind} is sound, and lists nothing", f"resource_type:{kind}", "", on=V1)
        for kind in ("doc", "macro", "group", "function", "operation")
    ],
    Job("an operation is not listed", "resource_type:operation", "", on=V2),
    Job("an analysis is listed only on v2", "resource_type:analysis", "", v2="study"),
    Job("an empty model is listed only on v1", "resource_type:model,blank", "blank", v2=""),
    Job(
        "relation is all but data tests on v2",
        "resource_type:relation,orders+1",
        "refused: the types are",
        v2="orders revenue",
    ),
    Job("an unknown type is refused only on v1", "resource_type:table", "refused: the types are", v2=""),
    Job("a saved query is not found by its type", "resource_type:saved_query", "", on="1.7 1.8"),
    Job("a saved query is not found by its path", "models/meaning.yml", "days items", on="1.8"),
    Job("a saved query is found by its path", "models/meaning.yml", "days items daily", on="1.9"),
    Job("a saved query is not found by its state", "state:new,daily", "", on="1.8"),
    Job("a saved query is found by its state", "state:new,daily", "daily", on="1.9"),
    Job("a saved query is found by its name", "daily", "daily", on="1.8"),
    mode="empty",
)
def test_a_resource_type(job):
    assert listed(job) == job.expected


@jobs(
    Job("generic", "test_type:generic", "one_each linked", on="1.7 1.12 2.0.0a4"),
    Job("singular", "test_type:singular", "same_total all_seen", on="1.7 1.12 2.0.0a4"),
    Job("unit", "test_type:unit", "adds_up"),
    Job("unit before there were any", "test_type:unit", "refused: the types are", on="1.7"),
    *[Job("data is generic and singular", "test_type:data", DATA_TESTS, on="1.8 1.12 2.0.0a4")],
    Job("data is singular", "test_type:data", "same_total all_seen", on="1.7"),
    Job("schema is generic only on v1", "test_type:schema", "one_each linked", v2=""),
    Job("another is refused only on v1", "test_type:other", "refused: the types are", v2=""),
    Job("a generic test goes by its macro's name", "test_name:unique", "one_each"),
    Job("a generic test does not go by its own name", "test_name:one_each", ""),
    Job("a name with a wildcard", "test_name:rel*", "linked"),
    Job("a unit test goes by its own name", "test_name:adds_up", "adds_up"),
    Job("a singular test goes by its own name only on v2", "test_name:same_total", "", v2="same_total"),
    mode="empty",
)
def test_a_kind_of_test(job):
    assert listed(job) == job.expected


@jobs(
    Job("a text", "config.materialized:table", "orders"),
    Job("a text is matched by its case", "config.materialized:TABLE", ""),
    Job("a text takes a wildcard only on v2", "config.materialized:incr*", "", v2="revenue"),
    Job("a key inside another", "config.meta.owner:ann", "orders"),
    Job("a key that is missing inside another", "config.meta.other:ann", ""),
    Job("a key past a text counts only on v2", "config.materialized.more:table", "", v2="orders"),
    Job("any member of a list", "config.unique_key:till", "revenue"),
    Job("a boolean, in any case", "config.full_refresh:False", "revenue"),
    Job("the other boolean", "config.full_refresh:true", ""),
    Job("a number is text on v1's command line", "config.meta.level:1", "", v2="orders"),
    Job("another number", "config.meta.level:2", ""),
    Job("a severity", "config.severity:ERROR,linked", "linked"),
    Job("a severity in any case only on v1", "config.severity:error,linked", "linked", v2=""),
    Job("a source's", "config.enabled:true,source:web", "web.hits"),
    Job("an exposure's only on v2", "config.enabled:true,board", "", v2="board"),
    Job("a key after the colon only on v2", "config:materialized:table", "", v2="orders"),
    Job("a default that v2 knows", "config.materialized:view,people", "people"),
    Job("v2 knows the default of lookback, which to v1 is no text", "config.lookback:1,people", "", v2="people"),
    *[
        Job(f"the default of {key} only on v1", f"config.{key}:{value},people", "people", v2="")
        for key, value in (
            ("access", "protected"),
            ("on_schema_change", "ignore"),
            ("on_configuration_change", "apply"),
            ("docs.show", "true"),
            ("contract.enforced", "false"),
        )
    ],
    Job("such a key where the project sets it", "config.on_schema_change:fail", "revenue"),
    mode="empty",
)
def test_a_config(job):
    assert listed(job) == job.expected


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("new", "fresh"),
        ("old", "edited moved same till.receipts"),
        ("modified", "edited fresh moved"),
        ("unmodified", "same till.receipts"),
        ("modified.body", "edited fresh"),
        ("modified.relation", "fresh moved"),
    ],
)
def test_a_state(state, expected):
    before = dict.fromkeys(("edited", "moved", "same"), "select 1 as a")
    after = {"edited": "select 2 as a", "moved": node("select 1 as a", config={"alias": "x"}), "fresh": "select 1 as a"}
    outcome = changed(before, after, select=[f"state:{state}"], impact=False)
    assert list(map(short_name, outcome.selection)) == expected.split()


@pytest.mark.parametrize("term", ["access:private", "access:public", "version:old", "test_type:unit"])
def test_a_project_may_have_no_node_of_a_kind(term):
    outcome = changed({"m": "select 1 as a"}, {}, select=[term], impact=False)
    assert (outcome.selection, [each for each in outcome.findings if each.rule == "selection-unmatched"]) == ([], [])


@pytest.mark.parametrize("engine", [V1, V2])
def test_a_word_of_dbts_own_that_matches_nothing_is_no_mistake(engine):
    sound = ["resource_type:doc", "resource_type:function", "test_type:schema", "access:private"]
    outcome = outcome_of(engine, select=[*sound, "access:open", "nowhere.py", "config.meta.owner:bo"])
    warned = [each.message.split("'")[1] for each in outcome.findings if each.rule == "selection-unmatched"]
    assert warned == ["access:open", "nowhere.py", "config.meta.owner:bo"]
