"""selectors.yml has its own forms for terms, operators, groups and exclusions, and each engine reads some otherwise."""

import pytest

from manifest_guard import GuardError
from tests.support.selection_cases import V1, V2, Job, jobs, listed, listed_by_selector, outcome_of

STAGED = "stg_orders stg_people same_total"


def term(value, **more):
    return "{" + ", ".join(f"{key}: {each}" for key, each in ({"method": "fqn", "value": value} | more).items()) + "}"


def with_selectors(job):
    return listed(job, selectors="rates")


@jobs(
    Job("as on the command line", "1+stg_people", "stg_people raw.people"),
    Job("with a comma only on v2", "'tag:pii,staging'", "", v2="stg_people"),
    Job("a method for a key", "{tag: night}", "stg_people"),
    Job("a method and a value", "{method: tag, value: night}", "stg_people"),
    Job("a method with keys", "{method: config.materialized, value: incremental}", "revenue adds_up"),
    Job("a boolean for a value", "{method: config.full_refresh, value: false}", "revenue adds_up"),
    Job("a number for a value", "{method: config.meta.level, value: 1, indirect_selection: empty}", "orders"),
    Job(
        "a number in quotes is text on v1",
        "{method: config.meta.level, value: '1', indirect_selection: empty}",
        "",
        v2="orders",
    ),
    Job(
        "a config with its key in the value",
        "{method: config, value: 'materialized:incremental'}",
        "",
        v2="revenue adds_up",
    ),
    Job("an unknown method is a name on v2", "{method: colour, value: rates}", "refused: no such method", v2="rates"),
    Job("a method in capitals on v2", "{method: TAG, value: night}", "stg_people", on=V2),
    Job("a result needs another file", "{method: result, value: error}", "refused: needs run_results.json"),
    Job("a list is a union on v2", "[rates, stg_people]", "refused: neither text nor a mapping", v2="rates stg_people"),
)
def test_a_term_has_several_forms(job):
    assert listed_by_selector(job) == job.expected


@jobs(
    Job("parents", term("history", parents=True), "history people stg_people raw.people"),
    Job("parents to a depth", term("history", parents=True, parents_depth=1), "history people"),
    Job("a depth in quotes", term("history", parents=True, parents_depth="'1'"), "history people", on=V1),
    Job("children", term("calendar", children=True), "calendar days items daily"),
    Job("children to a depth", term("calendar", children=True, children_depth=2), "calendar days items"),
    Job("children that are switched off", term("calendar", children=False), "calendar"),
    Job("a depth alone counts only on v2", term("calendar", children_depth=1), "calendar", v2="calendar days"),
    Job(
        "a depth of zero is no limit on v1",
        term("items", parents=True, parents_depth=0),
        "items days calendar",
        v2="items",
    ),
    Job("the parents of the children", term("items", childrens_parents=True), "calendar days items daily"),
    Job(
        "the parents of the children give way to children on v2",
        term("items", childrens_parents=True, children=True),
        "items daily",
        on=V2,
    ),
    Job("a depth that is no number", term("items", parents=True, parents_depth="far"), "refused: not a whole number"),
    Job("a depth below zero", term("items", children=True, children_depth=-1), "refused: children_depth", on=V2),
    mode="empty",
)
def test_a_term_has_graph_operators(job):
    assert listed_by_selector(job) == job.expected


@jobs(
    Job("a union", "{union: [rates, {tag: night}]}", "rates stg_people"),
    Job("an intersection", "{intersection: [staging, {tag: pii}]}", "stg_people"),
    Job("one inside the other", "{union: [rates, {intersection: [staging, {tag: pii}]}]}", "rates stg_people"),
    Job("an exclusion in a union", "{union: [staging, rates, {exclude: [{tag: pii}, rates]}]}", "stg_orders"),
    Job("an exclusion in an intersection", "{intersection: [staging, {exclude: [{tag: pii}]}]}", "stg_orders"),
    Job(
        "an exclusion holds only for its own group",
        "{union: [stg_people, {union: [staging, {exclude: [stg_people]}]}]}",
        "stg_orders stg_people",
    ),
    Job("an exclusion in a term", "{method: fqn, value: staging, exclude: [stg_people]}", "stg_orders"),
    Job(
        "an exclusion beside a group counts only on v2",
        "{union: [{union: [staging], exclude: [stg_people]}, rates]}",
        "rates",
        v2="rates stg_orders",
    ),
    Job(
        "a term with an exclusion is only that in v1's group",
        "{union: [rates, {method: fqn, value: staging, exclude: [stg_people]}]}",
        "rates",
        v2="rates stg_orders",
    ),
    Job(
        "the command line's exclusion counts only on v2",
        "staging",
        "stg_orders stg_people",
        v2="stg_orders",
        exclude="stg_people",
    ),
    mode="empty",
)
def test_terms_form_groups(job):
    assert listed_by_selector(job) == job.expected


@jobs(
    Job("eager is the default", "people", "people linked all_seen"),
    Job("a term has its own mode", term("orders", indirect_selection="cautious"), "orders one_each"),
    Job("the job's mode is the default", term("orders"), "orders one_each", mode="cautious", on="1.8 1.12 2.0.0a4"),
    Job("the job's mode is a bare term's", "orders", "orders one_each", mode="cautious"),
    Job("the job's mode leaves selectors alone", "people", "people linked all_seen", mode="empty", on="1.7"),
    Job(
        "the job's mode beats a term's only on v2",
        term("people", indirect_selection="eager"),
        "people linked all_seen",
        v2="people",
        mode="empty",
    ),
    Job(
        "a union does not count across its terms",
        "{union: [orders, people]}",
        "orders people one_each",
        mode="cautious",
    ),
    Job(
        "a term's exclusion is eager on v2",
        "{method: fqn, value: linked, exclude: [people]}",
        "linked",
        v2="",
        mode="empty",
    ),
    Job("a group's exclusion has the job's mode", "{union: [linked, {exclude: [people]}]}", "linked", mode="empty"),
    Job("an unknown mode", term("orders", indirect_selection="keen"), "refused: indirect_selection other than"),
)
def test_a_selector_has_a_mode(job):
    assert listed_by_selector(job) == job.expected


@jobs(
    *[Job("by method and value", "{method: selector, value: staged}", STAGED, on="1.7 1.11 1.12 2.0.0a4 2.0")],
    Job("in a group", "{intersection: [{method: selector, value: staged}, {tag: pii}]}", "stg_people"),
    Job(
        "with an operator, which is passed over",
        "{method: selector, value: stamped, children: true, children_depth: 1}",
        "rates",
        on="1.11",
    ),
    Job(
        "with an operator, which adds no test",
        "{method: selector, value: stamped, children: true, children_depth: 1}",
        "rates orders",
        on=V1,
    ),
    Job(
        "that is not there",
        "{method: selector, value: other}",
        "refused: no selector named 'other'. There are: mine, staged",
    ),
    Job("that is itself", "{method: selector, value: mine}", "refused: refers to itself"),
)
def test_a_selector_names_another(job):
    assert listed_by_selector(job) == job.expected


@jobs(
    *[
        Job("by its name", "selector:staged", STAGED, on="1.12 2.0"),
        Job("by a wildcard", "selector:sta*", f"rates {STAGED}", on=V1),
    ],
    Job("before that was a method", "selector:staged", "refused: no such method", on="1.11 2.0.0a4"),
    Job("in an intersection", "selector:staged,tag:pii", "stg_people", on=V1),
    Job(
        "beside a term that keeps its tests",
        "selector:stamped+1 revenue+1",
        "rates orders revenue adds_up board",
        on=V1,
    ),
    Job("whose analysis v1 drops before the operator", "+selector:studied", "", v2="study rates", on="1.12 2.0"),
    Job(
        "which keeps its own mode on v2",
        "selector:tested",
        "people",
        v2="people linked all_seen",
        mode="empty",
        on="1.12 2.0",
    ),
)
def test_the_command_line_names_a_selector(job):
    assert with_selectors(job) == job.expected


@jobs(
    Job("it is empty", "null", "refused: has no definition"),
    Job("it holds Jinja that no manifest has rendered", "'{{ var(\"terms\") }}'", "refused: holds Jinja"),
    Job("it is a number", "1", "refused: neither text nor a mapping"),
    Job("it is only an exclusion", "{exclude: [rates]}", "refused: neither union, intersection, nor method and value"),
    Job(
        "it has no value", "{method: tag, parents: true}", "refused: neither union, intersection, nor method and value"
    ),
    Job(
        "it has no method",
        "{value: rates, parents: true}",
        "refused: neither union, intersection, nor method and value",
    ),
    Job("its union is no list", "{union: rates}", "refused: not a list"),
    Job("its value is a list", "{method: tag, value: [a]}", "refused: not plain text"),
    Job("its method is a number", "{method: 1, value: a}", "refused: not plain text"),
    Job("its config has no key", "{method: config, value: table}", "refused: config method with no key", on=V2),
    Job("its text has a line break", '"rates\\u000aorders"', "refused: line break"),
    on=V1,
)
def test_a_definition_is_malformed(job):
    assert listed_by_selector(job) == job.expected


def test_a_selector_that_anchors_blow_up_is_refused():
    levels = [f"&a{number + 1} {{union: [{', '.join([f'*a{number}'] * 8)}]}}" for number in range(5)]
    with pytest.raises(GuardError, match="more than 20,000 parts"):
        outcome_of(V1, selectors=f"{{union: [&a0 {{union: []}}, {', '.join(levels)}]}}", selector="mine")


def test_v2_refuses_a_selector_beside_a_selection():
    with pytest.raises(GuardError, match="--select or --selector, not both"):
        outcome_of(V2, selectors="rates", selector="mine", select=["orders"])


def test_v1_takes_a_selector_over_a_selection():
    assert outcome_of(V1, selectors="rates", selector="mine", select=["orders"]).selection == ["seed.shop.rates"]


def test_a_project_with_no_selectors_is_told_so():
    with pytest.raises(GuardError, match="The project has none"):
        outcome_of(V1, selector="mine")
