"""Detects files that parse but are not a complete catalogue: error responses and truncated downloads."""

import re
from collections.abc import Sequence
from typing import Any

from ..common import InvalidRequest
from . import column_names
from .conversion import format_cell
from .table import Row, Table, quote_cell

_MAX_ERROR_ROWS = 20
_ERROR_KEY = re.compile(r"(?:error|fault|exception).*|err(?:msg|code|no)?")
_MESSAGE_KEYS = {"message", "msg", "detail", "reason"}
_ENVELOPE_KEYS = _MESSAGE_KEYS | {
    *("code", "status", "statuscode", "success", "ok", "type", "title", "instance", "data", "details", "path"),
    *("timestamp", "requestid", "traceid", "documentationurl", "extensions", "locations", "fields"),
}
_ERROR_TEXT = re.compile(
    r"\b(?:error|exception|unauthorized|forbidden|not found|bad (?:gateway|request)|denied|unavailable|invalid|"
    r"too many requests|time(?:d |-)?out|traceback)\b",
    re.I,
)
_DECIMALS = re.compile(r"\D*\d[\d.,' ]*?(?:[.,](\d*))?")
_NON_ALPHANUMERIC = re.compile(r"[\W_]")


def check_not_error_response(table: Table, first_rows: Sequence[Row]) -> None:
    if len(first_rows) > _MAX_ERROR_ROWS:
        return
    filled = {key for row in first_rows for key, value in row.items() if value}
    keys = {"".join(column_names.split_name(key)) for key in filled}
    error_keys = set(filter(_ERROR_KEY.fullmatch, keys))
    has_product_columns = any(column_names.find_title_name([key]) or column_names.is_money(key) for key in filled)
    is_envelope = keys - error_keys <= _ENVELOPE_KEYS and (
        error_keys or (keys & _MESSAGE_KEYS and ("title" not in keys or "status" in keys))
    )
    header = " ".join(table.layout.columns)
    is_error_text = bool(table.separator) and len(table.layout.columns) == 1 and _ERROR_TEXT.search(header)
    if is_envelope or (not has_product_columns and (error_keys or is_error_text)):
        content = header if is_error_text else first_rows[0]
        raise InvalidRequest(f"{table.name} is an error response, not a catalogue: {quote_cell(content)}")


def check_last_row(table: Table) -> None:
    """Refuses a last CSV row that has too few cells, or fewer decimals in its last cell than every other row."""
    layout = table.layout
    cells, column_count = layout.last_row_cells, len(layout.columns)
    if not table.separator or not cells:
        return
    if len(cells) < column_count and (layout.is_unterminated or layout.is_rectangular):
        raise InvalidRequest(
            f"{table.format_location(layout.last_row_number)}: the last row is cut short, with {len(cells)} of "
            f"{column_count} cells; download the file again, or complete or remove the row"
        )
    if is_last_cell_unterminated(table) and len(layout.last_column_sample) > 1:
        decimal_counts = set(map(_count_decimals, layout.last_column_sample))
        expected, actual = min(decimal_counts), _count_decimals(cells[-1]) if cells[-1] else 0
        if len(decimal_counts) == 1 and expected >= 2 and 0 <= actual < expected:
            raise _build_truncation_error(table, f"other rows have {expected} decimals")


def check_last_cell(table: Table, stored: Row, document: Row, *, expects_line_break: bool) -> None:
    """Refuses an unterminated last cell that is a proper prefix of the stored value. `document` is the last row.

    With `expects_line_break`, it refuses every value but the stored one.
    """
    column = list(table.layout.columns)[-1]
    if stored and stored.get(column) == document.get(column):
        return
    stored_text = _normalize_text(stored[column]) if column in stored else ""
    cell = table.layout.last_row_cells[-1]
    for text in map(_normalize_text, (cell, document.get(column, cell))):
        if text != stored_text and stored_text.startswith(text):
            raise _build_truncation_error(table, f"the index has {quote_cell(stored[column])}")
    if expects_line_break:
        raise _build_truncation_error(table, "the earlier export ended with one")


def is_last_cell_unterminated(table: Table) -> bool:
    """Whether neither a line break nor a closing quote shows that the file's last cell is complete."""
    layout = table.layout
    return layout.is_unterminated and not layout.ends_with_quote and len(layout.last_row_cells) == len(layout.columns)


def _build_truncation_error(table: Table, evidence: str) -> InvalidRequest:
    layout = table.layout
    return InvalidRequest(
        f"{table.format_location(layout.last_row_number)}: the last row looks cut short: the file ends at "
        f"{quote_cell(layout.last_row_cells[-1])} with no line break, and {evidence}; download the file again, or "
        "add a final line break if the value is complete"
    )


def _count_decimals(cell: str) -> int:
    """-1 for a cell that does not end in a number."""
    match = _DECIMALS.fullmatch(cell) if len(cell) < 32 else None
    return len(match[1] or "") if match else -1


def _normalize_text(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return _NON_ALPHANUMERIC.sub("", "".join(map(format_cell, items))).casefold()
