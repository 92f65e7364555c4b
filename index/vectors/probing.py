"""Numba kernels for the steps of an inverted-list search before and after FAISS's scan."""

from heapq import heappushpop

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...common.gil import acquire_gil, release_gil
from ..columns import DocIds, Mask
from .cosine import PREFETCH_DISTANCE, Float32Array, Neighbours, compute_dot_product, prefetch_row

Int64Array = NDArray[np.int64]

_PRIORITY_SIGMAS = 2.7  # a list ranks by the cosine of a member this far above its mean
_PRIORITY_BUCKETS = 1024
_MIN_ERROR_SAMPLES = 32
_STOP_STANDARD_ERRORS = 1.0  # rescoring continues for this much more than the required margin


@njit(cache=True)
def rank_lists(
    query: Float32Array,
    rows: NDArray[np.int8],
    scales: Float32Array,
    axis_variances: Float32Array,
    radii: Float32Array,
) -> tuple[Float32Array, Int64Array, Float32Array]:
    """Return the projected query, all list ids with the most promising first, and their means' cosines.

    `rows` and `scales` hold the principal axes, followed by the lists' means.
    """
    # The finest scale at which no dot product with an 8-bit row overflows 32 bits.
    query_scale = np.float32(max(np.abs(query).max() / 2**14, np.abs(query).sum() / 2**23, 1e-30))
    integer_query, products = np.rint(query / query_scale).astype(np.int16), np.empty(len(rows), np.float32)
    thread_state = release_gil(rows.size // 20)
    for row in range(len(rows)):
        products[row] = _compute_integer_dot_product(rows[row], integer_query) * scales[row] * query_scale
    acquire_gil(thread_state)
    projected, mean_cosines = products[: len(axis_variances)], products[len(axis_variances) :]
    deviation = np.sqrt((axis_variances * projected * projected).sum())
    list_ids = _bucket_sort_descending(np.add(mean_cosines, np.float32(_PRIORITY_SIGMAS * deviation) * radii))
    return projected, list_ids, mean_cosines[list_ids]


@njit(nogil=True, cache=True)
def _compute_integer_dot_product(row: NDArray[np.int8], query: NDArray[np.int16]) -> np.float32:
    product = np.int32(0)
    for dimension in range(len(query)):
        product = np.int32(product + np.int32(row[dimension]) * np.int32(query[dimension]))
    return np.float32(product)


@njit(nogil=True, cache=True)
def _bucket_sort_descending(values: Float32Array) -> Int64Array:
    """An approximate argsort in linear time."""
    high = low = values[0]
    for value in values:
        high, low = max(high, value), min(low, value)
    buckets = ((high - values) * np.float32((_PRIORITY_BUCKETS - 1) / max(high - low, 1e-12))).astype(np.uint16)
    offsets = np.zeros(_PRIORITY_BUCKETS + 1, np.uint32)
    for bucket in buckets:
        offsets[bucket + 1] += 1
    offsets, order = np.cumsum(offsets), np.empty(len(values), np.int64)
    for index, bucket in enumerate(buckets):
        order[offsets[bucket]] = index
        offsets[bucket] += 1
    return order


@njit(cache=True)
def select_lists(list_ids: Int64Array, list_offsets: Int64Array, min_entry_count: int) -> Int64Array:
    """Take leading `list_ids` until they hold `min_entry_count` entries. Return the running count after each."""
    counts, count = np.empty(len(list_ids), np.int64), 0
    for rank, list_id in enumerate(list_ids):
        counts[rank] = count = count + list_offsets[list_id + 1] - list_offsets[list_id]
        if count >= min_entry_count:
            return counts[: rank + 1]
    return counts


@njit(nogil=True, cache=True)
def select_filtered_lists(
    list_ids: Int64Array,
    list_offsets: Int64Array,
    min_entry_count: int,
    entry_docs: DocIds,
    accept_docs: Mask,
    entry_bitmap: NDArray[np.uint8],
) -> Int64Array:
    """Like `select_lists`, but counts only accepted entries, and sets their bits in `entry_bitmap`.

    A list without any is replaced by -1 in `list_ids`, which FAISS skips.
    """
    counts, count = np.empty(len(list_ids), np.int64), 0
    for rank, list_id in enumerate(list_ids):
        previous_count = count
        for entry in range(np.uint64(list_offsets[list_id]), np.uint64(list_offsets[list_id + 1])):
            is_accepted = np.uint8(accept_docs[np.uint32(entry_docs[entry])])
            entry_bitmap[entry >> np.uint64(3)] |= is_accepted << (entry & np.uint64(7))
            count += is_accepted
        counts[rank] = count
        if count == previous_count:
            list_ids[rank] = -1
        if count >= min_entry_count:
            return counts[: rank + 1]
    return counts


@njit(nogil=True, cache=True)
def rescore_candidates(
    matrix: Float32Array,
    query: Float32Array,
    k: int,
    min_cosine: float,
    min_margin: float,
    known_neighbours: Neighbours,
    entry_docs: DocIds,
    entries: Int64Array,
    estimates: Float32Array,
) -> tuple[DocIds, Float32Array, Int64Array, bool]:
    """Compute exact cosines for `entries`, by descending `estimates`, until the rest are unlikely to be neighbours.

    Returns the docs and cosines of the `k` nearest of these and `known_neighbours`, plus ties, by doc id; the entries
    of those that are new; and whether the last estimate is `min_margin` standard errors below the k-th cosine.
    """
    known_docs, known_cosines = known_neighbours
    docs = np.concatenate((known_docs, entry_docs[entries]))
    cosines = np.full(len(docs), -np.inf, np.float32)
    cosines[: len(known_docs)] = known_cosines
    heap = [np.float32(min_cosine)] * k
    for cosine in known_cosines:
        heappushpop(heap, cosine)
    error_sum, squared_error_sum, bias, standard_error, neighbour_estimate = 0.0, 0.0, 0.0, np.inf, np.inf
    for rank, estimate in enumerate(estimates):
        # Identical vectors have equal estimates, so a neighbour's duplicates are never cut off.
        may_stop = estimate < neighbour_estimate and rank >= _MIN_ERROR_SAMPLES
        if may_stop and heap[0] - estimate - bias > (min_margin + _STOP_STANDARD_ERRORS) * standard_error:
            break
        index = len(known_docs) + rank
        if index + PREFETCH_DISTANCE < len(docs):
            prefetch_row(matrix, docs[index + PREFETCH_DISTANCE])
        cosines[index] = compute_dot_product(matrix[docs[index]], query)
        error = np.float64(cosines[index] - estimate)
        error_sum, squared_error_sum = error_sum + error, squared_error_sum + error**2
        bias = error_sum / (rank + 1)
        standard_error = np.sqrt(max(squared_error_sum / (rank + 1) - bias**2, 0.0))
        if cosines[index] >= heap[0]:
            heappushpop(heap, cosines[index])
            neighbour_estimate = estimate
    has_margin = heap[0] - estimates[-1] - bias > min_margin * standard_error
    indices = np.flatnonzero((cosines >= heap[0]) & (cosines > -np.inf))
    new_entries = entries[indices[indices >= len(known_docs)] - len(known_docs)]
    indices = indices[np.argsort(docs[indices])]
    return docs[indices], cosines[indices], new_entries, has_margin and estimates[-1] < neighbour_estimate


@njit(cache=True)
def count_entries_in_lists(entries: Int64Array, list_ids: Int64Array, list_offsets: Int64Array) -> int:
    is_selected = np.zeros(len(list_offsets), np.bool_)  # the last element absorbs a list id of -1
    is_selected[list_ids] = True
    return int(is_selected[np.searchsorted(list_offsets, entries, side="right") - 1].sum())
