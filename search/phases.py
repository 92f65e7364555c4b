"""The phases of a search: rewrite, statistics, bind, query and fetch.

Rewrite and statistics batch their reads of the shards, so binding runs once and needs no round trip. For a single
local shard there is nothing to batch: each phase reads the snapshot directly.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Any

from ..common import (
    Amounts,
    Budget,
    NotFound,
    charge_budget,
    enforce_timeout,
    request_budget,
    run_with_allowance,
)
from ..common.dates import parse_duration
from ..index.snapshot import Snapshot
from ..query import Explanation, Hit, SearchResponse
from ..query.profiles import RankingProfile
from ..query.queries import Query
from ..query.request import SearchRequest
from ..retrievers import QueryPlan, ShardQuery
from .aggregations.base import ShardResult
from .aggregations.tree import FacetTree
from .binding.binder import bind_query
from .binding.context import BindContext
from .binding.required_statistics import iter_document_lookups, iter_facet_filters, iter_leaves, iter_query_statistics
from .category_pages import convert_filter_to_hybrid, prepare_category_page
from .collecting.top_docs import ShardMatches, ShardTopDocs, TopDocsCollector
from .fetching.hits import Fetcher
from .fetching.inner_hits import add_collapse_inner_hits, defer_fetch_context, fetch_hits
from .hybrid.candidates import Candidates
from .hybrid.dense_retrieval import NearestDocs
from .hybrid.hybrid_search import HybridSearch
from .hybrid.lexical import LexicalQuery, bind_rewritten_query, resolve_search_fields
from .hybrid.lexical_retrieval import EMPTY_LEXICAL_RESULT, LexicalResult
from .hybrid.outer_clauses import unwrap_hybrid_query
from .hybrid.parallel import run_in_parallel
from .hybrid.rerank import build_cross_encoder, rescore_candidates
from .hybrid.settings import resolve_profile
from .hybrid.signal_binding import bind_signals
from .hybrid.trained_ranker import build_trained_rescorer
from .jit_timeout import pause_timeouts_during_compilation
from .model_provider import ModelProvider
from .ranking import HybridScorer, PlanScorer, Ranking, Scorer
from .shards import PerShard, ShardExecutor
from .stopwatch import Stopwatch
from .suggesting.suggest import run_suggesters

RankingBuilder = Callable[[Stopwatch], tuple[BindContext, Ranking]]

_MAX_EAGER_FETCH_HITS = 50  # over-fetching this many hits per shard costs less than a round trip

pause_timeouts_during_compilation()


def search(
    shards: ShardExecutor, request: SearchRequest, models: ModelProvider, profile: RankingProfile | None = None
) -> SearchResponse:
    """`profile` replaces the one that `request` selects, so that a profile can be evaluated before it is saved."""
    return search_with_ranking(
        shards, request, lambda stopwatch: build_ranking(shards, request, models, stopwatch, profile)
    )


def search_with_ranking(shards: ShardExecutor, request: SearchRequest, rank: RankingBuilder) -> SearchResponse:
    """`rank` runs the phases up to the scoring, within the request's budget and timeout."""
    with request_budget() as budget, apply_timeout(request, budget):
        return _execute_search(shards, request, rank, budget)


def apply_timeout(request: SearchRequest, budget: Budget) -> AbstractContextManager[None]:
    if request.timeout is None or request.timeout == "-1":
        return nullcontext()
    seconds = parse_duration(request.timeout) / 1000
    budget.extend_timeout(seconds)
    return enforce_timeout(seconds)


def _execute_search(
    shards: ShardExecutor, request: SearchRequest, rank: RankingBuilder, budget: Budget
) -> SearchResponse:
    stopwatch = Stopwatch()
    context, ranking = rank(stopwatch)
    collector = TopDocsCollector(context, request)
    shard_matches = shards.defer_on_shards(collect_shard_matches, ranking.scorer, collector)
    stopwatch.end_stage("score")
    return collect_page(context, request, ranking, collector, shard_matches, budget, stopwatch)


def collect_page(
    context: BindContext,
    request: SearchRequest,
    ranking: Ranking,
    collector: TopDocsCollector,
    shard_matches: PerShard[ShardMatches],
    budget: Budget,
    stopwatch: Stopwatch,
) -> SearchResponse:
    """Collect and fetch the hits, aggregations and suggestions of one response."""
    shards, fetcher = context.shards, Fetcher.from_request(context, request)
    facets = FacetTree(context, request.facets) if request.facets else None
    fetch_context = defer_fetch_context(context, request, ranking.scorer)
    previous_groups = (
        set().union(*shards.run_on_shards(collector.get_previous_groups, shard_matches))
        if collector.skips_groups
        else ()
    )
    shard_top_docs = shards.defer_on_shards(collector.collect_top_docs, shards.shard_id, shard_matches, previous_groups)
    is_eager_fetch = shards.is_remote and request.from_ + request.size <= _MAX_EAGER_FETCH_HITS and not request.explain
    fetch = fetch_hits, fetch_context, fetcher, collector
    facet_input = shards.defer_on_shards(ShardResult, fetch_context, shard_matches)
    top_docs_by_shard, facet_partials, hits_by_shard = zip(
        *shards.gather_results(
            shard_top_docs,
            facets and facets.defer_partials(shards, facet_input, budget),
            _defer_fetch(shards, budget, *fetch, shard_top_docs, 0) if is_eager_fetch else None,
        ),
        strict=True,
    )
    top_docs = collector.merge_top_docs(top_docs_by_shard)
    charge_budget("hits", max(len(top_docs.docs) - request.from_, 0))
    aggregations = facets.compute_results(shards, facet_input, facet_partials, budget) if facets else {}
    stopwatch.end_stage("collect")

    if not is_eager_fetch:
        hits_by_shard = [
            shard_hits
            for (shard_hits,) in shards.gather_results(_defer_fetch(shards, budget, *fetch, top_docs, request.from_))
        ]
    if shards.is_remote:
        hits_by_shard = _charge_remote_hits(top_docs, request.from_, hits_by_shard)
    hits = _order_hits(top_docs, request.from_, hits_by_shard)
    if request.collapse_inner_hits:
        add_collapse_inner_hits(context, request, fetch_context, shard_matches, hits, budget)
    suggestions = run_suggesters(context, request) if request.suggest else {}
    stopwatch.end_stage("fetch")
    return SearchResponse(
        suggest=suggestions,
        total=top_docs.total,
        hits=hits,
        max_score=top_docs.max_score,
        took_ms=stopwatch.get_elapsed_ms(),
        aggregations=aggregations,
        corrected_text=ranking.corrected_text,
        constraints=ranking.constraints,
        alpha=ranking.alpha,
        profile=stopwatch.stages,
        shards=shards.shard_count,
        missing_shards=shards.missing_shards,
    )


def explain(shards: ShardExecutor, request: SearchRequest, models: ModelProvider, doc_id: str) -> Explanation | None:
    """Return None if the document does not match."""
    if not any(shards.run_on_shards(Snapshot.find_docs_by_ids, shards.snapshot, [doc_id])):
        raise NotFound(f"no such document [{doc_id}]")
    with request_budget() as budget, apply_timeout(request, budget):
        context, ranking = build_ranking(shards, request, models, Stopwatch())
        explanations = shards.run_on_shards(
            Fetcher.from_request(context, request).explain_id, shards.shard_id, ranking.scorer, doc_id
        )
    return next(filter(None, explanations), None)


def build_ranking(
    shards: ShardExecutor,
    request: SearchRequest,
    models: ModelProvider,
    stopwatch: Stopwatch,
    profile: RankingProfile | None = None,
) -> tuple[BindContext, Ranking]:
    wrappers, hybrid = unwrap_hybrid_query(query := request.query)
    if hybrid is None and request.ranking_profile:
        wrappers, hybrid = unwrap_hybrid_query(query := convert_filter_to_hybrid(query))
    context = BindContext(
        shards, strict=hybrid is not None, uses_global_statistics=request.search_type != "query_then_fetch"
    )
    context.named_queries = request.named_queries
    filters = iter_leaves(chain([request.post_filter], iter_facet_filters(request.facets)), scoring=False)
    context.statistics.enqueue_queries(iter_query_statistics(context, filters))
    if hybrid is not None:
        profile = profile or resolve_profile(context.schema, request.ranking_profile)
        if hybrid.is_category_page:
            hybrid, profile = prepare_category_page(query, hybrid, profile)
        search = HybridSearch(context, wrappers, hybrid, profile, models)
        context.request_filter = search.request_filter
        stopwatch.end_stage("bind")
        return context, _build_hybrid_ranking(search, request, models, stopwatch)
    plan = _prepare_query(context, request.query)
    stopwatch.end_stage("bind")
    return context, Ranking(shards.defer_on_shards(PlanScorer, shards.snapshot, plan))


def _build_hybrid_ranking(
    search: HybridSearch, request: SearchRequest, models: ModelProvider, stopwatch: Stopwatch
) -> Ranking:
    lexical, candidates = retrieve_candidates(search, stopwatch)
    if search.settings.rerank is not None or search.profile.ranker is not None:
        rescorer = build_cross_encoder(search, models) or build_trained_rescorer(search, lexical.query)
        candidates = rescore_candidates(search.context.shards, candidates, rescorer)
        stopwatch.end_stage("rerank")
    highlight_plan = lexical.query.plan
    if highlight_plan is None and request.highlight:  # the lexical retriever did not run
        highlight_plan = _prepare_lexical_query(search).plan
    scorer = search.context.shards.defer_on_shards(
        HybridScorer, candidates, search.shard_outer_clauses, search.resolve_pins(), highlight_plan
    )
    return Ranking(scorer, search.settings.alpha, search.corrected_text, search.constraints)


def retrieve_candidates(search: HybridSearch, stopwatch: Stopwatch) -> tuple[LexicalResult, PerShard[Candidates]]:
    lexical, nearest = run_retrievers(search, stopwatch)
    stopwatch.end_stage("legs")
    candidates = search.build_candidates(lexical, search.score_dense_hits(lexical, nearest))
    stopwatch.end_stage("normalize")
    return lexical, candidates


def run_retrievers(search: HybridSearch, stopwatch: Stopwatch) -> tuple[LexicalResult, NearestDocs | None]:
    """The encoder overlaps all phases of the lexical retriever.

    A retriever with weight 0 is skipped, except that the relevance floor needs the lexical one.
    """
    if search.settings.alpha == 0:
        return run_lexical_retriever(search, stopwatch), None
    if search.settings.alpha == 1 and not search.has_floor:
        resolve_search_fields(search.context, search.settings)  # a wrong field is an error at every alpha
        return EMPTY_LEXICAL_RESULT, search.run_dense_retriever(stopwatch)
    nearest, lexical = run_in_parallel(
        lambda: search.run_dense_retriever(stopwatch), lambda: run_lexical_retriever(search, stopwatch)
    )
    return lexical, nearest


def run_lexical_retriever(search: HybridSearch, stopwatch: Stopwatch) -> LexicalResult:
    retriever_stopwatch = stopwatch.create_child()
    result = search.retrieve_lexical(_prepare_lexical_query(search))
    retriever_stopwatch.end_stage("lexical")
    return result


def _prepare_lexical_query(search: HybridSearch) -> LexicalQuery:
    """Rewrite, statistics and bind, for the lexical retriever."""
    context = search.context
    if search.hybrid.lexical is not None:
        return LexicalQuery(_prepare_query(context, search.hybrid.lexical))
    rewritten = search.get_rewritten_query()
    _fetch_statistics(context, rewritten.iter_statistics(context))
    plan = context.bind_for_scoring((), bind_rewritten_query, rewritten, search.settings)
    signals = context.bind_for_scoring((), bind_signals, rewritten, search.settings)
    return LexicalQuery(plan, signals)


def _prepare_query(context: BindContext, query: Query) -> PerShard[QueryPlan]:
    """Rewrite (of fuzzy terms and `more_like_this` documents), statistics and bind, for any other query."""
    _fetch_statistics(context, iter_query_statistics(context, iter_leaves([query])))
    return context.bind_for_scoring(iter_document_lookups(iter_leaves([query])), bind_query, query)


def _fetch_statistics(context: BindContext, queries: Iterable[ShardQuery]) -> None:
    """At most one round trip. With `query_then_fetch`, each shard reads its own statistics when it binds."""
    if context.uses_global_statistics:
        context.statistics.enqueue_queries(queries)
        context.statistics.fetch_enqueued()


def collect_shard_matches(scorer: Scorer, collector: TopDocsCollector) -> ShardMatches:
    return collector.filter_matches(scorer.snapshot, scorer.score_matches(collector), scorer.pins)


def _defer_fetch(shards: ShardExecutor, budget: Budget, fetch: Callable[..., Any], *arguments: Any) -> PerShard[Any]:
    """Local shards charge `budget` directly. Remote shards charge a copy, and return their charges with the hits."""
    if shards.is_remote:
        return shards.defer_on_shards(run_with_allowance, budget.remaining, fetch, *arguments)
    return shards.defer_on_shards(fetch, *arguments)


def _charge_remote_hits(
    top_docs: ShardTopDocs, start: int, by_shard: Sequence[tuple[dict[int, Hit], Amounts]]
) -> list[dict[int, Hit]]:
    """A shard may prefetch hits that miss the page, so its charges are prorated to those on it."""
    page_shards = [shard_doc.shard_id for shard_doc in top_docs.docs[start:]]
    for shard, (hits, charges) in enumerate(by_shard):
        if hit_count := page_shards.count(shard):
            for resource, amount in charges.items():
                charge_budget(resource, amount * hit_count // len(hits))
    return [hits for hits, _ in by_shard]


def _order_hits(top_docs: ShardTopDocs, start: int, hits_by_shard: Sequence[dict[int, Hit]]) -> list[Hit]:
    return [hits_by_shard[shard_doc.shard_id][shard_doc.doc] for shard_doc in top_docs.docs[start:]]
