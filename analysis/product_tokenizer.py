"""The tokenizer of the `product` analyzers, for catalogues in any mix of languages.

Plain tokens are the smallest units of a text: runs of letters, numbers, and single characters of scripts without word
spacing. They do not depend on how a name is spaced or hyphenated. Compound tokens span them, so that an exact match
scores higher than a match of the separate parts.
"""

import re
from itertools import pairwise
from operator import itemgetter

import regex

from .analyzer import ChunkTokens, TokenTuple
from .folding import GRAPHEME
from .numbers import FRACTION
from .word_breaks import MAX_TOKEN_LENGTH

# Korean spaces its words, but writes a noun and its particles as one.
_UNSPACED = r"[\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{LB=SA}]"
_ALPHANUMERIC = rf"[\p{{L}}\p{{M}}\d--\p{{Han}}--{_UNSPACED}]"
_THOUSANDS_COMMA = r"(?<=\d) (?<!\d{4}) , (?=\d{3} (?!\d))"
# A slash joins 1/2 and A/C, but between two words it means "or".
_JOINER = r"(?: [-_.&'] | (?! (?<=\p{L}{2}) / \p{L}{2} ) / )"
_RUN_PATTERN = regex.compile(
    rf"""(?: (?<! [\w.] ) \. (?=\d) )?
    (?= [\p{{L}}\d] ) {_ALPHANUMERIC}++ (?: (?: {_JOINER} | {_THOUSANDS_COMMA} ) {_ALPHANUMERIC}++ )*+ [+\#]{{0,2}}
    | (?P<chinese> \p{{Han}}++ )
    | (?P<unspaced> {_UNSPACED}++ )""",
    regex.VERBOSE | regex.VERSION1,
)
# In an alphanumeric run such as rtx4090-ti, the parts are rtx, 4090 and ti, and the groups are rtx4090 and ti.
_PART_PATTERN = re.compile(rf"({FRACTION}|^\.\d+|\d[\d,]*(?:\.\d+)?|[^-_./&'+#,\d]{{1,{MAX_TOKEN_LENGTH}}})(?:'s\b)?")
_GROUP_PATTERN = re.compile(r"(?:[^-_./&'+#]+|(?<=\d)[./](?=\d))+")
_SEPARATORS = re.compile(r"'s\b|[-_./&',]")
# Too few digits for a part number. Without its separators, 1/2in would be 12in.
_QUANTITY = re.compile(r"(?=\d+[-./]\d)(?:\d[-./]?){2,5}\D*|\.\d+\D*")
# In 2-pack and 12-gauge the hyphen is grammatical, so no compound is emitted.
_NUMBER_HYPHEN_WORD = re.compile(r"[\d,./-]+-[a-z]{2,}")
_MAX_COMPOUND_LENGTH = 40
_SINGLE_WORD = re.compile(rf"[(\[\"]?([a-z]{{1,{MAX_TOKEN_LENGTH}}}|[0-9]+)[)\]\",.:;|]*")


def tokenize_product(chunk: str) -> ChunkTokens:
    """Tokenize folded text."""
    # Fast path: most chunks are a single word.
    if single_word := _SINGLE_WORD.fullmatch(chunk):
        return ((single_word[1], 0, *single_word.span(1), False),), 1
    tokens: list[TokenTuple] = []
    position_count = 0
    for run in _RUN_PATTERN.finditer(chunk, concurrent=False):
        if run.lastgroup:
            position_count += _RUN_TOKENIZERS[run.lastgroup](run[0], run.start(), position_count, tokens)
        else:
            position_count += _tokenize_alphanumeric(run[0], run.start(), position_count, tokens)
    return tuple(sorted(tokens, key=itemgetter(1))), position_count


def _tokenize_alphanumeric(run: str, offset: int, base_position: int, tokens: list[TokenTuple]) -> int:
    """Append the tokens of `run` to `tokens`, starting at `base_position`, and return the run's position count."""
    parts = list(_PART_PATTERN.finditer(run))
    for position, part in enumerate(parts, base_position):
        tokens.append((part[1].replace(",", ""), position, offset + part.start(), offset + part.end(), False))
    if parts[0].end() < len(run) <= _MAX_COMPOUND_LENGTH:
        for position, start, end in _find_compound_spans(run, parts):
            word = _strip_separators(run[start:end])
            tokens.append((word, base_position + position, offset + start, offset + end, True))
    return len(parts)


def _find_compound_spans(run: str, parts: list[re.Match[str]]) -> list[tuple[int, int, int]]:
    """Return (first part's index, start, end) for the whole run and for each group with several parts."""
    spans = [] if _NUMBER_HYPHEN_WORD.fullmatch(run) else [(0, 0, len(run))]
    if not run.isalnum() and (len(parts) > 2 or run[-1] in "+#"):
        group_ends = dict(group.span() for group in _GROUP_PATTERN.finditer(run))
        for position, part in enumerate(parts):
            start, end = part.start(), group_ends.get(part.start(), 0)
            if end > part.end() and end - start < len(run):
                spans.append((position, start, end))
    return spans


def _strip_separators(text: str) -> str:
    return text if _QUANTITY.fullmatch(text) else _SEPARATORS.sub("", text)


def _tokenize_chinese(run: str, offset: int, base_position: int, tokens: list[TokenTuple]) -> int:
    import rjieba

    tokens += [
        (character, base_position + index, offset + index, offset + index + 1, False)
        for index, character in enumerate(run)
    ]
    # Search mode also gives the words inside a longer one: 笔记 and 电脑 in 笔记本电脑.
    words = rjieba.tokenize(run, "search")
    tokens += [
        (word, base_position + start, offset + start, offset + end, True) for word, start, end in words if len(word) > 1
    ]
    return len(run)


def _tokenize_unspaced(run: str, offset: int, base_position: int, tokens: list[TokenTuple]) -> int:
    characters = [
        (character[0], position, offset + character.start(), offset + character.end(), False)
        for position, character in enumerate(GRAPHEME.finditer(run), base_position)
    ]
    tokens += characters
    tokens += [
        (left + right, position, start, end, True)
        for (left, position, start, _, _), (right, _, _, end, _) in pairwise(characters)
    ]
    return len(characters)


_RUN_TOKENIZERS = {"chinese": _tokenize_chinese, "unspaced": _tokenize_unspaced}
