"""Normalizes lexical and dense scores to 0..1."""

from typing import NamedTuple

import numpy as np
from numba import njit

from ..query.queries import Normalization
from ..retrievers import Scores

_RRF_CONSTANT = 60
_FLOOR_MARGIN = 0.01  # keeps every dense hit above 0, however few there are


class LinearNormalizer(NamedTuple):
    """Maps `low` to 0 and `high` to 1, and clips. NaN (no score) becomes 0."""

    low: float
    high: float

    def __call__(self, scores: Scores) -> Scores:
        return _normalize_scores(scores, self.low, self.high)


@njit(cache=True, error_model="numpy")
def normalize_score(score: float, low: float, high: float) -> float:
    fraction = (score - low) / (high - low) if high > low else 1.0 * (score >= high)
    return min(fraction, 1.0) if fraction > 0 else 0.0


@njit(cache=True)
def _normalize_scores(scores: Scores, low: float, high: float) -> Scores:
    normalized = np.empty(len(scores))
    for index in range(len(scores)):
        normalized[index] = normalize_score(scores[index], low, high)
    return normalized


def fit_dense_normalizer(normalization: Normalization, top_scores: Scores, mean_cosine: float) -> LinearNormalizer:
    """`mean_cosine` is the query's mean cosine over the index, which estimates the score of an unrelated document."""
    uses_mean = normalization == "mean_max" and len(top_scores)
    lower_bound = min(mean_cosine, top_scores.item(-1) - _FLOOR_MARGIN) if uses_mean else -1.0
    return fit_normalizer(normalization, top_scores, lower_bound)


def compute_reciprocal_ranks(ranks: Scores, depth: int) -> Scores:
    """1 for rank 1, and 0 beyond `depth`."""
    return np.where(ranks <= depth, (_RRF_CONSTANT + 1) / (_RRF_CONSTANT + ranks), 0.0)


def fit_normalizer(normalization: Normalization, top_scores: Scores, lower_bound: float) -> LinearNormalizer:
    """`top_scores` must be in descending order. `lower_bound` is the score that `mean_max` and `tmm` map to 0."""
    if not len(top_scores):
        return LinearNormalizer(0.0, 1.0)
    highest, lowest = top_scores.item(0), top_scores.item(-1)
    if normalization in ("mean_max", "tmm"):
        return LinearNormalizer(lower_bound, highest)
    if normalization == "min_max" or highest == lowest:
        return LinearNormalizer(lowest, highest)
    mean, half_range = float(top_scores.mean()), 3 * float(top_scores.std())
    return LinearNormalizer(mean - half_range, mean + half_range)
