import re
import shlex
from pathlib import Path

from tests.support.checkout import TYPO, checkout, with_typo
from tests.support.samples import SALES, SAMPLES, sample, write


def command_in(text, name):
    return shlex.split(re.search(f"`manifest-guard ({name}[^`]*)`", text)[1])


def test_a_pass_is_one_line(guard):
    checkout()
    assert guard("check").out == "target/manifest.json (dbt 1.12.8): 1.12 loads, 2.0 loads. No findings.\n"


def test_a_fault_shows_its_line_and_ends_with_the_next_step(guard):
    checkout("broken")
    lines = guard("check").out.splitlines()
    assert lines[0].startswith("error[config-type]: ")
    assert lines[1:4] == [
        "  --> dbt_project.yml:11:25",
        "11 |       +static_analysis: off",
        "   |                         ^^^",
    ]
    assert lines[-3:] == [
        "target/manifest.json (dbt 1.10.23): 1.10 loads, 2.0 refuses",
        "1 error.",
        "`manifest-guard fix` corrects it in the project; then run dbt again.",
    ]


def test_the_commands_that_it_names_work(guard):
    checkout("broken", "my dbt")
    write(sample("broken"), "prod/manifest.json")
    out = guard("check", "prod", "--engine=2.0", "--project-dir=my dbt").out
    assert "  --> my dbt/dbt_project.yml:11:25" in out
    assert guard(*command_in(out, "repair")).code == guard("check", "repaired", "--engine=2.0").code == 0
    assert guard(*command_in(out, "fix")).code == 0
    assert "static_analysis: 'off'" in Path("my dbt/dbt_project.yml").read_text()


def test_named_engines_show_their_evidence(guard):
    manifest = sample("clean")
    manifest["parent_map"] = manifest["child_map"] = manifest["unit_tests"] = {}  # Cosmos would warn of the unit test
    lines = guard("check", write(manifest), "--engine=1.12", "--engine=cosmos").out.splitlines()
    assert re.fullmatch(r"manifest.json: shop, dbt 1.12.8, duckdb, \d+ \w+ old, 5 models", lines[0])
    assert lines[1] == "  1.12    loads    (run: dbt Core 1.12.8)"
    assert lines[2].startswith("  cosmos  renders  (run: ")
    assert lines[3:] == ["No findings."]


def test_a_state_shows_its_role(guard):
    checkout()
    write(sample("broken"), "prod/manifest.json")
    out = guard("check", "--state=prod").out
    assert "error[config-type]: state prod/manifest.json: " in out
    assert re.search(r"^state prod/manifest.json \(dbt 1.10.23, .* old\): .*2.0 refuses$", out, re.MULTILINE)


def test_an_unverified_writer_never_looks_clean(guard):
    manifest = sample("clean")
    manifest["metadata"]["dbt_version"] = "1.15.0"
    Path("manifest-guard.toml").write_text('[severity]\nengine-not-verified = "off"')
    for format in ("text", "markdown"):
        assert "dbt 1.15.0, NOT VERIFIED" in guard("check", write(manifest), f"--format={format}").out
    assert "loads as 2.0 (NOT VERIFIED)" in guard("check", SAMPLES / "clean", "--engine=2.7").out


def test_a_first_run_fits_a_screen(guard):
    manifest = sample("broken")
    with_typo()(manifest)
    sales = manifest["nodes"][SALES]
    for number in range(40):
        key, config = f"model.shop.m{number}", {**sales["config"], "on_schema_change": f"typo_{number}"}
        manifest["nodes"][key] = {**sales, "unique_id": key, "config": config}
    out = guard("check", write(manifest)).out
    assert len(out.splitlines()) <= 40
    assert "error[config-type]" in out
    assert re.search(rf"warning +{TYPO} +41 findings, 41 models", out)
    assert "--detail" in out.splitlines()[-1]
    assert guard("check", "manifest.json", "--detail").out.count(f"warning[{TYPO}]") == 41
