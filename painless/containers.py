"""Lists and maps. One object is shared by a group of documents, though its items may vary among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..index.columns import find_sorted_index
from .arithmetic import compare_strictly, convert_value
from .groups import DocGroup
from .limits import MAX_PARAMS_NESTING, EvaluationError
from .values import (
    VARYING_TYPES,
    Mixed,
    Positions,
    Strings,
    Value,
    check_string_length,
    find_unique,
    get_java_type,
    map_unique,
    merge_pieces,
    partition_by_label,
    raise_if_any,
    select_options,
    take_positions,
    to_comparable_array,
)

_NOT_FOUND = np.int32(-1)


class DivergenceError(Exception):
    """Only `rows` make this change to a shared container, so they must run separately from the other rows."""

    def __init__(self, rows: Positions) -> None:
        self.rows = rows


@dataclass(eq=False, slots=True)
class _VaryingItem:
    """An item that differs between documents, and the rows of the group that stored it."""

    rows: Positions
    value: Value


class List:
    java_type = "List"

    def __init__(self, items: list[Value], owner_count: int = 0, item_type: str = "def") -> None:
        """`owner_count` is the number of documents that created the list. 0 marks a read-only `params` list."""
        self._items = items
        self._owner_count = owner_count
        self._item_type = item_type
        self._is_uniform = True

    @classmethod
    def from_values(cls, group: DocGroup, *values: Value, item_type: str = "def") -> List:
        result = cls([], len(group.rows), item_type)
        for value in values:
            result.add_item(group, value)
        return result

    def get_size(self, group: DocGroup) -> Value:
        return np.int32(len(self._items))

    def get_item(self, group: DocGroup, index: Value) -> Value:
        index = resolve_index(index, self.get_size(group))
        if not index.ndim:
            return self.get_item_unchecked(group, index)
        unique_indices, inverse = find_unique(index)
        if self._is_uniform:
            return select_options(inverse, [self._items[item_index] for item_index in unique_indices.tolist()])
        parts = zip(unique_indices, partition_by_label(inverse), strict=True)
        return merge_pieces(
            len(index),
            [
                (positions, self.get_item_unchecked(group.create_subgroup(positions), item_index))
                for item_index, positions in parts
            ],
        )

    def get_item_unchecked(self, group: DocGroup, index: int) -> Value:
        """`get_item` for a uniform `index` that is known to be in bounds."""
        item = self._items[index]
        if not isinstance(item, _VaryingItem):
            return item
        group.batch.budget.count_step()
        return take_positions(item.value, group.find_positions(item.rows))

    def find_index(self, group: DocGroup, target: Value) -> Value:
        if not self._is_uniform or get_java_type(target) in ("List", "Map"):
            return self._scan_for_value(group, target)
        indexes = self._indexes.get(get_java_type(target))
        if not indexes:
            return _NOT_FOUND
        if not isinstance(target, VARYING_TYPES):
            return np.int32(indexes.get(target, -1))
        if isinstance(target, np.ndarray):
            return _look_up_indices(np.array(list(indexes), target.dtype), list(indexes.values()), target)
        if isinstance(target, Strings) and len(indexes) < len(target.codes):
            codes = np.array([find_sorted_index(target.vocabulary, text) for text in indexes], target.codes.dtype)
            return _look_up_indices(codes, list(indexes.values()), target.codes)
        return map_unique(lambda value: np.int32(indexes.get(value, -1)), target)

    def contains_value(self, group: DocGroup, target: Value) -> Value:
        return self.find_index(group, target) >= 0

    def add_item(self, group: DocGroup, value: Value) -> Value:
        self._items.append(self._prepare_item(group, value))
        if "_indexes" in vars(self) and self._is_uniform:
            self._indexes.setdefault(get_java_type(value), {}).setdefault(value, len(self._items) - 1)
        return np.True_

    def set_item(self, group: DocGroup, index: Value, value: Value) -> Value:
        index = _require_uniform(group, resolve_index(index, self.get_size(group)))
        previous = self.get_item_unchecked(group, index)
        self._items[index] = self._prepare_item(group, convert_value(value, self._item_type))
        vars(self).pop("_indexes", None)
        return previous

    @cached_property
    def _indexes(self) -> dict[str, dict[Value, int]]:
        """The index of the first occurrence of each item, by Java type."""
        indexes: dict[str, dict[Value, int]] = {}
        for index, item in enumerate(self._items):
            indexes.setdefault(get_java_type(item), {}).setdefault(item, index)
        return indexes

    def _scan_for_value(self, group: DocGroup, target: Value) -> Value:
        indices = np.full(len(group.rows), _NOT_FOUND)
        for index in reversed(range(len(self._items))):
            indices[
                group.dispatch_by_type(
                    lambda _, item, other: compare_strictly(item, other), self.get_item_unchecked(group, index), target
                )
            ] = index
        return indices

    def _prepare_item(self, group: DocGroup, value: Value) -> Value:
        if not self._owner_count:
            raise EvaluationError("params cannot be changed")
        if len(group.rows) < self._owner_count:
            raise DivergenceError(group.rows)
        group.batch.budget.charge_bytes(estimate_item_bytes(group, value))
        if not isinstance(value, VARYING_TYPES):
            return value
        self._is_uniform = False
        return _VaryingItem(group.rows, value)


@dataclass(eq=False, slots=True)
class Map:
    java_type = "Map"
    keys: List
    values: List

    @classmethod
    def from_pairs(cls, group: DocGroup, *keys_and_values: Value) -> Map:
        result = cls(List.from_values(group), List.from_values(group))
        for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
            result.set_item(group, key, value)
        return result

    def get_size(self, group: DocGroup) -> Value:
        return self.keys.get_size(group)

    def contains_key(self, group: DocGroup, key: Value) -> Value:
        return self.keys.contains_value(group, key)

    def get_item(self, group: DocGroup, key: Value, default: Value = None) -> Value:
        index = self.keys.find_index(group, key)
        if not index.ndim:
            return self.values.get_item_unchecked(group, index) if index >= 0 else default
        is_found = index >= 0
        if is_found.all():
            return self.values.get_item(group, index)
        if not is_found.any():
            return default
        found_positions, missing_positions = is_found.nonzero()[0], (~is_found).nonzero()[0]
        values = self.values.get_item(group.create_subgroup(found_positions), index.take(found_positions))
        return merge_pieces(
            len(index), [(found_positions, values), (missing_positions, take_positions(default, missing_positions))]
        )

    def set_item(self, group: DocGroup, key: Value, value: Value) -> Value:
        key = _require_uniform(group, key)
        index = _require_uniform(group, self.keys.find_index(group, key))
        if index >= 0:
            return self.values.set_item(group, index, value)
        self.keys.add_item(group, key)
        self.values.add_item(group, value)
        return None

    def list_entries(self, group: DocGroup) -> List:
        return List.from_values(group, *(MapEntry(self, np.int32(index)) for index in range(self.get_size(group))))


@dataclass(eq=False, slots=True)
class MapEntry:
    java_type = "Map.Entry"
    source: Map
    index: Value

    def get_key(self, group: DocGroup) -> Value:
        return self.source.keys.get_item(group, self.index)

    def get_value(self, group: DocGroup) -> Value:
        return self.source.values.get_item(group, self.index)


def from_json(value: Any, depth: int = 0) -> Value:
    """Convert `params` to the types that Elasticsearch's JSON parser gives them."""
    if value is None or isinstance(value, str):
        check_string_length(len(value or ""))
        return value
    if isinstance(value, bool):
        return np.bool_(value)
    if isinstance(value, float):
        return np.float64(value)
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return np.int32(value) if -(2**31) <= value < 2**31 else np.int64(value)
    if depth >= MAX_PARAMS_NESTING:
        raise EvaluationError(f"params nest more than {MAX_PARAMS_NESTING} levels deep")
    if isinstance(value, (list, tuple)):
        return List([from_json(item, depth + 1) for item in value])
    if isinstance(value, Mapping):
        return Map(List([str(key) for key in value]), from_json(list(value.values()), depth))
    raise EvaluationError("params may hold only 64-bit numbers, strings, booleans, null, lists and objects")


def estimate_item_bytes(group: DocGroup, value: Value) -> int:
    return 128 + (16 * len(group.rows) if isinstance(value, VARYING_TYPES) else 0)


def resolve_index(index: Value, size: Value) -> Value:
    """As in Painless, a negative index counts from the end."""
    index = convert_value(index, "int")
    raise_if_any((index >= size) | (index < -size), "the index is out of bounds; compare it with size() first")
    return index + size * (index < 0) if (index < 0).any() else index


def _require_uniform(group: DocGroup, value: Value) -> Value:
    """Return the value shared by all documents of `group`, or raise `DivergenceError`."""
    if isinstance(value, Mixed):
        raise DivergenceError(group.rows.take(value.pieces[0][0]))
    if not isinstance(value, VARYING_TYPES):
        return value
    unique_values, inverse = find_unique(to_comparable_array(value))
    if len(unique_values) > 1:
        raise DivergenceError(group.rows[inverse < len(unique_values) // 2])
    return value.vocabulary[unique_values[0]] if isinstance(value, Strings) else unique_values[0]


def _look_up_indices(keys: Value, indexes: list[int], targets: Value) -> Value:
    if keys.dtype.kind == "i" and targets.min() >= 0 and (size := int(targets.max()) + 1) <= 16 * len(targets):
        table, in_range = np.full(size, _NOT_FOUND), (keys >= 0) & (keys < size)
        table[keys[in_range]] = np.array(indexes)[in_range]
        return table.take(targets)
    order = keys.argsort()
    nearest = order.take(keys.take(order).searchsorted(targets), mode="clip")
    return np.where(keys.take(nearest) == targets, np.array(indexes, np.int32).take(nearest), _NOT_FOUND)
