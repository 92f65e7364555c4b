"""The `product` analyzers: one chain for each language, and the alternative spellings of a query."""

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import groupby, pairwise
from string import digits
from typing import override

from .analyzer import Analyzer, ChunkTokens, QueryTokens, Stage, Token
from .decompounding import DECOMPOUNDED_LANGUAGES, add_subwords
from .english_words import load_english_words
from .folding import fold_text
from .lucene import ENGLISH_STOP_WORDS
from .numbers import FRACTION, normalize_separators
from .product_tokenizer import tokenize_product
from .stemming import IRREGULAR_PLURALS, MODIFIER_MARK, stem_word

_CODE_DIGITS = re.compile(r"[-_./]?\d")
_FRACTION = re.compile(FRACTION)
_MIN_JOINED_DIGITS = 7  # fewer digits are sizes, such as the 2 4 of a 2 x 4
_MIN_JOINED_LETTERS = 3
_MIN_SPLIT_PART_LENGTH = 3
_MAX_SPLIT_WORD_LENGTH = 24


class ProductAnalyzer(Analyzer):
    """Indexes every word. Only a query distinguishes stop words, and only English has any."""

    def __init__(self, language: str) -> None:
        stage = partial(Stage, splits_at_spaces=True)
        super().__init__(
            (stage(fold_text), stage(normalize_separators, (language != "en",))),
            stage(tokenize_product),
            (stage(add_subwords, (language,)),) if language in DECOMPOUNDED_LANGUAGES else (),
            partial(stem_word, language),
        )
        self._language = language
        self.stop_words = ENGLISH_STOP_WORDS if language == "en" else frozenset[str]()

    @override
    def __reduce__(self) -> tuple[Callable[..., Analyzer], tuple[object, ...]]:
        return get_product_analyzer, (self._language,)

    @override
    def analyze_chunk(self, chunk: str) -> ChunkTokens:
        # Fast path: for most chunks, all that the character filters do is lower-casing.
        if chunk.isascii() and "," not in chunk[:-1] and self._language == "en":
            return tokenize_product(chunk.lower())
        return super().analyze_chunk(chunk)

    @override
    def tokenize_query(self, text: str) -> QueryTokens:
        tokens, stop_words = [], []
        for token in self.tokenize_stemmed(text):
            # The typed spelling decides, since thé is not "the". The "a" of A4 is part of a code.
            is_stop_word = text[token.start : token.end].lower() in self.stop_words
            (stop_words if is_stop_word and not _CODE_DIGITS.match(text, token.end) else tokens).append(token)
        modifiers = [
            Token(_toggle_modifier_mark(token.text), token.position, token.start, token.end, compound=True)
            for token in (tokens if self._language in DECOMPOUNDED_LANGUAGES else ())
            if token.text[0].isalpha() and token.text.isascii()
        ]
        return QueryTokens(tokens, stop_words, modifiers) if tokens else QueryTokens(stop_words, [], [])

    @override
    def find_joined_terms(self, text: str) -> dict[str, tuple[str, ...]]:
        words = [token for token in self.tokenize_unstemmed(text) if not token.compound]
        joins: list[tuple[tuple[Token, ...], str]] = [
            (pair, word) for pair in pairwise(words) if (word := self._join_pair(*pair))
        ]
        for is_number, group in groupby(words, lambda token: token.text.replace(".", "").isdecimal()):
            numbers = tuple(group)
            code = "".join([token.text for token in numbers]).replace(".", "")
            if is_number and len(numbers) > 1 and len(code) >= _MIN_JOINED_DIGITS:
                joins.append((numbers, code))
        joined_terms: dict[str, tuple[str, ...]] = {}
        for tokens, word in joins:
            terms, joined_term = [self.stem(token.text) for token in tokens], self.stem(word)
            # Joining an s, as in "shirt s", only gives the stem of the first word again.
            for term in terms if joined_term not in terms else ():
                if joined_term not in (alternatives := joined_terms.get(term, ())):
                    joined_terms[term] = *alternatives, joined_term
        return joined_terms

    def _join_pair(self, left: Token, right: Token) -> str | None:
        word = left.text + right.text
        if word.isalpha():
            # This also excludes scripts without word spacing, whose tokens are single characters.
            return word if len(word) >= _MIN_JOINED_LETTERS else None
        mixed_number = f"{left.text}-{right.text}"
        return mixed_number if _FRACTION.fullmatch(mixed_number) else None

    @override
    def split_word(self, word: str) -> str | None:
        if not word.isalpha():
            return word.replace("-", " ") if "-" in word else None  # only a mixed number has a hyphen
        if not _MIN_SPLIT_PART_LENGTH < len(word) <= _MAX_SPLIT_WORD_LENGTH or not word.isascii():
            return None
        english = load_english_words()
        if word in english:
            return None
        # Two words are likelier than a letter and a word.
        for boundary in (*range(len(word) - _MIN_SPLIT_PART_LENGTH, _MIN_SPLIT_PART_LENGTH - 1, -1), 1):
            if (boundary == 1 or word[:boundary] in english) and word[boundary:] in english:
                return f"{word[:boundary]} {word[boundary:]}"
        return None

    @override
    def get_source_prefixes(self, term: str) -> set[str]:
        if self._language != "en":
            return {""}  # a subword starts anywhere, and other stemmers rewrite vowels
        if "." in term:
            return set(digits)  # 0.5 may be written 1/2
        plurals = {
            term.removesuffix(stem) + plural for plural in IRREGULAR_PLURALS if term.endswith(stem := self.stem(plural))
        }
        return super().get_source_prefixes(term) | plurals


def _toggle_modifier_mark(term: str) -> str:
    return term.removesuffix(MODIFIER_MARK) if term.endswith(MODIFIER_MARK) else term + MODIFIER_MARK


@cache
def get_product_analyzer(language: str) -> Analyzer:
    """`language` is a key of `LATIN_ALGORITHMS`. No dictionary is loaded before a text needs it."""
    return ProductAnalyzer(language)
