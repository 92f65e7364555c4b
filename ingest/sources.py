"""Selects the reader for a source."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..common import InvalidRequest
from .frames import open_frame_table, open_parquet_table
from .json_files import open_json_table
from .spreadsheets import open_delimited_table, open_workbook_tables
from .table import NumberedRows, ReadContext, Table, TextFile
from .xml_feeds import FEED_START, open_feed_table

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_DECLARED_ENCODING = re.compile(r"""<\?xml[^>]*encoding=["'](?!utf)([\w-]+)""", re.IGNORECASE)
_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"]*"\s*:')


def read_rows(path: Path | str, *, encoding: str | None = None, sheet: str | None = None) -> NumberedRows:
    """Yield each row's line number and its non-empty cells by column name, unconverted: CSV cells are strings."""
    for table in open_tables(path, ReadContext(encoding=encoding, sheet=sheet)):
        yield from table.iter_rows()


def open_tables(source: Any, context: ReadContext) -> list[Table]:
    if not isinstance(source, str | os.PathLike):
        return [open_frame_table(source, context)]
    path = Path(source)
    if not path.is_file():
        # A pipe cannot be read twice, and every row is checked before the first is written.
        raise InvalidRequest(f"cannot read {path}: " + ("not a regular file" if path.exists() else "no such file"))
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _WORKBOOK_SUFFIXES:
        return open_workbook_tables(path, context)
    if suffix in (".parquet", ".pq"):
        return [open_parquet_table(path, context)]
    known_encoding = None if context.encoding else _read_declared_encoding(path) or context.get_option("encoding")
    use_known_encoding = known_encoding and not _is_utf8(path)
    file = TextFile.from_path(path, replace(context, encoding=known_encoding) if use_known_encoding else context)
    with file.open_text() as text:
        prefix = text.read(4096).lstrip()
    if FEED_START.match(prefix):
        return [open_feed_table(file, context)]
    if prefix.startswith("<"):
        raise InvalidRequest(
            f"{path} is not CSV, TSV or JSON text, nor an RSS or Atom feed, but other XML or HTML, such as the error "
            "page of a failed download"
        )
    if prefix.startswith(("PK\3\4", "%PDF", "PAR1")) or prefix.count("\0") > len(prefix) // 4:
        raise InvalidRequest(
            f"{path} is not CSV, TSV or JSON text; workbooks, Parquet and gzip files need their usual extension, "
            "and UTF-16 without a byte-order mark needs --encoding"
        )
    is_json = _JSON_START.match(prefix) if suffix in _DELIMITED_SUFFIXES else prefix.startswith(("{", "["))
    if is_json or suffix in (".json", *_JSON_LINES_SUFFIXES):
        return [open_json_table(file, context, has_jsonl_suffix=suffix in _JSON_LINES_SUFFIXES)]
    return [open_delimited_table(file, context)]


def _read_declared_encoding(path: Path) -> str | None:
    """The code page in an XML declaration."""
    with TextFile(path, "latin-1").open_text() as text:
        declaration = _DECLARED_ENCODING.match(text.read(200).lstrip())
    return declaration[1] if declaration else None


def _is_utf8(path: Path) -> bool:
    """A saved code page must not garble an export that has since become UTF-8. NUL bytes indicate UTF-16."""
    try:
        with TextFile(path, "utf-8").open_text() as text:
            return not any("\0" in chunk for chunk in iter(lambda: text.read(2**20), ""))
    except InvalidRequest:
        return False
