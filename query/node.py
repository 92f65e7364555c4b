"""The base of request nodes. A node validates its own values, so JSON and protobuf get the same errors."""

import math
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct

from ..common.errors import InvalidRequest

Scalar = str | int | float | bool


class Node(Struct, frozen=True, kw_only=True):
    """An immutable part of a request."""


class SharedNodes(tuple[Any, ...]):
    """Nodes that the parser returns to every request that repeats them, so that their bound form can be reused."""

    @cached_property
    def bindings(self) -> WeakKeyDictionary[Any, dict[Any, Any]]:
        """By schema."""
        return WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


def check_range(name: str, value: float | None, low: float = 0, high: float = math.inf) -> None:
    """Reject a `value` outside `low`..`high`, infinity and NaN. None means unset, and is accepted."""
    if value is not None and not (low <= value <= high and value != math.inf):
        constraint = f"a finite number, at least {low}" if high == math.inf else f"between {low} and {high}"
        raise InvalidRequest(f"[{name}] must be {constraint}, not {value}")


def check_count(name: str, count: int, limit: int) -> None:
    if count > limit:
        raise InvalidRequest(f"too many {name}: {count:,}, and the limit is {limit:,}")
