"""OpenTelemetry spans: one for each request, and below it one for each search and each of its stages.

Spans hold no URL, body or error message, since those can contain query text.
"""

import logging
import os
import sys
import threading
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from time import perf_counter, time_ns

from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ...search.stopwatch import StageInterval, traced_searches
from .request_context import RequestContext, format_traceparent

_FLUSH_TIMEOUT_SECONDS = 3.0  # so that an unreachable collector does not delay the shutdown
_PROPAGATOR = TraceContextTextMapPropagator()


class RequestTracer:
    """The SDK reads the endpoint, headers, sampler, resource and batching from the environment."""

    def __init__(self, exporter_name: str) -> None:
        # It would log a warning for each request with a malformed `tracestate`.
        logging.getLogger("opentelemetry.trace.span").setLevel(logging.ERROR)
        resource = Resource.create({SERVICE_NAME: "alphafuse", "process.pid": os.getpid()})
        self._provider = TracerProvider(
            resource=resource.merge(OTELResourceDetector().detect()), shutdown_on_exit=False
        )
        self._provider.add_span_processor(BatchSpanProcessor(_create_exporter(exporter_name)))
        self._tracer = self._provider.get_tracer("alphafuse")

    def close(self) -> None:
        flush_thread = threading.Thread(target=self._provider.shutdown, name="span-flush", daemon=True)
        flush_thread.start()
        flush_thread.join(_FLUSH_TIMEOUT_SECONDS)

    @contextmanager
    def trace_request(self, request: RequestContext, name: str, attributes: Mapping[str, str]) -> Generator[None]:
        """Sets `request.span`, and `request.traceparent` if the caller sent none."""
        clock_offset_ns = time_ns() - round(perf_counter() * 1e9)
        span = request.span = self._tracer.start_span(
            name,
            _PROPAGATOR.extract(dict(request.get_request_headers())),
            SpanKind.SERVER,
            {**attributes, "alphafuse.request_id": request.request_id},
            start_time=_to_epoch_ns(perf_counter(), clock_offset_ns),
        )
        request.traceparent = request.traceparent or format_traceparent(span.get_span_context())
        searches: list[list[StageInterval]] = []
        traced_searches.set(searches if span.is_recording() else None)
        try:
            yield
        finally:
            for stages in filter(None, searches):
                self._add_search_spans(span, stages, clock_offset_ns)
            span.end(_to_epoch_ns(perf_counter(), clock_offset_ns))

    def record_status(self, span: Span, status: str, *, is_server_error: bool) -> None:
        if not span.is_recording():
            return
        span.set_attribute("alphafuse.status", status)
        if is_server_error:
            span.set_attribute("error.type", status)
            span.set_status(StatusCode.ERROR)

    def _add_search_spans(self, request_span: Span, stages: list[StageInterval], clock_offset_ns: int) -> None:
        def add_span(interval: StageInterval, parent: Span) -> Span:
            start_ns = _to_epoch_ns(interval.start, clock_offset_ns)
            span = self._tracer.start_span(interval.stage, set_span_in_context(parent), start_time=start_ns)
            span.end(_to_epoch_ns(interval.end, clock_offset_ns))
            return span

        # In this order, a stage directly follows the stages that contain it.
        stages = sorted(stages, key=lambda stage: (stage.start, -stage.end))
        search = StageInterval("search", stages[0].start, max(stage.end for stage in stages), is_concurrent=False)
        search_span = sequential_span = add_span(search, request_span)
        sequential_end = search.start
        for stage in stages:
            if stage.is_concurrent:
                add_span(stage, sequential_span if stage.end <= sequential_end else search_span)
            else:
                sequential_span, sequential_end = add_span(stage, search_span), stage.end


def _to_epoch_ns(counter_seconds: float, clock_offset_ns: int) -> int:
    return clock_offset_ns + round(counter_seconds * 1e9)


def _create_exporter(name: str) -> SpanExporter:
    if name == "console":
        return ConsoleSpanExporter(out=sys.stderr, formatter=lambda span: span.to_json(indent=None) + "\n")
    if name == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    else:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    return OTLPSpanExporter()
