"""Jacques Savoy's light and minimal stemmers, with the results of Lucene's implementations."""

import re
from collections.abc import Callable

_PLAIN_VOWELS = str.maketrans("àáâäèéêëìíîïòóôöùúûü", "aaaaeeeeiiiioooouuuu")
_GERMAN_VOWELS = str.maketrans("àáâäìíîïòóôöùúûü", "aaaaiiiioooouuuu")
_GERMAN_UMLAUTS = str.maketrans("äöü", "aou")
_FRENCH_LETTERS = str.maketrans("àáâôèéêùûîç", "aaaoeeeuuic")
_REPEATED_LETTER = re.compile(r"([^\W\d_])\1+")

# The lookbehinds set the minimum length of a stem.
_GERMAN_INFLECTION = re.compile(r"(?s)(?<=...)(?:ern|e[mnrs]?|(?<=[bdfghklmnt])s)\Z")
_GERMAN_COMPARATIVE = re.compile(r"(?s)(?<=...)(?:est|e[nr]|(?<=[bdfghklmnt])st)\Z")
_GERMAN_PLURAL = re.compile(r"(?s)(?<=....)(?:nen|e[nrs]|se|[ensr])\Z")
_ITALIAN_INFLECTION = re.compile(r"(?:[hi]?[ei]|i?[ao])\Z")
_SPANISH_INFLECTION = re.compile(r"[aeo]s?\Z")

# In order: a suffix, the minimum length of the word, the replacement, and whether later rules are skipped.
_FRENCH_RULES = (
    ("issement", 10, "ir", True),
    ("issant", 9, "ir", True),
    ("ivement", 8, "if", True),
    ("ement", 7, "e", True),
    ("ficatrice", 12, "fier", True),
    ("ficateur", 11, "fier", True),
    ("catrice", 10, "quer", True),
    ("cateur", 9, "quer", True),
    ("atrice", 9, "er", True),
    ("ateur", 8, "er", True),
    ("trice", 7, "teur", False),
    ("ième", 6, "", True),
    ("teuse", 8, "ter", True),
    ("teur", 7, "ter", True),
    ("euse", 6, "eu", True),
    ("ère", 9, "er", True),
    ("ive", 8, "if", True),
    ("folle", 5, "fou", True),
    ("molle", 5, "mou", True),
    ("nnelle", 10, "n", True),
    ("nnel", 10, "n", True),
    ("ète", 5, "et", False),
    ("ique", 9, "", False),
    ("esse", 9, "e", True),
    ("inage", 8, "in", True),
    ("ualisation", 13, "uel", True),
    ("isation", 10, "", True),
    ("ation", 9, "", True),
    ("ition", 9, "", True),
)


def _stem_light_german(word: str) -> str:
    return _GERMAN_COMPARATIVE.sub("", _GERMAN_INFLECTION.sub("", word.translate(_GERMAN_VOWELS)))


def _stem_minimal_german(word: str) -> str:
    return word if len(word) < 5 else _GERMAN_PLURAL.sub("", word.translate(_GERMAN_UMLAUTS))


def _stem_light_italian(word: str) -> str:
    return word if len(word) < 6 else _ITALIAN_INFLECTION.sub("", word.translate(_PLAIN_VOWELS))


def _stem_light_spanish(word: str) -> str:
    if len(word) < 5:
        return word
    word = word.translate(_PLAIN_VOWELS)
    return word[:-3] + "z" if word.endswith("ces") else _SPANISH_INFLECTION.sub("", word)


def _stem_minimal_french(word: str) -> str:
    if len(word) < 6:
        return word
    if word.endswith("x"):
        return word[:-2] + "l" if word.endswith("aux") else word[:-1]
    return _remove_french_endings(word, "sreé")


def _stem_light_french(word: str) -> str:
    if len(word) > 5 and word.endswith("x"):
        word = word[:-2] + "l" if word.endswith("aux") and word[-4] != "e" else word[:-1]
    for letter in "xs":
        word = word.removesuffix(letter) if len(word) > 3 else word
    for suffix, min_length, replacement, is_final in _FRENCH_RULES:
        if word.endswith(suffix) and len(word) >= min_length:
            word = word.removesuffix(suffix) + replacement
            if is_final:
                break
    if len(word) > 4:
        word = _REPEATED_LETTER.sub(r"\1", word.translate(_FRENCH_LETTERS))
    if len(word) > 4:
        word = word.removesuffix("ie")
    return _remove_french_endings(word, "ree") if len(word) > 4 else word


def _remove_french_endings(word: str, letters: str) -> str:
    """Remove each of `letters` in turn from the end of `word`, and then one letter of a final pair."""
    for letter in letters:
        word = word.removesuffix(letter)
    return word[:-1] if word[-1] == word[-2] and word[-1].isalpha() else word


LIGHT_STEMMERS: dict[str, Callable[[str], str]] = {
    "light_french": _stem_light_french,
    "light_german": _stem_light_german,
    "light_italian": _stem_light_italian,
    "light_spanish": _stem_light_spanish,
    "minimal_french": _stem_minimal_french,
    "minimal_german": _stem_minimal_german,
}
