"""Lucene's standard tokenizer: the word breaks of Unicode's UAX #29, and emoji sequences."""

from collections.abc import Iterator
from functools import cache

import regex

# In UTF-16 units, as Java counts.
MAX_TOKEN_LENGTH = 255

_ATTACHED = r"[\p{WB=Format}\p{WB=Extend}\p{WB=ZWJ}]"


def _build_character_pattern(members: str) -> str:
    """Return a pattern for one character of the class `members`, with its trailing marks and format characters."""
    return f"(?:[{members}]{_ATTACHED}*+)"


_LETTER = _build_character_pattern(r"\p{WB=ALetter}\p{WB=Hebrew_Letter}")
_HEBREW = _build_character_pattern(r"\p{WB=Hebrew_Letter}")
_DIGIT = _build_character_pattern(r"\p{WB=Numeric}")
_KATAKANA = _build_character_pattern(r"\p{WB=Katakana}")
_HANGUL = _build_character_pattern(r"\p{Hangul}&&\p{WB=ALetter}")
_IDEOGRAPH = _build_character_pattern(r"\p{Han}\p{Hiragana}")
_SOUTHEAST_ASIAN = _build_character_pattern(r"\p{LB=SA}")
_CONNECTOR = _build_character_pattern(r"\p{WB=ExtendNumLet}")
_BETWEEN_LETTERS = _build_character_pattern(r"\p{WB=MidLetter}\p{WB=MidNumLet}'")
_BETWEEN_DIGITS = _build_character_pattern(r"\p{WB=MidNum}\p{WB=MidNumLet}'")
_APOSTROPHE = _build_character_pattern("'")
_QUOTE = _build_character_pattern('"')

_RUN = f"""(?:
    {_KATAKANA}++
    | (?: {_HEBREW} (?: {_APOSTROPHE} | {_QUOTE} {_HEBREW} )
        | {_LETTER} (?: {_BETWEEN_LETTERS} {_LETTER} )*+
        | {_DIGIT} (?: {_BETWEEN_DIGITS} {_DIGIT} )*+
    )++
)"""
_WORD = f"{_CONNECTOR}*+ {_RUN} (?: {_CONNECTOR}++ {_RUN} )*+ {_CONNECTOR}*+"

# Lucene follows Unicode 12.1, where many symbols such as ★ and ☐ were still pictographs.
_PICTOGRAPH = r"""[
    \p{Extended_Pictographic} \u2388 \u2600-\u2605 \u2607-\u2612 \u2614-\u2685 \u2690-\u2705 \u2708-\u2712 \u2763-\u2767
    \U0001f000-\U0001f0ff \U0001f10d-\U0001f10f \U0001f12f \U0001f16c-\U0001f171 \U0001f1ad \U0001f249-\U0001f3fa
    \U0001f400-\U0001f53d \U0001f546-\U0001f64f \U0001f680-\U0001f6ff \U0001f7d5-\U0001f7ff \U0001f947-\U0001fffd
]""".translate(str.maketrans("", "", " \n"))
_EMOJI_MARK = rf"[{_ATTACHED}--[\ufe0e\ufe0f]]"
_EMOJI_PART = rf"(?: \u200d*+ {_PICTOGRAPH} {_EMOJI_MARK}*+ \ufe0f? | \p{{Emoji_Modifier}} {_EMOJI_MARK}*+ )"
_FLAG_HALF = _build_character_pattern(r"\p{WB=Regional_Indicator}")
_FLAG_TAGS = r"(?<=\ufe0f) [\U000e0020-\U000e007e]++ \U000e007f"
_EMOJI = rf"""
    {_EMOJI_PART} (?: {_FLAG_TAGS} | (?: (?: (?<=\u200d) | \u200d ) {_EMOJI_PART} )*+ )
    | [\#*] (?: {_EMOJI_MARK}*+ \ufe0f | {_EMOJI_MARK}*? ) \u20e3 {_EMOJI_MARK}*+
    | {_FLAG_HALF} {_FLAG_HALF}
"""

# ℹ and Ⓜ are both letters and pictographs. Joined to another pictograph, they make the longer token as an emoji.
_JOINED_LETTER_EMOJI = rf"(?: (?= {_PICTOGRAPH} ) {_LETTER} (?<=\u200d) )++ (?! {_LETTER} ) {_PICTOGRAPH}"
_TOKEN = f"(?! {_JOINED_LETTER_EMOJI} ) {_WORD} | {_EMOJI} | {_SOUTHEAST_ASIAN}++ | {_IDEOGRAPH}"
_CJK_TOKEN = f"{_HANGUL}++ | {_KATAKANA}++ | (?! {_LETTER} ) {_IDEOGRAPH}"


@cache
def _compile_pattern(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.VERBOSE | regex.VERSION1)


def iter_word_spans(text: str, max_length: int = MAX_TOKEN_LENGTH) -> Iterator[tuple[int, int]]:
    """Yield each token's (start, end). A token is split at `max_length`, and the remainder is tokenized again."""
    token_pattern = _compile_pattern(_TOKEN)
    # By default `regex` releases the GIL for each match, and reacquiring it under load costs more than the match.
    if len(text) <= max_length // 2:
        yield from (match.span() for match in token_pattern.finditer(text, concurrent=False))
        return
    start = 0
    while start < len(text):
        match = token_pattern.match(text, start, find_utf16_end(text, start, max_length), concurrent=False)
        if match:
            yield match.span()
        start = match.end() if match else start + 1


def find_utf16_end(text: str, start: int, max_units: int) -> int:
    """Return the end of the longest slice from `start` that fits in `max_units` UTF-16 code units."""
    encoded = text[start : start + max_units].encode("utf-16-le", "replace")
    return start + len(encoded[: 2 * max_units].decode("utf-16-le", "ignore"))


def is_cjk(token: str) -> bool:
    """Whether the token is all Han, kana or Hangul."""
    return _compile_pattern(_CJK_TOKEN).fullmatch(token) is not None
