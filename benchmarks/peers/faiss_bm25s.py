"""The common baseline: an exact FAISS index and bm25s, blended after min-max normalization."""

import faiss
import numpy as np

from ..catalogues import Catalogue
from ..request_bodies import DEPTH, Array
from .bm25s import Bm25s


class FaissBm25sBaseline:
    def __init__(self, catalogue: Catalogue) -> None:
        self._lexical = Bm25s(catalogue.directory / "bm25s-texts", catalogue.get_texts)
        self._dense = faiss.IndexFlatIP(catalogue.vectors.shape[1])
        self._dense.add(catalogue.vectors)

    def search_hybrid(self, text: str, vector: Array) -> tuple[Array, Array]:
        cosines, dense_rows = self._dense.search(vector[None], DEPTH)
        lexical_rows, scores = self._lexical.search(text, DEPTH)
        rows, inverse_indices = np.unique(np.concatenate([dense_rows[0], lexical_rows]), return_inverse=True)
        return rows, np.bincount(
            inverse_indices, 0.5 * np.concatenate([_normalize_min_max(cosines[0]), _normalize_min_max(scores)])
        )


def _normalize_min_max(scores: Array) -> Array:
    return (scores - scores[-1]) / (scores[0] - scores[-1] or 1) if len(scores) else scores
