"""Seeded jobs over the nodes of a manifest: terms on the command line, and selectors in YAML."""

import re

from manifest_guard.engines.catalogue import V1_LINES
from manifest_guard.manifest.entry import GRAPH_SECTIONS
from tests.differential.selection_project import since

MODES = ["eager", "cautious", "buildable", "empty"]
STATES = ["modified"] * 8 + ["new", "old", "unmodified", "modified.body", "modified.configs", "modified.macros"]
VALUES = {
    "tag": ["nightly", "night*", "pii", "a?b", "*", "none"],
    "config.materialized": ["view", "table", "incremental", "ephemeral", "test", "seed", "t*"],
    "config.severity": ["warn", "WARN", "error"],
    "config.tags": ["nightly", "pii"],
    "config.meta.owner": ["ann", "bo"],
    "config.meta.gold": ["true", "False"],
    "config.meta.level": ["1"],
    "config.enabled": ["true"],
    "config.contract.enforced": ["false"],
    "resource_type": ["model", "test", "seed", "source", "snapshot", "exposure", "analysis", "metric", "saved_query"],
    "package": ["shop", "kit", "this", "k*"],
    "group": ["finance", "fin*"],
    "access": ["public", "protected"],
    "test_type": ["generic", "singular", "data", "unit", "schema"],
    "test_name": ["unique", "not_null", "relationships", "*", "odd", "pay"],
    "version": ["latest", "old", "prerelease", "none"],
    "source": ["raw", "raw.*", "raw.orders", "shop.raw.x?y", "*", "raw.events_*", "raw.my-table", "kit.*.*"],
    "exposure": ["orders", "shop.orders", "*"],
    "metric": ["items", "*"],
    "semantic_model": ["days", "shop.*"],
    "saved_query": ["daily"],
    "unit_test": ["pay", "*"],
    "path": ["models/*", "models/**", "models/**/*.sql", "models/*/a*", "./models/marts", "models/stage/", "*/marts"],
}
OPERATORS = [("", "")] * 6 + [("", "+")] * 4 + [("+", ""), ("+", "+"), ("1+", ""), ("", "+1"), ("2+", "+2"), ("@", "")]
YAML_OPERATORS = [
    *({}, {}, {"children": True}, {"children": True}, {"parents": True}, {"childrens_parents": True}),
    *({"children": True, "children_depth": 1}, {"parents": True, "parents_depth": 2}, {"parents_depth": 1}),
]


class Cases:
    def __init__(self, chance, manifest, engine):
        self._chance, self._engine = chance, engine
        sections = (manifest.get(section) or {} for section in sorted(GRAPH_SECTIONS))
        self._entries = [section[key] for section in sections for key in sorted(section)]
        self.selectors = {}
        for number in range(25):
            self.selectors[f"s{number}"] = self._definition(0)

    def selectors_file(self):
        """Its default selector selects everything, which nothing may fall back on."""
        named = [{"name": name, "definition": definition} for name, definition in self.selectors.items()]
        return {"selectors": [*named, {"name": "all", "default": True, "definition": "fqn:*"}]}

    def job(self):
        chance, job = self._chance, {}
        kind = chance.random()
        if kind < 0.3:
            job["selector"] = chance.choice(list(self.selectors))
        elif kind < 0.9:
            job["select"] = [self._word() for _ in range(chance.choice([1, 1, 2, 3]))]
        if chance.random() < (0.15 if "selector" in job else 0.4):
            job["exclude"] = [self._word() for _ in range(chance.choice([1, 1, 2]))]
        if chance.random() < 0.5:
            job["indirect_selection"] = chance.choice(MODES)
        return job

    def _word(self):
        return ",".join(self._term() for _ in range(self._chance.choice([1, 1, 1, 2])))

    def _term(self):
        method, value = self._method_and_value()
        if self._engine == "1.12" and self.selectors and self._chance.random() < 0.05:
            method, value = "selector", self._chance.choice(list(self.selectors))
        before, after = self._chance.choice(OPERATORS)
        is_bare = method in ("fqn", "file", "path") and self._chance.random() < 0.5
        return f"{before}{'' if is_bare else f'{method}:'}{value}{after}"

    def _method_and_value(self):
        chance = self._chance
        kind = chance.random()
        if kind < 0.25:
            return "state", chance.choice(STATES)
        if kind < 0.6:
            method = chance.choice([each for each in VALUES if each != "unit_test" or since(self._engine, "1.8")])
            values = VALUES[method]
            if method == "test_type" and not since(self._engine, "1.8"):
                values = [value for value in values if value != "unit"]
            return method, chance.choice(values)
        entry = chance.choice(self._entries)
        fqn, path = entry["fqn"], entry["original_file_path"].split("/")
        method, value = chance.choice(
            [
                ("fqn", entry["name"]),
                ("fqn", entry["name"][:2] + "*"),
                ("fqn", "*" + entry["name"][-2:]),
                ("fqn", ".".join(fqn[chance.randint(0, 1) : chance.randint(2, len(fqn) + 1)])),
                ("fqn", ".".join([*fqn[:-1], "*"])),
                ("fqn", chance.choice([".", "_"]).join(fqn[-2:])),
                ("path", "/".join(path[: chance.randint(1, len(path))])),
                ("file", chance.choice([path[-1], path[-1].rpartition(".")[0]])),
            ]
        )
        return method, re.sub(r"[ ,+@]", "?", value)

    def _definition(self, level):
        chance = self._chance
        kind = chance.random()
        if kind < (0.7, 0.25, 0)[level]:
            parts = [self._definition(level + 1) for _ in range(chance.randint(1, 3))]
            if self._engine in V1_LINES:  # It takes a part with an `exclude` for an exclusion, and allows only one.
                parts = [part for part in parts if "exclude" not in part or isinstance(part, str)] or ["fqn:*"]
            if chance.random() < 0.4:
                parts.append({"exclude": [self._definition(2) for _ in range(chance.randint(1, 2))]})
            return {chance.choice(["union", "union", "intersection"]): parts}
        kind = chance.random()
        if kind < 0.25:
            return self._term()
        if kind < 0.35 and self.selectors:
            return {"method": "selector", "value": chance.choice(list(self.selectors))}
        method, value = self._method_and_value()
        if kind < 0.45:
            return {method: value}
        term = {"method": method, "value": {"true": True, "1": 1}.get(value, value) if "config" in method else value}
        term |= chance.choice(YAML_OPERATORS)
        if chance.random() < 0.3:
            term["indirect_selection"] = chance.choice(MODES)
        if level < 2 and chance.random() < 0.2:
            term["exclude"] = [self._definition(2)]
        return term
