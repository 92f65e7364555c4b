"""One copy of one shard: the same `IndexWriter` as in a single process, behind Ray."""

import pickle
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple

import ray
from filelock import FileLock

from ...common import AlphafuseError, Unavailable, call_is_active
from ...common.files import fsync_paths, write_file_atomically
from ...common.interpreter import tune_interpreter
from ...index.schema import Schema
from ...index.snapshot import Snapshot
from ...index.store.document_store import STORE_FILE, wrap_storage_errors
from ...index.transfer import create_store
from ...index.writer.index_writer import IndexWriter
from ...query import Json
from ...search.model_provider import ModelProvider
from ...search.shards import ShardSearchContext
from ..shards.index import ShardCall, catch_error
from ..warm_up import warm_up_kernels, warm_up_shard
from .actor_client import ActorClient
from .embedding import embed_texts_on_cluster
from .replica import Replica

_SEARCH_EXPIRY_SECONDS = 300  # idle time after which a search context is released


class SchemaCheck(NamedTuple):
    """The shard's state, for the front end to compare with the state that it bound the request to."""

    definition: Json | None  # None if it is the revision that the front end has
    has_vectors: bool


class ShardActor:
    """Errors are returned, not raised, so that Ray does not wrap and log them."""

    def __init__(self, directory: Path, index_name: str, writer_actor_name: str | None) -> None:
        self._directory, self._index_name = directory, index_name
        self._index_writer: IndexWriter | None = None
        self._open_lock = threading.Lock()
        self._search_contexts: dict[str, tuple[ShardSearchContext, float]] = {}
        # If two nodes share a label and a disk, Ray may start this actor again while it still runs.
        self._file_lock = FileLock(directory / "writer.lock", thread_local=False)
        self._file_lock.acquire()
        warm_up_kernels(ModelProvider(lambda model: None))
        if (directory / STORE_FILE).exists():
            warm_up_shard(self._get_writer().snapshot)
        tune_interpreter()
        self._replica = None
        if writer_actor_name is not None:
            self._replica = Replica(
                directory.name,
                self._get_or_create_writer,
                ActorClient(writer_actor_name, f"the writer of a shard of [{index_name}]"),
            )
        threading.Thread(target=self._expire_searches, name="expire-searches", daemon=True).start()

    @ray.method(concurrency_group="pings")
    def ping(self) -> None:
        pass

    @ray.method(concurrency_group="searches")
    def is_serving(self) -> bool:
        return isinstance(catch_error(self._get_snapshot), Snapshot)

    def create_shard(self, schema: Schema) -> AlphafuseError | None:
        """Never called implicitly: a writer that lost its disk must not appear as an empty shard."""
        if self._replica is None:
            return catch_error(self._create_store, schema)
        return catch_error(self._replica.wait_until_serving)

    def run_call(self, call: ShardCall[Any], version: int | None) -> tuple[Any, int] | AlphafuseError:
        """Return the result and the sequence number. `version` is the caller's index metadata version."""
        try:
            writer = self._get_writer()
            if self._replica is not None and writer.get_meta("followed") is None:
                raise Unavailable("its replica has not finished its initial sync")
            if writer.is_write_blocked and version is not None:
                self._unblock_writes(writer, version)
            return call(writer), writer.snapshot.sequence
        except AlphafuseError as error:
            return error

    def block_writes(self, version: int) -> AlphafuseError | None:
        """Block writes until the metadata version exceeds `version`. The block survives a restart."""
        try:
            writer = self._get_writer()
            with self._open_lock, wrap_storage_errors():
                write_file_atomically(self._directory / "frozen", str(version).encode())
                writer.set_write_blocked(True)
        except AlphafuseError as error:
            return error

    def wait_for_sequence(self, sequence: int) -> Unavailable | None:
        assert self._replica is not None
        return self._replica.wait_for_sequence(sequence)

    @ray.method(concurrency_group="pings")
    def set_min_sequence(self, sequence: int) -> None:
        assert self._replica is not None
        self._replica.set_min_sequence(sequence)

    @ray.method(concurrency_group="searches")
    def execute_search_calls(
        self,
        search_id: str,
        shard_index: int,
        revision: int,
        is_first: bool,
        pickled_calls: bytes,
        finished_searches: list[str],
    ) -> tuple[SchemaCheck | None, Any] | AlphafuseError:
        """Return the calls' results or error. They are skipped if the shard's schema is older than `revision`."""
        self._release_searches(finished_searches)
        try:
            if search_id not in self._search_contexts and not is_first:
                raise Unavailable("it restarted during the search")
            context, last_used = self._search_contexts.setdefault(
                search_id, (ShardSearchContext(self._get_snapshot(), shard_index), 0.0)
            )
        except AlphafuseError as error:
            return error
        self._search_contexts[search_id] = context, max(last_used, time.monotonic())
        schema, schema_check = context.snapshot.schema, None
        if is_first:
            schema_check = SchemaCheck(
                None if schema.revision == revision else schema.definition, context.snapshot.vector_sum_and_count[1] > 0
            )
        context_token = call_is_active.set(lambda: search_id in self._search_contexts)
        try:
            is_current = schema.revision >= revision
            return schema_check, context.resolve_values(pickle.loads(pickled_calls)) if is_current else None
        except AlphafuseError as error:
            return schema_check, error
        finally:
            call_is_active.reset(context_token)

    @ray.method(concurrency_group="pings")
    def retain_search(self, search_id: str, seconds: float) -> None:
        """Delay the start of the search's idle time."""
        if (entry := self._search_contexts.get(search_id)) is not None:
            self._search_contexts[search_id] = entry[0], time.monotonic() + seconds

    @ray.method(concurrency_group="pings")
    def release_searches(self, search_ids: list[str]) -> None:
        self._release_searches(search_ids)

    def _release_searches(self, search_ids: list[str]) -> None:
        for search_id in search_ids:
            self._search_contexts.pop(search_id, None)

    def _get_snapshot(self) -> Snapshot:
        return self._get_writer().snapshot if self._replica is None else self._replica.get_snapshot()

    def _get_writer(self) -> IndexWriter:
        if self._index_writer is None:
            with self._open_lock:
                if not (self._directory / STORE_FILE).exists():
                    raise Unavailable(f"its files are missing from {self._directory}")
                if self._index_writer is None:
                    writer = IndexWriter(self._directory, self._index_name, embed_texts_on_cluster)
                    writer.set_write_blocked((self._directory / "frozen").exists())
                    self._index_writer = writer
        return self._index_writer

    def _get_or_create_writer(self) -> IndexWriter:
        if self._index_writer is None:
            self._create_store(Schema({}))
        return self._get_writer()

    def _create_store(self, schema: Schema) -> None:
        with self._open_lock, wrap_storage_errors():
            if not (self._directory / STORE_FILE).exists():
                (temp_directory := self._directory / "new").mkdir(exist_ok=True)
                (temp_directory / STORE_FILE).unlink(missing_ok=True)
                create_store(temp_directory, schema)
                (temp_directory / STORE_FILE).rename(self._directory / STORE_FILE)
                temp_directory.rmdir()
                fsync_paths(self._directory, self._directory.parent)

    def _unblock_writes(self, writer: IndexWriter, version: int) -> None:
        """A later `version` that still lists this shard means that the reindex was aborted."""
        with self._open_lock, wrap_storage_errors():
            if writer.is_write_blocked and version > int((self._directory / "frozen").read_bytes()):
                (self._directory / "frozen").unlink()
                writer.set_write_blocked(False)

    def _expire_searches(self) -> None:
        while True:
            time.sleep(_SEARCH_EXPIRY_SECONDS / 10)
            expiry_time = time.monotonic() - _SEARCH_EXPIRY_SECONDS
            self._release_searches(
                [
                    search_id
                    for search_id, (_, last_used) in list(self._search_contexts.items())
                    if 0 < last_used < expiry_time
                ]
            )
