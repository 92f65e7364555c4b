"""A request's id and W3C trace context, for the servers and the clients. It imports no OpenTelemetry package."""

import re
import string
import sys
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from random import Random
from typing import Any
from urllib.parse import quote

from ...common import InvalidRequest

REQUEST_ID_HEADER = "x-opaque-id"
MAX_REQUEST_ID_CHARACTERS = 256
_MAX_TRACE_HEADER_CHARACTERS = 512
_HEADER_PUNCTUATION = string.punctuation + " "
# Neither id may be all zeros. Only a version after 00 may have more fields.
_TRACEPARENT = re.compile(
    r"(?!ff|00.{53}-)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]*)?"
)
_random = Random()  # not the global generator, which libraries seed


class RequestContext:
    """Each value is empty if it is absent or invalid, and otherwise safe to write in an HTTP or gRPC header."""

    __slots__ = ("request_id", "span", "traceparent", "tracestate")

    def __init__(self, request_id: str = "", traceparent: str = "", tracestate: str = "") -> None:
        self.request_id = request_id and _escape_request_id(request_id)
        is_traced = traceparent and _is_trace_header(traceparent) and _TRACEPARENT.fullmatch(traceparent)
        self.traceparent = traceparent if is_traced else ""
        self.tracestate = tracestate.strip() if is_traced and _is_trace_header(tracestate) else ""
        self.span: Any = None  # the server's span, if tracing is on

    @classmethod
    def from_headers(cls, headers: Mapping[str, Any]) -> RequestContext:
        """Generate a request id if `headers` has none."""
        get_header = headers.get
        context = cls(get_header(REQUEST_ID_HEADER, ""), get_header("traceparent", ""), get_header("tracestate", ""))
        context.request_id = context.request_id or _random.randbytes(8).hex()
        return context

    def get_response_headers(self) -> list[tuple[str, str]]:
        return _drop_empty_headers((REQUEST_ID_HEADER, self.request_id), ("traceparent", self.traceparent))

    def get_request_headers(self) -> list[tuple[str, str]]:
        return [*self.get_response_headers(), *_drop_empty_headers(("tracestate", self.tracestate))]

    def get_log_fields(self) -> dict[str, str]:
        if not self.traceparent:
            return {"request_id": self.request_id}
        return {"request_id": self.request_id, "traceparent": self.traceparent, "trace_id": self.traceparent[3:35]}


# Set by a server for each request, and by `identify_requests`. A worker's forwarded calls therefore carry it too.
current_request: ContextVar[RequestContext | None] = ContextVar("current_request", default=None)


@contextmanager
def identify_requests(
    request_id: str | None = None, *, traceparent: str | None = None, tracestate: str | None = None
) -> Generator[None]:
    """Send `request_id` as `X-Opaque-Id`, and the trace context, with each client call of this thread or task."""
    values = {"request_id": request_id, "traceparent": traceparent, "tracestate": tracestate}
    for name, value in values.items():
        if not isinstance(value, str | None):
            raise InvalidRequest(f"[{name}] must be a string, not {type(value).__name__}")
    with current_request.set(RequestContext(request_id or "", traceparent or "", tracestate or "")):
        yield


def get_outgoing_context() -> RequestContext | None:
    """Return what a client call sends. Without a `traceparent` of its own, it continues the program's active span."""
    context = current_request.get()
    span = context and context.span
    # A program that has not imported OpenTelemetry has no active span.
    if not (context and context.traceparent) and (get_span := _get_imported_span_getter()):
        span = get_span()
    if span is None or not (span_context := span.get_span_context()).is_valid:
        return context
    request_id = context.request_id if context else ""
    return RequestContext(request_id, format_traceparent(span_context), span_context.trace_state.to_header())


def format_traceparent(span_context: Any) -> str:
    return f"00-{span_context.trace_id:032x}-{span_context.span_id:016x}-{span_context.trace_flags:02x}"


def _get_imported_span_getter() -> Any:
    return getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)


def _escape_request_id(request_id: str) -> str:
    """Percent-encode all but printable ASCII, and truncate. It is idempotent, so that forwarding keeps an id."""
    escaped = quote(request_id[:MAX_REQUEST_ID_CHARACTERS], safe=_HEADER_PUNCTUATION, errors="surrogatepass")
    return escaped[:MAX_REQUEST_ID_CHARACTERS].strip()


def _is_trace_header(value: str) -> bool:
    return len(value) <= _MAX_TRACE_HEADER_CHARACTERS and value.isascii() and value.isprintable()


def _drop_empty_headers(*headers: tuple[str, str]) -> list[tuple[str, str]]:
    return [header for header in headers if header[1]]
