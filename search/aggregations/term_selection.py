"""The `include` and `exclude` of a `terms` aggregation: lists of values, or regular expressions in Lucene's syntax."""

import re
from typing import Any

import regex

from ...common import InvalidRequest, check_deadline, limits
from ...query.request import TermSelection
from ..collecting.values import FieldValues

_TOKEN = re.compile(r'"[^"]*"|\[\^?(?:\\.|[^\\])(?:\\.|[^]\\])*]|\{\d+(?:,\d*)?}|\\.|.', re.DOTALL)
_CLASS_ITEM = re.compile(r"(\\[dDsSwW])|\\?(.)(?:-(?!$)\\?(.))?", re.DOTALL)
_OPERATORS = {".": ".", "@": ".*", "#": "(?!)"}
_CLASSES = {r"\d": "0-9", r"\s": r"\t-\n\r ", r"\w": "0-9A-Z_a-z"}
_MAX_CACHED_TERMS = 2_048
_MAX_EXPANDED_SIZE = 100_000  # the `regex` module unrolls counted repetitions


class TermMatcher:
    def __init__(self, selection: TermSelection, values: FieldValues, parameter: str) -> None:
        self._parameter, self._pattern = parameter, None
        self._values = frozenset(map(values.parse_value, selection.values))
        self._results: dict[str, bool] = {}  # the same terms recur in each parent bucket
        if selection.pattern is None:
            return
        if values.field.type != "keyword":
            raise InvalidRequest(f"{parameter} must be a list of values, since [{values.field.name}] is not a keyword")
        try:
            flags = regex.DOTALL | (regex.IGNORECASE | regex.FULLCASE if values.field.ignore_case else 0)
            self._pattern = regex.compile(translate_pattern(selection.pattern), flags, cache_pattern=False)
        except (regex.error, RecursionError, InvalidRequest) as error:
            raise InvalidRequest(f"{parameter}: bad regular expression [{selection.pattern}]: {error}") from None

    def matches_term(self, term: Any) -> bool:
        if self._pattern is None:
            return term in self._values
        if (is_match := self._results.get(term)) is None:
            check_deadline()
            if len(self._results) >= _MAX_CACHED_TERMS:
                self._results.clear()
            try:
                is_match = self._results[term] = bool(self._pattern.fullmatch(term, timeout=limits.TERM_MATCH_SECONDS))
            except TimeoutError:
                raise InvalidRequest(
                    f"{self._parameter} took over {limits.TERM_MATCH_SECONDS} s to match one term; "
                    "remove nested repetition from the regular expression"
                ) from None
        return is_match


def translate_pattern(pattern: str) -> str:
    """Convert Lucene's syntax to Python's. Repetition operators stack: `a+?` is `(a+)?`."""
    groups: list[list[tuple[str, int]]] = [[]]  # for each open group, its atoms with their expanded sizes
    for token in _TOKEN.findall(pattern):
        atoms = groups[-1]
        if token == "(":
            groups.append([])
        elif token == ")" and len(groups) > 1:
            groups.pop()
            groups[-1].append((f"(?:{''.join(text for text, _ in atoms)})", sum(size for _, size in atoms)))
        elif token[0] in "?*+{" and token != "{" and atoms and atoms[-1][0] != "|":
            text, size = atoms.pop()
            atoms.append((f"(?:{text}){token}", size * max([1, *map(int, re.findall(r"\d+", token)[:1])])))
        else:
            atoms.append((_translate_atom(token), len(token)))
    if len(groups) > 1:
        raise InvalidRequest("[(] is not closed")
    if sum(size for _, size in groups[0]) > _MAX_EXPANDED_SIZE:
        raise InvalidRequest(f"its repetitions expand to over {_MAX_EXPANDED_SIZE:,} characters")
    return "".join(text for text, _ in groups[0])


def _translate_atom(token: str) -> str:
    if token in ("&", "~", "<"):
        raise InvalidRequest(f"the operator [{token}] is not supported; write [\\{token}] for the character")
    if token in ('"', "[", "{", ")", "\\"):
        raise InvalidRequest(f"[{token}] is not matched; write [\\{token}] for the character")
    if token == "|" or token in _OPERATORS:
        return _OPERATORS.get(token, token)
    if token.startswith("["):
        is_negated = token.startswith("[^")
        alternatives = "|".join(map(_translate_class_item, _CLASS_ITEM.finditer(token[1 + is_negated : -1])))
        return f"(?:(?!{alternatives}).)" if is_negated else f"(?>{alternatives})"
    if token.lower() in _CLASSES:
        return f"[{'^' * token.isupper()}{_CLASSES[token.lower()]}]"
    return (
        f"(?:{re.escape(token[1:-1])})"
        if token.startswith('"')
        else re.escape(token[-1] if token[0] == "\\" else token)
    )


def _translate_class_item(item: re.Match[str]) -> str:
    predefined, first, last = item.groups()
    return _translate_atom(predefined) if predefined else f"[{re.escape(first)}-{re.escape(last or first)}]"
