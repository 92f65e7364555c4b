"""Runs a hybrid query's rescorer on the top fused matches of all shards."""

from operator import itemgetter
from typing import Any

from ...common import InvalidRequest
from ...fusion.rescoring import (
    CrossEncoderRescorer,
    FeatureExtractor,
    Relevance,
    RescoredMatches,
    Rescorer,
    reassign_scores,
)
from ..model_provider import ModelProvider
from ..rewrite.more_like_this import parse_stored_documents
from ..shards import PerShard, ShardExecutor
from .candidates import Candidates
from .hybrid_search import HybridSearch
from .lexical import resolve_search_fields
from .retrieval import TopDocs


def build_cross_encoder(search: HybridSearch, models: ModelProvider) -> Rescorer[Any] | None:
    """Return None unless `search.settings.rerank` selects one. It replaces the profile's trained ranker."""
    context, settings = search.context, search.settings.rerank
    if settings is None or not settings.window or not (text := _get_query_text(search)):
        return None
    models.check_reranker(settings.model, context.schema)
    searched_paths = [field.path for field in resolve_search_fields(context, search.settings)]
    return CrossEncoderRescorer(models.get_reranker(settings.model).score_texts, text, settings.window, searched_paths)


def rescore_candidates(
    shards: ShardExecutor, candidates: PerShard[Candidates], rescorer: Rescorer[Any] | None
) -> PerShard[Candidates]:
    """Takes two round trips: one for the top `rescorer.window` fused matches, and one for their features."""
    if rescorer is None:
        return candidates
    top_docs = fetch_top_fused_docs(shards, candidates, rescorer.window)
    if len(top_docs.docs) < 2:
        return candidates
    relevance = rescorer.predict_relevance(fetch_features(shards, candidates, top_docs, rescorer.extractor))
    return shards.defer_on_shards(
        _override_scores, candidates, shards.shard_id, top_docs, relevance, rescorer.description
    )


def fetch_top_fused_docs(shards: ShardExecutor, candidates: PerShard[Candidates], count: int) -> TopDocs:
    return TopDocs.merge_shards(shards.run_on_shards(_get_top_fused_docs, candidates, count), count)


def fetch_features[Features](
    shards: ShardExecutor, candidates: PerShard[Candidates], top_docs: TopDocs, extractor: FeatureExtractor[Features]
) -> list[Features]:
    """Return the features of `top_docs`, in their order."""
    shard_pairs = shards.run_on_shards(_extract_features, candidates, shards.shard_id, top_docs, extractor)
    return [item for _, item in sorted((pair for pairs in shard_pairs for pair in pairs), key=itemgetter(0))]


def _get_top_fused_docs(candidates: Candidates, count: int) -> TopDocs:
    return TopDocs.from_matches(candidates.snapshot, candidates.compute_competitive_matches(count), count)


def _extract_features(
    candidates: Candidates, shard_id: int, top_docs: TopDocs, extractor: FeatureExtractor[Any]
) -> list[tuple[float, Any]]:
    """Return a (fused rank, features) pair for each of `top_docs` in this shard."""
    docs, ranks = top_docs.get_shard_matches(shard_id, top_docs.get_ranks())
    features = extractor.extract_features(candidates.snapshot, docs, candidates.compute_breakdown_rows(docs))
    return list(zip(ranks.tolist(), features, strict=True))


def _override_scores(
    candidates: Candidates, shard_id: int, top_docs: TopDocs, relevance: Relevance, description: str
) -> Candidates:
    matches = top_docs.get_shard_matches(shard_id, reassign_scores(top_docs.scores, relevance.scores))
    fused_ranks = top_docs.get_shard_matches(shard_id, top_docs.get_ranks()).scores
    candidates.override_fused_scores(RescoredMatches(matches, fused_ranks, relevance, description))
    return candidates


def _get_query_text(search: HybridSearch) -> str:
    """Return "" if there is no text, so that reranking enabled by the index defaults or a profile is skipped."""
    hybrid = search.hybrid
    if hybrid.text is None and search.like_document is None and hybrid.rerank is not None:
        raise InvalidRequest("[hybrid.rerank] needs [text] or [like] for the cross-encoder to read")
    text = (search.corrected_text or hybrid.text or "").strip()
    return text or (
        ""
        if search.like_document is None
        else parse_stored_documents(search.context, [search.like_document]).get_embedding_texts()[0]
    )
