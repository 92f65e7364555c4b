"""The token filters that depend on a language: stop words, elision and stemmers."""

import re
from collections.abc import Callable, Hashable
from functools import cache, cached_property, partial
from importlib.resources import files
from itertools import compress, count, repeat
from operator import contains
from typing import ClassVar

from ...common import InvalidRequest
from ..lucene import ENGLISH_STOP_WORDS, lowercase_text
from ..porter import stem_porter
from ..stemming import run_snowball, run_snowball_batch
from .german import normalize_german, stem_german
from .light_stemmers import LIGHT_STEMMERS
from .romance import stem_romance
from .stream import (
    KEYWORD,
    UNAFFECTED,
    TermFilter,
    TermMapping,
    Terms,
    TokenFilter,
    TokenStream,
    classify_by_predicate,
    map_terms_individually,
    to_strings,
)

# stop_words.txt has a list for each of these languages.
_STOP_LANGUAGES = (
    *("danish", "dutch", "finnish", "french", "german", "hungarian"),
    *("italian", "norwegian", "portuguese", "russian", "spanish", "swedish"),
)
# Elasticsearch's `stemmer` uses Snowball's algorithm for each of these.
_SNOWBALL_LANGUAGES = (
    *_STOP_LANGUAGES,
    "armenian",
    "basque",
    "catalan",
    "estonian",
    "irish",
    "lithuanian",
    "romanian",
    "turkish",
)
FRENCH_ARTICLES = ("l", "m", "t", "qu", "n", "s", "j", "d", "c", "jusqu", "quoiqu", "lorsqu", "puisqu")
_ALGORITHM_NAMES = {"dutch": "dutch_porter"}  # Snowball 3 renamed it

# Snowball 3 added exceptions for these English words, which Lucene's Snowball 2 stems by the general rules.
_NEW_EXCEPTION_PREFIXES = ("past", "univers", "later", "emerg", "organ", "inter", "evening")
_OGIST = re.compile("(.*ogist)(?:s'?|'s)?")
_YING = re.compile("([^aeioudlt]y)ing")
_EXCEPTION_START = re.compile("|".join([*_NEW_EXCEPTION_PREFIXES, _YING.pattern]))


class StopFilter(TokenFilter, frozen=True, tag="stop"):
    leaves_gaps: ClassVar[bool] = True

    stopwords: str | tuple[str, ...] = "_english_"
    ignore_case: bool = False
    remove_trailing: bool = True

    def __post_init__(self) -> None:
        _ = self._is_stop_word

    @property
    def splits_at_spaces(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.remove_trailing

    @cached_property
    def _is_stop_word(self) -> Callable[[str], bool]:
        entries = set(to_strings(self.stopwords)) - {"_none_"}
        languages = {entry[1:-1] for entry in entries if re.fullmatch("_[a-z]+_", entry)}
        if unknown := languages - {"english", *_STOP_LANGUAGES}:
            raise InvalidRequest(
                f"[stopwords] has no list [_{min(unknown)}_]; list the words, or use one of "
                f"_english_, {', '.join(f'_{language}_' for language in _STOP_LANGUAGES)}"
            )
        normalize = lowercase_text if self.ignore_case else str
        words = set(map(normalize, entries - {f"_{language}_" for language in languages}))
        words |= ENGLISH_STOP_WORDS if "english" in languages else set()
        words.update(*map(_load_stop_list, languages - {"english"}))
        return (lambda term: normalize(term) in words) if self.ignore_case else words.__contains__

    def classify_terms(self, terms: Terms) -> Hashable:
        return classify_by_predicate(self._is_stop_word, terms)

    def filter_stream(self, stream: TokenStream) -> None:
        last = stream.tokens[-1] if stream.tokens and not self.remove_trailing else None
        if last is None or last[3] < stream.end_offset or not self._is_stop_word(last[0]):
            stream.remove_tokens(self._is_stop_word)
            return
        # The last word may be the prefix of another, so it stays, and is not stemmed.
        stream.tokens.pop()
        trailing_gap, stream.trailing_gap = stream.trailing_gap, 0
        stream.remove_tokens(self._is_stop_word)
        stream.tokens.append((last[0], last[1] + stream.trailing_gap, *last[2:5], last[5] | KEYWORD))
        stream.trailing_gap = trailing_gap


class ElisionFilter(TermFilter, frozen=True, tag="elision"):
    articles: str | tuple[str, ...]
    articles_case: bool = False  # true ignores case

    @cached_property
    def _articles(self) -> frozenset[str]:
        return frozenset(map(lowercase_text if self.articles_case else str, to_strings(self.articles)))

    def filter_term(self, term: str) -> str:
        article, apostrophe, _ = term.replace("’", "'").partition("'")
        is_elided = apostrophe and (lowercase_text(article) if self.articles_case else article) in self._articles
        return term[len(article) + 1 :] if is_elided else term


class GermanNormalizationFilter(TermFilter, frozen=True, tag="german_normalization"):
    def filter_term(self, term: str) -> str:
        return normalize_german(term)


class StemmerOverrideFilter(TokenFilter, frozen=True, tag="stemmer_override"):
    rules: tuple[str, ...]

    def __post_init__(self) -> None:
        _ = self._stems

    @cached_property
    def _stems(self) -> dict[str, str]:
        stems = {}
        for rule in self.rules:
            words, *targets = map(str.strip, rule.split("=>"))
            if len(targets) != 1 or not targets[0] or "," in targets[0] or not to_strings(words):
                raise InvalidRequest(f"[rules] has [{rule:.100}], which does not have the form [word, word => stem]")
            for word in to_strings(words):
                stems.setdefault(word, targets[0])
        return stems

    def classify_terms(self, terms: Terms) -> Hashable:
        return UNAFFECTED if self._stems.keys().isdisjoint(terms) else None

    def filter_stream(self, stream: TokenStream) -> None:
        stems = self._stems
        stream.tokens = [
            (stems[token[0]], *token[1:5], token[5] | KEYWORD)
            if token[0] in stems and not token[5] & KEYWORD
            else token
            for token in stream.tokens
        ]


class StemmerFilter(TokenFilter, frozen=True, tag="stemmer"):
    language: str | None = None
    name: str | None = None  # a synonym of `language`

    def __post_init__(self) -> None:
        _ = self.filter_term

    @cached_property
    def filter_term(self) -> Callable[[str], str]:
        stemmers, language = self._get_stemmers(), (self.language or self.name or "english").lower()
        if language not in stemmers:
            key = "language" if self.language else "name"
            raise InvalidRequest(
                f"[{key}] is [{language}], which is not supported; use one of {', '.join(sorted(stemmers))}"
            )
        return stemmers[language]

    def _get_stemmers(self) -> dict[str, Callable[[str], str]]:
        return (
            _SNOWBALL_STEMMERS
            | LIGHT_STEMMERS
            | {
                "english": stem_porter,
                "porter": stem_porter,
                "porter2": _stem_english,
                "minimal_english": _stem_plural,
                "possessive_english": _strip_possessive,
            }
        )

    def get_term_mapping(self) -> TermMapping:
        stem = self.filter_term
        return TermMapping(
            _stem_english_words if stem is _stem_english else partial(map_terms_individually, stem),
            self._protected_flags,
        )

    @cached_property
    def _protected_flags(self) -> int:
        return 0 if self.filter_term is _strip_possessive else KEYWORD

    def filter_stream(self, stream: TokenStream) -> None:
        stem, protected = self.filter_term, self._protected_flags
        stream.tokens = [
            (text if flags & protected else stem(text), increment, start, end, length, flags)
            for text, increment, start, end, length, flags in stream.tokens
        ]


class SnowballFilter(StemmerFilter, frozen=True, tag="snowball"):
    def _get_stemmers(self) -> dict[str, Callable[[str], str]]:
        return _SNOWBALL_STEMMERS | {"english": _stem_english, "porter": partial(run_snowball, "porter")}


@cache
def _load_stop_list(language: str) -> list[str]:
    lines = (files(__package__) / "stop_words.txt").read_text("utf-8").splitlines()
    return next(line for line in lines if line.startswith(f"{language}:")).split()[1:]


def _stem_english(word: str) -> str:
    """Porter2, as of the Snowball release in Lucene 10."""
    if word.startswith(_NEW_EXCEPTION_PREFIXES):
        # Another vowel or consonant in place of the first letter avoids the exception, and affects no rule.
        return word[0] + run_snowball("english", ("a" if word[0] in "eiou" else "b") + word[1:])[1:]
    if ("ogist" in word and (match := _OGIST.fullmatch(word))) or (len(word) == 5 and (match := _YING.fullmatch(word))):
        return match[1]
    return run_snowball("english", word)


def _stem_english_words(words: list[str]) -> list[str]:
    stems = run_snowball_batch("english", words)
    for is_exception in map(_EXCEPTION_START.match, words), map(contains, words, repeat("ogist"), strict=False):
        for index in compress(count(), is_exception):
            stems[index] = _stem_english(words[index])
    return stems


def _stem_plural(word: str) -> str:
    """Harman's S-stemmer."""
    if len(word) < 3 or word[-1] != "s" or word[-2] in "us":
        return word
    if len(word) > 3 and word.endswith("ies") and word[-4] not in "ae":
        return word[:-3] + "y"
    return word if word.endswith(("ies", "aes", "oes", "ees")) else word[:-1]


def _strip_possessive(word: str) -> str:
    return word[:-2] if word[-2:].lower() in ("'s", "’s", "＇s") else word


_SNOWBALL_STEMMERS: dict[str, Callable[[str], str]] = {
    language: partial(run_snowball, _ALGORITHM_NAMES.get(language, language)) for language in _SNOWBALL_LANGUAGES
} | {
    "french": partial(stem_romance, "french"),
    "german": stem_german,
    "german2": stem_german,
    "italian": partial(stem_romance, "italian"),
}
