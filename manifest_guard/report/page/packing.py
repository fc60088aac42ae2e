"""Turns a `ProjectMap` into the compact data that `scripts/project.js` unpacks.

A node is named by its position among the nodes, and a column by that and its position in the node. A text that repeats,
such as a column's name, is named by its position in `texts`. Columns and readings are the bulk, so they are lists:

    column    [name, evidence, flags, node, column, node, column, ...]    the pairs are its inputs
    reading   [node, column, steps, *place]
    place     [] or [file, line] or, only with `show_values`, [file, line, excerpt, start, length]
"""

import json
from collections.abc import Mapping
from typing import Any

from manifest_guard.engines.versions import writer_version
from manifest_guard.findings import Source
from manifest_guard.manifest.entry import text
from manifest_guard.report.page.marks import NodeMark
from manifest_guard.results.project_map import MappedColumn, MappedNode, NodeColumn, ProjectMap, Reading
from manifest_guard.words import join_words

_STARRED, _UNUSED = 1, 2
_EXCERPT_MARGIN = 120  # So many characters stay on each side of a name, since a generated line can be of any length.


def name_project(metadata: Mapping[str, Any]) -> str:
    """Return the name of a manifest's project, which old manifests do not record."""
    return text(metadata.get("project_name")) or "dbt project"


class MapPacker:
    """Packs one map. SQL and config values enter the map's data only here, and only with `show_values`."""

    def __init__(self, project_map: ProjectMap, *, show_values: bool) -> None:
        self._map = project_map
        self._show_values = show_values
        self._texts: dict[str, int] = {}
        self._node_positions = {unique_id: position for position, unique_id in enumerate(project_map.nodes)}
        self._column_positions = {
            unique_id: {column.name: position for position, column in enumerate(node.columns)}
            for unique_id, node in project_map.nodes.items()
        }

    def pack(self, marks: Mapping[str, NodeMark]) -> dict[str, object]:
        """Return the page's data. Call it last, since `pack_place` adds to the texts."""
        metadata = self._map.metadata
        version = writer_version(metadata)
        nodes = [self._pack_node(node, marks.get(unique_id)) for unique_id, node in self._map.nodes.items()]
        return {
            "name": name_project(metadata),
            # The rest of the metadata stays out, since its `env` may hold secrets.
            "facts": list(filter(None, [version and f"dbt {version}", text(metadata.get("adapter_type"))])),
            "showsValues": self._show_values,
            "focus": self.pack_nodes(*self._map.focus),
            "focusColumn": self._map.focus_column,
            "nodes": nodes,
            "texts": list(self._texts),
        }

    def pack_nodes(self, *unique_ids: str) -> list[int]:
        """Return the positions of those of the nodes that are in the map. A macro, for one, is not."""
        return [self._node_positions[unique_id] for unique_id in unique_ids if unique_id in self._node_positions]

    def pack_column(self, column: NodeColumn) -> list[int]:
        """Return the position of a column's node, and its own position there."""
        return [self._node_positions[column.unique_id], self._column_positions[column.unique_id][column.name]]

    def pack_place(self, source: Source | None) -> list[int]:
        """Return a file and a line, with the text of that line if values may be shown."""
        if source is None:
            return []
        place = [self._pack_text(source.file), source.line]
        if self._show_values and source.excerpt:
            start = max(source.column - 1, 0)
            end = start + source.length
            before, name, after = source.excerpt[:start].lstrip(), source.excerpt[start:end], source.excerpt[end:]
            if len(before) > _EXCERPT_MARGIN:
                before = f"...{before[-_EXCERPT_MARGIN:]}"
            if len(after) > _EXCERPT_MARGIN:
                after = f"{after[:_EXCERPT_MARGIN]}..."
            place += [self._pack_text(before + name + after), len(before), len(name)]
        return place

    def _pack_text(self, words: str) -> int:
        return self._texts.setdefault(words, len(self._texts))

    def _pack_node(self, node: MappedNode, mark: NodeMark | None) -> dict[str, object]:
        fields: dict[str, object] = {
            "id": node.unique_id,
            "parents": self.pack_nodes(*node.parents),
            "file": node.file,
            "materialized": node.materialized,
            "isPublic": node.is_public,
            "owner": node.owner,
            "isRead": node.is_read,
            "columns": [self._pack_mapped_column(column) for column in node.columns],
            "readings": [self._pack_reading(reading) for reading in node.readings],
            "hiddenBy": node.hidden_by,
            "untraced": node.untraced,
        }
        if self._show_values:
            fields["code"] = node.code
            # As text, since a value may be NaN or a number that JavaScript would round.
            fields["config"] = [
                [key, json.dumps(value, ensure_ascii=False, default=str)] for key, value in node.config.items()
            ]
        if mark:
            fields["mark"] = self._pack_mark(node.unique_id, mark)
        return _drop_empty(fields)

    def _pack_mapped_column(self, column: MappedColumn) -> list[int]:
        flags = _STARRED * column.is_starred + _UNUSED * column.is_unused
        packed = [self._pack_text(column.name), self._pack_text(column.evidence), flags]
        for source_column in column.inputs:
            packed += self.pack_column(source_column)
        return packed

    def _pack_reading(self, reading: Reading) -> list[int]:
        steps = self._pack_text(join_words(reading.decides_rows_in))
        return [*self.pack_column(reading.column), steps, *self.pack_place(reading.source)]

    def _pack_mark(self, unique_id: str, mark: NodeMark) -> dict[str, object]:
        positions = self._column_positions[unique_id]
        breaks = [
            {
                "parent": self._node_positions[fault.parent],
                "column": self.pack_column(fault.column) if fault.column else None,
                "place": self.pack_place(fault.source),
            }
            for fault in mark.breaks
        ]
        fields: dict[str, object] = {
            "status": mark.status,
            "isEdited": mark.is_edited,
            "notes": mark.notes,
            "project": mark.project,
            "columns": [[positions[name], *column_mark] for name, column_mark in mark.columns.items()],
            "keepsOtherColumns": mark.keeps_other_columns,
            "breaks": breaks,
        }
        if self._show_values:
            fields["codeDiff"] = mark.code_diff
        return _drop_empty(fields)


def _drop_empty(fields: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value}
