"""Runs the lexical retriever on all shards, and merges its top hits with their signals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...index.columns import DocIds
from ...index.snapshot import Snapshot
from ...retrievers import NO_MATCHES, Matches, QueryPlan, Scores
from ...retrievers.dense import Vector
from ...retrievers.matches import iter_segment_docs
from ...retrievers.mentions import Roles
from ..shards import PerShard, ShardExecutor, broadcast_value
from .accessories import NameCounts, select_accessory_scores
from .coverage import Coverage, prepare_coverage
from .lexical import LexicalQuery
from .retrieval import EMPTY_TOP_DOCS, RetrievalScope, TopDocs
from .signals import Signals

_FEEDBACK_HIT_COUNT = 20
_FEEDBACK_POWER = 4  # of a hit's score, so that a few clear winners outweigh the other hits


class _ShardHits(NamedTuple):
    """One shard's top documents by BM25. The arrays are parallel to them, or None if they were not requested."""

    top_docs: TopDocs
    boosted_scores: Scores
    coverages: Scores | None
    role_pairs: Roles | None
    name_counts: NameCounts | None
    vectors: NDArray[np.float32] | None  # of the first `_FEEDBACK_HIT_COUNT`; zeros for a document with none


class LexicalHits(NamedTuple):
    """The top `depth` documents of all shards."""

    top_docs: TopDocs  # by BM25; the next three arrays are parallel to it
    boosted_scores: Scores  # BM25 with signals, before accessories are demoted
    coverages: Scores = NO_MATCHES.scores  # empty if not measured
    accessories: Scores | None = None  # the accessory signal; None if no document is demoted
    accessory_scores: Scores | None = None  # the same signal, by role pair
    feedback_vector: Vector | None = None

    @classmethod
    def merge_shards(cls, shard_hits: Sequence[_ShardHits], depth: int) -> LexicalHits:
        shard_top_docs, boosted_scores, coverages, role_pairs, name_counts, vectors = zip(*shard_hits, strict=True)
        top_docs = TopDocs.merge_shards(shard_top_docs, depth)
        accessory_scores = name_counts[0] and select_accessory_scores(name_counts)
        hits = cls(
            top_docs,
            top_docs.merge_values(boosted_scores),
            NO_MATCHES.scores if coverages[0] is None else top_docs.merge_values(coverages),
            None if accessory_scores is None else accessory_scores[top_docs.merge_values(role_pairs)],
            accessory_scores,
        )
        # Feedback would reinforce the accessories that the signal does not recognize.
        if vectors[0] is None or not len(top_docs.docs) or accessory_scores is not None:
            return hits
        vectors = top_docs.merge_values(vectors, _FEEDBACK_HIT_COUNT)
        return hits._replace(feedback_vector=_average_vectors(vectors, hits.boosted_scores, hits.coverages))


class LexicalResult(NamedTuple):
    query: LexicalQuery
    matches: PerShard[Matches]  # not only the top `depth`
    hits: LexicalHits
    coverage: PerShard[Coverage] | None = None  # None if not measured

    @classmethod
    def retrieve_top_docs(
        cls,
        shards: ShardExecutor,
        scope: PerShard[RetrievalScope],
        query: LexicalQuery,
        depth: int,
        *,
        measures_coverage: bool,
        gives_feedback: bool,
    ) -> LexicalResult:
        """`gives_feedback` requires `measures_coverage`."""
        matches = shards.defer_on_shards(_search_lexical, scope, query.plan)
        coverage = shards.defer_on_shards(prepare_coverage, query.plan, shards.snapshot) if measures_coverage else None
        arguments = matches, depth, query.signals, coverage, gives_feedback
        shard_hits = shards.run_on_shards(_collect_hits, shards.snapshot, *arguments)
        return cls(query, matches, LexicalHits.merge_shards(shard_hits, depth), coverage)


EMPTY_LEXICAL_RESULT = LexicalResult(
    LexicalQuery(None), broadcast_value(NO_MATCHES), LexicalHits(EMPTY_TOP_DOCS, NO_MATCHES.scores)
)


def _search_lexical(scope: RetrievalScope, plan: QueryPlan | None) -> Matches:
    return NO_MATCHES if plan is None else plan.score_matches(*scope)


def _collect_hits(
    snapshot: Snapshot,
    matches: Matches,
    depth: int,
    signals: Signals | None,
    coverage: Coverage | None,
    needs_vectors: bool,
) -> _ShardHits:
    indices = matches.select_top_k(depth, snapshot)
    top_docs = TopDocs.from_indices(snapshot, matches, indices)
    # Kernels take ascending documents, and `order` returns their results to the order of `top_docs`.
    ascending_indices = np.sort(indices)
    hits, order = matches.take_indices(ascending_indices), ascending_indices.searchsorted(indices)
    coverages = None if coverage is None else coverage.compute_values(hits.docs)[order]
    boosted_scores, role_pairs, name_counts = top_docs.scores, None, None
    if signals is not None:
        boosted_scores = signals.boost_scores(snapshot, hits, signals.find_exact_codes(snapshot, hits))[order]
        if (classifier := signals.classifier) is not None:
            name_counts = NameCounts(classifier.count_role_pairs(snapshot), signals.is_single_word)
            role_pairs = classifier.find_role_pairs(snapshot, hits.docs)[order]
    vectors = _fetch_vectors(snapshot, top_docs.docs[:_FEEDBACK_HIT_COUNT]) if needs_vectors else None
    return _ShardHits(top_docs, boosted_scores, coverages, role_pairs, name_counts, vectors)


def _fetch_vectors(snapshot: Snapshot, docs: DocIds) -> NDArray[np.float32]:
    assert snapshot.schema.embedding is not None
    vectors, order = np.zeros((len(docs), snapshot.schema.embedding.dimensions or 0), np.float32), docs.argsort()
    for segment, local_docs, indices in iter_segment_docs(snapshot, docs[order]):
        if segment.core.vectors is not None:
            vectors[order[indices]] = segment.core.vectors.matrix[local_docs]
    return vectors


@njit(cache=True)
def _average_vectors(vectors: NDArray[np.float32], scores: Scores, coverages: Scores) -> Vector:
    """Hits that lack query words shorten the result, which weakens the feedback."""
    total, total_weight, max_score = np.zeros(vectors.shape[1]), 0.0, scores[: len(vectors)].max()
    for hit, vector in enumerate(vectors):
        weight = (scores[hit] / max_score) ** _FEEDBACK_POWER if max_score else 1.0
        total_weight += weight
        for dimension in range(len(total)):
            total[dimension] += weight * coverages[hit] * vector[dimension]
    return (total / total_weight).astype(np.float32)
