"""OpenSearch's `knn_score` script, which scores every match exactly."""

import numpy as np

from ...index.columns import DocIds
from ...index.schema.vector_field import Space
from ...index.snapshot import Snapshot
from ...retrievers import Scores
from ...retrievers.knn import compute_space_scores
from .functions import ScoreFunction


class KnnScoreFunction(ScoreFunction, frozen=True):
    field: str
    space: Space
    vector: bytes  # little-endian float32

    def compute_values(self, snapshot: Snapshot, docs: DocIds, scores: Scores | None) -> Scores:
        """A document without a vector scores 0."""
        query, (unique_docs, rows) = np.frombuffer(self.vector, "<f4"), np.unique(docs, return_inverse=True)
        values = compute_space_scores(snapshot, self.field, self.space, query.astype(np.float64), unique_docs)
        return np.nan_to_num(values[rows])

    @property
    def is_cacheable(self) -> bool:
        """Each request has another vector."""
        return False

    def __str__(self) -> str:
        return f"knn_score of [{self.field}] in the space {self.space}"
