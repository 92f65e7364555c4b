"""The source of truth for one index, in SQLite. Segments are derived from it and can always be rebuilt."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import batched, chain, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson
from msgspec import Struct
from msgspec.structs import astuple

from ...common import Conflict, StorageError, Unavailable
from ...common.permissions import PRIVATE_FILE_MODE
from ..columns import Ordinals
from .connections import ManagedConnection
from .read_only_connection import FileState, connect_read_only, get_file_state, is_read_only

FORMAT_VERSION = 1
STORE_FILE = "store.sqlite"

_CREATE_TABLES_SQL = f"""
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE meta (key TEXT PRIMARY KEY, value BLOB NOT NULL) STRICT;
CREATE TABLE documents (
    ordinal INTEGER PRIMARY KEY, id TEXT NOT NULL, version INTEGER NOT NULL, source BLOB NOT NULL
) STRICT;
-- Separate from the documents, so that a value update does not rewrite a vector.
CREATE TABLE vectors (ordinal INTEGER PRIMARY KEY, vector BLOB NOT NULL) STRICT;
-- The ordinals that each recent commit touched, for readers and replicas to replay.
CREATE TABLE log (sequence INTEGER PRIMARY KEY, replaced BLOB NOT NULL, patched BLOB NOT NULL) STRICT;
-- The segments as they were at the sequence number in meta's "checkpoint".
CREATE TABLE segments (
    content_file TEXT NOT NULL, values_file TEXT NOT NULL, dead BLOB NOT NULL, patched BLOB NOT NULL
) STRICT;
"""
_BUSY_TIMEOUT_SECONDS = 60
_CONNECT_OPTIONS: dict[str, Any] = {
    "timeout": _BUSY_TIMEOUT_SECONDS,
    "isolation_level": None,
    "check_same_thread": False,
}
_INSERT_BATCH_SIZE = 500
_MAX_FREE_PAGE_RATIO = 0.05


class DocumentRecord(Struct, frozen=True, gc=False):
    ordinal: int
    id: str
    version: int
    source: bytes


class SegmentRecord(NamedTuple):
    content_file: str
    values_file: str
    deleted_docs: bytes  # int32 doc ids
    patched_ordinals: bytes  # int64 ordinals whose values are newer in the store than in the file


class StoreReplacedError(Unavailable):
    """The index was dropped or recreated while the connection to its store was closed."""


class _Connector:
    """Opens connections to a store file, and checks that each reaches the same store as the first."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._store_id: list[Any] | None = None
        self._unlocked_state: FileState | None = None  # set while the connection takes no locks
        self.is_replaced = False

    def __call__(self) -> sqlite3.Connection:
        with ExitStack() as rollback:
            if self._store_id is not None and not self._path.exists():
                self._raise_replaced()
            if is_writable := not is_read_only(self._path):
                connection, self._unlocked_state = _connect_read_write(self._path), None
            else:
                connection, self._unlocked_state = connect_read_only(self._path, **_CONNECT_OPTIONS)
            rollback.callback(connection.close)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version < FORMAT_VERSION:
                raise StorageError("the document store is empty or is not alphafuse's, so restore a backup")
            if version > FORMAT_VERSION:
                raise Conflict(
                    f"the data has format version {version} and this release reads {FORMAT_VERSION}: upgrade alphafuse"
                )
            connection.execute("PRAGMA trusted_schema = OFF")
            if is_writable:
                connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216;"
                )
            # File systems reuse inode numbers, so the inode does not identify a file that was not kept open.
            identity = connection.execute("SELECT value FROM meta WHERE key = 'store_id'").fetchall()
            if self._store_id not in (None, identity):
                self._raise_replaced()
            self._store_id = identity
            rollback.pop_all()
        return connection

    def is_outdated(self) -> bool:
        """Whether a writer has connected since a connection without locks was opened."""
        return self._unlocked_state is not None and get_file_state(self._path) != self._unlocked_state

    def _raise_replaced(self) -> None:
        self.is_replaced = True
        raise StoreReplacedError("the document store was removed or replaced; try again")


class DocumentStore:
    """One SQLite connection. Not thread-safe. Every write must be inside `write_transaction()`."""

    def __init__(self, directory: Path, *, create: bool = False) -> None:
        self.path = directory / STORE_FILE
        self._connector = _Connector(self.path)
        self._connection = ManagedConnection(self.path, self._connector)
        with wrap_storage_errors():
            if create:
                self.path.touch(PRIVATE_FILE_MODE)  # SQLite gives its -wal and -shm files the same mode
                with closing(_connect_read_write(self.path)) as connection:
                    connection.executescript(
                        f"{_CREATE_TABLES_SQL} INSERT INTO meta VALUES ('store_id', randomblob(16));"
                    )
            self._query_scalar("SELECT 1")

    @property
    def is_replaced(self) -> bool:
        """Whether the store must be opened again, which a call reports as StoreReplacedError."""
        return self._connector.is_replaced or self._connector.is_outdated()

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def read_transaction(self) -> Iterator[None]:
        """All reads in the block see the same commit."""
        with wrap_storage_errors(), self._connection as connection:
            connection.execute("BEGIN")
            try:
                yield
            finally:
                connection.rollback()
                if self._connector.is_outdated():
                    raise StoreReplacedError("a writer changed the read-only document store during the read; try again")

    @contextmanager
    def write_transaction(self) -> Iterator[None]:
        """Atomic, and durable when the block exits."""
        with wrap_storage_errors(), self._connection as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    def renew_identity(self) -> None:
        """Distinguish this copy from its original store. Call inside `write_transaction()`, then close."""
        self._execute_sql("INSERT OR REPLACE INTO meta VALUES ('store_id', randomblob(16))")

    def get_meta(self, key: str) -> Any:
        value = self._query_scalar("SELECT value FROM meta WHERE key = ?", key)
        return None if value is None else orjson.loads(value)

    def set_meta(self, **values: Any) -> None:
        self._upsert_rows("meta", [(key, orjson.dumps(value)) for key, value in values.items()])

    def get_records(self, ordinals: Ordinals) -> list[DocumentRecord]:
        """Return the records that exist, sorted by ordinal."""
        return list(
            starmap(DocumentRecord, self._execute_for_ordinals("SELECT * FROM documents", ordinals, "ORDER BY ordinal"))
        )

    def get_vectors(self, ordinals: Ordinals) -> dict[int, bytes]:
        return dict(self._execute_for_ordinals("SELECT * FROM vectors", ordinals))

    def list_ordinals(self) -> Ordinals:
        with self._connection as connection:
            rows = connection.execute("SELECT ordinal FROM documents ORDER BY ordinal")
            return np.fromiter((ordinal for (ordinal,) in rows), np.int64)

    def put_records(self, records: Iterable[DocumentRecord]) -> None:
        self._upsert_rows("documents", map(astuple, records))

    def put_vectors(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        self._upsert_rows("vectors", vectors)

    def delete_records(self, ordinals: Ordinals) -> None:
        self._execute_for_ordinals("DELETE FROM documents", ordinals)

    def delete_vectors(self, ordinals: Ordinals) -> None:
        self._execute_for_ordinals("DELETE FROM vectors", ordinals)

    def append_log(self, sequence: int, replaced: Ordinals, patched: Ordinals) -> None:
        """`replaced` also covers created and deleted documents."""
        self._execute_sql("INSERT INTO log VALUES (?, ?, ?)", (sequence, replaced.tobytes(), patched.tobytes()))
        self.set_meta(sequence=sequence)

    def read_log_since(self, sequence: int) -> tuple[Ordinals, Ordinals] | None:
        """Return the ordinals replaced and patched after `sequence`, or None if the log is trimmed beyond it."""
        rows = self._execute_sql("SELECT replaced, patched FROM log WHERE sequence > ?", (sequence,))
        if len(rows) != self.get_meta("sequence") - sequence:
            return None
        replaced, patched = (
            np.unique(np.frombuffer(b"".join(row[column] for row in rows), np.int64)) for column in (0, 1)
        )
        return replaced, patched

    def trim_log(self, max_sequence: int) -> None:
        self._execute_sql("DELETE FROM log WHERE sequence <= ?", (max_sequence,))

    def get_segment_records(self) -> list[SegmentRecord]:
        return list(map(SegmentRecord._make, self._execute_sql("SELECT * FROM segments ORDER BY rowid")))

    def put_segment_records(self, segments: Sequence[SegmentRecord]) -> None:
        self._execute_sql("DELETE FROM segments")
        self._upsert_rows("segments", segments)

    def get_data_version(self) -> int:
        """Changes whenever another connection commits."""
        with wrap_storage_errors():
            version = self._query_scalar("PRAGMA data_version")
        return self._connection.connect_count << 32 | version  # SQLite's counter is valid for one connection only

    def needs_vacuum(self) -> bool:
        """A few free pages do not justify a vacuum, since later writes reuse them."""
        return self._query_scalar("PRAGMA freelist_count") > _MAX_FREE_PAGE_RATIO * self._query_scalar(
            "PRAGMA page_count"
        )

    def vacuum_pages(self, max_pages: int) -> bool:
        """Release up to `max_pages` free pages to the file system, and return whether any remain."""
        with self._connection as connection:
            connection.executescript(f"PRAGMA incremental_vacuum({max_pages})")
            if self._query_scalar("PRAGMA freelist_count"):
                return True
            # The files shrink only at a WAL checkpoint. If a reader blocks this one, a later one shrinks them.
            self._query_scalar("PRAGMA busy_timeout = 0")
            try:
                self._query_scalar("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._query_scalar(f"PRAGMA busy_timeout = {_BUSY_TIMEOUT_SECONDS * 1000}")
        return False

    def check_integrity(self) -> None:
        with wrap_storage_errors():
            if (result := self._query_scalar("PRAGMA integrity_check(1)")) != "ok":
                raise StorageError(f"the document store is corrupt, so restore a backup: {result}")

    def write_backup(self, path: Path) -> None:
        """Write a compacted, consistent copy to `path`."""
        with wrap_storage_errors():
            self._execute_sql("VACUUM INTO ?", (str(path),))

    def _upsert_rows(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        """Uses multi-row statements, since `executemany` releases and reacquires the GIL for each row."""
        for chunk in batched(rows, _INSERT_BATCH_SIZE, strict=False):
            placeholders = ",".join([f"({','.join('?' * len(chunk[0]))})"] * len(chunk))
            self._execute_sql(f"INSERT OR REPLACE INTO {table} VALUES {placeholders}", [*chain.from_iterable(chunk)])

    def _execute_for_ordinals(self, statement: str, ordinals: Ordinals, order_clause: str = "") -> Iterable[Any]:
        if not len(ordinals):
            return ()
        sql = f"{statement} WHERE ordinal IN (SELECT value FROM json_each(?)) {order_clause}"
        return self._execute_sql(sql, (orjson.dumps(ordinals.tolist()).decode(),))

    def _query_scalar(self, statement: str, *parameters: Any) -> Any:
        rows = self._execute_sql(statement, parameters)
        return rows[0][0] if rows else None

    def _execute_sql(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._connection as connection:
            return connection.execute(statement, parameters).fetchall()


def _connect_read_write(path: Path) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(uri, uri=True, **_CONNECT_OPTIONS)


@contextmanager
def wrap_storage_errors() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, orjson.JSONDecodeError) as error:
        raise StorageError(f"storage failed: {getattr(error, 'strerror', None) or error}") from error
