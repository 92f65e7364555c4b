"""The usual facet on variants, `terms` around one `reverse_nested`, computed as one level for all its buckets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...common import charge_budget, count_text_bytes
from ...index.columns import DocIds, make_readonly, sort_unique
from ...query import request
from ..binding.context import BindContext
from .base import Aggregator, DocSet, FacetResult, PartialSize, bind_field_values
from .buckets import count_unique, sum_counts
from .single_bucket import get_bucket_context
from .terms import COUNTERS_PER_DOCUMENT, TermsAggregator

_Partial = tuple[Any, list[int]]  # that of `terms`, and the number of parents for each of its values


class TermsWithParentsAggregator(Aggregator):
    def __init__(self, context: BindContext, facet: request.TermsFacet, parent_path: str) -> None:
        self._terms, self._parent_path, self._inner_name = (
            TermsAggregator(context, facet),
            parent_path,
            facet.facets[0].name,
        )
        self._values = bind_field_values(context, facet.name, facet.field, frozenset({"keyword"}))

    @classmethod
    def try_create(cls, context: BindContext, facet: request.AnyFacet) -> TermsWithParentsAggregator | None:
        match facet:
            case request.TermsFacet(missing=None, facets=(request.ReverseNestedFacet(facets=()) as inner,)):
                path = get_bucket_context(context, inner).schema.path
                if path != context.schema.path and context.schema.field_types.get(facet.field) == "keyword":
                    return cls(context, facet, path)
        return None

    def collect_partial(self, doc_set: DocSet) -> _Partial:
        partial, column = self._terms.collect_partial(doc_set), self._values.get_column(doc_set.snapshot)
        objects = doc_set.root.get_nested_snapshot(self._parent_path).get_nested_objects(doc_set.snapshot.schema.path)
        codes = [self._values.encode_value(column, value) >> 1 for value in partial.values]
        docs, vocabulary_size = make_readonly(doc_set.docs), len(column.vocabulary or ())
        if vocabulary_size <= COUNTERS_PER_DOCUMENT * len(docs) and not (docs[1:] < docs[:-1]).any():
            offsets, values = make_readonly(column.offsets), make_readonly(column.values)
            counts = _count_parents_by_code(offsets, values, column.is_dense, docs, objects.parents, vocabulary_size)
            return partial, counts[codes].tolist()
        keys, value_docs = self._values.gather_keys(column, docs)
        pairs = sort_unique(keys.astype(np.int64) << 32 | objects.get_parents(value_docs))
        counts_by_code = dict(zip(*(array.tolist() for array in count_unique(pairs >> 33)), strict=True))
        return partial, [counts_by_code.get(code, 0) for code in codes]

    def measure_partial(self, partial: _Partial) -> PartialSize:
        return self._terms.measure_partial(partial[0])

    def reduce_partials(self, partials: Sequence[_Partial]) -> FacetResult:
        result = self._terms.reduce_partials([partial for partial, _ in partials])
        totals = sum_counts([(partial.values, counts) for partial, counts in partials])
        charge_budget("buckets", len(result.buckets))
        charge_budget("reply bytes", len(result.buckets) * count_text_bytes([self._inner_name]))
        for bucket, value in zip(result.buckets, result.keys, strict=True):
            bucket[self._inner_name] = {"doc_count": totals[value]}
        return result


@njit(nogil=True, cache=True)
def _count_parents_by_code(
    offsets: NDArray[np.int64],
    codes: NDArray[np.int32],
    is_dense: bool,
    docs: DocIds,
    parents: DocIds,
    vocabulary_size: int,
) -> NDArray[np.intp]:
    """`docs` ascend, so the objects of one parent are adjacent."""
    counts, last_parents = np.zeros(vocabulary_size, np.intp), np.full(vocabulary_size, -1, np.int32)

    def count_value(value_index: Any, parent: Any) -> None:
        code = np.uint32(codes[np.uint64(value_index)])
        counts[code] += last_parents[code] != parent
        last_parents[code] = parent

    for doc in docs:
        if is_dense:
            count_value(doc, parents[np.uint32(doc)])
        else:
            for value_index in range(offsets[doc], offsets[doc + 1]):
                count_value(value_index, parents[np.uint32(doc)])
    return counts
