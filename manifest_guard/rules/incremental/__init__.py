"""The rules about models whose first build passes and whose later builds go wrong.

`models.py` checks each model's config and makes the findings. It asks `code.py` what the model's raw code does, and
`flag_reads.py` where the model reads dbt's `flags`. Nothing is rendered or run.
"""

from manifest_guard.findings import Rule

UNKNOWN_ON_SCHEMA_CHANGE = Rule(
    "unknown-on-schema-change",
    "warning",
    "`on_schema_change` has a value that dbt does not know",
    "dbt treats it as `ignore` without a warning, so a new column never reaches the table. The values are `ignore`, "
    "`fail`, `append_new_columns` and `sync_all_columns`, in lower case.",
)
UNUSED_IS_INCREMENTAL = Rule(
    "unused-is-incremental",
    "warning",
    "`is_incremental()` guards code in a model that is always rebuilt in full",
    "It is true only for `materialized='incremental'` without `full_refresh=true`, so the filter never applies and "
    "every run reads everything. Make the model incremental, or delete the branch.",
)
INCREMENTAL_APPENDS_AGAIN = Rule(
    "incremental-appends-again",
    "warning",
    "An incremental model appends all its input on every run",
    "It has no filter on what is already loaded and no key to merge on, so the second run doubles the rows. Add a "
    "filter under `is_incremental()`, or a `unique_key`. If each load empties the input, accept the finding.",
)
INCREMENTAL_READS_ALL = Rule(
    "incremental-reads-all",
    "note",
    "An incremental model reads all its input on every run",
    "It has no filter on what is already loaded, so it costs as much as a table, plus the merge. Add a filter under "
    "`is_incremental()`. The rule is quiet when a macro, a variable, a hook or the clock may do the filtering.",
)
SHARED_WATERMARK = Rule(
    "shared-watermark",
    "note",
    "One watermark from `{{ this }}` serves several inputs",
    "The fastest input moves the watermark on, and rows that arrive later from a slower one fall behind it for good. "
    "Keep a watermark per input, or look back far enough to cover the slowest.",
)
REF_ONLY_WHEN_INCREMENTAL = Rule(
    "ref-only-when-incremental",
    "warning",
    "A `ref` appears only in the incremental branch",
    "dbt finds refs while parsing, when `is_incremental()` is false, so it misses this one. The first build passes, as "
    "does CI in a fresh schema; the second fails. Add `-- depends_on: {{ ref('name') }}` outside the branch.",
)
FLAG_READ_AT_PARSE = Rule(
    "flag-read-at-parse",
    "warning",
    "A config or a `ref` depends on `flags.*`",
    "Configs and refs are fixed when a file is parsed, and dbt v1 does not parse an unchanged file again. After one "
    "`--full-refresh`, later runs keep the value that it gave. Use `var()` or `env_var()`, which partial parsing "
    "tracks. v2 parses afresh, so there it is a note: the manifest still depends on the command that wrote it.",
)
