"""Reader for Google Merchant Center product feeds, in RSS and Atom."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..common import InvalidRequest, limits
from .markup import clean_cell_text
from .table import NumberedRows, ReadContext, Row, Table, TextFile

FEED_START = re.compile(r"(?!.{,200}<html)<(?:[?!].*<)?(?:\w+:)?(?:rss|feed|RDF)[\s/>]", re.DOTALL)

_CHUNK_CHARACTERS = 2**16
_ITEM_TAGS = ("item", "entry")


def open_feed_table(file: TextFile, context: ReadContext) -> Table:
    def iter_rows() -> NumberedRows:
        line_number = 0
        for line_number, item in _FeedParser(file).iter_items():
            yield line_number, _convert_children(item, context)
        if not line_number:
            raise InvalidRequest(f"no products in {file.path}: the feed has no <item> or <entry> element")

    return Table(str(file.path), "line", iter_rows)


class _FeedParser:
    """Builds a tree for one item at a time. It declares no entity and opens no external resource."""

    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._builder = TreeBuilder()
        self._depth = 0  # inside the current item; 0 between items
        self._item_line = 0
        self._items: list[tuple[int, Element]] = []
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start_element, self._end_element
        parser.CharacterDataHandler, parser.EntityDeclHandler = self._add_text, self._refuse_entity

    def iter_items(self) -> Iterator[tuple[int, Element]]:
        with self._file.open_text() as text:
            try:
                chunk = text.read(_CHUNK_CHARACTERS).lstrip()  # Templates often emit a line before the declaration.
                while chunk:
                    next_chunk = text.read(_CHUNK_CHARACTERS)
                    self._parser.Parse(chunk, not next_chunk)
                    yield from self._items
                    self._items, chunk = [], next_chunk
            except expat.ExpatError as error:
                raise self._build_error(f"not valid XML: {expat.ErrorString(error.code)}") from None

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._depth:
            if _get_local_name(tag) not in _ITEM_TAGS:
                return
            self._builder, self._item_line = TreeBuilder(), self._parser.CurrentLineNumber
        self._depth += 1
        if self._depth > limits.MAX_NESTING_DEPTH:
            raise self._build_error(f"elements are nested more than {limits.MAX_NESTING_DEPTH} deep")
        self._builder.start(tag, attributes)

    def _end_element(self, tag: str) -> None:
        if self._depth:
            element = self._builder.end(tag)
            self._depth -= 1
            if not self._depth:
                self._items.append((self._item_line, element))

    def _add_text(self, text: str) -> None:
        if self._depth:
            self._builder.data(text)

    def _refuse_entity(self, name: str, *_: Any) -> None:
        raise self._build_error(f"the entity declaration [{name}] is not allowed; write its text in the feed")

    def _build_error(self, problem: str) -> InvalidRequest:
        return InvalidRequest(f"{self._file.path}, line {self._parser.CurrentLineNumber}: {problem}")


def _get_local_name(tag: str) -> str:
    return tag.rpartition(":")[2]


def _convert_children(parent: Element, context: ReadContext) -> Row:
    """A repeated element becomes a list. `g:id` overrides the `id` that Atom requires."""
    values_by_tag: defaultdict[str, list[Any]] = defaultdict(list)
    for child in parent:
        if value := _convert_element(child, context):
            values_by_tag[child.tag].append(value)
    return {
        context.resolve_field_name(_get_local_name(tag)): values if len(values) > 1 else values[0]
        for tag, values in sorted(values_by_tag.items(), key=lambda pair: ":" in pair[0])
    }


def _convert_element(element: Element, context: ReadContext) -> Row | str:
    is_prose = _get_local_name(element.tag) in ("title", "description", "summary", "content")
    if len(element) and not is_prose and not (element.text or "").strip():
        return _convert_children(element, context)
    texts = map(clean_cell_text, element.itertext())
    return " ".join(filter(None, texts)) or element.get("href") or element.get("term") or ""
