"""The matches of a hybrid query in one shard, and the computation of their final scores."""

from collections.abc import Callable
from math import inf, isnan, nan

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ...fusion.blending import blend_scores, explain_blend, explain_product
from ...fusion.final_scores import ScorePipeline
from ...fusion.function_score.stages import ALL_INDICES
from ...fusion.normalization import normalize_score
from ...fusion.rescoring import RescoredMatches
from ...index.columns import DocIds
from ...index.snapshot import Snapshot
from ...query import Breakdown, Explanation
from ...retrievers import Indices, Matches, QueryPlan, Scores, dense
from ...retrievers.dense import Vector
from .candidate_arrays import DENSE_BOUND, LEXICAL_BOUND, bound_scores, merge_candidate_docs
from .dense_retrieval import DenseResult
from .floor import RelevanceFloor
from .lexical_retrieval import LexicalHits
from .outer_clauses import OuterClauses
from .scales import Scale
from .settings import ResolvedSettings
from .signals import Signals

# From a subset of exactly scored matches, computes a lower bound on the scores of the page.
MinCompetitiveScore = Callable[[Matches], float]

_BOTH_BOUNDS = LEXICAL_BOUND | DENSE_BOUND
_MIN_PRUNING_COUNT = 32  # up to this many bounds, computing all exact scores is cheaper than pruning
_MAX_SINGLE_PASS_COUNT = 512  # above this many competitive bounds, they are resolved in several passes
_THRESHOLD_SAMPLE_SIZE = 128


class Candidates:
    """The union of the lexical and dense matches that pass the relevance floor, with both normalized scores.

    Outside a retriever's top hits, its score is an upper bound until `compute_exact_scores` replaces it. The lexical
    bound assumes that every signal is 1, and the dense bound is the lowest score of the top `depth`.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        shard_id: int,
        plan: QueryPlan | None,
        signals: Signals | None,
        lexical_matches: Matches,
        lexical_hits: LexicalHits,
        dense_result: DenseResult,
        settings: ResolvedSettings,
        floor: RelevanceFloor | None,
    ) -> None:
        self.snapshot, self.settings = snapshot, settings
        self._shard_id, self._plan, self._signals, self._floor = shard_id, plan, signals, floor
        self._dense_result, self._accessory_scores = dense_result, lexical_hits.accessory_scores
        self._rescored: RescoredMatches | None = None  # overrides the fused scores
        self._lexical_scale = lexical_scale = Scale.from_lexical(lexical_hits, settings)
        self._dense_scale = dense_scale = Scale.from_dense(dense_result, settings)

        lexical_docs = lexical_scale.hits.select_shard(shard_id, lexical_scale.hits.docs)
        docs = self._select_docs(lexical_docs, lexical_matches)
        self.docs = docs = docs if floor is None else floor.select_matches(docs, shard_id, dense_result, settings.depth)
        self._bm25 = lexical_matches.get_scores(docs)  # NaN where the lexical query does not match
        lexical_values = lexical_scale.values
        if lexical_hits.accessories is not None:
            lexical_values = lexical_values * self._compute_demotion_factors(lexical_hits.accessories)
        self._lexical, self._dense, self._bound_flags = bound_scores(
            docs,
            self._bm25,
            lexical_docs,
            lexical_scale.hits.select_shard(shard_id, lexical_values),
            1.0 if signals is None else signals.max_factor,
            *lexical_scale.normalizer,
            dense_scale.hits.select_shard(shard_id, dense_scale.hits.docs),
            dense_scale.hits.select_shard(shard_id, dense_scale.values),
            normalize_score(dense_scale.max_score, *dense_scale.normalizer),
        )
        self._has_exact_code = signals and signals.find_exact_codes(snapshot, Matches(docs, self._bm25))
        if self._has_exact_code is not None:
            self._score_exact_codes(self._has_exact_code.nonzero()[0], lexical_docs)

    def compute_exact_scores(self, indices: NDArray[np.intp] | None = None, bounds: int = _BOTH_BOUNDS) -> None:
        """Replace the upper `bounds` at the ascending `indices`, or everywhere."""
        flags = self._bound_flags
        indices = flags.nonzero()[0] if indices is None else indices
        if not len(indices):
            return
        selected_flags = flags[indices] & bounds
        flags[indices] ^= selected_flags
        if len(lexical_indices := indices[(selected_flags & LEXICAL_BOUND).nonzero()]):
            self._lexical[lexical_indices] = self._compute_lexical_scores(lexical_indices)
        if len(dense_indices := indices[(selected_flags & DENSE_BOUND).nonzero()]):
            scores = self._compute_dot_products(self._dense_result.scoring_vector, self.docs[dense_indices])
            # The cap keeps the bound valid for a neighbour that the vector index missed, or that feedback favours.
            self._dense[dense_indices] = np.minimum(self._dense_scale.normalizer(scores), self._dense[dense_indices])

    def compute_fused_matches(self, alphas: Scores | None = None) -> Matches:
        """Return all matches with exact fused scores: at `settings.alpha`, or a row for each of `alphas`."""
        self.compute_exact_scores()
        return Matches(self.docs, self._blend_scores(ALL_INDICES, alphas))

    def compute_competitive_matches(self, count: int) -> Matches:
        """Return matches with exact fused scores, which include the top `count`."""
        flags, scores = self._bound_flags, self._blend_scores(ALL_INDICES)
        exact_scores = scores[flags == 0]
        min_score = np.partition(exact_scores, -count)[-count] if len(exact_scores) >= count else -inf
        self.compute_exact_scores(indices := (scores >= min_score).nonzero()[0])
        return Matches(self.docs[indices], self._blend_scores(indices))

    def override_fused_scores(self, rescored: RescoredMatches) -> None:
        self._rescored = rescored

    def score_matches(
        self, outer_clauses: OuterClauses, get_min_competitive_score: MinCompetitiveScore | None
    ) -> Matches:
        """With `get_min_competitive_score`, a non-competitive match may keep an upper bound as its score."""
        pipeline, flags = ScorePipeline(outer_clauses.boost, outer_clauses.stages), self._bound_flags
        if (
            get_min_competitive_score is None
            or np.count_nonzero(flags) <= _MIN_PRUNING_COUNT
            or not pipeline.is_monotonic
        ):
            return pipeline.score_matches(self.snapshot, self.compute_fused_matches())

        compute_final_scores = pipeline.prepare_transform(self.snapshot, self.docs)
        matches = Matches(self.docs, compute_final_scores(self._blend_scores(ALL_INDICES), ALL_INDICES))

        def find_competitive_bounds() -> NDArray[np.intp]:
            min_score = get_min_competitive_score(matches.take_indices(flags == 0))
            return (flags * (matches.scores >= min_score)).nonzero()[0]

        def resolve_bounds(indices: NDArray[np.intp], bounds: int = _BOTH_BOUNDS) -> None:
            self.compute_exact_scores(indices, bounds)
            matches.scores[indices] = compute_final_scores(self._blend_scores(indices), indices)

        if len(indices := find_competitive_bounds()) > _MAX_SINGLE_PASS_COUNT:
            highest = matches.take_indices(indices).select_top_k(_THRESHOLD_SAMPLE_SIZE, self.snapshot)
            resolve_bounds(np.sort(indices[highest]))
            resolve_bounds(find_competitive_bounds(), LEXICAL_BOUND)  # the looser bound, so most need no cosine
            indices = find_competitive_bounds()
        if len(indices):
            resolve_bounds(indices)
        return matches

    def compute_breakdown_rows(self, docs: DocIds) -> Scores:
        """Return the attributes of `Breakdown` for each of the ascending `docs`, with NaN for no cosine."""
        self.compute_exact_scores(indices := self.docs.searchsorted(docs))
        query = self._dense_result.query
        cosines = self._compute_dot_products(query and query.vector, docs)
        columns = np.fmax(self._bm25[indices], 0), cosines, self._lexical[indices], self._dense[indices]
        return np.array([*columns, self._blend_scores(indices)]).T

    def get_breakdowns(self, docs: DocIds) -> list[Breakdown]:
        unique_docs, inverse = np.unique(docs, return_inverse=True)
        rows = self.compute_breakdown_rows(unique_docs)[inverse].tolist()
        return [Breakdown(bm25, None if isnan(cosine) else cosine, *rest) for bm25, cosine, *rest in rows]

    def explain(self, doc: int, outer_clauses: OuterClauses) -> Explanation:
        [breakdown] = self.get_breakdowns(np.array([doc], np.int32))
        lexical, dense = self._explain_lexical(doc, breakdown), self._explain_dense(doc, breakdown)
        explanation = explain_blend(lexical, dense, self.settings.alpha, self.settings.exponent)
        if self._floor is not None:
            evidence = self._floor.explain(doc, nan if breakdown.cosine is None else breakdown.cosine)
            explanation = replace(explanation, details=(*explanation.details, evidence))
        if self._rescored is not None:
            explanation = self._rescored.explain(doc, explanation)
        return ScorePipeline(outer_clauses.boost, outer_clauses.stages).explain(self.snapshot, doc, explanation)

    def _select_docs(self, lexical_docs: DocIds, lexical_matches: Matches) -> DocIds:
        settings, bm25, dense_hits = self.settings, self._lexical_scale.hits.scores, self._dense_scale.hits
        min_bm25 = settings.min_lexical * bm25.item(0) if len(bm25) == settings.depth else inf
        if min_bm25 < inf and min_bm25 > bm25.item(-1):  # no other document can reach it
            min_bm25 = inf
        dense_count = settings.depth
        if settings.min_similarity is not None:
            dense_count = np.count_nonzero(dense_hits.scores[:dense_count] >= settings.min_similarity)
        dense_docs = dense_hits.select_shard(self._shard_id, dense_hits.docs[:dense_count])
        return merge_candidate_docs(lexical_docs, dense_docs, *lexical_matches, min_bm25)

    def _score_exact_codes(self, indices: NDArray[np.intp], lexical_docs: DocIds) -> None:
        """The bounds ignore `exact_code`. A vector says nothing about a code, so the dense score becomes 1."""
        self._bound_flags[indices[~np.isin(self.docs[indices], lexical_docs)]] |= LEXICAL_BOUND
        self.compute_exact_scores(indices)
        if self._dense_result.query is not None:
            self._dense[indices] = 1.0

    def _compute_lexical_scores(self, indices: NDArray[np.intp]) -> Scores:
        signals, matches = self._signals, Matches(self.docs[indices], self._bm25[indices])
        assert signals is not None
        has_exact_code = None if self._has_exact_code is None else self._has_exact_code[indices]
        scores = self._lexical_scale.normalizer(signals.boost_scores(self.snapshot, matches, has_exact_code))
        if self._accessory_scores is not None:
            scores *= self._compute_demotion_factors(self._find_accessories(matches.docs))
        return scores

    def _find_accessories(self, docs: DocIds) -> Scores:
        assert self._signals is not None and self._signals.classifier and self._accessory_scores is not None
        return self._accessory_scores[self._signals.classifier.find_role_pairs(self.snapshot, docs)]

    def _compute_demotion_factors(self, accessories: Scores) -> Scores:
        return 1 - self.settings.signal_weights.accessory * accessories

    def _compute_dot_products(self, vector: Vector | None, docs: DocIds) -> Scores:
        return np.full(len(docs), nan) if vector is None else dense.compute_cosines(self.snapshot, vector, docs)

    def _blend_scores(self, indices: Indices, alphas: Scores | None = None) -> Scores:
        alpha = self.settings.alpha if alphas is None else alphas[:, None]
        fused = blend_scores(self._lexical[indices], self._dense[indices], alpha, self.settings.exponent)
        if self._rescored is None:
            return fused
        rescored = self._rescored.matches.get_scores(self.docs[indices])
        return np.where(np.isnan(rescored), fused, rescored)

    def _explain_lexical(self, doc: int, breakdown: Breakdown) -> Explanation:
        if self._plan is None:
            return Explanation(0.0, "the lexical retriever did not run")
        if (raw := self._plan.explain(self.snapshot, doc)) is None:
            return Explanation(0.0, "the lexical query does not match")
        if self._signals is not None:
            raw = self._signals.explain_boost(self.snapshot, doc, raw)
        scale, docs = self._lexical_scale, np.array([doc], np.int32)
        formula = scale.describe_formula("bm25", self.settings)
        if self._accessory_scores is None:
            return Explanation(breakdown.lexical, formula, "formula", (raw,))
        hit_value = scale.hits.get_shard_matches(self._shard_id, scale.values).get_scores(docs).item()
        value = normalize_score(raw.value, *scale.normalizer) if isnan(hit_value) else hit_value
        weight, accessories = self.settings.signal_weights.accessory, self._find_accessories(docs)
        factor = Explanation(
            self._compute_demotion_factors(accessories).item(),
            "accessory, 1 − weight · signal",
            "formula",
            (Explanation(weight, "weight"), Explanation(accessories.item(), "signal")),
        )
        details = Explanation(value, formula, "formula", (raw,)), factor
        return Explanation(breakdown.lexical, "lexical score", "product", details)

    def _explain_dense(self, doc: int, breakdown: Breakdown) -> Explanation:
        query, feedback, scale = self._dense_result.query, self._dense_result.feedback, self._dense_scale
        if query is None:
            return Explanation(0.0, "the dense retriever did not run")
        if self._has_exact_code is not None and self._has_exact_code[self.docs.searchsorted(doc)]:
            return Explanation(breakdown.dense, "exact_code: the query is this product's code")
        if breakdown.cosine is None:
            return Explanation(0.0, "no vector")
        raw = Explanation(breakdown.cosine, "cosine, with the trained query adapter" if query.is_adapted else "cosine")
        if feedback is not None:
            similarity = self._compute_dot_products(feedback.vector, np.array([doc], np.int32)).item()
            terms = (
                explain_product("weighted cosine", Explanation(1 - feedback.weight, "1 − feedback"), raw),
                explain_product(
                    "weighted feedback",
                    Explanation(feedback.weight, "feedback"),
                    Explanation(similarity, "weighted mean cosine with the top lexical hits"),
                ),
            )
            raw = Explanation(terms[0].value + terms[1].value, "cosine with feedback", "sum", terms)
        if raw.value > scale.max_score and doc not in scale.hits.select_shard(self._shard_id, scale.hits.docs):
            raw = Explanation(scale.max_score, "capped", "min", (raw, Explanation(scale.max_score, "lowest top score")))
        return Explanation(breakdown.dense, scale.describe_formula("cosine", self.settings), "formula", (raw,))
