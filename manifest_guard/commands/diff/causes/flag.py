"""What a manifest shows of `state_modified_compare_more_unrendered_values`, which it does not record."""

from itertools import islice

from manifest_guard.commands.diff.sides import ManifestIndex
from manifest_guard.commands.diff.traits import COMPUTES_CONFIG
from manifest_guard.manifest.calls import config_calls, words_of
from manifest_guard.manifest.entry import RawEntry

_MOST_SAMPLED = 20
_COMPUTED = frozenset(("var", "env_var", "target"))


def was_turned_off(side: ManifestIndex) -> bool:
    """Whether a dbt that has the flag on by default wrote this manifest without it."""
    if not side.writer or side.writer.family != "v1" or not side.writer.dialect.compare_unrendered:
        return False
    models = (key for key, node in side.nodes.items() if node.type == "model" and node.traits & COMPUTES_CONFIG)
    sample = map(side.entry, islice(models, _MOST_SAMPLED))
    # The root project may override what a package's model sets.
    root = side.metadata.get("project_name")
    return any(_stores_rendered(model) for model in sample if model.get("package_name") == root)


def _stores_rendered(model: RawEntry) -> bool:
    """With the flag on, the raw config would hold the text of a computed argument, and not its value."""
    call = next(config_calls(model["raw_code"]), None)
    if not call or not call.certain or model.get("language") == "python":
        return False
    raw = model["unrendered_config"]
    for key, argument in call.keywords.items():
        names = _COMPUTED.intersection(words_of(argument))
        # Even with the flag on, a mapping that holds a computed value is stored rendered. So only plain values tell.
        is_plain = key in raw and not isinstance(raw[key], dict | list)
        if names and is_plain and not any(name in str(raw[key]) for name in names):
            return True
    return False
