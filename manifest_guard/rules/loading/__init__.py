"""The rules that say whether each dbt engine will load a manifest.

What an engine refuses is decided in `engines/loading/`. Here `scan.py` collects those faults and groups them by cause,
`wording.py` picks the rule and the words for each cause, and `unverified.py` says where a verdict may be wrong.
"""

from manifest_guard.findings import Rule

_CODES = ("dbt1150",)  # This is the error with which dbt v2 refuses a state.

CONFIG_TYPE = Rule(
    "config-type",
    "error",
    "A config has a value that a dbt version refuses",
    "dbt v1 writes most configs into the manifest without checking them, just as YAML 1.1 read them. So an unquoted "
    "`off`, `on`, `yes` or `no` becomes a boolean, and an unquoted `3.11` becomes a number. dbt v2, and sometimes a "
    "newer v1, then refuses the whole manifest as state. `fix` corrects the project, and `repair` writes a copy of the "
    "manifest that loads.",
    _CODES,
)
FIELD_TYPE = Rule(
    "field-type",
    "error",
    "A field outside `config` has a value that a dbt version refuses",
    "Examples are a model version of 1.5, a doc block with no name, and a null `schema` from a `generate_schema_name` "
    "that returned nothing. If the cause is the adapter or the dbt version that wrote the manifest, no edit to the "
    "project helps, so try `repair`.",
    _CODES,
)
MISSING_FIELD = Rule(
    "missing-field",
    "error",
    "A node lacks a field that a dbt version needs",
    "Either a config is incomplete, such as a `partition_by` with no `field`, or the dbt version that wrote the "
    "manifest is too old to write the field. Complete the config, upgrade that dbt, or try `repair`.",
    _CODES,
)
MISSING_SECTION = Rule(
    "missing-section",
    "error",
    "The manifest lacks a section that a dbt version needs",
    "dbt v2 does not upgrade old manifests. It refuses every manifest from dbt 1.7 and earlier, because those have no "
    "`unit_tests` section. A tool that trims manifests can also be the cause. `repair` adds the missing section.",
    _CODES,
)
CONFIG_CONFLICT = Rule(
    "config-conflict",
    "error",
    "Configs that are each valid are refused together",
    "dbt v1 refuses an incremental model with an enforced contract, unless its `on_schema_change` is `fail` or "
    "`append_new_columns`. It also refuses a `build_after` that has only one of `count` and `period`. dbt v2 refuses a "
    "config that is set under two of its names, such as `schema` and `dataset`.",
    _CODES,
)
INVALID_JINJA = Rule(
    "invalid-jinja",
    "error",
    "dbt 1.12 cannot parse the code of a node in the state",
    "When another dbt version wrote the state manifest, dbt 1.12 parses the code of each configured node that contains "
    "`config(` as Jinja, and stops at a syntax error. That includes Python models, in which dbt v2 allows `{{`. dbt "
    "1.12 skips this step if the project sets `state_modified_compare_more_unrendered_values` to false.",
)
SCHEMA_VERSION = Rule(
    "schema-version",
    "error",
    "A dbt version cannot read the manifest's schema version",
    "dbt v1 stops with IncompatibleSchemaError. dbt 1.7 reads manifest schemas v4 to v11, and later v1 versions read "
    "v4 to v12. Upgrade the environments that defer before the environment that they defer to. Early previews of dbt "
    "v2 labelled their manifests as schema v20, which `repair` corrects.",
)
UNKNOWN_ADAPTER = Rule(
    "unknown-adapter",
    "error",
    "The manifest is for an adapter that dbt v2 lacks",
    "dbt v2 crashes with `Invalid adapter_type in manifest`. No edit to the project helps, so the finding is only a "
    "warning unless you ask for v2 with `--engine` or the `engines` setting. To silence it, list only the dbt versions "
    "that you run there.",
)
LOOSE_JSON = Rule(
    "loose-json",
    "error",
    "The file has JSON that only dbt v1 reads",
    "dbt v1 reads JSON with Python, which accepts a repeated key, NaN, Infinity, half of a Unicode surrogate pair, and "
    "more than 127 levels of nesting. dbt v2 refuses all of these. dbt v1 writes such JSON when, for example, a `meta` "
    "holds `.nan` or `.inf`, or has both `1` and `'1'` as keys.",
    _CODES,
)
ADAPTERS_VERSION = Rule(
    "adapters-version",
    "note",
    "This dbt patch release loads the manifest only with a recent dbt-adapters",
    "The manifest has a macro that supports the language `javascript`. dbt 1.9 to 1.11 accept that only if "
    "dbt-adapters 1.24.1 or later is installed. Check the version of dbt-adapters in the environment that will read "
    "the manifest.",
)
ENGINE_NOT_VERIFIED = Rule(
    "engine-not-verified",
    "warning",
    "A dbt version is not known, or a learned schema failed its test",
    "A dbt version that manifest-guard does not know is checked as the nearest minor version that it does know, so the "
    "result may be wrong. `engines learn` finds out what your own dbt accepts, and `check --confirm-with` has your dbt "
    "load this one manifest.",
)
ENGINE_CONFIRMS = Rule(
    "engine-confirms",
    "note",
    "The dbt given to --confirm-with agrees with the result",
    "Your dbt was asked to load the manifest as the state of a temporary project. The finding is an error if your dbt "
    "refuses the manifest and no other error already says so.",
)
ENGINE_DISAGREES = Rule(
    "engine-disagrees",
    "error",
    "The dbt given to --confirm-with disagrees with the result",
    "Trust your dbt. The finding is an error if your dbt refuses the manifest, and a warning if it loads a manifest "
    "that manifest-guard expected it to refuse. `engines learn` writes a schema that matches your dbt.",
)
