"""BM25F, and its single-field case, which is Elasticsearch's BM25.

score = Σ over clauses of weight · x / (1 + x)       weight = boost · idf · (k1 + 1)
x     = Σ over fields of field boost · frequency / (k1 · (1 − b + b · length / average length))
"""

from collections.abc import Iterable
from functools import lru_cache
from math import log1p
from typing import Any

import numpy as np
from msgspec import Struct
from numba import njit
from numpy.typing import NDArray

from ..index.columns import DocIds, Mask, drain_bitmap, make_readonly
from ..index.postings.inverted_index import LENGTH_TABLE, Postings
from ..index.snapshot import Snapshot
from ..query import Explanation
from .matches import Matches, Scores
from .plan import QueryPlan

_WINDOW_SIZE = 4096  # documents per window, so that the accumulators fit in the CPU cache
_ACCEPT_ALL = make_readonly(np.empty(0, np.bool_))


class Bm25FieldParams(Struct, frozen=True):
    name: str
    boost: float
    k1: float
    b: float
    average_length: float

    def compute_frequency_weights(self, lengths: Any) -> Any:
        """Return one occurrence's contribution to x, for each of the field `lengths`."""
        return self.boost / np.maximum(self.k1 * (1 - self.b + self.b * lengths / self.average_length), 1e-30)


class Bm25Clause(Struct, frozen=True):
    """Terms that are scored as one, such as a word and its synonyms."""

    terms: tuple[str, ...]
    boost: float
    idf: float
    match_count: int = 1  # what a match on this clause counts towards `minimum_should_match`
    is_highlighted: bool = True


def compute_idf(doc_freq: int, doc_count: int) -> float:
    return log1p((doc_count - doc_freq + 0.5) / (doc_freq + 0.5))


class Bm25Plan(QueryPlan, frozen=True):
    """Matches documents with any clause and a total `match_count` of at least `minimum_should_match`.

    All fields have the same k1.
    """

    fields: tuple[Bm25FieldParams, ...]
    clauses: tuple[Bm25Clause, ...]
    minimum_should_match: int = 0

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        field_names, norm_table = _build_norm_table(self.fields)
        k1 = self.fields[0].k1
        weights = np.array([(clause.boost * clause.idf * (k1 + 1), clause.match_count) for clause in self.clauses])
        accept_mask = _ACCEPT_ALL if accept_docs is None else make_readonly(accept_docs)
        parts = []
        for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
            postings = segment.core.postings
            spans = [
                (clause_index, *span)
                for clause_index, clause in enumerate(self.clauses)
                for span in postings.find_posting_ranges(field_names, clause.terms)
            ]
            if spans:
                arrays = postings.docs, postings.impacts, np.array(spans), weights, norm_table
                parts.append(
                    Matches(*_score_postings(*arrays, self.minimum_should_match, accept_mask, doc_base, len(segment)))
                )
        return Matches.concatenate(parts)

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        terms = [term for clause in self.clauses if clause.is_highlighted for term in clause.terms]
        return [(field.name, term) for field in self.fields for term in terms]

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        score = self.score_doc(snapshot, doc)
        if score is None:
            return None
        segment, local_doc = snapshot.locate_doc(doc)
        details = filter(
            None, (self._explain_clause(clause, segment.core.postings, local_doc) for clause in self.clauses)
        )
        return Explanation(score, f"BM25 over {', '.join(field.name for field in self.fields)}", "sum", tuple(details))

    def _explain_clause(self, clause: Bm25Clause, postings: Postings, doc: int) -> Explanation | None:
        occurrences = []
        for field_index, start, end in postings.find_posting_ranges(
            [field.name for field in self.fields], clause.terms
        ):
            posting_index = start + int(postings.docs[start:end].searchsorted(doc))
            if posting_index < end and postings.docs[posting_index] == doc:
                frequency, norm = divmod(postings.impacts.item(posting_index), 256)
                occurrences.append((self.fields[field_index], frequency, LENGTH_TABLE.item(norm)))
        return explain_bm25(f"term [{' | '.join(clause.terms)}]", clause, occurrences) if occurrences else None


def explain_bm25(
    description: str, clause: Bm25Clause, occurrences: list[tuple[Bm25FieldParams, Any, int]]
) -> Explanation:
    """`occurrences` has (field, term frequency, field length) for each field that contains the clause."""
    parts = tuple(
        Explanation(
            float(frequency * field.compute_frequency_weights(length)),
            f"{frequency:g} in [{field.name}] with boost {field.boost:g}, length {length} "
            f"(average {field.average_length:.4g}), k1 {field.k1:g} and b {field.b:g}",
        )
        for field, frequency, length in occurrences
    )
    x = sum(part.value for part in parts)
    saturation = (occurrences[0][0].k1 + 1) * x / (1 + x)
    details = (
        Explanation(clause.boost, "boost"),
        Explanation(clause.idf, "idf"),
        Explanation(saturation, "tf, (k1 + 1) · x / (1 + x), where x is the sum of", "formula", parts),
    )
    return Explanation(clause.boost * clause.idf * saturation, description, "product", details)


@lru_cache(256)
def _build_norm_table(fields: tuple[Bm25FieldParams, ...]) -> tuple[list[str], NDArray[np.float64]]:
    return [field.name for field in fields], np.array(
        [field.compute_frequency_weights(LENGTH_TABLE) for field in fields]
    )


@njit(nogil=True, cache=True, error_model="numpy")
def _score_postings(
    docs: DocIds,
    impacts: NDArray[np.uint32],
    spans: NDArray[np.int64],
    weights: NDArray[np.float64],
    norm_table: NDArray[np.float64],
    minimum_should_match: int,
    accept_mask: Mask,
    doc_base: int,
    max_doc: int,
) -> tuple[DocIds, Scores]:
    """`spans` has rows (clause, field, start, end), whose start advances. `weights` has rows (weight, match count)."""
    capacity = 0
    for span in spans:
        capacity += span[3] - span[2]
    matched_docs, scores, count = np.empty(min(capacity, max_doc), np.int32), np.empty(min(capacity, max_doc)), 0
    totals, xs, match_counts = (
        np.zeros(_WINDOW_SIZE),
        np.zeros(_WINDOW_SIZE),
        np.zeros(_WINDOW_SIZE if minimum_should_match else 0, np.int32),
    )
    matched_bits, clause_bits = np.zeros(_WINDOW_SIZE // 64, np.uint64), np.zeros(_WINDOW_SIZE // 64, np.uint64)
    slots, one = np.empty(_WINDOW_SIZE + 1, np.int32), np.uint64(1)

    def add_clause_score(slot: Any, clause: Any, x: Any) -> None:
        totals[slot] += weights[clause, 0] * x / (1 + x)
        if minimum_should_match:
            match_counts[slot] += np.int32(weights[clause, 1])

    while True:
        window_start = max_doc
        for row in range(len(spans)):
            if spans[row, 2] < spans[row, 3]:
                window_start = min(window_start, docs[spans[row, 2]])
        if window_start == max_doc:
            return matched_docs[:count], scores[:count]

        for row in range(len(spans)):
            clause, field = np.uint64(spans[row, 0]), np.uint64(spans[row, 1])
            cursor, end = np.uint64(spans[row, 2]), np.uint64(spans[row, 3])
            is_last_span = row + 1 == len(spans) or spans[row + 1, 0] != spans[row, 0]
            is_only_span = is_last_span and (row == 0 or spans[row - 1, 0] != spans[row, 0])
            while cursor < end and docs[cursor] - window_start < _WINDOW_SIZE:
                slot = np.uint32(docs[cursor] - window_start)
                x = (impacts[cursor] >> 8) * norm_table[field, impacts[cursor] & 255]
                if is_only_span:
                    add_clause_score(slot, clause, x)
                    matched_bits[slot >> 6] |= one << np.uint64(slot & 63)
                else:
                    xs[slot] += x
                    clause_bits[slot >> 6] |= one << np.uint64(slot & 63)
                cursor += one
            spans[row, 2] = cursor
            if is_last_span and not is_only_span:
                for word_index in range(len(matched_bits)):
                    matched_bits[word_index] |= clause_bits[word_index]
                for index in range(drain_bitmap(clause_bits, slots)):
                    slot = np.uint32(slots[index])
                    add_clause_score(slot, clause, xs[slot])
                    xs[slot] = 0

        for index in range(drain_bitmap(matched_bits, slots)):
            slot = np.uint32(slots[index])
            doc = doc_base + window_start + slot
            # Written unconditionally, to avoid a branch that a filter would make unpredictable.
            matched_docs[np.uint64(count)], scores[np.uint64(count)], totals[slot] = doc, totals[slot], 0
            is_accepted = len(accept_mask) == 0 or accept_mask[np.uint64(doc)]
            if minimum_should_match:
                is_accepted, match_counts[slot] = is_accepted & (match_counts[slot] >= minimum_should_match), 0
            count += is_accepted
