"""The rule that `repair` reports when it writes nothing."""

from manifest_guard.findings import Rule

REPAIR_DECLINED = Rule(
    "repair-declined",
    "error",
    "`repair` cannot make a sound copy",
    "A copy that loads would need a guess about which relation a node names, the loss of a node, or a change of "
    "meaning, so nothing was written. The finding gives the reason, and those before it say what is still refused. "
    "Correct the project and write the manifest again, or defer with an engine that loads it as it is.",
)
