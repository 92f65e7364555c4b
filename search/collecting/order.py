"""The sort order of a request: its sort fields in turn, with the ordinal as the tie breaker."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from ...common import check_deadline
from ...index.columns import Mask, split_into_blocks
from ...index.snapshot import Snapshot
from ...query import Scalar
from ...query.queries import Sort
from ...retrievers import NO_MATCHES, Matches
from ..binding.context import BindContext
from .sort_fields import OrdinalSortField, ScoreSortField, SortField, bind_sort_field
from .values import Keys

_BY_SCORE = (ScoreSortField(descending=True),)
_TIE_BREAKER = OrdinalSortField(descending=False)


class ShardDoc(Struct, frozen=True):
    """One hit before it is fetched."""

    shard_id: int
    doc: int
    ordinal: int
    score: float
    is_pinned: bool
    sort_values: tuple[Any, ...]  # one per sort field
    group: Any  # the value that it was collapsed by


class SortOrder:
    def __init__(self, context: BindContext, sorts: Sequence[Sort]) -> None:
        self._sort_fields = tuple([bind_sort_field(context, sort) for sort in sorts]) if sorts else _BY_SCORE
        self.reads_scores = ScoreSortField in map(type, self._sort_fields)
        self.is_score_descending = isinstance(self._sort_fields[0], ScoreSortField) and self._sort_fields[0].descending
        self._is_score_only = self.is_score_descending and len(self._sort_fields) == 1

    def select_top(self, snapshot: Snapshot, matches: Matches, count: int) -> Matches:
        """The first `count` matches, in this order."""
        if self._is_score_only:
            return matches.take_indices(matches.select_top_k(count, snapshot))
        sort_fields, selected = (*self._sort_fields, _TIE_BREAKER), []
        tied = self._select_competitive(snapshot, matches, count) if count else NO_MATCHES
        # Each sort field only has to break the ties that the earlier ones left at the cutoff.
        for sort_field in sort_fields:
            if len(tied.docs) <= count:
                break
            keys = _compute_ascending_keys(sort_field, snapshot, tied)
            threshold = np.partition(keys, count - 1)[count - 1]
            selected.append(tied.take_indices(np.flatnonzero(keys < threshold)))
            count -= len(selected[-1].docs)
            tied = tied.take_indices(np.flatnonzero(keys == threshold))
        top_matches = Matches.concatenate([*selected, tied])
        return top_matches.take_indices(
            np.lexsort([_compute_ascending_keys(sort_field, snapshot, top_matches) for sort_field in sort_fields[::-1]])
        )

    def _select_competitive(self, snapshot: Snapshot, matches: Matches, count: int) -> Matches:
        """Drop the matches that the first sort field ranks below the top `count` of an earlier block."""
        slices = split_into_blocks(len(matches.docs))
        if len(slices) < 2:
            return matches
        competitive, threshold = [], None
        for block in map(matches.take_indices, slices):
            keys = _compute_ascending_keys(self._sort_fields[0], snapshot, block)
            if threshold is None and len(keys) >= count:
                threshold = np.partition(keys, count - 1)[count - 1]
            competitive.append(block if threshold is None else block.take_indices(keys <= threshold))
        return Matches.concatenate(competitive)

    def is_after(self, snapshot: Snapshot, matches: Matches, cursor: Sequence[Scalar | None]) -> Mask:
        cursor_keys = [
            field.parse_cursor_value(snapshot, value) for field, value in zip(self._sort_fields, cursor, strict=True)
        ]
        after = np.zeros(len(matches.docs), np.bool_)
        for block in split_into_blocks(len(after)):
            block_matches = matches.take_indices(block)
            tied = np.arange(len(block_matches.docs))
            for sort_field, cursor_key in zip(self._sort_fields, cursor_keys, strict=True):
                keys = sort_field.compute_keys(snapshot, block_matches)
                after[block][tied] = keys < cursor_key if sort_field.descending else keys > cursor_key
                equal = np.flatnonzero(keys == cursor_key)
                block_matches, tied = block_matches.take_indices(equal), tied[equal]
        return after

    def get_sort_values(self, snapshot: Snapshot, matches: Matches) -> list[tuple[Any, ...]]:
        columns = [
            sort_field.decode_keys(snapshot, sort_field.compute_keys(snapshot, matches))
            for sort_field in self._sort_fields
        ]
        return list(zip(*columns, strict=True))

    def format_sort_values(self, shard_doc: ShardDoc) -> tuple[Scalar | None, ...]:
        return tuple(
            [
                sort_field.format_value(value)
                for sort_field, value in zip(self._sort_fields, shard_doc.sort_values, strict=True)
            ]
        )

    def merge_shards(self, hits_by_shard: Sequence[list[ShardDoc]]) -> list[ShardDoc]:
        hits = sorted(
            (shard_doc for shard_hits in hits_by_shard for shard_doc in shard_hits),
            key=lambda shard_doc: shard_doc.ordinal,
        )
        for field_index, sort_field in reversed(list(enumerate(self._sort_fields))):
            check_deadline()
            keys = [sort_field.to_comparable(shard_doc.sort_values[field_index]) for shard_doc in hits]
            hits = [
                hits[index] for index in sorted(range(len(hits)), key=keys.__getitem__, reverse=sort_field.descending)
            ]
        return hits


def _compute_ascending_keys(sort_field: SortField, snapshot: Snapshot, matches: Matches) -> Keys:
    check_deadline()
    keys = sort_field.compute_keys(snapshot, matches)
    if not sort_field.descending:
        return keys
    return -keys if keys.dtype.kind == "f" else ~keys  # the smallest integer has no negative
