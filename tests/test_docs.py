"""The commands that the README and the docs show, and the links between pages."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.samples import ROOT, SAMPLES

README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", SAMPLES / "README.md", *sorted(ROOT.glob("docs/*.md"))]
INSTALL_AND_CHECK, RUN_THE_TESTS = re.findall(r"```sh\n(python3 .*)\n```", README)
FIRST_OUTPUT = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1]
SESSION = re.compile(r"```console\n\$ manifest-guard ([^\n]*sample_manifests[^\n]*)\n(.*?)```", re.DOTALL)
SESSIONS = [session for page in PAGES for session in SESSION.findall(page.read_text(encoding="utf-8"))]


def ageless(text):
    return re.sub(r"[\d,]+ \w+ old", "old", text)


@pytest.mark.parametrize(
    ("command", "output"),
    [(INSTALL_AND_CHECK.rpartition("manifest-guard ")[2], FIRST_OUTPUT), *SESSIONS],
    ids=lambda text: text.split()[0],
)
def test_a_command_prints_what_is_shown(guard, command, output):
    shutil.copytree(SAMPLES, SAMPLES.name)
    assert ageless(guard(*shlex.split(command)).out) == ageless(output)


def test_ci_runs_the_readme_s_test_command():
    assert RUN_THE_TESTS in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.live
def test_the_first_command_works_on_a_fresh_copy():
    shutil.copytree(ROOT, "copy", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    done = subprocess.run(INSTALL_AND_CHECK, shell=True, cwd="copy", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, FIRST_OUTPUT)
    installed = Path("copy/.venv/bin/manifest-guard").absolute()
    assert subprocess.run([installed, "check", SAMPLES / "clean"]).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.is_file()
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
        assert anchor in ["", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)]
