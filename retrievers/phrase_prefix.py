"""Phrases whose last word is a prefix."""

from collections.abc import Iterable
from heapq import merge
from itertools import groupby, islice

from msgspec.structs import replace

from ..common import check_deadline
from ..index.columns import Mask
from ..index.snapshot import Snapshot
from ..query import Explanation
from .filters import find_prefix_range
from .matches import Matches
from .plan import QueryPlan
from .statistics import StatisticsProvider


class PhrasePrefixPlan(QueryPlan, frozen=True):
    """Explains `plan` without its expansions, which may come from documents that the request must not see."""

    plan: QueryPlan
    text: str

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        return self.plan.score_matches(snapshot, accept_docs)

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        return self.plan.extract_terms(snapshot)

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        explanation = self.plan.explain(snapshot, doc)
        return explanation and self._hide_expansions(explanation)

    def _hide_expansions(self, node: Explanation) -> Explanation:
        if node.description.startswith("phrase ["):
            return replace(node, description=f"phrase prefix [{self.text}]")
        return replace(node, details=tuple(map(self._hide_expansions, node.details)))


def find_prefix_terms(snapshot: Snapshot, field: str, prefix: str, max_terms: int) -> list[str]:
    """Return the first `max_terms` terms of live documents that start with `prefix`, in sorted order."""
    statistics, ranges = StatisticsProvider(snapshot), []
    for segment in snapshot.segments:
        if (postings := segment.core.postings.fields.get(field)) is not None:
            ranges.append(map(postings.terms.__getitem__, find_prefix_range(postings.terms, prefix)))

    def is_live(term: str) -> bool:
        check_deadline()
        return statistics.get_doc_freq((field,), (term,)) > 0

    return list(islice(filter(is_live, (term for term, _ in groupby(merge(*ranges)))), max_terms))
