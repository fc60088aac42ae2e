"""A bare name, `fqn:`, `file:` and the methods named after a resource type select nodes by what they are called."""

from tests.support.selection_cases import Job, jobs, listed

CREW = "crew.v2 crew.v9 crew.v10 crew.v11"


@jobs(
    Job("is a node's name, and never a source's", "orders", "orders"),
    Job("is a seed's name", "rates", "rates"),
    Job("is an exposure's name", "board", "board"),
    Job("is matched by its case", "Orders", ""),
    Job("is never a disabled node's", "switched_off", ""),
    Job("is not the start of a name", "stg", ""),
    Job("is a package", "kit", "tool gear"),
    Job("is a top folder, in any package", "marts", "orders people revenue tool one_each linked adds_up board"),
    Job("is not a deeper folder", "money", ""),
    Job("is a path of folders", "marts.money", "revenue"),
    Job("may begin with its package", "kit.marts", "tool"),
    Job("may be the whole fqn", "fqn:shop.marts.money.revenue", "revenue"),
    Job("may not leave a folder out", "shop.revenue", ""),
    Job("may not go past the node", "staging.stg_orders.id", ""),
    Job("is a unique id only on v2", "model.shop.orders", "", v2="orders"),
    *[Job("is every version of a model", "crew", CREW)],
    Job("is one version after a dot", "crew.v9", "crew.v9"),
    Job("is one version after an underscore", "crew_v9", "crew.v9"),
    Job("is one version after its folder", "old.crew.v9", "crew.v9"),
    Job("is one version after any folder only on v1", "any.where.crew.v9", "crew.v9", v2=""),
    Job("is not a version alone", "v9", "", v2=""),
    Job("does not join a folder to a model with no version", "staging_stg_orders", ""),
    Job("has a wildcard for the rest of the fqn", "shop.marts.m*", "revenue"),
    Job("has a wildcard that spans folders", "shop.*.revenue", "revenue"),
    Job("has a wildcard before further folders", "shop.m?rts.money.revenue", "revenue"),
    Job("has a wildcard after a wrong folder", "shop.nowhere.*", ""),
    Job("has a wildcard for one character", "staging.stg_?rders", "stg_orders"),
    Job("has a class of characters", "staging.stg_[op]*", "stg_orders stg_people"),
    Job("has two stars after a letter only on v1", "staging.stg**", "stg_orders stg_people", v2=""),
    Job("has a wildcard that matches the name", "stg_*", "stg_orders stg_people", on="1.11 1.12 2.0.0a4"),
    Job("has a wildcard that must match from the folder on", "stg_*", "", on="1.7 1.9 1.10"),
    Job("has a wildcard that matches a folder only on v1", "stagin*", "stg_orders stg_people", v2=""),
    *[Job("has a wildcard that matches a versioned name", "cre?", CREW)],
    Job("has a wildcard that matches a version only on v2", "v1?", "", v2="crew.v10 crew.v11"),
    mode="empty",
)
def test_a_bare_name(job):
    assert listed(job) == job.expected


@jobs(
    Job("is named with its ending", "file:orders.sql", "orders"),
    Job("is named without its ending", "file:orders", "orders"),
    Job("is named with a wildcard", "file:stg_*.sql", "stg_orders stg_people"),
    Job("is not named with its folder", "file:marts/orders.sql", ""),
    Job("needs no method if it ends in sql", "crew_v9.sql", "crew.v9"),
    Job("needs no method if it ends in csv", "rates.csv", "rates"),
    Job("is named without its folder if Windows wrote the path", "people.sql", "people"),
    Job("holds the nodes that YAML defines", "file:sources.yml", "raw.orders raw.people web.hits"),
    Job("holds a generic test only on v1", "file:marts.yml", "one_each linked adds_up board", v2="adds_up board"),
    Job("is generated for a generic test only on v2", "one_each.sql", "", v2="one_each"),
    mode="empty",
)
def test_a_file(job):
    assert listed(job) == job.expected


@jobs(
    Job("a source alone is all its tables", "source:raw", "raw.orders raw.people"),
    Job("a source and a table", "source:raw.orders", "raw.orders"),
    Job("a table alone is no source", "source:orders", ""),
    Job("a table of another source", "source:web.orders", ""),
    Job("a package, a source and a table", "source:shop.raw.people", "raw.people"),
    Job("a source of another package", "source:kit.raw.people", ""),
    Job("a wildcard for the source", "source:*.hits", "web.hits"),
    Job("a source in four parts", "source:a.b.c.d", "refused: at most package.source.table"),
    Job("an exposure", "exposure:board", "board"),
    Job("an exposure after its package", "exposure:shop.board", "board"),
    Job("an exposure of another package", "exposure:kit.board", ""),
    Job("a model is no exposure", "exposure:orders", ""),
    Job("an exposure in three parts", "exposure:a.b.c", "refused: at most package.name"),
    Job("a metric", "metric:it*", "items"),
    Job("a semantic model", "semantic_model:days", "days"),
    Job("a saved query", "saved_query:daily", "daily", on="1.7 1.12 2.0.0a4"),
    Job("a unit test", "unit_test:adds_up", "adds_up", on="1.8 1.12 2.0.0a4"),
    Job("a unit test before there were any", "unit_test:adds_up", "refused: no such method", on="1.7"),
    Job("a function is a method only on v2", "function:twice", "refused: no such method", v2=""),
    Job("a column is a method only on v2", "column:model.shop.orders.id", "refused: no such method", v2="orders"),
    mode="empty",
)
def test_a_resource_is_named_by_its_own_method(job):
    assert listed(job) == job.expected
