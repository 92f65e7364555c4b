"""Extracts the objects at a nested path from parsed documents."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common import InvalidRequest
from ...query.parsing.text import dump_compact_json
from ..columns import compute_offsets
from .flatten import expand_cells
from .json_scanner import CellCodes


def split_nested_objects(
    path: str, cells: list[Any], cell_codes: CellCodes, document_count: int
) -> tuple[NDArray[np.int64], list[bytes]]:
    """Return each document's offset into the list of all objects, and that list as JSON."""
    distinct_sources = [list(_iter_sources(path, cell)) for cell in cells]
    sources = expand_cells(distinct_sources, cell_codes, document_count, ())
    offsets = compute_offsets(np.fromiter(map(len, sources), np.int64, document_count))
    return offsets, list(chain.from_iterable(sources))


def _iter_sources(path: str, cell: Any) -> Iterator[bytes]:
    """Unlike in `flatten_cell`, an empty object counts."""
    for item in cell if type(cell) is list else (cell,):
        if type(item) is dict:
            yield dump_compact_json(item)
        elif type(item) is list:
            yield from _iter_sources(path, item)
        elif item is not None:
            raise InvalidRequest(f"[{path}] is nested, so it takes objects and cannot hold the plain value [{item}]")
