"""Elasticsearch's `nested` query: runs a plan on the objects at a nested path, and joins them to their parents."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from ..common import check_deadline
from ..index.columns import DocIds, Mask, gather_values, hash_ids, make_readonly
from ..index.snapshot import NestedObjects, Snapshot
from ..query import Explanation
from ..query.queries import NestedScoreMode
from .compound import BooleanPlan
from .filters import RangeFilter, reduce_any_per_doc
from .matches import NO_MATCHES, Matches, docs_to_mask
from .plan import ConstantScorePlan, Filter, QueryPlan, is_mask_cached, list_sparse_docs, try_partial_read

_REDUCTIONS = {"avg": np.add, "sum": np.add, "max": np.maximum, "min": np.minimum}


class NestedPlan(QueryPlan, frozen=True):
    """Matches the documents with an object at `path` that matches `plan`."""

    path: str
    plan: QueryPlan
    score_mode: NestedScoreMode

    def get_mask(self, snapshot: Snapshot) -> Mask:
        return super().get_mask(snapshot) if self.is_cacheable else self.compute_mask(snapshot)

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        """If the other conditions leave few objects, a range such as a shopper's price limit reads only those."""
        objects = snapshot.get_nested_objects(self.path)
        conditions, ranges = _split_off_ranges(objects.snapshot, self.plan)
        mask = conditions.get_mask(objects.snapshot)
        if (docs := list_sparse_docs(mask)) is None:
            for range_filter in ranges:
                check_deadline()
                mask = mask & range_filter.get_mask(objects.snapshot)
            return reduce_any_per_doc(objects.offsets, mask)
        for range_filter in ranges:
            check_deadline()
            docs = docs.compress(range_filter.match_docs(objects.snapshot, docs))
        return docs_to_mask(objects.get_parents(docs), snapshot.max_doc)

    def match_docs(self, snapshot: Snapshot, docs: DocIds) -> Mask:
        if self.is_cacheable and not try_partial_read(self.get_cache_key(snapshot), len(docs), snapshot.max_doc):
            return super().match_docs(snapshot, docs)
        objects = snapshot.get_nested_objects(self.path)
        is_match = self.plan.match_docs(objects.snapshot, objects.get_children(docs))
        return reduce_any_per_doc(make_readonly(objects.compute_child_offsets(docs)), is_match)

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        objects = snapshot.get_nested_objects(self.path)
        if accept_docs is None or accept_docs is snapshot.live:
            accept_objects = objects.snapshot.live
        elif (docs := list_sparse_docs(accept_docs)) is not None:
            return self.score_docs(snapshot, docs)
        else:
            accept_objects = gather_values(accept_docs, objects.parents)
        return self._reduce_to_parents(objects, self.plan.score_matches(objects.snapshot, accept_objects))

    def score_docs(self, snapshot: Snapshot, docs: DocIds) -> Matches:
        objects = snapshot.get_nested_objects(self.path)
        return self._reduce_to_parents(objects, score_nested_objects(self.plan, objects, docs))

    def _reduce_to_parents(self, objects: NestedObjects, children: Matches) -> Matches:
        if not len(children.docs):
            return NO_MATCHES
        parents = objects.get_parents(children.docs)
        starts = np.flatnonzero(np.diff(parents, prepend=np.int32(-1)))
        scores = _REDUCTIONS[self.score_mode].reduceat(children.scores, starts)
        if self.score_mode == "avg":
            scores /= np.diff(starts, append=len(parents))
        return Matches(parents[starts], scores)

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        if (score := self.score_doc(snapshot, doc)) is None:
            return None
        objects = snapshot.get_nested_objects(self.path)
        children = score_nested_objects(self.plan, objects, np.array([doc], np.int32))
        description = f"{self.score_mode} over {len(children.docs)} matching objects at [{self.path}]"
        # As in Lucene, only one object is explained: there may be thousands.
        index = children.scores.argmin() if self.score_mode == "min" else children.scores.argmax()
        detail = self.plan.explain(objects.snapshot, children.docs.item(index))
        return Explanation(score, f"{description}, such as", "formula", (detail,) if detail else ())

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        return self.plan.extract_terms(snapshot.get_nested_snapshot(self.path))

    @property
    def has_join(self) -> bool:
        return True

    @property
    def is_cacheable(self) -> bool:
        return self.plan.is_cacheable

    @property
    def can_fail(self) -> bool:
        return self.plan.can_fail


class RootIdsFilter(Filter, frozen=True):
    """Matches the nested objects of the documents with `ids`."""

    ids: tuple[str, ...]

    def get_mask(self, snapshot: Snapshot) -> Mask:
        return self.compute_mask(snapshot)

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        return np.isin(snapshot.id_hashes, hash_ids([doc_id.encode(errors="replace") for doc_id in self.ids]))


def _split_off_ranges(snapshot: Snapshot, plan: QueryPlan) -> tuple[Filter, list[Filter]]:
    """Return a filter and uncached ranges whose intersection has the matches of `plan`. A single value is no range."""
    if not isinstance(plan, BooleanPlan):
        return plan, []
    others, ranges = [], []
    for clause in (*plan.must, *plan.filters):
        leaf = clause.filter if isinstance(clause, ConstantScorePlan) else clause
        is_range = isinstance(leaf, RangeFilter) and leaf.low != leaf.high
        (ranges if is_range and not is_mask_cached(leaf.get_cache_key(snapshot)) else others).append(leaf)
    return replace(plan, must=(), filters=tuple(others)), ranges


def score_nested_objects(plan: QueryPlan, objects: NestedObjects, parent_docs: DocIds) -> Matches:
    """Return the objects of `parent_docs` that match `plan`."""
    return plan.score_docs(objects.snapshot, objects.get_children(np.sort(parent_docs)))
