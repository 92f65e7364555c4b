"""Lets a call release its execution slot in the server while it blocks, so that other calls can run."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

# A server sets this for each call. The context manager releases the call's slot, and acquires one again on exit.
slot_releaser: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar("slot_releaser", default=nullcontext)


def release_execution_slot() -> AbstractContextManager[None]:
    return slot_releaser.get()()
