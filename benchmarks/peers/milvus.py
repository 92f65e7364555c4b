"""Milvus Lite: HNSW and its own BM25 function. Its analyzer has no stemmer."""

from pathlib import Path

import numpy as np
from milvus_lite.server_manager import server_manager_instance
from pymilvus import AnnSearchRequest, DataType, Function, FunctionType, MilvusClient, WeightedRanker

from ..catalogues import Catalogue, iter_batches
from ..request_bodies import DEPTH, Array

_COLLECTION = "products"


class Milvus:
    name = "Milvus Lite"
    recall_queries = 40

    def __init__(self, directory: Path) -> None:
        self._client = MilvusClient(str(directory / "milvus.db"))
        self._client.load_collection(_COLLECTION)

    @staticmethod
    def build_index(directory: Path, catalogue: Catalogue) -> None:
        client, texts = MilvusClient(str(directory / "milvus.db")), catalogue.get_texts()
        schema = client.create_schema()
        schema.add_field("row", DataType.INT64, is_primary=True)
        schema.add_field("dense", DataType.FLOAT_VECTOR, dim=catalogue.vectors.shape[1])
        schema.add_field("text", DataType.VARCHAR, max_length=2_000, enable_analyzer=True)
        schema.add_field("sparse", DataType.SPARSE_FLOAT_VECTOR)
        schema.add_function(Function("bm25", FunctionType.BM25, ["text"], ["sparse"]))
        client.create_collection(_COLLECTION, schema=schema)
        for rows in iter_batches(range(catalogue.count), 5_000):
            client.insert(
                _COLLECTION, [{"row": row, "dense": catalogue.vectors[row], "text": texts[row]} for row in rows]
            )
        client.flush(_COLLECTION)
        client.compact(_COLLECTION)
        indexes = client.prepare_index_params()
        indexes.add_index("dense", "HNSW", metric_type="IP", params={"M": 16, "efConstruction": 200})
        indexes.add_index("sparse", "SPARSE_INVERTED_INDEX", metric_type="BM25")
        client.create_index(_COLLECTION, indexes)
        client.load_collection(_COLLECTION)
        client.close()
        server_manager_instance.release_server(str(directory / "milvus.db"))

    def search_nearest(self, vector: Array, ef_search: int) -> list[int]:
        hits = self._client.search(
            _COLLECTION, [vector], anns_field="dense", limit=DEPTH, search_params=_make_search_params(ef_search)
        )
        return [hit["row"] for hit in hits[0]]

    def search_hybrid(self, text: str, vector: Array, ef_search: int) -> tuple[Array, Array]:
        requests = [
            AnnSearchRequest([vector], "dense", _make_search_params(ef_search), DEPTH),
            AnnSearchRequest([text], "sparse", {"metric_type": "BM25"}, DEPTH),
        ]
        hits = self._client.hybrid_search(_COLLECTION, requests, WeightedRanker(0.5, 0.5), 2 * DEPTH, ["row"])[0]
        return np.array([hit["row"] for hit in hits]), np.array([hit["distance"] for hit in hits])


def _make_search_params(ef_search: int) -> dict[str, object]:
    return {"metric_type": "IP", "params": {"ef": ef_search}}
