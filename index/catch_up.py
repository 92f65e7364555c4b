"""Runs a reader's catch-up on its own thread, so that a caller's deadline ends the wait and never the work."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import Context, ContextVar
from time import monotonic

from ..common import Unavailable, check_deadline

_POLL_SECONDS = 0.01

# Set by a caller that has another way to get its answer.
catch_up_timeout: ContextVar[float] = ContextVar("catch_up_timeout", default=math.inf)


class CatchUpTimeoutError(Unavailable):
    """The reader did not catch up within `catch_up_timeout` seconds."""


def catch_up_if_stale(lock: threading.Lock, is_stale: Callable[[], bool], catch_up: Callable[[], None]) -> None:
    """Call `catch_up` if `is_stale()`, both under `lock`. A catch-up that has started always runs to its end."""
    deadline = monotonic() + catch_up_timeout.get()
    while not lock.acquire(timeout=_POLL_SECONDS):
        _check_deadlines(deadline)
    thread_owns_lock = False
    try:
        if not is_stale():
            return
        future = _start_thread(lock, catch_up)
        thread_owns_lock = True
    finally:
        if not thread_owns_lock:
            lock.release()
    while not wait([future], _POLL_SECONDS).done:
        _check_deadlines(deadline)
    future.result()


def _start_thread(lock: threading.Lock, catch_up: Callable[[], None]) -> Future[None]:
    """The thread releases `lock`, which the caller holds."""
    future = Future[None]()

    def run() -> None:
        try:
            future.set_result(catch_up())
        except BaseException as error:
            future.set_exception(error)
        finally:
            lock.release()

    threading.Thread(target=run, name="catch-up", context=Context()).start()
    return future


def _check_deadlines(catch_up_deadline: float) -> None:
    check_deadline()
    if monotonic() > catch_up_deadline:
        raise CatchUpTimeoutError("the read-only engine is still catching up with the writer")
