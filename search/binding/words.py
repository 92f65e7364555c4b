"""Expands one query term to several: its fuzzy variants, or the same term in several fields."""

import re
from collections.abc import Iterable, Mapping, Sequence

from ...common import InvalidRequest, limits
from ...index.schema import STRING_TYPES, Field
from ...query import queries
from ...retrievers import (
    MATCH_NONE,
    Bm25Clause,
    Bm25Plan,
    BooleanPlan,
    DisMaxPlan,
    QueryPlan,
    ShardQuery,
    compute_idf,
    find_fuzzy_terms,
    iter_bm25_statistics,
)
from ...retrievers.phrase_prefix import find_prefix_terms
from .context import BindContext
from .exact import (
    build_field_params,
    build_scored_term_plan,
    build_term_plan,
    get_doc_count,
    get_doc_freq,
    get_sum_total_term_freq,
)

_FUZZINESS = re.compile(r"(\d{1,9})(?:\.\d*)?|auto(?::(\d{1,9}),(\d{1,9}))?", re.IGNORECASE)


def resolve_max_edits(fuzziness: str, term: str) -> int:
    """AUTO:3,6, which is plain AUTO, allows one edit from 3 characters and two from 6."""
    match = _FUZZINESS.fullmatch(fuzziness)
    low, high = (int(match[2]), int(match[3])) if match and match[2] else (3, 6)
    if match is None or low > high:
        raise InvalidRequest(f"[fuzziness] cannot be [{fuzziness}]; write 0, 1, 2, AUTO or AUTO:3,6")
    return min(int(match[1]), 2) if match[1] else (len(term) >= low) + (len(term) >= high)


def build_fuzzy_lookup(context: BindContext, field: Field, word: str, query: queries.TextQuery) -> ShardQuery | None:
    """Return None if `query` allows no edits in `word`."""
    if field.type not in STRING_TYPES or not (max_edits := resolve_max_edits(query.fuzziness or "0", word)):
        return None
    context.charge_budget("fuzzy words", 1, limits.MAX_FUZZY_WORDS)
    return (
        find_fuzzy_terms,
        field.name,
        field.normalize_text(word),
        max_edits,
        query.prefix_length,
        query.fuzzy_transpositions,
        query.max_expansions,
    )


def get_fuzzy_variants(context: BindContext, lookup: ShardQuery, max_expansions: int) -> dict[str, float]:
    """Return the most similar terms over all shards, with their similarities."""
    variants = sorted(set().union(*context.statistics.query_shards(*lookup)))[:max_expansions]
    context.charge_terms(len(variants))
    return {term: max(-negated_similarity, 0) for negated_similarity, term in variants}


def expand_prefixes(context: BindContext, field: str, prefixes: Iterable[str], max_expansions: int) -> tuple[str, ...]:
    """Return the first terms with `prefixes`, over all shards. As in Elasticsearch, there may be one too many."""
    statistics, terms = context.statistics, dict[str, None]()
    for prefix in prefixes:
        for term in sorted(set().union(*statistics.query_shards(find_prefix_terms, field, prefix, max_expansions))):
            terms[term] = None
            if len(terms) >= max_expansions:
                break
        if len(terms) > max_expansions:
            break
    context.charge_terms(len(terms))
    statistics.enqueue_queries(iter_bm25_statistics((field,), [(term,) for term in terms]))
    return tuple(terms)


def build_fuzzy_plan(
    context: BindContext, field: Field, word: str, query: queries.TextQuery, boost: float
) -> QueryPlan:
    """All variants use the IDF of the most frequent one, so that a rare misspelling does not outscore `word`."""
    if field.type not in STRING_TYPES:
        raise InvalidRequest(f"[{field.name}] is a {field.type} field; fuzziness works only on keyword and text fields")
    if (lookup := build_fuzzy_lookup(context, field, word, query)) is None:
        return build_term_plan(context, field, word, boost)
    variants = get_fuzzy_variants(context, lookup, query.max_expansions)
    if not (boosts := {term: boost * similarity for term, similarity in variants.items()}):
        return MATCH_NONE
    doc_freq = max(get_doc_freq(context, field, term) for term in boosts)
    idf = compute_idf(doc_freq, get_doc_count(context, field))
    if field.type == "text":
        return Bm25Plan(
            (build_field_params(context, field),),
            tuple([Bm25Clause((term,), term_boost, idf) for term, term_boost in boosts.items()]),
        )
    return BooleanPlan(
        should=tuple(
            [build_scored_term_plan(context, field, term, term_boost, idf) for term, term_boost in boosts.items()]
        ),
        minimum_should_match=1,
    )


def build_blended_term_plan(
    context: BindContext, boosts: Mapping[Field, float], terms: Sequence[str], tie_breaker: float
) -> QueryPlan:
    """Lucene's BlendedTermQuery: a dis_max over the fields, each using about the highest document frequency."""
    doc_freqs = [
        (field, term, count) for field in boosts for term in terms if (count := get_doc_freq(context, field, term))
    ]
    distinct_freqs = sorted({count for *_, count in doc_freqs}, reverse=True)
    min_token_count = min((get_sum_total_term_freq(context, field) for field, *_ in doc_freqs), default=0)
    plans = []
    for field, term, doc_freq in doc_freqs:
        # Add 1 per rank, so that the field with the highest document frequency wins a tie.
        doc_count = get_doc_count(context, field)
        idf = compute_idf(
            min(distinct_freqs[0] + distinct_freqs.index(doc_freq), min_token_count, doc_count), doc_count
        )
        plans.append(build_scored_term_plan(context, field, term, boosts[field], idf))
    return DisMaxPlan(tuple(plans), tie_breaker)
