"""Snowball's French and Italian stemmers as of Lucene 10, which lack some rules of PyStemmer's later version."""

import re

from ..stemming import run_snowball

# Each matches one consonant or apostrophe that a later rule needs and no earlier rule reads.
_NEW_RULE_CHARACTERS = {
    "french": re.compile(r"['’]|^n(?=i)|(?<=ou)x\Z|(?<=ai)s(?=es?\Z)|(?:(?<=^.a)l|(?<=ép)l|(?<=au)v)(?=ais\Z)"),
    "italian": re.compile(r"['’]"),
}
_MASK = "\uffff"  # a noncharacter, which the stemmers treat as a consonant


def stem_romance(language: str, word: str) -> str:
    pattern = _NEW_RULE_CHARACTERS[language]
    if _MASK in word or not (characters := pattern.findall(word)):
        return run_snowball(language, word)
    first_part, *parts = run_snowball(language, pattern.sub(_MASK, word)).split(_MASK)
    return first_part + "".join([character + part for character, part in zip(characters, parts, strict=True)])
