"""Combines the values of score functions into one factor per document, according to `score_mode`."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...query.queries import ScoreMode
from ...retrievers import Scores

_MULTIPLY, _ADD, _MAX, _MIN = range(4)
# The operation and identity element of each score mode.
_MODES: dict[ScoreMode, tuple[int, float]] = {
    "multiply": (_MULTIPLY, 1.0),
    "sum": (_ADD, 0.0),
    "avg": (_ADD, 0.0),
    "first": (_ADD, 0.0),
    "max": (_MAX, -np.inf),
    "min": (_MIN, np.inf),
}
_ALL_INDICES, _ALL_ONES = np.empty(0, np.intp), np.empty(0)


class FactorAccumulator:
    def __init__(self, mode: ScoreMode, doc_count: int) -> None:
        self._mode = mode
        self._operation, identity = _MODES[mode]
        self._factors = np.empty(doc_count)
        self._factors.fill(identity)
        # The summed weight of the matching functions for `sum` and `avg`, and their count for the other modes.
        self._shared_weight, self._doc_weights = 0.0, np.zeros(doc_count)

    def select_unmatched(self, indices: NDArray[np.intp] | None) -> NDArray[np.intp]:
        """Return the `indices` (None for all) that no function has matched yet."""
        is_unmatched = self._doc_weights + self._shared_weight == 0
        return is_unmatched.nonzero()[0] if indices is None else indices[is_unmatched[indices]]

    def add_values(self, indices: NDArray[np.intp] | None, values: Scores | None, weight: float) -> None:
        """`indices` is None for all documents. `values` is None for a function that has only a weight."""
        weight_increment = weight if self._mode in ("sum", "avg") else 1.0
        if indices is None:
            self._shared_weight += weight_increment
            indices = _ALL_INDICES
        elif not len(indices):
            return
        values = _ALL_ONES if values is None else values
        _accumulate_factors(
            self._factors, self._doc_weights, indices, values, float(weight), float(weight_increment), self._operation
        )

    def finalize_factors(self, max_boost: float) -> tuple[Scores, bool]:
        """Return the factors, and whether any of them is NaN."""
        if self._operation == _MIN:  # Elasticsearch takes a minimum of infinity to mean that no function matched
            self._factors[self._factors == np.inf] = 1.0
        is_average = self._mode == "avg"
        return self._factors, _finalize_factors(
            self._factors, self._doc_weights, self._shared_weight, is_average, float(max_boost)
        )


@njit(nogil=True, cache=True)
def _accumulate_factors(
    factors: Scores,
    weights: Scores,
    indices: NDArray[np.intp],
    values: Scores,
    weight: float,
    weight_increment: float,
    operation: int,
) -> None:
    def combine_values(factor: float, value: float) -> float:
        if operation == _MULTIPLY:
            return factor * value
        if operation == _ADD:
            return factor + value
        return np.maximum(factor, value) if operation == _MAX else np.minimum(factor, value)

    for index in range(len(indices)):
        doc_index = np.uint64(indices[index])
        factors[doc_index] = combine_values(factors[doc_index], values[index] * weight if len(values) else weight)
        weights[doc_index] += weight_increment
    for doc_index in range(0 if len(indices) else len(factors)):
        factors[doc_index] = combine_values(factors[doc_index], values[doc_index] * weight if len(values) else weight)


@njit(nogil=True, cache=True, error_model="numpy")
def _finalize_factors(
    factors: Scores, weights: Scores, shared_weight: float, is_average: bool, max_boost: float
) -> bool:
    has_nan = False
    for index in range(len(factors)):
        weight = weights[index] + shared_weight
        factor = 1.0 if weight == 0 else factors[index] / weight if is_average else factors[index]
        has_nan |= np.isnan(factor)
        factors[index] = max_boost if factor > max_boost else factor
    return has_nan
