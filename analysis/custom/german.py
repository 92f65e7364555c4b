"""German normalization, and Snowball's stemmer as of Lucene 10. PyStemmer has a later version, with more rules."""

import re

_VOWEL = "[aeiouyäöü]"
_CONSONANT_BETWEEN_VOWELS = re.compile(f"({_VOWEL})([uy])(?={_VOWEL})")
_DIGRAPH = re.compile("ß|ae|oe|(?<!q)ue")
_DIGRAPH_LETTERS = {"ß": "ss", "ae": "ä", "oe": "ö", "ue": "ü"}
_REGION_START = re.compile(f"{_VOWEL}(?!{_VOWEL}).", re.DOTALL)
_INFLECTION = re.compile(r"(?:(?<!syst)em|ern|er|en|es|e|(?<=[bdfghklmnrt])s)\Z")
_COMPARATIVE = re.compile(r"(?:en|er|est|(?<=...[bdfghklmnt])st)\Z")
_DERIVATION = re.compile(r"(?:end|ung|(?<!e)(?:ig|ik|isch)|lich|heit|keit)\Z")
# The suffix that is removed next, after each of these, and the number of the region that it must be in.
_INNER_SUFFIXES = {
    **dict.fromkeys(("end", "ung"), (re.compile(r"(?<!e)ig\Z"), 2)),
    **dict.fromkeys(("lich", "heit"), (re.compile(r"e[rn]\Z"), 1)),
    "keit": (re.compile(r"(?:lich|ig)\Z"), 2),
}
_PLAIN_LETTERS = str.maketrans("UYäöü", "uyaou")
_UMLAUT_E = re.compile("(?:(?<=[ao])|(?<=u)(?<![aeiouqyäöü]u))e")
_NORMALIZED_LETTERS = str.maketrans({"ä": "a", "ö": "o", "ü": "u", "ß": "ss"})


def normalize_german(word: str) -> str:
    return _UMLAUT_E.sub("", word).translate(_NORMALIZED_LETTERS)


def stem_german(word: str) -> str:
    word = _mark_consonants(word)
    word = _DIGRAPH.sub(lambda match: _DIGRAPH_LETTERS[match[0]], word)
    first_start = _find_region_start(word, 0)
    region_starts = {1: max(first_start, 3), 2: _find_region_start(word, first_start)}
    word, suffix = _remove_suffix(word, _INFLECTION, region_starts[1])
    if suffix in ("e", "en", "es") and word.endswith("niss"):
        word = word[:-1]
    word, _ = _remove_suffix(word, _COMPARATIVE, region_starts[1])
    word, suffix = _remove_suffix(word, _DERIVATION, region_starts[2])
    if suffix in _INNER_SUFFIXES:
        pattern, region = _INNER_SUFFIXES[suffix]
        word, _ = _remove_suffix(word, pattern, region_starts[region])
    return word.translate(_PLAIN_LETTERS)


def _mark_consonants(word: str) -> str:
    """Upper case marks a u or y between vowels as a consonant."""
    return _CONSONANT_BETWEEN_VOWELS.sub(lambda match: match[1] + match[2].upper(), word)


def _find_region_start(word: str, offset: int) -> int:
    return match.end() if (match := _REGION_START.search(word, offset)) else len(word)


def _remove_suffix(word: str, pattern: re.Pattern[str], region_start: int) -> tuple[str, str]:
    """Return the stem and the suffix. Only the longest suffix is considered, and it must be in the region."""
    match = pattern.search(word)
    return (word[: match.start()], match[0]) if match and match.start() >= region_start else (word, "")
