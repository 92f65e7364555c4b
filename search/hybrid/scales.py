"""Normalizes each retriever's scores with constants from its top hits in all shards."""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from ...fusion.normalization import LinearNormalizer, compute_reciprocal_ranks, fit_dense_normalizer, fit_normalizer
from ...retrievers import Scores
from .dense_retrieval import DenseResult
from .lexical_retrieval import LexicalHits
from .retrieval import TopDocs
from .settings import ResolvedSettings

# The top documents may all be accessories. Fully demoted, they would put every product beyond the normalizer's range.
_MAX_TOP_DOC_DEMOTION = 0.4
_UNRANKED = LinearNormalizer(inf, inf)  # maps every score to 0


class Scale(NamedTuple):
    """One retriever's normalized scores."""

    hits: TopDocs
    values: Scores  # parallel to `hits`
    normalizer: LinearNormalizer  # for the other documents
    max_score: float = nan  # caps the dense scores of the other documents; NaN if none of them has a vector

    @classmethod
    def from_lexical(cls, lexical: LexicalHits, settings: ResolvedSettings) -> Scale:
        """Accessories are not demoted in `values`."""
        hits, scores = lexical.top_docs, lexical.boosted_scores
        if lexical.accessories is not None:
            scores = scores * (1 - min(settings.signal_weights.accessory, _MAX_TOP_DOC_DEMOTION) * lexical.accessories)
        if settings.method == "rrf":
            return cls(hits, compute_reciprocal_ranks(hits.compute_ranks(scores), settings.depth), _UNRANKED)
        normalizer = fit_normalizer(settings.normalization, np.sort(scores)[::-1], lower_bound=0.0)
        return cls(hits, normalizer(lexical.boosted_scores), normalizer)

    @classmethod
    def from_dense(cls, dense: DenseResult, settings: ResolvedSettings) -> Scale:
        hits, scores, depth = dense.hits, dense.scores, settings.depth
        if settings.method == "rrf":
            return cls(hits, compute_reciprocal_ranks(hits.compute_ranks(scores), depth), _UNRANKED)
        top_scores = (scores if dense.feedback is None else np.sort(scores)[::-1])[:depth]
        normalizer = fit_dense_normalizer(settings.normalization, top_scores, dense.mean_score)
        return cls(hits, normalizer(scores), normalizer, top_scores.item(-1) if len(top_scores) == depth else nan)

    def describe_formula(self, score_name: str, settings: ResolvedSettings) -> str:
        if settings.method == "rrf":
            return f"rrf, 61 / (60 + rank by {score_name}), or 0 beyond rank {settings.depth}"
        low, high = self.normalizer
        return f"{settings.normalization}, {score_name} scaled so that {low:.6g} is 0 and {high:.6g} is 1"
