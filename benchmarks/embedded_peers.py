"""The embedded engines as an application would assemble them, each tuned to a fixed recall.

A peer fuses each retriever's top 100. Its rules then run in NumPy and its documents come from a Python list,
which is cheaper than storing them in the peer.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from alphafuse.index.schema.definition import DEFAULT_MODEL
from alphafuse.models.encoder import load_encoder

from .catalogues import Catalogue, get_or_build_directory
from .request_bodies import DEPTH, Array, Json, NumpyRules

_EF_SEARCH_VALUES = [round(DEPTH * 1.15**step) for step in range(30)]
_PEER_RECALL = 0.95

PageSearch = Callable[[str, Array], list[Json]]


class Peer:
    """An embedded engine at the lowest HNSW ef that finds `_PEER_RECALL` of the tuning queries' nearest vectors."""

    def __init__(self, engine_class: Any, catalogue: Catalogue, tuning_queries: list[str]) -> None:
        self.name: str = engine_class.name
        self._catalogue, self._engine_class = catalogue, engine_class
        self._directory = get_or_build_directory(
            catalogue.directory / engine_class.__name__.lower(),
            lambda directory: engine_class.build_index(directory, catalogue),
        )
        tuning_directory = get_or_build_directory(
            Path(f"{self._directory}-tuned"), lambda directory: self._tune_ef_search(directory, tuning_queries)
        )
        self.ef_search = int((tuning_directory / "effort").read_text())

    @cached_property
    def search(self) -> PageSearch:
        return create_page_search(self._catalogue, partial(self._engine.search_hybrid, ef_search=self.ef_search))

    @cached_property
    def search_exactly(self) -> PageSearch:
        """The same ranking from an exhaustive dense search. Only Qdrant has it."""
        return create_page_search(self._catalogue, partial(self._engine.search_hybrid, ef_search=None))

    @cached_property
    def _engine(self) -> Any:
        return self._engine_class(self._directory)

    def _tune_ef_search(self, directory: Path, queries: list[str]) -> None:
        matrix = self._catalogue.vectors
        vectors = np.array([vector for _, vector in encode_queries(queries[: self._engine_class.recall_queries])])
        blocks = (block @ matrix.T for block in np.array_split(vectors, 5))
        # Ties with the last of the nearest vectors count as correct.
        min_cosines = np.concatenate([np.partition(cosines, -DEPTH)[:, -DEPTH].copy() for cosines in blocks]) - 1e-6

        def measure_recall(ef_search: int) -> float:
            correct_count = sum(
                np.count_nonzero(matrix[self._engine.search_nearest(vector, ef_search)] @ vector >= min_cosine)
                for vector, min_cosine in zip(vectors, min_cosines, strict=True)
            )
            return correct_count / (DEPTH * len(vectors))

        index = bisect_left(_EF_SEARCH_VALUES, _PEER_RECALL, hi=len(_EF_SEARCH_VALUES) - 1, key=measure_recall)
        (directory / "effort").write_text(str(_EF_SEARCH_VALUES[index]))


def create_page_search(catalogue: Catalogue, search_hybrid: Callable[[str, Array], tuple[Array, Array]]) -> PageSearch:
    documents = catalogue.documents
    columns = NumpyRules(documents)
    return lambda text, vector: [documents[row] for row in columns.select_top_rows(*search_hybrid(text, vector))]


def encode_queries(queries: list[str]) -> list[tuple[str, Array]]:
    encoder = load_encoder(DEFAULT_MODEL)
    return [(text, encoder.encode_query(text)) for text in queries]
