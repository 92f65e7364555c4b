"""The documents that a curation pins to the top."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...index.columns import Mask
from ...index.snapshot import Snapshot
from ...retrievers import NO_MATCHES, Matches

# Pins are ordered by scores beyond any real one, each a step of float32 apart, so that a cursor can name them.
_MAX_PIN_SCORE = 2.0**128 - 2.0**104
_PIN_SCORE_STEP = 2.0**104


class Pins(NamedTuple):
    """The pinned documents of one shard, with the synthetic scores that order them."""

    matches: Matches = NO_MATCHES

    @classmethod
    def from_ids(cls, snapshot: Snapshot, accept_docs: Mask | None, ids: Sequence[str]) -> Pins:
        docs_by_id = snapshot.find_docs_by_ids(ids)
        scores: dict[int, float] = {}
        for rank, doc_id in enumerate(ids):
            if doc_id in docs_by_id and (accept_docs is None or accept_docs[docs_by_id[doc_id]]):
                scores.setdefault(docs_by_id[doc_id], _MAX_PIN_SCORE - rank * _PIN_SCORE_STEP)
        docs = sorted(scores)
        return cls(Matches(np.array(docs, np.int32), np.array([scores[doc] for doc in docs], np.float64)))

    def remove_from_matches(self, matches: Matches) -> Matches:
        return (
            matches.take_indices(np.isnan(self.matches.get_scores(matches.docs))) if len(self.matches.docs) else matches
        )

    def add_to_matches(self, matches: Matches) -> Matches:
        unpinned = self.remove_from_matches(matches)
        indices = unpinned.docs.searchsorted(self.matches.docs)
        docs, scores = self.matches
        return Matches(np.insert(unpinned.docs, indices, docs), np.insert(unpinned.scores, indices, scores))

    def use_query_scores(self, matches: Matches) -> Pins:
        """Return a copy scored by `matches`, with 0 for a pinned document that does not match."""
        return Pins(Matches(self.matches.docs, np.nan_to_num(matches.get_scores(self.matches.docs))))


NO_PINS = Pins()
