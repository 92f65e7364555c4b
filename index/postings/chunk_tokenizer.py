"""Tokenizes a batch by chunks. Each distinct chunk is analyzed once in Python, and Numba kernels do the rest."""

import re
from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...analysis.analyzer import Analyzer, ChunkTokens
from ..columns import (
    TERMINATOR,
    ByteBuffer,
    Column,
    Mask,
    Spans,
    StringInterner,
    join_into_buffer,
)

# Keeps a phrase from matching across two values of an array.
POSITION_INCREMENT_GAP = 100
_STRING_OVERHEAD_BYTES = 64  # excluding the text
_MAX_PENDING_WORDS = 16_384
NO_WORD = -1
# A dash or a full stop between two letters or digits is part of a word.
CLAUSE_BREAK = re.compile(r"[,;:|!?()\[\]{}，、。；：｜（）【】–—]| -|[-.] ")

# Each document's words; the position of each; and whether punctuation separates each from the previous word.
TokenizedDocuments = tuple[Column, NDArray[np.int32], Mask]

# The ids of the chunks of all values, and each value's chunk count.
ChunkedValues = tuple[NDArray[np.int32], NDArray[np.int64]]


class TextInterner:
    """Assigns ids in order of first appearance. With many texts it is faster than a dict, and releases the GIL."""

    def __init__(self) -> None:
        self.texts: list[str] = []  # by id
        self._interner = StringInterner()

    @property
    def nbytes(self) -> int:
        return 2 * self._interner.nbytes + _STRING_OVERHEAD_BYTES * len(self.texts)

    def intern_texts(self, texts: list[str]) -> NDArray[np.int32]:
        ids = self._interner.intern_spans(*split_into_chunks(texts, TERMINATOR)[:2])
        is_new = np.diff(np.maximum.accumulate(np.append(len(self.texts) - 1, ids))) > 0
        self.texts += compress(texts, is_new.tobytes())
        return ids


class ChunkTokenizer:
    """Caches the tokens of every distinct chunk. Not thread-safe."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._chunk_interner = StringInterner()
        # For each chunk: (word id, position) of each token, and then (NO_WORD, the chunk's position count).
        # The second number is shifted left by one bit, which is set if a clause break precedes that position.
        self._token_pairs, self._chunk_offsets = array("i"), array("q", [0])
        self._words = TextInterner()

    @property
    def nbytes(self) -> int:
        return (
            2 * self._chunk_interner.nbytes + len(self._token_pairs) * self._token_pairs.itemsize + self._words.nbytes
        )

    def tokenize_documents(self, documents: Sequence[Sequence[str]]) -> TokenizedDocuments:
        values_per_document = np.fromiter(map(len, documents), np.int64, len(documents))
        return self._expand_values(values_per_document, *self._split_values(list(chain.from_iterable(documents))))

    def _expand_values(
        self, values_per_document: NDArray[np.int64], chunk_ids: NDArray[np.int32], chunks_per_value: NDArray[np.int64]
    ) -> TokenizedDocuments:
        chunk_offsets, token_pairs = (
            np.frombuffer(self._chunk_offsets, np.int64),
            np.frombuffer(self._token_pairs, np.int32),
        )
        self._check_token_counts(values_per_document, chunks_per_value, chunk_ids, chunk_offsets)
        offsets, word_ids, positions, starts_clause = expand_chunks(
            values_per_document, chunks_per_value, chunk_ids, chunk_offsets, token_pairs
        )

        words = self._words.texts
        is_used = np.zeros(len(words), np.bool_)
        is_used[word_ids] = True
        used_word_ids = sorted(is_used.nonzero()[0].tolist(), key=words.__getitem__)
        codes = np.empty(len(words), np.int32)
        codes[used_word_ids] = np.arange(len(used_word_ids))
        vocabulary = list(map(words.__getitem__, used_word_ids))
        return Column(offsets, codes.take(word_ids), vocabulary), positions, starts_clause

    def _split_values(self, values: list[str]) -> ChunkedValues:
        separator = ord(" ") if self._analyzer.splits_at_spaces else TERMINATOR
        text, spans, chunks_per_value = split_into_chunks(values, separator)
        return self._intern_chunks(text, spans, self._cache_chunks), chunks_per_value

    def _intern_chunks(
        self, text: ByteBuffer, spans: Spans, cache_chunks: Callable[[list[str]], None], prefix: bytes = b""
    ) -> NDArray[np.int32]:
        """`cache_chunks` must store the tokens of the new chunks, in order. It gets them without `prefix`."""
        chunk_ids = self._chunk_interner.intern_spans(text, spans)
        if (cached_count := len(self._chunk_offsets) - 1) < self._chunk_interner.count:
            terminator = bytes([TERMINATOR])
            chunks = self._chunk_interner.join_strings(cached_count, terminator).split(terminator)
            cache_chunks([chunk.removeprefix(prefix).decode("utf-8", "surrogatepass") for chunk in chunks])
        return chunk_ids

    def _cache_chunks(self, chunks: list[str]) -> None:
        self._store_tokens(chunks, map(self._analyzer.analyze_chunk, chunks))

    def _check_token_counts(self, *_: NDArray[Any]) -> None:
        """A built-in analyzer emits at most a few tokens for each character."""

    def _store_tokens(self, chunks: list[str], tokens_by_chunk: Iterable[ChunkTokens]) -> None:
        first_pair, words = len(self._token_pairs), []
        for chunk, (tokens, position_count) in zip(chunks, tokens_by_chunk, strict=True):
            padded_chunk, gap_start = f" {chunk} ", 0
            has_break = not chunk.isalnum() and CLAUSE_BREAK.search(padded_chunk) is not None
            for word, position, start, end, compound in tokens:
                follows_break = False
                if has_break and not compound:
                    follows_break = CLAUSE_BREAK.search(padded_chunk, gap_start, start + 1) is not None
                    gap_start = end + 1
                words.append(word)
                self._token_pairs.fromlist([0, position << 1 | follows_break])
            ends_with_break = has_break and CLAUSE_BREAK.search(padded_chunk, gap_start) is not None
            self._token_pairs.fromlist([NO_WORD, position_count << 1 | ends_with_break])
            self._chunk_offsets.append(len(self._token_pairs))
            if len(words) >= _MAX_PENDING_WORDS:
                self._assign_word_ids(first_pair, words)
                first_pair, words = len(self._token_pairs), []
        self._assign_word_ids(first_pair, words)

    def _assign_word_ids(self, first_pair: int, words: list[str]) -> None:
        word_ids = np.frombuffer(self._token_pairs, np.int32)[first_pair::2]
        word_ids[word_ids != NO_WORD] = self._words.intern_texts(words)


def split_into_chunks(
    values: list[str], separator: int, prefix: bytes = b""
) -> tuple[ByteBuffer, Spans, NDArray[np.int64]]:
    """Return the encoded values, the spans of their chunks, and the chunk count of each value."""
    encoded = [value.encode("utf-8", "surrogatepass") for value in values]
    text = join_into_buffer([prefix + value for value in encoded] if prefix else encoded)
    return text, *_split_chunks(text, separator)


@njit(nogil=True, cache=True)
def _split_chunks(text: ByteBuffer, separator: int) -> tuple[Spans, NDArray[np.int64]]:
    """Return the chunk spans, and the chunk count of each value."""
    chunk_count = 0
    for byte in text:
        chunk_count += (byte == TERMINATOR) | (byte == separator)
    spans, chunks_per_value = np.zeros((chunk_count + 1, 2), np.int64), np.zeros(chunk_count, np.int64)
    chunk_index = value_index = 0
    for offset, byte in enumerate(text):  # branchless, since chunk boundaries are unpredictable
        spans[chunk_index, 1] = offset
        chunk_index += (byte == TERMINATOR) | (byte == separator)
    for chunk_index in range(chunk_count):
        spans[chunk_index + 1, 0] = spans[chunk_index, 1] + 1
        chunks_per_value[value_index] += 1
        value_index += text[spans[chunk_index, 1]] == TERMINATOR
    return spans[:chunk_count], chunks_per_value[:value_index]


@njit(nogil=True, cache=True)
def expand_chunks(
    values_per_document: NDArray[np.int64],
    chunks_per_value: NDArray[np.int64],
    chunk_ids: NDArray[np.int32],
    chunk_offsets: NDArray[np.int64],
    token_pairs: NDArray[np.int32],
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int32], Mask]:
    token_count = 0
    for chunk_id in chunk_ids:
        token_count += (chunk_offsets[chunk_id + 1] - chunk_offsets[chunk_id]) // 2 - 1
    offsets = np.zeros(len(values_per_document) + 1, np.int64)
    word_ids = np.empty(token_count, np.int32)
    positions = np.empty(token_count, np.int32)
    starts_clause = np.empty(token_count, np.bool_)
    values_read = chunks_read = token_index = 0
    for doc in range(len(values_per_document)):
        position = 0
        for chunk_count in chunks_per_value[values_read : values_read + values_per_document[doc]]:
            is_break_pending = 1
            for chunk_id in chunk_ids[chunks_read : chunks_read + chunk_count]:
                end_marker = chunk_offsets[chunk_id + 1] - 2
                for pair_offset in range(chunk_offsets[chunk_id], end_marker, 2):
                    word_ids[token_index] = token_pairs[pair_offset]
                    positions[token_index] = position + (token_pairs[pair_offset + 1] >> 1)
                    starts_clause[token_index] = (token_pairs[pair_offset + 1] | is_break_pending) & 1
                    token_index, is_break_pending = token_index + 1, 0
                position += token_pairs[end_marker + 1] >> 1
                is_break_pending |= token_pairs[end_marker + 1] & 1
            chunks_read += chunk_count
            position += POSITION_INCREMENT_GAP
        values_read += values_per_document[doc]
        offsets[doc + 1] = token_index
    return offsets, word_ids, positions, starts_clause
