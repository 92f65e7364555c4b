"""Pull replication by sequence number, used by replicas, reindexes and backups."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...index.columns import NO_ORDINALS, Ordinals
from ...index.reader import IndexReader
from ...index.replay import get_record_ordinals, parse_records
from ...index.schema import Schema
from ...index.store.document_store import DocumentRecord, DocumentStore
from ...index.writer.index_writer import IndexWriter
from ...index.writer.reindex import resolve_reindexed_vectors
from ...query import Json

_BATCH_SIZE = 5_000


class ChangeBatch(Struct, frozen=True):
    """A batch of changed documents, as of one commit."""

    sequence: int
    definition: Json
    next_ordinal: int
    records: list[DocumentRecord]
    vectors: dict[int, bytes]  # by ordinal
    deleted: Ordinals = NO_ORDINALS
    patched: Ordinals = NO_ORDINALS  # of records whose text and vector the follower has already
    remaining: Ordinals = NO_ORDINALS  # changed, but left for later batches
    is_full_resync: bool = False  # the log was trimmed past the follower, so deletions are unknown


class ChangesRequest(Struct, frozen=True):
    follower_id: str
    since_sequence: int
    requested_ordinals: Ordinals
    accepts_patches: bool


class Follower:
    """When `is_caught_up` is true, the batches fetched so far add up to the shard as of `sequence`."""

    def __init__(
        self,
        read_changes: Callable[[ChangesRequest], ChangeBatch],
        get_local_ordinals: Callable[[], Ordinals],
        sequence: int = -1,
        *,
        replica_name: str = "",
    ) -> None:
        """Only a replica accepts patches, since only it has the same schema as the source shard."""
        self._read_changes, self._get_local_ordinals, self.sequence = read_changes, get_local_ordinals, sequence
        self._name, self._is_replica = replica_name or uuid4().hex, bool(replica_name)
        self._pending = NO_ORDINALS

    @property
    def is_caught_up(self) -> bool:
        return not len(self._pending)

    def fetch_changes(self) -> ChangeBatch:
        changes = self._read_changes(
            ChangesRequest(
                self._name, self.sequence, self._pending[:_BATCH_SIZE], self._is_replica and self.is_caught_up
            )
        )
        self._pending, self.sequence = self._pending[_BATCH_SIZE:], changes.sequence
        if changes.is_full_resync:
            self._pending = np.union1d(np.union1d(self._pending, changes.remaining), self._get_local_ordinals())
        elif len(changes.remaining):
            self._pending = np.concatenate([self._pending, changes.remaining])
        return changes


def serve_changes(request: ChangesRequest, shard: IndexWriter | IndexReader) -> ChangeBatch:
    if isinstance(shard, IndexWriter):
        shard.register_follower(request.follower_id, request.since_sequence)
    return read_store_changes(shard.directory, request)


def read_store_changes(directory: Path, request: ChangesRequest) -> ChangeBatch:
    """Read the requested documents, and fill the batch with documents changed after `since_sequence`."""
    requested = request.requested_ordinals
    with closing(DocumentStore(directory)) as store, store.read_transaction():
        log_changes = store.read_log_since(request.since_sequence)
        replaced, patched = log_changes or (store.list_ordinals(), NO_ORDINALS)
        changed = np.setdiff1d(np.union1d(replaced, patched), requested)
        capacity = _BATCH_SIZE - len(requested)
        ordinals = np.union1d(requested, changed[:capacity])
        records = store.get_records(ordinals)
        present = get_record_ordinals(records)
        patched = np.intersect1d(np.setdiff1d(patched, replaced), present) if request.accepts_patches else NO_ORDINALS
        return ChangeBatch(
            sequence=store.get_meta("sequence"),
            definition=store.get_meta("definition"),
            next_ordinal=store.get_meta("next_ordinal"),
            records=records,
            vectors=store.get_vectors(np.setdiff1d(present, patched)),
            deleted=np.setdiff1d(ordinals, present),
            patched=patched,
            remaining=changed[capacity:],
            is_full_resync=log_changes is None,
        )


def store_changes(store: DocumentStore, changes: ChangeBatch) -> Ordinals:
    """Return the ordinals that were replaced or deleted. Call inside a write transaction."""
    replaced = np.union1d(np.setdiff1d(get_record_ordinals(changes.records), changes.patched), changes.deleted)
    store.put_records(changes.records)
    store.delete_records(changes.deleted)
    store.delete_vectors(replaced)
    store.put_vectors(changes.vectors.items())
    store.set_meta(
        definition=changes.definition, next_ordinal=max(changes.next_ordinal, store.get_meta("next_ordinal"))
    )
    return replaced


def apply_changes(
    changes: ChangeBatch,
    writer: IndexWriter,
    *,
    source_schema: Schema | None = None,
    source_sequence: int | None = None,
) -> None:
    """Commit `changes` to a follower shard.

    Pass `source_schema` if it differs from the batch's schema, and `source_sequence` if the batch reaches it.
    """

    def write_store(store: DocumentStore) -> tuple[Ordinals, Ordinals]:
        if source_sequence is not None:
            store.set_meta(followed=source_sequence)
        return store_changes(store, changes), changes.patched

    schema = writer.snapshot.schema
    schema = schema if changes.definition == schema.definition else Schema(changes.definition)
    if source_schema is not None:
        changes = _resolve_batch_vectors(schema, source_schema, changes, writer)
    writer.commit_changes(schema, write_store, sum(len(record.source) for record in changes.records))


def _resolve_batch_vectors(
    schema: Schema, source_schema: Schema, changes: ChangeBatch, writer: IndexWriter
) -> ChangeBatch:
    records = changes.records
    stored_vectors = [changes.vectors.get(record.ordinal) for record in records]
    vectors = resolve_reindexed_vectors(
        source_schema, writer.snapshot, parse_records(schema, records), stored_vectors, writer.embed
    )
    return replace(
        changes, vectors={record.ordinal: vector for record, vector in zip(records, vectors, strict=True) if vector}
    )
