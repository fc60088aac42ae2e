from tests.rule_examples._making import example
from tests.support.rule_steps import Copy, Run, State

EXAMPLES = {
    "repair-declined": example(
        Run("repair prod --engine 2.0 -o repaired/manifest.json"),
        fails=State("metadata", "adapter_type", "sqlserver"),
        passes=Copy("broken", "prod"),
    ),
}
