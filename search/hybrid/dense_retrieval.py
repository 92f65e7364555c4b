"""Runs the dense retriever on all shards, and scores its hits together with the lexical retriever's."""

from math import inf
from operator import getitem
from typing import NamedTuple

import numpy as np

from ...index.snapshot import Snapshot
from ...retrievers import NO_MATCHES, Matches, Scores, dense
from ...retrievers.dense import Vector
from ...retrievers.noise import NoiseLevel, Probes, measure_shard_noise
from ..shards import PerShard, ShardExecutor
from .candidate_arrays import merge_candidate_docs
from .retrieval import EMPTY_TOP_DOCS, RetrievalScope, TopDocs


class DenseQuery(NamedTuple):
    vector: Vector
    probes: Probes | None  # to measure the noise level with
    is_adapted: bool  # whether a trained query adapter changed `vector`


class NearestDocs(NamedTuple):
    """The part of dense retrieval that does not depend on the lexical retriever, and so runs in parallel with it."""

    query: DenseQuery
    matches: PerShard[Matches]  # each shard's `depth` nearest

    @classmethod
    def search_shards(
        cls,
        shards: ShardExecutor,
        scope: PerShard[RetrievalScope],
        query: DenseQuery,
        depth: int,
        *,
        exact: bool,
        effort: float,
    ) -> NearestDocs:
        """Remote shards search in the round trip of `DenseResult.score_hits`, which saves one."""
        nearest = cls(query, shards.defer_on_shards(_search_nearest, scope, query.vector, depth, exact, effort))
        return nearest if shards.is_remote else nearest.fetch_matches(shards)

    def fetch_matches(self, shards: ShardExecutor) -> NearestDocs:
        """Search now and keep the results, so that no later use searches again."""
        shard_matches = [matches for (matches,) in shards.gather_results(self.matches)]
        return NearestDocs(self.query, shards.defer_on_shards(getitem, shard_matches, shards.shard_id))


class Feedback(NamedTuple):
    weight: float
    vector: Vector  # the weighted mean of the top lexical hits


class DenseResult(NamedTuple):
    """A dense score is a dot product with `scoring_vector`. Without feedback, it is the cosine."""

    query: DenseQuery | None  # None if the retriever did not run
    hits: TopDocs  # by cosine: the `depth` nearest, and then the other top lexical hits that have a vector
    scores: Scores  # parallel to `hits`
    scoring_vector: Vector | None = None
    feedback: Feedback | None = None
    mean_score: float = 0.0  # over all live vectors, whatever the filter
    noise: NoiseLevel | None = None  # None if not measured

    @classmethod
    def score_hits(
        cls, shards: ShardExecutor, nearest: NearestDocs, lexical_top: TopDocs, feedback: Feedback | None, depth: int
    ) -> DenseResult:
        """Lexical hits get exact cosines, so they join the `depth` nearest even if the vector index missed them."""
        vector, probes, _ = query = nearest.query
        scoring_vector = vector
        if feedback is not None:
            scoring_vector = np.add((1 - feedback.weight) * vector, feedback.weight * feedback.vector, dtype=np.float32)
        arguments = nearest.matches, lexical_top, vector, None if feedback is None else scoring_vector
        results, shard_noises = zip(
            *shards.gather_results(
                shards.defer_on_shards(_score_shard_hits, shards.snapshot, shards.shard_id, *arguments),
                probes and shards.defer_on_shards(measure_shard_noise, shards.snapshot, probes),
            ),
            strict=True,
        )
        shard_hits, shard_scores, score_sums, vector_counts = zip(*results, strict=True)
        hits = TopDocs.merge_shards(shard_hits, None)
        scores = hits.merge_values(shard_scores)
        if len(shard_hits) > 1:  # drop the hits that are among the nearest only within their shard
            is_hit = np.isin(hits.ordinals, lexical_top.ordinals)
            is_hit[:depth] = True
            hits, scores = hits.take_indices(is_hit), scores[is_hit]
        noise = probes and NoiseLevel.from_shards(shard_noises, probes, vector)
        return cls(query, hits, scores, scoring_vector, feedback, sum(score_sums) / sum(vector_counts), noise)


EMPTY_DENSE_RESULT = DenseResult(None, EMPTY_TOP_DOCS, NO_MATCHES.scores)


def _search_nearest(scope: RetrievalScope, vector: Vector, depth: int, exact: bool, effort: float) -> Matches:
    snapshot, accept_docs = scope
    [matches] = dense.search_nearest(snapshot, vector[None], depth, accept_docs, exact=exact, effort=effort)
    return (
        matches.take_indices(np.sort(matches.select_top_k(depth, snapshot))) if len(matches.docs) > depth else matches
    )


def _score_shard_hits(
    snapshot: Snapshot,
    shard_id: int,
    nearest: Matches,
    lexical_top: TopDocs,
    vector: Vector,
    scoring_vector: Vector | None,
) -> tuple[TopDocs, Scores, float, int]:
    """Return the hits, their dense scores, and the sum and the count of the dense scores of all live vectors."""
    vector_sum, vector_count = snapshot.vector_sum_and_count
    matches = nearest
    if len(lexical_docs := lexical_top.select_shard(shard_id, lexical_top.docs)):
        docs = merge_candidate_docs(lexical_docs, nearest.docs, *NO_MATCHES, inf)
        matches = Matches(docs, dense.compute_cosines(snapshot, vector, docs))
        if vector_count < snapshot.num_docs:
            matches = matches.take_indices(~np.isnan(matches.scores))
    order = matches.select_top_k(len(matches.docs), snapshot)
    hits = TopDocs.from_indices(snapshot, matches, order)
    scores = hits.scores
    if scoring_vector is not None:
        scores = dense.compute_cosines(snapshot, scoring_vector, matches.docs)[order]
    score_sum = np.dot(vector_sum, vector if scoring_vector is None else scoring_vector) if vector_count else 0.0
    return hits, scores, float(score_sum), vector_count
