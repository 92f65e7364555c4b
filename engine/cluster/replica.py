"""A copy of a shard on another node, which follows the writer by sequence number."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from ...common import Unavailable
from ...index.columns import Ordinals
from ...index.snapshot import Snapshot
from ...index.store.document_store import DocumentStore
from ...index.writer.index_writer import IndexWriter
from ..shards.index import unwrap_result
from ..shards.replication import ChangeBatch, ChangesRequest, Follower, apply_changes, serve_changes
from .actor_client import ActorClient

_POLL_SECONDS = 1.0  # front ends announce each write, so this only covers one that died in between
_CATCH_UP_TIMEOUT_SECONDS = 10.0
_STARTUP_DELAY_SECONDS = 1.0  # for front ends to learn that a replica is back, and wait for it again

logger = logging.getLogger(__name__)


class Replica:
    """Serves searches only while it has every write that it knows to be acknowledged."""

    def __init__(self, name: str, get_local_writer: Callable[[], IndexWriter], source: ActorClient) -> None:
        self._name, self._get_local_writer, self._source = name, get_local_writer, source
        self._state_condition, self._wake_event = threading.Condition(), threading.Event()
        self._snapshot: Snapshot | None = None  # as of one of the writer's commits
        self._applied_sequence = self._min_sequence = -1
        self._failure_count = 0
        threading.Thread(target=self._run_replication, name="follow", daemon=True).start()

    def get_snapshot(self) -> Snapshot:
        if self._snapshot is None or self._applied_sequence < self._min_sequence:
            raise Unavailable("its replica has not caught up with its writer")
        return self._snapshot

    def wait_until_serving(self) -> None:
        with self._state_condition:
            self._wake_event.set()
            self._state_condition.wait_for(lambda: self._snapshot is not None, _CATCH_UP_TIMEOUT_SECONDS)
        self.get_snapshot()

    def wait_for_sequence(self, sequence: int) -> Unavailable | None:
        """Return once no search here can miss `sequence`. On an error, the write must not be acknowledged."""
        with self._state_condition:
            failure_count = self._failure_count
            self._wake_event.set()
            if self._snapshot is not None and self._applied_sequence >= self._min_sequence:
                self._state_condition.wait_for(
                    lambda: self._applied_sequence >= sequence or self._failure_count > failure_count,
                    _CATCH_UP_TIMEOUT_SECONDS,
                )
                if self._applied_sequence < sequence and not self._source.is_up():
                    return Unavailable(f"{self._source.description} became unreachable during the write")
            self.set_min_sequence(sequence)
            return None

    def set_min_sequence(self, sequence: int) -> None:
        """Reject searches until the acknowledged commit `sequence` has been applied."""
        with self._state_condition:
            self._min_sequence = max(self._min_sequence, sequence)
            self._wake_event.set()

    def _run_replication(self) -> None:
        time.sleep(_STARTUP_DELAY_SECONDS)
        follower, last_error = None, ""
        while True:
            self._wake_event.clear()
            try:
                follower = follower or Follower(
                    self._fetch_changes,
                    self._read_local_ordinals,
                    self._read_stored_sequence(),
                    replica_name=self._name,
                )
                self._replicate_batch(follower)
                last_error = ""
            except Exception as error:
                follower = None
                if last_error != str(error):
                    logger.warning("replica [%s] cannot follow its writer: %s", self._name, last_error := str(error))
                with self._state_condition:
                    self._failure_count += 1
                    self._state_condition.notify_all()
            if follower is None or follower.is_caught_up:
                self._wake_event.wait(_POLL_SECONDS)

    def _replicate_batch(self, follower: Follower) -> None:
        was_caught_up, previous_sequence, writer = follower.is_caught_up, follower.sequence, self._get_local_writer()
        changes = follower.fetch_changes()
        if changes.sequence != previous_sequence or not was_caught_up:
            apply_changes(changes, writer, source_sequence=changes.sequence if follower.is_caught_up else None)
        if follower.is_caught_up:
            with self._state_condition:
                self._snapshot, self._applied_sequence = writer.snapshot, changes.sequence
                self._state_condition.notify_all()

    def _fetch_changes(self, request: ChangesRequest) -> ChangeBatch:
        return unwrap_result(self._source.call_method("run_call", partial(serve_changes, request), None))[0]

    def _read_stored_sequence(self) -> int:
        return -1 if (sequence := self._get_local_writer().get_meta("followed")) is None else sequence

    def _read_local_ordinals(self) -> Ordinals:
        with closing(DocumentStore(self._get_local_writer().directory)) as store:
            return store.list_ordinals()
