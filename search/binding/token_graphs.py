"""Builds a full-text query from the tokens of a custom analyzer, which can be stacked or form a graph.

The queries are those of Elasticsearch's `MatchQueryParser`.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...analysis.custom import CustomAnalyzer
from ...analysis.custom.graphs import GraphSection, Path, group_by_position, split_graph
from ...common import InvalidRequest, limits
from ...index.schema import Field
from ...query import check_count, queries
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
from ...retrievers.phrase_prefix import PhrasePrefixPlan
from ...retrievers.stacked_phrases import GraphPhrasePlan, SpanPath, StackedPhrasePlan
from .context import BindContext
from .exact import build_field_params, build_scored_term_plan, get_doc_count, get_doc_freq
from .should_match import parse_minimum_should_match
from .words import expand_prefixes

Terms = tuple[str, ...]


class TokenGraphBinder(NamedTuple):
    """Binds `query` to one field, or to the fields that `cross_fields` blends."""

    context: BindContext
    analyzer: CustomAnalyzer
    query: queries.TextQuery
    boosts: dict[Field, float]
    build_position_plan: Callable[[Terms], QueryPlan]  # for the terms at one position
    build_prefix_plan: Callable[[str], QueryPlan] | None = None  # for the last word
    tie_breaker: float = 0.0

    def build_boolean_plan(self) -> QueryPlan:
        """The text must have a token."""
        tokens = self.analyzer.analyze_query(self.query.query)
        if self.analyzer.is_graph(tokens):
            sections = self._split_graph(tokens)
            plans = [self._build_section_plan(section, section is sections[-1]) for section in sections]
            return self._combine_clauses(plans)
        groups = [_get_terms(group) for group in group_by_position(tokens)]
        plans = list(map(self.build_position_plan, groups[:-1]))
        plans.append(self._build_last_plan(groups[-1], is_prefix=tokens[-1][3] == len(self.query.query)))
        return plans[0] if _is_single_position(tokens) else self._combine_clauses(plans)

    def build_phrase_plan(self) -> QueryPlan:
        tokens = self.analyzer.analyze_query(self.query.query)
        if not self.analyzer.is_graph(tokens):
            return self._build_path_plan(tokens, self.query.slop)
        return self._build_graph_phrase_plan(self._split_graph(tokens))

    def build_phrase_prefix_plan(self) -> QueryPlan:
        """Of one field. In a graph, the last term of each path is a prefix."""
        tokens = self.analyzer.analyze_query(self.query.query)
        if not self.analyzer.is_graph(tokens) or not (sections := self._split_graph(tokens)):
            return self._build_phrase_prefix_plan(tokens, self.query.slop)
        if slop := self.query.slop:
            return _combine_plans(
                [self._build_phrase_prefix_plan(path, slop) for path in self._list_paths(sections)], 1
            )
        [field], (paths, has_side_paths) = self.boosts, sections[-1]
        expanded_paths = [
            [*path[:-1], (term, *path[-1][1:])]
            for path in paths
            for term in expand_prefixes(self.context, field.name, [path[-1][0]], self.query.max_expansions)
        ]
        if not expanded_paths:
            return MATCH_NONE
        plan = self._build_graph_phrase_plan([*sections[:-1], GraphSection(expanded_paths, has_side_paths)])
        return PhrasePrefixPlan(plan, self.query.query)

    def _build_graph_phrase_plan(self, sections: list[GraphSection]) -> QueryPlan:
        if not sections:
            return MATCH_NONE
        if not self.query.slop:
            return self._build_for_fields(lambda field, boost: _build_span_plan(self.context, field, sections, boost))
        return _combine_plans([self._build_path_plan(path, self.query.slop) for path in self._list_paths(sections)], 1)

    def _list_paths(self, sections: list[GraphSection]) -> list[Path]:
        """With slop, each path through all sections is a phrase of its own."""
        paths: list[Path] = [[]]
        for section in sections:
            check_count("paths through the query text", len(paths) * len(section.paths), limits.MAX_CLAUSES)
            self.context.charge_terms(len(section.paths) * sum(map(len, paths)))
            paths = [path + continuation for path in paths for continuation in section.paths]
        return paths

    def _split_graph(self, tokens: Path) -> list[GraphSection]:
        sections = split_graph(tokens)
        check_count("paths through the query text", sum([len(paths) for paths, _ in sections]), limits.MAX_CLAUSES)
        self.context.charge_terms(len(self.boosts) * sum([len(path) for paths, _ in sections for path in paths]))
        return sections

    def _build_last_plan(self, terms: Terms, *, is_prefix: bool) -> QueryPlan:
        """Stacked terms are never prefixes."""
        if is_prefix and len(terms) == 1 and self.build_prefix_plan is not None:
            return self.build_prefix_plan(terms[0])
        return self.build_position_plan(terms)

    def _build_section_plan(self, section: GraphSection, is_last: bool) -> QueryPlan:
        if not section.has_side_paths:
            return self._build_last_plan(_get_terms([path[0] for path in section.paths]), is_prefix=is_last)
        plans = []
        for path in section.paths:
            if not self.query.auto_generate_synonyms_phrase_query or any(field.type != "text" for field in self.boosts):
                plans.append(_combine_plans([self.build_position_plan((token[0],)) for token in path], len(path)))
            elif is_last and self.build_prefix_plan is not None:
                plans.append(self._build_phrase_prefix_plan(path, 0))
            else:
                plans.append(self._build_path_plan(path, 0))
        return _combine_plans(plans, 1)

    def _build_phrase_prefix_plan(self, path: Path, slop: int) -> QueryPlan:
        groups = group_by_position(path)
        alternatives, positions = tuple(map(_get_terms, groups)), tuple(accumulate(group[0][1] for group in groups))
        return self._build_for_fields(
            lambda field, boost: build_phrase_prefix_plan(
                self.context, field, alternatives, positions, replace(self.query, slop=slop), boost
            )
        )

    def _build_path_plan(self, tokens: Path, slop: int) -> QueryPlan:
        """Return a phrase of `tokens`, which may be stacked."""
        groups = group_by_position(tokens)
        if _is_single_position(tokens):
            return self.build_position_plan(_get_terms(tokens))
        if len(groups) == 1:
            return _combine_plans([self.build_position_plan((token[0],)) for token in tokens], 1)
        alternatives, positions = tuple(map(_get_terms, groups)), tuple(accumulate(group[0][1] for group in groups))
        return self._build_for_fields(
            lambda field, boost: build_stacked_phrase_plan(self.context, field, alternatives, positions, slop, boost)
        )

    def _build_for_fields(self, build_plan: Callable[[Bm25FieldParams, float], QueryPlan]) -> QueryPlan:
        plans = []
        for field, boost in self.boosts.items():
            if field.type != "text":
                raise InvalidRequest(f"[{field.name}] is a {field.type} field; phrases work only on text fields")
            plans.append(build_plan(build_field_params(self.context, field), boost))
        return plans[0] if len(plans) == 1 else DisMaxPlan(tuple(plans), self.tie_breaker)

    def _combine_clauses(self, plans: list[QueryPlan]) -> QueryPlan:
        spec, is_and = self.query.minimum_should_match, self.query.operator == "and"
        optional_minimum = 0 if spec is None else parse_minimum_should_match(spec, 0 if is_and else len(plans))
        return _combine_plans(plans, len(plans) + optional_minimum if is_and else optional_minimum)


def build_synonym_plan(context: BindContext, field: Field, terms: Terms, boost: float) -> QueryPlan:
    """Lucene's SynonymQuery: the terms are scored as one, with the highest of their document frequencies."""
    idf = compute_idf(max([get_doc_freq(context, field, term) for term in terms]), get_doc_count(context, field))
    if field.type == "text":
        return Bm25Plan((build_field_params(context, field),), (Bm25Clause(terms, boost, idf),))
    return DisMaxPlan(tuple([build_scored_term_plan(context, field, term, boost, idf) for term in terms]))


def build_stacked_phrase_plan(
    context: BindContext,
    field: Bm25FieldParams,
    alternatives: tuple[Terms, ...],
    positions: tuple[int, ...],
    slop: int,
    boost: float,
) -> QueryPlan:
    """`alternatives` has the terms of each of two or more `positions`."""
    clause = _build_phrase_clause(context, field, [term for terms in alternatives for term in terms], boost)
    return StackedPhrasePlan(field, clause, positions, slop, alternatives=alternatives)


def build_phrase_prefix_plan(
    context: BindContext,
    field: Bm25FieldParams,
    alternatives: tuple[Terms, ...],
    positions: tuple[int, ...],
    query: queries.TextQuery,
    boost: float,
) -> QueryPlan:
    """The last of `alternatives` are prefixes. If they are the only word, the scores of its expansions are summed."""
    if not (terms := expand_prefixes(context, field.name, alternatives[-1], query.max_expansions)):
        return MATCH_NONE
    if len(alternatives) == 1:
        return Bm25Plan((field,), tuple([_build_phrase_clause(context, field, [term], boost) for term in terms]))
    plan = build_stacked_phrase_plan(context, field, (*alternatives[:-1], terms), positions, query.slop, boost)
    return PhrasePrefixPlan(plan, query.query)


def _build_span_plan(
    context: BindContext, field: Bm25FieldParams, sections: list[GraphSection], boost: float
) -> QueryPlan:
    span_sections = tuple(
        tuple([_to_span_path(path) if has_side_paths else ((path[0][0], 0),) for path in paths])
        for paths, has_side_paths in sections
    )
    terms = dict.fromkeys(term for paths in span_sections for path in paths for term, _ in path)
    return GraphPhrasePlan(field, _build_phrase_clause(context, field, terms, boost), (), sections=span_sections)


def _to_span_path(path: Path) -> SpanPath:
    """Elasticsearch puts the gap that precedes a token before the previous token, and so does this."""
    gaps = [token[1] - 1 for token in path[1:]] + [0]
    offsets = accumulate([gap + 1 for gap in gaps], initial=path[0][1] - 2)
    return tuple(zip([token[0] for token in path], list(offsets)[1:], strict=True))


def _build_phrase_clause(
    context: BindContext, field: Bm25FieldParams, terms: Iterable[str], boost: float
) -> Bm25Clause:
    """Its IDF is the sum over those of `terms` that the field has."""
    statistics, names, terms = context.statistics, (field.name,), tuple(terms)
    doc_freqs, doc_count = [statistics.get_doc_freq(names, (term,)) for term in terms], statistics.get_doc_count(names)
    idfs = np.array([compute_idf(doc_freq, doc_count) for doc_freq in doc_freqs if doc_freq], np.float32)
    return Bm25Clause(terms, boost, float(idfs.sum(dtype=np.float64)))


def _combine_plans(plans: Sequence[QueryPlan], minimum_should_match: int) -> QueryPlan:
    """Sum the scores of `plans`, in one pass over the postings if each is a single clause of the same field."""
    term_plans = [
        plan
        for plan in plans
        if isinstance(plan, Bm25Plan) and len(plan.clauses) == 1 and plan.minimum_should_match <= 1
    ]
    if len(term_plans) == len(plans) and len({plan.fields for plan in term_plans}) == 1:
        clauses = tuple([plan.clauses[0] for plan in term_plans])
        return Bm25Plan(term_plans[0].fields, clauses, minimum_should_match if minimum_should_match > 1 else 0)
    return BooleanPlan(should=tuple(plans), minimum_should_match=max(minimum_should_match, 1))


def _get_terms(tokens: Path) -> Terms:
    return tuple([token[0] for token in tokens])


def _is_single_position(tokens: Path) -> bool:
    """A gap before stacked tokens counts as a position, as in Elasticsearch."""
    return len(tokens) == 1 or sum([token[1] for token in tokens]) == 1
