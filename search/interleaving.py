"""One ranking from two ranking profiles.

The matches are the union of both profiles'. The drafted ones are ordered as pins are, by synthetic scores, and the
rest follow by their own. That order depends on neither `from` nor `size`, so the usual collector pages, collapses,
sorts and counts it.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from ..index.columns import DocIds
from ..query import Breakdown, Explanation, Hit
from ..query.request import SearchRequest
from ..retrievers import Matches
from .binding.context import BindContext
from .collecting.pins import Pins
from .collecting.top_docs import ShardTopDocs, TopDocsCollector
from .ranking import Ranking, Scorer
from .shards import PerShard
from .team_draft import DRAFT_DEPTH, draft_teams


class TeamAssignment(NamedTuple):
    team: int
    is_credited: bool
    is_pinned: bool  # by a curation


Draft = dict[str, TeamAssignment]  # by id, in order


class _TeamMatches(NamedTuple):
    scorer: Scorer
    matches: Matches


def interleave_rankings(
    context: BindContext, request: SearchRequest, rankings: Sequence[Ranking], seed: int
) -> tuple[Ranking, Draft]:
    """The draft is empty if the request has no hits, or does not sort by descending score."""
    shards = context.shards
    draft_request = replace(request, from_=0, size=DRAFT_DEPTH, search_after=())
    collector = TopDocsCollector(context, draft_request)
    is_page_within_draft = request.from_ + request.size <= DRAFT_DEPTH and not request.search_after
    teams = [
        shards.defer_on_shards(_score_team, ranking.scorer, collector if is_page_within_draft else None)
        for ranking in rankings
    ]
    has_draft = request.size > 0 and collector.order.is_score_descending
    draft = _draft_hits(context, collector, teams, request.collapse is not None, seed) if has_draft else {}
    first, second = rankings
    ranking = Ranking(
        cast("PerShard[Scorer]", shards.defer_on_shards(InterleavedScorer, *teams, draft, request.min_score)),
        first.alpha if first.alpha == second.alpha else None,
        first.corrected_text or second.corrected_text,
        first.constraints or second.constraints,
    )
    return ranking, draft


def label_hits(hits: Iterable[Hit], draft: Draft, profile_names: Sequence[str]) -> None:
    for hit in hits:
        if (assignment := draft.get(hit.id)) is not None:
            hit.pinned = assignment.is_pinned
            hit.ranking_profile = profile_names[assignment.team] if assignment.is_credited else None


def _draft_hits(
    context: BindContext,
    collector: TopDocsCollector,
    teams: Sequence[PerShard[_TeamMatches]],
    is_collapsed: bool,
    seed: int,
) -> Draft:
    shards = context.shards
    results_by_shard = shards.gather_results(
        *(shards.defer_on_shards(_collect_team_hits, shards.shard_id, team, collector) for team in teams)
    )
    team_hits: list[list[tuple[Any, str, bool]]] = []
    for results in zip(*results_by_shard, strict=True):
        top_docs, ids_by_shard = zip(*results, strict=True)
        shard_docs = collector.merge_top_docs(top_docs).docs
        ids = [ids_by_shard[shard_doc.shard_id][shard_doc.doc] for shard_doc in shard_docs]
        team_hits.append(
            [
                (shard_doc.group if is_collapsed else doc_id, doc_id, shard_doc.is_pinned)
                for shard_doc, doc_id in zip(shard_docs, ids, strict=True)
            ]
        )
    draft: Draft = {}
    for team, rank, is_credited in draft_teams([[key for key, _, _ in hits] for hits in team_hits], seed):
        _, doc_id, is_pinned = team_hits[team][rank]
        draft[doc_id] = TeamAssignment(team, is_credited, is_pinned)
    return draft


def _score_team(scorer: Scorer, collector: TopDocsCollector | None) -> _TeamMatches:
    return _TeamMatches(scorer, scorer.score_matches(collector))


def _collect_team_hits(
    shard_id: int, team: _TeamMatches, collector: TopDocsCollector
) -> tuple[ShardTopDocs, dict[int, str]]:
    snapshot = team.scorer.snapshot
    top_docs = collector.collect_top_docs(
        shard_id, collector.filter_matches(snapshot, team.matches, team.scorer.pins), ()
    )
    return top_docs, {shard_doc.doc: snapshot.get_id(shard_doc.doc) for shard_doc in top_docs.docs}


class InterleavedScorer:
    """A document is scored and explained by the team that drafted it, or else by the first that it matches."""

    def __init__(self, first: _TeamMatches, second: _TeamMatches, draft: Draft, min_score: float | None) -> None:
        self.snapshot, self._scorers = first.scorer.snapshot, (first.scorer, second.scorer)
        self.pins = Pins.from_ids(self.snapshot, None, list(draft))
        for scorer in self._scorers:
            self.pins = Pins(self.pins.add_to_matches(scorer.pins.matches))
        docs = np.union1d(first.matches.docs, second.matches.docs)
        first_scores, second_scores = first.matches.get_scores(docs), second.matches.get_scores(docs)
        second_ids = [doc_id for doc_id, hit in draft.items() if hit.team == 1]
        is_in_second_team = np.isin(docs, list(self.snapshot.find_docs_by_ids(second_ids).values()))
        matches_first = first_scores.astype(np.float32) >= (-np.inf if min_score is None else min_score)
        uses_second = (is_in_second_team | ~matches_first) & ~np.isnan(second_scores)
        self._matches = Matches(docs, np.where(uses_second, second_scores, first_scores))
        self._second_docs = docs[uses_second]

    def score_matches(self, collector: TopDocsCollector | None) -> Matches:
        return self._matches

    def explain(self, doc: int) -> Explanation | None:
        return self._scorers[doc in self._second_docs].explain(doc)

    def get_breakdowns(self, docs: DocIds) -> dict[int, Breakdown]:
        first, second = self._scorers
        docs = docs[np.isin(docs, self._matches.docs)]
        uses_second = np.isin(docs, self._second_docs)
        return first.get_breakdowns(docs[~uses_second]) | second.get_breakdowns(docs[uses_second])

    def extract_terms(self) -> Iterable[tuple[str, str]]:
        return set(chain.from_iterable(scorer.extract_terms() for scorer in self._scorers))
