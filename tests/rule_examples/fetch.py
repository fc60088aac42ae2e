from tests.rule_examples._making import command, example
from tests.support.rule_steps import Run, Serve, Variable

FETCH = "fetch dbt://job/1 -o prod"

EXAMPLES = {
    "fetch-denied": example(Run(FETCH), fails=Variable("DBT_CLOUD_TOKEN", "expired")),
    "fetch-no-manifest": command("fetch dbt://run/101 -o prod", "fetch dbt://run/100 -o prod"),
    "fetch-ci-job": command("fetch dbt://job/2 -o prod", FETCH),
    "fetch-storage-blocked": example(Run(FETCH), fails=Serve("storage", 403)),
    "fetch-rate-limited": example(Run(FETCH), fails=Serve("API", 429)),
    "fetch-failed": example(Run(FETCH), fails=Serve("API", 500)),
}
