from tests.rule_examples._making import example
from tests.support.rule_steps import File

MANIFEST = "target/manifest.json"

EXAMPLES = {
    "file-corrupt": example(fails=File(MANIFEST, '{"metadata": {"dbt_ver'), refused_by=["2.0"]),
    "file-encoding": example(fails=File(MANIFEST, "{}", "utf-16"), refused_by=["2.0"]),
    "not-a-manifest": example(fails=File(MANIFEST, "<html>403 Forbidden</html>"), refused_by=["2.0"]),
}
