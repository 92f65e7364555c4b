"""What the retrievers share: the documents that they may return, and top lists that merge across shards."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...index.columns import NO_ORDINALS, DocIds, Mask, Ordinals
from ...index.snapshot import Snapshot
from ...retrievers import NO_MATCHES, Indices, Matches, Scores


class RetrievalScope(NamedTuple):
    snapshot: Snapshot
    accept_docs: Mask | None  # live, and passing the request's filters


class TopDocs(NamedTuple):
    """Documents by descending score, with ties broken by ordinal."""

    scores: Scores
    docs: DocIds
    ordinals: Ordinals
    shard_ids: NDArray[np.intp] | None = None  # None for a single shard

    @classmethod
    def from_matches(cls, snapshot: Snapshot, matches: Matches, count: int) -> TopDocs:
        return cls.from_indices(snapshot, matches, matches.select_top_k(count, snapshot))

    @classmethod
    def from_indices(cls, snapshot: Snapshot, matches: Matches, indices: NDArray[np.intp]) -> TopDocs:
        docs = matches.docs[indices]
        return cls(matches.scores[indices], docs, snapshot.ordinals.take(docs))

    @classmethod
    def merge_shards(cls, shard_top_docs: Sequence[TopDocs], count: int | None) -> TopDocs:
        """A `count` of None keeps all documents."""
        if len(shard_top_docs) == 1:
            return shard_top_docs[0]
        scores, docs, ordinals = map(np.concatenate, zip(*(top_docs[:3] for top_docs in shard_top_docs), strict=True))
        shard_ids = np.repeat(np.arange(len(shard_top_docs)), [len(top_docs.docs) for top_docs in shard_top_docs])
        return cls(scores, docs, ordinals, shard_ids).take_indices(np.lexsort((ordinals, -scores))[:count])

    def merge_values(self, shard_values: Sequence[NDArray[Any]], count: int | None = None) -> NDArray[Any]:
        """Return the values of the first `count` documents. `shard_values` are parallel to the merged lists."""
        if self.shard_ids is None:
            return shard_values[0]
        shard_ids = self.shard_ids[:count]
        values = np.empty((len(shard_ids), *shard_values[0].shape[1:]), shard_values[0].dtype)
        for shard_id, new_values in enumerate(shard_values):
            indices = np.flatnonzero(shard_ids == shard_id)
            values[indices] = new_values[: len(indices)]
        return values

    def take_indices(self, indices: Indices | Mask) -> TopDocs:
        shard_ids = None if self.shard_ids is None else self.shard_ids[indices]
        return TopDocs(self.scores[indices], self.docs[indices], self.ordinals[indices], shard_ids)

    def select_shard(self, shard_id: int, values: NDArray[Any]) -> NDArray[Any]:
        """Return those of `values`, which are parallel to a prefix of `docs`, whose documents are in `shard_id`."""
        return values if self.shard_ids is None else values[self.shard_ids[: len(values)] == shard_id]

    def get_shard_matches(self, shard_id: int, values: Scores) -> Matches:
        """Return the documents of `shard_id` in ascending order, scored by `values`, which is parallel to `docs`."""
        docs = self.select_shard(shard_id, self.docs)
        return Matches(docs, self.select_shard(shard_id, values)).take_indices(docs.argsort())

    def get_ranks(self) -> Scores:
        return np.arange(1.0, len(self.docs) + 1)

    def compute_ranks(self, scores: Scores) -> Scores:
        """Return each document's rank, from 1, by `scores`, which is parallel to `docs`."""
        return self.get_ranks()[np.lexsort((self.ordinals, -scores)).argsort()]


EMPTY_TOP_DOCS = TopDocs(NO_MATCHES.scores, NO_MATCHES.docs, NO_ORDINALS)
