"""Spellings of a number: decimal commas, fractions, and leading and trailing zeros."""

import re

# The proper fractions that sizes use. 24/7, 12/2 and 8/128 are pairs of numbers.
FRACTION = r"(?<![\d/])(?:[1-9]\d{0,2}-)?(?:1/2|[12]/3|[13]/4|[1357]/8|\d?[13579]/(?:16|32|64))(?![\d/]|\.\d)"

# In English a comma is decimal only where it cannot separate thousands, and is unlikely to separate a list.
_ENGLISH_NUMBER = re.compile(r"(?<![\d.,])(?:0,\d+|\d+,\d)(?![.,]?\d)")
_DECIMAL_COMMA_NUMBER = re.compile(r"(?<![\d.,])(?:[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?|\d+,\d+)(?![.,]?\d)")
_SWAPPED_SEPARATORS = str.maketrans(",.", ".,")
_DECIMAL = re.compile(r"([0-9]*)(?:\.([0-9]+))?")
_BINARY_FRACTION = re.compile(r"(?:(\d{1,3})-)?(\d\d?)/(2|4|8|16|32|64)")


def normalize_separators(has_decimal_comma: bool, text: str) -> tuple[str, None]:
    """A character filter that rewrites 1.299,50 as 1,299.50. Offsets are unchanged."""
    if text.isalpha():
        return text, None
    pattern = _DECIMAL_COMMA_NUMBER if has_decimal_comma else _ENGLISH_NUMBER
    return pattern.sub(lambda number: number[0].translate(_SWAPPED_SEPARATORS), text), None


def normalize_number(word: str) -> str:
    """Return the shortest decimal spelling: 0.5 for .5, 0.50 and 1/2, and 311 for 0311. Other words are unchanged."""
    if fraction := _BINARY_FRACTION.fullmatch(word):
        word = str(int(fraction[1] or 0) + int(fraction[2]) / int(fraction[3]))
    if decimal := _DECIMAL.fullmatch(word):
        return f"{decimal[1].lstrip('0') or 0}.{decimal[2] or ''}".rstrip("0").removesuffix(".")
    return word
