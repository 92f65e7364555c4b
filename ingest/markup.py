"""Cleans cell text, strips HTML, and parses lists stored in a cell."""

import ast
import html
import re
import unicodedata
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any

import orjson

_BLOCK_TAG_NAMES = (
    "article|blockquote|body|br|dd|div|dl|dt|figure|h[1-6]|head|hr|html|li|ol|p|pre|section|table|tbody|td|th|tr|ul"
)
_INLINE_TAG_NAMES = "a|b|em|font|i|iframe|img|meta|script|small|span|strong|style|sub|sup|u"
# Only real tags and entities count, so that "p < 0.05", "<XL>" and "R&D" stay as they are.
_MARKUP = re.compile(
    rf"</?(?:{_BLOCK_TAG_NAMES}|{_INLINE_TAG_NAMES})(?:\s[^<>=]*=(?:\s*[\"']|[^<>]*>)|\s*/?>)|&(?:[a-z]{{2,8}}|#\d+|#x[\da-f]+);",
    re.I,
)
_OBJECT_START = re.compile(r"""(?:\[\s*)?\{\s*["']""")
_BLOCK_NAMES = frozenset(_BLOCK_TAG_NAMES.split("|"))
_HIDDEN_NAMES = ("script", "style")
_PADDING = " \t\r\n\0\xa0\u3000\ufeff\u200b"


class _TextExtractor(HTMLParser):
    """A tokenizer, not a tree builder: that would drop the tags of a fragment such as `<td>a</td><td>b</td>`."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._is_hidden = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self._is_hidden = tag in _HIDDEN_NAMES

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden = False
        if tag in _BLOCK_NAMES or tag in _HIDDEN_NAMES:
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._is_hidden:
            self.parts.append(data)


def has_markup(text: str) -> bool:
    return ("<" in text or "&" in text) and _MARKUP.search(text) is not None


def strip_markup(text: str) -> str:
    if not has_markup(text):
        return text
    extractor = _TextExtractor()
    extractor.feed(text)
    extractor.close()
    return " ".join("".join(extractor.parts).split())


def clean_cell_text(text: str) -> str:
    """Strip padding and Excel's text wrapper, and normalize Unicode."""
    text = text.strip(_PADDING)
    if text[-1:] == '"' and text.startswith('="') and text.count('"') == 2:
        text = text[2:-1]  # ="00123" is how exports keep Excel from dropping zeros.
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def parse_list_literal(text: str) -> list[Any] | None:
    """Parse `["a", "b"]` or `['a', 'b']`, which is how data frames write a list to a cell."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    items = _parse_literal(text)
    return items if isinstance(items, list) and all(isinstance(item, str | int | float) for item in items) else None


def parse_object_literal(value: Any) -> Any:
    """Parse a cell that holds an object or a list of objects, in JSON, Python or Ruby syntax; else return None."""
    if type(value) is not str or not _OBJECT_START.match(value):
        return None
    return _parse_literal(value.replace('"=>nil', '":null').replace('"=>', '":'))


def _parse_literal(text: str) -> Any:
    with suppress(ValueError):
        return orjson.loads(text)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(text) if "'" in text else None
    return None


def expand_list_literal(value: Any) -> Any:
    items = parse_list_literal(value) if type(value) is str else None
    return value if items is None else items


def split_delimited_list(text: str) -> list[str]:
    # Commas come last because items such as "TV, audio & cameras" hold them.
    text = html.unescape(text) if has_markup(text) else text
    separator = next((mark for mark in "|;，、" if mark in text), ",")
    return [item for part in text.split(separator) if (item := part.strip())]
