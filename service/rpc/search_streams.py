"""Each open search stream holds a thread of the server, so their number and their idle time are bounded."""

import threading
from collections.abc import Iterator
from time import monotonic

import grpc

from ...common import Overloaded, Unavailable

MAX_OPEN_STREAMS = 256
IDLE_SECONDS = 30.0


class SearchStreamManager:
    def __init__(self) -> None:
        self._slots = threading.Semaphore(MAX_OPEN_STREAMS)
        self._idle_since: dict[grpc.ServicerContext, float] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._run_idle_checks, name="grpc-idle-streams", daemon=True).start()

    def iterate_requests(self, request_iterator: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        """Yield a stream's requests until it ends, times out or the server stops."""
        if not self._slots.acquire(blocking=False):
            raise Overloaded(f"{MAX_OPEN_STREAMS} search streams are open; call Search instead")
        try:
            while (request := self._wait_for_request(request_iterator, context)) is not None:
                yield request
        finally:
            self._slots.release()

    def close(self) -> None:
        """Idle streams end now, and the others after their running search."""
        self._closed.set()
        self._cancel_idle_streams(0)

    def _wait_for_request(self, request_iterator: Iterator[bytes], context: grpc.ServicerContext) -> bytes | None:
        self._idle_since[context] = monotonic()  # first, so that `close` cannot miss this stream
        try:
            if self._closed.is_set():
                raise Unavailable("the server is stopping")
            return next(request_iterator, None)
        except grpc.RpcError:  # cancelled
            return None
        finally:
            del self._idle_since[context]

    def _run_idle_checks(self) -> None:
        while not self._closed.wait(IDLE_SECONDS / 4):
            self._cancel_idle_streams(IDLE_SECONDS)

    def _cancel_idle_streams(self, idle_seconds: float) -> None:
        for context, since in self._idle_since.copy().items():
            if monotonic() - since >= idle_seconds:
                context.cancel()
