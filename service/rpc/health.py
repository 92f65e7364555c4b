"""The standard gRPC health service. The service "liveness" reports the process, and the others its readiness."""

import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from ...proto import alphafuse_pb2 as pb
from ..admission.controller import AdmissionController

MAX_WATCHES = 256  # each holds a server thread
_READINESS_SERVICES = ("", pb.DESCRIPTOR.services_by_name["Alphafuse"].full_name)
_POLL_SECONDS = 0.25
_MAX_TRAILER_CHARACTERS = 4_000  # clients cap trailers at 8 KB

_Response: Any = health_pb2.HealthCheckResponse


class HealthService(health_pb2_grpc.HealthServicer):
    """Unlike the library's servicer, it ends every `Watch` at shutdown, which would otherwise wait for them."""

    def __init__(self, admission: AdmissionController) -> None:
        self._admission = admission
        self._watch_slots = threading.Semaphore(MAX_WATCHES)
        self._closed = threading.Event()

    def close(self) -> None:
        self._closed.set()

    def Check(self, request: Any, context: Any) -> Any:
        status = self._get_status(request.service)
        if status == _Response.SERVICE_UNKNOWN:
            context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
        failures = self._admission.index_failures
        if failures and self._admission.may_read(dict(context.invocation_metadata()).get("authorization")):
            names = ",".join(map(quote, failures))[:_MAX_TRAILER_CHARACTERS]
            context.set_trailing_metadata([("alphafuse-failing-indexes", names)])
        return _Response(status=status)

    def Watch(self, request: Any, context: Any) -> Iterator[Any]:
        if not self._watch_slots.acquire(blocking=False):
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, f"{MAX_WATCHES} health watches are open; call Check")
        try:
            sent_status, is_closed = None, False
            while context.is_active():
                if (status := self._get_status(request.service)) != sent_status:
                    yield _Response(status=status)
                    sent_status = status
                if is_closed:
                    return
                is_closed = self._closed.wait(_POLL_SECONDS)
        finally:
            self._watch_slots.release()

    def _get_status(self, service: str) -> int:
        if service == "liveness":
            return _Response.SERVING
        if service not in _READINESS_SERVICES:
            return _Response.SERVICE_UNKNOWN
        return _Response.NOT_SERVING if self._closed.is_set() or self._admission.index_failures else _Response.SERVING
