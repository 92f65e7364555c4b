"""Completes a partly typed query, from popular queries in the log and from phrases in the catalogue's titles."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

from msgspec.structs import replace

from ..analysis.lucene import ENGLISH_STOP_WORDS
from ..analysis.product import get_product_analyzer
from ..common import request_budget
from ..query.analytics import QuerySuggestion
from ..query.profiles import normalize_query_text
from ..query.queries import Hybrid, Query, Rerank
from ..query.request import SearchRequest, SourceFilter
from ..search.hybrid.signal_fields import find_signal_fields
from ..search.model_provider import ModelProvider
from ..search.phases import search
from ..search.shards import ShardExecutor

EXTRA_CANDIDATES = 20  # for each source, to replace those with no hits
_SAMPLE_SIZE = 50
_MAX_TITLE_CHARACTERS = 300
_NO_RERANK = Rerank(window=0)


def normalize_prefix(text: str) -> str:
    """A final space is kept: it marks the last word as finished."""
    prefix = normalize_query_text(text)
    return f"{prefix} " if prefix and text[-1].isspace() else prefix


def select_suggestions(
    shards: ShardExecutor,
    models: ModelProvider,
    prefix: str,
    popular_queries: Sequence[str],
    filters: tuple[Query, ...],
    size: int,
) -> list[QuerySuggestion]:
    """Return the first `size` candidates for which a search with `filters` has hits."""
    embedding = shards.schema.embedding
    template = Hybrid(text="", filter=filters, rerank=_NO_RERANK, alpha=None if embedding and embedding.model else 0.0)
    phrases = islice(_iterate_catalogue_phrases(shards, models, prefix, template), size + EXTRA_CANDIDATES)
    candidates = chain(popular_queries, (phrase for phrase in phrases if phrase not in popular_queries))

    def build_suggestion(text: str) -> QuerySuggestion:
        total = search(shards, SearchRequest(query=replace(template, text=text), size=0), models).total
        return QuerySuggestion(text, "log" if text in popular_queries else "catalogue", total)

    with request_budget():
        return list(islice((suggestion for suggestion in map(build_suggestion, candidates) if suggestion.total), size))


def _iterate_catalogue_phrases(
    shards: ShardExecutor, models: ModelProvider, prefix: str, template: Hybrid
) -> Iterator[str]:
    """Yield the completions that the best matches' titles contain, the most frequent first."""
    schema = shards.schema
    fields = [schema.fields[name] for name in schema.default_search_fields]
    if not (prefix and fields):
        return
    title = find_signal_fields(tuple((field, 1.0) for field in fields)).title or fields[0]
    query = replace(
        template, text=prefix, fields=(title.name,), alpha=0.0, prefix=True, operator="and", typos=False, negation=False
    )
    request = SearchRequest(query=query, size=_SAMPLE_SIZE, source=SourceFilter(includes=(title.path,)))
    hits = search(shards, request, models).hits
    titles = [normalize_query_text(text[:_MAX_TITLE_CHARACTERS]) for hit in hits for text in _get_strings(hit.source)]
    counts = Counter(phrase for text in titles for phrase in _complete_phrase(text, prefix))
    head, space, last_word = prefix.rpartition(" ")
    if not counts and head and last_word:  # the words occur, but not in this order
        completions = (_complete_phrase(text, last_word)[:1] for text in titles)
        counts = Counter(head + space + word for word in chain.from_iterable(completions))
    yield from (phrase for phrase, _ in counts.most_common())


def _complete_phrase(title: str, prefix: str) -> list[str]:
    """Return `prefix` up to the end of its word in `title`, and up to the next word. Neither ends in a stop word."""
    if prefix not in title:
        return []
    tokens = get_product_analyzer("en").tokenize_unstemmed(title)  # whatever the field's analyzer, for Chinese words
    start = next((token.start for token in tokens if title.startswith(prefix, token.start)), None)
    if start is None:
        return []
    # A token inside a longer one, such as the 3 of 3.5mm, does not end a word.
    ends = {token.end for token in tokens} - {end for token in tokens for end in range(token.start + 1, token.end)}
    phrases: list[str] = []
    for index, (word_start, end) in enumerate(_iterate_words(sorted(ends), start, start + len(prefix))):
        word = title[word_start:end].removeprefix(" ")
        # Punctuation separates phrases, and a number or a single letter makes a poor last word.
        if index and not (word.isalpha() and (len(word) > 1 or not word.isascii())):
            break
        if word not in ENGLISH_STOP_WORDS:
            phrases.append(title[start:end])
            if index:
                break
    return phrases


def _iterate_words(ends: Sequence[int], start: int, min_end: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each word that ends at `min_end` or later, with the separator before it."""
    return (span for span in pairwise([start, *(end for end in ends if end > start)]) if span[1] >= min_end)


def _get_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _get_strings(item)
