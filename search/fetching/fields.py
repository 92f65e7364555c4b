"""A hit's `fields`: the values of mapped fields, read from its source or from the columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...common import InvalidRequest, charge_budget, check_deadline, decode_exact_json, decode_json, encode_json
from ...common.dates import compile_formats, format_date
from ...common.geo import parse_point
from ...index.documents.batch import coerce_or_ignore, flatten_points
from ...index.documents.flatten import flatten_cell, flatten_documents, flatten_with_nulls
from ...index.schema import NUMBER_TYPES, SPECIAL_TYPES, Field, Schema
from ...index.snapshot import Snapshot
from ...query import Hit, Json
from ...query.hit_options import FieldRequest
from ...query.request import SearchRequest

_DOC_VALUE_TYPES = (*NUMBER_TYPES, "keyword", "date", "boolean", "geo_point")
_Formats = dict[Field, str | None]  # the date format of each selected field


class FieldFetcher:
    """As in Elasticsearch, a name that is not mapped is skipped."""

    def __init__(self, schema: Schema, request: SearchRequest) -> None:
        self._schema = schema.flattened
        stored = [FieldRequest(field=name) for name in request.stored_fields]
        self._stored: _Formats = {
            field: None for field in _select_fields(schema, stored) if field.name in schema.stored_fields
        }
        self._source_fields = _select_fields(self._schema, request.fields)
        self._doc_value_fields = _select_fields(schema, request.docvalue_fields)
        self._returns_id = any(item.field == "_id" for item in request.docvalue_fields)
        for field in self._doc_value_fields:
            if field.type not in _DOC_VALUE_TYPES:
                raise InvalidRequest(f"[docvalue_fields]: the {field.type} field [{field.name}] has none; use [fields]")

    def add_fields(self, snapshot: Snapshot, hits: Mapping[int, Hit]) -> None:
        """`hits` is keyed by document."""
        for doc, hit in hits.items():
            check_deadline()
            fields: dict[str, list[Any]] = {"_id": [hit.id]} if self._returns_id else {}
            for field, date_format in self._doc_value_fields.items():
                fields[field.name] = list(_read_doc_values(snapshot, doc, field, date_format))
            if self._stored or self._source_fields:
                document = decode_exact_json(snapshot.get_source(doc))
                fields |= self._read_document(document, self._stored, uses_geojson=False)
                fields |= self._read_document(
                    self._schema.filter_source(document), self._source_fields, uses_geojson=True
                )
            hit.fields = {name: values for name, values in fields.items() if values} or None
            charge_budget("reply bytes", len(encode_json(hit.fields)))

    def _read_document(self, document: Json, formats: _Formats, *, uses_geojson: bool) -> dict[str, list[Any]]:
        cells = flatten_documents(self._schema, [document]) if formats else {}
        return {
            field.name: list(_read_cell(field, cells[field.path][0], date_format, uses_geojson))
            for field, date_format in formats.items()
            if field.path in cells
        }


def _select_fields(schema: Schema, requests: Sequence[FieldRequest]) -> _Formats:
    formats: _Formats = {}
    for request in requests:
        check_deadline()
        for field in schema.match_fields(request.field):
            if request.format is not None and field.type != "date":
                raise InvalidRequest(f"[format] applies only to dates, but [{field.name}] is {field.type}")
            if request.format is not None:
                compile_formats(request.format)  # raises if it is invalid
            formats[field] = request.format or field.format
    return formats


def _read_cell(field: Field, cell: Any, date_format: str | None, uses_geojson: bool) -> Iterator[Any]:
    if field.type in SPECIAL_TYPES:
        yield from decode_json(encode_json(flatten_cell(cell)))
    elif field.type == "geo_point":
        points = (point for point in flatten_points(cell) if coerce_or_ignore(field, point) is not None)
        for latitude, longitude in map(parse_point, points):
            yield (
                {"coordinates": [longitude, latitude], "type": "Point"} if uses_geojson else f"{latitude}, {longitude}"
            )
    else:
        for raw_value in flatten_with_nulls(cell):
            raw_value = field.null_value if raw_value is None else raw_value
            if raw_value is None or (value := coerce_or_ignore(field, raw_value)) is None:
                continue
            if field.type in ("float", "half_float"):
                value = float(str(np.float32(raw_value)))  # 19.99, not 19.989999771118164
            yield _format_value(field, value, date_format)


def _read_doc_values(snapshot: Snapshot, doc: int, field: Field, date_format: str | None) -> Iterator[Any]:
    column = snapshot.get_column(field.name)
    for value in column[doc].tolist():
        if field.type == "geo_point":
            yield f"{value[0]}, {value[1]}"
        else:
            yield _format_value(field, value, date_format) if column.vocabulary is None else column.vocabulary[value]


def _format_value(field: Field, value: Any, date_format: str | None) -> Any:
    if field.type == "date":
        return format_date(value, date_format or field.format)
    return bool(value) if field.type == "boolean" else value
