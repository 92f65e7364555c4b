"""The methods and properties of values. A name that is not in these tables cannot be reached."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from ..common import format_suggestion
from ..common.geo_distance import compute_haversine_distances
from .arithmetic import NUMERIC_RANKS, compare_strictly, convert_non_null, convert_value, to_text
from .containers import List, Map, MapEntry
from .doc_values import DocAccessor, DocValues
from .groups import DocGroup
from .limits import EvaluationError
from .values import Value, check_string_length, get_java_type, map_unique, map_unique_primitive

# Takes the receiver, the group and the arguments. Tables are keyed by name and number of arguments.
Method = Callable[..., Value]
Methods = dict[tuple[str, int], Method]

UNIT_MILLIS = {
    "Millis": 1,
    "Seconds": 1000,
    "Minutes": 60_000,
    "Hours": 3_600_000,
    "Days": 86_400_000,
    "Weeks": 604_800_000,
}
_CONTROLS_AND_SPACE = "".join(map(chr, range(33)))


def call_method(name: str, group: DocGroup, receiver: Value, *arguments: Value) -> Value:
    methods = _METHODS[get_java_type(receiver)]
    method = methods.get((name, len(arguments)))
    if method is None:
        raise _make_unknown_member_error(
            receiver,
            f"method [{name}] with {len(arguments)} arguments",
            name,
            [known_name for known_name, _ in methods],
        )
    return method(receiver, group, *arguments)


def read_property(name: str, group: DocGroup, receiver: Value) -> Value:
    """`x.name` is an entry of a map, and otherwise short for `x.getName()` or `x.isName()`."""
    if isinstance(receiver, (Map, DocAccessor)):
        if name == "_source" and receiver is group.batch.params:
            raise EvaluationError("params._source is not supported; read fields with doc['name']")
        return receiver.get_item(group, name)
    getters = _GETTERS[get_java_type(receiver)]
    if name not in getters:
        raise _make_unknown_member_error(receiver, f"property [{name}]", name, list(getters))
    return getters[name](receiver, group)


def write_item(group: DocGroup, container: Value, key: Value, value: Value) -> Value:
    if not isinstance(container, (List, Map)):
        raise EvaluationError(f"[{get_java_type(container)}] cannot be changed")
    container.set_item(group, key, value)
    return value


def to_epoch_millis(date: Value) -> Value:
    return date.astype(np.int64)


def compute_distance_metres(points: Value, origin: tuple[Value, Value]) -> Value:
    return compute_haversine_distances(np.stack([points.real, points.imag], axis=-1), origin)


def _make_unknown_member_error(receiver: Value, description: str, name: str, known_names: list[str]) -> EvaluationError:
    hint = "; is a key missing from params?" if receiver is None else format_suggestion(name, set(known_names) - {name})
    return EvaluationError(f"[{get_java_type(receiver)}] has no {description}{hint}")


def _define_method(function: Callable[..., Value], *types: str) -> Method:
    """A method that needs no group, with the types of its parameters."""
    return lambda receiver, _, *arguments: function(receiver, *map(convert_non_null, arguments, types, strict=True))


def _define_per_value_method(function: Callable[..., Value], *types: str) -> Method:
    return _define_method(partial(map_unique, function), *types)


def _define_primitive_method(result: str, function: Callable[..., object], *types: str) -> Method:
    return _define_method(partial(map_unique_primitive, result, function), *types)


def _encode_utf16(text: str) -> bytes:
    return text.encode("utf-16-be", "surrogatepass")


def _get_utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(_encode_utf16(text)) // 2


def _find_substring(text: str, substring: str) -> int:
    return _get_utf16_length(text[: text.index(substring)]) if substring in text else -1


def _compute_hash_code(text: str) -> Value:
    code = 0
    for unit in np.frombuffer(_encode_utf16(text), ">u2").tolist():
        code = (31 * code + unit) % 2**32
    return np.uint32(code).astype(np.int32)


def _get_substring(text: str, start: Value, end: Value = None) -> str:
    end = _get_utf16_length(text) if end is None else end
    if not 0 <= start <= end <= _get_utf16_length(text):
        raise EvaluationError(
            f"substring({start}, {end}) is out of bounds for a string of length {_get_utf16_length(text)}"
        )
    return _encode_utf16(text)[2 * int(start) : 2 * int(end)].decode("utf-16-be", "surrogatepass")


def _replace_substring(text: str, old: str, new: str) -> str:
    check_string_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _define_calendar_getter(unit: str, period: str, base: int) -> Method:
    """Define a getter for the `unit` of a date within its `period`, such as the day of the month."""

    def get_calendar_field(date: Value) -> Value:
        return (date.astype(f"datetime64[{unit}]") - date.astype(f"datetime64[{period}]")).astype(np.int32) + base

    return _define_method(get_calendar_field)


def _get_weekday(date: Value) -> Value:
    return ((to_epoch_millis(date) // UNIT_MILLIS["Days"] + 3) % 7 + 1).astype(np.int32)


def _define_date_shift(unit_millis: int) -> Method:
    return _define_method(lambda date, count: (to_epoch_millis(date) + count * unit_millis).astype(date.dtype), "long")


def _compute_arc_distance(field: DocValues, group: DocGroup, latitude: Value, longitude: Value) -> Value:
    origin = convert_value(latitude, "double"), convert_value(longitude, "double")
    return compute_distance_metres(convert_value(field.get_value(group), "GeoPoint"), origin)


def _compute_plane_distance(field: DocValues, group: DocGroup, latitude: Value, longitude: Value) -> Value:
    point, latitude = convert_value(field.get_value(group), "GeoPoint"), convert_value(latitude, "double")
    east = (convert_value(longitude, "double") - point.imag) * np.cos(np.radians((latitude + point.real) / 2))
    return np.hypot(east, latitude - point.real) * compute_distance_metres(np.complex128(1), (0.0, 0.0))


def _define_size_methods(get_size: Method) -> Methods:
    return {
        ("size", 0): get_size,
        ("getLength", 0): get_size,
        ("isEmpty", 0): lambda *arguments: get_size(*arguments) == 0,
    }


def _copy_list(items: List, group: DocGroup) -> List:
    return List.from_values(group, *(items.get_item(group, np.int32(index)) for index in range(items.get_size(group))))


_IDENTITY = _define_method(lambda value: value)
_OBJECT_METHODS: Methods = {
    ("equals", 1): lambda left, _, right: compare_strictly(left, right),
    ("toString", 0): _define_per_value_method(to_text),
}
_NUMBER_METHODS: Methods = {
    **{
        (f"{name}Value", 0): _define_method(partial(convert_value, target=name, explicit=True))
        for name in NUMERIC_RANKS
    },
    ("isNaN", 0): _define_method(np.isnan),
}
_STRING_METHODS: Methods = {
    ("length", 0): _define_primitive_method("int", _get_utf16_length),
    ("isEmpty", 0): _define_method(lambda text: compare_strictly(text, "")),
    ("contains", 1): _define_primitive_method("boolean", operator.contains, "String"),
    ("startsWith", 1): _define_primitive_method("boolean", str.startswith, "String"),
    ("endsWith", 1): _define_primitive_method("boolean", str.endswith, "String"),
    ("equalsIgnoreCase", 1): _define_primitive_method(
        "boolean", lambda text, other: text.lower() == other.lower(), "String"
    ),
    ("indexOf", 1): _define_primitive_method("int", _find_substring, "String"),
    ("hashCode", 0): _define_per_value_method(_compute_hash_code),
    ("substring", 1): _define_per_value_method(_get_substring, "int"),
    ("substring", 2): _define_per_value_method(_get_substring, "int", "int"),
    ("replace", 2): _define_per_value_method(_replace_substring, "String", "String"),
    ("toLowerCase", 0): _define_per_value_method(str.lower),
    ("toUpperCase", 0): _define_per_value_method(str.upper),
    ("trim", 0): _define_per_value_method(lambda text: text.strip(_CONTROLS_AND_SPACE)),
}
# Every date is in UTC, so one type represents ZonedDateTime, Instant and Date.
_DATE_METHODS: Methods = {
    ("toInstant", 0): _IDENTITY,
    **{(name, 0): _define_method(to_epoch_millis) for name in ("toEpochMilli", "getMillis", "getTime")},
    **{
        (name, 0): _define_method(lambda date: to_epoch_millis(date) // 1000)
        for name in ("toEpochSecond", "getEpochSecond")
    },
    ("getYear", 0): _define_method(lambda date: date.astype("datetime64[Y]").astype(np.int32) + 1970),
    **{(name, 0): _define_calendar_getter("M", "Y", 1) for name in ("getMonthValue", "getMonthOfYear")},
    **{(name, 0): _define_method(_get_weekday) for name in ("getDayOfWeek", "getDayOfWeekEnum")},
    **{(name, 0): _define_calendar_getter("h", "D", 0) for name in ("getHour", "getHourOfDay")},
    ("getDayOfYear", 0): _define_calendar_getter("D", "Y", 1),
    ("getDayOfMonth", 0): _define_calendar_getter("D", "M", 1),
    ("getMinute", 0): _define_calendar_getter("m", "h", 0),
    ("getSecond", 0): _define_calendar_getter("s", "m", 0),
    ("isBefore", 1): _define_method(operator.lt, "ZonedDateTime"),
    ("isAfter", 1): _define_method(operator.gt, "ZonedDateTime"),
    ("isEqual", 1): _define_method(operator.eq, "ZonedDateTime"),
    **{(f"plus{unit}", 1): _define_date_shift(step) for unit, step in UNIT_MILLIS.items()},
    **{(f"minus{unit}", 1): _define_date_shift(-step) for unit, step in UNIT_MILLIS.items()},
}
_LIST_METHODS: Methods = {
    **_define_size_methods(List.get_size),
    ("get", 1): List.get_item,
    ("contains", 1): List.contains_value,
    ("indexOf", 1): List.find_index,
    ("add", 1): List.add_item,
    ("set", 2): List.set_item,
}
_MAP_METHODS: Methods = {
    **_define_size_methods(Map.get_size),
    ("get", 1): Map.get_item,
    ("getOrDefault", 2): Map.get_item,
    ("containsKey", 1): Map.contains_key,
    ("put", 2): Map.set_item,
    ("keySet", 0): lambda entries, group: _copy_list(entries.keys, group),
    ("values", 0): lambda entries, group: _copy_list(entries.values, group),
    ("entrySet", 0): Map.list_entries,
}
_DOC_VALUES_METHODS: Methods = {
    **_define_size_methods(DocValues.get_size),
    ("getValue", 0): DocValues.get_value,
    ("getValues", 0): _IDENTITY,
    ("get", 1): DocValues.get_item,
    ("contains", 1): DocValues.contains_value,
    ("getLat", 0): lambda field, group: convert_value(field.get_value(group), "GeoPoint").real,
    ("getLon", 0): lambda field, group: convert_value(field.get_value(group), "GeoPoint").imag,
    ("arcDistance", 2): _compute_arc_distance,
    ("planeDistance", 2): _compute_plane_distance,
}
_METHODS: dict[str, Methods] = {
    **dict.fromkeys(NUMERIC_RANKS, _OBJECT_METHODS | _NUMBER_METHODS),
    # A day of the week is an enum in Java and an int here, so an int has getValue().
    "int": _OBJECT_METHODS | _NUMBER_METHODS | {("getValue", 0): _IDENTITY},
    "boolean": _OBJECT_METHODS,
    "String": _OBJECT_METHODS | _STRING_METHODS,
    "ZonedDateTime": _OBJECT_METHODS | _DATE_METHODS,
    "GeoPoint": {("getLat", 0): _define_method(np.real), ("getLon", 0): _define_method(np.imag)},
    "List": _LIST_METHODS,
    "Map": _MAP_METHODS,
    "Map.Entry": {("getKey", 0): MapEntry.get_key, ("getValue", 0): MapEntry.get_value},
    "doc": {("get", 1): DocAccessor.get_item, ("containsKey", 1): DocAccessor.contains_key},
    "doc values": _DOC_VALUES_METHODS,
    "null": {},
}
# `explanation.set(text)` must compile. It never runs, since `explanation` is null and scripts check for that.
METHOD_SIGNATURES = {("set", 1), *(signature for methods in _METHODS.values() for signature in methods)}
_GETTERS = {
    kind: {
        name[len(prefix)].lower() + name[len(prefix) + 1 :]: method
        for (name, count), method in methods.items()
        for prefix in ("get", "is")
        if count == 0 and name.startswith(prefix)
    }
    for kind, methods in _METHODS.items()
}
