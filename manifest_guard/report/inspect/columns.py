"""Renders the answers about columns for a terminal: one column, the columns of one node, and those of many."""

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from manifest_guard.commands.inspect.answers import AllColumns
from manifest_guard.findings import Source
from manifest_guard.manifest.entry import kind_of, name_of, package_of
from manifest_guard.report.finding_text import count_nodes, render_finding
from manifest_guard.report.inspect.words import describe_break, describe_verdict, label_node
from manifest_guard.report.terminal import Cell, render_table, styled_line
from manifest_guard.results.columns import ColumnAnswer, ListedColumn, NodeColumns, Reader
from manifest_guard.words import count_noun, join_some, join_words, short_name, shorten, without_middle

_MOST_ROWS = 12
_MOST_COLUMNS = 60
_MOST_UNUSED_MODELS = 40
_MOST_NAMES = 8
_VERDICT_STYLES = {"yes": "bold green", "no": "bold red", "unknown": "bold yellow"}
_EVIDENCE_NOTES = {"catalog": "from the catalog", "yaml": "only YAML says so"}


def render_column(answer: ColumnAnswer, *, detail: bool) -> Iterator[Text]:
    """Yield where a column comes from, who reads it and what it reaches, and last whether it can be dropped."""
    yield styled_line((f"{label_node(answer.unique_id)}.{answer.name}", "bold"), "   ", (_place(answer.source), "dim"))
    readers = [reader for reader in answer.readers if not reader.is_own_test]
    own_tests = [short_name(reader.unique_id) for reader in answer.readers if reader.is_own_test]
    in_builds = {reader.unique_id for reader in readers}
    other_breaks = [broken for broken in answer.breaks if broken.unique_id not in in_builds]
    doubted = {doubt.unique_id for doubt in answer.doubts}
    sections: dict[str, Sequence[Sequence[Cell]]] = {
        "From": [[f"{label_node(column.unique_id)}.{column.name}"] for column in answer.origins],
        "Read by": [_build_reader_row(reader) for reader in readers],
        "Own tests": [[join_some(own_tests, len(own_tests) if detail else 3)]] if own_tests else [],
        "Passed on": [[f"by * to {_name_some(answer.carriers, detail)}"]] if answer.carriers else [],
        "Reaches": [[sentence] for sentence in _describe_reach(answer, detail=detail)],
        "Breaks": [
            [label_node(broken.unique_id), describe_break(broken), (_place(broken.source), "dim")]
            for broken in other_breaks
        ],
        "Unchecked": [
            ["the manifest" if doubt.kind == "stale" else label_node(doubt.unique_id), doubt.reason]
            for doubt in answer.doubts
        ],
        "Untraced": [[label_node(node), reason] for node, reason in answer.untraced.items() if node not in doubted],
    }
    is_cut = False
    for title, rows in sections.items():
        lines = list(render_table(rows if detail else rows[:_MOST_ROWS], indent=0, gap=3))
        if len(rows) > len(lines):
            is_cut = True
            lines.append(styled_line((f"and {len(rows) - len(lines):,} more", "dim")))
        for position, line in enumerate(lines):
            yield styled_line((f"  {'' if position else title:<11}", "dim")) + line
    if is_cut:
        yield styled_line(("  --detail lists them all.", "dim"))
    yield styled_line((describe_verdict(answer), _VERDICT_STYLES[answer.can_drop]))


def _place(source: Source | None) -> str:
    return f"{source.file}:{source.line}" if source else ""


def _name_some(unique_ids: Sequence[str], detail: bool) -> str:
    return join_some([label_node(unique_id) for unique_id in unique_ids], len(unique_ids) if detail else 4)


def _build_reader_row(reader: Reader) -> list[Cell]:
    uses = []
    if reader.outputs:
        uses.append(f"as {join_some(reader.outputs)}")
    if reader.uses:
        uses.append(f"in {join_words(reader.uses)}")
    if reader.through:
        uses.append(f"through {short_name(reader.through)}")
    name = label_node(reader.unique_id)
    if kind_of(reader.unique_id) == "test":
        name = f"test {name}"
    return [without_middle(name, 50), (_place(reader.source), "dim"), ", ".join(uses)]


def _describe_reach(answer: ColumnAnswer, *, detail: bool) -> Iterator[str]:
    """Yield a sentence that counts what a column reaches. With `detail`, a line for each node follows."""
    names_by_node: dict[str, list[str]] = {}
    with_other_rows = []
    for unique_id, column in answer.reaches:
        if column is not None:
            names_by_node.setdefault(unique_id, []).append(column)
        elif unique_id not in answer.exposure_labels:
            with_other_rows.append(unique_id)
    parts = []
    if names_by_node:
        count = count_noun(sum(map(len, names_by_node.values())), "column")
        parts.append(f"{count} in {count_nodes(list(names_by_node), 'node')}")
    if with_other_rows:
        parts.append(f"the rows of {count_nodes(with_other_rows, 'node')}")
    if labels := [f"the {label}" for label in answer.exposure_labels.values()]:
        parts.append(join_some(labels, len(labels) if detail else 3))
    if parts:
        yield join_words(parts)
    for unique_id in dict.fromkeys([*names_by_node, *with_other_rows]) if detail else ():
        what = [*names_by_node.get(unique_id, ()), *(["its rows"] if unique_id in with_other_rows else [])]
        yield f"{label_node(unique_id)}: {', '.join(what)}"


def render_node_columns(listed: NodeColumns, *, detail: bool) -> Iterator[Text]:
    """Yield the columns of one node. Those that its YAML documents in vain are never cut."""
    heading = styled_line(("Columns", "bold"), f": {len(listed.names):,}" if listed.names else ": none known")
    if listed.hidden_by:
        heading += styled_line(f"{', and perhaps more' if listed.names else ''}, since {listed.hidden_by}")
    yield heading
    given = [column for column in listed.columns if column.evidence != "missing"]
    shown = given if detail else given[:_MOST_COLUMNS]
    missing: list[list[Cell]] = [
        [name, ("documented in YAML, but the SQL does not give it", "yellow")] for name in listed.missing
    ]
    yield from render_table([*map(_build_column_row, shown), *missing])
    if len(given) > len(shown):
        yield styled_line((f"  and {len(given) - len(shown):,} more; --detail lists them all", "dim"))


def _build_column_row(column: ListedColumn) -> list[Cell]:
    note = _EVIDENCE_NOTES.get(column.evidence) or ("documented" if column.is_documented else "")
    return [shorten(column.name, 70), (note, "dim")]


def render_all_columns(answer: AllColumns, *, detail: bool) -> Iterator[Text]:
    """Yield the unused columns, what hides the most, and last how much of the project could be seen."""
    models = answer.models
    unused = {unique_id: listed.unused for unique_id, listed in models.items() if listed.unused}
    missing = {unique_id: listed.missing for unique_id, listed in answer.nodes.items() if listed.missing}
    if answer.stale:
        yield from render_finding(answer.stale)
        yield styled_line()
    yield from _render_names_by_node("Unused: nothing in this project reads them", unused, detail=detail)
    yield from _render_names_by_node("Documented in YAML, but the SQL does not give them", missing, detail=detail)

    if hidden := answer.list_hidden_models():
        yield styled_line(("What hides the most", "bold"))
        rows: list[list[Cell]] = [
            [count_noun(len(hidden[culprit]), "model"), *_describe_culprit(answer, culprit)]
            for culprit in (hidden if detail else list(hidden)[:_MOST_ROWS])
        ]
        yield from render_table(rows)
        if len(hidden) > len(rows):
            yield styled_line((f"  and {len(hidden) - len(rows):,} more; --detail lists them all", "dim"))
        if any(kind_of(culprit) == "source" for culprit in hidden):
            yield styled_line("  For a source, give --catalog from `dbt docs generate`, or name its columns for the *.")
        yield styled_line()

    if not models:
        yield styled_line(("No model is selected.", "bold"))
        return
    yield styled_line(
        f"Of {count_noun(len(models), 'model')}, all the columns are known for {_share(answer.known, len(models))}, "
        f"and all the inputs are traced for {_share(answer.traced, len(models))}."
    )
    if answer.stale:
        yield styled_line(("Unused columns are not known until `dbt parse` is run again.", "bold yellow"))
    elif unused:
        count = count_noun(sum(map(len, unused.values())), "unused column")
        yield styled_line((f"{count} in {count_noun(len(unused), 'model')}.", "bold"))
    else:
        yield styled_line(("No column is proved unused.", "bold"))


def _render_names_by_node(title: str, names_by_node: Mapping[str, Sequence[str]], *, detail: bool) -> Iterator[Text]:
    """Yield a title, and a row of names for each node, the longest first. Yield nothing if there is no node."""
    if not names_by_node:
        return
    ordered = sorted(names_by_node.items(), key=lambda item: -len(item[1]))
    shown = ordered if detail else ordered[:_MOST_UNUSED_MODELS]
    yield styled_line((title, "bold"))
    yield from render_table(
        [[label_node(node), join_some(names, len(names) if detail else _MOST_NAMES)] for node, names in shown]
    )
    if len(ordered) > len(shown):
        yield styled_line((f"  and {len(ordered) - len(shown):,} more; --detail lists them all", "dim"))
    yield styled_line()


def _describe_culprit(answer: AllColumns, unique_id: str) -> list[Cell]:
    """Return two cells: the name of what hides something, and how it does."""
    if kind_of(unique_id) == "macro":
        return [f"macro {package_of(unique_id)}.{name_of(unique_id)}", "only dbt or the warehouse can run all of it"]
    if kind_of(unique_id) == "source":
        return [label_node(unique_id), "its columns are not known"]
    listed = answer.nodes.get(unique_id, NodeColumns((), "its columns are not all known"))
    return [label_node(unique_id), listed.untraced or listed.hidden_by]


def _share(count: int, total: int) -> str:
    """Return a count with its share, which is rounded down so that only all is 100%."""
    return f"{count:,} ({100 * count // total}%)"
