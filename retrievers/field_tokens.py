"""Reads the tokens of given documents from the forward indexes, in the form that kernels take."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..common.prefetch import CACHE_LINE_BYTES, prefetch_address
from ..index.columns import DocIds, Mask, SparseColumn, make_readonly
from ..index.postings.inverted_index import FieldPostings
from ..index.snapshot import Snapshot
from .matches import Indices, iter_segment_docs

# Offsets by row, then the word id, position and `starts_clause` of each token, then the term id of each word.
TokenArrays = tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32], Mask, NDArray[np.int32]]


ROW_NANOSECONDS = 200  # about the time to scan a title
_PREFETCH_DISTANCE = 6  # in rows

_token_arrays: WeakKeyDictionary[FieldPostings, TokenArrays] = WeakKeyDictionary()


def get_token_arrays(postings: FieldPostings) -> TokenArrays:
    if (arrays := _token_arrays.get(postings)) is None:
        forward_index = postings.forward_index
        arrays = _token_arrays[postings] = (
            make_readonly(forward_index.rows.offsets),
            make_readonly(forward_index.rows.values),
            make_readonly(forward_index.positions),
            make_readonly(forward_index.starts_clause),
            make_readonly(postings.word_term_ids),
        )
    return arrays


@njit(nogil=True, cache=True, inline="always")
def prefetch_tokens(tokens: TokenArrays, rows: DocIds, index: int) -> None:
    """Call for each `index` of a scan over `rows`, which would otherwise wait for several cache misses in each row."""
    offsets, word_ids, positions, starts_clause, _ = tokens
    if index + 2 * _PREFETCH_DISTANCE < len(rows):
        prefetch_address(np.int64(offsets.ctypes.data) + 8 * rows[index + 2 * _PREFETCH_DISTANCE])
    if index + _PREFETCH_DISTANCE < len(rows):
        start = offsets[rows[index + _PREFETCH_DISTANCE]]
        prefetch_address(np.int64(starts_clause.ctypes.data) + start)
        for offset in range(4 * start, 4 * start + 3 * CACHE_LINE_BYTES, CACHE_LINE_BYTES):
            prefetch_address(np.int64(word_ids.ctypes.data) + offset)
            prefetch_address(np.int64(positions.ctypes.data) + offset)


def iter_field_rows(snapshot: Snapshot, field: str, docs: DocIds) -> Iterator[tuple[FieldPostings, DocIds, Indices]]:
    """For each segment, yield the postings of `field`, the forward index rows of `docs`, and their indices in `docs`.

    `docs` must be ascending.
    """
    for segment, rows, indices in iter_segment_docs(snapshot, docs):
        if (postings := segment.core.postings.fields.get(field)) is not None:
            if isinstance(words := postings.forward_index.words, SparseColumn):
                rows, has_row = words.find_rows(rows)
                yield postings, rows[has_row], indices.start + has_row.nonzero()[0]
            else:
                yield postings, rows, indices
