"""The documents that a query matches in one snapshot, with their scores."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..common.gil import acquire_gil, release_gil
from ..index.columns import DocIds, Mask, Ordinals
from ..index.segments import Segment
from ..index.snapshot import ORDINAL_BLOCK_SIZE, Snapshot

Scores = NDArray[np.float64]
Indices = NDArray[np.intp] | slice  # indexes into an array of matches

MAX_SCORE = float(np.finfo(np.float32).max)
_BLOCK_SIZE = 128
_MIN_SAMPLED_K, _MAX_SAMPLE_SIZE = 32, 32_768


class Matches(NamedTuple):
    docs: DocIds  # ascending
    scores: Scores

    @classmethod
    def concatenate(cls, parts: Sequence[Matches]) -> Matches:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(NO_MATCHES, *parts, strict=True)))

    def take_indices(self, indices: Indices | Mask) -> Matches:
        if not isinstance(indices, slice) and indices.dtype.kind == "b":
            indices = indices.nonzero()[0]  # boolean indexing mispredicts a branch at each change in the mask
        return Matches(self.docs[indices], self.scores[indices])

    def get_scores(self, docs: DocIds) -> Scores:
        """Return the scores of the ascending `docs`; NaN for those that do not match."""
        return _look_up_scores(self.docs, self.scores, docs)

    def select_top_k(self, k: int, snapshot: Snapshot) -> NDArray[np.intp]:
        """Return the indices of the `k` highest scores, best first. Ties are broken by ordinal."""
        return _select_top_k(self.docs, self.scores, snapshot.ordinals, snapshot.block_min_ordinals, k)


NO_MATCHES = Matches(np.empty(0, np.int32), np.empty(0, np.float64))


def iter_segment_docs(snapshot: Snapshot, docs: DocIds) -> Iterator[tuple[Segment, DocIds, slice]]:
    """Yield each segment that has any of the ascending `docs`, their ids within it, and their slice of `docs`."""
    bounds = [0, len(docs)]
    if len(snapshot.segments) > 1:
        bounds = docs.searchsorted(np.array([*snapshot.doc_bases, snapshot.max_doc], np.int32)).tolist()
    for doc_base, segment, start, end in zip(snapshot.doc_bases, snapshot.segments, bounds, bounds[1:], strict=False):
        if start < end:
            yield segment, docs[start:end] - doc_base if doc_base else docs[:end], slice(start, end)


def docs_to_mask(docs: DocIds | NDArray[np.intp], max_doc: int) -> Mask:
    mask = np.zeros(max_doc, np.bool_)
    mask[docs] = True
    return mask


def intersect_masks(first: Mask | None, second: Mask) -> Mask:
    """A mask of None selects every document."""
    return second if first is None else first & second


def round_scores(scores: Scores) -> Scores:
    rounded = scores.copy()
    round_scores_in_place(rounded)
    return rounded


@njit(cache=True)
def round_scores_in_place(scores: Scores) -> None:
    """Round to float32, as Elasticsearch does. Ranking by the reported score keeps ties and cursors consistent."""
    thread_state = release_gil(len(scores))
    for index in range(len(scores)):
        scores[index] = np.float32(min(scores[index], MAX_SCORE))
    acquire_gil(thread_state)


@njit(cache=True)
def _look_up_scores(docs: DocIds, scores: Scores, requested_docs: DocIds) -> Scores:
    result = np.full(len(requested_docs), np.nan)
    cursor, thread_state = 0, release_gil(30 * len(requested_docs))
    for index, doc in enumerate(requested_docs):
        # Galloping search is efficient whether the requested documents are sparse or dense.
        step = 1
        while step:
            if cursor + step < len(docs) and docs[cursor + step] <= doc:
                cursor += step
                step *= 2
            else:
                step //= 2
        if cursor < len(docs) and docs[cursor] == doc:
            result[index] = scores[cursor]
    acquire_gil(thread_state)
    return result


@njit(cache=True)
def _select_top_k(
    docs: DocIds, scores: Scores, ordinals: Ordinals, block_min_ordinals: Ordinals, k: int
) -> NDArray[np.intp]:
    k = min(k, len(docs))
    heap, candidates = np.empty(k, np.intp), np.empty(_BLOCK_SIZE, np.uint64)  # a min-heap of match indices
    if not k:
        return heap
    score_bound, scan_start = _bound_kth_score(scores, k), 0
    thread_state = release_gil(len(docs) + 200 * k)
    for slot in range(k):
        while scores[scan_start] < score_bound:
            scan_start += 1
        heap[slot], scan_start = scan_start, scan_start + 1

    def is_worse(first: int, second: int) -> Any:
        if scores[first] != scores[second]:
            return scores[first] < scores[second]
        return ordinals[docs[first]] > ordinals[docs[second]]

    def has_lower_ordinal(first: int, last: int, ordinal: Any) -> bool:
        for ordinal_block in range(docs[first] // ORDINAL_BLOCK_SIZE, docs[last] // ORDINAL_BLOCK_SIZE + 1):
            if block_min_ordinals[ordinal_block] < ordinal:
                return True
        return False

    def sift_down(match_index: Any, parent: int, size: int) -> None:
        while 2 * parent + 1 < size:
            child = 2 * parent + 1
            if child + 1 < size and is_worse(heap[child + 1], heap[child]):
                child += 1
            if not is_worse(heap[child], match_index):
                break
            heap[parent] = heap[child]
            parent = child
        heap[parent] = match_index

    for parent in range(k // 2 - 1, -1, -1):
        sift_down(heap[parent], parent, k)
    min_score, min_score_ordinal = scores[heap[0]], ordinals[docs[heap[0]]]
    for start in range(scan_start, len(docs), _BLOCK_SIZE):
        # Most blocks have no competitive score, which this vectorized loop detects.
        block_scores, greater_count, competitive_count, candidate_count = scores[start : start + _BLOCK_SIZE], 0, 0, 0
        for index in range(len(block_scores)):
            greater_count += block_scores[index] > min_score
            competitive_count += block_scores[index] >= min_score
        if not (
            greater_count
            or (competitive_count and has_lower_ordinal(start, start + len(block_scores) - 1, min_score_ordinal))
        ):
            continue
        for index in range(len(block_scores)):
            candidates[np.uint64(candidate_count)] = start + index
            candidate_count += block_scores[index] >= min_score
        for index in range(candidate_count):
            match_index = candidates[index]
            if scores[match_index] > min_score or (
                scores[match_index] == min_score and ordinals[np.uint32(docs[match_index])] < min_score_ordinal
            ):
                sift_down(np.intp(match_index), 0, k)
                min_score, min_score_ordinal = scores[heap[0]], ordinals[docs[heap[0]]]
    for size in range(k - 1, 0, -1):
        last = heap[size]
        heap[size] = heap[0]
        sift_down(last, 0, size)
    acquire_gil(thread_state)
    return heap


@njit(cache=True)
def _bound_kth_score(scores: Scores, k: int) -> float:
    """Return a score that at least `k` reach. A heap that starts from these needs few of its costly replacements."""
    group_count = 2 * k
    sample_size = min(len(scores), _MAX_SAMPLE_SIZE) // group_count * group_count
    if k < _MIN_SAMPLED_K or sample_size < 2 * group_count:
        return -np.inf
    maxima = np.full(group_count, -np.inf)
    for start in range(0, sample_size, group_count):
        row = scores[start : start + group_count]
        for group in range(group_count):
            maxima[group] = row[group] if row[group] > maxima[group] else maxima[group]
    return np.partition(maxima, k)[k]
