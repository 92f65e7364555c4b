"""Folding of case, width, accents and script variants, with offsets into the original text."""

from functools import cache, lru_cache
from itertools import accumulate, pairwise
from unicodedata import decimal, decomposition, normalize

import regex

from .dictionaries import read_dictionary

# Optional diacritics. In other scripts (й, が, कि) a mark forms a different letter, and is kept.
_OPTIONAL_MARKS = r"(?<=[\p{Latin}\p{Greek}\p{Hebrew}\p{Arabic}\p{Han}\d\N{CYRILLIC SMALL LETTER IE}])\p{M}++"
_INVISIBLE = r"(?!\N{ZERO WIDTH SPACE})\p{Default_Ignorable_Code_Point}"
_IGNORED_PATTERN = regex.compile("|".join([_OPTIONAL_MARKS, _INVISIBLE, "\N{ARABIC TATWEEL}"]))
# Letters and punctuation that Unicode does not decompose.
_ASCII_FORMS = str.maketrans(
    dict(zip("đðħıłøŧ’‘ʼ‐‑‒–−⁄", "ddhilot'''-----/", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
# Hiragana becomes katakana. Arabic and Persian letters that writers interchange become one.
_SCRIPT_VARIANTS = {code: code + 0x60 for code in (*range(0x3041, 0x3097), 0x309D, 0x309E)} | str.maketrans(
    "ةىیکٱ", "هييكا"
)
_HAN = regex.compile(r"\p{Han}")
# The compatibility forms of these symbols would merge with the adjacent word.
_SYMBOL_REPLACEMENTS = {"™": " ", "℠": " ", "´": "'", "º": " "}
# A character with its marks, or a Hangul syllable. Both \X and normalization take quadratic time on unbounded ones.
GRAPHEME = regex.compile(r".[\p{M}\p{GCB=Extend}\p{GCB=V}\p{GCB=T}]{0,30}", regex.DOTALL)


def fold_text(text: str) -> tuple[str, list[tuple[int, int]] | None]:
    """Return the folded text, and each folded character's span in `text`, or None if the offsets are unchanged."""
    if text.isascii():
        return text.lower(), None
    graphemes: list[str] = GRAPHEME.findall(text)
    forms = list(map(_fold_grapheme, graphemes))
    folded = "".join(forms)
    if len(folded) == len(graphemes) == len(text) and all(forms):
        return folded, None
    spans = pairwise(accumulate(map(len, graphemes), initial=0))
    return folded, [span for span, form in zip(spans, forms, strict=True) for _ in form]


@lru_cache(32_768)
def _fold_grapheme(grapheme: str) -> str:
    if grapheme[0] in _SYMBOL_REPLACEMENTS:
        return _SYMBOL_REPLACEMENTS[grapheme[0]]
    if grapheme.isdecimal():
        return str(decimal(grapheme[0]))
    decomposed = normalize("NFKD", normalize("NFKD", grapheme).casefold())
    folded = normalize("NFC", _IGNORED_PATTERN.sub("", decomposed)).translate(_ASCII_FORMS).translate(_SCRIPT_VARIANTS)
    if _HAN.match(folded):
        # By character and not by phrase, so that a query and a document fold a character alike.
        return folded.translate(_load_chinese_simplifications())
    # 1½ is not 11/2.
    return "-" + folded if decomposition(grapheme[0]).startswith("<fraction>") else folded


@cache
def _load_chinese_simplifications() -> dict[int, str]:
    return {ord(entry[0]): entry[1:] for entry in read_dictionary("simplified_chinese").split()}
