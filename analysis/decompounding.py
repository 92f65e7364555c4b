"""Splits German and Dutch compound nouns with a fixed dictionary, so that tokens do not depend on the catalogue."""

import re
from functools import cache, lru_cache
from unicodedata import normalize

from .analyzer import ChunkTokens, TokenTuple
from .dictionaries import read_dictionary
from .stemming import MODIFIER_MARK, stem_word

DECOMPOUNDED_LANGUAGES = ("de", "nl")

Subword = tuple[str, int, int]  # a dictionary word, and its start and end in the compound

_MIN_PART_LENGTH = 3
_MIN_WORD_LENGTH = 7
_MAX_WORD_LENGTH = 48
_LINKING_ELEMENTS = ("", "s", "n", "e", "en", "es")
# A modifier may be a noun without its e (Schul-tasche), or a verb without its ending (Ess-tisch).
_DROPPED_ENDINGS = ("e", "en")
# Derivational suffixes that the dictionaries also list as words.
_SUFFIX = re.compile(
    "(?:baa?r|chen|end|haft|hei[dt]|ing|ion|isch|keit|lein|lich|lijk|loo?s|sam|schaft|schap|ste|tje|ung)e?[mnrs]?"
)


def add_subwords(language: str, chunk_tokens: ChunkTokens) -> ChunkTokens:
    """A token filter that adds the parts of each compound noun at its position, as optional tokens.

    Only the last part names the thing: a Lederjacke is a Jacke, but a Jackenhalter is not. The others are marked.
    """
    tokens: list[TokenTuple] = []
    for token in chunk_tokens[0]:
        tokens.append(token)
        word, position, offset, _, compound = token
        if not compound and len(word) <= _MAX_WORD_LENGTH and word.isascii() and word.isalpha():
            tokens += [
                (part + MODIFIER_MARK * (end < len(word)), position, offset + start, offset + end, True)
                for part, start, end in _split_word(language, word)
            ]
    return tuple(tokens), chunk_tokens[1]


def _split_word(language: str, word: str) -> list[Subword]:
    """Return the parts of `word`, or nothing if it is not a compound. A head that is a compound precedes its parts."""
    if len(word) < _MIN_WORD_LENGTH:
        return []
    # The longest head is preferred. It starts inside the stem, since an inflection may spell a word by chance.
    for boundary in range(_MIN_PART_LENGTH, len(word) - _MIN_PART_LENGTH + 1):
        head = word[boundary:]
        if (
            _is_known(language, head)
            and not _SUFFIX.fullmatch(head)
            and len(stem_word(language, word)) - len(_fold_digraphs(language, word[:boundary])) >= _MIN_PART_LENGTH
            and (modifiers := _split_modifier(language, word[:boundary]))
        ):
            head_parts = [(head, 0, len(head)), *_split_word(language, head)]
            return modifiers + [(part, boundary + start, boundary + end) for part, start, end in head_parts]
    return []


@lru_cache(4_096)  # bounds the recursion, which would otherwise be exponential in the word's length
def _split_modifier(language: str, modifier: str) -> list[Subword]:
    """Return the parts of the text before a head, or nothing if one of them is unknown."""
    forms = dict.fromkeys([modifier.removesuffix(link) for link in _LINKING_ELEMENTS])
    forms |= dict.fromkeys([modifier + ending for ending in _DROPPED_ENDINGS])
    for form in forms:
        if len(form) >= _MIN_PART_LENGTH and _is_known(language, form):
            return [(form, 0, len(modifier))]
    for form in forms:
        if parts := _split_word(language, form):
            return [(part, start, min(end, len(modifier))) for part, start, end in parts]
    return []


def _is_known(language: str, word: str) -> bool:
    return _fold_digraphs(language, word) in _load_dictionary(language)


def _fold_digraphs(language: str, text: str) -> str:
    """German ae, oe and ue stand for umlauts, which are folded to a, o and u."""
    return text.replace("ae", "a").replace("oe", "o").replace("ue", "u") if language == "de" else text


@cache
def _load_dictionary(language: str) -> frozenset[str]:
    folded_words = normalize("NFKD", read_dictionary(language).casefold()).encode("ascii", "ignore").decode()
    return frozenset(_fold_digraphs(language, folded_words).split())
