"""Parses the text of a `simple_query_string` as Lucene does: an operator that makes no sense is ignored."""

import re
from typing import Literal, NamedTuple

from ...common import InvalidRequest, check_deadline, limits
from ...query import check_count
from ...query.parsing.values import build_unknown_error
from ...query.queries import Operator

# In the order of their bits, since Java clients send a bit mask.
_FLAGS = ("AND", "NOT", "OR", "PREFIX", "PHRASE", "PRECEDENCE", "ESCAPE", "WHITESPACE", "FUZZY", "NEAR")
_FLAG_GROUPS = {"ALL": _FLAGS, "NONE": (), "SLOP": ("NEAR",)}
_DELIMITERS = {"AND": "+", "OR": "|", "PHRASE": '"', "PRECEDENCE": "()", "WHITESPACE": " \t\n\r"}
_OPERATORS: dict[str, Operator] = {"+": "and", "|": "or"}
_INTEGER = re.compile(r"\+?\d{1,10}")
_DEFAULT_DISTANCE = 2


class Operand(NamedTuple):
    kind: Literal["term", "phrase", "prefix", "fuzzy", "empty"]  # () and "" are empty, and cancel their operator
    text: str
    distance: int = 0  # a phrase's slop, or a fuzzy term's edits


class Clause(NamedTuple):
    """Operators have no precedence: each joins all earlier clauses of its group with this one."""

    operand: Operand | list[Clause]  # a list is a parenthesized group
    operator: Operator | None  # None takes the default
    is_negated: bool


def parse_query_syntax(text: str, flags: str) -> list[Clause]:
    enabled = set[str]()
    if re.fullmatch("-?[0-9]{1,10}", flags):
        flags = "|".join(["NONE", *(flag for bit, flag in enumerate(_FLAGS) if int(flags) >> bit & 1)])
    for flag in flags.upper().split("|"):
        if flag not in _FLAGS and flag not in _FLAG_GROUPS:
            raise build_unknown_error("flag in [simple_query_string.flags]", flag, [*_FLAGS, *_FLAG_GROUPS])
        enabled.update(_FLAG_GROUPS.get(flag, (flag,)))
    return _Parser(text, enabled).parse_group(0, len(text), 0)


class _Parser:
    def __init__(self, text: str, flags: set[str]) -> None:
        self._text, self._flags = text, flags
        self._delimiters = "".join(characters for flag, characters in _DELIMITERS.items() if flag in flags)
        self._clause_count = 0
        # The offsets of the characters that a backslash escapes, and the offset of each group's closing parenthesis.
        escapes = re.finditer(r"\\.?", text, re.DOTALL) if "ESCAPE" in flags else ()
        self._escaped = {escape.start() + 1 for escape in escapes}
        self._group_ends, open_offsets = dict[int, int](), []
        for offset, character in enumerate(text):
            if character == "(" and offset not in self._escaped:
                open_offsets.append(offset)
            elif character == ")" and offset not in self._escaped and open_offsets:
                self._group_ends[open_offsets.pop()] = offset

    def parse_group(self, offset: int, end: int, depth: int) -> list[Clause]:
        if depth > limits.MAX_NESTING_DEPTH:
            raise InvalidRequest(f"[simple_query_string] has over {limits.MAX_NESTING_DEPTH} levels of parentheses")
        clauses, operator, is_negated = list[Clause](), None, False
        while offset < end:
            check_deadline()
            character, operand = self._text[offset], None
            if character == "-" and "NOT" in self._flags:
                offset, is_negated = offset + 1, not is_negated
                continue
            if character not in self._delimiters:
                operand, offset = self._parse_term(offset, end)
            elif character == "(" and (group_end := self._group_ends.get(offset, end)) < end:
                operand, offset = self.parse_group(offset + 1, group_end, depth + 1), group_end + 1
                if self._text[group_end - 1] == "(" and not operand:
                    operand = Operand("empty", "")
            elif character == '"':
                operand, offset = self._parse_phrase(offset + 1, end)
            else:
                operator = operator or _OPERATORS.get(character)
                offset += 1
            if operand is not None:
                self._clause_count += 1
                check_count("terms in the query text", self._clause_count, limits.MAX_CLAUSES)
                clauses.append(Clause(operand, operator, is_negated))
                operator = None
            is_negated = False
        return clauses

    def _parse_phrase(self, start: int, end: int) -> tuple[Operand | None, int]:
        """Without a closing quote, the opening one is skipped."""
        if (close := self._find_unescaped('"', start, end)) == end:
            return None, start
        text, offset = self._unescape(start, close), close + 1
        if "NEAR" not in self._flags or offset == end or self._text[offset] != "~":
            return Operand("phrase" if text else "empty", text), offset
        if offset + 1 == end:
            return Operand("phrase", text), end
        slop, offset = self._parse_distance(offset + 1, end)
        return Operand("phrase", text, slop), offset + 1  # Lucene also skips the delimiter

    def _parse_term(self, start: int, end: int) -> tuple[Operand | None, int]:
        stop = self._find_unescaped(self._delimiters + "~" * ("FUZZY" in self._flags), start + 1, end)
        if not (text := self._unescape(start, stop)):
            return None, stop
        if stop < end and self._text[stop] == "~":
            edits, stop = self._parse_distance(stop + 1, end)
            return Operand("fuzzy", text, min(edits, 2)) if edits else Operand("term", text), stop
        if "PREFIX" in self._flags and len(text) > 1 and self._text[stop - 1] == "*" and stop - 1 not in self._escaped:
            return Operand("prefix", text[:-1]), stop
        return Operand("term", text), stop

    def _parse_distance(self, start: int, end: int) -> tuple[int, int]:
        """Anything but a 32-bit number counts as 0."""
        stop = next((offset for offset in range(start, end) if self._text[offset] in self._delimiters), end)
        digits = self._text[start:stop]
        distance = int(digits) if _INTEGER.fullmatch(digits) else 0 if digits else _DEFAULT_DISTANCE
        return distance if distance < 2**31 else 0, stop

    def _find_unescaped(self, characters: str, start: int, end: int) -> int:
        offsets = (offset for offset in range(start, end) if self._text[offset] in characters)
        return next((offset for offset in offsets if offset not in self._escaped), end)

    def _unescape(self, start: int, end: int) -> str:
        return "".join(self._text[offset] for offset in range(start, end) if offset + 1 not in self._escaped)
