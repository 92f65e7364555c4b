"""Readers for delimited text (CSV, TSV) and Excel workbooks."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from ..common import InvalidRequest, format_suggestion, limits
from .column_names import find_title_name, is_known_column_name
from .frames import to_json_value
from .grids import iter_grid_rows
from .shopify import merge_shopify_variants
from .table import ReadContext, Table, TextFile

_SEPARATORS = "\t;,|"
_SAMPLE_LINES = 200


def open_delimited_table(file: TextFile, context: ReadContext) -> Table:
    csv.field_size_limit(limits.MAX_MESSAGE_BYTES)
    with file.open_text(newline="") as text:
        sample = list(islice(text, _SAMPLE_LINES))
    separator_line = sample[0].rstrip("\r\n") if sample and sample[0].startswith("sep=") else ""
    separator = separator_line[4:5] or _detect_separator(sample)
    quoting = csv.QUOTE_NONE if separator == "\t" and _has_bare_quotes(file) else csv.QUOTE_MINIMAL

    def read_lines(text: Iterable[str]) -> Iterator[str]:
        line = "\n"
        for line in text:
            yield line
        table.layout.is_unterminated = not line.endswith(("\n", "\r"))
        table.layout.ends_with_quote = quoting != csv.QUOTE_NONE and line.endswith('"')

    def iter_grid() -> Iterator[tuple[int, list[str]]]:
        with file.open_text(newline="") as text:
            reader = csv.reader(
                read_lines(text), delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
            )
            if separator_line:
                next(reader)
            line_number = reader.line_num + 1
            try:
                for cells in reader:
                    yield line_number, cells
                    line_number = reader.line_num + 1
            except csv.Error as error:
                raise InvalidRequest(
                    f"{table.format_location(line_number)}: {error}; "
                    'close each quoted value, and write a quote inside one as ""'
                ) from None

    table = Table(
        str(file.path),
        "line",
        lambda: merge_shopify_variants(iter_grid_rows(table, iter_grid(), context), table, context),
        separator=separator,
    )
    return table


def _detect_separator(sample: list[str]) -> str:
    """Return the separator that splits the most rows, preferring the most regular and then the widest table."""

    def score_separator(separator: str) -> tuple[int, int, int]:
        widths = [len(cells) for cells in csv.reader(sample, delimiter=separator, skipinitialspace=True) if cells]
        width_counts = Counter(width for width in widths if width > 1)
        if 4 * width_counts.total() <= len(widths) or (width_counts.total() == 1 and widths[0] == 1):
            return 0, separator == ",", 0
        width, count = width_counts.most_common(1)[0]
        # Ratios, because a wrong separator also miscounts the rows when quoted values span lines.
        return 1000 * width_counts.total() // len(widths), 1000 * count // len(widths), width

    return max(_SEPARATORS, key=score_separator)


def _has_bare_quotes(file: TextFile) -> bool:
    """Excel quotes tab-separated values, but product feeds do not: there a value may just begin with a quote."""
    with file.open_text(newline="") as text, suppress(csv.Error):
        for _ in csv.reader(text, delimiter="\t", skipinitialspace=True, strict=True):
            pass
        return False
    return True


def open_workbook_tables(path: Path, context: ReadContext) -> list[Table]:
    """Return the requested sheet, or the most catalogue-like sheet and the others with similar columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            if (selected := context.get_option("sheet")) is not None:
                if selected not in workbook.sheet_names:
                    raise InvalidRequest(
                        f"{path} has no sheet [{selected}], only {workbook.sheet_names}"
                        + ("" if context.sheet else "; an earlier load named it, so name another with --sheet")
                        + format_suggestion(selected, names)
                    )
                names = [selected]
            sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, OSError) as error:
        raise InvalidRequest(f"cannot read {path} as a workbook: {error}") from None
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    if len(sheets) > 1:
        chosen = _select_catalogue_sheets({name: _read_column_names(sheet) for name, sheet in sheets.items()})
        for name in [name for name in sheets if chosen and name not in chosen]:
            context.add_note(
                f"{path}: sheet [{name}] has other columns than [{chosen[0]}] and is not read; see --sheet"
            )
            del sheets[name]
    return [_build_sheet_table(f"{path}, sheet [{name}]", sheet, context) for name, sheet in sheets.items()]


def _build_sheet_table(name: str, sheet: Any, context: ReadContext) -> Table:
    def iter_grid() -> Iterator[tuple[int, list[Any]]]:
        for row_number, cells in enumerate(sheet.iter_rows(), 1):
            yield row_number, [cell if type(cell) is str else _convert_sheet_cell(cell) for cell in cells]

    table = Table(
        name, "row", lambda: merge_shopify_variants(iter_grid_rows(table, iter_grid(), context), table, context)
    )
    return table


def _convert_sheet_cell(cell: Any) -> Any:
    if isinstance(cell, float):
        # Excel holds every number as a float and shows 15 digits of it: 0.1 + 0.2 is 0.3 to its users.
        return int(cell) if cell.is_integer() else to_json_value(float(f"{cell:.15g}"))
    return to_json_value(cell).removesuffix("T00:00:00") if isinstance(cell, datetime) else to_json_value(cell)


def _read_column_names(sheet: Any) -> set[str]:
    with suppress(InvalidRequest):  # A sheet of notes need not be a table.
        rows = islice(_build_sheet_table("", sheet, ReadContext()).iter_rows(), _SAMPLE_LINES)
        return {name.casefold() for _, row in rows for name in row}
    return set()


def _select_catalogue_sheets(columns: dict[str, set[str]]) -> list[str]:
    def score_sheet(name: str) -> tuple[bool, int, bool]:
        sheet_columns = columns[name]
        return (
            find_title_name(sheet_columns) is not None,
            min(sum(map(is_known_column_name, sheet_columns)), 3),
            len(sheet_columns) > 2,
        )

    best_sheet = max((name for name in columns if columns[name]), key=score_sheet, default=None)
    if best_sheet is None:
        return []
    best_columns = columns[best_sheet]
    title = find_title_name(best_columns)
    return [best_sheet] + [
        name
        for name, sheet_columns in columns.items()
        if name != best_sheet
        and (
            title in sheet_columns and len(sheet_columns & best_columns) > 1
            if title
            else 2 * len(sheet_columns & best_columns) > len(best_columns)
        )
    ]
