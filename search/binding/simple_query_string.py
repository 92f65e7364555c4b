"""Binds a `simple_query_string`. Each operand searches all fields, and its scores in them are summed."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from ...analysis import Analyzer
from ...analysis.query_terms import normalize_term, tokenize_stacked
from ...index.schema import STRING_TYPES, Field
from ...query import queries
from ...retrievers import MATCH_ALL, MATCH_NONE, BooleanPlan, ConstantScorePlan, DisMaxPlan, QueryPlan
from .context import BindContext
from .exact import build_pattern_filter, build_term_plan
from .query_syntax import Clause, Operand, parse_query_syntax
from .should_match import parse_minimum_should_match
from .text import build_lenient_plan, build_match_plan, get_analyzer_name, resolve_multi_match_boosts
from .words import build_fuzzy_plan

_Boosts = dict[Field, float]
_MAX_OPERATOR_CHANGES = 100  # each nests the plan one level deeper


def build_simple_query_string_plan(context: BindContext, query: queries.SimpleQueryString, boost: float) -> QueryPlan:
    clauses = parse_query_syntax(query.query, query.flags)
    if query.query.strip() == "*":
        return ConstantScorePlan(MATCH_ALL, boost)
    return _Binder(context, query, boost).bind_group(clauses, query.minimum_should_match) or MATCH_NONE


def iter_operand_queries(query: queries.SimpleQueryString) -> Iterator[queries.MultiMatch]:
    """Yield queries that read about the same statistics as `query`."""
    pending = parse_query_syntax(query.query, query.flags)
    while pending:
        if isinstance(operand := pending.pop().operand, list):
            pending += operand
        elif operand.kind not in ("prefix", "empty"):
            yield _to_multi_match(query, operand)


def _to_multi_match(query: queries.SimpleQueryString, operand: Operand) -> queries.MultiMatch:
    return queries.MultiMatch(
        query=operand.text,
        fields=query.fields,
        type="phrase" if operand.kind == "phrase" else "most_fields",
        slop=operand.distance if operand.kind == "phrase" else 0,
        operator=query.default_operator,
        analyzer=query.analyzer,
        lenient=query.lenient,
        auto_generate_synonyms_phrase_query=query.auto_generate_synonyms_phrase_query,
        fuzziness=str(operand.distance) if operand.kind == "fuzzy" else None,
        prefix_length=query.fuzzy_prefix_length,
        max_expansions=query.fuzzy_max_expansions,
        fuzzy_transpositions=query.fuzzy_transpositions,
    )


class _Binder:
    """A plan of None stands for an operand without tokens, whose operator passes to the next operand."""

    def __init__(self, context: BindContext, query: queries.SimpleQueryString, boost: float) -> None:
        self._context, self._query, self._boost = context, query, boost
        self._field_boosts = resolve_multi_match_boosts(context, query.fields, "[simple_query_string.fields]")
        self._phrase_boosts: _Boosts = {}
        for field, field_boost in self._field_boosts.items():
            quoted_field = context.schema.fields.get(field.name + (query.quote_field_suffix or ""), field)
            self._phrase_boosts[quoted_field] = self._phrase_boosts.get(quoted_field, 1.0) * field_boost

    def bind_group(self, clauses: Sequence[Clause], minimum_should_match: str | None = None) -> QueryPlan | None:
        """`minimum_should_match` applies to the outermost boolean query, as in Elasticsearch."""
        bound, operator = list[tuple[Clause, QueryPlan]](), None
        for clause in clauses:
            operator = operator or clause.operator
            if isinstance(clause.operand, Operand) and clause.operand.kind == "empty":
                operator = None
            elif (plan := self._bind_operand(clause.operand, None)) is not None:
                bound.append((clause._replace(operator=operator), plan))
                operator = None
            elif not bound:
                operator = None
        if len(bound) == 1 and not bound[0][0].is_negated:
            [(clause, plan)] = bound
            return self._bind_operand(clause.operand, minimum_should_match) if minimum_should_match else plan
        plans = [self._negate_plan(plan) if clause.is_negated else plan for clause, plan in bound]
        if not plans:
            return None
        top, start = plans[0], 1
        operators: list[queries.Operator] = [clause.operator or self._query.default_operator for clause, _ in bound[1:]]
        for operator, run in groupby(operators):
            self._context.charge_budget("changes between AND and OR", start > 1, _MAX_OPERATOR_CHANGES)
            end = start + len(list(run))
            top, start = _combine_plans((top, *plans[start:end]), operator), end
        return _apply_minimum_should_match(top, minimum_should_match)

    def _negate_plan(self, plan: QueryPlan) -> QueryPlan:
        return BooleanPlan(should=(ConstantScorePlan(MATCH_ALL, self._boost),), must_not=(plan,))

    def _bind_operand(self, operand: Operand | list[Clause], minimum_should_match: str | None) -> QueryPlan | None:
        if isinstance(operand, list):
            return self.bind_group(operand, minimum_should_match)
        boosts = self._phrase_boosts if operand.kind == "phrase" else self._field_boosts
        if not boosts:
            return MATCH_NONE
        match = _to_multi_match(self._query, operand)
        if list(boosts.values()) == [1]:
            match = replace(match, minimum_should_match=minimum_should_match)
        plans = (self._bind_field(field, operand, match, self._boost * boost) for field, boost in boosts.items())
        if not (plans := tuple([plan for plan in plans if plan is not None])):
            return MATCH_NONE if operand.kind == "prefix" else None
        return DisMaxPlan(plans, 0.0 if operand.kind == "phrase" else 1.0)

    def _bind_field(self, field: Field, operand: Operand, match: queries.MultiMatch, boost: float) -> QueryPlan | None:
        context = self._context
        analyzer = context.schema.get_analyzer(get_analyzer_name(context, field, match) or "keyword")
        context.charge_terms(1)
        if operand.kind == "fuzzy":
            word = field.normalize_text(normalize_term(analyzer, operand.text))
            return build_lenient_plan(match, build_fuzzy_plan, context, field, word, match, boost)
        is_analyzed = operand.kind != "prefix" or self._query.analyze_wildcard
        if is_analyzed and not tokenize_stacked(analyzer, operand.text):
            return None
        if operand.kind != "prefix":
            return build_match_plan(context, field, match, boost)
        if is_analyzed and field.type not in STRING_TYPES:
            return MATCH_NONE
        words = _split_prefix(analyzer, operand.text) if is_analyzed else [[normalize_term(analyzer, operand.text)]]
        return build_lenient_plan(match, _build_prefix_plan, context, field, words, match, boost)


def _split_prefix(analyzer: Analyzer, text: str) -> list[list[str]]:
    """Return the terms at each position."""
    tokens = (token for token in tokenize_stacked(analyzer, text) if not token.compound)
    return [[token.text for token in group] for _, group in groupby(tokens, attrgetter("position"))] or [[text]]


def _build_prefix_plan(
    context: BindContext, field: Field, words: list[list[str]], match: queries.MultiMatch, boost: float
) -> QueryPlan:
    """The terms of the last of `words` are prefixes."""
    context.charge_terms(sum(map(len, words)))
    alternatives = [[build_term_plan(context, field, term, boost) for term in terms] for terms in words[:-1]]
    prefixes = (build_pattern_filter(field, term, wildcard=False, suffix="*") for term in words[-1])
    alternatives.append([ConstantScorePlan(prefix, boost) for prefix in prefixes])
    plans = [DisMaxPlan(tuple(position_plans), 1.0) for position_plans in alternatives]
    if len(plans) == 1:
        return plans[0]
    return _apply_minimum_should_match(_combine_plans(plans, match.operator), match.minimum_should_match)


def _combine_plans(plans: Sequence[QueryPlan], operator: queries.Operator) -> BooleanPlan:
    return BooleanPlan(tuple(plans)) if operator == "and" else BooleanPlan(should=tuple(plans), minimum_should_match=1)


def _apply_minimum_should_match(plan: QueryPlan, spec: str | None) -> QueryPlan:
    if spec is None or not isinstance(plan, BooleanPlan):
        return plan
    minimum = max(plan.minimum_should_match, parse_minimum_should_match(spec, len(plan.should)))
    return replace(plan, minimum_should_match=minimum)
