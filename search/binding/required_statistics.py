"""Lists the look-ups and statistics that binding a query tree will read, so that they can be fetched in batches.

Binding stays correct if one is missing here, but pays a round trip for it. Errors are left for binding to report.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from ...common import InvalidRequest
from ...index.schema import Field, to_text
from ...query import queries
from ...query.queries import Query
from ...query.request import AnyFacet, FilterFacet, NestedFacet, ReverseNestedFacet
from ...retrievers import ShardQuery, count_live_docs, fetch_stored_documents
from ...retrievers.phrase_prefix import find_prefix_terms
from .context import BindContext
from .exact import iter_term_statistics
from .more_like_this import count_like_terms
from .nested import enter_nested_path, to_nested_query
from .simple_query_string import iter_operand_queries
from .text import analyze_query, get_analyzer_name, get_match_type
from .words import build_fuzzy_lookup, get_fuzzy_variants


def iter_leaves(clauses: Iterable[Query | None], *, scoring: bool = True) -> Iterator[Query]:
    """Yield the leaf queries that read statistics. Of a hybrid query, only the filters are visited."""
    for query in clauses:
        match query:
            case queries.TextQuery() | queries.MoreLikeThis():
                yield query
            case queries.Term() if scoring and query.field != "_id" and not query.case_insensitive:
                yield query
            case queries.SimpleQueryString():
                with suppress(InvalidRequest):
                    yield from iter_operand_queries(query)
            case queries.Bool():
                yield from iter_leaves((*query.must, *query.should), scoring=scoring)
                yield from iter_leaves((*query.filter, *query.must_not), scoring=False)
            case queries.Nested():
                is_scored = (scoring and query.score_mode != "none") or query.inner_hits is not None
                yield query if is_scored else replace(query, query=queries.ConstantScore(filter=query.query))
            case queries.DisMax():
                yield from iter_leaves(query.queries, scoring=scoring)
            case queries.FunctionScore() | queries.ScriptScore():
                rules = query.functions if isinstance(query, queries.FunctionScore) else ()
                yield from (*iter_leaves([query.query]), *iter_leaves((rule.filter for rule in rules), scoring=False))
            case queries.Boosting():
                yield from (*iter_leaves([query.positive]), *iter_leaves([query.negative], scoring=False))
            case queries.ConstantScore() | queries.Hybrid() | queries.Knn():
                yield from iter_leaves(
                    query.filter if isinstance(query.filter, tuple) else [query.filter], scoring=False
                )


def iter_facet_filters(facets: Sequence[AnyFacet], path: str = "") -> Iterator[Query]:
    """`path` is the nested path of the documents that `facets` count."""
    for facet in facets:
        if isinstance(facet, FilterFacet):
            yield queries.Nested(path=path, query=facet.filter) if path else facet.filter
        changes_path = isinstance(facet, NestedFacet | ReverseNestedFacet)
        yield from iter_facet_filters(facet.facets, facet.path if changes_path else path)


def iter_document_lookups(leaves: Iterable[Query]) -> Iterator[ShardQuery]:
    """Yield the look-ups of the documents that `more_like_this` names."""
    for leaf in leaves:
        if isinstance(leaf, queries.MoreLikeThis) and leaf.like_ids:
            yield fetch_stored_documents, leaf.like_ids


def iter_query_statistics(context: BindContext, leaves: Iterable[Query]) -> Iterator[ShardQuery]:
    """If `leaves` has fuzzy terms, prefixes or `more_like_this` documents, one round trip first looks them up."""
    leaves, lookup_context, context = list(leaves), context.copy_with_new_budget(), context.copy_with_new_budget()
    yield from iter_document_lookups(leaves)
    for leaf in leaves:
        if isinstance(leaf, queries.TextQuery) and leaf.fuzziness is not None:
            with suppress(InvalidRequest):
                terms = _iter_leaf_terms(lookup_context, leaf)
                yield from filter(None, (build_fuzzy_lookup(lookup_context, *pair, leaf) for pair in terms))
        with suppress(InvalidRequest):
            yield from _list_prefix_lookups(lookup_context, leaf).values()
    for leaf in leaves:
        if isinstance(leaf, queries.MoreLikeThis):
            yield (count_live_docs,)
        with suppress(InvalidRequest):
            if isinstance(leaf, queries.Nested):
                statistics = iter_query_statistics(enter_nested_path(context, leaf.path, ""), iter_leaves([leaf.query]))
                yield from (to_nested_query(leaf.path, query) for query in statistics)
            for field, lookup in _list_prefix_lookups(context, leaf).items():
                expansions = set().union(*context.statistics.query_shards(*lookup))
                yield from (query for term in expansions for query in iter_term_statistics(context, field, term))
            for field, word in _iter_leaf_terms(context, leaf):
                terms = [word]
                if isinstance(leaf, queries.TextQuery) and (lookup := build_fuzzy_lookup(context, field, word, leaf)):
                    terms += get_fuzzy_variants(context, lookup, leaf.max_expansions)
                yield from (query for term in terms for query in iter_term_statistics(context, field, term))


def _list_prefix_lookups(context: BindContext, leaf: Query) -> dict[Field, ShardQuery]:
    """For a phrase prefix, return the look-up that expands its last term in each text field."""
    if not isinstance(leaf, queries.TextQuery) or get_match_type(leaf) != "phrase_prefix":
        return {}
    last_terms = {field: term for field, term in _iter_leaf_terms(context, leaf) if field.type == "text"}
    return {field: (find_prefix_terms, field.name, term, leaf.max_expansions) for field, term in last_terms.items()}


def _iter_leaf_terms(context: BindContext, leaf: Query) -> Iterator[tuple[Field, str]]:
    match leaf:
        case queries.MoreLikeThis():
            for fields, terms in count_like_terms(context, leaf):
                context.charge_terms(len(terms) * sum(field.type != "text" for field in fields))
                yield from ((field, term) for field in fields for term in terms)
        case queries.Term() if field := context.schema.fields.get(leaf.field):
            yield field, to_text(leaf.value)
        case (
            queries.Match()
            | queries.MatchPhrase()
            | queries.MatchPhrasePrefix()
            | queries.MatchBoolPrefix()
            | queries.MultiMatch()
        ):
            if isinstance(leaf, queries.MultiMatch):
                fields = context.resolve_field_boosts(leaf.fields or ("*",), "[multi_match.fields]")
            else:
                fields = filter(None, [context.schema.fields.get(leaf.field)])
            for field in fields:
                tokens = analyze_query(context, get_analyzer_name(context, field, leaf), leaf, 1)
                yield from ((field, token.text) for token in tokens)
