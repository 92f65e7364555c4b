"""Confidence intervals for means over queries."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.special import stdtrit

from .metrics import Float64Array
from .results import Comparison

MIN_QUERIES = 10  # With fewer, a few similar differences would appear significant.
MIN_DIFFERENCE = 1e-9  # above the rounding error of a metric


def compute_standard_error(values: Float64Array) -> Any:
    """Of the mean along axis 0. For a single value it is 1, the full range of the metrics."""
    return values.std(0, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.ones(values.shape[1:])


def compute_margin_of_error(values: Float64Array) -> Any:
    """Return the half-width of Student's 95% confidence interval."""
    return stdtrit(max(len(values) - 1, 1), 0.975) * compute_standard_error(values)


def compare_paired(
    before: Float64Array, after: Float64Array, *, across_folds: bool = False, groups: NDArray[np.intp] | None = None
) -> Comparison:
    """With `across_folds` the variance is doubled: folds share training data, so their errors are correlated.

    The queries of one of `groups` count as a single observation.
    """
    difference = float((after - before).mean())
    residuals = after - before - difference
    if groups is not None:
        residuals = np.bincount(np.unique(groups, return_inverse=True)[1], residuals)
        residuals *= len(residuals) / len(groups)
    margin = float(compute_margin_of_error(residuals)) * (2**0.5 if across_folds else 1)
    is_significant = len(residuals) >= MIN_QUERIES and abs(difference) > max(margin, MIN_DIFFERENCE)
    return Comparison(
        before=float(before.mean()),
        after=float(after.mean()),
        difference=difference,
        low=max(difference - margin, -1.0),
        high=min(difference + margin, 1.0),
        queries=len(before),
        outcome="inconclusive" if not is_significant else "better" if difference > 0 else "worse",
    )


def widen_interval(comparison: Comparison, standard_error: float) -> Comparison:
    """Add an independent source of error to the interval of `comparison`."""
    difference = comparison.difference
    margin = math.hypot(max(comparison.high - difference, difference - comparison.low), 1.96 * standard_error)
    outcome = comparison.outcome if abs(difference) > margin else "inconclusive"
    return replace(comparison, low=max(difference - margin, -1.0), high=min(difference + margin, 1.0), outcome=outcome)
