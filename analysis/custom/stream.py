"""Lucene's token stream, and the base classes of the stages that produce and filter it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import ClassVar, NamedTuple, Protocol

from msgspec import Struct

from ...common import InvalidRequest

# The flags of a token.
KEYWORD = 1  # protected from stemmers
GRAM = 2
SHINGLE = 4
SYNONYM = 8

# Text, position increment, start offset, end offset, position length and flags. A plain tuple is fastest to create.
StreamToken = tuple[str, int, int, int, int, int]
Terms = tuple[str, ...]  # the texts of a stream's tokens
Replacement = tuple[int, int, str]  # start, end and new text

UNAFFECTED = "unaffected"  # the class of the terms whose stream a filter leaves as it is

_MAX_GROWTH_FACTOR, _MAX_GROWTH_CHARACTERS = 16, 4_096
_CHARACTERS_PER_LONG_TOKEN = 64


class TokenStream:
    """The tokens of one text. Filters replace `tokens`."""

    __slots__ = ("end_offset", "hidden_gap", "is_local", "max_tokens", "text_length", "tokens", "trailing_gap")

    def __init__(self, text_length: int, max_tokens: int) -> None:
        self.tokens: list[StreamToken] = []
        self.trailing_gap = 0  # the empty positions after the last token
        self.hidden_gap = 0  # those of them that later filters ignore, though they still precede the next chunk
        self.text_length = self.end_offset = text_length
        self.max_tokens = max_tokens
        self.is_local = True  # False once a filter's output could depend on the text around this one

    def check_size(self, token_count: int, token_length: int = 0) -> None:
        """Call before creating the tokens. A long token counts as several."""
        if token_count * (1 + token_length // _CHARACTERS_PER_LONG_TOKEN) > self.max_tokens:
            raise InvalidRequest(f"the analyzer expands the text to more than {self.max_tokens:,} tokens")

    def remove_tokens(self, is_removed: Callable[[str], bool]) -> None:
        """Each removed token leaves its position empty."""
        tokens, gap = [], 0
        for token in self.tokens:
            if is_removed(token[0]):
                gap += token[1]
            else:
                tokens.append((token[0], token[1] + gap, *token[2:]) if gap else token)
                gap = 0
        self.tokens = tokens
        self.trailing_gap += gap


class TermMapping(NamedTuple):
    map_terms: Callable[[list[str]], list[str]]
    exempt_flags: int = 0  # a token with any of these keeps its text


class BoundFilter(Protocol):
    """A token filter in a chain. The last two methods let `BatchPipeline` skip most calls of the first."""

    def filter_stream(self, stream: TokenStream) -> None: ...

    def get_term_mapping(self) -> TermMapping | None:
        """Return None unless the filter only changes the text of each token."""

    def classify_terms(self, terms: Terms) -> Hashable:
        """Return all that the filter's decisions depend on in `terms`, or None if it must run on each such stream.

        For a result other than `UNAFFECTED`, each output term must be an input term, a slice or a sum of those.
        """


class Component(Struct, frozen=True, forbid_unknown_fields=True, tag_field="type", dict=True):
    """A stage of a chain. Its fields are Elasticsearch's parameters, and `__post_init__` validates them."""

    @property
    def type_name(self) -> str:
        return str(self.__struct_config__.tag)


class CharFilter(Component, frozen=True):
    def find_replacements(self, text: str) -> Iterable[Replacement]:
        """Return disjoint replacements in text order."""
        raise NotImplementedError


class Tokenizer(Component, frozen=True):
    @property
    def splits_at_spaces(self) -> bool:
        """Whether no token depends on a space or on the text beyond one."""
        return True

    def tokenize_text(self, text: str, stream: TokenStream) -> None:
        stream.tokens = [(text[start:end], 1, start, end, 1, 0) for start, end in self.find_spans(text)]

    def find_spans(self, text: str) -> Iterable[tuple[int, int]]:
        raise NotImplementedError

    def get_span_filters(self) -> tuple[TokenFilter, ...]:
        """Return the stages that turn one span into its tokens, if it is not a token itself."""
        return ()


class TokenFilter(Component, frozen=True):
    splits_at_spaces: ClassVar[bool] = True  # unless `filter_stream` clears the stream's `is_local`
    leaves_gaps: ClassVar[bool] = False

    def filter_stream(self, stream: TokenStream) -> None:
        raise NotImplementedError

    def get_term_mapping(self) -> TermMapping | None:
        return None

    def classify_terms(self, terms: Terms) -> Hashable:
        return None

    def bind_to_chain(self, _preceding: Chain) -> BoundFilter:
        """Return this filter as it applies after the `_preceding` stages."""
        return self

    def get_rule_filter(self) -> TokenFilter | None:
        """Return the filter that analyzes the rules of a later synonym filter, or None if this one is skipped."""
        return self


class TermFilter(TokenFilter, frozen=True):
    """Changes only the text of each token."""

    def filter_term(self, term: str) -> str:
        raise NotImplementedError

    def get_term_mapping(self) -> TermMapping | None:
        return TermMapping(partial(map_terms_individually, self.filter_term))

    def filter_stream(self, stream: TokenStream) -> None:
        filter_term = self.filter_term
        stream.tokens = [
            (filter_term(text), increment, start, end, length, flags)
            for text, increment, start, end, length, flags in stream.tokens
        ]


class ExpandingFilter(TokenFilter, frozen=True):
    """Turns one token into several, which a synonym rule cannot express."""

    def get_rule_filter(self) -> TokenFilter | None:
        raise InvalidRequest(f"[{self.type_name}] cannot be used to parse synonyms; move it after the synonym filter")


class Chain(Struct, frozen=True, cache_hash=True):
    char_filters: tuple[CharFilter, ...]
    tokenizer: Tokenizer
    token_filters: tuple[TokenFilter, ...]


def map_terms_individually(map_term: Callable[[str], str], terms: list[str]) -> list[str]:
    return list(map(map_term, terms))


def classify_by_predicate(is_affected: Callable[[str], bool], terms: Terms) -> Hashable:
    return tuple(map(is_affected, terms)) if any(map(is_affected, terms)) else UNAFFECTED


def compute_positions(tokens: Sequence[StreamToken], trailing_gap: int) -> tuple[list[int], int]:
    """Return the position of each token, and the number of positions. The first token is never stacked."""
    positions = list(accumulate([token[1] for token in tokens[1:]], initial=max(tokens[0][1] - 1, 0))) if tokens else []
    return positions, (positions[-1] + 1 if tokens else 0) + trailing_gap


def apply_replacements(text: str, replacements: Iterable[Replacement], original_length: int) -> str:
    """`original_length` bounds the result, since chained replacements can grow a text exponentially."""
    pieces, offset, length = [], 0, len(text)
    for start, end, new_text in replacements:
        pieces += text[offset:start], new_text
        offset, length = end, length + len(new_text) - (end - start)
        check_growth(length, original_length)
    return "".join(pieces) + text[offset:]


def check_growth(length: int, original_length: int) -> None:
    if length > _MAX_GROWTH_FACTOR * original_length + _MAX_GROWTH_CHARACTERS:
        raise InvalidRequest(f"the analyzer's replacements make the text more than {_MAX_GROWTH_FACTOR} times as long")


def to_strings(value: str | tuple[str, ...]) -> tuple[str, ...]:
    """Elasticsearch reads a string in place of a list as comma-separated values."""
    return tuple(filter(None, map(str.strip, value.split(",")))) if isinstance(value, str) else value
