"""A confidence sequence for the mean of bounded values: it covers the mean at all sample sizes at once.

For a candidate mean m of values in 0..1, each bet fraction c gives the nonnegative martingale Π (1 + c · (x / m − 1)).
By Ville's inequality, their average ever reaches 1 / δ with a probability of at most δ.
"""

import math
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

_ERROR_RATE = 0.05  # for both bounds together
_BET_FRACTIONS = np.geomspace(0.004, 0.95, 10)[:, None]
_LOG_THRESHOLD = math.log(len(_BET_FRACTIONS) * 2 / _ERROR_RATE)
_MIN_MEAN = 1e-6
_DECIMALS = 4  # rounding bounds the number of distinct values


def compute_confidence_interval(values: NDArray[np.float64]) -> tuple[float, float]:
    """`values` and the interval are in -1..1."""
    distinct_values, counts = np.unique(values.round(_DECIMALS), return_counts=True)
    shares = (distinct_values + 1) / 2
    return 2 * _find_lower_bound(shares, counts) - 1, 1 - 2 * _find_lower_bound(1 - shares, counts)


def _find_lower_bound(values: NDArray[np.float64], counts: NDArray[np.int64]) -> float:
    def compute_excess(mean: float) -> float:
        return np.logaddexp.reduce(np.log1p(_BET_FRACTIONS * (values / mean - 1)) @ counts) - _LOG_THRESHOLD

    if compute_excess(_MIN_MEAN) <= 0:
        return 0.0
    return cast(float, brentq(compute_excess, _MIN_MEAN, 1.0, xtol=1e-6))
