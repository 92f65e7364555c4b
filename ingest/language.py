"""Identifies the language of a catalogue's text, for the choice of its analyzer and its model."""

import re
import unicodedata

from ..analysis import PRODUCT_ANALYZERS
from ..analysis.english_words import load_english_words

_MIN_NON_ENGLISH_RATIO = 0.1
_MIN_MAIN_LANGUAGE_RATIO = 0.25  # of texts with unknown words; below it, English is assumed and no model is loaded
_SAMPLE_CHARACTERS = 400
_MAX_IDENTIFIED_CHARACTERS = 20_000
_MIN_UNKNOWN_SHARE = 0.4  # of a text's letters, in words that the English dictionary lacks
_MIN_LOG_ODDS = 20  # against English; brand names alone give less
_NOT_FOREIGN = ("en", "la", "zxx")  # Latin is lorem ipsum, and zxx is no language
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
# Single Greek letters occur in English scientific text, so only runs of another script count.
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u3040-\u9fff\uac00-\ud7af]{2,}")
_ACCENT = re.compile(r"[\u0300-\u036f]")


def estimate_word_count(text: str) -> float:
    """Chinese, Japanese and Thai have no spaces; their words are about two characters long."""
    return len(text.split()) + (0 if text.isascii() else len(_UNSPACED.findall(text)) / 2)


def identify_language(text: str, min_log_odds: float = _MIN_LOG_ODDS) -> str:
    """The ISO 639 code of the likeliest language, or "en" unless that one leads English by `min_log_odds`."""
    import py3langid

    scores = dict(py3langid.rank(text))
    language = max(scores, key=scores.__getitem__)
    return language if scores[language] - scores["en"] > min_log_odds else "en"


def is_non_english(texts: list[str], *, has_non_english_headings: bool) -> bool:
    """Whether a tenth of the texts are not English. Under foreign column names, any evidence is enough.

    One title is too short to identify, so those that are not plainly English are identified together.
    """
    texts = [text[:_SAMPLE_CHARACTERS].lower() for text in texts]
    min_count = _MIN_NON_ENGLISH_RATIO * len(texts)
    if sum(map(_has_other_script, texts)) >= min_count > 0:
        return True
    candidates = [text for text in texts if _has_other_script(text) or _has_unknown_words(text)]
    if not candidates or len(candidates) < min_count:
        return False
    words = dict.fromkeys(word for text in candidates for word in _WORD.findall(text))
    return identify_language(" ".join(words), 0 if has_non_english_headings else _MIN_LOG_ODDS) not in _NOT_FOREIGN


def select_analyzer(texts: list[str]) -> str:
    """Return the name of the product analyzer for the main language of `texts`, which are identified together."""
    texts = [text[:_SAMPLE_CHARACTERS].lower() for text in texts]
    if sum(map(_has_unknown_words, texts)) <= _MIN_MAIN_LANGUAGE_RATIO * len(texts):
        return "product"
    stride = 1 + sum(map(len, texts)) // _MAX_IDENTIFIED_CHARACTERS
    name = f"product_{identify_language(' '.join(_WORD.findall(' '.join(texts[::stride]))))}"
    return name if name in PRODUCT_ANALYZERS else "product"


def _has_other_script(text: str) -> bool:
    return sum(map(len, _OTHER_SCRIPT.findall(text))) > 0.15 * sum(map(str.isalpha, text))


def _has_unknown_words(text: str) -> bool:
    """Accents are removed first, since the dictionary spells loanwords such as "jalapeño" without them."""
    words, english = _WORD.findall(_ACCENT.sub("", unicodedata.normalize("NFD", text))), load_english_words()
    return sum(len(word) for word in words if word not in english) > _MIN_UNKNOWN_SHARE * sum(map(len, words))
