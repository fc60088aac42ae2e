"""The value of a `var` is in no parsed manifest, so an edit to it shows only once both sides are compiled."""

from collections.abc import Collection

from manifest_guard.commands.diff.pair import Pair
from manifest_guard.commands.diff.traits import IS_COMPILED, READS_VARIABLE, VARIABLE_CALL
from manifest_guard.manifest.graph import inverted, reached


def unseen_variable_readers(pair: Pair, built: Collection[str]) -> list[str]:
    """The models outside `built` that read a `var`, or call a macro that does, and are not compiled on both sides."""
    own = {key: macro for key, macro in pair.local.macros.items() if not pair.macros.is_built_in(key)}
    reading = [key for key, macro in own.items() if VARIABLE_CALL.search(macro.sql)]
    macros = reached(reading, inverted((key, macro.macros) for key, macro in own.items())).keys()
    state = pair.state.nodes
    return sorted(
        key
        for key, node in pair.local.nodes.items()
        if node.type == "model"
        and (node.traits & READS_VARIABLE or not macros.isdisjoint(node.macros))
        and key in state
        and key not in built
        and not node.traits & state[key].traits & IS_COMPILED
    )
