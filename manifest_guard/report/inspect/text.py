"""Renders the answer of `inspect` for a terminal. Long lists are cut to fit a screen; the JSON has them whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from rich.text import Text

from manifest_guard.commands.inspect.answers import AllColumns, Answer, InspectedMacro, MatchedMacros, OneColumn
from manifest_guard.commands.inspect.config_values import ConfigTable, ConfigValues, DistinctValue
from manifest_guard.commands.inspect.nodes import MOST_NODES_IN_FULL, ConfigValue, InspectedNode, MatchedNodes
from manifest_guard.commands.inspect.overview import Overview
from manifest_guard.engines.versions import label_of
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.manifest.entry import TEST_KINDS, kind_of, name_of, package_of
from manifest_guard.report.finding_text import count_kind, count_nodes, name_kind, render_finding
from manifest_guard.report.inspect.columns import render_all_columns, render_column, render_node_columns
from manifest_guard.report.inspect.words import label_node
from manifest_guard.report.terminal import Cell, render_table, styled_line
from manifest_guard.results.check import ManifestResult
from manifest_guard.words import as_json, count_noun, join_some, join_words, json_type, shorten

_TYPE_STYLES = {"string": "green", "boolean": "magenta", "number": "cyan", "null": "dim"}
_SIZE_UNITS = ((10**9, "GB"), (10**6, "MB"), (10**3, "kB"))
_BAR_WIDTH = 24
_MOST_ROWS = 30
_MOST_SIZES = 5
_MOST_TREE_LEVELS = 3
_MOST_TREE_LINES = 12

_ListRelatives = Callable[[str], list[str]]
"""Takes a unique id, and returns those of its parents, or those of its children."""


def render_inspect_text(answer: Answer, *, detail: bool) -> Iterator[Text]:
    """Yield the lines of the answer. With `detail`, no list is cut, and a node's default configs are shown too."""
    if isinstance(answer, Overview):
        yield from _render_overview(answer)
    elif isinstance(answer, ConfigValues):
        yield from _render_config_values(answer)
    elif isinstance(answer, MatchedNodes):
        yield from _render_matches(answer, detail=detail)
    elif isinstance(answer, ConfigTable):
        yield from _render_config_table(answer)
    elif isinstance(answer, MatchedMacros):
        yield from _render_macros(answer, detail=detail)
    elif isinstance(answer, OneColumn):
        yield from render_column(answer.column, detail=detail)
    elif isinstance(answer, AllColumns):
        yield from render_all_columns(answer, detail=detail)
    else:
        for finding in answer.manifest.findings:
            yield from render_finding(finding)


def _render_overview(overview: Overview) -> Iterator[Text]:
    """Yield the manifest's facts and verdicts, its counts of entries, and bars for what takes its space."""
    total_bytes = sum(overview.section_bytes.values())
    yield styled_line((overview.manifest.path, "bold"), f", {_describe_size(total_bytes)}")
    yield from _render_table([*_list_fact_rows(overview), *_list_verdict_rows(overview.manifest)])
    yield styled_line()
    yield styled_line(("Entries", "bold"))
    yield from _render_table(_list_package_rows(overview))
    by_kind = {name_kind(2, kind): size for kind, size in overview.kind_bytes.items()}
    for title, sizes, most in (
        ("Space by kind", by_kind, _MOST_ROWS),
        ("Space by package", overview.package_bytes, _MOST_ROWS),
        ("Space within nodes", overview.node_field_bytes, _MOST_SIZES),
    ):
        if sizes:
            largest = list(sizes.items())[:most]
            yield styled_line()
            yield styled_line((title, "bold"))
            yield from _render_table([_build_size_row(name, size, total_bytes) for name, size in largest])


def _list_fact_rows(overview: Overview) -> list[list[Cell]]:
    """Return a row for each fact in the metadata. One that the manifest lacks is shown as unknown."""
    metadata = overview.manifest.metadata
    version = overview.manifest.dbt_version
    writer = f"dbt {version}" if version else None
    age = age_of(metadata)
    age_in_words = None if age is None else describe_age(age)
    facts = {
        "project": metadata.get("project_name"),
        "writer": writer,
        "schema": overview.schema_version,
        "adapter": metadata.get("adapter_type"),
        "age": age_in_words,
    }
    return [[(name, "dim"), str(value or "unknown")] for name, value in facts.items()]


def _list_verdict_rows(manifest: ManifestResult) -> Iterator[list[Cell]]:
    """Yield a row for each engine, with the first cause if it refuses the manifest."""
    for name in manifest.loads:
        causes = [finding.message for finding in manifest.findings if finding.refuses and name in finding.engines]
        if not causes:
            verdict = ("loads", "green")
        elif len(causes) == 1:
            verdict = (f"refuses: {causes[0]}", "red")
        else:
            verdict = (f"refuses: {causes[0]} (and {len(causes) - 1:,} more: run `check`)", "red")
        yield [(label_of(name), "dim"), verdict]


def _list_package_rows(overview: Overview) -> list[list[Cell]]:
    """Return a row of counts for each package, the project's own first. Several packages get a total above them."""
    project = overview.manifest.metadata.get("project_name")
    rows: list[list[Cell]] = []
    if len(overview.packages) > 1:
        rows.append([("all", "bold"), _describe_counts(overview.counts)])
    for package in sorted(overview.packages, key=lambda name: name != project):
        rows.append([package, _describe_counts(overview.packages[package])])
    return rows


def _describe_counts(count_by_kind: dict[str, int]) -> str:
    return ", ".join(count_kind(count, kind) for kind, count in count_by_kind.items())


def _build_size_row(name: str, size: int, total: int) -> list[Cell]:
    """Return the cells for a section or a field: its name, its size, its share of the file, and a bar."""
    share = size / total
    bar = "█" * round(share * _BAR_WIDTH)
    return [name, f"{_describe_size(size):>8}", (f"{share:>4.0%}", "dim"), (bar, "blue")]


def _describe_size(size: int) -> str:
    for unit_bytes, unit in _SIZE_UNITS:
        if size >= unit_bytes:
            return f"{size / unit_bytes:.1f} {unit}"
    return f"{size} B"


def _render_config_values(answer: ConfigValues) -> Iterator[Text]:
    """Yield a row for each value of the config, and say so if nothing has it."""
    if answer.values:
        count_width = len(f"{len(answer.values[0].unique_ids):,}")  # The most frequent value is first.
        yield from _render_table([_build_value_row(value, count_width) for value in answer.values])
    if not any(value.is_set for value in answer.values):
        yield _say_nothing_has(answer)


def _say_nothing_has(config: ConfigValues) -> Text:
    message = f"Nothing has the config {config.key}."
    if config.similar_keys:
        message += f" Did you mean {join_words(config.similar_keys, 'or')}?"
    return styled_line(message)


def _render_config_table(table: ConfigTable) -> Iterator[Text]:
    """Yield a row for each node. A selection brings tests along, so those with none of the configs are only counted."""
    bare_tests = {
        unique_id
        for unique_id, row in table.rows.items()
        if kind_of(unique_id) in TEST_KINDS and not any(value.is_set for value in row)
    }
    rows: list[list[Cell]] = [[("node", "bold"), *((config.key, "bold") for config in table.configs)]]
    for unique_id, row in table.rows.items():
        if unique_id not in bare_tests:
            rows.append([shorten(label_node(unique_id), 70), *(_build_table_cell(unique_id, value) for value in row)])
    if len(rows) > 1:
        yield from render_table(rows)
    if bare_tests:
        yield styled_line((f"  and {count_noun(len(bare_tests), 'test')} with none of these", "dim"))
    for config in table.configs:
        if not any(value.is_set for value in config.values):
            yield _say_nothing_has(config)


def _build_table_cell(unique_id: str, distinct: DistinctValue) -> Cell:
    if not distinct.is_set:
        return ("(not set)", "dim")
    if unique_id in distinct.refused_ids:
        return (f"{as_json(distinct.value, limit=44)} ({_say_who_refuses(distinct.refused_by)})", "red")
    return _build_value_and_type(distinct.value)[0]


def _render_macros(matches: MatchedMacros, *, detail: bool) -> Iterator[Text]:
    """Yield each macro in full, or only a row for each if many match."""
    if len(matches.macros) > MOST_NODES_IN_FULL:
        yield styled_line((f"{len(matches.macros):,} macros match. Name one to see its callers.", "bold"))
        yield from render_table([macro.unique_id, count_noun(len(macro.callers), "caller")] for macro in matches.macros)
        return
    for index, macro in enumerate(matches.macros):
        if index > 0:
            yield styled_line()
        yield from _render_macro(macro, detail=detail)


def _render_macro(macro: InspectedMacro, *, detail: bool) -> Iterator[Text]:
    yield styled_line((macro.unique_id, "bold"))
    yield styled_line("  ", (macro.file, "dim"))
    yield styled_line(
        ("Calls", "bold"), f": {join_some(list(map(_label_macro, macro.calls)), _MOST_ROWS) or 'no macro'}"
    )
    macros = {caller: through for caller, through in macro.callers.items() if kind_of(caller) == "macro"}
    nodes = {caller: through for caller, through in macro.callers.items() if caller not in macros}
    for callers, label in ((nodes, label_node), (macros, _label_macro)):
        if callers:
            yield styled_line((f"Called by {count_nodes(list(callers), 'node')}", "bold"))
            direct_first = sorted(callers.items(), key=lambda item: (item[1] is not None, kind_of(item[0]) == "test"))
            rows: list[list[Cell]] = [
                [shorten(label(caller), 70), (f"through {_label_macro(through)}" if through else "", "dim")]
                for caller, through in direct_first
            ]
            yield from _render_table(rows, most_rows=len(rows) if detail else _MOST_ROWS)
    if macro.is_called_by_dbt:
        yield styled_line("dbt itself may also call it, for any node.")
    elif not nodes:
        yield styled_line("No enabled node calls it. `dbt run-operation`, a config or a disabled node still may.")


def _label_macro(unique_id: str) -> str:
    return f"{package_of(unique_id)}.{name_of(unique_id)}"


def _build_value_row(distinct: DistinctValue, count_width: int) -> list[Cell]:
    """Return the cells for one value: its count, itself, its type, and some entries. Refused ones take precedence."""
    cells: list[Cell] = [(f"{len(distinct.unique_ids):>{count_width},}", "bold")]
    if distinct.is_set:
        cells += _build_value_and_type(distinct.value)
    else:
        cells += [("(not set)", "dim"), ""]
    if distinct.refused_ids:
        cells.append((f"{_say_who_refuses(distinct.refused_by)}: {_name_some(distinct.refused_ids)}", "red"))
    else:
        cells.append((_name_some(distinct.unique_ids), "dim"))
    return cells


def _render_matches(matches: MatchedNodes, *, detail: bool) -> Iterator[Text]:
    """Yield each node in full, or only a row for each if many match."""
    if len(matches.nodes) > MOST_NODES_IN_FULL:
        yield styled_line((f"{len(matches.nodes):,} nodes match. Name one to see its config and graph.", "bold"))
        rows = [_build_node_row(node) for node in matches.nodes]
        yield from _render_table(rows, most_rows=len(rows) if detail else _MOST_ROWS)
        return
    if not matches.nodes:
        yield styled_line("No node is selected.")
    for index, node in enumerate(matches.nodes):
        if index > 0:
            yield styled_line()
        yield from _render_heading(node)
        yield from _render_config(matches.describe_config(node), detail=detail)
        if node.columns:
            yield from render_node_columns(node.columns, detail=detail)
        yield from _render_relatives("Parents", node.unique_id, matches.list_parents)
        yield from _render_relatives("Children", node.unique_id, matches.list_children)
        yield from _render_tests(matches.list_tests(node.unique_id))


def _build_node_row(node: InspectedNode) -> list[Cell]:
    """Return the cells for one node in a long list: its unique id, its materialization and its relation."""
    materialization = str(node.config.get("materialized") or "")
    if not node.enabled:
        materialization = "disabled"
    return [shorten(node.unique_id, 70), (materialization, "dim"), node.relation or ""]


def _render_heading(node: InspectedNode) -> Iterator[Text]:
    """Yield the node's unique id with its relation, and then its file."""
    heading = styled_line((node.unique_id, "bold"))
    if node.relation:
        heading += styled_line(f" -> {node.relation}")
    if not node.enabled:
        heading += styled_line((" (disabled)", "yellow"))
    yield heading
    if file := node.origin.get("original_file_path"):
        yield styled_line("  ", (str(file), "dim"))


def _render_config(configs: Iterable[ConfigValue], *, detail: bool) -> Iterator[Text]:
    """Yield a node's configs, first those that are refused or that the project sets. `detail` adds the defaults."""
    ordered = sorted(configs, key=lambda config: not (config.refused_by or config.is_explicit))
    shown = [config for config in ordered if detail or config.refused_by or not config.is_default]
    heading = styled_line(("Config", "bold"))
    if hidden_count := len(ordered) - len(shown):
        heading += styled_line((f" (--detail adds {count_noun(hidden_count, 'default')})", "dim"))
    yield heading
    yield from render_table([_build_config_row(config) for config in shown])


def _build_config_row(config: ConfigValue) -> list[Cell]:
    """Return the cells for one config: its key, its value, its type, and notes on its line and on who refuses it."""
    notes = []
    if config.source:
        notes.append(f"{config.source.file}:{config.source.line}")
    if config.typed and not _is_typed_as_expected(config.typed, config):
        notes.append(f"typed as: {shorten(config.typed)}")
    if config.refused_by:
        notes.append(_say_who_refuses(config.refused_by))
    key_style = "" if config.is_explicit else "dim"
    notes_style = "red" if config.refused_by else "dim"
    return [(config.key, key_style), *_build_value_and_type(config.value), (", ".join(notes), notes_style)]


def _is_typed_as_expected(typed: str, config: ConfigValue) -> bool:
    """Return True if the project's text tells nothing new, because it is only the value or only the key."""
    if typed.strip("'\"") == config.value:
        return True
    return typed in (as_json(config.value), config.key, f"+{config.key}")


def _render_relatives(title: str, unique_id: str, list_relatives: _ListRelatives) -> Iterator[Text]:
    """Yield a title, and a tree of the node's parents or children with as many levels as fit."""
    if not list_relatives(unique_id):
        yield styled_line((title, "bold"), ": none")
        return
    yield styled_line((title, "bold"))
    for levels in range(_MOST_TREE_LEVELS, 0, -1):
        tree = list(_render_branches(unique_id, list_relatives, levels, indent="  ", seen={unique_id}))
        if len(tree) <= _MOST_TREE_LINES + 1:  # One more line may say how many were left out.
            break
    yield from tree


def _render_branches(
    unique_id: str, list_relatives: _ListRelatives, levels: int, indent: str, seen: set[str]
) -> Iterator[Text]:
    """Yield the branches under one node. A node is expanded only once, and `seen` gains those that are shown."""
    relatives = list_relatives(unique_id)
    shown = relatives[:_MOST_TREE_LINES]
    first_seen_here = set(shown) - seen
    seen |= first_seen_here
    for relative in shown:
        is_last = relative == relatives[-1]
        connector = "└─ " if is_last else "├─ "
        branch = styled_line((indent + connector, "dim"), label_node(relative))
        if levels > 1 and relative in first_seen_here:
            yield branch
            trunk = "   " if is_last else "│  "
            yield from _render_branches(relative, list_relatives, levels - 1, indent + trunk, seen)
        elif hidden_count := len(list_relatives(relative)):
            yield branch + styled_line((f" (+{hidden_count:,})", "dim"))
        else:
            yield branch
    if len(relatives) > len(shown):
        yield styled_line((f"{indent}└─ and {len(relatives) - len(shown):,} more", "dim"))


def _render_tests(test_ids: Sequence[str]) -> Iterator[Text]:
    yield styled_line(("Tests", "bold"), f": {len(test_ids) or 'none'}")
    yield from _render_table([[label_node(test_id)] for test_id in test_ids], most_rows=_MOST_TREE_LINES)


def _name_some(unique_ids: Sequence[str]) -> str:
    """Return the first few nodes by name, and how many more there are."""
    return join_some([shorten(label_node(unique_id), 30) for unique_id in unique_ids])


def _say_who_refuses(engine_names: Sequence[str]) -> str:
    verb = "refuses" if len(engine_names) == 1 else "refuse"
    return f"{join_words(map(label_of, engine_names))} {verb}"


def _build_value_and_type(value: object) -> list[Cell]:
    """Return two cells: the value as JSON, coloured by its type, and the name of that type."""
    type_name = json_type(value)
    return [(as_json(value, limit=44), _TYPE_STYLES.get(type_name, "")), (type_name, "dim")]


def _render_table(rows: Sequence[Sequence[Cell]], most_rows: int = _MOST_ROWS) -> Iterator[Text]:
    """Yield the first rows as a table, and say how many more there are."""
    yield from render_table(rows[:most_rows])
    if len(rows) > most_rows:
        yield styled_line((f"  and {len(rows) - most_rows:,} more; --format json lists them all", "dim"))
