"""The functions and constants that a script can name: `Math`, the scoring helpers, and a few others from Java."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from reprlib import repr as truncate_repr
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from ..common.dates import parse_date, parse_duration
from ..common.decay import compute_decay
from ..common.geo import parse_distance, parse_point
from .arithmetic import BINARY_OPERATORS, convert_non_null, convert_value, to_text
from .containers import List, Map
from .doc_values import DOC
from .groups import DocGroup
from .limits import EvaluationError
from .methods import UNIT_MILLIS, compute_distance_metres, to_epoch_millis
from .values import DATE, PRIMITIVES, Value, map_unique, map_unique_primitive
from .vectors import compare_vectors

_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_DECIMAL = re.compile(r"\s*+([-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)[fFdD]?\s*+")


@dataclass(frozen=True)
class ScriptFunction:
    """`run` takes the group and the arguments, which have been converted to the types of the parameters."""

    result: str
    parameters: tuple[str, ...]
    run: Callable[..., Value]


def _define_pure_function(result: str, function: Callable[..., Value], *parameters: str) -> ScriptFunction:
    return ScriptFunction(
        result, parameters, lambda _, *arguments: function(*map(convert_non_null, arguments, parameters, strict=True))
    )


def _define_double_function(function: Callable[..., Value], arity: int) -> ScriptFunction:
    return ScriptFunction("double", ("double",) * arity, lambda _, *arguments: function(*arguments))


def _round_half_up(value: Value) -> Value:
    # Adding 0.5 first would round 0.49999999999999994 up.
    floored = np.floor(value)
    return convert_value(floored + (value - floored >= 0.5), "long", explicit=True)


def _compute_sigmoid(value: Value, pivot: Value, exponent: Value) -> Value:
    power = np.power(value, exponent)
    return power / (np.power(pivot, exponent) + power)


def _parse_number(java_type: str, text: str) -> Value:
    scalar = PRIMITIVES[java_type]
    if java_type in ("float", "double"):
        if number := _DECIMAL.fullmatch(text):
            return scalar(number[1])
    elif _INTEGER.fullmatch(text) and np.iinfo(scalar).min <= int(text) <= np.iinfo(scalar).max:
        return scalar(text)
    raise EvaluationError(f"cannot read {truncate_repr(text)} as [{java_type}]")


def _parse_strings(parse: Callable[[str], Any], texts: Value) -> Value:
    return map_unique(lambda text: np.float64(parse(text)), texts)


def _parse_dates(texts: Value) -> Value:
    return map_unique(lambda text: np.int64(parse_date(text)).astype(DATE), texts)


def _compute_decay(curve: Any, distance: Value, scale: Value, offset: Value, decay: Value) -> Value:
    return compute_decay(curve, np.maximum(distance - offset, 0.0) if offset.ndim or offset else distance, scale, decay)


def _compute_numeric_decay(curve: str, origin: Value, scale: Value, offset: Value, decay: Value, value: Value) -> Value:
    return _compute_decay(curve, abs(value - origin), scale, offset, decay)


def _compute_geo_decay(curve: str, origin: Value, scale: Value, offset: Value, decay: Value, point: Value) -> Value:
    origin = map_unique(lambda text: np.complex128(*parse_point(text)), origin)
    distance = compute_distance_metres(point, (origin.real, origin.imag))
    return _compute_decay(
        curve, distance, _parse_strings(parse_distance, scale), _parse_strings(parse_distance, offset), decay
    )


def _compute_date_decay(curve: str, origin: Value, scale: Value, offset: Value, decay: Value, date: Value) -> Value:
    distance = abs(to_epoch_millis(date) - to_epoch_millis(_parse_dates(origin)))
    return _compute_decay(
        curve, distance, _parse_strings(parse_duration, scale), _parse_strings(parse_duration, offset), decay
    )


def _compute_random_score(group: DocGroup, seed: Value, name: Value = "_id") -> Value:
    """Sequence numbers are not kept for scripts, so `_id` is used in place of `_seq_no`."""
    if not isinstance(name, str):
        raise EvaluationError("the field of randomScore must be one name for all documents")

    def hash_to_fraction(seed: Value, value: Value) -> float:
        return (xxh3_64_intdigest(f"{seed} {value}".encode(errors="surrogatepass")) >> 40) / 2**24

    values = DOC.get_item(group, "_id" if name == "_seq_no" else name).get_value_or_default(group, None)
    return group.dispatch_by_type(
        lambda _, *arguments: map_unique_primitive("double", hash_to_fraction, *arguments), seed, values
    )


def _count_units_between(unit_millis: int, start: Value, end: Value) -> Value:
    return BINARY_OPERATORS["/"](to_epoch_millis(end) - to_epoch_millis(start), np.int64(unit_millis))


def _require_utc(date: Value, zone: Value) -> Value:
    if zone not in ("Z", "UTC"):
        raise EvaluationError("scripts work in UTC only; add an offset with plusHours")
    return date


def _get_field_or_default(group: DocGroup, name: Value, default: Value) -> Value:
    if not isinstance(name, str):
        raise EvaluationError("the field of $() must be one name for all documents")
    return DOC.get_item(group, name).get_value_or_default(group, default) if DOC.contains_key(group, name) else default


# NumPy and java.lang.Math have the same names for these.
_ALGEBRAIC_NAMES = (
    "ceil",
    "floor",
    "rint",
    "abs",
    "sqrt",
    "cbrt",
    "hypot",
    "pow",
    "exp",
    "expm1",
    "log",
    "log10",
    "log1p",
)
_TRIGONOMETRIC_NAMES = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "atan2")
_MATH: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in _ALGEBRAIC_NAMES + _TRIGONOMETRIC_NAMES},
    "signum": np.sign,
    "min": np.minimum,
    "max": np.maximum,
    "toRadians": np.radians,
    "toDegrees": np.degrees,
}
BOXED_TYPES = {"Integer": "int", "Long": "long", "Float": "float", "Double": "double"}
_DECAYS = {
    "Numeric": (_compute_numeric_decay, "double", "double"),
    "Geo": (_compute_geo_decay, "String", "GeoPoint"),
    "Date": (_compute_date_decay, "String", "ZonedDateTime"),
}
_VECTOR_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "cosineSimilarity": partial(compare_vectors, "cosine"),
    "dotProduct": partial(compare_vectors, "dot_product"),
    "l2Squared": partial(compare_vectors, "squared_distance"),
    "l2norm": lambda *arguments: np.sqrt(compare_vectors("squared_distance", *arguments)),
}
_TO_STRING = ScriptFunction("String", ("def",), lambda _, value: map_unique(to_text, value))
_FROM_MILLIS = _define_pure_function("def", lambda number: number.astype(DATE), "long")
_DEFINITIONS: list[tuple[str, ScriptFunction]] = [
    *((f"Math.{name}", _define_double_function(function, function.nin)) for name, function in _MATH.items()),
    ("Math.round", _define_pure_function("long", _round_half_up, "double")),
    ("saturation", _define_double_function(lambda value, pivot: value / (pivot + value), 2)),
    ("sigmoid", _define_double_function(_compute_sigmoid, 3)),
    *(
        (
            f"decay{subject}{curve.title()}",
            _define_pure_function("double", partial(decay, curve), *[setting] * 3, "double", value),
        )
        for subject, (decay, setting, value) in _DECAYS.items()
        for curve in ("gauss", "exp", "linear")
    ),
    *((name, ScriptFunction("double", ("def", "def"), function)) for name, function in _VECTOR_FUNCTIONS.items()),
    ("randomScore", ScriptFunction("double", ("int",), _compute_random_score)),
    ("randomScore", ScriptFunction("double", ("int", "String"), _compute_random_score)),
    ("$", ScriptFunction("def", ("String", "def"), _get_field_or_default)),
    *(
        (
            f"{box}.parse{name.title()}",
            _define_pure_function(name, partial(map_unique, partial(_parse_number, name)), "String"),
        )
        for box, name in BOXED_TYPES.items()
    ),
    *((f"{box}.toString", _TO_STRING) for box in BOXED_TYPES),
    ("String.valueOf", _TO_STRING),
    ("Double.isNaN", _define_pure_function("boolean", np.isnan, "double")),
    ("Double.isInfinite", _define_pure_function("boolean", np.isinf, "double")),
    ("Double.isFinite", _define_pure_function("boolean", np.isfinite, "double")),
    ("System.currentTimeMillis", ScriptFunction("long", (), lambda group: np.int64(group.batch.now))),
    ("new Date", ScriptFunction("def", (), lambda group: np.int64(group.batch.now).astype(DATE))),
    ("new Date", _FROM_MILLIS),
    ("Instant.ofEpochMilli", _FROM_MILLIS),
    ("Instant.parse", _define_pure_function("def", _parse_dates, "String")),
    ("ZonedDateTime.parse", _define_pure_function("def", _parse_dates, "String")),
    ("ZonedDateTime.ofInstant", _define_pure_function("def", _require_utc, "ZonedDateTime", "String")),
    ("ZoneId.of", _define_pure_function("def", lambda name: name, "String")),
    *(
        (
            f"ChronoUnit.{unit.upper()}.between",
            _define_pure_function("long", partial(_count_units_between, step), *["ZonedDateTime"] * 2),
        )
        for unit, step in UNIT_MILLIS.items()
    ),
    ("new ArrayList", ScriptFunction("List", (), List.from_values)),
    ("new HashMap", ScriptFunction("Map", (), Map.from_pairs)),
]
FUNCTIONS = {(name, len(function.parameters)): function for name, function in _DEFINITIONS}
CONSTANTS: dict[str, Value] = {
    "Math.E": np.float64(np.e),
    "Math.PI": np.float64(np.pi),
    "Integer.MAX_VALUE": np.int32(2**31 - 1),
    "Integer.MIN_VALUE": np.int32(-(2**31)),
    "Long.MAX_VALUE": np.int64(2**63 - 1),
    "Long.MIN_VALUE": np.int64(-(2**63)),
    "Float.MAX_VALUE": np.finfo(np.float32).max,
    "Float.MIN_VALUE": np.finfo(np.float32).smallest_subnormal,
    "Double.MAX_VALUE": np.finfo(np.float64).max,
    "Double.MIN_VALUE": np.finfo(np.float64).smallest_subnormal,
    "Double.POSITIVE_INFINITY": np.float64(np.inf),
    "Double.NEGATIVE_INFINITY": np.float64(-np.inf),
    "Double.NaN": np.float64(np.nan),
    "ZoneOffset.UTC": "Z",
}
UNSUPPORTED_HINTS = {
    "Math.random": "; use randomScore(seed), which keeps the order from page to page",
}
