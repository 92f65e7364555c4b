"""Ranks a query at every alpha from one retrieval, using the same code as live searches."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numba import njit
from numpy.typing import NDArray

from ..common import check_deadline
from ..fusion.final_scores import ScorePipeline
from ..fusion.function_score.stages import ALL_INDICES
from ..fusion.rescoring import Rescorer
from ..index.snapshot import Snapshot
from ..query.profiles import RankingProfile
from ..query.queries import Hybrid
from ..retrievers import Matches, Scores, round_scores
from ..search.binding.context import BindContext
from ..search.collecting.pins import Pins
from ..search.hybrid.candidates import Candidates
from ..search.hybrid.dense_retrieval import DenseResult, NearestDocs
from ..search.hybrid.hybrid_search import HybridSearch
from ..search.hybrid.lexical_retrieval import LexicalResult
from ..search.hybrid.outer_clauses import OuterClauses
from ..search.hybrid.rerank import build_cross_encoder, rescore_candidates
from ..search.hybrid.trained_ranker import build_trained_rescorer
from ..search.phases import run_lexical_retriever
from ..search.shards import PerShard
from ..search.stopwatch import Stopwatch
from .experiment import Experiment
from .metrics import Float64Array, Metric
from .results import JudgedQuery

ALPHAS = np.arange(101) / 100
CURRENT_ALPHA_INDEX = len(ALPHAS)  # the column after the grid, for the profile's alpha for the query

_BLENDED_ALPHA = 0.5
_SCORE_BATCH_SIZE = 2**18
_NO_HIT = -1.0  # the grade of an empty rank; NaN is an unjudged hit


class QuerySweep:
    """Keeps the nearest documents and the rescorer, which no tuned setting changes, but not the lexical result."""

    def __init__(self, experiment: Experiment, context: BindContext, query: JudgedQuery, metric: Metric) -> None:
        self.query, self._experiment, self._context = query, experiment, context
        self._score_grades = experiment.create_scorer(query, metric)
        self._qrels = context.shards.defer_on_shards(resolve_qrels, context.shards.snapshot, query.grades)
        self._nearest: NearestDocs | None = None
        self._rescorer: Rescorer[Any] | None = None
        self.judged_ratio: float | None = None  # of the top k, under the first profile that was swept

    def evaluate_profiles(self, profiles: Sequence[RankingProfile]) -> list[Float64Array]:
        """Return, for each profile, the metric at each of `ALPHAS` and at `CURRENT_ALPHA_INDEX`."""
        hybrid = Hybrid(text=self.query.text, vector=self.query.vector)
        retrievals: dict[object, Retrieval] = {}
        rows = []
        for profile in profiles:
            check_deadline()
            search = HybridSearch(self._context, [], hybrid, profile, self._experiment.models)
            settings = search.settings
            key = settings.fields, settings.k1, settings.b, settings.signals, settings.signal_weights, settings.feedback
            if key not in retrievals:
                retrievals[key] = self._run_retrievers(search)
            grades = self._compute_top_grades(search, retrievals[key])
            if self.judged_ratio is None:
                current_grades = grades[CURRENT_ALPHA_INDEX, : self._experiment.k]
                self.judged_ratio = np.count_nonzero(current_grades >= 0) / max(
                    np.count_nonzero(current_grades != _NO_HIT), 1
                )
            rows.append(self._score_grades(grades))
        return rows

    def _run_retrievers(self, search: HybridSearch) -> Retrieval:
        with _override_alpha(search, _BLENDED_ALPHA if search.supports_dense else 0.0):
            lexical = run_lexical_retriever(search, Stopwatch())
            if self._nearest is None and search.supports_dense:
                nearest = search.run_dense_retriever(Stopwatch())
                self._nearest = nearest and nearest.fetch_matches(self._context.shards)
        return Retrieval(lexical, self._nearest, self._qrels)

    def _compute_top_grades(self, search: HybridSearch, retrieval: Retrieval) -> Float64Array:
        experiment, settings = self._experiment, search.settings
        alphas = np.append(ALPHAS, settings.alpha) if search.supports_dense else np.zeros(CURRENT_ALPHA_INDEX + 1)
        self._rescorer = self._rescorer or build_cross_encoder(search, experiment.models)
        pipeline = ScorePipeline(search.outer_clauses.boost, search.outer_clauses.stages)
        has_pins = search.curation is not None and search.curation.pinned
        if pipeline.is_monotonic and not has_pins and self._rescorer is None and search.profile.ranker is None:
            return retrieval.rank_at_all_alphas(search, alphas, experiment.depth)
        pins, grades_by_alpha = search.resolve_pins(), {}
        for alpha in set(alphas.tolist()):
            check_deadline()
            with _override_alpha(search, alpha):
                grades_by_alpha[alpha] = retrieval.rank_at_alpha(search, pins, self._rescorer, experiment.depth)
        return np.array([grades_by_alpha[alpha] for alpha in alphas.tolist()])


class Retrieval:
    """Both retrievers' results for one query. The match set is the same at every alpha except 0 and 1."""

    def __init__(self, lexical: LexicalResult, nearest: NearestDocs | None, qrels: PerShard[Matches]) -> None:
        self._lexical, self._nearest, self._qrels = lexical, nearest, qrels
        self._dense_results: dict[float, DenseResult] = {}

    def rank_at_alpha(
        self, search: HybridSearch, pins: PerShard[Pins], rescorer: Rescorer[Any] | None, k: int
    ) -> Float64Array:
        """Return the grades of the top `k`, by the same steps as a live search."""
        shards, rescorer = search.context.shards, rescorer or build_trained_rescorer(search, self._lexical.query)
        candidates = rescore_candidates(shards, self._build_candidates(search), rescorer)
        return _merge_top_grades(
            shards.run_on_shards(_rank_shard_at_alpha, candidates, search.outer_clauses, pins, self._qrels, k)
        )[0]

    def rank_at_all_alphas(self, search: HybridSearch, alphas: Float64Array, k: int) -> Float64Array:
        """Return the grades of the top `k` for each of `alphas`. Requires a monotonic `ScorePipeline`."""
        shards, representatives = search.context.shards, _get_representative_alphas(alphas)
        masks, rankings = [], []
        for alpha in set(representatives.tolist()):
            masks.append(representatives == alpha)
            with _override_alpha(search, alpha):
                arguments = self._build_candidates(search), search.outer_clauses, self._qrels, alphas[masks[-1]], k
            rankings.append(shards.defer_on_shards(_rank_shard_at_alphas, *arguments))
        grades = np.empty((len(alphas), k))
        for mask, shard_results in zip(masks, zip(*shards.gather_results(*rankings), strict=True), strict=True):
            grades[mask] = _merge_top_grades(shard_results)
        return grades

    def _build_candidates(self, search: HybridSearch) -> PerShard[Candidates]:
        alpha = _get_representative_alphas(np.array(search.settings.alpha)).item()
        if alpha not in self._dense_results:
            self._dense_results[alpha] = search.score_dense_hits(self._lexical, self._nearest)
        return search.build_candidates(self._lexical, self._dense_results[alpha])


def _get_representative_alphas(alphas: Float64Array) -> Float64Array:
    """Return, for each of `alphas`, the one of 0, `_BLENDED_ALPHA` and 1 that has the same candidates."""
    return np.where((alphas == 0) | (alphas == 1), alphas, _BLENDED_ALPHA)


@contextmanager
def _override_alpha(search: HybridSearch, alpha: float) -> Generator[None]:
    settings, search.settings = search.settings, replace(search.settings, alpha=alpha)
    try:
        yield
    finally:
        search.settings = settings


class _ShardTopK(NamedTuple):
    """One shard's top k, with a row per alpha. Missing hits have a score of -inf."""

    scores: Scores
    ordinals: NDArray[np.int64]
    grades: Float64Array


def resolve_qrels(snapshot: Snapshot, grades: Mapping[str, float]) -> Matches:
    doc_grades = sorted(
        (doc, max(grades[doc_id], 0)) for doc_id, doc in snapshot.find_docs_by_ids(list(grades)).items()
    )
    return Matches(
        np.array([doc for doc, _ in doc_grades], np.int32), np.array([grade for _, grade in doc_grades], np.float64)
    )


def _merge_top_grades(shard_results: Sequence[_ShardTopK]) -> Float64Array:
    if len(shard_results) == 1:
        return shard_results[0].grades
    scores, ordinals, grades = map(np.hstack, zip(*shard_results, strict=True))
    return np.take_along_axis(grades, np.lexsort((ordinals, -scores))[:, : shard_results[0].grades.shape[1]], axis=1)


def _rank_shard_at_alpha(
    candidates: Candidates, outer_clauses: OuterClauses, pins: Pins, qrels: Matches, k: int
) -> _ShardTopK:
    docs, scores = candidates.score_matches(outer_clauses, None)
    docs, scores = pins.add_to_matches(Matches(docs, round_scores(scores)))
    return _ShardTopK(
        *_select_top_k_per_row(scores[None], candidates.snapshot.ordinals[docs], qrels.get_scores(docs), k)
    )


def _rank_shard_at_alphas(
    candidates: Candidates, outer_clauses: OuterClauses, qrels: Matches, alphas: Float64Array, k: int
) -> _ShardTopK:
    snapshot, docs = candidates.snapshot, candidates.docs
    compute_final_scores = ScorePipeline(outer_clauses.boost, outer_clauses.stages).prepare_transform(snapshot, docs)
    doc_grades, ordinals = qrels.get_scores(docs), snapshot.ordinals[docs]
    batch_size, batch_results = max(_SCORE_BATCH_SIZE // (len(docs) + 1), 1), []
    for start in range(0, len(alphas), batch_size):
        batch_alphas = alphas[start : start + batch_size]
        scores = compute_final_scores(candidates.compute_fused_matches(batch_alphas).scores, ALL_INDICES)
        batch_results.append(_select_top_k_per_row(scores, ordinals, doc_grades, k))
    return _ShardTopK(
        *(batch_results[0] if len(batch_results) == 1 else map(np.concatenate, zip(*batch_results, strict=True)))
    )


@njit(nogil=True, cache=True)
def _select_top_k_per_row(
    scores: Scores, ordinals: NDArray[np.int64], grades: Float64Array, k: int
) -> tuple[Scores, NDArray[np.int64], Float64Array]:
    """Insertion sort of the top k, starting from the previous alpha's order, which is already nearly sorted."""
    shape, order = (len(scores), k), np.arange(len(ordinals))
    top_scores, top_ordinals, top_grades = np.full(shape, -np.inf), np.zeros(shape, np.int64), np.full(shape, _NO_HIT)
    for alpha_index, row in enumerate(scores):
        for position in range(1, len(order)):
            candidate, hole, above = order[position], position, min(position, k) - 1
            while above >= 0:
                other = order[above]
                if row[candidate] < row[other] or (
                    row[candidate] == row[other] and ordinals[candidate] > ordinals[other]
                ):
                    break
                order[hole], order[above] = other, candidate
                hole, above = above, above - 1
        for rank, candidate in enumerate(order[:k]):
            if row[candidate] > -np.inf:
                top_scores[alpha_index, rank], top_ordinals[alpha_index, rank] = row[candidate], ordinals[candidate]
                top_grades[alpha_index, rank] = grades[candidate]
    return top_scores, top_ordinals, top_grades
