"""The rules about models whose first build passes and whose later builds go wrong.

`models.py` checks each model's config and makes the findings. It asks `code.py` what the model's raw code does, and
`flag_reads.py` where the model reads dbt's `flags`. Nothing is rendered or run.
"""

from manifest_guard.findings import Rule

UNKNOWN_ON_SCHEMA_CHANGE = Rule(
    "unknown-on-schema-change",
    "warning",
    "`on_schema_change` has a value that dbt does not know",
    "dbt treats an unknown value as `ignore` and gives no warning, so a new column never reaches the table. Use "
    "`ignore`, `fail`, `append_new_columns` or `sync_all_columns`, in lower case.",
)
UNUSED_IS_INCREMENTAL = Rule(
    "unused-is-incremental",
    "warning",
    "A model uses `is_incremental()`, but is always rebuilt in full",
    "`is_incremental()` is true only in a model with `materialized='incremental'` and without `full_refresh=true`. In "
    "this model the filter never applies, so every run reads all the input. Make the model incremental, or delete the "
    "block.",
)
INCREMENTAL_APPENDS_AGAIN = Rule(
    "incremental-appends-again",
    "warning",
    "An incremental model appends all its input on every run",
    "The model does not filter out rows that are already loaded, and has no key to merge on, so the second run doubles "
    "its rows. Add a filter under `is_incremental()`, or a `unique_key`. If the input is emptied after each load, the "
    "model is correct and you can ignore the finding.",
)
INCREMENTAL_READS_ALL = Rule(
    "incremental-reads-all",
    "note",
    "An incremental model reads all its input on every run",
    "The model does not filter out rows that are already loaded, so each run costs as much as rebuilding a table, plus "
    "the merge. Add a filter under `is_incremental()`. This is not reported when a macro, a variable, a hook or the "
    "current time may be doing the filtering.",
)
SHARED_WATERMARK = Rule(
    "shared-watermark",
    "note",
    "An incremental model filters several inputs by one watermark",
    "A watermark is a value such as `max(loaded_at)` from `{{ this }}`, which marks how far the model has loaded. The "
    "fastest input moves it forward. Rows that arrive later from a slower input are then older than the watermark, and "
    "are never loaded. Keep a watermark for each input, or look back far enough to cover the slowest.",
)
REF_ONLY_WHEN_INCREMENTAL = Rule(
    "ref-only-when-incremental",
    "warning",
    "A `ref` appears only inside `is_incremental()`",
    "dbt finds refs while it parses, when `is_incremental()` is false, so it misses this one. The first build passes, "
    "and so does CI in a fresh schema, but the second build fails. Add `-- depends_on: {{ ref('name') }}` outside the "
    "block.",
)
FLAG_READ_AT_PARSE = Rule(
    "flag-read-at-parse",
    "warning",
    "A config or a `ref` depends on `flags.*`",
    "Configs and refs are set when a file is parsed, and dbt v1 does not parse an unchanged file again. So after one "
    "run with `--full-refresh`, later runs keep the value from that run. Use `var()` or `env_var()` instead, since "
    "partial parsing tracks those. dbt v2 parses every time, so there the finding is a note: the manifest still "
    "depends on the command that wrote it.",
)
