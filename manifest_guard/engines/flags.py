"""The flags of dbt that bear on state and deferral, and how each engine reads them.

A flag can come from an option, an environment variable or the `flags:` block of dbt_project.yml. This module holds
only the tables. `project/invocation.py` applies them to a command line.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

# The prefixes of dbt's environment variables.
OLD_PREFIX = "DBT_"
NEW_PREFIX = "DBT_ENGINE_"
NO_CALLS_HOME = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DBT_DISABLE_VERSION_CHECK": "1",
    "DBT_LOAD_STANDARD_SNOWFLAKE_DRIVER": "1",  # This stops v2 from downloading a driver, for any adapter.
    "RUST_BACKTRACE": "0",
    "NO_COLOR": "1",
}
"""The variables with which this tool starts any dbt. They stop it from calling home, and keep its output plain."""
NO_PACKAGE_HUB = {"DBT_PACKAGE_HUB_URL": "no-hub:"}
"""This is no address, so v2 cannot ask the package hub. Only `dbt deps` is started without it."""
MANAGE_STATE = "manage_state"
COMPARE_UNRENDERED = "state_modified_compare_more_unrendered_values"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The places where an option can stand: before any command (ROOT), after a group of commands, or after a command.
# A command in a group is written with a dot.
ROOT = "dbt"
COMMAND_GROUPS = _names("docs source")
SELECTING_COMMANDS = _names("build clone compile docs.generate list run seed show snapshot source.freshness test")
"""The commands that take `--select`."""
COMMANDS = SELECTING_COMMANDS | _names("clean debug deps docs.serve init parse retry run-operation")
_ANYWHERE = COMMANDS | COMMAND_GROUPS | {ROOT}
_DEFERRING_1_7 = _names("build compile docs.generate run show snapshot test")


class Flag(NamedTuple):
    """What holds for one flag in every engine."""

    is_switch: bool = False
    """Whether it is on or off, rather than given a value."""
    default: Any = None
    legacy_variable: str = ""
    """What follows the prefix in the variable that it had before dbt 1.5."""


FLAGS = {
    "state": Flag(legacy_variable="ARTIFACT_STATE_PATH"),
    "defer_state": Flag(),
    "defer": Flag(is_switch=True, default=False, legacy_variable="DEFER_TO_STATE"),
    "favor_state": Flag(is_switch=True, default=False, legacy_variable="FAVOR_STATE_MODE"),
    "target_path": Flag(default="target"),
    "project_dir": Flag(),
    "profiles_dir": Flag(),
    "target": Flag(),
    "indirect_selection": Flag(default="eager"),
    "write_json": Flag(is_switch=True, default=True),
    "partial_parse": Flag(is_switch=True, default=True),
    "fail_fast": Flag(is_switch=True, default=False),
    "warn_error": Flag(is_switch=True, default=False),
    "warn_error_options": Flag(),
}
STATE_FLAGS = ("state", "defer_state")
SELECTION_OPTIONS = ("select", "exclude", "selector")

# The keys of `flags:` whose type v1 checks. If one value has another type, v1 drops the whole block.
V1_PROJECT_FLAG_TYPES: Mapping[str, type] = {
    **dict.fromkeys(
        _names("""cache_selected_only debug fail_fast partial_parse populate_cache send_anonymous_usage_stats
        static_parser use_colors use_colors_file use_experimental_parser version_check warn_error write_json"""),
        bool,
    ),
    **dict.fromkeys(_names("indirect_selection log_format log_format_file log_level log_level_file"), str),
    "printer_width": int,
    "warn_error_options": dict,
}
_OTHER_BEHAVIOUR_FLAGS = _names("""allow_jinja_file_extensions builtin_macros_prefer_overrides
    enable_grouped_warn_error_parser_logs latest_version_pointer_enabled_by_default skip_nodes_if_on_run_start_fails
    source_freshness_run_project_hooks support_custom_ref_kwargs use_catalogs_v2 validate_macro_args""")

# Beside `FLAGS`, these have an option, and v1 does not read them from `flags:`. Some have no variable either.
_UNREAD_BY_1_7 = _names("""exclude full_refresh introspect log_cache_events log_file_max_bytes log_path macro_debugging
    partial_parse_file_path print profile quiet record_timing_info resource_types select selector show_resource_report
    store_failures threads vars""")
FLAGS_WITH_NO_VARIABLE = _names("exclude record_timing_info select selector show_all_deprecations threads vars")
# These were tried on 2.0.0a4. v2 hands `flags:` to Jinja, so a macro may act on a key that is not listed.
_UNREAD_BY_V2 = _names("""debug empty exclude full_refresh log_file_max_bytes log_format log_format_file log_level
    log_level_file log_path profile quiet select selector store_failures threads vars""")

# Beside the options of `FLAGS` and of selection, these belong to a command, and are refused before it.
_AFTER_COMMAND_ON_V2 = _names("""--add-package --args --connection --exclude-resource-type --exclude-resource-types
    --full-refresh --inline --limit --lock --output --output-keys --resource-type --resource-types --sample
    --skip-profile-setup --sql --upgrade -f""")
_AFTER_COMMAND_ON_1_7 = _names("""--add-package --args --browser --clean-project-files-only --compile --config-dir
    --connection --empty-catalog --full-refresh --host --include-saved-query --inject-ephemeral-ctes --inline
    --introspect --limit --lock --no-browser --no-clean-project-files-only --no-compile --no-include-saved-query
    --no-inject-ephemeral-ctes --no-introspect --output --output-keys --port --resource-type --resource-types --show
    --skip-profile-setup --source --static --store-failures --threads --upgrade --vars -f -o""")
_AFTER_COMMAND_ON_1_8 = _AFTER_COMMAND_ON_1_7 | _names("""--empty --exclude-resource-type --exclude-resource-types
    --export-saved-queries --no-empty --no-export-saved-queries""")
_BEFORE_COMMAND_ON_V1 = _names("--no-show-resource-report --show-resource-report")

# The names that may follow DBT_ENGINE_: in both v1 and v2, in v1 only, and in v2 only.
_SHARED_VARIABLES = _names("""ARTIFACT_STATE_PATH CACHE_SELECTED_ONLY CLEAN_PROJECT_FILES_ONLY DEBUG DEFER DEFER_STATE
    DEFER_TO_STATE DOWNLOAD_DIR EMPTY EVENT_TIME_END EVENT_TIME_START EXCLUDE_RESOURCE_TYPES EXPORT_SAVED_QUERIES
    FAIL_FAST FAVOR_STATE FAVOR_STATE_MODE FULL_REFRESH HOST INCLUDE_SAVED_QUERY INDIRECT_SELECTION INTROSPECT
    INVOCATION_ENV LOG_CACHE_EVENTS LOG_FILE_MAX_BYTES LOG_FORMAT LOG_FORMAT_FILE LOG_LEVEL LOG_LEVEL_FILE LOG_PATH
    MACRO_DEBUGGING MAXIMUM_SEED_SIZE_MIB NO_PRINT PACKAGE_HUB_URL PARTIAL_PARSE PARTIAL_PARSE_FILE_DIFF
    PARTIAL_PARSE_FILE_PATH POPULATE_CACHE PP_FILE_DIFF_TEST PP_TEST PRINT PRINTER_WIDTH PROFILE PROFILES_DIR
    PROJECT_DIR QUIET RECORDED_FILE_PATH RESOURCE_TYPES SAMPLE SEND_ANONYMOUS_USAGE_STATS SHOW_RESOURCE_REPORT SQLPARSE
    STATE STATIC_PARSER STORE_FAILURES TARGET TARGET_PATH TEST_STATE_MODIFIED UPLOAD_TO_ARTIFACTS_INGEST_API USE_COLORS
    USE_COLORS_FILE USE_EXPERIMENTAL_PARSER USE_FAST_TEST_EDGES VERSION_CHECK WARN_ERROR WARN_ERROR_OPTIONS
    WRITE_JSON""")
_V1_VARIABLES = _names("HINTS_ENABLED SINGLE_THREADED SNOWFLAKE_PROJECTS_OTEL USE_V2_PARSER V2_PARSER")
_V2_VARIABLES = _names("""BETA_PACKAGE_PARSING BETA_PARSING BETA_USE_QUERY_CACHE BUILD_CACHE_CAS_URL BUILD_CACHE_MODE
    BUILD_CACHE_NODES_URL CACHE_ALL_SCHEMAS COMPUTE DISABLE_VERSION_CHECK EXPERIMENTAL_LIST_UDFS
    EXPERIMENTAL_SNAPSHOT_COLUMNS EXPORT_TO_OTLP FS_INTERNAL_PACKAGES_INSTALL_PATH INTERNAL_PACKAGE_MODE INVOCATION_ID
    MANAGE_STATE NO_FAIL_FAST NO_FAVOR_STATE NO_LOG_CACHE_EVENTS NO_PARALLEL NO_WARN_SEMANTIC_MANIFEST_VALIDATION
    OTEL_FILE_NAME OTEL_PARQUET_FILE_NAME PACKAGES_INSTALL_PATH PARENT_SPAN_ID RECORDER_FILE_PATH RECORDER_MODE
    RECORDER_ROW_LIMIT RECORDER_TYPES SHOW_ALL_DEPRECATIONS SKIP_SEMANTIC_MANIFEST_VALIDATION STATE_API_URL
    STATE_AUTH_URL STATE_EMIT_REUSED_STATUS STATE_OAUTH_CLIENT_ID STATE_TOKEN_URL STATIC_ANALYSIS TASK_CACHE_URL
    TIME_MACHINE_MODE TIME_MACHINE_ORDERING TIME_MACHINE_PATH USE_EXPERIMENTAL_JOB_HEALTH_MONITOR
    USE_EXPERIMENTAL_SKIP_NODES_SYNCHRONOUSLY VORTEX_EVENT_FORWARDING_ENABLED WRITE_CATALOG WRITE_SQL_QUERY_DATA""")


def is_behaviour_flag(name: str) -> bool:
    """Return True for one of dbt's behaviour-change flags, which a project sets under `flags:`."""
    return name.startswith(("require_", "state_modified_compare_")) or name in _OTHER_BEHAVIOUR_FLAGS


class FlagRules(NamedTuple):
    """The rules by which one line of dbt reads its flags.

    What differs between v1 and v2 as a whole is not here, but follows `Engine.family`.
    """

    prefixes: tuple[str, ...]
    """The prefixes of the variables that it reads. Where both are set, the first wins."""
    places: Mapping[str, frozenset[str]]
    """Where an option may stand, if not anywhere. A command that lacks the option ignores its variable too."""
    project_flags: frozenset[str]
    """The names in `FLAGS` that `flags:` can set."""
    unread_keys: frozenset[str]
    """The flags outside `FLAGS` that have an option, and that it is known not to read from `flags:`."""
    after_command: frozenset[str]
    """The options outside `FLAGS`, as they are spelt, that it takes only after the command."""
    before_command: frozenset[str] = frozenset()
    """Those that it takes only before the command."""
    engine_variables: frozenset[str] = frozenset()
    """The names that may follow DBT_ENGINE_, if the line reserves that prefix."""
    refuses_unknown_variables: bool = False
    """Whether it stops at a DBT_ENGINE_ variable that is not among those."""
    refuses_stateless_selector: bool = True
    """Whether it stops at a `state:` selector when it has no state."""
    flags_without_variable: frozenset[str] = frozenset()
    """The flags for which it reads no environment variable."""
    weak_options: frozenset[str] = frozenset()
    """The options that lose to `flags:`. After the command, they lose to their variable too."""
    reads_user_settings: bool = False
    """Whether it also takes flags from `~/.dbt/user_settings.yml`."""
    reads_env_file: bool = False
    """Whether it loads `.env`."""
    has_state_service: bool = False
    """Whether dbt State, once turned on, can answer a `state:` selector."""
    compare_unrendered: bool | None = None
    """The default of the flag that `COMPARE_UNRENDERED` names, or None if the line has no such flag."""

    def takes_option(self, name: str, place: str) -> bool:
        """Return True if the option may stand at that place: `ROOT`, a group or a command."""
        return place in self.places.get(name, _ANYWHERE)


# 1.7 is the odd one out, so it is written as 1.8 plus its differences. Each later line builds on the one before.
V1_8_FLAGS = FlagRules(
    prefixes=(OLD_PREFIX,),
    places={
        "target_path": COMMANDS - _names("debug deps init"),
        **dict.fromkeys(("project_dir", "profiles_dir"), COMMANDS),
        **dict.fromkeys(SELECTION_OPTIONS, SELECTING_COMMANDS),
    },
    project_flags=frozenset(FLAGS.keys() & V1_PROJECT_FLAG_TYPES.keys()),
    unread_keys=_UNREAD_BY_1_7 | _names("empty exclude_resource_types export_saved_queries"),
    after_command=_AFTER_COMMAND_ON_1_8,
    before_command=_BEFORE_COMMAND_ON_V1,
)
V1_7_FLAGS = V1_8_FLAGS._replace(
    places={
        **V1_8_FLAGS.places,
        **dict.fromkeys(("defer", "favor_state"), _DEFERRING_1_7),
        **dict.fromkeys(("warn_error", "warn_error_options"), frozenset({ROOT})),
        "state": SELECTING_COMMANDS | {"retry"},
        "defer_state": SELECTING_COMMANDS,
        "target": COMMANDS,
        "indirect_selection": _names("build compile list show test"),
    },
    unread_keys=_UNREAD_BY_1_7,
    after_command=_AFTER_COMMAND_ON_1_7 | _names("--dry-run --profile"),
    before_command=_BEFORE_COMMAND_ON_V1 | {"--log-format"},
    flags_without_variable=_names("profile resource_types target"),
    weak_options=_names("fail_fast partial_parse write_json"),
)
V1_9_FLAGS = V1_8_FLAGS._replace(
    unread_keys=V1_8_FLAGS.unread_keys | _names("event_time_end event_time_start"),
    after_command=V1_8_FLAGS.after_command | _names("--event-time-end --event-time-start --inline-direct"),
    compare_unrendered=False,
)
V1_10_FLAGS = V1_9_FLAGS._replace(
    unread_keys=V1_9_FLAGS.unread_keys | _names("sample show_all_deprecations use_fast_test_edges"),
    after_command=V1_9_FLAGS.after_command | {"--sample"},
    engine_variables=_SHARED_VARIABLES | _V1_VARIABLES,
)
V1_11_FLAGS = V1_10_FLAGS._replace(
    after_command=V1_10_FLAGS.after_command | {"--sqlparse"}, prefixes=(NEW_PREFIX, OLD_PREFIX)
)
V1_12_FLAGS = V1_11_FLAGS._replace(
    after_command=V1_11_FLAGS.after_command | _names("--skip-debug --sql"),
    reads_user_settings=True,
    reads_env_file=True,
    compare_unrendered=True,
)
EARLY_V2_FLAGS = FlagRules(
    prefixes=(OLD_PREFIX, NEW_PREFIX),
    places={},
    project_flags=_names("warn_error warn_error_options"),
    unread_keys=_UNREAD_BY_V2,
    after_command=_AFTER_COMMAND_ON_V2,
    engine_variables=_SHARED_VARIABLES | _V2_VARIABLES,
    refuses_unknown_variables=True,
    refuses_stateless_selector=False,
    reads_env_file=True,
    compare_unrendered=True,
)
RELEASED_V2_FLAGS = EARLY_V2_FLAGS._replace(
    # crates/dbt-main/src/vars.rs, at beta.2 and at 2555fa2c79. The list keeps growing, so a refusal is not certain.
    prefixes=(NEW_PREFIX, OLD_PREFIX),
    engine_variables=EARLY_V2_FLAGS.engine_variables
    | _names("""AI_PROVIDER BATCH_TESTS EXCLUDE GENERATE_INFO_SCHEMA INFO_SCHEMA_DIR SELECT SKIP_REDUNDANT_TESTS
        REQUIRE_REF_SEARCHES_NODE_PACKAGE_BEFORE_ROOT STATE_HOME USE_V2_PARSER MANTLE_ARTIFACTS
        OVERRIDE_SELECTION_FROM_RECORDING OVERRIDE_SELECTION_FROM_RUN_RESULTS""")
    # CHANGELOG-dbt.md for 2.0.1, and .changes/2.0.11.md.
    | _names("EXPERIMENTAL_LOCAL_UNIT_TESTS EXPERIMENTAL_MULTI_ADAPTER FEATURES"),
    # docs.getdbt.com/docs/deploy/dbt-state-deferral.
    has_state_service=True,
    refuses_unknown_variables=False,
    # crates/dbt-scheduler/src/node_selector.rs at 6fdb70399d: dbt1600.
    refuses_stateless_selector=True,
)
