"""The rules that say whether each dbt engine will load a manifest.

What an engine refuses is decided in `engines/loading/`. Here `scan.py` collects those faults and groups them by cause,
`wording.py` picks the rule and the words for each cause, and `unverified.py` says where a verdict may be wrong.
"""

from manifest_guard.findings import Rule

_CODES = ("dbt1150",)  # This is the error with which dbt v2 refuses a state.

CONFIG_TYPE = Rule(
    "config-type",
    "error",
    "A config has a value that an engine refuses",
    "dbt v1 writes most configs into the manifest unchecked, as YAML 1.1 read them: an unquoted `off`, `on`, `yes` or "
    "`no` is a boolean, and `3.11` a number. v2, and sometimes a newer v1, then refuses the whole manifest as state. "
    "`fix` corrects the project, and `repair` writes a copy of the manifest that loads.",
    _CODES,
)
FIELD_TYPE = Rule(
    "field-type",
    "error",
    "A field outside `config` has a value that an engine refuses",
    "Such as a model version of 1.5, a doc block with no name, or a null `schema` from a `generate_schema_name` that "
    "returned nothing. Where the adapter or the writer is the cause, no edit to the project helps: try `repair`.",
    _CODES,
)
MISSING_FIELD = Rule(
    "missing-field",
    "error",
    "An entry lacks a field that an engine needs",
    "Either a config is incomplete, such as a `partition_by` with no `field`, or the dbt that wrote the manifest is "
    "older than the field. Complete the config, upgrade the writer, or try `repair`.",
    _CODES,
)
MISSING_SECTION = Rule(
    "missing-section",
    "error",
    "The manifest lacks a section that an engine needs",
    "v2 does not upgrade an old manifest, so it refuses all that dbt 1.7 and earlier wrote, for want of `unit_tests`. "
    "A tool that trims manifests can be the cause too. `repair` adds the section.",
    _CODES,
)
CONFIG_CONFLICT = Rule(
    "config-conflict",
    "error",
    "Configs that are each valid are refused together",
    "v1 refuses an incremental model with an enforced contract unless `on_schema_change` is `fail` or "
    "`append_new_columns`, and a `build_after` with only one of `count` and `period`. v2 refuses a config that is "
    "given under two of its names, such as `schema` and `dataset`.",
    _CODES,
)
INVALID_JINJA = Rule(
    "invalid-jinja",
    "error",
    "dbt 1.12 cannot parse the code of a node in the state",
    "When another version wrote the state, 1.12 parses as Jinja the code of each configured node that has `config(` "
    "in it, and stops at a syntax error. That includes Python models, in which v2 allows `{{`. It does not when the "
    "project sets `state_modified_compare_more_unrendered_values` to false.",
)
SCHEMA_VERSION = Rule(
    "schema-version",
    "error",
    "The manifest's schema version is one that an engine does not read",
    "dbt v1 stops with IncompatibleSchemaError: 1.7 reads v4 to v11, and later lines v4 to v12. Upgrade readers "
    "before writers. Early previews of v2 wrote the label v20, which `repair` corrects.",
)
UNKNOWN_ADAPTER = Rule(
    "unknown-adapter",
    "error",
    "The manifest is for an adapter that dbt v2 lacks",
    "v2 panics with `Invalid adapter_type in manifest`. No edit cures it, so it is a warning unless you name a v2 "
    "engine. Name the engines that you run to silence it.",
)
LOOSE_JSON = Rule(
    "loose-json",
    "error",
    "The file has JSON that only dbt v1 reads",
    "Python reads a repeated key, NaN, Infinity, half a surrogate pair and nesting past 127 levels; v2 refuses them. "
    "v1 writes them from a `meta` that holds `.nan` or `.inf`, or both `1` and `'1'` as keys.",
    _CODES,
)
ADAPTERS_VERSION = Rule(
    "adapters-version",
    "note",
    "A named patch loads the manifest only with a recent dbt-adapters",
    "dbt 1.9 to 1.11 know the macro language `javascript` only from dbt-adapters 1.24.1 on.",
)
ENGINE_NOT_VERIFIED = Rule(
    "engine-not-verified",
    "warning",
    "A dbt version is not known, or a learned schema failed its check",
    "An unknown version is checked as the nearest known line, which may be wrong. `engines learn` makes a schema "
    "from that very dbt, and `check --confirm-with` asks it directly.",
)
ENGINE_CONFIRMS = Rule(
    "engine-confirms",
    "note",
    "The dbt named by --confirm-with gives the expected verdict",
    "It was asked to load the manifest as the state of a scratch project. The finding is an error when that dbt "
    "refuses the manifest and no other error says so.",
)
ENGINE_DISAGREES = Rule(
    "engine-disagrees",
    "error",
    "The dbt named by --confirm-with gives another verdict",
    "The real dbt is right. It is an error when that dbt refuses the manifest, and a warning when it loads one that "
    "its line refuses. `engines learn` writes a schema that matches it.",
)
