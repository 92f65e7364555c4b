"""The token filters that emit n-grams of characters, and shingles: n-grams of tokens."""

from collections.abc import Hashable
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from ...common import InvalidRequest
from .stream import GRAM, SHINGLE, ExpandingFilter, StreamToken, Terms, TokenStream
from .tokenizers import Positive, check_gram_range, find_gram_spans

ShingleSize = Annotated[int, Meta(ge=2, le=64)]
ShortText = Annotated[str, Meta(max_length=64)]

_FILLER = 16  # a token flag within the shingle filter


class NgramFilter(ExpandingFilter, frozen=True, tag="ngram"):
    """The n-grams of a token share its position and its offsets."""

    edges_only: ClassVar[bool] = False

    min_gram: Positive = 1
    max_gram: Positive = 2
    preserve_original: bool = False
    token_chars: str | tuple[str, ...] = ()  # the tokenizer's parameter: on a filter, Elasticsearch ignores it too

    def __post_init__(self) -> None:
        check_gram_range(self.min_gram, self.max_gram)

    def classify_terms(self, terms: Terms) -> Hashable:
        return tuple(map(len, terms))

    def filter_stream(self, stream: TokenStream) -> None:
        input_tokens, stream.tokens, increment = stream.tokens, [], 0
        for text, input_increment, start, end, length, flags in input_tokens:
            increment += input_increment
            grams = self._split_term(text, stream)
            if self.preserve_original and not self.min_gram <= len(text) <= self.max_gram:
                grams.append(text)
            if grams:
                stream.tokens.append((grams[0], increment, start, end, length, flags | GRAM))
                stream.tokens += [(gram, 0, start, end, length, flags | GRAM) for gram in grams[1:]]
                increment = 0
        stream.hidden_gap = stream.trailing_gap  # at the end of a stream, Lucene's filter reports only its own gap
        stream.trailing_gap += increment

    def _split_term(self, term: str, stream: TokenStream) -> list[str]:
        spans = find_gram_spans(0, len(term), self.min_gram, self.max_gram, self.edges_only, stream)
        return [term[start:end] for start, end in spans]


class EdgeNgramFilter(NgramFilter, frozen=True, tag="edge_ngram"):
    edges_only: ClassVar[bool] = True

    side: Literal["front", "back"] = "front"

    def _split_term(self, term: str, stream: TokenStream) -> list[str]:
        grams = super()._split_term(term, stream)
        return grams if self.side == "front" else [term[-len(gram) :] for gram in grams]


class ShingleFilter(ExpandingFilter, frozen=True, tag="shingle"):
    splits_at_spaces: ClassVar[bool] = False

    min_shingle_size: ShingleSize = 2
    max_shingle_size: ShingleSize = 2
    output_unigrams: bool = True
    output_unigrams_if_no_shingles: bool = False
    token_separator: ShortText = " "
    filler_token: ShortText = "_"

    def __post_init__(self) -> None:
        if self.min_shingle_size > self.max_shingle_size:
            raise InvalidRequest(
                f"[min_shingle_size] is {self.min_shingle_size}, which is above "
                f"[max_shingle_size] {self.max_shingle_size}"
            )

    @cached_property
    def sizes(self) -> list[int]:
        return [1] * self.output_unigrams + [*range(self.min_shingle_size, self.max_shingle_size + 1)]

    def filter_stream(self, stream: TokenStream) -> None:
        """Stacked tokens count as consecutive, as in Lucene."""
        window, sizes = self._insert_fillers(stream), self.sizes
        if self.output_unigrams_if_no_shingles and len(window) < self.min_shingle_size:
            sizes = [1]
        texts, tokens = [token[0] for token in window], []
        average_length = sum(map(len, texts)) // (len(texts) or 1) + len(self.token_separator)
        stream.check_size(len(window) * len(sizes), average_length * sizes[-1] // 2)
        length_offset = 0 if self.output_unigrams else self.min_shingle_size - 1
        for index, (text, _, start, end, _, flags) in enumerate(window):
            increment = 1
            for size in sizes:
                if index + size > len(window):
                    break
                if flags & _FILLER and all(token[5] & _FILLER for token in window[index : index + size]):
                    continue
                if size == 1:
                    tokens.append((text, increment, start, end, 1, flags))
                else:
                    shingle, last_end = (
                        self.token_separator.join(texts[index : index + size]),
                        window[index + size - 1][3],
                    )
                    tokens.append(
                        (shingle, increment, start, last_end, size - length_offset, flags & ~_FILLER | SHINGLE)
                    )
                increment = 0
        stream.tokens = tokens

    def _insert_fillers(self, stream: TokenStream) -> list[StreamToken]:
        """Represent each empty position by a token, up to the number that one shingle can contain."""
        window, max_fillers = [], self.max_shingle_size - 1
        for token in stream.tokens:
            if token[1] > 1:
                window += [(self.filler_token, 1, token[2], token[2], 1, token[5] | _FILLER)] * min(
                    token[1] - 1, max_fillers
                )
            window.append(token)
        last_filler = self.filler_token, 1, stream.end_offset, stream.end_offset, 1, _FILLER
        return window + [last_filler] * min(stream.trailing_gap - stream.hidden_gap, max_fillers)
