"""Named selectors may be large and deeply nested up to a limit, and a refusal quotes what it refuses."""

import pytest

from manifest_guard import GuardError
from tests.support.projects import cases, compared, project
from tests.support.selection_cases import V1, V2, Job, jobs, listed, listed_by_selector, outcome_of

RATES = ["seed.shop.rates"]


def further(definitions):
    """Return the text that follows a definition in selectors.yml to define more selectors, `s1` and so on."""
    return "".join(f"\n  - {{name: s{number}, definition: {each}}}" for number, each in enumerate(definitions, 1))


def references(depth):
    first, *others = [f"{{method: selector, value: s{number + 1}}}" for number in range(depth)]
    return first + further([*others, "rates"])


@cases(
    "wrap",
    {
        "unions": lambda part: {"union": [part]},
        "exclusions": lambda part: {"method": "fqn", "value": "m", "exclude": [part]},
    },
)
def test_fifty_levels_are_the_most_for(wrap):
    def selection(depth):
        definition = "m"
        for _ in range(depth):
            definition = wrap(definition)
        manifest = project({"m": "select 1"}) | {"selectors": {"ci": {"name": "ci", "definition": definition}}}
        return compared(manifest, manifest, selector="ci", impact=False).selection

    assert selection(50) == ["model.shop.m"]
    with pytest.raises(GuardError, match="nested more than 50 deep"):
        selection(51)


@cases("engine", {"by putting it in place": "1.11", "by a method": V1})
def test_at_most_fifty_selectors_in_a_row_each_name_the_next(engine):
    assert outcome_of(engine, selectors=references(50), selector="mine").selection == RATES
    with pytest.raises(GuardError, match="refers to itself"):
        outcome_of(engine, selectors=references(51), selector="mine")


def test_selectors_side_by_side_are_not_nested():
    selectors = "rates" + further(["rates"] * 60)
    assert outcome_of(V1, selectors=selectors, select=["selector:s[0-9]*"]).selection == RATES


def test_selectors_side_by_side_leave_no_room_for_deeper_ones():
    with pytest.raises(GuardError, match=r"cannot select 'selector:s51': it refers to itself$"):
        outcome_of(V1, selectors=references(51), select=["selector:stamped", "selector:s1"])


def test_twenty_thousand_parts_are_the_most():
    def define(extra):
        group = f"&group {{union: [{', '.join(['rates'] * 201)}]}}"
        return f"{{union: [{', '.join([group, *['*group'] * 98, *['rates'] * extra])}]}}"

    assert outcome_of(V1, selectors=define(1), selector="mine").selection == RATES
    with pytest.raises(GuardError, match="more than 20,000 parts"):
        outcome_of(V1, selectors=define(2), selector="mine")


@jobs(
    Job("nine digits", "{method: fqn, value: days, parents: true, parents_depth: 999999999}", "days calendar"),
    Job("ten", "{method: fqn, value: days, parents: true, parents_depth: 1000000000}", "refused: not a whole number"),
)
def test_a_depth_may_have(job):
    assert listed_by_selector(job) == job.expected


@pytest.mark.parametrize(
    "term", ["state:changed", "resource_type:table", "test_type:other", "version:9", "source:a.b.c.d", "path:/models"]
)
def test_a_refusal_quotes_the_whole_term(term):
    assert listed(Job("", term, "", on=V1)).startswith(f"refused: cannot select '{term}': ")


def test_a_refusal_spells_a_method_and_a_value_as_one_term():
    with pytest.raises(GuardError, match=r"cannot select 'colour:red': .* It has access, config, .*, version\.$"):
        outcome_of(V1, selectors="{method: colour, value: red}", selector="mine")


@pytest.mark.parametrize("engine", [V1, V2])
def test_an_unknown_selector_is_told_all_the_known_ones(engine):
    with pytest.raises(GuardError, match=r"There are: mine, staged, stamped, studied, tested\.$"):
        outcome_of(engine, selectors="rates", selector="other")
