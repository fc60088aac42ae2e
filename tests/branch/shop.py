"""A real git repository with a small dbt project in `dbt/`, and a dbt on PATH that notes each call."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from scripts import real_dbt
from tests.branch import replay

PROFILE = """
shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: shop.duckdb, schema: "{{ env_var('SHOP_SCHEMA', 'dev') }}"}
    prod: {type: duckdb, path: shop.duckdb, schema: prod}
"""
PROJECT = """
name: shop
profile: shop
vars:
  vat: 19
  region: north
  kind: table
  role: reader
  largest: 100
models:
  shop:
    marts:
      +materialized: table
"""
PROPERTIES = """
models:
  - name: stg_orders
    columns:
      - name: id
        data_tests: [unique]
  - name: promised
    config:
      contract: {enforced: true}
    columns:
      - {name: id, data_type: int}
sources:
  - name: raw
    schema: raw
    tables:
      - name: events
"""
MACROS = """
{% macro double(x) %}2 * {{ x }}{% endmacro %}
{% macro half(x) %}{{ x }} / 2{% endmacro %}
"""
FILES = {
    "../.gitignore": "target/\nlogs/\nprod/\ndbt_packages/\nprofiles.yml\n.env\npackage-lock.yml\n.user.yml\n",
    "profiles.yml": PROFILE,
    "dbt_project.yml": PROJECT,
    "models/schema.yml": PROPERTIES,
    "macros/sums.sql": MACROS,
    "models/stg_orders.sql": "select 1 as id, 10 as amount",
    "models/promised.sql": "select 1 as id",
    "models/history.sql": "{{ config(materialized='incremental') }}\nselect 1 as id, 2 as size",
    "models/sizes.sql": "select {{ half('size') }} as size from {{ ref('history') }}",
    "models/by_var.sql": "{{ config(materialized=var('kind')) }}\nselect 1 as id",
    "models/granted.sql": "{{ config(post_hook=\"grant select on {{ this }} to {{ var('role') }}\") }}\nselect 1 as id",
    "models/marts/prices.sql": "select id, amount * {{ var('vat') }} as gross from {{ ref('stg_orders') }}",
    "models/marts/report.sql": "select {{ double('gross') }} as a, '{{ var('region') }}' as b from {{ ref('prices') }}",
    "tests/small.sql": "select id from {{ ref('promised') }} where id > {{ var('largest') }}",
}  # fmt: skip
TAX = ("models/stg_orders.sql", "10 as amount", "10 as amount, 2 as tax")
ENGINES = [
    "recorded",
    pytest.param("2.0.0a4", marks=pytest.mark.live),
    pytest.param("1.12", marks=[pytest.mark.live, pytest.mark.long]),
]


def git(*arguments, folder="."):
    return subprocess.run(["git", *map(str, arguments)], cwd=folder, check=True, capture_output=True, text=True).stdout


def apply(*edits, folder="."):
    """An edit is (file, text), (file, old, new), or (file, None) to remove it."""
    for name, *texts in edits:
        file = Path(folder, name)
        if texts == [None]:
            file.unlink()
            continue
        if len(texts) == 2:
            assert texts[0] in file.read_text()
            texts = [file.read_text().replace(*texts)]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(texts[0])


def commit(*edits, folder="."):
    apply(*edits, folder=folder)
    git("add", "-A", folder=folder)
    git("commit", "-q", "--allow-empty", "-m", "Edit", folder=folder)


def new_repository(folder, *edits):
    Path(folder).mkdir(parents=True, exist_ok=True)
    git("init", "-q", "-b", "main", folder=folder)
    commit(*edits, folder=folder)


def ask_for(*packages):
    return "packages.yml", json.dumps({"packages": packages})


def names(unique_ids):
    """The names of the nodes, with `test` for any generic test."""
    return sorted(
        {"test" if key.count(".") > 2 and key.startswith("test.") else key.split(".")[-1] for key in unique_ids}
    )


def changed(report, in_branch=True):
    edits = (change for change in report["changes"] if change["kind"] in ("edit", "unknown"))
    return names(change["unique_id"] for change in edits if change["in_branch"] is in_branch)


def rules(report):
    return {finding["rule"] for finding in report["findings"]}


class Shop:
    """The working folder is the project's. The branch `mine` is checked out, at the one commit that `main` has."""

    def __init__(self, engine, folder, guard, monkeypatch):
        self.guard, self.engine, self.root = guard, engine, folder / "repo"
        self.cache, self.program, self._log = folder / "cache", folder / "bin/dbt", folder / "calls"
        variables = {
            "XDG_CACHE_HOME": self.cache,
            "GIT_CONFIG_GLOBAL": folder / "gitconfig",
            "GIT_CONFIG_NOSYSTEM": 1,
            "PATH": f"{self.program.parent}{os.pathsep}{os.environ['PATH']}",
        }
        for name, value in (real_dbt.OFFLINE | variables).items():
            monkeypatch.setenv(name, str(value))
        settings = '[user]\nname = test\nemail = test@example.invalid\n[protocol "file"]\nallow = always\n'
        apply(("gitconfig", settings), folder=folder)
        self.start_dbt_with("")
        apply(*FILES.items(), folder=self.root / "dbt")
        new_repository(self.root)
        monkeypatch.chdir(self.root / "dbt")
        git("checkout", "-q", "-b", "mine")

    def start_dbt_with(self, script):
        """Make dbt run this shell script first."""
        words = [sys.executable, "-IS", replay.__file__]
        if self.engine != "recorded":
            words = [real_dbt.executable(self.engine)]
        note = f'echo "$1" >> {shlex.quote(str(self._log))}'
        apply((self.program, f'#!/bin/sh\n{note}\n{script}\nexec {shlex.join(map(str, words))} "$@"\n'))
        self.program.chmod(0o755)

    def take_calls(self):
        """The commands that dbt was given since this was last asked."""
        calls = self._log.read_text().split() if self._log.exists() else []
        self._log.unlink(missing_ok=True)
        return sorted(calls)

    def dbt(self, *arguments):
        done = subprocess.run([self.program, *arguments, "--quiet"], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        self.take_calls()
        return done.stdout

    def share(self, *edits):
        """Commit to main, and start the branch anew from there."""
        commit(*edits)
        git("branch", "-f", "main")

    def deploy(self, *edits, target="dev"):
        """Have a teammate merge these edits, which the branch lacks, and write production's manifest from main."""
        git("checkout", "-q", "main")
        if edits:
            commit(*edits)
        self.dbt("parse", "--target-path", "prod", *(["--target", target] if target != "dev" else []))
        git("checkout", "-q", "mine")

    def diff(self, *options):
        run = self.guard("diff", "--base=main", "--format=json", *options)
        assert run.code != 2, run.err
        return run.json

    def diff_with_state(self, *options):
        self.dbt("parse")
        report = self.diff("--state=prod", *options)
        assert self.take_calls() == []
        return report
