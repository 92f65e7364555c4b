"""The aggregations with exactly one bucket."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numba import njit

from ...common import InvalidRequest
from ...index.columns import DocIds, make_readonly, sort_unique
from ...index.snapshot import Snapshot
from ...query import request
from ..binding.binder import bind_filter
from ..binding.context import BindContext
from ..binding.nested import enter_nested_path, switch_scope
from .base import Aggregator, DocSet, FacetResult


class _SingleBucketAggregator(Aggregator):
    def reduce_partials(self, partials: Sequence[int]) -> FacetResult:
        bucket = {"doc_count": sum(partials)}
        return FacetResult(bucket, [bucket])


class FilterAggregator(_SingleBucketAggregator):
    def __init__(self, context: BindContext, facet: request.FilterFacet) -> None:
        self._filter = bind_filter(context, facet.filter)

    def collect_partial(self, doc_set: DocSet) -> int:
        return int(np.count_nonzero(self._filter.match_docs(doc_set.snapshot, doc_set.docs)))

    def get_bucket_docs(self, doc_set: DocSet, keys: Sequence[Any]) -> Iterator[DocIds]:
        yield doc_set.docs.compress(self._filter.match_docs(doc_set.snapshot, doc_set.docs))


class _JoinAggregator(_SingleBucketAggregator):
    """Its bucket has the documents of another scope."""

    def __init__(self, context: BindContext, facet: request.NestedFacet | request.ReverseNestedFacet) -> None:
        self._path = get_bucket_context(context, facet).schema.path
        self._is_unmapped = facet.path not in context.schema.nested_paths

    def collect_partial(self, doc_set: DocSet) -> int:
        return len(next(self.get_bucket_docs(doc_set, ())))

    def get_bucket_snapshot(self, doc_set: DocSet) -> Snapshot:
        return doc_set.root.get_nested_snapshot(self._path)


class NestedAggregator(_JoinAggregator):
    """As in Elasticsearch, a path that is not nested has no objects. In a hybrid request it is an error."""

    def get_bucket_docs(self, doc_set: DocSet, keys: Sequence[Any]) -> Iterator[DocIds]:
        if self._path == doc_set.snapshot.schema.path:
            yield doc_set.docs[:0] if self._is_unmapped else doc_set.docs
        else:
            yield doc_set.snapshot.get_nested_objects(self._path).get_children(doc_set.docs)


class ReverseNestedAggregator(_JoinAggregator):
    def get_bucket_docs(self, doc_set: DocSet, keys: Sequence[Any]) -> Iterator[DocIds]:
        if (path := doc_set.snapshot.schema.path) == self._path:
            yield doc_set.docs
            return
        objects = self.get_bucket_snapshot(doc_set).get_nested_objects(path)
        parents, is_ascending = _collect_parents(objects.parents, make_readonly(doc_set.docs))
        yield parents if is_ascending else sort_unique(parents)


def get_bucket_context(context: BindContext, facet: request.AnyFacet) -> BindContext:
    """Return the context for the sub-aggregations of `facet`."""
    schema = context.schema
    if isinstance(facet, request.NestedFacet):
        if facet.path in schema.nested_paths and facet.path == schema.path:
            return context
        if context.strict or facet.path in schema.nested_paths:
            return enter_nested_path(context, facet.path, f"[aggs.{facet.name}.path]")
    elif isinstance(facet, request.ReverseNestedFacet):
        if facet.path != schema.path and not schema.nested_paths.list_levels(facet.path, schema.path):
            raise InvalidRequest(f"[aggs.{facet.name}.path]: [{facet.path}] does not enclose the path [{schema.path}]")
        return switch_scope(context, facet.path)
    return context


@njit(nogil=True, cache=True)
def _collect_parents(parents: DocIds, docs: DocIds) -> tuple[DocIds, bool]:
    """Return the parents of `docs` without adjacent duplicates, and whether they ascend, which makes them distinct."""
    result, count, previous, is_ascending = np.empty(len(docs) + 1, np.int32), 0, -1, True
    for doc in docs:
        parent = result[np.uint64(count)] = parents[np.uint32(doc)]
        count += parent != previous
        is_ascending &= parent >= previous
        previous = parent
    return result[:count], is_ascending
