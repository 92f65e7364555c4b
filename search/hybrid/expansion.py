"""Builds the plan for a text over fields that share an analyzer, with synonym and prefix expansion."""

from collections.abc import Sequence
from heapq import nsmallest
from typing import NamedTuple

from msgspec.structs import replace

from ...analysis import Token
from ...analysis.synonyms import SynonymMatch, add_split_matches
from ...retrievers import (
    MATCH_NONE,
    Bm25Clause,
    Bm25FieldParams,
    Bm25Plan,
    BooleanPlan,
    DisMaxPlan,
    QueryPlan,
    compute_idf,
)
from ..binding.context import BindContext
from ..binding.text import TermGroup, build_bm25_plan, build_phrase_plan, build_term_groups, compute_required_matches
from ..rewrite.completion import Prefix, PrefixCompletionPlan
from ..rewrite.field_group import FieldGroup, find_synonyms, get_occurrence_tokens, get_single_term_synonyms, is_phrase
from .settings import ResolvedSettings

_MAX_LIKE_TERMS = 25
_MODIFIER_BOOST = 0.2


class _QuerySpan(NamedTuple):
    """A part of the query. Each alternative replaces all of `term_groups`, and counts as `match_count` clauses."""

    term_groups: list[TermGroup]
    alternatives: list[QueryPlan]
    match_count: int


class FieldGroupBinder:
    def __init__(self, context: BindContext, group: FieldGroup, settings: ResolvedSettings) -> None:
        self.context, self._group, self._settings = context, group, settings
        self._analyzer = context.schema.get_analyzer(group.analyzer_name)
        self._joined_terms: dict[str, tuple[str, ...]] = {}
        # BM25F saturates once for all fields, with the first one's k1.
        k1 = next(iter(group.boosts)).k1 if settings.k1 is None else settings.k1
        get_average_length = context.statistics.get_average_length
        self.fields = tuple(
            Bm25FieldParams(
                field.name, boost, k1, field.b if settings.b is None else settings.b, get_average_length(field.name)
            )
            for field, boost in group.boosts.items()
        )

    def build_text_plan(self, text: str) -> QueryPlan:
        tokens, stop_words, modifiers = self._analyzer.tokenize_query(text)
        self._joined_terms = self._analyzer.find_joined_terms(text)
        plan = self._build_tokens_plan(text, tokens)
        if modifiers:
            plan = self._add_optional_terms(plan, modifiers, _MODIFIER_BOOST, is_highlighted=True)
        if stop_words:
            plan = self._add_optional_terms(_require_counted_match(plan), stop_words, 1.0, is_highlighted=False)
        return plan

    def _add_optional_terms(
        self, plan: QueryPlan, tokens: list[Token], boost: float, *, is_highlighted: bool
    ) -> QueryPlan:
        """Add clauses with match count 0. They join a BM25 plan if possible, which then needs only one pass."""
        clauses = self._build_clauses(build_term_groups(tokens), boost)
        clauses = tuple([replace(clause, match_count=0, is_highlighted=is_highlighted) for clause in clauses])
        if isinstance(plan, Bm25Plan):
            return replace(plan, clauses=plan.clauses + clauses)
        return BooleanPlan(must=(plan,), should=(Bm25Plan(self.fields, clauses),))

    def _build_tokens_plan(self, text: str, tokens: list[Token]) -> QueryPlan:
        schema, group, settings = self.context.schema, self._group, self._settings
        term_groups = build_term_groups(tokens)
        minimum_should_match = (
            compute_required_matches(term_groups, settings.operator, settings.minimum_should_match)
            if term_groups
            else 0
        )
        occurrences = add_split_matches(self._analyzer, text, find_synonyms(schema, group.analyzer_name, text))
        if not occurrences and group.prefixes is None:
            return self._build_bm25_plan(term_groups, minimum_should_match)
        return self._combine_spans(self._split_into_spans(tokens, occurrences), minimum_should_match)

    def build_like_plan(self, weights: dict[str, float]) -> QueryPlan:
        """Return BM25F of the top tf-idf terms of the `like` document that also occur in another document."""
        statistics, field_names = self.context.statistics, self._group.field_names
        shared_terms = [term for term in weights if statistics.get_doc_freq(field_names, (term,)) > 1]
        top_terms = nsmallest(
            _MAX_LIKE_TERMS, shared_terms, key=lambda term: (-weights[term] * self._compute_idf((term,)), term)
        )
        return self._build_bm25_plan([((term,), 1) for term in top_terms])

    def _build_bm25_plan(
        self, term_groups: Sequence[TermGroup], minimum_should_match: int = 0, boost: float = 1.0
    ) -> QueryPlan:
        if not term_groups:
            return MATCH_NONE
        return Bm25Plan(self.fields, self._build_clauses(term_groups, boost), minimum_should_match)

    def _build_clauses(self, term_groups: Sequence[TermGroup], boost: float) -> tuple[Bm25Clause, ...]:
        """A joined term takes the IDF of each of its parts, so that both spellings score alike."""
        return tuple(
            replace(clause, terms=clause.terms + self._joined_terms.get(" ".join(clause.terms), ()))
            for clause in build_bm25_plan(self.context, self.fields, term_groups, 0, boost).clauses
        )

    def _compute_idf(self, terms: tuple[str, ...]) -> float:
        statistics = self.context.statistics
        return compute_idf(
            statistics.get_doc_freq(self._group.field_names, terms), statistics.get_doc_count(self._group.field_names)
        )

    def _split_into_spans(self, tokens: list[Token], occurrences: list[SynonymMatch]) -> list[_QuerySpan]:
        prefix_plans = {
            token: self._build_prefix_plan(prefix) for token, prefix in (self._group.prefixes or {}).items()
        }
        tokens_by_occurrence = get_occurrence_tokens(tokens, occurrences)
        spans = []
        for occurrence, occurrence_tokens in zip(occurrences, tokens_by_occurrence, strict=True):
            spans.append(self._expand_synonyms(occurrence, occurrence_tokens))
            completions = [prefix_plans.pop(token) for token in occurrence_tokens if token in prefix_plans]
            if len(occurrence.terms) == 1:
                spans[-1].alternatives.extend(completions)
        expanded_tokens = {
            token for occurrence_tokens in tokens_by_occurrence for token in occurrence_tokens
        } | prefix_plans.keys()
        unexpanded_groups = build_term_groups([token for token in tokens if token not in expanded_tokens])
        spans += [_QuerySpan([], [plan], int(not token.compound)) for token, plan in prefix_plans.items()]
        return [_QuerySpan(unexpanded_groups, [], 0), *spans]

    def _build_prefix_plan(self, prefix: Prefix) -> QueryPlan:
        statistics = self.context.statistics
        doc_freq = sum(statistics.query_shards(*prefix.build_doc_freq_query()))
        return PrefixCompletionPlan(
            self.fields, prefix, compute_idf(doc_freq, statistics.get_doc_count(prefix.field_names))
        )

    def _expand_synonyms(self, occurrence: SynonymMatch, tokens: list[Token]) -> _QuerySpan:
        original_groups, synonyms = build_term_groups(tokens), occurrence.expansions
        match_count = sum(count for _, count in original_groups)
        max_idf = sum(self._compute_idf(terms) for terms, _ in original_groups)
        single_terms = get_single_term_synonyms(occurrence)
        phrase_synonyms = [
            synonym_tokens
            for terms, synonym_tokens in synonyms.items()
            if is_phrase(terms) and terms != occurrence.terms
        ]
        phrases = [
            self._build_synonym_phrase_plan(synonym_tokens, max_idf)
            for synonym_tokens in phrase_synonyms
            if not all(token.compound for token in synonym_tokens)
        ]
        if is_phrase(occurrence.terms) and occurrence.terms in synonyms:
            return _QuerySpan(
                original_groups,
                [self._build_idf_capped_plan(max_idf, [(single_terms, 1)]), *phrases] if single_terms else phrases,
                match_count,
            )
        return _QuerySpan([(single_terms, match_count)] if single_terms else [], phrases, match_count)

    def _build_synonym_phrase_plan(self, tokens: list[Token], max_idf: float) -> QueryPlan:
        self.context.charge_terms(len(tokens) * len(self.fields))
        phrase_filter = DisMaxPlan(
            tuple([build_phrase_plan(self.context, field, tokens, 0, 1.0) for field in self.fields])
        )
        return BooleanPlan(
            must=(self._build_idf_capped_plan(max_idf, build_term_groups(tokens)),), filters=(phrase_filter,)
        )

    def _build_idf_capped_plan(self, max_idf: float, term_groups: list[TermGroup]) -> QueryPlan:
        """Cap the summed IDF at `max_idf`, so that a long or rare synonym does not outscore the original terms."""
        return self._build_bm25_plan(
            term_groups, boost=min(max_idf / sum(self._compute_idf(terms) for terms, _ in term_groups), 1.0)
        )

    def _combine_spans(self, spans: list[_QuerySpan], minimum_should_match: int) -> QueryPlan:
        unexpanded_groups = [group for span in spans if not span.alternatives for group in span.term_groups]
        expanded_spans = [span for span in spans if span.alternatives]
        if not expanded_spans:
            return self._build_bm25_plan(unexpanded_groups, minimum_should_match)
        span_plans = [
            _build_dis_max([self._build_bm25_plan(span.term_groups), *span.alternatives]) for span in expanded_spans
        ]
        scoring_plan = build_disjunction([self._build_bm25_plan(unexpanded_groups), *span_plans])
        if not minimum_should_match:
            return scoring_plan
        counted_clauses: list[QueryPlan] = []
        for term_groups, alternatives, span_match_count in spans:
            for terms, match_count in term_groups or [((), span_match_count)]:
                counted_clauses += [
                    _build_dis_max([self._build_bm25_plan([(terms, 1)] if terms else []), *alternatives])
                ] * match_count
        return BooleanPlan(
            must=(scoring_plan,),
            filters=(BooleanPlan(should=tuple(counted_clauses), minimum_should_match=minimum_should_match),),
        )


def build_disjunction(plans: Sequence[QueryPlan]) -> QueryPlan:
    nonempty_plans = tuple([plan for plan in plans if plan is not MATCH_NONE]) or (MATCH_NONE,)
    return nonempty_plans[0] if len(nonempty_plans) == 1 else BooleanPlan(should=nonempty_plans, minimum_should_match=1)


def _require_counted_match(plan: QueryPlan) -> QueryPlan:
    """Return a plan with the same matches, to which a clause with match count 0 cannot add any."""
    if not isinstance(plan, Bm25Plan) or plan.minimum_should_match:
        return plan
    return Bm25Plan(plan.fields, tuple([replace(clause, match_count=1) for clause in plan.clauses]), 1)


def _build_dis_max(plans: Sequence[QueryPlan]) -> QueryPlan:
    nonempty_plans = tuple([plan for plan in plans if plan is not MATCH_NONE])
    return nonempty_plans[0] if len(nonempty_plans) == 1 else DisMaxPlan(nonempty_plans)
