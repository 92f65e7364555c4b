"""Reads the standard OTEL_* variables. The OpenTelemetry packages are imported only if those turn tracing on."""

import os
from contextlib import AbstractContextManager, closing, nullcontext
from typing import TYPE_CHECKING

from ...common import InvalidRequest

if TYPE_CHECKING:
    from .spans import RequestTracer


def open_tracer() -> AbstractContextManager[RequestTracer | None]:
    """The context manager yields None if tracing is off, and exports the remaining spans on exit."""
    if _read_variable("OTEL_SDK_DISABLED") == "true":
        return nullcontext()
    has_endpoint = _read_variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or _read_variable("OTEL_EXPORTER_OTLP_ENDPOINT")
    exporter = _read_choice("OTEL_TRACES_EXPORTER", "otlp", "console", "none") or ("otlp" if has_endpoint else "none")
    if exporter == "none":
        return nullcontext()
    if exporter == "otlp":
        exporter = (
            _read_choice("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf", "grpc")
            or _read_choice("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", "grpc")
            or "http/protobuf"
        )
    from .spans import RequestTracer

    try:
        return closing(RequestTracer(exporter))
    except (ValueError, OSError) as error:
        raise InvalidRequest(f"an OTEL_* environment variable is invalid: {error}") from None


def _read_variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _read_choice(name: str, *choices: str) -> str:
    value = _read_variable(name)
    if value and value not in choices:
        raise InvalidRequest(f"{name} is [{value}], but must be one of [{', '.join(choices)}]")
    return value
