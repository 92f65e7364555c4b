"""A pool of open streams, each running one search at a time with less overhead than a unary call.

If no stream is available or it returns no result, the search falls back to a unary call with the remaining
timeout, which reports the error.
"""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, Event, Thread
from time import monotonic
from typing import Any

import grpc

from ...proto import alphafuse_pb2 as pb

MAX_STREAMS = 16  # per client
MAX_SEARCHES_PER_STREAM = 1_000  # A proxy balances per stream, so recycling streams spreads the load.
BACKOFF_SECONDS = 1.0  # after a failure, so that a server that rejects streams does not get every search twice

_RPC = f"/{pb.DESCRIPTOR.services_by_name['Alphafuse'].full_name}/StreamSearch"


class BlockingStream:
    """gRPC's blocking read has no timeout, so reads run on the thread on which gRPC consumes the request iterator."""

    def __init__(self, channel: grpc.Channel, metadata: Any) -> None:
        self.search_count = 0
        self._requests = SimpleQueue[bytes | None]()
        self._results = SimpleQueue[bytes | None]()
        self._cancellations = SimpleQueue[None]()
        self._ended = Event()
        _blocking_streams.add(self)
        Thread(target=self._run_stream, args=(channel, metadata), name="search-stream", daemon=True).start()

    def send_request(self, request: bytes, timeout: float | None) -> bytes | None:
        self._requests.put(request)
        try:
            return self._results.get(timeout=timeout and min(max(timeout, 0), TIMEOUT_MAX))
        except Empty:
            return None

    def done(self) -> bool:
        return self._ended.is_set()

    def cancel(self) -> None:
        self._cancellations.put(None)

    def close(self) -> None:
        self.cancel()
        self._ended.wait(BACKOFF_SECONDS)

    def _run_stream(self, channel: grpc.Channel, metadata: Any) -> None:
        """Runs on a dedicated thread, since a KeyboardInterrupt in the caller could leave a gRPC lock held."""
        call_queue = SimpleQueue[Any]()
        try:
            call: Any = channel.stream_stream(_RPC, None, self._deliver_result)(
                self._iterate_requests(call_queue), metadata=metadata
            )
        except Exception:  # The unary call will raise it.
            self._handle_done(None)
            return
        call_queue.put(call)
        call.add_done_callback(self._handle_done)
        self._cancellations.get()
        call.cancel()

    def _iterate_requests(self, call_queue: SimpleQueue[Any]) -> Iterator[bytes]:
        call = call_queue.get()
        while (request := self._requests.get()) is not None:
            yield request
            with suppress(grpc.RpcError):
                next(call, None)

    def _deliver_result(self, result: bytes) -> bytes:
        """As the deserializer, it sees a result one thread sooner than the read, and always before `_handle_done`."""
        self._results.put(result)
        return result

    def _handle_done(self, _call: object) -> None:
        self._requests.put(None)
        self._results.put(None)
        self.cancel()
        _blocking_streams.discard(self)
        self._ended.set()


def _close_blocking_streams() -> None:
    """gRPC cannot make a fork safe while a call is open."""
    for stream in _blocking_streams.copy():
        stream.close()


_blocking_streams: set[BlockingStream] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_blocking_streams)


class AsyncStream:
    def __init__(self, channel: grpc.aio.Channel, metadata: Any) -> None:
        self.search_count = 0
        self._call: Any = channel.stream_stream(_RPC)(metadata=metadata)
        self.done, self.cancel = self._call.done, self._call.cancel

    async def send_request(self, request: bytes, timeout: float | None) -> bytes | None:
        with suppress(grpc.RpcError, asyncio.InvalidStateError, TimeoutError):
            async with asyncio.timeout(timeout):
                await self._call.write(request)
                return await self._call.read() or None  # `grpc.aio.EOF` is falsy.


class StreamPool:
    """Thread-safe, since each step is a single list operation."""

    def __init__(self, open_stream: Callable[[], Any]) -> None:
        self._open_stream = open_stream
        self._slots: list[Any] = [None] * MAX_STREAMS  # LIFO, so that surplus streams time out.
        self._backoff_until = 0.0

    def __del__(self) -> None:
        """A client that is dropped without `close` must not hold threads at both ends."""
        for stream in filter(None, self._slots):
            stream.cancel()

    def acquire_stream(self) -> Any:
        """Return a stream, which must be passed to `release_stream`, or None if none is available."""
        if monotonic() < self._backoff_until:
            return None
        try:
            stream = self._slots.pop()
        except IndexError:
            return None
        return self._open_stream() if stream is None or stream.done() else stream

    def release_stream(self, stream: BlockingStream | AsyncStream, result: bytes | None) -> None:
        stream.search_count += 1
        if result is None:
            self._backoff_until = monotonic() + BACKOFF_SECONDS
        if result is None or stream.search_count == MAX_SEARCHES_PER_STREAM:
            stream.cancel()  # This also stops a search that the server is still running.
            self._slots.insert(0, None)
        else:
            self._slots.append(stream)
