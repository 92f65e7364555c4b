"""Lucene's variant of the Porter stemmer.

It differs from Snowball's "porter": it keeps two-letter words, rewrites -bli and -logi, and undoubles more letters.
"""

import re


def _parse_suffix_rules(rules: str) -> dict[str, str]:
    return {suffix: replacement for suffix, _, replacement in (rule.partition(">") for rule in rules.split())}


# In each table, only the first matching suffix is tried.
_PLURALS = _parse_suffix_rules("sses>ss ies>i ss>ss s")
_DOUBLE_SUFFIXES = _parse_suffix_rules(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e ousli>ous ization>ize "
    "ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble logi>log"
)
_SUFFIXES = _parse_suffix_rules("icate>ic ative alize>al iciti>ic ical>ic ful ness")
_LAST_SUFFIXES = _parse_suffix_rules("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")
# A word without any of these endings is its own stem.
_ENDINGS = (*_PLURALS, *_DOUBLE_SUFFIXES, *_SUFFIXES, *_LAST_SUFFIXES, "ed", "ing", "y", "ion", "e", "ll")
_VERB_ENDING = re.compile("(?:ed|ing)$")


def stem_porter(word: str) -> str:
    if len(word) <= 2 or not word.endswith(_ENDINGS):
        return word
    word = _strip_verb_ending(_replace_suffix(word, _PLURALS, 0))
    if word.endswith("y") and "v" in _classify_letters(word[:-1]):
        word = word[:-1] + "i"
    word = _replace_suffix(_replace_suffix(word, _DOUBLE_SUFFIXES, 1), _SUFFIXES, 1)
    word = _replace_suffix(word, {"ion": ""} if word.endswith(("sion", "tion")) else _LAST_SUFFIXES, 2)
    if word.endswith("e") and _compute_measure(word) > _has_short_last_syllable(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _compute_measure(word) > 1 else word


def _replace_suffix(word: str, replacements: dict[str, str], min_measure: int) -> str:
    if not word.endswith(tuple(replacements)):
        return word
    for suffix, replacement in replacements.items():
        if word.endswith(suffix):
            stem = word.removesuffix(suffix)
            return stem + replacement if _compute_measure(stem) >= min_measure else word
    return word


def _strip_verb_ending(word: str) -> str:
    if word.endswith("eed"):
        return _replace_suffix(word, {"eed": "ee"}, 1)
    stem = _VERB_ENDING.sub("", word)
    if stem == word or "v" not in _classify_letters(stem):
        return word
    if stem.endswith(("at", "bl", "iz")):
        return stem + "e"
    if stem.endswith(stem[-1] * 2) and _classify_letters(stem).endswith("c"):
        return stem if stem[-1] in "lsz" else stem[:-1]
    return stem + "e" if _compute_measure(stem) == 1 and _has_short_last_syllable(stem) else stem


def _classify_letters(word: str) -> str:
    """Return a "v" for each vowel and a "c" for each consonant. After a consonant, y is a vowel."""
    pattern = ""
    for letter in word:
        pattern += "v" if letter in "aeiou" or (letter == "y" and pattern.endswith("c")) else "c"
    return pattern


def _compute_measure(stem: str) -> int:
    return _classify_letters(stem).count("vc")


def _has_short_last_syllable(stem: str) -> bool:
    return _classify_letters(stem).endswith("cvc") and stem[-1] not in "wxy"
