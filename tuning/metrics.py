"""Relevance metrics at a cut-off, as trec_eval defines them, for many rankings of one query at once."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common import InvalidRequest

Float64Array = NDArray[np.float64]


class IdealRanking(NamedTuple):
    """A query's relevant document count and ideal DCG. Both are 1 if nothing is relevant, so every metric is 0."""

    relevant_count: int
    dcg: float

    @classmethod
    def from_grades(cls, grades: Iterable[float], k: int) -> IdealRanking:
        relevant_grades = sorted((grade for grade in grades if grade > 0), reverse=True)
        return cls(
            len(relevant_grades) or 1,
            float(np.dot(relevant_grades[:k], compute_discounts(k)[: len(relevant_grades)])) or 1.0,
        )


# The first argument's last axis has the grades of the top k; 0 for an unjudged, irrelevant or missing hit.
Metric = Callable[[Float64Array, IdealRanking], Float64Array]


@cache
def compute_discounts(k: int) -> Float64Array:
    return 1 / np.log2(np.arange(2, k + 2))


def _compute_ndcg(grades: Float64Array, ideal: IdealRanking) -> Float64Array:
    return (grades * compute_discounts(grades.shape[-1])).sum(-1) / ideal.dcg


def _compute_reciprocal_rank(grades: Float64Array, ideal: IdealRanking) -> Float64Array:
    return ((grades > 0) / np.arange(1, grades.shape[-1] + 1)).max(-1)


def _compute_average_precision(grades: Float64Array, ideal: IdealRanking) -> Float64Array:
    precisions = (grades > 0).cumsum(-1) / np.arange(1, grades.shape[-1] + 1)
    return (precisions * (grades > 0)).sum(-1) / ideal.relevant_count


METRICS: dict[str, Metric] = {
    "ndcg": _compute_ndcg,
    "mrr": _compute_reciprocal_rank,
    "map": _compute_average_precision,
    "recall": lambda grades, ideal: (grades > 0).sum(-1) / ideal.relevant_count,
    "precision": lambda grades, ideal: (grades > 0).mean(-1),
}


def get_metric(name: str) -> Metric:
    if name not in METRICS:
        raise InvalidRequest(f"unknown metric [{name}]; use one of {', '.join(METRICS)}, and give the cut-off as [k]")
    return METRICS[name]
