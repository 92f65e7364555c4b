"""The single writer of a shard."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ...common import InvalidRequest, NotFound, Unavailable, check_deadline
from ...query import CheckReport, ItemResult, WriteResult
from ..columns import NO_ORDINALS, Ordinals
from ..data_directory import get_segments_directory
from ..merging import apply_merge
from ..replay import recover_snapshot, replay_log, write_checkpoint
from ..schema import Schema
from ..segments import CorruptSegmentError, Segment, get_segment_file_names
from ..snapshot import Snapshot
from ..store.document_store import DocumentStore
from .commit import Commit
from .embedding import EmbedFunction, embed_texts
from .maintenance import MaintenanceWorker
from .operations import ApplyResult, WriteBatch, apply_operations
from .value_updates import parse_value_updates

logger = logging.getLogger(__name__)

_FOLLOWER_EXPIRY_SECONDS = 3600
_VACUUM_BATCH_PAGES = 128


class WriteBlockedError(Unavailable):
    """Writes are blocked while a reindex replaces this shard."""


class IndexWriter:
    """Only this class takes the writer lock and assigns `snapshot`, which searches read without any lock."""

    def __init__(self, directory: Path, name: str, embed: EmbedFunction = embed_texts) -> None:
        self.directory, self.name, self.embed = directory, name, embed
        self._store, self._segments_directory = DocumentStore(directory), get_segments_directory(directory)
        self._lock = threading.Lock()  # guards the store, and assignments to `snapshot`
        self.ordinal_lock = threading.Lock()  # held from choosing ordinals until they are stored
        self.is_write_blocked = False
        self.is_log_pinned = False  # set during an in-place reindex, which replays the log
        self._followers: dict[str, tuple[int, float]] = {}  # by follower id: its sequence number and last request time
        self._closed = False
        self._repairs: list[str] = []
        self.snapshot = self._recover_snapshot()
        self.maintenance = MaintenanceWorker(self)

    def get_snapshot(self) -> Snapshot:
        return self.snapshot

    def write_operations(self, write_batch: WriteBatch, *, atomic: bool) -> tuple[WriteResult, list[ItemResult]]:
        """Unless `atomic`, a failed operation is skipped, and the result of each operation is returned."""
        write_batch.preparse_documents(self.snapshot)
        vectors: dict[str, bytes] = {}
        truncated, schema = 0, self.snapshot.schema
        while True:
            with self._lock:
                if self.snapshot.schema.embedding != schema.embedding:  # a reindex has changed the model
                    vectors, truncated = {}, 0
                schema = self.snapshot.schema
                commit, applied = self._prepare_commit(write_batch, atomic)
                missing_texts = list(set(commit.texts_to_embed.values()) - vectors.keys()) if commit else []
                if not missing_texts:
                    check_deadline()
                    if commit:
                        old_max_doc, self.snapshot = self.snapshot.max_doc, commit.write_changes(vectors)
                        source_bytes = sum(len(document.source or b"") for document in applied.changed_documents)
                        self.maintenance.notify_write(self.snapshot.max_doc - old_max_doc, source_bytes)
                    ids = (document.id for document in write_batch.documents)
                    items = map(ItemResult, ids, applied.outcomes, applied.versions, strict=True)
                    return _build_write_result(self.snapshot, commit, applied, truncated), [] if atomic else list(items)
            # Embedding is slow, so it runs outside the lock, and the commit is then prepared again.
            with self.maintenance.mark_busy():
                new_vectors, truncated_count = self.embed(schema, missing_texts)
            vectors |= new_vectors
            truncated += truncated_count

    def wait_for_memory(self) -> None:
        """Backpressure: call before a bulk write, with no lock held."""
        self.maintenance.wait_for_memory()

    def update_schema(self, transform: Callable[[Schema], Schema]) -> None:
        """`transform` must leave the existing segments valid."""
        with self._lock:
            self._check_writable()
            schema = transform(self.snapshot.schema)
            snapshot = Snapshot(schema, self.snapshot.sequence + 1, self.snapshot.segments, self.snapshot)
            with self._store.write_transaction():
                self._store.set_meta(definition=schema.definition)
                self._store.append_log(snapshot.sequence, NO_ORDINALS, NO_ORDINALS)
            self.snapshot = snapshot

    def commit_changes(
        self, schema: Schema, write_store: Callable[[DocumentStore], tuple[Ordinals, Ordinals]], source_bytes: int
    ) -> None:
        """Commit another shard's changes. `write_store` returns the ordinals that it replaced and that it patched."""
        with self._lock:
            self.check_open()
            store, snapshot = self._store, self.snapshot
            with store.write_transaction():
                replaced, patched = write_store(store)
                store.append_log(store.get_meta("sequence") + 1, replaced, patched)
            if schema is not snapshot.schema:
                snapshot = Snapshot(schema, snapshot.sequence, snapshot.segments, snapshot)
            with store.read_transaction():
                self.snapshot = replay_log(store, snapshot, replaced, patched)
            self.maintenance.notify_write(self.snapshot.max_doc - snapshot.max_doc, source_bytes)

    def replace_segments(self, commit_segments: Callable[[DocumentStore], Snapshot]) -> None:
        """Call `commit_segments` while writes and maintenance wait, and publish the snapshot that it returns."""
        with self.maintenance.lock, self._lock:
            self.check_open()
            self.snapshot = commit_segments(self._store)

    def publish_merge(self, inputs: Sequence[Segment], output: Segment) -> None:
        with self._lock:
            self.snapshot = apply_merge(self.snapshot, inputs, output)

    def publish_checkpoint(self, snapshot: Snapshot, outputs: Sequence[Segment], previous_sequence: int) -> None:
        """`outputs` are the segments of `snapshot` as written to disk.

        The log is trimmed only to `previous_sequence`, the last checkpoint's, so that lagging readers can follow it.
        """
        with self._lock:
            with self._store.write_transaction():
                write_checkpoint(self._store, Snapshot(snapshot.schema, snapshot.sequence, outputs))
                self._store.trim_log(self._get_max_trimmable_sequence(previous_sequence))
            for segment, output in zip(snapshot.segments, outputs, strict=True):
                if output is not segment:
                    self.snapshot = apply_merge(self.snapshot, [segment], output)

    def reclaim_space(self) -> None:
        """Delete unreferenced segment files and vacuum the store. Call with the maintenance lock held."""
        with self._lock:
            records = self._store.get_segment_records()
        referenced_names = {name for record in records for name in (record.content_file, record.values_file)}
        for path in self._segments_directory.glob("*"):
            if path.name not in referenced_names:
                path.unlink()
        with self._lock:
            has_free_pages = self._store.needs_vacuum()
        while has_free_pages:
            time.sleep(0.001)  # locks are not fair, so a waiting write would starve
            with self._lock:
                has_free_pages = self._store.vacuum_pages(_VACUUM_BATCH_PAGES)

    def get_meta(self, key: str) -> Any:
        with self._lock:
            return self._store.get_meta(key)

    def get_counters(self) -> tuple[int, int]:
        """Return the sequence number and the next free ordinal."""
        with self._lock:
            self._check_writable()
            return self.snapshot.sequence, self._store.get_meta("next_ordinal")

    def check_integrity(self) -> CheckReport:
        """The report includes repairs since the last check, such as those made when a corrupt index is opened."""
        with self.maintenance.lock:
            self.check_open()
            with closing(DocumentStore(self.directory)) as store:  # a separate connection does not block writes
                store.check_integrity()
            try:
                self.maintenance.verify_files(get_segment_file_names(self.snapshot.segments))
            except CorruptSegmentError:
                self.repair_segments()
        self.maintenance.run_cycle(idle=True)
        repairs, self._repairs = self._repairs, []
        return CheckReport(self.snapshot.num_docs, len(self.snapshot.segments), tuple(repairs))

    def repair_segments(self) -> None:
        """Reopen the segment files and rebuild the corrupt ones. Call with the maintenance lock held."""
        with self._lock:
            self.snapshot = self._recover_snapshot()

    def set_write_blocked(self, is_blocked: bool) -> None:
        """Return once no write is committing."""
        with self._lock:
            self.is_write_blocked = is_blocked

    def register_follower(self, follower_id: str, sequence: int) -> None:
        """Retain the log after `sequence` for this follower. A new follower passes -1."""
        self._followers[follower_id] = sequence if sequence >= 0 else self.snapshot.sequence, time.monotonic()

    def check_open(self) -> None:
        if self._closed:
            raise NotFound(f"the index [{self.name}] was dropped or closed")

    def close(self, *, flush: bool = True) -> None:
        self.maintenance.stop_thread(flush=flush)
        with self.maintenance.lock, self._lock:
            self._closed = True
            self._store.close()

    def _get_max_trimmable_sequence(self, max_sequence: int) -> int:
        """Return how far the log can be trimmed without forcing a reindex or a replica to restart."""
        expiry_time = time.monotonic() - _FOLLOWER_EXPIRY_SECONDS
        sequences = [sequence for sequence, last_seen in list(self._followers.values()) if last_seen > expiry_time]
        return 0 if self.is_log_pinned else min([max_sequence, *sequences])

    def _check_writable(self) -> None:
        if self.is_write_blocked:
            raise WriteBlockedError(f"the index [{self.name}] is in the last step of a reindex; try again")
        self.check_open()

    def _recover_snapshot(self) -> Snapshot:
        with self._store.read_transaction():
            snapshot, errors = recover_snapshot(self._store, self._segments_directory)
        for error in errors:
            logger.warning("index [%s]: %s; rebuilt from the document store", self.name, error)
        self._repairs += errors
        return snapshot

    def _prepare_commit(self, write_batch: WriteBatch, atomic: bool) -> tuple[Commit | None, ApplyResult]:
        self._check_writable()

        def build_commit(validate_individually: bool) -> tuple[Commit | None, ApplyResult]:
            applied = apply_operations(
                self.snapshot, self._store, write_batch, atomic=atomic, validate_individually=validate_individually
            )
            if not (documents := applied.changed_documents):
                return None, applied
            if updates := parse_value_updates(applied.schema, documents):
                return Commit(self.snapshot, self._store, documents, *updates), applied
            batch = write_batch.get_document_batch(applied.schema, documents)
            return Commit(self.snapshot, self._store, documents, batch), applied

        with self._store.read_transaction():
            # A KeyboardInterrupt can occur between a commit and the snapshot update.
            if self._store.get_meta("sequence") != self.snapshot.sequence:
                self.snapshot = recover_snapshot(self._store, self._segments_directory, self.snapshot.segments)[0]
            try:
                return build_commit(validate_individually=False)
            except InvalidRequest:
                if atomic:
                    raise
                return build_commit(validate_individually=True)


def _build_write_result(snapshot: Snapshot, commit: Commit | None, applied: ApplyResult, truncated: int) -> WriteResult:
    outcomes = Counter(applied.outcomes)
    return WriteResult(
        snapshot.sequence,
        created=outcomes["created"],
        updated=outcomes["updated"],
        unchanged=outcomes["unchanged"],
        deleted=outcomes["deleted"],
        embedded=len(commit.texts_to_embed) if commit else 0,
        truncated=truncated,
    )
