"""`inspect` for people. Long lists are cut to fit a screen; the JSON has them whole."""

from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from manifest_guard.commands.inspect.config_values import ConfigValues, DistinctValue
from manifest_guard.commands.inspect.nodes import ConfigValue, InspectedNode, MatchedNodes
from manifest_guard.commands.inspect.run import Answer
from manifest_guard.commands.inspect.survey import Overview
from manifest_guard.engines.versions import label_of
from manifest_guard.manifest.ages import age_of, describe_age
from manifest_guard.manifest.entry import kind_of, name_of
from manifest_guard.report.finding_text import count_kind, finding_lines
from manifest_guard.report.terminal import Cell, line, table
from manifest_guard.words import as_json, count_noun, join_some, join_words, json_type, shorten

_TYPE_STYLES = {"string": "green", "boolean": "magenta", "number": "cyan", "null": "dim"}
_BAR_WIDTH = 24
_ROWS, _SIZES, _DETAILED_NODES = 30, 5, 3
_TREE_DEPTH, _TREE_LINES = 3, 12


def inspect_lines(answer: Answer, detail: bool) -> Iterator[Text]:
    if isinstance(answer, Overview):
        yield from _overview(answer)
    elif isinstance(answer, ConfigValues):
        yield from _config_values(answer)
    elif isinstance(answer, MatchedNodes):
        yield from _selection(answer, detail)
    else:
        for finding in answer.manifest.findings:
            yield from finding_lines(finding)


def _overview(overview: Overview) -> Iterator[Text]:
    manifest, metadata = overview.manifest, overview.manifest.metadata
    total, age = sum(overview.section_bytes.values()), age_of(metadata)
    yield line((manifest.path, "bold"), f", {_size(total)}")
    facts = {
        "project": metadata.get("project_name"),
        "writer": manifest.dbt_version and f"dbt {manifest.dbt_version}",
        "schema": overview.schema_version,
        "adapter": metadata.get("adapter_type"),
        "age": None if age is None else describe_age(age),
    }
    rows = [[(name, "dim"), (str(value or "unknown"), "")] for name, value in facts.items()]
    for name, loads in manifest.loads.items():
        causes = [finding.message for finding in manifest.findings if finding.refuses and name in finding.engines]
        more = f" (and {len(causes) - 1:,} more: run `check`)" if len(causes) > 1 else ""
        rows.append([(label_of(name), "dim"), ("loads", "green") if loads else (f"refuses: {causes[0]}{more}", "red")])
    yield from _table(rows)
    yield from (line(), line(("Entries", "bold")))
    packages = sorted(overview.packages, key=lambda name: name != facts["project"])
    rows = [[(name, ""), (_tally(overview.packages[name]), "")] for name in packages]
    yield from _table([[("all", "bold"), (_tally(overview.counts), "")], *rows] if len(rows) > 1 else rows)
    for title, sizes in (("Space", overview.section_bytes), ("Space within nodes", overview.node_field_bytes)):
        if sizes:
            yield from (line(), line((title, "bold")))
            yield from _table([_bar(name, size, total) for name, size in list(sizes.items())[:_SIZES]])


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(count_kind(count, kind) for kind, count in counts.items())


def _bar(name: str, size: int, total: int) -> list[Cell]:
    share = size / total
    return [(name, ""), (f"{_size(size):>8}", ""), (f"{share:>4.0%}", "dim"), ("█" * round(share * _BAR_WIDTH), "blue")]


def _size(size: int) -> str:
    scale, unit = next(pair for pair in ((10**9, "GB"), (10**6, "MB"), (10**3, "kB"), (0, "B")) if size >= pair[0])
    return f"{size / scale:.1f} {unit}" if scale else f"{size} B"


def _config_values(answer: ConfigValues) -> Iterator[Text]:
    width = len(f"{len(answer.values[0].unique_ids):,}") if answer.values else 0
    yield from _table([[(f"{len(item.unique_ids):>{width},}", "bold"), *_distinct(item)] for item in answer.values])
    if not any(item.is_set for item in answer.values):
        hint = f" Did you mean {join_words(answer.similar_keys, 'or')}?" if answer.similar_keys else ""
        yield line(f"Nothing has the config {answer.key}.{hint}")


def _distinct(item: DistinctValue) -> list[Cell]:
    value = _typed_value(item.value) if item.is_set else [("(not set)", "dim"), ("", "")]
    if item.refused:
        return [*value, (f"{_refuse(item.refused_by)}: {_some(item.refused)}", "red")]
    return [*value, (_some(item.unique_ids), "dim")]


def _selection(selection: MatchedNodes, detail: bool) -> Iterator[Text]:
    if len(selection.nodes) > _DETAILED_NODES:
        yield line((f"{len(selection.nodes):,} nodes match. Name one to see its config and graph.", "bold"))
        yield from _table([_summary(node) for node in selection.nodes])
        return
    for number, node in enumerate(selection.nodes):
        if number:
            yield line()
        yield from _node(selection, node, detail)


def _summary(node: InspectedNode) -> list[Cell]:
    how = str(node.config.get("materialized") or "") if node.enabled else "disabled"
    return [(shorten(node.unique_id, 70), ""), (how, "dim"), (node.relation or "", "")]


def _node(selection: MatchedNodes, node: InspectedNode, detail: bool) -> Iterator[Text]:
    relation = f" -> {node.relation}" if node.relation else ""
    yield line((node.unique_id, "bold"), relation, ("" if node.enabled else " (disabled)", "yellow"))
    if file := node.origin.get("original_file_path"):
        yield line("  ", (str(file), "dim"))
    settings = sorted(selection.settings(node), key=lambda setting: not (setting.refused_by or setting.is_explicit))
    shown = [item for item in settings if detail or item.refused_by or not item.is_default]
    hidden = len(settings) - len(shown)
    yield line(("Config", "bold"), (f" (--detail adds {count_noun(hidden, 'default')})" if hidden else "", "dim"))
    yield from _table([_setting(setting) for setting in shown], most=len(shown))
    for title, step in (("Parents", selection.parents), ("Children", selection.children)):
        yield line((title, "bold"), "" if step(node.unique_id) else ": none")
        yield from _tree(node.unique_id, step)
    tests = selection.tests(node.unique_id)
    yield line(("Tests", "bold"), f": {len(tests) or 'none'}")
    yield from _table([[(_label(test), "")] for test in tests], most=_TREE_LINES)


def _setting(setting: ConfigValue) -> list[Cell]:
    notes = [f"{setting.source.file}:{setting.source.line}"] if setting.source else []
    is_evident = isinstance(setting.value, str) and (setting.typed or "").strip("'\"") == setting.value
    if setting.typed and not (is_evident or setting.typed in (as_json(setting.value), setting.key, f"+{setting.key}")):
        notes.append(f"typed as: {shorten(setting.typed)}")
    if setting.refused_by:
        notes.append(_refuse(setting.refused_by))
    name = setting.key, "" if setting.is_explicit else "dim"
    return [name, *_typed_value(setting.value), (", ".join(notes), "red" if setting.refused_by else "dim")]


def _tree(root: str, step: Callable[[str], list[str]]) -> list[Text]:
    """As many levels as fit."""
    for depth in range(_TREE_DEPTH, 0, -1):
        lines = list(_branches(root, step, depth, "  ", {root}))
        if len(lines) <= _TREE_LINES + 1:
            break
    return lines


def _branches(node: str, step: Callable[[str], list[str]], depth: int, indent: str, seen: set[str]) -> Iterator[Text]:
    related = step(node)
    fresh = set(related[:_TREE_LINES]) - seen
    seen |= fresh
    for key in related[:_TREE_LINES]:
        last, further = key == related[-1], len(step(key))
        expands = depth > 1 and key in fresh
        hidden = f" (+{further:,})" if further and not expands else ""
        yield line((indent + ("└─ " if last else "├─ "), "dim"), _label(key), (hidden, "dim"))
        if expands:
            yield from _branches(key, step, depth - 1, indent + ("   " if last else "│  "), seen)
    if len(related) > _TREE_LINES:
        yield line((f"{indent}└─ and {len(related) - _TREE_LINES:,} more", "dim"))


def _label(unique_id: str) -> str:
    kind, name = kind_of(unique_id), name_of(unique_id)
    if kind == "test":
        return name.rpartition(".")[0] or name  # a generic test's id ends in a hash
    return name if kind == "model" else f"{kind.replace('_', ' ')} {name}"


def _some(unique_ids: Sequence[str]) -> str:
    return join_some([shorten(_label(unique_id), 30) for unique_id in unique_ids])


def _refuse(engines: Sequence[str]) -> str:
    return f"{join_words(map(label_of, engines))} {'refuses' if len(engines) == 1 else 'refuse'}"


def _typed_value(value: object) -> list[Cell]:
    return [(as_json(value, 44), _TYPE_STYLES.get(json_type(value), "")), (json_type(value), "dim")]


def _table(rows: Sequence[Sequence[Cell]], most: int = _ROWS) -> Iterator[Text]:
    yield from table(rows[:most])
    if len(rows) > most:
        yield line((f"  and {len(rows) - most:,} more; --format json lists them all", "dim"))
