"""The phrase suggester: a noisy channel model over the candidate corrections of each word."""

import html
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...analysis.query_terms import get_max_shingle_size, tokenize_stacked
from ...common import InvalidRequest
from ...query import SuggestEntry, SuggestOption
from ...query.suggesters import PhraseSuggester, SpellingOptions
from ..binding.context import BindContext
from ..binding.exact import get_sum_total_term_freq, iter_term_statistics
from .language_model import LanguageModel
from .spelling import (
    MIN_SHARD_SIZE,
    fetch_term_counts,
    find_corrections,
    resolve_search_analyzer,
    resolve_spelling_field,
)
from .term_statistics import TermCounts, count_accepted_docs, merge_vocabulary_sizes, sample_vocabulary

_MAX_GRAM_SIZE = 3
_MAX_NGRAMS = 20_000  # of one request; each is looked up, and scored for every number of corrections
_MAX_PATH_WORDS = 5_000_000  # bounds the memory of the search; the default options need under 300,000
_POPULARITY_LOG_BASE = 5


class _Candidate(NamedTuple):
    term: str
    similarity: float  # to the word that was typed
    total_freq: int  # in the field that proposed it
    is_typed: bool


_Path = tuple[float, tuple[_Candidate, ...]]  # the negated sum of log10 probabilities, and one candidate per word


def suggest_phrases(context: BindContext, suggester: PhraseSuggester) -> list[SuggestEntry]:
    return [SuggestEntry(suggester.text, 0, len(suggester.text), tuple(_iter_options(context, suggester)))]


def _iter_options(context: BindContext, suggester: PhraseSuggester) -> Iterator[SuggestOption]:
    field = resolve_spelling_field(context, suggester.field)
    generators = suggester.direct_generator or (SpellingOptions(field=field.name),)
    fields = {options.field: resolve_spelling_field(context, options.field) for options in generators}
    fields[field.name] = field
    analyzer = resolve_search_analyzer(context, field, suggester.analyzer)
    tokens = tokenize_stacked(analyzer, suggester.text)
    unigrams = (token for token in tokens if not token.compound)
    # For each word, its term and then its synonyms.
    words = [[token.text for token in group] for _, group in groupby(unigrams, attrgetter("position"))]
    if tokens and not words:
        raise InvalidRequest(f"[suggest.{suggester.name}]: the analyzer must output unigrams; set another [analyzer]")
    if not 0 < len(words) < suggester.token_limit:
        return
    context.statistics.enqueue_queries(
        [(sample_vocabulary, field.name), (count_accepted_docs, context.request_filter)]
        + [query for other in fields.values() for query in iter_term_statistics(context, other, "")]
    )
    token_counts = {name: get_sum_total_term_freq(context, other) for name, other in fields.items()}
    generators = [options for options in generators if token_counts[options.field]]
    if not generators or not token_counts[field.name]:
        return
    size = suggester.shard_size or max(suggester.size, MIN_SHARD_SIZE)
    candidates = _draw_candidates(context, suggester, generators, token_counts, words, size)
    gram_size = min(suggester.gram_size or get_max_shingle_size(analyzer), _MAX_GRAM_SIZE)
    model = LanguageModel(
        suggester.smoothing,
        fetch_term_counts(context, field.name, _list_ngrams(context, candidates, gram_size, suggester.separator)),
        suggester.separator,
        token_counts[field.name],
        merge_vocabulary_sizes(context.statistics.query_shards(sample_vocabulary, field.name)),
    )
    [(typed_cost, _)] = _find_best_paths(
        context, suggester, model, [choices[:1] for choices in candidates], gram_size, 1
    )
    cutoff = math.exp(-typed_cost) * float(np.float32(suggester.confidence))
    for cost, path in _find_best_paths(context, suggester, model, candidates, gram_size, size)[: suggester.size]:
        if min(math.exp(-cost), score := float(np.float32(math.exp(-cost)))) > cutoff:
            text = " ".join(candidate.term for candidate in path)
            yield SuggestOption(text, score, highlighted=_highlight_corrections(suggester, path))


def _draw_candidates(
    context: BindContext,
    suggester: PhraseSuggester,
    generators: Sequence[SpellingOptions],
    token_counts: dict[str, int],
    words: list[list[str]],
    size: int,
) -> list[list[_Candidate]]:
    """For each word, the word as typed, and then its `size` best corrections."""
    first_field, likelihood = generators[0].field, float(np.float32(suggester.real_word_error_likelihood))
    counts = defaultdict(
        TermCounts, fetch_term_counts(context, first_field, (term for terms in words for term in terms))
    )
    doc_count = sum(context.statistics.query_shards(count_accepted_docs, context.request_filter))
    ranked: dict[str, dict[str, tuple[float, _Candidate]]] = {terms[0]: {} for terms in words}

    def add_candidate(word: str, field: str, term: str, similarity: float, total_freq: int) -> None:
        rank_score = similarity * ((total_freq + 1) / (token_counts[field] + 1))
        ranked[word][term] = -rank_score, _Candidate(term, similarity, total_freq, False)

    for word, *synonyms in words:
        for synonym in synonyms:
            if counts[synonym].doc_freq and synonym != word:
                add_candidate(word, first_field, synonym, likelihood, counts[synonym].total_freq)
    for options in generators:
        min_doc_freqs = {word: _compute_min_doc_freq(options, counts[word].doc_freq, doc_count) for word in ranked}
        for word, corrections in find_corrections(context, options, options.size, min_doc_freqs).items():
            for term, similarity, term_counts in corrections:
                add_candidate(word, options.field, term, similarity, term_counts.total_freq)
    return [
        [
            _Candidate(word, likelihood, counts[word].total_freq, True),
            *(candidate for _, candidate in sorted(ranked[word].values())[:size]),
        ]
        for word, *_ in words
    ]


def _compute_min_doc_freq(options: SpellingOptions, doc_freq: int, doc_count: int) -> float:
    """Unless the mode is `always`, a correction must be clearly more frequent than a word that documents have."""
    minimum = options.min_doc_freq
    excess = doc_freq - int(minimum if minimum >= 1 else np.float32(minimum) * np.float32(doc_count))
    if options.suggest_mode == "always" or excess <= 0:
        return minimum
    return max(minimum, math.floor(doc_freq * math.log(excess, _POPULARITY_LOG_BASE) + 1.5))


def _list_ngrams(context: BindContext, candidates: list[list[_Candidate]], gram_size: int, separator: str) -> list[str]:
    ngrams = []
    terms = [[candidate.term for candidate in choices] for choices in candidates]
    for size in range(1, gram_size + 1):
        for start in range(len(terms) - size + 1):
            window = terms[start : start + size]
            context.charge_budget("n-grams to score", math.prod(map(len, window)), _MAX_NGRAMS)
            ngrams += map(separator.join, product(*window))
    return ngrams


def _find_best_paths(
    context: BindContext,
    suggester: PhraseSuggester,
    model: LanguageModel,
    candidates: list[list[_Candidate]],
    gram_size: int,
    count: int,
) -> list[_Path]:
    """Viterbi search, which keeps `count` paths for each n-gram context and number of corrections."""
    max_errors = suggester.max_errors
    if max_errors < 1:
        max_errors = max(math.floor(np.float32(max_errors) * np.float32(len(candidates)) + 0.5), 1)
    states: dict[tuple[tuple[_Candidate, ...], int], list[_Path]] = {((), 0): [(0.0, ())]}
    for word_count, choices in enumerate(candidates, 1):
        extended = defaultdict(list)
        for (history, error_count), paths in states.items():
            context.charge_budget("words of candidate phrases", len(paths) * len(choices) * word_count, _MAX_PATH_WORDS)
            for candidate in choices if error_count + 1 <= max_errors else choices[:1]:
                ngram = (*history, candidate)
                terms = tuple([item.term for item in ngram])
                probability = model.compute_probability(terms, history[-1].total_freq if history else 0)
                step = math.log10(likelihood) if (likelihood := candidate.similarity * probability) else -math.inf
                state = ngram[max(len(ngram) + 1 - gram_size, 0) :], error_count + (not candidate.is_typed)
                extended[state] += [(cost - step, (*path, candidate)) for cost, path in paths]
        states = {state: sorted(paths)[:count] for state, paths in extended.items()}
    best_paths = sorted(path for paths in states.values() for path in paths)[:count]
    return sorted(best_paths, key=lambda path: (-np.float32(math.exp(-path[0])), path[1]))


def _highlight_corrections(suggester: PhraseSuggester, path: Sequence[_Candidate]) -> str | None:
    if suggester.pre_tag is None:
        return None
    runs = (
        (is_typed, html.escape(" ".join(candidate.term for candidate in run)))
        for is_typed, run in groupby(path, attrgetter("is_typed"))
    )
    return " ".join(text if is_typed else f"{suggester.pre_tag}{text}{suggester.post_tag}" for is_typed, text in runs)
