"""Flattens nested documents into columns: for each dotted path, one cell per document."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ...common import InvalidRequest, limits
from ...query import Json, check_count
from ...query.parsing.text import dump_compact_json
from ..columns import DocIds, mask_to_docs
from ..schema import Schema
from .json_scanner import MAX_KEYS, CellCodes, scan_json_columns

Cells = dict[str, list[Any]]  # a cell is None, a value, or a list of them at any depth

_EXPLICIT_NULL = [None]  # the cell of a null at a path with a `null_value`; None is also that of a missing key


def flatten_documents(schema: Schema, documents: Sequence[Json]) -> Cells:
    cells: Cells = {}
    _flatten_objects(schema, documents, schema.prefix, cells)
    return cells


def flatten_sources(schema: Schema, sources: Sequence[bytes]) -> tuple[Cells, dict[str, CellCodes]]:
    """Return the distinct cells of each path, and each document's index into them.

    The cells of a nested path are its objects. Its fields have cells only if they are included in this scope.
    """
    cells: Cells = {}
    cell_codes: dict[str, CellCodes] = {}
    null_paths = schema.null_value_paths

    def collect_cells(objects: Sequence[bytes], parent_docs: DocIds | None, prefix: str) -> None:
        for key, values, (indexes, docs) in scan_json_columns(objects, _EXPLICIT_NULL if null_paths else None):
            if (path := prefix + key) in schema.disabled_objects:
                continue
            flatten = flatten_with_nulls if path in null_paths else flatten_cell
            if null_paths and path not in null_paths:
                values = [None if value is _EXPLICIT_NULL else value for value in values]
            is_nested = path in schema.nested_paths
            if schema.nested_paths and "." in key:
                _check_dotted_key(schema, prefix, path)
            if parent_docs is not None:
                docs = parent_docs if docs is None else parent_docs[docs]
            if (not is_nested or _has_included_fields(schema, path)) and _contains_objects(
                schema, path, values, flatten
            ):
                collect_cells(
                    gather_cells([dump_compact_json(_transpose_objects(flatten(cell))) for cell in values], indexes),
                    docs,
                    f"{path}.",
                )
                values = values if is_nested else _remove_objects(values)
            if not (path in schema.child_paths if is_nested else schema.is_in_scope(path)):
                continue
            selected = CellCodes(indexes, docs)
            if path in cells:
                earlier = expand_cells(cells[path], cell_codes[path], len(sources))
                paired = _merge_cells(earlier, expand_cells(values, selected, len(sources)))
                values = list(filter(None, paired))
                docs = mask_to_docs(np.fromiter(map(bool, paired), np.bool_), len(sources))
                selected = CellCodes(mask_to_docs(None, len(values)), docs)
            cells[path], cell_codes[path] = values, selected
            check_count("fields", len(cells), MAX_KEYS)

    collect_cells(sources, None, schema.prefix)
    return cells, cell_codes


def expand_cells(distinct: list[Any], cell_codes: CellCodes, document_count: int, missing: Any = None) -> list[Any]:
    """Return one cell per document, or `missing` if it has none."""
    present = gather_cells(distinct, cell_codes.indexes)
    if cell_codes.docs is None:
        return present
    expanded = [missing] * document_count
    for doc, cell in zip(cell_codes.docs.tolist(), present, strict=True):
        expanded[doc] = cell
    return expanded


def gather_cells(distinct_cells: list[Any], cell_codes: DocIds) -> list[Any]:
    return list(map(distinct_cells.__getitem__, cell_codes.tolist()))


def flatten_cell(cell: Any) -> list[Any]:
    """Return the non-null values of `cell` in order. An object without values counts as null."""
    if type(cell) is dict:
        return [cell] if any(map(flatten_cell, cell.values())) else []
    if type(cell) is not list:
        return [] if cell is None else [cell]
    if not {list, dict}.isdisjoint(map(type, cell)):
        return list(chain.from_iterable(map(flatten_cell, cell)))
    return [value for value in cell if value is not None]


def flatten_with_nulls(cell: Any) -> list[Any]:
    """Like `flatten_cell`, but the nulls in a list stay, and so do objects that have only nulls."""
    if type(cell) is not list:
        return [] if cell is None else [cell]
    return [value for item in cell for value in (flatten_with_nulls(item) if type(item) is list else (item,))]


def _flatten_objects(schema: Schema, objects: Sequence[Json], prefix: str, cells: Cells) -> None:
    keys = dict.fromkeys(chain.from_iterable(objects))
    check_count("fields", len(cells) + len(keys), MAX_KEYS)
    for key in keys:
        _add_path_cells(schema, prefix + key, [document.get(key) for document in objects], cells)


def _add_path_cells(schema: Schema, path: str, column: list[Any], cells: Cells) -> None:
    if path in schema.disabled_objects:
        return
    if _contains_objects(schema, path, column):
        _flatten_objects(schema, [_transpose_objects(flatten_cell(cell)) for cell in column], f"{path}.", cells)
        column = _remove_objects(column)
    cells[path] = _merge_cells(cells[path], column) if path in cells else column


def _contains_objects(
    schema: Schema, path: str, column: list[Any], flatten: Callable[[Any], list[Any]] = flatten_cell
) -> bool:
    """Whether `path` has inner fields. Raises InvalidRequest if they would be nested too deeply."""
    if path in schema.all_fields or dict not in map(type, flatten(column)):
        return False
    check_count(f"levels in the field name [{path}]", path.count(".") + 2, limits.MAX_NESTING_DEPTH)
    return True


def _has_included_fields(schema: Schema, path: str) -> bool:
    """Whether the fields of the nested `path`, or of a path inside it, are also indexed in the scope of `schema`."""
    paths = schema.nested_paths
    return any(paths.is_included(inner, schema.path) for inner in paths if f"{inner}.".startswith(f"{path}."))


def _check_dotted_key(schema: Schema, prefix: str, path: str) -> None:
    if len(scope := schema.nested_paths.find_scope(path)) >= len(prefix) and scope:
        raise InvalidRequest(f"the dotted key [{path}] crosses the nested path [{scope}]; write [{scope}] as objects")


def _remove_objects(column: list[Any]) -> list[Any]:
    return [[value for value in flatten_cell(cell) if type(value) is not dict] for cell in column]


def _merge_cells(first: list[Any], second: list[Any]) -> list[Any]:
    """Merge the cells of two notations for one path: "a.b" and {"a": {"b": ...}}."""
    return [flatten_cell(list(pair)) for pair in zip(first, second, strict=True)]


def _transpose_objects(values: Iterable[Any]) -> Json:
    """Convert an array of objects to one object of arrays."""
    transposed: Json = {}
    for value in values:
        if type(value) is dict:
            for key, item in value.items():
                transposed.setdefault(key, []).append(item)
    return transposed
