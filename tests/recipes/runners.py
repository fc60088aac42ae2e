"""Just enough of GitHub's and GitLab's runners to run the shell steps of action.yml and of docs/ci.md."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.support.samples import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
THIS_ACTION = "OWNER/manifest-guard@REVISION"


def recipes(heading):
    page = (ROOT / "docs/ci.md").read_text(encoding="utf-8")
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", section, re.DOTALL)]


def bash(script, variables, folder="."):
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(command, env=os.environ | variables, cwd=folder, encoding="utf-8", **streams)


def run_on_gitlab(job):
    """The lines of a script share one shell, and the first that fails ends it."""
    return bash("\n".join(job["script"]), {"CI_PROJECT_DIR": str(Path.cwd())})


class GitHubJob:
    """Runs in the working folder. `python` is what actions/setup-python gives; other actions are only noted."""

    def __init__(self, python, temp, name="dbt", context=None):
        self.python, self.temp = python, temp
        self.context = {"github.token": "job-token", "github.event.pull_request.number": "7"} | (context or {})
        self.variables = {"GITHUB_WORKSPACE": str(Path.cwd()), "RUNNER_TEMP": str(temp), "GITHUB_JOB": name}
        self.variables |= {"GITHUB_ACTION_PATH": str(ROOT), "GITHUB_STEP_SUMMARY": str(temp / "summary.md")}
        self.variables |= {"GITHUB_WORKFLOW": "CI", "GITHUB_REPOSITORY": "team/shop"}
        self.variables |= {"GITHUB_SERVER_URL": "https://github.invalid"}
        self.log, self.used, self.ok = "", [], True
        self.artifacts, self.can_upload = {}, True

    def run(self, job):
        self.ok = self._steps(job["steps"], self.context, {}, job["defaults"]["run"]["working-directory"])
        return self

    def action(self, inputs, variables=None):
        """Gives the action's outputs."""
        assert set(inputs) <= set(ACTION["inputs"])
        values = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | inputs
        context = self.context | {f"inputs.{name}": _text(value) for name, value in values.items()}
        self.ok = self._steps(ACTION["runs"]["steps"], context, variables or {}, ".")
        return {name: _filled(spec["value"], context) for name, spec in ACTION["outputs"].items()}

    def _steps(self, steps, context, inherited, folder):
        ok = True
        for step in steps:
            condition = step.get("if", "").removeprefix("${{").removesuffix("}}").strip()
            if not (ok or "!cancelled()" in condition) or not _holds(condition, context):
                continue
            variables = inherited | {name: _filled(value, context) for name, value in step.get("env", {}).items()}
            self.ok = True
            if "run" in step:
                outputs = self._script(step["run"], variables, folder)
            elif step["uses"] == THIS_ACTION:
                outputs = self.action(step["with"], variables)
            elif step["uses"].startswith("actions/upload-artifact@"):
                outputs = self._upload(Path(_filled(step["with"]["path"], context)))
            else:
                self.used.append(step["uses"].partition("@")[0])
                outputs = {"python-path": str(self.python)}
            ok = ok and (self.ok or step.get("continue-on-error", False))
            context.update({f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()})
        return ok

    def _upload(self, file):
        """An artifact that is not zipped has the name of its file, and a run takes each name once."""
        self.ok = self.can_upload and file.name not in self.artifacts
        if not self.ok:
            return {}
        self.artifacts[file.name] = file.read_text(encoding="utf-8")
        return {"artifact-url": f"https://github.invalid/team/shop/actions/runs/1/artifacts/{len(self.artifacts)}"}

    def _script(self, script, variables, folder):
        assert "${{" not in script, "an expression in a script lets its value run as code"
        with tempfile.NamedTemporaryFile("r", dir=self.temp, encoding="utf-8", newline="") as file:
            done = bash(script, self.variables | variables | {"GITHUB_OUTPUT": file.name}, folder)
            self.log += done.stdout
            self.ok = done.returncode == 0
            return dict(_outputs(iter(file.read().split("\n")[:-1])))


def _outputs(lines):
    for line in lines:
        name, mark, rest = re.fullmatch(r"([\w-]+)(=|<<)(.*)", line).groups()
        yield name, rest if mark == "=" else "\n".join(iter(lines.__next__, rest))


def _text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def _filled(text, context):
    return re.sub(r"\$\{\{ ([\w.-]+) }}", lambda match: context.get(match[1], ""), text)


def _holds(condition, context):
    for term in condition.split(" && ") if condition else ():
        if term == "!cancelled()":
            continue
        file, name, other = re.fullmatch(r"(?:hashFiles\('(.*)'\)|([\w.-]+)) != '(\w*)'", term).groups()
        if file and not Path(file).exists():
            return False
        if name and context.get(name, "") == other:
            return False
    return True
