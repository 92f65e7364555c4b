"""Selects and orders the hits of a page: post-filtering, sorting, collapsing and merging."""

import math
from collections.abc import Collection, Sequence
from itertools import repeat
from typing import Any

from msgspec import Struct

from ...common import check_budget
from ...fusion.function_score.stages import filter_by_min_score
from ...index.snapshot import Snapshot
from ...query.request import SearchRequest, TopHitsFacet, iter_facets
from ...retrievers import Matches, round_scores_in_place
from ..binding.binder import bind_filter
from ..binding.context import BindContext
from .collapse import Collapser, deduplicate_groups
from .order import ShardDoc, SortOrder
from .pins import Pins


class ShardMatches(Struct, frozen=True):
    """The matches of one shard. They are never sent to the coordinator."""

    snapshot: Snapshot
    facet_matches: Matches  # before the post_filter
    post_filtered: Matches
    pinned_scores: dict[int, float]
    max_score: float | None

    def use_query_scores(self, matches: Matches) -> Matches:
        """Return `matches` with each pinned document's own score in place of the one that orders it."""
        scores = matches.scores.copy()
        for doc, score in self.pinned_scores.items():
            scores[matches.docs == doc] = score
        return Matches(matches.docs, scores)


class ShardTopDocs(Struct, frozen=True):
    """The serializable top hits of one shard, or of all shards after the merge."""

    total: int
    max_score: float | None
    docs: list[ShardDoc]


class TopDocsCollector:
    def __init__(self, context: BindContext, request: SearchRequest) -> None:
        self._request = request
        self._window = request.from_ + request.size
        self._post_filter = None if request.post_filter is None else bind_filter(context, request.post_filter)
        self._collapser = None if request.collapse is None else Collapser(context, request.collapse)
        self.order = SortOrder(context, request.sort)
        self.reports_scores = self.order.reads_scores or request.track_scores
        self._reports_max_score = request.size > 0 and (self.order.is_score_descending or request.track_scores)
        self._needs_all_scores = request.min_score is not None or _has_scored_hit_lists(request)
        self.needs_scores = self.reports_scores or self._needs_all_scores
        # Which groups a cursor has passed depends on scores far from the page.
        self.skips_groups = self._collapser is not None and bool(request.search_after)

    @property
    def needs_exact_scores(self) -> bool:
        """If false, only the scores that reach `get_min_competitive_score` must be exact."""
        return self._needs_all_scores or not self.order.is_score_descending or self.skips_groups

    def get_min_competitive_score(self, snapshot: Snapshot, subset: Matches) -> float:
        """Return a lower bound on the scores of the page, computed from a `subset` of the matches."""
        scores = self._select_top(snapshot, self._apply_post_filter(snapshot, subset), ()).scores
        return -math.inf if len(scores) < self._window else scores.item(-1) if len(scores) else math.inf

    def filter_matches(self, snapshot: Snapshot, matches: Matches, pins: Pins) -> ShardMatches:
        """Rounds the scores in place."""
        round_scores_in_place(matches.scores)
        above_min_score = filter_by_min_score(matches, self._request.min_score)
        post_filtered = self._apply_post_filter(snapshot, above_min_score)
        max_score = (
            post_filtered.scores.item(post_filtered.scores.argmax())
            if self._reports_max_score and len(post_filtered.docs)
            else None
        )
        if not len(pins.matches.docs):
            return ShardMatches(snapshot, above_min_score, post_filtered, {}, max_score)
        scored_pins = pins.use_query_scores(matches)
        facet_matches = (pins if self.order.is_score_descending else scored_pins).add_to_matches(above_min_score)
        pinned_scores = dict(zip(scored_pins.matches.docs.tolist(), scored_pins.matches.scores.tolist(), strict=True))
        return ShardMatches(
            snapshot, facet_matches, self._apply_post_filter(snapshot, facet_matches), pinned_scores, max_score
        )

    def get_previous_groups(self, shard_matches: ShardMatches) -> set[Any]:
        """Return the collapse groups of earlier pages. `collect_top_docs` needs those of all shards."""
        if self._collapser is None:
            return set()
        is_after = self.order.is_after(shard_matches.snapshot, shard_matches.post_filtered, self._request.search_after)
        return set(
            self._collapser.get_group_values(shard_matches.snapshot, shard_matches.post_filtered.docs[~is_after])
        )

    def collect_top_docs(
        self, shard_id: int, shard_matches: ShardMatches, previous_groups: Collection[Any]
    ) -> ShardTopDocs:
        snapshot = shard_matches.snapshot
        top_matches = self._select_top(snapshot, shard_matches.post_filtered, previous_groups)
        check_budget("hits", len(top_matches.docs) - self._request.from_)
        docs = top_matches.docs.tolist()
        shard_docs = map(
            ShardDoc,
            repeat(shard_id),
            docs,
            snapshot.ordinals[top_matches.docs].tolist(),
            map(shard_matches.pinned_scores.get, docs, top_matches.scores.tolist(), strict=True),
            map(shard_matches.pinned_scores.__contains__, docs),
            self.order.get_sort_values(snapshot, top_matches),
            repeat(None) if self._collapser is None else self._collapser.get_group_values(snapshot, top_matches.docs),
        )
        return ShardTopDocs(len(shard_matches.post_filtered.docs), shard_matches.max_score, list(shard_docs))

    def merge_top_docs(self, shard_results: Sequence[ShardTopDocs]) -> ShardTopDocs:
        """The merged `docs` start at rank 0, regardless of `from`."""
        if len(shard_results) == 1:
            return shard_results[0]
        docs = self.order.merge_shards([result.docs for result in shard_results])
        return ShardTopDocs(
            sum(result.total for result in shard_results),
            max((result.max_score for result in shard_results if result.max_score is not None), default=None),
            (docs if self._collapser is None else deduplicate_groups(docs))[: self._window],
        )

    def _apply_post_filter(self, snapshot: Snapshot, matches: Matches) -> Matches:
        if self._post_filter is None:
            return matches
        return matches.take_indices(self._post_filter.match_docs(snapshot, matches.docs))

    def _select_top(self, snapshot: Snapshot, matches: Matches, previous_groups: Collection[Any]) -> Matches:
        if self._request.search_after:
            matches = matches.take_indices(self.order.is_after(snapshot, matches, self._request.search_after))
        if self._collapser is None:
            return self.order.select_top(snapshot, matches, self._window)
        if previous_groups:
            matches = self._collapser.exclude_groups(snapshot, matches, previous_groups)
        return self._collapser.select_group_heads(snapshot, matches, self.order, self._window)


def _has_scored_hit_lists(request: SearchRequest) -> bool:
    """Whether `top_hits` or a collapsed group's inner hits read the scores of matches that are not on the page."""
    if not (request.facets or request.collapse_inner_hits):
        return False
    top_hits = [facet.hits for facet in iter_facets(request.facets) if isinstance(facet, TopHitsFacet)]
    return any(
        options.track_scores or not options.sort or any(sort.field == "_score" for sort in options.sort)
        for options in (*request.collapse_inner_hits, *top_hits)
    )
