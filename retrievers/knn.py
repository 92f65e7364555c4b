"""Nearest neighbours in a vector field, whose vectors are stored as a direction and a norm."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..common import check_deadline
from ..index.columns import DocIds, Mask, mask_to_docs, split_into_blocks
from ..index.schema.vector_field import Space
from ..index.snapshot import Snapshot
from ..query import Explanation
from .dense import DENSE_ONLY_EFFORT, compute_cosines, search_nearest
from .matches import MAX_SCORE, Matches, Scores, intersect_masks, round_scores
from .plan import QueryPlan
from .request_filter import RequestFilter

Metric = Literal["cosine", "dot_product", "squared_distance"]

_MAX_EXACT_SCAN_DOCS = 10_000
_MAX_NORM_RATIO = 1.001  # up to this, the nearest by cosine include the nearest in every space
_MAX_CANCELLATION = 4  # the factor by which a float32 cosine's error may grow in a distance


class KnnPlan(QueryPlan, frozen=True):
    """The neighbours that were found when the query was bound."""

    ids: tuple[str, ...]
    scores: tuple[float, ...]
    description: str

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        scores_by_id = dict(zip(self.ids, self.scores, strict=True))
        pairs = sorted((doc, scores_by_id[doc_id]) for doc_id, doc in snapshot.find_docs_by_ids(self.ids).items())
        matches = Matches(np.array([doc for doc, _ in pairs], np.int32), np.array([score for _, score in pairs]))
        return matches if accept_docs is None else matches.take_indices(accept_docs[matches.docs])

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        score = self.score_doc(snapshot, doc)
        return None if score is None else Explanation(score, self.description)


def find_nearest_docs(
    snapshot: Snapshot, request_filter: RequestFilter, field: str, space: Space, vector: bytes, k: int, depth: int
) -> list[tuple[float, int, str]]:
    """Return (−score, ordinal, id) for the `k` nearest documents. An approximate search rescores `depth`."""
    query, column = np.frombuffer(vector, "<f4").astype(np.float64), snapshot.get_column(field)
    accept_docs = intersect_masks(request_filter.get_mask(snapshot), column.has_value)
    docs, query_norm = mask_to_docs(accept_docs, snapshot.max_doc), np.linalg.norm(query)
    if len(docs) > _MAX_EXACT_SCAN_DOCS and query_norm:
        norms = column.get_doubles(docs, 0.0)
        if space == "cosinesimil" or 0 < norms.max() <= _MAX_NORM_RATIO * norms.min():
            direction = (query / query_norm).astype(np.float32)
            [nearest] = search_nearest(snapshot, direction[np.newaxis], depth, accept_docs, effort=DENSE_ONLY_EFFORT)
            docs = np.sort(nearest.docs)
    matches = Matches(docs, round_scores(compute_space_scores(snapshot, field, space, query, docs)))
    nearest = matches.take_indices(matches.select_top_k(k, snapshot))
    return [
        (-score, snapshot.ordinals.item(doc), snapshot.get_id(doc))
        for doc, score in zip(nearest.docs.tolist(), nearest.scores.tolist(), strict=True)
    ]


def compute_space_scores(
    snapshot: Snapshot, field: str, space: Space, query: NDArray[np.float64], docs: DocIds
) -> Scores:
    """Return the scores of OpenSearch and Elasticsearch, or NaN for a document without a vector."""
    if space == "l2":
        return 1 / (1 + compute_metric(snapshot, field, "squared_distance", query, docs))
    similarities = compute_metric(snapshot, field, "cosine" if space == "cosinesimil" else "dot_product", query, docs)
    if space == "innerproduct":
        return np.where(similarities < 0, 1 / (1 + abs(similarities)), np.minimum(1 + similarities, MAX_SCORE))
    return np.maximum((1 + similarities) / 2, 0)


def compute_metric(snapshot: Snapshot, field: str, metric: Metric, query: NDArray[np.float64], docs: DocIds) -> Scores:
    """`docs` must be ascending. The result is NaN for a document without a vector; a zero vector has cosine 0."""
    norms, query_norm = snapshot.get_column(field).get_doubles(docs, np.nan), np.linalg.norm(query)
    direction, cosines = (query / (query_norm or 1)).astype(np.float32), np.empty(len(docs))
    for block in split_into_blocks(len(docs)):
        check_deadline()
        cosines[block] = compute_cosines(snapshot, direction, docs[block])
    cosines = np.where(norms == 0, 0, cosines.clip(-1, 1))
    if metric != "squared_distance":
        return cosines if metric == "cosine" else cosines * norms * query_norm
    distances = np.maximum(norms**2 + query_norm**2 - 2 * cosines * norms * query_norm, 0)
    # For long vectors that are close, that subtraction would lose most digits.
    for index in np.flatnonzero(norms * query_norm > _MAX_CANCELLATION * (1 + distances)).tolist():
        check_deadline()
        if (unit_vector := snapshot.get_vector(docs.item(index))) is not None:
            distances[index] = np.square(unit_vector * norms[index] - query).sum()
    return distances
