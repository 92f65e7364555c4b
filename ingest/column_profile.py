"""Streaming statistics of each column's values, in constant memory."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple

from ..common import InvalidRequest, WrittenFloat, limits
from ..index.schema import RESERVED_NAMES
from .cells import ANY_CONVENTION, NULL_MARKERS, CellKind, ParsedCell, parse_cell
from .markup import expand_list_literal, has_markup, parse_list_literal
from .table import Row, Table, quote_cell

_SAMPLE_SIZE = 500
_MIN_TEXT_CELLS = 500
_MAX_OBJECT_KEYS = 200
_MAX_OBJECT_DEPTH = 8
_MIN_VECTOR_LENGTH = 64


class ExampleCell(NamedTuple):
    table: Table
    row_number: int
    column: str
    value: Any

    def __str__(self) -> str:
        return f"{self.table.format_location(self.row_number)}, column [{self.column}]: {quote_cell(self.value)}"


@dataclass
class FormatEvidence:
    """The decimal mark and date order conventions observed in one table's cells of a column."""

    conventions: set[str] = field(default_factory=set)  # those required to parse some cell
    ambiguous_examples: dict[str, ExampleCell] = field(default_factory=dict)  # by the cell's first separator


class ColumnProfile:
    """Statistics of one column, or of one key of the objects in a column. The root's children are the columns."""

    def __init__(self, path: str = "", mapping: dict[str, Any] | None = None, depth: int = 0) -> None:
        self.path = path
        self.name = path.rpartition(".")[2]
        self.mapping = mapping
        self.depth = depth
        self.children: dict[str, ColumnProfile] = {}
        self.kind_counts: Counter[CellKind] = Counter()
        self.examples: dict[CellKind, ExampleCell] = {}
        self.evidence: defaultdict[Table, FormatEvidence] = defaultdict(FormatEvidence)
        self.types: set[type] = set()
        self.units: set[str] = set()
        self.fraction_example: ExampleCell | None = None
        self.minimum: tuple[float, ExampleCell | None] = (math.inf, None)
        self.maximum: tuple[float, ExampleCell | None] = (-math.inf, None)
        self.sample: list[str] = []
        self.integer_sample: list[int] = []
        self.max_length = 0
        self.is_untyped = False  # some values come from a format in which everything is text
        self.has_markup = False
        self.has_null_markers = False
        self.is_searchable = True  # False for references to other products, and for JSON text
        self.has_list_literals = False
        self.is_opaque = (mapping or {}).get("enabled") is False  # stored in _source only, and not profiled
        self._sample_stride = 1

    def add_values(self, table: Table, row_numbers: Sequence[int], values: Sequence[Any]) -> None:
        """`row_numbers[i]` is the row of `values[i]`."""
        if self.is_opaque:
            return
        if not table.is_verbatim and self._are_list_literals(values):
            self.has_list_literals = True
            values = [expand_list_literal(value) for value in values]
        types = set(map(type, values))
        self.is_untyped |= not table.is_typed
        full_batch = _ValueBatch(table, self.path, row_numbers, values)
        if list in types:
            self.types.add(list)
            if self.mapping is None and _is_vector(next(value for value in values if type(value) is list)):
                self.is_opaque = True
                return
            full_batch = full_batch.flatten_lists()
            types = set(map(type, full_batch.values))
        self.types |= {float if value_type is WrittenFloat else value_type for value_type in types}
        for value_type in types - {type(None)}:
            batch = full_batch.filter_by_type(value_type) if len(types) > 1 else full_batch
            if value_type is str:
                self._add_strings(batch)
            elif value_type is dict:
                self._add_objects(batch)
            else:
                self._add_native_values(batch, value_type)

    def _are_list_literals(self, values: Sequence[Any]) -> bool:
        strings = [value for value in values[:50] if type(value) is str]
        return self.has_list_literals or (
            bool(strings) and all(parse_list_literal(value) is not None for value in strings)
        )

    def _count_kind(self, kind: CellKind, count: int, batch: _ValueBatch, value: Any) -> None:
        self.kind_counts[kind] += count
        if kind not in self.examples:
            self.examples[kind] = batch.find_example(value)

    def _add_native_values(self, batch: _ValueBatch, value_type: type) -> None:
        values = batch.values
        self._count_kind(CellKind.BOOLEAN if value_type is bool else CellKind.NUMBER, len(values), batch, values[0])
        if value_type is not bool:
            self._add_numbers(batch, values, values)

    def _add_numbers(self, batch: _ValueBatch, numbers: Sequence[float], raw_values: Sequence[Any]) -> None:
        self.integer_sample += [number for number in numbers[: 100 - len(self.integer_sample)] if type(number) is int]
        if (minimum := min(numbers)) < self.minimum[0]:
            self.minimum = minimum, batch.find_example(raw_values[numbers.index(minimum)])
        if (maximum := max(numbers)) > self.maximum[0]:
            self.maximum = maximum, batch.find_example(raw_values[numbers.index(maximum)])
        if self.fraction_example is None and set(map(type, numbers)) != {int}:
            fraction_index = next((index for index, number in enumerate(numbers) if number % 1), None)
            self.fraction_example = None if fraction_index is None else batch.find_example(raw_values[fraction_index])

    def _add_objects(self, batch: _ValueBatch) -> None:
        rows: Sequence[Row] = batch.values
        self._count_kind(CellKind.OBJECT, len(rows), batch, rows[0])
        keys = dict.fromkeys(chain.from_iterable(rows))
        has_too_many_keys = len(self.children.keys() | keys) > (_MAX_OBJECT_KEYS if self.depth else limits.MAX_FIELDS)
        if has_too_many_keys and not self.depth:
            raise InvalidRequest(
                f"{batch.table.name} has more than {limits.MAX_FIELDS} columns or keys; put the rare ones in one object"
            )
        invalid_key = next((key for key in keys if not all(map(str.strip, key.split(".")))), None)
        if (
            self.depth
            and self.mapping is None
            and (has_too_many_keys or self.depth > _MAX_OBJECT_DEPTH or invalid_key is not None)
        ):
            self.is_opaque = True
            return
        if invalid_key is not None:
            example = batch.find_example(next(row for row in rows if invalid_key in row))
            raise InvalidRequest(
                f"{batch.table.format_location(example.row_number)}: the key {quote_cell(invalid_key)} is empty or "
                "has an empty part between dots; rename it"
            )
        for key in keys:
            if self.depth or key not in RESERVED_NAMES:
                self._get_or_create_child(key).add_values(
                    batch.table, batch.row_numbers, [row.get(key) for row in rows]
                )

    def _get_or_create_child(self, key: str) -> ColumnProfile:
        if key not in self.children:
            mapping = (self.mapping or {}).get("properties", {}).get(key) or reduce(
                lambda parent, part: (parent or {}).get("properties", {}).get(part), key.split("."), self.mapping
            )
            self.children[key] = ColumnProfile(f"{self.path}.{key}" if self.depth else key, mapping, self.depth + 1)
        return self.children[key]

    def _add_strings(self, batch: _ValueBatch) -> None:
        strings = batch.values
        self.max_length = max(self.max_length, max(map(len, strings)))
        self.has_markup = self.has_markup or has_markup("\0".join(strings))
        self.has_null_markers = self.has_null_markers or not NULL_MARKERS.isdisjoint(strings)
        self.sample += (text for text in strings[:: self._sample_stride] if text.strip() and text not in NULL_MARKERS)
        while len(self.sample) > 2 * _SAMPLE_SIZE:
            self.sample, self._sample_stride = self.sample[::2], 2 * self._sample_stride
        if self._is_certainly_text():
            self.kind_counts[CellKind.TEXT] += len(strings)
            return
        number_by_text: dict[str, float] = {}
        for text, count in Counter(strings).items():
            cell = parse_cell(text)
            self._count_kind(cell.kind, count, batch, text)
            if cell.unit and len(self.units) < 10:
                self.units.add(cell.unit)
            if cell.interpretations and ANY_CONVENTION not in cell.interpretations:
                self._add_evidence(batch, cell, text)
            if len(cell.interpretations) == 1 and cell.kind not in (CellKind.DATE, CellKind.BOOLEAN):
                (number_by_text[text],) = cell.interpretations.values()
        if number_by_text:
            self._add_numbers(batch, list(number_by_text.values()), list(number_by_text))

    def _is_certainly_text(self) -> bool:
        """If so, no later cell can change the column's type, so cells need not be parsed."""
        if self.mapping is not None:
            return self.mapping.get("type") in ("text", "keyword") and bool(self.examples)
        return self.kind_counts[CellKind.TEXT] > max(_MIN_TEXT_CELLS, 0.9 * self.nonblank_count)

    def _add_evidence(self, batch: _ValueBatch, cell: ParsedCell, text: str) -> None:
        evidence = self.evidence[batch.table]
        if len(cell.interpretations) == 1:
            evidence.conventions.update(cell.interpretations)
            return
        separator = "/" if cell.kind is CellKind.DATE else "," if "," in text else "."
        if separator not in evidence.ambiguous_examples:
            evidence.ambiguous_examples[separator] = batch.find_example(text)

    @property
    def field_type(self) -> str:
        return (self.mapping or {}).get("type", "object")

    @property
    def nonblank_count(self) -> int:
        return self.kind_counts.total() - self.kind_counts[CellKind.BLANK]

    @property
    def has_ambiguous_cells(self) -> bool:
        return any(evidence.ambiguous_examples for evidence in self.evidence.values())

    def compute_kind_ratio(self, *kinds: CellKind) -> float:
        return sum(self.kind_counts[kind] for kind in kinds) / max(self.nonblank_count, 1)

    def find_mismatch(self, *kinds: CellKind) -> ExampleCell | None:
        """Return the first non-blank cell whose kind is not in `kinds`."""
        mismatches = [example for kind, example in self.examples.items() if kind not in (CellKind.BLANK, *kinds)]
        return min(mismatches, key=lambda example: example.row_number, default=None)


def _is_vector(items: list[Any]) -> bool:
    return len(items) >= _MIN_VECTOR_LENGTH and isinstance(items[0], float)


class _ValueBatch(NamedTuple):
    table: Table
    column: str
    row_numbers: Sequence[int]
    values: Sequence[Any]

    def flatten_lists(self) -> _ValueBatch:
        row_numbers, values = self.row_numbers, self.values
        for _ in range(limits.MAX_NESTING_DEPTH):
            lists = [value if type(value) is list else (value,) for value in values]
            row_numbers = [row_number for row_number, items in zip(row_numbers, lists, strict=True) for _ in items]
            values = list(chain.from_iterable(lists))
            if list not in set(map(type, values)):
                return self._replace(row_numbers=row_numbers, values=values)
        location = self.table.format_location(row_numbers[list(map(type, values)).index(list)])
        raise InvalidRequest(
            f"{location}, column [{self.column}]: lists are nested more than {limits.MAX_NESTING_DEPTH} deep"
        )

    def filter_by_type(self, value_type: type) -> _ValueBatch:
        return self._replace(
            row_numbers=[
                row_number
                for row_number, value in zip(self.row_numbers, self.values, strict=True)
                if type(value) is value_type
            ],
            values=[value for value in self.values if type(value) is value_type],
        )

    def find_example(self, value: Any) -> ExampleCell:
        return ExampleCell(self.table, self.row_numbers[self.values.index(value)], self.column, value)
