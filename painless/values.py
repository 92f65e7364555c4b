"""The runtime values of expressions for a group of documents.

A value is uniform (one NumPy scalar, `str`, `None` or container for all documents) or varying (an array, `Strings`
or `Mixed`, with an entry for each). The dtype is the Java type. Dates are datetime64, and points are complex numbers:
latitude + i·longitude.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import InvalidRequest
from .limits import MAX_STRING_LENGTH, EvaluationError, current_budget

Value = Any
Positions = NDArray[np.intp]
Piece = tuple[Positions, Value]

DATE = np.dtype("datetime64[ms]")
PRIMITIVES: dict[str, Any] = {
    "boolean": np.bool_,
    "int": np.int32,
    "long": np.int64,
    "float": np.float32,
    "double": np.float64,
}
_DTYPE_NAMES = {
    **{np.dtype(scalar): name for name, scalar in PRIMITIVES.items()},
    DATE: "ZonedDateTime",
    np.dtype(np.complex128): "GeoPoint",
}


@dataclass(eq=False, slots=True)
class Strings:
    """A string for each document, as an index into a sorted vocabulary."""

    codes: NDArray[Any]
    vocabulary: list[str]


@dataclass(eq=False, slots=True)
class Mixed:
    """A `def` whose type differs between documents. The pieces cover each position once, and none is itself mixed."""

    size: int
    pieces: list[Piece]


VARYING_TYPES = (np.ndarray, Strings, Mixed)
NUMPY_TYPES = (np.ndarray, np.generic)


def get_java_type(value: Value) -> str:
    if isinstance(value, NUMPY_TYPES):
        return _DTYPE_NAMES[value.dtype]
    if isinstance(value, (str, Strings)):
        return "String"
    return "null" if value is None else value.java_type


def raise_if_any(is_invalid: Value, message: str) -> None:
    if np.count_nonzero(is_invalid):
        raise EvaluationError(message, int(is_invalid.argmax()))


def to_comparable_array(value: Value) -> NDArray[Any]:
    """For a varying value that is not mixed, an array whose entries are equal where the documents' values are."""
    return value.codes if isinstance(value, Strings) else value


def take_positions(value: Value, positions: Positions) -> Value:
    """Return `value` for the documents at `positions`."""
    if isinstance(value, np.ndarray):
        return value.take(positions)
    if isinstance(value, Strings):
        return Strings(value.codes.take(positions), value.vocabulary)
    if not isinstance(value, Mixed):
        return value
    position_map = np.full(value.size, -1)
    position_map[positions] = np.arange(len(positions))
    pieces = []
    for old_positions, piece_value in value.pieces:
        current_budget.get().count_step()
        new_positions = position_map.take(old_positions)
        kept = (new_positions >= 0).nonzero()[0]
        if len(kept):
            pieces.append((new_positions.take(kept), take_positions(piece_value, kept)))
    return merge_pieces(len(positions), pieces) if len(pieces) == 1 else Mixed(len(positions), pieces)


def merge_pieces(size: int, pieces: Sequence[Piece]) -> Value:
    """Merge the values of disjoint `pieces`, which together cover `size` documents, into one value."""
    first = pieces[0][1]
    if not isinstance(first, VARYING_TYPES) and all(value is first for _, value in pieces):
        return first
    by_kind: dict[object, list[Piece]] = {}
    for positions, value in pieces:
        if isinstance(value, Mixed):
            for inner, piece_value in value.pieces:
                by_kind.setdefault(_get_storage_kind(piece_value), []).append((positions.take(inner), piece_value))
        else:
            by_kind.setdefault(_get_storage_kind(value), []).append((positions, value))
    if len(by_kind) > 1:
        return Mixed(size, [concatenate_pieces(same_kind_pieces) for same_kind_pieces in by_kind.values()])
    return _scatter_pieces(size, *by_kind.values())


def replace_where(value: Value, mask: NDArray[np.bool_], positions: Positions, replacement: Value) -> Value:
    """Return `value` with `replacement` where `mask` is true. `positions` must be the true indices of `mask`."""
    if isinstance(value, NUMPY_TYPES) and isinstance(replacement, NUMPY_TYPES) and value.dtype == replacement.dtype:
        merged = np.empty(len(mask), value.dtype)
        merged[:] = value
        merged[positions] = replacement
        return merged
    others = (~mask).nonzero()[0]
    return merge_pieces(len(mask), [(positions, replacement), (others, take_positions(value, others))])


def concatenate_values(sizes: Sequence[int], values: Sequence[Value]) -> Value:
    """`merge_pieces` for consecutive ranges of documents with the given `sizes`."""
    if all(isinstance(value, np.ndarray) and value.dtype == values[0].dtype for value in values):
        return np.concatenate(values)
    if not isinstance(values[0], VARYING_TYPES) and all(value is values[0] for value in values):
        return values[0]
    ends = list(accumulate(sizes))
    return merge_pieces(
        ends[-1], [(np.arange(end - size, end), value) for end, size, value in zip(ends, sizes, values, strict=True)]
    )


def select_options(choices: NDArray[Any], options: Sequence[Value]) -> Value:
    """For each document, one of the uniform options. Every option is some document's choice."""
    if len(options) == 1:
        return options[0]
    if len(set(map(type, options))) == 1:
        if isinstance(options[0], np.generic):
            return np.array(options).take(choices)
        if isinstance(options[0], str):
            vocabulary = sorted(set(options))
            codes = dict(zip(vocabulary, range(len(vocabulary)), strict=True))
            return Strings(np.array([codes[text] for text in options]).take(choices), vocabulary)
    kind_ids: dict[object, int] = {}
    kinds = np.array([kind_ids.setdefault(_get_storage_kind(option), len(kind_ids)) for option in options]).take(
        choices
    )
    if len(kind_ids) == 1:
        return options[0]
    pieces = []
    for positions in partition_by_label(kinds):
        current_budget.get().count_step()
        used_options, inverse = find_unique(choices.take(positions))
        pieces.append((positions, select_options(inverse, [options[option] for option in used_options.tolist()])))
    return Mixed(len(choices), pieces)


def partition_by_label(labels: NDArray[Any]) -> list[Positions]:
    """The positions of each label, for labels that count from 0 without a gap."""
    return np.split(labels.argsort(), np.bincount(labels).cumsum()[:-1])


def find_unique(array: NDArray[Any]) -> tuple[NDArray[Any], Positions]:
    """Return the unique entries and the inverse indices, as `np.unique` does."""
    if array.dtype.kind != "i" or array.min() < 0 or array.max() > 4 * len(array):
        return np.unique(array, return_inverse=True)
    is_used = np.bincount(array) > 0
    return is_used.nonzero()[0].astype(array.dtype), (is_used.cumsum() - 1).take(array)


def map_unique(function: Callable[..., Value], *arguments: Value) -> Value:
    """Call `function` once for each distinct combination of the documents' `arguments`."""
    if not any(isinstance(value, VARYING_TYPES) for value in arguments):
        return _charge_result(function(*arguments))
    inverse, representatives = _find_combinations(arguments)
    results: list[Value] = []
    count_step = current_budget.get().count_step
    for combination in zip(*(_list_values(value, representatives) for value in arguments), strict=True):
        try:
            count_step()
            results.append(_charge_result(function(*combination)))
        except InvalidRequest as error:
            raise EvaluationError(str(error), int(representatives[len(results)])) from None
    return select_options(inverse, results)


def map_unique_primitive(result_type: str, function: Callable[..., object], *arguments: Value) -> Value:
    """A faster `map_unique`, for a function that cannot fail and returns a Python number or bool."""
    if not any(isinstance(value, VARYING_TYPES) for value in arguments):
        return PRIMITIVES[result_type](function(*arguments))
    inverse, representatives = _find_combinations(arguments)
    results: list[object] = []
    for start in range(0, len(representatives), 256):
        current_budget.get().check_time()
        results += map(
            function, *(_list_values(value, representatives[start : start + 256]) for value in arguments), strict=True
        )
    return np.array(results, PRIMITIVES[result_type]).take(inverse)


def _find_combinations(arguments: Sequence[Value]) -> tuple[Positions, Positions]:
    """Each document's combination of values, and for each combination one document that has it."""
    first, *others = [to_comparable_array(value) for value in arguments if isinstance(value, VARYING_TYPES)]
    inverse = find_unique(first)[1]
    for array in others:
        inverse = find_unique(inverse * len(inverse) + find_unique(array)[1])[1]
    representatives = np.empty(inverse.max() + 1, np.intp)
    representatives[inverse] = np.arange(len(inverse))
    return inverse, representatives


def _list_values(value: Value, positions: Positions) -> Sequence[Value]:
    if isinstance(value, Strings):
        return [value.vocabulary[code] for code in value.codes.take(positions).tolist()]
    return list(value.take(positions)) if isinstance(value, np.ndarray) else [value] * len(positions)


def _charge_result(result: Value) -> Value:
    if isinstance(result, str):
        check_string_length(len(result))
        current_budget.get().charge_bytes(result.__sizeof__())
    return result


def check_string_length(length: int) -> None:
    if length > MAX_STRING_LENGTH:
        raise EvaluationError(f"a string may have at most {MAX_STRING_LENGTH:,} characters")


def _get_storage_kind(value: Value) -> object:
    """Values of one kind fit into one array."""
    if isinstance(value, NUMPY_TYPES):
        return _DTYPE_NAMES[value.dtype]
    if isinstance(value, str):
        return "String"
    return id(value.vocabulary if isinstance(value, Strings) else value)


def concatenate_pieces(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    positions, values = zip(*pieces, strict=True)
    return np.concatenate(positions), concatenate_values(list(map(len, positions)), values)


def _scatter_pieces(size: int, pieces: list[Piece]) -> Value:
    first = pieces[0][1]
    if isinstance(first, Strings):
        return Strings(
            _scatter_pieces(size, [(piece_positions, value.codes) for piece_positions, value in pieces]),
            first.vocabulary,
        )
    if isinstance(first, str):
        choices = _scatter_pieces(
            size, [(piece_positions, np.intp(index)) for index, (piece_positions, _) in enumerate(pieces)]
        )
        return select_options(choices, [text for _, text in pieces])
    if not isinstance(first, NUMPY_TYPES):
        return first
    merged = np.empty(size, first.dtype)
    for positions, value in pieces:
        merged[positions] = value
    return merged
