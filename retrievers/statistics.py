"""BM25 statistics. They count only live documents, so that scores do not depend on deletions or merges."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..index.columns import DocIds, Mask, SparseColumn, count_values, make_readonly
from ..index.segments import Segment
from ..index.snapshot import Snapshot
from .matches import intersect_masks
from .plan import Filter

ShardQuery = tuple[Callable[..., Any], *tuple[Hashable, ...]]  # a function of a snapshot, and its other arguments

_MAX_CACHE_ENTRIES = 50_000


class StoredDocument(NamedTuple):
    id: str
    source: bytes
    vector: NDArray[np.float32] | None

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, doc: int) -> StoredDocument:
        return cls(snapshot.get_id(doc), snapshot.get_source(doc), snapshot.get_vector(doc))


class StatisticsProvider:
    """The only access to index data before the query phase. Reads `snapshot`, except for queries in `prefetched`."""

    def __init__(self, snapshot: Snapshot, prefetched: Mapping[ShardQuery, list[Any]] | None = None) -> None:
        self._snapshot, self._prefetched = snapshot, prefetched

    def enqueue_queries(self, queries: Iterable[ShardQuery]) -> None:
        """Add `queries` to the next round trip. Pass a generator: a single local shard never iterates over it."""

    def fetch_enqueued(self) -> None:
        """Run the enqueued queries, if there are any, in one round trip."""

    def query_shards[T](self, function: Callable[..., T], *arguments: Hashable) -> list[T]:
        """Return `function(snapshot, *arguments)` for each shard."""
        if self._prefetched and (results := self._prefetched.get((function, *arguments))):
            return results
        return [function(self._snapshot, *arguments)]

    def get_stored_documents(self, ids: tuple[str, ...]) -> list[StoredDocument]:
        """Return the documents with `ids`, omitting those that do not exist."""
        return [document for documents in self.query_shards(fetch_stored_documents, ids) for document in documents]

    def get_doc_count(self, fields: tuple[str, ...]) -> int:
        """Return the number of documents with a token in any of the text `fields`."""
        return sum(self.query_shards(_sum_over_segments, _count_docs_with_fields, fields))

    def get_average_length(self, field: str) -> float:
        token_count = sum(self.query_shards(_sum_over_segments, _count_tokens, field))
        return token_count / (self.get_doc_count((field,)) or 1) or 1.0

    def get_doc_freq(self, fields: tuple[str, ...], terms: tuple[str, ...]) -> int:
        """Return the number of documents with any of `terms` in any of the text `fields`."""
        return sum(self.query_shards(*build_doc_freq_query(fields, terms)))

    def count_matches(self, query_filter: Filter) -> int:
        return sum(self.query_shards(count_filter_matches, query_filter))


def build_doc_freq_query(fields: tuple[str, ...], terms: tuple[str, ...]) -> ShardQuery:
    return _sum_over_segments, _compute_doc_freq, (fields, terms)


def iter_bm25_statistics(fields: tuple[str, ...], clauses: Iterable[tuple[str, ...]]) -> Iterator[ShardQuery]:
    """Yield what BM25F over the text `fields` needs. Each of `clauses` lists terms that are scored as one."""
    yield _sum_over_segments, _count_docs_with_fields, fields
    for field in fields:
        yield from ((_sum_over_segments, _count_tokens, field), (_sum_over_segments, _count_docs_with_fields, (field,)))
    yield from (build_doc_freq_query(fields, terms) for terms in clauses)


def fetch_stored_documents(snapshot: Snapshot, ids: tuple[str, ...]) -> list[StoredDocument]:
    return [StoredDocument.from_snapshot(snapshot, doc) for doc in snapshot.find_docs_by_ids(ids).values()]


def count_filter_matches(snapshot: Snapshot, query_filter: Filter) -> int:
    return int(np.count_nonzero(intersect_masks(snapshot.live, query_filter.get_mask(snapshot))))


def count_field_values(snapshot: Snapshot, field: str) -> int:
    """Return the total number of values of a keyword or boolean field."""
    segments = snapshot.segments
    return sum(count_values(segment.columns[field], segment.live) for segment in segments if field in segment.columns)


def count_live_docs(snapshot: Snapshot) -> int:
    return snapshot.num_docs


def _sum_over_segments(snapshot: Snapshot, counter: Callable[[Segment, Any], int], argument: Hashable) -> int:
    key, total = (counter, argument), 0
    for segment in snapshot.segments:
        cache = segment.statistics_cache
        if (value := cache.get(key)) is None:
            if len(cache) > _MAX_CACHE_ENTRIES:
                cache.clear()
            value = cache[key] = counter(segment, argument)
        total += value
    return total


def _count_docs_with_fields(segment: Segment, fields: tuple[str, ...]) -> int:
    postings = segment.core.postings.fields
    has_token = np.zeros(len(segment), np.bool_)
    for name in postings.keys() & fields:
        if isinstance(words := postings[name].forward_index.words, SparseColumn):
            has_token[words.docs[words.rows.has_value]] = True
        else:
            has_token |= words.value_counts > 0
    return int(np.count_nonzero(intersect_masks(segment.live, has_token)))


def _count_tokens(segment: Segment, field: str) -> int:
    postings = segment.core.postings.fields.get(field)
    return 0 if postings is None else count_values(postings.forward_index.words, segment.live)


def _compute_doc_freq(segment: Segment, query: tuple[tuple[str, ...], tuple[str, ...]]) -> int:
    postings = segment.core.postings
    spans = postings.find_posting_ranges(*query)
    if not spans or (len(spans) == 1 and segment.live is None):
        return sum(end - start for _, start, end in spans)
    unseen = np.ones(len(segment), np.bool_) if segment.live is None else segment.live.copy()
    return _count_distinct_docs(make_readonly(postings.docs), np.array(spans), unseen)


@njit(nogil=True, cache=True)
def _count_distinct_docs(docs: DocIds, spans: NDArray[np.int64], unseen: Mask) -> int:
    count = 0
    for span in spans:
        for doc in docs[span[1] : span[2]]:
            count += unseen[np.uint32(doc)]
            unseen[np.uint32(doc)] = False
    return count
