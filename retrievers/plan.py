"""Query plans: a query bound to a schema and to statistics, as plain data that can run on any snapshot."""

import threading
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress

import numpy as np
from cachetools import FIFOCache
from msgspec import Struct

from ..index.columns import DocIds, Mask, gather_values, is_sparse, make_readonly, mask_to_docs
from ..index.snapshot import Snapshot
from ..query import Explanation
from .matches import Matches, docs_to_mask, intersect_masks

_MAX_CACHE_BYTES = 128 * 2**20
_MIN_ENTRY_BYTES = _MAX_CACHE_BYTES // 1024  # bounds the entry count too
_MIN_COUNTED_READS = 1_000  # the fixed cost of evaluating a filter on a few documents, in documents
_MAX_READ_COUNTERS = 4_096


class Filter(Struct, frozen=True):
    """Matches documents without scoring them."""

    def get_mask(self, snapshot: Snapshot) -> Mask:
        """Return the cached match mask, which may include deleted documents."""
        return get_or_compute_mask(self.get_cache_key(snapshot), lambda: self.compute_mask(snapshot))

    def get_cache_key(self, snapshot: Snapshot) -> Hashable:
        return snapshot.cache_key, self

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        raise NotImplementedError

    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        """Return `get_mask(snapshot)[docs]`. An override reads only `docs` if that costs less than the mask."""
        return gather_values(self.get_mask(snapshot), docs)

    def restrict_mask(self, snapshot: Snapshot, accept_docs: Mask | None, *, negates: bool = False) -> Mask:
        """Return those of `accept_docs` that match, or with `negates` those that do not."""
        if self.has_join and (docs := list_sparse_docs(accept_docs)) is not None:
            return docs_to_mask(docs.compress(self.match_docs(snapshot, docs) != negates), snapshot.max_doc)
        mask = self.get_mask(snapshot)
        return intersect_masks(accept_docs, ~mask if negates else mask)

    @property
    def has_join(self) -> bool:
        """Whether it reads nested objects. That is costly, so it runs last, on the matches of the other clauses."""
        return False

    @property
    def is_cacheable(self) -> bool:
        """Whether the matches depend only on the snapshot. A nested script, which can read the clock, prevents it."""
        return True

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        """Return the (field, term) pairs to highlight."""
        return ()


class QueryPlan(Filter, frozen=True):
    """A filter that also scores its matches, like Lucene's Weight."""

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        """`accept_docs` excludes deleted documents and those that an enclosing query rejects.

        The scores are a new array, which the caller may overwrite.
        """
        raise NotImplementedError

    def score_docs(self, snapshot: Snapshot, docs: DocIds) -> Matches:
        """As `score_matches`, accepting the ascending `docs`. An override reads only those."""
        return self.score_matches(snapshot, docs_to_mask(docs, snapshot.max_doc))

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        """Return None if `doc` does not match."""
        raise NotImplementedError

    @property
    def can_fail(self) -> bool:
        """Whether scoring a document can raise, so that only real matches may be scored."""
        return False

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        return docs_to_mask(self.score_matches(snapshot, snapshot.live).docs, snapshot.max_doc)

    def score_doc(self, snapshot: Snapshot, doc: int) -> float | None:
        scores = self.score_matches(snapshot, docs_to_mask(np.array([doc], np.int32), snapshot.max_doc)).scores
        return scores.item() if len(scores) else None


class ConstantScorePlan(QueryPlan, frozen=True):
    filter: Filter
    score: float
    description: str = "constant score"

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        docs = mask_to_docs(self.filter.restrict_mask(snapshot, accept_docs), snapshot.max_doc)
        return Matches(docs, np.full(len(docs), self.score, np.float64))

    def score_docs(self, snapshot: Snapshot, docs: DocIds) -> Matches:
        docs = docs.compress(self.filter.match_docs(snapshot, docs))
        return Matches(docs, np.full(len(docs), self.score, np.float64))

    def get_mask(self, snapshot: Snapshot) -> Mask:
        return self.filter.get_mask(snapshot)

    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        return self.filter.match_docs(snapshot, docs)

    @property
    def has_join(self) -> bool:
        return self.filter.has_join

    @property
    def is_cacheable(self) -> bool:
        return self.filter.is_cacheable

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        return self.filter.extract_terms(snapshot)

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        return Explanation(self.score, self.description) if self.get_mask(snapshot)[doc] else None


# With FIFO eviction a hit changes nothing, so it needs no lock. An evicted popular filter is soon cached again.
_mask_cache = FIFOCache[Hashable, Mask](_MAX_CACHE_BYTES, lambda mask: max(mask.nbytes, _MIN_ENTRY_BYTES))
_mask_cache_lock = threading.Lock()
_read_counts: dict[int, int] = {}  # by the hash of a cache key; a lost update only delays a mask


def get_or_compute_mask(key: Hashable, compute: Callable[[], Mask]) -> Mask:
    with suppress(KeyError):  # `get` would hash the key twice, and could race with an eviction
        return _mask_cache[key]
    mask = make_readonly(compute())
    with _mask_cache_lock, suppress(ValueError):  # larger than the whole cache
        _mask_cache[key] = mask
    return mask


def is_mask_cached(key: Hashable) -> bool:
    return key in _mask_cache


def try_partial_read(key: Hashable, doc_count: int, max_doc: int) -> bool:
    """Count a read of `doc_count` documents, and return False if the mask with the cache `key` should be used instead.

    A filter that recurs gets its mask once its partial reads together have cost about as much as computing it.
    """
    if key in _mask_cache:
        return False
    if len(_read_counts) >= _MAX_READ_COUNTERS:
        _read_counts.clear()
    key_hash = hash(key)
    read_count = _read_counts[key_hash] = _read_counts.get(key_hash, 0) + max(doc_count, _MIN_COUNTED_READS)
    return is_sparse(read_count, max_doc)


def list_sparse_docs(mask: Mask | None) -> DocIds | None:
    """Return the documents of `mask`, or None unless they are few."""
    if mask is None or not is_sparse(int(np.count_nonzero(mask)), len(mask)):
        return None
    return mask_to_docs(mask, len(mask))
