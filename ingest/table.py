"""The table that every reader returns, and the context that the readers of one catalogue share."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, TextIO

from ..common import InvalidRequest
from .column_names import normalize_name, sanitize_field_name

Row = dict[str, Any]
NumberedRows = Iterator[tuple[int, Row]]

_EXCEL_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 cp1250 cp1251 cp1252 cp1253 cp1254 cp932 cp949 big5 gb18030"
_SAMPLE_BYTES = 2**20


class Exclusion(Enum):
    """Why a row does not become a document."""

    HIDDEN = "hidden"
    VARIATION = "variation"  # joined to its parent


@dataclass
class Layout:
    """What a reader finds besides the rows. It is complete after one full pass over the table."""

    columns: dict[str, None] = field(default_factory=dict)  # in order, including those with no filled cell
    last_row_number: int = 0
    last_row_cells: list[Any] = field(default_factory=list)
    last_column_sample: list[Any] = field(default_factory=list)  # from the first rows, never the last one
    is_rectangular: bool = True  # Every row before the last has one cell for each column.
    is_unterminated: bool = False  # CSV: the file ends with no line break.
    ends_with_quote: bool = False
    derived_columns: set[str] = field(default_factory=set)  # in the rows, but not in the file
    exclusions: dict[int, Exclusion] = field(default_factory=dict)  # by row number


@dataclass(frozen=True, eq=False)
class Table:
    """One file, sheet or frame. Each call of `iter_rows` streams it from the start."""

    name: str
    row_label: str  # "line", "row" or "record"
    iter_rows: Callable[[], NumberedRows]
    is_typed: bool = False  # The format distinguishes numbers from text, so "1.10" is text by default.
    is_verbatim: bool = False  # JSON: values that need no conversion are kept, even nulls and empty strings.
    separator: str = ""
    layout: Layout = field(default_factory=Layout)

    def format_location(self, row_number: int) -> str:
        return f"{self.name}, {self.row_label} {row_number}"


@dataclass
class ReadContext:
    """The user's parsing options, and the notes to report to the user."""

    decimal: str | None = None
    dates: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    hidden_rows: str | None = None
    variations: str | None = None
    notes: list[str] = field(default_factory=list)
    canonical_names: dict[str, str] = field(default_factory=dict)
    guessed_integers: tuple[str, ...] = ()  # fields that the index widens to double at their first fraction
    saved_options: dict[str, str] = field(default_factory=dict)  # of earlier loads; those above override them
    conventions: dict[str, str] = field(default_factory=dict)  # by column: the decimal mark or date order last seen
    guessed_columns: set[str] = field(default_factory=set)  # whose decimal mark no option or own cell determines
    mapped_paths: set[str] | None = None  # of the user's own definition; None for an inferred one
    nests_variants: bool = False  # whether variant rows also become nested objects

    def get_option(self, name: str) -> str | None:
        return getattr(self, name) or self.saved_options.get(name)

    def derive_column(self, heading: str, table: Table) -> str | None:
        """Return the name for a computed column of `table`, or None if the user's definition does not map it."""
        name = self.resolve_field_name(heading)
        if name not in table.layout.columns:
            if self.mapped_paths is not None and name not in self.mapped_paths:
                return None
            table.layout.derived_columns.add(name)
        return name

    def add_note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def resolve_field_name(self, heading: str) -> str:
        """Map equivalent headings, such as `Unit price` and `unit_price`, to the first one in a file or mapping."""
        name = sanitize_field_name(heading)
        return self.canonical_names.setdefault(normalize_name(name), name)


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def from_path(cls, path: Path, context: ReadContext) -> TextFile:
        encoding = context.encoding or _detect_encoding(path)
        try:
            "".encode(encoding)
        except LookupError, ValueError:
            raise InvalidRequest(f"unknown --encoding [{encoding}]; examples: utf-8, utf-16, gbk, cp1252") from None
        if not context.encoding and not encoding.lower().startswith("utf"):
            context.add_note(f"{path}: read as {encoding}; if its letters look wrong, give --encoding")
        return cls(path, "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)

    @contextmanager
    def open_text(self, newline: str | None = None) -> Iterator[TextIO]:
        with _open_binary(self.path) as stream:
            try:
                with io.TextIOWrapper(stream, self.encoding, newline=newline) as text:
                    yield text
            except UnicodeError as error:
                raise InvalidRequest(
                    f"{self.path} is not {self.encoding} text ({error}); name its encoding with --encoding"
                ) from None


def _detect_encoding(path: Path) -> str:
    import chardet

    with _open_binary(path) as stream:
        encoding = chardet.detect(
            stream.read(_SAMPLE_BYTES), max_bytes=_SAMPLE_BYTES, include_encodings=_EXCEL_ENCODINGS.split()
        )["encoding"]
    return "utf-8" if encoding is None or encoding == "ascii" else encoding


@contextmanager
def _open_binary(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidRequest(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def quote_cell(value: Any) -> str:
    """Format a cell for a message: truncated, with control characters escaped."""
    text = str(value)
    return f"[{repr(text[:60])[1:-1]}{'...' if len(text) > 60 else ''}]"
