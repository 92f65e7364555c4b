"""Kernels that build a hybrid query's candidates from the retrievers' hits."""

from math import inf

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...common.gil import acquire_gil, release_gil
from ...fusion.normalization import normalize_score
from ...index.columns import DocIds
from ...retrievers import Scores

# Flags for the normalized scores of a candidate that are only upper bounds.
LEXICAL_BOUND, DENSE_BOUND = 1, 2
BoundFlags = NDArray[np.uint8]

_BLOCK_SIZE = 64


@njit(cache=True)
def merge_candidate_docs(
    lexical_hits: DocIds, dense_hits: DocIds, docs: DocIds, scores: Scores, min_score: float
) -> DocIds:
    """Return the sorted union of the hits and those of the ascending `docs` that score at least `min_score`."""
    hits = np.sort(np.concatenate((lexical_hits, dense_hits)))
    passing_docs, count = np.empty(len(docs) + 1 if min_score < inf else 1, np.int32), 0
    thread_state = release_gil(len(passing_docs))
    for start in range(0, len(passing_docs) - 1, _BLOCK_SIZE):
        # Most blocks have no such score, which this vectorized loop detects.
        block_scores, passing_count = scores[start : start + _BLOCK_SIZE], 0
        for index in range(len(block_scores)):
            passing_count += block_scores[index] >= min_score
        for index in range(len(block_scores) if passing_count else 0):
            passing_docs[count] = docs[start + index]
            count += block_scores[index] >= min_score
    acquire_gil(thread_state)
    union, output_count, passing_index = np.empty(len(hits) + count, np.int32), 0, 0
    for index in range(len(union)):
        is_passing_next = passing_index < count and (
            index - passing_index == len(hits) or passing_docs[passing_index] < hits[index - passing_index]
        )
        union[output_count] = passing_docs[passing_index] if is_passing_next else hits[index - passing_index]
        passing_index += is_passing_next
        output_count += output_count == 0 or union[output_count] != union[output_count - 1]
    return union[:output_count]


@njit(cache=True)
def scatter_values(hit_docs: DocIds, hit_values: Scores, docs: DocIds, values: Scores) -> None:
    """Copy the value of each hit that is among the ascending `docs` into `values`, which is parallel to `docs`."""
    for hit, doc in enumerate(hit_docs if len(docs) else hit_docs[:0]):
        index, size = 0, len(docs)
        while size > 1:  # a binary search without unpredictable branches
            index += size // 2 * (docs[index + size // 2] <= doc)
            size -= size // 2
        if docs[index] == doc:
            values[index] = hit_values[hit]


@njit(cache=True)
def bound_scores(
    docs: DocIds,
    bm25: Scores,
    lexical_docs: DocIds,
    lexical_values: Scores,
    max_signal_factor: float,
    lexical_low: float,
    lexical_high: float,
    dense_docs: DocIds,
    dense_values: Scores,
    max_dense_value: float,
) -> tuple[Scores, Scores, BoundFlags]:
    """Return the normalized lexical and dense scores of `docs`: the hits' values, and upper bounds for the others."""
    lexical, dense, flags = np.full(len(docs), -1.0), np.full(len(docs), -1.0), np.zeros(len(docs), np.uint8)
    scatter_values(lexical_docs, lexical_values, docs, lexical)
    scatter_values(dense_docs, dense_values, docs, dense)
    for index in range(len(docs)):
        if lexical[index] < 0:
            lexical[index] = normalize_score(bm25[index] * max_signal_factor, lexical_low, lexical_high)
            flags[index] |= LEXICAL_BOUND * (lexical[index] > 0 and max_signal_factor > 1)
        if dense[index] < 0:
            dense[index] = max_dense_value
            flags[index] |= DENSE_BOUND * (max_dense_value > 0)
    return lexical, dense, flags
