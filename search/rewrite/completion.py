"""Search as you type: all terms that start with a prefix are scored as one clause."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import nsmallest
from itertools import accumulate, islice
from operator import attrgetter

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ...analysis import Analyzer, Token
from ...analysis.english_words import load_english_words
from ...analysis.synonyms import SynonymMap
from ...index.columns import DocIds, Mask, locate_rows, make_readonly, mask_to_docs
from ...index.postings.inverted_index import LENGTH_TABLE, Postings
from ...index.segments import Segment
from ...index.snapshot import Snapshot
from ...query import Explanation
from ...retrievers import (
    Bm25FieldParams,
    Filter,
    Matches,
    QueryPlan,
    RequestFilter,
    Scores,
    ShardQuery,
    StatisticsProvider,
    count_filter_matches,
    find_prefix_range,
)
from ...retrievers.filters import StringPatternFilter
from ...retrievers.matches import intersect_masks, iter_segment_docs
from ...retrievers.word_index import find_stem_words
from .vocabulary import is_word_live

_LAST_WORD = re.compile(r"(?<!\S)[A-Za-z]+\Z")
_CODE = re.compile(
    r"(?<![\w./-])(?=[a-z_./-]{0,20}\d)[a-z\d][a-z\d_./-]{2,38}[a-z\d](?![\w/-])", re.IGNORECASE | re.ASCII
)
_MEASURE = re.compile(
    r"[\d./x-]{1,5}-?[a-z.]+|[\d./x-]{,4}|\d+00|[\d.]+[./x][\d./x-]+[a-z]*|\d\d?-[\d/-]{,4}", re.IGNORECASE
)
_MIN_CODE_LENGTH = 4
_MAX_CODES = 2

_MIN_RANKED_PREFIX_LENGTH = 3  # a shorter prefix has thousands of completions, and no likely one
_MAX_WEIGHTED_TERMS = 8
_MAX_STEM_LENGTH = 30
_MIN_WEIGHT = 0.4
# The typed word may be finished, so it counts as that many times more frequent.
_TYPED_TERM_ODDS = 2
_ENGLISH_WORD_ODDS = 20
_MAX_SOURCE_WORDS = 3
_MAX_COMPLETED_SOURCES = 3


class Prefix(Filter, frozen=True):
    """Matches the documents with any completion of `text`."""

    field_names: tuple[str, ...]
    text: str
    term: str  # the stem of `text`
    stems: tuple[str, ...]  # of the completions whose stems do not start with `text`: run, for runn
    weights: tuple[tuple[str, float], ...]  # of the likeliest terms; the others have `_MIN_WEIGHT`
    dominant_term: str | None = None  # a completion that is likelier than all others together

    def build_doc_freq_query(self) -> ShardQuery:
        return count_filter_matches, self

    def compute_mask(self, snapshot: Snapshot) -> Mask:
        mask = np.zeros(snapshot.max_doc, np.bool_)
        for doc_base, segment in zip(snapshot.doc_bases, snapshot.segments, strict=True):
            postings = segment.core.postings
            for _, start, end in self.find_posting_spans(postings):
                mask[doc_base:].put(postings.docs[start:end], True)
        return mask

    def find_posting_spans(self, postings: Postings) -> list[tuple[int, int, int]]:
        """Return (field, start, end). Terms are sorted, so all that start with the prefix are one span."""
        spans = postings.find_posting_ranges(self.field_names, self.stems)
        for field_index, field in enumerate(map(postings.fields.get, self.field_names)):
            if field is not None and (term_ids := find_prefix_range(field.terms, self.text)):
                spans.append(
                    (field_index, field.term_offsets.item(term_ids.start), field.term_offsets.item(term_ids.stop))
                )
        return spans


class PrefixCompletionPlan(QueryPlan, frozen=True):
    """BM25F with one clause. It is multiplied by the weight of the likeliest completion that the document has."""

    fields: tuple[Bm25FieldParams, ...]
    prefix: Prefix
    idf: float

    def score_matches(self, snapshot: Snapshot, accept_docs: Mask | None) -> Matches:
        frequency_weights = np.array([field.compute_frequency_weights(LENGTH_TABLE) for field in self.fields])
        weight, mask = self.idf * (self.fields[0].k1 + 1), intersect_masks(accept_docs, self.get_mask(snapshot))
        docs = mask_to_docs(mask, snapshot.max_doc)
        scores = np.empty(len(docs))
        for segment, local_docs, indices in iter_segment_docs(snapshot, docs):
            spans = self._get_weighted_spans(postings := segment.core.postings)
            scores[indices] = weight * _score_posting_spans(
                make_readonly(postings.docs),
                make_readonly(postings.impacts),
                np.array([span[1:] for span in spans]),
                np.array([span[0] for span in spans]),
                frequency_weights,
                local_docs,
                len(segment),
            )
        return Matches(docs, scores)

    def get_mask(self, snapshot: Snapshot) -> Mask:
        return self.prefix.get_mask(snapshot)

    def extract_terms(self, snapshot: Snapshot) -> Iterable[tuple[str, str]]:
        for field in self.fields:
            yield from ((field.name, stem) for stem in self.prefix.stems)
            yield from StringPatternFilter(field.name, self.prefix.text).extract_terms(snapshot)

    def explain(self, snapshot: Snapshot, doc: int) -> Explanation | None:
        score = self.score_doc(snapshot, doc)
        if score is None:
            return None
        details = Explanation(self.idf, "idf"), Explanation(score / self.idf, "tf, times the weight of the completion")
        return Explanation(score, f"words that start with [{self.prefix.text}]", "product", details)

    def _get_weighted_spans(self, postings: Postings) -> list[tuple[float, int, int, int]]:
        """Return (weight, field, start, end): all completions with the weight 0, and then the likeliest ones."""
        prefix = self.prefix
        return [(0.0, *span) for span in prefix.find_posting_spans(postings)] + [
            (weight, *span)
            for term, weight in prefix.weights
            for span in postings.find_posting_ranges(prefix.field_names, (term,))
        ]


def find_prefix_tokens(analyzer: Analyzer, text: str) -> dict[Token, str]:
    """Return the tokens at the end of `text`, with their unstemmed forms: the last word, and compounds with it."""
    pairs = zip(analyzer.tokenize_stemmed(text), analyzer.tokenize_unstemmed(text), strict=True)
    stop_words = set(analyzer.tokenize_query(text).stop_words)
    words = {token: unstemmed.text for token, unstemmed in pairs if token.end == len(text) and token not in stop_words}
    if not words and (stop_word := _LAST_WORD.search(text)):
        # "the" may be a stop word or a prefix of "thermos", so it is optional, like a compound.
        words[Token(stop_word[0].lower(), -1, *stop_word.span(), compound=True)] = stop_word[0].lower()
    return words


def find_code_tokens(analyzer: Analyzer, text: str) -> Iterator[dict[Token, str]]:
    """Yield the tokens that end each code in `text`, with their unstemmed forms. The first spans the whole code."""
    for code in islice(_CODE.finditer(text), _MAX_CODES):
        if not _MEASURE.fullmatch(code[0]):
            words = find_prefix_tokens(analyzer, text[: code.end()])
            tokens = sorted([token for token in words if token.start >= code.start()], key=attrgetter("start"))
            if tokens and len(words[tokens[0]]) >= _MIN_CODE_LENGTH:
                yield {token: words[token] for token in tokens}


def iter_prefix_lookups(
    request_filter: RequestFilter, field_names: tuple[str, ...], text: str, term: str
) -> Iterator[ShardQuery]:
    """Yield what `expand_prefix` reads."""
    yield find_short_stems, request_filter, field_names, text
    if len(text) >= _MIN_RANKED_PREFIX_LENGTH:
        yield _count_completions, request_filter, field_names, text, term


def expand_prefix(
    statistics: StatisticsProvider, request_filter: RequestFilter, field_names: tuple[str, ...], text: str, term: str
) -> Prefix:
    stems = {term}.union(*statistics.query_shards(find_short_stems, request_filter, field_names, text))
    short_stems = tuple(sorted(stem for stem in stems if not stem.startswith(text)))
    if len(text) < _MIN_RANKED_PREFIX_LENGTH:
        return Prefix(field_names, text, term, short_stems, ((term, 1.0),))
    odds = Counter[str]()
    for counts in statistics.query_shards(_count_completions, request_filter, field_names, text, term):
        odds.update({key: count for key, count in counts.items() if key in stems or key.startswith(text)})
    if term in odds:
        odds[term] *= _ENGLISH_WORD_ODDS if text in load_english_words() else _TYPED_TERM_ODDS
    top_terms = nsmallest(_MAX_WEIGHTED_TERMS, odds, key=lambda term: (-odds[term], term))
    weights = [(term, _MIN_WEIGHT + (1 - _MIN_WEIGHT) * odds[term] / odds[top_terms[0]]) for term in top_terms]
    is_dominant = bool(top_terms) and top_terms[0] != term and 2 * odds[top_terms[0]] > odds.total()
    return Prefix(field_names, text, term, short_stems, tuple(weights), top_terms[0] if is_dominant else None)


def find_dominant_word(statistics: StatisticsProvider, request_filter: RequestFilter, prefix: Prefix) -> str | None:
    """Return the most frequent completion with the stem `prefix.dominant_term`. The shortest may be a typo."""
    if prefix.dominant_term is None:
        return None
    counts = sum(statistics.query_shards(_count_completed_words, request_filter, prefix), Counter[str]())
    return min(counts, key=lambda word: (-counts[word], len(word), word), default=None)


def complete_synonym_sources(rules: SynonymMap, text: str) -> list[str]:
    """Return `text` with its last words completed to the source of a rule, for each source that they start."""
    if not rules.rules:
        return []
    starts = [word.start() for word in re.finditer(r"\S+", text)][-_MAX_SOURCE_WORDS:]
    return [
        text[:start] + source
        for start in starts
        if len(text) - start >= _MIN_RANKED_PREFIX_LENGTH and text[-1].isalnum()
        for source in rules.complete_source(text[start:], _MAX_COMPLETED_SOURCES)
    ][:_MAX_COMPLETED_SOURCES]


def _count_completions(
    snapshot: Snapshot, request_filter: RequestFilter, field_names: tuple[str, ...], prefix: str, term: str
) -> Counter[str]:
    """Count the accepted documents of each term that may be the stem of a completion, once for each field."""
    counts = Counter[str]()
    short_stems = [stem for stem in {term, *accumulate(prefix[:_MAX_STEM_LENGTH])} if not stem.startswith(prefix)]
    for segment, accepted in request_filter.iter_segments(snapshot):
        postings = segment.core.postings
        for field in filter(None, map(postings.fields.get, field_names)):
            term_ranges = [find_prefix_range(field.terms, prefix)]
            term_ranges += [
                range(index := field.term_ids[stem], index + 1) for stem in short_stems if stem in field.term_ids
            ]
            for term_ids in filter(None, term_ranges):
                offsets = field.term_offsets[term_ids.start : term_ids.stop + 1]
                if accepted is not None:
                    accepted_counts = accepted[postings.docs[offsets[0] : offsets[-1]]].cumsum()
                    offsets = np.append(0, accepted_counts)[offsets - offsets[0]]
                counts.update(
                    dict(zip(field.terms[term_ids.start : term_ids.stop], np.diff(offsets).tolist(), strict=True))
                )
    return +counts


def _count_completed_words(snapshot: Snapshot, request_filter: RequestFilter, prefix: Prefix) -> Counter[str]:
    """Count the occurrences, in accepted documents, of each completion with the stem `prefix.dominant_term`."""
    counts = Counter[str]()
    for segment, accepted in request_filter.iter_segments(snapshot):
        for name in prefix.field_names:
            key = _count_stem_words, name, prefix.dominant_term
            cache = segment.statistics_cache if accepted is segment.live else {}
            if (word_counts := cache.get(key)) is None:
                word_counts = cache[key] = _count_stem_words(segment, accepted, name, prefix.dominant_term or "")
            counts.update({word: count for word, count in word_counts.items() if word.startswith(prefix.text)})
    return +counts


def _count_stem_words(segment: Segment, accepted: Mask | None, field_name: str, term: str) -> dict[str, int]:
    postings = segment.core.postings
    if not (ranges := postings.find_posting_ranges((field_name,), (term,))):
        return {}
    [(_, start, end)], field = ranges, postings.fields[field_name]
    docs, impacts = postings.docs[start:end], postings.impacts[start:end]
    if accepted is not None:
        docs, impacts = docs[accepted[docs]], impacts[accepted[docs]]
    if len(words := find_stem_words(field, field.term_ids[term])) == 1:
        return dict.fromkeys(words, int((impacts >> 8).sum()))
    column, rows = locate_rows(field.forward_index.words, docs)
    word_ids = column.take_docs(rows).values
    return {word: int(np.count_nonzero(word_ids == word_id)) for word, word_id in words.items()}


def find_short_stems(
    snapshot: Snapshot, request_filter: RequestFilter, field_names: tuple[str, ...], prefix: str
) -> set[str]:
    stems = set()
    for segment, accepted in request_filter.iter_segments(snapshot):
        for field in filter(None, map(segment.core.postings.fields.get, field_names)):
            word_ids = find_prefix_range(field.forward_index.words.vocabulary or [], prefix)
            term_ids = find_prefix_range(field.terms, prefix)
            terms = field.word_term_ids[word_ids.start : word_ids.stop]
            for index in np.flatnonzero((terms < term_ids.start) | (terms >= term_ids.stop)).tolist():
                if is_word_live(segment, accepted, field, word_ids[index]):
                    stems.add(field.terms[terms[index]])
    return stems


@njit(nogil=True, cache=True, error_model="numpy")
def _score_posting_spans(
    docs: DocIds,
    impacts: NDArray[np.uint32],
    spans: NDArray[np.int64],
    span_weights: NDArray[np.float64],
    frequency_weights: NDArray[np.float64],
    matched_docs: DocIds,
    max_doc: int,
) -> Scores:
    """A row of `spans` is (field, start, end). Spans of weight 0 come first, and the others repeat parts of them."""
    slots = np.zeros(max_doc, np.uint32)  # slot 0 absorbs the documents that are not in `matched_docs`
    for index, doc in enumerate(matched_docs):
        slots[doc] = index + 1
    term_freqs, weights = np.zeros(len(matched_docs) + 1), np.full(len(matched_docs) + 1, _MIN_WEIGHT)
    for span, (field, start, end) in enumerate(spans):
        for index in range(start, end):
            slot = slots[np.uint32(docs[index])]
            if span_weights[span]:
                weights[slot] = max(weights[slot], span_weights[span])
            else:
                term_freqs[slot] += (impacts[index] >> 8) * frequency_weights[field, impacts[index] & 255]
    return (weights * term_freqs / (1 + term_freqs))[1:]
