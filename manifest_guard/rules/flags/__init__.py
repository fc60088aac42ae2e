"""The rules about what goes wrong between the flags that a job sets and the flags that dbt ends up with.

Each check takes an `Invocation`, which is one dbt command as one engine reads it. `options.py` checks its command line,
`environment.py` its variables and `.env`, and `settings.py` the values that result.
"""

from manifest_guard.findings import Rule

FLAG_REFUSED = Rule(
    "flag-refused",
    "error",
    "dbt stops at an option, a variable or a project setting",
    "dbt exits before it reads your project. The cause may be a misspelt or repeated option, a switch whose value is "
    "not true or false, a variable that is set but empty (on dbt v2), or a setting that this dbt version no longer "
    "accepts. The finding says what to change.",
    ("dbt1005",),
)
FLAG_MISPLACED = Rule(
    "flag-misplaced",
    "error",
    "An option is on the wrong side of the command",
    "dbt stops if an option of the command, such as `--full-refresh`, comes before it. On dbt v1 that also holds for "
    "`--select`, `--vars`, `--threads`, `--target-path` and `--project-dir`, and no option may be on both sides. "
    "dbt 1.7 also wants `--state` and `--defer` after the command, and `--warn-error` before it. On dbt v2, a "
    "`--select` or `--exclude` just before the command takes the command for one more selector.",
)
FLAG_IGNORED = Rule(
    "flag-ignored",
    "warning",
    "A setting has no effect",
    "dbt silently ignores a key that `flags:` cannot set, such as `state`, `defer`, `log_path` or `full_refresh`, and "
    "a key that is written with hyphens. dbt v2 also ignores the log settings there, and `DBT_DEFER=false`. "
    "`--favor-state` does nothing without deferral. Set the flag in the way that the finding gives, or remove it.",
)
VARIABLE_PREFIX = Rule(
    "variable-prefix",
    "warning",
    "A variable has the wrong prefix for the engine",
    "dbt 1.10 and older ignore `DBT_ENGINE_` variables. When both prefixes are set, `DBT_ENGINE_` wins on 1.11, 1.12 "
    "and released v2, and `DBT_` on early v2 builds. `DBT_` alone works on every engine.",
)
VARIABLE_LEGACY = Rule(
    "variable-legacy",
    "warning",
    "A variable has a name that dbt has retired",
    "`DBT_ARTIFACT_STATE_PATH`, `DBT_DEFER_TO_STATE` and `DBT_FAVOR_STATE_MODE` are names from before dbt 1.5. On "
    "dbt v1 they override even the command line, and dbt v2 ignores them. Rename them to `DBT_STATE`, `DBT_DEFER` and "
    "`DBT_FAVOR_STATE`.",
)
VARIABLE_UNKNOWN = Rule(
    "variable-unknown",
    "error",
    "A variable uses the reserved prefix DBT_ENGINE_",
    "dbt v2 stops at a `DBT_ENGINE_` variable that it does not know, and v1 warns. For released v2 this is a warning, "
    "because its list of names keeps growing. Correct the name, or give your own variable another prefix.",
    ("dbt1005",),
)
ENV_FILE_CUT_SHORT = Rule(
    "env-file-cut-short",
    "warning",
    "dbt v2 does not read all of .env",
    "dbt v2 silently stops reading `.env` at the first line that it cannot parse. Such a line has a space outside "
    "quotes, a backslash as in a Windows path, an unmatched quote, a hyphen in a name, a name with no `=`, or bytes "
    "that are not UTF-8. If `DBT_STATE` comes after it, the run has no state and does not defer. dbt 1.12 skips the "
    "line and reads the rest. Put the value in single quotes, which works on both. The finding shows line numbers and "
    "the names of dbt's variables, but never a value.",
)
BEHAVIOUR_FLAG_IN_ENVIRONMENT = Rule(
    "behaviour-flag-in-environment",
    "warning",
    "A behaviour flag is set as a variable",
    "dbt reads behaviour flags only from `flags:` in dbt_project.yml. It ignores a `DBT_` variable of that name, and "
    "v2 stops at a `DBT_ENGINE_` one.",
    ("dbt1005",),
)
WARN_ERROR_CONFLICT = Rule(
    "warn-error-conflict",
    "error",
    "warn_error is set together with warn_error_options",
    "dbt v1 stops when both are set, wherever each comes from and even if `warn_error` is false. v2 runs, and turns "
    "every warning into an error. Keep `warn_error_options` alone: `error: all` does what `warn_error` does.",
)
DEFER_WITHOUT_STATE = Rule(
    "defer-without-state",
    "error",
    "Deferral is on, and no state is given",
    "dbt v1 stops. v2 reports success and resolves every ref in the current target, unless it gets a state from the "
    "dbt platform. Pass `--state`.",
)
SELECTOR_WITHOUT_STATE = Rule(
    "selector-without-state",
    "error",
    "A state: selector has no state to compare with",
    "dbt v1 and released v2 stop. Early v2 builds select nothing for `state:modified` and report success. Pass "
    "`--state`; on v1, `--defer-state` is not used for comparison. With dbt State turned on, the service answers, "
    "and the finding is a note.",
    ("dbt1600",),
)
DEFERRAL_OFF = Rule(
    "deferral-off",
    "note",
    "There is a state, but refs will not defer to it",
    "dbt v1 defers only with `--defer`, while v2 defers to any state unless given `--no-defer`. Pass one of the two, "
    "and the job keeps its meaning when the engine changes.",
)
DEFERRAL_PREFERS_TARGET = Rule(
    "deferral-prefers-target",
    "note",
    "A parent that exists in the target is used in place of the state's",
    "Without `--favor-state`, dbt defers only the parents that it does not find in the current target, so a table left "
    "by an earlier run wins, however stale. v2 also keeps the target's name when it cannot list the schema.",
)
COMPARISON_FLAG = Rule(
    "comparison-flag",
    "note",
    "A behaviour flag changes what state:modified selects",
    "When `state_modified_compare_more_unrendered_values` is off, a config that comes from `env_var` or `target` "
    "counts as modified whenever its value differs between the two runs. The flag changes what dbt writes into the "
    "manifest, so use the same setting for production's run and for yours. It is off by default on dbt 1.9 to 1.11, "
    "on by default on 1.12, and always on in dbt v2.",
)
