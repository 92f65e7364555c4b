"""Coverage: the IDF-weighted share of the query's words that a document has, in any form that the plan accepts."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import inf
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...common.gil import acquire_gil, release_gil
from ...fusion.function_score.stages import FunctionScorePlan
from ...index.columns import DocIds
from ...index.snapshot import Snapshot
from ...retrievers import MATCH_NONE, Bm25Clause, Bm25Plan, BooleanPlan, DisMaxPlan, QueryPlan, Scores
from ..rewrite.completion import PrefixCompletionPlan


class Coverage(NamedTuple):
    """The coverage of one plan in one snapshot."""

    weight: float  # of all the words that the plan stands for
    compute_values: Callable[[DocIds], Scores]  # each document's share of `weight`; the documents must be ascending


class FieldDisjunctionPlan(BooleanPlan, frozen=True):
    """Each `should` clause searches other fields for the whole text. Their scores add up, but not their coverage."""


def build_field_disjunction(plans: Sequence[QueryPlan]) -> QueryPlan:
    should = tuple([plan for plan in plans if plan is not MATCH_NONE]) or (MATCH_NONE,)
    return should[0] if len(should) == 1 else FieldDisjunctionPlan(should=should, minimum_should_match=1)


def compute_coverages(plan: QueryPlan, snapshot: Snapshot, docs: DocIds) -> Scores:
    return prepare_coverage(plan, snapshot).compute_values(docs)


def prepare_coverage(plan: QueryPlan, snapshot: Snapshot) -> Coverage:
    """`plan` is a default lexical query. A word that the index lacks has the largest IDF."""
    match plan:
        case Bm25Plan():
            return _prepare_term_coverage(plan, snapshot)
        case DisMaxPlan(plans=plans) | FieldDisjunctionPlan(should=plans):
            parts = [prepare_coverage(child, snapshot) for child in plans]
            return Coverage(
                min(part.weight for part in parts),
                lambda docs: reduce(np.maximum, [part.compute_values(docs) for part in parts]),
            )
        case BooleanPlan():
            parts = [prepare_coverage(clause, snapshot) for clause in plan.must + plan.should]
            total = sum(part.weight for part in parts)
            return Coverage(
                total,
                lambda docs: (
                    sum((weight * compute(docs) for weight, compute in parts), np.zeros(len(docs))) / (total or 1.0)
                ),
            )
        case FunctionScorePlan():
            return prepare_coverage(plan.plan, snapshot)
        case _:  # a prefix, or a keyword that equals the text
            weight, mask = plan.idf if isinstance(plan, PrefixCompletionPlan) else 0.0, plan.get_mask(snapshot)
            return Coverage(weight, lambda docs: mask[docs].astype(np.float64))


def _prepare_term_coverage(plan: Bm25Plan, snapshot: Snapshot) -> Coverage:
    clauses = [clause for clause in plan.clauses if clause.is_highlighted]  # all but the stop words
    total, field_names, segment_arguments = _sum_required_weights(clauses), [field.name for field in plan.fields], []
    shares = np.array(
        [clause.idf * (clause.boost if clause.match_count else 1.0) / (total or inf) for clause in clauses]
    )
    for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
        postings = segment.core.postings
        spans = [
            (clause_index, start, end)
            for clause_index, clause in enumerate(clauses)
            for _, start, end in postings.find_posting_ranges(field_names, clause.terms)
        ]
        if spans:
            segment_arguments.append((postings.docs, np.array(spans), shares, doc_base, len(segment)))

    def compute_values(docs: DocIds) -> Scores:
        coverages = np.zeros(len(docs))
        for arguments in segment_arguments:
            _add_clause_shares(docs, coverages, *arguments)
        return coverages

    return Coverage(total, compute_values)


def _sum_required_weights(clauses: Sequence[Bm25Clause]) -> float:
    """An optional clause with a reduced boost is another form of a word, which has its own clause."""
    return sum(clause.idf * clause.boost for clause in clauses if clause.match_count or clause.boost == 1)


@njit(cache=True)
def _add_clause_shares(
    docs: DocIds,
    coverages: Scores,
    postings: DocIds,
    spans: NDArray[np.int64],
    shares: Scores,
    doc_base: int,
    max_doc: int,
) -> None:
    """`spans` has rows (clause, start, end), sorted by clause. A galloping search skips the postings between `docs`."""
    first, last = np.searchsorted(docs, doc_base), np.searchsorted(docs, doc_base + max_doc)
    last_clauses = np.full(last - first, -1, np.int64)
    thread_state = release_gil(20 * len(spans) * (last - first))
    for row in range(len(spans)):
        clause, cursor, end = spans[row, 0], spans[row, 1], spans[row, 2]
        for index in range(first, last):
            doc, step = docs[index] - doc_base, 1
            while cursor + step < end and postings[cursor + step] <= doc:
                cursor, step = cursor + step, step * 2
            while step > 1:
                step //= 2
                if cursor + step < end and postings[cursor + step] <= doc:
                    cursor += step
            if cursor < end and postings[cursor] == doc and last_clauses[index - first] != clause:
                last_clauses[index - first] = clause
                coverages[index] = min(coverages[index] + shares[clause], 1.0)
    acquire_gil(thread_state)
