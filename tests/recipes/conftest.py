import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.recipes.runners import GitHubJob
from tests.support.samples import ROOT

# The comments of the pull request are a JSON file. gh would answer in the same way, and uses the same jq language.
GH = """
[[ ! -f $TOOLS/read-only || $* != *--method* ]] || { echo "gh: HTTP 403" >&2; exit 1; }
comments=$TOOLS/comments.json last=${*: -1}
case "$*" in
  "api --paginate repos/team/shop/issues/7/comments --jq "*) exec jq "$last" "$comments" ;;
  *"--method POST repos/team/shop/issues/7/comments --field body=@"*)
    edit='. + [{id: length, user: {login: "github-actions[bot]"}, body: $body}]' ;;
  *"--method PATCH repos/team/shop/issues/comments/"*" --field body=@"*) edit=".[${5##*/}].body = \\$body" ;;
  *) exit 1 ;;
esac
jq --rawfile body "${last#body=@}" "$edit" "$comments" > "$comments.new" && mv "$comments.new" "$comments"
"""
PYTHON = f"""
case "$1 $2" in
  "-m venv") mkdir -p "$3/bin" && ln -sf "$TOOLS/python" "$TOOLS/manifest-guard" "$3/bin" ;;
  "-m pip") ;;
  *) exec {shlex.quote(sys.executable)} "$@" ;;
esac
"""
PROGRAM = f'PYTHONPATH={shlex.quote(str(ROOT))} exec {shlex.quote(sys.executable)} -m manifest_guard "$@"'


class Tools:
    """Programs on PATH that note their working folder and arguments, and reach no network."""

    def __init__(self, folder):
        self.folder = folder
        self.comments = []

    def add(self, name, script=""):
        note = f"""printf '%s\\0' "$PWD" "$@" $'\\1' >> "$TOOLS/{name}.calls"\n"""
        (self.folder / name).write_text(f"#!/usr/bin/env bash\n{note}{script}\n")
        (self.folder / name).chmod(0o755)

    def calls(self, name):
        file = self.folder / f"{name}.calls"
        calls = [call.split("\0")[:-1] for call in file.read_text().split("\1\0")[:-1]] if file.exists() else []
        return [(os.path.relpath(folder), *arguments) for folder, *arguments in calls]

    @property
    def comments(self):
        return [comment["body"] for comment in json.loads((self.folder / "comments.json").read_text())]

    @comments.setter
    def comments(self, comments):
        listed = [{"id": at, "user": {"login": login}, "body": body} for at, (login, body) in enumerate(comments)]
        (self.folder / "comments.json").write_text(json.dumps(listed))


@pytest.fixture
def tools(tmp_path_factory, monkeypatch):
    if os.name != "posix":
        pytest.skip("needs bash")
    tools = Tools(tmp_path_factory.mktemp("tools"))
    for name, script in {"gh": GH, "python": PYTHON, "manifest-guard": PROGRAM, "pip": "", "dbt": ""}.items():
        tools.add(name, script)
    monkeypatch.setenv("TOOLS", str(tools.folder))
    monkeypatch.setenv("PATH", str(tools.folder), prepend=os.pathsep)
    return tools


@pytest.fixture
def new_job(tools, tmp_path_factory):
    return lambda **options: GitHubJob(Path(tools.folder, "python"), tmp_path_factory.mktemp("runner"), **options)
