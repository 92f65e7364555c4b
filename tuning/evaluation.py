"""Evaluates live searches against relevance judgments."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from ..common import request_budget
from ..models.query_prefetch import prefetch_texts
from ..query.hit_options import SourceFilter
from ..query.profiles import RankingProfile
from ..query.queries import Hybrid, HybridSettings
from ..query.request import SearchRequest
from ..search.hybrid.settings import resolve_profile
from ..search.phases import search
from .baseline import compare_rankings, compare_with_baseline
from .experiment import Experiment, check_hit_count
from .results import Evaluation, JudgedQuery, QueryEvaluation, RankedIds

_NO_OVERRIDES = None, None, HybridSettings()


class _Hits(NamedTuple):
    ids: RankedIds
    scores: tuple[float, ...]  # of the hits that the caller requested


def evaluate_queries(experiment: Experiment, hit_count: int, baseline: Sequence[QueryEvaluation] | None) -> Evaluation:
    check_hit_count("hits", hit_count, 0)
    queries, clicks = experiment.queries, experiment.clicks
    results = _search_queries(experiment, queries, hit_count)
    rankings = [hits.ids[: experiment.depth] for hits in results]
    per_query = [_evaluate_hits(experiment, *pair, hit_count) for pair in zip(queries, results, strict=True)]
    means = {name: float(np.mean([result.metrics[name] for result in per_query])) for name in per_query[0].metrics}
    warnings = experiment.build_warnings(means[f"judged@{experiment.k}"])
    evaluation = Evaluation(len(per_query), experiment.unknown_ids, warnings, tuple(per_query), means)
    if baseline is not None:
        comparison = compare_with_baseline(experiment, rankings, baseline)
    elif clicks is not None:  # A metric from clicks means little except in a comparison.
        is_default = (experiment.ranking_profile, experiment.rules, experiment.settings) == _NO_OVERRIDES
        profile = resolve_profile(experiment.shards.schema, None)
        default_rankings = rankings if is_default else rank_queries(experiment, queries, profile)
        before = experiment.score_rankings(queries, default_rankings)
        comparison = compare_rankings(experiment, queries, before, default_rankings, rankings)
    else:
        return evaluation
    gain, losses, comparison_warnings = comparison
    return replace(
        evaluation, gain=gain, losses=losses, warnings=warnings + comparison_warnings, clicks=clicks and clicks.summary
    )


def rank_queries(experiment: Experiment, queries: Sequence[JudgedQuery], profile: RankingProfile) -> list[RankedIds]:
    """Return the top `experiment.depth` ids of each query under `profile`, without the experiment's overrides."""
    return [hits.ids for hits in _search_queries(experiment, queries, 0, profile)]


def _search_queries(
    experiment: Experiment, queries: Sequence[JudgedQuery], hit_count: int, profile: RankingProfile | None = None
) -> list[_Hits]:
    settings, rules = (asdict(experiment.settings), experiment.rules) if profile is None else ({}, None)

    def search_query(query: JudgedQuery) -> _Hits:
        hybrid = Hybrid(text=query.text, vector=query.vector, **settings)
        request = SearchRequest(
            query=hybrid if rules is None else replace(rules.initial_rules, query=hybrid),
            size=max(experiment.depth, hit_count),
            source=SourceFilter(enabled=False),
            ranking_profile=experiment.ranking_profile,
        )
        with request_budget(timeout_seconds=math.inf):
            hits = search(experiment.shards, request, experiment.models, profile).hits
        return _Hits(tuple([hit.id for hit in hits]), tuple([hit.score or 0.0 for hit in hits[:hit_count]]))

    with prefetch_texts(query.text for query in queries if query.vector is None):
        return list(map(search_query, queries))


def _evaluate_hits(experiment: Experiment, query: JudgedQuery, hits: _Hits, hit_count: int) -> QueryEvaluation:
    k, (ids, scores) = experiment.k, hits
    metrics = {
        f"{name}@{k}": experiment.score_ranking(query, ids, metric) for name, metric in experiment.metrics.items()
    }
    metrics[f"judged@{k}"] = experiment.compute_judged_ratio(query, ids)
    return QueryEvaluation(query.id or query.text, query.text, ids[:hit_count], scores, metrics)
