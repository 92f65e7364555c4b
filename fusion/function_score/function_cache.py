"""A cache of score function values: most queries of an application use the same rules."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import FIFOCache

from ...common import InvalidRequest
from ...index.change_history import ChangeHistory
from ...index.columns import DocIds, gather_values
from ...index.snapshot import Snapshot
from ...retrievers import Scores

_MAX_TABLES = 8  # each takes 8 bytes per document
_MAX_TRACKED_KEYS = 256
_BLOCK_SIZE = 8192  # computing this many values takes about as long as the fixed cost of computing any


@dataclass
class _Table:
    values: Scores  # NaN marks a value that has not been computed
    next_block_start: int | None = 0  # None once a block has failed


class _FunctionCache:
    """The value tables of one history, as of `change_count`."""

    def __init__(self) -> None:
        self.change_count = 0
        self.tables: FIFOCache[Hashable, _Table] = FIFOCache(_MAX_TABLES)
        self._computed_counts: FIFOCache[Hashable, int] = FIFOCache(_MAX_TRACKED_KEYS)

    def get_table(self, snapshot: Snapshot, key: Hashable, doc_count: int) -> _Table | None:
        """Return None if `key` is rare, or if a search has already used a newer snapshot."""
        if snapshot.change_count > self.change_count:
            changed_docs = snapshot.history.get_changed_docs(self.change_count, snapshot.change_count)
            self.change_count = snapshot.change_count
            for table in self.tables.values():
                table.values[changed_docs] = np.nan
        if key not in self.tables:
            self._record_miss(snapshot, key, doc_count)
        return self.tables.get(key) if snapshot.change_count == self.change_count else None

    def store_values(self, snapshot: Snapshot, table: _Table, docs: DocIds, values: Scores) -> None:
        with _lock:
            if self.change_count == snapshot.change_count:
                table.values[docs] = values

    def fill_next_block(self, snapshot: Snapshot, table: _Table, compute: Callable[[DocIds], Scores]) -> None:
        """One missing value costs a search as much as a block, so each miss also computes a block ahead."""
        if (start := table.next_block_start) is None:
            return
        end = min(start + _BLOCK_SIZE, snapshot.max_doc)
        table.next_block_start = end % snapshot.max_doc
        if len(docs := (start + np.isnan(table.values[start:end]).nonzero()[0]).astype(np.int32)):
            try:
                self.store_values(snapshot, table, docs, compute(docs))
            except InvalidRequest:  # only a search that matches the invalid document fails
                table.next_block_start = None

    def _record_miss(self, snapshot: Snapshot, key: Hashable, doc_count: int) -> None:
        """Allocate a table for `key` once it has cost as much as `max_doc` values, so that rare keys cost no memory."""
        computed_count = self._computed_counts.pop(key, 0)
        if computed_count < snapshot.max_doc:
            self._computed_counts[key] = computed_count + max(doc_count, _BLOCK_SIZE)
        else:
            self.tables[key] = _Table(np.full(snapshot.history.doc_capacity, np.nan))


_caches: WeakKeyDictionary[ChangeHistory, _FunctionCache] = WeakKeyDictionary()
_lock = threading.Lock()


def get_or_compute_values(
    snapshot: Snapshot, key: Hashable, docs: DocIds, compute: Callable[[DocIds], Scores], *, is_cheap: bool
) -> Scores:
    """Return `compute(docs)`, cached across writes. A value must depend only on `key` and its own document.

    With `is_cheap`, the values of other documents may be computed too.
    """
    with _lock:
        cache = _caches.get(snapshot.history) or _caches.setdefault(snapshot.history, _FunctionCache())
        table = cache.get_table(snapshot, key, len(docs))
    values = None if table is None else gather_values(table.values, docs)
    # The table is read without the lock, so a newer snapshot may have changed it meanwhile.
    if table is None or values is None or cache.change_count != snapshot.change_count:
        return compute(docs)
    if len(missing := np.isnan(values).nonzero()[0]):
        values[missing] = computed = compute(missing_docs := docs[missing])
        cache.store_values(snapshot, table, missing_docs, computed)
        if is_cheap:
            cache.fill_next_block(snapshot, table, compute)
    return values
