"""The `top_hits` aggregation."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...common import InvalidRequest
from ...index.snapshot import Snapshot
from ...query import request
from ...query.hit_json import format_hit_list
from ...retrievers import MATCH_NONE, Matches
from ..binding.context import BindContext
from ..fetching.inner_hits import HitListCollector, PartialHitList, charge_hit_list
from ..ranking import PlanScorer, Scorer
from .base import Aggregator, DocSet, FacetResult, PartialSize


class _NestedHighlightScorer(PlanScorer):
    """Provides the terms of the request's query, to highlight in nested objects."""

    def __init__(self, snapshot: Snapshot, root_scorer: Scorer) -> None:
        super().__init__(snapshot, MATCH_NONE)
        self._root_scorer = root_scorer

    def extract_terms(self) -> Iterable[tuple[str, str]]:
        return self._root_scorer.extract_terms()


class TopHitsAggregator(Aggregator):
    """A nested object has the score of its root document."""

    def __init__(self, context: BindContext, facet: request.TopHitsFacet) -> None:
        if facet.hits.explain or facet.hits.name is not None:
            raise InvalidRequest(f"[aggs.{facet.name}] supports neither [explain] nor [name]")
        self._collector, self._is_single_shard = HitListCollector(context, facet.hits), context.shards.shard_count == 1

    def collect_partial(self, doc_set: DocSet) -> PartialHitList:
        context, shard_matches = doc_set.shard
        root_docs = docs = np.sort(doc_set.docs)
        if path := doc_set.snapshot.schema.path:
            root_docs = context.root.get_nested_objects(path).get_parents(docs)
            context = context._replace(scorer=_NestedHighlightScorer(doc_set.snapshot, context.scorer), inner_hits=())
        root_matches = Matches(root_docs, shard_matches.facet_matches.get_scores(root_docs))
        matches = Matches(docs, shard_matches.use_query_scores(root_matches).scores)
        return self._collector.collect_partials(context, [matches], is_complete=self._is_single_shard)[0]

    def measure_partial(self, partial: PartialHitList) -> PartialSize:
        return PartialSize(len(partial.top_docs.docs))

    def reduce_partials(self, partials: Sequence[PartialHitList]) -> FacetResult:
        return FacetResult(format_hit_list(charge_hit_list(self._collector.merge_partials(partials))))
