"""Ports of Lucene's analyzers that produce identical tokens."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from unicodedata import normalize

from .analyzer import ChunkTokens, Stage, assign_positions, build_analyzer
from .porter import stem_porter
from .word_breaks import MAX_TOKEN_LENGTH, find_utf16_end, is_cjk, iter_word_spans

Span = tuple[str, int, int]

ENGLISH_STOP_WORDS = frozenset(
    {"a", "an", "and", "are", "as", "at", "be", "but", "by", "for", "if", "in", "into", "is", "it", "no", "not"}
    | {"of", "on", "or", "such", "that", "the", "their", "then", "there", "these", "they", "this", "to", "was"}
    | {"will", "with"}
)
_CJK_STOP_WORDS = (ENGLISH_STOP_WORDS - {"an"}) | {"s", "t", "www"}
_POSSESSIVES = ("'s", "’s", "＇s")

_WIDTH_FOLDING_TABLE = {code: normalize("NFKC", chr(code)) for code in (*range(0xFF01, 0xFF5F), *range(0xFF65, 0xFFA0))}
_VOICED_KANA = re.compile("[ァ-ヽｦ-ﾝ][ﾞﾟ]|.", re.DOTALL)
# Equivalent to the UAX #29 word breaks for ASCII without underscores, and several times faster.
_ASCII_WORD = re.compile(
    r"[a-z0-9]++(?:(?:(?<=[a-z])[:.'](?=[a-z])|(?<=[0-9])[,;.'](?=[0-9]))[a-z0-9]++)*+", re.IGNORECASE | re.ASCII
)
# Java does not count the no-break spaces or U+0085 as whitespace.
_LETTERS = re.compile(r"[^\W\d_]{1,255}")
_NOT_WHITESPACE = re.compile(r"[\S\x85\xa0\u2007\u202f]+")


def find_standard_spans(text: str, max_length: int = MAX_TOKEN_LENGTH) -> Iterable[tuple[int, int]]:
    if text.isascii() and "_" not in text and len(text) <= max_length:
        return [(0, len(text))] if text.isalnum() else map(re.Match.span, _ASCII_WORD.finditer(text))
    if " " not in text:
        return iter_word_spans(text, max_length)
    return chain.from_iterable(_iter_span_groups(text, max_length))


def _iter_span_groups(text: str, max_length: int) -> Iterator[Iterable[tuple[int, int]]]:
    """Only the chunks that `_ASCII_WORD` cannot split go through the full rules."""
    offset = 0
    for chunk in re.finditer(rf" (?:[\0-\x1f!-^`-\x7f]{{0,{max_length}}}+)[^ ]++", f" {text}"):
        start = chunk.start()
        yield map(re.Match.span, _ASCII_WORD.finditer(text, offset, start))
        yield [(start + first, start + last) for first, last in iter_word_spans(chunk[0][1:], max_length)]
        offset = chunk.end() - 1
    yield map(re.Match.span, _ASCII_WORD.finditer(text, offset))


def lowercase_text(text: str) -> str:
    """Java lower-cases one code point at a time. Python differs for these two letters."""
    return text.lower() if text.isascii() else text.replace("İ", "i").replace("Σ", "σ").lower()


def _tokenize_lowercase(chunk: str) -> ChunkTokens:
    """The standard tokenizer and the lowercase filter in one pass. Lower-casing moves no offset."""
    lowercase = lowercase_text(chunk)
    tokens = [
        (lowercase[start:end], position, start, end, False)
        for position, (start, end) in enumerate(find_standard_spans(chunk))
    ]
    return tuple(tokens), len(tokens)


def _strip_possessives(chunk_tokens: ChunkTokens) -> ChunkTokens:
    tokens = [(token[0][:-2], *token[1:]) if token[0].endswith(_POSSESSIVES) else token for token in chunk_tokens[0]]
    return tuple(tokens), chunk_tokens[1]


def _remove_stop_words(stop_words: frozenset[str], chunk_tokens: ChunkTokens) -> ChunkTokens:
    """A removed word leaves a gap in the positions."""
    return tuple([token for token in chunk_tokens[0] if token[0] not in stop_words]), chunk_tokens[1]


def _build_cjk_bigrams(chunk_tokens: ChunkTokens) -> ChunkTokens:
    """Fold character widths, replace each run of adjacent CJK characters by its bigrams, and reassign positions."""
    spans: list[Span] = []
    run: list[Span] = []
    for word, _, start, end, _ in chunk_tokens[0]:
        is_cjk_word = is_cjk(word)
        if run and not (is_cjk_word and run[-1][2] == start):
            spans += _build_bigrams(run)
            run = []
        characters = _fold_width(word, start)
        if is_cjk_word:
            run += characters
        else:
            spans.append(("".join(character for character, _, _ in characters), start, end))
    return assign_positions(spans + _build_bigrams(run))


def _fold_width(word: str, offset: int) -> Iterator[Span]:
    """Yield each character in its normal width. A half-width kana and its voicing mark are composed if possible."""
    for match in _VOICED_KANA.finditer(word):
        start, end = offset + match.start(), offset + match.end()
        folded = match[0].translate(_WIDTH_FOLDING_TABLE)
        if len(folded) == 2 and len(composed := normalize("NFC", folded)) == 1:
            yield composed, start, end
        else:
            yield from zip(folded, range(start, end), range(start + 1, end + 1), strict=True)


def _build_bigrams(characters: list[Span]) -> list[Span]:
    return [(first + second, start, end) for (first, start, _), (second, _, end) in pairwise(characters)] or characters


def find_whitespace_spans(text: str, max_length: int = MAX_TOKEN_LENGTH) -> list[tuple[int, int]]:
    spans = []
    for span in map(re.Match.span, _NOT_WHITESPACE.finditer(text)):
        start, run_end = span
        if run_end - start <= max_length // 2:
            spans.append(span)
            continue
        while start < run_end:
            # This tokenizer keeps the character that reaches or crosses the limit.
            end = min(find_utf16_end(text, start, max_length - 1) + 1, run_end)
            spans.append((start, end))
            start = end
    return spans


def _tokenize_whitespace(chunk: str) -> ChunkTokens:
    return assign_positions([(chunk[start:end], start, end) for start, end in find_whitespace_spans(chunk)])


def _tokenize_letters(chunk: str) -> ChunkTokens:
    spans = map(re.Match.span, _LETTERS.finditer(chunk))
    return assign_positions([(lowercase_text(chunk[start:end]), start, end) for start, end in spans])


def _tokenize_keyword(text: str) -> ChunkTokens:
    return assign_positions([(text, 0, len(text))])


_STANDARD_TOKENIZER = Stage(_tokenize_lowercase, splits_at_spaces=True)

STANDARD = build_analyzer((), _STANDARD_TOKENIZER, (), None)
SIMPLE = build_analyzer((), Stage(_tokenize_letters, splits_at_spaces=True), (), None)
ENGLISH = build_analyzer(
    (),
    _STANDARD_TOKENIZER,
    (
        Stage(_strip_possessives, splits_at_spaces=True),
        Stage(_remove_stop_words, (ENGLISH_STOP_WORDS,), splits_at_spaces=True),
    ),
    stem_porter,
)
CJK = build_analyzer(
    (),
    _STANDARD_TOKENIZER,
    (
        Stage(_build_cjk_bigrams, splits_at_spaces=True),
        Stage(_remove_stop_words, (_CJK_STOP_WORDS,), splits_at_spaces=True),
    ),
    None,
)
WHITESPACE = build_analyzer((), Stage(_tokenize_whitespace, splits_at_spaces=True), (), None)
KEYWORD = build_analyzer((), Stage(_tokenize_keyword), (), None)
