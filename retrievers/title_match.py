"""Measures how closely a title matches the words of a query, and whether a code field equals the query."""

from bisect import bisect_left
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ..common.gil import acquire_gil, release_gil
from ..index.columns import DocIds, Mask
from ..index.postings.inverted_index import FieldPostings
from ..index.snapshot import Snapshot
from .field_tokens import ROW_NANOSECONDS, TokenArrays, get_token_arrays, iter_field_rows, prefetch_tokens
from .matches import Scores
from .word_index import TRIGRAM_MASK, find_stem_words, get_word_index, hash_trigram

TITLE_FEATURES = ("trigrams", "typed_form", "word_order", "title_start", "title_coverage", "exact_title")
MAX_QUERY_WORDS = 32
MAX_TITLE_POSITIONS = 100

_MAX_TRIGRAMS = 63  # one bit each in an int64
_FEATURE_COUNT = len(TITLE_FEATURES)
_WORD_CACHE_SIZE = 128  # a power of two
_LAST_CHARACTER = "\U0010ffff"

Int64Array = NDArray[np.int64]


# The query's trigrams with their words and weights, a bitmap of the words that may match, and a cache of those words.
_ScanState = tuple[Int64Array, Int64Array, Scores, NDArray[np.uint8], Int64Array]


class QueryWord(NamedTuple):
    text: str  # unstemmed
    term: str
    position: int
    weight: float  # its share of the query's IDF
    forms: tuple[str, ...]  # the unstemmed words that count as typed, if they have the stem `term`
    synonyms: tuple[str, ...] = ()  # terms, any form of which counts as typed
    is_prefix: bool = False  # whether every word that starts with `text` counts as typed


class TitleMatcher:
    """Computes `TITLE_FEATURES`, each in 0..1, for at most `MAX_QUERY_WORDS` words."""

    def __init__(self, field: str, words: tuple[QueryWord, ...]) -> None:
        self._field, self._words = field, words
        self._scan_arguments: dict[FieldPostings, tuple[Any, ...]] = {}
        self._weights = np.array([word.weight for word in words])
        self._layout = np.array([(word.position, len(word.text)) for word in words])
        self._characters = _encode_characters("".join([word.text for word in words]))

    def __reduce__(self) -> tuple[Any, ...]:
        return TitleMatcher, (self._field, self._words)

    def compute_features(self, snapshot: Snapshot, docs: DocIds) -> NDArray[np.float64]:
        """Return a row for each of the ascending `docs`."""
        features = np.zeros((len(docs), _FEATURE_COUNT))
        for postings, rows, indices in iter_field_rows(snapshot, self._field, docs):
            if (arguments := self._scan_arguments.get(postings)) is None:
                arguments = self._scan_arguments[postings] = self._build_scan_arguments(postings)
            features[indices] = _compute_title_features(rows, *arguments)
        return features

    def _build_scan_arguments(self, postings: FieldPostings) -> tuple[Any, ...]:
        characters, tokens = postings.forward_index.word_characters, get_token_arrays(postings)
        query_arrays = *self._build_lookup_tables(postings), self._weights, self._layout
        state = _prepare_scan(len(postings.word_term_ids), *get_word_index(postings), *query_arrays, self._characters)
        return tokens, characters.offsets, characters.values, *query_arrays, state

    def _build_lookup_tables(self, postings: FieldPostings) -> tuple[Int64Array, Int64Array]:
        """Return rows of (term id, query word, is a synonym), and rows of (first word id, end word id, query word)."""
        vocabulary, term_ids = postings.forward_index.rows.vocabulary or [], postings.term_ids
        terms: list[int] = []
        word_ranges: list[int] = []
        for index, word in enumerate(self._words):
            for synonym in word.synonyms:
                terms += term_ids.get(synonym, -1), index, True
            if (term_id := term_ids.get(word.term)) is not None:
                terms += term_id, index, False
                for text, word_id in find_stem_words(postings, term_id).items():
                    if text in word.forms:
                        word_ranges += word_id, word_id + 1, index
            if word.is_prefix:
                start, end = bisect_left(vocabulary, word.text), bisect_left(vocabulary, word.text + _LAST_CHARACTER)
                word_ranges += start, end, index
        return np.array(terms, np.int64).reshape(-1, 3), np.array(word_ranges, np.int64).reshape(-1, 3)


def match_full_value(snapshot: Snapshot, field: str, text: str, docs: DocIds) -> Mask:
    """Return which of the ascending `docs` have a value of `field` whose words, concatenated, are `text`."""
    is_match = np.zeros(len(docs), np.bool_)
    for postings, rows, indices in iter_field_rows(snapshot, field, docs):
        characters = postings.forward_index.word_characters
        is_match[indices] = _match_full_value(
            rows, get_token_arrays(postings), characters.offsets, characters.values, _encode_characters(text)
        )
    return is_match


def _encode_characters(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


@njit(cache=True, error_model="numpy")
def _prepare_scan(
    vocabulary_size: int,
    bucket_count: int,
    key_offsets: NDArray[np.int32],
    key_word_ids: NDArray[np.int32],
    query_terms: Int64Array,
    typed_ranges: Int64Array,
    weights: Scores,
    layout: Int64Array,
    query_characters: NDArray[np.uint32],
) -> _ScanState:
    """`layout` has each query word's position and length."""
    word_count, trigram_count, start = len(weights), 0, 0
    trigrams, trigram_words = np.empty(_MAX_TRIGRAMS, np.int64), np.empty(_MAX_TRIGRAMS, np.int64)
    trigram_weights, keys = np.empty(_MAX_TRIGRAMS), [bucket_count + term for term in query_terms[:, 0] if term >= 0]
    for word in range(word_count):
        count, trigram = min(max(layout[word, 1] - 2, 0), _MAX_TRIGRAMS - trigram_count), 0
        for offset in range(count + 2 if count else 0):
            trigram = (trigram << 21 | np.int64(query_characters[start + offset])) & TRIGRAM_MASK
            if offset >= 2:
                trigrams[trigram_count], trigram_words[trigram_count] = trigram, word
                trigram_weights[trigram_count], trigram_count = weights[word] / count, trigram_count + 1
                keys.append(hash_trigram(trigram, bucket_count))
        start += layout[word, 1]

    # A bitmap of the words that may match. Reading the stem and characters of the others would miss the CPU cache.
    candidate_words = np.zeros(vocabulary_size // 8 + 1, np.uint8)
    for key in keys:
        for word_id in key_word_ids[key_offsets[key] : key_offsets[key + 1]]:
            candidate_words[np.uint32(word_id >> 3)] |= 1 << (word_id & 7)
    for entry in range(len(typed_ranges)):
        for word_id in range(typed_ranges[entry, 0], typed_ranges[entry, 1]):
            candidate_words[word_id >> 3] |= 1 << (word_id & 7)

    # Direct-mapped, by word id. A row is (word id, query words with its stem, those it is typed as, trigrams).
    word_cache = np.full((_WORD_CACHE_SIZE, 4), -1, np.int64)
    return trigrams[:trigram_count], trigram_words, trigram_weights, candidate_words, word_cache


@njit(cache=True, error_model="numpy")
def _compute_title_features(
    rows: DocIds,
    tokens: TokenArrays,
    character_offsets: Int64Array,
    characters: NDArray[np.uint32],
    query_terms: Int64Array,
    typed_ranges: Int64Array,
    weights: Scores,
    layout: Int64Array,
    state: _ScanState,
) -> NDArray[np.float64]:
    """Sets of query words and of trigrams are bit masks."""
    offsets, word_ids, positions, _, word_term_ids = tokens
    trigrams, trigram_words, trigram_weights, candidate_words, word_cache = state
    word_count, trigram_count = len(weights), len(trigrams)
    last_positions, pair_scores = np.empty(word_count, np.int64), np.empty(word_count)
    features, thread_state = np.zeros((len(rows), _FEATURE_COUNT)), release_gil(ROW_NANOSECONDS * len(rows))
    for index, row in enumerate(rows):
        prefetch_tokens(tokens, rows, index)
        seen_words = typed_words = seen_trigrams = title_length = covered_count = in_place_words = 0
        previous_position = covered_position = -1
        for word in range(word_count):
            pair_scores[word] = 0
        for token in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            word_id, position = word_ids[token], positions[token]
            if position >= MAX_TITLE_POSITIONS:
                break
            is_plain = position != previous_position  # a compound follows the plain token at its position
            title_length, previous_position = title_length + is_plain, position
            if not candidate_words[np.uint32(word_id >> 3)] >> (word_id & 7) & 1:
                continue
            slot = np.uint32(word_id & (_WORD_CACHE_SIZE - 1))
            if word_cache[slot, 0] != word_id:
                stem_bits = typed_bits = trigram_bits = 0
                for entry in range(len(query_terms)):
                    if query_terms[entry, 0] == word_term_ids[word_id]:
                        stem_bits |= 1 << query_terms[entry, 1]
                        typed_bits |= query_terms[entry, 2] << query_terms[entry, 1]
                for entry in range(len(typed_ranges)):
                    if typed_ranges[entry, 0] <= word_id < typed_ranges[entry, 1]:
                        typed_bits |= 1 << typed_ranges[entry, 2]
                trigram = 0
                for offset in range(character_offsets[word_id], character_offsets[word_id + 1]):
                    trigram = (trigram << 21 | np.int64(characters[offset])) & TRIGRAM_MASK
                    for entry in range(trigram_count):
                        trigram_bits |= np.int64(trigrams[entry] == trigram) << entry
                word_cache[slot, 0], word_cache[slot, 1] = word_id, stem_bits | typed_bits
                word_cache[slot, 2], word_cache[slot, 3] = typed_bits, trigram_bits
            stem_bits, typed_bits = word_cache[slot, 1], word_cache[slot, 2]
            seen_trigrams |= word_cache[slot, 3]
            if not stem_bits:
                continue
            typed_words |= typed_bits
            if typed_bits and covered_position != position:
                covered_count, covered_position = covered_count + 1, position
            if is_plain and title_length <= word_count:
                in_place_words |= typed_bits & 1 << (title_length - 1)
            # In descending order, so that a repeated query word does not pair with itself.
            for word in range(word_count - 1, -1, -1):
                if stem_bits >> word & 1:
                    if word and seen_words >> (word - 1) & 1:
                        query_distance = max(layout[word, 0] - layout[word - 1, 0], 1)
                        distance = max(position - last_positions[word - 1], query_distance)
                        pair_scores[word] = max(pair_scores[word], query_distance / distance)
                    last_positions[word] = position
            seen_words |= stem_bits

        typed_share = partial_share = pair_total = 0.0
        for word in range(word_count):
            typed_share += weights[word] * (typed_words >> word & 1)
            pair_total += pair_scores[word]
        while seen_trigrams:
            entry = trailing_zeros(seen_trigrams)  # pyright: ignore[reportCallIssue]
            partial_share += trigram_weights[entry] * (~typed_words >> trigram_words[entry] & 1)
            seen_trigrams &= seen_trigrams - 1
        features[index, 0], features[index, 1] = typed_share + partial_share, typed_share
        features[index, 2] = pair_total / max(word_count - 1, 1)
        features[index, 3] = in_place_words & 1
        features[index, 4] = covered_count / max(title_length, 1)
        features[index, 5] = in_place_words == (1 << word_count) - 1 and word_count == title_length
    acquire_gil(thread_state)
    return features


@njit(cache=True)
def _match_full_value(
    rows: DocIds,
    tokens: TokenArrays,
    character_offsets: Int64Array,
    characters: NDArray[np.uint32],
    expected: NDArray[np.uint32],
) -> Mask:
    offsets, word_ids, positions, starts_clause, _ = tokens
    is_match, thread_state = np.zeros(len(rows), np.bool_), release_gil(ROW_NANOSECONDS * len(rows))
    for index, row in enumerate(rows):
        prefetch_tokens(tokens, rows, index)
        length, is_prefix = 0, False
        for token in range(offsets[row], offsets[row + 1]):
            if token > offsets[row] and positions[token] == positions[token - 1]:
                continue
            if starts_clause[token]:  # a new value, or the next code of a list such as "A1, A2"
                is_match[index] |= is_prefix and length == len(expected)
                length, is_prefix = 0, True
            for offset in range(character_offsets[word_ids[token]], character_offsets[word_ids[token] + 1]):
                is_prefix = is_prefix and length < len(expected) and characters[offset] == expected[length]
                length += 1
        is_match[index] |= is_prefix and length == len(expected)
    acquire_gil(thread_state)
    return is_match
