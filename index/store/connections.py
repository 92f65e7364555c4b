"""SQLite connections that are closed while idle and reopened on demand.

That bounds the number of open file descriptors. It also keeps connections out of forked processes, where SQLite
would assume that it holds its parent's file locks.
"""

import ctypes
import os
import resource
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path
from weakref import WeakSet

from ...common import Conflict, StorageError

_DESCRIPTOR_BUDGET_PER_CONNECTION = 8  # a connection uses 3; the rest of the limit is left for sockets
_MAX_OPEN_CONNECTIONS = 2_048
_FORK_TIMEOUT_SECONDS = 5.0

_registry: WeakSet[ManagedConnection] = WeakSet()
_registry_lock = threading.RLock()
_locked_for_fork: list[ManagedConnection] = []
_inherited_paths: set[Path] = set()  # databases with a connection that was in use when this process was forked


class ManagedConnection:
    """A reentrant context manager that returns an open connection. It stays open until the outermost block ends."""

    def __init__(self, path: Path, create_connection: Callable[[], sqlite3.Connection]) -> None:
        self._path, self._create_connection = path, create_connection
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()
        self._depth = 0
        self._last_use = 0.0
        self._is_closed = False
        self.connect_count = 0
        with _registry_lock:
            _registry.add(self)

    def __enter__(self) -> sqlite3.Connection:
        self._lock.acquire()
        self._depth += 1
        try:
            return self._connection or self._open_connection()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        self._last_use = time.monotonic()
        self._depth -= 1
        self._lock.release()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._close_connection()

    def __del__(self) -> None:
        if not self._depth:
            self._close_connection()

    def _open_connection(self) -> sqlite3.Connection:
        if self._is_closed:
            raise StorageError("the document store is closed")
        if _inherited_paths and self._path.resolve() in _inherited_paths:
            raise Conflict(f"this process was forked during a transaction on {self._path}; start it with spawn instead")
        _evict_connections()
        self._connection = self._create_connection()
        self.connect_count += 1
        return self._connection

    def _close_connection(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def _disconnect_if_idle(self) -> bool:
        if not self._lock.acquire(blocking=False):
            return False
        try:
            if self._depth:
                return False
            self._close_connection()
            return True
        finally:
            self._lock.release()


def _evict_connections() -> None:
    """Close the least recently used idle connections, until one more fits within RLIMIT_NOFILE's budget."""
    descriptor_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    max_open = _MAX_OPEN_CONNECTIONS
    if descriptor_limit != resource.RLIM_INFINITY:
        max_open = min(max_open, descriptor_limit // _DESCRIPTOR_BUDGET_PER_CONNECTION)
    with _registry_lock:
        connected = [managed for managed in _registry if managed._connection is not None]
    excess = len(connected) + 1 - max_open
    for managed in sorted(connected, key=lambda managed: managed._last_use):
        if excess <= 0:
            break
        excess -= managed._disconnect_if_idle()


def _prepare_fork() -> None:
    """Lock and close all connections. It waits for one lock at a time and holds no other, so it cannot deadlock."""
    deadline, awaited = time.monotonic() + _FORK_TIMEOUT_SECONDS, []
    while True:
        _registry_lock.acquire()
        connections = set(_registry)
        _locked_for_fork[:] = [managed for managed in connections if managed._lock.acquire(blocking=False)]
        for managed in awaited:
            managed._lock.release()
        busy, timeout = connections.difference(_locked_for_fork), deadline - time.monotonic()
        if not busy or timeout <= 0:
            break
        _release_fork_locks()
        awaited = [managed for managed in [busy.pop()] if managed._lock.acquire(timeout=timeout)]
    for managed in _locked_for_fork:
        managed._disconnect_if_idle()


def _release_fork_locks() -> None:
    while _locked_for_fork:
        _locked_for_fork.pop()._lock.release()
    _registry_lock.release()


def _reset_after_fork() -> None:
    for managed in list(_registry):
        if managed._depth:
            # Leaked on purpose: closing it would roll back the parent's transaction in their shared WAL index.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(managed._connection))
            _inherited_paths.add(managed._path.resolve())
            _registry.discard(managed)
    _release_fork_locks()


os.register_at_fork(before=_prepare_fork, after_in_parent=_release_fork_locks, after_in_child=_reset_after_fork)
