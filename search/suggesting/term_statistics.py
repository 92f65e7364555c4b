"""Look-ups in one shard's vocabulary. They count only the documents that the request's filter accepts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached
from numpy.typing import NDArray

from ...common import check_deadline
from ...index.columns import find_sorted_index, hash_ids
from ...index.segments import Segment
from ...index.snapshot import Snapshot
from ...retrievers import NO_FILTER, RequestFilter
from ...retrievers.fuzzy import list_fuzzy_indexes

_MAX_TERM_HASHES = 16_384  # that one shard sends


class TermCounts(NamedTuple):
    doc_freq: int = 0
    total_freq: int = 0  # occurrences


def count_accepted_docs(snapshot: Snapshot, request_filter: RequestFilter) -> int:
    mask = request_filter.get_mask(snapshot)
    return snapshot.max_doc if mask is None else int(np.count_nonzero(mask))


def count_terms(
    snapshot: Snapshot, request_filter: RequestFilter, field: str, terms: Sequence[str]
) -> dict[str, TermCounts]:
    """Terms that no accepted document has are omitted."""
    count_term, counts = _make_term_counter(snapshot, request_filter, field), {}
    for term in terms:
        check_deadline()
        if (term_counts := count_term(term)).doc_freq:
            counts[term] = term_counts
    return counts


def count_similar_terms(
    snapshot: Snapshot, request_filter: RequestFilter, field: str, word: str, max_edits: int, prefix_length: int
) -> dict[str, TermCounts]:
    terms = {
        term
        for index in list_fuzzy_indexes(snapshot, field)
        for term, _, _ in index.find_terms(word, max_edits, prefix_length=prefix_length)
    }
    return count_terms(snapshot, request_filter, field, list(terms - {word}))


def sum_term_counts(counts_by_shard: Sequence[dict[str, TermCounts]]) -> dict[str, TermCounts]:
    totals: dict[str, TermCounts] = {}
    for counts in counts_by_shard:
        for term, (doc_freq, total_freq) in counts.items():
            previous = totals.get(term, TermCounts())
            totals[term] = TermCounts(previous.doc_freq + doc_freq, previous.total_freq + total_freq)
    return totals


def sample_vocabulary(snapshot: Snapshot, field: str) -> tuple[int, NDArray[np.uint64]]:
    """Return the number of distinct terms of live documents, and the smallest of their hashes."""
    samples = _get_vocabulary_samples(snapshot)
    if field not in samples:
        if snapshot.field_types[field] == "text":
            parts = [_hash_live_terms(segment, field) for segment in snapshot.segments]
        else:
            vocabulary = snapshot.get_column(field).vocabulary or []
            parts = [_hash_terms(vocabulary)[_count_keywords(snapshot, NO_FILTER, field) > 0]]
        hashes = np.unique(np.concatenate([np.empty(0, np.uint64), *parts]))
        samples[field] = len(hashes), hashes[:_MAX_TERM_HASHES].copy()
    return samples[field]


def merge_vocabulary_sizes(samples: Sequence[tuple[int, NDArray[np.uint64]]]) -> int:
    """Exact for one shard or small vocabularies. Otherwise a k-minimum-values estimate, within about 1%."""
    if len(samples) == 1:
        return samples[0][0]
    hashes = np.unique(np.concatenate([shard_hashes for _, shard_hashes in samples]))
    if all(size <= _MAX_TERM_HASHES for size, _ in samples):
        return len(hashes)
    return (_MAX_TERM_HASHES - 1) * 2**64 // hashes.item(_MAX_TERM_HASHES - 1)


@cached(WeakKeyDictionary(), key=lambda snapshot: snapshot)
def _get_vocabulary_samples(_snapshot: Snapshot) -> dict[str, tuple[int, NDArray[np.uint64]]]:
    return {}


def _hash_terms(terms: list[str]) -> NDArray[np.uint64]:
    return hash_ids([term.encode(errors="replace") for term in terms])


_term_hashes: WeakKeyDictionary[object, NDArray[np.uint64]] = WeakKeyDictionary()


def _hash_live_terms(segment: Segment, field: str) -> NDArray[np.uint64]:
    postings = segment.core.postings.fields.get(field)
    if postings is None or not postings.terms:
        return np.empty(0, np.uint64)
    if (hashes := _term_hashes.get(postings)) is None:
        hashes = _term_hashes[postings] = _hash_terms(postings.terms)
    if segment.live is None:
        return hashes
    start, end = postings.term_offsets[[0, -1]]
    is_live = segment.live[segment.core.postings.docs[start:end]]
    return hashes[np.logical_or.reduceat(is_live, postings.term_offsets[:-1] - start)]


def _count_keywords(snapshot: Snapshot, request_filter: RequestFilter, field: str) -> NDArray[np.intp]:
    """Return the document frequency of each entry of the column's vocabulary."""
    column, mask = snapshot.get_column(field), request_filter.get_mask(snapshot)
    values = column.values if mask is None else column.values[mask.repeat(column.value_counts)]
    return np.bincount(values, minlength=len(column.vocabulary or []))


def _make_term_counter(snapshot: Snapshot, request_filter: RequestFilter, field: str) -> Callable[[str], TermCounts]:
    if snapshot.field_types[field] != "text":
        vocabulary = snapshot.get_column(field).vocabulary or []
        doc_freqs = _count_keywords(snapshot, request_filter, field)

        def count_keyword(term: str) -> TermCounts:
            code = find_sorted_index(vocabulary, term)
            return TermCounts() if code < 0 else TermCounts(doc_freqs.item(code), doc_freqs.item(code))

        return count_keyword
    segments = list(request_filter.iter_segments(snapshot))

    def count_token(term: str) -> TermCounts:
        doc_freq = total_freq = 0
        for segment, mask in segments:
            postings = segment.core.postings
            for _, start, end in postings.find_posting_ranges((field,), (term,)):
                impacts = postings.impacts[start:end]
                impacts = impacts if mask is None else impacts[mask[postings.docs[start:end]]]
                doc_freq, total_freq = doc_freq + len(impacts), total_freq + int((impacts >> 8).sum())
        return TermCounts(doc_freq, total_freq)

    return count_token
