"""The two ways to score a request's matches: by a plan, or by a hybrid query."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from ..index.columns import DocIds
from ..index.snapshot import Snapshot
from ..query import Breakdown, Constraint, Explanation
from ..retrievers import Matches, QueryPlan
from .collecting.pins import NO_PINS, Pins
from .collecting.top_docs import TopDocsCollector
from .hybrid.candidates import Candidates
from .hybrid.outer_clauses import OuterClauses
from .shards import PerShard


class PlanScorer:
    """Scores a non-hybrid query exactly as Elasticsearch does."""

    pins = NO_PINS

    def __init__(self, snapshot: Snapshot, plan: QueryPlan) -> None:
        self.snapshot, self._plan = snapshot, plan

    def score_matches(self, collector: TopDocsCollector | None) -> Matches:
        return self._plan.score_matches(self.snapshot, self.snapshot.live)

    def explain(self, doc: int) -> Explanation | None:
        return self._plan.explain(self.snapshot, doc)

    def get_breakdowns(self, docs: DocIds) -> dict[int, Breakdown]:
        return {}

    def extract_terms(self) -> Iterable[tuple[str, str]]:
        return self._plan.extract_terms(self.snapshot)


class HybridScorer:
    def __init__(
        self, candidates: Candidates, outer_clauses: OuterClauses, pins: Pins, highlight_plan: QueryPlan | None
    ) -> None:
        self.snapshot, self.pins = candidates.snapshot, pins
        self._candidates, self._outer_clauses, self._highlight_plan = candidates, outer_clauses, highlight_plan

    def score_matches(self, collector: TopDocsCollector | None) -> Matches:
        """With a `collector`, non-competitive matches may have an upper bound in place of their score."""
        candidates, pins = self._candidates, self.pins
        has_min_score = any(stage.min_score is not None for stage in self._outer_clauses.stages)
        if collector is not None and not (collector.needs_scores or has_min_score):
            return Matches(candidates.docs, np.zeros(len(candidates.docs)))
        if collector is None or collector.needs_exact_scores:
            return candidates.score_matches(self._outer_clauses, None)
        if len(pins.matches.docs):
            candidates.compute_exact_scores(np.flatnonzero(np.isin(candidates.docs, pins.matches.docs)))
        # Pinned documents are not ordered by score, so they do not count toward the min competitive score.
        return candidates.score_matches(
            self._outer_clauses,
            lambda subset: collector.get_min_competitive_score(self.snapshot, pins.remove_from_matches(subset)),
        )

    def get_result_docs(self) -> DocIds:
        """Return the matching and the pinned documents."""
        return self.pins.add_to_matches(self.score_matches(None)).docs

    def explain(self, doc: int) -> Explanation | None:
        if doc not in self._candidates.docs:
            return Explanation(0.0, "pinned, though it does not match")
        return self._candidates.explain(doc, self._outer_clauses)

    def get_breakdowns(self, docs: DocIds) -> dict[int, Breakdown]:
        """A pinned document that does not match has none."""
        if len(self.pins.matches.docs):
            docs = docs[np.isin(docs, self._candidates.docs)]
        return dict(zip(docs.tolist(), self._candidates.get_breakdowns(docs), strict=True))

    def extract_terms(self) -> Iterable[tuple[str, str]]:
        return () if self._highlight_plan is None else self._highlight_plan.extract_terms(self.snapshot)


Scorer = PlanScorer | HybridScorer


class Ranking(Struct, frozen=True):
    scorer: PerShard[Scorer]
    alpha: float | None = None
    corrected_text: str | None = None
    constraints: tuple[Constraint, ...] = ()
