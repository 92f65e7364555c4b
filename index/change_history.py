"""Lets a cache that is indexed by doc id follow a series of snapshots, in time proportional to the changes."""

from collections.abc import Sequence

import numpy as np

from .columns import DocIds, sort_unique

_MIN_CHANGE_LIMIT = 1024
_DOCS_PER_CHANGE = 16


class ChangeHistory:
    """An append-only list of the doc ids whose values changed. A snapshot's `change_count` is its position in it."""

    def __init__(self, max_doc: int) -> None:
        self._change_limit = max(_MIN_CHANGE_LIMIT, max_doc // _DOCS_PER_CHANGE)
        self._docs: list[int] = []
        self.doc_capacity = max_doc + self._change_limit  # a new document is a change too

    def try_append(self, change_count: int, changes: Sequence[Sequence[int]]) -> int | None:
        """Return the new change count, or None if `change_count` is not the latest or the history is full."""
        if change_count != len(self._docs) or change_count + sum(map(len, changes)) > self._change_limit:
            return None
        for docs in changes:
            self._docs += docs
        return len(self._docs)

    def get_changed_docs(self, start: int, end: int) -> DocIds:
        """Return the ascending doc ids that changed between two change counts."""
        return sort_unique(np.array(self._docs[start:end], np.int32))
