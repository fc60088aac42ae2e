"""Reads dbt's selection language as each engine does, and finds the arguments that select a given set of nodes.

From arguments to nodes:

    syntax.py        The parts of a selection, and how `--select` and `--exclude` spell them.
    definitions.py   The same parts, as selectors.yml spells them.
    evaluation.py    The entry point. It combines terms, follows `+` and `@`, and adds tests.
    methods.py       The nodes that one term names, such as `tag:nightly`.
    paths.py         The two methods that go by where a node lives, `fqn:` and `path:`.
    patterns.py      Wildcards, and an index of the names that a pattern could match.
    graph.py         A manifest's nodes as selection sees them.

From nodes to arguments:

    exact.py         The entry point. It tries each word with `evaluation.py` before it uses it.
    node_words.py    The ways to name one node in a single word.

What differs between engines is in `engines/selectors.py`. "v1" is dbt 1.x, and "v2" is its rewrite in Rust. Where
either does something odd, this package does the same, because its answer must be the one that `dbt ls` gives.
"""
