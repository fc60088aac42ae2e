"""Answers `inspect MACRO`: what a macro calls, and the macros and nodes that run it."""

from collections.abc import Iterator, Mapping, Sequence

from manifest_guard.commands.inspect.answers import InspectedMacro, MatchedMacros
from manifest_guard.commands.inspect.survey import OpenedManifest
from manifest_guard.engines.adapters import list_adapter_lineage
from manifest_guard.manifest.entry import RELATION_KINDS, mapping, package_of, text
from manifest_guard.manifest.graph import invert_edges
from manifest_guard.manifest.index import ManifestIndex
from manifest_guard.manifest.macros import MacroIndex


def describe_macros(opened: OpenedManifest, macro_ids: Sequence[str]) -> MatchedMacros:
    """Return these macros with their callers, the project's own first."""
    manifest = opened.manifest
    project, adapter = text(manifest.metadata.get("project_name")), text(manifest.metadata.get("adapter_type"))
    macros = MacroIndex(manifest.macros, project, list_adapter_lineage(adapter))
    nodes_by_macro = invert_edges(_list_calls_of_nodes(manifest, macros))
    ordered = sorted(macro_ids, key=lambda macro_id: (package_of(macro_id) != project, macro_id))
    return MatchedMacros(opened.result, [_describe_macro(macros, macro_id, nodes_by_macro) for macro_id in ordered])


def _list_calls_of_nodes(manifest: ManifestIndex, macros: MacroIndex) -> Iterator[tuple[str, set[str]]]:
    """Yield each enabled node with the macros that its query, hooks, test or materialization call.

    dbt v2 records few of them, so the code is read too.
    """
    for unique_id, node in manifest.nodes.items():
        if not node.enabled:
            continue
        entry = manifest.entry(unique_id)
        template = f"{entry['raw_code']} {node.hook_sql}"
        if test := mapping(entry.get("test_metadata")):
            namespace = f"{test['namespace']}." if test.get("namespace") else ""
            template += f" {{{{ {namespace}test_{test.get('name')}() }}}}"
        calls = {*node.macros, *macros.resolve_template(template, package_of(unique_id))}
        if node.type in RELATION_KINDS:
            calls.update(macros.resolve_materialization(node.materialized))
        yield unique_id, calls


def _describe_macro(macros: MacroIndex, macro_id: str, nodes_by_macro: Mapping[str, list[str]]) -> InspectedMacro:
    leading_to_it = macros.find_callers([macro_id])
    callers: dict[str, str | None] = {}
    for caller, callee in leading_to_it.items():  # The nearest come first, so a direct call prevails.
        if callee:
            callers[caller] = None if callee == macro_id else callee
        for unique_id in nodes_by_macro.get(caller, ()):
            callers.setdefault(unique_id, None if caller == macro_id else caller)
    return InspectedMacro(
        unique_id=macro_id,
        file=macros.macros[macro_id].file,
        calls=sorted(macros.list_calls(macro_id)),
        callers=dict(sorted(callers.items())),
        is_called_by_dbt=any(macros.is_built_in(key) or key in macros.overrides for key in leading_to_it),
    )
