"""The vectors of one segment, and k-nearest-neighbour search over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from ..columns import DocIds, Mask, make_readonly, mask_to_docs
from .cosine import Float32Array, Neighbours, fill_dot_products, scan_exactly, sum_rows, validate_query
from .ivf_index import IvfIndex

MAX_EXACT_SEARCH_VECTORS = 10_000


class UnknownIndexTypeError(Exception):
    """The arrays were written by a release with another `VectorIndex`."""


class VectorIndex(Protocol):
    """A nearest-neighbour index over the rows of one segment's matrix. Immutable and thread-safe."""

    TYPE: ClassVar[str]  # stored in the segment file

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> VectorIndex: ...

    def to_arrays(self) -> dict[str, NDArray[Any]]: ...

    def search(
        self,
        matrix: Float32Array,
        queries: Float32Array,
        k: int,
        accept_docs: Mask | None,
        effort: float,
        min_cosines: list[float],
    ) -> list[Neighbours]:
        """For each row of `queries`, return the `k` nearest of `accept_docs` plus ties with the k-th, by doc id.

        An implementation may miss neighbours, but its cosines are exact and no result depends on the other queries.
        `effort` scales the work that it spends to avoid misses. It may omit documents below a query's `min_cosines`.
        """
        ...


class ExactScanIndex:
    """Computes the cosine of every accepted document."""

    TYPE: ClassVar[str] = "exact"

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> ExactScanIndex:
        return cls()

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {}

    def search(
        self,
        matrix: Float32Array,
        queries: Float32Array,
        k: int,
        accept_docs: Mask | None,
        effort: float,
        min_cosines: list[float],
    ) -> list[Neighbours]:
        return scan_exactly(matrix, queries, k, accept_docs)


_INDEX_TYPES: dict[str, type[VectorIndex]] = {index_type.TYPE: index_type for index_type in (ExactScanIndex, IvfIndex)}


@dataclass(frozen=True, eq=False)
class SegmentVectors:
    """Row d of `matrix` is document d's unit vector, or all zeros if it has none. Immutable."""

    matrix: Float32Array
    has_vector: Mask
    _sum: NDArray[np.float64]
    _index: VectorIndex

    @classmethod
    def from_matrix(cls, matrix: Float32Array) -> SegmentVectors:
        return cls._index_matrix(matrix, IvfIndex.from_matrix)

    @classmethod
    def merge_segments(cls, parts: Sequence[tuple[SegmentVectors | None, DocIds]]) -> SegmentVectors | None:
        """Concatenate the given documents of each part. The index of the largest part is extended, if it has one."""
        dimensions = [vectors.matrix.shape[1] for vectors, _ in parts if vectors]
        if not dimensions:
            return None
        matrix = np.zeros((sum(len(docs) for _, docs in parts), dimensions[0]), np.float32)
        start, max_reused_count, build_index = 0, 0, IvfIndex.from_matrix
        for vectors, docs in parts:
            if vectors:
                # With mode="raise", NumPy would buffer a second copy of the rows.
                vectors.matrix.take(docs, axis=0, out=matrix[start : start + len(docs)], mode="clip")
                if isinstance(vectors._index, IvfIndex) and len(docs) > max_reused_count:
                    doc_map = np.full(len(vectors.matrix), -1, np.int32)
                    doc_map[docs] = np.arange(start, start + len(docs))
                    max_reused_count, build_index = len(docs), partial(vectors._index.merge_vectors, doc_map=doc_map)
            start += len(docs)
        return cls._index_matrix(matrix, build_index)

    @classmethod
    def _index_matrix(
        cls, matrix: Float32Array, build_index: Callable[[Float32Array, DocIds], VectorIndex]
    ) -> SegmentVectors:
        matrix = make_readonly(np.ascontiguousarray(matrix, np.float32))
        has_vector = make_readonly(np.asarray(matrix.any(axis=1)))
        docs = mask_to_docs(has_vector, len(matrix))
        index = build_index(matrix, docs) if len(docs) > MAX_EXACT_SEARCH_VECTORS else ExactScanIndex()
        return cls(matrix, has_vector, sum_rows(matrix, docs), index)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        index_arrays = self._index.to_arrays() | {"index_type": np.frombuffer(self._index.TYPE.encode(), np.uint8)}
        return {"matrix": self.matrix, "present": self.has_vector, "sum": self._sum} | index_arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> SegmentVectors:
        type_name = arrays["index_type"].tobytes().decode()
        if type_name not in _INDEX_TYPES:
            raise UnknownIndexTypeError(f"has a vector index of the unknown type [{type_name}]")
        index = _INDEX_TYPES[type_name].from_arrays(arrays)
        return cls(make_readonly(arrays["matrix"]), arrays["present"], arrays["sum"], index)

    def fill_cosines(self, query: Float32Array, docs: DocIds, doc_base: int, cosines: NDArray[np.float64]) -> None:
        """Write the `cosines` of the ascending `docs` with a vector in this segment, which starts at `doc_base`."""
        fill_dot_products(self.matrix, self.has_vector, docs, doc_base, validate_query(query, self.matrix), cosines)

    def select_docs(self, mask: Mask) -> SegmentVectors:
        """Return a view in which only the documents of `mask` have a vector. It shares the matrix and the index."""
        has_vector = self.has_vector & mask
        vector_sum = sum_rows(self.matrix, mask_to_docs(has_vector, len(mask)))
        return SegmentVectors(self.matrix, has_vector, vector_sum, self._index)

    def sum_live_vectors(self, live: Mask | None) -> tuple[NDArray[np.float64], int]:
        """Return the sum and the count of the live vectors."""
        if live is None:
            return make_readonly(self._sum), self._vector_count
        deleted_docs = mask_to_docs(self.has_vector & ~live, len(live))
        return self._sum - sum_rows(self.matrix, deleted_docs), self._vector_count - len(deleted_docs)

    def search_nearest(
        self,
        queries: Float32Array,
        k: int,
        accept_docs: Mask | None = None,
        *,
        exact: bool = False,
        effort: float = 1.0,
        min_cosines: list[float] | None = None,
    ) -> list[Neighbours]:
        """Run `VectorIndex.search` on those of `accept_docs` that have a vector. `exact` bypasses the index."""
        if self._vector_count < len(self.matrix):
            accept_docs = self.has_vector if accept_docs is None else accept_docs & self.has_vector
        index = ExactScanIndex() if exact else self._index
        return index.search(self.matrix, queries, k, accept_docs, effort, min_cosines or [-np.inf] * len(queries))

    @cached_property
    def _vector_count(self) -> int:
        return int(np.count_nonzero(self.has_vector))
