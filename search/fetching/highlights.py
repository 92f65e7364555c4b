"""Marks the query's terms in the hits' text. The text is always escaped, so a result is safe to put in a page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import chain

from ...common import InvalidRequest, charge_budget, check_budget, check_deadline, count_text_bytes
from ...index.documents.flatten import flatten_cell, flatten_documents
from ...index.schema import STRING_TYPES, Field, to_text
from ...query import Json
from ...query.hit_options import Highlight, HighlightField
from ..binding.context import BindContext
from .fragments import Fragment, find_word_boundary, split_into_fragments
from .spans import Span, TermSpanFinder, merge_spans

_BATCH_SIZE = 32
_FRAGMENT_BYTES = 16  # JSON overhead per fragment
_NEEDS_ESCAPING = re.compile("[&<>\"']").search
_FIRST_IDEOGRAPH = "\u2e80"


class Highlighter:
    def __init__(self, context: BindContext, options: Highlight, terms: Iterable[tuple[str, str]]) -> None:
        """`terms` are the query's (field, term) pairs."""
        self._schema = context.schema
        terms_by_field: dict[str | None, set[str]] = {}
        for name, term in terms:
            terms_by_field.setdefault(name if options.require_field_match else None, set()).add(term)
        self._fields: dict[str, _FieldHighlighter] = {}
        for field_options in options.fields:
            for field in _resolve_highlight_fields(context, field_options.field):
                check_deadline()
                # A field and its sub-fields hold the same text, so a match in any of them counts.
                finders = [
                    TermSpanFinder(self._schema.get_index_analyzer(sibling), field_terms)
                    for sibling in self._schema.fields.values()
                    if sibling.path == field.path
                    and (field_terms := terms_by_field.get(sibling.name) or terms_by_field.get(None))
                ]
                self._fields[field.name] = _FieldHighlighter(
                    (field.path, *self._schema.copy_sources.get(field.path, ())), finders, options, field_options
                )

    def highlight_documents(self, documents: Sequence[Json]) -> list[dict[str, list[str]]]:
        """For each document, the fragments of each field that has any."""
        is_nested = any("." in path for field in self._fields.values() for path in field.paths)
        nested = flatten_documents(self._schema, documents) if is_nested else {}
        highlights: list[dict[str, list[str]]] = [{} for _ in documents]
        for name, field in self._fields.items():
            columns = [nested.get(path) or [document.get(path) for document in documents] for path in field.paths]
            cells = columns[0] if len(columns) == 1 else map(list, zip(*columns, strict=True))
            values = [[cell] if type(cell) is str else list(map(to_text, flatten_cell(cell))) for cell in cells]
            for highlight, fragments in zip(highlights, field.highlight_values(values), strict=True):
                if fragments:
                    highlight[name] = fragments
        return highlights


class _FieldHighlighter:
    def __init__(
        self, paths: tuple[str, ...], finders: list[TermSpanFinder], options: Highlight, field_options: HighlightField
    ) -> None:
        self.paths, self._finders = paths, finders  # its own source path, then those that are copied to it
        self._pre_tag = options.pre_tag if field_options.pre_tag is None else field_options.pre_tag
        self._post_tag = options.post_tag if field_options.post_tag is None else field_options.post_tag
        self._tag_bytes = count_text_bytes((self._pre_tag, self._post_tag))
        self._fragment_count = (
            options.number_of_fragments
            if field_options.number_of_fragments is None
            else field_options.number_of_fragments
        )
        self._fragment_size = (
            options.fragment_size if field_options.fragment_size is None else field_options.fragment_size
        )
        self._no_match_size = (
            options.no_match_size if field_options.no_match_size is None else field_options.no_match_size
        )

    def highlight_values(self, documents: list[list[str]]) -> Iterator[list[str]]:
        """Yield the fragments of each document, given as the list of its field values."""
        for start in range(0, len(documents), _BATCH_SIZE):
            check_deadline()
            batch = documents[start : start + _BATCH_SIZE]
            spans = iter(self._find_spans(list(chain.from_iterable(batch))))
            for texts in batch:
                if fragments := self._select_fragments(texts, spans):
                    charge_budget("reply bytes", _FRAGMENT_BYTES * len(fragments) + count_text_bytes(fragments))
                yield fragments

    def _find_spans(self, texts: list[str]) -> list[list[Span]]:
        spans_by_finder = [finder.find_spans(texts) for finder in self._finders]
        return (
            spans_by_finder[0]
            if len(spans_by_finder) == 1
            else [merge_spans(chain(*text_spans)) for _, *text_spans in zip(texts, *spans_by_finder, strict=True)]
        )

    def _select_fragments(self, texts: list[str], span_iterator: Iterator[list[Span]]) -> list[str]:
        """Return the best fragments in text order. Consumes one item of `span_iterator` per text."""
        fragments: list[Fragment] = []
        for text in texts:
            if spans := next(span_iterator):
                spans = spans if text.isascii() else _drop_redundant_unigrams(text, spans)
                fragments += split_into_fragments(text, spans, self._fragment_size if self._fragment_count else 0)
        if 0 < self._fragment_count < len(fragments):
            ranking = sorted(range(len(fragments)), key=lambda index: fragments[index].score, reverse=True)
            fragments = [fragments[index] for index in sorted(ranking[: self._fragment_count])]
        if not fragments and self._no_match_size and (text := next(filter(None, texts), "")):
            return [escape(text[: find_word_boundary(text, 1, self._no_match_size)])]
        # The tags can be hundreds of times the size of the text.
        check_budget("reply bytes", self._tag_bytes * sum([len(fragment.spans) for fragment in fragments]))
        return list(map(self._format_fragment, fragments))

    def _format_fragment(self, fragment: Fragment) -> str:
        text, offset, pieces = fragment.text, fragment.start, []
        to_html = escape if _NEEDS_ESCAPING(text, offset, fragment.end) else str
        for start, end in fragment.spans:
            pieces += to_html(text[offset:start]), self._pre_tag, to_html(text[start:end]), self._post_tag
            offset = end
        return "".join(pieces) + to_html(text[offset : fragment.end])


def _resolve_highlight_fields(context: BindContext, name: str) -> list[Field]:
    """A wildcard pattern yields one field per source path."""
    if "*" in name:
        by_path: dict[str, Field] = {}
        for field in context.schema.match_fields(name):
            if field.type in STRING_TYPES:
                by_path.setdefault(field.path, field)
        return list(by_path.values())
    field = context.resolve_field(name, "[highlight.fields]")
    if field is not None and field.type not in STRING_TYPES and context.strict:
        raise InvalidRequest(f"[highlight.fields] takes text and keyword fields, but [{name}] is {field.type}")
    return [] if field is None else [field]


def _drop_redundant_unigrams(text: str, spans: list[Span]) -> list[Span]:
    """Chinese matches by character too. Once 笔记本 is marked, the 本 of 日本 would be noise."""
    matched_characters = {character for start, end in spans if end - start > 1 for character in text[start:end]}
    return [
        (start, end)
        for start, end in spans
        if end - start > 1 or text[start] < _FIRST_IDEOGRAPH or text[start] not in matched_characters
    ]
