"""LanceDB: HNSW over 8-bit vectors, and its own full-text index, in one fragment."""

from pathlib import Path

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import FTS, HnswSq

from ..catalogues import Catalogue
from ..request_bodies import DEPTH, Array


class Lance:
    name = "LanceDB"
    recall_queries = 300

    def __init__(self, directory: Path) -> None:
        self._table = lancedb.connect(directory).open_table("products")

    @staticmethod
    def build_index(directory: Path, catalogue: Catalogue) -> None:
        vectors = pa.FixedSizeListArray.from_arrays(catalogue.vectors.ravel(), catalogue.vectors.shape[1])
        columns = pa.table({"row": np.arange(catalogue.count), "text": catalogue.get_texts(), "vector": vectors})
        table = lancedb.connect(directory).create_table("products", columns)
        table.create_index("vector", config=HnswSq(distance_type="l2", num_partitions=1, ef_construction=150))
        table.create_index("text", config=FTS(stem=True, remove_stop_words=True))

    def search_nearest(self, vector: Array, ef_search: int) -> list[int]:
        query = self._table.search(vector).ef(ef_search).limit(DEPTH)
        return query.select(["row", "_distance"]).to_arrow()["row"].to_pylist()

    def search_hybrid(self, text: str, vector: Array, ef_search: int) -> tuple[Array, Array]:
        """LanceDB's limit is both each retriever's depth and the length of the fused list."""
        query = self._table.search(query_type="hybrid").vector(vector).text(text).ef(ef_search).limit(DEPTH)
        results = query.select(["row"]).to_arrow()
        return results["row"].to_numpy(), results["_relevance_score"].to_numpy()
