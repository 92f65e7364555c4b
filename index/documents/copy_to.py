"""`copy_to`: adds the values of some fields to the cells of others."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ..columns import mask_to_docs
from ..schema import Schema
from .flatten import Cells, expand_cells, flatten_sources
from .json_scanner import CellCodes


def add_copied_cells(schema: Schema, sources: Sequence[bytes], cells: Cells, cell_codes: dict[str, CellCodes]) -> None:
    """Modify `cells` and `cell_codes` in place. As in Elasticsearch, a copied value is not copied again."""
    original_cells = cells.copy(), cell_codes.copy()
    get_nested_cells = cache(lambda: flatten_sources(schema.flattened, sources))
    for target, source_paths in schema.copy_sources.items():
        if not schema.is_in_scope(target):
            continue
        columns = []
        for path in (target, *source_paths):
            distinct_cells, codes = original_cells if schema.is_in_scope(path) else get_nested_cells()
            if path in distinct_cells:
                columns.append(expand_cells(distinct_cells[path], codes[path], len(sources)))
        rows = [[cell for cell in row if cell is not None] for row in zip(*columns, strict=True)]
        if copied := list(filter(None, rows)):
            docs = mask_to_docs(np.fromiter(map(bool, rows), np.bool_), len(sources))
            cells[target] = copied
            cell_codes[target] = CellCodes(mask_to_docs(None, len(copied)), None if len(docs) == len(rows) else docs)
