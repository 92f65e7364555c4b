"""Background maintenance of a shard: merging segments, writing checkpoints and reclaiming space."""

import logging
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from ...common import AlphafuseError, check_deadline
from ...common.execution_slot import release_execution_slot
from ...common.permissions import create_subdirectory
from ..data_directory import get_segments_directory
from ..merging import find_merge_range
from ..segments import CorruptSegmentError, Segment, get_segment_file_names, verify_checksum, write_segment
from ..snapshot import Snapshot
from ..store.document_store import wrap_storage_errors

_IDLE_SECONDS = 2.0
# An idle merge rewrites whole segments, so a pause in a load must last a good part of that merge's duration.
_MERGED_DOCS_PER_IDLE_SECOND = 50_000
_MAX_IDLE_SECONDS = 60.0
# These three bound what a restart has to replay.
_MAX_UNSAVED_DOCUMENTS = 30_000
_MAX_UNSAVED_COMMITS = 5_000
_MAX_PATCHES = 30_000
# Of the sources and vectors written since the last checkpoint, which are in memory. Above it, bulk writes wait.
_MAX_UNSAVED_BYTES = 512 << 20
_BACKPRESSURE_POLL_SECONDS = 0.02
_VECTOR_COMPONENT_BYTES = 4
_MIN_BULK_LOAD_SIZE = 1_000  # a write that adds this many documents is part of a load

logger = logging.getLogger(__name__)


class MaintainedWriter(Protocol):
    """The part of `IndexWriter` that maintenance uses."""

    directory: Path
    name: str
    snapshot: Snapshot

    def check_open(self) -> None:
        """Raise NotFound after a close or a drop."""

    def get_meta(self, key: str) -> Any:
        """Read a value of the store's `meta` table."""

    def publish_merge(self, inputs: Sequence[Segment], output: Segment) -> None:
        """Replace `inputs` by `output` in the latest snapshot."""

    def publish_checkpoint(self, snapshot: Snapshot, outputs: Sequence[Segment], previous_sequence: int) -> None:
        """Record `outputs` as the checkpoint of `snapshot`."""

    def repair_segments(self) -> None:
        """Rebuild the corrupt segments from the store."""

    def reclaim_space(self) -> None:
        """Delete unreferenced segment files and vacuum the store."""


class MaintenanceWorker:
    """Builds segments from a snapshot without blocking writes, and passes them to the writer to publish."""

    def __init__(self, writer: MaintainedWriter) -> None:
        self._writer = writer
        self._segments_directory = get_segments_directory(writer.directory)
        self._checkpoint_sequence: int = (writer.get_meta("checkpoint") or {"sequence": 0})["sequence"]
        self.lock = threading.Lock()  # held for a whole cycle
        self._is_bulk_loading = False
        self._written_bytes = self._saved_bytes = 0  # the second is the value of the first at the last checkpoint
        self._is_failing = False
        self._embedding_threads: set[int] = set()
        self._wake_event = threading.Event()
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, name=f"maintain-{writer.name}", daemon=True)
        self._thread.start()

    def notify_write(self, added_count: int, source_bytes: int) -> None:
        """Call with the writer lock held. `added_count` is the number of documents in the write's new segment."""
        embedding = self._writer.snapshot.schema.embedding
        dimensions = (embedding and embedding.dimensions) or 0
        self._written_bytes += source_bytes + added_count * dimensions * _VECTOR_COMPONENT_BYTES
        self._is_bulk_loading = added_count >= _MIN_BULK_LOAD_SIZE
        self._wake_event.set()

    def wait_for_memory(self) -> None:
        """Block while too many bytes await a checkpoint, as during a long merge, unless maintenance is failing.

        The caller must hold no lock, so that other writes and the checkpoint can proceed.
        """
        if not self._has_too_many_unsaved_bytes():
            return
        with release_execution_slot():
            while self._has_too_many_unsaved_bytes() and not (self._is_failing or self._stop_event.is_set()):
                check_deadline()
                self._wake_event.set()
                self._stop_event.wait(_BACKPRESSURE_POLL_SECONDS)

    @contextmanager
    def mark_busy(self) -> Iterator[None]:
        """Mark the writer as busy while it embeds, so that a bulk load does not trigger repeated idle merges."""
        self._embedding_threads.add(threading.get_ident())
        try:
            yield
        finally:
            self._embedding_threads.remove(threading.get_ident())

    def stop_thread(self, *, flush: bool) -> None:
        self._stop_event.set()
        self._wake_event.set()
        self._thread.join()
        # Breaks the reference cycle, so that the segment files are unmapped without a garbage collection.
        self._writer = self._writer if isinstance(self._writer, weakref.ProxyType) else weakref.proxy(self._writer)
        if flush:
            self.try_run_cycle(idle=True)

    def run_cycle(self, *, idle: bool) -> None:
        with self.lock, wrap_storage_errors():
            self._writer.check_open()
            is_merge_pending = True
            while is_merge_pending:  # each output is saved, and its inputs deleted, before the next merge
                has_garbage = True  # also after a failure, which may be due to a full disk
                try:
                    is_merge_pending = self._merge_segments(idle) and idle
                    has_garbage = self._write_checkpoint_if_due(idle) or idle
                except CorruptSegmentError:
                    self._writer.repair_segments()
                    return
                finally:
                    if has_garbage:
                        self._writer.reclaim_space()

    def try_run_cycle(self, *, idle: bool) -> bool:
        """Return whether the cycle succeeded. A failure is logged and loses no data: a later cycle retries."""
        try:
            self.run_cycle(idle=idle)
            return True
        except AlphafuseError as error:
            logger.warning("index [%s]: segments could not be saved: %s", self._writer.name, error)
        except Exception:
            logger.exception("index [%s]: maintenance failed", self._writer.name)
        return False

    def _run_loop(self) -> None:
        maintained_key = None  # of the snapshot that the last successful idle cycle started from
        while not self._stop_event.is_set():
            was_notified = self._wake_event.wait(self._get_idle_timeout())
            self._wake_event.clear()
            idle, snapshot_key = not (was_notified or self._embedding_threads), self._writer.snapshot.cache_key
            if self._stop_event.is_set() or (idle and snapshot_key is maintained_key):
                continue  # an unchanged index must not reopen its connection
            self._is_failing = not self.try_run_cycle(idle=idle)
            if self._is_failing:
                self._stop_event.wait(_IDLE_SECONDS)  # back off, or every write would retry
            elif idle:
                maintained_key = snapshot_key

    def _get_idle_timeout(self) -> float:
        doc_count = self._writer.snapshot.num_docs if self._is_bulk_loading else 0
        return min(_IDLE_SECONDS + doc_count / _MERGED_DOCS_PER_IDLE_SECOND, _MAX_IDLE_SECONDS)

    def _merge_segments(self, idle: bool) -> bool:
        """Return whether a merge ran that left out newer segments, because of its size limit."""
        snapshot = self._writer.snapshot
        merge_range = find_merge_range(snapshot.segments, idle=idle, loading=self._is_bulk_loading)
        if merge_range is None:
            return False
        inputs = snapshot.segments[merge_range]
        self.verify_files(get_segment_file_names(inputs))
        output = Segment.merge_segments(snapshot.schema, inputs)
        output.core.build_lookup_tables()
        self._writer.publish_merge(inputs, output)
        return merge_range.stop < len(snapshot.segments)

    def _write_checkpoint_if_due(self, idle: bool) -> bool:
        """Return whether a checkpoint was written."""
        written_bytes = self._written_bytes  # read first, so that the snapshot includes all that it counts
        snapshot = self._writer.snapshot
        unsaved_documents = sum(len(segment) for segment in snapshot.segments if segment.values_file is None)
        unsaved_commits = snapshot.sequence - self._checkpoint_sequence
        is_overdue = unsaved_documents > _MAX_UNSAVED_DOCUMENTS or unsaved_commits > _MAX_UNSAVED_COMMITS
        if not (
            is_overdue
            or self._has_too_many_unsaved_bytes()
            or any(map(_has_too_many_patches, snapshot.segments))
            or (idle and (unsaved_documents or unsaved_commits))
        ):
            return False

        create_subdirectory(self._segments_directory)
        outputs = [
            write_segment(self._segments_directory, self._apply_patches_if_due(segment))
            for segment in snapshot.segments
        ]
        for output in outputs:
            output.core.build_lookup_tables()
        self._writer.publish_checkpoint(snapshot, outputs, self._checkpoint_sequence)
        self._checkpoint_sequence, self._saved_bytes = snapshot.sequence, written_bytes
        return True

    def _has_too_many_unsaved_bytes(self) -> bool:
        return self._written_bytes - self._saved_bytes > _MAX_UNSAVED_BYTES

    def _apply_patches_if_due(self, segment: Segment) -> Segment:
        if not _has_too_many_patches(segment):
            return segment
        self.verify_files({segment.values_file} if segment.values_file else set())
        return segment.apply_patches()

    def verify_files(self, file_names: set[str]) -> None:
        """Raise CorruptSegmentError, so that corrupt data is never copied to a new file with a valid checksum."""
        for name in file_names:
            verify_checksum(self._segments_directory / name)


def _has_too_many_patches(segment: Segment) -> bool:
    return len(segment.patched_sources) > _MAX_PATCHES
