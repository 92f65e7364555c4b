"""Converts the query tree to a plan. As in Lucene, boosts are multiplied down to the leaves."""

from msgspec.structs import replace

from ...common import InvalidRequest, check_deadline
from ...fusion.function_score.stages import FunctionScorePlan, FunctionScoreStage, WeightedFunction
from ...index.schema import to_text
from ...query import Scalar, queries
from ...query.queries import Query
from ...retrievers import (
    MATCH_ALL,
    MATCH_NONE,
    MAX_SCORE,
    BooleanPlan,
    ConstantScorePlan,
    DisMaxPlan,
    Filter,
    IdsFilter,
    QueryPlan,
)
from ...retrievers.nested import NestedPlan, RootIdsFilter
from . import exact, text
from .context import BindContext
from .functions import bind_function
from .knn import build_knn_plan
from .more_like_this import build_more_like_this_plan
from .nested import enter_nested_path, is_unmapped_path
from .reuse import bind_with_reuse
from .should_match import parse_minimum_should_match
from .simple_query_string import build_simple_query_string_plan


def bind_query(context: BindContext, query: Query, boost: float = 1.0, *, scoring: bool = True) -> QueryPlan:
    """If `scoring` is false, only the plan's mask is valid, and fewer statistics are needed."""
    check_deadline()
    if query.boost == 0:  # scores 0, whatever its functions would add
        return ConstantScorePlan(bind_filter(context, replace(query, boost=1.0)), 0.0)
    boost = min(boost * query.boost, MAX_SCORE)
    match query:
        case queries.Match() | queries.MatchPhrase() | queries.MatchPhrasePrefix() | queries.MatchBoolPrefix():
            field = context.resolve_field(query.field, "[match]")
            return MATCH_NONE if field is None else text.build_match_plan(context, field, query, boost)
        case queries.FunctionScore() | queries.ScriptScore():
            stage, inner_boost = bind_stage(context, query, boost)
            inner = bind_query(context, query.query, inner_boost)
            if inner.can_fail and stage.ignores_score:  # functions that are not run cannot fail
                inner = ConstantScorePlan(inner, 0.0, "the query's score is not used")
            return FunctionScorePlan(inner, stage)
        case queries.Bool():
            return _bind_bool(context, query, boost, scoring)
        case queries.MultiMatch():
            return text.build_multi_match_plan(context, query, boost)
        case queries.Term() if query.field != "_id" and not query.case_insensitive:
            field = context.resolve_field(query.field, "[term]")
            return (
                MATCH_NONE
                if field is None
                else exact.build_term_plan(context, field, query.value, boost, scoring=scoring)
            )
        case queries.DisMax():
            return DisMaxPlan(
                tuple(bind_query(context, subquery, boost, scoring=scoring) for subquery in query.queries),
                query.tie_breaker,
            )
        case queries.Boosting():
            demotion = WeightedFunction(None, query.negative_boost, bind_filter(context, query.negative))
            rules = (demotion,) if boost == 1 else (demotion, WeightedFunction(None, boost, None))
            return FunctionScorePlan(bind_query(context, query.positive), FunctionScoreStage(rules=rules))
        case queries.SimpleQueryString():
            return build_simple_query_string_plan(context, query, boost)
        case queries.Knn():
            return build_knn_plan(context, query, bind_filters(context, query.filter), boost)
        case queries.MoreLikeThis():
            if query.like_ids and context.schema.path:
                raise InvalidRequest("[more_like_this] inside [nested] takes only texts in [like], not documents")
            return build_more_like_this_plan(context, query, boost)
        case queries.Nested():
            return _bind_nested(context, query, boost, scoring)
        case queries.Hybrid():
            raise InvalidRequest(
                "[hybrid] must be the whole query, or be wrapped only by function_score, script_score "
                "and a bool that has it as its one must clause"
            )
        case _:
            return ConstantScorePlan(_bind_constant_filter(context, query), boost)


def bind_filter(context: BindContext, query: Query) -> Filter:
    return bind_query(context, query, scoring=False)


def bind_filters(context: BindContext, clauses: tuple[Query, ...]) -> tuple[Filter, ...]:
    return bind_with_reuse(context, _bind_filter_clauses, clauses)


def _bind_filter_clauses(context: BindContext, clauses: tuple[Query, ...]) -> tuple[Filter, ...]:
    return tuple([bind_filter(context, query) for query in clauses])


def bind_stage(
    context: BindContext, query: queries.FunctionScore | queries.ScriptScore, boost: float
) -> tuple[FunctionScoreStage, float]:
    """Return the stage, and the boost to apply to the inner query."""
    if isinstance(query, queries.ScriptScore):
        script = WeightedFunction(bind_function(context, query.script), boost, None)
        return FunctionScoreStage(rules=(script,), boost_mode="replace", min_score=query.min_score), 1.0
    options = query.score_mode, query.boost_mode, query.max_boost, query.min_score
    return bind_with_reuse(context, _bind_rules, query.functions, *options), boost


def _bind_rules(
    context: BindContext,
    functions: tuple[queries.Rule, ...],
    score_mode: queries.ScoreMode,
    boost_mode: queries.BoostMode,
    max_boost: float | None,
    min_score: float | None,
) -> FunctionScoreStage:
    rules = tuple([_bind_rule(context, rule) for rule in functions])
    is_single_unfiltered = len(rules) == 1 and rules[0].filter is None
    return FunctionScoreStage(
        rules=rules,
        score_mode="multiply" if is_single_unfiltered else score_mode,
        boost_mode=boost_mode,
        max_boost=MAX_SCORE if max_boost is None else min(max_boost, MAX_SCORE),
        min_score=min_score,
    )


def resolve_bool_minimum_should_match(query: queries.Bool) -> int:
    minimum_should_match = (
        0
        if query.minimum_should_match is None
        else parse_minimum_should_match(query.minimum_should_match, len(query.should))
    )
    if query.must or query.filter:
        return minimum_should_match
    return max(minimum_should_match, 1) if query.should else 0


def _is_match_all(query: Query) -> bool:
    if isinstance(query, queries.Bool):
        return not (query.must or query.should or query.filter or query.must_not)
    return isinstance(query, queries.MatchAll)


def _bind_bool(context: BindContext, query: queries.Bool, boost: float, scoring: bool) -> QueryPlan:
    if _is_match_all(query):
        return ConstantScorePlan(MATCH_ALL, boost)
    return BooleanPlan(
        must=tuple([bind_query(context, clause, boost, scoring=scoring) for clause in query.must]),
        should=tuple([bind_query(context, clause, boost, scoring=scoring) for clause in query.should]),
        filters=bind_filters(context, query.filter),
        must_not=bind_filters(context, query.must_not),
        minimum_should_match=resolve_bool_minimum_should_match(query),
    )


def _bind_nested(context: BindContext, query: queries.Nested, boost: float, scoring: bool) -> QueryPlan:
    if query.ignore_unmapped and is_unmapped_path(context, query.path):
        return MATCH_NONE
    context = enter_nested_path(context, query.path, "[nested.path]")
    if scoring and query.score_mode != "none":
        return NestedPlan(query.path, bind_query(context, query.query, boost), query.score_mode)
    plan = NestedPlan(query.path, bind_query(context, query.query, scoring=False), "none")
    return ConstantScorePlan(plan, 0.0, f"an object at [{query.path}] matches")


def _bind_rule(context: BindContext, rule: queries.Rule) -> WeightedFunction:
    is_unfiltered = rule.filter is None or _is_match_all(rule.filter)
    return WeightedFunction(
        None if rule.function is None else bind_function(context, rule.function),
        1.0 if rule.weight is None else rule.weight,
        None if rule.filter is None or is_unfiltered else bind_filter(context, rule.filter),
    )


def _bind_constant_filter(context: BindContext, query: Query) -> Filter:
    match query:
        case queries.MatchAll():
            return MATCH_ALL
        case queries.ConstantScore():
            return bind_filter(context, query.filter)
        case queries.Ids() | queries.Terms(field="_id"):
            return _build_ids_filter(context, query.values)
        case queries.Term(field="_id"):
            return _build_ids_filter(context, (query.value,))
        case queries.Exists():
            return exact.build_exists_filter(context, query.field)
        case queries.GeoDistance():
            return exact.build_distance_filter(context, query)
        case queries.Term() | queries.Terms() | queries.Range() | queries.Prefix() | queries.Wildcard():
            return _bind_field_filter(context, query)
        case _:
            return MATCH_NONE


def _build_ids_filter(context: BindContext, ids: tuple[Scalar, ...]) -> Filter:
    return (RootIdsFilter if context.schema.path else IdsFilter)(tuple(map(to_text, ids)))


def _bind_field_filter(
    context: BindContext, query: queries.Term | queries.Terms | queries.Range | queries.Pattern
) -> Filter:
    field = context.resolve_field(query.field, f"[{type(query).__name__.lower()}]")
    if field is None:
        return MATCH_NONE
    if isinstance(query, queries.Terms):
        return exact.build_terms_filter(context, field, query.values)
    if isinstance(query, queries.Range):
        return exact.build_range_filter(context, field, query)
    return exact.build_pattern_filter(
        field,
        to_text(query.value),
        wildcard=isinstance(query, queries.Wildcard),
        suffix="*" if isinstance(query, queries.Prefix) else "",
        ignore_case=query.case_insensitive,
    )
