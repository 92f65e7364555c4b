"""The lexical retriever's query: BM25F over the searched fields, or the request's `lexical` query."""

from typing import NamedTuple, cast

from ...common import InvalidRequest
from ...fusion.function_score.stages import FunctionScorePlan, FunctionScoreStage, WeightedFunction
from ...index.schema import Field
from ...retrievers import DisMaxPlan, QueryPlan
from ..binding.context import BindContext
from ..binding.exact import build_term_plan
from ..rewrite.rewriter import RewrittenQuery
from ..shards import PerShard, broadcast_value
from .coverage import build_field_disjunction
from .expansion import FieldGroupBinder
from .settings import ResolvedSettings
from .signals import Signals

NO_SIGNALS = broadcast_value(cast("Signals | None", None))

# A synonym of a completion ranks below the likeliest completion itself.
_SYNONYM_COMPLETION_STAGE = FunctionScoreStage(rules=(WeightedFunction(None, 0.7, None),))


class LexicalQuery(NamedTuple):
    plan: PerShard[QueryPlan] | None  # None if the retriever does not run
    signals: PerShard[Signals | None] = NO_SIGNALS


def bind_rewritten_query(context: BindContext, query: RewrittenQuery, settings: ResolvedSettings) -> QueryPlan:
    plans = [build_term_plan(context, field, query.text, boost) for field, boost in query.keyword_boosts.items()]
    binders = [(FieldGroupBinder(context, group, settings), group.like_terms) for group in query.groups]
    plans += [binder.build_text_plan(query.corrected_text or query.text) for binder, _ in binders]
    plans += [binder.build_like_plan(like_terms) for binder, like_terms in binders if like_terms]
    plan = build_field_disjunction(plans)
    if not query.synonym_completions:
        return plan
    groups = [group._replace(prefixes=None) for group in query.groups]
    completions = [RewrittenQuery(text, None, groups, {}) for text in query.synonym_completions]
    completion_plan = DisMaxPlan(tuple([bind_rewritten_query(context, item, settings) for item in completions]))
    return DisMaxPlan((plan, FunctionScorePlan(completion_plan, _SYNONYM_COMPLETION_STAGE)))


def resolve_search_fields(context: BindContext, settings: ResolvedSettings) -> dict[Field, float]:
    """Return text and keyword fields with boosts. A keyword that has a text sub-field is searched through that."""
    schema, specs = context.schema, settings.fields
    if not specs:
        return {schema.fields[name]: 1.0 for name in schema.default_search_fields}
    boosts = {}
    for field, boost in context.resolve_field_boosts(specs, "[hybrid.fields]").items():
        if field.type == "keyword" and field.path == field.name:
            field = next((text_field for text_field in schema.text_fields if text_field.path == field.name), field)
        if field.type in ("text", "keyword"):
            boosts[field] = boost
        elif any(spec.partition("^")[0] == field.name for spec in specs):
            raise InvalidRequest(f"[hybrid.fields] takes text and keyword fields, but [{field.name}] is {field.type}")
    return boosts
