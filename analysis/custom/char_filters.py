"""The character filters, and the correction of offsets into their output."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from html.entities import name2codepoint

from ...common import InvalidRequest
from .patterns import JavaPattern, compile_java_pattern
from .stream import CharFilter, Replacement, to_strings

_TAG_NAME = r"[^\W\d][\w.:-]*+"
_MARKUP = re.compile(
    rf"""<!--.*?(?:-->|\Z)
    | <!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)
    | <\s*+(?P<hidden>script|style)(?=[\s>]).*?(?:(?P<closed></\s*+(?P=hidden)\s*+>)|\Z)
    | <[!?][^>]*+(?:>|\Z)
    | <\s*+/\s*+(?P<end_tag>{_TAG_NAME})\s*+>
    | <\s*+(?P<start_tag>{_TAG_NAME})(?:\s(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^<>])*+)?/?>
    | &(?:\#(?P<decimal>[0-9]{{1,7}})|\#x(?P<hexadecimal>[0-9a-f]{{1,6}})|(?P<entity>[a-z0-9]{{2,8}}))(?:;|\Z)""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
# Any other tag becomes a line break.
_INLINE_TAGS = frozenset(
    {"a", "abbr", "acronym", "b", "basefont", "bdo", "big", "cite", "code", "dfn", "em", "font", "i", "img", "input"}
    | {"kbd", "label", "q", "s", "samp", "select", "small", "span", "strike", "strong", "sub", "sup", "textarea"}
    | {"tt", "u", "var"}
)
_ENTITIES = (
    {name: chr(code) for name, code in name2codepoint.items()}
    | {name.upper(): chr(name2codepoint[name]) for name in ("amp", "copy", "gt", "lt", "quot", "reg")}
    | {"apos": "'", "nbsp": " "}
)
_RULE_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.?)", re.DOTALL)
_ESCAPED_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}


class HtmlStripFilter(CharFilter, frozen=True, tag="html_strip"):
    escaped_tags: str | tuple[str, ...] = ()

    @cached_property
    def _kept_tags(self) -> frozenset[str]:
        return frozenset(map(str.lower, to_strings(self.escaped_tags)))

    def find_replacements(self, text: str) -> Iterable[Replacement]:
        return self._iter_replacements(text) if "<" in text or "&" in text else ()

    def _iter_replacements(self, text: str) -> Iterator[Replacement]:
        for match in _MARKUP.finditer(text):
            if match["cdata"] is not None:
                yield from ((match.start(), match.start("cdata"), ""), (match.end("cdata"), match.end(), ""))
            elif (new_text := self._convert_markup(match)) is not None:
                yield *match.span(), new_text

    def _convert_markup(self, match: re.Match[str]) -> str | None:
        """Return None if the markup stays."""
        if tag := (match["start_tag"] or match["end_tag"] or match["hidden"] or "").lower():
            if tag in self._kept_tags:
                return None
            return "" if tag in _INLINE_TAGS or (match["hidden"] and not match["closed"]) else "\n"
        if match["entity"]:
            return _ENTITIES.get(match["entity"])
        if digits := match["decimal"] or match["hexadecimal"]:
            code = int(digits, 10 if match["decimal"] else 16)
            return None if code > 0x10FFFF else "\ufffd" if 0xD800 <= code < 0xE000 else chr(code)
        return ""


class MappingFilter(CharFilter, frozen=True, tag="mapping"):
    mappings: tuple[str, ...]

    def __post_init__(self) -> None:
        _ = self._pattern

    @cached_property
    def _table(self) -> dict[str, str]:
        return parse_mapping_rules(self.mappings, "mappings")

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """The longest key wins."""
        return re.compile("|".join(map(re.escape, sorted(self._table, key=len, reverse=True))) or "(?!)")

    def find_replacements(self, text: str) -> Iterable[Replacement]:
        return [(*match.span(), self._table[match[0]]) for match in self._pattern.finditer(text)]


class PatternReplaceCharFilter(CharFilter, frozen=True, tag="pattern_replace"):
    pattern: str
    replacement: str = ""
    flags: str = ""

    def __post_init__(self) -> None:
        _ = self._compiled

    @cached_property
    def _compiled(self) -> tuple[JavaPattern, tuple[str | int, ...]]:
        pattern = compile_java_pattern(self.pattern, self.flags)
        return pattern, pattern.parse_replacement(self.replacement)

    def find_replacements(self, text: str) -> Iterable[Replacement]:
        pattern, parts = self._compiled
        return pattern.find_replacements(text, parts)


class OffsetMap:
    """Maps offsets in a filter's output to its input, as Lucene's `BaseCharFilter` does."""

    def __init__(self, replacements: Iterable[Replacement]) -> None:
        self._offsets, self._shifts = [0], [0]  # from each output offset on, the difference to the input offset
        for start, end, new_text in replacements:
            shift, old_length = self._shifts[-1], end - start
            if len(new_text) < old_length:
                self._offsets.append(start - shift + len(new_text))
                self._shifts.append(shift + old_length - len(new_text))
            # The additional characters all map to the last one that was replaced.
            for index in range(old_length, len(new_text)):
                self._offsets.append(start - shift + index)
                self._shifts.append(self._shifts[-1] - 1)

    def correct_offset(self, offset: int) -> int:
        return max(offset + self._shifts[bisect_right(self._offsets, offset) - 1], 0)


def parse_mapping_rules(rules: Iterable[str], parameter: str) -> dict[str, str]:
    """Parse rules such as `& => and`. Whitespace around each side is dropped, so a space is written `\\u0020`."""
    table = {}
    for rule in rules:
        key, arrow, value = rule.rpartition("=>")
        if not rule.strip() or (rule.startswith("#") and not arrow):
            continue
        key, value = (_RULE_ESCAPE.sub(_unescape_character, side.strip(" \t\r\n")) for side in (key, value))
        if not key or key in table:
            raise InvalidRequest(f"[{parameter}] has the {'repeated' if key else 'invalid'} rule [{rule}]")
        table[key] = value
    return table


def _unescape_character(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else _ESCAPED_CHARACTERS.get(match[1], match[1])
