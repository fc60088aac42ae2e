import pytest

from tests.support.projects import name_of, project
from tests.support.samples import write


class Answer(dict):
    """The JSON of one column, with its lists in short forms such as "orders.amount"."""

    def columns(self, field):
        return sorted(f"{name_of(each['unique_id'])}.{each['column'] or '-'}" for each in self[field])

    def nodes(self, field):
        return sorted(name_of(each["unique_id"]) for each in self[field])

    def reasons(self, field="unchecked"):
        return {name_of(each["unique_id"]): each["reason"] for each in self[field]}


@pytest.fixture
def ask(guard):
    """Write these nodes as the target's manifest, and ask about a column such as "orders.amount"."""

    def run(nodes, column, *options, adapter="duckdb"):
        if nodes:
            write(project(nodes, adapter), "target/manifest.json")
        node, _, name = column.rpartition(".")
        done = guard("inspect", "target", node, f"--column={name}", "--format=json", *options)
        assert done.code == 0, done.err
        return Answer(done.json["column"])

    return run


@pytest.fixture
def ask_all(guard):
    """Write these nodes as the target's manifest, and return `--columns` by each node's name."""

    def run(nodes, *options):
        if nodes:
            write(project(nodes), "target/manifest.json")
        document = guard("inspect", "target", "--columns", "--format=json", *options).json
        return {name_of(unique_id): listed for unique_id, listed in document["columns"].items()}

    return run
