"""Maps byte strings to dense ids, without the GIL and without a Python object per string."""

import secrets
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

ByteBuffer = NDArray[np.uint8]
Spans = NDArray[np.int64]  # rows of (start, end)

TERMINATOR = 0xFF  # never occurs in UTF-8
_WORD_SIZE = 8  # bytes per read; buffers need this much padding at the end
# Random, to prevent hash flooding.
_HASH_MULTIPLIER = np.uint64(secrets.randbits(64) | 1)
_HALF_WORD_BITS = np.uint64(32)
_LOW_HALF_MASK = np.uint64(2**32 - 1)


def join_into_buffer(parts: Iterable[bytes]) -> ByteBuffer:
    """Return each part followed by `TERMINATOR`, and then padding."""
    return np.frombuffer(bytes([TERMINATOR]).join([*parts, bytes(_WORD_SIZE)]), np.uint8)


class StringInterner:
    """Assigns ids from 0 in order of first appearance, like Lucene's BytesRefHash. Not thread-safe."""

    def __init__(self) -> None:
        self.count = 0
        self._pool = np.empty(0, np.uint8)  # the distinct strings, each followed by TERMINATOR
        self._starts = np.zeros(1, np.int64)
        self._table = np.zeros(256, np.uint64)  # high half: the string's hash; low half: its id + 1

    @property
    def nbytes(self) -> int:
        return self._starts.item(self.count) + self._table.nbytes + self.count * self._starts.itemsize

    def intern_spans(self, text: ByteBuffer, spans: Spans) -> NDArray[np.int32]:
        """Return the id of each span. `text` must come from `join_into_buffer`, and the spans must not be adjacent."""
        self._pool = _ensure_capacity(self._pool, self._starts.item(self.count), len(text))
        self._starts = _ensure_capacity(self._starts, self.count + 1, len(spans))
        string_ids, self._table, self.count = _intern_spans(
            text, spans, self._pool, self._starts, self._table, self.count, _HASH_MULTIPLIER
        )
        return string_ids

    def join_strings(self, first_id: int, separator: bytes) -> bytes:
        """Join the strings with ids from `first_id` on."""
        start, end = self._starts.item(first_id), self._starts.item(self.count)
        return self._pool[start:end][:-1].tobytes().replace(bytes([TERMINATOR]), separator)


def _ensure_capacity(array: NDArray[Any], used_size: int, extra_size: int) -> NDArray[Any]:
    if used_size + extra_size <= len(array):
        return array
    resized = np.empty(2 * used_size + extra_size, array.dtype)
    resized[:used_size] = array[:used_size]
    return resized


@njit(nogil=True, cache=True)
def _intern_spans(
    text: ByteBuffer,
    spans: Spans,
    pool: ByteBuffer,
    starts: NDArray[np.int64],
    table: NDArray[np.uint64],
    count: int,
    multiplier: np.uint64,
) -> tuple[NDArray[np.int32], NDArray[np.uint64], int]:
    text_words, pool_words = _view_unaligned_words(text), _view_unaligned_words(pool)
    string_ids = np.empty(len(spans), np.int32)
    for index in range(len(spans)):
        start, size = spans[index, 0], spans[index, 1] - spans[index, 0]
        digest = multiplier
        for offset in range(0, size, _WORD_SIZE):
            word = _truncate_word(text_words[start + offset], size - offset) * multiplier
            digest = (digest ^ word ^ (word >> _HALF_WORD_BITS)) * multiplier
            digest ^= digest >> _HALF_WORD_BITS
        digest = (digest + np.uint64(size)) * multiplier >> _HALF_WORD_BITS

        slot, string_id = np.int64(digest), -1
        while string_id < 0:
            slot &= len(table) - 1
            if not table[slot]:
                string_id, count = count, count + 1
                table[slot] = digest << _HALF_WORD_BITS | np.uint64(count)
                for offset in range(0, size, _WORD_SIZE):
                    pool_words[starts[string_id] + offset] = text_words[start + offset]
                pool[starts[string_id] + size] = TERMINATOR
                starts[count] = starts[string_id] + size + 1
            elif table[slot] >> _HALF_WORD_BITS == digest:
                candidate_id = np.int64(table[slot] & _LOW_HALF_MASK) - 1
                offset = 0 if starts[candidate_id + 1] - starts[candidate_id] == size + 1 else -1
                while 0 <= offset < size and not _truncate_word(
                    text_words[start + offset] ^ pool_words[starts[candidate_id] + offset], size - offset
                ):
                    offset += _WORD_SIZE
                string_id = candidate_id if offset >= size else -1
            slot += 1
        string_ids[index] = string_id
        if 2 * count > len(table):
            table = _grow_table(table)
    return string_ids, table, count


@njit(nogil=True, cache=True, inline="always")
def _view_unaligned_words(text: ByteBuffer) -> NDArray[np.uint64]:
    """Return a view with the 64-bit word that starts at each byte."""
    return as_strided(text[:_WORD_SIZE].view(np.uint64), shape=(len(text) - _WORD_SIZE + 1,), strides=(1,))


@njit(nogil=True, cache=True, inline="always")
def _truncate_word(word: Any, size: int) -> np.uint64:
    """Shift out the bytes beyond the first `size`. Assumes a little-endian machine."""
    return word << np.uint64(8 * max(_WORD_SIZE - size, 0))


@njit(nogil=True, cache=True)
def _grow_table(table: NDArray[np.uint64]) -> NDArray[np.uint64]:
    resized = np.zeros(2 * len(table), np.uint64)
    for entry in table:
        if entry:
            slot = np.int64(entry >> _HALF_WORD_BITS) & (len(resized) - 1)
            while resized[slot]:
                slot = (slot + 1) & (len(resized) - 1)
            resized[slot] = entry
    return resized
