"""Converts each column's cells to values of its field's type, and reports the cells that cannot be converted."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..common import InvalidRequest
from ..common.dates import format_date, parse_date
from ..common.geo import parse_point
from ..index.schema import INTEGER_BITS, NUMBER_TYPES, to_text
from . import column_names
from .cells import ANY_CONVENTION, DATE_ORDERS, DECIMAL_MARKS, NULL_MARKERS, CellKind, parse_cell, parse_numeric_date
from .column_profile import ColumnProfile, ExampleCell, FormatEvidence
from .inference import LENIENT_META, get_numeric_kinds, has_numeric_dates, has_only_zeros_and_ones
from .markup import expand_list_literal, split_delimited_list, strip_markup
from .table import ReadContext, Row, Table, quote_cell

# Returning None omits the cell. InvalidRequest describes the problem, and the caller adds the location.
Converter = Callable[[Any], Any]

# Prices and categories repeat, so each column caches the conversions of short cells.
_CACHE_SIZE, _MAX_CACHED_LENGTH = 2_048, 256
_DECIMAL_POINT_CURRENCIES = set("$£¥₹元円") | {"USD", "GBP", "INR", "CNY", "JPY", "Rs", "Rs."}


class ConverterBuilder:
    """Builds the converters of one table. Building raises for any invalid cell that the column profiles recorded."""

    def __init__(
        self, table: Table, columns: list[ColumnProfile], title: ColumnProfile | None, context: ReadContext
    ) -> None:
        self.table = table
        self.title = title
        self.context = context
        self.needs_validation_pass = False  # Some errors are detected only by converting every cell.
        self._table_conventions = {
            convention
            for column in columns
            if column.field_type in (*NUMBER_TYPES, "date")
            for convention in self._get_format_evidence(column).conventions
        }

    def build_object_converter(self, column: ColumnProfile) -> Callable[[Row], Row] | None:
        """Return None if the objects need no conversion."""
        converters = {
            key: (convert, lru_cache(_CACHE_SIZE)(convert))
            for key, child in column.children.items()
            if (convert := self._build_column_converter(child))
        }

        def convert_object(row: Row) -> Row:
            for key, (convert, convert_cached) in converters.items():
                if (value := row.get(key)) is not None:
                    try:
                        value = (
                            convert_cached(value)
                            if type(value) is str and len(value) < _MAX_CACHED_LENGTH
                            else convert(value)
                        )
                    except InvalidRequest as error:
                        raise InvalidRequest(f"column [{key}]: {error}") from None
                    if value is None:
                        del row[key]
                    else:
                        row[key] = value
            return row

        return convert_object if converters else None

    def _build_column_converter(self, column: ColumnProfile) -> Converter | None:
        if column.mapping is None or column.mapping.get("enabled") is False:
            return None
        if column.field_type == "geo_point":
            self.needs_validation_pass = True
            return _validate_points
        convert = self._build_value_converter(column)
        if column.has_list_literals:
            return _build_list_converter(convert or (lambda value: value), expand_list_literal)
        is_delimited_list = not self.table.is_typed and column_names.LIST.matches_last_word(column.name)
        if convert and column.field_type == "keyword" and is_delimited_list:
            return _build_list_converter(
                convert, lambda value: split_delimited_list(value) if type(value) is str else value
            )
        return _build_list_converter(convert, lambda value: value) if convert and list in column.types else convert

    def _build_value_converter(self, column: ColumnProfile) -> Converter | None:
        field_type = column.field_type
        if field_type in ("object", "nested"):
            self._check_cell_kinds(column, "an object", CellKind.OBJECT)
            convert = self.build_object_converter(column)
            if str in column.types:  # blanks, since the check has passed
                return lambda value: (convert or dict)(value) if type(value) is dict else None
            return convert
        if field_type in NUMBER_TYPES:
            return self._build_number_converter(column, field_type)
        if field_type == "date":
            return self._build_date_converter(column)
        if field_type == "boolean":
            number_kinds = [CellKind.NUMBER] if has_only_zeros_and_ones(column) else []
            self._check_cell_kinds(column, "true or false", CellKind.BOOLEAN, *number_kinds)
            return _convert_boolean if column.types & {str, int, float} else None
        return self._build_string_converter(column, field_type) if field_type in ("text", "keyword") else None

    def _check_cell_kinds(self, column: ColumnProfile, expected: str, *kinds: CellKind) -> None:
        mismatch = column.find_mismatch(*kinds)
        if mismatch is None:
            return
        if not _is_lenient(column):
            raise InvalidRequest(
                f"{mismatch} is not {expected}, as the field's type [{column.field_type}] requires; "
                "correct or empty the cell, or give the field another type with --schema (of `reindex`, if it exists)"
            )
        mismatch_count = column.nonblank_count - sum(column.kind_counts[kind] for kind in kinds)
        suffix = f", as are {mismatch_count - 1} more such cells of the column" if mismatch_count > 1 else ""
        self.context.add_note(f"{mismatch} is not {expected} and is left out of its product{suffix}")

    def _build_string_converter(self, column: ColumnProfile, field_type: str) -> Converter | None:
        if CellKind.OBJECT in column.examples:
            raise InvalidRequest(
                f"{column.examples[CellKind.OBJECT]} is an object, but the field's type is [{field_type}]"
            )
        if self.table.is_verbatim:
            return _convert_markup if column.has_markup and field_type == "text" and column is not self.title else None
        if column.has_null_markers and column is not self.title:
            return lambda value: None if value in NULL_MARKERS else _convert_markup(value)
        if column.has_markup:
            return _convert_markup
        return (
            format_cell
            if column.types & {int, float, bool} or column_names.LIST.matches_last_word(column.name)
            else None
        )

    def _build_number_converter(self, column: ColumnProfile, field_type: str) -> Converter | None:
        kinds = get_numeric_kinds(column)
        self._check_cell_kinds(column, "a number", *kinds)
        decimal_mark = self._resolve_decimal_mark(column)
        is_integer = field_type in INTEGER_BITS
        if is_integer:
            self._check_integers(column, field_type, decimal_mark)
        if len(column.units) > 1 and column.kind_counts[CellKind.MONEY]:
            self.context.add_note(f"column [{column.path}] mixes {', '.join(sorted(column.units))}; none is converted")
        elif CellKind.MEASURE in kinds and column.kind_counts[CellKind.MEASURE]:
            self.context.add_note(f"column [{column.path}] is read as numbers, in [{min(column.units)}]")
        if self.table.is_verbatim and not column.types & {str, bool}:
            return None

        def convert_number(value: Any) -> Any:
            cell = parse_cell(value)
            if cell.kind not in kinds:
                return None
            number = _select_interpretation(cell.interpretations, decimal_mark)
            if not is_integer:
                return number if self.table.is_verbatim and type(value) is not str else float(number)
            return number if number % 1 else int(number)

        return convert_number

    def _check_integers(self, column: ColumnProfile, field_type: str, decimal_mark: str) -> None:
        limit = 2 ** (INTEGER_BITS[field_type] - 1)
        for number, example in (column.minimum, column.maximum):
            if example and not -limit <= number < limit:
                raise InvalidRequest(f"{example} is too large for the type [{field_type}]; map the field as double")
        example = column.fraction_example or self._get_format_evidence(column).ambiguous_examples.get(
            {"point": ".", "comma": ","}.get(decimal_mark, "")
        )
        if example and column.path not in self.context.guessed_integers:
            self.context.add_note(f"{example} has a fraction, which filters and rules on a [{field_type}] field ignore")

    def _resolve_decimal_mark(self, column: ColumnProfile) -> str:
        """Return the decimal mark with which to parse ambiguous cells such as 1.234 and 1,234."""
        ambiguous = [
            example for mark, example in self._get_format_evidence(column).ambiguous_examples.items() if mark != "/"
        ]
        mark = self.context.decimal or self._infer_convention(column, DECIMAL_MARKS, "decimal")
        is_determined = self.context.decimal or self._get_format_evidence(column).conventions
        if ambiguous and not is_determined and "decimal" not in self.context.saved_options:
            self.context.guessed_columns.add(column.path)
        if mark or not ambiguous:
            return mark or ANY_CONVENTION
        example = ambiguous[0]
        interpretations = parse_cell(example.value).interpretations
        mark = (
            None
            if self._get_format_evidence(column).conventions or len(ambiguous) > 1
            else self._guess_decimal_mark(column, example)
        )
        if mark is None:
            raise InvalidRequest(
                f"{example} could be {interpretations['point']} or {interpretations['comma']}; "
                "give --decimal point for the first, or --decimal comma for the second"
            )
        self.context.add_note(f"{example} is read as {interpretations[mark]}; if that is wrong, give --decimal")
        return mark

    def _guess_decimal_mark(self, column: ColumnProfile, example: ExampleCell) -> str | None:
        has_point = "." in example.value.strip("Rs. ")
        if column.name in column_names.COUNT and not column_names.is_money(column.name):
            return "comma" if has_point else "point"  # Counts are integers.
        if self.table.separator == ";":
            return None
        if not has_point:
            return "point" if column_names.is_money(column.name) or column.units & _DECIMAL_POINT_CURRENCIES else None
        if column_names.is_money(column.name) and not column.units:
            return None  # Prices rarely have three decimals, and a wrong guess is off by a factor of 1,000.
        return "point" if column.units <= _DECIMAL_POINT_CURRENCIES or not column.kind_counts[CellKind.MONEY] else None

    def _get_format_evidence(self, column: ColumnProfile) -> FormatEvidence:
        return column.evidence.get(self.table) or FormatEvidence()

    def _infer_convention(self, column: ColumnProfile, choices: tuple[str, str], option: str) -> str | None:
        """In order of precedence: the saved option, the column's cells, the table's, the column in an earlier load."""
        evidence, saved = self._get_format_evidence(column), self.context.saved_options.get(option)
        in_column = evidence.conventions.intersection(choices)
        if saved and in_column and saved not in in_column and evidence.ambiguous_examples:
            raise InvalidRequest(
                f"{next(iter(evidence.ambiguous_examples.values()))} is ambiguous: an earlier load gave "
                f"--{option} {saved}, but other cells of the column need --{option} {min(in_column)}; "
                f"give --{option} again"
            )
        if len(in_column) == 1:
            self.context.conventions[column.path] = min(in_column)
        observed = in_column or self._table_conventions.intersection(choices)
        if not observed and (earlier := self.context.conventions.get(column.path)) in choices:
            return saved or earlier
        return saved or (min(observed) if len(observed) == 1 else None)

    def _build_date_converter(self, column: ColumnProfile) -> Converter | None:
        formats = (column.mapping or {}).get("format")
        has_serial_dates = has_numeric_dates(column)
        order = self.context.dates or self._infer_convention(column, DATE_ORDERS, "dates")
        if has_serial_dates and formats is None:
            self.context.add_note(f"column [{column.path}]: numbers such as {column.minimum[0]} are read as dates")
        # The field's own format, or epoch milliseconds, can make dates of cells that do not look like any.
        use_field_format = formats is not None or (
            column.find_mismatch(CellKind.DATE) and not has_serial_dates and not _is_lenient(column)
        )
        if use_field_format:
            self.needs_validation_pass = True
        else:
            self._check_cell_kinds(column, "a date", CellKind.DATE, *([CellKind.NUMBER] if has_serial_dates else []))
            if order is None and (example := self._get_format_evidence(column).ambiguous_examples.get("/")):
                raise InvalidRequest(f"{example} {_describe_ambiguous_date(example.value)}")

        def convert_date(value: Any) -> Any:
            cell = parse_cell(value)
            if (
                use_field_format
                and cell.kind is not CellKind.BLANK
                and not (formats is None and cell.kind is CellKind.DATE)
            ):
                with suppress(InvalidRequest):
                    parse_date(value, formats)
                    return value
            if cell.kind is CellKind.DATE:
                if order is None and len(cell.interpretations) > 1:
                    raise InvalidRequest(f"[{value}] {_describe_ambiguous_date(value)}")
                iso = _select_interpretation(cell.interpretations, order or ANY_CONVENTION)
            elif has_serial_dates and cell.kind is CellKind.NUMBER:
                iso = parse_numeric_date(_select_interpretation(cell.interpretations, "point"))
            elif cell.kind is CellKind.BLANK or _is_lenient(column):
                return None
            else:
                raise InvalidRequest(f"{quote_cell(value)} is not a date; write it as [{formats or 'yyyy-MM-dd'}]")
            return iso if formats is None or iso is None else format_date(parse_date(iso), formats)

        return convert_date


def _is_lenient(column: ColumnProfile) -> bool:
    return LENIENT_META.items() <= (column.mapping or {}).get("meta", {}).items()


def _select_interpretation(interpretations: dict[str, Any], convention: str) -> Any:
    return interpretations[convention] if convention in interpretations else next(iter(interpretations.values()))


def _describe_ambiguous_date(text: str) -> str:
    dates = " or ".join(parse_cell(text).interpretations.values())
    return f"could be {dates}; give --dates day-first or --dates month-first"


def _build_list_converter(convert: Converter, split: Converter) -> Converter:
    def convert_items(value: Any) -> Any:
        if type(value) is not list:
            return convert(value)
        return [item for raw in value if raw is not None and (item := convert_items(raw)) is not None]

    return lambda value: convert_items(split(value))


def _convert_boolean(value: Any) -> bool | None:
    cell = parse_cell(value)
    return (
        bool(_select_interpretation(cell.interpretations, ANY_CONVENTION))
        if cell.kind in (CellKind.BOOLEAN, CellKind.NUMBER)
        else None
    )


def _convert_markup(value: Any) -> str | None:
    return strip_markup(format_cell(value)) or None


def _validate_points(value: Any) -> Any:
    if type(value) is str and parse_cell(value).kind is CellKind.BLANK:
        return None
    is_point_list = type(value) is list and not (value and isinstance(value[0], int | float))
    for point in value if is_point_list else [value]:
        if point is not None:
            parse_point(point)
    return value


def format_cell(value: Any) -> str:
    """Format as a spreadsheet displays it: 12.0 becomes "12"."""
    return to_text(int(value) if type(value) is float and value.is_integer() else value)
