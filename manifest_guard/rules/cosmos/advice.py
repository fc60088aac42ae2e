"""Says why Cosmos reads an item of a selection otherwise than dbt, and what to write instead."""

from manifest_guard.cosmos.terms import SelectItem, Walk, parse_item

USE_A_TAG = "Give these nodes a tag, and use that."
_WHOLE_NAME = "a node's whole name, such as orders or orders_v2"


def explain_reading(item: str) -> str:
    """Return the likeliest reason for an item that Cosmos takes, and that is known to give other nodes than in dbt."""
    parsed = parse_item(item)
    values = [(method, value) for method, listed in parsed.filters.items() for value in listed]
    values += [(walk.method, walk.value) for walk in parsed.walks]
    values += [(f"config.{key}", value) for key, value in parsed.configs.items()]

    if any(character.isspace() for character in item):
        return "Cosmos does not split an item at spaces. Make each term an item of the list, with no space in it."
    if any(sign in value for _, value in values for sign in "*?["):
        return f"Cosmos has no wildcards. {USE_A_TAG}"
    if _lacks_a_term(item, parsed) or any(map(_has_unknown_method, parsed.walks)):
        return f"Cosmos does not know this method, or does not take it with + or @. {USE_A_TAG}"
    if any(len(listed) > 1 for method, listed in parsed.filters.items() if method != "tag"):
        return f"Cosmos unites terms of one kind, even between commas. {USE_A_TAG}"
    for method, value in values:
        if reason := _explain_term(method, value):
            return reason
    return "Cosmos follows + and @ in its own way, and also through tests. Name the nodes, or use a tag alone."


def _lacks_a_term(item: str, parsed: SelectItem) -> bool:
    """Return True if Cosmos has passed over one of the item's terms."""
    term_count = len(parsed.walks) + len(parsed.configs) + sum(map(len, parsed.filters.values()))
    return term_count < len(item.split(","))


def _has_unknown_method(walk: Walk) -> bool:
    """Return True for a term such as `group:finance+`, which Cosmos takes for a name or for a config that it lacks."""
    if walk.method == "config":
        return not walk.value.startswith(("config.materialized:", "config.schema:", "config.tags:", "config.meta"))
    return walk.method == "name" and ":" in walk.value


def _explain_term(method: str, value: str) -> str:
    """Return how Cosmos reads one term, or nothing if dbt reads such a term in the same way."""
    if method in ("path", "part_of_path") and value.startswith("/"):
        return "Only Airflow knows the absolute path. Write it from the root of the project."
    if method == "part_of_path":
        return f"With + or @, Cosmos takes every file whose path holds that text. {USE_A_TAG}"
    if method == "path":
        return "Cosmos goes by each node's own file, and a package's files lie under the folder of packages."
    if method == "source" and value.count(".") != 1:
        return "Cosmos needs each table by itself, as in source:NAME.TABLE."
    if method == "fqn":
        return f"Cosmos takes only a whole fqn, from the package to the name. {USE_A_TAG}"
    if method == "name":
        return f"With a dot, + or @, Cosmos takes only {_WHOLE_NAME}. For a folder, write path:FOLDER."
    if method == "word":
        return f"To Cosmos a word is a package, any folder, or {_WHOLE_NAME}. For one folder, write path:FOLDER."
    if method == "package":
        return "Cosmos needs the package's own name, also for the root project."
    if method.startswith("config"):
        return "Cosmos matches a config only if its value is a string, and not a number or a boolean."
    return ""
