"""What the page's file holds, with no browser."""

import json
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.page.shops import HOSTILE_NAMES, hostile_shop, write_shop
from tests.support.projects import hooked, project, written
from tests.support.samples import ROOT, SAMPLES, write

PAGE_FOLDER = ROOT / "manifest_guard/report/page"
COMMANDS = {"inspect": ["inspect"], "diff": ["diff", "--state=prod", "--detail"]}
each_command = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


class Parsed(HTMLParser):
    """The tags of a page, and the text of its scripts."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.scripts = [], [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        if self.cdata_elem == "script":
            self.scripts.append(text)

    @property
    def data(self):
        return json.loads(self.scripts[0])


def write_change_with_secrets():
    """The edit breaks a reader on a line that holds a secret, and changes a hook that holds one."""
    before = {
        "stg": hooked("select id, amount, 'OLD_SQL_SECRET' as salt from @raw", "grant OLD_HOOK_SECRET"),
        "reader": "select amount, 'LINE_SECRET' as pepper from @stg",
    }
    after = {"stg": hooked("select id, 'NEW_SQL_SECRET' as salt from @raw", "grant NEW_HOOK_SECRET")}
    for nodes, folder in ((before, "prod"), (before | after, "target")):
        manifest = project(nodes)
        manifest["metadata"] = manifest["metadata"] | {"env": {"token": "ENV_SECRET"}}
        write(manifest, f"{folder}/manifest.json")


@each_command
def test_sql_and_config_values_are_there_only_with_show_values(guard, command):
    write_change_with_secrets()
    page = guard(*command, "--format=html").out
    assert "pepper" in page
    assert re.findall(r"\w+_SECRET", page) == []

    shown = set(re.findall(r"[A-Z_]+_SECRET", guard(*command, "--format=html", "--show-values").out))
    assert shown >= {"NEW_SQL_SECRET", "NEW_HOOK_SECRET", "LINE_SECRET"}
    assert "ENV_SECRET" not in shown


@each_command
def test_the_page_refers_to_nothing_outside_itself(guard, command):
    write_change_with_secrets()
    page = guard(*command, "--format=html").out
    attributes = Parsed(page).attributes
    assert re.findall(r"\w+://|@import|url\(", page) == []
    assert [link for name, link in attributes if name in ("href", "src") and not link.startswith("#")] == ["data:,"]
    [policy] = [value for _, value in attributes if value and value.startswith("default-src 'none';")]
    assert "unsafe" not in policy


@each_command
def test_hostile_names_add_no_markup(guard, command):
    write_change_with_secrets()
    harmless = Parsed(guard(*command, "--format=html").out)

    written(hostile_shop(), {"base": "select 1 as id"})
    manifest = project(hostile_shop([]) if command[0] == "diff" else hostile_shop())
    manifest["metadata"] = manifest["metadata"] | {"project_name": "</title><b>\u202e$script"}
    write(manifest, "target/manifest.json")
    page = guard(*command, "--format=html", "--show-values").out
    hostile = Parsed(page)
    assert page.isascii()
    assert hostile.tags == harmless.tags
    assert "<" not in hostile.scripts[0]
    assert set(HOSTILE_NAMES) <= set(hostile.data["texts"])


def test_the_bytes_do_not_depend_on_the_terminal_or_the_run():
    write_shop(hostile_shop())
    command = [sys.executable, "-m", "manifest_guard", "inspect", "--format=html"]
    pages = [
        subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(ROOT)} | settings)
        for settings in (
            {"PYTHONIOENCODING": "utf-8", "PYTHONHASHSEED": "1"},
            {"PYTHONIOENCODING": "cp1252", "PYTHONHASHSEED": "2", "COLUMNS": "20", "FORCE_COLOR": "1"},
        )
    ]
    assert pages[0] == pages[1]


def test_a_viewer_that_runs_no_script_still_shows_the_verdict(guard):
    page = guard("diff", SAMPLES / "renamed", "--state", SAMPLES / "clean", "--format=html").out
    assert "<h1>Breaks 2 models." in page


def test_every_script_and_style_is_in_the_page(guard):
    page = guard("inspect", SAMPLES / "clean", "--format=html").out
    files = [*PAGE_FOLDER.glob("scripts/*"), *PAGE_FOLDER.glob("styles/*")]
    assert files
    assert [file.name for file in files if file.read_text(encoding="ascii") not in page] == []


def test_the_wheel_holds_the_page_s_files(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    files = [file for file in PAGE_FOLDER.rglob("*") if file.suffix in (".html", ".css", ".js")]
    assert {file.suffix for file in files} == {".html", ".css", ".js"}
    with ZipFile(wheel) as archive:
        assert {file.relative_to(ROOT).as_posix() for file in files} <= set(archive.namelist())
