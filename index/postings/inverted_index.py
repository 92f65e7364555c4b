"""The inverted index of one segment, for all its text fields."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..columns import (
    BaseColumn,
    Column,
    DocIds,
    Mask,
    SparseColumn,
    compact_column,
    compute_offsets,
    encode_vocabulary,
    join_columns,
    make_readonly,
)
from ..schema import Field, Schema


def _build_length_table() -> NDArray[np.int64]:
    """Return the field lengths that Lucene's one-byte norm encodes: 24 plus a number with up to 4 significant bits."""
    quantized_lengths = sorted({mantissa << shift for mantissa in range(16) for shift in range(28)})
    return np.array([*range(24), *(24 + length for length in quantized_lengths)])


LENGTH_TABLE = _build_length_table()


@dataclass(frozen=True, eq=False)
class ForwardIndex:
    """Each document's unstemmed words in order. Phrases and merges read these, so postings store no positions."""

    words: BaseColumn
    positions: NDArray[np.int32]  # parallel to words.values
    starts_clause: Mask  # also parallel: whether the word is the first of a value, or follows punctuation

    @classmethod
    def create_empty(cls, doc_count: int) -> ForwardIndex:
        return cls(SparseColumn.create_empty(doc_count, str), np.empty(0, np.int32), np.empty(0, np.bool_))

    @classmethod
    def concatenate(cls, parts: Sequence[ForwardIndex]) -> ForwardIndex:
        words = compact_column(join_columns([part.words for part in parts]))
        return cls(
            words.compact_vocabulary(),
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.starts_clause for part in parts]),
        )

    def take_docs(self, docs: DocIds) -> ForwardIndex:
        positions, starts_clause = self._take_values(self.positions, docs), self._take_values(self.starts_clause, docs)
        return ForwardIndex(self.words.take_docs(docs), positions, starts_clause)

    @cached_property
    def rows(self) -> Column:
        """`words`, without the documents that a sparse field omits."""
        return self.words.rows if isinstance(self.words, SparseColumn) else self.words

    def get_lengths(self, field: Field) -> NDArray[np.int32]:
        """Return the length of each of `rows`, as BM25 counts it for `field`."""
        if field.length_unit == "none":
            return np.broadcast_to(np.int32(1), len(self.rows))
        return self.rows.value_counts if field.length_unit == "tokens" else self._position_counts

    @cached_property
    def _position_counts(self) -> NDArray[np.int32]:
        return _count_positions(make_readonly(self.rows.offsets), make_readonly(self.positions))

    @cached_property
    def word_characters(self) -> Column:
        """The code points of each word of the vocabulary."""
        vocabulary = self.rows.vocabulary or []
        offsets = compute_offsets(np.fromiter(map(len, vocabulary), np.int64, len(vocabulary)))
        code_points = np.frombuffer("".join(vocabulary).encode("utf-32-le", "surrogatepass"), np.uint32)
        return Column(make_readonly(offsets), code_points)

    def _take_values(self, values: NDArray[Any], docs: DocIds) -> NDArray[Any]:
        """`values` is parallel to `words.values`."""
        column, words = Column(self.rows.offsets, values), self.words
        return (column if isinstance(words, Column) else replace(words, rows=column)).take_docs(docs).values


@dataclass(frozen=True, eq=False)
class FieldPostings:
    forward_index: ForwardIndex
    terms: list[str]  # sorted
    word_term_ids: NDArray[np.int32]  # the term id of each unstemmed word
    term_offsets: NDArray[np.int64]  # term t's postings are at term_offsets[t]:term_offsets[t + 1]

    @cached_property
    def term_ids(self) -> dict[str, int]:
        return dict(zip(self.terms, range(len(self.terms)), strict=True))


@dataclass(frozen=True, eq=False)
class Postings:
    """All fields share two arrays, so that one kernel call can score any number of fields."""

    fields: dict[str, FieldPostings]
    docs: DocIds  # ascending within a term
    impacts: NDArray[np.uint32]  # term frequency << 8 | the field length's index in LENGTH_TABLE

    @classmethod
    def from_forward_indexes(cls, schema: Schema, forward_indexes: Mapping[Field, ForwardIndex]) -> Postings:
        fields: dict[str, FieldPostings] = {}
        docs, impacts, posting_count = [np.empty(0, np.int32)], [np.empty(0, np.uint32)], 0
        for field, forward_index in forward_indexes.items():
            words = forward_index.rows
            word_term_ids, terms = encode_vocabulary(
                schema.get_analyzer(field.analyzer).stem_words(words.vocabulary or [])
            )
            norms = (np.searchsorted(LENGTH_TABLE, forward_index.get_lengths(field), "right") - 1).astype(np.uint32)
            term_offsets, field_docs, field_impacts = _invert_forward_index(
                make_readonly(words.offsets), word_term_ids.take(words.values), norms, len(terms)
            )
            if isinstance(forward_index.words, SparseColumn):
                field_docs = forward_index.words.docs[field_docs]
            fields[field.name] = FieldPostings(forward_index, terms, word_term_ids, term_offsets + posting_count)
            docs.append(field_docs)
            impacts.append(field_impacts)
            posting_count += len(field_docs)
        return cls(fields, make_readonly(np.concatenate(docs)), make_readonly(np.concatenate(impacts)))

    def find_posting_ranges(self, fields: Sequence[str], terms: Iterable[str]) -> list[tuple[int, int, int]]:
        """Return (index into `fields`, start, end) for the postings of each term in each field."""
        ranges = []
        for field_index, name in enumerate(fields):
            if (field := self.fields.get(name)) is not None:
                for term in terms:
                    if (term_id := field.term_ids.get(term)) is not None:
                        ranges.append(
                            (field_index, field.term_offsets.item(term_id), field.term_offsets.item(term_id + 1))
                        )
        return ranges


@njit(nogil=True, cache=True)
def _count_positions(offsets: NDArray[np.int64], positions: NDArray[np.int32]) -> NDArray[np.int32]:
    counts = np.zeros(len(offsets) - 1, np.int32)
    for row in range(len(counts)):
        for token in range(offsets[row], offsets[row + 1]):
            counts[row] += token == offsets[row] or positions[token] != positions[token - 1]
    return counts


@njit(nogil=True, cache=True)
def _invert_forward_index(
    offsets: NDArray[np.int64], term_ids: NDArray[np.int32], norms: NDArray[np.uint32], term_count: int
) -> tuple[NDArray[np.int64], DocIds, NDArray[np.uint32]]:
    """Counting sort by term. Documents are visited in order, so repeats of a term in one document are adjacent."""
    last_doc = np.full(term_count, -1, np.int32)
    starts = np.zeros(term_count + 1, np.int64)
    for doc in range(len(norms)):
        for term_id in term_ids[offsets[doc] : offsets[doc + 1]]:
            if last_doc[term_id] != doc:
                last_doc[term_id] = doc
                starts[term_id + 1] += 1
    for term_id in range(term_count):
        starts[term_id + 1] += starts[term_id]
        last_doc[term_id] = -1

    docs = np.empty(starts[-1], np.int32)
    impacts = np.empty(starts[-1], np.uint32)
    ends = starts.copy()
    for doc in range(len(norms)):
        for term_id in term_ids[offsets[doc] : offsets[doc + 1]]:
            if last_doc[term_id] != doc:
                last_doc[term_id] = doc
                docs[ends[term_id]] = doc
                impacts[ends[term_id]] = norms[doc]
                ends[term_id] += 1
            impacts[ends[term_id] - 1] += 256
    return starts, docs, impacts
