"""Reads all matches of one search: in pages for a scroll, or as ids for a deletion."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from ..common import InvalidRequest, check_deadline, request_budget
from ..fusion.function_score.stages import filter_by_min_score
from ..index.snapshot import Snapshot
from ..query import SearchResponse
from ..query.request import SearchRequest
from ..retrievers import Matches, round_scores_in_place
from .binding.context import BindContext
from .collecting.pins import Pins
from .collecting.top_docs import ShardMatches, ShardTopDocs, TopDocsCollector
from .model_provider import ModelProvider
from .phases import apply_timeout, build_ranking, collect_page, collect_shard_matches
from .ranking import Scorer
from .shards import ShardExecutor
from .stopwatch import Stopwatch


class _ScrollCollector(TopDocsCollector):
    """Sorts all matches of each shard once. A page then reads the next `size` of them in each shard."""

    def __init__(self, context: BindContext, request: SearchRequest) -> None:
        super().__init__(context, request)
        self.offsets = self.next_offsets = Counter[int]()  # by shard id

    @property
    def needs_exact_scores(self) -> bool:
        return True

    def filter_matches(self, snapshot: Snapshot, matches: Matches, pins: Pins) -> ShardMatches:
        shard_matches = super().filter_matches(snapshot, matches, pins)
        unsorted = shard_matches.post_filtered
        return replace(shard_matches, post_filtered=self.order.select_top(snapshot, unsorted, len(unsorted.docs)))

    def collect_top_docs(
        self, shard_id: int, shard_matches: ShardMatches, previous_groups: Collection[Any]
    ) -> ShardTopDocs:
        start = self.offsets[shard_id]
        page = shard_matches.post_filtered.take_indices(slice(start, start + self._request.size))
        page_matches = replace(shard_matches, post_filtered=page.take_indices(page.docs.argsort()))
        top_docs = super().collect_top_docs(shard_id, page_matches, previous_groups)
        return replace(top_docs, total=len(shard_matches.post_filtered.docs))

    def merge_top_docs(self, shard_results: Sequence[ShardTopDocs]) -> ShardTopDocs:
        top_docs = super().merge_top_docs(shard_results)
        self.next_offsets = self.offsets + Counter(shard_doc.shard_id for shard_doc in top_docs.docs)
        return top_docs


class ScrollCursor:
    """The query is bound once, so `now` and random scores are the same for all pages. Not thread-safe."""

    def __init__(self, shards: ShardExecutor, request: SearchRequest, models: ModelProvider) -> None:
        """Call it inside the first page's budget and timeout."""
        for name, value in {
            "from": request.from_,
            "search_after": request.search_after,
            "collapse": request.collapse,
        }.items():
            if value:
                raise InvalidRequest(f"[{name}] cannot be used in a scroll")
        if not request.size:
            raise InvalidRequest("[size] cannot be 0 in a scroll")
        self.shards, self._request = shards, request
        self._context, self._ranking = build_ranking(shards, request, models, Stopwatch())
        self._collector = _ScrollCollector(self._context, request)
        self._matches = shards.defer_on_shards(collect_shard_matches, self._ranking.scorer, self._collector)

    def read_page(self) -> SearchResponse:
        """Only the first page has aggregations and suggestions. If a page fails, the next call reads it again."""
        with request_budget() as budget, apply_timeout(self._request, budget):
            response = collect_page(
                self._context, self._request, self._ranking, self._collector, self._matches, budget, Stopwatch()
            )
        self._collector.offsets = self._collector.next_offsets
        self._request = replace(self._request, facets=(), suggest=())
        return response


class MatchedDocument(NamedTuple):
    ordinal: int
    id: str
    source_digest: int


def list_matched_documents(
    shards: ShardExecutor, request: SearchRequest, models: ModelProvider
) -> list[MatchedDocument]:
    """Return all matches in indexing order. A pinned document counts only if it matches."""
    with request_budget() as budget, apply_timeout(request, budget):
        _, ranking = build_ranking(shards, request, models, Stopwatch())
        by_shard = shards.run_on_shards(_list_shard_documents, ranking.scorer, request.min_score)
    return sorted(document for documents in by_shard for document in documents)


def _list_shard_documents(scorer: Scorer, min_score: float | None) -> list[MatchedDocument]:
    snapshot, matches, documents = scorer.snapshot, scorer.score_matches(None), []
    round_scores_in_place(matches.scores)
    for doc in filter_by_min_score(matches, min_score).docs.tolist():
        check_deadline()
        digest = xxh3_64_intdigest(snapshot.get_source(doc))
        documents.append(MatchedDocument(snapshot.ordinals.item(doc), snapshot.get_id(doc), digest))
    return documents
