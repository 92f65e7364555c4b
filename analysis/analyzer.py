"""The analyzer base: text is split at spaces into chunks, and each distinct chunk is analyzed only once."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, partial
from typing import Any, NamedTuple

_MAX_CACHE_BYTES = 2_500_000
_MAX_CACHED_LENGTH = 64


class Token(NamedTuple):
    """`start` and `end` are offsets into the original text.

    A compound is an extra token that spans plain tokens, at the position of the first: `sku48291` spans `sku` and
    `48291`. It adds to the score, but operators and phrases count only plain tokens.
    """

    text: str
    position: int
    start: int
    end: int
    compound: bool


class QueryTokens(NamedTuple):
    """An analyzed query. The tokens are stemmed."""

    tokens: list[Token]  # has stop words only if the query has no other word
    stop_words: list[Token]  # the others, which add to the score of a match, but never make one
    modifiers: list[Token]  # optional, weaker matches between a word and the first part of a compound noun


# The term at each position of a text, with "" for a stop word.
Terms = tuple[str, ...]
Expansions = dict[Terms, list[Token]]


class SynonymMatch(NamedTuple):
    """A run of query terms that matches a rule's source."""

    position: int
    terms: Terms
    expansions: Expansions  # the replacements for `terms`, which may include `terms` itself


# A Token's fields as a plain tuple, which is faster to create and which the garbage collector untracks.
TokenTuple = tuple[str, int, int, int, bool]
# A chunk's tokens, and its position count, stop words included.
ChunkTokens = tuple[tuple[TokenTuple, ...], int]


class Stage[Output](NamedTuple):
    """A character filter, tokenizer or token filter, called as `function(*options, input)`.

    - A character filter maps text to the filtered text and each output character's (start, end) in the input, or
      None in place of that list if the offsets are unchanged.
    - A tokenizer maps text to its tokens, in position order, and its position count.
    - A token filter maps such a pair to another. Its offsets refer to the filtered text.

    `function` is defined at module level and `options` are immutable, so that a stage pickles and compares by value.
    Set `splits_at_spaces` only if no token depends on a space or on the text beyond one.
    """

    function: Callable[..., Output]
    options: tuple[Hashable, ...] = ()
    splits_at_spaces: bool = False


def assign_positions(spans: Iterable[tuple[str, int, int]]) -> ChunkTokens:
    """Assign consecutive positions to the (text, start, end) spans."""
    tokens = tuple([(text, position, start, end, False) for position, (text, start, end) in enumerate(spans)])
    return tokens, len(tokens)


class TextCache[T](dict[str, T]):
    """Computes a value on first look-up. Bounded in bytes of text, since a Chinese chunk can be a whole sentence."""

    def __init__(self, compute: Callable[[str], T], bytes_per_character: int = 1) -> None:
        """`bytes_per_character` is for values that are much larger than their text."""
        self._compute, self._weight = compute, bytes_per_character
        self._size_bytes = 0

    def __missing__(self, text: str) -> T:
        return self.store_value(text, self._compute(text))

    def store_value(self, text: str, result: T) -> T:
        if len(text) <= _MAX_CACHED_LENGTH:
            self._reserve_space(text, 1)
            self[text] = result
        return result

    def store_values(self, results: dict[str, T]) -> None:
        self._reserve_space("".join(results), len(results))
        self.update(results)

    def _reserve_space(self, text: str, entry_count: int) -> None:
        if self._size_bytes > _MAX_CACHE_BYTES:
            self.clear()
            self._size_bytes = 0
        self._size_bytes += self._weight * len(text.encode(errors="replace")) + entry_count


class Analyzer:
    """Thread-safe."""

    stop_words = frozenset[str]()  # those that are indexed; a token filter removes the others

    def __init__(
        self,
        char_filters: tuple[Stage[tuple[str, list[tuple[int, int]] | None]], ...],
        tokenizer: Stage[ChunkTokens],
        token_filters: tuple[Stage[ChunkTokens], ...],
        stemmer: Callable[[str], str] | None,
    ) -> None:
        """Chain the stages. `stemmer` is a separate, final stage, because unstemmed words are indexed too."""
        self._chain = char_filters, tokenizer, token_filters, stemmer
        self._char_filters = [partial(stage.function, *stage.options) for stage in char_filters]
        self._tokenize_chunk, *self._token_filters = [
            partial(stage.function, *stage.options) for stage in (tokenizer, *token_filters)
        ]
        self.splits_at_spaces = all(stage.splits_at_spaces for stage in (*char_filters, tokenizer, *token_filters))
        self.analyze_chunk_cached: Callable[[str], ChunkTokens] = TextCache(self.analyze_chunk).__getitem__
        self.stem: Callable[[str], str] = TextCache(stemmer).__getitem__ if stemmer else str

    def __reduce__(self) -> tuple[Callable[..., Analyzer], tuple[object, ...]]:
        return build_analyzer, self._chain

    def analyze_chunk(self, chunk: str) -> ChunkTokens:
        """Run every stage but the stemmer, without the cache. Offsets refer to the unfiltered `chunk`."""
        offset_maps = ()
        for char_filter in self._char_filters:
            chunk, source_spans = char_filter(chunk)
            if source_spans:
                offset_maps = source_spans, *offset_maps
        chunk_tokens = self._tokenize_chunk(chunk)
        for token_filter in self._token_filters:
            chunk_tokens = token_filter(chunk_tokens)
        for source_spans in offset_maps:
            tokens = [
                (word, position, source_spans[start][0], source_spans[end - 1][1], compound)
                for word, position, start, end, compound in chunk_tokens[0]
            ]
            chunk_tokens = tuple(tokens), chunk_tokens[1]
        return chunk_tokens

    def stem_words(self, words: list[str]) -> list[str]:
        return list(map(self.stem, words))

    def tokenize_unstemmed(self, text: str) -> list[Token]:
        """Return the folded, unstemmed tokens in position order."""
        return self._tokenize_text(text, str)

    def tokenize_stemmed(self, text: str) -> list[Token]:
        """Return the tokens of `tokenize_unstemmed`, stemmed: the terms of the postings."""
        return self._tokenize_text(text, self.stem)

    def tokenize_query(self, text: str) -> QueryTokens:
        return QueryTokens(self.tokenize_stemmed(text), [], [])

    def find_joined_terms(self, text: str) -> dict[str, tuple[str, ...]]:
        """Map terms of the query `text` to the terms that spell them and a neighbour as one: x and box to xbox."""
        return {}

    def find_synonym_matches(self, text: str) -> list[SynonymMatch]:
        """Return the alternatives that the chain itself gives for parts of the query `text`."""
        return []

    def split_word(self, word: str) -> str | None:
        """Return the unstemmed query token `word` as two words, if it may be written so: t shirt, for tshirt."""
        return None

    def get_source_prefixes(self, term: str) -> set[str]:
        """Return prefixes such that any ASCII word with the stem `term` has one, apart from case and punctuation."""
        # No English stemmer changes the first letter, or more than the last two of its stem.
        return {term[: max(1, len(term) - 2)]}

    def _tokenize_text(self, text: str, stem: Callable[[str], str]) -> list[Token]:
        tokens: list[Token] = []
        base_position = offset = 0
        for chunk in text.split(" ") if self.splits_at_spaces else (text,):
            chunk_tokens, position_count = self.analyze_chunk_cached(chunk)
            for word, position, start, end, compound in chunk_tokens:
                # Twice as fast as Token(...), whose constructor is written in Python.
                tokens.append(
                    tuple.__new__(Token, (stem(word), base_position + position, offset + start, offset + end, compound))
                )
            base_position += position_count
            offset += len(chunk) + 1
        return tokens


@lru_cache(256)
def build_analyzer(*chain: Any) -> Analyzer:
    """Return `Analyzer(*chain)`. Equal chains share an instance and its caches, also after unpickling."""
    return Analyzer(*chain)
