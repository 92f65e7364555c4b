"""Plans that combine other plans."""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec.structs import replace
from numba import njit
from numpy.typing import NDArray

from ..common import check_deadline
from ..index.columns import DocIds, Mask, is_sparse, mask_to_docs
from ..index.snapshot import Snapshot
from ..query import Explanation
from .matches import Matches, Scores, docs_to_mask, intersect_masks
from .plan import ConstantScorePlan, Filter, QueryPlan

# Up to this many clauses, merging their matches costs less than a pass over arrays with an element for each document.
_MAX_MERGED_CLAUSES = 3


class BooleanPlan(QueryPlan, frozen=True):
    """Elasticsearch's `bool`. With no `must` and `minimum_should_match` 0, only the filters restrict the matches."""

    must: tuple[QueryPlan, ...] = ()
    should: tuple[QueryPlan, ...] = ()
    filters: tuple[Filter, ...] = ()
    must_not: tuple[Filter, ...] = ()
    minimum_should_match: int = 0

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        if self.can_fail:
            accept_docs = intersect_masks(accept_docs, self.get_mask(snapshot))
        elif snapshot.schema.child_paths and (split := self._split_off_joins()):
            matches = split[0].score_matches(snapshot, accept_docs)
            docs, join_scores = split[1].score_docs(snapshot, matches.docs)
            return Matches(docs, matches.get_scores(docs) + join_scores)
        else:
            accept_docs = self.apply_filters(snapshot, accept_docs)
        if len(self.must) == 1 and not self.should and not self.minimum_should_match:
            return self.must[0].score_matches(snapshot, accept_docs)
        if not self.must and self.minimum_should_match == 1 and 0 < len(self.should) <= _MAX_MERGED_CLAUSES:
            return _merge_clause_matches(self.should, snapshot, accept_docs, keeps_max=False)
        if not (self.must or self.should or self.minimum_should_match):
            docs = mask_to_docs(accept_docs, snapshot.max_doc)
            return Matches(docs, np.zeros(len(docs)))
        # Accumulate into per-document arrays, so that memory does not grow with the clause count.
        scores, match_counts, docs = np.zeros(snapshot.max_doc), np.zeros(snapshot.max_doc, np.int16), None
        for plan in _order_joins_last(snapshot, self.must):
            check_deadline()
            docs, clause_scores = plan.score_matches(snapshot, accept_docs)
            _accumulate_scores(docs, clause_scores, scores, match_counts, 0)
            accept_docs = docs_to_mask(docs, snapshot.max_doc)
        for plan in self.should:
            check_deadline()
            _accumulate_scores(*plan.score_matches(snapshot, accept_docs), scores, match_counts, 1)
        if self.minimum_should_match:
            docs = mask_to_docs(match_counts >= self._min_should_count, snapshot.max_doc)
        elif docs is None:
            docs = mask_to_docs(accept_docs, snapshot.max_doc)
        return Matches(docs, scores.take(docs))

    def score_docs(self, snapshot: Snapshot, docs: DocIds) -> Matches:
        if self.can_fail:
            docs = docs.compress(self.match_docs(snapshot, docs))
        elif self.filters or self.must_not:
            docs = docs.compress(BooleanPlan(filters=self.filters, must_not=self.must_not).match_docs(snapshot, docs))
        scores = np.zeros(len(docs))
        for plan in _order_joins_last(snapshot, self.must):
            check_deadline()
            matches = plan.score_docs(snapshot, docs)
            docs, scores = matches.docs, scores[docs.searchsorted(matches.docs)] + matches.scores
        match_counts = np.zeros(len(docs), np.int16)
        for plan in self.should:
            check_deadline()
            matches = plan.score_docs(snapshot, docs)
            indices = docs.searchsorted(matches.docs).astype(np.int32)
            _accumulate_scores(indices, matches.scores, scores, match_counts, 1)
        return Matches(docs, scores).take_indices(match_counts >= self._min_should_count)

    def apply_filters(self, snapshot: Snapshot, accept_docs: Mask | None) -> Mask | None:
        """Restrict `accept_docs` by `filters` and `must_not`."""
        return _restrict_mask(snapshot, accept_docs, self.filters, self.must_not)

    def get_mask(self, snapshot: Snapshot) -> Mask:
        """Not cached: the leaf masks are cached, and combining them is cheap."""
        mask = self._match_should(lambda plan: plan.get_mask(snapshot), snapshot.max_doc)
        mask = _restrict_mask(snapshot, mask, self.filters + self.must, self.must_not)
        return np.ones(snapshot.max_doc, np.bool_) if mask is None else mask

    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        if not is_sparse(len(docs), snapshot.max_doc):
            return super().match_docs(snapshot, docs)
        mask = self._match_should(lambda plan: plan.match_docs(snapshot, docs), len(docs))
        indices = None if mask is None else mask.nonzero()[0]  # None: all
        for clauses, expected in (_order_joins_last(snapshot, self.filters + self.must), True), (self.must_not, False):
            for clause in clauses:
                check_deadline()
                is_kept = clause.match_docs(snapshot, docs if indices is None else docs.take(indices)) == expected
                indices = is_kept.nonzero()[0] if indices is None else indices.compress(is_kept)
        return np.ones(len(docs), np.bool_) if indices is None else docs_to_mask(indices, len(docs))

    def _match_should(self, match_clause: Callable[[QueryPlan], Mask], size: int) -> Mask | None:
        """Return None if the `should` clauses are optional."""
        if not self.minimum_should_match:
            return None
        # Booleans add up to their disjunction, several times faster than counts do.
        is_disjunction = self.minimum_should_match == 1
        counts = np.zeros(size, np.bool_ if is_disjunction else np.int16)
        for plan in self.should:
            check_deadline()
            counts += match_clause(plan)
        return counts.view(np.bool_) if is_disjunction else counts >= self._min_should_count

    def _split_off_joins(self) -> tuple[BooleanPlan, BooleanPlan] | None:
        """Return this plan without its required joins, and those, if a full-text clause leaves them fewer documents."""
        required = self.must + self.should if self.minimum_should_match else self.must
        if all(plan.has_join or isinstance(plan, ConstantScorePlan) for plan in required):
            return None
        groups = map(_partition_joins, (self.must, self.filters, self.must_not))
        (must, filters, must_not), joins = zip(*groups, strict=True)
        if not any(joins):
            return None
        return replace(self, must=must, filters=filters, must_not=must_not), BooleanPlan(joins[0], (), *joins[1:])

    @property
    def _min_should_count(self) -> int:
        """`minimum_should_match`, within the range of the counters."""
        return min(self.minimum_should_match, len(self.should) + 1)

    @property
    def has_join(self) -> bool:
        return any(clause.has_join for clause in self.must + self.should + self.filters + self.must_not)

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        return (pair for clause in (*self.must, *self.should, *self.filters) for pair in clause.extract_terms(snapshot))

    @property
    def is_cacheable(self) -> bool:
        return all(clause.is_cacheable for clause in self.must + self.should + self.filters + self.must_not)

    @property
    def can_fail(self) -> bool:
        return any(plan.can_fail for plan in self.must + self.should)

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        score = self.score_doc(snapshot, doc)
        if score is None:
            return None
        return Explanation(score, "matching clauses", "sum", _explain_clauses(self.must + self.should, snapshot, doc))


class DisMaxPlan(QueryPlan, frozen=True):
    """Elasticsearch's `dis_max`: the best score, plus `tie_breaker` times the rest."""

    plans: tuple[QueryPlan, ...]
    tie_breaker: float = 0.0

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        if len(self.plans) == 1 or (0 < len(self.plans) <= _MAX_MERGED_CLAUSES and not self.tie_breaker):
            return _merge_clause_matches(self.plans, snapshot, accept_docs, keeps_max=True)
        max_scores, is_match = np.zeros(snapshot.max_doc), np.zeros(snapshot.max_doc, np.bool_)
        other_scores = np.zeros(snapshot.max_doc if self.tie_breaker else 0)
        for plan in self.plans:
            check_deadline()
            _accumulate_max_scores(*plan.score_matches(snapshot, accept_docs), max_scores, other_scores, is_match)
        docs = mask_to_docs(is_match, snapshot.max_doc)
        return Matches(
            docs,
            max_scores.take(docs) + self.tie_breaker * other_scores.take(docs)
            if len(other_scores)
            else max_scores.take(docs),
        )

    def get_mask(self, snapshot: Snapshot) -> Mask:
        return BooleanPlan(should=self.plans, minimum_should_match=1).get_mask(snapshot)

    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        return BooleanPlan(should=self.plans, minimum_should_match=1).match_docs(snapshot, docs)

    @property
    def has_join(self) -> bool:
        return any(plan.has_join for plan in self.plans)

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        return (pair for plan in self.plans for pair in plan.extract_terms(snapshot))

    @property
    def is_cacheable(self) -> bool:
        return all(plan.is_cacheable for plan in self.plans)

    @property
    def can_fail(self) -> bool:
        return any(plan.can_fail for plan in self.plans)

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        score = self.score_doc(snapshot, doc)
        if score is None:
            return None
        details = _explain_clauses(self.plans, snapshot, doc)
        if self.tie_breaker:
            return Explanation(score, f"the best, plus {self.tie_breaker:g} times the rest, of", "formula", details)
        return Explanation(score, "the best clause", "max", details)


def _partition_joins[Clause: Filter](clauses: tuple[Clause, ...]) -> tuple[tuple[Clause, ...], tuple[Clause, ...]]:
    """Return the clauses without a join, and those with one."""
    joins = tuple([clause for clause in clauses if clause.has_join])
    return tuple([clause for clause in clauses if not clause.has_join]) if joins else clauses, joins


def _order_joins_last[Clause: Filter](snapshot: Snapshot, clauses: tuple[Clause, ...]) -> tuple[Clause, ...]:
    return sum(_partition_joins(clauses), ()) if len(clauses) > 1 and snapshot.schema.child_paths else clauses


def _restrict_mask(
    snapshot: Snapshot, mask: Mask | None, required: tuple[Filter, ...], excluded: tuple[Filter, ...]
) -> Mask | None:
    for clause in _order_joins_last(snapshot, required):
        check_deadline()
        mask = clause.restrict_mask(snapshot, mask)
    for clause in excluded:
        check_deadline()
        mask = clause.restrict_mask(snapshot, mask, negates=True)
    return mask


def _merge_clause_matches(
    plans: tuple[QueryPlan, ...], snapshot: Snapshot, accept_docs: Mask | None, *, keeps_max: bool
) -> Matches:
    """Return the union of the matches of `plans`, with the sum or the maximum of their scores."""
    matches = plans[0].score_matches(snapshot, accept_docs)
    for plan in plans[1:]:
        check_deadline()
        if len((other := plan.score_matches(snapshot, accept_docs)).docs):
            matches = Matches(*_merge_matches(*matches, *other, keeps_max))
    return matches


@njit(nogil=True, cache=True)
def _merge_matches(
    docs: DocIds, scores: Scores, other_docs: DocIds, other_scores: Scores, keeps_max: bool
) -> tuple[DocIds, Scores]:
    merged_docs, merged_scores = np.empty(len(docs) + len(other_docs), np.int32), np.empty(len(docs) + len(other_docs))
    index = other_index = count = np.uint64(0)  # unsigned, so that no index is checked for a negative value
    while index < len(docs) and other_index < len(other_docs):  # without a branch, which would be unpredictable
        doc = min(docs[index], other_docs[other_index])
        is_first, is_other = docs[index] == doc, other_docs[other_index] == doc
        score, other_score = scores[index], other_scores[other_index]
        score, other_score = score if is_first else 0.0, other_score if is_other else 0.0
        merged_docs[count], merged_scores[count] = doc, max(score, other_score) if keeps_max else score + other_score
        index, other_index = index + np.uint64(is_first), other_index + np.uint64(is_other)
        count += np.uint64(1)
    rest_docs, rest_scores = docs[index:], scores[index:]
    if other_index < len(other_docs):
        rest_docs, rest_scores = other_docs[other_index:], other_scores[other_index:]
    end = np.int64(count) + len(rest_docs)
    merged_docs[count:end], merged_scores[count:end] = rest_docs, rest_scores
    return merged_docs[:end], merged_scores[:end]


@njit(nogil=True, cache=True)
def _accumulate_scores(
    docs: DocIds, scores: Scores, totals: Scores, match_counts: NDArray[np.int16], increment: int
) -> None:
    for index, doc in enumerate(docs):
        totals[doc] += scores[index]
        match_counts[doc] += increment


@njit(nogil=True, cache=True)
def _accumulate_max_scores(
    docs: DocIds, scores: Scores, max_scores: Scores, other_scores: Scores, is_match: Mask
) -> None:
    for index, doc in enumerate(docs):
        if len(other_scores):
            other_scores[doc] += min(max_scores[doc], scores[index])
        max_scores[doc], is_match[doc] = max(max_scores[doc], scores[index]), True


def _explain_clauses(plans: Iterable[QueryPlan], snapshot: Snapshot, doc: int) -> tuple[Explanation, ...]:
    explanations = []
    for plan in plans:
        check_deadline()
        explanations.append(plan.explain(snapshot, doc))
    return tuple(filter(None, explanations))
