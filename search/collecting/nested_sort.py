"""Selects the nested objects whose values a sort reads."""

import numpy as np

from ...index.columns import Column, DocIds, compute_offsets, gather_values
from ...index.snapshot import Snapshot
from ...query.queries import NestedSort
from ...retrievers import Filter
from ..binding.binder import bind_filter
from ..binding.context import BindContext
from ..binding.nested import enter_nested_path


class SortScope:
    """The documents that hold a sort field: the sorted ones, or their objects that pass the filter of each level."""

    def __init__(self, levels: list[tuple[str, Filter | None]]) -> None:
        self._levels = levels
        self.is_nested = bool(levels)

    def get_snapshot(self, snapshot: Snapshot) -> Snapshot:
        return snapshot.get_nested_snapshot(self._levels[-1][0]) if self._levels else snapshot

    def take_values(self, snapshot: Snapshot, column: Column, docs: DocIds) -> Column:
        """Return a row for each of `docs` with its values, unsorted. `column` belongs to `get_snapshot(snapshot)`."""
        if not self._levels:
            return column.take_docs(docs)
        offsets = np.arange(len(docs) + 1)  # of each row, into `docs`
        for path, level_filter in self._levels:
            objects = snapshot.get_nested_objects(path)
            offsets = objects.compute_child_offsets(docs)[offsets]
            snapshot, docs = objects.snapshot, objects.get_children(docs)
            if level_filter is not None:
                is_selected = level_filter.match_docs(snapshot, docs)
                offsets, docs = compute_offsets(is_selected)[offsets], docs.compress(is_selected)
        if column.is_dense:
            return Column(offsets, gather_values(column.values, docs), column.vocabulary)
        rows = column.take_docs(docs)
        return Column(rows.offsets[offsets], rows.values, rows.vocabulary)


def bind_sort_scope(context: BindContext, nested: NestedSort | None) -> tuple[BindContext, SortScope]:
    """Also return the context in which to resolve the sort field."""
    levels: list[tuple[str, Filter | None]] = []
    while nested is not None:
        context = enter_nested_path(context, nested.path, "[sort.nested.path]")
        levels.append((nested.path, None if nested.filter is None else bind_filter(context, nested.filter)))
        nested = nested.nested
    return context, SortScope(levels)
