"""The threaded gRPC server. It applies admission control to every call, and converts errors to statuses."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any, NoReturn

import grpc
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from ...common import AlphafuseError, Conflict, DeadlineExceeded, InvalidRequest, call_is_active, limits
from ...engine.engine import Engine
from ...engine.scoping.scoped_engine import restrict_engine
from ...proto import alphafuse_pb2 as pb
from ...query import check_count
from ..admission.controller import AdmissionController
from ..admission.request_context import RequestContext, current_request
from ..admission.settings import ServerSettings, join_address
from .access import READ_METHODS
from .batch_envelope import BatchEnvelope
from .health import MAX_WATCHES, HealthService
from .search_streams import MAX_OPEN_STREAMS, SearchStreamManager
from .servicer import Servicer, parse_message
from .statuses import convert_error_to_status, encode_error
from .stream_headers import read_request_context
from .streams import spool_messages

_SERVICE = pb.DESCRIPTOR.services_by_name["Alphafuse"]
_MIN_PING_INTERVAL_MS = 100
# The other reads take at most `limits.SEARCH_BYTES`, and writes `limits.MAX_MESSAGE_BYTES`.
_LARGER_READ_BYTES = {
    "BatchSearch": limits.BATCH_BYTES,
    "RecordEvents": limits.BATCH_BYTES,
    "Evaluate": limits.MAX_MESSAGE_BYTES,
    "Tune": limits.MAX_MESSAGE_BYTES,
    "Train": limits.MAX_MESSAGE_BYTES,
}
_SPARE_THREADS = 32  # for health checks, streamed replies and rejections while the queues are full


class GrpcServer:
    """The constructor starts listening."""

    def __init__(self, engine: Engine, settings: ServerSettings, admission: AdmissionController) -> None:
        # One thread per admitted call, so that calls wait only in the admission queues.
        thread_count = admission.capacity + MAX_OPEN_STREAMS + MAX_WATCHES + _SPARE_THREADS
        self._pool = ThreadPoolExecutor(thread_count, "grpc")
        self._server: Any = grpc.server(
            self._pool,
            maximum_concurrent_rpcs=thread_count,
            options=[
                ("grpc.max_receive_message_length", limits.MAX_MESSAGE_BYTES),
                ("grpc.so_reuseport", int(settings.workers > 1)),
                # By default gRPC drops a client that sends keepalive pings more often than every 5 minutes.
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.http2.min_ping_interval_without_data_ms", _MIN_PING_INTERVAL_MS),
            ],
        )
        self.port = _bind_port(self._server, settings)
        self._streams = SearchStreamManager()
        handlers = {
            method.name: _create_handler(method, engine, admission, self._streams) for method in _SERVICE.methods
        }
        self._server.add_registered_method_handlers(_SERVICE.full_name, handlers)
        self._health = HealthService(admission)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = [_SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, self._server)
        self._server.start()

    def stop(self, grace: float | None = None) -> None:
        """Reject new calls, cancel those still running after `grace` seconds, and wait until all have ended."""
        self._health.close()
        stopped = self._server.stop(grace)
        self._streams.close()
        stopped.wait()
        self._pool.shutdown()


def _bind_port(server: grpc.Server, settings: ServerSettings) -> int:
    address, certificate, key = join_address(settings.host, settings.port), settings.tls_certificate, settings.tls_key
    try:
        if certificate is None or key is None:
            return server.add_insecure_port(address)
        return server.add_secure_port(
            address, grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])
        )
    except OSError as error:
        raise InvalidRequest(f"cannot read the TLS file [{error.filename}]: {error.strerror}") from None
    except RuntimeError:
        tls_hint = "" if certificate is None else ", or the TLS certificate and key are not a valid pair"
        raise Conflict(
            f"cannot listen on {address}: the address is in use or not local{tls_hint}; see --port"
        ) from None


def _create_handler(
    method: Any, engine: Engine, admission: AdmissionController, streams: SearchStreamManager
) -> grpc.RpcMethodHandler:
    if method.name == "StreamSearch":
        search = _MethodHandler(_SERVICE.methods_by_name["Search"], engine, admission)
        return grpc.stream_stream_rpc_method_handler(partial(search.handle_search_stream, streams))
    handler = _MethodHandler(method, engine, admission)
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(handler.handle_streaming_call)
    if method.client_streaming:
        return grpc.stream_unary_rpc_method_handler(handler.handle_call)
    return grpc.unary_unary_rpc_method_handler(handler.handle_call)


def _start_request(context: grpc.ServicerContext) -> tuple[dict[str, Any], RequestContext]:
    """Set the call's context variables, and return its metadata."""
    call_is_active.set(context.is_active)
    metadata = dict(context.invocation_metadata())
    current_request.set(request := RequestContext.from_headers(metadata))
    return metadata, request


def _abort_call(context: grpc.ServicerContext, request: RequestContext, error: Exception) -> NoReturn:
    status = convert_error_to_status(error)
    context.set_trailing_metadata((*status.trailing_metadata, *request.get_response_headers()))
    context.abort(status.code, status.details)


class _MethodHandler:
    """Serves one RPC. It parses requests itself, so that a malformed one is the caller's error and not the server's."""

    def __init__(self, method: Any, engine: Engine, admission: AdmissionController) -> None:
        self._name = method.name
        self._is_client_streaming = method.client_streaming
        self._is_server_streaming = method.server_streaming
        self._request_type: Any = BatchEnvelope if method.name == "BatchSearch" else GetMessageClass(method.input_type)
        self._servicer_method = getattr(Servicer, method.name)
        self._is_read = method.name in READ_METHODS
        default_limit = limits.SEARCH_BYTES if self._is_read else limits.MAX_MESSAGE_BYTES
        self._byte_limit = _LARGER_READ_BYTES.get(method.name, default_limit)
        self._size_description = f"bytes in one {method.input_type.name}"
        self._span_name = f"{_SERVICE.full_name}/{method.name}"
        self._span_attributes = {"rpc.system.name": "grpc", "rpc.method": self._span_name}
        self._engine = engine
        self._admission = admission

    def handle_call(self, raw_request: Any, context: grpc.ServicerContext) -> bytes:
        with self._open_call(context) as authorization:
            return self._execute_call(raw_request, authorization).SerializeToString()

    def handle_streaming_call(self, raw_request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        with self._open_call(context) as authorization:
            replies = self._execute_call(raw_request, authorization)
            try:
                for reply in replies:
                    yield reply.SerializeToString()
            except Exception as error:
                self._admission.record_call("grpc", self._name, 0.0, error)
                raise

    def handle_search_stream(
        self, streams: SearchStreamManager, raw_requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> Iterator[bytes]:
        """Each search of the stream is admitted and traced as a separate call."""
        metadata, stream_request = _start_request(context)
        context.set_trailing_metadata(tuple(stream_request.get_response_headers()))
        try:
            self._admission.authenticator.authorize_request(metadata.get("authorization"), "read", self._name)
            for raw_request in streams.iterate_requests(raw_requests, context):
                yield self._execute_streamed_search(raw_request, metadata).SerializeToString()
        except AlphafuseError as error:
            self._admission.record_call("grpc", "StreamSearch", 0.0, error)
            _abort_call(context, stream_request, error)

    def _execute_streamed_search(self, raw_request: bytes, metadata: dict[str, Any]) -> pb.SearchResult:
        request = read_request_context(raw_request, metadata)
        with (
            current_request.set(request),
            self._admission.trace_request(request, self._span_name, self._span_attributes),
        ):
            try:
                result = pb.SearchResult(response=self._execute_call(raw_request, metadata.get("authorization")))
            except Exception as error:
                result = pb.SearchResult(error=encode_error(error))
        result.request_id, result.traceparent = request.request_id, request.traceparent
        return result

    @contextmanager
    def _open_call(self, context: grpc.ServicerContext) -> Generator[str | None]:
        """Yields the `authorization` header, and converts an error of the block to the call's status."""
        metadata, request = _start_request(context)
        try:
            with self._admission.trace_request(request, self._span_name, self._span_attributes):
                context.set_trailing_metadata(tuple(request.get_response_headers()))
                yield metadata.get("authorization")
        except Exception as error:
            _abort_call(context, request, error)

    def _execute_call(self, raw_request: Any, authorization: str | None) -> Any:
        call = self._admission.admit_call("grpc", self._name, "read" if self._is_read else "write", authorization)
        # Streams are received and sent without a permit, so that a slow client does not block other calls.
        try:
            request = (
                self._receive_stream(raw_request) if self._is_client_streaming else self._parse_request(raw_request)
            )
        except BaseException as error:
            call.release_slot(error)
            raise
        with call:
            engine = self._engine if call.scope is None else restrict_engine(self._engine, call.scope)
            reply = self._servicer_method(Servicer(engine, call), request)
            return chain(list(islice(reply, 1)), reply) if self._is_server_streaming else reply

    def _parse_request(self, raw_request: bytes) -> Any:
        check_count(self._size_description, len(raw_request), self._byte_limit)
        return parse_message(self._request_type, raw_request)

    def _receive_stream(self, raw_requests: Iterator[bytes]) -> Iterator[Any]:
        return map(self._parse_request, spool_messages(self._require_commit(raw_requests)))

    def _require_commit(self, raw_requests: Iterator[bytes]) -> Iterator[bytes]:
        """gRPC may report a cancelled stream as ended, so only the `commit` field proves that it is complete."""
        index, is_committed = None, False
        try:
            for serialized in raw_requests:
                message = self._parse_request(serialized)
                index = message.index if index is None else index
                if is_committed or message.index not in ("", index):
                    raise InvalidRequest("a stream writes to one index, and has [commit] on its last message only")
                is_committed = message.commit
                yield serialized
        except grpc.RpcError:
            raise DeadlineExceeded("the stream was cancelled, and nothing was written") from None
        if not is_committed:
            raise InvalidRequest("the stream's last message must set [commit]; nothing was written")
