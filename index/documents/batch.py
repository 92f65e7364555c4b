"""Validates documents against the schema, and parses their values into columns and texts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain, compress, pairwise, repeat
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...analysis.custom import CustomAnalyzer
from ...common import InvalidRequest, WrittenFloat, encode_json, limits
from ...query import Json, check_count
from ...query.parsing.text import dump_compact_json
from ..columns import BaseColumn, Column, SparseColumn, compact_column, compute_offsets, dictionary_encode
from ..postings.inverted_index import ForwardIndex, Postings
from ..postings.tokenization import tokenize_documents
from ..schema import NUMBER_TYPES, Field, Schema, to_text
from ..schema.completion_field import CompletionField
from ..schema.vector_field import VectorField
from ..vectors.validation import parse_document_vector
from .copy_to import add_copied_cells
from .dynamic_mapping import add_dynamic_fields, add_template_objects
from .flatten import Cells, expand_cells, flatten_cell, flatten_sources, flatten_with_nulls, gather_cells
from .json_scanner import CellCodes
from .nested import split_nested_objects
from .special_fields import build_special_column, encode_unit_vector


class NestedBatch(NamedTuple):
    """The objects at a nested path. Those of parent row r are the rows `offsets[r]:offsets[r + 1]` of `batch`."""

    offsets: NDArray[np.int64]
    batch: DocumentBatch  # an object has the id of its root document


@dataclass
class DocumentBatch:
    """Parsed and validated documents. `schema` includes the fields that they added dynamically."""

    schema: Schema
    ids: Sequence[str]
    sources: Sequence[bytes]
    cells: Cells  # the distinct cells of each path
    cell_codes: dict[str, CellCodes]  # for each path, each document's index into `cells`
    columns: dict[str, BaseColumn]
    nested: dict[str, NestedBatch]  # by child path; none without objects
    _postings: Postings | None = None
    _forward_indexes: dict[Field, ForwardIndex] | None = None

    @classmethod
    def parse_documents(cls, schema: Schema, ids: Sequence[str], sources: Sequence[bytes]) -> DocumentBatch:
        """Parses the stored JSON, so that a rebuilt index gets exactly the same values as the original write."""
        try:
            return cls._parse_scope(schema, ids, sources)
        except InvalidRequest as error:
            if len(ids) == 1:
                raise InvalidRequest(f"document [{ids[0]}]: {error}") from None
            # Bisect to find the first invalid document, at twice the cost of parsing the batch.
            middle = len(ids) // 2
            cls.parse_documents(
                cls.parse_documents(schema, ids[:middle], sources[:middle]).schema, ids[middle:], sources[middle:]
            )
            raise

    @classmethod
    def _parse_scope(cls, schema: Schema, ids: Sequence[str], sources: Sequence[bytes]) -> DocumentBatch:
        cells, cell_codes = flatten_sources(schema, sources)
        # A template can map an object as nested, as disabled or as a point, which changes the cells.
        while (extended := add_template_objects(schema, cells)) is not schema:
            cells, cell_codes = flatten_sources(schema := extended, sources)
        nested = {}
        for path, offsets, object_ids, objects in _iter_nested_objects(schema, ids, cells, cell_codes):
            batch = cls._parse_scope(schema.get_scope(path), object_ids, objects)
            nested[path] = NestedBatch(offsets, batch)
            if batch.schema.definition is not schema.definition:
                schema = batch.schema.get_scope(schema.path)
        schema = add_dynamic_fields(schema, cells)
        if schema.copy_sources:
            add_copied_cells(schema, sources, cells, cell_codes)
            schema = add_dynamic_fields(schema, {path: cells[path] for path in schema.copy_sources if path in cells})
        columns = {
            name: _expand_column(_build_column(schema, field, cells[field.path]), cell_codes[field.path], len(ids))
            for name, field in schema.fields.items()
            if field.path in cells
        }
        batch = cls(schema, ids, sources, cells, cell_codes, columns, nested)
        if nested and not schema.path:
            check_count("nested objects", int(batch._count_nested_objects().max()), limits.MAX_NESTED_OBJECTS)
        # A custom analyzer can reject a document, so it runs as part of validation.
        batch._forward_indexes = {
            field: batch._tokenize_field(field)
            for field in schema.text_fields
            if field.path in cells and isinstance(schema.get_analyzer(field.analyzer), CustomAnalyzer)
        }
        return batch

    @classmethod
    def parse_unvalidated(cls, schema: Schema, ids: Sequence[str], sources: Sequence[bytes]) -> DocumentBatch:
        """Parse without columns or validation, which suffices to compare stored documents with new versions."""
        cells, cell_codes = flatten_sources(schema, sources)
        add_copied_cells(schema, sources, cells, cell_codes)
        nested = {
            path: NestedBatch(offsets, cls.parse_unvalidated(schema.get_scope(path), object_ids, objects))
            for path, offsets, object_ids, objects in _iter_nested_objects(schema, ids, cells, cell_codes)
        }
        return cls(schema, ids, sources, cells, cell_codes, {}, nested)

    def _count_nested_objects(self) -> NDArray[np.int64]:
        """Return each row's number of objects, over all nested paths and levels."""
        counts = np.zeros(len(self.ids), np.int64)
        for offsets, batch in self.nested.values():
            counts += np.diff(compute_offsets(batch._count_nested_objects() + 1)[offsets])
        return counts

    def build_postings(self) -> Postings:
        if self._postings is None:
            for _, batch in self.nested.values():
                batch.build_postings()
            fields = [field for field in self.schema.text_fields if field.path in self.cells]
            self._postings = Postings.from_forward_indexes(
                self.schema, {field: self._tokenize_field(field) for field in fields}
            )
        return self._postings

    def _tokenize_field(self, field: Field) -> ForwardIndex:
        if self._forward_indexes and field in self._forward_indexes:
            return self._forward_indexes[field]
        indexes, docs = self.cell_codes[field.path]
        texts = gather_cells(self._get_distinct_texts(field.path), indexes)
        try:
            words, positions, starts_clause = tokenize_documents(self.schema.get_analyzer(field.analyzer), texts)
        except InvalidRequest as error:
            raise InvalidRequest(f"cannot analyze the text field [{field.name}]: {error}") from None
        return ForwardIndex(
            compact_column(words if docs is None else SparseColumn(len(self.ids), docs, words)),
            positions,
            starts_clause,
        )

    def find_unchanged_paths(self, rows: list[int], other: DocumentBatch) -> frozenset[str]:
        """Return the mapped paths at which `rows` have the same values as the documents of `other`."""
        is_every_row = rows == list(range(len(self.ids)))

        def is_unchanged(path: str) -> bool:
            if path not in self.cells or path not in other.cells:
                return path not in self.cells and path not in other.cells
            cells = expand_cells(self.cells[path], self.cell_codes[path], len(self.ids))
            cells = cells if is_every_row else list(map(cells.__getitem__, rows))
            other_cells = expand_cells(other.cells[path], other.cell_codes[path], len(other.ids))
            return encode_json(cells) == encode_json(other_cells)  # in Python, 1 == 1.0 == True

        paths = {*self.schema.child_paths, *(field.path for field in self.schema.fields.values())}
        return frozenset(filter(is_unchanged, paths))

    def get_texts(self, path: str) -> list[Sequence[str]]:
        """Return each document's values at `path`, as strings."""
        if path not in self.cells:
            return [()] * len(self.ids)
        return expand_cells(self._get_distinct_texts(path), self.cell_codes[path], len(self.ids), ())

    def get_field_vectors(self, field: VectorField) -> list[bytes | None]:
        """Return each document's unit vector, as stored."""
        if field.path not in self.cells:
            return [None] * len(self.ids)
        vectors = [encode_unit_vector(field, cell) for cell in self.cells[field.path]]
        return expand_cells(vectors, self.cell_codes[field.path], len(self.ids))

    def get_indexed_texts(self) -> list[list[tuple[str, Sequence[Any]]]]:
        """Return each document's text field values, and those of each of its nested objects.

        Two versions have equal texts iff they have equal postings and equal numbers of nested objects.
        """
        rows = self._zip_field_texts(dict.fromkeys(field.path for field in self.schema.text_fields))
        for path, (offsets, batch) in self.nested.items():
            texts = batch.get_indexed_texts()
            for row, (start, end) in zip(rows, pairwise(offsets.tolist()), strict=True):
                if start < end:
                    row.append((path, texts[start:end]))
        return rows

    def get_embedding_texts(self, extra_paths: Iterable[str] = ()) -> list[str]:
        """Return each document's model input: the values of the embedded fields, then those of `extra_paths`."""
        paths = dict.fromkeys([*self.schema.embedded_paths, *extra_paths])
        rows, has_copies = self._zip_field_texts(paths), not paths.keys().isdisjoint(self.schema.copy_sources)
        select = dict.fromkeys if has_copies else iter  # a copied value is embedded once
        return [" ".join(select(text for _, values in row for text in values if text.strip())) for row in rows]

    def _get_distinct_texts(self, path: str) -> list[Sequence[str]]:
        cells = self.cells[path]
        if set(map(type, cells)) == {list} and set(map(type, chain.from_iterable(cells))) <= {str}:
            return list(map(tuple, cells))
        return [(cell,) if type(cell) is str else tuple(map(to_text, flatten_cell(cell))) for cell in cells]

    def _zip_field_texts(self, paths: Iterable[str]) -> list[list[tuple[str, Sequence[Any]]]]:
        """For each document, (path, texts) for those of `paths` at which it has a value."""
        rows: list[list[tuple[str, Sequence[str]]]] = [[] for _ in self.ids]
        for path in filter(self.cells.__contains__, paths):
            indexes, docs = self.cell_codes[path]
            entries = gather_cells([texts and (path, texts) for texts in self._get_distinct_texts(path)], indexes)
            for row, entry in zip(rows if docs is None else gather_cells(rows, docs), entries, strict=True):
                if entry:
                    row.append(entry)
        return rows


def validate_id(value: Any) -> str:
    if type(value) is str and value.isascii() and 0 < len(value) <= limits.MAX_ID_BYTES:
        return value
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return str(int(value))
    if not isinstance(value, str) or not value:
        raise InvalidRequest(f"every document needs an [_id] that is a non-empty string, not {value!r}")
    try:
        if len(encoded := value.encode()) <= limits.MAX_ID_BYTES:
            return encoded.decode()  # converts a str subclass, such as an enum member, to str
    except UnicodeEncodeError:
        raise InvalidRequest(f"the [_id] {value!r} is not valid Unicode") from None
    raise InvalidRequest(f"the [_id] starting [{value[:40]}] is longer than {limits.MAX_ID_BYTES} bytes")


def serialize_source(doc_id: str, document: Json) -> bytes:
    """Return the `_source` JSON: all keys except `_id` and `_vector`."""
    if not isinstance(document, dict):
        raise InvalidRequest(f"document [{doc_id}] must be an object, not {type(document).__name__}")
    fields = dict(document)
    fields.pop("_id", None)
    fields.pop("_vector", None)
    try:
        return dump_compact_json(fields)
    except TypeError as error:
        raise InvalidRequest(f"document [{doc_id}] is not JSON: {error}") from None


def check_documents(schema: Schema, documents: Iterable[Json]) -> None:
    """Raise the id, field and vector validation errors that writing `documents` would raise."""
    for chunk in batched(documents, 10_000, strict=False):
        ids = [validate_id(document.get("_id")) for document in chunk]
        schema = DocumentBatch.parse_documents(schema, ids, list(map(serialize_source, ids, chunk, strict=True))).schema
        for doc_id, document in zip(ids, chunk, strict=True):
            parse_document_vector(document.get("_vector"), schema, doc_id)


def _iter_nested_objects(
    schema: Schema, ids: Sequence[str], cells: Cells, cell_codes: dict[str, CellCodes]
) -> Iterator[tuple[str, NDArray[np.int64], list[str], list[bytes]]]:
    """For each child path with objects, yield it, the documents' offsets, and the objects' ids and sources."""
    for path in filter(cells.__contains__, schema.child_paths):
        offsets, objects = split_nested_objects(path, cells[path], cell_codes[path], len(ids))
        if objects:
            object_ids = chain.from_iterable(map(repeat, ids, np.diff(offsets).tolist(), strict=True))
            yield path, offsets, list(object_ids), objects


def _expand_column(distinct_column: Column, cell_codes: CellCodes, document_count: int) -> BaseColumn:
    """Cells are in order of first appearance, so without duplicates the column is already in document order."""
    rows = (
        distinct_column
        if len(distinct_column) == len(cell_codes.indexes)
        else distinct_column.take_docs(cell_codes.indexes)
    )
    return compact_column(rows if cell_codes.docs is None else SparseColumn(document_count, cell_codes.docs, rows))


def _build_column(schema: Schema, field: Field, cells: list[Any]) -> Column:
    try:
        if isinstance(field, VectorField | CompletionField):
            return build_special_column(schema, field, cells)
        fast_column = None
        if field.normalizer is None and field.null_value is None:
            with suppress(*[InvalidRequest] * field.ignore_malformed):
                fast_column = _try_build_column_fast(field, cells)
        return (
            Column.from_rows([_coerce_cell(field, cell) for cell in cells], field.dtype)
            if fast_column is None
            else fast_column
        )
    except InvalidRequest as error:
        raise InvalidRequest(f"bad value for the {field.type} field [{field.name}]: {error}") from None


def _coerce_cell(field: Field, cell: Any) -> list[Any]:
    values = flatten_points(cell) if field.type == "geo_point" else flatten_cell(cell)
    if field.null_value is not None:
        values += [field.null_value] * flatten_with_nulls(cell).count(None)
        if field.type in NUMBER_TYPES:
            values = [field.null_value if value == "" else value for value in values]
    coerce = partial(coerce_or_ignore, field) if field.ignore_malformed else field.coerce_value
    coerced_values = [value for value in map(coerce, values) if value is not None]
    if field.type == "text":
        return [True] if coerced_values else []
    return sorted(set(coerced_values) if field.type == "keyword" else coerced_values)


def coerce_or_ignore(field: Field, value: Any) -> Any:
    """As in Elasticsearch, an object in place of a number or a date is an error even with `ignore_malformed`."""
    try:
        return field.coerce_value(value)
    except InvalidRequest:
        if isinstance(value, dict) and field.type != "geo_point":
            raise
        return None


def flatten_points(cell: Any) -> list[Any]:
    """Like `flatten_cell`, but [longitude, latitude] is one value."""
    if type(cell) is not list or (cell and isinstance(cell[0], int | float)):
        return [] if cell is None else [cell]
    return [point for item in cell for point in flatten_points(item)]


def _try_build_column_fast(field: Field, cells: list[Any]) -> Column | None:
    """Vectorized path for single values of the expected type and for keyword lists. Returns None for other cells."""
    types = set(map(type, cells))
    if types - {NoneType} == {list} and field.type == "keyword" and field.ignore_above is None:
        are_strings = set(map(type, chain.from_iterable(filter(None, cells)))) <= {str}
        return Column.from_rows([sorted(set(cell)) if cell else () for cell in cells], str) if are_strings else None
    if not types - {NoneType} <= _FAST_PATH_TYPES.get(field.type, set()):
        return None
    if field.ignore_above is not None:
        cells = [cell if cell is None or len(cell) <= field.ignore_above else None for cell in cells]
    if NoneType in types or field.ignore_above is not None:
        is_present = bytes([cell is not None for cell in cells])
        cells, offsets = list(compress(cells, is_present)), compute_offsets(np.frombuffer(is_present, np.bool_))
    else:
        offsets = np.arange(len(cells) + 1)
    if field.type == "text":
        return Column(offsets, np.ones(len(cells), np.bool_))
    if field.type == "keyword":
        return Column(offsets, *dictionary_encode(cells))
    try:
        values = np.fromiter(cells, field.dtype, len(cells))
    except OverflowError:
        return None
    if cells and field.type not in _FULL_RANGE_TYPES:
        # Range-check only the minimum and the maximum.
        field.coerce_value(cells[values.argmin()])
        field.coerce_value(cells[values.argmax()])
    return Column(offsets, field.round_to_precision(values) if field.type == "float" else values)


_FULL_RANGE_TYPES = ("boolean", "long", "double")  # accept every value of their column's dtype
_FAST_PATH_TYPES: dict[str, set[type]] = {
    "text": {str},
    "keyword": {str},
    "boolean": {bool},
    "long": {int},
    "integer": {int},
    "double": {int, float, WrittenFloat},
    "float": {int, float, WrittenFloat},
}
