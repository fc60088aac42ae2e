from tests.rule_examples._making import example
from tests.support.rule_steps import Copy, Run

EXAMPLES = {
    "rollout-out-of-order": example(
        Run("compat prod=prod dev=target"), fails=Copy("v2", "prod"), passes=Copy("v2", "target")
    ),
    "rollout-blocked": example(Run("compat prod=prod dev=target"), fails=Copy("broken", "prod")),
}
