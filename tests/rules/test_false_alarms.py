"""Tests against false alarms. Beside each case that is reported stand those that look like it and are sound."""

import os
from pathlib import Path

import pytest

from manifest_guard import check
from tests.support.samples import ORDERS, REFUNDS, SALES, STORES, apply, sample, write

INPUT, OTHER = "{{ ref('stg_orders') }}", "{{ ref('dim_stores') }}"
SELECT = f"select * from {INPUT}"
LATEST = "select max(id) from {{ this }}"
JOINED = f"{SELECT} join {OTHER} using (id)"


def write_sample(*edits, name="clean", path="manifest.json"):
    """Write a sample manifest without its data tests and with these edits, and return its path."""
    manifest = sample(name)
    manifest["nodes"] = {key: node for key, node in manifest["nodes"].items() if not key.startswith("test.")}
    for edit in edits:
        apply(manifest, *edit)
    return write(manifest, path)


def find_findings(rule, *edits, name="clean", **options):
    """Return the findings of one rule on an edited sample."""
    outcome = check(write_sample(*edits, name=name), **options)
    return [finding for manifest in outcome.manifests for finding in manifest.findings if finding.rule == rule]


def cases(*, reported, sound):
    """Return each case with whether it should be reported."""
    return [(case, True) for case in reported] + [(case, False) for case in sound]


def branch(sql):
    """Return the SQL inside an `is_incremental()` block."""
    return f" {{% if is_incremental() %}} {sql} {{% endif %}} "


def newer(than=LATEST):
    """Return an incremental branch that keeps the rows whose id is above the result of a query."""
    return branch(f"where id > ({than})")


@pytest.mark.parametrize(
    ("code", "reported"),
    cases(
        reported=[
            SELECT,
            "{{ config(schema=target.name, alias=this) }} select * from {{ source('till', 'receipts') }}",
            f"{SELECT} {{% if not (true) and (1 in (1, 2)) or (false) %}} {{% elif (true) %}} {{% endif %}}",
            f"select current_date as day from {INPUT} where id > 0",
            f"{SELECT} where note = 'current_date' -- now()\n /* limit 0 */",
            f"{SELECT} where 1 = 1 limit 10",
        ],
        sound=[
            f"{SELECT} {{{{ recent_rows() }}}}",
            *(
                f"{SELECT} where id > {{{{ {name} }}}}"
                for name in ("this", "run_started_at", "invocation_id", "modules.x", "flags.x", "model.x", "target.x")
            ),
            f"{SELECT} where id > {{{{ var('start') }}}}",
            *(f"{SELECT} {word} day > CURRENT_DATE" for word in ("where", "having", "qualify", "join x on")),
            *(f"{SELECT} where day > {clock}" for clock in ("now()", "getdate ()", "sysdate", "current_timestamp")),
            *(f"{SELECT} {nothing}" for nothing in ("where false", "where 1=0", "where x and 0 = 1", "limit 0")),
        ],
    ),
)
def test_a_model_with_no_filter(code, reported):
    edits = (SALES, "raw_code", code), (SALES, "depends_on.macros", [])
    assert bool(find_findings("incremental-reads-all", *edits)) == reported


@pytest.mark.parametrize(
    ("edit", "rule"),
    [
        (("config.incremental_strategy", "merge"), "incremental-appends-again"),
        (("config.incremental_strategy", "insert_overwrite"), "incremental-reads-all"),
        (("config.incremental_strategy", "microbatch"), None),
        (("raw_code", f"select now() as loaded_at from {INPUT}"), None),
        (("config.pre-hook", [{"sql": "DELETE from {{ this }}"}]), None),
        (("config.post-hook", [{"sql": "{{ tidy() }}"}]), None),
        (("config.post-hook", [{"sql": "analyze {{ this }}"}]), "incremental-appends-again"),
        (("config.full_refresh", True), None),
        (("depends_on.macros", ["macro.shop.cents"]), None),
        (("depends_on.nodes", []), None),
        (("package_name", "utils"), None),
        (("language", "python"), None),
    ],
)
def test_a_model_that_may_append_again(edit, rule):
    unkeyed = (SALES, "raw_code", SELECT), (SALES, "depends_on.macros", []), (SALES, "config.unique_key", None)
    [manifest] = check(write_sample(*unkeyed, (SALES, *edit))).manifests
    expected = [rule] if rule else []
    assert [finding.rule for finding in manifest.findings if finding.rule.startswith("incremental-")] == expected


@pytest.mark.parametrize(
    ("code", "reported"),
    cases(
        reported=[
            SELECT + newer(),
            "{{ config(materialized='table') }}" + SELECT + newer(),
            "{% if x %}{% endif %}{{ config({'materialized': 'table'}) }}" + SELECT + newer(),
        ],
        sound=[
            SELECT + branch(""),
            SELECT + "{# is_incremental() #}",
            "{{ config(materialized=var('kind')) }}" + SELECT + newer(),
            "{{ config({'materialized': kind}) }}" + SELECT + newer(),
            "{{ config(materialized='table' if x else 'incremental') }}" + SELECT + newer(),
            "{% if target.name == 'ci' %}{{ config(materialized='table') }}{% endif %}" + SELECT + newer(),
        ],
    ),
)
def test_a_branch_that_never_runs(code, reported):
    assert bool(find_findings("unused-is-incremental", (REFUNDS, "raw_code", code))) == reported


@pytest.mark.parametrize(
    "edit",
    [
        ("unrendered_config.materialized", "{{ var('kind') }}"),
        ("depends_on.macros", ["macro.shop.is_incremental"]),
        ("package_name", "utils"),
    ],
)
def test_a_branch_that_may_run_elsewhere(edit):
    assert not find_findings("unused-is-incremental", (REFUNDS, "raw_code", SELECT + newer()), (REFUNDS, *edit))


@pytest.mark.parametrize(
    ("code", "named"),
    [
        (branch("{{ ref('stores') }}"), "ref('stores')"),
        (branch('{{ ref("utils", "stores") }}'), "ref('utils', 'stores')"),
        (branch("{{ ref('crew', v=2) }}"), "ref('crew', v='2')"),
        (branch("{{ ref('crew', version=1) }}"), None),
        (branch("{{ ref('crew') }}"), None),
        (branch("{{ ref('stores') }}") + "-- depends_on: {{ ref('stores') }}", None),
        (branch("{{ ref('stores' ~ suffix) }}"), None),
        (branch("{{ my_ref('stores') }}"), None),
        (branch("-- ref('stores')"), None),
        ("{% if var('x') %} {{ ref('stores') }} {% endif %}", None),
    ],
)
def test_a_ref_that_parsing_does_not_see(code, named):
    edits = (SALES, "raw_code", SELECT + code), (SALES, "depends_on.nodes", [ORDERS, "model.shop.crew.v1"])
    messages = [finding.message for finding in find_findings("ref-only-when-incremental", *edits)]
    if named:
        [message] = messages
        assert named in message
    else:
        assert messages == []


@pytest.mark.parametrize(
    ("code", "reported"),
    cases(
        reported=[
            JOINED + newer(),
            f"{SELECT} INNER JOIN {{{{ source('a', 'b') }}}} using (id)" + newer(),
            f"with a as ({SELECT}), b as (select * from {OTHER}) select * from a join b using (id)" + newer(),
            f"{SELECT} {newer()} union all select * from {OTHER} {newer()}",
            f"select * from ({SELECT} union all select * from {OTHER}) as both" + newer(),
            JOINED + newer("select coalesce(max(id), 0) from {{ this }}"),
            JOINED.replace("*", "id, dateadd(day, 1, day), {{ cents('x') }}") + newer(),
        ],
        sound=[
            *(JOINED.replace("join", f"{kind} join") + newer() for kind in ("left", "full outer", "cross", "asof")),
            f"{SELECT} join calendar using (id)" + newer(),
            f"select * from totals join {OTHER} using (id)" + newer(),
            f"select * from {OTHER} union all {SELECT}" + newer(),
            f"{SELECT} {newer()} union all select * from {OTHER} {newer(LATEST.replace('id', 'day'))}",
            JOINED + newer(f"{LATEST} where origin = 1"),
            JOINED + newer(f"{LATEST} as t group by origin"),
            JOINED + newer("select max(id), max(day) from {{ this }}"),
            JOINED + newer("select max(case when origin = 1 then id end) from {{ this }}"),
            JOINED + newer("select max(id) - 3 from {{ this }}"),
            JOINED + newer("select max(id) + interval '-1 day' from {{ this }}"),
            JOINED + branch(f"where id > ({LATEST}) {{{{ look_back() }}}}"),
            JOINED + branch("where id not in (select id from {{ this }})"),
            JOINED + branch(f"-- where id > ({LATEST})\n"),
        ],
    ),
)
def test_one_watermark_for_several_inputs(code, reported):
    edits = (SALES, "raw_code", code), (SALES, "depends_on.nodes", [ORDERS, STORES])
    assert bool(find_findings("shared-watermark", *edits)) == reported


FLAG, REF = "flags.FULL_REFRESH", "{{ ref('stores') }}"


@pytest.mark.parametrize(
    ("code", "reported"),
    cases(
        reported=[
            f"{{% if {FLAG} %}}{REF}{{% endif %}}",
            f"{{% if x %}}{{% elif {FLAG} %}}{{% if y %}}{REF}{{% endif %}}{{% endif %}}",
            f"{{% set full = {FLAG} %}}{{{{ config(enabled=full) }}}}",
            f"{{{{ source('a', 'b') if {FLAG} else 'x' }}}}",
            f"{{{{ 'x' if {FLAG} else ref('b') }}}}",
            "{{ config(enabled=flags.get('FULL_REFRESH')) }}",
        ],
        sound=[
            f"{{% if {FLAG} %}} limit 1 {{% endif %}}{REF}",
            f"{{% if {FLAG} %}}{REF}{{% else %}}{REF}{{% endif %}}",
            f"{{% if execute %}}{{% if {FLAG} %}}{REF}{{% endif %}}{{% endif %}}",
            branch(f"{{% if {FLAG} %}}{REF}{{% endif %}}"),
            f"{{% set full = {FLAG} %}}{{{{ config(full=true) }}}}",
            f"{{{{ config(post_hook='select {{{{ {FLAG} }}}}') }}}}",
            f"{{{{ helper.config({FLAG}) }}}}",
            "{{ config(enabled=flags.mine) }}",
            f"{{{{ config(enabled=settings.{FLAG}) }}}}",
        ],
    ),
)
def test_a_flag_read_while_parsing(code, reported):
    assert bool(find_findings("flag-read-at-parse", (REFUNDS, "raw_code", code))) == reported


@pytest.mark.parametrize(
    ("key", "typed", "reported"),
    [("enabled", f"{{{{ {FLAG} }}}}", True), ("post-hook", f"{{{{ {FLAG} }}}}", False), ("alias", FLAG, False)],
)
def test_a_flag_read_in_yaml(key, typed, reported):
    assert bool(find_findings("flag-read-at-parse", (REFUNDS, f"unrendered_config.{key}", typed))) == reported


CONFIRMED, NOT_APPLIED = "deferral-confirmed", "deferral-not-applied"
IN_STATE, IN_TARGET, SEED = "shop.analytics.stg_orders", "shop.ci.stg_orders", "seed.shop.orders"


def check_deferral(sql, *edits, name="clean"):
    """Return the rule that a compile of `fct_refunds` alone gives, if any. Its parent is not in the state's schema."""
    compiled = (ORDERS, "relation_name", '"shop"."ci"."stg_orders"'), (REFUNDS, "compiled_code", sql)
    local = write_sample(*compiled, *edits, name=name, path="target/manifest.json")
    outcome = check(local, state=write_sample(name=name, path="prod/manifest.json").parent.absolute())
    rules = {finding.rule for manifest in outcome.manifests for finding in manifest.findings}
    return next(iter(rules & {CONFIRMED, NOT_APPLIED}), None)


@pytest.mark.parametrize(
    ("sql", "verdict"),
    [
        (IN_TARGET, NOT_APPLIED),
        (f"from ({IN_TARGET})", NOT_APPLIED),
        (f"select {IN_TARGET}.id", NOT_APPLIED),
        ('from `SHOP`.[ci].\\"stg_orders\\"', NOT_APPLIED),
        (f"from {IN_TARGET}_daily, {IN_TARGET}", NOT_APPLIED),
        (f"from {IN_STATE}, {IN_TARGET}", NOT_APPLIED),
        *((f"from {IN_STATE}, {IN_TARGET}{after}", CONFIRMED) for after in ("_daily", "2", "$history")),
        *((f"from {IN_STATE}, {before}{IN_TARGET}", CONFIRMED) for before in ("other.", "work", "my_", "$")),
        (f"from {IN_STATE}_daily", None),
    ],
)
def test_a_relation_counts_only_where_its_name_stands_whole(sql, verdict):
    assert check_deferral(sql) == verdict


@pytest.mark.parametrize(
    ("sql", "edits", "verdict"),
    [
        (IN_TARGET, [(ORDERS, "compiled_code", "select 1")], None),
        (IN_TARGET, [(ORDERS, "build_path", "target/run/stg_orders.sql")], None),
        (IN_TARGET, [(ORDERS, "config.materialized", "ephemeral")], None),
        (IN_TARGET, [(ORDERS, "compiled_code", "select 1"), (ORDERS, "deferred", True)], NOT_APPLIED),
        (IN_STATE, [(ORDERS, "relation_name", IN_STATE)], None),
        (IN_STATE, [(ORDERS, "relation_name", IN_STATE), (ORDERS, "deferred", True)], CONFIRMED),
    ],
)
def test_a_parent_that_proves_nothing(sql, edits, verdict):
    assert check_deferral(sql, *edits) == verdict


@pytest.mark.parametrize(("edits", "verdict"), [([], NOT_APPLIED), ([(SEED, "checksum.checksum", "new")], None)])
def test_a_changed_seed_passes_for_selected(edits, verdict):
    reads_seed = (REFUNDS, "depends_on.nodes", [SEED]), (SEED, "relation_name", "shop.ci.orders")
    assert check_deferral("from shop.ci.orders", *reads_seed, *edits) == verdict


@pytest.mark.parametrize(("saved", "verdict"), [(90.5, None), (99.5, None), (99, NOT_APPLIED), (100.5, NOT_APPLIED)])
def test_v2_fills_in_sql_that_an_earlier_run_compiled(saved, verdict):
    Path("target/compiled").mkdir(parents=True)
    Path("target/compiled/refunds.sql").touch()
    os.utime("target/compiled/refunds.sql", (saved, saved))
    started = ("metadata", "invocation_started_at", "1970-01-01T00:01:40Z")
    assert (
        check_deferral(IN_TARGET, started, (REFUNDS, "compiled_path", "target/compiled/refunds.sql"), name="v2")
        == verdict
    )
