"""The token filters that split a token at delimiters, case changes and digits, and join its parts."""

from collections.abc import Hashable, Iterator
from functools import cache, cached_property, reduce
from operator import add
from typing import ClassVar, Literal, NamedTuple
from unicodedata import category

from ...common import InvalidRequest
from .char_filters import parse_mapping_rules
from .stream import KEYWORD, ExpandingFilter, StreamToken, Terms, TokenStream, to_strings

_LOWER, _UPPER, _DIGIT, _DELIMITER = 1, 2, 4, 8
_ALPHA = _LOWER | _UPPER
_TYPES_BY_NAME = {
    "LOWER": _LOWER,
    "UPPER": _UPPER,
    "ALPHA": _ALPHA,
    "DIGIT": _DIGIT,
    "ALPHANUM": _ALPHA | _DIGIT,
    "SUBWORD_DELIM": _DELIMITER,
}
_TYPES_BY_CATEGORY = (
    {"Lu": _UPPER, "Ll": _LOWER}
    | dict.fromkeys(("Lt", "Lm", "Lo", "Mn", "Me", "Mc"), _ALPHA)
    | dict.fromkeys(("Nd", "Nl", "No"), _DIGIT)
)
# Without a `type_table`, Lucene classifies these Latin-1 characters by other properties.
_LATIN_1_TYPES = dict.fromkeys("ªº", _LOWER) | dict.fromkeys("²³¹¼½¾", _DELIMITER)


class _Part(NamedTuple):
    start: int
    end: int
    type: int


class _Piece(NamedTuple):
    """An output for one token. It leads from node `first_node` of the token's graph to `last_node`."""

    kind: Literal["part", "concatenation", "run_end"]  # a run is a sequence of parts of one type
    parts: list[_Part]
    first_node: int
    last_node: int

    def get_text(self, term: str) -> str:
        return reduce(add, [term[start:end] for start, end, _ in self.parts])  # `join` could not be traced


class _WordDelimiter(ExpandingFilter, frozen=True):
    generate_word_parts: bool = True
    generate_number_parts: bool = True
    catenate_words: bool = False
    catenate_numbers: bool = False
    catenate_all: bool = False
    split_on_case_change: bool = True
    split_on_numerics: bool = True
    preserve_original: bool = False
    stem_english_possessive: bool = True
    protected_words: str | tuple[str, ...] = ()
    type_table: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _ = self._custom_types

    @cached_property
    def _custom_types(self) -> dict[str, int]:
        rules = parse_mapping_rules(self.type_table, "type_table")
        for character, name in rules.items():
            if len(character) != 1 or name not in _TYPES_BY_NAME:
                raise InvalidRequest(
                    f"[type_table] has [{character} => {name}]; map one character to one of {', '.join(_TYPES_BY_NAME)}"
                )
        return {character: _TYPES_BY_NAME[name] for character, name in rules.items()} or _LATIN_1_TYPES

    @cached_property
    def _protected_words(self) -> frozenset[str]:
        return frozenset(to_strings(self.protected_words))

    @cached_property
    def _ascii_types(self) -> bytes:
        return bytes(
            [self._custom_types.get(character) or _get_character_type(character) for character in map(chr, range(256))]
        )

    def classify_terms(self, terms: Terms) -> Hashable:
        """The types of the characters decide, except in a possessive or a protected word."""
        text = "".join(terms)
        if not text.isascii() or "'" in text or not self._protected_words.isdisjoint(terms):
            return None
        types = text.encode().translate(self._ascii_types)
        return types if len(terms) == 1 else (types, *map(len, terms))

    def _split_term(self, term: str) -> tuple[list[_Part], bool] | None:
        """Return the parts and whether one word is all there is between delimiters, or None if `term` stays whole."""
        is_plain = not self.type_table and term.isascii() and term.isalpha() and term[1:].islower()
        if is_plain or (term.isdecimal() and not self.type_table) or term in self._protected_words:
            return None
        custom_types = self._custom_types
        types = [custom_types.get(character) or _get_character_type(character) for character in term] + [_DELIMITER]
        parts, start, ends_with_possessive = [], 0, False
        while start < len(term):
            if types[start] == _DELIMITER:
                start += 1
                continue
            end = start + 1
            while not self._is_break(types[end - 1], types[end]):
                end += 1
            parts.append(_Part(start, end, _ALPHA if types[start] in (_LOWER, _UPPER) else types[start]))
            ends_with_possessive = (
                self.stem_english_possessive
                and term[end : end + 2] in ("'s", "'S")
                and bool(types[end - 1] & _ALPHA)
                and types[end + 2] == _DELIMITER
            )
            start = end + 2 * ends_with_possessive
        return None if parts and parts[0][:2] == (0, len(term)) else (parts, len(parts) == 1)

    def _is_break(self, previous: int, current: int) -> bool:
        if previous & current or current == _DELIMITER:
            return current == _DELIMITER
        if previous & _ALPHA and current & _ALPHA:
            return self.split_on_case_change and not previous & _UPPER
        return self.split_on_numerics

    def _iter_pieces(self, parts: list[_Part]) -> Iterator[_Piece]:
        """Yield the generated parts and the concatenations, each once it is complete."""
        generated = _ALPHA * self.generate_word_parts | _DIGIT * self.generate_number_parts
        concatenated = _ALPHA * self.catenate_words | _DIGIT * self.catenate_numbers
        run: list[_Part] = []
        node = run_node = last_run_length = 0
        for part in (*parts, None):
            if run and (part is None or not part.type & run[0].type):
                node, last_run_length = max(node, run_node + 1), len(run)
                if len(run) > 1 or not run[0].type & generated:
                    yield _Piece("concatenation", run, run_node, node)
                if part is not None:
                    yield _Piece("run_end", run, node, node)
                run = []
            if part is not None and part.type & concatenated:
                run_node = run_node if run else node
                run.append(part)
            if part is not None and part.type & generated:
                yield _Piece("part", [part], node, node + 1)
                node += 1
        if self.catenate_all and len(parts) > last_run_length:
            yield _Piece("concatenation", parts, 0, max(node, 1))


class WordDelimiterGraphFilter(_WordDelimiter, frozen=True, tag="word_delimiter_graph"):
    leaves_gaps: ClassVar[bool] = True

    adjust_offsets: bool = True
    ignore_keywords: bool = False

    def filter_stream(self, stream: TokenStream) -> None:
        tokens: list[StreamToken] = []
        gap = min_offset = 0
        for token in stream.tokens:
            term, increment, start, end, _, flags = token
            if self.ignore_keywords and flags & KEYWORD:
                tokens.append(token)
                continue
            gap += increment
            if (split := self._split_term(term)) is None or (self.preserve_original and not split[0]):
                tokens.append((term, gap, *token[2:]))
                gap = 0
                continue
            node, adjusts_offsets = 0, self.adjust_offsets and end - start == len(term)
            for piece in self._build_graph(term, *split):
                offsets = (
                    (start + piece.parts[0].start, start + piece.parts[-1].end) if adjusts_offsets else (start, end)
                )
                min_offset, end_offset = max(offsets[0], min_offset), max(offsets[1], min_offset)
                increment, length = gap + piece.first_node - node, piece.last_node - piece.first_node
                tokens.append((piece.get_text(term), max(increment, 0), min_offset, end_offset, length, flags))
                gap, node = 0, piece.first_node
        stream.tokens = tokens
        stream.is_local &= not gap

    def _build_graph(self, term: str, parts: list[_Part], is_single_word: bool) -> list[_Piece]:
        pieces = [_Piece("part", parts, 0, 1)] if is_single_word else self._iter_pieces(parts)
        pieces = sorted(
            (piece for piece in pieces if piece.kind != "run_end"),
            key=lambda piece: (piece.parts[0].start, -piece.parts[-1].end),
        )
        last_node = max([piece.last_node for piece in pieces], default=1)
        return [_Piece("part", [_Part(0, len(term), 0)], 0, last_node)] * self.preserve_original + pieces


class WordDelimiterFilter(_WordDelimiter, frozen=True, tag="word_delimiter"):
    """Lucene's older filter, whose tokens all have position length 1."""

    def filter_stream(self, stream: TokenStream) -> None:
        tokens: list[StreamToken] = []
        gap = 0
        for token in stream.tokens:
            gap += token[1]
            split = self._split_term(token[0])
            if split is None or self.preserve_original:
                tokens.append((token[0], gap, *token[2:]))
                gap = 0
            if split is None:
                continue
            if not split[0]:
                # Only at the start of the text does a token of delimiters leave its position empty.
                gap -= token[1] == 1 and bool(tokens) and not self.preserve_original
                stream.is_local &= self.preserve_original or bool(tokens)
            elif outputs := self._split_token(token, *split, gap):
                if not tokens and not outputs[0][1]:
                    outputs[0], stream.is_local = (outputs[0][0], 1, *outputs[0][2:]), False
                tokens += outputs
                gap = 0
        stream.tokens = tokens
        stream.is_local &= not gap

    def _split_token(self, token: StreamToken, parts: list[_Part], is_single_word: bool, gap: int) -> list[StreamToken]:
        term, _, start, end, _, flags = token
        outputs: list[StreamToken] = []
        has_run_output, follows_original = False, self.preserve_original
        for piece in [_Piece("part", parts, 0, 1)] if is_single_word else self._iter_pieces(parts):
            if piece.kind == "run_end":
                has_run_output = False
                continue
            is_stacked = piece.kind == "concatenation" if has_run_output else follows_original
            offsets = start + piece.parts[0].start, start + piece.parts[-1].end
            if end - start != len(term):  # an earlier stage changed the text
                offsets = offsets[0] if is_single_word and offsets[0] <= end else start, end
            outputs.append((piece.get_text(term), 0 if is_stacked else max(gap, 1), *offsets, 1, flags & ~KEYWORD))
            has_run_output, follows_original, gap = True, False, 0
        return sorted(outputs, key=lambda output: (output[2], -output[1]))


@cache
def _get_character_type(character: str) -> int:
    """Java sees a supplementary character as two surrogates, which continue words and numbers alike."""
    return _ALPHA | _DIGIT if character > "\uffff" else _TYPES_BY_CATEGORY.get(category(character), _DELIMITER)
