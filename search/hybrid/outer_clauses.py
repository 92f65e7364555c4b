"""The queries that enclose a hybrid query. Their filters apply to both retrievers, and their rules after the blend."""

from typing import NamedTuple

from ...fusion.function_score.stages import FunctionScoreStage, ScoreStage, ShouldClausesStage, WeightedFunction
from ...query import queries
from ...query.queries import Hybrid, Query
from ...retrievers import MAX_SCORE, BooleanPlan
from ..binding.binder import bind_filters, bind_query, bind_stage, resolve_bool_minimum_should_match
from ..binding.context import BindContext

Wrapper = queries.FunctionScore | queries.ScriptScore | queries.Bool


class OuterClauses(NamedTuple):
    filter: BooleanPlan  # only `apply_filters` is used
    boost: float  # on the fused score
    stages: tuple[ScoreStage, ...]  # innermost first


def unwrap_hybrid_query(query: Query) -> tuple[list[Wrapper], Hybrid | None]:
    """Return the enclosing queries, outermost first, and the hybrid query inside them, or None."""
    wrappers: list[Wrapper] = []
    while True:
        if isinstance(query, queries.FunctionScore | queries.ScriptScore):
            wrappers.append(query)
            query = query.query
        elif isinstance(query, queries.Bool) and len(query.must) == 1:
            wrappers.append(query)
            query = query.must[0]
        else:
            return wrappers, query if isinstance(query, Hybrid) else None


def bind_wrappers(context: BindContext, wrappers: list[Wrapper], hybrid: Hybrid) -> OuterClauses:
    filters, excluded = bind_filters(context, hybrid.filter), ()
    stages: list[ScoreStage] = []
    boost = 1.0
    for wrapper in wrappers:
        if wrapper.boost == 0:  # as around any other query, this scores 0, whatever the functions inside would add
            stages.append(FunctionScoreStage(rules=(WeightedFunction(None, 0.0, None),), boost_mode="replace"))
            boost = 1.0
        else:
            boost = min(boost * wrapper.boost, MAX_SCORE)
        if not isinstance(wrapper, queries.Bool):
            stage, boost = bind_stage(context, wrapper, boost)
            stages.append(stage)
            continue
        filters += bind_filters(context, wrapper.filter)
        excluded += bind_filters(context, wrapper.must_not)
        should = tuple(bind_query(context, clause, boost) for clause in wrapper.should)
        if minimum_should_match := resolve_bool_minimum_should_match(wrapper):
            filters += (BooleanPlan(should=should, minimum_should_match=minimum_should_match),)
        if should:
            stages.append(ShouldClausesStage(plan=BooleanPlan(should=should)))
    boost = min(boost * hybrid.boost, MAX_SCORE)
    return OuterClauses(BooleanPlan(filters=filters, must_not=excluded), boost, tuple(reversed(stages)))
