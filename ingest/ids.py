"""Selects the id column, and generates ids for rows that have none."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from ..common import InvalidRequest, format_suggestion, limits
from . import column_names
from .cells import CellKind, parse_cell
from .conversion import format_cell
from .id_columns import find_id_candidates, find_reference_columns, select_id_column
from .table import ReadContext, Row, Table, quote_cell

LocatedRows = Iterator[tuple[Table, int, Row]]

_SAMPLE_ROWS = 200


class IdAssigner:
    """Profiles the candidate id columns during the first pass; `assign_ids` then determines every row's id."""

    def __init__(self, requested_column: str | None, previous_source: dict[str, Any] | None) -> None:
        """`previous_source` is the last run's `get_id_source()`, which is reused if the rows still have its columns."""
        self.field: str | None = None
        self.superseded_ordinals: set[int] = set()  # rows whose explicit id a later row repeats
        self._requested_column = requested_column
        self._previous_source = previous_source or {"origin": None, "columns": []}
        self._hashed_columns: set[str] = set()  # the columns that generated ids are hashed from
        self._row_count = 0
        self.columns: dict[str, None] = {}  # in file order
        self.reference_columns: set[str] = set()  # hold the ids of other rows
        self._derived_columns: set[str] = set()
        self._sample_rows: list[Row] = []
        self._hashes: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        self._suspect_columns: set[str] = set()
        self._title_column: str | None = None
        self._suffixed_ids: dict[int, str] = {}

    def add_rows(self, table: Table, rows: Sequence[Row]) -> None:
        self._row_count += len(rows)
        self._derived_columns |= table.layout.derived_columns
        self._sample_rows += rows[: _SAMPLE_ROWS - len(self._sample_rows)]
        self.columns |= dict.fromkeys(chain.from_iterable(rows))
        for column in self._find_candidate_columns():
            values = [row.get(column) for row in rows]
            if set(map(type, values)) != {str}:
                if any(isinstance(value, list | dict) and _convert_to_id(value) is None for value in values):
                    self._suspect_columns.add(column)
                values = list(map(_convert_to_id, values))
            ids: list[Any] = list(filter(str.strip, filter(None, values)))
            self._hashes[column].extend(map(hash, ids))
            if max(map(len, ids), default=0) > limits.MAX_ID_BYTES // 4:
                self._suspect_columns.add(column)

    def _find_candidate_columns(self) -> list[str]:
        if self._requested_column is not None:
            normalized_name = column_names.normalize_name(column_names.sanitize_field_name(self._requested_column))
            matching_columns = sorted(
                column for column in self.columns if column_names.normalize_name(column) == normalized_name
            )
            return [self._requested_column] if self._requested_column in self.columns else matching_columns
        if self._can_reuse_source("option") or ("_id" not in self.columns and self._can_reuse_source("guess")):
            return self._previous_source["columns"]
        if "_id" in self.columns:
            return ["_id"]
        if self._previous_source["origin"] == "hash":  # The stored ids must not change for a column that they ignored.
            return [] if self._can_reuse_source("hash") else column_names.ID.find_exact_matches(self.columns)
        return find_id_candidates(list(self.columns))

    def _can_reuse_source(self, origin: str) -> bool:
        columns = self._previous_source["columns"]
        return self._previous_source["origin"] == origin and bool(columns) and self.columns.keys() >= set(columns)

    def is_explicit(self) -> bool:
        return self._requested_column is not None or self._can_reuse_source("option") or "_id" in self.columns

    def get_shared_ids(self) -> set[str]:
        """The ids that several rows have, before their suffixes."""
        return {doc_id.rpartition("~")[0] for doc_id in self._suffixed_ids.values()}

    def get_base_id(self, ordinal: int, doc_id: str) -> str:
        return doc_id.rpartition("~")[0] if ordinal in self._suffixed_ids else doc_id

    def get_id_source(self) -> dict[str, Any]:
        if self.field is None:
            return {"origin": "hash", "columns": sorted(self._hashed_columns) if self._title_column else []}
        return {"origin": "option" if self.is_explicit() else "guess", "columns": [self.field]}

    def assign_ids(self, iter_rows: Callable[[], LocatedRows], context: ReadContext) -> None:
        candidates = self._find_candidate_columns()
        if self._requested_column is not None and not candidates:
            raise InvalidRequest(
                f"--id names [{self._requested_column}], but the columns are {sorted(self.columns)[:50]}"
                + format_suggestion(self._requested_column, self.columns)
            )
        distinct_ratios = {column: len(np.unique(self._hashes[column])) / self._row_count for column in candidates}
        id_hashes = np.sort(np.concatenate([np.empty(0, np.int64), *self._hashes.values()]))
        self.reference_columns = (
            set(find_reference_columns(self._sample_rows, candidates, id_hashes)) - self._derived_columns
        )
        self._hashes.clear()
        # One duplicate or missing id in a new export must not switch the id column.
        is_fixed = self.is_explicit() or self._can_reuse_source("guess")
        self.field = next(iter(candidates), None) if is_fixed else select_id_column(distinct_ratios)
        self._title_column = column_names.find_title_name(self.columns)
        identifying_columns = {
            column for column in self.columns if column == self._title_column or is_distinguishing_column(column)
        }
        self._hashed_columns = (
            set(self._previous_source["columns"]) if self._can_reuse_source("hash") else identifying_columns
        )
        if self.field is None:
            hashed_description = ", ".join(sorted(self._hashed_columns)) if self._title_column else "the text columns"
            context.add_note(
                f"no column identifies the products, so ids are made from {hashed_description}; name one with --id"
            )
        if self.field is None or distinct_ratios[self.field] < 1 or self.field in self._suspect_columns:
            self._resolve_duplicates(iter_rows, context)

    def get_id(self, ordinal: int, row: Row) -> str:
        return self._suffixed_ids.get(ordinal) or self._read_row_id(row) or self._generate_id(row)

    def _read_row_id(self, row: Row) -> str | None:
        row_id = _convert_to_id(row.get(self.field)) if self.field else None
        return row_id if row_id and not row_id.isspace() else None

    def _generate_id(self, row: Row) -> str:
        """Hash the product's identifying text, never its price, stock, position or the spelling of a number."""
        row = {
            column: float(value) if isinstance(value, float) else value
            for column, value in row.items()
            if column not in self._derived_columns
        }
        if self._title_column not in row:
            return _hash_texts(_get_stable_texts(row))
        return _hash_texts(
            [
                _convert_to_id(value) or str(value)
                for column, value in row.items()
                if value and column in self._hashed_columns
            ]
        )

    def _resolve_duplicates(self, iter_rows: Callable[[], LocatedRows], context: ReadContext) -> None:
        """With explicit ids, the last row of each id wins. With inferred or generated ids, duplicates get a suffix."""
        ordinal_by_id: dict[str, int] = {}
        duplicate_ids: dict[int, str] = {}
        missing_count, duplicate_note, is_explicit = 0, "", self.is_explicit()
        for ordinal, (table, row_number, row) in enumerate(iter_rows()):
            row_id = self._read_row_id(row)
            if self.field and (row_id is None or len(row_id) > limits.MAX_ID_BYTES // 4):
                self._check_id(table.format_location(row_number), row.get(self.field), row_id)
            if self.field and row_id is None and (missing_count := missing_count + 1) == 1:
                context.add_note(
                    f"{table.format_location(row_number)}: [{self.field}] is empty; "
                    "such rows get an id made from their text"
                )
            base_id = row_id or self._generate_id(row)
            if (previous_ordinal := ordinal_by_id.setdefault(base_id, ordinal)) == ordinal:
                continue
            if row_id and is_explicit:
                duplicate_note = (
                    duplicate_note
                    or f"{table.format_location(row_number)}: an earlier row has the id {quote_cell(row_id)} too"
                )
                self.superseded_ordinals.add(previous_ordinal)
                ordinal_by_id[base_id] = ordinal
                continue
            if not duplicate_ids:
                context.add_note(
                    f"{table.format_location(row_number)}: an earlier row has "
                    + (f"the id {quote_cell(row_id)} too" if row_id else "the same name")
                    + "; all such rows are kept, with ~2, ~3... after the id"
                    + (". To keep only the last, name the column with --id" if row_id else "")
                )
            duplicate_ids[previous_ordinal] = duplicate_ids[ordinal] = base_id
        if duplicate_note:
            context.add_note(
                f"{duplicate_note}; the last row of each id is kept, which leaves out {len(self.superseded_ordinals):,}"
            )
        if duplicate_ids:
            self._add_suffixes(duplicate_ids, iter_rows(), set(ordinal_by_id))

    def _check_id(self, location: str, value: Any, row_id: str | None) -> None:
        if row_id is None and isinstance(value, float):
            raise InvalidRequest(
                f"{location}: the id {quote_cell(value)} has too many digits for a number; write it as text"
            )
        if row_id is None and (self._requested_column or self._can_reuse_source("option")):
            problem = "is empty" if value in (None, "") else f"holds {quote_cell(value)}, not a string or number"
            raise InvalidRequest(f"{location}: the id column [{self.field}] {problem}; fill it in, or change --id")
        if row_id and len(row_id.encode()) > limits.MAX_ID_BYTES:
            raise InvalidRequest(
                f"{location}, column [{self.field}]: {quote_cell(row_id)} is longer than an id may be "
                f"({limits.MAX_ID_BYTES} bytes); name another column with --id"
            )

    def _add_suffixes(self, duplicate_ids: dict[int, str], rows: LocatedRows, used_ids: set[str]) -> None:
        """Suffix duplicates with ~2, ~3... in the order of their text, so that ids do not depend on row order."""
        sorted_duplicates = sorted(
            (duplicate_ids[ordinal], self._title_column not in row, _hash_texts(_get_stable_texts(row)), ordinal)
            for ordinal, (_, _, row) in enumerate(rows)
            if ordinal in duplicate_ids
        )
        counts: dict[str, int] = {}
        for base_id, *_, ordinal in sorted_duplicates:
            count = counts.get(base_id, 0) + 1
            while count > 1 and f"{base_id}~{count}" in used_ids:
                count += 1
            counts[base_id] = count
            if count > 1:
                self._suffixed_ids[ordinal] = f"{base_id}~{count}"


def _convert_to_id(value: Any) -> str | None:
    if isinstance(value, dict):
        value = value.get("$oid")  # MongoDB's exports
    if isinstance(value, float) and abs(value) >= 2**63:
        return None  # Precision has been lost.
    return format_cell(value) if isinstance(value, str | int | float) else None


@lru_cache(maxsize=4096)
def is_distinguishing_column(column: str) -> bool:
    return any(kind.matches_last_word(column) for kind in (column_names.BRAND, column_names.VARIANT, column_names.CODE))


@lru_cache(maxsize=4096)
def is_volatile_column(column: str) -> bool:
    return column_names.is_quantity(column) or any(
        column in kind for kind in (column_names.OPERATIONAL, column_names.FLAG, column_names.DATE, column_names.LINK)
    )


def _get_stable_texts(row: Row) -> list[str]:
    return [
        str(value)
        for column, value in row.items()
        if column != "_vector" and not is_volatile_column(column)
        if parse_cell(value).kind in (CellKind.TEXT, CellKind.DIGITS, CellKind.MEASURE)
        or (value and is_distinguishing_column(column))
    ]


def _hash_texts(texts: list[str]) -> str:
    return xxh3_64_hexdigest("\0".join(sorted(texts)).encode(errors="replace"))
