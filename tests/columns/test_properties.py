"""Generated projects, whose maker knows each column's inputs, against the answers and against `diff`."""

import random

import pytest

from tests.support.projects import broken, changed

NAMES = ["id", "amount", "date", "status", "total", "n"]


class Model:
    """A query over one or two earlier models. `inputs` has the parents' columns behind each of its own."""

    def __init__(self, chance, models):
        self.inputs, self.deciders = {}, set()
        parents = chance.sample(sorted(models), min(len(models), chance.choice([1, 1, 2])))
        available = [(parent, name) for parent in parents for name in models[parent].inputs]
        self._available, self._chance = available, chance
        self._named = set()
        items = []
        if chance.random() < 0.35:
            items.append(f"{parents[0]}.*")
            self.inputs = {name: {(parents[0], name)} for name in models[parents[0]].inputs}
        for name in chance.sample(NAMES, 3):
            if name not in self.inputs:
                read = chance.sample(available, chance.choice([0, 1, 1, 2]))
                items.append(f"{' + '.join(map(self._write, read)) or 1} as {name}")
                self.inputs[name] = set(read)
        clauses = f"from @{parents[0]} as {parents[0]}"
        if len(parents) == 2:
            clauses += f" left join @{parents[1]} as {parents[1]} on {self._decide()} > 0"
        if chance.random() < 0.25:
            clauses += f" where {self._decide()} > 0"
        self.parents = parents
        self.sql = f"select {', '.join(items)} {clauses}"
        if chance.random() < 0.4:
            self.sql = f"with made as ({self.sql}) select * from made"

    def _write(self, column):
        is_unique = [name for _, name in self._available].count(column[1]) == 1
        return column[1] if is_unique and self._chance.random() < 0.5 else ".".join(column)

    def _decide(self):
        column = self._chance.choice(self._available)
        self.deciders.add(column)
        return ".".join(column)


class Root:
    sql = "select " + ", ".join(f"{value} as {name}" for value, name in enumerate(NAMES, 2))
    inputs = {name: set() for name in NAMES}  # noqa: RUF012
    parents, deciders = (), frozenset()


def generate(seed):
    chance = random.Random(seed)
    models = {"m0": Root}
    for number in range(1, 8):
        models[f"m{number}"] = Model(chance, models)
    return models, chance


def list_origins(models, model, name):
    return set().union(*({column, *list_origins(models, *column)} for column in models[model].inputs[name]))


def list_reached(models, start):
    columns, rows = {start}, set()
    for model, made in models.items():
        columns |= {(model, name) for name, inputs in made.inputs.items() if inputs & columns}
        if made.deciders & columns or rows.intersection(made.parents):
            rows.add(model)
    return (columns - {start}) | {(model, "-") for model in rows}


@pytest.mark.parametrize("seed", range(25))
def test_the_answers_fit_the_maker_and_diff(ask, ask_all, seed):
    models, chance = generate(seed)
    nodes = {model: made.sql for model, made in models.items()}
    listed = ask_all(nodes)
    assert {model: each["names"] for model, each in listed.items()} == {
        m: list(made.inputs) for m, made in models.items()
    }
    columns = [(model, name) for model in models for name in models[model].inputs]
    for model, name in chance.sample(columns, 3):
        answer = ask(nodes, f"{model}.{name}")
        assert answer.columns("from") == sorted(map(".".join, list_origins(models, model, name)))
        assert answer.columns("reaches") == sorted(map(".".join, list_reached(models, (model, name))))
        has_children = any(model in made.parents for made in models.values())
        assert (name in listed[model]["unused"]) == (answer["can_drop"] == "yes" and has_children)

        outcome = changed(nodes, {model: f"select * exclude ({name}) from ({nodes[model]})"})
        assert answer.nodes("read_by") == sorted({reader for reader, _ in broken(outcome)})
        assert (answer["can_drop"] == "no") == (outcome.verdict == "breaks")
