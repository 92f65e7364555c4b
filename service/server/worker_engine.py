"""The engine of a worker process: a read-only `Engine`, with the writer process as the fallback."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import count
from typing import Any, cast

import grpc

from ...common import DeadlineExceeded, ModelError, StorageError, call_is_active, pause_default_timeout
from ...engine.engine import Engine
from ...engine.scoping.scoped_engine import restrict_engine
from ...index.catch_up import CatchUpTimeoutError, catch_up_timeout
from ...query.key_scope import KeyScope
from ..admission.scoped_keys import ScopedKeys
from ..client import Client
from ..client.calls import RpcCall

_LOCAL_METHODS = frozenset({"search", "search_batch", "explain", "get", "analyze", "record_events", "suggest_queries"})
_CATCH_UP_TIMEOUT_SECONDS = 0.03
_CANCELLATION_POLL_SECONDS = 0.02
_REFRESH_SECONDS = 0.5
_ROUNDS_PER_FULL_REFRESH = 20


class ForwardingClient(Client):
    """Cancels each call when the call that it forwards is cancelled or passes its deadline."""

    _uses_search_streams = False

    def copy_with_key(self, api_key: str) -> ForwardingClient:
        """The copy shares this client's connection."""
        client = copy(self)
        client._metadata = (("authorization", f"Bearer {api_key}"),)
        return client

    def _start_call(self, call: RpcCall[Any], elapsed_seconds: float = 0.0) -> Any:
        stub = self._stubs[call.rpc]
        is_unary = hasattr(stub, "future")
        rpc = (stub.future if is_unary else stub)(call.request, metadata=self._get_call_metadata())
        if (is_active := call_is_active.get()) is not None:
            threading.Thread(target=_propagate_cancellation, args=(rpc, is_active), daemon=True).start()
        try:
            return rpc.result() if is_unary else rpc
        except grpc.FutureCancelledError:
            raise DeadlineExceeded("the deadline passed or the call was cancelled") from None


def _propagate_cancellation(rpc: Any, is_active: Callable[[], bool]) -> None:
    done = threading.Event()
    rpc.add_done_callback(lambda _rpc: done.set())
    while not done.wait(_CANCELLATION_POLL_SECONDS):
        if not is_active():
            rpc.cancel()


class WorkerEngine:
    """Reads locally. Forwards all other calls, and reads for which it is behind or cannot load the index or model."""

    def __init__(self, reader: Engine, writer: ForwardingClient, scoped_keys: Iterable[ScopedKeys] = ()) -> None:
        self._reader, self._writer = reader, writer
        self._key_by_scope = {entry.scope.name: entry.keys[0] for entry in scoped_keys}
        self._recently_read: set[str] = set()

    def __getattr__(self, method: str) -> Any:
        return partial(self._run_read, method) if method in _LOCAL_METHODS else getattr(self._writer, method)

    def restrict_to_scope(self, scope: KeyScope) -> Engine:
        """Calls are forwarded with the scope's own key, so the writer applies the scope too."""
        writer = self._writer.copy_with_key(self._key_by_scope[scope.name])
        engine = WorkerEngine(restrict_engine(self._reader, scope), writer)
        engine._recently_read = self._recently_read
        return cast(Engine, engine)

    def follow_writer(self, stopping: threading.Event) -> None:
        """Catch up until `stopping` is set: every round for indexes in use, and less often for the others."""
        for round_index in count():
            names = self._recently_read.copy()
            if round_index % _ROUNDS_PER_FULL_REFRESH == 0:
                self._recently_read = set()
                with suppress(StorageError):
                    names.update(self._reader.index_manager.list_index_names())
            for name in names:
                with suppress(Exception):  # the next read of the index reports the error
                    self._reader.get_index(name).get_schema()
            if stopping.wait(_REFRESH_SECONDS):
                return

    def _run_read(self, method: str, name: Any, *arguments: Any, **keywords: Any) -> Any:
        token = catch_up_timeout.set(_CATCH_UP_TIMEOUT_SECONDS)
        try:
            result = getattr(self._reader, method)(name, *arguments, **keywords)
        except CatchUpTimeoutError, ModelError, StorageError:
            with pause_default_timeout():  # the writer applies it, or the search's [timeout]
                result = getattr(self._writer, method)(name, *arguments, **keywords)
        finally:
            catch_up_timeout.reset(token)
        if name is not None:
            self._recently_read.add(name)
        return result


restrict_engine.register(WorkerEngine, WorkerEngine.restrict_to_scope)
