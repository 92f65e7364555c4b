"""Infers how to display an index's products, from the names of its fields and a sample of their values."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

from msgspec import Struct

from ...index.documents.flatten import flatten_cell, flatten_documents
from ...index.schema import NUMBER_TYPES, Field, Schema
from ...ingest import column_names
from ...query import Json

SAMPLE_REQUEST = {"query": {"function_score": {"random_score": {"seed": 1}}}, "size": 400, "log": False}

_MAX_DETAILS = 4
_MAX_FACETS = 4  # plus one range facet
_TOP_VALUE_COUNT = 10
_MAX_LABEL_LENGTH = 40
_LABEL_NAME_GROUPS = (column_names.CATEGORY, column_names.BRAND, column_names.VARIANT, column_names.TAG)


class Facet(Struct, frozen=True):
    field: str
    label: str
    edges: tuple[float, ...] = ()  # range boundaries; empty for a terms facet


class Layout(Struct, frozen=True):
    """All but the facets are paths in a document."""

    title: str | None = None
    snippet: str | None = None
    details: tuple[str, ...] = ()
    facets: tuple[Facet, ...] = ()


def infer_layout(schema: Schema, sample: list[Json]) -> Layout:
    cells = flatten_documents(schema, sample)
    fields = [field for field in schema.fields.values() if field.path not in column_names.LINK]
    values = {field: [value for value in flatten_cell(cells.get(field.path)) if value != ""] for field in fields}
    values = {field: field_values for field, field_values in values.items() if field_values}
    title, snippet = _select_title_and_snippet(values)
    other_values = {field: field_values for field, field_values in values.items() if field.path not in (title, snippet)}
    label_fields = sorted(
        (field for field, field_values in other_values.items() if _is_categorical(field, field_values)),
        key=_get_label_rank,
    )
    numeric_fields = sorted(
        (field for field in other_values if _is_quantity(field)),
        key=lambda field: not column_names.is_money(field.path),
    )
    keyword_fields = [field for field in label_fields if field.type == "keyword"]
    details = dict.fromkeys(field.path for field in (*keyword_fields[:2], *numeric_fields, *label_fields))
    facets = [Facet(field.name, field.path) for field in label_fields[:_MAX_FACETS]]
    facets += islice(_infer_range_facets(numeric_fields, values), 1)
    return Layout(title, snippet, tuple(details)[:_MAX_DETAILS], tuple(facets))


def _select_title_and_snippet(values: dict[Field, list[Any]]) -> tuple[str | None, str | None]:
    """By name, or else the first text whose values differ, and the longest other text."""
    strings = {field.path: field_values for field, field_values in values.items() if field.type in ("text", "keyword")}
    texts = [field.path for field in values if field.type == "text" and field.name == field.path]
    distinct_paths = [
        path
        for path in texts
        if not _has_repeated_values(strings[path]) and not column_names.CODE.matches_last_word(path)
    ]
    headings = [path for path in distinct_paths if path not in column_names.PROSE]
    title = column_names.find_title_name(strings) or next(iter([*headings, *distinct_paths, *texts, *strings]), None)
    snippet_paths = [path for path in texts if path != title and (path in distinct_paths or path in column_names.PROSE)]
    return title, max(
        snippet_paths, key=lambda path: (path in column_names.PROSE, _compute_mean_length(strings[path])), default=None
    )


def _is_categorical(field: Field, values: list[Any]) -> bool:
    distinct_count = len(set(map(str, values)))
    if (
        field.type not in ("keyword", "boolean")
        or distinct_count < 2
        or _compute_mean_length(values) > _MAX_LABEL_LENGTH
    ):
        return False
    return (
        distinct_count < len(values)
        if _get_label_rank(field) < len(_LABEL_NAME_GROUPS)
        else _has_repeated_values(values)
    )


def _get_label_rank(field: Field) -> int:
    return next((rank for rank, names in enumerate(_LABEL_NAME_GROUPS) if field.path in names), len(_LABEL_NAME_GROUPS))


def _has_repeated_values(values: list[Any]) -> bool:
    common = Counter(map(str, values)).most_common(_TOP_VALUE_COUNT)
    return 2 * sum(count for _, count in common if count > 1) > len(values)


def _compute_mean_length(values: list[Any]) -> float:
    return sum(len(str(value)) for value in values) / len(values)


def _is_quantity(field: Field) -> bool:
    return field.type in NUMBER_TYPES and not column_names.CODE.matches_last_word(field.path)


def _infer_range_facets(numeric_fields: list[Field], values: dict[Field, list[Any]]) -> Iterator[Facet]:
    """Split at the quartiles, rounded to the fewest significant digits that keep them distinct."""
    for field in numeric_fields:
        ordered = sorted(value for value in map(field.coerce_value, values[field]) if value is not None)
        quartiles = sorted({ordered[len(ordered) * quarter // 4] for quarter in (1, 2, 3) if ordered} - {*ordered[:1]})
        for digits in range(1, 7) if quartiles else ():
            edges = tuple(float(f"{value:.{digits}g}") for value in quartiles)
            if all(low < high for low, high in pairwise((ordered[0], *edges))) and edges[-1] <= ordered[-1]:
                yield Facet(field.name, field.path, edges)
                break
