"""Readers for pandas and Polars frames, and for Parquet files."""

import math
from collections.abc import Callable, Iterable, Iterator
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from ..common import InvalidRequest
from .table import NumberedRows, ReadContext, Row, Table

_BATCH_ROWS = 4096


def open_frame_table(frame: Any, context: ReadContext) -> Table:
    if hasattr(frame, "iter_rows"):
        return _build_table("the data frame", lambda: frame.iter_rows(named=True), context)
    if not hasattr(frame, "itertuples"):
        raise InvalidRequest(f"expected a path, or a pandas or Polars DataFrame, but got {type(frame).__name__}")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    if not frame.columns.is_unique:
        raise InvalidRequest(f"the data frame has two columns [{frame.columns[frame.columns.duplicated()][0]}]")

    def iter_records() -> Iterator[Row]:
        for start in range(0, len(frame), _BATCH_ROWS):
            batch = frame.iloc[start : start + _BATCH_ROWS]
            yield from batch.astype(object).where(batch.notna(), None).to_dict("records")

    return _build_table("the data frame", iter_records, context)


def open_parquet_table(path: Path, context: ReadContext) -> Table:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise InvalidRequest(f"to read {path}, install Parquet support: pip install pyarrow") from None

    def iter_records() -> Iterator[Row]:
        try:
            with parquet.ParquetFile(path) as file:
                names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
                for batch in file.iter_batches(_BATCH_ROWS, columns=names):
                    yield from batch.to_pylist(maps_as_pydicts="lossy")
        except (ArrowException, OSError) as error:
            raise InvalidRequest(f"cannot read {path} as Parquet: {error}") from None

    return _build_table(str(path), iter_records, context)


def _build_table(name: str, iter_records: Callable[[], Iterable[Row]], context: ReadContext) -> Table:
    def iter_rows() -> NumberedRows:
        field_by_heading: dict[Any, str] = {}
        for row_number, record in enumerate(iter_records(), 1):
            for heading in () if field_by_heading else record:
                field_name = context.resolve_field_name(str(heading))
                field_by_heading[heading] = str(heading) if field_name in field_by_heading.values() else field_name
                table.layout.columns[field_by_heading[heading]] = None
            yield (
                row_number,
                {
                    field_by_heading[key]: cell
                    for key, raw in record.items()
                    if (cell := _convert_cell(raw)) not in (None, "")
                },
            )

    table = Table(name, "row", iter_rows, is_typed=True)
    return table


def _convert_cell(raw: Any) -> Any:
    value = to_json_value(raw)
    # A 32-bit column holds 19.99 as 19.989999771118164.
    if type(value) is float and abs(value) < 1e7 and float(as_float32 := np.float32(value)) == value:
        return float(str(as_float32)) if len(repr(value)) > 15 else value
    return value


def to_json_value(value: Any) -> Any:
    """Binary data, such as an image, has no JSON type and becomes None."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Decimal) and value.as_tuple().exponent == 0:
        return int(value)
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, dict):
        return {str(key): cell for key, item in value.items() if (cell := to_json_value(item)) is not None}
    if isinstance(value, list | tuple | set):
        return [to_json_value(item) for item in value]
    if isinstance(value, bytes):
        return None
    return to_json_value(value.tolist()) if hasattr(value, "tolist") else str(value)
