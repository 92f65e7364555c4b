"""Finds the terms within an edit distance of a word, for fuzzy queries and spelling correction."""

from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached
from numba import njit
from numpy.typing import NDArray

from ..common import check_deadline
from ..index.snapshot import Snapshot
from .filters import StringTermsFilter, find_prefix_range
from .statistics import StatisticsProvider

_TERM_BATCH_SIZE = 20_000
_BLOCK_SIZE = 64


class FuzzyTermIndex(NamedTuple):
    """The terms of a sorted vocabulary by ascending length, with signatures that rule out most distant terms."""

    vocabulary: list[str]
    term_ids: NDArray[np.int32]  # indices into `vocabulary`
    lengths: NDArray[np.int32]  # parallel to `term_ids`
    signatures: NDArray[np.uint64]  # parallel to `term_ids`

    @classmethod
    def from_vocabulary(cls, vocabulary: list[str]) -> FuzzyTermIndex:
        lengths = np.fromiter(map(len, vocabulary), np.int32, len(vocabulary))
        signatures = np.empty(len(vocabulary), np.uint64)
        for start in range(0, len(vocabulary), _TERM_BATCH_SIZE):
            check_deadline()
            batch = slice(start, start + _TERM_BATCH_SIZE)
            _compute_signatures(_to_code_points("".join(vocabulary[batch])), lengths[batch], signatures[batch])
        term_ids = lengths.argsort(kind="stable").astype(np.int32)
        return cls(vocabulary, term_ids, lengths[term_ids], signatures[term_ids])

    def find_terms(
        self, word: str, max_edits: int, *, prefix_length: int = 0, transpositions: bool = True
    ) -> list[tuple[str, int, int]]:
        """Return (term, edit distance, term id) for the terms that share the first `prefix_length` characters.

        `max_edits` is at most 2. With `transpositions`, swapping two adjacent characters is one edit.
        """
        from rapidfuzz import distance, process

        term_range = find_prefix_range(self.vocabulary, word[:prefix_length])
        term_ids = _prefilter_terms(*self[1:], _to_code_points(word), max_edits, term_range.start, term_range.stop)
        candidates = {term_id: self.vocabulary[term_id] for term_id in term_ids.tolist()}
        scorer = (distance.OSA if transpositions else distance.Levenshtein).distance
        return process.extract(word, candidates, scorer=scorer, score_cutoff=max_edits, limit=None)


@cached(WeakKeyDictionary(), key=lambda owner, _vocabulary: owner)
def get_fuzzy_index(owner: object, vocabulary: list[str]) -> FuzzyTermIndex:
    """The index is cached for the lifetime of `owner`, which must have no other vocabulary."""
    return FuzzyTermIndex.from_vocabulary(vocabulary)


def list_fuzzy_indexes(snapshot: Snapshot, field: str) -> list[FuzzyTermIndex]:
    """Together they cover the vocabulary of a text or keyword `field`, including that of deleted documents."""
    if snapshot.field_types[field] != "text":
        return [get_fuzzy_index(column := snapshot.get_column(field), column.vocabulary or [])]
    postings = filter(None, (segment.core.postings.fields.get(field) for segment in snapshot.segments))
    return [get_fuzzy_index(field_postings, field_postings.terms) for field_postings in postings]


def find_fuzzy_terms(
    snapshot: Snapshot, field: str, word: str, max_edits: int, prefix_length: int, transpositions: bool, max_terms: int
) -> list[tuple[float, str]]:
    """Return (−similarity, term), sorted, for the `max_terms` most similar terms of live documents.

    The similarity is Lucene's: 1 − edits / shorter length.
    """
    statistics, is_text = StatisticsProvider(snapshot), snapshot.field_types[field] == "text"
    variants = set()
    for index in list_fuzzy_indexes(snapshot, field):
        for term, edits, _ in index.find_terms(
            word, max_edits, prefix_length=prefix_length, transpositions=transpositions
        ):
            min_length = min(len(word), len(term))
            variants.add((edits / min_length - 1 if min_length else max_edits if edits else -1.0, term))

    def count_docs(term: str) -> int:
        check_deadline()
        if is_text:
            return statistics.get_doc_freq((field,), (term,))
        return statistics.count_matches(StringTermsFilter(field, (term,)))

    return list(islice((variant for variant in sorted(variants) if count_docs(variant[1])), max_terms))


def _to_code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


@njit(nogil=True, cache=True)
def _compute_signature(code_points: NDArray[np.uint32]) -> np.uint64:
    """One bit for each code point modulo 32, and another if that value repeats. An edit clears and sets at most one."""
    bits = np.uint64(0)
    for code_point in code_points:
        bit = np.uint64(1) << np.uint64(code_point & 31)
        bits |= bit | (bits & bit) << np.uint64(32)
    return bits


@njit(nogil=True, cache=True)
def _compute_signatures(code_points: NDArray[np.uint32], lengths: NDArray[np.int32], out: NDArray[np.uint64]) -> None:
    for index, end in enumerate(lengths.cumsum()):
        out[index] = _compute_signature(code_points[end - lengths[index] : end])


@njit(nogil=True, cache=True, inline="always")
def _are_signatures_close(first: np.uint64, second: np.uint64, allows_two_edits: np.uint64) -> bool:
    """Whether each has at most one bit that the other lacks, or two. `x & (x - 1)` clears the lowest set bit."""
    removed_bits, added_bits, one = first & ~second, second & ~first, np.uint64(1)
    removed_bits &= removed_bits - allows_two_edits
    added_bits &= added_bits - allows_two_edits
    return (removed_bits & (removed_bits - one) | added_bits & (added_bits - one)) == 0


@njit(nogil=True, cache=True)
def _prefilter_terms(
    term_ids: NDArray[np.int32],
    lengths: NDArray[np.int32],
    signatures: NDArray[np.uint64],
    word: NDArray[np.uint32],
    max_edits: int,
    start_term_id: int,
    end_term_id: int,
) -> NDArray[np.int32]:
    """Return the ids in the given range of the terms whose length and signature are within `max_edits` of `word`."""
    word_signature, allows_two_edits = _compute_signature(word), np.uint64(max_edits > 1)
    end, candidates = np.searchsorted(lengths, len(word) + max_edits + 1), []
    for block_start in range(np.searchsorted(lengths, len(word) - max_edits), end, _BLOCK_SIZE):
        block = signatures[block_start : min(block_start + _BLOCK_SIZE, end)]
        # This loop has no branch, so it compiles to vector instructions, and it rules out most blocks.
        candidate_count = 0
        for index in range(len(block)):
            candidate_count += _are_signatures_close(word_signature, block[index], allows_two_edits)
        for index in range(len(block) if candidate_count else 0):
            term_id = term_ids[block_start + index]
            if start_term_id <= term_id < end_term_id and _are_signatures_close(
                word_signature, block[index], allows_two_edits
            ):
                candidates.append(term_id)
    return np.array(candidates)
