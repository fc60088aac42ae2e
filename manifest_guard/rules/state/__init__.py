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
    "dbt v1 stops. dbt v2 stops at a `state:` selector, but under `--defer` it reports success and resolves every ref "
    "in the current target. `--state` must name the folder that holds `manifest.json`. A relative path starts from the "
    "project on v1 and from the working folder on v2. The finding is a warning when the path comes only from the "
    "environment and deferral is off, as on a first deploy.",
    ("dbt1150",),
)
STATE_PATH_DIFFERS = Rule(
    "state-path-differs",
    "warning",
    "A relative state path leads v1 and v2 to different manifests",
    "dbt v1 starts a relative path from the project, and v2 from the working folder. Give an absolute path.",
)
STATE_IS_TARGET = Rule(
    "state-is-target",
    "error",
    "The state is the manifest that this run writes",
    "dbt overwrites the state as it parses, and then compares the project with itself: `state:modified` selects "
    "nothing, and refs defer to the current target. Keep the state in a folder of its own.",
    ("dbt1084",),
)
STATE_INCOMPATIBLE = Rule(
    "state-incompatible",
    "error",
    "The engine cannot read the state",
    "The dbt that runs here refuses the manifest that another environment wrote, and stops. An older engine often "
    "cannot read a newer one's, so upgrade from the lowest environment upwards. `compat` gives the order, and "
    "`repair` can often make a copy that loads.",
    ("dbt1150",),
)
STATE_OTHER_PROJECT = Rule(
    "state-other-project",
    "error",
    "The state belongs to another project",
    "No unique id matches, so nothing defers and `state:modified` selects everything. Check which job or bucket the "
    "state comes from. The finding is a warning when the state holds this project as a package.",
)
STATE_OTHER_ADAPTER = Rule(
    "state-other-adapter",
    "warning",
    "The state was written for another kind of warehouse",
    "Deferred refs get the other warehouse's database and schema names, and adapter macros count as modified.",
)
STATE_NOT_PRODUCTION = Rule(
    "state-not-production",
    "warning",
    "The state looks written by a CI or development run",
    "Most of its models are in a schema such as `dbt_cloud_pr_12_345`, `ci` or `dev`. Refs would defer to tables that "
    "are partial, or already dropped, and changes would be measured against another branch. Take the state from a "
    "deploy job. Names are only a hint, so a development schema gives a note.",
)
STATE_TOO_OLD = Rule(
    "state-too-old",
    "error",
    "The state is older than --max-state-age",
    "Whatever publishes the state has stopped, or a cache serves an old copy. `state:modified` then selects "
    "everything merged since, and refs may defer to tables that no longer exist.",
)
PROJECT_UNREADABLE = Rule(
    "project-unreadable",
    "warning",
    "A file of the project cannot be read",
    "It is not valid YAML, not UTF-8, or past a limit, so the values that it sets are not checked. Nor are those of "
    "a source with `overrides`, which each line of dbt merges in its own way. Beside a manifest, which has its own "
    "verdict, the finding is a note.",
)
MANIFEST_STALE = Rule(
    "manifest-stale",
    "warning",
    "The manifest is older than the project's files",
    "The verdict is about the project as it was when dbt last ran. Run `dbt parse` first. When every file is newer, "
    "as after a fresh checkout, the times prove little and the finding is a note. `diff` also compares each newer "
    "SQL file with the manifest's copy, and under `--fail-on` a stale manifest is an error unless this rule is off.",
)
DEFERRAL_CONFIRMED = Rule(
    "deferral-confirmed",
    "note",
    "The compiled SQL reads from the state's relations",
    "In a manifest that `dbt compile`, `run` or `build` wrote, the references to unselected parents name the relations "
    "that the state has for them. A manifest from `dbt parse` has no compiled SQL, and proves nothing either way.",
)
DEFERRAL_NOT_APPLIED = Rule(
    "deferral-not-applied",
    "warning",
    "The compiled SQL does not read from the state's relations",
    "A reference to an unselected parent names the current target. Either deferral was off, or v2 did not find the "
    "state, or the parent already exists in the target and `--favor-state` was not given.",
)
