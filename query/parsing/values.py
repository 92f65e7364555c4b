"""Parsers for single values. Each accepts any input, and returns the validated value or raises InvalidRequest."""

import math
import reprlib
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from ...common import InvalidRequest, format_suggestion, limits
from ..node import Scalar, check_count

_MAX_NAME_LENGTH = 100

_MAX_INTEGER_BITS = 1023  # within a double's range


def build_expected_error(expected: str, value: Any) -> InvalidRequest:
    # Python refuses to print an integer of thousands of digits, also inside a list.
    try:
        actual = "null" if value is None else reprlib.repr(value)
    except ValueError:
        actual = "a huge number"
    return InvalidRequest(f"expected {expected}, not {actual}")


def build_unknown_error(category: str, name: Any, known_names: Iterable[str]) -> InvalidRequest:
    name, known_names = parse_string(name)[:_MAX_NAME_LENGTH], sorted(known_names)
    hint = format_suggestion(name, known_names) or f"; use one of: {', '.join(known_names)}"
    return InvalidRequest(f"unknown or unsupported {category} [{name}]{hint}")


def parse_string(value: Any) -> str:
    """Numbers and booleans are converted to their JSON text."""
    if isinstance(value, str):
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise build_expected_error("text without a lone surrogate", value) from None
        return value
    if not isinstance(value, Real) and not _is_boolean(value):
        raise build_expected_error("a string", value)
    return str(parse_scalar(value)).lower()


def parse_number(value: Any) -> float:
    if not isinstance(value, bool):
        try:
            if math.isfinite(result := float(value)):
                return result
        except TypeError, ValueError, OverflowError:
            pass
    raise build_expected_error("a finite number", value)


def parse_integer(value: Any) -> int:
    number = value if type(value) is int else parse_number(value)
    if number % 1 or not -(2**31) <= number < 2**31:
        raise build_expected_error("a whole number of at most 32 bits", value)
    return int(number)


def parse_boolean(value: Any) -> bool:
    if _is_boolean(value):
        return bool(value)
    if isinstance(value, str) and value in ("true", "false"):
        return value == "true"
    raise build_expected_error("true or false", value)


def _is_boolean(value: Any) -> bool:
    """Also true of NumPy's, which is not imported because a client may not have it."""
    return type(value).__name__ == "bool"


def parse_scalar(value: Any) -> Scalar:
    if isinstance(value, str):
        return parse_string(value)
    if isinstance(value, float):
        return parse_number(value)
    if _is_boolean(value):
        return bool(value)
    if isinstance(value, (int, Integral)):
        if int(value).bit_length() > _MAX_INTEGER_BITS:
            raise build_expected_error(f"an integer of at most {_MAX_INTEGER_BITS} bits", value)
        # As a string, a longer integer keeps its digits for a keyword field, and a numeric field parses it.
        return int(value) if -(2**63) <= int(value) < 2**63 else str(value)
    if isinstance(value, Real):
        return parse_number(value)
    raise build_expected_error("a string, number or boolean", value)


def parse_optional_scalar(value: Any) -> Scalar | None:
    return None if value is None else parse_scalar(value)


def parse_vector(value: Any) -> bytes:
    """Return little-endian float32 bytes, from a list or an array."""
    is_array = getattr(value, "ndim", None) == 1 and getattr(value.dtype, "kind", "?") in "fiu"
    if is_array or isinstance(value, (list, tuple)):
        check_count("dimensions", len(value), limits.MAX_DIMENSIONS)
        numbers = value if isinstance(value, (list, tuple)) else value.tolist()
        with suppress(struct.error, OverflowError):
            packed = struct.pack(f"<{len(numbers)}f", *numbers)
            if packed and math.isfinite(sum(map(float, numbers))):
                return packed
    raise build_expected_error("a vector: a flat list of finite numbers", value)


def unpack_vector(packed: bytes) -> list[float]:
    return list(struct.unpack(f"<{len(packed) // 4}f", packed))


def make_choice_parser(options: tuple[str, ...]) -> Callable[[Any], str]:
    def parse_choice(value: Any) -> str:
        option = parse_string(value).lower()
        if option not in options:
            raise build_unknown_error("value", value, options)
        return option

    return parse_choice


def make_constant_parser(supported: str) -> Callable[[Any], None]:
    """For an Elasticsearch option of which only the value `supported` is implemented."""

    def parse_constant(value: Any) -> None:
        if parse_string(value).lower() != supported:
            raise build_expected_error(f"[{supported}], the only supported value", value)

    return parse_constant


def ignore_option(value: Any) -> None:
    """For an option that trades exactness for speed. Results here are always exact, so it is only validated."""
    parse_scalar(value)
