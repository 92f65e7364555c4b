"""Score stages, which transform a query's scores: function_score, script_score, boosting and outer `should` clauses."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from ...common import InvalidRequest, check_deadline
from ...index.columns import DocIds, Mask, gather_values, split_into_blocks
from ...index.snapshot import Snapshot
from ...query import Explanation
from ...query.queries import BoostMode, ScoreMode
from ...retrievers import (
    MAX_SCORE,
    Filter,
    Indices,
    Matches,
    QueryPlan,
    Scores,
    docs_to_mask,
    round_scores,
    shorten_cache_key,
)
from .factors import FactorAccumulator
from .function_cache import get_or_compute_values
from .functions import ScoreFunction, ScriptScoreFunction

# Maps (scores, indices of their documents) to new scores. Documents are on the last axis.
ScoreTransform = Callable[[Scores, Indices], Scores]
ALL_INDICES: Indices = slice(None)

# Each has a ufunc's signature: (scores, factors, out=None).
_BOOST_MODES: dict[BoostMode, Callable[..., Scores]] = {
    "multiply": np.multiply,
    "replace": lambda scores, factors, out=None: np.add(0.0, np.broadcast_to(factors, scores.shape), out),
    "sum": np.add,
    "avg": lambda scores, factors, out=None: np.multiply(scores + factors, 0.5, out),
    "max": np.maximum,
    "min": np.minimum,
}
_OPERATORS = {"multiply": "product", "sum": "sum", "max": "max", "min": "min"}


class ScoreStage(Struct, frozen=True, kw_only=True):
    """Unless `reads_score` is true, a stage is monotonic in its input score. Pruning relies on this."""

    min_score: float | None = None

    def prepare_transform(self, snapshot: Snapshot, docs: DocIds) -> ScoreTransform:
        """Precompute the stage for `docs`, raising any error here. Requires that `reads_score` is false."""
        raise NotImplementedError

    def transform_scores(self, snapshot: Snapshot, docs: DocIds, scores: Scores) -> Scores:
        """Return the new scores of all `docs`. May overwrite `scores`."""
        return self.prepare_transform(snapshot, docs)(scores, ALL_INDICES)

    def explain(self, snapshot: Snapshot, doc: int, inner: Explanation) -> Explanation:
        raise NotImplementedError

    @property
    def reads_score(self) -> bool:
        return False


class WeightedFunction(Struct, frozen=True):
    function: ScoreFunction | None  # None has the value 1
    weight: float
    filter: Filter | None


class FunctionScoreStage(ScoreStage, frozen=True, kw_only=True, dict=True):
    """score = boost_mode(query score, min(score_mode over the matching functions of weight · value, max_boost))"""

    rules: tuple[WeightedFunction, ...]
    score_mode: ScoreMode = "multiply"
    boost_mode: BoostMode = "multiply"
    max_boost: float = MAX_SCORE

    def prepare_transform(self, snapshot: Snapshot, docs: DocIds) -> ScoreTransform:
        if not self.rules:
            return lambda scores, indices: scores
        combine, factors = _BOOST_MODES[self.boost_mode], self._get_factors(snapshot, docs, None)
        return lambda scores, indices: combine(scores, factors[indices])

    def transform_scores(self, snapshot: Snapshot, docs: DocIds, scores: Scores) -> Scores:
        combine = _BOOST_MODES[self.boost_mode]
        for block in self._split_into_blocks(len(docs)) if self.rules else ():
            block_scores = scores[block]
            combine(block_scores, self._get_factors(snapshot, docs[block], block_scores), out=block_scores)
        return scores

    @property
    def reads_score(self) -> bool:
        return any(rule.function is not None and rule.function.reads_score for rule in self.rules)

    @property
    def is_cacheable(self) -> bool:
        """Whether a document's factor depends only on the snapshot."""
        return all(part is None or part.is_cacheable for rule in self.rules for part in (rule.function, rule.filter))

    @property
    def ignores_score(self) -> bool:
        return bool(self.rules) and self.boost_mode == "replace" and not self.reads_score

    def explain(self, snapshot: Snapshot, doc: int, inner: Explanation) -> Explanation:
        if not self.rules:
            return inner
        docs, scores, function_explanations = np.array([doc], np.int32), np.array([inner.value], float), []
        for rule_number, rule in enumerate(self.rules, 1):
            check_deadline()
            if (rule.filter is None or rule.filter.get_mask(snapshot)[doc]) and not (
                function_explanations and self.score_mode == "first"
            ):
                details = [Explanation(rule.weight, "weight")]
                if rule.function is not None:
                    with np.errstate(all="ignore"):
                        value = rule.function.compute_values(snapshot, docs, scores).item()
                    details.append(Explanation(min(value, MAX_SCORE), str(rule.function)))
                value = min(float(np.prod([detail.value for detail in details])), MAX_SCORE)
                function_explanations.append(Explanation(value, f"function {rule_number}", "product", tuple(details)))
        factor = self._get_factors(snapshot, docs, scores).item()
        description = f"functions, score_mode {self.score_mode}" if function_explanations else "no function matches"
        # All-zero weights and the cap both give a value that is not the plain sum, product or extreme.
        is_plain = (
            function_explanations and factor < self.max_boost and any(part.value for part in function_explanations)
        )
        operator = _OPERATORS.get(self.score_mode, "formula") if is_plain else "formula"
        cap_note = f", capped at max_boost {self.max_boost:g}" if factor >= self.max_boost else ""
        combined = Explanation(factor, description + cap_note, operator, tuple(function_explanations))  # pyright: ignore[reportArgumentType]
        return Explanation(
            self.transform_scores(snapshot, docs, scores).item(),
            f"function_score, boost_mode {self.boost_mode}",
            _OPERATORS.get(self.boost_mode, "formula"),  # pyright: ignore[reportArgumentType]
            (inner, combined),
        )

    def _split_into_blocks(self, doc_count: int) -> Iterable[slice]:
        """A script does its own batching, so that all batches see the same current time."""
        slices = split_into_blocks(doc_count)
        needs_single_block = len(slices) > 1 and any(
            isinstance(rule.function, ScriptScoreFunction) for rule in self.rules
        )
        return [slice(None)] if needs_single_block else slices

    def _get_factors(self, snapshot: Snapshot, docs: DocIds, scores: Scores | None) -> Scores:
        if self._cache_key is None:
            return self._compute_factors(snapshot, docs, scores)
        return get_or_compute_values(
            snapshot, self._cache_key, docs, lambda subset: self._compute_factors(snapshot, subset, None), is_cheap=True
        )

    @cached_property
    def _cache_key(self) -> Hashable | None:
        return shorten_cache_key(repr(self)) if self.is_cacheable else None

    @np.errstate(all="ignore")
    def _compute_factors(self, snapshot: Snapshot, docs: DocIds, scores: Scores | None) -> Scores:
        accumulator = FactorAccumulator(self.score_mode, len(docs))
        for rule in self.rules:
            check_deadline()
            indices = None if rule.filter is None else gather_values(rule.filter.get_mask(snapshot), docs).nonzero()[0]
            if self.score_mode == "first":  # skip the documents that an earlier function matched
                indices = accumulator.select_unmatched(indices)
            if rule.function is None:
                values = None
            elif indices is None:
                values = rule.function.compute_values(snapshot, docs, scores)
            else:
                values = rule.function.compute_values(
                    snapshot, docs[indices], None if scores is None else scores[indices]
                )
            accumulator.add_values(indices, values, rule.weight)
        factors, has_nan = accumulator.finalize_factors(self.max_boost)
        if has_nan:
            doc_id = snapshot.get_id(int(docs[np.isnan(factors)][0]))
            raise InvalidRequest(f"for document [{doc_id}], the functions multiply infinity by 0")
        return factors


class ShouldClausesStage(ScoreStage, frozen=True, kw_only=True):
    """The `should` clauses of a `bool` around a hybrid query. `plan` matches every document."""

    plan: QueryPlan

    def prepare_transform(self, snapshot: Snapshot, docs: DocIds) -> ScoreTransform:
        should_scores = self.plan.score_matches(snapshot, docs_to_mask(docs, snapshot.max_doc)).scores
        return lambda scores, indices: scores + should_scores[indices]

    def explain(self, snapshot: Snapshot, doc: int, inner: Explanation) -> Explanation:
        should_explanation = self.plan.explain(snapshot, doc)
        assert should_explanation is not None
        return Explanation(
            inner.value + should_explanation.value, "must and should", "sum", (inner, should_explanation)
        )


class FunctionScorePlan(QueryPlan, frozen=True):
    plan: QueryPlan
    stage: FunctionScoreStage

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        return apply_stages(self.plan.score_matches(snapshot, accept_docs), [self.stage], snapshot)

    def get_mask(self, snapshot: Snapshot) -> Mask:
        return self.plan.get_mask(snapshot) if self.stage.min_score is None else self.compute_mask(snapshot)

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        return self.plan.extract_terms(snapshot)

    @property
    def is_cacheable(self) -> bool:
        return self.plan.is_cacheable and self.stage.is_cacheable

    @property
    def can_fail(self) -> bool:
        return True

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        inner = self.plan.explain(snapshot, doc)
        if inner is None or self.score_doc(snapshot, doc) is None:
            return None
        return self.stage.explain(snapshot, doc, inner)


def apply_stages(matches: Matches, stages: Sequence[ScoreStage], snapshot: Snapshot) -> Matches:
    """May overwrite `matches.scores`."""
    for stage in stages:
        matches = filter_by_min_score(
            Matches(matches.docs, stage.transform_scores(snapshot, *matches)), stage.min_score
        )
    return matches


def filter_by_min_score(matches: Matches, min_score: float | None) -> Matches:
    if min_score is None:
        return matches
    return matches.take_indices(round_scores(matches.scores) >= round_scores(np.array([float(min_score)])))
