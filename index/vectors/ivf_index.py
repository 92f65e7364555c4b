"""An inverted-file (IVF) index, whose PQ codes FAISS scans with SIMD. A search reads a shrinking fraction of them."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ..columns import DocIds, Mask
from .cosine import Float32Array, Neighbours, scan_exactly, select_nearest, validate_query
from .list_scan import InvertedLists, ListScan
from .probing import Int64Array
from .quantizer import Entries, Quantizer

# A merge trains a new quantizer once the old one was trained on less than this fraction of the vectors.
_MIN_TRAINED_RATIO = 2 / 3
_OUTLIER_ERROR_RATIO = 8  # relative to the mean
_MAX_OUTLIERS_PER_SQRT_ENTRY = 2

# Fewer neighbours than this are too small a sample to estimate the recall of a scan.
_MIN_SAMPLE_K = 100
# The first round scans this many accepted entries, times the square root of k times the accepted documents.
_ENTRIES_PER_SQRT = 4.0
# A filter leaves more distant neighbours, which are harder to find, so the effort grows with its selectivity.
_FILTER_EFFORT_EXPONENT = 0.2
_ENTRIES_PER_COSINE = 16  # one exact cosine costs about as much as scanning this many entries
_FIXED_COSINES_PER_NEIGHBOUR = 12  # the rest of a scan's cost


class IvfIndex:
    """Partitions the vectors into lists by k-means. See `Quantizer` for the codes, and `ListScan` for a search."""

    TYPE: ClassVar[str] = "ivf_pq_fast_scan"

    def __init__(self, quantizer: Quantizer, entries: Entries, list_offsets: Int64Array, trained_ratio: float) -> None:
        """`trained_ratio` is the fraction of the vectors that `quantizer` was trained on."""
        self._quantizer, self._entries, self._trained_ratio = quantizer, entries, trained_ratio
        self._lists = InvertedLists.from_entries(quantizer, entries, list_offsets)

    @classmethod
    def from_matrix(cls, matrix: Float32Array, docs: DocIds) -> IvfIndex:
        return cls._from_unsorted_entries(*Quantizer.train_and_encode(matrix, docs), trained_ratio=1.0)

    @classmethod
    def _from_unsorted_entries(cls, quantizer: Quantizer, entries: Entries, trained_ratio: float) -> IvfIndex:
        list_count, sort_keys = len(quantizer.means.rows), entries.list_ids.copy()
        sort_keys[_find_outliers(entries.error_norms)] = list_count
        order = np.argsort(sort_keys, kind="stable")
        list_offsets = sort_keys[order].searchsorted(np.arange(list_count + 1))
        return cls(quantizer, entries.take_indices(order), list_offsets, trained_ratio)

    def merge_vectors(self, matrix: Float32Array, docs: DocIds, doc_map: DocIds) -> IvfIndex:
        """Index `docs` of `matrix`, reusing this index's quantizer and codes unless too many vectors are new.

        `doc_map` maps this index's doc ids to rows of `matrix`, and deleted ones to -1.
        """
        entries = self._entries._replace(docs=doc_map[self._entries.docs])
        entries = entries.take_indices(np.flatnonzero(entries.docs >= 0))
        new_docs = docs[np.isin(docs, doc_map, invert=True, kind="table")]
        trained_ratio = self._trained_ratio * (1 - len(new_docs) / len(docs))
        if trained_ratio < _MIN_TRAINED_RATIO:
            return self.from_matrix(matrix, docs)
        entries = Entries.concatenate([entries, self._quantizer.encode_vectors(matrix, new_docs)])
        return self._from_unsorted_entries(self._quantizer, entries, trained_ratio)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"list_offsets": self._lists.offsets, "trained_ratio": np.array([self._trained_ratio])}
        return self._quantizer.to_arrays() | self._entries._asdict() | arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> IvfIndex:
        entries = Entries(*(arrays[name] for name in Entries._fields))
        return cls(Quantizer.from_arrays(arrays), entries, arrays["list_offsets"], arrays["trained_ratio"].item())

    def search(
        self,
        matrix: Float32Array,
        queries: Float32Array,
        k: int,
        accept_docs: Mask | None,
        effort: float,
        min_cosines: list[float],
    ) -> list[Neighbours]:
        queries = validate_query(queries, matrix)
        accepted_count = len(matrix) if accept_docs is None else int(np.count_nonzero(accept_docs))
        sample_k, rows_per_accepted = max(k, _MIN_SAMPLE_K), len(matrix) / max(accepted_count, 1)
        filter_effort = rows_per_accepted**_FILTER_EFFORT_EXPONENT
        # Most of a higher `effort` goes into later rounds, which only a query with distant neighbours needs.
        first_round_effort = filter_effort * min(effort, effort**0.5)
        entry_count = int(first_round_effort * _ENTRIES_PER_SQRT * (sample_k * accepted_count) ** 0.5)
        entry_count = min(entry_count, accepted_count)
        scan_cost = entry_count * rows_per_accepted / _ENTRIES_PER_COSINE
        if scan_cost + _FIXED_COSINES_PER_NEIGHBOUR * sample_k >= accepted_count:
            return scan_exactly(matrix, queries, k, accept_docs)
        scan, results = ListScan(self._lists, matrix, sample_k, accept_docs, filter_effort * effort), []
        for query, min_cosine in zip(queries, min_cosines, strict=True):
            neighbours = scan.find_neighbours(query, entry_count, min_cosine if k == sample_k else -np.inf)
            if neighbours is None:
                [neighbours] = scan_exactly(matrix, query[None], k, accept_docs)
            results.append(neighbours if k == sample_k else select_nearest(matrix, neighbours[0], query, k))
        return results


def _find_outliers(error_norms: Float32Array) -> NDArray[np.intp]:
    """Return the entries whose codes are so inaccurate that they are always rescored."""
    outliers = np.flatnonzero(error_norms > _OUTLIER_ERROR_RATIO * error_norms.mean())
    return outliers[np.argsort(-error_norms[outliers])[: int(_MAX_OUTLIERS_PER_SQRT_ENTRY * len(error_norms) ** 0.5)]]
