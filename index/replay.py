"""Replays the store's log onto a snapshot: after a restart, in a reader process, or for a rebuild."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..common import check_deadline
from .columns import NO_ORDINALS, Ordinals
from .documents.batch import DocumentBatch
from .schema import Schema
from .segments import SEGMENT_VERSION, CorruptSegmentError, Segment, open_segment
from .snapshot import Snapshot, SnapshotDelta
from .store.document_store import DocumentRecord, DocumentStore, SegmentRecord

_REPLAY_BATCH_SIZE = 20_000

# Maps a batch and its stored vectors to the vectors to index.
VectorSelector = Callable[[DocumentBatch, list[bytes | None]], list[bytes | None]]


def recover_snapshot(
    store: DocumentStore, directory: Path, open_segments: Sequence[Segment] = ()
) -> tuple[Snapshot, list[str]]:
    """Open the last checkpoint and replay later commits. Call inside `read_transaction()`.

    Returns the snapshot, and an error message for each corrupt segment that was rebuilt from the store.
    """
    schema, checkpoint = Schema(store.get_meta("definition")), store.get_meta("checkpoint") or {}
    is_checkpoint_compatible = checkpoint.get("segment_version") == SEGMENT_VERSION
    logged_changes = store.read_log_since(checkpoint["sequence"]) if is_checkpoint_compatible else None
    if logged_changes is None:
        return replay_log(store, Snapshot(schema, 0), store.list_ordinals()), []

    replaced, patched = logged_changes
    segments, corruption_errors = [], []
    for entry in store.get_segment_records():
        try:
            segment = open_segment(directory, entry.content_file, entry.values_file, open_segments)
        except (CorruptSegmentError, FileNotFoundError) as error:
            corruption_errors.append(str(error))
            continue
        segments.append(segment.delete_docs(np.frombuffer(entry.deleted_docs, np.int32)))
        patched = np.union1d(patched, np.frombuffer(entry.patched_ordinals, np.int64))
    snapshot = Snapshot(schema, checkpoint["sequence"], segments)
    if corruption_errors:
        loaded_ordinals = snapshot.ordinals if snapshot.live is None else snapshot.ordinals[snapshot.live]
        replaced = np.union1d(replaced, np.setdiff1d(store.list_ordinals(), loaded_ordinals))
    return replay_log(store, snapshot, replaced, patched), corruption_errors


def replay_log(
    store: DocumentStore,
    snapshot: Snapshot,
    replaced: Ordinals,
    patched: Ordinals = NO_ORDINALS,
    select_vectors: VectorSelector = lambda batch, stored: stored,
) -> Snapshot:
    """Reload the `replaced` and `patched` documents with the snapshot's schema. Call inside `read_transaction()`."""
    sequence = store.get_meta("sequence")
    patches = None
    if records := store.get_records(np.setdiff1d(patched, replaced)):
        patches = get_record_ordinals(records), parse_records(snapshot.schema, records)
    snapshot = snapshot.apply_changes(
        SnapshotDelta(replaced, None, patches), patches[1].schema if patches else snapshot.schema, sequence
    )
    for start in range(0, len(replaced), _REPLAY_BATCH_SIZE):
        check_deadline()
        if records := store.get_records(replaced[start : start + _REPLAY_BATCH_SIZE]):
            ordinals, batch = get_record_ordinals(records), parse_records(snapshot.schema, records)
            stored_vectors = store.get_vectors(ordinals)
            vectors = select_vectors(batch, [stored_vectors.get(record.ordinal) for record in records])
            snapshot = Snapshot(
                batch.schema,
                sequence,
                [*snapshot.segments, Segment.from_batch(batch, ordinals, stack_vectors(vectors))],
            )
    return snapshot


def write_checkpoint(store: DocumentStore, snapshot: Snapshot) -> None:
    """Record a snapshot whose segments are all on disk. Call inside `write_transaction()`."""
    entries = []
    for segment in snapshot.segments:
        assert segment.content_file and segment.values_file
        deleted_docs = b"" if segment.live is None else np.flatnonzero(~segment.live).astype(np.int32).tobytes()
        patched_ordinals = segment.core.id_map.ordinals[list(segment.patched_sources)].tobytes()
        entries.append(SegmentRecord(segment.content_file, segment.values_file, deleted_docs, patched_ordinals))
    store.put_segment_records(entries)
    store.set_meta(checkpoint={"sequence": snapshot.sequence, "segment_version": SEGMENT_VERSION})


def parse_records(schema: Schema, records: Sequence[DocumentRecord]) -> DocumentBatch:
    return DocumentBatch.parse_documents(
        schema, [record.id for record in records], [record.source for record in records]
    )


def get_record_ordinals(records: Sequence[DocumentRecord]) -> Ordinals:
    return np.array([record.ordinal for record in records], np.int64)


def stack_vectors(vectors: Sequence[bytes | None]) -> NDArray[np.float32] | None:
    """Return a matrix with a zero row for each missing vector, or None if all are missing."""
    zero_row = bytes(max(map(len, filter(None, vectors)), default=0))
    if not zero_row:
        return None
    return np.frombuffer(b"".join(vector or zero_row for vector in vectors), np.float32).reshape(len(vectors), -1)
