"""The rescorer that applies a ranking profile's trained ranker."""

from collections.abc import Sequence
from typing import cast

from ...fusion.rescoring import FeatureExtractor, Relevance, Rescorer
from ...fusion.tree_ensemble import predict_trees
from ...query.trained_models import Ranker
from .hybrid_search import HybridSearch
from .lexical import LexicalQuery
from .ranker_features import (
    EXACT_CODE_COLUMN,
    FeatureLayout,
    FeatureRow,
    RankerFeatureExtractor,
    build_feature_matrix,
    find_feature_columns,
)

# A product's own code ranks it first, even if no training query was a code.
_EXACT_CODE_BONUS = 1_000.0


class TrainedRescorer(Rescorer[FeatureRow]):
    description = "reordered by the trained ranker"

    def __init__(self, ranker: Ranker, search: HybridSearch, query: LexicalQuery) -> None:
        self._ranker, self._text = ranker, search.hybrid.text or ""
        layout = FeatureLayout(ranker.text_fields, ranker.value_fields)
        self._columns = find_feature_columns(layout, ranker.features)
        self.window, self.extractor = ranker.window, bind_feature_extractor(search, query, layout)

    def predict_relevance(self, features: Sequence[FeatureRow]) -> Relevance:
        matrix = build_feature_matrix(features, self._text)
        inputs = matrix[:, self._columns]
        scores = predict_trees(self._ranker.trees, inputs) + _EXACT_CODE_BONUS * matrix[:, EXACT_CODE_COLUMN]
        return Relevance(scores, self._ranker.features, inputs)


def build_trained_rescorer(search: HybridSearch, query: LexicalQuery) -> TrainedRescorer | None:
    ranker = search.profile.ranker
    if ranker is None or not can_compute_features(search, requires_dense=ranker.requires_dense):
        return None
    return TrainedRescorer(ranker, search, query)


def can_compute_features(search: HybridSearch, *, requires_dense: bool) -> bool:
    """The features describe a text and its default lexical query, and need the retrievers that ran in training."""
    hybrid, alpha = search.hybrid, search.settings.alpha
    is_text_query = bool(hybrid.text and hybrid.text.strip()) and hybrid.lexical is None and hybrid.like is None
    return is_text_query and alpha < 1 and (alpha > 0 or not requires_dense)


def bind_feature_extractor(
    search: HybridSearch, query: LexicalQuery, layout: FeatureLayout
) -> FeatureExtractor[FeatureRow]:
    """The result is a per-shard handle, which each shard resolves when it is passed as an argument."""
    extractor = search.context.shards.defer_on_shards(RankerFeatureExtractor, layout, query.plan, query.signals)
    return cast("FeatureExtractor[FeatureRow]", extractor)
