"""Finds the words of a field's vocabulary that have a trigram or a stem, so that a scan can skip all other words."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..index.columns import make_readonly
from ..index.postings.inverted_index import FieldPostings

TRIGRAM_MASK = 2**63 - 1  # three code points of 21 bits each


class WordIndex(NamedTuple):
    """The words of key k are `word_ids[offsets[k]:offsets[k + 1]]`.

    A key is a trigram's hash, below `bucket_count`, or `bucket_count` plus a term id.
    """

    bucket_count: int  # a power of two
    offsets: NDArray[np.int32]
    word_ids: NDArray[np.int32]


_word_indexes: WeakKeyDictionary[FieldPostings, WordIndex] = WeakKeyDictionary()


def get_word_index(postings: FieldPostings) -> WordIndex:
    if (word_index := _word_indexes.get(postings)) is None:
        characters, term_ids = postings.forward_index.word_characters, make_readonly(postings.word_term_ids)
        bucket_count = 1 << len(term_ids).bit_length()
        arrays = _build_word_index(characters.offsets, characters.values, term_ids, bucket_count, len(postings.terms))
        word_index = _word_indexes[postings] = WordIndex(bucket_count, *arrays)
    return word_index


def find_stem_words(postings: FieldPostings, term_id: int) -> dict[str, int]:
    """Map each word whose stem is `term_id` to its id."""
    (bucket_count, offsets, word_ids), vocabulary = (
        get_word_index(postings),
        postings.forward_index.rows.vocabulary or [],
    )
    key = bucket_count + term_id
    return {vocabulary[word_id]: word_id for word_id in word_ids[offsets.item(key) : offsets.item(key + 1)].tolist()}


@njit(nogil=True, cache=True)
def hash_trigram(trigram: Any, bucket_count: int) -> int:
    return (trigram * 0x1E3779B97F4A7C15 >> 36) & (bucket_count - 1)


@njit(nogil=True, cache=True)
def _build_word_index(
    character_offsets: NDArray[np.int64],
    characters: NDArray[np.uint32],
    term_ids: NDArray[np.int32],
    bucket_count: int,
    term_count: int,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Counting sort of (key, word id) pairs."""
    pairs, pair_count = np.empty((len(characters) + len(term_ids), 2), np.int32), 0
    for word_id in range(len(term_ids)):
        pairs[pair_count, 0], pairs[pair_count, 1] = bucket_count + term_ids[word_id], word_id
        pair_count, trigram = pair_count + 1, 0
        for offset in range(character_offsets[word_id], character_offsets[word_id + 1]):
            trigram = (trigram << 21 | np.int64(characters[offset])) & TRIGRAM_MASK
            if offset >= character_offsets[word_id] + 2:
                pairs[pair_count, 0], pairs[pair_count, 1] = hash_trigram(trigram, bucket_count), word_id
                pair_count += 1
    offsets, word_ids = np.zeros(bucket_count + term_count + 1, np.int32), np.empty(pair_count, np.int32)
    for index in range(pair_count):
        offsets[pairs[index, 0]] += 1
    for key in range(1, len(offsets)):
        offsets[key] += offsets[key - 1]
    for index in range(pair_count):
        offsets[pairs[index, 0]] -= 1
        word_ids[offsets[pairs[index, 0]]] = pairs[index, 1]
    return offsets, word_ids
