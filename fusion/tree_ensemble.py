"""Evaluates an ensemble of regression trees, so that serving a trained ranker needs no LightGBM."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..query.trained_models import TreeArrays
from ..retrievers import Scores


def predict_trees(trees: TreeArrays, features: NDArray[np.float32]) -> Scores:
    """Return the sum of the trees' leaf values for each row of `features`. NaN is lower than every threshold."""
    return _sum_leaf_values(*trees, np.ascontiguousarray(features))


@njit(nogil=True, cache=True)
def _sum_leaf_values(
    split_features: NDArray[np.uint16],
    thresholds: NDArray[np.float32],
    leaf_values: NDArray[np.float32],
    features: NDArray[np.float32],
) -> Scores:
    """All rows descend one level at a time. Their steps are independent and branch-free, so the CPU overlaps them."""
    split_count, totals, nodes = thresholds.shape[1], np.zeros(len(features)), np.empty(len(features), np.uint32)
    for tree in range(len(thresholds)):
        nodes[:], level_width = 0, 1
        while level_width <= split_count:
            for row in range(len(features)):
                node = nodes[row]
                nodes[row] = 2 * node + 1 + (features[row, split_features[tree, node]] > thresholds[tree, node])
            level_width *= 2
        for row in range(len(features)):
            totals[row] += leaf_values[tree, np.uint32(nodes[row] - split_count)]
    return totals
