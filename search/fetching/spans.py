"""Finds the offsets of query terms in texts. A prefix check skips most chunks, since analysis costs far more."""

from collections.abc import Iterable, Sequence
from string import punctuation

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...analysis import Analyzer
from ...analysis.custom import CustomAnalyzer
from ...analysis.word_breaks import MAX_TOKEN_LENGTH
from ...common import CHARACTERS_PER_TOKEN, charge_budget, check_deadline

Span = tuple[int, int]

_MAX_PREFIXES = 64
_MAX_CACHED_CHUNKS = 20_000
_ROWS_PER_BLOCK = 1_024
_SPACE, _FIRST_LETTER, _LAST_LETTER = b" az"
_ASCII_LIMIT = 128
_PUNCTUATION = punctuation.encode()
# Each ASCII character in lower case, or 0 for the punctuation that a compound leaves out.
_NORMALIZED_ASCII = np.array(
    [0 if code in _PUNCTUATION else ord(chr(code).lower()) for code in range(_ASCII_LIMIT)], np.uint8
)


class TermSpanFinder:
    """Finds one field's terms."""

    def __init__(self, analyzer: Analyzer, terms: set[str]) -> None:
        self._analyzer, self._terms = analyzer, terms
        self._chunk_cache: dict[str, list[Span]] = {}
        # An ASCII chunk with one of the terms contains one of the prefixes.
        ascii_terms = [term for term in terms if term.isascii() and " " not in term]
        prefixes = {
            prefix.encode().lower().translate(None, b"\0" + _PUNCTUATION)
            for term in ascii_terms
            for prefix in (analyzer.get_source_prefixes(term) if len(ascii_terms) <= _MAX_PREFIXES else {""})
        }
        self._prefixes = np.frombuffer(b"\0".join([*prefixes, b""]), np.uint8)

    def find_spans(self, texts: Sequence[str]) -> list[list[Span]]:
        """Return the sorted, disjoint spans of each text."""
        if isinstance(self._analyzer, CustomAnalyzer):
            return [self._find_custom_spans(self._analyzer, text) for text in texts]
        if not self._analyzer.splits_at_spaces:
            charge_budget("highlight tokens", max(len(texts), sum(map(len, texts)) // CHARACTERS_PER_TOKEN))
            return list(map(self._analyze_chunk, texts))
        joined, spans_by_text, chunk_cache = " ".join([*texts, ""]), [[] for _ in texts], self._chunk_cache
        characters = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.uint32)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        rows = _find_candidate_chunks(characters, lengths, self._prefixes)
        charge_budget("highlight tokens", max(len(rows), int((rows[:, 3] - rows[:, 2]).sum()) // CHARACTERS_PER_TOKEN))
        for block_start in range(0, len(rows), _ROWS_PER_BLOCK):
            check_deadline()
            if len(chunk_cache) > _MAX_CACHED_CHUNKS:
                chunk_cache.clear()
            for text_index, offset, chunk_start, chunk_end in rows[
                block_start : block_start + _ROWS_PER_BLOCK
            ].tolist():
                chunk = joined[chunk_start:chunk_end]
                if (spans := chunk_cache.get(chunk)) is None:
                    spans = chunk_cache[chunk] = self._analyze_chunk(chunk)
                for start, end in spans:
                    spans_by_text[text_index].append((offset + start, offset + end))
        return spans_by_text

    def _find_custom_spans(self, analyzer: CustomAnalyzer, text: str) -> list[Span]:
        check_deadline()
        charge_budget("highlight tokens", estimate := 1 + len(text) // CHARACTERS_PER_TOKEN)
        tokens = analyzer.analyze_stream(text).tokens
        charge_budget("highlight tokens", max(len(tokens) - estimate, 0))
        spans = [(start, end) for term, _, start, end, _, _ in tokens if term in self._terms and start < end]
        return merge_spans(spans, joins_adjacent=False)

    def _analyze_chunk(self, chunk: str) -> list[Span]:
        stem, terms = self._analyzer.stem, self._terms
        spans = [row[2:4] for row in self._analyzer.analyze_chunk_cached(chunk)[0] if stem(row[0]) in terms]
        return merge_spans(spans) if len(spans) > 1 else spans


def merge_spans(spans: Iterable[Span], *, joins_adjacent: bool = True) -> list[Span]:
    """Joins spans that overlap, and by default those that touch, as those of a compound and its parts do."""
    disjoint: list[Span] = []
    for start, end in sorted(spans):
        if disjoint and start < disjoint[-1][1] + joins_adjacent:
            disjoint[-1] = disjoint[-1][0], max(end, disjoint[-1][1])
        else:
            disjoint.append((start, end))
    return disjoint


@njit(nogil=True, cache=True)
def _find_candidate_chunks(
    characters: NDArray[np.uint32], lengths: NDArray[np.int64], prefixes: NDArray[np.uint8]
) -> NDArray[np.int64]:
    """Return rows of (text index, offset in the text, start, end). A space ends each text, and a 0 each prefix."""
    rows, count = np.empty((np.count_nonzero(characters == _SPACE), 4), np.int64), 0
    position = 0
    for text_index, length in enumerate(lengths):
        text_start = position
        while position < text_start + length + 1:
            start, is_candidate, in_word = position, False, False
            while characters[position] != _SPACE:
                if characters[position] >= _ASCII_LIMIT or position - start >= MAX_TOKEN_LENGTH:
                    is_candidate = True
                else:
                    is_letter = _FIRST_LETTER <= _NORMALIZED_ASCII[characters[position]] <= _LAST_LETTER
                    # No token starts between two letters.
                    is_candidate = is_candidate or (
                        not (in_word and is_letter) and _starts_with_prefix(characters, position, prefixes)
                    )
                    in_word = is_letter
                position += 1
            if is_candidate:
                rows[count] = text_index, start - text_start, start, position
                count += 1
            position += 1
    return rows[:count]


@njit(nogil=True, cache=True, inline="always")
def _starts_with_prefix(characters: NDArray[np.uint32], start: int, prefixes: NDArray[np.uint8]) -> bool:
    position, is_match = start, True
    for letter in prefixes:
        if not letter:
            if is_match:
                return True
            position, is_match = start, True
        elif is_match:
            while position > start and not _NORMALIZED_ASCII[characters[position] % _ASCII_LIMIT]:
                position += 1
            position, is_match = position + 1, _NORMALIZED_ASCII[characters[position] % _ASCII_LIMIT] == letter
    return False
