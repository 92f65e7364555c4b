"""Two-level spherical k-means, which compares a vector with only a small fraction of the centroids."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..columns import DocIds
from .cosine import Float32Array

ClusterIds = NDArray[np.int32]

_KMEANS_ITERATIONS = 6
_TRAINING_ROWS_PER_PARENT = 128
_TRAINING_ROWS_PER_CLUSTER = 64
_PARENTS_PER_BEAM_SLOT = 8  # a vector is compared with the children of one in this many parents
_MIN_BEAM_WIDTH = 3
_BATCH_SIZE = 8192


class ClusterTree(NamedTuple):
    """The children of parent p are `centroids[child_offsets[p] : child_offsets[p + 1]]`. Rows are unit vectors."""

    parents: Float32Array
    child_offsets: NDArray[np.int64]
    centroids: Float32Array

    @classmethod
    def train_centroids(cls, matrix: Float32Array, docs: DocIds, cluster_count: int) -> ClusterTree:
        """The tree has about `cluster_count` centroids."""
        parent_count = round(cluster_count**0.5)
        parents = _run_kmeans(matrix[_sample_docs(docs, parent_count * _TRAINING_ROWS_PER_PARENT)], parent_count)
        docs = _sample_docs(docs, cluster_count * _TRAINING_ROWS_PER_CLUSTER)
        parent_ids = np.concatenate([(matrix[batch] @ parents.T).argmax(axis=1) for batch in iter_batches(docs)])
        used_parent_ids = np.unique(parent_ids)
        children = [
            _run_kmeans(matrix[members], max(1, round(cluster_count * len(members) / len(docs))))
            for members in (docs[parent_ids == parent_id] for parent_id in used_parent_ids)
        ]
        return cls(parents[used_parent_ids], np.cumsum([0, *map(len, children)]), np.concatenate(children))

    def assign_clusters(self, matrix: Float32Array, docs: DocIds) -> ClusterIds:
        """Return the nearest cluster of each document, among the children of its nearest parents."""
        return np.concatenate([self._assign_batch(matrix[batch]) for batch in iter_batches(docs)])

    def _assign_batch(self, vectors: Float32Array) -> ClusterIds:
        beam_width = min(max(_MIN_BEAM_WIDTH, len(self.parents) // _PARENTS_PER_BEAM_SLOT), len(self.parents))
        beams = np.argpartition(vectors @ self.parents.T, -beam_width)[:, -beam_width:]
        cluster_ids, cosines = np.empty(beams.shape, np.int32), np.empty(beams.shape, np.float32)
        for parent_id, (start, end) in enumerate(pairwise(self.child_offsets)):
            rows, columns = np.divmod(np.flatnonzero(beams == parent_id), beam_width)
            child_cosines = vectors[rows] @ self.centroids[start:end].T
            nearest = child_cosines.argmax(axis=1)
            cluster_ids[rows, columns] = start + nearest
            cosines[rows, columns] = child_cosines[np.arange(len(rows)), nearest]
        return cluster_ids[np.arange(len(vectors)), cosines.argmax(axis=1)]


def _sample_docs(docs: DocIds, max_count: int) -> DocIds:
    """Return a deterministic random subset, in ascending order."""
    return docs if len(docs) <= max_count else np.sort(np.random.default_rng(0).choice(docs, max_count, replace=False))


def iter_batches[Item: np.generic](items: NDArray[Item], size: int = _BATCH_SIZE) -> Iterator[NDArray[Item]]:
    """Yield at least one batch, so that the results can be concatenated."""
    return (items[start : start + size] for start in range(0, max(len(items), 1), size))


@contextmanager
def limit_faiss_threads() -> Iterator[None]:
    """Use one thread: the batches are so small that OpenMP's barriers cost more than they save."""
    import faiss

    previous_thread_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(previous_thread_count)


def _run_kmeans(vectors: Float32Array, cluster_count: int) -> Float32Array:
    import faiss

    kmeans = faiss.Kmeans(
        vectors.shape[1], cluster_count, niter=_KMEANS_ITERATIONS, spherical=True, min_points_per_centroid=1
    )
    with limit_faiss_threads():
        kmeans.train(vectors)
    return np.asarray(kmeans.centroids)
