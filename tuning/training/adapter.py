"""Fits the linear query adapter, normalize(q + qA), with a sampled softmax over the catalogue and AdamW."""

from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common import check_deadline
from ...index.snapshot import Snapshot
from ...query.trained_models import QueryAdapter
from ...search.shards import ShardExecutor
from ..results import JudgedQuery

Float32Array = NDArray[np.float32]

_MAX_RANK = 128
_SOFTMAX_SCALE = 20.0
_LEARNING_RATE, _WEIGHT_DECAY, _BETAS = 5e-4, 0.01, (0.9, 0.999)
_EPOCHS = 5
_BATCH_SIZE = 32
_NEGATIVES_PER_BATCH = 1_024
_CATALOGUE_SAMPLE_SIZE = 20_000


class AdapterExample(NamedTuple):
    vector: Float32Array
    rows: NDArray[np.intp]  # of the judged products in `ProductVectors.matrix`
    targets: Float32Array  # parallel to `rows`; their sum is the query's weight


class ProductVectors:
    """The vectors of the judged products, and of a sample of the catalogue."""

    def __init__(self, shards: ShardExecutor, queries: Sequence[JudgedQuery]) -> None:
        judged_ids = list(dict.fromkeys(product for query in queries for product in query.grades))
        sample_size = _CATALOGUE_SAMPLE_SIZE // shards.shard_count
        shard_vectors = shards.run_on_shards(_read_vectors, shards.snapshot, judged_ids, sample_size)
        vectors = {product: vector for by_id in shard_vectors for product, vector in by_id.items()}
        self._row_by_id = {product: row for row, product in enumerate(sorted(vectors))}
        self.matrix = np.array([vectors[product] for product in self._row_by_id], np.float32)

    def build_example(self, query: JudgedQuery, vector: Float32Array, weight: float) -> AdapterExample | None:
        """Return None if no relevant product has a vector."""
        products = [product for product in query.grades if product in self._row_by_id]
        grades = np.array([query.grades[product] for product in products], np.float32).clip(0)
        rows = np.array([self._row_by_id[product] for product in products], np.intp)
        return AdapterExample(vector, rows, weight * grades / grades.sum()) if grades.any() else None


def fit_adapter(examples: Sequence[AdapterExample], products: Float32Array, fingerprint: str) -> QueryAdapter | None:
    if not examples:
        return None
    random, dimensions = np.random.default_rng(0), products.shape[1]
    matrix, first_moment, second_moment = np.zeros((3, dimensions, dimensions), np.float32)
    batches = (
        [examples[index] for index in batch]
        for _ in range(_EPOCHS)
        for batch in batched(random.permutation(len(examples)), _BATCH_SIZE, strict=False)
    )
    for step, batch in enumerate(batches, 1):
        check_deadline()
        negatives = random.integers(len(products), size=_NEGATIVES_PER_BATCH)
        rows = np.unique(np.concatenate([negatives, *(example.rows for example in batch)]))
        targets = np.zeros((len(batch), len(rows)), np.float32)
        for query_targets, example in zip(targets, batch, strict=True):
            query_targets[rows.searchsorted(example.rows)] = example.targets
        gradient = compute_gradient(matrix, np.array([example.vector for example in batch]), products[rows], targets)
        first_moment += (1 - _BETAS[0]) * (gradient - first_moment)
        second_moment += (1 - _BETAS[1]) * (gradient * gradient - second_moment)
        denominator = np.sqrt(second_moment / (1 - _BETAS[1] ** step)) + 1e-8
        matrix -= _LEARNING_RATE * (first_moment / (1 - _BETAS[0] ** step) / denominator + _WEIGHT_DECAY * matrix)
    return _factorize_matrix(matrix, fingerprint)


def compute_gradient(
    matrix: Float32Array, queries: Float32Array, products: Float32Array, targets: Float32Array
) -> Float32Array:
    """Of the mean cross-entropy between `targets` and the softmax of the adapted queries' scaled cosines."""
    adapted = queries + queries @ matrix
    norms = np.linalg.norm(adapted, axis=1, keepdims=True)
    adapted /= norms
    probabilities = np.exp(_SOFTMAX_SCALE * (adapted @ products.T))
    probabilities *= targets.sum(1, keepdims=True) / probabilities.sum(1, keepdims=True)
    gradients = _SOFTMAX_SCALE * ((probabilities - targets) @ products)
    gradients -= adapted * np.vecdot(gradients, adapted)[:, None]
    return queries.T @ (gradients / (norms * len(queries)))


def _factorize_matrix(matrix: Float32Array, fingerprint: str) -> QueryAdapter:
    """A truncated SVD keeps the profile small, whatever the model's dimensions."""
    left, singular_values, right = np.linalg.svd(matrix)
    rank = min(len(matrix), _MAX_RANK)
    scales = np.sqrt(singular_values[:rank])
    down, up = ((factor[:, :rank] * scales).astype("<f2").tobytes() for factor in (left, right.T))
    return QueryAdapter(dimensions=len(matrix), rank=rank, down=down, up=up, fingerprint=fingerprint)


def _read_vectors(snapshot: Snapshot, ids: list[str], sample_size: int) -> dict[str, Float32Array]:
    live_docs = snapshot.get_live_docs()
    sampled_docs = live_docs[:: max(-(-len(live_docs) // sample_size), 1)].tolist()
    docs_by_id = {snapshot.get_id(doc): doc for doc in sampled_docs} | snapshot.find_docs_by_ids(ids)
    vectors = ((doc_id, snapshot.get_vector(doc)) for doc_id, doc in docs_by_id.items())
    return {doc_id: np.array(vector) for doc_id, vector in vectors if vector is not None}
