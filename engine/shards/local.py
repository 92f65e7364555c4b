"""Indexes whose shards are all in this process."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from ...common import AlphafuseError, Conflict, NotFound, StorageError, Unavailable
from ...common.permissions import create_private_directories
from ...index.data_directory import DataDirectory
from ...index.reader import IndexReader
from ...index.schema import Schema
from ...index.store.document_store import StoreReplacedError
from ...index.transfer import create_store
from ...index.writer.index_writer import IndexWriter, WriteBlockedError
from ...search.model_provider import ModelProvider
from ...search.shards import LocalShardExecutor, ShardExecutor, select_oldest_schema
from ..warm_up import warm_up_index, warm_up_shard
from .copying import split_into_shards
from .index import AliasTable, Index, IndexManager, ShardCall, catch_error

_DROP_POLL_SECONDS = 1.0


class LocalIndex(Index):
    def __init__(self, name: str, shards: Sequence[IndexWriter | IndexReader]) -> None:
        super().__init__(name, len(shards))
        self.shards = shards
        self.switch_lock = threading.Lock()  # held while writes are blocked
        self.writers = [shard for shard in shards if isinstance(shard, IndexWriter)]
        if len(shards) == 1:
            self.single_directory, self.single_writer = shards[0].directory, next(iter(self.writers), None)

    def get_schema(self) -> Schema:
        return select_oldest_schema([shard.get_snapshot().schema for shard in self.shards])

    def read_shards[T](self, function: Callable[[ShardExecutor], T], *, partial: bool = False) -> T:
        if self.shard_count == 1:
            return function(ShardExecutor(self.shards[0].get_snapshot()))
        return function(LocalShardExecutor([shard.get_snapshot() for shard in self.shards]))

    def run_on_writers[T](self, calls: Mapping[int, ShardCall[T]]) -> dict[int, T | AlphafuseError]:
        return {shard_id: catch_error(call, self.writers[shard_id]) for shard_id, call in calls.items()}

    def get_shard_runner[T](self, shard_id: int) -> Callable[[ShardCall[T]], T]:
        return lambda call: call(cast(Any, self.shards[shard_id]))

    def warm_up(self, models: ModelProvider) -> None:
        for shard in self.shards:
            warm_up_shard(shard.get_snapshot())
        self.read_shards(lambda shards: warm_up_index(shards, models))

    def close(self, *, flush: bool) -> None:
        for shard in self.shards:
            shard.close(flush=flush) if isinstance(shard, IndexWriter) else shard.close()


class LocalIndexManager(IndexManager[LocalIndex]):
    def __init__(self, path: Path, *, read_only: bool) -> None:
        self._data_directory, self._read_only = DataDirectory(path, read_only=read_only), read_only
        self._open_indexes: dict[str, LocalIndex] = {}
        self._lock = threading.RLock()  # guards opening, creating, replacing and dropping
        self._closed = False
        self._pid = os.getpid()
        self._drop_watcher: threading.Thread | None = None

    def list_index_names(self) -> list[str]:
        self._check_process()
        return self._data_directory.list_index_names()

    def get_index(self, name: str) -> LocalIndex:
        self._check_process()
        while True:
            index_name = name if name in self._open_indexes else self._data_directory.resolve_alias(name)
            try:
                return self._get_concrete_index(index_name)
            except NotFound:
                if self._data_directory.resolve_alias(name) == index_name:  # otherwise the alias has just changed
                    raise

    def get_alias_table(self) -> AliasTable:
        return self._data_directory.read_aliases()

    def update_alias_table(self, transform: Callable[[AliasTable], AliasTable]) -> None:
        self._check_process()
        with self._lock:
            if (updated := transform(table := self.get_alias_table())) != table:
                self._data_directory.write_aliases(updated)

    def _get_concrete_index(self, name: str) -> LocalIndex:
        index = self._open_indexes.get(name)
        if index is not None and not (self._read_only and _is_deleted(index)):
            return index
        with self._lock:
            if self._closed:
                raise Conflict("this engine is closed")
            if self._open_indexes.get(name) is index:
                self._open_indexes.pop(name, None)
                self._open_indexes[name] = self._open_index(name)
                if self._read_only and self._drop_watcher is None:
                    self._drop_watcher = _start_drop_watcher(weakref.ref(self))
            return self._get_concrete_index(name)

    def check_index_absent(self, name: str) -> None:
        self._check_process()
        self._data_directory.get_unused_index_directory(name)

    def create_index(self, name: str, build_store: Callable[[Path], Schema]) -> None:
        with self.create_temp_directory() as temp_directory:
            create_private_directories(store_directory := temp_directory / "index")
            if (schema := build_store(store_directory)).shard_count > 1:
                split_into_shards(self, name, store_directory, schema)
                return
            with self._lock:
                self._data_directory.publish_index(store_directory, name)

    @contextmanager
    def stage_index(self, name: str, schema: Schema) -> Generator[LocalIndex]:
        with ExitStack() as rollback:
            directories = self._data_directory.create_shard_directories(name, schema.shard_count)
            rollback.callback(self._data_directory.delete_shards, directories)
            writers = []
            for directory in directories:
                create_store(directory, schema)
                writers.append(IndexWriter(directory, name))
                rollback.callback(writers[-1].close, flush=False)
            index = LocalIndex(name, writers)
            try:
                yield index
            finally:
                if self._data_directory.list_shard_directories(name) == directories:
                    rollback.pop_all()

    @contextmanager
    def block_writes(self, index: LocalIndex) -> Generator[None]:
        with index.switch_lock:
            try:
                for writer in index.writers:
                    writer.set_write_blocked(True)
                yield
            finally:
                for writer in index.writers if self._open_indexes.get(index.name) is index else ():
                    writer.set_write_blocked(False)

    def publish_index(self, index: LocalIndex, replaced: LocalIndex | None) -> None:
        with self._lock:
            if replaced is None:
                self._data_directory.get_unused_index_directory(index.name)
            elif self._open_indexes.get(index.name) is not replaced:
                raise NotFound(f"the index [{index.name}] was dropped or closed")
            old_directories = self._data_directory.list_shard_directories(index.name)
            self._data_directory.publish_shards(index.name, [writer.directory for writer in index.writers])
            try:
                if replaced is not None:
                    replaced.close(flush=False)
                # Before the new shards accept a write, since this is how readers in other processes learn of them.
                self._data_directory.delete_shards(old_directories)
            finally:
                self._open_indexes[index.name] = index

    def should_retry(self, index: LocalIndex, error: Unavailable) -> bool:
        with index.switch_lock:
            return isinstance(error, WriteBlockedError) or (self._read_only and isinstance(error, StoreReplacedError))

    def drop_index(self, name: str) -> None:
        self._check_process()
        with self._lock:
            if (index := self._open_indexes.pop(name, None)) is not None:
                index.close(flush=False)
            self._data_directory.delete_index(name)

    def create_temp_directory(self) -> AbstractContextManager[Path]:
        self._check_process()
        return self._data_directory.create_temp_directory()

    def close(self) -> None:
        if self._pid != os.getpid() and not self._read_only:
            return  # the writers and the lock belong to the parent process
        self._check_process()
        with self._lock:
            self._closed = True
            while self._open_indexes:
                self._open_indexes.popitem()[1].close(flush=True)
            self._data_directory.close()

    def release_dropped_indexes(self) -> bool:
        """Release the indexes that the writer has dropped or replaced, and return whether this manager is still open.

        Their files are closed as soon as no search references them.
        """
        for name, index in self._open_indexes.copy().items():
            with self._lock, suppress(OSError):
                if self._open_indexes.get(name) is index and _is_deleted(index):
                    del self._open_indexes[name]
        return not self._closed

    def _check_process(self) -> None:
        """After a fork, a read-only manager reopens its indexes, since other threads may have held their locks."""
        if self._pid == os.getpid():
            return
        if not self._read_only:
            raise Conflict(
                f"this engine was opened for writing in process {self._pid} and cannot be used after a fork: "
                "open it with read_only=True, or write through a server"
            )
        self._open_indexes, self._lock, self._drop_watcher = {}, threading.RLock(), None
        self._pid = os.getpid()

    def _open_index(self, name: str) -> LocalIndex:
        directories = self._data_directory.require_shard_directories(name)
        with ExitStack() as rollback:
            shards = []
            try:
                for directory in directories:
                    shards.append(IndexReader(directory) if self._read_only else IndexWriter(directory, name))
                    rollback.callback(shards[-1].close)
            except StorageError:
                if self._data_directory.list_shard_directories(name) == directories:
                    raise
                return self._open_index(name)  # another process has just replaced the shards
            rollback.pop_all()
        return LocalIndex(name, shards)


def _is_deleted(index: LocalIndex) -> bool:
    return any(cast(IndexReader, shard).is_deleted() for shard in index.shards)


def _start_drop_watcher(manager_reference: weakref.ref[LocalIndexManager]) -> threading.Thread:
    """Otherwise a read-only engine would keep a dropped index's disk space allocated until a call named it."""

    def poll_manager() -> bool:
        manager = manager_reference()
        return manager is not None and manager.release_dropped_indexes()

    def watch() -> None:
        while poll_manager():
            time.sleep(_DROP_POLL_SECONDS)

    thread = threading.Thread(target=watch, name="watch-drops", daemon=True)
    thread.start()
    return thread
