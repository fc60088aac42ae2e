"""The rules that say whether deferral will happen. The state is the manifest that `--state` names.

- `place.py` explains a state that is not where dbt will look.
- `refusals.py` explains a state that the engine cannot read.
- `origin.py` checks that the state is of this project, from production, and recent.
- `staleness.py` checks that the local manifest is as new as the project's files.
- `deferral.py` checks, after a run, that the compiled SQL really reads from the state's relations.
"""

from manifest_guard.findings import Rule

STATE_MISSING = Rule(
    "state-missing",
    "error",
    "There is no manifest where the state should be",
    "dbt v1 stops with an error. dbt v2 stops at a `state:` selector, but under `--defer` it resolves every ref in the "
    "current target and reports success. `--state` must be the folder that holds `manifest.json`. A relative path "
    "starts from the project on v1, and from the current directory on v2. The finding is only a warning when the path "
    "comes from the environment alone and deferral is off, since a first deploy has no state yet.",
    ("dbt1150",),
)
STATE_PATH_DIFFERS = Rule(
    "state-path-differs",
    "warning",
    "A relative state path leads v1 and v2 to different manifests",
    "dbt v1 resolves a relative path from the project's folder, and dbt v2 resolves it from the current directory. Use "
    "an absolute path.",
)
STATE_IS_TARGET = Rule(
    "state-is-target",
    "error",
    "The state is the manifest that this run writes",
    "dbt overwrites the state manifest as it parses, and then compares the project with itself. `state:modified` "
    "selects nothing, and refs defer to the current target. Keep the state in a folder of its own, outside the target "
    "path.",
    ("dbt1084",),
)
STATE_INCOMPATIBLE = Rule(
    "state-incompatible",
    "error",
    "The dbt version that runs here cannot read the state",
    "This dbt refuses the manifest that another environment wrote, and stops. An older dbt version often cannot read a "
    "newer version's manifest, so upgrade development first and production last. `compat` shows the order, and "
    "`repair` can often make a copy that loads.",
    ("dbt1150",),
)
STATE_OTHER_PROJECT = Rule(
    "state-other-project",
    "error",
    "The state belongs to another project",
    "No unique id in the state manifest matches this project, so nothing defers and `state:modified` selects "
    "everything. Check which job or bucket the state comes from. The finding is only a warning when the state includes "
    "this project as a package.",
)
STATE_OTHER_ADAPTER = Rule(
    "state-other-adapter",
    "warning",
    "The state was written for another kind of warehouse",
    "The state manifest was written with a different adapter. Deferred refs get that warehouse's database and schema "
    "names, and the adapter's macros count as modified. Check which job or bucket the state comes from.",
)
STATE_NOT_PRODUCTION = Rule(
    "state-not-production",
    "warning",
    "The state seems to come from a CI or development run",
    "Most models in the state manifest are in a schema such as `dbt_cloud_pr_12_345`, `ci` or `dev`. Refs would defer "
    "to tables that are incomplete or already dropped, and changes would be measured against another branch. Take the "
    "state from a deploy job. A schema's name is only a hint, so a development schema gives a note instead of a "
    "warning.",
)
STATE_TOO_OLD = Rule(
    "state-too-old",
    "error",
    "The state is older than --max-state-age",
    "The job that publishes the state manifest may have stopped, or a cache may be serving an old copy. "
    "`state:modified` then selects everything that was merged since, and refs may defer to tables that no longer "
    "exist.",
)
PROJECT_UNREADABLE = Rule(
    "project-unreadable",
    "warning",
    "A file of the project cannot be read",
    "The file is not valid YAML, is not UTF-8, or is too large or too deeply nested, so the values that it sets were "
    "not checked. This can also be reported for a source with `overrides`, because each dbt version merges those in "
    "its own way. When a manifest is checked as well, the finding is only a note, since the manifest's own result "
    "still holds.",
)
MANIFEST_STALE = Rule(
    "manifest-stale",
    "warning",
    "The manifest is older than the project's files",
    "The result describes the project as it was when dbt last ran. Run `dbt parse` first. If every file is newer than "
    "the manifest, as after a fresh checkout, file times prove little and the finding is only a note. `diff` also "
    "compares each newer SQL file with the copy in the manifest. Under `--fail-on`, a stale manifest is an error "
    "unless you turn this rule off.",
)
DEFERRAL_CONFIRMED = Rule(
    "deferral-confirmed",
    "note",
    "The compiled SQL reads from the state's tables, so deferral worked",
    "In the compiled SQL, each `ref` to an unselected parent points to the table or view that the state manifest gives "
    "for it. This can be seen only in a manifest from `dbt compile`, `dbt run` or `dbt build`. A manifest from `dbt "
    "parse` has no compiled SQL, and proves nothing either way.",
)
DEFERRAL_NOT_APPLIED = Rule(
    "deferral-not-applied",
    "warning",
    "The compiled SQL reads from the current target instead of the state's tables",
    "In the compiled SQL, a `ref` to an unselected parent points to the current target. Either deferral was off, or "
    "dbt v2 did not find the state, or the parent already exists in the target and `--favor-state` was not given.",
)
