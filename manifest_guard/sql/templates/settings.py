"""What a template reads of the run's settings: `var`, `env_var`, `target` and `flags`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from manifest_guard.manifest.entry import mapping
from manifest_guard.sql.placeholders import TARGET_PARTS, VAR_MARK, placeholder
from manifest_guard.sql.templates.jobs import EVERY_VAR, ProjectFacts, RenderJob
from manifest_guard.sql.templates.passes import Pass
from manifest_guard.sql.templates.values import MISSING, ContextObject, Unknown, has_hole, may_be_undefined

# fmt: off
_FACTS_OF_THE_RUN = (
    "invocation_id", "thread_id", "invocation_args_dict", "dbt_metadata_envs", "defer_relation",
)
# fmt: on
# Every target has these, and they are strings.
_TARGET_TEXTS = ("name", "target_name", "schema", "database", "profile_name")


class RunSettings:
    """The settings as one pass sees them."""

    def __init__(self, run: Pass, facts: ProjectFacts, job: RenderJob, render_text: Callable[[Any], Any]) -> None:
        """`render_text` renders the Jinja in a var's value."""
        self._run = run
        self._facts = facts
        self._job = job
        self._render_text = render_text
        # A template that changes a var's list sees that when it reads the var again, so each is one object.
        self._unknown_vars: dict[Unknown, Unknown] = {}

    def make_names(self) -> dict[str, Any]:
        """Return the settings by the names that dbt gives them."""
        # A model is rendered as `dbt build` or `dbt run` would render it.
        commands = ("build", "test") if self._job.unique_id.startswith("test.") else ("build", "run")
        flags = {"WHICH": Unknown(placeholder("run", "command"), options=commands)}
        return {
            **{name: Unknown(placeholder("run", name)) for name in _FACTS_OF_THE_RUN},
            "run_started_at": self._job.started_at or Unknown(placeholder("run", "run_started_at")),
            "var": ContextObject("var", self._read_var, {"has_var": self._has_var}),
            "env_var": self._read_env_var,
            "target": ContextObject("target", members={"get": self._get_target}, find_other=self._read_target),
            "flags": ContextObject("flags", members=flags, find_other=_read_flag),
            "should_full_refresh": lambda: Unknown(placeholder("run", "full refresh")),
        }

    def _read_var(self, var_name: Any, default: Any = MISSING) -> Any:
        """Return a var's value. It is unknown if the files that could set it are not at hand."""
        run = self._run
        name = run.write(var_name)
        run.notes.variables.add(name)
        value = self._find_var(name)
        if isinstance(value, Unknown):
            # Like any argument, the default may hold SQL.
            value = run.derive("var", value, None if default is MISSING else default)
            return self._unknown_vars.setdefault(value, replace(value, may_be_undefined=may_be_undefined(default)))
        run.has_read_setting = True
        if value is not MISSING:
            return self._render_text(value)
        if default is not MISSING:
            return default
        run.notes.missing_variables.add(name)
        value = _make_unknown_var(name)
        return self._unknown_vars.setdefault(value, value)

    def _has_var(self, var_name: Any) -> Any:
        name = self._run.write(var_name)
        self._run.notes.variables.add(name)
        self._run.has_read_setting = True
        value = self._find_var(name)
        if isinstance(value, Unknown):
            return self._run.derive("has_var", value)
        return value is not MISSING

    def _find_var(self, name: str) -> Any:
        """Return the value that prevails: of `--vars`, then of the root project, then of the node's own package."""
        facts, job = self._facts, self._job
        if has_hole(name) or name in job.hidden_vars or EVERY_VAR in job.hidden_vars:
            return _make_unknown_var(name)
        if name in facts.given_vars:
            return facts.given_vars[name]
        for project in (facts.name, job.package):
            if project not in facts.config.variables:
                return _make_unknown_var(name)
            variables = facts.config.variables[project]
            for scope in (mapping(variables.get(job.package)), variables):
                if name in scope:
                    return scope[name]
        return MISSING

    def _read_env_var(self, var: Any, default: Any = None) -> Unknown:
        """Return an unknown text. The environment is never read, and the default counts only if it is not set there."""
        word = self._run.derive("env_var", Unknown(placeholder("value", "env_var")), var, default).word
        is_text = default is None or isinstance(default, str)
        return Unknown(word, is_text=is_text, may_be_undefined=may_be_undefined(default))

    def _read_target(self, name: str) -> Any:
        if name == "type":
            return self._facts.adapter
        if name in ("name", "target_name") and self._facts.target is not None and not self._job.hides_target:
            self._run.has_read_setting = True
            return self._facts.target
        is_text = name in _TARGET_TEXTS
        word = TARGET_PARTS.get(name) or placeholder("run", f"target.{name}")
        return Unknown(word, is_text=is_text, may_be_undefined=not is_text)

    def _get_target(self, name: Any, default: Any = None) -> Any:
        value = self._read_target(self._run.write(name))
        if isinstance(value, Unknown) and value.may_be_undefined:
            return replace(self._run.derive("get", value, default), may_be_undefined=may_be_undefined(default))
        return value


def _make_unknown_var(name: str) -> Unknown:
    return Unknown(placeholder("value", f"{VAR_MARK} {name}"))


def _read_flag(name: str) -> Unknown:
    return Unknown(placeholder("run", f"flags.{name}"), may_be_undefined=True)
