"""Which changes share a line, and its words, for reasons that the sample shop does not give."""

from dataclasses import replace

import pytest

from manifest_guard.changes.grouping import group_changes, topic_of
from manifest_guard.changes.wording import summarise_group
from manifest_guard.findings import Occurrence, SuggestedCommand
from manifest_guard.report.diff.document import build_document
from manifest_guard.report.diff.rows import describe_remarks
from manifest_guard.results.changes import Cause, Change, Reason
from manifest_guard.results.diff import ChangeGroup, DiffOutcome, DiffReport, ReportDetails, Successor
from manifest_guard.results.impact import AffectedNode, Impact
from manifest_guard.rules.changes import BREAKING_CHANGE, INTERFACE_CHANGE, SELECTION_ABORTS
from manifest_guard.rules.impact import BROKEN_COLUMN
from manifest_guard.rules.production import FULL_REFRESH_NEEDED

FAINT = ["same-value", "test-ids", "built-in-macros", "other-writer", "macro-spacing"]
CODE = Reason("modified.body", ("raw_code",), "a", "b")
SCHEMA = Reason("modified.configs", ("config", "schema"), "a", "b")
COLUMN = Reason(None, ("columns", "id"), None, {})
SAME_TARGET = "parse both sides with the same target and environment variables"


def because(cause):
    """Return a reason that has a cause with this id and message."""
    return SCHEMA._replace(cause=Cause(cause, cause))


def change(*reasons, name="one", kind="edit", status="modified", type="model"):
    return Change(f"{type}.shop.{name}", status, kind, True, reasons)


def summarise(*changes, status="selected"):
    return summarise_group(ChangeGroup(status, changes), show_values=False)


def report_of(*changes, status="selected", findings=(), impact=None, **details):
    """Return a report of these changes, which all have the selection status `status`."""
    groups = group_changes((change, status) for change in changes)
    return DiffReport(DiffOutcome("", "1.12", findings, impact=impact), ReportDetails(groups=groups, **details))


def document_of(*changes, **fields):
    return build_document(report_of(*changes, **fields), show_values=True)


@pytest.mark.parametrize(
    ("path", "topic"),
    [
        ("columns.id", "columns"),
        ("columns.id.meta.owner", "columns.meta"),
        ("columns.id.config.tags.pii", "columns.config.tags"),
        ("unrendered_config.meta.owner", "config.meta"),
        ("contract.checksum.more", "contract.checksum"),
        ("macros.cents.macro_sql", "macros.cents"),
        ("freshness.warn_after", "freshness"),
    ],
)
def test_a_topic_leaves_out_what_is_particular(path, topic):
    assert topic_of(Reason(None, tuple(path.split(".")))) == tuple(topic.split("."))


@pytest.mark.parametrize("first", range(len(FAINT)))
def test_of_the_causes_that_tell_of_the_writer_only_one_is_said(first):
    reasons = [because(cause) for cause in reversed(FAINT[first:])]
    assert summarise(change(*reasons, kind="engine")) == FAINT[first]
    assert summarise(change(*reasons, CODE)) == "code changed"


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("engine", "clock"),
        ("environment", "clock"),
        ("edit", "code changed; clock"),
        ("unknown", "code changed; clock"),
    ],
)
def test_a_cause_stands_for_all_fields_where_nothing_was_edited(kind, words):
    assert summarise(change(CODE, because("clock"), kind=kind)) == words


def test_tests_have_their_own_group_unless_they_share_a_cause():
    for reason, sizes in ((SCHEMA, [2, 1]), (because("clock"), [3])):
        changes = [change(reason, type="test"), change(reason), change(reason, name="two")]
        assert [len(group.changes) for group in report_of(*changes).details.groups] == sizes


def test_columns_that_dbt_does_not_compare_are_named_for_one_edited_node():
    assert summarise(change(SCHEMA, COLUMN)) == "schema changed; column id added in YAML"
    assert summarise(change(SCHEMA, COLUMN), change(SCHEMA, COLUMN, name="two")) == "schema changed"
    assert summarise(change(SCHEMA, COLUMN, kind="unknown")) == "schema changed"


@pytest.mark.parametrize(("status", "verb"), [("added", "enabled"), ("removed", "disabled")])
def test_a_node_that_is_switched(status, verb):
    switched = Reason(None, ("config", "enabled"))
    explained = switched._replace(cause=Cause("id", "why"))
    assert summarise(change(switched, status=status)) == verb
    assert summarise(change(explained, status=status)) == f"{verb}; why"
    assert summarise(change(explained, status=status, kind="environment")) == "why"


@pytest.mark.parametrize(
    ("moves", "words"),
    [
        ([("shop.a.b.one", "shop.one")], "renamed: moved from a/b/ to ./"),
        ([("shop.a.one", "shop.a.two")], "renamed or moved"),
        ([("shop.a.one", "shop.b.one"), ("shop.a.two", "shop.c.two")], "renamed or moved"),
    ],
)
def test_a_move_names_its_folders_if_all_share_them(moves, words):
    reasons = [Reason("modified", ("fqn",), old.split("."), new.split(".")) for old, new in moves]
    assert summarise(*map(change, reasons)) == words


@pytest.mark.parametrize(
    ("kind", "writer", "heading", "remedies"),
    [
        ("environment", "1.12.8", "Selected with no edit", [SAME_TARGET]),
        ("unknown", "1.12.8", "Selected, perhaps with no edit", [f"to tell what the target decides, {SAME_TARGET}"]),
        ("engine", "1.11.0", "Selected with no edit", ["write the state with the dbt that reads it"]),
        ("engine", "1.12.8", "Selected with no edit", []),
    ],
)
def test_without_a_cause_the_remedy_follows_the_kind(kind, writer, heading, remedies):
    document = document_of(change(SCHEMA, kind=kind), local={"dbt_version": "1.12.8"}, state={"dbt_version": writer})
    [table] = document.tables
    [row] = table.rows
    assert table.choose_heading([row]) == heading
    assert list(row.remedies) == remedies


def test_what_is_not_selected_is_counted_by_kind():
    kinds = ["engine", "environment", "environment", "unknown"]
    changes = [change(SCHEMA, kind=kind, name=number) for number, kind in enumerate(kinds)]
    assert document_of(*changes, status="quiet").quiet_count == (
        "4 models differ: 2 only by target, 1 only by dbt version and 1 perhaps only by target."
    )


@pytest.mark.parametrize(
    ("types", "subject"),
    [
        (["seed"], "seed n0"),
        (["seed"] * 3, "seeds n0, n1, n2"),
        (["seed"] * 4, "n0 and 3 more seeds"),
        (["seed", "model"], "n1, n0"),
        (["seed", "source", "seed", "model"], "n3 and 3 more nodes"),
    ],
)
def test_a_row_names_its_models_first_and_types_the_rest(types, subject):
    document = document_of(*(change(SCHEMA, name=f"n{number}", type=type) for number, type in enumerate(types)))
    assert [row.subject for row in document.rows] == [subject]


def test_only_what_is_run_has_models_downstream():
    children = {"model.shop.one": ["model.shop.two", "test.shop.three"]}
    for selected, remarks in ((True, "1 downstream"), (False, "")):
        document = document_of(change(SCHEMA)._replace(selected=selected), children=children)
        assert [describe_remarks(row, document.children) for row in document.rows] == [remarks]


def test_findings_are_ranked():
    ranked = [
        INTERFACE_CHANGE.finding("a doubt"),
        SELECTION_ABORTS.finding("an error", severity="error"),
        BROKEN_COLUMN.finding("a break"),
        BREAKING_CHANGE.finding("a contract"),
        FULL_REFRESH_NEEDED.finding("silently wrong"),
        SELECTION_ABORTS.finding("a warning"),
        FULL_REFRESH_NEEDED.finding("a note", severity="note"),
    ]
    given = [ranked[position] for position in (6, 5, 4, 2, 3, 1, 0)]
    document = document_of(findings=given, doubts=ranked[:1])
    assert [worded.finding for worded in [*document.findings, *document.notes]] == ranked


def test_who_is_affected_is_ranked():
    affected = [
        AffectedNode("", "group", "finance"),
        AffectedNode("", "semantic_model", "sales"),
        AffectedNode("", "public_model", "stores"),
        *(AffectedNode("", "consumer", name, "audit") for name in ("one", "two")),
        AffectedNode("", "exposure", "board"),
    ]
    assert document_of(impact=Impact(affected=affected)).describe_affected(9) == (
        "Affects: exposure board, project audit, public model stores, semantic model sales, group finance."
    )


def test_only_a_break_that_is_shown_spares_a_name_among_the_affected():
    board = AffectedNode("exposure.shop.board", "exposure", "board")
    stores = AffectedNode("model.shop.stores", "public_model", "stores")
    findings = [
        replace(BROKEN_COLUMN.finding("a break", "In any words."), named_affected=[board.unique_id]),
        BREAKING_CHANGE.finding("a contract", named_nodes=[stores.unique_id]),
    ]
    document = document_of(findings=findings, impact=Impact(affected=[board, stores]))
    assert document.describe_affected(9) == "Affects: exposure board, public model stores."
    assert document.describe_affected(9, shown=document.findings) == "Also affects: public model stores."


def test_a_note_lists_the_nodes_that_it_does_not_name():
    occurrences = [Occurrence(("nodes", f"model.shop.{name}")) for name in ("orders", "rows")]
    note = FULL_REFRESH_NEEDED.finding(
        "orders keeps its rows", severity="note", occurrences=occurrences, named_nodes=["model.shop.orders"]
    )
    assert [worded.summary for worded in document_of(findings=[note]).notes] == ["orders keeps its rows (rows)."]


def test_without_a_plan_a_finding_keeps_its_command_apart():
    finding = FULL_REFRESH_NEEDED.finding("stale", "Advice.", command=SuggestedCommand("Run", "dbt build"))
    [worded] = document_of(findings=[finding]).findings
    assert (worded.details, worded.command) == (["Advice."], "Run: dbt build")


def test_many_renames_count_only_the_nodes_whose_code_changed():
    added = [change(Reason("new", ()), name=f"new_{number}", kind="unknown", status="added") for number in range(4)]
    successors = {f"model.shop.old_{number}": Successor(f"model.shop.new_{number}") for number in range(4)}
    successors["model.shop.old_0"] = Successor("model.shop.new_0", [CODE])
    [row] = document_of(*(new._replace(file="models/new.sql") for new in added), successors=successors).rows
    assert row.what == "4 models renamed, the first from old_0; code changed in 1"
