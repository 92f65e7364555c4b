"""The `terms` aggregation."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from numba import njit
from numpy.typing import NDArray

from ...common import check_budget
from ...index.columns import DocIds, Mask, make_readonly, mask_to_docs
from ...index.snapshot import Snapshot
from ...query import request
from ..binding.context import BindContext
from ..collecting.values import ORDERED_TYPES, Keys
from .base import Aggregator, DocSet, FacetResult, PartialSize, bind_field_values
from .buckets import count_unique, deduplicate_doc_keys, format_bucket, group_docs_by_key, sum_counts
from .spellings import count_spellings, select_labels
from .term_selection import TermMatcher

COUNTERS_PER_DOCUMENT = 8
_MAX_CACHED_KEY_ARRAYS = 32

# For `min_doc_count: 0`: all keys, by snapshot, field and `missing`. A search's facets share one bounded cache.
_key_caches: WeakKeyDictionary[BindContext, LRUCache[tuple[Snapshot, str, Any], Keys]] = WeakKeyDictionary()


class _TermsPartial(NamedTuple):
    values: list[Any]
    counts: list[int]
    other_count: int
    spelling_counts: dict[str, int]  # of `values`, if they are case-folded


class TermsAggregator(Aggregator):
    def __init__(self, context: BindContext, facet: request.TermsFacet) -> None:
        self._facet, self._values = (
            facet,
            bind_field_values(context, facet.name, facet.field, ORDERED_TYPES, facet.missing),
        )
        self._is_single_shard = context.shards.shard_count == 1
        self._include, self._exclude = (
            selection and TermMatcher(selection, self._values, f"[aggs.{facet.name}.{name}]")
            for name, selection in (("include", facet.include), ("exclude", facet.exclude))
        )
        self._request_filter = context.request_filter
        self._key_cache = (
            {} if facet.min_doc_count else _key_caches.setdefault(context, LRUCache(_MAX_CACHED_KEY_ARRAYS))
        )

    def collect_partial(self, doc_set: DocSet) -> _TermsPartial:
        """A single shard decodes only the top buckets."""
        keys, counts = self._count_buckets(doc_set)
        keys, counts, other_count = (
            self._select_top_buckets(keys, counts) if self._is_single_shard else (keys, counts, 0)
        )
        snapshot, field = doc_set.snapshot, self._values.field
        values = self._values.decode_keys(self._values.get_column(snapshot), keys)
        spelling_counts = count_spellings(snapshot, field.name, keys) if field.ignore_case else {}
        return _TermsPartial(values, counts.tolist(), other_count, spelling_counts)

    def measure_partial(self, partial: _TermsPartial) -> PartialSize:
        are_all_eligible = self._is_single_shard or self._facet.min_doc_count <= 1
        return PartialSize(len(partial[0]), min(len(partial[0]), self._facet.size) if are_all_eligible else 0)

    def reduce_partials(self, partials: Sequence[_TermsPartial]) -> FacetResult:
        values, counts, other_count, _ = partials[0]
        if not self._is_single_shard:
            totals = sum_counts(partials)
            names = sorted(totals)
            keys, top_counts, other_count = self._select_top_buckets(
                np.arange(len(names)), np.array([totals[name] for name in names], int)
            )
            values, counts = [names[key] for key in keys], top_counts.tolist()
        check_budget("buckets", len(values))
        labels = select_labels(spelling_counts for *_, spelling_counts in partials)
        if self._values.field.ignore_case and self._facet.missing is not None:
            labels.setdefault(self._values.missing, str(self._facet.missing))
        buckets = [
            format_bucket(self._values.field, labels.get(value, value), count)
            for value, count in zip(values, counts, strict=True)
        ]
        response = {"doc_count_error_upper_bound": 0, "sum_other_doc_count": other_count, "buckets": buckets}
        return FacetResult(response, buckets, values)

    def get_bucket_docs(self, doc_set: DocSet, keys: Sequence[Any]) -> Iterator[DocIds]:
        column = self._values.get_column(doc_set.snapshot)
        shard_keys = np.array([self._values.encode_value(column, value) for value in keys])
        groups = group_docs_by_key(*self._get_doc_keys(doc_set), shard_keys)
        # A string that only other shards have may be encoded to the same key as `missing`.
        for docs, value, decoded_value in zip(groups, keys, self._values.decode_keys(column, shard_keys), strict=True):
            yield docs if value == decoded_value else docs[:0]

    def _get_doc_keys(self, doc_set: DocSet) -> tuple[Keys, DocIds]:
        column = self._values.get_column(doc_set.snapshot)
        return deduplicate_doc_keys(column, *self._values.gather_keys(column, doc_set.docs))

    def _count_buckets(self, doc_set: DocSet) -> tuple[Keys, NDArray[np.intp]]:
        keys, counts = self._count_nonempty_buckets(doc_set)
        is_selected = self._match_selection(doc_set.snapshot, keys)
        keys, counts = keys[is_selected], counts[is_selected]
        if self._facet.min_doc_count:
            return keys, counts
        all_keys = np.union1d(self._select_zero_count_candidates(doc_set, len(keys)), keys)
        all_counts = np.zeros(len(all_keys), np.intp)
        all_counts[all_keys.searchsorted(keys)] = counts
        return all_keys, all_counts

    def _match_selection(self, snapshot: Snapshot, keys: Keys) -> Mask | slice:
        """Return an index of the `keys` that `include` and `exclude` accept."""
        include, exclude = self._include, self._exclude
        if include is None and exclude is None:
            return slice(None)
        terms = self._values.decode_keys(self._values.get_column(snapshot), keys)
        return np.array(
            [
                (not include or include.matches_term(term)) and not (exclude and exclude.matches_term(term))
                for term in terms
            ],
            np.bool_,
        )

    def _select_zero_count_candidates(self, doc_set: DocSet, occurring_count: int) -> Keys:
        """The keys that can be among the first `size` buckets with a count of 0."""
        facet, values, snapshot = self._facet, self._values, doc_set.snapshot
        cache, cache_key = self._key_cache, (snapshot, values.field.name, values.missing)
        if (keys := cache.get(cache_key)) is None:
            accepted = mask_to_docs(self._request_filter.get_mask(doc_set.root), doc_set.root.max_doc)
            if path := snapshot.schema.path:
                accepted = doc_set.root.get_nested_objects(path).get_children(accepted)
            keys = cache[cache_key] = self._count_nonempty_buckets(doc_set._replace(docs=accepted))[0]
        keys = keys[self._match_selection(snapshot, keys)]
        match facet.order_by, facet.order:
            case "_key", "desc":
                return keys[-facet.size :]
            case "_count", "asc":  # other shards may have a count for any of the keys
                return keys[: facet.size + occurring_count] if self._is_single_shard else keys
            case _:
                return keys[: facet.size]

    def _count_nonempty_buckets(self, doc_set: DocSet) -> tuple[Keys, NDArray[np.intp]]:
        column = self._values.get_column(doc_set.snapshot)
        vocabulary_size = len(column.vocabulary or ())
        # One counter per term is faster than sorting, unless most counters would stay at 0.
        if self._values.missing is not None or not 0 < vocabulary_size <= COUNTERS_PER_DOCUMENT * len(doc_set.docs):
            return count_unique(self._get_doc_keys(doc_set)[0])
        counts = _count_codes(
            make_readonly(column.offsets),
            make_readonly(column.values),
            column.is_dense,
            make_readonly(doc_set.docs),
            vocabulary_size,
        )
        codes = counts.nonzero()[0]
        return self._values.encode_stored_values(column, codes), counts[codes]

    def _select_top_buckets(self, keys: Keys, counts: NDArray[np.intp]) -> tuple[Keys, NDArray[np.intp], int]:
        """Given ascending `keys`, return the top keys, their counts, and the sum of the other counts."""
        facet = self._facet
        if facet.min_doc_count > 1:
            keys, counts = keys[counts >= facet.min_doc_count], counts[counts >= facet.min_doc_count]
        ranks = counts if facet.order_by == "_count" else np.arange(len(keys))
        order = (-ranks if facet.order == "desc" else ranks).argsort(kind="stable")
        return keys[order[: facet.size]], counts[order[: facet.size]], int(counts[order[facet.size :]].sum())


@njit(nogil=True, cache=True)
def _count_codes(
    offsets: NDArray[np.int64], codes: NDArray[np.int32], is_single_valued: bool, docs: DocIds, vocabulary_size: int
) -> NDArray[np.intp]:
    counts, run_start = np.zeros(vocabulary_size, np.intp), 0
    for index, doc in enumerate(docs):
        if is_single_valued:
            counts[np.uint32(codes[np.uint32(doc)])] += 1
        elif index + 1 == len(docs) or docs[index + 1] != doc + 1:
            # One loop per run of consecutive documents, since each loop exit is a branch misprediction.
            for value_index in range(offsets[docs[run_start]], offsets[doc + 1]):
                counts[np.uint32(codes[np.uint64(value_index)])] += 1
            run_start = index + 1
    return counts
