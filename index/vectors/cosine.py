"""Numba kernels for dot products and sums over the rows of a vector matrix."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...common.gil import acquire_gil, release_gil
from ...common.prefetch import CACHE_LINE_BYTES, prefetch_address
from ..columns import DocIds, Mask, make_readonly, mask_to_docs

Float32Array = NDArray[np.float32]
Neighbours = tuple[DocIds, Float32Array]  # doc ids and their exact cosines

PREFETCH_DISTANCE = 4


def compute_dot_products(matrix: Float32Array, docs: DocIds, query: Float32Array) -> Float32Array:
    """Computes every exact cosine. Unlike in BLAS, a row's rounding does not depend on the neighbouring rows."""
    return _compute_dot_products(
        matrix, make_readonly(np.ascontiguousarray(docs, np.int32)), validate_query(query, matrix)
    )


def select_nearest(matrix: Float32Array, docs: DocIds, query: Float32Array, k: int) -> Neighbours:
    """Return the `k` of `docs` that are nearest to `query` plus ties with the k-th, in the order of `docs`."""
    cosines = compute_dot_products(matrix, docs, query)
    if len(docs) <= k:
        return docs, cosines
    is_top_k = cosines >= np.partition(cosines, -k).item(-k)
    return docs[is_top_k], cosines[is_top_k]


def scan_exactly(matrix: Float32Array, queries: Float32Array, k: int, accept_docs: Mask | None) -> list[Neighbours]:
    """Run `select_nearest` on all of `accept_docs`, for each row of `queries`."""
    docs = mask_to_docs(accept_docs, len(matrix))
    return [select_nearest(matrix, docs, query, k) for query in queries]


def validate_query(query: Float32Array, matrix: Float32Array) -> Float32Array:
    if query.shape[-1:] != matrix.shape[1:]:
        raise ValueError(f"a query of shape {query.shape} does not fit vectors of {matrix.shape[1]} dimensions")
    return make_readonly(np.ascontiguousarray(query, np.float32))


@njit(nogil=True, cache=True, inline="always")
def prefetch_row(matrix: Float32Array, row: int) -> None:
    row_bytes = matrix.shape[1] * matrix.itemsize
    address = np.int64(matrix.ctypes.data) + row * row_bytes
    for offset in range(0, row_bytes, CACHE_LINE_BYTES):
        prefetch_address(address + offset)


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def compute_dot_product(row: Float32Array, query: Float32Array) -> np.float32:
    product = np.float32(0)
    for dimension in range(len(query)):
        product += row[dimension] * query[dimension]
    return product


@njit(cache=True)
def _compute_dot_products(matrix: Float32Array, docs: DocIds, query: Float32Array) -> Float32Array:
    products, thread_state = np.empty(len(docs), np.float32), release_gil(len(docs) * len(query) // 2)
    for index in range(len(docs)):
        if index + PREFETCH_DISTANCE < len(docs):
            prefetch_row(matrix, docs[index + PREFETCH_DISTANCE])
        products[index] = compute_dot_product(matrix[docs[index]], query)
    acquire_gil(thread_state)
    return products


@njit(cache=True)
def fill_dot_products(
    matrix: Float32Array, has_row: Mask, docs: DocIds, doc_base: int, query: Float32Array, products: NDArray[np.float64]
) -> None:
    """Row 0 of `matrix` is document `doc_base`. The other `products` are left unchanged."""
    start, end = np.searchsorted(docs, doc_base), np.searchsorted(docs, doc_base + len(matrix))
    rows = (docs[start:end] - doc_base).astype(np.int32)
    for index, product in enumerate(_compute_dot_products(matrix, rows, query)):
        if has_row[rows[index]]:
            products[start + index] = product


def sum_rows(matrix: Float32Array, docs: DocIds) -> NDArray[np.float64]:
    return sum_rows_by_group(matrix, docs, np.zeros(len(docs), np.int32), 1)[0]


@njit(nogil=True, cache=True)
def sum_rows_by_group(
    matrix: Float32Array, docs: DocIds, group_ids: NDArray[np.int32], group_count: int
) -> NDArray[np.float64]:
    totals = np.zeros((group_count, matrix.shape[1]))
    for index, doc in enumerate(docs):
        row, total = matrix[doc], totals[group_ids[index]]
        for dimension in range(len(total)):
            total[dimension] += row[dimension]
    return totals
