"""Compares an evaluation with an earlier one, as a regression test for relevance."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..common import InvalidRequest
from .changes import find_largest_changes
from .experiment import Experiment
from .intervals import MIN_QUERIES, compare_paired
from .metrics import Float64Array
from .results import Comparison, JudgedQuery, QueryChange, QueryEvaluation, RankedIds


class BaselineComparison(NamedTuple):
    gain: Comparison
    losses: tuple[QueryChange, ...]  # the largest first
    warnings: tuple[str, ...]


def compare_with_baseline(
    experiment: Experiment, rankings: Sequence[RankedIds], baseline: Iterable[QueryEvaluation]
) -> BaselineComparison:
    """Compare nDCG by query id. The baseline's hits, if it has them, are scored again on the current judgments."""
    baseline_by_id, metric = {query.id: query for query in baseline}, f"ndcg@{experiment.k}"
    shared = [
        (query, ids, previous)
        for query, ids in zip(experiment.queries, rankings, strict=True)
        if (previous := baseline_by_id.get(query.id or query.text))
    ]
    if not shared:
        example = experiment.queries[0]
        raise InvalidRequest(f"[baseline] has none of the judged queries, such as [{example.id or example.text:.60}]")
    queries, rankings, previous_results = zip(*shared, strict=True)
    previous_rankings = [previous.ids for previous in previous_results]
    hit_count, has_metric = max(map(len, previous_rankings)), all(metric in item.metrics for item in previous_results)
    if has_metric and hit_count < experiment.k and experiment.clicks is None:
        before = np.array([previous.metrics[metric] for previous in previous_results])
    elif hit_count >= experiment.k or (hit_count and (has_metric or not previous_results[0].metrics)):
        before = experiment.score_rankings(queries, previous_rankings)
    else:
        raise InvalidRequest(
            f"[baseline] lacks the hits to compute {metric}; create it with [k] {experiment.k} and [hits] "
            f"{experiment.depth}, as `eval --json` does"
        )
    comparison = compare_rankings(experiment, queries, before, previous_rankings, rankings)
    if missing_count := len(experiment.queries) - len(queries):
        warning = f"Queries not compared because the baseline lacks them: {missing_count:,}."
        return comparison._replace(warnings=(*comparison.warnings, warning))
    return comparison


def compare_rankings(
    experiment: Experiment,
    queries: Sequence[JudgedQuery],
    before: Float64Array,
    previous_rankings: Sequence[RankedIds],
    rankings: Sequence[RankedIds],
) -> BaselineComparison:
    """`before` has the baseline's nDCG. Only clicks need its `previous_rankings`."""
    after = experiment.score_rankings(queries, rankings)
    gain, reason = compare_paired(before, after), ""
    if experiment.clicks is not None:
        gain, reason = experiment.clicks.review_gain(gain, queries, previous_rankings, rankings)
    if not reason and len(queries) < MIN_QUERIES:
        reason = f"No difference can be significant with fewer than {MIN_QUERIES} queries."
    return BaselineComparison(gain, find_largest_changes(queries, before, after, -1, None), (reason,) if reason else ())
