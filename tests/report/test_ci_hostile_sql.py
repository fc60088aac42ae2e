"""Column names, SQL and owners reach the CI formats through what a change breaks, and stay text there."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.report.test_ci_formats import GFM, READERS
from tests.support.checkout import checkout, parsed
from tests.support.samples import sample, write

HOSTILE = "\x1b[31m\n::error::x\r##[error]y <b>]]>&[a](b) @team %0A {0} | `c` ```\x9b\u202e"
STORES, READER = "model.shop.stg_stores", "model.shop.dim_stores"
SECRET = "hunter2"
FORMATS = [*READERS, "markdown"]


def rewrite(node, sql):
    node.update(raw_code=sql, checksum={"name": "sha256", "checksum": ascii(sql)})
    for key in ("compiled", "compiled_code"):
        node.pop(key, None)


def reports(guard, column, *options):
    """Every report on a change that renames `old{column}`, under a reader with hostile owners."""
    reader_sql = f'select store_id,\n/* {SECRET} <i> */ "old{column}" as city from ' + "{{ ref('stg_stores') }}"

    def with_column(name, manifest):
        rewrite(manifest["nodes"][STORES], f'select 1 as store_id, 2 as "{name}{column}"')
        rewrite(manifest["nodes"][READER], reader_sql)
        for owned in [*manifest["exposures"].values(), *manifest["groups"].values()]:
            owned["owner"] = {"name": f"owner{HOSTILE}", "email": f"mail{HOSTILE}"}
        for exposure in manifest["exposures"].values():
            exposure["depends_on"]["nodes"].append(READER)
        manifest.update(parent_map=None, child_map=None)
        return manifest

    write(with_column("old", sample("clean")), "prod/manifest.json")
    project = checkout(folder="dbt")
    (project / "models/marts/dim_stores.sql").write_bytes(reader_sql.encode())
    parsed(project, edit=lambda manifest: with_column("new", manifest))
    files = [f"--report={format}={format}" for format in [*FORMATS, "json"]]
    log = guard("diff", "--project-dir=dbt", "--state=prod", "--detail", *files, *options).out
    return {"text": log} | {format: Path(format).read_bytes().decode() for format in [*FORMATS, "json"]}


@pytest.mark.parametrize("options", [[], ["--show-values"]])
def test_they_stay_text(guard, options):
    found = reports(guard, HOSTILE, *options)
    rules = [finding["rule"] for finding in json.loads(found["json"])["findings"]]
    assert "broken-column" in rules
    for format, report in found.items():
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x9b\u202e]|##\[", report), format
        commands = [line for line in report.splitlines() if line.lstrip().startswith("::")]
        assert len(commands) == (len(rules) if format == "github" else 0), format
    for format in FORMATS:
        assert re.search(r"old.*x1b", found[format]), format
        assert re.search(r"owner\S*x1b", found[format]), format
    for format, read in READERS.items():
        assert sorted(rule for rule, *_ in read(found[format])) == sorted(rules)
    assert "%250A" in found["github"]
    assert not re.search(r"(?<!\{)\{0}|]\(", found["sarif"])
    assert not ElementTree.fromstring(found["junit"]).findall(".//b")
    outside_code = re.sub(r"<pre>.*?</pre>", "", GFM.render(found["markdown"]), flags=re.DOTALL)
    assert not re.search(r"<[bi]>|<a |<code>c<|@team", outside_code)


def test_the_line_that_breaks_is_marked_but_not_posted(guard):
    found = reports(guard, "_name")
    assert SECRET in found["text"]
    assert not [format for format in FORMATS if SECRET in found[format]]
    for format, read in READERS.items():
        assert ("broken-column", "dbt/models/marts/dim_stores.sql", 2) in read(found[format])
