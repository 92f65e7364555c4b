"""Cooperative cancellation: long operations stop when the deadline passes or the call is cancelled."""

import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import DeadlineExceeded

# A server sets this for each call. Work submitted to another thread must run in a copy of the context.
call_is_active: ContextVar[Callable[[], bool] | None] = ContextVar("call_is_active", default=None)


def check_deadline() -> None:
    """Call between the steps of any long operation."""
    is_active = call_is_active.get()
    if is_active is not None and not is_active():
        raise DeadlineExceeded("the deadline passed or the call was cancelled")


@contextmanager
def enforce_timeout(seconds: float) -> Generator[None]:
    """Add a deadline for the block. The caller's deadline still applies."""
    is_active, deadline = call_is_active.get() or (lambda: True), time.monotonic() + seconds
    token = call_is_active.set(lambda: time.monotonic() < deadline and is_active())
    try:
        yield
    finally:
        call_is_active.reset(token)
