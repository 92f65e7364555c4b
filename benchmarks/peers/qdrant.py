"""Qdrant Edge: HNSW over 8-bit vectors with rescoring, its own BM25, and one optimized segment in memory."""

from pathlib import Path

import numpy as np
import qdrant_edge as edge

from ..catalogues import Catalogue, iter_batches
from ..request_bodies import DEPTH, Array


class Qdrant:
    name = "Qdrant Edge"
    recall_queries = 300

    def __init__(self, directory: Path) -> None:
        self._shard = edge.EdgeShard.load(str(directory))
        self._bm25 = edge.Bm25(edge.Bm25Config(language="english"))

    @staticmethod
    def build_index(directory: Path, catalogue: Catalogue) -> None:
        config = edge.EdgeConfig(
            vectors={"dense": edge.EdgeVectorParams(catalogue.vectors.shape[1], edge.Distance.Dot)},
            sparse_vectors={"text": edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
            hnsw_config=edge.HnswIndexConfig(m=32, ef_construct=200, full_scan_threshold=10),
            quantization_config=edge.ScalarQuantizationConfig(edge.ScalarType.Int8, quantile=0.99, always_ram=True),
            optimizers=edge.EdgeOptimizersConfig(default_segment_number=1, max_segment_size=10**7),
            wal_enabled=False,
        )
        shard, texts = edge.EdgeShard.create(str(directory), config), catalogue.get_texts()
        average_length = float(np.mean([len(text.split()) for text in texts]))
        bm25 = edge.Bm25(edge.Bm25Config(language="english", avg_len=average_length))
        for rows in iter_batches(range(catalogue.count), 2_000):
            points = [
                edge.Point(row, {"dense": catalogue.vectors[row].tolist(), "text": bm25.embed_document(texts[row])})
                for row in rows
            ]
            shard.update(edge.UpdateOperation.upsert_points(points))
        shard.optimize()
        shard.flush()
        shard.close()

    def search_nearest(self, vector: Array, ef_search: int) -> list[int]:
        request = edge.QueryRequest(DEPTH, query=_make_dense_query(vector), params=_make_search_params(ef_search))
        return [point.id for point in self._shard.query(request)]

    def search_hybrid(self, text: str, vector: Array, ef_search: int | None) -> tuple[Array, Array]:
        prefetches = [
            edge.Prefetch(DEPTH, _make_dense_query(vector), params=_make_search_params(ef_search)),
            edge.Prefetch(DEPTH, edge.Query.Nearest(self._bm25.embed_query(text), "text")),
        ]
        points = self._shard.query(edge.QueryRequest(2 * DEPTH, query=edge.Fusion.Dbsf(), prefetches=prefetches))
        return np.array([point.id for point in points]), np.array([point.score for point in points])


def _make_dense_query(vector: Array) -> edge.Query:
    return edge.Query.Nearest(vector.tolist(), "dense")


def _make_search_params(ef_search: int | None) -> edge.SearchParams:
    """None asks for an exhaustive search of the float32 vectors."""
    if ef_search is None:
        return edge.SearchParams(exact=True, quantization=edge.QuantizationSearchParams(ignore=True))
    return edge.SearchParams(
        hnsw_ef=ef_search, quantization=edge.QuantizationSearchParams(rescore=True, oversampling=1.2)
    )
