"""The blocking and the asyncio client."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass

from ...proto import alphafuse_pb2 as pb
from ..admission.request_context import get_outgoing_context
from ..admission.settings import is_loopback
from ..rpc.messages import decode_message
from ..rpc.statuses import convert_rpc_error
from ..rpc.stream_headers import append_headers
from .api import ClientApi
from .calls import RpcCall
from .search_streams import AsyncStream, BlockingStream, StreamPool

_SERVICE = pb.DESCRIPTOR.services_by_name["Alphafuse"]
_STREAMED_REPLIES = {method.name for method in _SERVICE.methods if method.server_streaming}


class _Connection(ClientApi):
    _grpc: Any
    _stream_type: Any

    def __init__(
        self,
        target: str = "127.0.0.1:50051",
        *,
        api_key: str | None = None,
        timeout: float | None = None,
        tls: bool = False,
        ca_certificate: str | PathLike[str] | None = None,
        server_name: str | None = None,
    ) -> None:
        """Connects on the first call. `timeout` is in seconds, for each call.

        `tls` trusts the public certificate authorities. `ca_certificate`, a PEM file, enables TLS and replaces them.
        `server_name` is the name in the server's certificate, if that is not the target's.
        """
        self.target = target
        self.timeout = timeout
        self._metadata = (("authorization", f"Bearer {api_key}"),) if api_key else None
        options: list[tuple[str, Any]] = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.enable_http_proxy", int(not is_loopback(target.rpartition(":")[0].strip("[]")))),
            # Without these, a restarted server stays unreachable for up to two minutes, also for a new client.
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.max_reconnect_backoff_ms", 1000),
        ]
        if server_name is not None:
            options.append(("grpc.ssl_target_name_override", server_name))
        if tls or ca_certificate is not None:
            root_certificates = None if ca_certificate is None else Path(ca_certificate).read_bytes()
            self._channel = self._grpc.secure_channel(target, grpc.ssl_channel_credentials(root_certificates), options)
        else:
            self._channel = self._grpc.insecure_channel(target, options)
        self._stubs = {method.name: self._create_stub(method) for method in _SERVICE.methods}
        self._streams = StreamPool(partial(self._stream_type, self._channel, self._metadata))

    def _create_stub(self, method: Any) -> Any:
        call_type = "_".join(
            "stream" if side else "unary" for side in (method.client_streaming, method.server_streaming)
        )
        return getattr(self._channel, call_type)(
            f"/{_SERVICE.full_name}/{method.name}",
            response_deserializer=GetMessageClass(method.output_type).FromString,
            _registered_method=True,  # as generated stubs do; it makes each call cheaper
        )

    def _start_call(self, call: RpcCall[Any], elapsed_seconds: float = 0.0) -> Any:
        timeout = None if self.timeout is None else self.timeout - elapsed_seconds
        return self._stubs[call.rpc](call.request, timeout=timeout, metadata=self._get_call_metadata())

    def _get_call_metadata(self) -> Any:
        context = get_outgoing_context()
        return self._metadata if context is None else (*(self._metadata or ()), *context.get_request_headers())


def _decode_stream_result[T](call: RpcCall[T], payload: bytes) -> T:
    result = pb.SearchResult.FromString(payload)
    if result.HasField("error"):
        error = decode_message(result.error)
        error.request_id = result.request_id or None
        raise error
    return call.decode_reply(result.response)


class Client(_Connection, AbstractContextManager["Client", None]):
    """Blocking, and safe to share between threads."""

    _grpc = grpc
    _stream_type = BlockingStream
    _uses_search_streams = True

    def _execute_call(self, call: RpcCall[Any]) -> Any:
        start_time, result = monotonic(), None
        if call.rpc == "Search" and self._uses_search_streams and (stream := self._streams.acquire_stream()):
            try:
                if result := stream.send_request(append_headers(call.request), self.timeout):
                    return _decode_stream_result(call, result)
            finally:
                self._streams.release_stream(stream, result)
        try:
            reply = self._start_call(call, monotonic() - start_time)
            if call.rpc not in _STREAMED_REPLIES:
                return call.decode_reply(reply)
            for chunk in reply:
                call.decode_reply(chunk)
        except grpc.RpcError as error:
            raise convert_rpc_error(error, self.target) from None

    def _iterate_items[T](self, call: RpcCall[Iterable[T]]) -> Iterator[T]:
        replies = self._start_call(call)
        try:
            for reply in replies:
                yield from call.decode_reply(reply)
        except grpc.RpcError as error:
            raise convert_rpc_error(error, self.target) from None
        finally:
            replies.cancel()

    def close(self) -> None:
        self._channel.close()

    def __exit__(self, *_exception: object) -> None:
        self.close()


class AsyncClient(_Connection, AbstractAsyncContextManager["AsyncClient", None]):
    """For asyncio. Create it inside the event loop that will use it."""

    _grpc = grpc.aio
    _stream_type = AsyncStream

    async def _execute_call(self, call: RpcCall[Any]) -> Any:
        start_time, result = monotonic(), None
        if call.rpc == "Search" and (stream := self._streams.acquire_stream()):
            try:
                if result := await stream.send_request(append_headers(call.request), self.timeout):
                    return _decode_stream_result(call, result)
            finally:
                self._streams.release_stream(stream, result)
        try:
            reply = self._start_call(call, monotonic() - start_time)
            if call.rpc not in _STREAMED_REPLIES:
                return call.decode_reply(await reply)
            async for chunk in reply:
                call.decode_reply(chunk)
        except grpc.RpcError as error:
            raise convert_rpc_error(error, self.target) from None

    async def _iterate_items[T](self, call: RpcCall[Iterable[T]]) -> AsyncIterator[T]:
        replies = self._start_call(call)
        try:
            async for reply in replies:
                for item in call.decode_reply(reply):
                    yield item
        except grpc.RpcError as error:
            raise convert_rpc_error(error, self.target) from None
        finally:
            replies.cancel()

    async def close(self) -> None:
        await self._channel.close()

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()
