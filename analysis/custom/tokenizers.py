"""The tokenizers."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import regex
from msgspec import Meta

from ...common import InvalidRequest
from ..lucene import find_standard_spans, find_whitespace_spans
from ..word_breaks import MAX_TOKEN_LENGTH
from .patterns import JavaPattern, compile_java_pattern
from .stream import GRAM, Terms, TokenFilter, Tokenizer, TokenStream, to_strings

Positive = Annotated[int, Meta(ge=1, le=2**20)]

_TOKEN_CHARACTERS = {
    "letter": r"\p{L}",
    "digit": r"\p{Nd}",
    "whitespace": r"\t-\r\x1c-\x20[\p{Z}--[\xa0\u2007\u202f]]",
    "punctuation": r"\p{P}",
    "symbol": r"\p{S}",
    "custom": "",
}


class StandardTokenizer(Tokenizer, frozen=True, tag="standard"):
    max_token_length: Annotated[int, Meta(ge=2, le=4_096)] = MAX_TOKEN_LENGTH

    def find_spans(self, text: str) -> Iterable[tuple[int, int]]:
        return find_standard_spans(text, self.max_token_length)


class WhitespaceTokenizer(Tokenizer, frozen=True, tag="whitespace"):
    max_token_length: Positive = MAX_TOKEN_LENGTH

    def find_spans(self, text: str) -> Iterable[tuple[int, int]]:
        return find_whitespace_spans(text, self.max_token_length)


class KeywordTokenizer(Tokenizer, frozen=True, tag="keyword"):
    buffer_size: int = 256  # has no effect

    @property
    def splits_at_spaces(self) -> bool:
        return False

    def find_spans(self, text: str) -> Iterable[tuple[int, int]]:
        return [(0, len(text))]


class PatternTokenizer(Tokenizer, frozen=True, tag="pattern"):
    pattern: str = r"\W+"
    flags: str = ""
    group: int = -1  # -1: the pattern matches the separators

    def __post_init__(self) -> None:
        if self.group > self._compiled.group_count:
            raise InvalidRequest(f"[group] is {self.group}, but the pattern has {self._compiled.group_count} groups")

    @cached_property
    def _compiled(self) -> JavaPattern:
        return compile_java_pattern(self.pattern, self.flags)

    @property
    def splits_at_spaces(self) -> bool:
        return self.group < 0 and self.pattern in (r"\W+", r"\s+") and not self.flags

    def find_spans(self, text: str) -> Iterable[tuple[int, int]]:
        spans = [match.span(max(self.group, 0)) for match in self._compiled.find_matches(text)]
        if self.group < 0:
            spans = zip([0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)], strict=True)
        return [(start, end) for start, end in spans if start < end]


class NgramTokenizer(Tokenizer, frozen=True, tag="ngram"):
    edges_only: ClassVar[bool] = False

    min_gram: Positive = 1
    max_gram: Positive = 2
    token_chars: str | tuple[str, ...] = ()
    custom_token_chars: str = ""

    def __post_init__(self) -> None:
        check_gram_range(self.min_gram, self.max_gram)
        _ = self._run_pattern

    @cached_property
    def _run_pattern(self) -> regex.Pattern[str]:
        names = [name.strip().lower() for name in to_strings(self.token_chars)]
        if unknown := [name for name in names if name not in _TOKEN_CHARACTERS]:
            raise InvalidRequest(
                f"[token_chars] has [{unknown[0]}], which is not one of {', '.join(_TOKEN_CHARACTERS)}"
            )
        if "custom" in names and not self.custom_token_chars:
            raise InvalidRequest("[token_chars] has [custom], so [custom_token_chars] is required")
        custom = "".join([f"\\U{ord(character):08x}" for character in self.custom_token_chars])
        members = "".join([_TOKEN_CHARACTERS[name] or custom for name in names])
        return regex.compile(f"[{members}]+" if names else ".+", regex.VERSION1 | regex.DOTALL)

    @property
    def splits_at_spaces(self) -> bool:
        return not self._run_pattern.match(" ")

    def tokenize_text(self, text: str, stream: TokenStream) -> None:
        for run in self.find_spans(text):
            spans = find_gram_spans(*run, self.min_gram, self.max_gram, self.edges_only, stream)
            stream.tokens += [(text[start:end], 1, start, end, 1, GRAM) for start, end in spans]

    def find_spans(self, text: str) -> list[tuple[int, int]]:
        """Return the runs of token characters."""
        return [run.span() for run in self._run_pattern.finditer(text, concurrent=False)]

    def get_span_filters(self) -> tuple[TokenFilter, ...]:
        return (_RunSplitter(self),)


class _RunSplitter(TokenFilter, frozen=True):
    """Replaces a stream's one token by its n-grams."""

    tokenizer: NgramTokenizer

    def classify_terms(self, terms: Terms) -> Hashable:
        return self.tokenizer._run_pattern.fullmatch(terms[0], concurrent=False) and ()

    def filter_stream(self, stream: TokenStream) -> None:
        self.tokenizer.tokenize_text(stream.tokens.pop()[0], stream)


class EdgeNgramTokenizer(NgramTokenizer, frozen=True, tag="edge_ngram"):
    edges_only: ClassVar[bool] = True

    side: Literal["front"] = "front"


def check_gram_range(min_gram: int, max_gram: int) -> None:
    if min_gram > max_gram:
        raise InvalidRequest(f"[min_gram] is {min_gram}, which is above [max_gram] {max_gram}")


def find_gram_spans(
    start: int, end: int, min_gram: int, max_gram: int, edges_only: bool, stream: TokenStream
) -> list[tuple[int, int]]:
    """Return the n-grams of a run by start and then by length, if `stream` has the capacity for them."""
    max_length = min(max_gram, end - start)
    size_count = max(max_length - min_gram + 1, 0)
    count = size_count if edges_only else size_count * (2 * (end - start + 1) - min_gram - max_length) // 2
    stream.check_size(len(stream.tokens) + count, max_length // 2)
    if edges_only:
        return [(start, start + length) for length in range(min_gram, max_length + 1)]
    return [
        (gram_start, gram_end)
        for gram_start in range(start, end)
        for gram_end in range(gram_start + min_gram, min(gram_start + max_gram, end) + 1)
    ]
