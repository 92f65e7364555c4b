"""Searches inverted lists: from the most promising list, until further lists stop yielding neighbours."""

from functools import lru_cache
from itertools import pairwise
from math import log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..columns import DocIds, Mask, make_readonly
from .clustering import limit_faiss_threads
from .cosine import Float32Array, Neighbours, compute_dot_products
from .probing import (
    Int64Array,
    count_entries_in_lists,
    rank_lists,
    rescore_candidates,
    select_filtered_lists,
    select_lists,
)
from .quantizer import BITS_PER_CODE, Entries, Quantizer

# The scan doubles while its second half holds more than this fraction of the k neighbours.
_MAX_TAIL_RATIO = 0.05
_CANDIDATES_PER_NEIGHBOUR = 4
# The candidates triple until the last one's estimate is this many standard errors below the k-th cosine.
_MIN_MARGIN = 2.0
_MARGIN_PER_EFFORT_DOUBLING = 0.5
_MAX_RESIDUAL_SCALE = 1.5
_FAISS_SINGLE_QUERY_RESERVOIR = 11  # unlike the default `implem`, it scans lists in the given order

_NO_NEIGHBOURS: Neighbours = np.empty(0, np.int32), np.empty(0, np.float32)


class InvertedLists(NamedTuple):
    """An index in the form that a search reads."""

    ranking_arrays: tuple[NDArray[np.int8], Float32Array, Float32Array, Float32Array]  # see `rank_lists`
    offsets: Int64Array
    entry_docs: DocIds
    outlier_docs: DocIds  # in no list, and always rescored
    faiss_index: Any  # its ids are indices of `entry_docs`

    @classmethod
    def from_entries(cls, quantizer: Quantizer, entries: Entries, offsets: Int64Array) -> InvertedLists:
        """List i is `entries[offsets[i] : offsets[i + 1]]`, and the outliers follow the last list."""
        list_sizes, end = np.diff(offsets), offsets.item(-1)
        residual_sums = np.bincount(entries.list_ids[:end], entries.residual_norms[:end], len(list_sizes))
        ranking_arrays = (
            np.concatenate([quantizer.axes.rows, quantizer.means.rows]),
            np.concatenate([quantizer.axes.scales, quantizer.means.scales]),
            make_readonly(quantizer.axis_variances),
            np.sqrt(residual_sums / list_sizes.clip(1)).astype(np.float32),
        )
        # A code shrinks its residual, so neighbours far from their list's mean would rank too low.
        lost_ratio = float(entries.error_norms[:end].sum(dtype=np.float64) / max(residual_sums.sum(), 1e-30))
        residual_scale = 1 / max(1 - lost_ratio, 1 / _MAX_RESIDUAL_SCALE)
        scaled_quantizer = quantizer._replace(codebooks=quantizer.codebooks * np.float32(residual_scale))
        faiss_index = _build_faiss_index(scaled_quantizer, entries.codes, offsets)
        return cls(ranking_arrays, make_readonly(offsets), make_readonly(entries.docs), entries.docs[end:], faiss_index)


class ListScan:
    """Finds the `k` nearest of `accept_docs`, for the queries of one batch.

    Only accepted entries count towards a scan, so a selective filter, or one far from the query, reads more lists.
    Each query has its own FAISS calls, since FAISS's batches break ties in an order that depends on the other queries.
    """

    def __init__(
        self, lists: InvertedLists, matrix: Float32Array, k: int, accept_docs: Mask | None, effort: float
    ) -> None:
        import faiss

        self._lists, self._matrix, self._k = lists, matrix, k
        effort = max(effort, 1)
        self._max_tail_count = _MAX_TAIL_RATIO * k / effort
        self._min_margin = _MIN_MARGIN + _MARGIN_PER_EFFORT_DOUBLING * log2(effort)
        self._first_candidate_count = int(_CANDIDATES_PER_NEIGHBOUR * k * effort**0.5)
        self._get_pointer, self._filter_parameters = faiss.swig_ptr, None
        self._outlier_docs, self._filter = lists.outlier_docs, None
        if accept_docs is not None:
            bitmap = np.zeros(len(lists.entry_docs) // 8 + 1, np.uint8)
            self._filter = lists.entry_docs, make_readonly(np.ascontiguousarray(accept_docs)), bitmap
            self._outlier_docs = self._outlier_docs[accept_docs[self._outlier_docs]]
            self._filter_parameters = faiss.SearchParametersIVF()
            self._filter_parameters.sel_after_distance = True
            self._filter_parameters.sel = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))

    def find_neighbours(self, query: Float32Array, entry_count: int, min_cosine: float) -> Neighbours | None:
        """The first round scans `entry_count` entries. Return None if the codes cannot rank the vectors."""
        lists, neighbours, scanned_count = self._lists, _NO_NEIGHBOURS, 0
        projected, list_ids, mean_cosines = rank_lists(query, *lists.ranking_arrays)
        if len(self._outlier_docs):
            neighbours = self._outlier_docs.copy(), compute_dot_products(self._matrix, self._outlier_docs, query)
        while len(list_ids):
            counts = (
                select_lists(list_ids, lists.offsets, entry_count)
                if self._filter is None
                else select_filtered_lists(list_ids, lists.offsets, entry_count, *self._filter)
            )
            round_list_ids, entry_count = list_ids[: len(counts)], counts.item(-1)
            if not entry_count:
                break
            candidate_count = self._k if scanned_count else self._first_candidate_count
            while True:
                candidate_count = min(candidate_count, entry_count)
                candidates = self._scan_lists(projected, round_list_ids, mean_cosines, candidate_count)
                if candidates[0].item(-1) < 0:  # FAISS omits entries with the lowest possible estimate
                    return None
                docs, cosines, new_entries, has_margin = rescore_candidates(
                    self._matrix,
                    query,
                    self._k,
                    min_cosine,
                    self._min_margin,
                    neighbours,
                    lists.entry_docs,
                    *candidates,
                )
                if has_margin or candidate_count == entry_count:
                    break
                candidate_count *= 3
            neighbours = docs, cosines
            # Neighbour density falls with a list's rank, so the second half of the scan predicts what lies beyond it.
            tail_list_ids = round_list_ids[counts.searchsorted((entry_count - scanned_count) // 2, "right") :]
            if count_entries_in_lists(new_entries, tail_list_ids, lists.offsets) <= self._max_tail_count:
                break
            entry_count = scanned_count = scanned_count + entry_count
            list_ids, mean_cosines = list_ids[len(counts) :], mean_cosines[len(counts) :]
        return neighbours

    def _scan_lists(
        self, projected: Float32Array, list_ids: Int64Array, mean_cosines: Float32Array, candidate_count: int
    ) -> tuple[Int64Array, Float32Array]:
        """Return the entries with the highest estimated cosines and those estimates, in descending order."""
        entries, estimates = np.empty(candidate_count, np.int64), np.empty(candidate_count, np.float32)
        if (parameters := self._filter_parameters) is None:
            parameters = _get_unfiltered_parameters(len(list_ids))
        else:
            parameters.nprobe = len(list_ids)
        pointers = map(self._get_pointer, (list_ids, mean_cosines, estimates, entries))
        self._lists.faiss_index.search_preassigned_c(
            1, self._get_pointer(projected), candidate_count, *pointers, False, parameters
        )
        return entries, estimates


@lru_cache(4096)
def _get_unfiltered_parameters(list_count: int) -> Any:
    """FAISS only reads them, and creating them takes a tenth as long as a scan."""
    import faiss

    parameters = faiss.SearchParametersIVF()
    parameters.nprobe = list_count
    return parameters


def _build_faiss_index(quantizer: Quantizer, codes: NDArray[np.uint8], list_offsets: Int64Array) -> Any:
    """Lists are chosen by `rank_lists`, so the coarse quantizer stays empty."""
    import faiss

    product_quantizer, entry_ids = quantizer.create_product_quantizer(), np.arange(len(codes))
    width, list_count = product_quantizer.d, len(list_offsets) - 1
    coarse_quantizer = faiss.IndexFlatIP(width)
    unpacked: Any = faiss.IndexIVFPQ(
        coarse_quantizer, width, list_count, product_quantizer.M, BITS_PER_CODE, faiss.METRIC_INNER_PRODUCT
    )
    unpacked.pq, unpacked.is_trained, unpacked.ntotal = product_quantizer, True, list_offsets.item(-1)
    inverted_lists, offsets = unpacked.invlists, list_offsets.tolist()
    for list_id, (start, end) in enumerate(pairwise(offsets)):
        if start < end:
            pointers = faiss.swig_ptr(entry_ids[start:end]), faiss.swig_ptr(codes[start:end])
            inverted_lists.add_entries(list_id, end - start, *pointers)
    with limit_faiss_threads():
        index: Any = faiss.IndexIVFPQFastScan(unpacked)
    index.orig_invlists, index.referenced_objects = None, [coarse_quantizer]  # `unpacked` is freed on return
    index.implem = _FAISS_SINGLE_QUERY_RESERVOIR
    return index
