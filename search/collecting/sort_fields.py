"""Sort fields: the score, the indexing order, a field value, or the distance from a point."""

import math
from typing import Any

import numpy as np

from ...common import InvalidRequest
from ...common.geo import get_metres_per_unit
from ...common.geo_distance import compute_haversine_distances
from ...index.columns import Column, split_into_blocks
from ...index.schema import FLOAT_TYPES, INTEGER_BITS, MAX_LONG, Field, to_number
from ...index.snapshot import Snapshot
from ...query import Scalar
from ...query.queries import MultiValueMode, Point, Sort
from ...retrievers import Matches, round_scores
from ..binding.context import BindContext
from ..binding.nested import is_unmapped_path
from .nested_sort import bind_sort_scope
from .values import ID_FIELD, FieldValues, Keys

# JSON has no infinity, so Elasticsearch writes it as a string.
_INFINITIES = {"Infinity": math.inf, "-Infinity": -math.inf}
_INFINITY_NAMES = {number: name for name, number in _INFINITIES.items()}
_MAX_STRING_KEY = 2**31 - 1  # odd, like the key of any string that no document has


class SortField:
    """Keys order the matches within one snapshot. Values order hits across snapshots."""

    def __init__(self, descending: bool) -> None:
        self.descending = descending

    def compute_keys(self, snapshot: Snapshot, matches: Matches) -> Keys:
        raise NotImplementedError

    def decode_keys(self, snapshot: Snapshot, keys: Keys) -> list[Any]:
        return keys.tolist()

    def to_comparable(self, value: Any) -> Any:
        return value

    def format_value(self, value: Any) -> Scalar | None:
        return _INFINITY_NAMES.get(value, value)

    def parse_cursor_value(self, snapshot: Snapshot, cursor_value: Scalar | None) -> Any:
        """Convert a `search_after` value, as returned by `format_value`, to a key."""
        if cursor_value in _INFINITIES:
            return _INFINITIES[cursor_value]
        try:
            return to_number(cursor_value)
        except InvalidRequest as error:
            raise InvalidRequest(f"[search_after]: {error}") from None


class ScoreSortField(SortField):
    def compute_keys(self, snapshot: Snapshot, matches: Matches) -> Keys:
        return matches.scores

    def parse_cursor_value(self, snapshot: Snapshot, cursor_value: Scalar | None) -> Any:
        return round_scores(np.array([float(super().parse_cursor_value(snapshot, cursor_value))])).item()


class OrdinalSortField(SortField):
    def compute_keys(self, snapshot: Snapshot, matches: Matches) -> Keys:
        return snapshot.ordinals.take(matches.docs)


class DistanceSortField(SortField):
    def __init__(self, context: BindContext, sort: Sort, origin: Point) -> None:
        super().__init__(sort.order == "desc")
        context, self._scope = bind_sort_scope(context, sort.nested)
        field = context.schema.get_field(sort.field, "[sort._geo_distance]")
        if field.type != "geo_point":
            raise InvalidRequest(f"[sort._geo_distance] needs a geo_point field, but [{field.name}] is {field.type}")
        if sort.mode == "sum":
            raise InvalidRequest("[sort._geo_distance.mode] must be min, max or avg, not [sum]")
        self._field_name, self._origin, self._metres_per_unit = sort.field, origin, get_metres_per_unit(sort.unit)
        self._mode: MultiValueMode = sort.mode or ("max" if self.descending else "min")

    def compute_keys(self, snapshot: Snapshot, matches: Matches) -> Keys:
        column, keys = self._scope.get_snapshot(snapshot).get_column(self._field_name), np.empty(len(matches.docs))
        for block in split_into_blocks(len(keys)):
            points = self._scope.take_values(snapshot, column, matches.docs[block])
            distances = compute_haversine_distances(points.values, self._origin) / self._metres_per_unit
            keys[block] = np.where(points.has_value, points.reduce_values(distances, self._mode), np.inf)
        return keys


class ValueSortField(SortField):
    """As in Elasticsearch, a missing number is the largest or smallest of its type, and a missing string is None."""

    def __init__(self, context: BindContext, sort: Sort) -> None:
        super().__init__(sort.order == "desc")
        is_unmapped = sort.nested and sort.unmapped_type and is_unmapped_path(context, sort.nested.path)
        context, self._scope = bind_sort_scope(context, None if is_unmapped else sort.nested)
        self._values = FieldValues(context, _resolve_sort_field(context, sort), "[sort]")
        self._type = self._values.field.type
        self._mode: MultiValueMode = sort.mode or ("max" if self.descending else "min")
        if self._type == "keyword" and self._mode not in ("min", "max"):
            raise InvalidRequest(f"[sort.mode] must be min or max for the keyword field [{sort.field}]")
        self._missing_is_largest = (sort.missing == "_first") == self.descending
        if sort.missing not in ("_first", "_last"):
            missing = self._values.parse_value(sort.missing)
            self._values.missing = missing if self._type in ("keyword", *FLOAT_TYPES) else int(missing)

    def compute_keys(self, snapshot: Snapshot, matches: Matches) -> Keys:
        column, is_nested = self._get_column(snapshot), self._scope.is_nested
        if column.is_single_valued and not is_nested:
            stored, present = column.get_first_values(matches.docs)
        else:
            doc_values = self._scope.take_values(snapshot, column, matches.docs)
            stored, present = self._reduce_values(doc_values), doc_values.has_value
        keys = self._values.encode_stored_values(column, stored)
        return keys if column.is_dense and not is_nested else np.where(present, keys, self._get_missing_key(column))

    def decode_keys(self, snapshot: Snapshot, keys: Keys) -> list[Any]:
        return self._values.decode_keys(self._get_column(snapshot), keys)

    def to_comparable(self, value: Any) -> Any:
        return (0, value) if value is not None else (1 if self._missing_is_largest else -1, "")

    def format_value(self, value: Any) -> Scalar | None:
        # Report the shortest float32 representation: 19.99, not 19.989999771118164.
        return super().format_value(float(str(np.float32(value))) if self._type in ("float", "half_float") else value)

    @np.errstate(over="ignore")
    def parse_cursor_value(self, snapshot: Snapshot, cursor_value: Scalar | None) -> Any:
        column = self._get_column(snapshot)
        if cursor_value is None:
            return self._get_missing_key(column)
        if cursor_value in _INFINITIES and self._type != "keyword":
            return _INFINITIES[cursor_value]
        if self._type == "half_float":  # a sum or mean of these needs more than half precision
            return float(np.float32(super().parse_cursor_value(snapshot, cursor_value)))
        return self._values.encode_value(column, self._values.parse_value(cursor_value))

    def _get_column(self, snapshot: Snapshot) -> Column:
        return self._values.get_column(self._scope.get_snapshot(snapshot))

    def _reduce_values(self, column: Column) -> Keys:
        numbers = column.reduce_values(column.values, self._mode)
        if self._type in ("float", "half_float"):
            return numbers.astype(np.float32).astype(np.float64)
        is_rounded = self._mode == "avg" and self._type not in FLOAT_TYPES
        return np.floor(numbers + 0.5).astype(np.int64) if is_rounded else numbers

    def _get_missing_key(self, column: Column) -> Any:
        if self._values.missing is not None:
            return self._values.encode_value(column, self._values.missing)
        if self._type in FLOAT_TYPES:
            return math.inf if self._missing_is_largest else -math.inf
        if self._type == "keyword":
            return _MAX_STRING_KEY if self._missing_is_largest else -_MAX_STRING_KEY
        is_32_bit = self._type == "boolean" or INTEGER_BITS.get(self._type, 64) < 64
        max_value = 2**31 - 1 if is_32_bit else MAX_LONG
        return max_value if self._missing_is_largest else -max_value - 1


def bind_sort_field(context: BindContext, sort: Sort) -> SortField:
    if sort.origin is not None:
        return DistanceSortField(context, sort, sort.origin)
    if sort.nested is not None and sort.field in ("_score", "_doc", "_id"):
        raise InvalidRequest(f"[sort.nested] does not apply to [{sort.field}]")
    if sort.field == "_score":
        return ScoreSortField(sort.order != "asc")
    return OrdinalSortField(sort.order == "desc") if sort.field == "_doc" else ValueSortField(context, sort)


def _resolve_sort_field(context: BindContext, sort: Sort) -> Field:
    if sort.field == "_id":
        return ID_FIELD
    if sort.unmapped_type is not None and sort.field not in context.schema.all_fields:
        return Field(sort.field, sort.unmapped_type, sort.field)
    return context.schema.get_field(sort.field, "[sort]")
