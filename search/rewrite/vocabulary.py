"""The words of the searched fields, in the live documents that pass the request's filters.

No result depends on any other document, or on how documents are divided into segments.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex
from numba import njit
from numpy.typing import NDArray

from ...analysis import Analyzer
from ...analysis.custom import CustomAnalyzer
from ...analysis.folding import fold_text
from ...index.columns import DocIds, Mask, locate_rows, make_readonly
from ...index.postings.inverted_index import FieldPostings, Postings
from ...index.schema import Schema
from ...index.segments import Segment
from ...index.snapshot import Snapshot
from ...retrievers import RequestFilter, ShardQuery, StatisticsProvider, build_doc_freq_query, get_fuzzy_index
from .keyword_index import has_keyword

AnalyzedForms = tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]  # of one word: fields and terms, for each analyzer

MAX_EXACT_FREQUENCY = 3
# Scripts without word spacing are indexed by character, so they have no words to correct.
ALPHABETIC_WORD = r"[\p{L}\p{M}--\p{Han}--\p{Hiragana}--\p{Katakana}--ー--\p{Hangul}--\p{LB=SA}]{1,30}+"

_MAX_COOCCURRENCE_WORDS = 254
_ALL_LIVE = make_readonly(np.empty(0, np.bool_))
_CORRECTION_WORD = regex.compile(ALPHABETIC_WORD, regex.VERSION1)
_KEYWORD_WORD = regex.compile(rf"\b{ALPHABETIC_WORD}\b", regex.VERSION1)
_MAX_KEYWORD_LENGTH = 40  # characters; a longer keyword is a link or a sentence


class Vocabulary(NamedTuple):
    """The methods that return a `ShardQuery` let a caller enqueue many look-ups before it reads the first."""

    schema: Schema
    statistics: StatisticsProvider
    fields: dict[Analyzer, tuple[str, ...]]  # their names, by search analyzer
    request_filter: RequestFilter

    def get_doc_freq(self, word: str) -> int:
        """Return the number of documents that match `word`; with several analyzers, the maximum.

        Under a filter, counting stops once it passes `MAX_EXACT_FREQUENCY`.
        """
        return max([sum(self.statistics.query_shards(*query)) for query in self.build_doc_freq_queries(word)])

    def build_doc_freq_queries(self, word: str) -> list[ShardQuery]:
        return [self._build_word_query(analyzer, names, word) for analyzer, names in self.fields.items()]

    def _build_word_query(self, analyzer: Analyzer, names: tuple[str, ...], word: str) -> ShardQuery:
        """A custom analyzer can split a word into n-grams. Nearly any word has one that the index has too."""
        terms = _analyze_word(analyzer, word)
        if len(terms) > 1 and isinstance(analyzer, CustomAnalyzer):
            return _count_docs_with_all_terms, self.request_filter, names, terms
        return self.build_count_query(names, terms)

    def has_word(self, word: str) -> bool:
        """Whether `word` matches a document, and not merely as an n-gram of another word."""
        if not self.get_doc_freq(word):
            return False
        fields = [self.schema.fields[name] for names in self.fields.values() for name in names]
        analyzers = [self.schema.get_analyzer(field.analyzer) for field in fields]
        has_grams = any(isinstance(analyzer, CustomAnalyzer) and analyzer.emits_grams for analyzer in analyzers)
        return not has_grams or bool(self.find_similar_words(word, 0))

    def has_term(self, names: tuple[str, ...], term: str) -> bool:
        return any(self.statistics.query_shards(*self.build_count_query(names, (term,))))

    def fold_word(self, word: str) -> str:
        """Return `word` as the first analyzer indexes it, before stemming."""
        tokens = () if word.isascii() else next(iter(self.fields)).analyze_chunk_cached(word)[0]
        return tokens[0][0] if tokens and tokens[0][0].isprintable() else word.lower()

    def is_content_word(self, word: str) -> bool:
        """Whether some searched field does not treat `word` as a stop word."""
        return any(_analyze_word(analyzer, word) for analyzer in self.fields)

    def is_in_other_fields(self, word: str) -> bool:
        """Whether a document has `word` in a keyword, such as its brand, or in a text field that is not searched."""
        return any(any(self.statistics.query_shards(*query)) for query in self.iter_other_field_queries(word))

    def iter_other_field_queries(self, word: str) -> Iterator[ShardQuery]:
        fields = self.schema.fields
        searched_paths = {fields[name].path for names in self.fields.values() for name in names}
        for field in self.schema.text_fields:
            analyzer = self.schema.get_analyzer(field.search_analyzer)
            if field.path not in searched_paths and _analyze_word(analyzer, word):
                yield self._build_word_query(analyzer, (field.name,), word)
        keyword_fields = [name for name, field in fields.items() if field.type == "keyword" and field.path == name]
        yield has_keyword, self.request_filter, tuple(keyword_fields), _extract_keyword_words, (fold_text(word)[0],)

    def find_similar_words(self, word: str, max_edits: int) -> dict[str, int]:
        """Return the words within `max_edits` of `word`, with their edit distances."""
        by_shard = self.statistics.query_shards(*self.build_similar_words_query(word, max_edits))
        return {candidate: edits for shard_result in by_shard for candidate, edits in shard_result.items()}

    def build_similar_words_query(self, word: str, max_edits: int) -> ShardQuery:
        names = tuple([name for names in self.fields.values() for name in names])
        return _find_similar_words, self.request_filter, names, word, max_edits

    def build_cooccurrence_query(self, phrases: Sequence[Sequence[str]], context_words: Sequence[str]) -> ShardQuery:
        """Cell (p, n) of a result counts the documents with all words of phrase p and exactly n of `context_words`."""
        groups = [*((word,) for word in context_words), *phrases]
        max_parts = max(_MAX_COOCCURRENCE_WORDS // sum(map(len, groups)), 1)
        words = tuple(
            (group_index, forms)
            for group_index, group in enumerate(groups)
            for word in group
            for forms in self._analyze_forms(word, 1 if group_index < len(context_words) else max_parts)
        )
        return _count_cooccurrences, self.request_filter, words, len(phrases), len(context_words)

    def _analyze_forms(self, word: str, max_parts: int) -> list[AnalyzedForms]:
        """Return the forms of each part of `word`. Only a custom analyzer's n-grams are parts that must all match."""
        forms = [(analyzer, names, _analyze_word(analyzer, word)) for analyzer, names in self.fields.items()]
        part_count = max(
            [len(terms) for analyzer, _, terms in forms if isinstance(analyzer, CustomAnalyzer)], default=1
        )
        part_count = min(max(part_count, 1), max_parts)
        return [
            tuple(
                (names, terms[part * len(terms) // part_count :][:1] if isinstance(analyzer, CustomAnalyzer) else terms)
                for analyzer, names, terms in forms
            )
            for part in range(part_count)
        ]

    def build_count_query(self, names: tuple[str, ...], terms: tuple[str, ...]) -> ShardQuery:
        if self.request_filter.filter is None:
            return build_doc_freq_query(names, terms)  # cached, and shared with BM25
        return _count_accepted, self.request_filter, names, terms, MAX_EXACT_FREQUENCY + 1


def _count_accepted(
    snapshot: Snapshot, request_filter: RequestFilter, names: tuple[str, ...], terms: tuple[str, ...], limit: int
) -> int:
    count = 0
    for segment, accepted in request_filter.iter_segments(snapshot):
        postings = segment.core.postings
        if count < limit and (spans := postings.find_posting_ranges(names, terms)):
            assert accepted is not None
            count += _count_distinct(
                make_readonly(postings.docs), np.array(spans), make_readonly(accepted), limit - count
            )
    return count


def _count_docs_with_all_terms(
    snapshot: Snapshot, request_filter: RequestFilter, names: tuple[str, ...], terms: tuple[str, ...]
) -> int:
    count = 0
    for segment, accepted in request_filter.iter_segments(snapshot):
        postings, term_counts = segment.core.postings, np.zeros(len(segment), np.int32)
        for index, term in enumerate(terms):
            for _, start, end in postings.find_posting_ranges(names, (term,)):
                docs = postings.docs[start:end]
                term_counts[docs[term_counts[docs] == index]] += 1
        count += int(np.count_nonzero((term_counts == len(terms)) & (True if accepted is None else accepted)))
    return count


def _find_similar_words(
    snapshot: Snapshot, request_filter: RequestFilter, field_names: tuple[str, ...], word: str, max_edits: int
) -> dict[str, int]:
    distances: dict[str, int] = {}
    for segment, accepted in request_filter.iter_segments(snapshot):
        postings = segment.core.postings.fields
        for field in (postings[name] for name in field_names if name in postings):
            words = field.forward_index.words
            for candidate, edits, code in get_fuzzy_index(words, words.vocabulary or []).find_terms(word, max_edits):
                is_new_word = candidate not in distances and _CORRECTION_WORD.fullmatch(candidate, concurrent=False)
                if is_new_word and is_word_live(segment, accepted, field, code):
                    distances[candidate] = edits
    return distances


def _count_cooccurrences(
    snapshot: Snapshot,
    request_filter: RequestFilter,
    words: Sequence[tuple[int, AnalyzedForms]],
    suggestion_count: int,
    context_count: int,
) -> NDArray[np.int64]:
    word_groups = np.array([index for index, _ in words])
    counts = np.zeros((suggestion_count, context_count + 1), np.int64)
    for segment, accepted in request_filter.iter_segments(snapshot):
        postings = segment.core.postings
        spans = [
            (index, *span) for index, (_, forms) in enumerate(words) for span in _get_posting_spans(postings, forms)
        ]
        if spans and spans[-1][0] >= context_count:
            live = _ALL_LIVE if accepted is None else make_readonly(accepted)
            _accumulate_cooccurrences(
                make_readonly(postings.docs), np.array(spans), word_groups, live, len(segment), counts
            )
    return counts


def is_word_live(segment: Segment, accepted: Mask | None, field: FieldPostings, code: int) -> bool:
    """Whether an `accepted` document has that word of the field's vocabulary, and not merely another with its stem."""
    if accepted is None:
        return True
    term, words = field.word_term_ids.item(code), field.forward_index.words
    docs = segment.core.postings.docs[field.term_offsets.item(term) : field.term_offsets.item(term + 1)]
    words, rows = locate_rows(words, docs)
    return _has_live_occurrence(
        make_readonly(docs),
        make_readonly(rows),
        make_readonly(accepted),
        make_readonly(words.offsets),
        make_readonly(words.values),
        code,
    )


def _extract_keyword_words(value: str) -> list[str]:
    return _KEYWORD_WORD.findall(fold_text(value)[0], concurrent=False) if len(value) <= _MAX_KEYWORD_LENGTH else []


def _analyze_word(analyzer: Analyzer, word: str) -> tuple[str, ...]:
    tokens = analyzer.analyze_chunk_cached(word)[0]
    return tuple([analyzer.stem(row[0]) for row in tokens if row[0] not in analyzer.stop_words])


def _get_posting_spans(postings: Postings, forms: AnalyzedForms) -> list[tuple[int, int]]:
    return [(start, end) for names, terms in forms for _, start, end in postings.find_posting_ranges(names, terms)]


@njit(nogil=True, cache=True)
def _count_distinct(docs: DocIds, spans: NDArray[np.int64], accepted: Mask, limit: int) -> int:
    """Count accepted documents up to `limit`, which must be small. A row of `spans` is (field, start, end)."""
    seen, count = np.empty(limit, np.int32), 0
    for span in spans:
        for doc in docs[span[1] : span[2]]:
            if accepted[doc] and doc not in seen[:count]:
                seen[count] = doc
                count += 1
                if count == limit:
                    return count
    return count


@njit(nogil=True, cache=True)
def _has_live_occurrence(
    docs: DocIds, rows: DocIds, live: Mask, offsets: NDArray[np.int64], codes: NDArray[np.int32], code: int
) -> bool:
    for index, doc in enumerate(docs):
        if live[doc]:
            for doc_code in codes[offsets[rows[index]] : offsets[rows[index] + 1]]:
                if doc_code == code:
                    return True
    return False


@njit(nogil=True, cache=True)
def _accumulate_cooccurrences(
    docs: DocIds,
    spans: NDArray[np.int64],
    word_groups: NDArray[np.int64],
    live: Mask,
    max_doc: int,
    counts: NDArray[np.int64],
) -> None:
    """A row of `spans` is (word, start, end). Context words come first, and there are fewer than 255 words in total."""
    context_count = counts.shape[1] - 1
    context_matches, last_words = np.zeros(max_doc, np.uint8), np.zeros(max_doc, np.uint8)  # last word index + 1
    for word, start, end in spans:
        is_first = word == 0 or word_groups[word - 1] != word_groups[word]
        is_last = word + 1 == len(word_groups) or word_groups[word + 1] != word_groups[word]
        for signed_doc in docs[start:end]:
            doc = np.uint32(signed_doc)
            if last_words[doc] == word or (is_first and last_words[doc] != word + 1):
                last_words[doc] = word + 1
                if word < context_count:
                    context_matches[doc] += 1
                elif is_last and (len(live) == 0 or live[doc]):
                    counts[word_groups[word] - context_count, context_matches[doc]] += 1
