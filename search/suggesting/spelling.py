"""Selects the corrections of single words, as Lucene's DirectSpellChecker does."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ...analysis import Analyzer
from ...analysis.query_terms import tokenize_stacked
from ...common import InvalidRequest, limits
from ...index.schema import STRING_TYPES, Field
from ...query import SuggestEntry, SuggestOption, check_count
from ...query.suggesters import SpellingOptions, TermSuggester
from ..binding.context import BindContext
from .term_statistics import TermCounts, count_accepted_docs, count_similar_terms, count_terms, sum_term_counts

MIN_SHARD_SIZE = 5


class Correction(NamedTuple):
    term: str
    similarity: float  # 1 − edits / the shorter length, in float32
    counts: TermCounts


def suggest_terms(context: BindContext, suggester: TermSuggester) -> list[SuggestEntry]:
    field = resolve_spelling_field(context, suggester.field)
    analyzer = resolve_search_analyzer(context, field, suggester.analyzer)
    tokens = tokenize_stacked(analyzer, suggester.text)
    check_count("terms in a suggester's text", len(tokens), limits.MAX_CLAUSES)
    shard_size = suggester.shard_size or max(suggester.size, MIN_SHARD_SIZE)
    min_doc_freqs = dict.fromkeys((token.text for token in tokens), suggester.min_doc_freq)
    options = {
        word: tuple([SuggestOption(term, score, counts.doc_freq) for term, score, counts in found[: suggester.size]])
        for word, found in find_corrections(context, suggester, shard_size, min_doc_freqs).items()
    }
    return [
        SuggestEntry(token.text, token.start, token.end - token.start, options.get(token.text, ())) for token in tokens
    ]


def resolve_spelling_field(context: BindContext, name: str) -> Field:
    field = context.schema.get_field(name, "[suggest]")
    if field.type not in STRING_TYPES:
        raise InvalidRequest(f"[suggest] needs a text or keyword field to correct words, but [{name}] is {field.type}")
    return field


def resolve_search_analyzer(context: BindContext, field: Field, name: str | None) -> Analyzer:
    return context.schema.get_analyzer(context.schema.resolve_analyzer_name(name) if name else field.search_analyzer)


def fetch_term_counts(context: BindContext, field: str, terms: Iterable[str]) -> dict[str, TermCounts]:
    """Terms that no accepted document has are omitted."""
    distinct_terms = tuple(dict.fromkeys(terms))
    context.charge_terms(len(distinct_terms))
    return sum_term_counts(context.statistics.query_shards(count_terms, context.request_filter, field, distinct_terms))


def find_corrections(
    context: BindContext, options: SpellingOptions, size: int, min_doc_freqs: Mapping[str, float]
) -> dict[str, list[Correction]]:
    """Return the best `size` corrections for those keys of `min_doc_freqs` that `options` allow to be corrected."""
    statistics, request_filter = context.statistics, context.request_filter
    statistics.enqueue_queries([(count_accepted_docs, request_filter)])
    word_counts = fetch_term_counts(context, options.field, min_doc_freqs)
    doc_count = sum(statistics.query_shards(count_accepted_docs, request_filter))
    max_doc_freq = options.max_term_freq
    if options.suggest_mode == "missing":
        max_doc_freq = 0
    elif max_doc_freq < 1:
        max_doc_freq = math.ceil(np.float32(max_doc_freq) * np.float32(doc_count))
    doc_freqs = {word: word_counts.get(word, TermCounts()).doc_freq for word in min_doc_freqs}
    lookups = {
        word: (count_similar_terms, request_filter, options.field, word, options.max_edits, options.prefix_length)
        for word, doc_freq in doc_freqs.items()
        if len(word) >= options.min_word_length and doc_freq <= max_doc_freq
    }
    context.charge_budget("fuzzy words", len(lookups), limits.MAX_FUZZY_WORDS)
    statistics.enqueue_queries(lookups.values())
    corrections = {}
    for word, lookup in lookups.items():
        threshold = min_doc_freqs[word]
        threshold = int(threshold) if threshold >= 1 else int(np.float32(threshold) * np.float32(doc_count)) - 1
        threshold = max(threshold, doc_freqs[word] if options.suggest_mode == "popular" else 0)
        similar_terms = sum_term_counts(statistics.query_shards(*lookup))
        candidates = {term: counts for term, counts in similar_terms.items() if counts.doc_freq > threshold}
        corrections[word] = _select_corrections(word, candidates, options, size)
    return corrections


def _select_corrections(
    word: str, candidates: Mapping[str, TermCounts], options: SpellingOptions, size: int
) -> list[Correction]:
    """Terms at two edits are inspected only if too few are at one, and must then share the first character."""
    from rapidfuzz.distance import OSA

    within_one_edit, within_two_edits = [], []
    for term, counts in candidates.items():
        edits = OSA.distance(word, term)
        similarity = 1 - np.float32(edits) / np.float32(max(min(len(word), len(term)), 1))
        if similarity >= np.float32(options.accuracy):
            correction = Correction(term, float(similarity), counts)
            within_one_edit += [correction] * (edits == 1)
            within_two_edits += [correction] * (term[:1] == word[:1])
    inspection_count = size * options.max_inspections
    inspected = set(_select_top_by_similarity(within_one_edit, inspection_count))
    if len(inspected) < inspection_count:
        inspected.update(_select_top_by_similarity(within_two_edits, inspection_count))

    def get_sort_key(correction: Correction) -> tuple[float, float, str]:
        score, doc_freq = -correction.similarity, -correction.counts.doc_freq
        return (score, doc_freq, correction.term) if options.sort == "score" else (doc_freq, score, correction.term)

    return sorted(inspected, key=get_sort_key)[:size]


def _select_top_by_similarity(corrections: list[Correction], count: int) -> list[Correction]:
    return sorted(corrections, key=lambda correction: (-correction.similarity, correction.term))[:count]
