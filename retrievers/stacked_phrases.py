"""Phrases in which a position can hold several terms, in the query or in the field, as custom analyzers make them."""

from collections import Counter
from typing import Any, override

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..index.columns import DocIds, compute_offsets, make_readonly
from ..index.postings.inverted_index import FieldPostings
from .bm25 import Bm25Clause
from .matches import Scores
from .phrases import DEADLINE_CHECK_INTERVAL, MAX_STEPS_PER_DOC, Int64Array, PhrasePlan, pop_heap, push_heap

# A sequence of (term, offset from the start of the path) pairs. The path ends after its last term.
SpanPath = tuple[tuple[str, int], ...]


class StackedPhrasePlan(PhrasePlan, frozen=True, kw_only=True):
    """Lucene's MultiPhraseQuery: any of the terms `alternatives[w]` can be word w, which is at `positions[w]`."""

    alternatives: tuple[tuple[str, ...], ...]

    @override
    def _get_required_clauses(self) -> list[Bm25Clause]:
        return [Bm25Clause(terms, 1.0, 1.0) for terms in dict.fromkeys(self.alternatives)]

    @override
    def _compute_frequencies(self, postings: FieldPostings, rows: DocIds) -> Scores:
        tokens = _build_token_arrays(postings, self.alternatives)
        phrase = np.array(self.positions), *_find_repeats(self.alternatives), self.slop
        return _compute_stacked_frequencies(rows, tokens, *phrase)


class GraphPhrasePlan(PhrasePlan, frozen=True, kw_only=True):
    """Lucene's ordered SpanNearQuery without slop: each of `sections` follows the last, and any of its paths counts."""

    sections: tuple[tuple[SpanPath, ...], ...]

    @override
    def _get_required_clauses(self) -> list[Bm25Clause]:
        return [Bm25Clause(tuple({path[0][0] for path in paths}), 1.0, 1.0) for paths in self.sections]

    @override
    def _compute_frequencies(self, postings: FieldPostings, rows: DocIds) -> Scores:
        paths = [path for section in self.sections for path in section]
        words = [word for path in paths for word in path]
        return _compute_graph_frequencies(
            rows,
            _build_token_arrays(postings, tuple([(term,) for term, _ in words])),
            compute_offsets(np.array(list(map(len, self.sections)))),
            compute_offsets(np.array(list(map(len, paths)))),
            np.array([offset for _, offset in words]),
        )


def _build_token_arrays(postings: FieldPostings, alternatives: tuple[tuple[str, ...], ...]) -> tuple[Any, ...]:
    """Return the forward index, the phrase's term ids in order with the word of each, and the number of words."""
    pairs = [(postings.term_ids.get(term, -1), word) for word, terms in enumerate(alternatives) for term in terms]
    term_ids, words = np.array(sorted(pairs)).T.copy()
    forward_index = postings.forward_index
    arrays = forward_index.rows.offsets, forward_index.rows.values, forward_index.positions, postings.word_term_ids
    return *map(make_readonly, arrays), term_ids, words, len(alternatives)


def _find_repeats(alternatives: tuple[tuple[str, ...], ...]) -> tuple[Int64Array, Int64Array, bool]:
    """Group the words that share terms, since they cannot match the same position.

    Return each word's group or -1, its rank in that group, and whether a word in a group has several terms.
    """
    counts = Counter(term for terms in alternatives for term in terms)
    groups, first_words = np.full(len(alternatives), -1), dict[str, int]()
    for word, terms in enumerate(alternatives):
        for term in terms:
            if counts[term] > 1:
                groups[word] = word if groups[word] < 0 else groups[word]
                groups[groups == groups[word]] = groups[first_words.setdefault(term, word)]
    ranks = np.array([np.count_nonzero(groups[:word] == group) for word, group in enumerate(groups)])
    return groups, ranks, any(len(terms) > 1 and group >= 0 for terms, group in zip(alternatives, groups, strict=True))


@njit(nogil=True, cache=True)
def _gather_positions(row: int, tokens: tuple[Any, ...]) -> tuple[Int64Array, Int64Array]:
    """Return (starts, positions): word w occurs at `positions[starts[w]:starts[w + 1]]`. Too many leave both empty."""
    offsets, word_ids, token_positions, word_term_ids, term_ids, words, word_count = tokens
    starts, positions = np.zeros(word_count + 2, np.int64), np.empty(0, np.int64)
    for is_counted in (False, True):
        for token in range(offsets[row], offsets[row + 1]):
            term_id = word_term_ids[word_ids[token]]
            pair = np.searchsorted(term_ids, term_id)
            while pair < len(term_ids) and term_ids[pair] == term_id:
                if is_counted:
                    positions[starts[words[pair] + 1]] = token_positions[token]
                starts[words[pair] + 2 - is_counted] += 1
                pair += 1
        if not is_counted:
            starts = starts.cumsum()
            if starts[-1] > MAX_STEPS_PER_DOC:
                return positions, positions
            positions = np.empty(starts[-1], np.int64)
    return starts[:-1], positions


@njit(nogil=True, cache=True)
def _compute_stacked_frequencies(
    rows: DocIds,
    tokens: tuple[Any, ...],
    query_positions: Int64Array,
    groups: Int64Array,
    ranks: Int64Array,
    has_stacked_repeats: bool,
    slop: int,
) -> Scores:
    """Like `_compute_phrase_frequencies`, this may return the frequencies of only a prefix of `rows`."""
    frequencies, steps = np.zeros(len(rows)), 0
    for index, row in enumerate(rows):
        if steps > DEADLINE_CHECK_INTERVAL:
            return frequencies[:index]
        starts, positions = _gather_positions(row, tokens)
        steps += len(positions) + tokens[0][row + 1] - tokens[0][row]
        if not len(starts):
            frequencies[index] = np.nan
        elif slop:
            phrase = starts, positions, query_positions, groups, ranks
            frequencies[index], doc_steps = _compute_sloppy_frequency(phrase, has_stacked_repeats, slop)
            steps += doc_steps
        else:
            offsets = query_positions - query_positions[0]
            for start in positions[: starts[1]]:
                frequencies[index] += _has_words(starts, positions, 1, len(offsets), offsets, start)
        if np.isnan(frequencies[index]):
            return frequencies[: index + 1]
    return frequencies


@njit(nogil=True, cache=True)
def _has_words(
    starts: Int64Array, positions: Int64Array, first_word: int, end_word: int, offsets: Int64Array, start: int
) -> bool:
    """Whether each word in the range occurs at its offset from the position `start`."""
    for word in range(first_word, end_word):
        occurrences = positions[starts[word] : starts[word + 1]]
        index = np.searchsorted(occurrences, start + offsets[word])
        if index == len(occurrences) or occurrences[index] != start + offsets[word]:
            return False
    return True


@njit(nogil=True, cache=True)
def _compute_sloppy_frequency(phrase: tuple[Any, ...], has_stacked_repeats: bool, slop: int) -> tuple[float, int]:
    """The algorithm of `phrases.py`, but words collide by position, and in any order."""
    starts, positions, query_positions, groups, ranks = phrase
    word_count, cursors = len(groups), starts[:-1].copy()
    if not has_stacked_repeats:
        cursors += ranks * (groups >= 0)
    if (cursors >= starts[1:]).any():
        return 0.0, 0
    phrase_starts = positions[cursors] - query_positions
    word = steps = 0
    while has_stacked_repeats and word < word_count:
        other, steps = _find_collision(word, groups, phrase_starts, query_positions), steps + word_count
        if other < 0:
            word += 1
        elif steps > MAX_STEPS_PER_DOC:
            return np.nan, steps
        elif not _advance_word(_select_lesser(word, other, phrase_starts), phrase, cursors, phrase_starts):
            return 0.0, steps

    heap, popped, is_advanced = (
        np.empty(word_count + 1, np.int64),
        np.empty_like(groups),
        np.zeros(word_count, np.bool_),
    )
    for word in range(word_count):
        push_heap(heap, word, word, phrase_starts)
    frequency, max_start = 0.0, phrase_starts.max()
    while True:
        word = pop_heap(heap, word_count, phrase_starts)
        match_length, next_start = max_start - phrase_starts[word], phrase_starts[heap[1]]
        while True:
            advancing_word, displaced_count, popped_count = word, 0, 0
            while advancing_word >= 0:
                if not _advance_word(advancing_word, phrase, cursors, phrase_starts):
                    return frequency + (match_length <= slop) / (1 + match_length), steps
                max_start, steps = max(max_start, phrase_starts[advancing_word]), steps + word_count
                other = _find_collision(advancing_word, groups, phrase_starts, query_positions)
                if other >= 0 and other != word and not is_advanced[ranks[other]]:
                    is_advanced[ranks[other]], displaced_count = True, displaced_count + 1
                advancing_word = _select_lesser(advancing_word, other, phrase_starts) if other >= 0 else -1
            while displaced_count:
                other = popped[popped_count] = pop_heap(heap, word_count - 1 - popped_count, phrase_starts)
                popped_count += 1
                if groups[other] >= 0 and is_advanced[ranks[other]]:
                    is_advanced[ranks[other]], displaced_count = False, displaced_count - 1
            for remaining_count in range(popped_count, 0, -1):
                push_heap(heap, word_count - 1 - remaining_count, popped[remaining_count - 1], phrase_starts)
            if steps > MAX_STEPS_PER_DOC:
                return np.nan, steps
            if phrase_starts[word] > next_start:
                break
            match_length = min(match_length, max_start - phrase_starts[word])
        push_heap(heap, word_count - 1, word, phrase_starts)
        frequency += (match_length <= slop) / (1 + match_length)


@njit(nogil=True, cache=True)
def _advance_word(word: int, phrase: tuple[Any, ...], cursors: Int64Array, phrase_starts: Int64Array) -> bool:
    """Move `word` to its next occurrence, if it has one."""
    starts, positions, query_positions, _, _ = phrase
    cursors[word] += 1
    if cursors[word] == starts[word + 1]:
        return False
    phrase_starts[word] = positions[cursors[word]] - query_positions[word]
    return True


@njit(nogil=True, cache=True)
def _find_collision(word: int, groups: Int64Array, phrase_starts: Int64Array, query_positions: Int64Array) -> int:
    """Return another word of the same group at the same position of the document, or -1."""
    position = phrase_starts[word] + query_positions[word]
    for other in range(len(groups) if groups[word] >= 0 else 0):
        if (
            other != word
            and groups[other] == groups[word]
            and phrase_starts[other] + query_positions[other] == position
        ):
            return other
    return -1


@njit(nogil=True, cache=True)
def _select_lesser(first: int, second: int, phrase_starts: Int64Array) -> int:
    return first if phrase_starts[first] < phrase_starts[second] else second


@njit(nogil=True, cache=True)
def _compute_graph_frequencies(
    rows: DocIds, tokens: tuple[Any, ...], section_starts: Int64Array, path_starts: Int64Array, offsets: Int64Array
) -> Scores:
    """Section s has the paths from `section_starts[s]`, and path p the words from `path_starts[p]`."""
    frequencies, steps, section_count = np.zeros(len(rows)), 0, len(section_starts) - 1
    for index, row in enumerate(rows):
        if steps > DEADLINE_CHECK_INTERVAL:
            return frequencies[:index]
        starts, positions = _gather_positions(row, tokens)
        if not len(starts):
            frequencies[index] = np.nan
            return frequencies[: index + 1]
        steps += len(positions) + tokens[0][row + 1] - tokens[0][row]
        # Each section's occurrences in order, as start << 32 | end.
        spans, span_starts = np.empty(len(positions), np.int64), np.zeros(section_count + 1, np.int64)
        for section in range(section_count):
            span_count = span_starts[section]
            for path in range(section_starts[section], section_starts[section + 1]):
                first_word, end_word = path_starts[path], path_starts[path + 1]
                for position in positions[starts[first_word] : starts[first_word + 1]]:
                    start = position - offsets[first_word]
                    if start >= 0 and _has_words(starts, positions, first_word + 1, end_word, offsets, start):
                        _insert_sorted(
                            spans, span_starts[section], span_count, start << 32 | start + offsets[end_word - 1] + 1
                        )
                        span_count += 1
            span_starts[section + 1] = span_count
        frequencies[index] = _count_adjacent_spans(spans, span_starts)
    return frequencies


@njit(nogil=True, cache=True)
def _insert_sorted(values: NDArray[np.int64], start: int, end: int, value: int) -> None:
    """`values[start:end]` is sorted, and `values[end]` is free."""
    while end > start and values[end - 1] > value:
        values[end], end = values[end - 1], end - 1
    values[end] = value


@njit(nogil=True, cache=True)
def _count_adjacent_spans(spans: Int64Array, span_starts: Int64Array) -> int:
    """As in Lucene, each section takes its first span after the previous one, and never moves back."""
    count, cursors = 0, span_starts.copy()
    for span in spans[: span_starts[1]]:
        end, gap = span & 0xFFFFFFFF, 0
        for section in range(1, len(span_starts) - 1):
            while cursors[section] < span_starts[section + 1] and spans[cursors[section]] >> 32 < end:
                cursors[section] += 1
            if cursors[section] == span_starts[section + 1]:
                return count
            gap, end = gap + (spans[cursors[section]] >> 32) - end, spans[cursors[section]] & 0xFFFFFFFF
        count += gap == 0
    return count
