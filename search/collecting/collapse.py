"""Keeps only the first match for each value of a field. Documents without a value form one group, with the key None."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...index.columns import DocIds
from ...index.snapshot import Snapshot
from ...retrievers import NO_MATCHES, Matches
from ..binding.context import BindContext
from .order import ShardDoc, SortOrder
from .values import FieldValues

_WINDOW_GROWTH_FACTOR = 4


class Collapser:
    def __init__(self, context: BindContext, field_name: str) -> None:
        field = replace(context.schema.get_field(field_name, "[collapse]"), ignore_case=False)  # hits report the value
        self._values = FieldValues(context, field, "[collapse]")

    def get_group_values(self, snapshot: Snapshot, docs: DocIds) -> list[Any]:
        """A multi-valued field is grouped by its smallest value."""
        column = self._values.get_column(snapshot)
        stored, present = column.get_first_values(docs)
        values = iter(self._values.decode_keys(column, self._values.encode_stored_values(column, stored[present])))
        return [next(values) if has_value else None for has_value in present.tolist()]

    def exclude_groups(self, snapshot: Snapshot, matches: Matches, groups: Collection[Any]) -> Matches:
        column = self._values.get_column(snapshot)
        stored, present = column.get_first_values(matches.docs)
        keys = [self._values.encode_value(column, group) for group in groups if group is not None]
        return matches.take_indices(
            ~np.where(present, np.isin(self._values.encode_stored_values(column, stored), keys), None in groups)
        )

    def split_groups(self, snapshot: Snapshot, matches: Matches, groups: Sequence[Any]) -> list[Matches]:
        """Return the matches in each of `groups`."""
        column = self._values.get_column(snapshot)
        stored, present = column.get_first_values(matches.docs)
        keys = self._values.encode_stored_values(column, stored)
        group_keys = {group: self._values.encode_value(column, group) for group in groups if group is not None}
        indices = np.flatnonzero(present & np.isin(keys, list(group_keys.values())))
        indices = indices[keys[indices].argsort(kind="stable")]
        starts, ends = (keys[indices].searchsorted(list(group_keys.values()), side) for side in ("left", "right"))
        by_group = {group: indices[start:end] for group, start, end in zip(group_keys, starts, ends, strict=True)}
        return [matches.take_indices(~present if group is None else by_group[group]) for group in groups]

    def select_group_heads(self, snapshot: Snapshot, matches: Matches, order: SortOrder, count: int) -> Matches:
        """Return the top match of the first `count` groups. Each pass widens the window and skips the known groups."""
        heads, window = NO_MATCHES, _WINDOW_GROWTH_FACTOR * count
        while True:
            top_matches = order.select_top(snapshot, matches, window)
            head_indices: dict[Any, int] = {}
            for index, group in enumerate(self.get_group_values(snapshot, top_matches.docs)):
                head_indices.setdefault(group, index)
            heads = Matches.concatenate([heads, top_matches.take_indices(np.fromiter(head_indices.values(), np.intp))])
            if len(heads.docs) >= count or window >= len(matches.docs):
                return heads.take_indices(slice(count))
            matches, window = self.exclude_groups(snapshot, matches, head_indices), _WINDOW_GROWTH_FACTOR * window


def deduplicate_groups(hits: list[ShardDoc]) -> list[ShardDoc]:
    heads: dict[Any, ShardDoc] = {}
    for shard_doc in hits:
        heads.setdefault(shard_doc.group, shard_doc)
    return list(heads.values())
