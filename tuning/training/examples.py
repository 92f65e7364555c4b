"""Collects training inputs by running the code that serves searches."""

import numpy as np

from ...index.columns import DocIds
from ...index.schema.trained_profiles import VALUE_FEATURE_TYPES
from ...index.snapshot import Snapshot
from ...query.profiles import RankingProfile
from ...query.queries import Hybrid
from ...retrievers import Scores
from ...search.binding.context import BindContext
from ...search.hybrid.hybrid_search import HybridSearch
from ...search.hybrid.lexical import resolve_search_fields
from ...search.hybrid.ranker_features import FeatureLayout, build_feature_matrix
from ...search.hybrid.rerank import fetch_features, fetch_top_fused_docs
from ...search.hybrid.settings import ResolvedSettings
from ...search.hybrid.trained_ranker import bind_feature_extractor, can_compute_features
from ...search.phases import retrieve_candidates
from ...search.stopwatch import Stopwatch
from ..experiment import Experiment
from ..results import JudgedQuery
from .lambdamart import WINDOW, TrainingExample

_MAX_TEXT_FIELDS = 16
_MAX_VALUE_FIELDS = 32


class _IdExtractor:
    def extract_features(self, snapshot: Snapshot, docs: DocIds, breakdowns: Scores) -> list[str]:
        return list(map(snapshot.get_id, docs.tolist()))


def select_feature_layout(context: BindContext, settings: ResolvedSettings) -> FeatureLayout:
    """Select the searched text fields with the highest boosts, and the first number, date and boolean fields."""
    boosts = resolve_search_fields(context, settings)
    text_fields = [field.name for field in sorted(boosts, key=lambda field: -boosts[field]) if field.type == "text"]
    value_fields = [name for name, field in context.schema.fields.items() if field.type in VALUE_FEATURE_TYPES]
    return FeatureLayout(tuple(text_fields[:_MAX_TEXT_FIELDS]), tuple(value_fields[:_MAX_VALUE_FIELDS]))


def create_search(experiment: Experiment, query: JudgedQuery, profile: RankingProfile) -> HybridSearch:
    context, hybrid = BindContext(experiment.shards, strict=True), Hybrid(text=query.text, vector=query.vector)
    return HybridSearch(context, [], hybrid, profile, experiment.models)


def collect_ranker_example(
    experiment: Experiment, query: JudgedQuery, profile: RankingProfile, layout: FeatureLayout, requires_dense: bool
) -> TrainingExample | None:
    """Return None if a ranker would not apply to `query`."""
    shards, search = experiment.shards, create_search(experiment, query, profile)
    if not can_compute_features(search, requires_dense=requires_dense):
        return None
    lexical, candidates = retrieve_candidates(search, Stopwatch())
    if len((top_docs := fetch_top_fused_docs(shards, candidates, WINDOW)).docs) < 2:
        return None
    rows = fetch_features(shards, candidates, top_docs, bind_feature_extractor(search, lexical.query, layout))
    features = build_feature_matrix(rows, search.hybrid.text or "")
    grades = experiment.get_grades(query, fetch_features(shards, candidates, top_docs, _IdExtractor()))
    if experiment.clicks is None:  # As in the metric, an unjudged product is irrelevant.
        return TrainingExample(features, np.nan_to_num(grades), 1.0)
    is_logged = ~np.isnan(grades)
    return TrainingExample(features[is_logged], grades[is_logged], experiment.get_query_weight(query))
