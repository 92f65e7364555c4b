"""Users' regular expressions: Java's syntax, translated for the `regex` package and run under a time limit."""

import re
import threading
from collections.abc import Callable
from functools import lru_cache
from math import inf
from time import thread_time

import regex

from ...common import InvalidRequest, check_deadline, limits
from .stream import Replacement, check_growth, to_strings

_MAX_LENGTH_WITH_GIL = 1_000  # reacquiring the GIL costs more than matching a short text
_MAX_CACHED_TERMS, _MAX_CACHED_TERM_LENGTH = 4_096, 32
_MAX_REPEAT_PRODUCT = 20_000  # `regex` unrolls counted repeats when it compiles them
# A thread's time allowance grows by this much for each text and each character, up to `limits.REGEX_SECONDS`.
_SECONDS_PER_TEXT, _SECONDS_PER_CHARACTER = 200e-6, 10e-6

_FLAG_LETTERS = {
    "CASE_INSENSITIVE": "i",
    "MULTILINE": "m",
    "DOTALL": "s",
    "COMMENTS": "x",
    "UNICODE_CASE": "u",
    "UNICODE_CHAR_CLASS": "U",
    "UNICODE_CHARACTER_CLASS": "U",
    "UNIX_LINES": "d",
    "LITERAL": "",
}
_SYNTAX = re.compile(
    r"""\\Q(?P<quoted>.*?)(?:\\E|\Z) | \\x\{(?P<code>[0-9a-fA-F]{1,6})\} | \\0(?P<octal>[0-3]?[0-7]{1,2})
    | \\k<(?P<reference>\w+)> | \\[pP]\{[^}]*\} | \\. | \(\?(?P<flags>[a-zA-Z]*(?:-[a-zA-Z]*)?)[:)]
    | \{(?P<count>\d+)(?:,\d*)?\} | \[\^?\]? | --+ | \|\| | ~~ | .""",
    re.VERBOSE | re.DOTALL,
)
# In Java these classes are ASCII unless the flag U is set.
_ASCII_CLASSES = (
    {"d": "0-9", "w": "a-zA-Z0-9_", "s": r" \t-\r"}
    | {
        f"p{{{name}}}": rf"\p{{{name}}}&&\p{{ASCII}}"
        for name in ("Lower", "Upper", "Alpha", "Digit", "Alnum", "Graph", "Print", "Blank", "Cntrl", "XDigit", "Space")
    }
    | {"p{Punct}": r"!-/:-@\[-`{-~"}
)
_CLASSES = {"h": r" \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000", "v": r"\n-\r\x85\u2028\u2029"}
_ESCAPES = {r"\e": r"\x1b", r"\z": r"\Z", r"\Z": r"(?=(?:\r\n|[\n\r])?\Z)"}
_ASCII_BOUNDARIES = {r"\b": r"(?a:\b)", r"\B": r"(?a:\B)"}
_REPLACEMENT_SYNTAX = re.compile(r"\\(.)|\$(\d+)|\$\{(\w+)\}|([^\\$]+)|.", re.DOTALL)


class _Allowance(threading.local):
    seconds: float = limits.REGEX_SECONDS


_allowance = _Allowance()


class JavaPattern:
    """`flags` has the names of `java.util.regex.Pattern`, separated by `|`."""

    def __init__(self, source: str, flags: str = "") -> None:
        self._source = source
        if len(source) > limits.MAX_PATTERN_CHARACTERS:
            raise InvalidRequest(f"a pattern is longer than {limits.MAX_PATTERN_CHARACTERS:,} characters")
        names = to_strings(flags.upper().replace("|", ","))
        if unknown := [name for name in names if name not in _FLAG_LETTERS]:
            raise InvalidRequest(f"[flags] has [{unknown[0]}], which is not one of {', '.join(_FLAG_LETTERS)}")
        letters = "".join([_FLAG_LETTERS[name] for name in names])
        try:
            translated = _translate_pattern(f"(?{letters})" + (f"\\Q{source}" if "LITERAL" in names else source))
            # Java has no full case folding (ß and ss), which version 1 enables.
            self._pattern = regex.compile("(?-f)" + translated, regex.VERSION1)
        except (regex.error, ValueError, RecursionError) as error:
            raise InvalidRequest(f"bad pattern [{source}]: {getattr(error, 'msg', error)}") from None
        self.group_count = self._pattern.groups
        self._has_short_match = lru_cache(_MAX_CACHED_TERMS)(lambda term: bool(self.find_matches(term)))

    def has_match(self, term: str) -> bool:
        """Cached, since the parts of words recur, and a search with a timeout reads the clock."""
        return self._has_short_match(term) if len(term) <= _MAX_CACHED_TERM_LENGTH else bool(self.find_matches(term))

    def find_matches(self, text: str) -> list[regex.Match[str]]:
        # Most texts have no match, and an answer within their own allowance needs no accounting.
        try:
            if len(text) <= _MAX_LENGTH_WITH_GIL and not self._pattern.search(
                text, concurrent=False, timeout=_SECONDS_PER_TEXT
            ):
                return []
        except TimeoutError:
            pass
        return self._run_with_limit(self._find_matches, text)

    def is_full_match(self, text: str) -> bool:
        return self._run_with_limit(self._test_full_match, text)

    def _find_matches(self, text: str, timeout: float) -> list[regex.Match[str]]:
        matches, start, deadline, is_long = [], 0, None, len(text) > _MAX_LENGTH_WITH_GIL
        while start <= len(text):
            for match in self._pattern.finditer(text, start, concurrent=is_long, timeout=timeout):
                matches.append(match)
                if match.end() == match.start():
                    break
            else:
                break
            # After an empty match, Java does not try for a longer one at the same offset.
            start, deadline = match.end() + 1, deadline or thread_time() + timeout
            if thread_time() > deadline:
                raise TimeoutError
        return matches

    def _test_full_match(self, text: str, timeout: float) -> bool:
        return self._pattern.fullmatch(text, concurrent=False, timeout=timeout) is not None

    def _run_with_limit[T](self, match_text: Callable[[str, float], T], text: str) -> T:
        """Raises InvalidRequest if this call, or the thread's recent calls together, take too long."""
        extra_seconds, start = _SECONDS_PER_TEXT + _SECONDS_PER_CHARACTER * len(text), thread_time()
        try:
            result = match_text(text, limits.REGEX_SECONDS + extra_seconds)
            excess_seconds = thread_time() - start - extra_seconds
        except TimeoutError, MemoryError:
            result, excess_seconds = None, inf
        if excess_seconds > _allowance.seconds or result is None:
            _allowance.seconds = limits.REGEX_SECONDS
            raise InvalidRequest(
                f"the pattern [{self._source}] exceeded the time limit of {limits.REGEX_SECONDS:g} s; "
                "remove nested or overlapping repeats from it"
            )
        _allowance.seconds = min(_allowance.seconds - excess_seconds, limits.REGEX_SECONDS)
        if excess_seconds > 0:
            check_deadline()
        return result

    def parse_replacement(self, replacement: str) -> tuple[str | int, ...]:
        """Return the literal texts and group numbers of a replacement such as `$1.$2`."""
        parts: list[str | int] = []
        for escaped, digits, name, literal in _REPLACEMENT_SYNTAX.findall(replacement):
            # Java takes as many digits as still name a group.
            sizes = [size for size in range(1, len(digits[:4]) + 1) if int(digits[:size]) <= self.group_count]
            if sizes:
                parts += int(digits[: sizes[-1]]), digits[sizes[-1] :]
            elif name in self._pattern.groupindex:
                parts.append(self._pattern.groupindex[name])
            elif escaped or literal:
                parts.append(escaped or literal)
            else:
                raise InvalidRequest(f"[replacement] [{replacement}] names no group of the pattern; write \\$ for a $")
        return tuple(parts)

    def find_replacements(self, text: str, parts: tuple[str | int, ...]) -> list[Replacement]:
        replacements, length = [], 0
        for match in self.find_matches(text):
            pieces = [part if isinstance(part, str) else match[part] or "" for part in parts]
            check_growth(length := length + sum(map(len, pieces)), len(text))
            replacements.append((*match.span(), "".join(pieces)))
        return replacements


@lru_cache(256)
def compile_java_pattern(source: str, flags: str = "") -> JavaPattern:
    return JavaPattern(source, flags)


def _translate_pattern(source: str) -> str:
    pieces, class_depth = [], 0
    flags = [set[str]()]  # of each open group
    sizes, last_size = [0], 1  # the unrolled size of each open group, and of the last element
    for match in _SYNTAX.finditer(source):
        token, element_size = match[0], 1
        if match.lastgroup in ("quoted", "code", "octal"):
            text = match[match.lastgroup]
            text = text if match.lastgroup == "quoted" else chr(int(text, 16 if match.lastgroup == "code" else 8))
            token = "".join([f"\\U{ord(character):08x}" for character in text])
        elif token[0] == "\\":
            token = rf"\g<{match['reference']}>" if match["reference"] else _translate_escape(token, "U" in flags[-1])
        elif token[0] == "[":
            class_depth += 1
            token = token.replace("]", r"\]")
        elif class_depth:
            class_depth -= token == "]"
            token = "\\" + "\\".join(token) if token[:2] in ("--", "||", "~~") or token == ":" else token
        elif match["flags"] is not None:
            enabled, _, disabled = match["flags"].partition("-")
            if token[-1] == ":":
                flags.append(set(flags[-1]))
                sizes.append(0)
            flags[-1] = (flags[-1] | set(enabled)) - set(disabled)
            enabled, disabled = re.sub("[uUd]", "", enabled), re.sub("[uUd]", "", disabled)
            token = f"(?{enabled}-f{disabled}{token[-1]}"
        elif token == "(":
            flags.append(set(flags[-1]))
            sizes.append(0)
        elif token == ")" and len(sizes) > 1:
            flags.pop()
            element_size = sizes.pop()
        elif match["count"]:
            element_size = last_size * max(int(match["count"]), 1)
        elif token == "." and flags[-1].isdisjoint("sd"):
            token = r"[^\n\r\x85\u2028\u2029]"
        elif not token.isascii() and flags[-1] & set("iuU") == {"i"}:
            token = f"(?-i:{token})"
        sizes[-1], last_size = sizes[-1] + element_size, element_size
        if sizes[-1] > _MAX_REPEAT_PRODUCT:
            raise ValueError(f"its counted repeats add up to more than {_MAX_REPEAT_PRODUCT:,}")
        pieces.append(token)
    return "".join(pieces)


def _translate_escape(escape: str, is_unicode: bool) -> str:
    name = escape[1:2].lower() + escape[2:]
    if members := _CLASSES.get(name) or (None if is_unicode else _ASCII_CLASSES.get(name)):
        return f"[^{members}]" if escape[1].isupper() else f"[{members}]"
    return _ESCAPES.get(escape) or (escape if is_unicode else _ASCII_BOUNDARIES.get(escape, escape))
