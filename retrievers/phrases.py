"""Phrase queries, scored as in Lucene: BM25 of a frequency to which each occurrence adds 1 / (1 + match length)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec.structs import replace
from numba import njit
from numpy.typing import NDArray

from ..common import InvalidRequest, check_deadline
from ..index.columns import DocIds, Mask, locate_rows, make_readonly
from ..index.postings.inverted_index import LENGTH_TABLE, FieldPostings
from ..index.segments import Segment
from ..index.snapshot import Snapshot
from ..query import Explanation
from .bm25 import Bm25Clause, Bm25FieldParams, Bm25Plan, explain_bm25
from .matches import MAX_SCORE, Matches, Scores
from .plan import QueryPlan

DEADLINE_CHECK_INTERVAL = 1_000_000
MAX_STEPS_PER_DOC = 10_000_000  # reached only if both the phrase and the text repeat terms heavily
Int64Array = NDArray[np.int64]


class PhrasePlan(QueryPlan, frozen=True):
    """Two or more terms, at most `slop` moves from their `positions`. Transposing adjacent terms takes two moves."""

    field: Bm25FieldParams
    clause: Bm25Clause  # the terms in order, and the sum of their idfs
    positions: tuple[int, ...]  # ascending; a stop word leaves a gap
    slop: int = 0

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        clauses = tuple(self._get_required_clauses())
        candidates = Bm25Plan((self.field,), clauses, len(clauses)).score_matches(snapshot, accept_docs).docs
        parts = []
        for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
            start, end = candidates.searchsorted([doc_base, doc_base + len(segment)])
            while start < end:
                check_deadline()
                frequencies, lengths = self._count_occurrences(snapshot, segment, candidates[start:end] - doc_base)
                docs, start = candidates[start : start + len(lengths)], start + len(lengths)
                if np.isnan(frequencies[-1]):
                    raise InvalidRequest(
                        f"the phrase repeats its words too often to be searched for in [{self.field.name}] "
                        f"of document [{snapshot.get_id(int(docs[-1]))}]; shorten it"
                    )
                parts.append(Matches(docs, self._compute_scores(frequencies, lengths)).take_indices(frequencies > 0))
        return Matches.concatenate(parts)

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        return [(self.field.name, term) for term in self.clause.terms]

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        if (score := self.score_doc(snapshot, doc)) is None:
            return None
        segment, local_doc = snapshot.locate_doc(doc)
        frequency, length = self._count_occurrences(snapshot, segment, np.array([local_doc], np.int32))
        description = f"phrase [{' '.join(self.clause.terms)}] with slop {self.slop}"
        boost, idf, tf = explain_bm25(description, self.clause, [(self.field, frequency.item(), length.item())]).details
        if weight := boost.value * idf.value:
            tf = replace(tf, value=score / weight)  # matches the rounding of `_compute_scores`
        return Explanation(score, description, "product", (boost, idf, tf))

    @np.errstate(over="ignore")
    def _compute_scores(self, frequencies: Scores, lengths: NDArray[Any]) -> Scores:
        """Follows Lucene's float32 operations, since cancellation makes the rounding visible for distant matches."""
        float32 = np.float32
        weight = min(float32(self.clause.boost) * (1 + float32(self.field.k1)) * float32(self.clause.idf), MAX_SCORE)
        x = (frequencies * self.field.compute_frequency_weights(lengths)).astype(float32)
        return (weight - weight / (1 + x)).astype(np.float64)

    def _get_required_clauses(self) -> list[Bm25Clause]:
        """Return the clauses that every document with the phrase matches."""
        return [Bm25Clause((term,), 1.0, 1.0) for term in dict.fromkeys(self.clause.terms)]

    def _count_occurrences(self, snapshot: Snapshot, segment: Segment, docs: DocIds) -> tuple[Scores, NDArray[Any]]:
        """Return the phrase frequency and the quantized field length for a prefix of the candidates `docs`."""
        postings = segment.core.postings.fields[self.field.name]
        _, rows = locate_rows(postings.forward_index.words, docs)
        frequencies = self._compute_frequencies(postings, rows)
        lengths = postings.forward_index.get_lengths(snapshot.schema.fields[self.field.name])[rows[: len(frequencies)]]
        return frequencies, LENGTH_TABLE[LENGTH_TABLE.searchsorted(lengths, "right") - 1]

    def _compute_frequencies(self, postings: FieldPostings, rows: DocIds) -> Scores:
        words = postings.forward_index.rows
        term_ids = [postings.term_ids[term] for term in self.clause.terms]
        distinct_term_ids = np.array(sorted(set(term_ids)))
        tokens = (
            make_readonly(words.offsets),
            make_readonly(words.values),
            make_readonly(postings.forward_index.positions),
        )
        phrase = distinct_term_ids, distinct_term_ids.searchsorted(term_ids), np.array(self.positions), self.slop
        return _compute_phrase_frequencies(rows, *tokens, make_readonly(postings.word_term_ids), *phrase)


@njit(nogil=True, cache=True)
def _compute_phrase_frequencies(
    docs: DocIds,
    offsets: Int64Array,
    words: NDArray[np.int32],
    positions: NDArray[np.int32],
    word_term_ids: NDArray[np.int32],
    distinct_term_ids: Int64Array,
    term_slots: Int64Array,
    query_positions: Int64Array,
    slop: int,
) -> Scores:
    """Word w of the phrase is the term `distinct_term_ids[term_slots[w]]`, at position `query_positions[w]`.

    Returns the frequencies of only a prefix of `docs` once `DEADLINE_CHECK_INTERVAL` steps are exceeded.
    """
    first_tokens, occurrence_counts = np.full(len(distinct_term_ids), -1), np.zeros(len(distinct_term_ids), np.int64)
    next_repeats, repeat_ranks = np.empty_like(term_slots), np.empty_like(term_slots)
    for word in range(len(term_slots)):
        repeat_ranks[word], reverse_word = occurrence_counts[term_slots[word]], len(term_slots) - 1 - word
        occurrence_counts[term_slots[word]] += 1
        next_repeats[reverse_word], first_tokens[term_slots[reverse_word]] = (
            first_tokens[term_slots[reverse_word]],
            reverse_word,
        )
    frequencies, next_tokens, steps = np.zeros(len(docs)), np.empty(0, np.int64), 0
    cursors, phrase_starts, heap = (
        np.empty_like(term_slots),
        np.empty_like(term_slots),
        np.empty(len(term_slots) + 1, np.int64),
    )
    popped, is_advanced = np.empty_like(term_slots), np.empty(len(term_slots), np.bool_)
    for index, doc in enumerate(docs):
        if steps > DEADLINE_CHECK_INTERVAL:
            return frequencies[:index]
        start, size = offsets[doc], offsets[doc + 1] - offsets[doc]
        steps += size
        if size > len(next_tokens):
            next_tokens = np.empty(2 * size, np.int64)
        # Link each term's tokens in a list. A token at the previous token's position is a compound, and is skipped.
        first_tokens[:] = -1
        for token in range(size - 1, -1, -1):
            term = word_term_ids[words[start + token]]
            term_slot = min(np.searchsorted(distinct_term_ids, term), len(distinct_term_ids) - 1)
            if distinct_term_ids[term_slot] == term and not (
                token and positions[start + token] == positions[start + token - 1]
            ):
                next_tokens[token], first_tokens[term_slot] = first_tokens[term_slot], token
        # Repeats of a word start on successive tokens.
        for word, term_slot in enumerate(term_slots):
            cursors[word] = first_tokens[term_slot]
            if cursors[word] < 0:
                break
            phrase_starts[word], first_tokens[term_slot] = (
                positions[start + cursors[word]] - query_positions[word],
                next_tokens[cursors[word]],
            )
        else:
            phrase, state = (
                (term_slots, query_positions, next_repeats, repeat_ranks),
                (cursors, phrase_starts, heap, popped, is_advanced),
            )
            frequencies[index], doc_steps = _compute_sloppy_frequency(
                positions[start:], next_tokens, phrase, state, slop
            )
            steps += doc_steps
    return frequencies


@njit(nogil=True, cache=True)
def _compute_sloppy_frequency(
    positions: NDArray[np.int32], next_tokens: Int64Array, phrase: tuple[Any, ...], state: tuple[Any, ...], slop: int
) -> tuple[float, int]:
    """Return one document's phrase frequency and the step count, as in Lucene's SloppyPhraseMatcher.

    `phrase_starts[w]` is the phrase start implied by word w's current token, and their range is the match length.
    The word with the lowest start advances until it passes the next one; its shortest match is one occurrence.
    """
    term_slots, query_positions, next_repeats, repeat_ranks = phrase
    cursors, phrase_starts, heap, popped, is_advanced = state
    frequency, max_start, steps, other_word_count = 0.0, phrase_starts.max(), 0, len(phrase_starts) - 1
    is_advanced[:] = False
    for word in range(len(phrase_starts)):
        push_heap(heap, word, word, phrase_starts)
    while True:
        word = pop_heap(heap, other_word_count + 1, phrase_starts)
        match_length, next_start = max_start - phrase_starts[word], phrase_starts[heap[1]]
        while True:
            # A token matches only one word, so a word that reaches its next repeat's token advances that repeat.
            advancing_word, displaced_count, popped_count = word, 0, 0
            while True:
                token = cursors[advancing_word] = next_tokens[cursors[advancing_word]]
                if token < 0:
                    return frequency + (match_length <= slop) / (1 + match_length), steps
                phrase_starts[advancing_word] = positions[token] - query_positions[advancing_word]
                max_start, advancing_word = max(max_start, phrase_starts[advancing_word]), next_repeats[advancing_word]
                if advancing_word < 0 or cursors[advancing_word] != token:
                    break
                is_advanced[repeat_ranks[advancing_word]], displaced_count = True, displaced_count + 1
            # Advanced words are popped from the heap and pushed again. With slop, Lucene confuses them with
            # repeats of other words and leaves its heap unordered. That changes scores, so it is reproduced here.
            while displaced_count:
                other = popped[popped_count] = pop_heap(heap, other_word_count - popped_count, phrase_starts)
                popped_count += 1
                if is_advanced[repeat_ranks[other]] and (slop or term_slots[other] == term_slots[word]):
                    is_advanced[repeat_ranks[other]], displaced_count = False, displaced_count - 1
            for remaining_count in range(popped_count, 0, -1):
                push_heap(heap, other_word_count - remaining_count, popped[remaining_count - 1], phrase_starts)
            steps += 1 + popped_count
            if steps > MAX_STEPS_PER_DOC:
                return np.nan, steps
            if phrase_starts[word] > next_start:
                break
            match_length = min(match_length, max_start - phrase_starts[word])
        push_heap(heap, other_word_count, word, phrase_starts)
        frequency += (match_length <= slop) / (1 + match_length)


@njit(nogil=True, cache=True)
def _is_before(first: int, second: int, phrase_starts: Int64Array) -> bool:
    return phrase_starts[first] < phrase_starts[second] or (
        phrase_starts[first] == phrase_starts[second] and first < second
    )


@njit(nogil=True, cache=True)
def push_heap(heap: Int64Array, size: int, word: int, phrase_starts: Int64Array) -> None:
    """`heap` has `size` words and starts at index 1."""
    slot = size + 1
    while slot > 1 and _is_before(word, heap[slot // 2], phrase_starts):
        heap[slot], slot = heap[slot // 2], slot // 2
    heap[slot] = word


@njit(nogil=True, cache=True)
def pop_heap(heap: Int64Array, size: int, phrase_starts: Int64Array) -> int:
    first, last, slot = heap[1], heap[size], 1
    while 2 * slot < size:
        child = 2 * slot
        if child + 1 < size and _is_before(heap[child + 1], heap[child], phrase_starts):
            child += 1
        if not _is_before(heap[child], last, phrase_starts):
            break
        heap[slot], slot = heap[child], child
    heap[slot] = last
    return first
