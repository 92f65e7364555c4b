"""Creation, backup, restore and export of a whole index. These use the store, never the segments."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import msgspec
import numpy as np

from ..common import InvalidRequest, StorageError, check_deadline
from ..common.files import compute_file_digest
from ..common.permissions import open_private
from ..query import Json
from .documents.source import decode_source
from .schema import Schema
from .store.document_store import STORE_FILE, DocumentRecord, DocumentStore, wrap_storage_errors

_EXPORT_BATCH_SIZE = 2_000
_DIGEST_BYTES = 16
_SpooledChunk = tuple[list[DocumentRecord], dict[int, bytes]]  # records, and their vectors by ordinal


def create_store(directory: Path, schema: Schema) -> Schema:
    with closing(DocumentStore(directory, create=True)) as store, store.write_transaction():
        store.set_meta(definition=schema.definition, sequence=0, next_ordinal=0)
    return schema


def write_backup(directory: Path, temp_directory: Path, target: BinaryIO) -> None:
    """A backup is a copy of the store as of one commit, followed by its checksum."""
    with closing(DocumentStore(directory)) as store:
        store.write_backup(temp_directory / STORE_FILE)
    with (temp_directory / STORE_FILE).open("rb") as file:
        shutil.copyfileobj(file, target)
    target.write(compute_file_digest(temp_directory / STORE_FILE))


def read_backup(source: BinaryIO, directory: Path) -> Schema:
    with open(directory / STORE_FILE, "w+b", opener=open_private) as file:
        shutil.copyfileobj(source, file)
        length = file.seek(-min(file.tell(), _DIGEST_BYTES), os.SEEK_END)
        digest = file.read()
        file.truncate(length)
    if digest != compute_file_digest(directory / STORE_FILE):
        raise InvalidRequest("not a valid alphafuse backup: the file is truncated, corrupt or of another format")
    try:
        with closing(DocumentStore(directory)) as store:
            store.check_integrity()
            with store.write_transaction():
                store.renew_identity()
                store.put_segment_records([])
                store.set_meta(checkpoint=None)
                return Schema(store.get_meta("definition"))
    except StorageError as error:
        raise InvalidRequest(f"not a valid alphafuse backup ({error})") from None


def export_documents(directory: Path, *, vectors: bool, unfiltered: bool) -> Iterator[Json]:
    """The documents as of one commit, in the order in which they were first indexed.

    They are spooled to a temporary file before the first is yielded, because a read transaction that stays open for a
    slow consumer prevents WAL checkpoints.
    """
    with wrap_storage_errors(), _create_spool_file(directory) as spool:
        schema, chunk_sizes = _spool_documents(directory, spool, vectors)
        for chunk_bytes in chunk_sizes:
            records, stored_vectors = msgspec.msgpack.decode(spool.read(chunk_bytes), type=_SpooledChunk)
            for record in records:
                document = {"_id": record.id, **decode_source(schema, record.source, unfiltered=unfiltered)}
                if record.ordinal in stored_vectors and schema.vector_field is None:
                    document["_vector"] = np.frombuffer(stored_vectors[record.ordinal], np.float32).tolist()
                yield document


def _create_spool_file(store_directory: Path) -> BinaryIO:
    """An unnamed file beside the store, or in the system's temporary directory if that is read-only or nearly full."""
    store_bytes = sum(path.stat().st_size for path in store_directory.glob(STORE_FILE))
    has_space = shutil.disk_usage(store_directory).free > 2 * store_bytes
    return TemporaryFile(dir=store_directory if has_space and os.access(store_directory, os.W_OK) else None)


def _spool_documents(store_directory: Path, spool: BinaryIO, include_vectors: bool) -> tuple[Schema, list[int]]:
    """Write all documents to `spool` and rewind it. Return their schema, and the size of each chunk in bytes."""
    chunk_sizes = []
    with closing(DocumentStore(store_directory)) as store, store.read_transaction():
        schema, ordinals = Schema(store.get_meta("definition")), store.list_ordinals()
        for start in range(0, len(ordinals), _EXPORT_BATCH_SIZE):
            check_deadline()
            chunk = ordinals[start : start + _EXPORT_BATCH_SIZE]
            vectors = store.get_vectors(chunk) if include_vectors else {}
            chunk_sizes.append(spool.write(msgspec.msgpack.encode((store.get_records(chunk), vectors))))
    spool.seek(0)
    return schema, chunk_sizes
