"""Encodes a vector as an inverted list, and a product-quantization (PQ) code of its residual from the list's mean."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..columns import DocIds
from .clustering import ClusterIds, ClusterTree, iter_batches, limit_faiss_threads
from .cosine import Float32Array, sum_rows_by_group

BITS_PER_CODE = 4

_LISTS_PER_SQRT_VECTOR = 6
_MIN_MEAN_LIST_SIZE = 48  # FAISS pads each list to a multiple of 32 codes
_TRAINING_ROWS = 4096
_PQ_ITERATIONS = 10
_RETAINED_VARIANCE = 0.95
_PADDED_WIDTH = 128  # up to this width, vectors are zero-padded so that each component gets its own code
_DIMENSIONS_PER_CODE = 2
_ENCODING_BATCH_SIZE = 2048


class Entries(NamedTuple):
    """The contents of the inverted lists, as parallel arrays."""

    docs: DocIds
    list_ids: ClusterIds
    codes: NDArray[np.uint8]
    residual_norms: Float32Array  # squared, as is the next
    error_norms: Float32Array  # of the part of the residual that the code loses

    @classmethod
    def concatenate(cls, parts: list[Entries]) -> Entries:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take_indices(self, indices: NDArray[np.intp]) -> Entries:
        return self._make(array.take(indices, axis=0) for array in self)


class Int8Matrix(NamedTuple):
    """A matrix that every query reads, so it is stored in 8 bits with a scale for each row."""

    rows: NDArray[np.int8]
    scales: Float32Array

    @classmethod
    def from_floats(cls, matrix: NDArray[np.floating]) -> Int8Matrix:
        scales = np.abs(matrix).max(axis=1).clip(1e-12) / np.iinfo(np.int8).max
        return cls(np.rint(matrix / scales[:, None]).astype(np.int8), scales.astype(np.float32))

    def to_floats(self) -> Float32Array:
        return self.rows * self.scales[:, None]


class Quantizer(NamedTuple):
    """The trained part of an index. It can encode vectors that it was not trained on."""

    parents: Float32Array  # see `ClusterTree`
    child_offsets: NDArray[np.int64]
    means: Int8Matrix  # a row for each list
    axes: Int8Matrix  # the principal axes of the residuals
    axis_variances: Float32Array  # as fractions of the total
    codebooks: Float32Array

    @classmethod
    def train_and_encode(cls, matrix: Float32Array, docs: DocIds) -> tuple[Quantizer, Entries]:
        list_count = int(min(_LISTS_PER_SQRT_VECTOR * len(docs) ** 0.5, len(docs) / _MIN_MEAN_LIST_SIZE))
        tree = ClusterTree.train_centroids(matrix, docs, list_count)
        list_ids = tree.assign_clusters(matrix, docs)
        means = _compute_list_means(matrix, docs, list_ids, tree.centroids)
        sample = np.random.default_rng(0).choice(len(docs), min(len(docs), _TRAINING_ROWS), replace=False)
        residuals = matrix[docs[sample]] - means.to_floats()[list_ids[sample]]
        axes, variances = _compute_principal_axes(residuals)
        # The longest residuals decide most estimates' errors, so the codebooks are fitted to them.
        long_residuals = residuals[np.vecdot(residuals, residuals).argsort()[len(residuals) // 2 :]]
        codebooks = _train_codebooks(np.matmul(long_residuals, axes.to_floats().T))
        quantizer = cls(tree.parents, tree.child_offsets, means, axes, variances, codebooks)
        return quantizer, quantizer._encode_residuals(matrix, docs, list_ids)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        means = {"means": self.means.rows, "mean_scales": self.means.scales}
        return self._asdict() | means | {"axes": self.axes.rows, "axis_scales": self.axes.scales}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Quantizer:
        means = Int8Matrix(arrays["means"], arrays["mean_scales"])
        axes = Int8Matrix(arrays["axes"], arrays["axis_scales"])
        return cls(
            arrays["parents"], arrays["child_offsets"], means, axes, arrays["axis_variances"], arrays["codebooks"]
        )

    def encode_vectors(self, matrix: Float32Array, docs: DocIds) -> Entries:
        centroids = self.means.rows.astype(np.float32)
        centroids /= np.linalg.norm(centroids, axis=1, keepdims=True).clip(1)
        tree = ClusterTree(self.parents, self.child_offsets, centroids)
        return self._encode_residuals(matrix, docs, tree.assign_clusters(matrix, docs))

    def create_product_quantizer(self) -> Any:
        import faiss

        product_quantizer = _create_product_quantizer(len(self.axis_variances))
        faiss.copy_array_to_vector(self.codebooks, product_quantizer.centroids)
        return product_quantizer

    def _encode_residuals(self, matrix: Float32Array, docs: DocIds, list_ids: ClusterIds) -> Entries:
        product_quantizer, parts = self.create_product_quantizer(), []
        means, axes = self.means.to_floats(), self.axes.to_floats()
        with limit_faiss_threads():
            for rows in iter_batches(np.arange(len(docs)), _ENCODING_BATCH_SIZE):
                batch_docs, batch_list_ids = docs[rows], list_ids[rows]
                residuals = matrix[batch_docs]
                residuals -= means[batch_list_ids]
                projected = residuals @ axes.T
                codes = product_quantizer.compute_codes(projected)
                decoded, norms = product_quantizer.decode(codes), np.vecdot(residuals, residuals)
                errors = norms - np.vecdot(decoded, 2 * projected - decoded)
                parts.append(Entries(batch_docs, batch_list_ids, codes, norms, errors))
        return Entries.concatenate(parts)


def _compute_list_means(
    matrix: Float32Array, docs: DocIds, list_ids: ClusterIds, centroids: Float32Array
) -> Int8Matrix:
    """An empty list keeps its centroid."""
    sizes = np.bincount(list_ids, minlength=len(centroids))[:, None]
    means = np.where(sizes, sum_rows_by_group(matrix, docs, list_ids, len(centroids)) / sizes.clip(1), centroids)
    return Int8Matrix.from_floats(means)


def _compute_principal_axes(residuals: Float32Array) -> tuple[Int8Matrix, Float32Array]:
    """Return the PCA axes that span most of the variance, and the fraction of it along each.

    Each code pairs a large axis with a small one.
    """
    variances, axes = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
    variances, axes = variances[::-1].clip(0) / max(variances.sum(), 1e-30), axes.T[::-1]
    retained_count = 1 + int(np.count_nonzero(np.cumsum(variances)[:-1] < _RETAINED_VARIANCE))
    width = -(-max(retained_count, min(2 * len(axes), _PADDED_WIDTH)) // 16) * 16
    order = np.column_stack([np.arange(width // 2), np.arange(width - 1, width // 2 - 1, -1)]).ravel()
    padded_axes, padded_variances = np.pad(axes, ((0, width), (0, 0))), np.pad(variances, (0, width))
    return Int8Matrix.from_floats(padded_axes[order]), padded_variances[order].astype(np.float32)


def _create_product_quantizer(width: int) -> Any:
    import faiss

    return faiss.ProductQuantizer(width, width // _DIMENSIONS_PER_CODE, BITS_PER_CODE)


def _train_codebooks(projected: Float32Array) -> Float32Array:
    import faiss

    product_quantizer = _create_product_quantizer(projected.shape[1])
    product_quantizer.cp.niter = _PQ_ITERATIONS
    with limit_faiss_threads():
        product_quantizer.train(projected)
    return faiss.vector_to_array(product_quantizer.centroids)
