"""The `phonetic` token filter, with its default encoder: Metaphone, in the variant of Apache Commons Codec."""

import re
from typing import Literal

from .stream import ExpandingFilter, TokenStream

_MAX_CODE_LENGTH = 4
_INITIAL_REPLACEMENTS = {"KN": "N", "GN": "N", "PN": "N", "AE": "E", "WR": "R", "WH": "W", "X": "S"}
# Patterns and their codes. The first that matches at a position applies, and a character that none matches is silent.
_RULES = (
    *[(f"(?<={letter}){letter}", "") for letter in "BDFGHJKLMNPQRSTVWXYZ"],
    (r"(?<=M)B\Z|(?<=S)C(?=[EIY])|G(?=H(?![AEIOU]))|(?<=.)G(?=N)|(?<=[CSPTG])H|(?<=C)K|T(?=CH)", ""),
    ("(?<=S)C(?=H)|^C(?=H[AEIOU])", "K"),
    ("C(?=IA|H)|S(?=H|I[AO])|T(?=I[AO])", "X"),
    ("C(?=[EIY])|[SZ]", "S"),
    ("DG[EIY]|G(?=[EIY])", "J"),
    ("T(?=H)", "0"),
    ("P(?=H)|V", "F"),
    ("[CGQ]", "K"),
    ("D", "T"),
    ("X", "KS"),
    ("^[AEIOU]|[BFJKLMNPRT]|[HWY](?=[AEIOU])", None),  # the letter itself
)
_RULE_PATTERN = re.compile("|".join(f"({pattern})" for pattern, _ in _RULES), re.DOTALL)


class PhoneticFilter(ExpandingFilter, frozen=True, tag="phonetic"):
    encoder: Literal["metaphone"] = "metaphone"
    replace: bool = True

    def filter_stream(self, stream: TokenStream) -> None:
        tokens = []
        for token in stream.tokens:
            code = encode_metaphone(token[0]) or token[0]
            tokens.append((code, *token[1:]))
            if not self.replace and code != token[0]:
                tokens.append((token[0], 0, *token[2:]))
        stream.tokens = tokens


def encode_metaphone(term: str) -> str:
    word = term.upper()
    if len(term) == 1:
        return word
    if prefix := next(filter(word.startswith, _INITIAL_REPLACEMENTS), None):
        word = _INITIAL_REPLACEMENTS[prefix] + word.removeprefix(prefix)
    code = ""
    for match in _RULE_PATTERN.finditer(word):
        rule_code = _RULES[(match.lastindex or 0) - 1][1]
        if len(code := code + (match[0] if rule_code is None else rule_code)) >= _MAX_CODE_LENGTH:
            break
    return code[:_MAX_CODE_LENGTH]
