"""Admission control for every gRPC and HTTP call: authentication, bounded queues, metrics and logs.

    with admission.admit_call("grpc", "Search", "read", authorization) as call:
        with call.log_failed_search(index, request):
            response = engine.search(index, request)
        call.record_search(index, request, response)

`admit_call` never blocks. Entering the call waits for a permit, so set `call_is_active` first, and give the server at
least `admission.capacity` threads. Errors propagate unchanged; unexpected ones are logged here with their traceback.
"""

import logging
from collections.abc import Generator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import TYPE_CHECKING

from ...common import (
    AlphafuseError,
    DeadlineExceeded,
    ModelError,
    Overloaded,
    PermissionDenied,
    StorageError,
    Unauthenticated,
    Unavailable,
    check_deadline,
)
from ...common.execution_slot import slot_releaser
from ...query import SearchResponse
from ...query.key_scope import KeyScope
from .keys import Access, ApiKeyAuthenticator
from .logs import log_event, logger
from .metrics import Metrics
from .request_context import RequestContext, current_request
from .settings import ServerSettings
from .slow_log import format_request

if TYPE_CHECKING:
    from .spans import RequestTracer

WRITE_THREADS = 4
_SERVER_ERRORS = DeadlineExceeded | ModelError | Overloaded | StorageError | Unavailable
_DEADLINE_POLL_SECONDS = 0.02
# The `status` label is an error's class name, except for these classes. Dashboards depend on the labels.
_STATUS_LABELS = {
    "CorruptSegmentError": "DamagedFile",
    "EvaluationError": "Fault",
    "HttpStatusError": "Refused",
    "WriteBlockedError": "Frozen",
    "_PathError": "_Located",
}


class _RequestQueue:
    """A call holds a slot once admitted, and a permit while running. SimpleQueue is the cheapest semaphore."""

    def __init__(self, thread_count: int, queue_length: int) -> None:
        self.capacity = thread_count + queue_length
        self.slots = _create_token_queue(self.capacity)
        self.permits = _create_token_queue(thread_count)

    def acquire_permit(self) -> None:
        while True:
            try:
                return self.permits.get(timeout=_DEADLINE_POLL_SECONDS)
            except Empty:
                check_deadline()


def _create_token_queue(count: int) -> SimpleQueue[None]:
    tokens = SimpleQueue[None]()
    for _ in range(count):
        tokens.put(None)
    return tokens


class AdmissionController:
    def __init__(self, settings: ServerSettings, tracer: RequestTracer | None = None) -> None:
        self.settings = settings
        self._tracer = tracer
        self.authenticator = ApiKeyAuthenticator(settings)
        self.metrics = Metrics()
        # The error message of each index that is not ready. Replaced, never mutated, so reading it takes no lock.
        self.index_failures: dict[str, str] = {}
        # Separate queues, so that writes cannot starve searches.
        self._queues = {
            "read": _RequestQueue(settings.threads, settings.queue_length),
            "write": _RequestQueue(WRITE_THREADS, settings.queue_length),
        }
        self.capacity = sum(queue.capacity for queue in self._queues.values())

    def trace_request(
        self, request: RequestContext, span_name: str, attributes: Mapping[str, str]
    ) -> AbstractContextManager[None]:
        """If tracing is on, the block is the request's span. Admit the call inside it."""
        return nullcontext() if self._tracer is None else self._tracer.trace_request(request, span_name, attributes)

    def admit_call(self, protocol: str, method: str, access: Access, authorization: str | None) -> AdmittedCall:
        """Check the API key and take a queue slot. The caller must then enter the call, or call `release_slot`."""
        queue = self._queues[access]
        try:
            scope = self.authenticator.authorize_request(authorization, access, method)
            try:
                queue.slots.get_nowait()
            except Empty:
                raise Overloaded(
                    f"the {access} queue is full ({self.settings.queue_length} calls are waiting); retry later"
                ) from None
        except AlphafuseError as error:
            self.record_call(protocol, method, 0.0, error)
            raise
        return AdmittedCall(self, queue, protocol, method, authorization, scope)

    def may_read(self, authorization: str | None) -> bool:
        """Whether the key may read every index."""
        try:
            self.authenticator.authorize_request(authorization, "read")
        except Unauthenticated, PermissionDenied:
            return False
        return True

    def count_in_flight(self) -> dict[str, int]:
        return {access: queue.capacity - queue.slots.qsize() for access, queue in self._queues.items()}

    def record_call(self, protocol: str, method: str, seconds: float, error: BaseException | None) -> None:
        status, level = _classify_error(error)
        self.metrics.record_call(protocol, method, status, seconds)
        if self._tracer and (request := current_request.get()) and request.span:
            is_server_error = status == "InternalError" or isinstance(error, _SERVER_ERRORS)
            self._tracer.record_status(request.span, status, is_server_error=is_server_error)
        if logger.isEnabledFor(level):
            fields = {"protocol": protocol, "method": method, "status": status, "ms": round(seconds * 1000, 3)}
            reason = {} if error is None else {"reason": str(error)}
            log_event(level, "call", error if status == "InternalError" else None, **fields, **reason)


def get_status_label(error_class: type[AlphafuseError]) -> str:
    return _STATUS_LABELS.get(error_class.__name__, error_class.__name__)


def _classify_error(error: BaseException | None) -> tuple[str, int]:
    """Return the call's status label and log level."""
    if error is None:
        return "OK", logging.DEBUG
    if isinstance(error, AlphafuseError):
        return get_status_label(type(error)), logging.ERROR if isinstance(
            error, StorageError | ModelError
        ) else logging.DEBUG
    if isinstance(error, Exception):
        return "InternalError", logging.ERROR
    return "Cancelled", logging.DEBUG  # the client disconnected, or the server is stopping


class AdmittedCall:
    __slots__ = (
        "_admission",
        "_authorization",
        "_has_permit",
        "_method",
        "_protocol",
        "_queue",
        "_start_time",
        "scope",
    )

    def __init__(
        self,
        admission: AdmissionController,
        queue: _RequestQueue,
        protocol: str,
        method: str,
        authorization: str | None,
        scope: KeyScope | None,
    ) -> None:
        self.scope = scope  # the caller must then use a `ScopedEngine`
        self._admission = admission
        self._authorization = authorization
        self._queue = queue
        self._protocol = protocol
        self._method = method
        self._start_time = perf_counter()
        self._has_permit = False

    def __enter__(self) -> AdmittedCall:
        try:
            self._queue.acquire_permit()
        except BaseException as error:
            self.release_slot(error)
            raise
        self._has_permit = True
        slot_releaser.set(self._suspend_permit)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        slot_releaser.set(nullcontext)
        if self._has_permit:
            self._has_permit = False
            self._queue.permits.put(None)
        self.release_slot(error)

    @contextmanager
    def _suspend_permit(self) -> Generator[None]:
        """Release the permit inside the block. Reacquire it even on error: a batch continues after a failed search."""
        if not self._has_permit:
            yield
            return
        self._has_permit = False
        self._queue.permits.put(None)
        try:
            yield
        finally:
            self._queue.acquire_permit()
            self._has_permit = True

    def require_admin_key(self) -> None:
        """For a read whose arguments ask for more than a read key may see."""
        self._admission.authenticator.authorize_request(self._authorization, "write")

    def release_slot(self, error: BaseException | None) -> None:
        """Call this directly only if the call fails before it is entered."""
        self._queue.slots.put(None)
        self._admission.record_call(self._protocol, self._method, perf_counter() - self._start_time, error)

    def record_search(self, index: str, request: object, response: SearchResponse) -> None:
        """Record the stage timings, and log the search if it was slow. `request` is formatted only in that case."""
        self._admission.metrics.record_stages(response.profile)
        if (context := current_request.get()) and context.span and context.span.is_recording():
            context.span.set_attribute("alphafuse.index", index)
        if response.took_ms >= self._admission.settings.slow_query_ms:
            _log_slow_query(index, request, response.took_ms, "OK", total=response.total, stages=response.profile)

    @contextmanager
    def log_failed_search(self, index: str, request: object) -> Generator[None]:
        """Log a search that exceeds its deadline, or that fails in another way after `slow_query_ms`."""
        start_time = perf_counter()
        try:
            yield
        except AlphafuseError as error:
            elapsed_ms = (perf_counter() - start_time) * 1000
            if isinstance(error, DeadlineExceeded) or elapsed_ms >= self._admission.settings.slow_query_ms:
                _log_slow_query(index, request, elapsed_ms, get_status_label(type(error)), reason=str(error))
            raise


def _log_slow_query(index: str, request: object, elapsed_ms: float, status: str, **details: object) -> None:
    fields = {"index": index, "ms": round(elapsed_ms, 3), "status": status, **details}
    log_event(logging.WARNING, "slow query", None, **fields, request=format_request(request))
