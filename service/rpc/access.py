"""The RPCs that a read-only key may call. All others need an admin key."""

from collections.abc import Callable
from typing import Any

READ_METHODS: set[str] = set()


def allow_read_key[MethodT: Callable[..., Any]](method: MethodT) -> MethodT:
    READ_METHODS.add(method.__name__)
    return method
