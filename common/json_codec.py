"""JSON whose numbers survive a round trip: integers of any size, and on request the literal text of a float."""

from collections.abc import Callable
from typing import Any

import msgspec
import orjson

_MAX_CACHED_FLOATS, _MAX_CACHED_FLOAT_LENGTH = 16_384, 10


class WrittenFloat(float):
    """A float whose JSON text, such as 1.10, differs from Python's. `str` and `encode_json` give that text."""

    __slots__ = ("text",)
    text: str

    def __str__(self) -> str:
        return self.text


def _parse_float(text: str) -> float:
    value = float(text)
    if repr(value) == text:
        return value
    if value in (float("inf"), -float("inf")):
        raise ValueError("Number out of range")
    literal = WrittenFloat(value)
    literal.text = text
    return literal


class _FloatCache(dict[str, float]):
    """Prices and ratings recur, and a look-up costs a fraction of a call to `_parse_float`."""

    def __missing__(self, text: str) -> float:
        value = _parse_float(text)
        if len(text) <= _MAX_CACHED_FLOAT_LENGTH:
            if len(self) >= _MAX_CACHED_FLOATS:
                self.clear()
            self[text] = value
        return value


decode_json = msgspec.json.Decoder().decode
_decode_with_literals = msgspec.json.Decoder(float_hook=_FloatCache().__getitem__).decode
split_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def decode_exact_json(text: bytes | str) -> Any:
    """Like `decode_json`, with a `WrittenFloat` wherever a float would change the text. For documents."""
    if isinstance(text, bytes) and text.startswith(b"{") and b'"_vector"' in text:
        # A vector's literal text is not stored, and a Python call for each of its floats would dominate a bulk load.
        members = split_members(text).items()
        return {key: (decode_json if key == "_vector" else _decode_with_literals)(raw) for key, raw in members}
    return _decode_with_literals(text)


def encode_written_float(value: Any) -> orjson.Fragment:
    if not isinstance(value, WrittenFloat):
        raise TypeError
    return orjson.Fragment(value.text)


def encode_json(value: Any, default: Callable[[Any], Any] = encode_written_float) -> bytes:
    """`default` converts types that orjson lacks. Raises TypeError."""
    try:
        return orjson.dumps(value, default, orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        if "Integer exceeds" not in str(error):
            raise
    try:
        return orjson.dumps(_wrap_integers(value), default, orjson.OPT_SERIALIZE_NUMPY)
    except (RecursionError, ValueError) as error:
        raise TypeError(str(error)) from None


def _wrap_integers(value: Any) -> Any:
    """orjson has no hook for integers of over 64 bits."""
    if isinstance(value, dict):
        return {key: _wrap_integers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_wrap_integers(item) for item in value]
    return orjson.Fragment(str(value)) if type(value) is int else value
