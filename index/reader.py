"""Read-only access to a shard that another process writes."""

import threading
from pathlib import Path

from .catch_up import catch_up_if_stale
from .data_directory import get_segments_directory
from .merging import apply_merge, find_merge_range
from .replay import recover_snapshot, replay_log
from .schema import Schema
from .segments import Segment
from .snapshot import Snapshot
from .store.document_store import DocumentStore


class IndexReader:
    """Maps the writer's segment files, and follows its log. It creates and deletes no file of the index."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._store = DocumentStore(directory)
        self._inode = self._store.path.stat().st_ino
        self._lock = threading.Lock()
        self._data_version = -1
        self._segment_files: list[tuple[str, str]] = []
        self._snapshot: Snapshot | None = None

    def get_snapshot(self) -> Snapshot:
        """The snapshot includes every write that was acknowledged before this call."""
        catch_up_if_stale(self._lock, self._is_stale, self._refresh_snapshot)
        assert self._snapshot is not None
        return self._snapshot

    def is_deleted(self) -> bool:
        """Whether the index was dropped, or another has taken its name."""
        try:
            return self._store.is_replaced or self._store.path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

    def close(self) -> None:
        with self._lock:
            self._store.close()

    def _is_stale(self) -> bool:
        return self._store.get_data_version() != self._data_version

    def _refresh_snapshot(self) -> None:
        version = self._store.get_data_version()
        with self._store.read_transaction():
            snapshot = self._load_latest_snapshot()
        self._snapshot, self._data_version = snapshot, version

    def _load_latest_snapshot(self) -> Snapshot:
        store, snapshot = self._store, self._snapshot
        files = [(entry.content_file, entry.values_file) for entry in store.get_segment_records()]
        log_changes = store.read_log_since(snapshot.sequence) if snapshot and files == self._segment_files else None
        if snapshot is None or log_changes is None:
            snapshot = recover_snapshot(
                store, get_segments_directory(self.directory), snapshot.segments if snapshot else ()
            )[0]
            self._segment_files = files
            return snapshot
        definition = store.get_meta("definition")
        if definition != snapshot.schema.definition:
            snapshot = Snapshot(Schema(definition), snapshot.sequence, snapshot.segments, snapshot)
        return _merge_unsaved_segments(replay_log(store, snapshot, *log_changes))


def _merge_unsaved_segments(snapshot: Snapshot) -> Snapshot:
    """Log replay creates small segments, which would otherwise accumulate until the writer's next checkpoint."""
    unsaved = [segment for segment in snapshot.segments if segment.content_file is None]
    merge_range = find_merge_range(unsaved, idle=False)
    if merge_range is None:
        return snapshot
    return apply_merge(snapshot, unsaved[merge_range], Segment.merge_segments(snapshot.schema, unsaved[merge_range]))
