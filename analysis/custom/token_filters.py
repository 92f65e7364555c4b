"""The token filters that change, mark, repeat or remove single tokens."""

from collections.abc import Callable, Hashable
from functools import cache, cached_property
from heapq import merge
from importlib.resources import files
from operator import itemgetter
from typing import Annotated, ClassVar

import orjson
from msgspec import Meta

from ...common import InvalidRequest
from ..lucene import lowercase_text
from .patterns import JavaPattern, compile_java_pattern
from .stream import (
    KEYWORD,
    UNAFFECTED,
    ExpandingFilter,
    StreamToken,
    TermFilter,
    TermMapping,
    Terms,
    TokenFilter,
    TokenStream,
    apply_replacements,
    check_growth,
    classify_by_predicate,
    to_strings,
)

# Java does not count the no-break spaces or U+0085 as whitespace.
_WHITESPACE = "".join(set(filter(str.isspace, map(chr, range(0x3001)))) - set("\x85\xa0\u2007\u202f"))


class LowercaseFilter(TermFilter, frozen=True, tag="lowercase"):
    filter_term = staticmethod(lowercase_text)  # pyright: ignore[reportAssignmentType]


class AsciiFoldingFilter(TermFilter, frozen=True, tag="asciifolding"):
    preserve_original: bool = False

    def filter_term(self, term: str) -> str:
        return fold_to_ascii(term)

    def get_term_mapping(self) -> TermMapping | None:
        return None if self.preserve_original else super().get_term_mapping()

    def classify_terms(self, terms: Terms) -> Hashable:
        return UNAFFECTED if all(map(str.isascii, terms)) else None

    def filter_stream(self, stream: TokenStream) -> None:
        tokens = []
        for token in stream.tokens:
            if token[0].isascii() or (folded := fold_to_ascii(token[0])) == token[0]:
                tokens.append(token)
            else:
                tokens.append((folded, *token[1:]))
                if self.preserve_original:
                    tokens.append((token[0], 0, *token[2:]))
        stream.tokens = tokens

    def get_rule_filter(self) -> TokenFilter:
        return AsciiFoldingFilter()


class TrimFilter(TermFilter, frozen=True, tag="trim"):
    def filter_term(self, term: str) -> str:
        return term.strip(_WHITESPACE)


class ReverseFilter(TermFilter, frozen=True, tag="reverse"):
    def filter_term(self, term: str) -> str:
        return term[::-1]


class TruncateFilter(TokenFilter, frozen=True, tag="truncate"):
    length: Annotated[int, Meta(ge=1)] = 10

    def classify_terms(self, terms: Terms) -> Hashable:
        return ()

    def filter_stream(self, stream: TokenStream) -> None:
        stream.tokens = [
            token if token[5] & KEYWORD else (token[0][: self.length], *token[1:]) for token in stream.tokens
        ]


class LengthFilter(TokenFilter, frozen=True, tag="length"):
    leaves_gaps: ClassVar[bool] = True

    min: Annotated[int, Meta(ge=0)] = 0
    max: int = 2**31 - 1

    def __post_init__(self) -> None:
        if self.min > self.max:
            raise InvalidRequest(f"[min] is {self.min}, which is above [max] {self.max}")

    def classify_terms(self, terms: Terms) -> Hashable:
        return classify_by_predicate(self._is_out_of_range, terms)

    def filter_stream(self, stream: TokenStream) -> None:
        stream.remove_tokens(self._is_out_of_range)

    def _is_out_of_range(self, term: str) -> bool:
        length = len(term) if term.isascii() else len(term.encode("utf-16-le", "surrogatepass")) // 2
        return not self.min <= length <= self.max


class PatternReplaceFilter(TokenFilter, frozen=True, tag="pattern_replace"):
    pattern: str
    replacement: str = ""
    flags: str = ""
    all: bool = True

    def __post_init__(self) -> None:
        _ = self._compiled

    @cached_property
    def _compiled(self) -> tuple[JavaPattern, tuple[str | int, ...]]:
        pattern = compile_java_pattern(self.pattern, self.flags)
        return pattern, pattern.parse_replacement(self.replacement)

    def classify_terms(self, terms: Terms) -> Hashable:
        return None if any(map(self._compiled[0].has_match, terms)) else UNAFFECTED

    def filter_stream(self, stream: TokenStream) -> None:
        (pattern, parts), growth = self._compiled, 0
        for index, token in enumerate(stream.tokens):
            if replacements := pattern.find_replacements(token[0], parts):
                text = apply_replacements(token[0], replacements if self.all else replacements[:1], stream.text_length)
                stream.tokens[index] = text, *token[1:]
                check_growth(growth := growth + len(text) - len(token[0]), stream.text_length + index)


class PatternCaptureFilter(TokenFilter, frozen=True, tag="pattern_capture"):
    patterns: str | tuple[str, ...]
    preserve_original: bool = True

    def __post_init__(self) -> None:
        _ = self._compiled

    @cached_property
    def _compiled(self) -> list[JavaPattern]:
        return list(map(compile_java_pattern, (self.patterns,) if isinstance(self.patterns, str) else self.patterns))

    def classify_terms(self, terms: Terms) -> Hashable:
        for pattern in self._compiled:
            if any(map(pattern.has_match, terms)):
                return None
        return UNAFFECTED

    def filter_stream(self, stream: TokenStream) -> None:
        tokens: list[StreamToken] = []
        for token in stream.tokens:
            text = token[0]
            spans_by_pattern = [
                [span for match in matches for span in match.regs[1:] if span[0] < span[1]]
                for pattern in self._compiled
                if (matches := pattern.find_matches(text))
            ]
            if not any(spans_by_pattern):
                tokens.append(token)
                continue
            spans = list(merge(*spans_by_pattern, key=itemgetter(0)))
            if self.preserve_original:
                spans = [(0, len(text)), *(span for span in spans if span != (0, len(text)))]
            stream.check_size(len(tokens) + len(spans), sum([end - start for start, end in spans]) // len(spans))
            tokens += [
                (text[start:end], 0 if index else token[1], *token[2:]) for index, (start, end) in enumerate(spans)
            ]
        stream.tokens = tokens


class KeywordMarkerFilter(TokenFilter, frozen=True, tag="keyword_marker"):
    keywords: str | tuple[str, ...] | None = None
    keywords_pattern: str | None = None
    ignore_case: bool = False

    def __post_init__(self) -> None:
        if (self.keywords is None) == (self.keywords_pattern is None):
            raise InvalidRequest("exactly one of [keywords] and [keywords_pattern] is required")
        _ = self._is_keyword

    @cached_property
    def _is_keyword(self) -> Callable[[str], bool]:
        if self.keywords_pattern is not None:
            return compile_java_pattern(self.keywords_pattern).is_full_match
        normalize = lowercase_text if self.ignore_case else str
        keywords = frozenset(map(normalize, to_strings(self.keywords or ())))
        return lambda term: normalize(term) in keywords

    def classify_terms(self, terms: Terms) -> Hashable:
        return classify_by_predicate(self._is_keyword, terms)

    def filter_stream(self, stream: TokenStream) -> None:
        stream.tokens = [
            (*token[:5], token[5] | KEYWORD) if self._is_keyword(token[0]) else token for token in stream.tokens
        ]


class KeywordRepeatFilter(ExpandingFilter, frozen=True, tag="keyword_repeat"):
    def classify_terms(self, terms: Terms) -> Hashable:
        return ()

    def filter_stream(self, stream: TokenStream) -> None:
        tokens = []
        for text, increment, start, end, length, flags in stream.tokens:
            tokens += (
                (text, increment, start, end, length, flags | KEYWORD),
                (text, 0, start, end, length, flags & ~KEYWORD),
            )
        stream.tokens = tokens


class UniqueFilter(TokenFilter, frozen=True, tag="unique"):
    only_on_same_position: bool = False

    @property
    def splits_at_spaces(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.only_on_same_position

    def classify_terms(self, terms: Terms) -> Hashable:
        return _number_terms(terms)

    def filter_stream(self, stream: TokenStream) -> None:
        _remove_duplicates(stream, self.only_on_same_position)


class RemoveDuplicatesFilter(TokenFilter, frozen=True, tag="remove_duplicates"):
    def classify_terms(self, terms: Terms) -> Hashable:
        return _number_terms(terms)

    def filter_stream(self, stream: TokenStream) -> None:
        _remove_duplicates(stream, only_on_same_position=True)


def _number_terms(terms: Terms) -> Hashable:
    """Return equal numbers for equal terms."""
    if len(set(terms)) == len(terms):
        return UNAFFECTED
    numbers: dict[str, int] = {}
    return tuple([numbers.setdefault(term, len(numbers)) for term in terms])


def _remove_duplicates(stream: TokenStream, only_on_same_position: bool) -> None:
    """As in Lucene, a duplicate is removed together with its position increment."""
    if len(stream.tokens) < 2:
        return
    tokens, seen = [], set()
    for token in stream.tokens:
        if only_on_same_position and token[1]:
            seen.clear()
        if token[0] not in seen:
            seen.add(token[0])
            tokens.append(token)
    stream.tokens = tokens


def fold_to_ascii(text: str) -> str:
    return text if text.isascii() else text.translate(_load_folding_table())


@cache
def _load_folding_table() -> dict[int, str]:
    """The file lists, for each ASCII form, the characters that Lucene's `ASCIIFoldingFilter` folds to it."""
    characters_by_form = orjson.loads((files(__package__) / "ascii_folding.json").read_bytes())
    return {ord(character): form for form, characters in characters_by_form.items() for character in characters}
