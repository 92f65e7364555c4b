"""Converts a grid of cells to rows keyed by column name, skipping title, unit and total rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

from ..common import InvalidRequest
from .cells import CURRENCY, CellKind, parse_cell
from .column_names import find_title_name, is_known_column_name, normalize_name, sanitize_field_name
from .markup import clean_cell_text
from .table import NumberedRows, ReadContext, Table, quote_cell

GridRow = tuple[int, list[Any]]

_HEADER_SEARCH_ROWS = 40
_UNIT = re.compile(
    r"[(\[].{1,12}[)\]]|[-–%]|[mck]?[gml]|lbs?|oz|in|pcs|units?|stk\.?|szt\.?|件|个|[ymd]{2,4}[-/.ymd]+", re.I
)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|razem|suma|итого|合计|总计|合計):?", re.I)


def iter_grid_rows(table: Table, grid: Iterable[tuple[int, Sequence[Any]]], context: ReadContext) -> NumberedRows:
    """Cells are strings, numbers or booleans, and "" where empty. Empty cells are left out of the rows."""
    lines = _iter_nonempty_rows(grid)
    head = list(islice(lines, _HEADER_SEARCH_ROWS))
    if not head:
        return
    header_index = _find_header_index(table, head)
    header = head[header_index][1]
    if header_index:
        context.add_note(
            f"{table.format_location(head[header_index][0])}: taken as the header; what is above it is not indexed"
        )
    names = _build_column_names([cells for _, cells in head[: header_index + 1]], context)
    body = head[header_index + 1 :]
    if len(body) > 1 and _is_units_row(body[0][1]):
        context.add_note(f"{table.format_location(body.pop(0)[0])}: skipped as a row of units")
    layout, is_rectangular = table.layout, True
    layout.columns = dict.fromkeys(names)
    layout.last_column_sample = [cells[-1] for _, cells in body[:-1] if len(cells) == len(names)]
    for (row_number, cells), next_row in pairwise(chain(body, lines, [(0, [])])):
        if not next_row[1] and _is_totals_row(cells):
            context.add_note(f"{table.format_location(row_number)}: skipped as a row of totals")
        elif cells != header:
            if not next_row[1]:
                layout.last_row_number, layout.last_row_cells, layout.is_rectangular = row_number, cells, is_rectangular
            if len(cells) != len(names) and (is_rectangular or _drop_empty_cells(cells[len(names) :])):
                is_rectangular = False
                _report_ragged_row(table.format_location(row_number), cells, len(names), context)
            yield row_number, {name: cell for name, cell in zip(names, cells, strict=False) if cell != ""}


def _report_ragged_row(location: str, cells: list[Any], width: int, context: ReadContext) -> None:
    if extra := _drop_empty_cells(cells[width:]):
        raise InvalidRequest(
            f"{location}: {quote_cell(extra[0])} is beyond the header's {width} columns; "
            "put quotes around values that contain the separator, or name the column"
        )
    context.add_note(
        f"{location}: the first row with {len(cells)} cells for {width} columns; "
        "check that no cell is in the wrong column"
    )


def _iter_nonempty_rows(grid: Iterable[tuple[int, Sequence[Any]]]) -> Iterator[GridRow]:
    for row_number, raw_cells in grid:
        cells = [clean_cell_text(cell) if cell and type(cell) is str else cell for cell in raw_cells]
        if cells.count("") < len(cells) and cells != ["```"]:
            yield row_number, cells


def _drop_empty_cells(cells: list[Any]) -> list[Any]:
    return [cell for cell in cells if cell != ""]


def _is_data_value(cell: Any) -> bool:
    return parse_cell(cell).kind in (CellKind.NUMBER, CellKind.DIGITS, CellKind.MONEY, CellKind.DATE)


def _find_header_index(table: Table, head: list[GridRow]) -> int:
    """Take the first row about as wide as the table, unless a row shortly below it is a better header candidate."""
    nonempty_cells = [_drop_empty_cells(cells) for _, cells in head]
    width = max(map(len, nonempty_cells))
    known_name_counts = [
        sum(isinstance(cell, str) and is_known_column_name(cell) for cell in cells if len(str(cell)) < 40)
        for cells in nonempty_cells
    ]
    header_index = next(
        row_index
        for row_index, cells in enumerate(nonempty_cells)
        if 2 * len(cells) > width or known_name_counts[row_index] > 1
    )
    for row_index in range(header_index + 1, min(header_index + 8, len(head) - 1)):
        header_cells, cells = nonempty_cells[header_index], nonempty_cells[row_index]
        if len(cells) < len(header_cells) or any(map(_is_data_value, cells)) or _is_units_row(cells):
            continue
        has_more_known_names = known_name_counts[row_index] >= max(2, 2 * known_name_counts[header_index] + 1)
        follows_preamble = row_index == header_index + 1 or any(map(_is_data_value, header_cells))
        is_wider = (
            len(cells) > len(header_cells)
            and follows_preamble
            and any(map(_is_data_value, nonempty_cells[row_index + 1]))
        )
        if has_more_known_names or (is_wider and known_name_counts[header_index] <= known_name_counts[row_index]):
            header_index = row_index
    if header_index == 1 and not known_name_counts[1] and find_title_name(map(str, nonempty_cells[0])):
        return 0  # a single column of names, with commas in them
    # Sizes and years can head columns, but not the first one.
    values = [cell for cell in nonempty_cells[header_index] if _is_data_value(cell)]
    if values and (_is_data_value(nonempty_cells[header_index][0]) or not known_name_counts[header_index]):
        raise InvalidRequest(
            f"{table.format_location(head[header_index][0])}: expected column names, but found the value "
            f"{quote_cell(values[0])}; add a header row above the data"
        )
    return header_index


def _build_column_names(header_rows: list[list[Any]], context: ReadContext) -> list[str]:
    """`header_rows` ends with the header. The rows above it name blank columns and disambiguate duplicate names."""
    rows = [[sanitize_field_name(str(cell)) for cell in cells] for cells in header_rows]
    upper_rows = [cells + [""] * len(rows[-1]) for cells in reversed(rows[:-1])]
    counts = Counter(map(normalize_name, rows[-1]))
    names: dict[str, None] = {}
    group = ""
    for column_index, heading in enumerate(rows[-1]):
        group = (upper_rows and upper_rows[0][column_index]) or group
        if not heading:
            heading = next(
                (cells[column_index] for cells in upper_rows if cells[column_index]), f"column {column_index + 1}"
            )
        elif counts[normalize_name(heading)] > 1:
            heading = f"{group} {heading}"
        else:
            heading = str(header_rows[-1][column_index])
        name = context.resolve_field_name(heading)
        while name in names:
            name = f"{name} {column_index + 1}"
        names[name] = None
    return list(names)


def _is_units_row(cells: list[Any]) -> bool:
    return all(
        isinstance(cell, str) and (_UNIT.fullmatch(cell) or CURRENCY.fullmatch(cell))
        for cell in _drop_empty_cells(cells)
    )


def _is_totals_row(cells: list[Any]) -> bool:
    label, *values = _drop_empty_cells(cells)
    return bool(_TOTAL.fullmatch(str(label))) and all(map(_is_data_value, values))
