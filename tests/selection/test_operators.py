"""`+`, `@`, a space, a comma and `--exclude` put terms together, and the indirect selection decides on their tests."""

from tests.support.selection_cases import V2, Job, jobs, listed


@jobs(
    Job("a plus before adds every ancestor", "+orders", "orders stg_orders rates raw.orders"),
    Job("a number before it counts the generations", "1+orders", "orders stg_orders rates"),
    Job(
        "a plus after adds every descendant, tests too",
        "people+",
        "people revenue history linked all_seen adds_up board",
    ),
    Job("a number after it counts the generations", "source:raw.people+2", "raw.people stg_people people"),
    Job("zero generations add nothing", "0+orders+0", "orders"),
    Job("two digits are one number", "10+stg_people", "stg_people raw.people"),
    Job("a plus on both sides adds no cousin", "1+stg_people+1", "raw.people stg_people people"),
    Job("a plus goes before a method", "+tag:nightly", "stg_orders raw.orders"),
    Job(
        "an at adds the ancestors of the descendants",
        "@revenue",
        "revenue adds_up board orders people stg_orders stg_people rates raw.orders raw.people",
    ),
    Job("an at reaches the other parents of a child", "@source:web", "web.hits all_seen people stg_people raw.people"),
    Job("an at keeps a node with no children", "@history", "history people stg_people raw.people", on="1.12 2.0"),
    Job("an at drops a node with no children", "@history", "", on=V2),
    Job(
        "an at gives way to a plus on v2",
        "@+source:web",
        "web.hits all_seen people stg_people raw.people",
        v2="web.hits",
    ),
    Job("an at with a plus after", "@orders+", "refused: @ together with a +"),
    Job("an at with zero generations after", "@orders+0", "refused: @ together with a +"),
    Job("the empty mode switches operators off", "+stg_orders+", "stg_orders", on="1.7 1.8"),
    Job("the empty mode leaves operators on", "+stg_orders", "stg_orders raw.orders", on="1.9"),
    mode="empty",
)
def test_a_graph_operator(job):
    assert listed(job) == job.expected


@jobs(
    Job("a space is a union", "orders people", "orders people"),
    Job("a comma is an intersection", "tag:pii,staging", "stg_people"),
    Job("a comma binds before a space", "tag:pii,staging rates", "stg_people rates"),
    Job("an operator binds before a comma", "+orders,stg_orders+", "orders stg_orders"),
    Job(
        "each term of a union keeps its own operator",
        "1+people stg_orders rates+1",
        "people stg_people stg_orders rates orders",
        v2="people stg_people stg_orders rates orders study",
    ),
    Job("an exclusion is taken away", "staging", "stg_orders", exclude="tag:pii"),
    Job("an exclusion has operators", "+orders", "orders rates", exclude="+stg_orders"),
    Job("two exclusions are a union", "+orders", "orders raw.orders", exclude="stg_orders rates"),
    Job("a comma too many is passed over only on v2", "orders,", "", v2="orders"),
    mode="empty",
)
def test_terms_are_put_together(job):
    assert listed(job) == job.expected


@jobs(
    Job("an unknown method", "colour:red", "refused: no such method"),
    Job("a method in capitals is known only to v2", "TAG:night", "refused: no such method", v2="stg_people"),
    Job("a method with no value", "tag:", "", v2="refused: needs a name here"),
    Job("a plus inside a name", "a+b", "", v2="refused: needs a name here"),
    Job("a plus inside a name, with another before it", "+a+b", ""),
    Job("a plus inside a name, with another after it", "a+b+", ""),
    Job("an unknown state", "state:changed", "refused: dbt takes", v2=""),
    Job("a result needs another file", "result:error", "refused: needs run_results.json"),
    Job("a source's status needs another file", "source_status:fresher", "refused: needs sources.json"),
    Job("an unknown mode", "orders", "refused: indirect selection takes", mode="keen"),
)
def test_a_term_is_malformed(job):
    assert listed(job) == job.expected


@jobs(
    Job("eager is the default", "orders", "orders one_each linked same_total"),
    Job("eager takes a test with any parent selected", "people", "people linked all_seen", mode="eager"),
    Job("eager takes a unit test", "revenue", "revenue adds_up", mode="eager"),
    Job("eager takes no test of an unselected child", "rates", "rates", mode="eager"),
    Job("a test brings no parent", "linked", "linked", mode="eager"),
    Job("empty takes no test", "orders revenue", "orders revenue", mode="empty"),
    Job("empty keeps a test that is named", "orders one_each", "orders one_each", mode="empty"),
    Job("cautious takes a test with every parent selected", "orders", "orders one_each", mode="cautious"),
    Job("cautious takes a unit test", "revenue", "revenue adds_up", mode="cautious"),
    Job(
        "cautious counts the parents that a plus adds",
        "1+orders",
        "orders stg_orders rates one_each same_total",
        mode="cautious",
    ),
    Job(
        "cautious counts across a union only on v1",
        "orders people",
        "orders people one_each linked",
        v2="orders people one_each",
        mode="cautious",
    ),
    Job(
        "cautious counts across a union with ancestors only on v1",
        "1+people orders+0",
        "orders people stg_people one_each linked",
        v2="orders people stg_people one_each",
        mode="cautious",
    ),
    Job("cautious does not take a source for granted", "people", "people", mode="cautious"),
    Job(
        "cautious keeps a test that a plus reaches",
        "people+1",
        "people revenue history linked all_seen adds_up",
        mode="cautious",
    ),
    Job(
        "cautious counts across a union with a short plus only on v1",
        "stg_people+1 rates+1",
        "stg_people people rates orders one_each linked",
        v2="stg_people people rates orders study one_each",
        mode="cautious",
    ),
    Job(
        "cautious counts across a union with a plus on both sides only on v1",
        "+history+ source:web",
        "history people stg_people raw.people web.hits all_seen",
        v2="history people stg_people raw.people web.hits",
        mode="cautious",
    ),
    Job("cautious counts after an intersection", "+revenue,orders", "orders one_each", mode="cautious"),
    Job(
        "buildable takes a test whose other parent is an ancestor",
        "orders",
        "orders one_each same_total",
        mode="buildable",
    ),
    Job("buildable takes no test whose other parent is a descendant", "stg_orders", "stg_orders", mode="buildable"),
    Job("buildable takes any source for granted", "people", "people all_seen", mode="buildable"),
    Job(
        "buildable counts ancestors across a union only on v1",
        "orders history",
        "orders history one_each same_total linked",
        v2="orders history one_each same_total",
        mode="buildable",
    ),
    Job("a mode is read in any case", "orders", "orders one_each", mode="CAUTIOUS"),
    Job("an intersection is of the terms with their tests", "orders,people", "linked"),
    Job("a kind of test narrows a model's tests", "orders,test_type:singular", "same_total"),
)
def test_the_mode_decides_which_tests_come_along(job):
    assert listed(job) == job.expected


@jobs(
    Job("eager takes every test of the excluded node", "orders people", "orders one_each same_total", exclude="people"),
    Job("an excluded test leaves its model", "people", "people all_seen", exclude="linked"),
    Job(
        "cautious leaves a test with another parent only on v1",
        "linked rates",
        "linked rates",
        v2="rates",
        exclude="people",
        mode="cautious",
    ),
    Job(
        "empty leaves the tests only on v1",
        "one_each rates",
        "one_each rates",
        v2="rates",
        exclude="orders",
        mode="empty",
    ),
    Job(
        "cautious does not bring an excluded test back",
        "orders",
        "orders",
        exclude="one_each",
        mode="cautious",
        on="1.7 1.12 2.0.0a4",
    ),
)
def test_an_exclusion_takes_tests_with_it(job):
    assert listed(job) == job.expected
