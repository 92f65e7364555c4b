"""Facets within buckets. Each level takes one round trip, and covers only the buckets that are in the response."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...common import (
    Budget,
    InvalidRequest,
    charge_budget,
    check_budget,
    check_deadline,
    count_text_bytes,
    limits,
    run_with_allowance,
)
from ...query import Json, request
from ..binding.context import BindContext
from ..shards import PerShard, ShardExecutor
from .base import Aggregator, DocSet, FacetResult, ShardResult
from .intervals import HistogramAggregator, RangeAggregator
from .metrics import CardinalityAggregator, ExtendedStatsAggregator, StatsAggregator
from .single_bucket import FilterAggregator, NestedAggregator, ReverseNestedAggregator, get_bucket_context
from .terms import TermsAggregator
from .terms_with_parents import TermsWithParentsAggregator
from .top_hits import TopHitsAggregator

# For each facet with sub-facets: its bucket keys and a subtree per bucket. None marks the level to collect.
BucketTree = dict[str, tuple[Sequence[Any], list["BucketTree | None"]]]

_BUCKET_BYTES = 48  # of a bucket's JSON, without its key
_AGGREGATORS: dict[type, Callable[[BindContext, Any], Aggregator]] = {
    request.TermsFacet: TermsAggregator,
    request.RangeFacet: RangeAggregator,
    request.HistogramFacet: HistogramAggregator,
    request.StatsFacet: StatsAggregator,
    request.ExtendedStatsFacet: ExtendedStatsAggregator,
    request.CardinalityFacet: CardinalityAggregator,
    request.TopHitsFacet: TopHitsAggregator,
    request.FilterFacet: FilterAggregator,
    request.NestedFacet: NestedAggregator,
    request.ReverseNestedFacet: ReverseNestedAggregator,
}


class FacetTree:
    def __init__(self, context: BindContext, facets: Sequence[request.AnyFacet], is_nested: bool = False) -> None:
        """`is_nested` is true inside a `nested` aggregation."""
        for facet in facets:
            if facet.facets and isinstance(facet, request.MetricFacet):
                raise InvalidRequest(f"[aggs.{facet.name}] has no buckets, so it cannot have sub-aggregations")
            if isinstance(facet, request.ReverseNestedFacet) and not is_nested:
                raise InvalidRequest(f"[aggs.{facet.name}]: [reverse_nested] must be inside a [nested] aggregation")
        combined = {facet.name: TermsWithParentsAggregator.try_create(context, facet) for facet in facets}
        self._facets = {
            facet.name: combined[facet.name] or _AGGREGATORS[type(facet)](context, facet) for facet in facets
        }
        self._children = {
            facet.name: FacetTree(
                get_bucket_context(context, facet), facet.facets, is_nested or isinstance(facet, request.NestedFacet)
            )
            for facet in facets
            if facet.facets and combined[facet.name] is None
        }

    def defer_partials(
        self,
        shards: ShardExecutor,
        shard_result: PerShard[ShardResult],
        budget: Budget,
        bucket_tree: BucketTree | None = None,
    ) -> PerShard[Any]:
        """Return each shard's partial results for the deepest level of `bucket_tree`, with its budget charges."""
        return shards.defer_on_shards(
            run_with_allowance, budget.remaining, self._collect_partials, shard_result, bucket_tree, shards.shard_count
        )

    def compute_results(
        self,
        shards: ShardExecutor,
        shard_result: PerShard[ShardResult],
        partials_by_shard: Sequence[Any],
        budget: Budget,
    ) -> Json:
        """`partials_by_shard` has the gathered `defer_partials` of the top level."""
        response = {}
        root: list[BucketTree | None] = [None]
        level = [(self, response, root, 0)]
        while True:
            partials, next_level = zip(*[partials for partials, _ in partials_by_shard], strict=True), []
            for tree, bucket, siblings, index in level:
                bucket_tree = siblings[index] = {}
                for name, facet in tree._facets.items():
                    check_deadline()
                    bucket[name], facet_buckets, keys = result = facet.reduce_partials(next(partials))
                    charge_budget("buckets", max(len(facet_buckets), 1))
                    charge_budget("reply bytes", _estimate_bytes(name, result))
                    if name in tree._children:
                        bucket_tree[name] = keys, [None] * len(facet_buckets)
                        next_level += [
                            (tree._children[name], child, bucket_tree[name][1], child_index)
                            for child_index, child in enumerate(facet_buckets)
                        ]
            if not (level := next_level):
                return response
            check_budget("buckets", sum(len(tree._facets) for tree, *_ in level))
            partials_by_shard = [
                shard_partials
                for (shard_partials,) in shards.gather_results(
                    self.defer_partials(shards, shard_result, budget, root[0])
                )
            ]

    def _collect_partials(self, shard: ShardResult, bucket_tree: BucketTree | None, shard_count: int) -> list[Any]:
        """Raises as soon as this shard's partial results alone exceed the budget."""
        partials, value_count, matches = [], 0, shard.matches
        value_limit = limits.FACET_VALUES // shard_count + limits.FACET_VALUES_PER_DOCUMENT * matches.snapshot.num_docs
        for facet, partial in self._iter_partials(
            DocSet(matches.snapshot, matches.facet_matches.docs, shard), bucket_tree
        ):
            check_deadline()
            partials.append(partial)
            size = facet.measure_partial(partial)
            charge_budget("buckets", max(size.min_bucket_count, 1))
            if (value_count := value_count + size.value_count) > value_limit:
                raise InvalidRequest(
                    f"[aggs] must count over {value_limit:,} distinct values in one shard to choose its buckets; "
                    "use fewer aggregations on fields with many values"
                )
        return partials

    def _iter_partials(self, doc_set: DocSet, bucket_tree: BucketTree | None) -> Iterator[tuple[Aggregator, Any]]:
        """Yield each facet at the deepest level of `bucket_tree` with its partial result, for each parent bucket."""
        check_deadline()
        if bucket_tree is None:
            yield from ((facet, facet.collect_partial(doc_set)) for facet in self._facets.values())
            return
        for name, (keys, subtrees) in bucket_tree.items():
            facet, children = self._facets[name], self._children[name]
            snapshot = facet.get_bucket_snapshot(doc_set)
            for docs, subtree in zip(facet.get_bucket_docs(doc_set, keys), subtrees, strict=True):
                yield from children._iter_partials(DocSet(snapshot, docs, doc_set.shard), subtree)


def _estimate_bytes(name: str, result: FacetResult) -> int:
    """Names and keys have no length limit, and an inner facet repeats them in every outer bucket."""
    keyed = result.response.get("buckets")
    keys = keyed if isinstance(keyed, dict) else [bucket.get("key") for bucket in result.buckets]
    return count_text_bytes((name, *keys)) + _BUCKET_BYTES * len(result.buckets)
