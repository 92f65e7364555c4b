"""Java's conversions and operators, for values that are not mixed."""

import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..common.dates import format_date
from ..index.columns import find_sorted_index
from .limits import EvaluationError
from .values import (
    NUMPY_TYPES,
    PRIMITIVES,
    Mixed,
    Strings,
    Value,
    get_java_type,
    map_unique,
    map_unique_primitive,
    raise_if_any,
)

# Each widens to those of a higher rank without a cast.
NUMERIC_RANKS = {"int": 0, "long": 1, "float": 2, "double": 3}


def convert_value(value: Value, target: str, explicit: bool = False) -> Value:
    source = get_java_type(value)
    if source == target or target == "def" or (source == "null" and target not in PRIMITIVES):
        return value
    if source not in NUMERIC_RANKS or target not in NUMERIC_RANKS:
        if source == "List" and target.endswith("[]"):
            return value
        raise EvaluationError(f"expected [{target}] but found [{source}]{_get_type_hint(source)}")
    if NUMERIC_RANKS[source] > NUMERIC_RANKS[target] and not explicit:
        raise EvaluationError(f"cannot narrow [{source}] to [{target}] without a cast; write ({target}) in front")
    if NUMERIC_RANKS[source] > NUMERIC_RANKS["long"] >= NUMERIC_RANKS[target]:
        return _cast_saturating(value.astype(np.float64), PRIMITIVES[target])
    return value.astype(PRIMITIVES[target])


def widen_to_double(value: Value) -> Value:
    """Convert mixed numbers to one array of doubles: a fast path where each would be promoted to double anyway."""
    if not isinstance(value, Mixed) or not all(get_java_type(piece) in NUMERIC_RANKS for _, piece in value.pieces):
        return value
    doubles = np.empty(value.size)
    for positions, piece in value.pieces:
        doubles[positions] = piece
    return doubles


def convert_non_null(value: Value, target: str) -> Value:
    if value is None:
        raise EvaluationError(f"expected [{target}] but found [null]{_get_type_hint('null')}")
    return convert_value(value, target)


def compare_loosely(left: Value, right: Value) -> Value:
    """`==`, which compares numbers of different types by value."""
    if get_java_type(left) in NUMERIC_RANKS and get_java_type(right) in NUMERIC_RANKS:
        return operator.eq(*_promote_operands("==", left, right))
    return compare_strictly(left, right)


def compare_strictly(left: Value, right: Value) -> Value:
    """`equals`, for which an int is never a long."""
    java_type = get_java_type(left)
    if java_type != get_java_type(right):
        return np.False_
    if isinstance(left, NUMPY_TYPES):
        return left == right
    if java_type != "String":
        if left is not right and java_type in ("List", "Map"):
            raise EvaluationError("comparing whole lists or maps is not supported")
        return np.bool_(left is right)
    if isinstance(right, Strings):
        left, right = right, left
    if isinstance(left, str):
        return np.bool_(left == right)
    if isinstance(right, str):
        return left.codes == find_sorted_index(left.vocabulary, right)
    if left.vocabulary is right.vocabulary:
        return left.codes == right.codes
    return map_unique_primitive("boolean", operator.eq, left, right)


def to_text(value: Value) -> str:
    """Format a uniform `value` as Java does."""
    java_type = get_java_type(value)
    if java_type in ("String", "int", "long"):
        return str(value)
    if java_type in ("null", "boolean"):
        return "null" if value is None else str(value).lower()
    if java_type == "ZonedDateTime":
        return re.sub(r"(:00)?\.000Z", "Z", format_date(value.astype(np.int64)))
    if java_type not in NUMERIC_RANKS:
        raise EvaluationError(f"cannot convert [{java_type}] to a string{_get_type_hint(java_type)}")
    if not np.isfinite(value):
        return str(value).replace("nan", "NaN").replace("inf", "Infinity")
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return np.format_float_positional(value, trim="0")
    return np.format_float_scientific(value, trim="0", exp_digits=1).replace("+", "").upper()


def _get_type_hint(java_type: str) -> str:
    return {
        "null": "; is a key missing from params?",
        "doc values": "; read the field with .value",
        "ZonedDateTime": "; .toInstant().toEpochMilli() gives a date as a number",
    }.get(java_type, "")


def _cast_saturating(value: Value, integer_type: Any) -> Value:
    """Java's cast: NaN becomes 0, and what is out of range becomes the nearest end of the range."""
    bounds = np.iinfo(integer_type)
    in_range = abs(value) < -float(bounds.min)
    if in_range.all():
        return value.astype(integer_type)
    clamped = np.where(
        value > 0, integer_type(bounds.max), np.where(value < 0, integer_type(bounds.min), integer_type(0))
    )
    return np.where(in_range, value.astype(integer_type), clamped)[()]


def _promote_operands(symbol: str, left: Value, right: Value, widest_type: str = "double") -> tuple[Value, Value]:
    types = left_type, right_type = get_java_type(left), get_java_type(right)
    left_rank, right_rank = NUMERIC_RANKS.get(left_type, 4), NUMERIC_RANKS.get(right_type, 4)
    if max(left_rank, right_rank) > NUMERIC_RANKS[widest_type]:
        raise EvaluationError(
            f"cannot apply [{symbol}] to [{left_type}] and [{right_type}]{max(map(_get_type_hint, types))}"
        )
    if left_rank < right_rank:
        return left.astype(right.dtype), right
    return left, (right.astype(left.dtype) if right_rank < left_rank else right)


def _apply_numeric(symbol: str, function: Callable[[Value, Value], Value], left: Value, right: Value) -> Value:
    return function(*_promote_operands(symbol, left, right))


def _add_values(left: Value, right: Value) -> Value:
    if isinstance(left, (str, Strings)) or isinstance(right, (str, Strings)):
        return map_unique(lambda start, end: to_text(start) + to_text(end), left, right)
    return operator.add(*_promote_operands("+", left, right))


def _divide_values(left: Value, right: Value) -> Value:
    # Without its remainder the dividend divides exactly, so rounding down and truncating agree.
    return (left - _compute_remainder(left, right)) // right if left.dtype.kind == "i" else left / right


def _compute_remainder(left: Value, right: Value) -> Value:
    if left.dtype.kind == "i":
        raise_if_any(right == 0, "integer division by zero")
    return np.fmod(left, right)


def _apply_bitwise(symbol: str, function: Callable[[Value, Value], Value], left: Value, right: Value) -> Value:
    if get_java_type(left) == get_java_type(right) == "boolean":
        return function(left, right)
    return function(*_promote_operands(symbol, left, right, widest_type="long"))


def _apply_shift(symbol: str, left: Value, right: Value) -> Value:
    _promote_operands(symbol, left, right, widest_type="long")
    distance = (right & (8 * left.itemsize - 1)).astype(left.dtype)
    if symbol == ">>>":
        unsigned = f"u{left.itemsize}"
        return (left.astype(unsigned) >> distance.astype(unsigned)).astype(left.dtype)
    return left << distance if symbol == "<<" else left >> distance


def _apply_unary(
    symbol: str, function: Callable[[Value], Value], allowed_types: tuple[str, ...], value: Value
) -> Value:
    if get_java_type(value) not in allowed_types:
        raise EvaluationError(
            f"cannot apply [{symbol}] to [{get_java_type(value)}]{_get_type_hint(get_java_type(value))}"
        )
    return function(value)


_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMERIC = {"-": operator.sub, "*": operator.mul, "/": _divide_values, "%": _compute_remainder, **_ORDERINGS}
_BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
COMPARISONS = {"==", "!=", *_ORDERINGS}
BINARY_OPERATORS: dict[str, Callable[[Value, Value], Value]] = {
    "+": _add_values,
    "==": compare_loosely,
    "!=": lambda left, right: ~compare_loosely(left, right),
    **{symbol: partial(_apply_numeric, symbol, function) for symbol, function in _NUMERIC.items()},
    **{symbol: partial(_apply_bitwise, symbol, function) for symbol, function in _BITWISE.items()},
    **{symbol: partial(_apply_shift, symbol) for symbol in ("<<", ">>", ">>>")},
}
UNARY_OPERATORS: dict[str, Callable[[Value], Value]] = {
    "-": partial(_apply_unary, "-", operator.neg, tuple(NUMERIC_RANKS)),
    "+": partial(_apply_unary, "+", operator.pos, tuple(NUMERIC_RANKS)),
    "~": partial(_apply_unary, "~", operator.invert, ("int", "long")),
    "!": partial(_apply_unary, "!", operator.invert, ("boolean",)),
}
