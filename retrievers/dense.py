"""Dense retrieval over the segments of one snapshot."""

import numpy as np
from numpy.typing import NDArray

from ..index.columns import DocIds, Mask
from ..index.snapshot import Snapshot
from ..index.vectors.segment_vectors import MAX_EXACT_SEARCH_VECTORS
from .matches import Matches, Scores

Vector = NDArray[np.float32]

DENSE_ONLY_EFFORT = 5.0  # of a search whose page depends on the nearest neighbours alone
_NO_FLOOR_EFFORT = 1.6  # distant neighbours are the hardest to find, and only the relevance floor drops them
_MIN_SEGMENT_SHARE = 0.1


def compute_effort(alpha: float, *, has_floor: bool) -> float:
    """Up to 0.5, lexical hits fill most of a page. Beyond it, a missed neighbour is ever more likely to matter."""
    return max(DENSE_ONLY_EFFORT ** (2 * alpha - 1), 1.0 if has_floor else _NO_FLOOR_EFFORT)


def search_nearest(
    snapshot: Snapshot,
    queries: NDArray[np.float32],
    k: int,
    accept_docs: Mask | None,
    *,
    exact: bool = False,
    effort: float = 1.0,
) -> list[Matches]:
    """For each row of `queries`, return at least the `k` nearest documents, with cosines as scores.

    With `exact`, the cosine of every accepted document is computed, so no neighbour is missed.
    Otherwise `effort` scales the work that is spent to avoid misses.
    """
    parts_by_query: list[list[Matches]] = [[] for _ in range(len(queries))]
    for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
        if (vectors := segment.core.vectors) is None:
            continue
        doc_end = doc_base + len(segment)
        mask = segment.live if accept_docs is snapshot.live else accept_docs[doc_base:doc_end]  # pyright: ignore[reportOptionalSubscript]
        segment_effort, min_cosines = effort, None
        if doc_base and len(segment) > MAX_EXACT_SEARCH_VECTORS:
            # A later segment only has to improve on the earlier ones, in proportion to its share of the documents.
            segment_effort *= max(len(segment) / doc_end, _MIN_SEGMENT_SHARE) ** 0.5
            min_cosines = [_find_kth_cosine(parts, k) for parts in parts_by_query]
        neighbours = vectors.search_nearest(
            queries, k, mask, exact=exact, effort=segment_effort, min_cosines=min_cosines
        )
        for parts, (docs, scores) in zip(parts_by_query, neighbours, strict=True):
            parts.append(Matches(docs + doc_base, scores.astype(np.float64)))
    return [Matches.concatenate(parts) for parts in parts_by_query]


def _find_kth_cosine(parts: list[Matches], k: int) -> float:
    cosines = Matches.concatenate(parts).scores
    return np.partition(cosines, -k).item(-k) if len(cosines) >= k else -np.inf


def compute_cosines(snapshot: Snapshot, query: Vector, docs: DocIds) -> Scores:
    """`docs` must be ascending. The result is NaN for a document without a vector."""
    cosines = np.empty(len(docs))
    cosines.fill(np.nan)  # `np.full` takes as long as 50 cosines
    for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
        if (vectors := segment.core.vectors) is not None:
            vectors.fill_cosines(query, docs, doc_base, cosines)
    return cosines
