"""The product analyzers' stemmer. A word's script selects a Snowball algorithm, and so does the analyzer's language."""

import re
from functools import cache
from threading import Lock

import regex
from Stemmer import Stemmer

from .numbers import normalize_number

# Ends a subword that is not the head of its compound, as in German spelling: Leder- und Stoffjacken.
MODIFIER_MARK = "-"
# By ISO 639 code. These languages use the Latin script.
LATIN_ALGORITHMS = {
    "ca": "catalan",
    "cs": "czech",
    "da": "danish",
    "de": "german",
    "en": "english",
    "es": "spanish",
    "et": "estonian",
    "fi": "finnish",
    "fr": "french",
    "hu": "hungarian",
    "id": "indonesian",
    "it": "italian",
    "lt": "lithuanian",
    "nl": "dutch_porter",
    "no": "norwegian",
    "pl": "polish",
    "pt": "portuguese",
    "ro": "romanian",
    "sv": "swedish",
    "tr": "turkish",
}
# Each group is named after the algorithm for its script.
_SCRIPT = regex.compile(
    r"(?P<russian>\p{Cyrillic}+)|(?P<arabic>\p{Arabic}+)|(?P<greek>\p{Greek}+)|(?P<hindi>\p{Devanagari}+)"
)
# Snowball removes different suffixes from a word that has the article, so the article is removed first.
_ARABIC_ARTICLE = re.compile("^(?:[وف]?[بك]?ال|و?لل)(?=...)")

# English plurals that Snowball does not reduce to the singular's stem. Those in the first table also end compounds.
_PLURAL_ENDINGS = {
    "calves": "calf",
    "children": "child",
    "dwarves": "dwarf",
    "feet": "foot",
    "halves": "half",
    "hooves": "hoof",
    "knives": "knife",
    "leaves": "leaf",
    "loaves": "loaf",
    "scarves": "scarf",
    "shelves": "shelf",
    "teeth": "tooth",
    "thieves": "thief",
    "wives": "wife",
    "wolves": "wolf",
    "women": "woman",
}
IRREGULAR_PLURALS = _PLURAL_ENDINGS | {
    "antennae": "antenna",
    "buses": "bus",
    "cacti": "cactus",
    "canvases": "canvas",
    "elves": "elf",
    "fungi": "fungus",
    "gases": "gas",
    "geese": "goose",
    "indices": "index",
    "lenses": "lens",
    "lice": "louse",
    "matrices": "matrix",
    "men": "man",
    "mice": "mouse",
    "oxen": "ox",
}
# The optional s is a possessive without its apostrophe: mens, childrens.
_IRREGULAR_PLURAL = re.compile(rf"({'|'.join(_PLURAL_ENDINGS)}|^(?:{'|'.join(IRREGULAR_PLURALS)}))s?$")
_PLURAL_SUFFIXES = tuple([plural + suffix for plural in IRREGULAR_PLURALS for suffix in ("", "s")])

# Snowball stemmers are stateful and not thread-safe.
_STEMMER_LOCK = Lock()
_BATCH_SIZE = 512  # words for which a search may wait for the lock


def stem_word(language: str, word: str) -> str:
    """`word` is folded, so that it has one stem however its accents are typed."""
    if not word.isascii():
        script = _SCRIPT.fullmatch(word, concurrent=False)
        return run_snowball(script.lastgroup, _ARABIC_ARTICLE.sub("", word)) if script else word
    if word.endswith(MODIFIER_MARK):
        return stem_word(language, word.removesuffix(MODIFIER_MARK)) + MODIFIER_MARK
    if not word.isalpha():
        return normalize_number(word)
    if language == "en" and word.endswith(_PLURAL_SUFFIXES):
        word = _IRREGULAR_PLURAL.sub(lambda plural: IRREGULAR_PLURALS[plural[1]], word)
    if language == "nl":
        # One pass removes the s of fiets, but only the en of fietsen.
        word = run_snowball(LATIN_ALGORITHMS[language], word)
    return run_snowball(LATIN_ALGORITHMS[language], word)


def run_snowball(algorithm: str | None, word: str) -> str:
    with _STEMMER_LOCK:
        return _load_stemmer(algorithm).stemWord(word) or word


def run_snowball_batch(algorithm: str, words: list[str]) -> list[str]:
    stems: list[str] = []
    for start in range(0, len(words), _BATCH_SIZE):
        with _STEMMER_LOCK:
            stems += _load_stemmer(algorithm).stemWords(words[start : start + _BATCH_SIZE])
    return stems if all(stems) else [stem or word for stem, word in zip(stems, words, strict=True)]


@cache
def _load_stemmer(algorithm: str) -> Stemmer:
    return Stemmer(algorithm, 0)
