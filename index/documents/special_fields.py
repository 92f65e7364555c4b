"""Parses the values of the field types that are not lists of scalars: vectors and completions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..columns import Column
from ..schema import Schema
from ..schema.completion_field import CompletionField
from ..schema.vector_field import VectorField
from .flatten import flatten_cell


def build_special_column(schema: Schema, field: VectorField | CompletionField, cells: list[Any]) -> Column:
    if isinstance(field, VectorField):
        vectors = (_parse_vector_cell(field, cell) for cell in cells)
        rows = [[] if vector is None else [np.linalg.norm(vector)] for vector in vectors]
    else:
        analyzer = schema.get_analyzer(field.analyzer)
        rows = [field.encode_entries(analyzer, flatten_cell(cell)) for cell in cells]
    return Column.from_rows(rows, field.dtype)


def encode_unit_vector(field: VectorField, cell: Any) -> bytes | None:
    """Return the direction of the vector in `cell`, as stored, or None if it is absent or all zeros."""
    vector = _parse_vector_cell(field, cell)
    if vector is None or not (norm := np.linalg.norm(vector)):
        return None
    return (vector / norm).astype(np.float32).tobytes()


def _parse_vector_cell(field: VectorField, cell: Any) -> NDArray[np.float64] | None:
    while type(cell) is list and len(cell) == 1 and type(cell[0]) is not float and type(cell[0]) is not int:
        cell = cell[0]  # flattening wraps the value once for each enclosing object
    return None if cell is None or cell == [] else field.parse_vector(cell)
