"""Filters on columns, ids and terms."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from hashlib import blake2b
from itertools import compress, repeat
from operator import contains
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..common import check_deadline
from ..common.geo_distance import compute_haversine_distances, compute_max_latitude_delta
from ..index.columns import (
    BaseColumn,
    Column,
    DocIds,
    Mask,
    PatchedColumn,
    SparseColumn,
    gather_values,
    get_base,
    make_readonly,
    mask_to_docs,
    split_into_blocks,
)
from ..index.columns.case_folding import fold_column
from ..index.segments import Segment
from ..index.snapshot import Snapshot
from ..query.queries import Point
from .matches import docs_to_mask, intersect_masks
from .plan import ConstantScorePlan, Filter, get_or_compute_mask, try_partial_read

_DEADLINE_CHECK_INTERVAL = 1_000
_MAX_CACHE_KEY_LENGTH = 4_096
_DOC_BLOCK_SIZE = 2_048
_MIN_CACHED_SEGMENT_SIZE = 10_000


class ConstantFilter(Filter, frozen=True):
    """Matches all documents or none."""

    matches_all: bool

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        return np.full(snapshot.max_doc, self.matches_all)


MATCH_ALL = ConstantFilter(True)
MATCH_NONE = ConstantScorePlan(ConstantFilter(False), 0.0)


class UnionFilter(Filter, frozen=True):
    filters: tuple[Filter, ...]

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        mask = np.zeros(snapshot.max_doc, np.bool_)
        for subfilter in self.filters:
            check_deadline()
            mask |= subfilter.compute_mask(snapshot)
        return mask


class IdsFilter(Filter, frozen=True):
    ids: tuple[str, ...]

    def get_cache_key(self, snapshot: Snapshot) -> Hashable:
        return snapshot.cache_key, shorten_cache_key(repr(self))

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        return docs_to_mask(np.fromiter(snapshot.find_docs_by_ids(self.ids).values(), np.int32), snapshot.max_doc)


class ColumnFilter(Filter, frozen=True):
    """Matches documents with any matching value. Cached by column, so writes to other fields do not invalidate it."""

    field: str

    def get_cache_key(self, snapshot: Snapshot) -> Hashable:
        return snapshot.get_column_key(self.field), shorten_cache_key(repr(self))

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        return _compute_column_mask(snapshot, self.field, shorten_cache_key(repr(self)), self.match_values)

    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        if try_partial_read(self.get_cache_key(snapshot), len(docs), snapshot.max_doc):
            return _match_rows(*snapshot.locate_values(self.field, docs), self.match_values)
        return super().match_docs(snapshot, docs)

    def match_values(self, column: Column) -> Mask:
        raise NotImplementedError


class ExistsFilter(ColumnFilter, frozen=True):
    def match_values(self, column: Column) -> Mask:
        return np.ones(len(column.values), np.bool_)


class RangeFilter(ColumnFilter, frozen=True):
    """`low` and `high` are inclusive."""

    low: int | float
    high: int | float

    def match_values(self, column: Column) -> Mask:
        return (column.values >= self.low) & (column.values <= self.high)


class TermsFilter(ColumnFilter, frozen=True):
    values: tuple[int | float, ...]

    def match_values(self, column: Column) -> Mask:
        return np.isin(column.values, np.array(self.values, column.values.dtype))


class MultiRangeFilter(ColumnFilter, frozen=True):
    """`ranges` are sorted, inclusive (low, high) pairs."""

    ranges: tuple[tuple[int | float, int | float], ...]

    def match_values(self, column: Column) -> Mask:
        lows, highs = np.array(self.ranges, column.values.dtype).T
        started_range_count = lows.searchsorted(column.values, "right")
        return (started_range_count > 0) & (column.values <= np.maximum.accumulate(highs)[started_range_count - 1])


class GeoDistanceFilter(ColumnFilter, frozen=True):
    origin: Point
    metres: float

    def match_values(self, column: Column) -> Mask:
        value_mask = np.zeros(len(column.values), np.bool_)
        for block in split_into_blocks(len(value_mask)):
            points = column.values[block]
            candidates = np.flatnonzero(abs(points[:, 0] - self.origin[0]) <= compute_max_latitude_delta(self.metres))
            value_mask[block][candidates] = (
                compute_haversine_distances(points.take(candidates, axis=0), self.origin) <= self.metres
            )
        return value_mask


class VocabularyFilter(Filter, frozen=True):
    """Matches documents with a selected vocabulary entry: a keyword field's value, or a text field's term."""

    field: str

    def get_cache_key(self, snapshot: Snapshot) -> Hashable:
        is_text = snapshot.field_types[self.field] == "text"
        return snapshot.cache_key if is_text else snapshot.get_column_key(self.field), shorten_cache_key(repr(self))

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        if snapshot.field_types[self.field] != "text":
            return _compute_column_mask(snapshot, self.field, shorten_cache_key(repr(self)), self._match_values)
        mask = np.zeros(snapshot.max_doc, np.bool_)
        for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
            postings = segment.core.postings
            if (field := postings.fields.get(self.field)) is not None:
                term_ids = np.flatnonzero(self._compute_term_mask(field.terms)).astype(np.int32)
                mask[doc_base + Column(field.term_offsets, postings.docs).take_docs(term_ids).values] = True
        return mask

    def select_term_ids(self, vocabulary: list[str]) -> list[int] | slice:
        """Return indices into the sorted `vocabulary`."""
        raise NotImplementedError

    def _match_values(self, column: Column) -> Mask:
        return gather_values(self._compute_term_mask(column.vocabulary or []), column.values)

    def _compute_term_mask(self, vocabulary: list[str]) -> Mask:
        mask = np.zeros(len(vocabulary), np.bool_)
        mask[self.select_term_ids(vocabulary)] = True
        return mask


class StringTermsFilter(VocabularyFilter, frozen=True):
    strings: tuple[str, ...]

    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        is_text = snapshot.field_types[self.field] == "text"
        if not is_text and try_partial_read(self.get_cache_key(snapshot), len(docs), snapshot.max_doc):
            return _match_rows(*snapshot.locate_values(self.field, docs), self._match_values)
        return super().match_docs(snapshot, docs)

    def select_term_ids(self, vocabulary: list[str]) -> list[int]:
        insertion_points = ((bisect_left(vocabulary, text), text) for text in self.strings)
        return [term_id for term_id, text in insertion_points if vocabulary[term_id : term_id + 1] == [text]]

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        return [(self.field, text) for text in self.strings]


class CaseInsensitiveTermsFilter(StringTermsFilter, frozen=True):
    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        """A partial read would fold the whole vocabulary again."""
        return Filter.match_docs(self, snapshot, docs)

    def _match_values(self, column: Column) -> Mask:
        folded, folded_filter = (
            fold_column(column),
            StringTermsFilter(self.field, tuple(map(str.casefold, self.strings))),
        )
        return gather_values(folded_filter._compute_term_mask(folded.vocabulary)[folded.folded_codes], column.values)


class StringRangeFilter(VocabularyFilter, frozen=True):
    low: str | None
    high: str | None
    includes_low: bool
    includes_high: bool

    def select_term_ids(self, vocabulary: list[str]) -> slice:
        start = None if self.low is None else (bisect_left if self.includes_low else bisect_right)(vocabulary, self.low)
        end = (
            None if self.high is None else (bisect_right if self.includes_high else bisect_left)(vocabulary, self.high)
        )
        return slice(start, end)


class StringPatternFilter(VocabularyFilter, frozen=True):
    """Every match starts with `prefix` and contains `required_substring`; both prefilter the terms for `pattern`."""

    prefix: str
    pattern: str | None = None  # a regular expression
    required_substring: str = ""

    def select_term_ids(self, vocabulary: list[str]) -> list[int] | slice:
        prefix_range = find_prefix_range(vocabulary, self.prefix)
        if self.pattern is None:
            return slice(prefix_range.start, prefix_range.stop)
        term_ids, is_match = [], re.compile(self.pattern).fullmatch
        for start in range(0, len(prefix_range), _DEADLINE_CHECK_INTERVAL):
            check_deadline()
            chunk = prefix_range[start : start + _DEADLINE_CHECK_INTERVAL]
            has_substring = map(contains, vocabulary[chunk.start : chunk.stop], repeat(self.required_substring))
            term_ids += [term_id for term_id in compress(chunk, has_substring) if is_match(vocabulary[term_id])]
        return term_ids

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        """Only those of live documents: a highlight in another field would reveal that a hidden document has one."""
        if snapshot.field_types[self.field] == "text":
            return [(self.field, term) for segment in snapshot.segments for term in self._list_live_terms(segment)]
        column, mask = snapshot.get_column(self.field), intersect_masks(snapshot.live, self.get_mask(snapshot))
        vocabulary, codes = column.vocabulary or [], column.take_docs(mask_to_docs(mask, snapshot.max_doc)).values
        is_selected = self._compute_term_mask(vocabulary) & docs_to_mask(codes, len(vocabulary))
        return [(self.field, vocabulary[code]) for code in np.flatnonzero(is_selected).tolist()]

    def _list_live_terms(self, segment: Segment) -> list[str]:
        postings = segment.core.postings
        if (field := postings.fields.get(self.field)) is None:
            return []
        term_ids = np.flatnonzero(self._compute_term_mask(field.terms)).astype(np.int32)
        if segment.live is not None:
            docs = Column(field.term_offsets, postings.docs).take_docs(term_ids)
            term_ids = term_ids[reduce_any_per_doc(make_readonly(docs.offsets), segment.live.take(docs.values))]
        return [field.terms[term_id] for term_id in term_ids.tolist()]


def _compute_column_mask(
    snapshot: Snapshot, field: str, filter_key: Hashable, match_values: Callable[[Column], Mask]
) -> Mask:
    """The masks of large segments are cached without their patches, so an update re-evaluates only patched rows."""
    masks = []
    for segment in snapshot.segments:
        column = segment.get_stored_column(snapshot.schema.fields[field])
        compute = partial(_match_documents, base := get_base(column), match_values)
        is_cached = len(segment) >= _MIN_CACHED_SEGMENT_SIZE and column is segment.columns.get(field)
        mask = get_or_compute_mask(((base.cache_key,), filter_key), compute) if is_cached else compute()
        if isinstance(column, PatchedColumn):
            mask = mask.copy()
            mask[column.patches.docs] = _match_documents(column.patches.rows, match_values)
        masks.append(mask)
    return masks[0] if len(masks) == 1 else np.concatenate([np.empty(0, np.bool_), *masks])


def _match_rows(column: Column, rows: DocIds, match_values: Callable[[Column], Mask]) -> Mask:
    """As `_match_documents`, reading only `rows`."""
    if column.is_dense and len(rows) <= len(column):
        values = gather_values(column.values, rows)
        return match_values(Column(column.offsets[: len(rows) + 1], values, column.vocabulary))
    return _match_documents(column.take_docs(rows), match_values)


def _match_documents(column: BaseColumn, match_values: Callable[[Column], Mask]) -> Mask:
    """Whether each document has a value that matches."""
    if isinstance(column, SparseColumn):
        return docs_to_mask(column.docs[_match_documents(column.rows, match_values)], column.size)
    matches = match_values(column)
    return matches if column.is_dense else reduce_any_per_doc(make_readonly(column.offsets), matches)


def shorten_cache_key(text: str) -> Hashable:
    """Hash a long `text`, since the cache's size limit counts only array bytes and not keys."""
    return text if len(text) <= _MAX_CACHE_KEY_LENGTH else blake2b(text.encode()).digest()


def find_prefix_range(vocabulary: list[str], prefix: str) -> range:
    """Return the index range of the strings in the sorted `vocabulary` that start with `prefix`."""
    start = bisect_left(vocabulary, prefix)
    return range(start, bisect_right(vocabulary, prefix, start, key=lambda text: text[: len(prefix)]))


@njit(nogil=True, cache=True)
def reduce_any_per_doc(offsets: NDArray[Any], value_mask: Mask) -> Mask:
    """Uses prefix sums, since a loop over each document's few values would mispredict its exit every time."""
    mask = np.empty(len(offsets) - 1, np.bool_)
    for start in range(0, len(mask), _DOC_BLOCK_SIZE):
        block_offsets, block_mask = offsets[start : start + _DOC_BLOCK_SIZE + 1], mask[start : start + _DOC_BLOCK_SIZE]
        first_offset, block_values = block_offsets[0], value_mask[block_offsets[0] : block_offsets[-1]]
        prefix_sums, count = np.zeros(len(block_values) + 1, np.int32), 0
        for index in range(len(block_values)):
            count += block_values[index]
            prefix_sums[index + 1] = count
        for doc in range(len(block_mask)):
            block_mask[doc] = (
                prefix_sums[np.uint64(block_offsets[doc + 1] - first_offset)]
                != prefix_sums[np.uint64(block_offsets[doc] - first_offset)]
            )
    return mask
