"""Descriptors that turn one method definition into a blocking method on `Client` and a coroutine on `AsyncClient`.

The overloads distinguish the two clients by their context manager protocol.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import wraps
from typing import Any, Concatenate, overload

from google.protobuf.message import Message

from ...common import limits
from ...proto import alphafuse_pb2 as pb
from ...query import check_count
from ..rpc.messages import decode_message, encode_message


class RpcCall[Result]:
    """An RPC name, its serialized request or request stream, and the function that decodes each reply."""

    __slots__ = ("decode_reply", "request", "rpc")

    def __init__(
        self, rpc: str, request: Message | Iterator[bytes], decode_reply: Callable[[Any], Result] = decode_message
    ) -> None:
        self.rpc = rpc
        self.request: Any = serialize_message(request) if isinstance(request, Message) else request
        self.decode_reply = decode_reply


def serialize_message(message: Message) -> bytes:
    data = message.SerializeToString()
    check_count("bytes in one message", len(data), limits.MAX_MESSAGE_BYTES)
    return data


def build_call(rpc: str, decode_reply: Callable[[Any], Any] = decode_message, /, **fields: Any) -> RpcCall[Any]:
    return RpcCall(rpc, encode_message(getattr(pb, f"{rpc}Request"), fields), decode_reply)


def make_list_decoder(field: str) -> Callable[[Any], list[Any]]:
    return lambda reply: decode_message(reply).get(field, [])


def _wrap_method(create_call: Callable[..., RpcCall[Any]], runner_name: str) -> Any:
    @wraps(create_call)
    def method(client: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return getattr(client, runner_name)(create_call(client, *arguments, **keywords))

    return method


class remote[**Arguments, Result]:
    """A method with one result."""

    __call__: Callable[Arguments, Result]  # pyright ignores `__get__` when it matches a client against a Protocol

    def __init__(self, create_call: Callable[Concatenate[Any, Arguments], RpcCall[Result]]) -> None:
        self._method = _wrap_method(create_call, "_execute_call")

    @overload
    def __get__(self, client: AbstractContextManager[Any], owner: Any) -> Callable[Arguments, Result]: ...
    @overload
    def __get__(
        self, client: AbstractAsyncContextManager[Any], owner: Any
    ) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...
    def __get__(self, client: Any, owner: Any) -> Any:
        return self._method.__get__(client, owner)


class remote_iterator[**Arguments, Result]:
    """A method whose replies each hold a batch of its items."""

    __call__: Callable[Arguments, Iterator[Result]]

    def __init__(self, create_call: Callable[Concatenate[Any, Arguments], RpcCall[Iterable[Result]]]) -> None:
        self._method = _wrap_method(create_call, "_iterate_items")

    @overload
    def __get__(self, client: AbstractContextManager[Any], owner: Any) -> Callable[Arguments, Iterator[Result]]: ...
    @overload
    def __get__(
        self, client: AbstractAsyncContextManager[Any], owner: Any
    ) -> Callable[Arguments, AsyncIterator[Result]]: ...
    def __get__(self, client: Any, owner: Any) -> Any:
        return self._method.__get__(client, owner)
