"""A custom chain as an `Analyzer`, and as the normalizer of a keyword field."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import accumulate, compress
from typing import Any, NamedTuple, override

from ...common import limits
from ..analyzer import Analyzer, ChunkTokens, Stage, SynonymMatch, TextCache, Token
from ..lucene import lowercase_text
from .batch_pipeline import BatchPipeline, Layout
from .grams import NgramFilter, ShingleFilter
from .graphs import GraphSection, Path, group_by_position, split_graph
from .pipeline import Pipeline
from .stream import GRAM, KEYWORD, SHINGLE, SYNONYM, Chain, StreamToken, TermMapping, TokenStream, compute_positions
from .token_filters import KeywordMarkerFilter, KeywordRepeatFilter, LowercaseFilter, UniqueFilter, fold_to_ascii
from .tokenizers import NgramTokenizer, PatternTokenizer
from .word_delimiters import WordDelimiterFilter

# Precedes a term in the forward index that no word of the text stands for, such as an n-gram or a synonym.
DERIVED_MARK = "\x01"
_MAX_WORD_LENGTH = 40
_MAX_BATCHED_SHINGLE_SIZE = 8
_LETTERS = re.compile(r"[A-Za-z]+")
_WORD_START = re.compile(r"(?<![^\W\d_])[^\W\d_]+")


class ContextChain(NamedTuple):
    """A chain that is split at its one filter that reads all tokens of a value."""

    word_analyzer: CustomAnalyzer  # the stages before that filter
    context_filter: ShingleFilter | UniqueFilter
    filter_terms: Callable[[list[str]], list[str]]  # the stages after it, which only change the text of each token
    has_one_term_per_word: bool


class CustomAnalyzer(Analyzer):
    """`analyze_stream` gives Lucene's tokens, which the index and Elasticsearch's queries use.

    Typos, prefixes and signals need words, and a chain may stem or split them at any stage. So the forward index
    stores a word of the text in place of that word's main term, and `stem` runs the chain on a word to get the term
    back. The methods of `Analyzer` give one reading of a text, without the tokens that are stacked on it.
    """

    def __init__(self, chain: Chain) -> None:
        super().__init__((), Stage(self._tokenize_main_path), (), None)
        self.chain, self._pipeline = chain, Pipeline(chain)
        self._main_terms = TextCache(self._compute_main_term)
        tokenizer = chain.tokenizer
        self._has_gram_tokenizer = isinstance(tokenizer, NgramTokenizer)
        self.emits_grams = self._has_gram_tokenizer or any(
            isinstance(stage, NgramFilter) for stage in chain.token_filters
        )
        self._starts_with_lowercase = chain.token_filters[:1] == (LowercaseFilter(),)
        self._ignores_case = self._starts_with_lowercase and not (
            isinstance(tokenizer, NgramTokenizer) and tokenizer.custom_token_chars
        )
        self.stem = self._restore_term
        filters = chain.token_filters
        has_word_spans = tokenizer.splits_at_spaces or isinstance(tokenizer, PatternTokenizer)
        self.indexes_chunks = has_word_spans and all(stage.splits_at_spaces for stage in filters)
        # The order of this filter's tokens depends on whether a character filter changed the length of their text.
        self.depends_on_offsets = any(isinstance(stage, WordDelimiterFilter) for stage in filters)
        # As in Elasticsearch, because shingles of several sizes have exponentially many paths.
        self._is_graph_disabled = any(isinstance(stage, ShingleFilter) and len(stage.sizes) > 1 for stage in filters)
        self._analyze_query_cached = TextCache(self._analyze_query, bytes_per_character=50).__getitem__

    @override
    def __reduce__(self) -> tuple[Callable[..., Analyzer], tuple[object, ...]]:
        return build_custom_analyzer, (self.chain,)

    def analyze_stream(self, text: str, max_tokens: int = limits.MAX_DOCUMENT_TOKENS) -> TokenStream:
        return self._pipeline.analyze_text(text, max_tokens)

    def analyze_query(self, text: str) -> list[StreamToken]:
        """The result is cached, and must not be modified."""
        return self._analyze_query_cached(text)

    def is_graph(self, tokens: list[StreamToken]) -> bool:
        """Whether a query must follow the paths of `tokens`, and not just their positions."""
        return len(tokens) > 1 and not self._is_graph_disabled and any(token[4] > 1 for token in tokens)

    def filter_characters(self, text: str) -> str:
        return self._pipeline.filter_characters(text)

    def analyze_for_index(self, text: str, *, is_filtered: bool, keeps_order: bool) -> tuple[ChunkTokens, bool]:
        """Return all tokens as the forward index stores them, and whether the text around `text` cannot change them.

        `is_filtered` says that `filter_characters` has been applied, and `keeps_order` omits `move_words_first`.
        """
        analyze = self._pipeline.analyze_filtered_text if is_filtered else self._pipeline.analyze_text
        stream = analyze(text, limits.MAX_DOCUMENT_TOKENS)
        tokens = stream.tokens
        entries = self._select_words(text, [token[0] for token in tokens], tokens)
        positions, position_count = compute_positions(tokens, stream.trailing_gap)
        if not keeps_order:
            move_words_first(entries, positions, tokens)
        indexed_tokens = [
            (entry, position, token[2], token[3], position == previous_position)
            for entry, token, position, previous_position in zip(
                entries, tokens, positions, [-1, *positions], strict=False
            )
        ]
        return (tuple(indexed_tokens), position_count), stream.is_local

    def create_batch_pipeline(self) -> BatchPipeline:
        return self._pipeline.create_batch_pipeline()

    def normalize_case(self, text: str) -> str:
        """Lower-case `text` if the chain would, so that a word's spellings share a cache entry. It moves no offset."""
        return lowercase_text(text) if self._ignores_case else text

    def analyze_tokens(self, pipeline: BatchPipeline, texts: list[str]) -> tuple[list[Layout], list[list[str]]]:
        """Return the layout and the vocabulary entries for the tokenizer's spans that `pipeline` analyzes."""
        layouts, rows = pipeline.analyze_tokens(texts)
        entries: list[list[str]] = []
        main_terms, other_indices, sources = {}, [], set[str]()
        for text, layout, terms in zip(texts, layouts, rows, strict=False):
            if text.isalpha() and len(text) <= _MAX_WORD_LENGTH:
                main_terms[text] = main_term = _select_main_term(text, terms, layout.flags)
                if text.islower() and text.isascii() and not self._has_gram_tokenizer:
                    entries.append([text if term == main_term else DERIVED_MARK + term for term in terms])
                    continue
            other_indices.append(len(entries))
            entries.append([])
            if text.isalpha():
                sources.add(text)
            elif len(terms) > 1:
                sources.update(_LETTERS.findall(text))
        self._main_terms.store_values(main_terms)
        # The words that `_select_words` is likely to look up cost less in one batch.
        words = [
            word
            for word in set(map(lowercase_text, sources))
            if word not in self._main_terms and len(word) <= _MAX_WORD_LENGTH
        ]
        word_layouts, word_rows = pipeline.analyze_tokens(words)
        flags = [layout.flags for layout in word_layouts]
        self._main_terms.store_values(
            dict(zip(words, map(_select_main_term, words, word_rows, flags, strict=False), strict=False))
        )
        for index in other_indices:
            entries[index] = self._select_words(texts[index], rows[index], layouts[index].tokens)
        return layouts, entries

    def split_at_context_filter(self) -> ContextChain | None:
        """Return None unless the chain's stages up to a shingle or unique filter can analyze chunks."""
        char_filters, tokenizer, filters = self.chain.char_filters, self.chain.tokenizer, self.chain.token_filters
        index = next((index for index, stage in enumerate(filters) if not stage.splits_at_spaces), None)
        if index is None or not isinstance(stage := filters[index], ShingleFilter | UniqueFilter):
            return None
        mappings = [stage.get_term_mapping() for stage in filters]
        later_mappings = list(filter(None, mappings[index + 1 :]))
        # The word analyzer's output has neither flags nor the gap that an n-gram filter hides.
        loses_flags = any(mapping.exempt_flags for mapping in later_mappings) and any(
            isinstance(earlier, KeywordMarkerFilter | KeywordRepeatFilter) for earlier in filters[:index]
        )
        hides_gap = any(isinstance(earlier, NgramFilter) for earlier in filters[:index])
        if loses_flags or hides_gap or not all(mappings[index + 1 :]):
            return None
        if isinstance(stage, ShingleFilter) and (
            stage.max_shingle_size > _MAX_BATCHED_SHINGLE_SIZE
            or (stage.output_unigrams_if_no_shingles and not stage.output_unigrams)
        ):
            return None
        has_one_term_per_word = all(mappings[:index]) and (isinstance(stage, UniqueFilter) or stage.output_unigrams)
        word_analyzer = build_custom_analyzer(Chain(char_filters, tokenizer, filters[:index]))
        return ContextChain(word_analyzer, stage, partial(_filter_terms, later_mappings), has_one_term_per_word)

    @override
    def find_synonym_matches(self, text: str) -> list[SynonymMatch]:
        matches, position = [], 0
        for main_path, other_paths in self._split_query(text):
            # A word's unstemmed or unfolded form is no alternative: its main term matches the same documents.
            if other_paths and (len(main_path) > 1 or any(path[0][5] & SYNONYM for path in (main_path, *other_paths))):
                expansions = dict(map(_convert_path, (main_path, *other_paths)))
                matches.append(SynonymMatch(position + main_path[0][1] - 1, next(iter(expansions)), expansions))
            position += sum([token[1] for token in main_path])
        return matches

    def _analyze_query(self, text: str) -> list[StreamToken]:
        return self._pipeline.analyze_text(text, limits.MAX_TERMS).tokens

    def _tokenize_main_path(self, text: str) -> ChunkTokens:
        tokens = [token for main_path, _ in self._split_query(text) for token in main_path]
        positions = list(accumulate([token[1] for token in tokens], initial=-1))
        entries = self._select_words(text, [token[0] for token in tokens], tokens)
        words = [
            (word, position, token[2], token[3], False)
            for word, token, position in zip(entries, tokens, positions[1:], strict=True)
        ]
        return tuple(words), positions[-1] + 1

    def _split_query(self, text: str) -> list[tuple[Path, list[Path]]]:
        """For each section of the query, return the path that is closest to the text, and its alternatives."""
        tokens = _drop_redundant_tokens(self.analyze_query(text))
        sections = split_graph(tokens) if self.is_graph(tokens) else []
        sections = sections or [
            GraphSection([[(token[0], group[0][1] or 1, *token[2:])] for token in group], False)
            for group in group_by_position(tokens)
        ]
        result = []
        for paths, _ in sections:
            if len(paths) > 1 and all(path[0][5] & GRAM and not path[0][5] & SYNONYM for path in paths):
                # The n-grams of one word are not alternatives: each is a part of it.
                result.append(([token for path in paths for token in path], []))
            else:
                main_path = max(paths, key=lambda path: (not path[0][5] & SYNONYM, len(path), not path[0][5] & KEYWORD))
                terms = [token[0] for token in main_path]
                result.append((main_path, [path for path in paths if [token[0] for token in path] != terms]))
        return result

    def _select_words(self, text: str, terms: Iterable[str], tokens: Iterable[StreamToken]) -> list[str]:
        """Return the vocabulary entry for each token of `text`. `stem` maps it to the token's term."""
        words, gram_start, gram_words = [], -1, {}
        for term, (_, _, start, end, _, flags) in zip(terms, tokens):  # noqa: B905
            if flags & (SHINGLE | SYNONYM):
                words.append(DERIVED_MARK + term)
            elif flags & GRAM:
                if start != gram_start:  # the n-grams of a word follow each other, and share their source
                    match = _WORD_START.match(text, gram_start := start)
                    gram_words = (
                        {self._main_terms[word]: word for word in reversed(self._list_spellings(match[0]))}
                        if match
                        else {}
                    )
                words.append(gram_words.get(term) or DERIVED_MARK + term)
            elif term.isalpha() or term.startswith(DERIVED_MARK):
                for word in self._list_spellings(text[start:end]):
                    if self._main_terms[word] == term:
                        break
                else:
                    word = DERIVED_MARK + term
                words.append(word)
            else:
                words.append(term)
        return words

    def _list_spellings(self, source: str) -> Sequence[str]:
        """Return the spellings of a word that may stand for its main term, the plainest first."""
        if not source.isalpha() or len(source) > _MAX_WORD_LENGTH:
            return ()
        if source.isascii():
            return (source.lower(),) if self._starts_with_lowercase else (source.lower(), source)
        lowercase = lowercase_text(source)
        spellings = fold_to_ascii(lowercase), lowercase, lowercase if self._starts_with_lowercase else source
        return list(filter(str.isalpha, spellings))

    @override
    def stem_words(self, words: list[str]) -> list[str]:
        main_terms = self._main_terms
        return [main_terms[word] if word.isalpha() else word.removeprefix(DERIVED_MARK) for word in words]

    def store_main_terms(self, words: Iterable[str], terms: Iterable[str]) -> None:
        """Cache what `stem` would compute for `words`."""
        cache, pairs = self._main_terms, zip(words, terms, strict=True)
        cache.store_values({word: term for word, term in pairs if word not in cache and word.isalpha()})

    def _restore_term(self, word: str) -> str:
        return self.stem_words([word])[0]

    def _compute_main_term(self, word: str) -> str:
        tokens = self._pipeline.analyze_token(word, limits.MAX_DOCUMENT_TOKENS).tokens
        return _select_main_term(word, [token[0] for token in tokens], [token[5] for token in tokens])


class Normalizer:
    """Compared by its chain, since it is part of a field's mapping."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.normalize_text: Callable[[str], str] = TextCache(self._normalize_text).__getitem__
        self._pipeline = Pipeline(chain)

    def __reduce__(self) -> tuple[Callable[[Chain], Normalizer], tuple[Chain]]:
        return build_normalizer, (self.chain,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Normalizer) and self.chain == other.chain

    def __hash__(self) -> int:
        return hash(self.chain)

    def _normalize_text(self, text: str) -> str:
        return self._pipeline.analyze_text(text, 1).tokens[0][0]


@lru_cache(256)
def build_custom_analyzer(chain: Chain) -> CustomAnalyzer:
    """Equal chains share an instance and its caches, also after unpickling."""
    return CustomAnalyzer(chain)


@lru_cache(256)
def build_normalizer(chain: Chain) -> Normalizer:
    return Normalizer(chain)


def move_words_first(entries: list[str], positions: list[int], *parallel_lists: list[Any]) -> None:
    """The signals read only the first token of a position, so a word swaps indices with a derived term there."""
    first_index = 0
    for index in range(1, len(entries)):
        if positions[index] != positions[first_index]:
            first_index = index
        elif entries[index][:1] != DERIVED_MARK == entries[first_index][:1]:
            for items in entries, *parallel_lists:
                items[first_index], items[index] = items[index], items[first_index]


def _select_main_term(word: str, terms: Sequence[str], flags: Sequence[int]) -> str:
    """Prefer the word's own terms to its synonyms, its stem to its protected form, and long terms to short ones."""
    if len(terms) <= 1:
        return terms[0] if terms else word
    if len(set(flags)) > 1:
        penalties = [token_flags & (SHINGLE | SYNONYM | KEYWORD) for token_flags in flags]
        terms = list(compress(terms, map(min(penalties).__eq__, penalties)))
    return max(terms, key=len)


def _filter_terms(mappings: list[TermMapping], terms: list[str]) -> list[str]:
    for map_terms, _ in mappings:
        terms = map_terms(terms)
    return terms


def _drop_redundant_tokens(tokens: list[StreamToken]) -> list[StreamToken]:
    """Drop empty tokens, shingles if there are words, and n-grams that are shorter than another of the same word."""
    has_words, max_lengths = any(not token[5] & SHINGLE for token in tokens), dict[tuple[int, int], int]()
    for text, _, start, _, _, flags in tokens:
        max_lengths[start, flags] = max(len(text), max_lengths.get((start, flags), 0))
    kept, gap = [], 0
    for text, increment, start, end, length, flags in tokens:
        gap += increment
        if (
            text
            and not (flags & SHINGLE and has_words)
            and not (flags & GRAM and len(text) < max_lengths[start, flags])
        ):
            kept.append((text, gap, start, end, length, flags))
            gap = 0
    return kept


def _convert_path(path: Path) -> tuple[tuple[str, ...], list[Token]]:
    """Return the term at each position, with "" for a gap, and the tokens."""
    positions = list(accumulate([token[1] for token in path[1:]], initial=0))
    terms = [""] * (positions[-1] + 1)
    for token, position in zip(path, positions, strict=True):
        terms[position] = token[0]
    return tuple(terms), [
        Token(token[0], position, token[2], token[3], False) for token, position in zip(path, positions, strict=True)
    ]
