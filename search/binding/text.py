"""Full-text queries: match, match_phrase, their prefix forms and multi_match."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from ...analysis import Token
from ...analysis.custom import CustomAnalyzer
from ...common import InvalidRequest, limits
from ...index.schema import SPECIAL_TYPES, STRING_TYPES, Field
from ...query import check_count, queries
from ...retrievers import (
    MATCH_ALL,
    MATCH_NONE,
    Bm25Clause,
    Bm25FieldParams,
    Bm25Plan,
    BooleanPlan,
    ConstantScorePlan,
    DisMaxPlan,
    PhrasePlan,
    QueryPlan,
    compute_idf,
)
from .context import BindContext, TooMuchWork, split_boost
from .exact import SCORED_TYPES, build_field_params, build_pattern_filter, build_term_plan
from .should_match import parse_minimum_should_match
from .token_graphs import TokenGraphBinder, build_phrase_prefix_plan, build_stacked_phrase_plan, build_synonym_plan
from .words import build_blended_term_plan, build_fuzzy_plan, resolve_max_edits

TermGroup = tuple[tuple[str, ...], int]  # terms scored as one clause, and its match count

_MATCH_TYPES: dict[type, str] = {
    queries.MatchPhrase: "phrase",
    queries.MatchPhrasePrefix: "phrase_prefix",
    queries.MatchBoolPrefix: "bool_prefix",
}


def build_match_plan(context: BindContext, field: Field, query: queries.TextQuery, boost: float) -> QueryPlan:
    analyzer = get_analyzer_name(context, field, query)
    tokens = analyze_query(context, analyzer, query, 1)
    match_type = get_match_type(query)
    if query.fuzziness is not None:
        resolve_max_edits(query.fuzziness, "")  # `lenient` must not suppress an invalid value
    if not tokens:
        return _build_zero_terms_plan(query, boost)
    if match_type == "phrase_prefix":
        return build_lenient_plan(query, _build_phrase_prefix_plan, context, field, tokens, query, boost)
    if isinstance(custom_analyzer := context.schema.get_analyzer(analyzer or "keyword"), CustomAnalyzer):
        binder = _create_graph_binder(context, field, custom_analyzer, query, boost, match_type == "bool_prefix")
        build_plan = binder.build_phrase_plan if match_type == "phrase" else binder.build_boolean_plan
        return build_lenient_plan(query, lambda *_: build_plan(), context, field)
    if match_type == "phrase":
        return build_lenient_plan(query, _build_phrase_or_term_plan, context, field, tokens, query.slop, boost)
    if field.type == "text" and match_type != "bool_prefix" and query.fuzziness is None:
        term_groups = build_term_groups(tokens)
        return build_bm25_plan(
            context,
            (build_field_params(context, field),),
            term_groups,
            _resolve_minimum_should_match(term_groups, query),
            boost,
        )
    prefix_token = None
    if match_type == "bool_prefix" and (analyzer or field.type in STRING_TYPES):
        # A token that is followed by a space or a stop word is not a prefix.
        prefix_token = next((token for token in tokens if token.end == len(query.query) and not token.compound), None)
    plans = [
        build_lenient_plan(
            query,
            _build_prefix_plan if token is prefix_token else _build_token_plan,
            context,
            field,
            token.text,
            query,
            boost,
        )
        for token in tokens
    ]
    return _combine_token_plans(tokens, plans, query)


def resolve_multi_match_boosts(context: BindContext, specs: Sequence[str], parameter: str) -> dict[Field, float]:
    """No `specs` means all fields. A pattern skips the fields that no text can match."""
    explicit_names = {split_boost(spec)[0] for spec in specs}
    return {
        field: boost
        for field, boost in context.resolve_field_boosts(specs or ("*",), parameter).items()
        if field.type not in ("geo_point", *SPECIAL_TYPES) or field.name in explicit_names
    }


def build_multi_match_plan(context: BindContext, query: queries.MultiMatch, boost: float) -> QueryPlan:
    fields = resolve_multi_match_boosts(context, query.fields, "[multi_match.fields]")
    boosts = {field: boost * field_boost for field, field_boost in fields.items()}
    default_tie_breaker = 1.0 if query.type in ("most_fields", "bool_prefix") else 0.0
    tie_breaker = default_tie_breaker if query.tie_breaker is None else query.tie_breaker
    if query.type != "cross_fields":
        return DisMaxPlan(
            tuple([build_match_plan(context, field, query, field_boost) for field, field_boost in boosts.items()]),
            tie_breaker,
        )
    # Only fields with the same analyzer can be blended.
    groups: dict[str | None, dict[Field, float]] = {}
    for field, field_boost in boosts.items():
        groups.setdefault(get_analyzer_name(context, field, query), {})[field] = field_boost
    plans = [
        _build_cross_fields_plan(context, name, group, query, tie_breaker, boost) for name, group in groups.items()
    ]
    return DisMaxPlan(tuple(plans), tie_breaker)


def build_phrase_plan(
    context: BindContext, field: Bm25FieldParams, tokens: Sequence[Token], slop: int, boost: float
) -> QueryPlan:
    """Match the non-compound `tokens` at their positions. There must be at least one."""
    simple_tokens = [token for token in tokens if not token.compound]
    statistics, field_names, terms = context.statistics, (field.name,), tuple([token.text for token in simple_tokens])
    doc_count = statistics.get_doc_count(field_names)
    idfs = np.array(
        [compute_idf(statistics.get_doc_freq(field_names, (term,)), doc_count) for term in terms], np.float32
    )
    clause = Bm25Clause(terms, boost, float(idfs.sum(dtype=np.float64)))
    if len(terms) == 1:
        return Bm25Plan((field,), (clause,))
    positions = tuple([token.position for token in simple_tokens])
    if isinstance(context.schema.get_analyzer(context.schema.fields[field.name].analyzer), CustomAnalyzer):
        return build_stacked_phrase_plan(context, field, tuple([(term,) for term in terms]), positions, slop, boost)
    return PhrasePlan(field, clause, positions, slop)


def build_term_groups(tokens: Sequence[Token]) -> list[TermGroup]:
    """A compound token adds to the score but has match count 0, since its parts are already counted."""
    check_count("terms in the query text", len(tokens), limits.MAX_CLAUSES)
    return [((token.text,), int(not token.compound)) for token in tokens]


def compute_required_matches(
    term_groups: Sequence[TermGroup], operator: queries.Operator, minimum_should_match: str | None
) -> int:
    if operator == "or" and minimum_should_match is None:
        return 0
    total_count = sum(match_count for _, match_count in term_groups)
    if operator == "and":
        return total_count
    required = parse_minimum_should_match(minimum_should_match or "", total_count)
    return required if total_count > 1 else 0


def build_bm25_plan(
    context: BindContext,
    fields: tuple[Bm25FieldParams, ...],
    term_groups: Sequence[TermGroup],
    minimum_should_match: int,
    boost: float,
) -> Bm25Plan:
    statistics, field_names = context.statistics, tuple([field.name for field in fields])
    doc_count = statistics.get_doc_count(field_names)
    clauses = [
        Bm25Clause(terms, boost, compute_idf(statistics.get_doc_freq(field_names, terms), doc_count), match_count)
        for terms, match_count in term_groups
    ]
    return Bm25Plan(fields, tuple(clauses), minimum_should_match)


def get_match_type(query: queries.TextQuery) -> str | None:
    return query.type if isinstance(query, queries.MultiMatch) else _MATCH_TYPES.get(type(query))


def get_analyzer_name(context: BindContext, field: Field, query: queries.TextQuery) -> str | None:
    """Return None if the query text is not analyzed."""
    if query.analyzer:
        return context.schema.resolve_analyzer_name(query.analyzer)
    return field.search_analyzer if field.type == "text" else None


def analyze_query(
    context: BindContext, analyzer: str | None, query: queries.TextQuery, field_count: int
) -> list[Token]:
    """The tokens of a custom analyzer can share a position. None of them is a compound."""
    if isinstance(chain := context.schema.get_analyzer(analyzer or "keyword"), CustomAnalyzer):
        stream = chain.analyze_query(query.query)
        positions = accumulate(token[1] for token in stream)
        tokens = [
            Token(token[0], position - 1, *token[2:4], False) for token, position in zip(stream, positions, strict=True)
        ]
    else:
        tokens, _, modifiers = chain.tokenize_query(query.query)
        tokens += modifiers
    check_count("terms in the query text", len(tokens), limits.MAX_CLAUSES)
    context.charge_terms(max(len(tokens), 1) * field_count)
    return tokens


def _resolve_minimum_should_match(term_groups: Sequence[TermGroup], query: queries.TextQuery) -> int:
    """With operator `and` no clause is optional, so a `minimum_should_match` such as 2 cannot be met."""
    required = compute_required_matches(term_groups, query.operator, query.minimum_should_match)
    if query.operator == "and" and query.minimum_should_match is not None and required > 1:
        return required + parse_minimum_should_match(query.minimum_should_match, 0)
    return required


def _build_zero_terms_plan(query: queries.TextQuery, boost: float) -> QueryPlan:
    return ConstantScorePlan(MATCH_ALL, boost) if query.zero_terms_query == "all" else MATCH_NONE


def _combine_token_plans(tokens: Sequence[Token], plans: Sequence[QueryPlan], query: queries.TextQuery) -> QueryPlan:
    """Combine one plan per token according to `query.operator`."""
    minimum_should_match = _resolve_minimum_should_match(build_term_groups(tokens), query)
    if len(plans) == 1 or not minimum_should_match:
        return plans[0] if len(plans) == 1 else BooleanPlan(should=tuple(plans), minimum_should_match=1)
    simple_plans = tuple([plan for token, plan in zip(tokens, plans, strict=True) if not token.compound])
    compound_plans = tuple([plan for token, plan in zip(tokens, plans, strict=True) if token.compound])
    return BooleanPlan(
        must=(BooleanPlan(should=simple_plans, minimum_should_match=minimum_should_match),), should=compound_plans
    )


def _create_graph_binder(
    context: BindContext,
    field: Field,
    analyzer: CustomAnalyzer,
    query: queries.TextQuery,
    boost: float,
    has_prefix: bool,
) -> TokenGraphBinder:
    def build_position_plan(terms: tuple[str, ...]) -> QueryPlan:
        if len(terms) == 1:
            return build_lenient_plan(query, _build_token_plan, context, field, terms[0], query, boost)
        return build_synonym_plan(context, field, terms, boost) if field.type in STRING_TYPES else MATCH_NONE

    build_prefix_plan = partial(_build_prefix_plan, context, field, query=query, boost=boost) if has_prefix else None
    return TokenGraphBinder(context, analyzer, query, {field: boost}, build_position_plan, build_prefix_plan)


def _build_token_plan(
    context: BindContext, field: Field, term: str, query: queries.TextQuery, boost: float
) -> QueryPlan:
    if query.fuzziness is None:
        return build_term_plan(context, field, term, boost)
    return build_fuzzy_plan(context, field, term, query, boost)


def _build_prefix_plan(
    context: BindContext, field: Field, term: str, query: queries.TextQuery, boost: float
) -> QueryPlan:
    return ConstantScorePlan(build_pattern_filter(field, term, wildcard=False, suffix="*"), boost)


def _build_phrase_prefix_plan(
    context: BindContext, field: Field, tokens: Sequence[Token], query: queries.TextQuery, boost: float
) -> QueryPlan:
    if field.type != "text":
        raise InvalidRequest(f"[{field.name}] is a {field.type} field; phrase prefixes work only on text fields")
    if isinstance(
        analyzer := context.schema.get_analyzer(get_analyzer_name(context, field, query) or ""), CustomAnalyzer
    ):
        return _create_graph_binder(context, field, analyzer, query, boost, False).build_phrase_prefix_plan()
    words = [token for token in tokens if not token.compound] or tokens[:1]
    alternatives, positions = tuple([(token.text,) for token in words]), tuple([token.position for token in words])
    return build_phrase_prefix_plan(context, build_field_params(context, field), alternatives, positions, query, boost)


def _build_phrase_or_term_plan(
    context: BindContext, field: Field, tokens: Sequence[Token], slop: int, boost: float
) -> QueryPlan:
    if field.type == "text" and not all(token.compound for token in tokens):
        return build_phrase_plan(context, build_field_params(context, field), tokens, slop, boost)
    if len(tokens) > 1 and field.type != "text":
        raise InvalidRequest(f"[{field.name}] is a {field.type} field; phrases work only on text fields")
    return build_term_plan(context, field, tokens[0].text, boost)


def _build_cross_fields_plan(
    context: BindContext,
    analyzer: str | None,
    boosts: dict[Field, float],
    query: queries.MultiMatch,
    tie_breaker: float,
    boost: float,
) -> QueryPlan:
    if len(boosts) == 1:
        [(field, field_boost)] = boosts.items()
        return build_match_plan(context, field, query, field_boost)
    tokens = analyze_query(context, analyzer, query, len(boosts))
    if not tokens:
        return _build_zero_terms_plan(query, boost)
    blend_terms = partial(_build_blended_plan, context, boosts, query, tie_breaker)
    if isinstance(chain := context.schema.get_analyzer(analyzer or "keyword"), CustomAnalyzer):
        return TokenGraphBinder(context, chain, query, boosts, blend_terms, None, tie_breaker).build_boolean_plan()
    return _combine_token_plans(tokens, [blend_terms((token.text,)) for token in tokens], query)


def _build_blended_plan(
    context: BindContext,
    boosts: dict[Field, float],
    query: queries.MultiMatch,
    tie_breaker: float,
    terms: tuple[str, ...],
) -> QueryPlan:
    """Return the plan for the `terms` at one position, over all fields."""
    blended_boosts, other_plans = {}, []
    for field, field_boost in boosts.items():
        plans = [build_lenient_plan(query, build_term_plan, context, field, term, field_boost) for term in terms]
        if field.type in SCORED_TYPES and all(plan is not MATCH_NONE for plan in plans):
            blended_boosts[field] = field_boost
        else:
            other_plans += plans
    blended_plan = build_blended_term_plan(context, blended_boosts, terms, tie_breaker)
    return DisMaxPlan((blended_plan, *other_plans), tie_breaker) if other_plans else blended_plan


def build_lenient_plan(
    query: queries.TextQuery, build_plan: Callable[..., QueryPlan], context: BindContext, field: Field, *arguments: Any
) -> QueryPlan:
    """Call `build_plan`. If the query is lenient, a value that is invalid for `field` matches nothing."""
    try:
        return build_plan(context, field, *arguments)
    except TooMuchWork:
        raise
    except InvalidRequest:
        searches_all = isinstance(query, queries.MultiMatch) and (not query.fields or "*" in query.fields)
        if query.lenient or (query.lenient is None and searches_all):
            return MATCH_NONE
        raise
