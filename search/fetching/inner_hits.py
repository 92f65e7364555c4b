"""Secondary hit lists: the `inner_hits` of a nested query or of a collapsed group, and `top_hits`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...common import Budget, InvalidRequest, charge_budget, check_deadline, run_with_allowance
from ...index.columns import DocIds
from ...index.snapshot import Snapshot
from ...query import Hit, HitList, NestedPosition, queries
from ...query.request import SearchRequest
from ...query.response import iter_all_hits
from ...retrievers import Matches, QueryPlan
from ...retrievers.nested import score_nested_objects
from ..binding.binder import bind_query
from ..binding.context import BindContext
from ..binding.nested import enter_nested_path, is_unmapped_path
from ..collecting.collapse import Collapser
from ..collecting.pins import NO_PINS
from ..collecting.top_docs import ShardMatches, ShardTopDocs, TopDocsCollector
from ..ranking import PlanScorer, Scorer
from ..shards import PerShard, broadcast_value
from .hits import Fetcher

_HIT_LIST_BYTES = 80  # of the JSON around the hits


class FetchContext(NamedTuple):
    """What one shard needs to turn documents of `scorer.snapshot` into hits."""

    shard_id: int
    root: Snapshot
    scorer: Scorer
    inner_hits: tuple[NestedInnerHits, ...]


class PartialHitList(NamedTuple):
    """One shard's candidates for a hit list."""

    top_docs: ShardTopDocs
    hits: dict[int, Hit]  # by document


class HitListCollector:
    def __init__(self, context: BindContext, options: queries.InnerHits) -> None:
        request = SearchRequest(
            from_=options.from_,
            size=options.size,
            sort=options.sort,
            track_scores=options.track_scores,
            source=options.source,
            highlight=options.highlight,
            explain=options.explain,
            fields=options.fields,
            docvalue_fields=options.docvalue_fields,
        )
        self._start = options.from_
        self._collector, self._fetcher = TopDocsCollector(context, request), Fetcher.from_request(context, request)

    def collect_partials(
        self, context: FetchContext, groups: Iterable[Matches], *, is_complete: bool
    ) -> list[PartialHitList]:
        """The `groups` are disjoint. Unless `is_complete`, other shards have more, so `from` skips nothing yet."""
        collector, snapshot, results = self._collector, context.scorer.snapshot, []
        for matches in groups:
            check_deadline()
            shard_matches = collector.filter_matches(snapshot, matches, NO_PINS)
            results.append(collector.collect_top_docs(context.shard_id, shard_matches, ()))
        docs_by_group = [top_docs.docs[self._start if is_complete else 0 :] for top_docs in results]
        all_docs = ShardTopDocs(0, None, list(chain.from_iterable(docs_by_group)))
        charge_budget("hits", max(len(all_docs.docs), len(results)))
        hits = fetch_hits(context, self._fetcher, collector, all_docs, 0)
        return [
            PartialHitList(top_docs, {shard_doc.doc: hits[shard_doc.doc] for shard_doc in docs})
            for top_docs, docs in zip(results, docs_by_group, strict=True)
        ]

    def merge_partials(self, partials: Sequence[PartialHitList]) -> HitList:
        top_docs = self._collector.merge_top_docs([partial.top_docs for partial in partials])
        hits = {docs[0].shard_id: partial.hits for partial in partials if (docs := partial.top_docs.docs)}
        page = [hits[shard_doc.shard_id][shard_doc.doc] for shard_doc in top_docs.docs[self._start :]]
        return HitList(top_docs.total, page, top_docs.max_score)


class NestedInnerHits(NamedTuple):
    """The `inner_hits` of one nested query."""

    name: str
    path: str
    plan: QueryPlan
    collector: HitListCollector
    children: tuple[NestedInnerHits, ...]  # of the nested queries inside it

    def build_hit_lists(self, context: FetchContext, parent_docs: DocIds) -> list[HitList]:
        objects = context.scorer.snapshot.get_nested_objects(self.path)
        matches = score_nested_objects(self.plan, objects, parent_docs)
        starts, ends = (matches.docs.searchsorted(objects.offsets[parent_docs + step]).tolist() for step in (0, 1))
        groups = map(matches.take_indices, map(slice, starts, ends, strict=True))
        context = context._replace(scorer=PlanScorer(objects.snapshot, self.plan), inner_hits=self.children)
        partials = self.collector.collect_partials(context, groups, is_complete=True)
        return [self.collector.merge_partials([partial]) for partial in partials]


def defer_fetch_context(
    context: BindContext, request: SearchRequest, scorer: PerShard[Scorer]
) -> PerShard[FetchContext]:
    shards, inner_hits = context.shards, broadcast_value(())
    names = [options.name for options in request.collapse_inner_hits]
    if context.schema.nested_paths:
        clauses = request.query, request.post_filter
        inner_hits = context.copy_with_new_budget().bind_for_scoring((), _bind_inner_hits, clauses)
        names += [name for name, *_ in _iter_inner_hits(context, clauses)]
    _check_unique_names(names)
    return shards.defer_on_shards(FetchContext, shards.shard_id, shards.snapshot, scorer, inner_hits)


def fetch_hits(
    context: FetchContext, fetcher: Fetcher, collector: TopDocsCollector, top_docs: ShardTopDocs, start: int
) -> dict[int, Hit]:
    """As `Fetcher.fetch_hits`, with nested inner hits and the position of each nested object."""
    hits = fetcher.fetch_hits(context.shard_id, context.scorer, collector, top_docs, start)
    if path := context.scorer.snapshot.schema.path:
        for hit, position in zip(hits.values(), _locate_objects(context.root, path, list(hits)), strict=True):
            hit.nested = position
    for inner_hits in context.inner_hits if hits else ():
        charge_budget("reply bytes", len(hits) * (len(inner_hits.name) + _HIT_LIST_BYTES))
        hit_lists = inner_hits.build_hit_lists(context, np.fromiter(hits, np.int32))
        _add_hit_lists(hits.values(), inner_hits.name, hit_lists)
    return hits


def add_collapse_inner_hits(
    context: BindContext,
    request: SearchRequest,
    fetch_context: PerShard[FetchContext],
    shard_matches: PerShard[ShardMatches],
    hits: list[Hit],
    budget: Budget,
) -> None:
    """A group may have matches in every shard, so this takes one round trip after the page is known."""
    shards = context.shards
    collectors = [HitListCollector(context, options) for options in request.collapse_inner_hits]
    arguments = Collapser(context, request.collapse or ""), collectors, [hit.collapse_key for hit in hits]
    results = shards.run_on_shards(
        run_with_allowance, budget.remaining, _collect_groups, fetch_context, shard_matches, *arguments
    )
    for index, (options, collector) in enumerate(zip(request.collapse_inner_hits, collectors, strict=True)):
        by_group = zip(*(partials[index] for partials, _ in results), strict=True)
        _add_hit_lists(hits, options.name or "", [charge_hit_list(collector.merge_partials(item)) for item in by_group])


def charge_hit_list(hit_list: HitList) -> HitList:
    """For a list that the shards built on their own copies of the budget."""
    charge_budget("hits", max(sum(1 for _ in iter_all_hits(hit_list.hits)), 1))
    charge_budget("reply bytes", _HIT_LIST_BYTES + len(msgspec.msgpack.encode(hit_list)))
    return hit_list


def _collect_groups(
    context: FetchContext,
    matches: ShardMatches,
    collapser: Collapser,
    collectors: list[HitListCollector],
    groups: list[Any],
) -> list[list[PartialHitList]]:
    by_group = collapser.split_groups(matches.snapshot, matches.use_query_scores(matches.post_filtered), groups)
    return [collector.collect_partials(context, by_group, is_complete=False) for collector in collectors]


def _add_hit_lists(hits: Iterable[Hit], name: str, hit_lists: list[HitList]) -> None:
    for hit, hit_list in zip(hits, hit_lists, strict=True):
        hit.inner_hits = (hit.inner_hits or {}) | {name: hit_list}


def _locate_objects(root: Snapshot, path: str, docs: list[int]) -> list[tuple[NestedPosition, ...]]:
    """Return the position of each of the objects `docs` at each level, outermost first."""
    levels, child_docs = [], np.array(docs, np.int32)
    while path:
        parent = root.get_nested_snapshot(root.schema.nested_paths[path].parent_path)
        objects, field = parent.get_nested_objects(path), path.removeprefix(parent.schema.prefix)
        parent_docs = objects.get_parents(child_docs)
        levels.append(
            [NestedPosition(field, offset) for offset in (child_docs - objects.offsets[parent_docs]).tolist()]
        )
        path, child_docs = parent.schema.path, parent_docs
    return list(zip(*reversed(levels), strict=True))


def _bind_inner_hits(context: BindContext, clauses: Iterable[queries.Query | None]) -> tuple[NestedInnerHits, ...]:
    bound = tuple(
        NestedInnerHits(
            name,
            scoped.schema.path,
            bind_query(scoped, query),
            HitListCollector(scoped, options),
            _bind_inner_hits(scoped, [query]),
        )
        for name, scoped, query, options in _iter_inner_hits(context, clauses)
    )
    _check_unique_names([inner_hits.name for inner_hits in bound])
    return bound


def _iter_inner_hits(
    context: BindContext, clauses: Iterable[queries.Query | None]
) -> Iterator[tuple[str, BindContext, queries.Query, queries.InnerHits]]:
    """Yield the name, context, inner query and options of each outermost nested query with `inner_hits`."""
    for clause in clauses:
        match clause:
            case queries.Nested() if clause.ignore_unmapped and is_unmapped_path(context, clause.path):
                pass
            case queries.Nested(inner_hits=queries.InnerHits() as options):
                scoped = enter_nested_path(context, clause.path, "[nested.path]")
                yield options.name or clause.path, scoped, clause.query, options
            case queries.Nested() | queries.FunctionScore() | queries.ScriptScore():
                yield from _iter_inner_hits(context, [clause.query])
            case queries.Bool():
                yield from _iter_inner_hits(context, (*clause.must, *clause.filter, *clause.should))
            case queries.DisMax():
                yield from _iter_inner_hits(context, clause.queries)
            case queries.Boosting():
                yield from _iter_inner_hits(context, (clause.positive, clause.negative))
            case queries.ConstantScore():
                yield from _iter_inner_hits(context, [clause.filter])
            case queries.Hybrid():
                yield from _iter_inner_hits(context, (clause.lexical, *clause.filter))


def _check_unique_names(names: Sequence[str | None]) -> None:
    if len(set(names)) < len(names):
        duplicate = next(name for name in names if names.count(name) > 1)
        raise InvalidRequest(f"two [inner_hits] have the name [{duplicate}]; give each a distinct [name]")
